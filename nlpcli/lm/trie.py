"""The back-off tables that represent every smoothing method and every ARPA file."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from random import Random

import numpy as np

from nlpcli.errors import ModelError
from nlpcli.lm.kernels import lookup
from nlpcli.lm.kernels.lookup import WINDOW_SIZE
from nlpcli.numeric.disk_array import OutOfCoreArray, iterate_blocks, iterate_slices
from nlpcli.numeric.types import BoolArray, Float64Array, Int32Array, Int64Array, IntArray

# The markers are ids, so no string is reserved for them. The words follow.
UNKNOWN, BEGIN, END = range(3)
FIRST_WORD = 3
# Text positions and node ids are 32-bit integers.
MAX_INDEX = 2**31 - 2


@dataclass(frozen=True)
class Trie:
    """N-grams as a tree: node 0 is the empty context, node 1 + w is the word w, and the other orders follow.

    The children of node i are the nodes from starts[i] up to starts[i + 1], sorted by word. N-grams of the
    highest order have no entry in `starts` and `backoffs`. Logarithms are natural. Columns that are still on
    disk, from training, serve only for writing the model out.
    """

    order: int
    starts: OutOfCoreArray
    backoffs: OutOfCoreArray
    words: OutOfCoreArray
    logprobs: OutOfCoreArray

    @cached_property
    def bounds(self) -> list[int]:
        """The nodes of order n run from bounds[n] up to bounds[n + 1]."""
        bounds = [0, 1]
        while len(bounds) < self.order + 2 and 0 <= bounds[-1] < len(self.starts):
            bounds.append(int(self.starts[bounds[-1]]))
        if not (
            len(bounds) == self.order + 2
            and bounds == sorted(bounds)
            and bounds[-2] + 1 == len(self.starts) == len(self.backoffs)
            and bounds[-1] == len(self.words) == len(self.logprobs)
            and self.starts[0] == 1
        ):
            raise ModelError(lookup.CORRUPT_TRIE_MESSAGE)
        return bounds

    @property
    def sizes(self) -> list[int]:
        """The number of n-grams of each order."""
        return [last - first for first, last in pairwise(self.bounds[1:])]

    def find_children(self, parents: Int32Array, words: Int32Array) -> Int32Array:
        """Return the child of each of `parents` for the corresponding id in `words`, or a negative number."""
        children = np.empty_like(words)
        lookup.find_children(self.starts, self.words, parents, words, children)
        return children

    def score_tokens(self, text: Int32Array) -> tuple[Float64Array, Int32Array]:
        """Return the log probability of each id in `text` since the last BEGIN, and its matching node."""
        scores, matches = np.empty(len(text)), np.empty_like(text)
        # Windows overlap by a history. They go from last to first, so each overwrites the start of the next.
        for first in reversed(range(0, len(text), WINDOW_SIZE - self.order)):
            span = slice(first, first + WINDOW_SIZE)
            window = np.append(text[span], np.array([BEGIN, BEGIN], np.int32))
            schedule = np.empty(len(window) - 2, np.uint64)
            lookup.compute_sort_keys(window, min(self.sizes[0].bit_length(), 21), schedule)
            schedule.sort()
            nodes = np.full((len(window), self.order - 1), -1, np.int32)
            lookup.find_ngrams(self.starts, self.words, window, BEGIN, schedule, nodes)
            lookup.compute_backoff_scores(
                self.logprobs, self.backoffs, window, BEGIN, nodes, matches[span], scores[span]
            )
        if not scores.max(initial=0) < np.inf:
            raise ModelError(lookup.CORRUPT_TRIE_MESSAGE)
        return scores, matches

    def get_orders(self, nodes: Int32Array) -> IntArray:
        """Return the order of each of `nodes`."""
        return np.searchsorted(self.bounds, nodes, side="right") - 1

    def check_nodes(self) -> None:
        """Validate every node. Lookups validate only what they read, so that a large model loads quickly."""
        starts = (
            np.asarray(self.starts[span.start : span.stop + 1]) for span in iterate_slices(len(self.starts))
        )
        if not (
            all((block[1:] >= block[:-1]).all() for block in starts)
            and all(block.min() >= 0 and block.max() < self.sizes[0] for block in iterate_blocks(self.words))
            and all(
                block.max() < np.inf
                for column in (self.logprobs, self.backoffs)
                for block in iterate_blocks(column)
            )
        ):
            raise ModelError(lookup.CORRUPT_TRIE_MESSAGE)

    def get_ngrams(self, order: int, first: int, last: int) -> Int32Array:
        """Return a row of word ids for each validated node of `order` from `first` up to `last`."""
        rows = np.empty((last - first, order), np.int32)
        nodes = np.arange(first, last, dtype=np.int32)
        for column in reversed(range(order)):
            rows[:, column] = np.asarray(self.words[nodes[0] : nodes[-1] + 1])[nodes - nodes[0]]
            low, high = (bisect_right(self.starts, node) - 1 for node in (nodes[0], nodes[-1]))
            nodes = (low + np.asarray(self.starts[low + 1 : high + 1]).searchsorted(nodes, "right")).astype(
                np.int32
            )
        return rows


def add_boundary_markers(ids: Int32Array, offsets: Int64Array) -> tuple[Int32Array, Int64Array]:
    """Return the sequences in `ids`, delimited by `offsets`, between BEGIN and END; and the new offsets."""
    offsets = offsets + 2 * np.arange(len(offsets))
    text = np.empty(offsets[-1], np.int32)
    is_word = np.ones(len(text), bool)
    for marker, positions in ((BEGIN, offsets[:-1]), (END, offsets[1:] - 1)):
        text[positions] = marker
        is_word[positions] = False
    text[is_word] = ids
    return text, offsets


def compute_starts(sizes: IntArray | BoolArray) -> Int32Array:
    """Return the start offset of each of `sizes`, followed by their total."""
    starts = np.zeros(len(sizes) + 1, np.int32)
    np.cumsum(sizes, dtype=np.int32, out=starts[1:])
    return starts


def create_erand48_state(random: Random) -> list[int]:
    """A seed for the kernels' random numbers."""
    return [random.getrandbits(16) for _ in range(3)]
