"""Linear probing, for all the hash tables in the kernels.

A table is an array whose size is a power of two. A slot is 0 if it is empty. Otherwise some of its bits hold
a key or a tag, which is part of a hash, and the others hold the caller's payload.
"""

import cython

HashSlot = cython.fused_type(cython.uint, cython.ulonglong)

# 2**64 divided by the golden ratio. The high bits of a product with it are a good hash.
HASH_MULTIPLIER = cython.declare(cython.const[cython.ulonglong], 0x9E3779B97F4A7C15)
ALL_BITS = cython.declare(cython.const[cython.ulonglong], 0xFFFFFFFFFFFFFFFF)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def find_slot(
    slots: cython.pointer[cython.const[HashSlot]],
    mask: cython.size_t,
    start: cython.size_t,
    tag: cython.ulonglong,
    tag_mask: cython.ulonglong,
) -> cython.size_t:
    """Return the first of `slots` from `start` on that is empty or has the bits `tag_mask` of `tag`.

    `mask` is the table size minus 1. The search ends at `start` again if a corrupt table has no such slot.
    """
    slot: cython.size_t = start
    # The minimum tests both conditions in one branch, which is predictable whether or not the key is present.
    while min(cython.cast(cython.ulonglong, slots[slot]), (slots[slot] ^ tag) & tag_mask):
        slot = (slot + 1) & mask
        if slot == start:
            break
    return slot


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def find_empty_slot(
    slots: cython.pointer[cython.const[HashSlot]], mask: cython.size_t, start: cython.size_t
) -> cython.size_t:
    """Return the first empty one of `slots` from `start` on. `mask` is the table size minus 1."""
    return find_slot(slots, mask, start, 0, ALL_BITS)
