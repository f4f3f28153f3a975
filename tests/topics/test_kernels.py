"""The sampler and the expectation steps, against exact answers and plain numpy."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy.special import digamma, gammaln

from nlpcli.numeric.cpu import select_simd_variant
from nlpcli.topics import inference, priors
from nlpcli.topics.chain import GibbsChain
from nlpcli.topics.kernels import gibbs, mixtures
from nlpcli.topics.matrices import ThreadGroup, create_uniform_mixtures, pad_columns
from tests.topics.planted import PlantedCorpus, to_sparse_matrix


@pytest.fixture(autouse=True, params=["plain", "fastest"])
def select_variant(request, monkeypatch):
    select = select_simd_variant if request.param == "fastest" else lambda kernel: kernel
    monkeypatch.setattr("nlpcli.topics.chain.kernel", select(gibbs))
    monkeypatch.setattr("nlpcli.topics.inference.kernel", select(mixtures))
    return select


def compute_log_joint(chain, topics):
    def compute_row_log_prob(rows, prior):
        cells = gammaln(rows + prior) - gammaln(prior)
        return cells.sum() - (gammaln(rows.sum(axis=1) + prior.sum()) - gammaln(prior.sum())).sum()

    document_topics = np.zeros((len(chain.boundaries), len(chain.alpha)))
    topic_words = np.zeros((len(chain.alpha), chain.term_count))
    np.add.at(document_topics, (np.repeat(range(len(chain.boundaries)), np.diff(chain.offsets)), topics), 1)
    np.add.at(topic_words, (topics, chain.words), 1)
    return compute_row_log_prob(document_topics, chain.alpha) + compute_row_log_prob(
        topic_words, np.full(chain.term_count, chain.beta)
    )


def create_chain(counts, alpha, beta, jobs=1):
    chain = GibbsChain.from_rows(to_sparse_matrix(counts), len(counts[0]), jobs, np.random.default_rng(0))
    chain.initialize_topics(np.asarray(alpha, float), beta)
    return chain


@pytest.mark.parametrize(
    ("counts", "alpha"), [([[2, 1], [0, 1]], [0.3, 1.2]), ([[2, 0]], np.linspace(0.01, 1, 19) ** 3)]
)
def test_the_sampler_draws_from_the_exact_posterior(counts, alpha):
    chain, draws = create_chain(counts, alpha, 0.4), 10_000
    state_counts = Counter()
    for _ in range(draws):
        chain.run_sweeps(ThreadGroup())
        state_counts[tuple(chain.topics.tolist())] += 1
    states = list(product(range(len(alpha)), repeat=len(chain.words)))
    exact = np.exp([compute_log_joint(chain, list(state)) for state in states])
    assert [state_counts[state] / draws for state in states] == pytest.approx(exact / exact.sum(), abs=0.02)
    first = np.bincount([state[0] for state in state_counts.elements()], minlength=len(alpha)) / draws
    assert first == pytest.approx((exact / exact.sum()).reshape(len(alpha), -1).sum(axis=1), abs=0.03)


@pytest.mark.parametrize("topics", [1, 7, 8, 9, 50, 300])
def test_counts_and_likelihood_follow_the_tokens(topics, monkeypatch):
    monkeypatch.setattr("nlpcli.topics.chain._TOKENS_PER_THREAD", 100)
    chain = create_chain(
        PlantedCorpus(documents=60, length=40).counts, np.linspace(0.1, 1, topics), 0.05, jobs=3
    )
    chain.run_sweeps(ThreadGroup(), 3)
    counts = np.zeros_like(chain.counts)
    np.add.at(counts, (chain.words, chain.topics), 1)
    assert np.array_equal(chain.counts, counts)
    assert chain.sizes.tolist() == np.bincount(chain.topics, minlength=topics).tolist()
    assert chain.update_priors(False, False) * len(chain.words) == pytest.approx(
        compute_log_joint(chain, chain.topics)
    )


@pytest.mark.parametrize("count", [2**16 - 1, 2**16])
def test_a_very_frequent_word_does_not_overflow(count):
    chain = create_chain([[count, 1]], [1.0], 0.1)
    chain.run_sweeps(ThreadGroup())
    assert chain.counts[:, 0].tolist() == [count, 1]


def test_digammas_equal_scipys(select_variant):
    values = np.geomspace(0.05, 1e7, 200)
    assert priors.compute_digamma(values) == pytest.approx(digamma(values), abs=2e-6)
    exponentials = values.astype(np.float32)
    select_variant(mixtures).apply_exp_digamma(exponentials)
    assert exponentials == pytest.approx(np.exp(digamma(values)), rel=1e-3)


def test_the_variational_step_is_that_of_blei_ng_and_jordan():
    corpus, alpha = PlantedCorpus(11, terms=50, documents=9, beta=0.5), np.linspace(0.2, 1, 11)
    words, weights = corpus.topics.T, create_uniform_mixtures(9, 11)
    inference.fit_mixtures(
        corpus.to_matrix().astype(np.float32),
        weights,
        pad_columns(words),
        pad_columns(alpha),
        6,
        0,
        ThreadGroup(),
    )
    expected = np.ones((9, 11))
    for _ in range(6):
        expected = np.exp(digamma(alpha + expected * ((corpus.counts / (expected @ words.T)) @ words)))
    assert weights[:, :11] == pytest.approx(expected / expected.sum(axis=1, keepdims=True), abs=5e-4)


def test_inference_is_close_to_the_exact_posterior_mean():
    words = np.array([[0.6, 0.1, 0.2], [0.3, 0.2, 0.7], [0.1, 0.7, 0.1]])
    alpha, tokens = np.array([1.0, 0.6, 0.8]), [0, 0, 0, 1, 2, 2]
    states = np.array(list(product(range(3), repeat=len(tokens))))
    sizes = (states[:, :, None] == range(3)).sum(axis=1)
    weights = words[tokens, states].prod(axis=1) * np.exp(gammaln(sizes + alpha).sum(axis=1))
    rows = to_sparse_matrix([np.bincount(tokens)]).astype(np.float32)
    actual = inference.infer_topic_counts(rows, pad_columns(words), pad_columns(alpha), ThreadGroup())
    assert actual[0, :3] == pytest.approx(weights @ sizes / weights.sum(), abs=0.15)
