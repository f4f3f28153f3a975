"""A Gibbs chain whose documents also have a response: a number, a class or annotations.

The response's parameters are estimated from the sampled topics between sweeps, which is stochastic EM.
"""

from abc import ABC, abstractmethod
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nlpcli.limits import MAX_FLOAT32_TABLE_VALUES, require_size
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.types import Float32Array, Float64Array, Int32Array, Int64Array
from nlpcli.progress import show_progress
from nlpcli.topics.chain import GibbsChain, kernel
from nlpcli.topics.kernels import gibbs
from nlpcli.topics.lda import CountAverager, run_sampler
from nlpcli.topics.matrices import ThreadGroup, TopicFit, allocate_padded, normalize_sums
from nlpcli.topics.model import TopicModel
from nlpcli.topics.settings import Settings
lazy from nlpcli.topics.corpus import TopicCorpus


class ResponseKind(IntEnum):
    """The values of `kind` in the kernel's `Response`."""

    NUMBER = 0
    CLASS = 1
    ANNOTATIONS = 2


class ResponseEstimator(ABC):
    """Estimates how topics predict a response. Document `d` has `targets[offsets[d] : offsets[d + 1]]`."""

    kind: ResponseKind
    weights: Float64Array
    """A row for each topic."""
    precision = 0.0
    update_interval = 1
    """The number of sweeps between calls of `update_weights`."""

    def __init__(self, offsets: Int64Array, targets: Int32Array) -> None:
        self.offsets = offsets
        self.targets = targets

    @abstractmethod
    def update_weights(self, frequencies: Float32Array) -> None:
        """Fit `weights` to the documents' padded topic `frequencies`."""


class ResponseChain(GibbsChain):
    """Samples each token's topic given the words and the responses."""

    def run_stochastic_em(
        self, estimator: ResponseEstimator, settings: Settings, workers: ThreadGroup
    ) -> tuple[TopicFit, Float64Array]:
        """Sample with `estimator` and `settings`, in `workers`; return the topics and the mean weights."""
        self._estimator = estimator
        self._sweep, self._sweep_count = 0, settings.pass_count
        self._first_averaged_sweep = CountAverager(settings.pass_count).first_sweep
        self._weight_sum, self._sample_count = np.zeros_like(estimator.weights), 0
        self._lengths = np.diff(self.offsets)
        with show_progress("sampling", settings.pass_count) as bar:
            fit = run_sampler(self, settings, workers, bar)
        return fit, self._weight_sum / self._sample_count

    def assign_topics(self, topics: NDArray[np.int16], alpha: Float64Array) -> None:
        """Set the tokens' `topics` and the prior `alpha`, and fit the response to them."""
        super().assign_topics(topics, alpha)
        self._update_estimator()

    def run_sweeps(self, workers: ThreadGroup, sweep_count: int = 1) -> None:
        """Resample every token's topic `sweep_count` times in `workers`, and update the estimator."""
        for _ in range(sweep_count):
            super().run_sweeps(workers)
            self._sweep += 1
            if (self._sweep_count - self._sweep) % self._estimator.update_interval == 0:
                self._update_estimator()
                if self._sweep >= self._first_averaged_sweep:
                    self._weight_sum += self._estimator.weights
                    self._sample_count += 1

    def create_response(self, documents: slice) -> gibbs.Response:
        """Return the likelihood of the responses of `documents`."""
        estimator = self._estimator
        offsets = estimator.offsets[documents.start : documents.stop + 1]
        scratch = allocate_padded(9, int(np.diff(offsets).max(initial=self._weights.shape[1])))
        response: gibbs.Response = kernel.Response(
            estimator.kind, self._weights, estimator.precision, offsets, estimator.targets, scratch
        )
        return response

    def _update_estimator(self) -> None:
        counts = allocate_padded(len(self._lengths), len(self.alpha), np.int32)
        documents = np.repeat(np.arange(len(self._lengths), dtype=np.int32), self._lengths)
        kernel.count_word_topics(documents, self.topics, counts)
        frequencies = np.divide(counts, self._lengths[:, None], dtype=np.float32)
        self._estimator.update_weights(frequencies)
        self._weights = np.ascontiguousarray(self._estimator.weights, np.float32)


def fit_response(
    corpus: TopicCorpus, estimator: ResponseEstimator, settings: Settings, workers: ThreadGroup
) -> tuple[TopicModel, Float64Array]:
    """Return the topics of `corpus` and the weights of `estimator`, trained with `settings` in `workers`."""
    sizes = {"documents": corpus.document_count, "topics": settings.topics}
    require_size(sizes, MAX_FLOAT32_TABLE_VALUES, "lower `topics`")
    random = np.random.default_rng(settings.seed)
    chain = ResponseChain.from_rows(
        corpus.load_token_counts(settings.algorithm), len(corpus.terms), workers.jobs, random
    )
    fit, weights = chain.run_stochastic_em(estimator, settings, workers)
    model, order = corpus.create_model(fit, settings)
    return model, weights[order]


def compute_frequencies(mixtures: Float64Array, rows: CsrMatrix, alpha: Float64Array) -> Float64Array:
    """Return the expected fraction of `rows` in each topic: `mixtures` without the prior `alpha`.

    An empty row keeps the prior's proportions.
    """
    lengths = rows.sum_rows()[:, None]
    counts = np.maximum(mixtures * (lengths + alpha.sum()) - alpha, 0)
    return normalize_sums(np.where(counts.sum(axis=1, keepdims=True) * lengths > 0, counts, mixtures), axis=1)


def weigh_topics(frequencies: Float64Array, weights: NDArray[Any]) -> Float64Array:
    """Return the product of `frequencies` and `weights`. With BLAS, it would depend on the batch size."""
    product: Float64Array = np.einsum("dk,kc->dc", frequencies, np.ascontiguousarray(weights, np.float64))
    return product
