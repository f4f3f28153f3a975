"""Trains a multi-label classifier: a hyperplane for each label, then thresholds from held-out records."""

import numpy as np

from nlpcli.arguments import reject_arguments
from nlpcli.classify.calibration import DEFAULT_SCALE, MAX_SCALE, MIN_SCALE
from nlpcli.classify.corpus import LabeledCorpus
from nlpcli.classify.features import select_weighting
from nlpcli.classify.linear import LinearSettings, MultiLabelSettings
from nlpcli.classify.linear_training import (
    LinearOptions,
    OneVsRestFit,
    assign_calibration_folds,
    compute_held_out_margins,
    prune_terms,
    select_algorithm,
)
from nlpcli.classify.multilabel import MultiLabelClassifier, compute_sigmoid, select_top_labels
from nlpcli.classify.terms import TermIndex
from nlpcli.errors import warn
from nlpcli.numeric.types import BoolArray, Float64Array

# The precisions of the Gaussian priors on the scale, the shared offset, and each label's own offset.
SCALE_PRECISION, SHARED_PRECISION, LABEL_PRECISION = 0.5, 0.5, 4.0
MAX_NEWTON_STEPS = 50
# Nearest to 0.5 first, which therefore wins a tie.
THRESHOLDS = sorted((step / 20 for step in range(1, 20)), key=lambda threshold: abs(threshold - 0.5))


def train_multilabel(corpus: LabeledCorpus, options: LinearOptions) -> MultiLabelClassifier:
    """Return a classifier of the label lists of `corpus`, trained with `options`."""
    reject_arguments(
        "is for single labels; with lists, thresholds are tuned instead", class_weights=options.class_weights
    )
    corpus = prune_terms(corpus, options)
    algorithm, cost = select_algorithm(corpus, options)
    costs = np.full(len(corpus), cost)
    folds = assign_calibration_folds(corpus, options.seed)
    margins, held_out = compute_held_out_margins(corpus, folds, costs, algorithm, options)
    if not len(held_out):
        warn("no record could be held out, so the thresholds are not tuned")
    held_out_sets = corpus.get_label_sets().take_rows(held_out)
    is_gold = np.zeros(margins.shape, bool)
    is_gold[held_out_sets.get_entry_rows(), held_out_sets.columns] = True
    scale, offsets = fit_sigmoids(margins, is_gold)
    allow_empty = not corpus.get_label_sets().row_lengths.all()
    threshold = tune_threshold(scale * margins + offsets, is_gold, allow_empty)

    fit = OneVsRestFit(corpus, costs, algorithm, options.seed, options.jobs)
    if not fit.converged:
        warn("training stopped before it converged; lower `cost`")
    weights, biases = fit.get_calibrated_parameters(scale)
    tf, idf = select_weighting(corpus, fit.frequencies, fit.features.idf)
    rule = MultiLabelSettings(len(corpus), threshold, allow_empty)
    sizes = corpus.count_class_sizes()
    return MultiLabelClassifier(
        LinearSettings(algorithm, cost, corpus.features, tf, scale, len(held_out), corpus.vector_model, rule),
        corpus.preprocessing,
        corpus.classes,
        TermIndex(corpus.terms),
        sizes,
        sizes / len(corpus),
        biases + offsets,
        idf,
        weights,
    )


def fit_sigmoids(margins: Float64Array, is_gold: BoolArray) -> tuple[float, Float64Array]:
    """Return the scale and per-label offsets that make `scale * margins + offsets` the log odds of `is_gold`.

    This is Platt scaling by Newton's method. Offsets are shrunk to a shared one, which rare labels get.
    """
    scale, shared, own = DEFAULT_SCALE, 0.0, np.zeros(margins.shape[1])
    for _ in range(MAX_NEWTON_STEPS):
        probabilities = compute_sigmoid(scale * margins + shared + own)
        errors, curvatures = probabilities - is_gold, probabilities * (1 - probabilities)
        own_gradient = errors.sum(axis=0) + LABEL_PRECISION * own
        gradient = np.array(
            [
                (errors * margins).sum() + SCALE_PRECISION * (scale - DEFAULT_SCALE),
                errors.sum() + SHARED_PRECISION * shared,
            ]
        )
        # The Hessian is diagonal in the labels' offsets, which are therefore eliminated first.
        coupling = np.stack([(curvatures * margins).sum(axis=0), curvatures.sum(axis=0)])
        diagonal = coupling[1] + LABEL_PRECISION
        hessian = np.array([[(curvatures * margins**2).sum(), coupling[0].sum()], coupling.sum(axis=1)])
        hessian += np.diag([SCALE_PRECISION, SHARED_PRECISION]) - (coupling / diagonal) @ coupling.T
        step = np.linalg.solve(hessian, gradient - coupling @ (own_gradient / diagonal))
        own_step = (own_gradient - step @ coupling) / diagonal
        step_size = max(np.abs(step).max(), np.abs(own_step).max())
        # A full step can diverge where the sigmoid saturates.
        damping = max(step_size, 1)
        scale, shared, own = scale - step[0] / damping, shared - step[1] / damping, own - own_step / damping
        if step_size < 1e-4:
            break
    if scale < MIN_SCALE:
        # The margins are uninformative, so the offsets give the labels' frequencies.
        frequencies = (is_gold.sum(axis=0) + 1) / (len(is_gold) + 2)
        return MIN_SCALE, np.log(frequencies / (1 - frequencies))
    return min(float(scale), MAX_SCALE), shared + own


def tune_threshold(scores: Float64Array, is_gold: BoolArray, allow_empty: bool) -> float:
    """Return the probability threshold on the log odds `scores` with the best micro F1 against `is_gold`.

    Unless `allow_empty`, the top label of each row is predicted whatever its probability.
    """
    probabilities = compute_sigmoid(scores)
    if not allow_empty:
        probabilities[select_top_labels(scores)] = 1
    gold_probabilities = probabilities[is_gold]

    def compute_f1(threshold: float) -> float:
        total = int(np.count_nonzero(probabilities >= threshold)) + len(gold_probabilities)
        return float(2 * np.count_nonzero(gold_probabilities >= threshold) / max(total, 1))

    return max(THRESHOLDS, key=compute_f1)
