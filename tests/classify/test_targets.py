"""Lists of labels and numbers as targets: training, prediction and scoring."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nlpcli import cross_validate_classifier, evaluate_records, load_model, read_records, train_classifier
from nlpcli.classify.multilabel_training import fit_sigmoids, tune_threshold
from nlpcli.classify.solver import fit_ridge_path
from nlpcli.errors import DataError, UsageError
from nlpcli.numeric.csr import CsrMatrix
from tests.running import MODELS, SAMPLES, run_nlpcli

RATED = SAMPLES / "reviews-rated.jsonl"
TEXT = "A dirty room and rude staff"


def generate_records(count, seed):
    """Each of three words is a label, and adds its effect to a number."""
    random = np.random.default_rng(seed)
    records = []
    for mask in random.random((count, 3)) < 0.4:
        words = np.array(["red", "green", "blue"])[mask].tolist()
        noise = [f"w{index}" for index in random.integers(0, 30, 6)]
        number = 100 + mask @ [5, -3, 1] + random.normal(0, 0.5)
        records.append({"text": " ".join(noise + words), "label": words, "number": float(number)})
    return records


def test_regression_scores_equal_those_of_scikit_learn_and_scipy():
    pairs = zip([3, -0.5, 2, 7, 2], ["2.5", 0, 2, 8, 4], strict=True)
    scores = evaluate_records([{"label": gold, "prediction": value} for gold, value in pairs], "regression")
    assert scores == pytest.approx(
        {
            "n": 5.0,
            "r2": 0.81543624,
            "rmse": 1.04880885,
            "mae": 0.8,
            "mean_error": 0.6,
            "pearson": 0.94756936,
            "spearman": 0.82078268,
        }
    )


def test_undefined_regression_scores_are_null():
    with pytest.warns(match="all equal"):
        scores = evaluate_records([{"label": 0.1, "prediction": value} for value in (1, 2, 3)], "regression")
    assert (scores["r2"], scores["pearson"], scores["spearman"]) == (None, None, None)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(*[st.lists(st.sampled_from("abcd"))] * 2), max_size=10))
def test_list_scores_equal_those_of_indicator_matrices(pairs):
    pairs = [*pairs, (["a"], ["a"])]
    scores = evaluate_records([{"label": gold, "prediction": labels} for gold, labels in pairs], "labels")
    gold, predicted = (
        np.array([[name in pair[side] for name in "abcd"] for pair in pairs]) for side in (0, 1)
    )
    matches, totals = (gold & predicted).sum(axis=0), gold.sum(axis=0) + predicted.sum(axis=0)
    assert scores["micro_f1"] == pytest.approx(2 * matches.sum() / totals.sum())
    assert scores["macro_f1"] == pytest.approx(np.mean(2 * matches[totals > 0] / totals[totals > 0]))
    assert scores["accuracy"] == pytest.approx((gold == predicted).all(axis=1).mean())


def test_the_ridge_solver_equals_the_normal_equations():
    random = np.random.default_rng(0)
    matrix, targets = random.normal(0, 0.4, (40, 6)), random.normal(size=40)
    design = np.column_stack([matrix, np.ones(40)])
    documents = CsrMatrix.from_dense(matrix.astype(np.float32))
    path = fit_ridge_path(documents, targets, np.arange(40), [0.25, 4], 6, random)
    for cost, (weights, bias, converged) in zip([0.25, 4], path, strict=True):
        expected = np.linalg.solve(design.T @ design + np.eye(7) / (2 * cost), design.T @ targets)
        assert converged and [*weights, bias] == pytest.approx(expected, abs=0.02)


def test_calibration_recovers_planted_parameters():
    random = np.random.default_rng(0)
    margins = random.normal(size=(8000, 3))
    is_gold = random.random(margins.shape) < 1 / (1 + np.exp(-2 * margins - [-1, 0, 1.5]))
    scale, offsets = fit_sigmoids(margins, is_gold)
    assert [scale, *offsets] == pytest.approx([2, -1, 0, 1.5], abs=0.1)


def test_the_threshold_maximizes_micro_f1():
    probabilities = np.array([[0.9, 0.27], [0.22, 0.1]])
    is_gold = np.array([[True, True], [False, False]])
    assert tune_threshold(np.log(probabilities / (1 - probabilities)), is_gold, allow_empty=True) == 0.25


@pytest.mark.parametrize("algorithm", ["nbsvm", "svm", "logistic"])
def test_planted_lists_are_predicted(algorithm):
    model = train_classifier(generate_records(300, 0), algorithm=algorithm)
    records = list(model.apply(generate_records(100, 1)))
    assert evaluate_records(records, "labels")["micro_f1"] > 0.97
    assert [] in [record["prediction"] for record in records]
    assert len(next(model.apply(["red"], threshold=0))["prediction"]) == 3


def test_planted_numbers_are_predicted_within_their_intervals():
    model = train_classifier(generate_records(400, 0), task="regress", label_field="number", ngrams=1)
    records = list(model.apply(generate_records(300, 1)))
    assert evaluate_records(records, "regression", gold="number")["r2"] > 0.9
    low, high = np.array([record["prediction_interval"] for record in records]).T
    numbers = np.array([record["number"] for record in records])
    assert np.mean((low <= numbers) & (numbers <= high)) == pytest.approx(0.95, abs=0.04)
    assert [terms[0] for terms in model.describe()["telling"].values()] == ["red", "green"]


def test_a_linear_function_of_vectors_is_recovered():
    vectors = np.random.default_rng(0).normal(50, 3, (200, 2))
    records = [{"vector": vector, "label": 2 * vector[0] - vector[1] + 7} for vector in vectors.tolist()]
    [record] = train_classifier(records, task="regress").apply([{"vector": [55, 48]}])
    assert record["prediction"] == pytest.approx(69, abs=0.2)


def test_cross_validation_scores_lists_and_numbers():
    records = generate_records(150, 0)
    assert cross_validate_classifier(records, folds=2, ngrams=1)["micro_f1"] > 0.9
    assert (
        cross_validate_classifier(records, folds=2, ngrams=1, task="regress", label_field="number")["r2"]
        > 0.7
    )


@pytest.mark.parametrize("options", [{"label_field": "aspects"}, {"label_field": "stars", "task": "regress"}])
def test_csv_cells_give_the_same_model(options, tmp_path):
    records, path = list(read_records(RATED)), tmp_path / "rated.csv"
    expected = next(train_classifier(RATED, **options).apply([TEXT]))
    for format_list in (repr, lambda labels: repr(labels).replace("'", '""')):
        rows = [f'"{row["text"]}",{row["stars"]},"{format_list(row["aspects"])}"' for row in records]
        path.write_text("\n".join(["text,stars,aspects", *rows]))
        assert next(train_classifier(path, **options).apply([TEXT])) == expected


def test_single_labels_and_repetitions_are_lists_too():
    records = [
        {"text": "a b", "label": [1, "1.0", "x"]},
        {"text": "a", "label": 1},
        {"text": "c", "label": "[none]"},
    ]
    model = train_classifier(records)
    assert dict(zip(model.classes.names, model.document_counts, strict=True)) == {"1": 2, "[none]": 1, "x": 1}


@pytest.mark.parametrize(
    "value", ["null", '""', '"NA"', '"nan"', '"3,5"', "true", "[1]", "1e300", '1}\n{"text": "c"']
)
def test_an_invalid_number_is_reported_with_its_line(value, tmp_path):
    path = tmp_path / "numbers.jsonl"
    path.write_text(f'{{"text": "a", "label": 1}}\n{{"text": "b", "label": {value}}}\n')
    with pytest.raises(DataError, match=rf'numbers.jsonl:{2 + value.count("\n")}: .*"label"'):
        train_classifier(path, task="regress")


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([[], []], {}, "every list of labels is empty"),
        ([["a"], ["b", ""]], {}, "an empty label"),
        ([["a"], ["b"]], {"class_weights": "balanced"}, "is for single labels"),
        ([2, 2], {"task": "regress"}, "two different numbers"),
        ([1, 2], {"task": "regress", "algorithm": "svm"}, "`algorithm` is for classes"),
    ],
)
def test_unusable_targets_and_options_are_rejected(labels, options, message):
    with pytest.raises((DataError, UsageError), match=message):
        train_classifier([{"text": "a", "label": label} for label in labels], **options)


@pytest.mark.parametrize("suffix", [".nlp", ".jsonl"])
def test_stored_models_keep_their_predictions(suffix):
    regressor, classifier = (
        load_model(MODELS / f"linear-{name}{suffix}") for name in ("regression", "multilabel")
    )
    assert [record["prediction"] for record in regressor.apply([TEXT, "zzz"])] == pytest.approx(
        [1.95285, 3.15]
    )
    assert next(classifier.apply([TEXT]))["prediction"] == ["room", "staff"]
    assert "original_prediction" not in next(classifier.apply(regressor.apply(classifier.apply([TEXT]))))
    with pytest.raises(UsageError, match="predicts a number"):
        regressor.apply([TEXT], threshold=0.5)


def test_the_commands_write_lists_and_numbers_as_text():
    assert (
        run_nlpcli("classify --to text -m", MODELS / "linear-multilabel.nlp", stdin=TEXT).out
        == "room\tstaff\n"
    )
    assert run_nlpcli("classify --to text -m", MODELS / "linear-regression.nlp", stdin="zzz").out == "3.15\n"
    assert "3.15" in run_nlpcli("classify --to table -m", MODELS / "linear-regression.nlp", stdin="zzz").out


def test_the_error_for_continuous_labels_names_the_task():
    rows = "".join(f"a,{index**0.5}\n" for index in range(30))
    assert (
        "linear-train --task regress"
        in run_nlpcli("nb-train --from csv", stdin=f"text,label\n{rows}", code=1).err
    )
