"""Trains a linear classifier: one-vs-rest hyperplanes, then a scale that calibrates the probabilities."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple

import numpy as np

from nlpcli.classify.calibration import DEFAULT_SCALE, fit_scale
from nlpcli.classify.corpus import LabeledCorpus, require_terms
from nlpcli.classify.features import (
    ScaledFeatures,
    count_document_frequencies,
    scale_features,
    select_weighting,
)
from nlpcli.classify.kernels import scoring
from nlpcli.classify.linear import Algorithm, LinearClassifier, LinearSettings
from nlpcli.classify.solver import TOLERANCE, fit_hyperplane
from nlpcli.classify.terms import TermIndex
from nlpcli.corpus.partition import assign_splits
from nlpcli.errors import UsageError, warn
from nlpcli.execution.threads import create_thread_pool
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.types import Float32Array, Float64Array, Int32Array, IntArray
from nlpcli.progress import show_progress

ClassWeights = Literal["balanced"] | Mapping[str, float]

DEFAULT_COSTS = {"svm": 3.0, "nbsvm": 3.0, "logistic": 50.0}
RATIO_SMOOTHING = 2.0
# With two classes, nbsvm interpolates this fraction of the naive Bayes weights into its own.
BAYES_FRACTION = 0.2
# With more, a weight is pruned if it is below both thresholds: absolute, and relative to its class's
# maximum. That removes most weights and changes few predictions.
PRUNING_THRESHOLD, RELATIVE_PRUNING_THRESHOLD = 0.02, 0.01
# Lists have many labels to fit, and this looser tolerance leaves their held-out F1 as it is.
MULTILABEL_TOLERANCE = 0.3
CALIBRATION_FOLDS = 5
TARGET_HELD_OUT_COUNT = 1000
# With thousands of classes, only a sample of a fold is scored.
MAX_HELD_OUT_MARGINS = 2**24


@dataclass(frozen=True)
class LinearOptions:
    """The hyperparameters of `train_linear`, as described for `nlpcli.train_classifier`."""

    algorithm: Algorithm | None = None
    """By default nbsvm, or svm for vectors."""
    cost: float | None = None
    class_weights: ClassWeights | None = None
    min_df: int | float | None = None
    """An int is a number of documents, and a float is a fraction of them."""
    seed: int = 0
    jobs: int = 1


class _WeightColumn(NamedTuple):
    """The sparse weights of one class."""

    terms: Int32Array
    weights: Float64Array
    bias: float
    converged: bool


class OneVsRestFit:
    """A fit to the documents with positive `costs`. Its margins are `biases + features @ weights`."""

    def __init__(
        self, corpus: LabeledCorpus, costs: Float64Array, algorithm: Algorithm, seed: int, jobs: int
    ) -> None:
        self._corpus = corpus
        self._costs = costs
        self._algorithm = algorithm
        self._seed = seed
        self._training_mask = costs > 0
        self.frequencies = count_document_frequencies(corpus, self._training_mask)
        self._is_binary = len(corpus.classes) == 2 and corpus.label_sets is None
        self.features: ScaledFeatures = scale_features(
            corpus, self._training_mask, self.frequencies, algorithm
        )
        if algorithm == "nbsvm":
            squares = np.square(self.features.documents.values) * np.repeat(
                self._training_mask, corpus.documents.row_lengths
            )
            self._squared_sums = (
                corpus.documents.replace_values(squares).sum_columns(len(corpus.terms)).astype(np.float32)
            )

        columns = self._fit_binary() if self._is_binary else self._fit_multiclass(jobs)
        self.converged = all(column.converged for column in columns)
        self.biases = np.array([column.bias for column in columns])
        self.weights = CsrMatrix.from_entries(
            np.concatenate([column.terms for column in columns]),
            np.repeat(np.arange(len(columns), dtype=np.int32), [len(column.terms) for column in columns]),
            np.concatenate([column.weights for column in columns]),
            len(corpus.terms),
        )

    def compute_margins(self, rows: IntArray) -> Float64Array:
        """Return the margins of the documents at the indices `rows`."""
        documents = self.features.documents.take_rows(rows)
        margins = np.tile(self.biases, (len(rows), 1))
        scoring.add_scores(
            *documents.replace_values(documents.values.astype(np.float64)), *self.weights, margins
        )
        return margins

    def get_calibrated_parameters(self, scale: float) -> tuple[CsrMatrix, Float64Array]:
        """Return the weights and biases times `scale`; for vectors, including the standardization."""
        weights = self.weights.replace_values(self.weights.values * scale)
        return self.features.convert_parameters(weights, self.biases * scale)

    def _fit_binary(self) -> list[_WeightColumn]:
        """Fit one hyperplane for both classes, and assign each weight to the class that its sign favors."""
        weights, bias, converged = self._fit_hyperplane(1)
        negative, positive = (np.flatnonzero(side).astype(np.int32) for side in (weights < 0, weights > 0))
        return [
            _WeightColumn(negative, -weights[negative].astype(np.float64), 0.0, converged),
            _WeightColumn(positive, weights[positive].astype(np.float64), bias, converged),
        ]

    def _fit_multiclass(self, jobs: int) -> list[_WeightColumn]:
        def fit_class(class_index: int) -> _WeightColumn:
            weights, bias, converged = self._fit_hyperplane(class_index)
            magnitudes = np.abs(weights)
            threshold = (
                0
                if self._corpus.features == "vector"
                else min(PRUNING_THRESHOLD, RELATIVE_PRUNING_THRESHOLD * magnitudes.max())
            )
            terms = np.flatnonzero(magnitudes > threshold).astype(np.int32)
            return _WeightColumn(terms, weights[terms].astype(np.float64), bias, converged)

        columns = []
        class_count = len(self._corpus.classes)
        with create_thread_pool(jobs) as threads, show_progress("fitting", class_count, "class") as bar:
            for result in threads.map(fit_class, range(class_count)):
                columns.append(result)
                bar.update()
        return columns

    def _fit_hyperplane(self, class_index: int) -> tuple[Float32Array, float, bool]:
        documents = self.features.documents
        positive = self._corpus.select_members(class_index)
        variances = np.ones(len(self.frequencies), np.float32)
        if self._algorithm == "nbsvm":
            ratios = compute_log_count_ratios(
                count_document_frequencies(self._corpus, positive & self._training_mask), self.frequencies
            )
            # Scaled so that documents keep their unit length on average, which keeps the cost comparable.
            weighted_sum = (np.abs(ratios) * self._squared_sums).sum()
            if weighted_sum > 0:
                variances = np.abs(ratios) * (self._squared_sums.sum() / weighted_sum)
        random = np.random.default_rng([self._seed, class_index])
        weights, bias, converged = fit_hyperplane(
            documents,
            positive,
            self._costs,
            variances,
            random,
            logistic=self._algorithm == "logistic",
            tolerance=TOLERANCE if self._corpus.label_sets is None else MULTILABEL_TOLERANCE,
        )
        if (
            self._algorithm == "nbsvm"
            and self._is_binary
            and (deviation := self._compute_score_deviation(ratios))
        ):
            weights = (1 - BAYES_FRACTION) * weights + BAYES_FRACTION * self._compute_score_deviation(
                weights
            ) / deviation * ratios
            bias *= 1 - BAYES_FRACTION
        return weights, bias, converged

    def _compute_score_deviation(self, weights: Float32Array) -> float:
        """Return the standard deviation of the training documents' scores under `weights`."""
        documents = self.features.documents
        scores = documents.replace_values(documents.values * weights[documents.columns]).sum_rows()
        return float(scores[self._training_mask].std())


def compute_log_count_ratios(inside: Float32Array, overall: Float32Array) -> Float32Array:
    """Return each term's log ratio of its frequency `inside` a class to the rest of its frequency `overall`.

    Both sides are first scaled to the corpus size, so that smoothing favors neither.
    """
    fraction = float(inside.sum(dtype=np.float64) / max(overall.sum(dtype=np.float64), 1))
    if fraction in (0, 1):
        return np.zeros_like(overall)
    ratios: Float32Array = np.log(
        (inside / fraction + RATIO_SMOOTHING) / ((overall - inside) / (1 - fraction) + RATIO_SMOOTHING)
    )
    return ratios


def prune_terms(corpus: LabeledCorpus, options: LinearOptions) -> LabeledCorpus:
    """Return `corpus` without the terms below the `min_df` of `options`, which are checked against it."""
    is_dense = corpus.features == "vector"
    min_df = options.min_df or 1
    if isinstance(min_df, float):
        # Exactly: 0.07 of 100 documents is 7, where floats make it 7.000000000000001.
        min_df = math.ceil(Fraction(str(min_df)) * len(corpus.targets))
    if is_dense and (options.algorithm == "nbsvm" or options.min_df not in (None, 1)):
        option = '`algorithm="nbsvm"`' if options.algorithm == "nbsvm" else "`min_df`"
        raise UsageError(f'{option} is for terms, not for "vector"; omit it, or pass `field="text"`')
    if min_df > 1:
        corpus = corpus.drop_rare_terms(min_df)
    require_terms(len(corpus.terms), corpus.preprocessing, min_df)
    return corpus


def select_algorithm(corpus: LabeledCorpus, options: LinearOptions) -> tuple[Algorithm, float]:
    """Return the algorithm and the cost of `options`, or their defaults for `corpus`."""
    algorithm = options.algorithm or ("svm" if corpus.features == "vector" else "nbsvm")
    return algorithm, options.cost or DEFAULT_COSTS[algorithm]


def train_linear(corpus: LabeledCorpus, options: LinearOptions | None = None) -> LinearClassifier:
    """Return a calibrated linear classifier of `corpus`, trained with `options`."""
    options = options or LinearOptions()
    corpus = prune_terms(corpus, options)
    algorithm, cost = select_algorithm(corpus, options)
    class_weights = _compute_class_weights(corpus, options.class_weights)
    costs = cost * class_weights[corpus.targets]
    scale, held_out = _calibrate_scale(corpus, costs, algorithm, options)
    fit = OneVsRestFit(corpus, costs, algorithm, options.seed, options.jobs)
    if not fit.converged:
        warn("training stopped before it converged; lower `cost` or the class weights")

    weights, biases = fit.get_calibrated_parameters(scale)
    tf, idf = select_weighting(corpus, fit.frequencies, fit.features.idf)
    sizes = corpus.count_class_sizes()
    return LinearClassifier(
        LinearSettings(algorithm, cost, corpus.features, tf, scale, held_out, corpus.vector_model),
        corpus.preprocessing,
        corpus.classes,
        TermIndex(corpus.terms),
        sizes,
        sizes * class_weights / (sizes * class_weights).sum(),
        biases,
        idf,
        weights,
    )


def _compute_class_weights(corpus: LabeledCorpus, class_weights: ClassWeights | None) -> Float64Array:
    if isinstance(class_weights, str):
        balanced: Float64Array = len(corpus) / (
            len(corpus.classes) * np.maximum(corpus.count_class_sizes(), 1)
        )
        return balanced
    return corpus.classes.to_class_array(class_weights or {}, "class_weights", default=1.0)


def assign_calibration_folds(corpus: LabeledCorpus, seed: int) -> IntArray:
    """Return the fold of each document of `corpus`, at random by `seed`, or -1 if it is never held out."""
    folds = np.array(assign_splits(corpus.targets.tolist(), len(corpus), [1] * CALIBRATION_FOLDS, seed))
    # The only record of a class is never held out, since the class would have no training data.
    label_sets = corpus.get_label_sets()
    folds[label_sets.get_entry_rows()[corpus.count_class_sizes()[label_sets.columns] == 1]] = -1
    return folds


def compute_held_out_margins(
    corpus: LabeledCorpus, folds: IntArray, costs: Float64Array, algorithm: Algorithm, options: LinearOptions
) -> tuple[Float64Array, IntArray]:
    """Return the margins of held-out documents of `corpus`, and their indices.

    One of `folds` is held out from a trial model, which is fitted with `costs`, `algorithm` and `options`. A
    small corpus holds out further folds in turn.
    """
    margins, held_out = [np.zeros((0, len(corpus.classes)))], np.zeros(0, np.int64)
    for fold in range(CALIBRATION_FOLDS):
        rows = np.flatnonzero(folds == fold)
        rows = rows[:: 1 + len(rows) * len(corpus.classes) // MAX_HELD_OUT_MARGINS]
        if len(rows) and len(held_out) < TARGET_HELD_OUT_COUNT:
            trial_costs = np.where(folds == fold, 0, costs)
            trial = OneVsRestFit(corpus, trial_costs, algorithm, options.seed, options.jobs)
            margins.append(trial.compute_margins(rows))
            held_out = np.concatenate([held_out, rows])
    return np.concatenate(margins), held_out


def _calibrate_scale(
    corpus: LabeledCorpus, costs: Float64Array, algorithm: Algorithm, options: LinearOptions
) -> tuple[float, int]:
    """Return the scale for the margins, and the number of held-out records that it was fitted on."""
    folds = assign_calibration_folds(corpus, options.seed)
    margins, held_out = compute_held_out_margins(corpus, folds, costs, algorithm, options)
    if not len(held_out):
        warn("no class has two records, so none could be held out and the probabilities are not calibrated")
        return DEFAULT_SCALE, 0
    return fit_scale(margins, corpus.targets[held_out], costs[held_out]), len(held_out)
