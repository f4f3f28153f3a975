"""Pearson's and Spearman's correlation, of two series that each hold at least two different values."""

import numpy as np

from nlpcli.numeric.types import Float64Array


def compute_pearson(first: Float64Array, second: Float64Array) -> float:
    """Return Pearson's correlation of `first` and `second`."""
    # Scaling keeps the squares of huge scores from overflowing.
    return float(np.corrcoef(first / abs(first).max(), second / abs(second).max())[0, 1])


def compute_spearman(first: Float64Array, second: Float64Array) -> float:
    """Return Spearman's rank correlation of `first` and `second`."""
    return compute_pearson(_compute_ranks(first), _compute_ranks(second))


def _compute_ranks(values: Float64Array) -> Float64Array:
    """Tied `values` get the mean of their ranks."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Float64Array = (np.cumsum(counts) - (counts - 1) / 2)[inverse]
    return ranks
