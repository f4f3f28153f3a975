"""Shared by the trainers: aligned matrices for the kernels, and lock-free training threads."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from nlpcli.embeddings.kernels import sgd
from nlpcli.execution.threads import create_thread_pool
from nlpcli.numeric.arrays import create_aligned_zeros
from nlpcli.numeric.cpu import select_simd_variant
from nlpcli.numeric.types import Float32Array
from nlpcli.progress import show_progress

kernel = select_simd_variant(sgd)
_LANES = 8


def allocate_padded_matrix(row_count: int, dim: int) -> Float32Array:
    """Return `row_count` zero rows of `dim` values, each padded and aligned for SIMD loads."""
    return create_aligned_zeros((row_count, -(-dim // _LANES) * _LANES))


def create_random_matrix(row_count: int, dim: int, bound: float, random: np.random.Generator) -> Float32Array:
    """Return `row_count` padded rows of `dim` values from `random`, uniform between -`bound` and `bound`."""
    matrix = random.random(dtype=np.float32, out=allocate_padded_matrix(row_count, dim))
    matrix -= 0.5
    matrix *= 2 * bound
    matrix[:, dim:] = 0
    return matrix


def run_epochs[Job](
    run_job: Callable[[Job], object], epochs: Iterable[Sequence[Job]], total: int, threads: int
) -> None:
    """Call `run_job` on the `total` jobs of `epochs`, on `threads` threads. The kernels release the GIL."""
    with create_thread_pool(threads) as pool, show_progress("training", total) as bar:
        for jobs in epochs:
            for _ in pool.map(run_job, jobs):
                bar.update(1)
