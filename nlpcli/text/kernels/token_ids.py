"""Converts tokens to integer ids, so that later steps run once for each distinct word."""

from array import array
from typing import Any

import cython
from cython.cimports.cpython.unicode import (
    PyUnicode_DATA,
    PyUnicode_GET_LENGTH,
    PyUnicode_KIND,
    PyUnicode_READ,
    PyUnicode_Substring,
)
from cython.cimports.libc.stdint import int64_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy

from nlpcli.numeric.inline.id_table import HASH_MULTIPLIER, IdTable

Int32View = cython.typedef(cython.const[cython.int][::1])
Offsets = cython.typedef(cython.const[int64_t][::1])

# An ASCII word of up to 8 characters is its own key. Any other key is a hash, marked by this bit.
HASHED = cython.declare(uint64_t, 0x8000000000000000)
ONES = cython.declare(uint64_t, 0x0101010101010101)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _compute_key(
    kind: cython.int, data: cython.p_void, start: cython.int, end: cython.int, length: cython.Py_ssize_t
) -> uint64_t:
    key: uint64_t = 0
    combined_bits: uint32_t = 0
    character: uint32_t
    position: cython.int
    if kind == 1 and 0 < end - start <= 8 and start + 7 <= length:
        # One load, which may include the string's terminating NUL, avoids a loop whose length is
        # unpredictable.
        memcpy(cython.address(key), cython.cast(cython.p_char, data) + start, 8)
        mask: uint64_t = ~cython.cast(uint64_t, 0) >> 64 - 8 * (end - start)
        key &= mask
        if not (key | (key - ONES)) & mask & ONES * 0x80:
            return key
        key = 0
    if end - start <= 8:
        for position in range(start, end):
            character = PyUnicode_READ(kind, data, position)
            combined_bits |= character | (character - 1)
            key |= cython.cast(uint64_t, character) << 8 * (position - start)
        if combined_bits < 128:
            return key
    for position in range(start, end):
        character = PyUnicode_READ(kind, data, position)
        key = ((key << 5 | key >> 59) ^ character) * HASH_MULTIPLIER
    return key | HASHED


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _equals_substring(
    word: object, kind: cython.int, data: cython.p_void, start: cython.int, end: cython.int
) -> cython.bint:
    if PyUnicode_GET_LENGTH(word) != end - start:
        return False
    word_kind: cython.int = PyUnicode_KIND(word)
    word_data = PyUnicode_DATA(word)
    position: cython.int
    for position in range(end - start):
        if PyUnicode_READ(word_kind, word_data, position) != PyUnicode_READ(kind, data, start + position):
            return False
    return True


def slice_texts(texts: list[str], bounds: Int32View, offsets: Offsets) -> list[list[str]]:
    """Return the substrings of each of `texts` at the spans (`bounds`, `offsets`), with bounds checks."""
    index: cython.Py_ssize_t  # noqa: F842
    token: int64_t  # noqa: F842
    return [
        [
            PyUnicode_Substring(
                cython.cast(str, texts[index], typecheck=True), bounds[2 * token], bounds[2 * token + 1]
            )
            for token in range(offsets[index], offsets[index + 1])
        ]
        for index in range(len(texts))
    ]


def encode_spans(texts: list[str], bounds: Int32View, offsets: Offsets) -> tuple[list[str], Any]:
    """Return the distinct words of `texts` at the spans (`bounds`, `offsets`), and each span's word id."""
    words: list[str] = []
    id_array = array("i", bytes(4 * offsets[len(texts)]))
    ids: cython.int[::1] = id_array
    table: IdTable = IdTable()
    table.reserve_capacity(ids.shape[0] // 6)
    word_count: cython.int = 0
    index: cython.Py_ssize_t
    token: int64_t
    for index in range(len(texts)):
        text = texts[index]
        kind: cython.int = PyUnicode_KIND(text)
        data = PyUnicode_DATA(text)
        for token in range(offsets[index], offsets[index + 1]):
            start: cython.int = bounds[2 * token]
            end: cython.int = bounds[2 * token + 1]
            key: uint64_t = _compute_key(kind, data, start, end, PyUnicode_GET_LENGTH(text))
            while True:
                word: cython.int = table.intern_key(key)
                if word == word_count:
                    words.append(PyUnicode_Substring(text, start, end))
                    word_count += 1
                    break
                if key < HASHED or _equals_substring(words[word], kind, data, start, end):
                    break
                key = (key + 1) | HASHED  # After a hash collision, the word takes the next key.
            ids[token] = word
    return words, id_array


def encode_groups(groups: list[Any]) -> tuple[list[Any], Any, Any]:
    """Return the distinct items of the lists `groups`, each item's id, and the offsets of the lists."""
    item_ids: dict[Any, int] = {}
    id_array = array("i", bytes(4 * sum(map(len, groups))))
    ids: cython.int[::1] = id_array
    offsets = array("q", [0])
    position: int64_t = 0
    for group in groups:
        for item in group:
            item_id = item_ids.get(item)
            if item_id is None:
                item_id = item_ids[item] = len(item_ids)
            ids[position] = item_id
            position += 1
        offsets.append(position)
    return list(item_ids), id_array, offsets


def assign_ids(names: list[Any]) -> tuple[list[Any], Any]:
    """Return the distinct `names` and the id of each name, which is -1 for None."""
    unique_names: list[Any] = []
    mapping = array("i", [-1]) * len(names)
    ids: cython.int[::1] = mapping
    # Faster than a dict, which resizes and needs an object for each id.
    table: IdTable = IdTable()
    table.reserve_capacity(len(names))
    position: cython.Py_ssize_t
    for position in range(len(names)):
        name = names[position]
        if name is None:
            continue
        key: uint64_t = cython.cast(uint64_t, hash(name))
        name_id: cython.int = table.intern_key(key)
        while name_id < len(unique_names) and unique_names[name_id] != name:
            key += 1
            name_id = table.intern_key(key)
        if name_id == len(unique_names):
            unique_names.append(name)
        ids[position] = name_id
    return unique_names, mapping


def transform_words(words: list[Any], transform: Any, include_uppercase: cython.bint) -> list[Any]:
    """Apply `transform` to the `words` that are not ASCII, or with `include_uppercase` contain A-Z."""
    result = words.copy()
    index: cython.Py_ssize_t
    position: cython.Py_ssize_t
    for index in range(len(words)):
        word: str = words[index]
        characters = cython.cast(cython.p_uchar, PyUnicode_DATA(word))
        is_affected: cython.int = PyUnicode_KIND(word) != 1
        for position in range(PyUnicode_GET_LENGTH(word)):
            is_affected |= characters[position] >> 7 | include_uppercase & (
                cython.cast(cython.uchar, characters[position] - 65) < 26
            )
        if is_affected:
            result[index] = transform(word)
    return result


def mask_words(words: list[Any], keep_mask: cython.const[cython.uchar][::1]) -> list[Any]:
    """Return `words` with None where `keep_mask` is 0."""
    position: cython.Py_ssize_t  # noqa: F842
    return [
        words[position] if keep_mask[position] else None
        for position in range(min(len(words), keep_mask.shape[0]))
    ]


def remap_ids(ids: Int32View, offsets: Offsets, mapping: Int32View) -> tuple[Any, Any]:
    """Return `ids` translated by `mapping`, without those that map to -1, and the adjusted `offsets`."""
    id_array = array("i", bytes(4 * (ids.shape[0] + 1)))
    new_offsets = array("q", bytes(8 * offsets.shape[0]))
    new_ids: cython.int[::1] = id_array
    ends: int64_t[::1] = new_offsets
    count: int64_t = 0
    index: cython.Py_ssize_t
    token: int64_t
    for index in range(offsets.shape[0] - 1):
        for token in range(offsets[index], offsets[index + 1]):
            new_ids[count] = mapping[ids[token]]
            count += new_ids[count] >= 0
        ends[index + 1] = count
    return id_array[:count], new_offsets


def decode_ids(values: list[Any], ids: Int32View, offsets: Offsets) -> list[list[Any]]:
    """Return the element of `values` for each of `ids`, in a list for each record that `offsets` delimits."""
    index: cython.Py_ssize_t  # noqa: F842
    token: int64_t  # noqa: F842
    return [
        [values[ids[token]] for token in range(offsets[index], offsets[index + 1])]
        for index in range(offsets.shape[0] - 1)
    ]
