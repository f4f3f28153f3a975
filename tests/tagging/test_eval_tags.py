import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.errors import DataError
from nlpcli.metrics.tags import build_report, count_batch, count_tags
from nlpcli.records import Batch
from nlpcli.records.span_tags import find_spans
from tests.running import run_nlpcli


def score_lines(gold, predicted, unknown=None):
    return build_report(
        [count_tags([line.split() for line in gold], [line.split() for line in predicted], unknown)]
    )


def test_scores_match_a_hand_computed_example():
    actual = score_lines(["DT NN VB NN", "NN", ""], ["DT VB VB JJ", "NN", ""], [[1, 2], [0], []])
    assert (actual["n"], actual["accuracy"], actual["exact"]) == (5, 3 / 5, 1 / 2)
    assert (actual["unknown_n"], actual["unknown_accuracy"], actual["known_accuracy"]) == (3, 2 / 3, 1 / 2)
    assert actual["by_tag"]["VB"] == {"n": 1, "accuracy": 1, "precision": 0.5, "recall": 1, "f1": 2 / 3}
    assert actual["confusions"] == [{"gold": "NN", "predicted": tag, "n": 1} for tag in ("JJ", "VB")]
    assert "f1" not in actual


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ("B-X I-X B-X O", {("X", 0, 2), ("X", 2, 3)}),
        ("I-X I-Y O I-Y", {("X", 0, 1), ("Y", 1, 2), ("Y", 3, 4)}),
        ("B-X E-X S-X I-X E-X E-X", {("X", 0, 2), ("X", 2, 3), ("X", 3, 5), ("X", 5, 6)}),
        ("B-X L-X U-A-B", {("X", 0, 2), ("A-B", 2, 3)}),
        ("B I O B", {("", 0, 2), ("", 3, 4)}),
    ],
)
def test_spans_in_each_scheme(tags, expected):
    assert find_spans(tags.split()) == expected


def find_reference_spans(tags):
    """A span is a maximal run of one type in which only the first tag may be a B."""
    tags = ["O", *tags, "O"]
    return {
        (tags[first][2:], first - 1, end - 1)
        for first in range(1, len(tags) - 1)
        for end in range(first + 1, len(tags))
        if tags[first] != "O"
        and (tags[first][0] == "B" or tags[first - 1][2:] != tags[first][2:])
        and set(tags[first + 1 : end]) <= {"I" + tags[first][1:]}
        and tags[end] != "I" + tags[first][1:]
    }


bio = st.sampled_from(["O", "B-X", "I-X", "B-Y", "I-Y"])


@given(st.lists(st.lists(st.tuples(bio, bio), max_size=8), max_size=4))
def test_span_f1_follows_the_definition(sentences):
    sentences.append([("B-X", "B-X")])
    sides = [[[pair[side] for pair in sentence] for sentence in sentences] for side in (0, 1)]
    gold, predicted = (
        {(index, span) for index, tags in enumerate(side) for span in find_reference_spans(tags)}
        for side in sides
    )
    actual = build_report([count_tags([one], [other]) for one, other in zip(*sides, strict=True)])
    assert actual["precision"] == len(gold & predicted) / len(predicted)
    assert actual["f1"] == 2 * len(gold & predicted) / (len(gold) + len(predicted))


@given(st.lists(st.tuples(st.sampled_from(["NN", "VB", "JJ"]), st.sampled_from("0123")), min_size=1))
def test_v_measure_equals_scikit_learns(pairs):
    from sklearn.metrics import v_measure_score

    gold, states = map(list, zip(*pairs, strict=True))
    assert build_report([count_tags([gold], [states])])["v_measure"] == pytest.approx(
        v_measure_score(gold, states)
    )


def test_states_get_many_to_one_accuracy_only():
    actual = score_lines(["NN NN VB VB NN"], ["S0 S0 S0 S1 S2"])
    assert (actual["many_to_one"], actual["states"]) == (4 / 5, {"S0": "NN", "S1": "VB", "S2": "NN"})
    assert "accuracy" not in actual


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"gold_tags": ["NN"], "tags": ["NOUN"]}, "no tag in common"),
        ({"gold_tags": ["NN"], "tags": []}, '"tags" has 0 items'),
        ({"gold_tags": [], "tags": []}, "no tags to score"),
        ({"tags": ["NN"]}, "`gold`"),
        ({"gold_tags": ["NN"], "tags": ["NN"], "unknown": [1]}, "token indices"),
    ],
)
def test_invalid_records_raise_errors(record, message):
    with pytest.raises(DataError, match=message):
        build_report([count_batch(Batch.of([record]))])


def test_tag_sets_that_share_only_a_rare_tag_get_a_warning():
    record = {"gold_tags": ["NN"] * 30 + ["SYM"], "tags": ["NOUN"] * 30 + ["SYM"]}
    assert "almost no tags in common" in run_nlpcli("eval tags", stdin=[record]).err
    assert not run_nlpcli("eval tags", stdin=[record | {"tags": ["SYM"] * 31}]).err
