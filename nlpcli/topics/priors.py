"""Dirichlet priors: the likelihood of counts under them, and their estimation."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nlpcli.numeric.types import Float32Array, Float64Array, Int64Array
from nlpcli.topics.settings import MAX_PRIOR, MIN_PRIOR

INITIAL_BETA = 0.01
_STEPS = 10


class TailCounts(NamedTuple):
    """In the group `groups[i]`, `cells[i]` counts exceed `levels[i]`.

    Sums of log-gammas and of digammas over the counts reduce to short sums over these.
    """

    cells: NDArray[Any]
    levels: NDArray[Any]
    groups: Int64Array

    @classmethod
    def from_counts(cls, counts: NDArray[Any]) -> TailCounts:
        """Return the tail counts of `counts`, as one group."""
        flat = counts.ravel()
        tail_counts = np.bincount(flat.take(np.flatnonzero(flat > 0)))[:0:-1].cumsum()[::-1]
        return cls(tail_counts, np.arange(len(tail_counts)), np.zeros(len(tail_counts), np.int64))

    def _add_priors(self, priors: Float64Array | float) -> Float64Array:
        shifted: Float64Array = self.levels + (
            priors.take(self.groups) if isinstance(priors, np.ndarray) else priors
        )
        return shifted

    def sum_log_rising(self, priors: Float64Array | float) -> float:
        """Return the sum of ln Γ(count + prior) - ln Γ(prior), with `priors` by group."""
        return float(np.sum(self.cells * np.log(self._add_priors(priors))))

    def sum_digamma_differences(self, prior: float) -> float:
        """Return the sum of ψ(count + `prior`) - ψ(`prior`)."""
        return float(np.sum(self.cells / self._add_priors(prior)))

    def count_tables(self, priors: Float64Array, random: np.random.Generator | None = None) -> Float64Array:
        """Return each group's table count in a Chinese restaurant process with the concentrations `priors`.

        The counts are drawn by `random` or, without it, are expectations.
        """
        group_priors = priors.take(self.groups)
        probabilities = group_priors / (group_priors + self.levels)
        table_counts = (
            self.cells * probabilities if random is None else random.binomial(self.cells, probabilities)
        )
        return np.bincount(self.groups, table_counts, len(priors)).astype(np.float64)


def get_default_alpha(topic_count: int) -> float:
    """Return a typical alpha for `topic_count` topics."""
    return min(0.1, 5 / topic_count)


def get_initial_alpha(topic_count: int) -> float:
    """Return a large alpha for `topic_count` topics: a small one starts with clusters of documents."""
    return min(1.0, 50 / topic_count)


def clip_prior(prior: Any) -> Any:
    """Return `prior` clipped to the range that a model can store."""
    return np.clip(prior, MIN_PRIOR, MAX_PRIOR)


def estimate_alpha(alpha: Float64Array, document_topics: TailCounts, lengths: TailCounts) -> Float64Array:
    """Improve `alpha` by Minka's fixed-point iteration on `document_topics` and document `lengths`.

    One pseudo-document keeps it finite and positive on a tiny corpus.
    """
    for _ in range(_STEPS):
        alpha = clip_prior(
            (document_topics.count_tables(alpha) + get_default_alpha(len(alpha)))
            / (lengths.sum_digamma_differences(alpha.sum()) + 1)
        )
    return alpha


def estimate_variational_alpha(alpha: Float64Array, document_topics: Float32Array) -> Float64Array:
    """Improve `alpha` by one fixed-point step on the expected counts `document_topics`."""
    lengths = document_topics.sum(axis=1, dtype=np.float64)
    tables = alpha * np.maximum(compute_digamma(document_topics + alpha) - compute_digamma(alpha), 0).sum(
        axis=0
    )
    slope = np.sum(compute_digamma(lengths + alpha.sum()) - compute_digamma(alpha.sum()))
    estimate: Float64Array = clip_prior((tables + get_default_alpha(len(alpha))) / (slope + 1))
    return estimate


def format_likelihood(likelihood: float) -> str:
    """Return the progress bar's text for the per-token log-`likelihood`."""
    return f"log-likelihood {likelihood:.4f} per token"


def estimate_beta(beta: float, word_topics: TailCounts, sizes: NDArray[Any], term_count: int) -> float:
    """Improve `beta` by fixed-point iteration on `word_topics`, the topic `sizes` and `term_count`."""
    sizes = sizes[sizes > 0]
    for _ in range(_STEPS):
        slope = float(np.sum(compute_digamma(sizes + term_count * beta) - compute_digamma(term_count * beta)))
        beta = float(
            clip_prior(
                (beta * word_topics.sum_digamma_differences(beta) + 1)
                / (term_count * slope + 1 / INITIAL_BETA)
            )
        )
    return beta


def compute_digamma(x: Any) -> Any:
    """Return ψ(`x`) to six digits. Importing scipy's takes longer than training on a small corpus."""
    shifted = x + 4.0
    return (
        np.log(shifted)
        - 1 / (2 * shifted)
        - 1 / (12 * shifted**2)
        + 1 / (120 * shifted**4)
        - sum(1 / (x + i) for i in range(4))
    )
