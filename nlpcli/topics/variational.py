"""Latent Dirichlet allocation by online variational Bayes (Hoffman, Blei and Bach, 2010)."""

from collections.abc import Iterable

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
    create_uniform_mixtures,
    normalize_sums,
    pad_columns,
)
from nlpcli.topics.minibatches import Minibatches
from nlpcli.topics.priors import estimate_variational_alpha, format_likelihood
from nlpcli.topics.settings import Settings

# Update t has the weight (t + _DELAY) ** -_DECAY.
_DELAY = 4
_DECAY = 0.6
_MAX_ITERATIONS = 50
_TOLERANCE = 0.002
# exp ψ(x) all but vanishes below one half, so a word could never enter a topic in which the sample lacks it.
# Every count starts this much higher, and the excess decays with the initial counts.
_INITIAL_SMOOTHING = 0.5


def train_variational(
    batches: Iterable[CsrMatrix], term_count: int, settings: Settings, workers: ThreadGroup
) -> TopicFit:
    """Fit the counts in `batches` over `term_count` terms with `settings`, in the threads of `workers`."""
    random = np.random.default_rng(settings.seed)
    corpus = Minibatches(batches, settings.batch_size)
    initial_fit = initialize_topics(
        corpus.sample_documents(SAMPLE_ENTRIES, random), term_count, settings, random
    )
    initial_fit.counts[:] *= corpus.token_count / initial_fit.counts.sum(dtype=np.float64)
    posterior = Posterior(initial_fit, settings.alpha is None, workers)
    with show_progress("updating", settings.pass_count * len(corpus)) as bar:
        for _ in range(settings.pass_count):
            likelihood = 0.0
            for minibatch in corpus.iterate_shuffled(random):
                score = posterior.update_counts(minibatch, corpus.document_count)
                likelihood += score / corpus.token_count
                bar.update(1, format_likelihood(score / minibatch.values.sum(dtype=np.float64)))
    return posterior.to_fit(likelihood)


class Posterior:
    """Each topic's Dirichlet over the terms, with the parameters beta + counts, from `initial_fit`.

    Updates run in `workers`, and re-estimate alpha if `update_alpha`.
    """

    def __init__(self, initial_fit: TopicFit, update_alpha: bool, workers: ThreadGroup) -> None:
        self._counts = pad_columns(initial_fit.counts)
        self._sizes = self._counts.sum(axis=0, dtype=np.float64)
        self._alpha = initial_fit.alpha
        self._beta = initial_fit.beta
        self._update_alpha = update_alpha
        self._workers = workers
        self._updates = 0
        self._smoothing = _INITIAL_SMOOTHING

    def update_counts(self, minibatch: CsrMatrix, document_count: int) -> float:
        """Take a natural-gradient step on `minibatch`, a sample of `document_count` documents.

        Returns the minibatch's log-likelihood before the step.
        """
        topic_count, workers = len(self._alpha), self._workers
        bags, term_ids = inference.compact_columns(minibatch, len(self._counts))
        prior = self._beta + self._smoothing
        parameters = self._counts[term_ids] + np.float32(prior)
        totals = (self._sizes + prior * len(self._counts)).astype(np.float32)
        words = _compute_exp_digamma(parameters) / _compute_exp_digamma(totals) + np.float32(MIN_WEIGHT)
        words[:, topic_count:] = 0
        weights = create_uniform_mixtures(bags.row_count, topic_count)
        alpha = pad_columns(self._alpha)
        inference.fit_mixtures(bags, weights, words, alpha, _MAX_ITERATIONS, _TOLERANCE, workers)
        document_topics = inference.compute_expected_counts(bags, weights, words, workers)
        by_term = bags.transpose(len(term_ids)).astype(np.float32)
        word_topics = inference.compute_expected_counts(by_term, words, weights, workers)
        mixtures = normalize_sums(document_topics + alpha, axis=1)
        likelihood = float(inference.compute_log_likelihoods(bags, mixtures, parameters / totals).sum())

        step = (self._updates + _DELAY) ** -_DECAY
        self._updates += 1
        self._smoothing *= 1 - step
        word_topics *= np.float32(step * document_count / bags.row_count)
        self._counts *= np.float32(1 - step)
        self._counts[term_ids] += word_topics
        self._sizes = (1 - step) * self._sizes + word_topics.sum(axis=0, dtype=np.float64)
        if self._updates % 16 == 0:  # Decaying counts would become subnormal floats, which are slow.
            np.maximum(self._counts, MIN_WEIGHT, out=self._counts)
        if self._update_alpha:
            estimate = estimate_variational_alpha(self._alpha, document_topics[:, :topic_count])
            self._alpha = (1 - step) * self._alpha + step * estimate
        return likelihood

    def to_fit(self, likelihood: float) -> TopicFit:
        """Return the current counts and priors, with `likelihood`."""
        return TopicFit(self._counts[:, : len(self._alpha)], self._alpha, self._beta, likelihood)


def _compute_exp_digamma(values: Float32Array) -> Float32Array:
    result = values.copy()
    inference.kernel.apply_exp_digamma(result.ravel())
    return result
