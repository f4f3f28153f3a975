"""Labels that are numbers: equal ones are one class, and continuous ones are no classes."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.classify.classes import Classes
from nlpcli.errors import DataError
from nlpcli.metrics.labels import report, tally
from nlpcli.records import Batch
from nlpcli.records.labels import normalize_label
from tests.classify.helpers import fit_bayes, fit_linear, predict_matrix, predict_records
from tests.running import run_nlpcli

TEXTS = ["good fine", "bad dull", "good", "dull", "fine good good", "bad"]


def make_records(labels):
    return [{"text": TEXTS[index % len(TEXTS)], "label": label} for index, label in enumerate(labels)]


@given(st.integers(-(10**15), 10**15))
def test_an_integer_has_one_key_in_every_form(value):
    forms = [value, float(value), str(value), f"{value}.0", f"{value}.00"]
    assert set(map(normalize_label, forms)) == {str(value)}


@pytest.mark.parametrize("labels", [("1.10", "1.1"), ("01", "1"), ("1e1", "10"), (True, 1), ("v1.0", "v1")])
def test_codes_that_only_look_equal_stay_apart(labels):
    assert len(Classes(labels).sort_classes()[0]) == 2


@pytest.mark.parametrize("train", [fit_bayes, fit_linear])
@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize("labels", [[1.0, 0, 1, 0.0, 1, 0], ["1.0", "0", "1", "0.0", "1", "0"]])
def test_equal_labels_train_the_model_of_uniform_labels(train, size, labels):
    model = train(make_records(labels), size=size)
    assert model.classes.names == ["0", "1"]
    assert predict_matrix(model, TEXTS) == pytest.approx(
        predict_matrix(train(make_records([1, 0] * 3)), TEXTS)
    )


def test_uniform_float_labels_keep_their_form_and_match_integers():
    model = fit_bayes(make_records([1.0, 0.0] * 3), priors={"1": 3, "0": 1})
    assert model.priors.tolist() == [0.25, 0.75]
    [record] = predict_records(model, [{"text": "good", "label": 1}])
    assert list(record["probabilities"]) == ["0.0", "1.0"]
    scores = report([tally(Batch.of([record]))])
    assert (scores["accuracy"], list(scores["classes"])) == (1, ["1"])
    assert scores["log_loss"] == pytest.approx(-math.log(record["probabilities"]["1.0"]))


def test_evaluation_merges_equal_labels():
    records = [{"label": gold, "prediction": 1} for gold in (1.0, 0, 1, "1.0")]
    assert report([tally(Batch.of(records))])["confusion"] == {"0": {"0": 0, "1": 1}, "1": {"0": 0, "1": 3}}


def test_a_stored_model_keeps_a_class_for_each_form(tmp_path):
    model = tmp_path / "model.jsonl"
    model.write_text(
        '{"nlpcli_model": "nb"}\n{"table": "classes", "label": 1}\n{"table": "classes", "label": 1.0}\n'
        '{"table": "terms", "term": "good", "probabilities": {"1": 0.25, "1.0": 0.75}}\n'
    )
    probabilities = run_nlpcli("classify -m", model, stdin="good").record["probabilities"]
    assert probabilities == pytest.approx({"1": 0.25, "1.0": 0.75})


def test_shards_with_different_forms_merge_into_one_class(tmp_path):
    for name, labels in {"a": [1.0, 0.0], "b": [1, 0]}.items():
        run_nlpcli("nb-train --counts-only -o", tmp_path / f"{name}.nlp", stdin=make_records(labels))
    rows = run_nlpcli("merge", tmp_path / "a.nlp", tmp_path / "b.nlp").records
    assert {row["term"]: row["counts"] for row in rows if "term" in row}["good"] == {"1": 2}


@pytest.mark.parametrize(
    "labels",
    [
        [index / 2 for index in range(21)],
        [index / 10 for index in range(11)],
        [0, 0.33, 0.67, 0.7, 1],
        [float(index * index) for index in range(200)],
    ],
)
def test_rating_scales_and_integers_are_classes(labels):
    assert Classes(labels).sort_classes()[0].labels == labels


@pytest.mark.parametrize(
    "labels",
    [[index**0.5 for index in range(12)], [*(f"{index / 100}" for index in range(100)), "NA"]],
)
def test_continuous_labels_are_rejected(labels):
    with pytest.raises(DataError, match="continuous value"):
        Classes(labels).sort_classes()


@pytest.mark.parametrize("trainer", ["nb-train", "nb-train --folds 2", "linear-train"])
def test_trainers_reject_continuous_labels(trainer, tmp_path):
    records = make_records(index % 189 / 100 for index in range(600))
    error = run_nlpcli(f"{trainer} -o", tmp_path / "model.nlp", stdin=records, code=1).err
    assert "189 different numbers from 0 to 1.88" in error
    assert not list(tmp_path.iterdir())
