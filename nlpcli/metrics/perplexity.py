"""The perplexity of a corpus, from the scores of its records."""

import math
from collections.abc import Iterable, Iterator
from typing import Annotated, NamedTuple, Unpack

import msgspec

from nlpcli.arguments import Name, check_arguments
from nlpcli.errors import DataError
from nlpcli.records.arguments import Data, ReadArguments, create_source
from nlpcli.records.batch import Batch

# JSON has no infinity.
MAX_JSON_FLOAT = 1e308

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
_Length = Annotated[int, msgspec.Meta(ge=1, le=2**53)]
_HINT = "score the records with ngram-score, or name the field with `predicted`"


@check_arguments
def evaluate_perplexity(
    data: Data, *, predicted: Name = "logprob", **options: Unpack[ReadArguments]
) -> dict[str, float]:
    """Return the record of `nlpcli eval perplexity`: the per-token perplexity of a corpus.

    Args:
        data: Records that a language model has scored.
        predicted: The field that holds the log probability.
        options: The reading options.
    """
    source = create_source(data, options, predicted)
    return compute_perplexity(source.map(lambda batch: read_scores(batch, predicted)))


class BatchScores(NamedTuple):
    """The log probabilities of a batch's records, and its token totals."""

    logprobs: list[float]
    token_count: int
    unknown_count: int


def read_scores(batch: Batch, field: str = "logprob") -> BatchScores:
    """Return the log probabilities in `field` of `batch`.

    The fields that accompany `a_logprob` are `a_scored`, `a_oov` and `a_perplexity`.
    """
    logprobs = batch.get_column(field, float, _HINT)
    prefix = field.removesuffix("logprob") if field.endswith("logprob") else ""
    if batch.has_field(f"{prefix}scored"):
        lengths = batch.get_column(f"{prefix}scored", _Length)
    else:
        perplexities = batch.get_column(f"{prefix}perplexity", float, "score the records with ngram-score")
        lengths = list(map(_infer_token_count, logprobs, perplexities, strict=True))
    unknown = batch.get_column(f"{prefix}oov", _Count) if batch.has_field(f"{prefix}oov") else []
    return BatchScores(logprobs, sum(lengths), sum(unknown))


def _infer_token_count(logprob: float, perplexity: float) -> int:
    if not (-1e15 < logprob < 0 and 1 < perplexity < MAX_JSON_FLOAT):
        raise DataError(
            'the log probability and perplexity do not determine the number of tokens; add "scored"'
        )
    return max(1, round(-logprob / math.log(perplexity)))


def compute_perplexity(batches: Iterable[BatchScores]) -> dict[str, float]:
    """Return the `eval perplexity` record for `batches`."""
    totals = {"oov": 0, "impossible": 0, "records": 0, "n": 0}

    def iterate_finite_logprobs() -> Iterator[float]:
        for batch in batches:
            finite = [logprob for logprob in batch.logprobs if abs(logprob) < 1e290]
            totals["oov"] += batch.unknown_count
            totals["impossible"] += len(batch.logprobs) - len(finite)
            totals["records"] += len(batch.logprobs)
            totals["n"] += batch.token_count
            yield from finite

    # One exact sum, so that it does not depend on batch boundaries.
    logprob = math.fsum(iterate_finite_logprobs())
    if not totals["records"]:
        raise DataError("the input has no records to evaluate")
    surprisal = 0 - logprob / totals["n"]
    if totals["impossible"]:
        logprob, surprisal = -MAX_JSON_FLOAT, math.inf
    return {
        "perplexity": math.exp(surprisal) if surprisal < math.log(MAX_JSON_FLOAT) else MAX_JSON_FLOAT,
        "bits_per_token": min(surprisal / math.log(2), MAX_JSON_FLOAT),
        "logprob": logprob,
        "oov_rate": totals["oov"] / totals["n"],
        **totals,
    }
