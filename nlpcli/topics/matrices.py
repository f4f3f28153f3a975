"""Padded matrices for the SIMD kernels, a thread pool, and the result of training."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from nlpcli.errors import DataError
from nlpcli.execution.threads import create_thread_pool
from nlpcli.numeric.arrays import create_aligned_zeros
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.types import Float32Array, Float64Array
from nlpcli.text.bags import TermCountMatrix
from nlpcli.vectors.counts import to_matrix

MIN_WEIGHT = 1e-15
"""The minimum weight of a topic for a word or document: the product of two is still a normal float32."""
_MIN_COUNT, _MAX_COUNT = 1e-9, 1e9


def to_checked_matrix(bags: TermCountMatrix) -> CsrMatrix:
    """Return the matrix of `bags`. Raise DataError for a count that float32 arithmetic cannot handle."""
    rows = to_matrix(bags)
    if len(rows.values) and not _MIN_COUNT <= rows.values.min() <= rows.values.max() <= _MAX_COUNT:
        raise DataError(
            f'"bow" has a count that is not 0 or between {_MIN_COUNT:g} and {_MAX_COUNT:g}; rescale it'
        )
    return rows


def normalize_sums(values: NDArray[Any], axis: int) -> NDArray[Any]:
    """Return `values` scaled to sum to 1 along `axis`."""
    proportions: NDArray[Any] = values / values.sum(axis=axis, keepdims=True)
    return proportions


def allocate_padded(row_count: int, topic_count: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Return aligned zeros of `dtype`: `row_count` rows of `topic_count`, rounded up to a multiple of 8."""
    return create_aligned_zeros((row_count, -(-topic_count // 8) * 8), dtype)


def pad_columns(values: NDArray[Any]) -> Float32Array:
    """Return a float32 copy of the vector or matrix `values`, padded as by `allocate_padded`."""
    matrix = allocate_padded(*np.atleast_2d(values).shape)
    matrix[:, : values.shape[-1]] = values
    return matrix if values.ndim == 2 else matrix[0]


class ThreadGroup(NamedTuple):
    """Runs functions in `jobs` threads of `pool` or, without one, in the calling thread."""

    jobs: int = 1
    pool: ThreadPoolExecutor | None = None

    def map_items[Result](self, function: Callable[[Any], Result], items: Sequence[Any]) -> list[Result]:
        """Return `function` of each of `items`. The calling thread only waits, so it can handle signals."""
        if self.pool is None:
            return list(map(function, items))
        results: list[Any] = [None] * len(items)

        def run_job(job: int) -> None:
            results[job :: self.jobs] = map(function, items[job :: self.jobs])

        list(self.pool.map(run_job, range(min(self.jobs, len(items)))))
        return results


@contextmanager
def open_threads(jobs: int) -> Iterator[ThreadGroup]:
    """Provide a group of `jobs` threads."""
    with create_thread_pool(jobs) as pool:
        yield ThreadGroup(jobs, pool)


def create_uniform_mixtures(row_count: int, topic_count: int) -> Float32Array:
    """Return a padded matrix of `row_count` uniform distributions over `topic_count` topics."""
    matrix: Float32Array = allocate_padded(row_count, topic_count)
    matrix[:, :topic_count] = 1 / topic_count
    return matrix


class TopicFit(NamedTuple):
    """The parameters that a trainer has estimated."""

    counts: NDArray[Any]
    """For each term, its expected tokens in each topic."""
    alpha: Float64Array
    beta: float
    log_likelihood: float
    """Per token."""
