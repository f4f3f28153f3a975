"""Zipf's law: the word of rank r has a probability proportional to r ** -exponent."""

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from nlpcli.numeric.types import Float64Array

NEWTON_STEPS = 100


def fit_exponent(counts: ArrayLike) -> float | None:
    """Return the maximum-likelihood exponent for the word `counts`, or None for fewer than two words.

    A least-squares fit of the log-log plot would be dominated by rare words, which have most of the ranks.
    """
    ranked = _sort_descending(counts)
    if len(ranked) < 2:
        return None
    log_ranks = np.log(np.arange(1, len(ranked) + 1))
    observed = np.average(log_ranks, weights=ranked)
    # The likelihood peaks where the law's mean log rank is the observed one.
    exponent = 1.0
    for _ in range(NEWTON_STEPS):
        probabilities = _compute_probabilities(len(ranked), exponent)
        mean = np.sum(probabilities * log_ranks)
        variance = np.sum(probabilities * (log_ranks - mean) ** 2)
        step = float(np.clip((mean - observed) / variance, -0.5, 0.5))
        exponent += step
        if abs(step) < 1e-10:
            break
    return max(0.0, round(exponent, 6))


def draw_zipf_plot(figure: Figure, counts: ArrayLike) -> None:
    """Plot `counts` against rank on log-log axes in `figure`, with the fitted law."""
    ranked = _sort_descending(counts)
    # Words of equal count form a horizontal segment, so only its end points are plotted.
    changes = np.flatnonzero(np.diff(ranked))
    corners = np.unique([0, *changes, *(changes + 1), len(ranked) - 1])
    axes = figure.subplots()
    axes.loglog(corners + 1, ranked[corners], marker=".", markersize=3, linewidth=1, label="observed")
    exponent = fit_exponent(ranked)
    if exponent is not None:
        expected = ranked.sum() * _compute_probabilities(len(ranked), exponent)
        axes.loglog([1, len(ranked)], expected[[0, -1]], "--", label=f"Zipf's law, exponent {exponent:.2f}")
    _format_log_axes(axes, "rank", "count", ranked)
    axes.legend()


def compute_spectrum(counts: ArrayLike) -> list[dict[str, int]]:
    """Return each distinct value of the word `counts`, ascending, with the number of types that have it."""
    values, type_counts = np.unique(counts, return_counts=True)
    pairs = zip(values.tolist(), type_counts.tolist(), strict=True)
    return [{"count": count, "types": type_count} for count, type_count in pairs]


def draw_spectrum_plot(figure: Figure, counts: ArrayLike) -> None:
    """Plot the number of types that have each of the word `counts` on log-log axes in `figure`."""
    axes = figure.subplots()
    axes.loglog(*np.unique(counts, return_counts=True), ".")
    _format_log_axes(axes, "count", "types with that count", np.asarray(counts, np.float64))


def _format_log_axes(axes: Axes, x_label: str, y_label: str, counts: Float64Array) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        # The default labels of a log axis are mathtext, which `plots.figure` disables.
        axis.set_major_formatter("{x:,.10g}")
        axis.set_minor_formatter("")
    # At least one decade, so that a tiny corpus has labelled ticks too.
    axes.set_xlim(0.8, max(axes.get_xlim()[1], 12))
    axes.set_ylim(0.8, max(axes.get_ylim()[1], 12))
    axes.set(xlabel=x_label, ylabel=y_label, title=f"{counts.sum():,.0f} tokens, {len(counts):,} types")


def _sort_descending(counts: ArrayLike) -> Float64Array:
    return np.sort(np.asarray(counts, np.float64))[::-1]


def _compute_probabilities(type_count: int, exponent: float) -> Float64Array:
    weights: Float64Array = np.arange(1.0, type_count + 1) ** -exponent
    return weights / float(weights.sum())
