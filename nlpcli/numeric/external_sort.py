"""The merge phase of an external sort."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from nlpcli.numeric.budget import MemoryBudget
from nlpcli.numeric.disk_array import DiskArray
from nlpcli.numeric.types import Int64Array

# One key in this many stays in memory, as a sparse index of the runs.
_SAMPLE_INTERVAL = 512


class SortedRuns:
    """Ascending runs of int64 keys on disk, each key with a value of `dtype`."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._keys = DiskArray(np.int64)
        self._values = DiskArray(dtype)
        self._run_starts: list[int] = []
        self._samples: list[Int64Array] = [np.zeros(0, np.int64)]

    def __len__(self) -> int:
        return len(self._keys)

    def add_run(self, keys: Int64Array, values: NDArray[Any]) -> slice:
        """Append the sorted `keys` with their `values`, and return the slice that they occupy.

        They extend the previous run if they are all greater than its keys.
        """
        if len(keys) and (not self._run_starts or keys[0] <= self._keys[-1]):
            self._run_starts.append(len(self))
        self._samples.append(keys[-len(self) % _SAMPLE_INTERVAL :: _SAMPLE_INTERVAL].copy())
        self._values.append(values)
        return self._keys.append(keys)

    def iterate_windows(self, budget: MemoryBudget) -> Iterator[tuple[Int64Array, NDArray[Any], list[slice]]]:
        """Yield the keys, the values and the slices of all runs, for ascending key ranges that fit `budget`.

        The runs of a window are concatenated. The caller merges them, with a stable sort.
        """
        samples = np.concatenate(self._samples)
        # The window grows with the number of runs, to avoid many small reads.
        preferred_size = max(budget.block_size, 8 * _SAMPLE_INTERVAL * len(self._run_starts))
        step = max(budget.count_fitting_items(96, preferred_size) // _SAMPLE_INTERVAL, 1)
        runs = list(pairwise([*self._run_starts, len(self)]))
        starts = self._run_starts
        for limit in [*np.sort(samples)[step::step], None]:
            stops = [run[1] if limit is None else self._find_split(samples, *run, limit) for run in runs]
            slices = [slice(start, stop) for start, stop in zip(starts, stops, strict=True) if start < stop]
            if slices:
                yield self._keys.read_slices(slices), self._values.read_slices(slices), slices
            starts = stops

    def _find_split(self, samples: Int64Array, start: int, stop: int, limit: np.int64) -> int:
        """Return the index of the first key that is at least `limit` in the run from `start` to `stop`."""
        first, last = -(-start // _SAMPLE_INTERVAL), -(-stop // _SAMPLE_INTERVAL)
        upper_bound = (first + int(samples[first:last].searchsorted(limit))) * _SAMPLE_INTERVAL
        low, high = max(upper_bound - _SAMPLE_INTERVAL, start), min(upper_bound, stop)
        return low + int(np.asarray(self._keys[low:high]).searchsorted(limit))
