"""Counts the n-grams of each record, without creating Python objects for them."""

from array import array
from typing import Any

import cython
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memcpy

from nlpcli.numeric.inline.id_table import IdTable

Int32View = cython.typedef(cython.const[cython.int][::1])
Offsets = cython.typedef(cython.const[int64_t][::1])


def assign_ngram_ids(
    ids: Int32View, offsets: Offsets, word_count: cython.int, max_order: cython.int
) -> tuple[Any, Any, Any, Any]:
    """Assign ids, in order of first occurrence, to the n-grams of up to `max_order` words.

    `ids` holds word ids below `word_count`, and `offsets` delimits the records. Returns each record's terms
    (words, then bigrams, and so on), their offsets, and each term's prefix term (-1 for a word) and last
    word.
    """
    record: cython.Py_ssize_t
    order: cython.int
    new_offsets = array("q", bytes(8 * offsets.shape[0]))
    ends: int64_t[::1] = new_offsets
    for record in range(offsets.shape[0] - 1):
        length: int64_t = offsets[record + 1] - offsets[record]
        order_count: int64_t = min(length, max_order)
        ends[record + 1] = ends[record] + order_count * length - order_count * (order_count - 1) // 2
    total: int64_t = ends[offsets.shape[0] - 1]
    term_array = array("i", bytes(4 * total))
    terms: cython.int[::1] = term_array
    # A key is the prefix term above the last word. `word_terms` saves most lookups of single words.
    table: IdTable = IdTable()
    table.reserve_capacity(word_count + (total - ids.shape[0]) * 3 // 4)
    word_terms: cython.int[::1] = array("i", [-1]) * word_count
    position: int64_t = 0
    token: int64_t
    for record in range(offsets.shape[0] - 1):
        length = offsets[record + 1] - offsets[record]
        for order in range(min(length, max_order)):
            for token in range(offsets[record] + order, offsets[record + 1]):
                word: cython.int = ids[token]
                if order:
                    prefix: uint64_t = terms[position - (length - order + 1)]
                    terms[position] = table.intern_key(prefix << 32 | word)
                else:
                    if word_terms[word] < 0:
                        word_terms[word] = table.intern_key(cython.cast(uint64_t, -1) << 32 | word)
                    terms[position] = word_terms[word]
                position += 1
    prefix_array, last_array = array("i", bytes(4 * table.size)), array("i", bytes(4 * table.size))
    prefixes: cython.int[::1] = prefix_array
    last_words: cython.int[::1] = last_array
    term: cython.int
    for term in range(table.size):
        prefixes[term], last_words[term] = table.keys[term] >> 32, table.keys[term]
    return term_array, new_offsets, prefix_array, last_array


def join_ngrams(
    prefixes: Int32View, last_words: Int32View, word_data: bytearray, word_offsets: Offsets
) -> tuple[bytearray, Any]:
    """Return the terms (`prefixes`, `last_words`) as packed UTF-8, with spaces between their words.

    The words are the string table (`word_data`, `word_offsets`).
    """
    offsets = array("q", bytes(8 * (last_words.shape[0] + 1)))
    ends: int64_t[::1] = offsets
    term: cython.Py_ssize_t
    size: int64_t
    for term in range(last_words.shape[0]):
        size = word_offsets[last_words[term] + 1] - word_offsets[last_words[term]]
        if prefixes[term] >= 0:
            size += ends[prefixes[term] + 1] - ends[prefixes[term]] + 1
        ends[term + 1] = ends[term] + size
    data = bytearray(b" ") * ends[last_words.shape[0]]
    target: cython.p_char = data
    source: cython.p_char = word_data
    for term in range(last_words.shape[0]):
        if prefixes[term] >= 0:
            size = ends[prefixes[term] + 1] - ends[prefixes[term]]
            memcpy(target + ends[term], target + ends[prefixes[term]], size)
        size = word_offsets[last_words[term] + 1] - word_offsets[last_words[term]]
        memcpy(target + ends[term + 1] - size, source + word_offsets[last_words[term]], size)
    return data, offsets


def count_terms(
    terms: Int32View,
    offsets: Offsets,
    term_count: cython.int,
    weights: cython.const[cython.double][::1] = None,
) -> tuple[Any, Any, Any]:
    """Return each record's distinct `terms` in order of occurrence, their summed `weights`, and new offsets.

    `offsets` delimits the records, ids are below `term_count`, and the default weight is 1.
    """
    id_array = array("i", bytes(4 * terms.shape[0]))
    count_array = array("d", bytes(8 * terms.shape[0]))
    new_offsets = array("q", bytes(8 * offsets.shape[0]))
    ids: cython.int[::1] = id_array
    counts: cython.double[::1] = count_array
    ends: int64_t[::1] = new_offsets
    term_positions: int64_t[::1] = array("q", [-1]) * term_count
    is_weighted: cython.bint = weights is not None
    entry_count: int64_t = 0
    record: cython.Py_ssize_t
    position: int64_t
    for record in range(offsets.shape[0] - 1):
        for position in range(offsets[record], offsets[record + 1]):
            term: cython.int = terms[position]
            if term_positions[term] < ends[record]:
                term_positions[term] = entry_count
                ids[entry_count] = term
                entry_count += 1
            counts[term_positions[term]] += weights[position] if is_weighted else 1
        ends[record + 1] = entry_count
    return id_array[:entry_count], count_array[:entry_count], new_offsets
