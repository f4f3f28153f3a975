"""A trainer's memory budget, and random access to tables that exceed it."""

import math
import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from nlpcli.cgroups import list_cgroup_directories
from nlpcli.errors import warn
from nlpcli.numeric.disk_array import BLOCK_SIZE, DiskArray, LazyMappedArray, OutOfCoreArray, iterate_slices

# Measured: the interpreter with its libraries and one batch, and a worker with its batches in flight.
_PROCESS_BYTES = 64 * 2**20
_WORKER_BYTES = 48 * 2**20
# The allocator retains some freed memory.
_USABLE_FRACTION = 0.85
_MIN_BUDGET_BYTES = 8 * 2**20
_DEFAULT_FRACTION = 0.25


class MemoryBudget:
    """The `available_bytes` for a trainer's arrays. The default is unlimited."""

    def __init__(self, available_bytes: float = math.inf) -> None:
        self._total_bytes = self.available_bytes = available_bytes
        self._reported: set[str] = set()

    @classmethod
    def from_limit(cls, memory: int | None, workers: int = 0) -> MemoryBudget:
        """Return what is left of `memory` bytes, or of the default, after this process and its `workers`."""
        free_bytes = (memory or get_default_memory()) - _PROCESS_BYTES - workers * _WORKER_BYTES
        if memory and free_bytes < _MIN_BUDGET_BYTES:
            warn(f"`memory` is below the minimum of {(_PROCESS_BYTES + _MIN_BUDGET_BYTES) >> 20}M")
        return cls(max(free_bytes * _USABLE_FRACTION, _MIN_BUDGET_BYTES))

    def reserve_vocabulary(self, size: int) -> None:
        """Reserve `size` bytes for the vocabulary, replacing the previous reservation.

        At least 1/8 of the budget stays available.
        """
        self.warn_if_exceeded(size, "the vocabulary")
        self.available_bytes = max(self._total_bytes - size, self._total_bytes / 8)

    def warn_if_exceeded(self, size: int, description: str) -> None:
        """Warn, once for each `description`, if `size` bytes that cannot spill to disk exceed the budget."""
        if size > self._total_bytes and description not in self._reported:
            warn(
                f"{description} needs {size:,} bytes in memory, "
                f"but the `memory` budget leaves {int(self._total_bytes):,}"
            )
            self._reported.add(description)

    def count_fitting_items(self, item_bytes: int, max_count: int = 2**62) -> int:
        """Return how many items of `item_bytes` fit in the budget, from 1 to `max_count`."""
        return max(int(min(self.available_bytes / item_bytes, max_count)), 1)

    @property
    def block_size(self) -> int:
        """The number of values to process at a time, with an allowance for intermediate arrays."""
        return self.count_fitting_items(256, BLOCK_SIZE)

    def gather_values(
        self, table: OutOfCoreArray, indices: OutOfCoreArray, offset: int = 0
    ) -> OutOfCoreArray:
        """Return `table[indices - offset]`, for a table of 32-bit values."""
        if len(table) <= self._window_size:
            loaded_table = np.asarray(table)
            return LazyMappedArray(lambda block: loaded_table.take(block - offset), indices)
        result = DiskArray(np.asarray(table[:0]).dtype, len(indices))
        for window in iterate_slices(len(table), self._window_size):
            loaded_window = np.asarray(table[window])
            for span, positions, local_indices in self._select_in_window(window, indices, offset):
                values = np.asarray(result[span])
                values[positions] = loaded_window.take(local_indices)
                result[span] = values
            del loaded_window
        return result

    def accumulate_counts(self, counts: OutOfCoreArray, indices: OutOfCoreArray, offset: int = 0) -> None:
        """Increment the int32 element of `counts` at each of `indices`, minus `offset`."""
        for window in iterate_slices(len(counts), self._window_size):
            loaded_window = np.asarray(counts[window])
            is_full_table = len(loaded_window) == len(counts)
            for _, _, local_indices in self._select_in_window(window, indices, offset, is_full_table):
                np.add.at(loaded_window, local_indices, np.int32(1))
            counts[window] = loaded_window
            del loaded_window

    @property
    def _window_size(self) -> int:
        return self.count_fitting_items(6)

    def _select_in_window(
        self, window: slice, indices: OutOfCoreArray, offset: int, is_full_table: bool = False
    ) -> Iterator[tuple[slice, Any, NDArray[Any]]]:
        """Yield each block of `indices`, the positions of those in `window`, and their offsets into it."""
        for span in iterate_slices(len(indices), self.block_size):
            shifted = np.asarray(indices[span]) - (offset + window.start)
            is_inside = None if is_full_table else shifted.view(np.uint32) < window.stop - window.start
            positions = slice(None) if is_inside is None else np.flatnonzero(is_inside)
            yield span, positions, shifted[positions]


class _Reader(Protocol):
    """The members of the records package's Source that determine its memory use."""

    @property
    def jobs(self) -> int: ...
    @property
    def batch_bytes(self) -> int: ...
    def replace(self, *, jobs: int, batch_bytes: int) -> Self: ...


def split_memory[Reader: _Reader](memory: int | None, source: Reader) -> tuple[MemoryBudget, Reader]:
    """Divide `memory` bytes between a trainer and `source`, whose workers and batch size may be reduced."""
    jobs = max(min(source.jobs, (memory or get_default_memory()) // (4 * _WORKER_BYTES)), 1)
    budget = MemoryBudget.from_limit(memory, jobs if jobs > 1 else 0)
    return budget, source.replace(jobs=jobs, batch_bytes=budget.count_fitting_items(256, source.batch_bytes))


def get_default_memory() -> int:
    """Return a quarter of the minimum of the physical memory, the cgroup limits and `ulimit`."""
    limits = [
        os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
        *read_cgroup_limits(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")),
    ]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return int(min(limit for limit in limits if limit > 0) * _DEFAULT_FRACTION)


def read_cgroup_limits(membership_file: Path, root: Path) -> Iterator[int]:
    """Yield the memory limits of the cgroups in `membership_file` and of their ancestors, under `root`."""
    for directory in list_cgroup_directories("memory", str(membership_file), str(root)):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                yield int(Path(directory, name).read_text())
