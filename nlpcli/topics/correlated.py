"""Trains the correlated topic model by stochastic EM.

Each sweep draws the documents' logits given their tokens' topics, re-estimates the prior from the logits,
and draws the tokens' topics given the logits, with the topics' words integrated out.
"""

import numpy as np

from nlpcli.limits import MAX_FLOAT64_TABLE_VALUES, require_size
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.types import Float32Array, Int64Array
from nlpcli.progress import show_progress
from nlpcli.topics.chain import GibbsChain
from nlpcli.topics.corpus import TopicCorpus
from nlpcli.topics.correlated_model import (
    CorrelatedTopicModel,
    LogisticNormal,
    center_matrix,
    sample_mixtures,
)
from nlpcli.topics.lda import PRIOR_UPDATE_INTERVAL
from nlpcli.topics.matrices import ThreadGroup, TopicFit, allocate_padded, normalize_sums, pad_columns
from nlpcli.topics.priors import format_likelihood
from nlpcli.topics.settings import Settings
from nlpcli.topics.split_merge import SplitMergeMoves
from nlpcli.topics.structured_chain import create_lda_chain, sample_topics

_POWER_ITERATIONS, _SPLIT_SMOOTHING = 25, 5
_DRAWS_PER_SWEEP = 2
_MAX_TRIALS, _MAX_REJECTIONS = 4, 2
_TRIAL_SWEEPS, _COMPARED_SWEEPS = 20, 8


def train_correlated_model(
    corpus: TopicCorpus, settings: Settings, workers: ThreadGroup
) -> CorrelatedTopicModel:
    """Train on `corpus` with `settings`, in the threads of `workers`."""
    topic_count = settings.topics
    axes = {"documents": corpus.document_count, "topics": topic_count}
    require_size(axes, MAX_FLOAT64_TABLE_VALUES, "lower `topics`, or train on a sample")
    chain, sweeps = create_lda_chain(corpus, settings, workers)
    sampler = _CorrelatedSampler(chain, settings, workers)
    # The chain mixes more slowly than LDA's, so the model is the mean over its whole second half.
    sample_count, word_counts = sweeps - sweeps // 2, np.zeros(chain.counts.shape, np.float32)
    mean, covariance = np.zeros(topic_count), np.zeros((topic_count, topic_count))
    with show_progress("sampling", sweeps) as bar:
        for sweep in range(1, sweeps + 1):
            likelihood = sampler.run_sweep()
            if sweep == sweeps // 4 >= _TRIAL_SWEEPS and topic_count > 2:
                sampler.replace_redundant_topics()
            if sweep > sweeps - sample_count:
                np.add(word_counts, chain.counts, out=word_counts, dtype=np.float32, casting="unsafe")
                mean += sampler.prior.mean / sample_count
                covariance += sampler.prior.covariance / sample_count
            bar.update(1, format_likelihood(likelihood))
    mean_counts = word_counts[chain.term_indices, :topic_count] / sample_count
    base, order = corpus.create_model(TopicFit(mean_counts, chain.alpha, chain.beta, likelihood), settings)
    return CorrelatedTopicModel(base, LogisticNormal(mean[order], covariance[np.ix_(order, order)]))


class _CorrelatedSampler:
    """Continues the LDA `chain` with `settings`, in `workers`."""

    def __init__(self, chain: GibbsChain, settings: Settings, workers: ThreadGroup) -> None:
        self._chain, self._settings, self._workers = chain, settings, workers
        self._documents = np.arange(len(chain.boundaries))
        self._ratios = pad_columns(np.ones((1, settings.topics)))
        self._identity = pad_columns(np.eye(settings.topics))
        self._likelihoods: list[float] = []
        self._set_logits(pad_columns(np.log(_count_topics(chain)[:, : settings.topics] + chain.alpha)))

    def _set_logits(self, logits: Float32Array) -> None:
        self._logits = logits
        self.prior = _estimate_prior(logits[:, : self._settings.topics])

    def run_sweep(self) -> float:
        """Resample the logits and the tokens' topics, and return the log-likelihood per token."""
        chain, counts = self._chain, _count_topics(self._chain)
        # Given its tokens' topics, a document is a bag whose terms are topics.
        rows, seeds = (
            CsrMatrix.from_dense(counts).drop_zeros(),
            chain.random.integers(2**63, size=len(counts)),
        )
        prior = pad_columns(self.prior.mean), pad_columns(self.prior.compute_precision())
        self._mixtures = sample_mixtures(
            rows, self._identity, prior, counts, self._logits, seeds, (_DRAWS_PER_SWEEP - 1, 1), self._workers
        )
        self._set_logits(self._logits)
        likelihood = sample_topics(chain, self._documents, self._ratios, self._mixtures, 0) / len(chain.words)
        self._likelihoods.append(likelihood)
        if len(self._likelihoods) % PRIOR_UPDATE_INTERVAL == 0:
            chain.update_priors(True, self._settings.beta is None)
        return likelihood

    def replace_redundant_topics(self) -> None:
        """Replace the most redundant topic by half of another, for as long as that raises the likelihood.

        LDA tends to fuse strongly correlated topics, and spends the free topic on a mixture of others.
        """
        chain = self._chain
        previous = np.mean(self._likelihoods[-_COMPARED_SWEEPS:])
        rejected: list[int] = []
        for _ in range(_MAX_TRIALS):
            topics, alpha, logits, beta = (
                chain.topics.copy(),
                chain.alpha.copy(),
                self._logits.copy(),
                chain.beta,
            )
            split_topic = self._replace_topic(rejected)
            trial = [self.run_sweep() for _ in range(_TRIAL_SWEEPS)]
            if (likelihood := np.mean(trial[-_COMPARED_SWEEPS:])) > previous:
                previous = likelihood
                continue
            chain.assign_topics(topics, alpha)
            chain.beta = beta
            self._set_logits(logits)
            rejected.append(split_topic)
            if len(rejected) == _MAX_REJECTIONS:
                return

    def _replace_topic(self, excluded: list[int]) -> int:
        """Drop the most redundant topic, split one that is not `excluded`, and return the latter."""
        chain, logits = self._chain, self._logits
        merge = SplitMergeMoves(chain, self._workers).propose_merges()[0]
        redundant = min(merge.target, merge.source, key=lambda topic: int(chain.sizes[topic]))
        topic, moved_tokens = _propose_split(chain, [redundant, *excluded])
        self._mixtures[:, redundant] = 0
        sample_topics(chain, self._documents, self._ratios, self._mixtures, 0)
        chain.topics[moved_tokens] = redundant
        chain.assign_topics(chain.topics, chain.alpha)
        fractions = normalize_sums(_count_topics(chain)[:, [topic, redundant]] + 1, axis=1)
        logits[:, [topic, redundant]] = logits[:, [topic]] + np.log(fractions)
        self._set_logits(logits)
        return topic


def _propose_split(chain: GibbsChain, excluded: list[int]) -> tuple[int, Int64Array]:
    """Return the topic whose terms vary most between documents, and the tokens of one half of those terms.

    The halves are the signs of the terms on the first axis of a correspondence analysis. The topics
    `excluded` are not considered.
    """
    token_documents = np.repeat(np.arange(len(chain.boundaries)), np.diff(chain.offsets))
    splits = []
    for topic in sorted(set(range(len(chain.alpha))).difference(excluded)):
        tokens = np.flatnonzero(chain.topics == topic)
        if not len(tokens):
            splits.append((-np.inf, topic, tokens))
            continue
        documents, words = token_documents[tokens], chain.words[tokens]
        # The pseudo-counts keep rare terms and short documents from dominating the axis.
        lengths, frequencies = (
            np.bincount(documents) + _SPLIT_SMOOTHING,
            np.bincount(words) + _SPLIT_SMOOTHING,
        )
        scores = chain.random.normal(size=len(frequencies))[words]
        for _ in range(_POWER_ITERATIONS):
            document_scores = (np.bincount(documents, scores) / lengths)[documents]
            scores = (np.bincount(words, document_scores) / frequencies)[words]
            scores = (scores - scores.mean()) / (scores.std() + 1e-12)
        covariances = np.bincount(documents, scores) ** 2 - np.bincount(documents, scores**2)
        splits.append((float((covariances / lengths).sum()), topic, tokens[scores > 0]))
    return max(splits, key=lambda split: split[0])[1:]


def _count_topics(chain: GibbsChain) -> Float32Array:
    """Return the padded topic counts of each document of `chain`."""
    counts: Float32Array = allocate_padded(len(chain.boundaries), len(chain.alpha))
    cells = np.repeat(np.arange(0, counts.size, counts.shape[1]), np.diff(chain.offsets))
    cells += chain.topics
    np.add.at(counts.reshape(-1), cells, np.float32(1))
    return counts


def _estimate_prior(logits: Float32Array) -> LogisticNormal:
    """Center each row of `logits` in place, and return their regularized mean and covariance."""
    document_count, topic_count = logits.shape
    logits -= logits.mean(axis=1, keepdims=True)
    # One pseudo-document with equal logits keeps the mean of an unused topic finite.
    mean = logits.sum(axis=0, dtype=np.float64) / (document_count + 1)
    deviations = logits - mean
    # An inverse Wishart prior: uncorrelated pseudo-documents, more where there are more pairs to estimate.
    prior_count = topic_count * min(3, topic_count / 7)
    scatter = deviations.T @ deviations
    scatter += prior_count * (scatter.diagonal().mean() + 1) / (document_count + 1) * np.eye(topic_count)
    return LogisticNormal(mean, center_matrix(scatter) / (document_count + prior_count))
