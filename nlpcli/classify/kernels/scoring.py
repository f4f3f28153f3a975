"""Computes term weights, and scores documents against a sparse table of terms by classes.

The table may be mapped from a file, so its offsets and classes are validated as they are read.
"""

import cython
from cython.cimports.libc.math import lgamma, log, sqrt

Weight = cython.fused_type(cython.float, cython.double)


def add_scores(
    offsets: cython.const[cython.longlong][::1],
    terms: cython.const[cython.int][::1],
    values: cython.const[cython.double][::1],
    cell_offsets: cython.const[cython.longlong][::1],
    classes: cython.const[cython.int][::1],
    weights: cython.const[Weight][::1],
    scores: cython.double[:, ::1],
) -> cython.bint:
    """Add to `scores` the product of two CSR matrices. Returns False if the second is corrupt.

    The documents are (`offsets`, `terms`, `values`), and the table is (`cell_offsets`, `classes`, `weights`).
    """
    class_count: cython.uint = scores.shape[1]
    document: cython.Py_ssize_t
    entry: cython.Py_ssize_t
    cell: cython.Py_ssize_t
    start: cython.Py_ssize_t
    end: cython.Py_ssize_t
    value: cython.double
    prefetched: cython.double = 0.0
    totals: cython.p_double
    for document in range(scores.shape[0]):
        # Prefetch each term's first cell, so that the cache misses overlap.
        for entry in range(offsets[document], offsets[document + 1]):
            start = cell_offsets[terms[entry]]
            end = cell_offsets[terms[entry] + 1]
            if start < 0 or end < start or end > classes.shape[0]:
                return False
            if start < classes.shape[0]:
                prefetched += classes[start] + weights[start]
        totals = cython.address(scores[document, 0])
        for entry in range(offsets[document], offsets[document + 1]):
            value = values[entry]
            for cell in range(cell_offsets[terms[entry]], cell_offsets[terms[entry] + 1]):
                if cython.cast(cython.uint, classes[cell]) >= class_count:
                    return False
                totals[classes[cell]] += value * weights[cell]
    return prefetched == prefetched


def add_weight_differences(
    offsets: cython.const[cython.longlong][::1],
    terms: cython.const[cython.int][::1],
    cell_offsets: cython.const[cython.longlong][::1],
    classes: cython.const[cython.int][::1],
    weights: cython.const[Weight][::1],
    predicted: cython.const[cython.longlong][::1],
    runners_up: cython.const[cython.longlong][::1],
    differences: cython.double[::1],
) -> None:
    """Add to `differences` each entry's weight for the `predicted` class minus that for `runners_up`.

    The documents are (`offsets`, `terms`). `add_scores` must have validated the table (`cell_offsets`,
    `classes`, `weights`).
    """
    document: cython.Py_ssize_t
    entry: cython.Py_ssize_t
    cell: cython.Py_ssize_t
    for document in range(predicted.shape[0]):
        for entry in range(offsets[document], offsets[document + 1]):
            for cell in range(cell_offsets[terms[entry]], cell_offsets[terms[entry] + 1]):
                if classes[cell] == predicted[document]:
                    differences[entry] += weights[cell]
                elif classes[cell] == runners_up[document]:
                    differences[entry] -= weights[cell]


def compute_tfidf(
    offsets: cython.const[cython.longlong][::1],
    terms: cython.const[cython.int][::1],
    counts: cython.const[cython.double][::1],
    idf: cython.const[cython.float][::1],
    saturate: cython.bint,
    values: cython.double[::1],
) -> None:
    """Set `values` to the L2-normalized product of the CSR matrix (`offsets`, `terms`, `counts`) and `idf`.

    With `saturate`, a count becomes count / (count + 1), as in BM25.
    """
    document: cython.Py_ssize_t
    entry: cython.Py_ssize_t
    value: cython.double
    squared_norm: cython.double
    factor: cython.double
    for document in range(offsets.shape[0] - 1):
        squared_norm = 0.0
        for entry in range(offsets[document], offsets[document + 1]):
            value = counts[entry]
            if saturate:
                value /= value + 1.0
            value *= idf[terms[entry]]
            values[entry] = value
            squared_norm += value * value
        factor = 1.0 / sqrt(squared_norm) if squared_norm > 0.0 else 0.0
        for entry in range(offsets[document], offsets[document + 1]):
            values[entry] *= factor


def compute_log_rising_factorials(
    bases: cython.const[cython.double][::1],
    steps: cython.const[cython.double][::1],
    logs: cython.double[::1],
) -> None:
    """Set `logs` to the log of the rising factorial of `bases` with `steps` (real-valued) factors."""
    index: cython.Py_ssize_t
    for index in range(logs.shape[0]):
        if steps[index] == 1.0:
            logs[index] = log(bases[index])
        else:
            logs[index] = lgamma(bases[index] + steps[index]) - lgamma(bases[index])
