"""The formulas of the naive Bayes variants.

All terms with a zero count in a class have the same smoothed log likelihood, the floor. Weights are therefore
sparse: each is the difference between a term's log likelihood and that floor.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from nlpcli.classify.kernels import scoring
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.types import Float64Array

Variant = Literal["multinomial", "bernoulli", "complement", "dirichlet"]
# Replaces a probability of 0, which could rule out every class.
MIN_PROBABILITY = 1e-300


class Likelihood(NamedTuple):
    """A class's log likelihood is `empty`, plus `floor` and the term's weight for each occurrence."""

    weights: CsrMatrix
    floor: Float64Array
    empty: Float64Array


def _estimate_multinomial(counts: CsrMatrix, document_counts: Float64Array, alpha: float) -> Likelihood:
    totals = counts.sum_columns(len(document_counts))
    floor = np.log(alpha / (totals + alpha * counts.row_count))
    return Likelihood(
        counts.replace_values(np.log1p(counts.values / alpha)), floor, np.zeros(len(document_counts))
    )


def _estimate_complement(counts: CsrMatrix, document_counts: Float64Array, alpha: float) -> Likelihood:
    totals = counts.sum_columns(len(document_counts))
    term_totals = np.repeat(counts.sum_rows(), counts.row_lengths)
    weights = np.log((term_totals + alpha) / (term_totals - counts.values + alpha))
    floor = np.log(totals.sum() - totals + alpha * counts.row_count)
    return Likelihood(counts.replace_values(weights), floor, np.zeros(len(document_counts)))


def _estimate_bernoulli(counts: CsrMatrix, document_counts: Float64Array, alpha: float) -> Likelihood:
    sizes = document_counts[counts.columns]
    # The log probability of the term's absence, relative to a term with a zero count.
    log_absent = np.log((sizes - counts.values + alpha) / (sizes + alpha))
    empty = counts.replace_values(log_absent).sum_columns(len(document_counts))
    empty += counts.row_count * np.log1p(-alpha / (document_counts + 2 * alpha))
    weights = np.log1p(counts.values / alpha) - log_absent
    return Likelihood(counts.replace_values(weights), np.log(alpha / (document_counts + alpha)), empty)


ESTIMATORS: dict[Variant, Callable[[CsrMatrix, Float64Array, float], Likelihood]] = {
    "multinomial": _estimate_multinomial,
    "bernoulli": _estimate_bernoulli,
    "complement": _estimate_complement,
    # Equal to the multinomial for one-word documents; `nlpcli.classify.bayes` handles longer ones.
    "dirichlet": _estimate_multinomial,
}


def compute_clipped_log(probabilities: Float64Array) -> Float64Array:
    """Return the logarithms of `probabilities`, clipped to at least MIN_PROBABILITY."""
    return np.log(np.maximum(probabilities, MIN_PROBABILITY))


def convert_probabilities(probabilities: CsrMatrix, class_count: int, variant: Variant) -> Likelihood:
    """Return the likelihood of a `variant` with given `probabilities` for `class_count` classes."""
    log_present = compute_clipped_log(probabilities.values)
    zeros = np.zeros(class_count)
    if variant == "multinomial":
        return Likelihood(probabilities.replace_values(log_present), zeros, zeros)
    log_absent = compute_clipped_log(1 - probabilities.values)
    empty = probabilities.replace_values(log_absent).sum_columns(class_count)
    return Likelihood(probabilities.replace_values(log_present - log_absent), zeros, empty)


def compute_log_rising_factorial(bases: Float64Array, steps: Float64Array) -> Float64Array:
    """Return ln(Γ(`bases` + `steps`) / Γ(`bases`)), with broadcasting."""
    bases, steps = np.broadcast_arrays(bases, steps)
    logs = np.empty(bases.shape)
    scoring.compute_log_rising_factorials(bases.flatten(), steps.flatten(), logs.ravel())
    return logs
