"""How a record's fields are sliced when it is split into sentences."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.errors import collect_warnings
from nlpcli.records import Batch, schema
from nlpcli.text.prep import TextOptions
from nlpcli.text.sentences import read_sentences, split_texts
from nlpcli.text.tokenizing import tokenize
from tests.running import MODELS, run_nlpcli

words = st.sampled_from(["cats", "the", "don't", "happy", "İyi", "well-known", "(so)", "the educated cat"])
documents = st.lists(
    st.lists(words, max_size=4).map(lambda selected: " ".join(["We saw", *selected]) + "!"), max_size=4
)
steps = st.sampled_from([{}, {"lower": True}, {"stem": "english"}, {"stopwords": "english"}])


def split_record(record, field="text"):
    with collect_warnings():
        return split_texts(Batch.of([record]), field).records()


@given(documents, steps, st.sampled_from(["", "p_"]))
def test_slices_equal_the_tokens_and_spans_of_each_sentence(texts, step, prefix):
    def tokenize_text(text):
        return tokenize(Batch([{"text": text}], prefix), TextOptions(**step), spans=True).records()[0]

    document = tokenize_text(" ".join(texts))
    document[prefix + "tags"] = [token.upper() for token in document[prefix + "tokens"]]
    for record, text in zip(split_record(document), texts or [""], strict=True):
        expected = tokenize_text(text)
        assert {name: record[name] for name in expected} == expected
        assert record[prefix + "tags"] == [token.upper() for token in expected[prefix + "tokens"]]


@given(documents, st.lists(words | st.text(max_size=3), max_size=12))
def test_any_tokens_of_the_user_are_all_kept_in_order(texts, tokens):
    tags = list(range(len(tokens)))
    records = split_record({"text": " ".join(texts), "gold_tokens": tokens, "gold_tags": tags})
    assert [token for record in records for token in record["gold_tokens"]] == tokens
    assert [tag for record in records for tag in record["gold_tags"]] == tags


def test_tokens_that_are_not_verbatim_stay_with_their_sentence():
    tokens = ["``", "Go", "-LRB-", "now", "-RRB-", "!", "''", "``", "No", ".", "''"]
    records = split_record({"text": '"Go (now)!" "No."', "tokens": tokens})
    assert [record["tokens"] for record in records] == [tokens[:7], tokens[7:]]


def test_a_tagged_document_is_sliced_in_linear_size():
    text = "Ann met Zorblat. " * 1000
    tagged = run_nlpcli("tag --confidence", stdin=[{"text": text}]).stdout
    result = run_nlpcli(
        "tokenize --sentences", stdin=run_nlpcli("tag --as u -m en-upos", stdin=tagged).stdout
    )
    assert (len(result.records), result.err) == (1000, "")
    assert len(result.stdout) < 400_000
    for record in result.records:
        assert (record["tags"], record["unknown"]) == (["NNP", "VBD", "NNP", "."], [2])
        assert len(record["confidence"]) == len(record["u_tags"]) == 4


def test_a_model_splits_the_prefixed_tokens_that_it_made():
    batch = Batch([{"text": "A b. C d."}], "p_")
    assert [record["p_tokens"] for record in read_sentences(batch).split_records().batch.records()] == [
        ["A", "b", "."],
        ["C", "d", "."],
    ]


@pytest.mark.parametrize(
    "command",
    ["embed -m vectors.jsonl", "classify -m nb.jsonl --as nb", "ngram-score -m ngram.jsonl", "tfidf"],
)
def test_derived_fields_are_dropped(command):
    document = run_nlpcli(command, stdin=[{"text": "Owls hunt. Cats nap."}], cwd=MODELS).record
    assert list(map(set, split_record(document))) == [{"text", "sentence", "offset"}] * 2


def test_the_metadata_of_the_user_is_copied_to_every_sentence():
    metadata = {
        "id": 1,
        "file": "a",
        "tags": ["billing"],
        "prediction": "x",
        "title_tokens": ["Owls", "Cats"],
    }
    records = split_record({"text": "Owls hunt. Cats nap.", "sentence": "mine", "topics": [1.0], **metadata})
    moved = {"original_sentence": "mine", "original_topics": [1.0]}
    assert records[1] == {"text": "Cats nap.", "sentence": 1, "offset": 11, **metadata, **moved}


@pytest.mark.parametrize("value", [[1, 4], [41, 43]])
@pytest.mark.parametrize("name", ["unknown", "original_unknown"])
def test_user_numbers_are_not_read_as_token_indices(name, value):
    batch = read_sentences(Batch([{"text": "Owls hunt. Cats nap.", name: value}])).split_records().batch
    assert batch.get_column(name, list[int]) == [value, value]


def test_nested_and_joined_fields_are_sliced():
    records = split_record(
        {"title": "Owls", "meta": {"body": "They hunt. We nap.", "n": 1}}, ("title", "meta.body")
    )
    assert [(record["title"], record["meta"], record["offset"]) for record in records] == [
        ("Owls", {"body": "", "n": 1}, 0),
        ("", {"body": "They hunt.", "n": 1}, 6),
        ("", {"body": "We nap.", "n": 1}, 17),
    ]


class Entity(msgspec.Struct):
    start: int
    end: int


def test_new_annotation_layer_needs_only_a_schema_entry(monkeypatch):
    for field in (
        schema.Field("layer1", list[int], "heads", "token", "token"),
        schema.Field("layer2", list[Entity], "entities", "span", "code point"),
        schema.Field("layer3", list[list[tuple[int, int]]], "clusters", "span", "token"),
    ):
        monkeypatch.setitem(schema.FIELDS, field.name, field)
    document = {
        "text": "Ann ran. She fell.",
        "tokens": ["Ann", "ran", ".", "She", "fell", "."],
        "layer1": [2, 0, 2, 5, 0, 5],
        "layer2": [{"label": "PER", "start": 9, "end": 12}],
        "layer3": [[[0, 1], [3, 4]]],
    }
    assert [[record[f"layer{index}"] for index in (1, 2, 3)] for record in split_record(document)] == [
        [[2, 0, 2], [], [[[0, 1]]]],
        [[2, 0, 2], [{"label": "PER", "start": 0, "end": 3}], [[[0, 1]]]],
    ]
