import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from nlpcli.embeddings.evaluation_data import PairReader, SimilarityPair
from nlpcli.errors import DataError
from nlpcli.metrics.correlation import compute_pearson, compute_spearman
from nlpcli.records import Batch
from tests.attention import tiny
from tests.running import run_nlpcli

QUESTIONS = """\
: royal
man king woman queen
MAN KING WOMAN paris
man king woman zzz
: lost
a b c d
"""


def read_pairs(text):
    lines = enumerate(text.split("\n"), 1)
    return PairReader()(Batch.of({"id": index, "text": line} for index, line in lines))


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(0, 50)), min_size=2))
def test_correlations_agree_with_scipy(points):
    first, second = np.array(points, float).T
    assume(len(set(first)) > 1 and len(set(second)) > 1)
    assert compute_spearman(first, second) == pytest.approx(stats.spearmanr(first, second)[0], abs=1e-9)
    assert compute_pearson(first, second) == pytest.approx(stats.pearsonr(first, second)[0], abs=1e-9)


@pytest.mark.parametrize(
    "text",
    [
        "# WordSim\n# Word 1\tWord 2\tHuman (mean)\nlove\tsex\t6.5\na\tb\t1",
        "Word 1,Word 2,Human (mean),1,2\nlove,sex,6.5,9,4\na,b,1,1,1",
        "word1\tword2\tPOS\tSimLex999\tconc\nlove\tsex\tN\t6.5\t2\na\tb\tA\t1\t3",
        'Ratings;;\nfirst;second;rating\n"love"; "sex";6,5\n;;\na;b;1',
        "love  sex 6.5\na b 1.0",
        "love\t\tsex\t6.5\n\ta\tb\t1",
        ",word1,word2,similarity\n0,love,sex,6.5\n1,a,b,1",
        "score\tsentence1\tsentence2\n6.5\tlove\tsex\n1\ta\tb",
        "word1,word2,raters,Score\nlove,sex,13,6.5\na,b,16,1",
    ],
)
@pytest.mark.filterwarnings("ignore:skipped a line")
def test_pairs_as_they_are_published_and_saved(text):
    assert read_pairs(text) == [SimilarityPair("love", "sex", 6.5), SimilarityPair("a", "b", 1)]


@pytest.mark.parametrize(
    "text", ["a\tb\t1\nc\td\thigh", "a b 1\nc d", "ice cream cone 5", "a,b,1\nc,d,1e999", "1,love,sex,6.5"]
)
def test_a_line_that_is_no_pair_is_an_error(text):
    with pytest.raises(DataError):
        read_pairs(text)


def test_similarity(royals, tmp_path):
    path = tmp_path / "pairs.tsv"
    path.write_text("KING\tman\t9\nking\tqueen\t1\nman\twoman\t2\nking\tzzz\t5\n")
    record = run_nlpcli("eval similarity -m", royals, path).record
    expected = stats.pearsonr([9, 1, 2], [0.5**0.5, 0, -(1.01**-0.5)])[0]
    assert record == pytest.approx({"spearman": 0.5, "pearson": expected, "n": 3, "oov": 1})
    assert "too few" in run_nlpcli("eval similarity -m", royals, stdin="king man 1", code=1).err


def test_a_first_pair_with_no_score_is_not_lost_silently(royals):
    result = run_nlpcli("eval similarity -m", royals, stdin="man,woman,n/a\nking,man,9\nking,queen,1")
    assert result.record["n"] == 2
    assert "above the first pair" in result.err


def test_gold_names_a_column_of_a_csv_file(royals, tmp_path):
    path = tmp_path / "pairs.csv"
    path.write_text("word1,word2,sd,mean\nking,man,1,9\nking,queen,9,1\n")
    assert run_nlpcli("eval similarity --gold mean -m", royals, path).record["spearman"] == pytest.approx(1)
    assert 'no "avg" column' in run_nlpcli("eval similarity --gold avg -m", royals, path, code=1).err
    assert "needs a header" in run_nlpcli("eval similarity --gold mean -m", royals, stdin="a b 1", code=1).err


def test_similarity_of_sentences_under_a_transformer(tmp_path):
    records = [
        {"word1": "the cat", "word2": other, "gold": gold} for other, gold in (("The cat", 5), ("z!", 0))
    ]
    record = run_nlpcli(
        "eval similarity --gold gold -m", tiny.write_checkpoint(tmp_path), stdin=records
    ).record
    assert record["spearman"] == pytest.approx(1)


def test_analogies(royals):
    royal = {"accuracy": 0.5, "correct": 1, "n": 2, "oov": 1}
    sections = {"royal": royal, "lost": {"accuracy": None, "correct": 0, "n": 0, "oov": 1}}
    assert run_nlpcli("eval analogies -m", royals, stdin=QUESTIONS).record == royal | {
        "oov": 2,
        "sections": sections,
    }
    assert run_nlpcli("eval analogies --max-words 4 -m", royals, stdin=QUESTIONS).record["accuracy"] == 1
    assert "<stdin>:7: " in run_nlpcli("eval analogies -m", royals, stdin=QUESTIONS + "a b c", code=1).err


def test_analogies_read_a_csv_header(royals, tmp_path):
    path = tmp_path / "questions.csv"
    path.write_text("section,b,a,c,d,note\nroyal,king,man,woman,queen,\n")
    expected = {"accuracy": 1, "correct": 1, "n": 1, "oov": 0}
    assert run_nlpcli("eval analogies -m", royals, path).record == expected | {
        "sections": {"royal": expected}
    }
