"""Exact nearest-neighbor search by cosine similarity."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nlpcli.errors import ModelError
from nlpcli.numeric.kernels import top_k
from nlpcli.numeric.types import Float32Array, Float64Array

# A block of products of this size stays in the CPU cache while the heaps are updated.
QUERY_BATCH_SIZE, ROW_BATCH_SIZE = 256, 1024

Hits = list[tuple[int, float]]


def normalize_rows(rows: NDArray[Any]) -> Float64Array:
    """Scale `rows` to unit length. A zero vector is unchanged."""
    max_values = np.abs(rows).max(axis=-1, keepdims=True, initial=0).astype(np.float64)
    # Dividing by the maximum first prevents overflow and underflow of the squares.
    scaled = rows / np.where(max_values > 0, max_values, 1)
    units: Float64Array = scaled / np.maximum(np.linalg.norm(scaled, axis=-1, keepdims=True), 1)
    return units


class CosineSearcher:
    """Searches the rows of `matrix` without copying it. A zero row is never a hit."""

    def __init__(self, matrix: Float32Array) -> None:
        self._matrix = matrix
        norms = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
        if not np.isfinite(norms).all():
            raise ModelError("corrupt model: a vector's norm is not finite")
        self._scales = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)

    def find_nearest(self, queries: NDArray[Any], count: int) -> list[Hits]:
        """Return up to `count` (row, cosine) pairs for each of `queries`, best first; ties go by row."""
        count = max(min(count, len(self._matrix)), 1)
        units = normalize_rows(queries).astype(np.float32)
        results: list[Hits] = []
        for start in range(0, len(units), QUERY_BATCH_SIZE):
            results += self._search_batch(units[start : start + QUERY_BATCH_SIZE], count)
        return [
            hits if is_nonzero else []
            for hits, is_nonzero in zip(results, np.count_nonzero(units, axis=1), strict=True)
        ]

    def _search_batch(self, units: Float32Array, count: int) -> list[Hits]:
        scores = np.full((len(units), count), -np.inf, np.float32)
        rows = np.full((len(units), count), -1, np.longlong)
        step = ROW_BATCH_SIZE * (QUERY_BATCH_SIZE // len(units))
        for first in range(0, len(self._matrix), step):
            block = slice(first, first + step)
            top_k.update_top_k(units @ self._matrix[block].T, self._scales[block], first, scores, rows)
        order = np.lexsort((rows, -scores))
        cosines = np.take_along_axis(scores, order, 1).astype(np.float64).clip(-1, 1).round(6)
        return [
            [(row, cosine) for row, cosine in zip(*pair, strict=True) if row >= 0]
            for pair in zip(np.take_along_axis(rows, order, 1).tolist(), cosines.tolist(), strict=True)
        ]
