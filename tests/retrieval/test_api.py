"""The Python API for evaluating rankings."""

import pytest

import nlpcli
from tests.running import run_nlpcli

RESULTS = [{"id": 1, "hits": [7, "a b"]}, {"id": "q", "hits": ["x", "y"]}]


@pytest.mark.parametrize("per_query", [False, True])
def test_judgements_in_memory_equal_a_file(per_query, tmp_path):
    (tmp_path / "qrels.txt").write_text("1 0 a%20b 2\n1 0 7 0\nq 0 x 1\n")
    command = f"eval ranking --cutoff 2 {'--per-query' * per_query} --qrels"
    expected = run_nlpcli(command, tmp_path / "qrels.txt", stdin=RESULTS).records
    for qrels in (tmp_path / "qrels.txt", {1: {"a b": 2, 7: 0}, "q": ["x"]}):
        scores = nlpcli.evaluate_records(RESULTS, "ranking", qrels=qrels, cutoff=2, per_query=per_query)
        assert scores == (expected if per_query else expected[0])
    assert expected[0]["mrr"] == (0.5 if per_query else 0.75)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "`qrels` or `gold`"),
        ({"qrels": {1: "x"}}, "`qrels`"),
        ({"qrels": 3}, "`qrels`"),
        ({"gold": "g", "cutoff": 0}, "`cutoff`"),
    ],
)
def test_errors_name_the_parameter(arguments, message):
    with pytest.raises(nlpcli.NlpcliError, match=message):
        nlpcli.evaluate_records(RESULTS, "ranking", **arguments)
