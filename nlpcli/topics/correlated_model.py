"""The correlated topic model (Blei and Lafferty 2007): a mixture is the softmax of normal logits."""

from typing import Any, NamedTuple, override

import numpy as np

from nlpcli.numeric.cpu import select_simd_variant
from nlpcli.numeric.csr import CsrMatrix, sum_segments
from nlpcli.numeric.types import Float32Array, Float64Array, Int64Array
from nlpcli.records import Batch
from nlpcli.store.serialized import SerializedModel
from nlpcli.topics import display, inference
from nlpcli.topics.kernels import structured
from nlpcli.topics.matrices import ThreadGroup, allocate_padded, normalize_sums, pad_columns
from nlpcli.topics.model import TopicModel
from nlpcli.topics.settings import TOP_WORDS

kernel = select_simd_variant(structured)

_BURN_IN, _SAMPLE_COUNT = 10, 250
_SEED_MODULUS = 1_000_003
_MAX_LOGIT, _MIN_VARIANCE = 1e4, 1e-6


class LogisticNormal(NamedTuple):
    """The distribution of a document's logits. A softmax ignores their sum, so they are centered on 0."""

    mean: Float64Array
    covariance: Float64Array

    def compute_precision(self) -> Float64Array:
        """Return the pseudo-inverse of `covariance`."""
        shift = 1 / len(self.mean)
        return np.linalg.inv(self.covariance + shift) - shift


def sample_mixtures(
    rows: CsrMatrix,
    words: Float32Array,
    prior: tuple[Float32Array, Float32Array],
    topic_counts: Float32Array,
    logits: Float32Array,
    seeds: Int64Array,
    draw_counts: tuple[int, int],
    workers: ThreadGroup,
) -> Float32Array:
    """Advance the `logits` of `rows` in place, in `workers`, and return the mean of their softmax.

    `prior` is the mean and the precision, and `draw_counts` the numbers of discarded and of averaged draws.
    `words`, `topic_counts` and `seeds` are as for the kernel's `sample_logits`.
    """
    mixtures: Float32Array = allocate_padded(*logits.shape)

    def sample_slice(offsets: Int64Array, span: slice) -> None:
        posterior = rows.columns, rows.values, offsets, words, *prior
        state = logits[span], mixtures[span], allocate_padded(8, logits.shape[1])
        kernel.sample_logits(*posterior, topic_counts[span], seeds[span], *draw_counts, *state)

    inference.map_row_slices(sample_slice, rows, workers)
    return mixtures


def center_matrix(covariance: Float64Array) -> Float64Array:
    """Return the covariance of variables with `covariance`, after each draw's mean is subtracted."""
    centered = covariance - covariance.mean(axis=0)
    result: Float64Array = centered - centered.mean(axis=1, keepdims=True)
    return result


class CorrelatedTopicModel(TopicModel):
    """The topics of `base`, with the `prior` of mixtures. `alpha` only initializes inference."""

    def __init__(self, base: TopicModel, prior: LogisticNormal) -> None:
        super().__init__(*base.get_parameters())
        self.prior = prior
        centered = prior._replace(covariance=center_matrix(prior.covariance))
        self._padded_prior = pad_columns(prior.mean), pad_columns(centered.compute_precision())

    def compute_correlations(self) -> Float64Array:
        """Return the correlation matrix of the topics' logits."""
        deviations = np.sqrt(np.maximum(self.prior.covariance.diagonal(), _MIN_VARIANCE))
        correlations: Float64Array = self.prior.covariance / np.outer(deviations, deviations)
        np.fill_diagonal(correlations, 1)
        return correlations

    @override
    def infer_mixtures(self, rows: CsrMatrix, workers: ThreadGroup = ThreadGroup()) -> Float64Array:  # noqa: B008
        """Return the posterior mean of the mixtures of `rows`, sampled in `workers`."""
        # A hash of its terms seeds each document, so that its result does not depend on the others.
        bags, words = self._compact_terms(rows.sort_columns())
        seeds = sum_segments((rows.columns.astype(np.int64) + 1) ** 2 % _SEED_MODULUS, rows.offsets).astype(
            np.int64
        )
        counts = np.maximum(inference.infer_topic_counts(bags, words, pad_columns(self.alpha), workers), 0)
        logits = pad_columns(np.log(counts[:, : len(self.alpha)] + self.alpha))
        mixtures = sample_mixtures(
            bags, words, self._padded_prior, counts, logits, seeds, (_BURN_IN, _SAMPLE_COUNT), workers
        )
        return normalize_sums(mixtures[:, : len(self.alpha)].astype(np.float64), axis=1)

    @override
    def listing(self, top: int = TOP_WORDS) -> list[dict[str, Any]]:
        """Return each topic's record, with its `top` words and its `correlations`."""
        correlations = (self.compute_correlations().round(4) + 0).tolist()
        return [topic | {"correlations": correlations[topic["topic"]]} for topic in super().listing(top)]

    @override
    def format_listing(self, batch: Batch) -> Batch:
        """Return the topics in `batch` as table rows, each with its most correlated topics."""
        related = [display.format_correlations(row["topic"], row["correlations"]) for row in batch.rows]
        return super().format_listing(batch).set_fields({"correlated": related})

    @override
    def draw_plot(self, topics: display.TopicList, path: str) -> None:
        """Draw the correlations of `topics` as a heat map in the file `path`."""
        display.plot_correlations(topics, path)

    @override
    def serialize(self, as_text: bool) -> SerializedModel:
        """Return the model's tables, which do not depend on `as_text`."""
        stored = super().serialize(as_text)
        stored.tables["topics"] |= self.prior._asdict()
        return stored

    @classmethod
    @override
    def from_stored(cls, base: TopicModel, stored: SerializedModel) -> TopicModel:
        """Return `base` with the prior in `stored`."""
        topic_count = len(base.alpha)
        mean = stored.get_array("topics", "mean", np.float64, (topic_count,))
        covariance = stored.get_array("topics", "covariance", np.float64, (topic_count, topic_count))
        stored.require_valid(
            abs(mean).max() <= _MAX_LOGIT and abs(covariance).max() <= _MAX_LOGIT**2,
            '"mean" or "covariance" has a number out of range',
        )
        stored.require_valid(
            np.allclose(covariance, covariance.T)
            and np.linalg.eigvalsh(center_matrix(covariance) + 1 / topic_count)[0] >= _MIN_VARIANCE,
            '"covariance" is not symmetric and positive definite',
        )
        return cls(base, LogisticNormal(mean, covariance))
