"""Log probabilities of sequences, and of each token in them."""

from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from nlpcli.lm.escaping import MARKERS
from nlpcli.lm.model import NgramModel
from nlpcli.lm.trie import BEGIN, FIRST_WORD, UNKNOWN, add_boundary_markers
from nlpcli.metrics.perplexity import MAX_JSON_FLOAT
from nlpcli.text.coded import Coded


class TokenScore(msgspec.Struct, omit_defaults=True, gc=False):
    """An item of `per_token`."""

    token: str
    surprisal: float
    order: int
    oov: bool = False


def score(
    model: NgramModel, tokens: Coded, per_token: bool = False, sentence_counts: list[int] | None = None
) -> dict[str, list[Any]]:
    """Return the columns `logprob`, `perplexity`, `oov` and `scored` under `model`, and `per_token` if set.

    A row is one sequence of `tokens`, or pools as many consecutive ones as `sentence_counts` says.
    """
    text, offsets = add_boundary_markers(model.encode_tokens(tokens), np.asarray(tokens.offsets))
    scores, matches = model.trie.score_tokens(text)
    scores[offsets[:-1]] = 0
    sequence_indices = (
        np.arange(len(offsets)) if sentence_counts is None else np.cumsum([0, *sentence_counts])
    )
    offsets = offsets[sequence_indices]
    logprobs = np.add.reduceat(scores, offsets[:-1])
    # The beginning of a sequence is not scored.
    scored_offsets = offsets - sequence_indices
    scored = np.diff(scored_offsets)
    with np.errstate(over="ignore"):
        perplexities = np.exp(-logprobs / scored)
    is_unknown = text == UNKNOWN
    columns: dict[str, list[Any]] = {
        "logprob": np.maximum(logprobs, -MAX_JSON_FLOAT).tolist(),
        "perplexity": np.minimum(perplexities, MAX_JSON_FLOAT).tolist(),
        "oov": np.diff(np.searchsorted(np.flatnonzero(is_unknown), offsets)).tolist(),
        "scored": scored.tolist(),
    }
    if per_token:
        names = np.array([*MARKERS, *tokens.words], object)
        name_indices, _ = add_boundary_markers(
            np.asarray(tokens.ids) + FIRST_WORD, np.asarray(tokens.offsets)
        )
        surprisals = np.minimum(0 - scores.round(6), MAX_JSON_FLOAT)
        fields = names[name_indices], surprisals, model.trie.get_orders(matches), is_unknown
        is_scored = text != BEGIN
        token_scores = list(map(TokenScore, *(field[is_scored].tolist() for field in fields), strict=True))
        columns["per_token"] = [token_scores[first:last] for first, last in pairwise(scored_offsets.tolist())]
    return columns
