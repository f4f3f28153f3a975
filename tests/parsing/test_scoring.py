import gzip
import re
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from nlpcli.metrics.trees import get_collins_parameters, read_parameters, score_sentence
from tests.running import get_corpus_path, run_nlpcli

GOLD = "(TOP (S (NP-SBJ (PRP We)) (VP (VBD gave) (PRT (RP up)) (NP (-NONE- *))) (. .)))"


def test_collins_parameters_ignore_roots_traces_and_punctuation():
    predicted = "(ROOT (S (NP (NN We)) (VP (VBD gave) (ADVP (RP up)) (. .))))"
    assert score_sentence(GOLD, predicted, get_collins_parameters()) == ("valid", 4, 4, 4, 4, 0, 3, 2)


def test_quote_label_restores_a_quote_that_only_one_tree_deletes():
    possessive = "(S (NP (NP (NNS dogs) (POS ')) (NNS bones)) (VP (VBP break)))"
    quotation = "(S (NP (NP (NNS dogs)) ('' ') (NNS bones)) (VP (VBP break)))"
    read_lines = ["DELETE_LABEL ''", "QUOTE_LABEL ''", "QUOTE_LABEL POS"]
    parameters = read_parameters(read_lines, "new.prm")
    # Of four brackets, only the inner NP differs: it covers the quote in one tree.
    expected = ("valid", 4, 3, 4, 4, 0, 4, 3)
    assert score_sentence(possessive, quotation, parameters) == expected
    assert score_sentence(quotation, possessive, parameters) == expected
    assert score_sentence(possessive, quotation, read_parameters(read_lines[:2], "new.prm")).status == "error"


def test_repeated_brackets_match_once():
    score = score_sentence("(S (NP (N a)) (V b))", "(S (NP (NP (N a))) (V b))", get_collins_parameters())
    assert (score.matched, score.gold, score.predicted) == (2, 2, 3)


def test_a_wrong_punctuation_tag_is_an_error_unless_gold_decides():
    predicted = "(S (NP (PRP We)) (VP (VBD gave) (PRT (RP up)) (NN .)))"
    assert score_sentence(GOLD, predicted, get_collins_parameters()).status == "error"
    assert score_sentence(GOLD, predicted, get_collins_parameters(), gold_punctuation=True)[:5] == (
        "valid",
        4,
        4,
        4,
        4,
    )


@st.composite
def generate_bracketings(draw, start, end):
    if end - start == 1:
        return "(T w)", []
    splits = sorted({start, end, *draw(st.lists(st.integers(start + 1, end - 1), min_size=1, max_size=2))})
    subtrees = [draw(generate_bracketings(*span)) for span in pairwise(splits)]
    return f"(X {' '.join(text for text, _ in subtrees)})", [
        (start, end),
        *(s for _, spans in subtrees for s in spans),
    ]


@given(generate_bracketings(0, 9), generate_bracketings(0, 9))
def test_crossing_brackets_by_definition(gold, predicted):
    crossing = sum(any(a < c < b < d or c < a < d < b for c, d in gold[1]) for a, b in predicted[1])
    assert score_sentence(gold[0], predicted[0], get_collins_parameters()).crossing == crossing


def test_summary_matches_hand_computed_scores():
    wrong = "(S (NP (PRP We) (VBD gave)) (PRT (RP up)) (. .))"
    records = [{"a": GOLD, "b": tree} for tree in (GOLD, wrong, "(S (NN other))", None)]
    result = run_nlpcli("eval trees --gold a --predicted b", stdin=records)
    expected = {
        "precision": 6 / 7,
        "recall": 6 / 8,
        "f1": 0.8,
        "exact": 0.5,
        "n": 4,
        "errors": 1,
        "skipped": 1,
    }
    assert {key: result.record[key] for key in expected} == approx(expected)
    assert "different words" in result.err


def test_scores_match_evalb_sample_output():
    def read_lines(name):
        return gzip.decompress(get_corpus_path(f"formats/evalb/{name}.gz").read_bytes()).decode().splitlines()

    records = [
        {"gold_tree": gold, "tree": predicted}
        for gold, predicted in zip(read_lines("sample.gld"), read_lines("sample.tst"), strict=True)
    ]
    parameters = get_corpus_path("formats/evalb/sample.prm.gz")
    report = read_lines("sample.rsl")
    outputs = run_nlpcli("eval trees --per-sentence --parameters", parameters, stdin=records).records
    for output, line in zip(outputs, report[3:27], strict=True):
        _, length, status, _, _, *counts, _ = line.split()
        assert output["brackets"].pop("status") == ("valid", "error", "skipped")[int(status)]
        expected = [int(length), *map(int, counts if status == "0" else [0] * 6)]
        assert list(output["brackets"].values()) == expected

    summary = run_nlpcli("eval trees --parameters", parameters, stdin=records).record
    figures = [
        figure
        for section in (summary, summary["short"])
        for figure in (
            *(section[key] for key in ("n", "errors", "skipped", "valid")),
            *(100 * section[key] for key in ("recall", "precision", "exact")),
            section["average_crossing"],
            *(100 * section[key] for key in ("no_crossing", "two_or_less_crossing", "tag_accuracy")),
        )
    ]
    assert figures == approx(list(map(float, re.findall(r" = +([\d.]+)", "\n".join(report)))), abs=0.0051)


def test_the_default_is_collins_prm():
    text = gzip.decompress(get_corpus_path("formats/evalb/COLLINS.prm.gz").read_bytes()).decode()
    assert read_parameters(text.splitlines(), "COLLINS.prm") == get_collins_parameters()
