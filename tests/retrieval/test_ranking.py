import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli import build_index, evaluate_records
from nlpcli.errors import DataError
from nlpcli.execution import runner
from nlpcli.metrics.ranking import places_of, query_measures
from nlpcli.records import Source
from nlpcli.retrieval.runs import read_run
from nlpcli.retrieval.trec import read_judgements
from tests.running import SAMPLES, run_nlpcli

QRELS = "q1 0 a 2\nq1 0 b 0\nq1 0 c 1\nq1 0 d 1\nq2 0 a 1\nq3 0 a 1\n"
RUN = "q1 Q0 b 1 3.0 x\nq2 Q0 a 1 1 x\nq1 Q0 a 2 2.0 x\nq1 Q0 z 3 1.5 x\nq1 Q0 c 4 1.0 x\nq9 Q0 a 1 1 x\n"


@pytest.fixture
def qrels(tmp_path):
    path = tmp_path / "qrels.txt"
    path.write_text(QRELS)
    return path


def test_measures_equal_hand_computed_values():
    measures = query_measures({"b": 3, "a": 2, "z": 1.5, "c": 1}, {"a": 2, "b": 0, "c": 1, "d": 1}, [2])
    assert measures == pytest.approx(
        {
            "map": (1 / 2 + 2 / 4) / 3,
            "mrr": 1 / 2,
            "r_precision": 1 / 3,
            "ndcg": (2 / 1.5849625 + 1 / 2.3219281) / (2 + 1 / 1.5849625 + 1 / 2),
            "ndcg_2": (2 / 1.5849625) / (2 + 1 / 1.5849625),
            "precision_2": 1 / 2,
            "recall_2": 1 / 3,
            "retrieved": 4,
            "relevant": 3,
            "relevant_retrieved": 2,
        }
    )


def test_corner_cases_match_trec_eval():
    assert places_of(["b", "a", "9", "10"], {"a": 1 + 1e-9, "b": 1.0, "10": 1.0, "9": 1.0}) == [2, 1, 3, 4]
    negative = query_measures({"a": 3, "b": 2}, {"a": -1, "b": 2, "c": 1})
    assert (negative["map"], negative["ndcg"]) == pytest.approx((0.25, 0.4796249331362629))
    assert query_measures({"a": 1}, {"a": 0})["ndcg"] == 0
    assert query_measures({}, {"a": 1})["map"] == 0


def test_a_run_is_scored_on_the_queries_that_both_sides_have(qrels):
    result = run_nlpcli("eval ranking --qrels", qrels, stdin=RUN)
    assert (result.record["n"], result.record["map"]) == (2, pytest.approx((1 / 3 + 1) / 2))
    assert "--all-queries" in result.err
    assert "without judgements" in result.err


def test_per_query_scores_follow_all_queries_and_the_relevance_level(qrels):
    result = run_nlpcli(
        "eval ranking --all-queries --per-query --relevance-level 2 --qrels", qrels, stdin=RUN
    )
    assert [(record["id"], record["map"]) for record in result.records] == [("q1", 0.5), ("q2", 0), ("q3", 0)]


def test_records_may_hold_bare_ids_and_their_own_judgements():
    records = [{"found": [3, "7"], "answers": [7]}, {"found": [], "answers": {"1": 2}}]
    assert run_nlpcli("eval ranking --predicted found --gold answers", stdin=records).record["mrr"] == 0.25


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ("q1 Q0 a 1 2 x\nq1 Q0 b 2 nan x\n", "<stdin>:2: "),
        ("q1 Q0 a 1 2 x\nq1 Q0 my notes.txt 2 1 x\n", "<stdin>:2: "),
        ("q1 Q0 a 1 2 x\nq1 Q0 a 2 1 x\n", "document a twice"),
        ([{"id": "q1", "hits": []}] * 2, "two records"),
        ([{"id": 1, "hits": []}], r"no query of the run \(1\)"),
        ([{"id": "q1", "text": "owls"}], '"hits"'),
        ("", "no queries"),
    ],
)
def test_an_invalid_run_is_rejected(run, message, qrels):
    assert re.search(message, run_nlpcli("eval ranking --qrels", qrels, stdin=run, code=1).err)


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf q1  0\ta 2 \r\n\r\n# note\nq1 0 a 2.0",
        b"query-id\tcorpus-id\tscore\nq1\ta\t2\n",
        b"query Q0 document grade\nq1 Q0 a 2\n",
        b"Test judgements\t\t\nScore\tCorpus ID\tnotes\tQuery ID\n2\ta\t\tq1\n\t\t\t\n",
        b"query,document,grade\nq1,a,2\n",
        b'"q1";0;"a";2\n',
    ],
)
def test_judgements_are_read_in_every_layout(content, qrels):
    qrels.write_bytes(content)
    assert read_judgements(str(qrels)) == {"q1": {"a": 2}}


@pytest.mark.parametrize("header", ["", "query-id\tcorpus-id\tscore\n"])
def test_a_tab_separated_id_may_have_a_space(header, qrels):
    qrels.write_text(f"{header}q1\tmy notes\t2\nq1\ta\t1\n")
    assert read_judgements(str(qrels)) == {"q1": {"my%20notes": 2, "a": 1}}


@pytest.mark.parametrize("line", ["q1 0 b yes", "q1 b", "q1 0 a 1", "q1 Q0 a 1 2.0 run", "q1 0 7"])
def test_an_invalid_judgement_is_reported_with_its_line(line, qrels):
    qrels.write_text(f"q1 0 a 2\n{line}\n")
    with pytest.raises(DataError, match=r"qrels\.txt:2: "):
        read_judgements(str(qrels))


@given(st.dictionaries(st.text(max_size=2), st.sampled_from([0.0, 1.0, 1 + 1e-12, -1e300, 1e300, 1e301])))
def test_ranks_equal_sorting_by_double_score_and_name(scores):
    ordered = sorted(scores, key=lambda name: (scores[name], name.encode()), reverse=True)
    assert places_of(ordered, scores) == list(range(1, len(scores) + 1))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("run.txt", "# BM25, k1 = 1.5\n" + RUN.replace("\nq2", "\n  # q1 Q0 d 0 9 x\n\nq2")),
        ("run.txt", RUN.replace(" x\n", " x 12 more fields\n")),
        ("run.tsv", RUN),
        ("run.tsv", RUN.replace(" ", "\t").replace("x", "hits")),
        ("run.tsv", "# a comment\n" + RUN.replace(" ", "\t")),
        ("run.tsv", ("qid Q0 docno rank score tag\n" + RUN).replace(" ", "\t")),
    ],
)
def test_a_run_is_read_in_every_form_that_trec_eval_accepts(name, content, qrels):
    (qrels.parent / name).write_text(content)
    record = run_nlpcli("eval ranking --qrels", qrels, qrels.parent / name).record
    assert (record["retrieved"], record["map"]) == (5, pytest.approx((1 / 3 + 1) / 2))


def test_a_tsv_file_of_records_is_not_a_run(qrels):
    path = qrels.parent / "hits.tsv"
    path.write_text('id\ttext\thits\nq2\ttop ten 1 2 owls\t[{"id":"a","score":1}]\n')
    assert run_nlpcli("eval ranking --qrels", qrels, path).record["map"] == 1


def test_workers_read_a_run_as_one_process_does(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "_SECONDS_BEFORE_WORKERS", -1)
    generator = random.Random(0)
    expected = {f"q{query}": {f"d{index}": generator.random() for index in range(200)} for query in range(9)}
    lines = (
        f"{query} Q0 {name} 1 {score} x\n" for query in expected for name, score in expected[query].items()
    )
    (tmp_path / "run.txt").write_text("".join(lines))
    source = Source([str(tmp_path / "run.txt")], jobs=2, batch_bytes=4096)
    assert read_run(source, {"q0": {"d0": 1}})[0] == expected


@pytest.mark.parametrize(
    ("depth", "options", "cutoffs"),
    [(3, "", [3]), (10, "", [5, 10]), (99, "", [5, 10]), (100, "", [5, 10, 100]), (3, "--cutoff 100", [100])],
)
def test_default_cutoffs_stay_within_the_depth_of_the_run(depth, options, cutoffs):
    records = [{"hits": list(range(depth)), "relevant": [1]}, {"hits": [], "relevant": [1]}]
    record = run_nlpcli(f"eval ranking --gold relevant {options}", stdin=records).record
    assert [key for key in record if key.startswith("recall_")] == [f"recall_{cutoff}" for cutoff in cutoffs]


@pytest.mark.parametrize(
    ("stem", "top", "cutoffs"),
    [("english", 10, [5, 10]), (None, 10, [5, 10]), (None, 5, [5]), ("english", 3, [3])],
)
def test_default_cutoffs_distinguish_few_matches_from_truncation(stem, top, cutoffs):
    """With stemming, no query of the sample has more than 5 matches."""
    index = build_index(SAMPLES / "search/documents.jsonl", stem=stem)
    results = index.apply(SAMPLES / "search/queries.jsonl", top=top)
    scores = evaluate_records(results, "ranking", qrels=SAMPLES / "search/qrels.txt")
    assert [key for key in scores if key.startswith("ndcg_")] == [f"ndcg_{cutoff}" for cutoff in cutoffs]
