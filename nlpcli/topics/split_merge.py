"""Split and merge moves on whole topics, which a sampler of single tokens rarely achieves.

Without them, it often converges with two topics fused and another duplicated or divided.
"""

from typing import NamedTuple

import numpy as np

from nlpcli.numeric.types import BoolArray, Float32Array, Float64Array, Int64Array
from nlpcli.topics.chain import GibbsChain, sum_log_rising
from nlpcli.topics.matrices import ThreadGroup
from nlpcli.topics.priors import TailCounts, clip_prior

_SPLIT_SWEEPS = 20
# With a smaller prior, a short document could not move between the two halves.
_MIN_SPLIT_ALPHA = 0.2


class Merge(NamedTuple):
    """A proposal to merge the topic `source` into `target`, which lowers the log-likelihood by `loss`."""

    loss: float
    target: int
    source: int


class Split(NamedTuple):
    """A proposal to move `moved_tokens` out of `topic`, which raises the log-likelihood by `gain`."""

    gain: float
    topic: int
    moved_tokens: Int64Array


class SplitMergeMoves:
    """Proposes moves on `chain`, in `workers`, and applies them. Each topic is in at most one move."""

    def __init__(self, chain: GibbsChain, workers: ThreadGroup) -> None:
        self._workers = workers
        self._chain = chain
        self._alpha = chain.alpha.copy()
        self._documents = np.repeat(np.arange(len(chain.boundaries), dtype=np.int32), np.diff(chain.offsets))
        self._tokens = np.split(np.argsort(chain.topics, kind="stable"), chain.sizes.cumsum()[:-1])
        self._moved: set[int] = set()

    def propose_merges(self) -> list[Merge]:
        """Return candidate merges, by ascending loss."""
        return sorted(self._workers.map_items(self._score_merge, self._select_similar_pairs()))

    def propose_splits(self) -> list[Split]:
        """Return a candidate split of each topic, by descending gain."""
        topics = np.flatnonzero(self._chain.sizes > 1).tolist()
        generators = self._chain.random.spawn(len(topics))
        splits = self._workers.map_items(
            lambda job: self._sample_split(*job), list(zip(topics, generators, strict=True))
        )
        return sorted(splits, key=lambda split: -split.gain)

    def are_unchanged(self, *topics: int) -> bool:
        """Return whether no applied move involves any of `topics`."""
        return self._moved.isdisjoint(topics)

    def apply_merge(self, merge: Merge) -> None:
        """Reassign the tokens as `merge` proposes."""
        self._chain.topics[self._tokens[merge.source]] = merge.target
        self._alpha[merge.target] = clip_prior(self._alpha[merge.target] + self._alpha[merge.source])
        self._moved |= {merge.target, merge.source}

    def apply_split(self, split: Split, target: int | None = None) -> None:
        """Move the tokens of `split` to the topic `target`, which a merge has emptied, or to a new one."""
        if target is None:
            target, self._alpha = len(self._alpha), np.append(self._alpha, 0)
        self._chain.topics[split.moved_tokens] = target
        self._alpha[[split.topic, target]] = clip_prior(self._alpha[split.topic] / 2)
        self._moved |= {split.topic, target}

    def update_chain(self) -> bool:
        """Recompute the chain's counts, and return whether any move was applied."""
        if self._moved:
            self._chain.assign_topics(self._chain.topics, self._alpha)
        return bool(self._moved)

    def _select_similar_pairs(self) -> list[tuple[int, int]]:
        """Pair each topic with the most similar one by words, and with the one it co-occurs with most."""
        chain, topic_count = self._chain, len(self._alpha)
        roots = np.sqrt(chain.counts, dtype=np.float32)
        word_similarity = (roots.T @ roots)[:topic_count, :topic_count]
        sampled_tokens = np.arange(0, len(chain.words), 1 + len(chain.words) // (2000 * topic_count))
        documents = self._documents[sampled_tokens]
        partner_tokens = chain.random.integers(chain.offsets[documents], chain.offsets[documents + 1])
        keys = chain.topics[sampled_tokens].astype(np.int64) * topic_count + chain.topics[partner_tokens]
        cooccurrences = np.bincount(keys, minlength=topic_count**2).reshape(topic_count, topic_count)
        pairs = set()
        for similarity in (word_similarity, cooccurrences + cooccurrences.T):
            scaled = similarity / np.sqrt(chain.sizes + 1.0)
            np.fill_diagonal(scaled, -1)
            pairs |= {(min(pair), max(pair)) for pair in enumerate(scaled.argmax(axis=1).tolist())}
        return sorted(pair for pair in pairs if pair[0] != pair[1])

    def _score_merge(self, pair: tuple[int, int]) -> Merge:
        tokens = np.sort(np.concatenate([self._tokens[topic] for topic in pair]), kind="stable")
        sides = self._chain.topics.take(tokens) == pair[1]
        return Merge(self._estimate_log_bayes_factor(tokens, sides, self._alpha[list(pair)]), *pair)

    def _sample_split(self, topic: int, random: np.random.Generator) -> Split:
        chain, tokens = self._chain, self._tokens[topic]
        starts = np.flatnonzero(np.diff(self._documents[tokens], prepend=-1, append=-1))
        subchain = GibbsChain(
            np.column_stack([starts[:-1], starts[1:]]), chain.words[tokens], chain.term_count, random
        )
        subchain.initialize_topics(np.full(2, max(self._alpha[topic] / 2, _MIN_SPLIT_ALPHA)), chain.beta)
        subchain.run_sweeps(ThreadGroup(), _SPLIT_SWEEPS)
        sides = subchain.topics == 1
        alpha = self._alpha[topic] * (subchain.sizes + 1) / (len(tokens) + 2)
        return Split(self._estimate_log_bayes_factor(tokens, sides, alpha), topic, tokens[sides])

    def _estimate_log_bayes_factor(self, tokens: Int64Array, sides: BoolArray, alpha: Float64Array) -> float:
        """Estimate ln P(words | two topics) - ln P(words | one topic).

        The probability of the single partition `sides` would penalize overlapping topics, which have many
        equally good partitions. So the conditional entropy of each token's side is added.
        """
        if not len(tokens):
            return 0.0
        chain = self._chain
        beta, mass = chain.beta, chain.beta * chain.term_count
        document_indices = self._documents.take(tokens)
        documents = 2 * np.cumsum(np.diff(document_indices, prepend=document_indices[0]) != 0) + sides
        words = 2 * chain.words.take(tokens).astype(np.int64) + sides
        document_counts = np.bincount(documents, minlength=(documents[-1] | 1) + 1)
        word_counts = np.bincount(words, minlength=2 * chain.term_count)
        sizes = np.array([len(sides) - np.count_nonzero(sides), np.count_nonzero(sides)])

        def compute_split_gain(
            counts: Int64Array, first_prior: float, second_prior: float, merged_prior: float
        ) -> float:
            first_counts, second_counts = counts[::2], counts[1::2]
            split_log_prob = TailCounts.from_counts(first_counts).sum_log_rising(
                first_prior
            ) + TailCounts.from_counts(second_counts).sum_log_rising(second_prior)
            return split_log_prob - TailCounts.from_counts(first_counts + second_counts).sum_log_rising(
                merged_prior
            )

        joint = compute_split_gain(document_counts, alpha[0], alpha[1], alpha.sum()) + compute_split_gain(
            word_counts, beta, beta, beta
        )
        joint += sum_log_rising([len(tokens)], mass) - sum_log_rising(sizes.tolist(), mass)

        def compute_odds(counts: Int64Array, priors: Float64Array | float) -> Float32Array:
            """For a token in each cell, the weight of the other side over that of its own."""
            pairs = counts.reshape(-1, 2)
            return (
                ((pairs + priors)[:, ::-1] / (np.maximum(pairs - 1, 0) + priors)).astype(np.float32).ravel()
            )

        token_odds = compute_odds(document_counts, alpha).take(documents) * compute_odds(
            word_counts, beta
        ).take(words)
        token_odds /= compute_odds(sizes, mass).take(sides.view(np.uint8))
        entropy = np.log1p(token_odds) - np.log(token_odds) * (token_odds / (1 + token_odds))
        return joint + float(entropy.sum(dtype=np.float64))
