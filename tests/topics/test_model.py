"""Stored models, inference and scores."""

import math
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.errors import ModelError, collect_warnings
from nlpcli.metrics.coherence import CooccurrenceCounter
from nlpcli.numeric.strings import StringTable
from nlpcli.records import Batch, Source
from nlpcli.store.files import load
from nlpcli.topics.evaluation import evaluate
from nlpcli.topics.model import TopicModel
from nlpcli.topics.settings import ITERATIONS, Settings
from nlpcli.topics.training import train
from tests.running import MODELS, encode_jsonl
from tests.topics.planted import PlantedCorpus, to_sparse_matrix

HEADER = {"nlpcli_model": "topics"}


def create_term_row(name, *counts):
    return {"table": "terms", "term": name, "counts": counts}


def write_records(directory, records):
    path = directory / "records.jsonl"
    path.write_bytes(encode_jsonl(records))
    return str(path)


def load_topic_model(path):
    return TopicModel.deserialize(load(str(path), "topics"))


def create_true_model(corpus, alpha=0.1):
    counts = np.ascontiguousarray(corpus.topics.T, np.float32)
    return TopicModel(StringTable.from_strings(corpus.words), counts, np.full(len(corpus.topics), alpha), 0)


@pytest.mark.parametrize("name", ["topics.nlp", "topics.jsonl"])
def test_a_stored_model_still_opens(name):
    model = load_topic_model(MODELS / name)
    [mixture] = model.add_topics(Batch.of([{"text": "Owls hunt mice."}])).get_raw_values("topics")
    assert "hunt" in model.listing(2)[np.argmax(mixture)]["words"]
    assert max(mixture) > 0.8


def test_a_hand_written_model_gives_the_hand_computed_mixtures(tmp_path):
    alphas = [{"table": "topics", "alpha": alpha} for alpha in (1, 3)]
    rows = [
        HEADER,
        *alphas,
        create_term_row("owl", 0.75, 0),
        create_term_row("vole", 0.25, 0),
        create_term_row("bread", 0, 1),
    ]
    model = load_topic_model(write_records(tmp_path, rows))
    texts = ["owl vole owl bread", "zebra", ""]
    with collect_warnings() as warnings:
        mixtures = model.add_topics(Batch.of({"text": text} for text in texts)).get_raw_values("topics")
    assert mixtures == [[0.5, 0.5], [0.25, 0.75], [0.25, 0.75]]
    assert list(warnings.values()) == [2]
    assert model.listing(2)[0] == {
        "topic": 0,
        "words": ["owl", "vole"],
        "weights": [0.75, 0.25],
        "share": 0.5,
    }


@pytest.mark.parametrize(
    ("rows", "problem"),
    [
        ([], "no terms"),
        ([create_term_row("a", 1, 2), create_term_row("b", 1)], "equal rows"),
        ([create_term_row("a")], "topics"),
        ([create_term_row("a", 1, -1)], "out of range"),
        ([create_term_row("a", 1, 1e300)], "out of range"),
        ([create_term_row("a", 1, 0)], "no counts"),
        ([create_term_row("a", 1), create_term_row("a", 2)], "duplicate"),
        ([create_term_row("a", 1, 2), {"table": "topics", "alpha": 1}], "shape"),
        ([create_term_row("a", 1), {"table": "topics", "alpha": 0}], "alpha"),
    ],
)
def test_a_corrupt_model_is_rejected(rows, problem, tmp_path):
    with pytest.raises(ModelError, match=problem):
        load_topic_model(write_records(tmp_path, [HEADER, *rows]))


def test_mixtures_are_recovered():
    corpus = PlantedCorpus(length=300, documents=100)
    assert (
        abs(create_true_model(corpus).infer_mixtures(corpus.to_matrix()) - corpus.mixtures).sum(axis=1).mean()
        < 0.1
    )


@given(
    st.sampled_from([name for name in ITERATIONS if name not in ("slda", "corrlda")]),
    st.lists(st.dictionaries(st.sampled_from("abcdef"), st.sampled_from([0, 1, 2, 300])), max_size=5),
    st.sampled_from([1, 2, 9, 40]),
    st.sampled_from([1, 2, 30]),
    st.sampled_from([None, 1e-6, 1e4]),
    st.sampled_from([None, 1e-6, 1e4]),
)
def test_any_tiny_corpus_gives_proper_distributions(
    tmp_path, monkeypatch, algorithm, bags, topics, iterations, alpha, beta
):
    monkeypatch.setattr("nlpcli.topics.initialization._MAX_SWEEPS", 10)
    records = [{"bow": bag, "time": index**2} for index, bag in enumerate([*bags, {"a": 1}])]
    source = Source([write_records(tmp_path, records)])
    with collect_warnings(), np.errstate(divide="raise", invalid="raise", over="raise"):
        model = train(source, Settings(algorithm, topics, iterations, alpha, beta))
        model = TopicModel.deserialize(model.serialize(False))
        mixtures = np.array(model.add_topics(Batch.of(records)).get_raw_values("topics"))
        assert 0.99 < evaluate(model, source)["perplexity"] < math.inf
    assert mixtures.min() >= 0
    assert mixtures.sum(axis=1) == pytest.approx(1, abs=1e-9)
    assert model.get_probabilities().sum(axis=0) == pytest.approx(1)
    assert math.isfinite(model.metadata["log_likelihood"])


@given(st.lists(st.lists(st.booleans(), min_size=4, max_size=4), min_size=1, max_size=8))
def test_npmi_equals_its_definition(table):
    def compute_npmi(first, second):
        joint = np.mean([row[first] and row[second] for row in table])
        independent = np.mean([row[first] for row in table]) * np.mean([row[second] for row in table])
        return -1 if joint == 0 else 1 if joint == 1 else math.log(joint / independent) / -math.log(joint)

    top_terms = [[0, 1, 2], [3, 1, 0]]
    counter = CooccurrenceCounter(np.array(top_terms), 4)
    for rows in map(to_sparse_matrix, np.array_split(np.array(table), 2)):
        counter.add_documents(rows.columns, rows.offsets)
    assert counter.compute_npmi() == pytest.approx(
        [np.mean([compute_npmi(*pair) for pair in combinations(top, 2)]) for top in top_terms]
    )


def test_the_perplexity_of_one_topic_is_that_of_unigrams(tmp_path):
    model = load_topic_model(
        write_records(tmp_path, [HEADER, create_term_row("owl", 3), create_term_row("vole", 1)])
    )
    scores = evaluate(
        model, Source([write_records(tmp_path, [{"text": "owl owl vole zebra"}, {"text": ""}])])
    )
    assert scores["perplexity"] == pytest.approx((0.75 * 0.75 * 0.25) ** (-1 / 3))
    assert [scores[key] for key in ("oov_rate", "tokens", "n", "npmi")] == [0.25, 3, 2, 1]


def test_no_token_helps_to_predict_itself(tmp_path):
    """With a topic for each word, a mixture that had seen the tokens would beat the true distribution."""
    corpus = PlantedCorpus(1, terms=40, documents=200, length=10, beta=1e4)
    source = Source([write_records(tmp_path, corpus.to_records())])
    memorizer = TopicModel(
        StringTable.from_strings(corpus.words), np.eye(40, dtype=np.float32), np.full(40, 0.1), 0
    )
    assert evaluate(create_true_model(corpus), source)["perplexity"] == pytest.approx(40, rel=0.01)
    assert evaluate(memorizer, source)["perplexity"] > 50
