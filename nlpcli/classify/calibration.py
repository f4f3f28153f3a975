"""Calibrates scores into probabilities."""

import numpy as np

from nlpcli.numeric.arrays import compute_softmax
from nlpcli.numeric.types import Float64Array, Int32Array

# Used when no record can be held out. Fitted scales on real corpora are between 2 and 7.
DEFAULT_SCALE = 3.0
MIN_SCALE, MAX_SCALE = 0.05, 1000.0
BISECTIONS = 20


def fit_scale(scores: Float64Array, classes: Int32Array, weights: Float64Array) -> float:
    """Return the factor on held-out `scores` that minimizes the log loss of their softmax.

    This is temperature scaling. `classes` has each row's gold class and `weights` its weight. As in Platt
    scaling the targets are smoothed, so that a few correctly classified records do not give probability 1.
    """
    record_count, class_count = scores.shape
    gold_scores = scores[np.arange(record_count), classes]
    other_scores = (scores.sum(axis=1) - gold_scores) / (class_count - 1)
    smoothing = 1 / (record_count + 2)
    target = weights @ ((1 - smoothing) * gold_scores + smoothing * other_scores)

    # The loss is convex in the scale, and its slope is the expected score minus the target's.
    low, high = MIN_SCALE, MAX_SCALE
    for _ in range(BISECTIONS):
        scale = float(np.sqrt(low * high))
        if weights @ (compute_softmax(scale * scores) * scores).sum(axis=1) < target:
            low = scale
        else:
            high = scale
    return scale
