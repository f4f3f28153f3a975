"""Every algorithm finds the topics that a corpus was drawn from."""

from itertools import islice, pairwise

import numpy as np
import pytest

from nlpcli.errors import collect_warnings
from nlpcli.topics import hdp, lda, plsa, variational
from nlpcli.topics.matrices import ThreadGroup, TopicFit, open_threads
from nlpcli.topics.minibatches import Minibatches
from nlpcli.topics.settings import Settings
from tests.topics.planted import PlantedCorpus, generate_bars_corpus, to_sparse_matrix

ALGORITHMS = ["lda", "lda-vb", "plsa", "hdp"]


def fit_topics(corpus, algorithm="lda", jobs=1, **settings):
    hyperparameters = Settings(
        algorithm, **{"topics": 20 if algorithm == "hdp" else len(corpus.topics), **settings}
    )
    train = {
        "lda": lda.train_lda,
        "plsa": plsa.train_plsa,
        "hdp": hdp.train_hdp,
        "lda-vb": variational.train_variational,
    }[algorithm]
    rows = [corpus.to_matrix()] if algorithm == "lda-vb" else corpus.to_matrix()
    with open_threads(jobs) as workers:
        return train(rows, len(corpus.words), hyperparameters, workers)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("corpus", [PlantedCorpus(), generate_bars_corpus()], ids=["sparse", "bars"])
def test_planted_topics_are_recovered(algorithm, corpus):
    result = fit_topics(corpus, algorithm)
    assert corpus.match_topics(result.counts.T)[1].max() < 0.15
    assert len(result.alpha) == pytest.approx(len(corpus.topics), rel=0.25)
    assert result.counts.sum() == pytest.approx(corpus.counts.sum(), rel=0.02)


@pytest.mark.parametrize("seed", [3, 5, 8])
def test_a_tiny_vocabulary_is_not_annealed_into_a_partition(seed):
    corpus = generate_bars_corpus()
    assert corpus.match_topics(fit_topics(corpus, seed=seed, iterations=500).counts.T)[1].max() < 0.15


@pytest.mark.parametrize(("planted", "first"), [(3, 20), (12, 2)])
def test_hdp_finds_the_topic_count_from_above_and_from_below(planted, first):
    corpus = PlantedCorpus(planted, documents=400, seed=1)
    result = fit_topics(corpus, "hdp", topics=first, iterations=300)
    assert len(result.alpha) == planted
    assert corpus.match_topics(result.counts.T)[1].max() < 0.15


def test_hdp_warns_when_it_reaches_max_topics():
    with collect_warnings() as warnings:
        result = fit_topics(PlantedCorpus(), "hdp", topics=2, max_topics=4, iterations=100)
    assert len(result.alpha) == 4
    assert "`max_topics=4`" in "".join(warnings)


def test_priors_are_estimated_unless_given():
    alpha = np.array([0.8, 0.4, 0.2, 0.1, 0.1])
    corpus = PlantedCorpus(5, documents=1000, alpha=alpha, beta=0.05)
    for algorithm in ("lda", "lda-vb"):
        result = fit_topics(corpus, algorithm)
        assert result.alpha[corpus.match_topics(result.counts.T)[0]] == pytest.approx(alpha, rel=0.25)
        assert result.beta == pytest.approx(0.05, rel=0.3)
    fixed = fit_topics(corpus, alpha=0.3, beta=0.2, iterations=50)
    assert (fixed.alpha.tolist(), fixed.beta) == ([0.3] * 5, 0.2)


def test_threaded_sampling_is_reproducible_and_conserves_tokens():
    corpus = PlantedCorpus(documents=1000, length=110)
    first, second = (fit_topics(corpus, jobs=2, iterations=80) for _ in range(2))
    assert np.array_equal(first.counts, second.counts)
    assert first.counts.sum(axis=1) == pytest.approx(corpus.counts.sum(axis=0), rel=1e-5)
    assert corpus.match_topics(first.counts.T)[1].max() < 0.15


@pytest.mark.parametrize("algorithm", ["lda-vb", "plsa"])
def test_em_gives_the_same_numbers_in_any_number_of_threads(algorithm, monkeypatch):
    monkeypatch.setattr("nlpcli.topics.initialization._MAX_SWEEPS", 10)
    corpus = PlantedCorpus(documents=1200, beta=0.5)
    first, second = (fit_topics(corpus, algorithm, jobs, iterations=2) for jobs in (1, 2))
    assert np.array_equal(first.counts, second.counts)


def test_variational_updates_learn_from_a_random_start():
    corpus, random = PlantedCorpus(4), np.random.default_rng(0)
    first = TopicFit(random.gamma(100, 0.01, (400, 4)), np.full(4, 0.25), 0.05, 0)
    posterior = variational.Posterior(first, True, ThreadGroup())
    minibatches = Minibatches([corpus.to_matrix()], 100)
    scores = [
        sum(posterior.update_counts(bags, 500) for bags in minibatches.iterate_shuffled(random))
        for _ in range(20)
    ]
    assert scores[-1] > scores[0]
    assert corpus.match_topics(posterior.to_fit(0).counts.T)[1].max() < 0.15


def test_plsa_takes_the_textbook_em_steps():
    corpus = PlantedCorpus(3, terms=30, documents=20, beta=1)
    first = np.random.default_rng(0).random((30, 3)).astype(np.float32)
    steps = plsa.iterate_em_steps(corpus.to_matrix().astype(np.float32), first, ThreadGroup())
    states = [
        (mixtures[:, :3].astype(float), words[:, :3].astype(float)) for _, mixtures, words in islice(steps, 8)
    ]
    for (mixtures, words), (next_mixtures, next_words) in pairwise(states):
        joint = mixtures[:, None, :] * words
        expected = corpus.counts[:, :, None] * joint / joint.sum(axis=2, keepdims=True)
        assert next_words == pytest.approx(expected.sum(axis=0) / expected.sum(axis=(0, 1)), abs=1e-6)
        assert next_mixtures == pytest.approx(
            expected.sum(axis=1) / corpus.counts.sum(axis=1)[:, None], abs=1e-6
        )
    likelihoods = [(corpus.counts * np.log(mixtures @ words.T)).sum() for mixtures, words in states]
    assert likelihoods == sorted(likelihoods)


@pytest.mark.parametrize("size", [1, 7, 250, 10_000])
def test_a_pass_of_minibatches_has_each_document_once_however_it_was_read(size):
    counts = np.column_stack([np.arange(1, 601), np.arange(600) % 2])
    passes = []
    for boundaries in ([], [1, 2, 333]):
        minibatches = Minibatches(map(to_sparse_matrix, np.split(counts, boundaries)), size)
        passes.append(
            [
                bags.values[bags.offsets[:-1]].tolist()
                for bags in minibatches.iterate_shuffled(np.random.default_rng(0))
            ]
        )
    documents = [document for minibatch in passes[0] for document in minibatch]
    assert passes[0] == passes[1]
    assert len(passes[0]) == -(-600 // size)
    assert documents != sorted(documents) == list(range(1, 601))
