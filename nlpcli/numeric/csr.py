"""The sparse matrix type, in compressed sparse row (CSR) format."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from nlpcli.numeric.types import BoolArray, Float64Array, Int32Array, Int64Array, IntArray
lazy from nlpcli.numeric.kernels import sparse


class _TermCounts(Protocol):
    """The buffers of the text package's term counts, which must not import numpy."""

    @property
    def offsets(self) -> Any: ...
    @property
    def ids(self) -> Any: ...
    @property
    def counts(self) -> Any: ...


class CsrMatrix(NamedTuple):
    """A sparse matrix whose row `i` has the entries `offsets[i] : offsets[i + 1]` of `columns` and `values`.

    The number of columns is not stored.
    """

    offsets: Int64Array
    columns: Int32Array
    values: NDArray[Any]

    @classmethod
    def from_term_counts(cls, term_counts: _TermCounts) -> Self:
        """Return a view of `term_counts`, with a row for each document and a column for each term."""
        return cls(*map(np.asarray, (term_counts.offsets, term_counts.ids, term_counts.counts)))

    @classmethod
    def from_dense(cls, matrix: NDArray[Any]) -> Self:
        """Return `matrix` with an entry for every element, including zeros."""
        row_count, column_count = matrix.shape
        offsets = np.arange(row_count + 1, dtype=np.int64) * column_count
        return cls(offsets, np.tile(np.arange(column_count, dtype=np.int32), row_count), matrix.ravel())

    @classmethod
    def from_entries(
        cls, rows: Int32Array, columns: Int32Array, values: Float64Array, row_count: int
    ) -> Self:
        """Return a matrix of `row_count` rows from the unsorted triples in `rows`, `columns` and `values`.

        The entries of a row keep their order, and duplicates are summed.
        """
        offsets = compute_offsets(np.bincount(rows, minlength=row_count))
        matrix = cls(offsets, np.empty_like(columns), np.empty_like(values))
        sparse.sort_by_row(rows, columns, values, offsets.copy(), matrix.columns, matrix.values)
        sparse.sum_duplicates(
            offsets, matrix.columns, matrix.values, np.full(columns.max(initial=0) + 1, -1, np.int64)
        )
        return cls(offsets, matrix.columns[: offsets[-1]], matrix.values[: offsets[-1]])

    @classmethod
    def stack_rows(cls, matrices: Sequence[CsrMatrix]) -> Self:
        """Concatenate the rows of `matrices`."""
        return cls(
            compute_offsets(np.concatenate([matrix.row_lengths for matrix in matrices])),
            np.concatenate([matrix.columns for matrix in matrices]),
            np.concatenate([matrix.values for matrix in matrices]),
        )

    @property
    def row_count(self) -> int:
        """The number of rows."""
        return len(self.offsets) - 1

    @property
    def row_lengths(self) -> Int64Array:
        """The number of entries in each row."""
        return np.diff(self.offsets)

    def get_entry_rows(self) -> Int32Array:
        """Return the row index of each entry."""
        return np.repeat(np.arange(self.row_count, dtype=np.int32), self.row_lengths)

    def replace_values(self, values: NDArray[Any]) -> Self:
        """Return a matrix with the same sparsity pattern and with `values`."""
        return self._replace(values=values)

    def astype(self, dtype: DTypeLike) -> Self:
        """Return the matrix with values of `dtype`, which are copied only if their type differs."""
        return self.replace_values(self.values.astype(dtype, copy=False))

    def sum_rows(self) -> Float64Array:
        """Return the sum of each row."""
        return sum_segments(self.values, self.offsets)

    def sum_columns(self, column_count: int) -> Float64Array:
        """Return the sum of each of the `column_count` columns."""
        return np.bincount(self.columns, self.values, column_count).astype(np.float64, copy=False)

    def transpose(self, column_count: int) -> Self:
        """Return the float64 transpose of a matrix of `column_count` columns, with its columns sorted."""
        values = self.values.astype(np.float64, copy=False)
        return self.from_entries(self.columns, self.get_entry_rows(), values, column_count)

    def take_rows(self, rows: IntArray) -> Self:
        """Return the rows with the indices `rows`, in that order."""
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        offsets = compute_offsets(lengths)
        entries = np.repeat(self.offsets[rows] - offsets[:-1], lengths)
        entries += np.arange(len(entries))
        return self._take_entries(offsets, entries)

    def filter_entries(self, keep_mask: BoolArray) -> Self:
        """Return the same rows with only the entries for which `keep_mask` is true. Arrays may be shared."""
        if keep_mask.all():
            return self
        entries = np.flatnonzero(keep_mask)
        return self._take_entries(np.searchsorted(entries, self.offsets), entries)

    def drop_zeros(self) -> Self:
        """Return the matrix without the entries whose value is zero."""
        return self.filter_entries(self.values != 0)

    def remap_columns(self, new_ids: ArrayLike) -> Self:
        """Return the matrix with each column `c` replaced by `new_ids[c]`, or dropped if that is -1."""
        columns = np.asarray(new_ids, np.int32).take(self.columns)
        return self._replace(columns=columns).filter_entries(columns >= 0)

    def sort_columns(self) -> Self:
        """Return the matrix with the entries of each row in ascending column order."""
        keys = self.get_entry_rows().astype(np.int64) << 32 | self.columns
        return self._take_entries(self.offsets, np.argsort(keys))

    def _take_entries(self, offsets: Int64Array, entries: Int64Array) -> Self:
        return type(self)(offsets, self.columns[entries], self.values[entries])


def compute_offsets(lengths: IntArray | Sequence[int]) -> Int64Array:
    """Return 0 followed by the cumulative sums of `lengths`."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def sum_segments(values: ArrayLike, offsets: ArrayLike) -> Float64Array:
    """Return the sum of each segment `offsets[i] : offsets[i + 1]` of `values`."""
    bounds = np.asarray(offsets)
    starts = bounds[:-1]
    # reduceat returns an element, not zero, for an empty segment.
    is_nonempty = starts < bounds[1:]
    sums = np.zeros(len(starts))
    sums[is_nonempty] = np.add.reduceat(np.asarray(values, np.float64), starts[is_nonempty])
    return sums
