"""The formulas of tf-idf and BM25.

Documents are the rows of a sparse matrix: row `i` owns `values[offsets[i] : offsets[i + 1]]`.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from nlpcli.numeric.csr import sum_segments
from nlpcli.numeric.types import Float64Array


def textbook_idf(frequencies: ArrayLike, documents: int, log_base: float = math.e) -> Float64Array:
    """Return log(N / df) in `log_base`, for the document `frequencies` df among N `documents`."""
    return np.log(documents / _to_float64(frequencies)) / math.log(log_base)


def smooth_idf(frequencies: ArrayLike, documents: int, log_base: float = math.e) -> Float64Array:
    """Return scikit-learn's log((1 + N) / (1 + df)) + 1 in `log_base`, for `frequencies` in N `documents`."""
    return textbook_idf(_to_float64(frequencies) + 1, documents + 1, log_base) + 1


def bm25_idf(frequencies: ArrayLike, documents: int) -> Float64Array:
    """Return Lucene's ln(1 + (N - df + 0.5) / (df + 0.5)) for the `frequencies` df among N `documents`."""
    df = _to_float64(frequencies)
    return np.log1p((documents - df + 0.5) / (df + 0.5))


def bm25_half_counts(lengths: ArrayLike, k1: float, b: float) -> Float64Array:
    """Return `k1` (1 - `b` + `b` `lengths` / mean length): the count at which a term scores half its idf."""
    sizes = _to_float64(lengths)
    return k1 * (1 - b + b * sizes / float(sizes.mean()))


def sublinear_tf(counts: ArrayLike, log_base: float = math.e) -> Float64Array:
    """Return 1 + log(`counts`) in `log_base`, for counts of 1 or more."""
    return 1 + np.log(_to_float64(counts)) / math.log(log_base)


def row_sums(values: ArrayLike, offsets: ArrayLike) -> Float64Array:
    """Return the sum of `values` in each row of `offsets`."""
    return sum_segments(values, offsets)


def divide_rows(values: ArrayLike, offsets: ArrayLike, divisors: Float64Array) -> Float64Array:
    """Return `values` with each row of `offsets` divided by its item of `divisors`, unless that is 0."""
    nonzero_divisors = np.where(divisors == 0, 1.0, divisors)
    return _to_float64(_to_float64(values) / np.repeat(nonzero_divisors, np.diff(offsets)))


def l1_normalize(values: ArrayLike, offsets: ArrayLike) -> Float64Array:
    """Return `values` with each row of `offsets` scaled to an absolute sum of 1."""
    return divide_rows(values, offsets, row_sums(np.abs(_to_float64(values)), offsets))


def l2_normalize(values: ArrayLike, offsets: ArrayLike) -> Float64Array:
    """Return `values` with each row of `offsets` scaled to unit Euclidean length."""
    return divide_rows(values, offsets, np.sqrt(row_sums(np.square(_to_float64(values)), offsets)))


def _to_float64(values: ArrayLike) -> Float64Array:
    return np.asarray(values, dtype=np.float64)
