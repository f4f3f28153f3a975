"""Out-of-core arrays, and block-wise iteration that works on numpy arrays too."""

import os
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

lazy from nlpcli.temporary_files import create_temporary_file, translate_temporary_file_errors

OutOfCoreArray = Any
"""A 1-D numpy array, `DiskArray` or `LazyMappedArray`: a slice is a view, and `numpy.asarray` reads it."""

BLOCK_SIZE = 2**18


class _AnonymousFile:
    """An unlinked temporary file of `size` zero bytes, closed when it is garbage collected."""

    def __init__(self, size: int) -> None:
        with translate_temporary_file_errors(), create_temporary_file() as file:
            file.truncate(size)
            self.descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, self.descriptor)


class DiskArray:
    """A zero-initialized array of `size` elements of `dtype` in a temporary file. Reads are thread-safe.

    A view gets the file and its byte offset as `base`. The file is never memory-mapped: a mapping would count
    as the process's memory, and would crash it when the disk is full.
    """

    def __init__(
        self, dtype: DTypeLike, size: int = 0, base: tuple[_AnonymousFile, int] | None = None
    ) -> None:
        self.dtype = np.dtype(dtype)
        self._size = int(size)
        self._file, self._offset = base or (_AnonymousFile(self.nbytes), 0)

    def __len__(self) -> int:
        return self._size

    @property
    def shape(self) -> tuple[int]:
        """The length, as a tuple."""
        return (self._size,)

    @property
    def nbytes(self) -> int:
        """The size of the elements."""
        return self._size * self.dtype.itemsize

    def __getitem__(self, index: slice | int) -> Any:
        selection = range(self._size)[index]
        if isinstance(selection, int):
            return self.read_slices([slice(selection, selection + 1)])[0]
        offset = self._offset + selection.start * self.dtype.itemsize
        return DiskArray(self.dtype, len(selection), (self._file, offset))

    def __setitem__(self, index: slice, values: OutOfCoreArray) -> None:
        selection = range(self._size)[index]
        assert len(selection) == len(values)
        offset = self._offset + selection.start * self.dtype.itemsize
        for block in iterate_blocks(values):
            data = np.ascontiguousarray(block, self.dtype).view(np.uint8).data
            with translate_temporary_file_errors():
                while data:
                    byte_count = os.pwrite(self._file.descriptor, data, offset)
                    data, offset = data[byte_count:], offset + byte_count

    def append(self, values: OutOfCoreArray) -> slice:
        """Append `values`, and return the slice that they occupy."""
        span = slice(self._size, self._size + len(values))
        self._size = span.stop
        self[span] = values
        return span

    def read_slices(self, slices: Sequence[slice | range]) -> NDArray[Any]:
        """Return the concatenation of `slices`, each with an explicit start and stop within the array."""
        values = np.empty(sum(span.stop - span.start for span in slices), self.dtype)
        buffer, position, itemsize = values.view(np.uint8).data, 0, self.dtype.itemsize
        for span in slices:
            offset = self._offset + int(span.start) * itemsize
            end = position + int(span.stop - span.start) * itemsize
            while position < end:
                byte_count = os.preadv(self._file.descriptor, [buffer[position:end]], offset)
                assert byte_count
                position, offset = position + byte_count, offset + byte_count
        return values

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return self.read_slices([slice(0, self._size)])


class LazyMappedArray:
    """The element-wise `function` of the array `source`, evaluated only for the slices that are read."""

    def __init__(self, function: Callable[[NDArray[Any]], NDArray[Any]], source: OutOfCoreArray) -> None:
        self._function = function
        self._source = source

    def __len__(self) -> int:
        return len(self._source)

    def __getitem__(self, index: slice) -> LazyMappedArray:
        return LazyMappedArray(self._function, self._source[index])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return self._function(np.asarray(self._source))


def create_zeros_like(other: OutOfCoreArray, size: int, dtype: DTypeLike) -> OutOfCoreArray:
    """Return `size` zeros of `dtype`: in memory if `other` is a numpy array, and otherwise on disk."""
    return np.zeros(size, dtype) if isinstance(other, np.ndarray) else DiskArray(dtype, size)


def iterate_slices(size: int, max_length: int = BLOCK_SIZE) -> Iterator[slice]:
    """Yield consecutive slices of at most `max_length` indices that cover `range(size)`."""
    return (slice(start, min(start + max_length, size)) for start in range(0, size, max_length))


def iterate_blocks(values: OutOfCoreArray, max_length: int = BLOCK_SIZE) -> Iterator[NDArray[Any]]:
    """Yield `values` as consecutive numpy arrays of at most `max_length` elements."""
    return (np.asarray(values[span]) for span in iterate_slices(len(values), max_length))


def iterate_row_slices(
    offsets: OutOfCoreArray, max_length: int = BLOCK_SIZE
) -> Iterator[tuple[slice, NDArray[Any]]]:
    """Yield consecutive slices of the rows that `offsets` delimits, each with a copy of its offsets.

    A slice has at most `max_length` rows, and at most `max_length` entries unless it is a single row.
    """
    for rows in iterate_slices(len(offsets) - 1, max_length):
        bounds = np.array(np.asarray(offsets[rows.start : rows.stop + 1]))
        start = 0
        while start < len(bounds) - 1:
            limit = min(int(bounds[start]) + max_length, bounds[-1])
            stop = max(int(bounds.searchsorted(bounds.dtype.type(limit), side="right")) - 1, start + 1)
            yield slice(rows.start + start, rows.start + stop), bounds[start : stop + 1]
            start = stop
