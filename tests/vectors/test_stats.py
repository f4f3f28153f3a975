import math
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.stats import chi2_contingency

from nlpcli.vectors.stats import CorpusStats
from nlpcli.vectors.zipf import fit_exponent
from tests.running import run_nlpcli
from tests.vectors.corpora import create_token_source, generate_zipfian_documents

DOCUMENTS = generate_zipfian_documents(200)


def count_ngrams(order):
    return Counter(
        tuple(tokens[start : start + order])
        for tokens in DOCUMENTS
        for start in range(len(tokens) - order + 1)
    )


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return CorpusStats(create_token_source(DOCUMENTS, tmp_path_factory.mktemp("stats")), ngrams=4)


def test_statistics_equal_hand_computed_values():
    record = run_nlpcli("stats --top 1", stdin="a b a b\nb c\n").record
    sizes = [record[key] for key in ("documents", "tokens", "types", "hapaxes", "bigram_types")]
    assert sizes == [2, 6, 3, 1, 3]
    assert record["bigram_share"] == pytest.approx(3 / 9)
    assert record["top_unigrams"] == [{"ngram": "b", "count": 3, "probability": 0.5}]
    assert record["top_bigrams"] == [{"ngram": "a b", "count": 2, "probability": 0.5, "conditional": 1}]
    assert [entry["ngram"] for entry in record["collocations"]] == ["a b"]


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_ngrams_equal_a_counter(corpus, order):
    counts = count_ngrams(order)
    entries = corpus.commonest(order, 15)
    assert [(tuple(entry["ngram"].split()), entry["count"]) for entry in entries] == counts.most_common(15)
    for entry in entries:
        assert entry["probability"] == pytest.approx(entry["count"] / counts.total())
        context = tuple(entry["ngram"].split()[:-1])
        context_count = sum(count for ngram, count in counts.items() if ngram[:-1] == context)
        assert entry.get("conditional", entry["probability"]) == pytest.approx(entry["count"] / context_count)


@pytest.mark.parametrize("measure", ["likelihood", "pmi", "t-score"])
def test_collocations_equal_their_contingency_tables(corpus, measure):
    bigrams = count_ngrams(2)
    for entry in corpus.collocations(5, measure):
        first, second = entry["ngram"].split()
        table = np.zeros((2, 2))
        for (left, right), count in bigrams.items():
            table[int(left != first), int(right != second)] += count
        test = chi2_contingency(table, correction=False, lambda_="log-likelihood")
        observed, expected = table[0, 0], test.expected_freq[0, 0]
        scores = {
            "likelihood": test.statistic,
            "pmi": math.log2(observed / expected),
            "t-score": (observed - expected) / math.sqrt(observed),
        }
        assert observed > expected
        assert entry["score"] == pytest.approx(scores[measure])


def test_no_ngram_crosses_dropped_punctuation():
    record = run_nlpcli("stats --lower --drop-punctuation", stdin="Owls hunt. Cats hunt, owls hunt.").record
    assert (record["tokens"], record["types"]) == (6, 3)
    assert [(entry["ngram"], entry["count"]) for entry in record["top_bigrams"]] == [
        ("owls hunt", 2),
        ("cats hunt", 1),
    ]


@pytest.mark.parametrize("exponent", [0, 0.5, 1, 1.3, 4])
def test_the_fit_recovers_an_exponent(exponent):
    assert fit_exponent(1e9 * np.arange(1.0, 5000) ** -exponent) == pytest.approx(exponent, abs=1e-5)


@pytest.mark.parametrize("records", [[], [{"text": ""}], [{"text": "a a"}]])
def test_a_tiny_corpus_has_no_zipf_exponent(records):
    record = run_nlpcli("stats", stdin=records).record
    assert (record["documents"], record["zipf_exponent"], record["collocations"]) == (len(records), None, [])


def test_the_plot_shows_the_fitted_exponent(tmp_path):
    record = run_nlpcli("stats --plot zipf.svg", stdin="a a a a b b c", cwd=tmp_path).record
    words = "".join(ElementTree.parse(tmp_path / "zipf.svg").getroot().itertext())
    assert f"exponent {record['zipf_exponent']:.2f}" in words


def test_the_plot_has_plain_numbers_as_ticks(tmp_path):
    run_nlpcli("stats --plot zipf.svg", stdin="a " * 1500 + "b c", cwd=tmp_path)
    texts = {text.strip() for text in ElementTree.parse(tmp_path / "zipf.svg").getroot().itertext()}
    assert {"1", "10", "100", "1,000"} <= texts
    assert not any("mathdefault" in text for text in texts)
