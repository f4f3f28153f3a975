"""Trains the dynamic topic model: Gibbs sampling of tokens, and Kalman smoothing of words and shares.

A token must not be attracted by drift that it caused itself. So the documents are split into folds, and each
fold is sampled under the drift of the others, which also cross-validates the variance of that drift.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nlpcli.errors import warn
from nlpcli.limits import MAX_FLOAT64_TABLE_VALUES, require_size
from nlpcli.numeric.types import Float32Array, Float64Array, Int64Array
from nlpcli.progress import show_progress
from nlpcli.topics.chain import GibbsChain
from nlpcli.topics.corpus import TopicCorpus
from nlpcli.topics.drift import RandomWalk
from nlpcli.topics.dynamic_model import Drift, DynamicTopicModel, Periods
from nlpcli.topics.matrices import ThreadGroup, TopicFit, allocate_padded, normalize_sums, pad_columns
from nlpcli.topics.periods import compute_period_ids, select_period
from nlpcli.topics.priors import clip_prior, format_likelihood
from nlpcli.topics.settings import Settings
from nlpcli.topics.structured_chain import create_lda_chain, sample_topics

_FOLD_COUNT = 3
_SWEEPS_PER_CYCLE = 7
_MAX_SAMPLES = 10
# The cycles that tune the variances, each with the factor of its search.
_TUNING_FACTORS = {0: 3.0, 2: 2.0, 6: 1.4}
# A term with fewer tokens in a topic has no drift there.
_MIN_DRIFT_COUNT = 0.5
_MIN_EXPOSURE = 0.01

type _Observations = tuple[Float32Array, Float32Array]


def train_dynamic_model(corpus: TopicCorpus, settings: Settings, workers: ThreadGroup) -> DynamicTopicModel:
    """Train on `corpus` with `settings`, in the threads of `workers`."""
    times = corpus.load_field_values()
    period = settings.period or select_period(times)
    period_ids, periods = np.unique(compute_period_ids(times, period), return_inverse=True)
    if len(period_ids) == 1:
        warn("all documents are in one period, so the topics cannot change; check `time_field` and `period`")
    chain, sweeps = create_lda_chain(corpus, settings, workers)
    axes = {"periods": len(period_ids), "terms of topics": int(np.count_nonzero(chain.counts))}
    require_size(axes, MAX_FLOAT64_TABLE_VALUES, "set a longer `period`")
    sampler = _DynamicSampler(chain, periods, period_ids)
    samples, likelihood = sampler.run_cycles(settings, sweeps)
    fit, shares, drift = sampler.average_samples(samples, likelihood)
    base, order = corpus.create_model(fit, settings)
    variances = {"word_variance": sampler.word_walk.variance, "share_variance": sampler.share_walk.variance}
    base.metadata |= {"time_field": settings.time_field, "period": period}
    base.metadata |= {name: float(f"{variance:.3g}") for name, variance in variances.items()}
    return DynamicTopicModel(
        base,
        Periods(period_ids, np.bincount(periods), *(table.take(order, axis=1) for table in shares)),
        drift._replace(topic=np.argsort(order).astype(np.int32)[drift.topic]),
    )


class _DynamicSampler:
    """Continues `chain`, whose documents have the indices `periods` into `period_ids`."""

    def __init__(self, chain: GibbsChain, periods: Int64Array, period_ids: Float64Array) -> None:
        self.chain = chain
        self.word_walk, self.share_walk = RandomWalk(period_ids), RandomWalk(period_ids)
        self._shape = len(period_ids), len(chain.alpha)
        self._periods = periods
        self._lengths = np.diff(chain.offsets)
        self._token_periods = np.repeat(periods.astype(np.int32), self._lengths)
        self._token_weights = np.repeat((1 / self._lengths).astype(np.float32), self._lengths)

    def run_cycles(self, settings: Settings, sweep_count: int) -> tuple[list[NDArray[np.int16]], float]:
        """Run `sweep_count` sweeps with `settings`; return the last cycles' topics and the log-likelihood."""
        chain, samples = self.chain, []
        starts = range(0, sweep_count, _SWEEPS_PER_CYCLE)
        with show_progress("sampling", sweep_count) as bar:
            for cycle, start in enumerate(starts):
                sweeps = min(_SWEEPS_PER_CYCLE, sweep_count - start)
                folds = chain.random.permutation(len(self._periods)) % _FOLD_COUNT
                likelihood = sum(
                    self._sample_fold(folds == fold, sweeps, None if fold else _TUNING_FACTORS.get(cycle))
                    for fold in range(_FOLD_COUNT)
                ) / len(chain.words)
                chain.update_priors(settings.alpha is None, settings.beta is None)
                if cycle >= max(len(starts) // 3, len(starts) - _MAX_SAMPLES):
                    samples.append(chain.topics.copy())
                bar.update(sweeps, format_likelihood(likelihood))
        return samples, likelihood

    def _sample_fold(self, in_fold: NDArray[np.bool_], sweeps: int, tuning_factor: float | None) -> float:
        """Run `sweeps` over the documents `in_fold`, and return their log-likelihood in the last one."""
        chain, fold_tokens = self.chain, np.repeat(in_fold, self._lengths)
        # A term with one token in a topic has no other token to take its drift from.
        cells = np.flatnonzero(chain.counts > 1)
        words, shares, _ = self._count_tokens([chain.topics], ~fold_tokens, cells)
        if tuning_factor:
            fold_words, fold_shares, _ = self._count_tokens([chain.topics], fold_tokens, cells)
            self.word_walk.tune_variance(words, fold_words, tuning_factor)
            self.share_walk.tune_variance(shares, fold_shares, tuning_factor)
        word_ratios, alphas = np.exp(self.word_walk.fit_counts(*words)), pad_columns(self._fit_alphas(shares))
        documents = np.flatnonzero(in_fold)
        documents = documents[np.argsort(self._periods[documents], kind="stable")]
        bounds = np.searchsorted(self._periods[documents], np.arange(len(alphas) + 1))
        ratios = allocate_padded(*chain.counts.shape)
        ratios[:] = 1
        cell_topics, cell_counts = cells % ratios.shape[1], chain.counts.take(cells)
        sizes = np.bincount(cell_topics, cell_counts, len(chain.alpha))
        likelihood = 0.0
        for period, (start, end) in enumerate(pairwise(bounds)):
            # Each topic's probabilities must still sum to 1.
            totals = np.bincount(cell_topics, cell_counts * word_ratios[period], len(sizes))
            ratios.put(cells, word_ratios[period] * (sizes / np.maximum(totals, 1e-9))[cell_topics])
            for _ in range(sweeps):
                score = sample_topics(chain, documents[start:end], ratios, alphas[period, None], 1)
            likelihood += score
        return likelihood

    def _count_tokens(
        self, samples: list[NDArray[np.int16]], tokens: NDArray[np.bool_] | slice, cells: Int64Array
    ) -> tuple[_Observations, _Observations, Float32Array]:
        """Count `tokens` by period, averaged over `samples` of their topics.

        Returns the counts and exposures of the flat `cells` of the chain's counts, those of the topics'
        proportions in documents, and the sizes of the topics.
        """
        width = self.chain.counts.shape[1]
        periods, words = self._token_periods[tokens], self.chain.words[tokens] * width
        # All other cells share an extra column.
        columns = np.full(self.chain.counts.size, len(cells), np.int32)
        columns[cells] = np.arange(len(cells))
        counts = np.zeros((self._shape[0], len(cells) + 1), np.float32)
        sizes, proportions = np.zeros((2, *self._shape), np.float32)
        for sample in samples:
            topics = sample[tokens]
            counts += _count_pairs(periods, columns[words + topics], counts.shape) / len(samples)
            sizes += _count_pairs(periods, topics, self._shape) / len(samples)
            proportions += _count_pairs(periods, topics, self._shape, self._token_weights[tokens]) / len(
                samples
            )
        document_counts = np.broadcast_to(proportions.sum(axis=1, keepdims=True) + _MIN_EXPOSURE, self._shape)
        word_exposures = (sizes + _MIN_EXPOSURE).take(cells % width, axis=1)
        return (counts[:, :-1], word_exposures), (proportions, document_counts), sizes

    def _fit_alphas(self, shares: _Observations) -> Float64Array:
        """Return each period's prior: the chain's alpha, with its mean moved by the drift of `shares`."""
        alphas = self.chain.alpha * np.exp(self.share_walk.fit_counts(*shares))
        clipped: Float64Array = clip_prior(normalize_sums(alphas, axis=1) * self.chain.alpha.sum())
        return clipped

    def average_samples(
        self, samples: list[NDArray[np.int16]], likelihood: float
    ) -> tuple[TopicFit, tuple[NDArray[Any], NDArray[Any]], Drift]:
        """Return the fit of `samples` with `likelihood`, each period's alpha and sizes, and the drift."""
        chain = self.chain
        counts = sum(_count_pairs(chain.words, topics, chain.counts.shape) for topics in samples)
        mean_counts = np.divide(counts, len(samples))
        cells = np.flatnonzero(mean_counts >= _MIN_DRIFT_COUNT)
        words, shares, sizes = self._count_tokens(samples, slice(None), cells)
        terms, topics = np.divmod(cells, chain.counts.shape[1])
        drift = Drift(
            np.argsort(chain.term_indices)[terms].astype(np.int32),
            topics.astype(np.int32),
            np.ascontiguousarray(self.word_walk.fit_counts(*words).T).round(3),
        )
        fit = TopicFit(
            mean_counts[chain.term_indices, : len(chain.alpha)], chain.alpha, chain.beta, likelihood
        )
        return fit, (self._fit_alphas(shares), sizes), drift


def _count_pairs(
    rows: NDArray[Any], columns: NDArray[Any], shape: tuple[int, ...], weights: Float32Array | None = None
) -> Float32Array:
    """Return a matrix of `shape` that counts the pairs of `rows` and `columns`, with `weights`."""
    cells = rows.astype(np.int64) * shape[1] + columns
    return np.bincount(cells, weights, shape[0] * shape[1]).astype(np.float32).reshape(shape)
