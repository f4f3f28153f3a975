"""Flat tables: a row for each term, token, entity or hit, and a column for each topic or class."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nlpcli
from nlpcli.errors import DataError
from tests.running import run_nlpcli


def flatten_all(records, field):
    return list(nlpcli.flatten_records(records, field))


def test_a_row_for_each_token_has_every_token_scoped_field():
    record = {"id": 7, "text": "Hi Bo", "year": 1999, "tokens": ["Hi", "Bo"], "spans": [[0, 2], [3, 5]]}
    record |= {"prep": "penn", "tags": ["UH", "NNP"], "gold_tags": ["UH", "NN"], "unknown": [1]}
    names = ["id", "year", "token_number", "token", "span_start", "span_end", "tag", "gold_tag", "unknown"]
    assert [list(row.items()) for row in flatten_all([record], "tokens")] == [
        list(zip(names, [7, 1999, 1, "Hi", 0, 2, "UH", "UH", False], strict=True)),
        list(zip(names, [7, 1999, 2, "Bo", 3, 5, "NNP", "NN", True], strict=True)),
    ]


def test_a_row_for_each_term_has_every_weight():
    record = {"id": 1, "bow": {"a": 2, "b": 1}, "tfidf": {"b": 1.0}, "authors": ["x"]}
    assert flatten_all([record, {"id": 2, "bow": {}}], "bow") == [
        {"id": 1, "authors": ["x"], "term": "a", "bow": 2, "tfidf": 0},
        {"id": 1, "authors": ["x"], "term": "b", "bow": 1, "tfidf": 1.0},
        {"id": 2},
    ]


def test_a_row_for_each_entity():
    record = {
        "id": 1,
        "tokens": ["Ann", "Lee", "Bo", "in", "Rome"],
        "tags": ["B-PER", "I-PER", "B-PER", "O", "I-LOC"],
    }
    assert [list(row.values()) for row in flatten_all([record], "entities")] == [
        [1, "Ann Lee", "PER", 1, 2],
        [1, "Bo", "PER", 3, 3],
        [1, "Rome", "LOC", 5, 5],
    ]
    with pytest.raises(
        DataError, match='<data>:1: entities need BIO tags such as B-PER, but "tags" has "NN"'
    ):
        flatten_all([{"tokens": ["a"], "tags": ["NN"]}], "entities")


def test_a_row_for_each_hit_keeps_the_query():
    record = {"id": "q", "text": "wing", "hits": [{"id": 5, "score": 2.5}, {"id": 3, "score": 1.0}]}
    assert flatten_all([record], "hits")[1] == {
        "id": "q",
        "text": "wing",
        "hit_rank": 2,
        "hit_id": 3,
        "hit_score": 1.0,
    }


@pytest.mark.parametrize("field", ["topics", "probabilities"])
def test_a_column_for_each_topic_and_class(field):
    record = {
        "text": "a",
        "topics": [0.25, 0.75],
        "probabilities": {"no": 0.1, "yes": 0.9},
        "test_scores": {"a": 1},
    }
    expected = {"topic_0": 0.25, "topic_1": 0.75, "probability_no": 0.1, "probability_yes": 0.9}
    assert flatten_all([record], field) == [{"text": "a", "test_scores": {"a": 1}} | expected]


def test_a_value_with_the_name_of_a_new_column_is_kept():
    with pytest.warns(UserWarning, match="original_term"):
        [row] = flatten_all([{"term": "spring", "bow": {"a": 1}}], "bow")
    assert row == {"original_term": "spring", "term": "a", "bow": 1}


@pytest.mark.parametrize(("field", "message"), [("hits", 'no "hits" field'), ("text", '"text": expected')])
def test_a_field_without_items_is_an_error(field, message):
    with pytest.raises(DataError, match=f"<data>:1: {message}"):
        flatten_all(["a"], field)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from(["a", "bb", "c"]), min_size=1), max_size=5))
def test_the_rows_hold_every_token_once(documents):
    rows = flatten_all(nlpcli.tokenize_texts([" ".join(words) for words in documents]), "tokens")
    expected = Counter((number, word) for number, words in enumerate(documents, 1) for word in words)
    assert Counter((row["id"], row["token"]) for row in rows) == expected


def test_the_option_flattens_the_prefixed_output_of_a_command():
    result = run_nlpcli("bow --as new --flatten bow --to csv", stdin="dog cat dog\n")
    assert sorted(result.out.splitlines()[1:]) == ["1,cat,1", "1,dog,2"]
    assert result.out.splitlines()[0] == "id,term,new_bow"
    assert "--flatten makes a table" in run_nlpcli("tokenize --flatten tokens --to text", code=2).err


def test_a_table_of_a_report_leaves_out_the_other_tables():
    rows = run_nlpcli("stats --flatten top_unigrams", stdin="dog cat dog\n").records
    assert [(row["top_unigram_ngram"], row["top_unigram_count"]) for row in rows] == [("dog", 2), ("cat", 1)]
    assert "top_bigrams" not in rows[0]
