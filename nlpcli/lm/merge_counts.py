"""Sums the counts of many chunks or shards on disk, one order at a time.

Within an order, an n-gram is the pair of its context and its suffix, both n-grams of the order below. Once
that order is merged and has ids, the pair is one 64-bit key, and the keys sort in trie order.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nlpcli.errors import DataError
from nlpcli.lm.corpus import select_vocabulary
from nlpcli.lm.counting import NgramCounts, NgramPairs
from nlpcli.lm.kernels import training
from nlpcli.lm.settings import Settings
from nlpcli.lm.trie import FIRST_WORD, MAX_INDEX
from nlpcli.numeric.budget import MemoryBudget
from nlpcli.numeric.disk_array import DiskArray, LazyMappedArray, OutOfCoreArray, iterate_slices
from nlpcli.numeric.external_sort import SortedRuns
from nlpcli.numeric.strings import StringInterner, StringTable
from nlpcli.numeric.types import Int32Array, Int64Array


class _Level(NamedTuple):
    """The `NgramPairs` of one order for all chunks, and the end offset of each chunk."""

    contexts: DiskArray
    suffixes: DiskArray
    counts: DiskArray
    ends: list[int]


class ExternalCountMerger:
    """Sums n-gram counts up to `order` in temporary files, within the memory `budget`."""

    def __init__(self, order: int, budget: MemoryBudget) -> None:
        self._budget = budget
        self._vocabulary = StringInterner()
        self._frequencies = np.zeros(FIRST_WORD, np.int64)
        # For each unigram of each chunk, its id in the vocabulary.
        self._ids = DiskArray(np.int32)
        self._id_ends = [0]
        self._levels = [
            _Level(DiskArray(np.int32), DiskArray(np.int32), DiskArray(np.int32), [0])
            for _ in range(1, order)
        ]

    def add_counts(self, ngrams: NgramCounts, words: StringTable) -> None:
        """Add `ngrams`, whose vocabulary is `words`."""
        higher_orders = (
            ngrams.iterate_pairs(order, self._budget.block_size) for order in range(2, ngrams.order + 1)
        )
        self.add_pairs(words, ngrams.counts[ngrams.get_node_slice(1)], higher_orders)

    def add_pairs(
        self, words: StringTable, unigrams: Int32Array, higher_orders: Iterable[Iterable[NgramPairs]]
    ) -> None:
        """Add distinct `words`, `unigrams` (counts of the markers, then of `words`) and `higher_orders`."""
        ids = np.concatenate(
            [np.arange(FIRST_WORD), np.asarray(self._vocabulary.add_strings(words)) + FIRST_WORD]
        )
        size = FIRST_WORD + len(self._vocabulary)
        if size > len(self._frequencies):
            self._frequencies = np.pad(self._frequencies, (0, size + size // 4 - len(self._frequencies)))
        self._frequencies[ids] += unigrams
        self._id_ends.append(self._ids.append(ids).stop)
        # Sorting the words at the end doubles this.
        self._budget.reserve_vocabulary(2 * (self._vocabulary.nbytes + self._frequencies.nbytes))
        for level, blocks in zip(self._levels, higher_orders, strict=True):
            for pairs in blocks:
                for column, values in zip(level[:3], pairs, strict=True):
                    column.append(values)
            level.ends.append(len(level.counts))

    def merge_counts(self, settings: Settings) -> tuple[NgramCounts, StringTable]:
        """Consume the merger; return the sums and the vocabulary, limited by `settings`."""
        frequencies = self._frequencies[: FIRST_WORD + len(self._vocabulary)]
        words, new_ids = select_vocabulary(self._vocabulary.to_table(), frequencies[FIRST_WORD:], settings)
        unigrams = np.bincount(new_ids, frequencies, FIRST_WORD + len(words))
        if unigrams.max() > MAX_INDEX:
            raise _create_overflow_error()
        del self._vocabulary, self._frequencies, frequencies
        self._budget.reserve_vocabulary(words.nbytes + new_ids.nbytes)

        total = NgramCounts(
            1 + len(self._levels), [0, 1, 1 + len(unigrams)], *(DiskArray(np.int32) for _ in range(4))
        )
        total.starts.append(np.ones(1))
        total.words.append(np.arange(-1, len(unigrams)).clip(0))
        total.suffixes.append(np.zeros(1 + len(unigrams), np.int32))
        total.counts.append(np.append(0, unigrams))
        del unigrams
        ids: OutOfCoreArray = LazyMappedArray(new_ids.take, self._ids)
        ends = self._id_ends
        while self._levels:
            level = self._levels.pop(0)
            ids, ends = (
                self._merge_level(level, [ids[start:end] for start, end in pairwise(ends)], total),
                level.ends,
            )
        total.starts.append(np.array(total.bounds[-1:]))
        return total, words

    def _merge_level(self, level: _Level, lower_ids: list[OutOfCoreArray], total: NgramCounts) -> DiskArray:
        """Append the order `level` to `total`.

        `lower_ids` maps each chunk's n-grams of the order below to their 0-based indices in `total`. The
        result is the same map for this order, unless it is the last.
        """
        budget, needs_ids = self._budget, bool(self._levels)
        runs, ids = SortedRuns(np.int32), DiskArray(np.int32)
        added = []
        for keys, counts in self._iterate_keys(level, lower_ids):
            keys, counts, indices = _sum_by_key(keys, counts)
            span = runs.add_run(keys, counts)
            if needs_ids:
                added.append((ids.append(indices), span))

        contexts, first = total.get_node_slice(len(total.bounds) - 2), total.bounds[-1]
        merged_ids = DiskArray(np.int32, len(runs))
        for keys, counts, run_spans in runs.iterate_windows(budget):
            keys, counts, indices = _sum_by_key(keys, counts)
            size = len(total.counts)
            if size + len(keys) > MAX_INDEX:
                raise DataError(f"the corpus exceeds the limit of {MAX_INDEX:,} n-grams; lower `order`")
            # The contexts up to the last one here, from the first that has no start yet.
            first_pending = len(total.starts) - contexts.start
            total.starts.append(size + np.bincount((keys >> 32) + 1 - first_pending).cumsum()[:-1])
            total.suffixes.append(keys.astype(np.int32) + contexts.start)
            total.counts.append(counts)
            if needs_ids:
                indices += size - first
                for span in run_spans:
                    merged_ids[span], indices = np.split(indices, [span.stop - span.start])
        del runs
        total.starts.append(np.broadcast_to(len(total.counts), contexts.stop - len(total.starts)))
        total.words.append(
            budget.gather_values(total.words[contexts], total.suffixes[first:], contexts.start)
        )
        total.bounds.append(len(total.counts))

        for span, run_span in added:
            ids[span] = np.asarray(merged_ids[run_span]).take(np.asarray(ids[span]))
        return ids

    def _iterate_keys(
        self, level: _Level, lower_ids: list[OutOfCoreArray]
    ) -> Iterator[tuple[Int64Array, Int32Array]]:
        for ids, (start, end) in zip(lower_ids, pairwise(level.ends), strict=True):
            if len(ids) <= self._budget.count_fitting_items(8):
                ids = np.asarray(ids)  # Once for both lookups.
            contexts = self._budget.gather_values(ids, level.contexts[start:end])
            suffixes = self._budget.gather_values(ids, level.suffixes[start:end])
            for span in iterate_slices(end - start, self._budget.block_size):
                keys = np.asarray(contexts[span]).astype(np.int64) << 32 | np.asarray(suffixes[span])
                yield keys, np.asarray(level.counts[start:end][span])
            del ids, contexts, suffixes


def _sum_by_key(keys: Int64Array, counts: Int32Array) -> tuple[Int64Array, Int32Array, Int32Array]:
    """Return the sorted distinct `keys`, the sum of `counts` for each, and each key's index among them."""
    order: Int64Array = keys.argsort(kind="stable")
    distinct, sums, indices = np.empty_like(keys), np.empty_like(counts), np.empty_like(counts)
    size = training.sum_equal_keys(keys, counts, order, distinct, sums, indices)
    if size < 0:
        raise _create_overflow_error()
    return distinct[:size], sums[:size], indices


def _create_overflow_error() -> DataError:
    return DataError(f"a word exceeds the limit of {MAX_INDEX:,} occurrences; train on a part of the corpus")
