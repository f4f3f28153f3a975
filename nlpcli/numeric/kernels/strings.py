"""Packed UTF-8 strings and their hash table.

The hash function and the slot layout are part of the model format. A slot holds a string's index plus 1 in
the bits of the table's mask, and the high bits of its hash in the others.
"""

from array import array
from typing import Any

import cython
from cython.cimports.cpython.unicode import PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from cython.cimports.libc.stdint import int64_t, uint32_t, uint64_t
from cython.cimports.libc.stdlib import qsort
from cython.cimports.libc.string import memcmp, memcpy

from nlpcli.numeric.inline.hashing import find_empty_slot, find_slot

Bytes = cython.typedef(cython.const[cython.uchar][::1])
Offsets = cython.typedef(cython.const[int64_t][::1])
# `prefix` is the first eight bytes as an integer, which decides most comparisons without a cache miss.
Entry = cython.struct(prefix=uint64_t, start=cython.p_const_uchar, size=cython.int, index=cython.int)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _load_uint32(data: cython.p_const_uchar) -> uint64_t:
    """Big-endian. Compilers combine two adjacent calls into one load."""
    return cython.cast(uint32_t, data[0]) << 24 | data[1] << 16 | data[2] << 8 | data[3]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _load_prefix(data: cython.p_const_uchar, size: int64_t, end: cython.p_const_uchar) -> uint64_t:
    """Return up to eight bytes as a big-endian integer."""
    word: uint64_t = 0
    position: int64_t
    if size and end - data >= 8:
        word = _load_uint32(data) << 32 | _load_uint32(data + 4)
        return word >> 64 - 8 * size
    for position in range(size):
        word = (word << 8) | data[position]
    return word


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _hash_bytes(data: cython.p_const_uchar, size: int64_t, end: cython.p_const_uchar) -> uint64_t:
    """`end` is the end of the buffer, up to which reads are safe."""
    multiplier: uint64_t = 0x9E3779B97F4A7C15
    state: uint64_t = size
    while size >= 8:
        state = (state ^ _load_prefix(data, 8, end)) * multiplier
        state ^= state >> 32
        data += 8
        size -= 8
    state = (state ^ (_load_prefix(data, size, end) << 8)) * multiplier
    state ^= state >> 32
    state *= multiplier
    return state ^ (state >> 29)


def pack_strings(strings: list[Any]) -> tuple[bytearray, Any]:
    """Return the concatenated UTF-8 of `strings`, and its offsets."""
    size: cython.Py_ssize_t = 0
    index: cython.Py_ssize_t
    offsets = array("q", bytes(8 * (len(strings) + 1)))
    ends: int64_t[::1] = offsets
    for index in range(len(strings)):
        PyUnicode_AsUTF8AndSize(strings[index], cython.address(size))
        ends[index + 1] = ends[index] + size
    data = bytearray(ends[len(strings)])
    target: cython.p_char = data
    for index in range(len(strings)):
        source: cython.p_const_char = PyUnicode_AsUTF8AndSize(strings[index], cython.address(size))
        memcpy(target + ends[index], source, size)
    return data, offsets


def has_valid_offsets(data: Bytes, offsets: Offsets) -> bool:
    """Return whether `offsets` ascend within `data`, which the functions that read every string require."""
    index: cython.Py_ssize_t
    for index in range(offsets.shape[0] - 1):
        if offsets[index] > offsets[index + 1]:
            return False
    return offsets[0] >= 0 and offsets[offsets.shape[0] - 1] <= data.shape[0]


def unpack_strings(data: Bytes, offsets: Offsets) -> list[str]:
    """Decode the strings in `data`, which `offsets` delimits."""
    index: cython.Py_ssize_t  # noqa: F842
    start = cython.cast(cython.p_const_char, _get_pointer(data))
    return [
        PyUnicode_DecodeUTF8(start + offsets[index], offsets[index + 1] - offsets[index], "strict")
        for index in range(offsets.shape[0] - 1)
    ]


@cython.cfunc
def _get_pointer(data: Bytes) -> cython.pointer[cython.const[cython.uchar]]:
    if data.shape[0]:
        return cython.address(data[0])
    return cython.cast(cython.pointer[cython.const[cython.uchar]], b"")


def take_strings(data: Bytes, offsets: Offsets, indices: Offsets) -> tuple[bytearray, Any]:
    """Return the data and offsets of the strings at `indices` in the table (`data`, `offsets`)."""
    position: cython.Py_ssize_t
    new_offsets = array("q", bytes(8 * (indices.shape[0] + 1)))
    ends: int64_t[::1] = new_offsets
    for position in range(indices.shape[0]):
        entry: int64_t = indices[position]
        if not 0 <= entry < offsets.shape[0] - 1:
            raise IndexError(entry)
        if not 0 <= offsets[entry] <= offsets[entry + 1] <= data.shape[0]:
            raise ValueError(f"string {entry} has invalid offsets")
        ends[position + 1] = ends[position] + offsets[entry + 1] - offsets[entry]
    new_data = bytearray(ends[indices.shape[0]])
    target: cython.p_char = new_data
    source = _get_pointer(data)
    for position in range(indices.shape[0]):
        memcpy(
            target + ends[position], source + offsets[indices[position]], ends[position + 1] - ends[position]
        )
    return new_data, new_offsets


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _compare_entries(left: cython.p_const_void, right: cython.p_const_void) -> cython.int:
    left_entry, right_entry = (
        cython.cast(cython.pointer[Entry], left),
        cython.cast(cython.pointer[Entry], right),
    )
    if left_entry.prefix != right_entry.prefix:
        return 1 if left_entry.prefix > right_entry.prefix else -1
    return (
        memcmp(left_entry.start, right_entry.start, min(left_entry.size, right_entry.size))
        or left_entry.size - right_entry.size
    )


def argsort_strings(data: Bytes, offsets: Offsets) -> Any:
    """Return the indices that sort the table (`data`, `offsets`) by bytes, which is code point order."""
    count: cython.Py_ssize_t = offsets.shape[0] - 1
    memory = bytearray(count * cython.sizeof(Entry))
    entries = cython.cast(cython.pointer[Entry], cython.cast(cython.p_char, memory))
    start = _get_pointer(data)
    entry: cython.Py_ssize_t
    for entry in range(count):
        size: cython.int = offsets[entry + 1] - offsets[entry]
        prefix_size: cython.int = min(size, 8)
        prefix: uint64_t = (
            _load_prefix(start + offsets[entry], prefix_size, start + data.shape[0])
            << (64 - 8 * prefix_size) % 64
        )
        entries[entry] = Entry(prefix=prefix, start=start + offsets[entry], size=size, index=entry)
    qsort(entries, count, cython.sizeof(Entry), _compare_entries)
    result = array("i", bytes(4 * count))
    indices: cython.int[::1] = result
    for entry in range(count):
        indices[entry] = entries[entry].index
    return result


def insert_strings(data: Bytes, offsets: Offsets, slots: uint32_t[::1]) -> None:
    """Insert the table (`data`, `offsets`) into the empty `slots`, which must outnumber its strings."""
    mask: uint32_t = slots.shape[0] - 1
    start = _get_pointer(data)
    entry: cython.Py_ssize_t
    for entry in range(offsets.shape[0] - 1):
        hashed: uint64_t = _hash_bytes(
            start + offsets[entry], offsets[entry + 1] - offsets[entry], start + data.shape[0]
        )
        slot: uint32_t = find_empty_slot(cython.address(slots[0]), mask, hashed & mask)
        slots[slot] = ((hashed >> 32) & ~mask) | (entry + 1)


def find_strings(
    data: Bytes,
    offsets: Offsets,
    slots: cython.const[uint32_t][::1],
    count: cython.Py_ssize_t,
    query_data: Bytes,
    query_offsets: Offsets,
    grow: cython.bint,
) -> tuple[Any, int]:
    """Look up the strings (`query_data`, `query_offsets`) among the first `count` of (`data`, `offsets`).

    Returns the index of each, or -1, and the new count. With `grow`, missing strings are appended, in
    capacity that the caller has allocated. `slots` and the table may come from a file, so they are validated
    as they are read.
    """
    query_count: cython.Py_ssize_t = query_offsets.shape[0] - 1
    result = array("i", bytes(4 * query_count))
    ids: cython.int[::1] = result
    mask: uint32_t = slots.shape[0] - 1
    start = _get_pointer(data)
    query_start = _get_pointer(query_data)
    end, query_end = start + data.shape[0], query_start + query_data.shape[0]
    hashes = cython.declare(uint64_t[128])
    query: cython.Py_ssize_t
    block_query: cython.Py_ssize_t
    slot: uint32_t
    entry: int64_t
    size: int64_t
    first: int64_t
    _probe: cython.Py_ssize_t
    for query in range(query_count):
        if query & 127 == 0:
            # Prefetch a block: the cache misses of independent loads overlap.
            block_size: cython.Py_ssize_t = min(128, query_count - query)
            for block_query in range(query, query + block_size):
                size = query_offsets[block_query + 1] - query_offsets[block_query]
                hashes[block_query & 127] = _hash_bytes(
                    query_start + query_offsets[block_query], size, query_end
                )
            for block_query in range(query, query + block_size):
                ids[block_query] = slots[hashes[block_query & 127] & mask] & mask
            for block_query in range(query, query + block_size):
                ids[block_query] = offsets[ids[block_query] - 1] if 0 < ids[block_query] <= count else -1
            for block_query in range(query, query + block_size):
                ids[block_query] = start[ids[block_query]] if 0 <= ids[block_query] < data.shape[0] else -1
        query_bytes = query_start + query_offsets[query]
        size = query_offsets[query + 1] - query_offsets[query]
        tag: uint32_t = (hashes[query & 127] >> 32) & ~mask
        slot = hashes[query & 127] & mask
        ids[query] = -1
        for _probe in range(slots.shape[0]):
            slot = find_slot(cython.address(slots[0]), mask, slot, tag, ~mask)
            if not slots[slot] or slots[slot] & ~mask != tag:
                break
            entry = cython.cast(int64_t, slots[slot] & mask) - 1
            if 0 <= entry < count:
                first = offsets[entry]
                is_same_size: cython.bint = (
                    0 <= first <= data.shape[0] - size and offsets[entry + 1] == first + size
                )
                if is_same_size and (
                    _load_prefix(start + first, size, end) == _load_prefix(query_bytes, size, query_end)
                    if size <= 8
                    else memcmp(start + first, query_bytes, size) == 0
                ):
                    ids[query] = entry
                    break
            slot = (slot + 1) & mask
        if grow and ids[query] < 0:
            memcpy(cython.cast(cython.p_uchar, start) + offsets[count], query_bytes, size)
            cython.cast(cython.pointer[int64_t], cython.address(offsets[0]))[count + 1] = (
                offsets[count] + size
            )
            cython.cast(cython.pointer[uint32_t], cython.address(slots[0]))[slot] = tag | (count + 1)
            ids[query] = count
            count += 1
    return result, count
