import json
from collections import Counter
from itertools import accumulate

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nlpcli.numeric.kernels.sparse import PairCounter
from nlpcli.retrieval.kernels.postings import MaxScoreRanker
from nlpcli.vectors.kernels import formatting

quick = settings(max_examples=100, derandomize=True, deadline=None)
numbers = st.floats(-1e300, 1e300) | st.floats(-2, 2) | st.integers(-(10**14), 10**14)


def compute_offsets(parts):
    return np.array([0, *accumulate(map(len, parts))], np.int64)


def format_number(value):
    (row,) = formatting.format_dense_rows(
        np.zeros(1, np.int32), np.array([value], float), compute_offsets(["x"]), 1
    )
    return bytes(row).decode()[1:-1]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (0.0, "0"),
        (-0.0, "0"),
        (100, "100"),
        (123456789012, "123456789012"),
        (0.25, "0.25"),
        (-1 / 3, "-0.333333333"),
        (0.9999999999, "1"),
        (99.9999999999, "100"),
        (0.00001234567891, "0.0000123456789"),
        (1e-9, "1e-09"),
    ],
)
def test_numbers_are_formatted_to_nine_digits(value, expected):
    assert format_number(value) == expected


@quick
@given(st.lists(st.dictionaries(st.text(), numbers, max_size=6), max_size=4))
def test_term_objects_round_trip(rows):
    terms = [term.encode() for row in rows for term in row]
    values = np.array([value for row in rows for value in row.values()], float)
    columns = np.arange(len(terms), dtype=np.int32)
    objects = formatting.format_term_objects(
        b"".join(terms), compute_offsets(terms), columns, values, compute_offsets(rows)
    )
    assert [json.loads(bytes(raw)) for raw in objects] == [
        pytest.approx(row, rel=6e-9, abs=0) for row in rows
    ]


def test_a_row_may_exceed_the_output_buffer():
    term = b"\x01" * 50_000
    (raw,) = formatting.format_term_objects(
        term, compute_offsets([term]), np.zeros(1, np.int32), np.ones(1), compute_offsets(["x"])
    )
    assert json.loads(bytes(raw)) == {term.decode(): 1}


@quick
@given(st.lists(st.lists(st.integers(0, 2), min_size=5, max_size=5), max_size=4))
def test_dense_rows_round_trip(rows):
    nonzero_columns = [np.flatnonzero(row) for row in rows]
    columns = np.array([column for row in nonzero_columns for column in row], np.int32)
    values = np.array([value for row in rows for value in row if value], float)
    assert [
        json.loads(bytes(raw))
        for raw in formatting.format_dense_rows(columns, values, compute_offsets(nonzero_columns), 5)
    ] == rows


def test_pair_counts_equal_a_counter_as_the_table_grows():
    firsts, seconds = np.random.default_rng(0).integers(-1, 90, (2, 20_000), dtype=np.int32)
    pairs = PairCounter()
    numbers = np.concatenate(
        [pairs.add_pairs(firsts[:7], seconds[:7]), pairs.add_pairs(firsts[7:], seconds[7:])]
    )
    left, right, counts = pairs.to_arrays()
    is_valid = (firsts >= 0) & (seconds >= 0)
    expected = Counter(zip(firsts[is_valid], seconds[is_valid], strict=True))
    assert dict(zip(zip(left, right, strict=True), counts, strict=True)) == expected
    assert (numbers[~is_valid] == -1).all()
    assert (left[numbers[is_valid]] == firsts[is_valid]).all()


@pytest.mark.parametrize("saturates", [True, False])
@pytest.mark.parametrize("top", [1, 10, 700, 6000])
def test_pruned_search_equals_scoring_everything(saturates, top):
    random = np.random.default_rng(top)
    densities = np.array([0.001, 0.004, 0.02, 0.1, 0.5, 0.95, 0.0])
    matrix = random.integers(1, 4, (7, 5000)) * (random.random((7, 5000)) < densities[:, None])
    # Few distinct values, so that many documents tie.
    norms = random.integers(3, 6, 5000).astype(float)
    weights = np.array([7.0, 5.5, 4.0, 2.3, 0.7, 0.05, 0.0])
    terms, documents = np.nonzero(matrix)
    starts = np.searchsorted(terms, np.arange(8))
    ranker = MaxScoreRanker(
        documents.astype(np.int32), matrix[terms, documents].astype(np.float32), norms, saturates
    )

    scores = np.zeros(5000)
    for weight, counts in zip(weights, matrix, strict=True):
        scores += weight * (counts / (norms + counts * saturates))
    expected = sorted(np.flatnonzero(matrix.any(axis=0)), key=lambda document: -scores[document])[:top]
    indices, top_scores = ranker.find_top_documents(starts[:-1], starts[1:], weights, top)
    assert indices.tolist() == expected
    assert top_scores == pytest.approx(scores[expected])


@pytest.mark.parametrize(
    ("documents", "counts", "end"),
    [
        ([0, 9], [1, 1], 2),
        ([-1, 0], [1, 1], 2),
        ([1, 0], [1, 1], 2),
        ([0, 1], [0, 1], 2),
        ([0, 1], [1, 1], 3),
    ],
)
def test_corrupt_postings_are_rejected(documents, counts, end):
    ranker = MaxScoreRanker(np.array(documents, np.int32), np.array(counts, np.float32), np.ones(2), True)
    with pytest.raises(ValueError, match="posting"):
        ranker.find_top_documents(np.array([0]), np.array([end]), np.ones(1), 2)
