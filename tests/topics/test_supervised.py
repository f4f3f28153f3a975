"""Supervised and correspondence LDA: the sampler against the exact posterior, and planted parameters."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax

import nlpcli
from nlpcli.errors import collect_warnings
from nlpcli.topics import chain as chain_module
from nlpcli.topics.matrices import ThreadGroup, allocate_padded
from nlpcli.topics.response_chain import ResponseKind
from tests.topics.planted import PlantedCorpus
from tests.topics.test_kernels import compute_log_joint, create_chain

WEIGHTS = np.array([[0.9, 0.05, 0.05], [0.1, 0.3, 0.6], [0.02, 0.88, 0.1]], np.float32)
VALUES = np.array([0.8, 0.1], np.float32)
# The kernel's weights, offsets and targets, and the same log-likelihood of topic frequencies in numpy.
RESPONSES = {
    ResponseKind.NUMBER: (
        (WEIGHTS[:, :1].copy(), [0, 1, 2], VALUES.view(np.int32)),
        lambda frequencies: -10 * ((frequencies @ WEIGHTS[:, 0] - VALUES) ** 2).sum(),
    ),
    ResponseKind.CLASS: (
        (6 * WEIGHTS, [0, 1, 2], [2, 0]),
        lambda frequencies: log_softmax(6 * frequencies @ WEIGHTS, axis=1)[[0, 1], [2, 0]].sum(),
    ),
    ResponseKind.ANNOTATIONS: (
        (WEIGHTS, [0, 3, 3], [0, 1, 1]),
        lambda frequencies: np.log(frequencies[0] @ WEIGHTS)[[0, 1, 1]].sum(),
    ),
}


@pytest.mark.parametrize("kind", ResponseKind)
def test_the_sampler_draws_from_the_exact_posterior(kind):
    (weights, offsets, targets), compute_log_likelihood = RESPONSES[kind]
    chain, draws = create_chain([[2, 1], [0, 1]], [0.3, 1.2, 0.6], 0.4), 10_000
    arrays = np.array(offsets), np.array(targets, np.int32), allocate_padded(9, 3)
    chain.create_response = lambda _: chain_module.kernel.Response(kind, weights, 20, *arrays)
    state_counts = Counter()
    for _ in range(draws):
        chain.run_sweeps(ThreadGroup())
        state_counts[tuple(chain.topics.tolist())] += 1
    states = list(product(range(3), repeat=4))
    frequencies = np.array([[np.eye(3)[list(state[:3])].mean(0), np.eye(3)[state[3]]] for state in states])
    unsupervised = np.array([compute_log_joint(chain, list(state)) for state in states])
    exact = softmax(unsupervised + list(map(compute_log_likelihood, frequencies)))
    observed = np.array([state_counts[state] / draws for state in states])
    assert abs(observed - exact).sum() / 2 < 0.06
    assert abs(softmax(unsupervised) - exact).sum() / 2 > 0.3


def generate_corpus(documents=800, length=30):
    """Return a planted corpus whose `mixtures` are the frequencies of its tokens' topics."""
    corpus, random = PlantedCorpus(4, terms=200, documents=documents, alpha=0.4), np.random.default_rng(1)
    topic_counts = random.multinomial(length, corpus.mixtures)
    corpus.counts = random.multinomial(topic_counts, corpus.topics).sum(axis=1)
    corpus.mixtures = topic_counts / length
    return corpus, random


def train_on_labels(corpus, labels, algorithm, **options):
    """Return the model, its topic for each planted one, and its predictions."""
    records = [record | {"label": label} for record, label in zip(corpus.to_records(), labels, strict=True)]
    model = nlpcli.train_topic_model(records, algorithm=algorithm, topics=4, keep_all=True, **options)
    estimates = np.zeros((4, len(corpus.words)))
    estimates[:, [int(term[1:]) for term in model.terms.tolist()]] = model.counts.T
    order, distances = corpus.match_topics(estimates)
    assert distances.max() < 0.1
    topics = model.list_topics()
    return model, [topics[index] for index in order], [row["prediction"] for row in model.apply(records)]


@pytest.mark.parametrize("jobs", [1, 3])
def test_planted_coefficients_and_noise_are_recovered(jobs, monkeypatch):
    monkeypatch.setattr("nlpcli.topics.chain._TOKENS_PER_THREAD", 1000)
    corpus, random = generate_corpus()
    coefficients = [100, 104, 97, 110]
    means = corpus.mixtures @ coefficients
    model, topics, predictions = train_on_labels(corpus, random.normal(means, 0.5), "slda", jobs=jobs)
    assert [topic["coefficient"] for topic in topics] == pytest.approx(coefficients, abs=0.3)
    assert model.metadata["noise"] == pytest.approx(0.5, rel=0.15)
    assert abs(predictions - means).mean() < 0.3


def test_planted_class_coefficients_are_recovered():
    corpus, random = generate_corpus(2000)
    coefficients = np.array([[3, -3, 0], [-2, 2, 0], [-1.5, -1.5, 3], [0, 0, 0]])
    scores = corpus.mixtures @ coefficients
    labels = ["abc"[index] for index in (scores + random.gumbel(size=scores.shape)).argmax(axis=1)]
    _, topics, predictions = train_on_labels(corpus, labels, "slda")
    assert np.array([list(topic["coefficients"].values()) for topic in topics]) == pytest.approx(
        coefficients, abs=0.5
    )
    assert np.mean(np.array(list("abc"))[scores.argmax(axis=1)] == predictions) > 0.9


def test_planted_links_are_recovered():
    corpus, random = generate_corpus()
    links = np.kron(np.eye(4), [0.6, 0.3, 0.1])
    probabilities = corpus.mixtures @ links
    labels = [random.choice(12, 4, p=row).tolist() for row in probabilities]
    model, topics, predictions = train_on_labels(corpus, labels, "corrlda", iterations=200)
    assert [topic["annotations"][:3] for topic in topics] == np.arange(12).reshape(4, 3).tolist()
    for topic in topics:
        assert topic["annotation_weights"][:3] == pytest.approx([0.6, 0.3, 0.1], abs=0.07)
    assert np.mean(probabilities.argmax(axis=1) == [best[0] for best in predictions]) > 0.9

    (result,) = model.rank_records(corpus.to_records(), query="0 3", top=20)
    scores = np.log(probabilities[:, [0, 3]].prod(axis=1) + 1e-9)
    hits = result["hits"]
    assert [hit["score"] for hit in hits] == pytest.approx([scores[hit["id"] - 1] for hit in hits], abs=0.3)
    assert hits[-1]["score"] == pytest.approx(np.sort(scores)[-20], abs=0.3)


@settings(max_examples=40)
@given(
    st.sampled_from([[0.5, -1e100, 7], [3, 3, 3], ["a", "b", True], [["x"], [], ["x", 1, "1", "x"]]]),
    st.lists(st.dictionaries(st.sampled_from("abc"), st.sampled_from([1, 300])), max_size=3),
    st.sampled_from([1, 2, 9]),
    st.sampled_from([1, 2, 30]),
    st.sampled_from([None, 1e-6, 1e4]),
)
def test_any_tiny_corpus_gives_a_model_that_both_encodings_preserve(
    tmp_path, labels, bags, topics, iterations, alpha
):
    bags = [{"a": 1}, {"b": 2}, *bags]
    records = [{"bow": bag, "label": labels[index % 3]} for index, bag in enumerate(bags)]
    algorithm = "corrlda" if isinstance(labels[0], list) else "slda"
    with collect_warnings(), np.errstate(divide="raise", invalid="raise", over="raise"):
        model = nlpcli.train_topic_model(
            records, algorithm=algorithm, topics=topics, iterations=iterations, alpha=alpha, keep_all=True
        )
        expected = list(model.apply(records))
        assert None not in [record["prediction"] for record in expected]
        for name in ("model.nlp", "model.jsonl"):
            model.save(tmp_path / name)
            assert list(nlpcli.load_model(tmp_path / name).apply(records)) == expected
