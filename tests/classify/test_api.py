"""The public API gives what the commands give."""

import numpy as np
import pytest

import nlpcli
from tests.classify.helpers import TEST, TEST_PATH, TRAIN, TRAIN_PATH
from tests.running import MODELS, run_nlpcli


@pytest.fixture(scope="module")
def model():
    return nlpcli.train_classifier(TRAIN, algorithm="svm")


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("linear-train", {}),
        (
            "linear-train --algorithm logistic -C 2 --class-weights pos=2 --min-df 2 --seed 3 --stem english",
            {
                "algorithm": "logistic",
                "cost": 2,
                "class_weights": {"pos": 2},
                "min_df": np.int64(2),
                "seed": 3,
                "stem": "english",
            },
        ),
        ("nb-train --variant bernoulli --alpha 1", {"algorithm": "nb", "variant": "bernoulli", "alpha": 1}),
        ("nb-train --counts-only", {"algorithm": "nb", "counts_only": True}),
    ],
)
def test_training_equals_the_command(tmp_path, command, options):
    run_nlpcli(f"{command} -o", tmp_path / "expected.nlp", TRAIN_PATH)
    for data in (TRAIN, iter(TRAIN), TRAIN_PATH):
        nlpcli.train_classifier(data, **options).save(tmp_path / "actual.nlp")
        assert (tmp_path / "actual.nlp").read_bytes() == (tmp_path / "expected.nlp").read_bytes()


def test_apply_and_describe_equal_the_commands(model, tmp_path):
    path = tmp_path / "model.nlp"
    model.save(path)
    expected = run_nlpcli("classify --top 1 --threshold 0.8 --explain 2 --scores --as a -m", path, TEST_PATH)
    options = {"top": 1, "threshold": 0.8, "explain": 2, "scores": True, "prefix": "a"}
    assert list(model.apply(TEST, **options)) == expected.records
    assert list(nlpcli.load_model(path).apply(TEST_PATH, **options)) == expected.records
    assert model.describe() == run_nlpcli("info", path).record


def test_strings_are_texts(model):
    [record] = model.apply(["A lovely room."])
    assert (record["text"], record["prediction"]) == ("A lovely room.", "pos")
    assert list(model.apply([])) == []


def test_repr_shows_the_sizes(model):
    assert repr(model) == f"<LinearClassifier documents=120 classes=2 terms={len(model.terms)}>"
    assert repr(nlpcli.load_model(MODELS / "nb.nlp")).startswith("<NaiveBayes documents=")


def test_evaluation_equals_the_command(model, tmp_path):
    records = list(model.apply(TEST))
    scores = nlpcli.evaluate_records(records, "labels", plot=tmp_path / "confusion.svg")
    assert scores == run_nlpcli("eval labels", stdin=records).record
    assert "Accuracy" in (tmp_path / "confusion.svg").read_text()


def test_cross_validation_equals_the_command():
    expected = run_nlpcli("nb-train --folds 3 --seed 1", TRAIN_PATH).record
    options = {"algorithm": "nb", "folds": 3, "seed": 1}
    assert nlpcli.cross_validate_classifier(TRAIN, **options) == expected
    assert nlpcli.train_classifier(TRAIN, **options).validation_scores == expected


def test_merged_counts_equal_one_model():
    shards = [
        nlpcli.train_classifier(part, algorithm="nb", counts_only=True) for part in (TRAIN[:50], TRAIN[50:])
    ]
    expected = nlpcli.train_classifier(TRAIN, algorithm="nb")
    assert list(nlpcli.merge_models(shards).apply(TEST)) == list(expected.apply(TEST))


def test_class_values_take_labels_of_any_type():
    records = [{"text": "good", "stars": np.int64(1)}, {"text": "bad", "stars": 0}]
    model = nlpcli.train_classifier(
        records, algorithm="nb", label_field="stars", priors={0: 1, np.int64(1): 3}
    )
    [record] = model.apply(["unseen"])
    assert (record["prediction"], record["probabilities"]) == (1, pytest.approx({"0": 0.25, "1": 0.75}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "forest"}, "`algorithm`: expected one of"),
        ({"cost": "high"}, "`cost`: expected float"),
        ({"costs": 1}, "did you mean `cost`"),
        ({"variant": "bernoulli"}, '`variant` is for `algorithm="nb"`'),
        ({"counts_only": True}, '`counts_only` is for `algorithm="nb"`'),
        ({"epochs": 2}, "`epochs` is for the neural"),
        ({"class_weights": {"pos": float("nan")}}, "`class_weights`: expected"),
        ({"class_weights": {"spam": 2}}, "`class_weights` names spam"),
        ({"algorithm": "nb", "cost": 1}, "`cost` is for the linear"),
        ({"algorithm": "nb", "seed": 0}, "`seed` is for `folds`"),
        ({"algorithm": "nb", "priors": {"pos": 0, "neg": 0}}, "`priors` must"),
        ({"algorithm": "nb", "priors": {1: 1, "1": 2}}, "`priors` must"),
        ({"algorithm": "nb", "folds": 2, "counts_only": True}, "`counts_only` makes no model"),
        ({"algorithm": "cnn", "ngrams": 2}, "`ngrams` is for linear and naive Bayes"),
        ({"algorithm": "cnn", "folds": 2}, "`folds` is not for neural"),
    ],
)
def test_invalid_training_arguments_are_named(options, message):
    with pytest.raises(nlpcli.UsageError, match=message):
        nlpcli.train_classifier(TRAIN, **options)


@pytest.mark.parametrize("options", [{"top": 0}, {"threshold": 2}, {"explain": True}, {"device": "cpu"}])
def test_invalid_apply_arguments_are_named(model, options):
    with pytest.raises(nlpcli.UsageError, match=f"`{next(iter(options))}`"):
        model.apply(["A fine film."], **options)
