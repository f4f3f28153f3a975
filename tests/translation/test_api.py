"""The public functions for word alignment equal the commands."""

import json

import pytest

import nlpcli
from nlpcli.errors import DataError, UsageError
from tests.running import MODELS, SAMPLES, run_nlpcli

PARALLEL = SAMPLES / "parallel.jsonl"
RECORDS = [json.loads(line) for line in PARALLEL.read_text().splitlines()]
PAIRS = [(record["source"], record["target"]) for record in RECORDS]
FIXTURE = MODELS / "aligner.nlp"


def test_train_aligner_equals_command(tmp_path):
    expected = run_nlpcli("align-train --lower --iterations 2", PARALLEL).stdout
    paths = [tmp_path / "source.txt", tmp_path / "target.txt"]
    for path, lines in zip(paths, zip(*PAIRS, strict=True), strict=True):
        path.write_text("\n".join(lines))
    for data in (PAIRS, iter(PAIRS), map(" ||| ".join, PAIRS), RECORDS, PARALLEL, paths):
        nlpcli.train_aligner(data, lower=True, iterations=2).save(tmp_path / "model.jsonl")
        assert (tmp_path / "model.jsonl").read_bytes() == expected


def test_saved_model_gives_same_links_and_description(tmp_path):
    model = nlpcli.train_aligner(PAIRS, iterations=2)
    model.save(tmp_path / "model.nlp")
    assert list(nlpcli.load_model(tmp_path / "model.nlp").apply(PAIRS)) == list(model.apply(PAIRS))
    assert model.describe().items() <= run_nlpcli("info", tmp_path / "model.nlp").record.items()
    assert repr(model).startswith("<Aligner algorithm='hmm' source_words=")


def test_apply_and_evaluate_equal_commands():
    expected = run_nlpcli("align --symmetrize union -m", FIXTURE, PARALLEL).records
    assert list(nlpcli.load_model(FIXTURE).apply(RECORDS, symmetrize="union")) == expected
    assert nlpcli.evaluate_records(expected, "links") == run_nlpcli("eval links", stdin=expected).record


def test_apply_accepts_pairs_of_texts_or_token_lists():
    pairs = [("the cat", "le chat"), (["the", "cat"], ["le", "chat"])]
    records = list(nlpcli.load_model(FIXTURE).apply(pairs, source_field="en", target_field="fr"))
    tokens = {"en_tokens": ["the", "cat"], "fr_tokens": ["le", "chat"], "links": "0-0 1-1"}
    assert records == [{"id": 1, "en": "the cat", "fr": "le chat", **tokens}, {"id": 2, **tokens}]


@pytest.mark.parametrize("item", ["the cat", ("a", "b", "c")])
def test_item_that_is_not_a_pair_is_rejected(item):
    with pytest.raises(DataError, match="item 2 of `data` is not a sentence pair"):
        nlpcli.train_aligner([("a", "b"), item])


@pytest.mark.parametrize(
    "arguments", [{"algorithm": "ibm9"}, {"iterations": 0}, {"prior": 0}, {"source_field": "target"}]
)
def test_invalid_training_argument_error_names_parameter(arguments):
    with pytest.raises(UsageError, match=f"`{next(iter(arguments))}`"):
        nlpcli.train_aligner(PAIRS, **arguments)


@pytest.mark.parametrize("arguments", [{"threshold": 1}, {"threshold": 0.5, "symmetrize": "union"}])
def test_invalid_threshold_is_rejected(arguments):
    with pytest.raises(UsageError, match="`threshold`"):
        nlpcli.load_model(FIXTURE).apply(PAIRS, **arguments)
