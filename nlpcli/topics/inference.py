"""The per-document steps of EM and variational Bayes, on sparse float32 counts and padded matrices."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from nlpcli.numeric.cpu import select_simd_variant
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.types import Float32Array, Float64Array, Int64Array
from nlpcli.topics.kernels import mixtures
from nlpcli.topics.matrices import ThreadGroup, allocate_padded

kernel = select_simd_variant(mixtures)
_MAX_ITERATIONS = 50
_TOLERANCE = 0.0005
_MIN_ENTRIES_PER_THREAD = 20_000


def compact_columns(rows: CsrMatrix, column_count: int) -> tuple[CsrMatrix, Int64Array]:
    """Return `rows` with only the non-empty of its `column_count` columns, and their previous indices."""
    is_used = np.zeros(column_count, np.bool_)
    is_used[rows.columns] = True
    return rows.remap_columns(is_used.cumsum(dtype=np.int32) - 1), np.flatnonzero(is_used)


def map_row_slices(
    function: Callable[[Int64Array, slice], None], rows: CsrMatrix, workers: ThreadGroup
) -> None:
    """Call `function` with the offsets and the slice of the `rows` of each thread of `workers`."""
    slice_count = max(1, min(workers.jobs, len(rows.columns) // _MIN_ENTRIES_PER_THREAD))
    starts = np.searchsorted(rows.offsets, np.arange(slice_count) * len(rows.columns) // slice_count).tolist()
    spans = [slice(*bounds) for bounds in pairwise([*starts, rows.row_count])]
    workers.map_items(lambda span: function(rows.offsets[span.start : span.stop + 1], span), spans)


def compute_expected_counts(
    rows: CsrMatrix,
    row_weights: Float32Array,
    column_weights: Float32Array,
    workers: ThreadGroup,
    out: Float32Array | None = None,
) -> Float32Array:
    """Return the expected tokens of each of `rows` (documents or terms) in each topic, in `out` if given.

    `row_weights` and `column_weights` are the topic weights. `workers` run the kernel.
    """
    counts = allocate_padded(*row_weights.shape) if out is None else out

    def count_slice(offsets: Int64Array, span: slice) -> None:
        kernel.compute_expected_counts(
            rows.columns, rows.values, offsets, row_weights[span], column_weights, counts[span]
        )

    map_row_slices(count_slice, rows, workers)
    return counts


def fit_mixtures(
    rows: CsrMatrix,
    weights: Float32Array,
    words: Float32Array,
    alpha: Float32Array | None,
    iterations: int,
    tolerance: float,
    workers: ThreadGroup,
) -> None:
    """Update the topic `weights` of `rows`, given those of `words`: by variational Bayes with `alpha`, or EM.

    A row stops after `iterations`, or at a change below `tolerance`. `workers` run the kernel.
    """

    def fit_slice(offsets: Int64Array, span: slice) -> None:
        scratch = allocate_padded(2, words.shape[1])
        settings = scratch[0] if alpha is None else alpha, alpha is not None, iterations, tolerance
        kernel.fit_documents(rows.columns, rows.values, offsets, words, *settings, weights[span], scratch)

    map_row_slices(fit_slice, rows, workers)


def infer_topic_counts(
    rows: CsrMatrix, words: Float32Array, alpha: Float32Array, workers: ThreadGroup
) -> Float32Array:
    """Return the expected tokens of `rows` in each topic, given `words` and `alpha`, by CVB0 in `workers`."""
    counts: Float32Array = allocate_padded(rows.row_count, len(alpha))

    def infer_slice(offsets: Int64Array, span: slice) -> None:
        scratch = allocate_padded(2 + int(np.diff(offsets).max(initial=0)), len(alpha))
        settings = alpha, _MAX_ITERATIONS, _TOLERANCE
        kernel.infer_topics(rows.columns, rows.values, offsets, words, *settings, counts[span], scratch)

    map_row_slices(infer_slice, rows, workers)
    return counts


def compute_log_likelihoods(rows: CsrMatrix, proportions: Float32Array, words: Float32Array) -> Float64Array:
    """Return the log-likelihood of each of `rows`, given its topic `proportions` and the topics' `words`."""
    scores = np.zeros(rows.row_count)
    kernel.add_log_likelihoods(rows.columns, rows.values, rows.offsets, proportions, words, scores)
    return scores
