"""The HDP drops small topics that the others explain, and keeps those that they do not."""

import numpy as np
import pytest

from nlpcli.topics.redundancy import compute_removal_losses
from tests.topics.planted import PlantedCorpus
from tests.topics.test_kernels import create_chain
from tests.topics.test_learning import fit_topics


def test_hdp_finds_ten_topics_that_overlap():
    corpus = PlantedCorpus(10, terms=200, alpha=0.5, beta=0.5, length=80)
    result = fit_topics(corpus, "hdp", iterations=500)
    assert 10 <= len(result.alpha) <= 12
    assert corpus.match_topics(result.counts.T)[1].max() < 0.35


def test_hdp_keeps_small_distinct_topics():
    corpus = PlantedCorpus(6, alpha=np.array([0.5] * 4 + [0.06, 0.04]))
    result = fit_topics(corpus, "hdp", iterations=150)
    assert len(result.alpha) == 6
    assert corpus.match_topics(result.counts.T)[1].max() < 0.25


def test_removal_losses_equal_their_definition():
    chain = create_chain(PlantedCorpus(terms=20, documents=6, length=5).counts, [0.2, 0.5, 1], 0.3)
    documents = np.repeat(range(6), np.diff(chain.offsets))
    tokens, expected = np.arange(0, len(documents), 3), np.zeros(3)
    for token in tokens:
        topics = np.where(np.arange(len(documents)) == token, -1, chain.topics)[:, None] == range(3)
        prior = topics[documents == documents[token]].sum(0) + chain.alpha
        likelihood = (topics[chain.words == chain.words[token]].sum(0) + 0.3) / (topics.sum(0) + 6)
        for topic in range(3):
            remaining = np.average(likelihood, weights=prior * (np.arange(3) != topic))
            expected[topic] += np.log(np.average(likelihood, weights=prior) / remaining)
    assert compute_removal_losses(chain, tokens) == pytest.approx(expected)
