# nlpcli: simd
"""Statistics of word pairs: a hash table, the translation scores read from it, and its expected counts.

A key is `source << 32 | target`. Matrices have the layout of the `positions` kernel: forward ones have a row
for each target token, and reverse ones for each source token.
"""

from typing import Any

import cython
import numpy as np

from nlpcli.numeric.inline.hashing import ALL_BITS, HASH_MULTIPLIER, find_slot

Index = cython.typedef(cython.Py_ssize_t)
Key = cython.typedef(cython.longlong)
Bits = cython.typedef(cython.ulonglong)
Floats = cython.typedef(cython.p_float)

# The layout of the structured dtype in translation/lexicon.py, which documents the fields.
Traits = cython.struct(
    shape=Bits,
    more_shape=Bits,
    word=cython.int,
    stem=cython.int,
    shape_size=cython.float,
    own=cython.float,
    by_stem=cython.float,
    by_chance=cython.float,
    share=cython.float,
    frequency=cython.float,
    unaligned=cython.float,
)


@cython.final
@cython.cclass
class PairTable:
    """A hash table of sums, with an initial `capacity`. An absent key has the value 0."""

    slots: Bits[::1]  # the key plus 1
    values: cython.double[::1]
    shift: cython.int
    size: Index

    def __init__(self, capacity: int = 0) -> None:
        self._allocate_slots(capacity)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.slots.shape[0] // 4,), self.to_arrays()

    def __setstate__(self, items: tuple[Any, Any]) -> None:
        self.add_values(*items)

    def _allocate_slots(self, capacity: int) -> None:
        bits = max(2 * capacity, 8).bit_length()
        self.slots, self.values = np.zeros(2**bits, np.uint64), np.zeros(2**bits)
        self.shift, self.size = 64 - bits, 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _find_slot(self, key: Key) -> Index:
        mixed: Bits = cython.cast(Bits, key) * HASH_MULTIPLIER
        slot: Index = ((mixed ^ mixed >> 29) * cython.cast(Bits, 0xBF58476D1CE4E5B9)) >> self.shift
        return find_slot(cython.address(self.slots[0]), self.slots.shape[0] - 1, slot, key + 1, ALL_BITS)

    def add_values(self, keys: cython.const[Key][::1], values: cython.const[cython.double][::1]) -> None:
        """Add each of `values` to the sum for its key in `keys`, which must not be negative."""
        index: Index
        if 2 * (self.size + keys.shape[0]) > self.slots.shape[0]:
            entries = self.to_arrays()
            self._allocate_slots(self.size + keys.shape[0])
            self.add_values(*entries)
        with cython.nogil:
            for index in range(keys.shape[0]):
                slot: Index = self._find_slot(keys[index])
                self.size += self.slots[slot] == 0
                self.slots[slot] = keys[index] + 1
                self.values[slot] += values[index]

    def to_arrays(self) -> tuple[Any, Any]:
        """Return the keys and their sums."""
        keys: Key[::1] = np.empty(self.size + 1, np.int64)
        values: cython.double[::1] = np.empty(self.size + 1)
        count: Index = 0
        slot: Index
        for slot in range(self.slots.shape[0]):
            keys[count], values[count] = self.slots[slot] - 1, self.values[slot]
            count += self.slots[slot] != 0
        return np.asarray(keys)[:count], np.asarray(values)[:count]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _count_set_bits(bits: Bits) -> cython.int:
    """Compilers recognize this population count, and use the instruction where there is one."""
    bits -= bits >> 1 & cython.cast(Bits, 0x5555555555555555)
    bits = (bits & cython.cast(Bits, 0x3333333333333333)) + (
        bits >> 2 & cython.cast(Bits, 0x3333333333333333)
    )
    bits = (bits + (bits >> 4)) & cython.cast(Bits, 0x0F0F0F0F0F0F0F0F)
    return bits * cython.cast(Bits, 0x0101010101010101) >> 56


def score_pairs(
    words: PairTable,
    stems: PairTable,
    similarity_weight: cython.float,
    min_similarity: cython.float,
    sources: cython.const[Traits][::1],
    targets: cython.const[Traits][::1],
    source_lengths: cython.const[cython.int][::1],
    target_lengths: cython.const[cython.int][::1],
    forward: cython.float[::1],
    reverse: cython.float[::1],
) -> None:
    """Fill `forward` and `reverse` with each token's probability given each opposite token, and given none.

    `sources` and `targets` describe the tokens of pairs with `source_lengths` and `target_lengths`. `words`
    and `stems` hold the counts. A spelling similarity above `min_similarity` adds a pseudo-count of up to
    `similarity_weight`.
    """
    first_source: Index = 0
    first_target: Index = 0
    forward_start: Index = 0
    reverse_start: Index = 0
    pair: Index
    i: Index
    j: Index
    slope: cython.float = similarity_weight / (1 - min_similarity)
    with cython.nogil:
        for pair in range(source_lengths.shape[0]):
            source_length: Index = source_lengths[pair]
            target_length: Index = target_lengths[pair]
            for j in range(target_length):
                forward[forward_start + j * (source_length + 1) + source_length] = targets[
                    first_target + j
                ].unaligned
            for i in range(source_length):
                source: Traits = sources[first_source + i]
                reverse[reverse_start + target_length] = source.unaligned
                for j in range(target_length):
                    target: Traits = targets[first_target + j]
                    word_key: Key = cython.cast(Key, source.word) << 32 | target.word
                    stem_key: Key = cython.cast(Key, source.stem) << 32 | target.stem
                    count: cython.float = words.values[words._find_slot(word_key)]
                    stem_count: cython.float = stems.values[stems._find_slot(stem_key)]
                    overlap: cython.float = 2 * (
                        _count_set_bits(source.shape & target.shape)
                        + _count_set_bits(source.more_shape & target.more_shape)
                    )
                    sizes: cython.float = source.shape_size + target.shape_size
                    if overlap > min_similarity * sizes:
                        count += slope * (overlap / sizes - min_similarity)
                    forward[forward_start + j * (source_length + 1) + i] = (
                        count * source.own
                        + stem_count * source.by_stem * target.share
                        + source.by_chance * target.frequency
                    )
                    reverse[reverse_start + j] = (
                        count * target.own
                        + stem_count * target.by_stem * source.share
                        + target.by_chance * source.frequency
                    )
                reverse_start += target_length + 1
            first_source += source_length
            first_target += target_length
            forward_start += target_length * (source_length + 1)


def multiply_posteriors(
    source_ids: cython.const[cython.int][::1],
    target_ids: cython.const[cython.int][::1],
    source_lengths: cython.const[cython.int][::1],
    target_lengths: cython.const[cython.int][::1],
    forward: cython.const[cython.float][::1],
    reverse: cython.const[cython.float][::1],
    min_ratio: cython.float,
) -> tuple[Any, Any]:
    """Return the key of each cell, and the product of its `forward` and `reverse` posteriors.

    The pairs have `source_ids` and `target_ids`, in sentences of `source_lengths` and `target_lengths`. A
    product is omitted if it is below `min_ratio` times that of uniform posteriors.
    """
    keys: Key[::1] = np.empty(forward.shape[0] + 1, np.int64)
    products: cython.double[::1] = np.empty(forward.shape[0] + 1)
    count: Index = 0
    first_source: Index = 0
    first_target: Index = 0
    forward_start: Index = 0
    reverse_start: Index = 0
    pair: Index
    i: Index
    j: Index
    with cython.nogil:
        for pair in range(source_lengths.shape[0]):
            source_length: Index = source_lengths[pair]
            target_length: Index = target_lengths[pair]
            threshold: cython.float = min_ratio / ((source_length + 1) * (target_length + 1))
            for i in range(source_length):
                high: Key = cython.cast(Key, source_ids[first_source + i]) << 32
                for j in range(target_length):
                    product: cython.float = (
                        forward[forward_start + j * (source_length + 1) + i] * reverse[reverse_start + j]
                    )
                    keys[count], products[count] = high | target_ids[first_target + j], product
                    count += product > threshold
                reverse_start += target_length + 1
            first_source += source_length
            first_target += target_length
            forward_start += target_length * (source_length + 1)
    return np.array(keys[:count]), np.array(products[:count])
