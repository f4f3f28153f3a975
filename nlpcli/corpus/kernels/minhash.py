# nlpcli: simd
"""Hashes the word n-grams (shingles) of texts, and computes the band keys of their MinHash signatures."""

from typing import Any

import cython
import numpy as np
from cython.cimports.cpython.unicode import PyUnicode_DATA, PyUnicode_KIND, PyUnicode_READ

from nlpcli.numeric.inline.id_table import HASH_MULTIPLIER, IdTable
from nlpcli.numeric.inline.random_numbers import draw_64_bits

Index = cython.typedef(cython.Py_ssize_t)

# The roles of characters. A SINGLE is a word by itself, and a MARK extends any word.
_SEPARATOR = cython.declare(cython.const[cython.uchar], 4)
_LETTER = cython.declare(cython.const[cython.uchar], 1)
_SINGLE = cython.declare(cython.const[cython.uchar], 2)
_MARK = cython.declare(cython.const[cython.uchar], 3)
SEPARATOR, LETTER, SINGLE, MARK = _SEPARATOR, _LETTER, _SINGLE, _MARK
SIGNATURE_LENGTH = 128


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _mix_bits(value: cython.ulonglong) -> cython.ulonglong:
    return draw_64_bits(cython.address(value))


@cython.cfunc
@cython.exceptval(check=False)
def _hash_words(text: str, roles: cython.p_const_uchar, hashes: cython.p_ulonglong) -> Index:
    """Write the hash of each word of `text`, with ASCII in lower case, to `hashes`; return their count."""
    kind: cython.int = PyUnicode_KIND(text)
    data: cython.p_void = PyUnicode_DATA(text)
    count: Index = 0
    word: cython.ulonglong = 0
    # The role that started the current word, or that of a separator.
    state: cython.uint = _SEPARATOR
    position: Index
    # Branchless, since the length of a word is unpredictable. A separator writes to the next, unused slot.
    for position in range(len(text)):
        role: cython.uint = roles[position]
        character: cython.uint = PyUnicode_READ(kind, data, position)
        character |= (character < 128) << 5
        continues: cython.ulonglong = (role == _MARK) | ((role | state) == _LETTER)
        count += (state != _SEPARATOR) & (continues ^ 1)
        state ^= (state ^ role) & (continues - 1)
        word = (((word << 23 | word >> 41) & -continues) ^ character) * HASH_MULTIPLIER
        hashes[count] = word
    return count + (state != _SEPARATOR)


def hash_shingles(texts: list, roles: bytes, starts: cython.const[cython.longlong][::1], width: Index) -> Any:
    """Return the hashes of all sequences of `width` words in `texts`, and each text's offset into them.

    The roles of the characters of text i begin at `roles[starts[i]]`. A shorter text is one shingle.
    """
    shingles: cython.ulonglong[::1] = np.empty(len(roles) + 1, np.uint64)
    offsets: cython.longlong[::1] = np.zeros(len(texts) + 1, np.int64)
    all_roles: cython.p_const_uchar = roles
    index: Index
    first: Index
    position: Index
    for index in range(len(texts)):
        words: cython.p_ulonglong = cython.address(shingles[offsets[index]])
        word_count: Index = _hash_words(texts[index], all_roles + starts[index], words)
        for position in range(word_count):
            words[position] = _mix_bits(words[position])
        span: Index = min(width, word_count)
        shingle_count: Index = word_count - span + (word_count > 0)
        for first in range(shingle_count):
            shingle: cython.ulonglong = 0
            for position in range(first, first + span):
                shingle = shingle * HASH_MULTIPLIER + words[position]
            words[first] = _mix_bits(shingle)
        offsets[index + 1] = offsets[index] + shingle_count
    return np.asarray(shingles)[: offsets[len(texts)]].copy(), np.asarray(offsets)


def compute_similarity(
    first: cython.const[cython.ulonglong][::1], second: cython.const[cython.ulonglong][::1]
) -> float:
    """Return the Jaccard index of the sets of the shingles `first` and `second`, which are not empty."""
    table: IdTable = IdTable()
    table.reserve_capacity(first.shape[0] + second.shape[0] + 1)
    position: Index
    for position in range(first.shape[0]):
        table.intern_key(first[position])
    first_count: Index = table.size
    flags = bytearray(first_count)
    is_common: cython.p_uchar = flags
    common_count: cython.double = 0
    for position in range(second.shape[0]):
        shingle_id: Index = table.intern_key(second[position])
        if shingle_id < first_count and not is_common[shingle_id]:
            is_common[shingle_id] = True
            common_count += 1
    return common_count / table.size


def compute_band_keys(
    shingles: cython.const[cython.ulonglong][::1],
    offsets: cython.const[cython.longlong][::1],
    band_width: Index,
) -> Any:
    """Return a row for each band of `band_width` signature values, with the band's hash for each text.

    `offsets` delimits each text's `shingles`.
    """
    multipliers = cython.declare(cython.uint[128])
    masks = cython.declare(cython.uint[128])
    signature = cython.declare(cython.uint[128])
    keys: cython.longlong[:, ::1] = np.empty((128 // band_width, offsets.shape[0] - 1), np.int64)
    lane: Index
    index: Index
    position: Index
    band: Index
    for lane in range(128):
        multipliers[lane], masks[lane] = _mix_bits(lane) | 1, _mix_bits(lane) >> 32
    for index in range(keys.shape[1]):
        for lane in range(128):
            signature[lane] = 0xFFFFFFFF
        last: Index = offsets[index + 1] - 1
        # Four shingles share each load of the parameters. Repeating the last one changes no minimum.
        for position in range(offsets[index], last + 1, 4):
            a: cython.uint = shingles[position]
            b: cython.uint = shingles[min(position + 1, last)]
            c: cython.uint = shingles[min(position + 2, last)]
            d: cython.uint = shingles[min(position + 3, last)]
            for lane in range(128):
                mask: cython.uint = masks[lane]
                factor: cython.uint = multipliers[lane]
                signature[lane] = min(
                    signature[lane],
                    (a ^ mask) * factor,
                    (b ^ mask) * factor,
                    (c ^ mask) * factor,
                    (d ^ mask) * factor,
                )
        for band in range(keys.shape[0]):
            key: cython.ulonglong = 0
            for lane in range(band * band_width, (band + 1) * band_width):
                key = _mix_bits(key ^ signature[lane])
            keys[band, index] = key
    return np.asarray(keys)
