"""Keeps batches on disk between two passes, so that memory depends on the vocabulary, not the corpus."""

from collections.abc import Iterator

import msgspec
import numpy as np

from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.disk_array import DiskArray
from nlpcli.records import Batch
from nlpcli.records.json_values import get_decoder


class MatrixSpool:
    """A sequence of sparse matrices in a disk array, each with the JSON lines of its records, if any."""

    def __init__(self) -> None:
        self.row_count = 0
        self._data = DiskArray(np.uint8)
        self._layouts: list[list[tuple[slice, np.dtype]]] = []

    def append(self, rows: CsrMatrix, lines: bytes = b"") -> None:
        """Store the matrix `rows` and its `lines`."""
        # Counts nearly always fit in 16 bits.
        with np.errstate(invalid="ignore"):
            compact = rows.astype(np.uint16)
        rows = compact if np.array_equal(compact.values, rows.values) else rows
        arrays = *rows, np.frombuffer(lines, np.uint8)
        self._layouts.append([(self._data.append(array.view(np.uint8)), array.dtype) for array in arrays])
        self.row_count += rows.row_count

    def __iter__(self) -> Iterator[tuple[CsrMatrix, memoryview]]:
        for layout in self._layouts:
            *arrays, lines = (np.asarray(self._data[span]).view(dtype) for span, dtype in layout)
            yield CsrMatrix(*arrays).astype(np.float64), lines.data


def decode_batch(lines: memoryview, prefix: str) -> Batch:
    """Return the JSON `lines` as a batch whose new fields get `prefix`."""
    return Batch(get_decoder(dict[str, msgspec.Raw]).decode_lines(lines), prefix)
