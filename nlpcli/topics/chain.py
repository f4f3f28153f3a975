"""The state of a collapsed Gibbs sampler: a topic for each token."""

import math
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nlpcli.numeric.cpu import select_simd_variant
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.types import Float64Array, Int32Array, Int64Array, IntArray
from nlpcli.topics.kernels import gibbs
from nlpcli.topics.matrices import ThreadGroup, allocate_padded, pad_columns
from nlpcli.topics.priors import TailCounts, estimate_alpha, estimate_beta

kernel = select_simd_variant(gibbs)

_TOKENS_PER_THREAD = 50_000
# Every thread iterates over every document.
_MAX_THREADS = 16
# Each lane excludes one token from the counts at a time, which would bias a tiny corpus.
_TOKENS_PER_LANE = 250


class GibbsChain:
    """The topic of each token in `words`, whose ids are below `term_count`; `random` draws the samples.

    Document `d` has the tokens `boundaries[d, 0] : boundaries[d, -1]`, and those of vocabulary shard `s`
    start at `boundaries[d, s]`. Each thread owns one shard, and the threads rotate over groups of documents.
    No two write the same counts, so the result depends on the thread count but not on timing.
    """

    def __init__(
        self, boundaries: Int64Array, words: Int32Array, term_count: int, random: np.random.Generator
    ) -> None:
        self.boundaries = boundaries
        self.words = words
        self.term_count = term_count
        self.random = random
        self.offsets = np.append(boundaries[:, 0], len(words))
        self.term_indices = np.arange(term_count)
        """Each term's id in `words`."""
        shard_count = boundaries.shape[1] - 1
        bounds = np.searchsorted(self.offsets, np.arange(shard_count) * len(words) // shard_count).tolist()
        self._groups = [slice(start, end) for start, end in pairwise([*bounds, len(boundaries)])]
        self._lanes = min(8, 1 + len(words) // _TOKENS_PER_LANE)
        self._count_type = np.uint16 if np.bincount(words).max() < 2**16 else np.int32
        self._max_length = int(np.diff(self.offsets).max())

    @classmethod
    def from_rows(cls, rows: CsrMatrix, term_count: int, jobs: int, random: np.random.Generator) -> Self:
        """Return a chain for the integer counts `rows` over `term_count` terms, in up to `jobs` threads.

        `random` draws the samples. Call `initialize_topics` next.
        """
        token_count = int(rows.values.sum())
        shard_count = max(1, min(jobs, token_count // _TOKENS_PER_THREAD, _MAX_THREADS))
        # Round-robin by frequency balances the shards, and keeps the most used counts adjacent.
        ranked = np.argsort(-rows.sum_columns(term_count), kind="stable")
        shard_terms = [ranked[shard::shard_count] for shard in range(shard_count)]
        new_ids = np.argsort(np.concatenate(shard_terms))
        key_type = np.int32 if rows.row_count * term_count < 2**31 else np.int64
        keys: IntArray = np.repeat(np.arange(rows.row_count, dtype=key_type) * term_count, rows.row_lengths)
        keys += new_ids.astype(np.int32)[rows.columns]
        keys = np.repeat(keys, rows.values.astype(np.int64))
        keys.sort()
        starts = np.arange(rows.row_count)[:, None] * term_count + np.cumsum([0, *map(len, shard_terms)])
        boundaries = np.searchsorted(keys, starts.astype(key_type))
        keys %= term_count
        chain = cls(boundaries, keys.astype(np.int32, copy=False), term_count, random)
        chain.term_indices = new_ids
        return chain

    def initialize_topics(self, alpha: Float64Array, beta: float) -> None:
        """Assign random topics, and set the priors `alpha` and `beta`."""
        self.beta = beta
        self.assign_topics(self.random.integers(len(alpha), size=len(self.words), dtype=np.int16), alpha)

    def assign_topics(self, topics: NDArray[np.int16], alpha: Float64Array) -> None:
        """Set the tokens' `topics` and the prior `alpha`, and recompute the counts."""
        self.topics = topics
        self.alpha = alpha
        self.counts = allocate_padded(self.term_count, len(alpha), self._count_type)
        kernel.count_word_topics(self.words, topics, self.counts)
        self._sizes = np.bincount(topics, minlength=self.counts.shape[1]).astype(np.int32)

    def retain_topics(self, topic_ids: Int64Array) -> None:
        """Keep only `topic_ids`, reindexed from 0. The tokens of each other topic move to a random one."""
        if len(topic_ids) < len(self.alpha):
            new_ids = self.random.integers(len(topic_ids), size=len(self.alpha), dtype=np.int16)
            new_ids[topic_ids] = np.arange(len(topic_ids))
            self.assign_topics(new_ids.take(self.topics), self.alpha[topic_ids])

    @property
    def sizes(self) -> Int32Array:
        """The number of tokens in each topic."""
        return self._sizes[: len(self.alpha)]

    def run_sweeps(self, workers: ThreadGroup, sweep_count: int = 1) -> None:
        """Resample every token's topic `sweep_count` times, in the threads of `workers`."""
        jobs = len(self._groups)
        alpha, mass = pad_columns(self.alpha), self.beta * self.term_count
        scratch = [allocate_padded(24, len(alpha)) for _ in range(jobs)]
        sizes = [allocate_padded(1, len(alpha), np.int32)[0] for _ in range(jobs)]

        def sweep_shard(step: int, seeds: list[int], job: int) -> None:
            sizes[job][:] = self._sizes
            documents = self._groups[(job + step) % jobs]
            state = (self.words, self.topics, self.counts, sizes[job], alpha, self.beta, mass, scratch[job])
            response = self.create_response(documents)
            kernel.run_sweep(self.boundaries[documents], job, *state, self._lanes, seeds[job], response)

        for step, seeds in enumerate(self.random.integers(2**63, size=(sweep_count * jobs, jobs)).tolist()):
            workers.map_items(partial(sweep_shard, step, seeds), range(jobs))
            self._sizes += sum(job_sizes - self._sizes for job_sizes in sizes)

    def create_response(self, documents: slice) -> gibbs.Response | None:
        """Return the likelihood of what `documents` have besides their words. LDA has none."""
        return None

    def count_document_topics(self) -> TailCounts:
        """Return the counts of topics in documents, grouped by topic."""
        capacities = np.minimum(self.sizes, self._max_length).astype(np.int64)
        starts = capacities.cumsum() - capacities
        cells = np.zeros(capacities.sum(), np.int32)
        kernel.count_document_tails(self.offsets, self.topics, starts, starts.copy(), cells)
        indices = np.flatnonzero(cells > 0)
        groups = np.searchsorted(starts, indices, "right") - 1
        return TailCounts(cells[indices], indices - starts[groups], groups)

    def update_priors(self, update_alpha: bool, update_beta: bool) -> float:
        """Re-estimate the priors if `update_alpha` or `update_beta`; return ln P(words, topics) per token."""
        document_topics, word_topics = self.count_document_topics(), TailCounts.from_counts(self.counts)
        lengths = TailCounts.from_counts(np.diff(self.offsets))
        if update_alpha:
            self.alpha = estimate_alpha(self.alpha, document_topics, lengths)
        if update_beta:
            self.beta = estimate_beta(self.beta, word_topics, self.sizes, self.term_count)
        topic_log_prob = document_topics.sum_log_rising(self.alpha) - lengths.sum_log_rising(self.alpha.sum())
        normalizer = sum_log_rising(self.sizes.tolist(), self.beta * self.term_count)
        word_log_prob = word_topics.sum_log_rising(self.beta) - normalizer
        return (topic_log_prob + word_log_prob) / len(self.words)


def sum_log_rising(counts: list[int], prior: float) -> float:
    """Return the sum of ln Γ(count + `prior`) - ln Γ(`prior`) over `counts`."""
    return sum(math.lgamma(count + prior) - math.lgamma(prior) for count in counts)
