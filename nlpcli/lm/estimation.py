"""Estimates and prunes the back-off tables.

The n-grams are processed in blocks, so the counts and the tables may be in memory or on disk.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from nlpcli.lm import smoothing
from nlpcli.lm.counting import NgramCounts
from nlpcli.lm.kernels import training
from nlpcli.lm.pitman_yor import sample_pitman_yor
from nlpcli.lm.settings import Settings
from nlpcli.lm.smoothing import DiscountedCounts, Parameters
from nlpcli.lm.trie import BEGIN, Trie, compute_starts
from nlpcli.numeric.budget import MemoryBudget
from nlpcli.numeric.disk_array import LazyMappedArray, OutOfCoreArray, create_zeros_like

# The approximate memory for each n-gram.
_SAMPLER_BYTES = 100


def compute_discounts(
    ngrams: NgramCounts, settings: Settings, budget: MemoryBudget
) -> Iterator[DiscountedCounts]:
    """Yield each order of `ngrams`, discounted by the smoothing in `settings`, within `budget`."""
    if settings.smoothing == "pitman-yor":
        budget.warn_if_exceeded(_SAMPLER_BYTES * len(ngrams.words), "the sampler of pitman-yor")
        return iter(sample_pitman_yor(ngrams.load_columns(), settings.iterations, settings.seed))
    methods: dict[str, Callable[[NgramCounts, int], DiscountedCounts]] = {
        "kneser-ney": partial(smoothing.discount_kneser_ney, budget=budget),
        "mle": smoothing.discount_mle,
        "add-k": partial(smoothing.discount_add_k, k=settings.k),
        "witten-bell": smoothing.discount_witten_bell,
    }
    return (methods[settings.smoothing](ngrams, order) for order in range(1, ngrams.order + 1))


def estimate_trie(
    ngrams: NgramCounts, settings: Settings, budget: MemoryBudget
) -> tuple[Trie, list[Parameters]]:
    """Consume `ngrams`; return the trie for `settings` and each order's smoothing parameters.

    `budget` bounds the memory.
    """
    probabilities = create_zeros_like(ngrams.words, len(ngrams.words), np.float32)
    probabilities[:1] = np.array([1 / ngrams.outcome_count])
    backoffs = create_zeros_like(ngrams.words, len(ngrams.starts), np.float32)
    parameters = []
    orders = compute_discounts(ngrams, settings, budget)
    for order in range(1, ngrams.order + 1):
        terms = next(orders)
        _interpolate_order(
            ngrams, order, terms, settings.get_prune_threshold(order), probabilities, backoffs, budget
        )
        if terms.parameters:
            parameters.append(terms.parameters)
        del terms
    probabilities[1 + BEGIN : 2 + BEGIN] = np.zeros(1)
    with np.errstate(divide="ignore"):
        for column in (probabilities, backoffs[:-1]):
            if isinstance(column, np.ndarray):
                np.log(column, out=column)
            else:
                column[:] = LazyMappedArray(np.log, column)
    trie = Trie(ngrams.order, ngrams.starts, backoffs, ngrams.words, probabilities)
    return (_prune_trie(trie, ngrams, settings, budget) if any(settings.prune) else trie), parameters


def _interpolate_order(
    ngrams: NgramCounts,
    order: int,
    terms: DiscountedCounts,
    threshold: int,
    probabilities: OutOfCoreArray,
    backoffs: OutOfCoreArray,
    budget: MemoryBudget,
) -> None:
    lower_nodes, level = ngrams.get_node_slice(order - 1), ngrams.get_node_slice(order)
    lower = budget.gather_values(probabilities[lower_nodes], ngrams.suffixes[level], lower_nodes.start)
    for contexts, nodes, starts in ngrams.iterate_blocks(order, budget.block_size):
        span = slice(nodes.start - level.start, nodes.stop - level.start)
        counts, discounts, mixed = (
            np.asarray(column[span]) for column in (terms.counts, terms.discounts, lower)
        )
        if threshold:
            # As in KenLM, a pruned n-gram gives all its probability mass to the order below.
            discounts = np.where(np.asarray(ngrams.counts[nodes]) <= threshold, counts, discounts)
        weights = np.empty(len(starts) - 1, np.float32)
        training.interpolate_probabilities(starts, counts, discounts, terms.strength, mixed, weights)
        probabilities[nodes], backoffs[contexts] = mixed, weights


def _prune_trie(trie: Trie, ngrams: NgramCounts, settings: Settings, budget: MemoryBudget) -> Trie:
    """Compact the columns in place. Counts never rise with the order, so a kept n-gram's context is kept."""

    def get_keep_mask(order: int, nodes: slice) -> np.ndarray:
        threshold = settings.get_prune_threshold(order) if order else 0
        return np.asarray(ngrams.counts[nodes]) > (threshold or -1)

    context_count, node_count = 0, 1
    for order in range(1, trie.order + 1):
        for contexts, nodes, starts in ngrams.iterate_blocks(order, budget.block_size):
            context_mask, node_mask = get_keep_mask(order - 1, contexts), get_keep_mask(order, nodes)
            new_starts = node_count + compute_starts(node_mask)[starts[:-1][context_mask] - nodes.start]
            target = slice(context_count, context_count := context_count + len(new_starts))
            trie.starts[target] = new_starts
            trie.backoffs[target] = np.asarray(trie.backoffs[contexts])[context_mask]
            target = slice(node_count, node_count := node_count + int(node_mask.sum()))
            for column in (trie.words, trie.logprobs):
                column[target] = np.asarray(column[nodes])[node_mask]
    end = slice(context_count, context_count + 1)
    trie.starts[end], trie.backoffs[end] = np.array([node_count]), np.zeros(1)
    contexts, nodes = slice(end.stop), slice(node_count)
    return Trie(
        trie.order, trie.starts[contexts], trie.backoffs[contexts], trie.words[nodes], trie.logprobs[nodes]
    )
