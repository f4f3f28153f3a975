"""Byte-pair encoding: repeatedly merges the most frequent pair of adjacent symbols."""

from array import array
from heapq import heapify, heappop, heappush, heapreplace

import cython
from cython.cimports.cpython import array as arrays
from cython.cimports.cpython.exc import PyErr_CheckSignals

NONE = cython.declare(cython.int, -1)


def _allocate_array(typecode: str, length: int) -> object:
    return arrays.clone(array(typecode), length, False)


@cython.final
@cython.cclass
class BpeTrainer:
    """Stores words as linked lists of symbols, and each pair's occurrences from left to right.

    A merge visits only its own pair's occurrences, and creates only pairs with its new symbol. There are
    fewer replacements than positions and each adds two occurrences, which bounds every table.
    """

    # For each position:
    symbol: cython.int[::1]
    weight: cython.longlong[::1]
    previous: cython.int[::1]
    following: cython.int[::1]
    pair_at: cython.int[::1]
    # For each pair:
    left: cython.int[::1]
    right: cython.int[::1]
    count: cython.longlong[::1]
    first_occurrence: cython.int[::1]
    last_occurrence: cython.int[::1]
    # For each occurrence:
    occurrence_position: cython.int[::1]
    next_occurrence: cython.int[::1]

    pair_count: cython.int
    occurrence_count: cython.int
    new_pair_ids: dict  # the ids of the pairs created since the last merge began

    def __init__(self, symbols: cython.int[::1], offsets: cython.longlong[::1], counts: cython.longlong[::1]):
        """Word i is `symbols[offsets[i] : offsets[i + 1]]`, with count `counts[i]`. Modifies `symbols`."""
        size = symbols.shape[0]
        self.symbol, self.weight = symbols, _allocate_array("q", size)
        self.previous, self.following, self.pair_at = [_allocate_array("i", size) for _ in range(3)]
        self.left, self.right, self.count = (
            _allocate_array("i", 3 * size),
            _allocate_array("i", 3 * size),
            _allocate_array("q", 3 * size),
        )
        self.first_occurrence, self.last_occurrence = (
            _allocate_array("i", 3 * size),
            _allocate_array("i", 3 * size),
        )
        self.occurrence_position, self.next_occurrence = (
            _allocate_array("i", 3 * size),
            _allocate_array("i", 3 * size),
        )
        self.new_pair_ids = {}
        word: cython.Py_ssize_t
        position: cython.int
        for word in range(counts.shape[0]):
            PyErr_CheckSignals()
            for position in range(offsets[word], offsets[word + 1]):
                self.weight[position] = counts[word]
                self.previous[position] = position - 1 if position > offsets[word] else NONE
                self.following[position] = position + 1 if position + 1 < offsets[word + 1] else NONE
                self.pair_at[position] = NONE
                self._update_pair_at(position)

    @cython.cfunc
    def _update_pair_at(self, position: cython.int) -> cython.int:
        """Uncount the pair that started at `position`, and count the one that starts there now."""
        if self.pair_at[position] != NONE:
            self.count[self.pair_at[position]] -= self.weight[position]
            self.pair_at[position] = NONE
        if self.following[position] == NONE:
            return 0
        left: cython.longlong = self.symbol[position]
        right: cython.int = self.symbol[self.following[position]]
        pair: cython.int = self.new_pair_ids.setdefault(left << 32 | right, self.pair_count)
        occurrence = self.occurrence_count
        self.occurrence_count += 1
        if pair == self.pair_count:
            self.pair_count += 1
            self.left[pair], self.right[pair], self.count[pair] = left, right, 0
            self.first_occurrence[pair] = occurrence
        else:
            self.next_occurrence[self.last_occurrence[pair]] = occurrence
        self.last_occurrence[pair] = occurrence
        self.occurrence_position[occurrence], self.next_occurrence[occurrence] = position, NONE
        self.count[pair] += self.weight[position]
        self.pair_at[position] = pair
        return 0

    @cython.cfunc
    def _merge_pair(self, pair: cython.int, merged: cython.int) -> cython.int:
        self.new_pair_ids.clear()
        occurrence = self.first_occurrence[pair]
        while occurrence != NONE:
            position = self.occurrence_position[occurrence]
            occurrence = self.next_occurrence[occurrence]
            if self.pair_at[position] != pair:
                continue
            removed = self.following[position]
            successor = self.following[removed]
            self.symbol[position], self.following[position], self.following[removed] = merged, successor, NONE
            if successor != NONE:
                self.previous[successor] = position
            if self.previous[position] != NONE:
                self._update_pair_at(self.previous[position])
            self._update_pair_at(position)
            self._update_pair_at(removed)
        return 0

    @cython.cfunc
    def _create_heap_entry(self, pair: cython.int) -> tuple:
        """The most frequent pair sorts first, with ties broken by the lowest symbol ids."""
        return -self.count[pair], self.left[pair], self.right[pair], pair

    def compute_merges(
        self, first_symbol: cython.int, max_count: cython.Py_ssize_t, min_count: cython.longlong
    ) -> list:
        """Return up to `max_count` merged pairs of at least `min_count`, with ids from `first_symbol`."""
        pair: cython.int
        heap: list = [
            self._create_heap_entry(pair) for pair in range(self.pair_count) if self.count[pair] >= min_count
        ]
        heapify(heap)
        merges: list = []
        while heap and len(merges) < max_count:
            PyErr_CheckSignals()
            pair = heap[0][3]
            if self.count[pair] < min_count:
                heappop(heap)
            elif self.count[pair] != -heap[0][0]:  # Counts only decrease, so updates are lazy.
                heapreplace(heap, self._create_heap_entry(pair))
            else:
                heappop(heap)
                first_new = self.pair_count
                self._merge_pair(pair, first_symbol + len(merges))
                merges.append((self.left[pair], self.right[pair]))
                for pair in range(first_new, self.pair_count):
                    if self.count[pair] >= min_count:
                        heappush(heap, self._create_heap_entry(pair))
        return merges
