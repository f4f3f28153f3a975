"""Selects the highest scores in each row of a dense or a sparse matrix."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY

from nlpcli.numeric.inline.heap import replace_worst, sort_heap

Index = cython.typedef(cython.Py_ssize_t)


def update_top_k(
    products: cython.const[cython.float][:, ::1],
    scales: cython.const[cython.float][::1],
    first_row: Index,
    scores: cython.float[:, ::1],
    rows: cython.longlong[:, ::1],
) -> None:
    """Update each query's heap (`scores`, `rows`) with its `products` times the positive `scales`.

    The columns of `products` are the candidate rows from `first_row` on.
    """
    query: Index
    column: Index
    for query in range(products.shape[0]):
        heap: cython.p_float = cython.address(scores[query, 0])
        for column in range(products.shape[1]):
            score: cython.float = products[query, column] * scales[column]
            if score > heap[0] and scales[column] > 0:
                replace_worst(
                    heap, cython.address(rows[query, 0]), scores.shape[1], score, first_row + column
                )


def find_row_top_k(
    values: cython.const[cython.double][::1], offsets: cython.const[cython.longlong][::1], max_count: int
) -> Any:
    """Return the indices of the `max_count` largest `values` of each row in `offsets`, largest first."""
    capacity: Index = min(max_count, values.shape[0])
    entries: cython.int[::1] = np.empty(values.shape[0] + 1, np.int32)
    scores: cython.double[::1] = np.empty(capacity + 1)
    heap: cython.p_double = cython.address(scores[0])
    count: Index = 0
    row: Index
    entry: Index
    for row in range(offsets.shape[0] - 1):
        size: Index = min(capacity, offsets[row + 1] - offsets[row])
        ids: cython.p_int = cython.address(entries[count])
        for entry in range(size):
            heap[entry], ids[entry] = -INFINITY, 0
        for entry in range(offsets[row], offsets[row + 1]):
            if values[entry] > heap[0]:
                replace_worst(heap, ids, size, values[entry], entry)
        count += sort_heap(heap, ids, size)
    return np.asarray(entries)[:count]
