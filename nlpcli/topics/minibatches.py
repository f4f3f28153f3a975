"""A corpus on disk, read back shuffled: online learning fails on one that is sorted by topic."""

from collections.abc import Iterable, Iterator

import numpy as np

from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.disk_array import DiskArray
from nlpcli.numeric.types import Int64Array

# The last entry of a document has a negative count.
_ENTRY = np.dtype([("column", np.int32), ("count", np.float32)])
_RUNS_PER_MINIBATCH = 100


class Minibatches:
    """Stores `batches` on disk, and reads them back in minibatches of about `batch_size` documents.

    The unit of shuffling is a short run of documents; memory holds one offset per run.
    """

    def __init__(self, batches: Iterable[CsrMatrix], batch_size: int) -> None:
        self.document_count = 0
        self.token_count = 0.0
        self._entries = DiskArray(_ENTRY)
        run_length = -(-batch_size // _RUNS_PER_MINIBATCH)
        starts = []
        for rows in batches:
            entries = np.empty(len(rows.columns), _ENTRY)
            entries["column"], entries["count"] = rows.columns, rows.values
            entries["count"][rows.offsets[1:] - 1] *= -1
            span = self._entries.append(entries)
            starts.append(span.start + rows.offsets[-self.document_count % run_length : -1 : run_length])
            self.document_count += rows.row_count
            # Summed in order, so that the total does not depend on the batch boundaries.
            self.token_count = float(np.append(self.token_count, rows.values).cumsum()[-1])
        self._bounds = np.concatenate([*starts, [len(self._entries)]])
        self._count = -(-self.document_count // batch_size)

    def __len__(self) -> int:
        return self._count

    def iterate_shuffled(self, random: np.random.Generator) -> Iterator[CsrMatrix]:
        """Yield one pass over the corpus, shuffled by `random`, in minibatches of about equal size."""
        for runs in np.array_split(random.permutation(len(self._bounds) - 1), len(self)):
            yield self._read_runs(runs)

    def sample_documents(self, min_entries: int, random: np.random.Generator) -> CsrMatrix:
        """Return documents drawn by `random`, with at least `min_entries` entries if the corpus has them."""
        runs = random.permutation(len(self._bounds) - 1)
        last_index = np.searchsorted(np.diff(self._bounds)[runs].cumsum(), min_entries)
        return self._read_runs(runs[: last_index + 1])

    def _read_runs(self, runs: Int64Array) -> CsrMatrix:
        starts, ends = self._bounds[runs].tolist(), self._bounds[runs + 1].tolist()
        entries = self._entries.read_slices(list(map(slice, starts, ends, strict=True)))
        offsets = np.append(0, np.flatnonzero(np.signbit(entries["count"])) + 1)
        return CsrMatrix(offsets, entries["column"].copy(), np.abs(entries["count"]))
