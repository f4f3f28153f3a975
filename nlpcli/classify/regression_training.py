"""Trains a ridge regressor, whose cost and prediction interval come from held-out records."""

from collections.abc import Iterator, Sequence

import numpy as np

from nlpcli.classify.corpus import LabeledCorpus
from nlpcli.classify.features import count_document_frequencies, scale_features, select_weighting
from nlpcli.classify.linear import LinearSettings, RegressionSettings
from nlpcli.classify.linear_training import (
    CALIBRATION_FOLDS,
    TARGET_HELD_OUT_COUNT,
    LinearOptions,
    assign_calibration_folds,
    prune_terms,
)
from nlpcli.classify.regression import LinearRegressor
from nlpcli.classify.solver import Hyperplane, fit_ridge_path
from nlpcli.classify.terms import TermIndex
from nlpcli.errors import DataError, warn
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.types import BoolArray, Float64Array

COSTS = (0.0625, 0.25, 1.0, 4.0, 16.0)
# The penalty shrinks predictions to the mean. A factor up to this restores their spread.
MAX_SCALE = 2.0


class _RidgeProblem:
    """The regression of the standardized `targets` on the documents of `corpus` in `training_mask`."""

    def __init__(self, corpus: LabeledCorpus, targets: Float64Array, training_mask: BoolArray) -> None:
        self._targets = targets
        self._rows = np.flatnonzero(training_mask)
        self.frequencies = count_document_frequencies(corpus, training_mask)
        self.features = scale_features(corpus, training_mask, self.frequencies, "ridge")

    def fit_path(self, costs: Sequence[float], seed: int) -> Iterator[Hyperplane]:
        """Yield the solution for each of `costs`. `seed` determines the order of the updates."""
        random = np.random.default_rng(seed)
        return fit_ridge_path(
            self.features.documents, self._targets, self._rows, costs, len(self.frequencies), random
        )


def train_regressor(corpus: LabeledCorpus, options: LinearOptions) -> LinearRegressor:
    """Return a regressor of the numbers of `corpus`, trained with `options`."""
    responses = corpus.responses
    assert responses is not None
    if not (np.ptp(responses) and (deviation := float(responses.std()))):
        raise DataError(
            f"every record has the label {responses[0]:g}, but regression needs two different numbers; "
            "add other records, or check `label_field`"
        )
    corpus = prune_terms(corpus, options)
    mean = float(responses.mean())
    targets = (responses - mean) / deviation
    costs = (options.cost,) if options.cost else COSTS
    scores, held_out_targets = _score_held_out(corpus, targets, costs, options.seed)
    scales = np.clip(
        (scores * held_out_targets).sum(axis=1) / np.maximum(np.square(scores).sum(axis=1), 1e-30),
        1,
        MAX_SCALE,
    )
    residuals = held_out_targets - scales[:, None] * scores
    best = int(np.square(residuals).sum(axis=1).argmin())
    scale = float(scales[best])
    low, high = (np.quantile(residuals[best], [0.025, 0.975], method="weibull") * deviation).tolist()

    problem = _RidgeProblem(corpus, targets, np.ones(len(corpus), bool))
    [solution] = problem.fit_path([costs[best]], options.seed)
    if not solution.converged:
        warn("training stopped before it converged; lower `cost`")
    weights, biases = problem.features.convert_parameters(
        CsrMatrix.from_dense(solution.weights[:, None] * scale).drop_zeros(),
        np.array([solution.bias * scale]),
    )
    tf, idf = select_weighting(corpus, problem.frequencies, problem.features.idf)
    target = RegressionSettings(mean, deviation, (low, high))
    settings = LinearSettings(
        "ridge", costs[best], corpus.features, tf, scale, len(held_out_targets), corpus.vector_model, target
    )
    return LinearRegressor(
        settings,
        corpus.preprocessing,
        corpus.classes,
        TermIndex(corpus.terms),
        corpus.count_class_sizes(),
        np.ones(1),
        biases,
        idf,
        weights,
    )


def _score_held_out(
    corpus: LabeledCorpus, targets: Float64Array, costs: Sequence[float], seed: int
) -> tuple[Float64Array, Float64Array]:
    """Return a row of scores of held-out documents for each of `costs`, and those documents' `targets`."""
    folds = assign_calibration_folds(corpus, seed)
    scores: list[Float64Array] = []
    held_out = np.zeros(0, np.int64)
    for fold in range(CALIBRATION_FOLDS):
        rows = np.flatnonzero(folds == fold)
        if len(rows) and len(held_out) < TARGET_HELD_OUT_COUNT:
            problem = _RidgeProblem(corpus, targets, folds != fold)
            documents = problem.features.documents.take_rows(rows)
            path = [
                documents.replace_values(documents.values * weights[documents.columns]).sum_rows() + bias
                for weights, bias, _ in problem.fit_path(costs, seed)
            ]
            scores.append(np.array(path))
            held_out = np.concatenate([held_out, rows])
    return np.concatenate(scores, axis=1), targets[held_out]
