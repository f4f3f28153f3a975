"""Counts the n-grams of every order in an array of word ids."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nlpcli.errors import DataError
from nlpcli.lm.kernels import training
from nlpcli.lm.trie import BEGIN, MAX_INDEX, compute_starts
from nlpcli.numeric.disk_array import OutOfCoreArray, create_zeros_like, iterate_row_slices
from nlpcli.numeric.types import Int32Array


class NgramPairs(NamedTuple):
    """N-grams of one order. Each context and suffix is a 0-based index into the order below."""

    contexts: Int32Array
    suffixes: Int32Array
    counts: Int32Array


@dataclass(frozen=True)
class NgramCounts:
    """Raw counts in the layout of a `Trie`. Every word has a unigram."""

    order: int
    bounds: list[int]
    starts: OutOfCoreArray
    words: OutOfCoreArray
    # The node of each n-gram without its first word.
    suffixes: OutOfCoreArray
    counts: OutOfCoreArray

    def get_node_slice(self, order: int) -> slice:
        """Return the nodes of `order`."""
        return slice(self.bounds[order], self.bounds[order + 1])

    def iterate_blocks(self, order: int, block_size: int) -> Iterator[tuple[slice, slice, Int32Array]]:
        """Yield `order` in blocks of about `block_size`: contexts, their children, and their starts."""
        lower_nodes = self.get_node_slice(order - 1)
        for rows, starts in iterate_row_slices(
            self.starts[lower_nodes.start : lower_nodes.stop + 1], block_size
        ):
            contexts = slice(lower_nodes.start + rows.start, lower_nodes.start + rows.stop)
            yield contexts, slice(int(starts[0]), int(starts[-1])), starts

    def iterate_pairs(self, order: int, block_size: int) -> Iterator[NgramPairs]:
        """Yield the n-grams of `order` in blocks of about `block_size`."""
        first = self.bounds[order - 1]
        for contexts, nodes, starts in self.iterate_blocks(order, block_size):
            indices = np.arange(contexts.start - first, contexts.stop - first, dtype=np.int32)
            yield NgramPairs(
                indices.repeat(np.diff(starts)), self.suffixes[nodes] - first, self.counts[nodes]
            )

    def load_columns(self) -> NgramCounts:
        """Return the counts with every column in memory."""
        columns = self.starts, self.words, self.suffixes, self.counts
        return NgramCounts(self.order, self.bounds, *map(np.asarray, columns))

    @property
    def outcome_count(self) -> int:
        """The number of tokens that can be predicted: every unigram but BEGIN."""
        return self.bounds[2] - self.bounds[1] - 1

    def get_observed_counts(self, order: int) -> OutOfCoreArray:
        """Return how often each n-gram of `order` occurred with its full history, not as a suffix.

        Below the highest order, only those that start with BEGIN did.
        """
        counts = self.counts[self.get_node_slice(order)]
        if order == self.order:
            return counts
        first, last = 1 + BEGIN, 2 + BEGIN
        for _ in range(1, order):
            first, last = int(self.starts[first]), int(self.starts[last])
        observed = create_zeros_like(counts, len(counts), np.int32)
        observed[first - self.bounds[order] : last - self.bounds[order]] = self.counts[first:last]
        return observed


def count_ngrams(text: Int32Array, vocabulary_size: int, order: int) -> NgramCounts:
    """Count orders 1 to `order` in `text`, which has boundary markers and ids below `vocabulary_size`."""
    bounds = [0, 1, 1 + vocabulary_size]
    # Allocated for the worst case; pages that are never written use no memory.
    starts, words, suffixes, counts = (
        np.zeros(bounds[-1] + 1 + (order - 1) * len(text), np.int32) for _ in range(4)
    )
    starts[:2] = bounds[1:]
    words[1 : bounds[-1]] = np.arange(vocabulary_size)
    training.accumulate_counts(text, 0, counts[1:])

    buckets = compute_starts(counts[1 : bounds[-1]])
    occurrences = np.empty((len(text), 2), np.int32)
    longer = np.empty_like(occurrences)
    training.sort_by_word(text, buckets[:-1].copy(), occurrences)
    word_starts = np.arange(1, bounds[-1] + 1, dtype=np.int32)
    for _ in range(1, order):
        if bounds[-1] + len(occurrences) > MAX_INDEX:
            raise DataError(f"the corpus may exceed the limit of {MAX_INDEX:,} n-grams; lower `order`")
        bucket_ends = buckets[:-1].copy()
        training.extend_left(text, BEGIN, occurrences, bucket_ends, longer)
        context_word_starts, word_starts = word_starts, np.empty_like(word_starts)
        filled = training.group_occurrences(
            longer, buckets, bucket_ends, occurrences, suffixes, counts, bounds[-1], word_starts
        )
        occurrences = occurrences[:filled]
        training.link_ngrams(context_word_starts, word_starts, suffixes, starts, words)
        bounds.append(int(word_starts[-1]))

    # The beginning of a sequence is given, never predicted.
    counts[1 + BEGIN] = 0
    size = bounds[-1]
    return NgramCounts(order, bounds, starts[: bounds[-2] + 1], words[:size], suffixes[:size], counts[:size])
