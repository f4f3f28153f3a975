"""Looks up a model's terms by 64-bit fingerprints, without building the strings of n-grams.

A term's fingerprint is a polynomial in the hashes of its space-separated words, so that of "a b" is
`fingerprint(a) * shift(b) + fingerprint(b)`. The hash table has 2**bits slots. A fingerprint's high bits
select the slot, which holds its other bits above the term's row plus 1.

Model files contain these tables, so the arithmetic here is part of their format.
"""

import cython
from cython.cimports.libc.string import memset

from nlpcli.numeric.inline.hashing import find_empty_slot, find_slot

Key = cython.typedef(cython.ulonglong)

FNV_OFFSET_BASIS = cython.declare(Key, 0xCBF29CE484222325)
FNV_PRIME = cython.declare(Key, 0x100000001B3)
MIXER = cython.declare(Key, 0xBF58476D1CE4E5B9)
BASE = cython.declare(Key, 0x9E3779B97F4A7C15)
SPACE = cython.declare(cython.uchar, 32)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _mix_bits(key: Key) -> Key:
    key = (key ^ (key >> 32)) * MIXER
    key = (key ^ (key >> 29)) * MIXER
    return key ^ (key >> 32)


def compute_fingerprints(
    text: cython.const[cython.uchar][::1],
    offsets: cython.const[cython.longlong][::1],
    keys: cython.ulonglong[::1],
    shifts: cython.ulonglong[::1],
) -> None:
    """Fill `keys` and `shifts` for the UTF-8 terms in `text`, which `offsets` delimits."""
    term: cython.Py_ssize_t
    position: cython.Py_ssize_t
    key: Key
    word: Key
    shift: Key
    for term in range(keys.shape[0]):
        key = 0
        word = FNV_OFFSET_BASIS
        shift = BASE
        for position in range(max(offsets[term], 0), min(offsets[term + 1], text.shape[0])):
            if text[position] == SPACE:
                key = (key + _mix_bits(word)) * BASE
                word = FNV_OFFSET_BASIS
                shift *= BASE
            else:
                word = (word ^ text[position]) * FNV_PRIME
        keys[term] = key + _mix_bits(word)
        shifts[term] = shift


def insert_keys(
    keys: cython.const[cython.ulonglong][::1], slots: cython.ulonglong[::1], bits: cython.int
) -> None:
    """Insert the fingerprints `keys` into the 2**`bits` empty `slots`, which must outnumber them."""
    mask: Key = slots.shape[0] - 1
    row: cython.Py_ssize_t
    for row in range(keys.shape[0]):
        slot: Key = find_empty_slot(cython.address(slots[0]), mask, keys[row] >> (64 - bits))
        slots[slot] = (keys[row] << bits) | cython.cast(Key, row + 1)


def find_rows(
    keys: cython.const[cython.ulonglong][::1],
    slots: cython.const[cython.ulonglong][::1],
    bits: cython.int,
    term_count: cython.Py_ssize_t,
    rows: cython.int[::1],
) -> cython.bint:
    """Set `rows` to the row of each of `keys` in the 2**`bits` `slots`, or to -1.

    Returns False if the table is corrupt: it has no empty slot, or a row that is not below `term_count`.
    """
    mask: Key = slots.shape[0] - 1
    start: cython.Py_ssize_t
    end: cython.Py_ssize_t
    index: cython.Py_ssize_t
    slot: Key
    content: Key
    first_contents = cython.declare(cython.ulonglong[256])
    for start in range(0, keys.shape[0], 256):
        end = min(start + 256, keys.shape[0])
        # This loop has no branch, so its cache misses overlap.
        for index in range(start, end):
            first_contents[index - start] = slots[keys[index] >> (64 - bits)]
        for index in range(start, end):
            content = first_contents[index - start]
            tag: Key = keys[index] << bits
            if content and (content ^ tag) > mask:
                slot = ((keys[index] >> (64 - bits)) + 1) & mask
                content = slots[find_slot(cython.address(slots[0]), mask, slot, tag, ~mask)]
                if content and (content ^ tag) > mask:
                    return False
            if (content & mask) > cython.cast(Key, term_count):
                return False
            rows[index] = cython.cast(cython.int, content & mask) - 1
    return True


def extend_ngrams(
    keys: cython.ulonglong[::1],
    words: cython.const[cython.int][::1],
    word_keys: cython.const[cython.ulonglong][::1],
    word_shifts: cython.const[cython.ulonglong][::1],
) -> None:
    """Append one of `words` to each n-gram in `keys`, given each word's `word_keys` and `word_shifts`."""
    index: cython.Py_ssize_t
    for index in range(words.shape[0]):
        keys[index] = keys[index] * word_shifts[words[index]] + word_keys[words[index]]


def count_terms(
    rows: cython.const[cython.int][:, ::1],
    word_offsets: cython.const[cython.longlong][::1],
    slots: cython.int[::1],
    offsets: cython.longlong[::1],
    columns: cython.int[::1],
    counts: cython.double[::1],
) -> None:
    """Count each document's known terms into a CSR matrix (`offsets`, `columns`, `counts`).

    `rows[n, i]` is the term of n + 1 words that starts at word i, and `word_offsets` delimits the documents.
    `slots` is scratch space: its size is a power of two above the maximum number of terms in a document.
    """
    document: cython.Py_ssize_t
    order: cython.Py_ssize_t
    position: cython.Py_ssize_t
    entry_count: cython.Py_ssize_t = 0
    # A slot holds the index of an entry in the document, plus 1, and a tag above that.
    table: cython.p_uint = cython.cast(cython.p_uint, cython.address(slots[0]))
    for document in range(word_offsets.shape[0] - 1):
        base: cython.Py_ssize_t = entry_count - 1
        max_size: cython.size_t = 4 * rows.shape[0] * (word_offsets[document + 1] - word_offsets[document])
        size: cython.size_t = 1
        while size < min(cython.cast(cython.size_t, slots.shape[0]), max_size):
            size *= 2
        mask: cython.size_t = size - 1
        memset(table, 0, 4 * size)
        for order in range(rows.shape[0]):
            for position in range(word_offsets[document], word_offsets[document + 1] - order):
                row: cython.int = rows[order, position]
                if row < 0:
                    continue
                hashed: Key = row * BASE
                tag: cython.uint = hashed & ~mask
                slot: cython.size_t = find_slot(table, mask, hashed >> 32 & mask, tag, ~mask)
                while table[slot] and columns[base + (table[slot] & mask)] != row:
                    slot = find_slot(table, mask, (slot + 1) & mask, tag, ~mask)
                if table[slot]:
                    counts[base + (table[slot] & mask)] += 1.0
                else:
                    table[slot] = tag | entry_count - base
                    columns[entry_count] = row
                    counts[entry_count] = 1.0
                    entry_count += 1
        offsets[document + 1] = entry_count
