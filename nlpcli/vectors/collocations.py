"""Association measures for bigrams."""

from collections.abc import Callable

import numpy as np

from nlpcli.numeric.types import Float64Array


def compute_log_likelihood(
    pair_counts: Float64Array, first_counts: Float64Array, second_counts: Float64Array, total: float
) -> Float64Array:
    """Return Dunning's G² for bigrams that occur `pair_counts` times among `total` bigrams.

    `first_counts` bigrams start with the same word, and `second_counts` end with the same word.
    """
    cells = (
        (pair_counts, first_counts, second_counts),
        (first_counts - pair_counts, first_counts, total - second_counts),
        (second_counts - pair_counts, total - first_counts, second_counts),
        (total - first_counts - second_counts + pair_counts, total - first_counts, total - second_counts),
    )
    score = np.zeros_like(pair_counts)
    for observed, row, column in cells:
        ratio = np.divide(observed * total, row * column, out=np.ones_like(score), where=observed > 0)
        score += 2 * observed * np.log(ratio)
    return score


def compute_pmi(
    pair_counts: Float64Array, first_counts: Float64Array, second_counts: Float64Array, total: float
) -> Float64Array:
    """Return the mutual information, in bits, of `pair_counts`, `first_counts`, `second_counts`, `total`."""
    return np.log2(pair_counts * total / (first_counts * second_counts))


def compute_t_score(
    pair_counts: Float64Array, first_counts: Float64Array, second_counts: Float64Array, total: float
) -> Float64Array:
    """Return the t-score of `pair_counts`, given `first_counts`, `second_counts` and `total`."""
    return (pair_counts - first_counts * second_counts / total) / np.sqrt(pair_counts)


MEASURES: dict[str, Callable[[Float64Array, Float64Array, Float64Array, float], Float64Array]] = {
    "likelihood": compute_log_likelihood,
    "pmi": compute_pmi,
    "t-score": compute_t_score,
}
