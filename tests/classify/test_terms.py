from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.classify.terms import TermIndex
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.strings import StringTable
from nlpcli.records import Batch
from nlpcli.text.prep import PreprocessingConfig, TextOptions

words = st.sampled_from(["a", "b", "ab", "a b", "é", "上海", " ", "", "b "])


@given(st.lists(st.text(), unique=True), st.lists(st.text()))
def test_lookup_equals_a_dict(known, others):
    rows = {term: row for row, term in enumerate(known)}
    actual = TermIndex(StringTable.from_strings(known)).find_ids(StringTable.from_strings([*others, *known]))
    assert actual.tolist() == [rows.get(term, -1) for term in [*others, *known]]


@given(
    st.lists(st.lists(words, min_size=1, max_size=3).map(" ".join), min_size=1, unique=True),
    st.lists(st.lists(words, max_size=12), min_size=1, max_size=5),
    st.integers(1, 4),
)
def test_ngram_counts_equal_a_counter(known, documents, max_length):
    preprocessing = PreprocessingConfig("given", bow=True, keep_punctuation=True, ngrams=max_length)
    batch = Batch.of([{"tokens": tokens} for tokens in documents])
    counts = TermIndex(StringTable.from_strings(known)).count_terms(batch, TextOptions(), preprocessing)
    for row, tokens in enumerate(documents):
        runs = (
            tokens[start : start + n]
            for n in range(1, max_length + 1)
            for start in range(len(tokens) - n + 1)
        )
        _, columns, values = counts.take_rows(np.array([row]))
        actual = [(known[column], value) for column, value in zip(columns, values, strict=True)]
        assert actual == list(Counter(term for term in map(" ".join, runs) if term in known).items())


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 3), st.integers(-9, 9))))
def test_duplicate_entries_are_summed(entries):
    rows, columns, values = np.array(entries, np.int32).reshape(-1, 3).T.copy()
    expected, actual = np.zeros((2, 5, 4))
    np.add.at(expected, (rows, columns), values)
    matrix = CsrMatrix.from_entries(rows, columns, values.astype(float), 5)
    actual[matrix.get_entry_rows(), matrix.columns] = matrix.values
    assert actual.tolist() == expected.tolist()
