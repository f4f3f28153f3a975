"""`eval --compare`: the paired bootstrap."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nlpcli import evaluate_records
from nlpcli.errors import DataError, UsageError
from tests.running import encode_jsonl, run_nlpcli, run_with_workers

pytestmark = pytest.mark.filterwarnings("ignore:.*fewer than 30")


def build_records(both, only_a, only_b, neither):
    outcomes = ["xx"] * both + ["xy"] * only_a + ["yx"] * only_b + ["yy"] * neither
    return [{"label": "x", "a_prediction": a, "b_prediction": b} for a, b in outcomes]


def assert_scores_equal_single_evaluations(records, measure, field, **options):
    result = evaluate_records(records, measure, compare=("a", "b"), samples=100, **options)
    for system in "ab":
        expected = evaluate_records(records, measure, predicted=f"{system}_{field}", **options)
        for name, scores in result["measures"].items():
            assert scores[f"score_{system}"] == pytest.approx(expected[name])
    return result


def test_the_p_value_and_interval_agree_with_the_normal_approximation():
    result = evaluate_records(build_records(2000, 540, 460, 1000), "labels", compare=("a", "b"), samples=4000)
    standard_error = np.sqrt((0.25 - 0.02**2) / 4000)
    assert result["difference"] == pytest.approx(0.02)
    # Two-sided, for z = 2.53.
    assert result["p_value"] == pytest.approx(0.0114, abs=0.005)
    assert result["difference_low"] == pytest.approx(0.02 - 1.96 * standard_error, abs=0.001)
    assert result["difference_high"] == pytest.approx(0.02 + 1.96 * standard_error, abs=0.001)


def test_identical_systems_have_p_value_one():
    result = evaluate_records(build_records(30, 0, 0, 10), "labels", compare=("a", "b_prediction"))
    assert (result["difference_low"], result["difference_high"], result["p_value"]) == (0, 0, 1)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.tuples(*[st.lists(st.sampled_from("xyz"))] * 3), max_size=8))
def test_scores_of_lists_equal_those_of_each_system(rows):
    records = [
        {"label": gold, "a_prediction": a, "b_prediction": b} for gold, a, b in [*rows, ("x", ["x"], "x")]
    ]
    records.append({"label": ["y"], "a_prediction": None, "b_prediction": []})
    assert assert_scores_equal_single_evaluations(records, "labels", "prediction")["measure"] == "micro_f1"


def test_scores_of_single_labels_equal_those_of_each_system():
    assert_scores_equal_single_evaluations(build_records(9, 5, 2, 3), "labels", "prediction")


def test_tags_are_compared_by_span_f1():
    rows = [("B-X I-X O", "B-X I-X O", "B-X O O"), ("O B-Y", "B-Y B-Y", "O B-Y"), ("B-X", "B-X", "O")]
    records = [{"gold_tags": gold.split(), "a_tags": a.split(), "b_tags": b.split()} for gold, a, b in rows]
    result = assert_scores_equal_single_evaluations(records, "tags", "tags")
    assert (result["measure"], result["score_a"]) == ("f1", pytest.approx(6 / 7))


def test_translations_are_compared_by_bleu():
    pytest.importorskip("sacrebleu")
    rows = [
        ("the cat sat on the mat", "the cat sat on a mat", "a cat is on the mat"),
        (["he reads a long book", "he is reading"], "he reads a long book", "he reads a long letter today"),
    ]
    records = [{"target": gold, "a_translation": a, "b_translation": b} for gold, a, b in rows]
    assert assert_scores_equal_single_evaluations(records, "translation", "translation")["measure"] == "bleu"


def test_rankings_are_compared_by_map():
    def build_hits(ids):
        return [{"id": name, "score": -rank} for rank, name in enumerate(ids)]

    rows = [("x", "xyz", "yxz"), ("z", "yzx", "yxz")]
    records = [{"relevant": [gold], "a_hits": build_hits(a), "b_hits": build_hits(b)} for gold, a, b in rows]
    result = assert_scores_equal_single_evaluations(records, "ranking", "hits", gold="relevant")
    assert (result["measure"], result["score_a"]) == ("map", 0.75)


def test_the_option_is_accepted_before_and_after_the_measure():
    stdin = encode_jsonl(build_records(20, 9, 4, 7))
    expected = run_nlpcli("eval --compare a b labels", stdin=stdin).record
    assert run_with_workers("eval labels --compare a b", stdin=stdin).record == expected
    assert "two systems and then a measure" in run_nlpcli("eval --compare a labels", code=2).err


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"compare": ("a", "c")}, DataError, '"c_prediction"'),
        ({"compare": ("a", "a")}, UsageError, "twice"),
        ({"compare": ("a", "b"), "predicted": "a_prediction"}, UsageError, "`predicted`"),
        ({"seed": 0}, UsageError, "`seed` is for `compare`"),
    ],
)
def test_invalid_arguments_are_rejected(options, error, message):
    with pytest.raises(error, match=message):
        evaluate_records(build_records(1, 1, 1, 1), "labels", **options)
