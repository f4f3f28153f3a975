"""Sorts postings by term, in bounded memory: runs on disk, then one merge."""

import numpy as np

from nlpcli.numeric.budget import MemoryBudget
from nlpcli.numeric.disk_array import DiskArray
from nlpcli.numeric.external_sort import SortedRuns
from nlpcli.numeric.types import Float32Array, Int32Array

_BYTES_PER_POSTING = 48
# Run length grows with the corpus, which bounds both a small job's memory and a large job's run count.
_MIN_RUN_LENGTH = 2**19
_GROWTH = 1 / 4


class PostingSorter:
    """An external sort of postings by term, within the memory `budget`."""

    def __init__(self, budget: MemoryBudget) -> None:
        self._budget = budget
        self._runs = SortedRuns(np.float32)
        self._pending: list[tuple[Int32Array, Int32Array, Float32Array]] = []
        self._size = 0

    def add_postings(self, terms: Int32Array, documents: Int32Array, counts: Float32Array) -> None:
        """Add the parallel arrays `terms`, `documents` and `counts`. A term's documents must ascend."""
        self._pending.append((terms, documents, counts))
        self._size += len(terms)
        max_length = max(_MIN_RUN_LENGTH, int(len(self._runs) * _GROWTH))
        if self._size >= self._budget.count_fitting_items(_BYTES_PER_POSTING, max_length):
            self._write_run()

    def _write_run(self) -> None:
        terms, documents, counts = map(np.concatenate, zip(*self._pending, strict=True))
        self._pending, self._size = [], 0
        # Sorting keys that contain their own indices is several times faster than argsort.
        keys = terms.astype(np.int64) << 32
        keys |= np.arange(len(keys))
        keys.sort()
        order = keys & 0xFFFFFFFF
        keys ^= order
        keys |= documents.take(order)
        self._runs.add_run(keys, counts.take(order))

    def merge_runs(self) -> tuple[DiskArray, DiskArray]:
        """Return the documents and the counts, sorted by term."""
        if self._pending:
            self._write_run()
        documents, counts = DiskArray(np.int32), DiskArray(np.float32)
        for keys, values, _ in self._runs.iterate_windows(self._budget):
            order = keys.argsort(kind="stable")
            documents.append(keys.astype(np.int32).take(order))
            counts.append(values.take(order))
        return documents, counts
