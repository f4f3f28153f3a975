"""The smoothing methods. Each defines an n-gram's count, and the discount that goes to the order below:

    P(w | h) = (count(h w) - discount(h w) + (strength + Σ discount(h ·)) P(w | h without its first word))
               / (strength + Σ count(h ·))

Below the unigrams lies the uniform distribution over the vocabulary, END and UNKNOWN.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from nlpcli.errors import warn
from nlpcli.lm.counting import NgramCounts
from nlpcli.numeric.budget import MemoryBudget
from nlpcli.numeric.disk_array import LazyMappedArray, OutOfCoreArray, iterate_blocks

Parameters = dict[str, float | list[float]]

FALLBACK_DISCOUNTS = [0.5, 1.0, 1.5]


@dataclass
class DiscountedCounts:
    """The terms of the formula for one order, and the estimated parameters."""

    counts: OutOfCoreArray
    discounts: OutOfCoreArray
    strength: float = 0.0
    parameters: Parameters | None = None


def discount_mle(ngrams: NgramCounts, order: int) -> DiscountedCounts:
    """Return the undiscounted counts of `order` in `ngrams`."""
    counts = _to_float32(ngrams.counts[ngrams.get_node_slice(order)])
    return DiscountedCounts(counts, LazyMappedArray(np.zeros_like, counts))


def discount_add_k(ngrams: NgramCounts, order: int, k: float) -> DiscountedCounts:
    """Return `order` of `ngrams` with `k` added. Only full histories keep counts, so back-off is uniform."""
    counts = _to_float32(ngrams.get_observed_counts(order))
    return DiscountedCounts(counts, LazyMappedArray(np.zeros_like, counts), k * ngrams.outcome_count)


def discount_witten_bell(ngrams: NgramCounts, order: int) -> DiscountedCounts:
    """Return `order` of `ngrams`, where each distinct word after a context adds one back-off event."""
    counts = _to_float32(ngrams.counts[ngrams.get_node_slice(order)])
    return DiscountedCounts(
        LazyMappedArray(lambda block: block + np.sign(block), counts), LazyMappedArray(np.sign, counts)
    )


def discount_kneser_ney(ngrams: NgramCounts, order: int, budget: MemoryBudget) -> DiscountedCounts:
    """Return `order` of `ngrams` under modified Kneser-Ney (Chen and Goodman 1998), within `budget`.

    Lower orders use continuation counts: the number of distinct preceding words.
    """
    counts = ngrams.get_observed_counts(order)
    if order < ngrams.order:
        budget.accumulate_counts(
            counts, ngrams.suffixes[ngrams.get_node_slice(order + 1)], ngrams.bounds[order]
        )
    discounts = estimate_discounts(counts)
    if discounts is None:
        discounts = FALLBACK_DISCOUNTS
        if len(counts):
            warn("too few n-grams to estimate Kneser-Ney discounts for an order; it uses 0.5, 1 and 1.5")
    by_count = np.array([0, *discounts], np.float32)
    parameters: Parameters = {"discounts": [round(discount, 6) for discount in discounts]}
    return DiscountedCounts(
        _to_float32(counts), LazyMappedArray(partial(by_count.take, mode="clip"), counts), 0.0, parameters
    )


def estimate_discounts(counts: OutOfCoreArray) -> list[float] | None:
    """Return the discounts for counts of 1, 2, and 3 or more, or None if `counts` give no valid ones."""
    frequencies = dict.fromkeys((1, 2, 3, 4), 0)
    for block in iterate_blocks(counts):
        for count in frequencies:
            frequencies[count] += int(np.count_nonzero(block == count))
    if not (frequencies[1] and frequencies[2] and frequencies[3]):
        return None
    scale = frequencies[1] / (frequencies[1] + 2 * frequencies[2])
    discounts = [
        count - (count + 1) * scale * frequencies[count + 1] / frequencies[count] for count in (1, 2, 3)
    ]
    return discounts if min(discounts) > 1e-6 else None


def _to_float32(counts: OutOfCoreArray) -> LazyMappedArray:
    return LazyMappedArray(lambda block: block.astype(np.float32), counts)
