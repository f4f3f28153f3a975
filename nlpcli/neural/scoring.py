"""Scores text with a neural language model, with the same output fields as an n-gram model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch

from nlpcli.lm.prompts import END_TOKEN
from nlpcli.metrics.perplexity import MAX_JSON_FLOAT
from nlpcli.neural.devices import CPU
from nlpcli.neural.models import NeuralModel
from nlpcli.records.batch import Batch
from nlpcli.text.prep import TextOptions
from nlpcli.text.stages import NO_OPTIONS
lazy from nlpcli.neural.language_models import WordLanguageModel
lazy from nlpcli.neural.pretrained_scorers import PretrainedScorer


class TokenScores(NamedTuple):
    """The tokens of one text and their scores."""

    tokens: list[str]
    is_unknown: list[bool]
    logprobs: list[float]
    """One for each token, and one for the end of the text."""


def concatenate_scores(sentences: Iterable[TokenScores]) -> TokenScores:
    """Return the scores of `sentences` as one sequence, with an end token after each but the last."""
    document = TokenScores([], [], [])
    for sentence in sentences:
        document.tokens.extend([*sentence.tokens, END_TOKEN])
        document.is_unknown.extend([*sentence.is_unknown, False])
        document.logprobs.extend(sentence.logprobs)
    return TokenScores(document.tokens[:-1], document.is_unknown[:-1], document.logprobs)


class TextScorer(ABC):
    """The base of the neural language model scorers."""

    @abstractmethod
    def score_tokens(self, batch: Batch, options: TextOptions = NO_OPTIONS) -> list[TokenScores]:
        """Return the token scores of each record of `batch`, read with `options`."""

    def add_scores(self, batch: Batch, options: TextOptions = NO_OPTIONS, per_token: bool = False) -> Batch:
        """Add `logprob`, `perplexity`, `oov`, `scored` and optionally `per_token` to `batch`, given
        `options`.
        """
        record_scores = self.score_tokens(batch, options)
        totals = [math.fsum(scores.logprobs) for scores in record_scores]
        counts = [len(scores.logprobs) for scores in record_scores]
        means = (-total / count for total, count in zip(totals, counts, strict=True))
        columns: dict[str, list[Any]] = {
            "logprob": totals,
            "perplexity": [
                math.exp(mean) if mean < math.log(MAX_JSON_FLOAT) else MAX_JSON_FLOAT for mean in means
            ],
            "oov": [sum(scores.is_unknown) for scores in record_scores],
            "scored": counts,
        }
        if per_token:
            columns["per_token"] = list(map(_format_token_scores, record_scores))
        return batch.answer(columns)


def _format_token_scores(scores: TokenScores) -> list[dict[str, Any]]:
    items = zip([*scores.tokens, END_TOKEN], [*scores.is_unknown, False], scores.logprobs, strict=True)
    return [
        {"token": token, "surprisal": round(0 - logprob, 6)} | ({"oov": True} if is_unknown else {})
        for token, is_unknown, logprob in items
    ]


def scorer(model: NeuralModel | str, device: torch.device = CPU) -> TextScorer:
    """Return a scorer for `model` (trained, a directory, an alias or a hub name) on `device`."""
    if isinstance(model, str):
        return PretrainedScorer(model, device)
    return WordLanguageModel(model, device)
