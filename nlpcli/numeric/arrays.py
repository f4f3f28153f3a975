"""Operations on dense arrays."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_CACHE_LINE_BYTES = 64


def create_aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Return a zero-filled array of `shape` and `dtype` whose data is 64-byte aligned, for SIMD loads."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(size + _CACHE_LINE_BYTES, np.uint8)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES
    return buffer[start : start + size].view(dtype).reshape(shape)


def compute_softmax[Float: np.floating](scores: NDArray[Float]) -> NDArray[Float]:
    """Return the softmax of `scores` along the last axis."""
    probabilities: NDArray[Float] = np.exp(scores - scores.max(axis=-1, keepdims=True))
    probabilities /= probabilities.sum(axis=-1, keepdims=True)
    return probabilities
