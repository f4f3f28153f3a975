"""Smooths counts over time, under a Gaussian random walk of their log rates.

Matrices have a row for each period and a column for each independent series.
"""

import numpy as np

from nlpcli.numeric.types import Float32Array, Float64Array

MAX_LOG_RATIO = 20
_NEWTON_STEPS, _MAX_STEP = 5, 1.5
_MIN_VARIANCE, _MAX_VARIANCE = 1e-5, 10.0
_MIN_COUNT = 1e-6


def fit_log_ratios(counts: Float32Array, exposures: Float32Array, variances: Float64Array) -> Float32Array:
    """Return the log of each period's rate over the series' mean rate, at the posterior mode.

    `counts` are Poisson with a mean of rate * `exposures`, which are positive. From period t to t + 1, a log
    rate takes a normal step with `variances[t]`. Each step of Newton's method is one Kalman smoother.
    """
    totals = counts.sum(axis=0) + _MIN_COUNT
    mean_rates = totals / exposures.sum(axis=0)
    log_ratios = np.zeros_like(counts)
    expected = exposures * mean_rates
    for _ in range(_NEWTON_STEPS):
        steps = log_ratios - 1
        steps *= expected
        steps += counts
        smooth_observations(steps, expected, variances)
        steps -= log_ratios
        log_ratios += np.clip(steps, -_MAX_STEP, _MAX_STEP, out=steps)
        np.exp(log_ratios, out=expected)
        expected *= exposures
        rates = totals / expected.sum(axis=0)
        expected *= rates
        log_ratios += np.log(rates / mean_rates)
    return np.clip(log_ratios, -MAX_LOG_RATIO, MAX_LOG_RATIO, out=log_ratios)


def smooth_observations(weighted: Float32Array, precisions: Float32Array, variances: Float64Array) -> None:
    """Replace `weighted`, observations times their `precisions`, with the posterior means of a random walk.

    The walk has the step `variances` and a flat initial prior. `precisions` is overwritten.
    """
    steps = list(enumerate(variances.tolist()))
    for period, variance in steps:
        gain = 1 / (1 + variance * precisions[period])
        precisions[period + 1] += gain * precisions[period]
        weighted[period + 1] += gain * weighted[period]
    weighted[-1] /= precisions[-1]
    for period, variance in reversed(steps):
        weighted[period] *= variance
        weighted[period] += weighted[period + 1]
        weighted[period] /= 1 + variance * precisions[period]


class RandomWalk:
    """A walk over the periods `period_ids`, whose `variance` for the median gap is cross-validated."""

    def __init__(self, period_ids: Float64Array) -> None:
        gaps = np.diff(period_ids)
        self._gaps = gaps / np.sort(gaps)[len(gaps) // 2] if len(gaps) else gaps
        self.variance = 2 / len(period_ids)

    def fit_counts(self, counts: Float32Array, exposures: Float32Array) -> Float32Array:
        """Return `fit_log_ratios` of `counts` and `exposures`."""
        return fit_log_ratios(counts, exposures, self.variance * self._gaps)

    def tune_variance(
        self,
        training: tuple[Float32Array, Float32Array],
        held_out: tuple[Float32Array, Float32Array],
        factor: float,
    ) -> None:
        """Scale `variance` by `factor` while a fit to `training` predicts `held_out` better.

        Each is a pair of counts and exposures.
        """
        counts, exposures = held_out

        def compute_score(variance: float) -> float:
            log_ratios = fit_log_ratios(*training, variance * self._gaps)
            log_ratios -= np.log((np.exp(log_ratios) * exposures).sum(axis=0))
            return float((counts * log_ratios).sum(dtype=np.float64))

        best_score, initial = compute_score(self.variance), self.variance
        for scale in (factor, 1 / factor):
            while _MIN_VARIANCE <= (variance := self.variance * scale) <= _MAX_VARIANCE:
                if (score := compute_score(variance)) <= best_score:
                    break
                best_score, self.variance = score, variance
            if self.variance != initial:
                break
