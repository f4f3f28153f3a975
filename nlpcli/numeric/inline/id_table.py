"""A growable hash table that assigns consecutive ids to 64-bit keys."""

import cython
from cython.cimports.libc.stdlib import calloc, free, realloc

from nlpcli.numeric.inline.hashing import HASH_MULTIPLIER, find_empty_slot


@cython.final
@cython.internal
@cython.cclass
class IdTable:
    """`keys[id]` is the key of each id below `size`. A slot holds an id plus 1."""

    keys: cython.p_ulonglong
    size: cython.int
    slots: cython.p_uint
    mask: cython.size_t
    shift: cython.int

    def __dealloc__(self) -> None:
        free(self.keys)
        free(self.slots)

    @cython.cfunc
    def reserve_capacity(self, capacity: cython.size_t) -> cython.void:
        """Reallocate the table for at least `capacity` keys, at a load factor of at most 1/2."""
        bits: cython.int = 4
        while cython.cast(cython.size_t, 1) << bits < 2 * capacity:
            bits += 1
        keys: cython.p_void = realloc(self.keys, cython.cast(cython.size_t, 4) << bits)
        if not keys:
            raise MemoryError
        self.keys = cython.cast(cython.p_ulonglong, keys)
        free(self.slots)
        self.mask, self.shift = (cython.cast(cython.size_t, 1) << bits) - 1, 64 - bits
        self.slots = cython.cast(cython.p_uint, calloc(self.mask + 1, 4))
        if not self.slots or bits > 31:
            raise MemoryError
        index: cython.int
        for index in range(self.size):
            start: cython.size_t = self.keys[index] * HASH_MULTIPLIER >> self.shift
            self.slots[find_empty_slot(self.slots, self.mask, start)] = index + 1

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1, check=False)
    def intern_key(self, key: cython.ulonglong) -> cython.int:
        """Return the id of `key`, which is the previous `size` if the key is new."""
        slot: cython.size_t = key * HASH_MULTIPLIER >> self.shift
        # The keys are outside the slots, so `find_slot` would need tags, which cost half as much again.
        while self.slots[slot]:
            if self.keys[cython.cast(cython.size_t, self.slots[slot]) - 1] == key:
                return self.slots[slot] - 1
            slot = (slot + 1) & self.mask
        self.keys[self.size] = key
        self.size += 1
        self.slots[slot] = self.size
        if 2 * cython.cast(cython.size_t, self.size) > self.mask:
            self.reserve_capacity(self.mask)
        return self.size - 1
