"""The code in numeric/inline, through kernels that include it."""

from array import array
from collections import Counter
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.classify.kernels import fingerprints
from nlpcli.numeric.csr import compute_offsets
from nlpcli.numeric.kernels.sparse import PairCounter
from nlpcli.numeric.kernels.top_k import find_row_top_k
from nlpcli.text.kernels import token_ids


def test_pair_ids_survive_table_growth():
    firsts, seconds = np.random.default_rng(0).integers(200, size=(2, 20_000), dtype=np.int32)
    pairs = list(zip(firsts.tolist(), seconds.tolist(), strict=True))
    counter = PairCounter()
    ids = counter.add_pairs(firsts, seconds)
    table = list(zip(*counter.to_arrays(), strict=True))
    assert table == [(*pair, count) for pair, count in Counter(pairs).items()]
    assert [table[pair_id][:2] for pair_id in ids] == pairs


def test_names_with_equal_hashes_get_distinct_ids():
    assert hash(-1) == hash(-2) and hash(1) == hash(2**61)
    names, ids = token_ids.assign_ids([-1, -2, None, 1, 2**61, 2, -2, 2, 2**61])
    assert (names, ids.tolist()) == ([-1, -2, 1, 2**61, 2], [0, 1, -1, 2, 3, 4, 1, 4, 3])


@given(st.lists(st.text("aé\0上", max_size=10), max_size=60))
def test_spans_are_encoded_in_order_of_first_occurrence(words):
    bounds = np.repeat(compute_offsets([len(word) for word in words]), 2)[1:-1].astype(np.int32)
    vocabulary, ids = token_ids.encode_spans(["".join(words)], bounds, array("q", [0, len(words)]))
    assert vocabulary == list(dict.fromkeys(words))
    assert [vocabulary[word_id] for word_id in ids] == words


def test_probing_terminates_in_a_table_without_empty_slots():
    slots, keys = np.full(8, 1, np.uint64), np.array([2**40], np.uint64)
    assert not fingerprints.find_rows(keys, slots, 3, 1, np.empty(1, np.int32))


@given(st.lists(st.lists(st.integers(-3, 3), max_size=12)), st.integers(1, 14))
def test_the_heap_matches_a_stable_sort(rows, max_count):
    values = np.array([value for row in rows for value in row], np.float64)
    offsets = compute_offsets([len(row) for row in rows])
    expected = [
        entry
        for start, stop in pairwise(offsets)
        for entry in sorted(range(start, stop), key=lambda entry: -values[entry])[:max_count]
    ]
    assert find_row_top_k(values, offsets, max_count).tolist() == expected
