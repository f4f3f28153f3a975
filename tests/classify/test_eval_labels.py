import warnings
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics

from nlpcli.errors import DataError, NlpcliWarning
from nlpcli.metrics.labels import compute_wilson_interval, report, tally
from tests.classify.helpers import split_batches
from tests.running import run_nlpcli


def compute_scores(records, size=2, **fields):
    return report(tally(batch, **fields) for batch in split_batches(records, size))


def make_records(*pairs):
    return [{"label": gold, "prediction": predicted} for gold, predicted in pairs]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abd")), max_size=20))
def test_equals_scikit_learn(extra_pairs):
    golds, predictions = zip(("a", "a"), ("b", "a"), *extra_pairs, strict=True)
    scores = compute_scores(make_records(*zip(golds, predictions, strict=True)))
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(golds, predictions))
    for average, actual in scores["averages"].items():
        expected = metrics.precision_recall_fscore_support(
            golds, predictions, average=average, zero_division=0
        )
        assert list(actual.values()) == pytest.approx(expected[:3])
    assert scores["f1"] == scores["averages"]["macro"]["f1"]
    by_class = zip(
        *metrics.precision_recall_fscore_support(golds, predictions, average=None, zero_division=0),
        strict=True,
    )
    assert [list(row.values()) for row in scores["classes"].values()] == list(map(pytest.approx, by_class))
    confusion = [list(row.values()) for row in scores["confusion"].values()]
    assert confusion == metrics.confusion_matrix(golds, predictions).tolist()


@pytest.mark.parametrize(("correct_count", "n"), [(0, 1), (1, 1), (3, 10), (0, 50), (50, 50), (900, 1000)])
def test_the_interval_is_wilsons(correct_count, n):
    assert compute_wilson_interval(correct_count, n) == pytest.approx(
        tuple(binomtest(correct_count, n).proportion_ci(method="wilson"))
    )


def test_log_loss_equals_scikit_learn_for_any_batch_size():
    probabilities, golds = [0.9, 0.3, 1.0, 0.123, 0.5], [1, 0, 0, 1, 1]
    records = [
        {"label": gold, "nb_prediction": "1", "nb_probabilities": {"0": 1 - probability, "1": probability}}
        for probability, gold in zip(probabilities, golds, strict=True)
    ]
    [loss] = {compute_scores(records, size, predicted="nb_prediction")["log_loss"] for size in (1, 2, 5)}
    assert loss == pytest.approx(metrics.log_loss(golds, probabilities))


def test_log_loss_is_not_guessed_after_top():
    records = [{"label": label, "prediction": "a", "probabilities": {"a": 0.7}} for label in "ab"]
    with pytest.warns(NlpcliWarning, match="`top`"):
        assert "log_loss" not in compute_scores(records)


def test_a_class_that_the_model_lacks_has_probability_zero():
    records = [{"label": label, "prediction": "a", "probabilities": {"a": 0.7, "b": 0.3}} for label in "ac"]
    with warnings.catch_warnings(action="error"):
        assert compute_scores(records)["log_loss"] == pytest.approx((0.356675 + 36.043653) / 2)


def test_abstentions_are_wrong_and_are_reported():
    scores = compute_scores(make_records(("a", "a"), ("a", None), ("b", "a"), ("b", "b")))
    assert (scores["accuracy"], scores["coverage"], scores["answered_accuracy"]) == (0.5, 0.75, 2 / 3)
    assert scores["classes"]["a"] == {"precision": 0.5, "recall": 0.5, "f1": 0.5, "support": 2}
    assert compute_scores(make_records(("a", None)))["coverage"] == 0


def test_labels_compare_as_strings_and_numbers_sort_by_value():
    scores = compute_scores(make_records((10, "10"), ("9", 9), (True, "true")))
    assert (scores["accuracy"], list(scores["classes"])) == (1, ["9", "10", "true"])


@pytest.mark.parametrize(
    ("records", "message"), [([], "no records"), (make_records(("pos", 1), ("neg", 0)), "in common")]
)
def test_empty_or_disjoint_labels_are_rejected(records, message):
    with pytest.raises(DataError, match=message):
        compute_scores(records)


def test_the_table_and_the_plot_show_the_confusion_matrix(tmp_path):
    records = make_records(("<b>", "<b>"), ("<b>", "$x$"), ("$x$", "$x$"), ("$x$", "$x$"))
    table = run_nlpcli("eval labels --to table --plot", tmp_path / "c.svg", stdin=records).out
    assert [line.split() for line in table.splitlines()[-2:]] == [["$x$", "2", "0"], ["<b>", "1", "1"]]
    texts = [node.text for node in ElementTree.parse(tmp_path / "c.svg").iter() if node.tag.endswith("text")]
    assert {"<b>", "$x$", "2", "Accuracy 75.0%"} <= set(texts)


@pytest.mark.parametrize(
    ("count", "last"), [(20, ["20", "class-19", *"0" * 19, "1"]), (101, ["class-99"] * 2 + ["1"])]
)
def test_the_table_stays_narrow_with_many_classes(count, last):
    names = [f"class-{index:02}" for index in range(count)]
    lines = run_nlpcli(
        "eval labels --to table", stdin=make_records(*zip(names, names, strict=True))
    ).out.splitlines()
    assert max(map(len, lines)) < 110
    assert last in [line.split() for line in lines[-count:]]
