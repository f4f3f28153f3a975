"""Multi-head scaled dot-product attention: softmax(q kᵀ / √d) v."""

from typing import Literal, NamedTuple

import numpy as np

from nlpcli.errors import UsageError
from nlpcli.numeric.types import BoolArray, FloatArray

Selector = int | Literal["mean", "all"]
"""Selects layers or heads: an index from 0 (from the end if negative), the mean, or all."""


class AttentionResult(NamedTuple):
    """The intermediate arrays of attention. Each has the axes (*batch, head, row, column)."""

    q: FloatArray
    k: FloatArray
    v: FloatArray
    scores: FloatArray
    """Scaled but not masked."""
    weights: FloatArray
    values: FloatArray
    """The weighted values of each head."""

    def select_sequence(self, index: int) -> AttentionResult:
        """Return the result for the sequence at `index` of the batch."""
        return AttentionResult(*(array[index] for array in self))

    @property
    def output(self) -> FloatArray:
        """The concatenated weighted values of all heads: (*batch, query, width)."""
        by_query = self.values.swapaxes(-2, -3)
        return by_query.reshape(*by_query.shape[:-2], -1)


def create_causal_mask(query_count: int, key_count: int) -> BoolArray:
    """Return a `query_count` by `key_count` mask in which query i attends to keys 0 to i."""
    return np.tri(query_count, key_count, dtype=np.bool_)


def apply_attention(
    q: FloatArray,
    k: FloatArray,
    v: FloatArray,
    heads: int = 1,
    mask: BoolArray | None = None,
    scale: float | None = None,
    bias: FloatArray | None = None,
) -> AttentionResult:
    """Attend from `q` (*batch, query, width) to `k` and `v` (*batch, key, width), split into `heads`.

    `mask` is true for the keys that each query attends to, at least one per query. Scores are multiplied by
    `scale` (default 1/√d), and then `bias` is added.
    """
    q, k, v = (_split_heads(matrix, heads) for matrix in (q, k, v))
    # With the key axis outermost in memory, the softmax operates on long contiguous vectors.
    by_key = np.empty((k.shape[-2], *q.shape[:-1]), dtype=q.dtype)
    scores = np.moveaxis(by_key, 0, -1)
    np.matmul(k, q.swapaxes(-1, -2), out=scores.swapaxes(-1, -2))
    by_key *= q.shape[-1] ** -0.5 if scale is None else scale
    if bias is not None:
        scores += bias
    probabilities = by_key.copy()
    weights = np.moveaxis(probabilities, 0, -1)
    if mask is not None:
        np.copyto(weights, -np.inf, where=~mask)
    probabilities -= probabilities.max(axis=0)
    np.exp(probabilities, out=probabilities)
    probabilities /= probabilities.sum(axis=0)
    values = _split_heads(np.empty((*q.shape[:-3], q.shape[-2], heads * v.shape[-1]), dtype=q.dtype), heads)
    np.matmul(weights, v, out=values)
    return AttentionResult(q, k, v, scores, weights, values)


def _split_heads(matrix: FloatArray, heads: int) -> FloatArray:
    return matrix.reshape(*matrix.shape[:-1], heads, -1).swapaxes(-2, -3)


def select_indices(selector: Selector, count: int, axis_name: str) -> range:
    """Return the indices that `selector` selects among `count`. `axis_name` is the parameter's name."""
    if isinstance(selector, str):
        return range(count)
    if not -count <= selector < count:
        valid_range = (
            f"the {axis_name}s are 0 to {count - 1}" if count > 1 else f"there is only {axis_name} 0"
        )
        raise UsageError(f"`{axis_name}={selector}`: {valid_range}")
    return range(selector % count, selector % count + 1)
