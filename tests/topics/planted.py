"""Corpora drawn from known topics."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from nlpcli.numeric.csr import CsrMatrix


class PlantedCorpus:
    def __init__(self, topics=8, terms=400, documents=500, length=60, alpha=0.1, beta=0.05, seed=0):
        random = np.random.default_rng(seed)
        self.topics = random.dirichlet(np.full(terms, beta), topics)
        self.mixtures = random.dirichlet(np.broadcast_to(alpha, topics), documents)
        self.counts = random.multinomial(1 + random.poisson(length, documents), self.mixtures @ self.topics)
        self.words = [f"w{term:05}" for term in range(terms)]

    def to_matrix(self):
        return to_sparse_matrix(self.counts)

    def to_records(self):
        return [{"tokens": np.repeat(self.words, counts).tolist()} for counts in self.counts]

    def match_topics(self, estimates):
        """Return the row of `estimates` that pairs with each planted topic, and their total variation."""
        estimates = estimates / estimates.sum(axis=1, keepdims=True)
        distances = np.ones((len(self.topics), max(len(estimates), len(self.topics))))
        distances[:, : len(estimates)] = abs(self.topics[:, None] - estimates).sum(axis=2) / 2
        planted, paired = linear_sum_assignment(distances)
        return paired, distances[planted, paired]


def generate_bars_corpus():
    """Griffiths and Steyvers's: the rows and columns of a 5 by 5 grid, in well-mixed documents."""
    corpus = PlantedCorpus(10, terms=25, documents=500, alpha=1.0)
    corpus.topics = np.vstack([np.kron(np.eye(5), np.ones(5)), np.kron(np.ones(5), np.eye(5))]) / 5
    corpus.counts = np.random.default_rng(0).multinomial(100, corpus.mixtures @ corpus.topics)
    return corpus


def to_sparse_matrix(counts):
    return CsrMatrix.from_dense(np.asarray(counts, np.float64)).drop_zeros()
