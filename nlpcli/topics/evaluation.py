"""Evaluates a topic model on a corpus: topic coherence, and perplexity by document completion."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from nlpcli.errors import DataError
from nlpcli.metrics.coherence import CooccurrenceCounter, compute_diversity
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.types import Float64Array
from nlpcli.records import Batch, Source
from nlpcli.text import stages
from nlpcli.text.prep import TextOptions
from nlpcli.topics.matrices import ThreadGroup, open_threads, to_checked_matrix
from nlpcli.topics.model import TopicModel
from nlpcli.topics.settings import TOP_WORDS


def evaluate(
    model: TopicModel,
    source: Source,
    options: TextOptions = stages.NO_OPTIONS,
    top: int = TOP_WORDS,
    seed: int = 0,
) -> dict[str, Any]:
    """Return the scores of `model` on `source`, preprocessed by `options`.

    Coherence and diversity use each topic's `top` words. `seed` determines how documents are split.
    """

    def read_batch(batch: Batch) -> tuple[CsrMatrix, float, Float64Array | None]:
        bags = stages.bags(batch, options, model.preprocessing)
        return (
            model.to_known_terms(bags),
            float(to_checked_matrix(bags).values.sum()),
            model.read_periods(batch),
        )

    top_terms = model.select_top_terms(top)
    cooccurrences = CooccurrenceCounter(top_terms, len(model.terms))
    random = np.random.default_rng(seed)
    known_count = token_count = 0.0

    def iterate_scores() -> Iterator[float]:
        nonlocal known_count, token_count
        # The reading workers are forked, which is unsafe once the process has threads.
        for rows, length, period_ids in source.map(read_batch):
            cooccurrences.add_documents(rows.columns, rows.offsets)
            known_count += float(rows.values.sum())
            token_count += length
            with open_threads(source.jobs) as workers:
                for period_model, _, period_rows in model.split_periods(rows, period_ids):
                    yield from compute_completion_scores(period_model, period_rows, random, workers).tolist()

    logprob = math.fsum(iterate_scores())
    if not cooccurrences.document_count:
        raise DataError("the input has no records to evaluate")
    if not known_count:
        raise DataError("the input has no term that the model knows")
    coherences = cooccurrences.compute_npmi()
    return {
        "npmi": None if coherences is None else float(coherences.mean()),
        "perplexity": math.exp(-logprob / known_count),
        "diversity": compute_diversity(top_terms),
        "oov_rate": round(1 - known_count / token_count, 12),
        "topics": len(top_terms),
        "tokens": round(known_count),
        "n": cooccurrences.document_count,
        "topic_npmi": None if coherences is None else coherences.round(4).tolist(),
    }


def compute_completion_scores(
    model: TopicModel, rows: CsrMatrix, random: np.random.Generator, workers: ThreadGroup
) -> Float64Array:
    """Return the log-likelihood of each of `rows` under `model`, computed in `workers`.

    `random` splits each document in two, and each half is scored by the mixture inferred from the other. A
    mixture inferred from the same tokens would favor models with many topics.
    """
    integer_counts = np.floor(rows.values)
    first_counts = random.binomial(integer_counts.astype(np.int64), 0.5) + (rows.values - integer_counts) / 2
    halves = [rows.replace_values(half).drop_zeros() for half in (first_counts, rows.values - first_counts)]
    first_scores, second_scores = (
        model.compute_log_likelihoods(held_out, model.infer_mixtures(observed, workers))
        for held_out, observed in (halves, halves[::-1])
    )
    return first_scores + second_scores
