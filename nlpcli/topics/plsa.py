"""Probabilistic latent semantic analysis (Hofmann, 1999): maximum likelihood by EM."""

from collections.abc import Iterator

import numpy as np

from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.types import Float32Array
from nlpcli.progress import show_progress
from nlpcli.topics import inference
from nlpcli.topics.initialization import SAMPLE_ENTRIES, initialize_topics
from nlpcli.topics.matrices import (
    MIN_WEIGHT,
    ThreadGroup,
    TopicFit,
    allocate_padded,
    create_uniform_mixtures,
    normalize_sums,
    pad_columns,
)
from nlpcli.topics.priors import format_likelihood
from nlpcli.topics.settings import Settings

_LIKELIHOOD_INTERVAL = 5
_INITIAL_ITERATIONS = 5


def train_plsa(rows: CsrMatrix, term_count: int, settings: Settings, workers: ThreadGroup) -> TopicFit:
    """Fit the counts `rows` over `term_count` terms with `settings`, in the threads of `workers`.

    EM uses no priors. Those of the result only smooth the model for new documents.
    """
    random = np.random.default_rng(settings.seed)
    is_sampled = random.random(rows.row_count) * len(rows.columns) < SAMPLE_ENTRIES
    is_sampled[random.integers(rows.row_count)] = True
    sample = rows.filter_entries(is_sampled[rows.get_entry_rows()])
    initial_fit = initialize_topics(sample.astype(np.float32), term_count, settings, random)
    bags = rows.astype(np.float32)
    steps = iterate_em_steps(bags, initial_fit.counts + initial_fit.beta, workers)
    status = None
    with show_progress("EM", settings.pass_count) as bar:
        for iteration in range(1, settings.pass_count + 1):
            counts, mixtures, words = next(steps)
            if iteration % _LIKELIHOOD_INTERVAL == 0 or iteration == settings.pass_count:
                likelihood = float(
                    inference.compute_log_likelihoods(bags, mixtures, words).sum() / rows.values.sum()
                )
                status = format_likelihood(likelihood)
            bar.update(1, status)
    return initial_fit._replace(counts=counts[:, : settings.topics], log_likelihood=likelihood)


def iterate_em_steps(
    bags: CsrMatrix, initial_counts: Float32Array, workers: ThreadGroup
) -> Iterator[tuple[Float32Array, Float32Array, Float32Array]]:
    """Yield the expected term counts, P(topic | document) and P(term | topic) after each EM step.

    `bags` are the documents, `initial_counts` has a row for each term, and `workers` run the steps.
    """
    term_count, topic_count = initial_counts.shape
    by_term = bags.transpose(term_count).astype(np.float32)
    words = pad_columns(normalize_sums(initial_counts, axis=0) + MIN_WEIGHT)
    mixtures = create_uniform_mixtures(bags.row_count, topic_count)
    inference.fit_mixtures(bags, mixtures, words, None, _INITIAL_ITERATIONS, 0, workers)
    word_counts = allocate_padded(term_count, topic_count)
    while True:
        inference.compute_expected_counts(by_term, words, mixtures, workers, word_counts)
        inference.fit_mixtures(bags, mixtures, words, None, 1, 0, workers)
        sizes = np.maximum(word_counts.sum(axis=0, dtype=np.float64), MIN_WEIGHT).astype(np.float32)
        np.divide(word_counts, sizes, out=words)
        words[:, :topic_count] += np.float32(MIN_WEIGHT)
        yield word_counts, mixtures, words
