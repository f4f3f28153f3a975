"""`stats --by`, `--per-record` and `--spectrum`."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import power_divergence

import nlpcli
from tests.running import run_nlpcli

RECORDS = [
    {"text": "war war war peace", "date": "1990-05-01T10:00:00Z", "party": ["a", "b"]},
    {"text": "peace peace trade war trade peace", "date": "2001-01-31", "party": "b"},
]


def test_keyness_has_the_reference_values():
    records = nlpcli.compare_groups(RECORDS, by="date", keyness=True)
    assert [(row["group"], row["term"]) for row in records] == [
        ("1990", "war"),
        ("2001", "trade"),
        ("2001", "peace"),
    ]
    war, trade, _ = records
    assert war["log_likelihood"] == pytest.approx(power_divergence([3, 1], [1.6, 2.4], lambda_=0).statistic)
    assert war["log_ratio"] == pytest.approx(math.log2(4.5))
    assert war["per_million"] == 750_000
    assert trade["log_ratio"] == pytest.approx(math.log2(2 / 6 / (0.5 / 4)))


def test_a_record_is_in_each_of_its_groups():
    records = nlpcli.compare_groups(RECORDS, by="party", term="Trading", stem="english", keyness=True)
    assert [(row["group"], row["count"], row["rest_count"]) for row in records] == [("a", 0, 2), ("b", 2, 0)]


@pytest.mark.parametrize(
    ("values", "period", "expected"),
    [
        ([10, "9", 9.0, "b", True], None, ["9", "10", "b", "true"]),
        (
            ["31/12/1999", "2000/1/2", 2000, "March 3, 2001", "3 Mar 2002"],
            None,
            ["1999", "2000", "2001", "2002"],
        ),
        (["2000-1-2", "2000-01-30 10:00", "2000-11"], "month", ["2000-01", "2000-11"]),
        (["1990-1999", "2019-20"], None, ["1990-1999", "2019-20"]),
    ],
)
def test_group_names(values, period, expected):
    records = nlpcli.compare_groups(
        [{"text": "a", "key": value} for value in values], by="key", period=period
    )
    assert [record["group"] for record in records] == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--by date --keyness", "log-likelihood"),
        ("--by date --term war", "per million"),
        ("--by party --term war --term peace", "peace"),
        ("--spectrum", "types with that count"),
    ],
)
def test_plots(tmp_path, options, expected):
    run_nlpcli(f"stats {options} --plot", tmp_path / "plot.svg", stdin=RECORDS)
    assert expected in (tmp_path / "plot.svg").read_text()


def test_spectrum():
    expected = [{"count": 2, "types": 1}, {"count": 4, "types": 2}]
    assert nlpcli.compute_statistics(RECORDS, spectrum=True)["spectrum"] == expected


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("--keyness", 2, "--keyness needs --by"),
        ("--per-record --top 3", 2, "--top cannot be combined with --per-record"),
        ("--by year", 1, ':1: no "year" field'),
        ("--by party --period year", 1, "needs a date"),
        ("--by date --term 'cold war'", 2, "is 2 tokens"),
    ],
)
def test_errors(options, code, message):
    assert message in run_nlpcli(f"stats {options}", stdin=RECORDS, code=code).err


def test_quality_signals():
    record, empty = nlpcli.compute_quality_signals(["The cat sat.\n\nThe cat sat.\nBuy 42!", ""])
    assert {name: value for name, value in record.items() if name not in ("id", "text")} == pytest.approx(
        {
            "length_characters": 34,
            "length_words": 8,
            "mean_word_length": 23 / 8,
            "letter_fraction": 21 / 26,
            "digit_fraction": 2 / 26,
            "stopword_fraction": 2 / 8,
            "repeated_line_fraction": 1 / 3,
            "repeated_ngram_fraction": 1 / 6,
        },
        abs=1e-6,
    )
    assert {value for name, value in empty.items() if name not in ("id", "text")} == {0}


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from("xyz"), max_size=9), min_size=1, max_size=4), st.integers(1, 4))
def test_repeated_ngrams_agree_with_a_set(documents, order):
    records = nlpcli.compute_quality_signals(list(map(" ".join, documents)), ngrams=order)
    for words, record in zip(documents, records, strict=True):
        ngrams = [tuple(words[index : index + order]) for index in range(len(words) - order + 1)]
        expected = 1 - len(set(ngrams)) / len(ngrams) if ngrams else 0
        assert record["repeated_ngram_fraction"] == pytest.approx(expected, abs=1e-6)
