"""A top-k heap: parallel arrays of scores and ids, with the worst entry first.

Of equal scores, the lower id is better. A new heap is filled with scores of minus infinity.
"""

import cython
from cython.cimports.libc.math import INFINITY

HeapScore = cython.fused_type(cython.float, cython.double)
HeapId = cython.fused_type(cython.int, cython.longlong)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_worse(
    score: cython.double, index: cython.Py_ssize_t, other_score: cython.double, other_index: cython.Py_ssize_t
) -> cython.bint:
    return score < other_score or (score == other_score and index > other_index)


@cython.cfunc
@cython.exceptval(check=False)
def replace_worst(
    scores: cython.pointer[HeapScore],
    ids: cython.pointer[HeapId],
    size: cython.Py_ssize_t,
    score: cython.double,
    index: cython.Py_ssize_t,
) -> cython.void:
    """Replace the worst entry of the heap (`scores`, `ids`) of `size` entries with `score` and `index`."""
    parent: cython.Py_ssize_t = 0
    child: cython.Py_ssize_t = 1
    while child < size:
        if child + 1 < size and _is_worse(scores[child + 1], ids[child + 1], scores[child], ids[child]):
            child += 1
        if not _is_worse(scores[child], ids[child], score, index):
            break
        scores[parent], ids[parent] = scores[child], ids[child]
        parent, child = child, 2 * child + 1
    scores[parent], ids[parent] = score, index


@cython.cfunc
@cython.exceptval(check=False)
def sort_heap(scores: cython.p_double, ids: cython.p_int, size: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """Sort the heap (`scores`, `ids`) of `size` entries, best first, and return how many are in use."""
    last: cython.Py_ssize_t
    for last in range(size - 1, 0, -1):
        worst_score: cython.double = scores[0]
        worst_id: cython.int = ids[0]
        replace_worst(scores, ids, last, scores[last], ids[last])
        scores[last], ids[last] = worst_score, worst_id
    while size and scores[size - 1] == -INFINITY:
        size -= 1
    return size
