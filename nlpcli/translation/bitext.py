"""Sentence pairs as word ids, and the blocks in which the kernels process them."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nlpcli.numeric.strings import Buffer
from nlpcli.numeric.types import IntArray

MAX_CELLS = 2**18
"""A pair with more cells than this, source tokens times target tokens, is processed in segments."""
_BLOCK_CELLS = 2**16


class Bitext(NamedTuple):
    """The concatenated word ids in `sources` and `targets`, with `source_lengths` and `target_lengths`."""

    sources: IntArray
    targets: IntArray
    source_lengths: IntArray
    target_lengths: IntArray

    @classmethod
    def from_pair(cls, source: IntArray, target: IntArray) -> Bitext:
        """Return the bitext of one pair, with the word ids `source` and `target`."""
        return cls(source, target, np.array([len(source)], np.int32), np.array([len(target)], np.int32))

    @property
    def cell_counts(self) -> IntArray:
        """The source length times the target length of each pair."""
        return np.asarray(self.source_lengths.astype(np.int64) * self.target_lengths)

    def remap_ids(self, sources: Buffer, targets: Buffer) -> Bitext:
        """Return a copy with each id replaced by its item in `sources` or `targets`."""
        return Bitext(np.take(sources, self.sources), np.take(targets, self.targets), *self[2:])

    def drop_empty_pairs(self) -> Bitext:
        """Return the pairs that have tokens on both sides."""
        is_nonempty = self.cell_counts > 0
        return Bitext(
            self.sources[np.repeat(is_nonempty, self.source_lengths)],
            self.targets[np.repeat(is_nonempty, self.target_lengths)],
            self.source_lengths[is_nonempty],
            self.target_lengths[is_nonempty],
        )

    def split_long_pairs(self) -> Bitext:
        """Return a copy in which each pair of over `MAX_CELLS` cells is split into equal segments."""
        segment_counts = np.ceil(np.sqrt(self.cell_counts / MAX_CELLS)).astype(np.int64).clip(1)
        segment_indices = np.arange(segment_counts.sum()) - np.repeat(
            np.cumsum(segment_counts) - segment_counts, segment_counts
        )
        lengths = (np.repeat(side, segment_counts) for side in (self.source_lengths, self.target_lengths))
        segment_lengths = [
            ((side + segment_indices) // np.repeat(segment_counts, segment_counts)).astype(np.int32)
            for side in lengths
        ]
        return Bitext(self.sources, self.targets, *segment_lengths)

    def iterate_blocks(self) -> Iterator[Bitext]:
        """Yield runs of pairs that fit the CPU cache. A pair of over `MAX_CELLS` cells is a whole block."""
        sizes = self.cell_counts + self.source_lengths + self.target_lengths
        starts = np.flatnonzero(np.diff(np.cumsum(sizes) // _BLOCK_CELLS, prepend=-1))
        bounds = np.union1d([*starts, len(sizes)], np.flatnonzero(sizes > MAX_CELLS) + 1).astype(int)
        source_starts = np.append(0, np.cumsum(self.source_lengths))
        target_starts = np.append(0, np.cumsum(self.target_lengths))
        for first, stop in pairwise(bounds.tolist()):
            yield Bitext(
                self.sources[source_starts[first] : source_starts[stop]],
                self.targets[target_starts[first] : target_starts[stop]],
                self.source_lengths[first:stop],
                self.target_lengths[first:stop],
            )
