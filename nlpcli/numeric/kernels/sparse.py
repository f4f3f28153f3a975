"""Builds CSR matrices from unsorted entries, aggregates over them, and counts pairs of ids."""

from typing import Any

import cython
import numpy as np

from nlpcli.numeric.inline.id_table import IdTable

Index = cython.typedef(cython.Py_ssize_t)


def sort_by_row(
    rows: cython.const[cython.int][::1],
    columns: cython.const[cython.int][::1],
    values: cython.const[cython.double][::1],
    cursors: cython.longlong[::1],
    sorted_columns: cython.int[::1],
    sorted_values: cython.double[::1],
) -> None:
    """Counting-sort `columns` and `values` by `rows`, stably, into `sorted_columns` and `sorted_values`.

    `cursors` must initially hold each row's offset.
    """
    entry: cython.Py_ssize_t
    position: cython.Py_ssize_t
    for entry in range(rows.shape[0]):
        position = cursors[rows[entry]]
        cursors[rows[entry]] = position + 1
        sorted_columns[position] = columns[entry]
        sorted_values[position] = values[entry]


def sum_duplicates(
    offsets: cython.longlong[::1],
    columns: cython.int[::1],
    values: cython.double[::1],
    last_positions: cython.longlong[::1],
) -> None:
    """Sum in place the entries of a CSR matrix (`offsets`, `columns`, `values`) with equal coordinates.

    `last_positions` is scratch space with -1 for each column.
    """
    row: cython.Py_ssize_t
    entry: cython.Py_ssize_t
    start: cython.Py_ssize_t = 0
    end: cython.Py_ssize_t
    entry_count: cython.Py_ssize_t = 0
    column: cython.int
    for row in range(offsets.shape[0] - 1):
        end = offsets[row + 1]
        for entry in range(start, end):
            column = columns[entry]
            if last_positions[column] >= offsets[row]:
                values[last_positions[column]] += values[entry]
            else:
                last_positions[column] = entry_count
                columns[entry_count] = column
                values[entry_count] = values[entry]
                entry_count += 1
        offsets[row + 1] = entry_count
        start = end


def average_rows(
    matrix: cython.const[cython.float][:, ::1],
    rows: cython.const[cython.int][::1],
    offsets: cython.const[cython.longlong][::1],
    means: cython.double[:, ::1],
    counts: cython.longlong[::1],
) -> None:
    """Average the rows of `matrix` listed in each segment of `rows`, which `offsets` delimits, into `means`.

    Indices outside `matrix` are skipped, and `counts` gets the number of the others. Both outputs must be
    zeroed.
    """
    record: Index
    entry: Index
    column: Index
    row: Index
    for record in range(means.shape[0]):
        for entry in range(offsets[record], offsets[record + 1]):
            row = rows[entry]
            if 0 <= row < matrix.shape[0]:
                counts[record] += 1
                for column in range(matrix.shape[1]):
                    means[record, column] += matrix[row, column]
        for column in range(matrix.shape[1]):
            means[record, column] /= max(counts[record], 1)


@cython.final
@cython.cclass
class PairCounter:
    """Counts pairs of ids, and assigns them ids in order of first occurrence."""

    table: IdTable
    counts: cython.longlong[::1]

    def __init__(self) -> None:
        self.table = IdTable()
        self.table.reserve_capacity(1024)
        self.counts = np.zeros(1024, np.int64)

    def add_pairs(self, firsts: cython.const[cython.int][::1], seconds: cython.const[cython.int][::1]) -> Any:
        """Count each pair of `firsts` and `seconds`, and return its id, or -1 if a member is negative."""
        result = np.full(firsts.shape[0], -1, np.int32)
        ids: cython.int[::1] = result
        index: Index
        for index in range(min(firsts.shape[0], seconds.shape[0])):
            if firsts[index] < 0 or seconds[index] < 0:
                continue
            if self.table.size == self.counts.shape[0]:
                self.counts = np.pad(self.counts, (0, self.table.size))
            key: cython.ulonglong = cython.cast(cython.ulonglong, firsts[index]) << 32 | seconds[index]
            ids[index] = self.table.intern_key(key)
            self.counts[ids[index]] += 1
        return result

    def to_arrays(self) -> tuple[Any, Any, Any]:
        """Return the first member, the second member and the count of each pair."""
        size: Index = self.table.size
        keys = np.frombuffer(cython.cast(cython.p_char, self.table.keys)[: 8 * size], np.uint64)
        return (keys >> 32).astype(np.int32), keys.astype(np.int32), np.asarray(self.counts)[:size]
