"""Naive Bayes models: scoring and serialization."""

from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from nlpcli.classify import serialization
from nlpcli.classify.classes import Classes
from nlpcli.classify.classifier import Classifier, FeatureBatch
from nlpcli.classify.likelihoods import (
    ESTIMATORS,
    Likelihood,
    Variant,
    compute_clipped_log,
    compute_log_rising_factorial,
    convert_probabilities,
)
from nlpcli.classify.terms import TermIndex
from nlpcli.errors import truncate_text
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.types import Float64Array
from nlpcli.records.batch import Batch
from nlpcli.store.serialized import SerializedModel
from nlpcli.text.prep import PreprocessingConfig, TextOptions

# Replaces an alpha of 0, which could give every class a probability of 0.
MIN_ALPHA = 1e-10
_JSONL_COLUMNS = {"classes": ("label", "documents", "prior"), "terms": ("term", "counts", "probabilities")}

Priors = Literal["counted", "uniform"] | dict[str, serialization.Count]


class BayesSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The hyperparameters of naive Bayes, as stored in the model header."""

    variant: Variant = "multinomial"
    alpha: Annotated[float, msgspec.Meta(ge=0, le=1e9)] = 0.5
    priors: Priors | None = None
    """How training and merging compute the priors. None selects the variant's default."""

    def to_header(self) -> dict[str, Any]:
        """Return the settings that are not None, as a dict."""
        return {name: value for name, value in msgspec.structs.asdict(self).items() if value is not None}

    @property
    def smoothing(self) -> float:
        """The pseudo-count added to every count: `alpha`, but at least MIN_ALPHA."""
        return max(self.alpha, MIN_ALPHA)


class NaiveBayes(Classifier):
    """A naive Bayes classifier of `classes` over `terms`, trained with `settings` and `preprocessing`.

    `priors` and `document_counts` have a value for each class. `load_statistics` returns the term-by-class
    matrix, which holds "counts" or "probabilities", as `statistic` says.
    """

    def __init__(
        self,
        settings: BayesSettings,
        preprocessing: PreprocessingConfig,
        classes: Classes,
        terms: TermIndex,
        priors: Float64Array,
        document_counts: Float64Array,
        statistic: str,
        load_statistics: Callable[[], CsrMatrix],
    ) -> None:
        self.settings = settings
        self.preprocessing = preprocessing
        self.classes = classes
        self.terms = terms
        self.priors = priors
        self.document_counts = document_counts
        self.statistic = statistic
        self._load_statistics = load_statistics

    @cached_property
    def term_statistics(self) -> CsrMatrix:
        """The validated term-by-class matrix of counts or probabilities."""
        return serialization.check_matrix(self._load_statistics(), self.classes, self.terms)

    @cached_property
    def likelihood(self) -> Likelihood:
        """The log-likelihood parameters of the variant."""
        if self.statistic == "probabilities":
            return convert_probabilities(self.term_statistics, len(self.classes), self.settings.variant)
        return ESTIMATORS[self.settings.variant](
            self.term_statistics, self.document_counts, self.settings.smoothing
        )

    def read_features(self, batch: Batch, options: TextOptions) -> FeatureBatch:
        """Return the features of the records in `batch`, preprocessed with `options`."""
        return self.compute_features(self.terms.count_terms(batch, options, self.preprocessing))

    def compute_features(self, documents: CsrMatrix) -> FeatureBatch:
        """Return the features of `documents`, a matrix of term counts."""
        if self.settings.variant == "dirichlet":
            return self._compute_dirichlet_features(documents)
        if self.settings.variant == "bernoulli":
            documents = documents.replace_values(np.ones(len(documents.values)))
        weights, floor, empty = self.likelihood
        return FeatureBatch(documents, documents, weights, compute_clipped_log(self.priors) + empty, floor)

    @cached_property
    def _smoothed_totals(self) -> Float64Array:
        return self.term_statistics.sum_columns(len(self.classes)) + self.settings.smoothing * len(self.terms)

    def _compute_dirichlet_features(self, documents: CsrMatrix) -> FeatureBatch:
        """Return a feature per (term, count) pair, since a repetition weighs less than a first occurrence."""
        distinct_counts, count_indices = np.unique(documents.values, return_inverse=True)
        keys = documents.columns.astype(np.int64) * len(distinct_counts) + count_indices
        pairs, pair_indices = np.unique(keys, return_inverse=True)
        terms, repeats = pairs // len(distinct_counts), distinct_counts[pairs % len(distinct_counts)]

        alpha = self.settings.smoothing
        class_counts = self.term_statistics.take_rows(terms)
        weights = compute_log_rising_factorial(
            class_counts.values + alpha, np.repeat(repeats, class_counts.row_lengths)
        )
        weights -= np.repeat(compute_log_rising_factorial(np.array(alpha), repeats), class_counts.row_lengths)
        lengths = documents.sum_rows()[:, None]
        per_count = -compute_log_rising_factorial(self._smoothed_totals, lengths) / np.where(
            lengths > 0, lengths, 1
        )
        features = CsrMatrix(documents.offsets, pair_indices.astype(np.int32), np.ones(len(keys)))
        return FeatureBatch(
            documents,
            features,
            class_counts.replace_values(weights),
            compute_clipped_log(self.priors),
            per_count,
        )

    def compute_term_strengths(self) -> CsrMatrix:
        """Return the log ratio of each term's likelihood in a class to that in the other classes."""
        statistics = self.term_statistics
        complement = np.repeat(statistics.sum_rows(), statistics.row_lengths) - statistics.values
        if self.statistic == "probabilities":
            return statistics.replace_values(
                compute_clipped_log(statistics.values)
                - compute_clipped_log(complement / (len(self.classes) - 1))
            )
        alpha = self.settings.smoothing
        totals = self._smoothed_totals
        complement_totals = totals.sum() - totals - alpha * len(self.terms) * (len(self.classes) - 2)
        odds = compute_clipped_log(statistics.values + alpha) - compute_clipped_log(complement + alpha)
        return statistics.replace_values(
            odds + (compute_clipped_log(complement_totals) - compute_clipped_log(totals))[statistics.columns]
        )

    def serialize(self, as_text: bool) -> SerializedModel:
        """Return the model's tables: for JSONL if `as_text`, otherwise for safetensors."""
        tables = serialization.build_tables(
            self.classes, self.terms, self.statistic, self.term_statistics, as_text
        )
        tables["classes"] |= {"documents": self.document_counts.astype(np.int64), "prior": self.priors}
        if not as_text:
            # Derived from the statistics, and stored so that loading needs no pass over the model.
            weights, floor, empty = self.likelihood
            tables["cells"]["weights"] = weights.values
            tables["classes"] |= {"floor": floor, "empty": empty}
        return SerializedModel("nb", self.settings.to_header(), tables, self.preprocessing.to_header())

    @classmethod
    def deserialize(cls, serialized: SerializedModel, is_finished: bool = True) -> NaiveBayes:
        """Return the model in `serialized`.

        `is_finished` is false for the counts of a shard, which have no weights and may have one class.
        """
        is_packed = serialization.is_packed(serialized)
        if not is_packed:
            serialization.reject_unknown_columns(serialized, _JSONL_COLUMNS)
        settings = serialized.convert_settings(BayesSettings)
        classes = serialization.read_classes(serialized, 2 if is_finished else 1)
        terms, preprocessing = serialization.read_terms(serialized)
        table = "cells" if is_packed else "terms"
        statistic = "probabilities" if serialized.has_column(table, "probabilities") else "counts"

        def load_statistics() -> CsrMatrix:
            value_type = serialization.Probability if statistic == "probabilities" else serialization.Count
            return serialization.read_matrix(serialized, classes, statistic, value_type, np.float64)

        model = cls(
            settings,
            preprocessing,
            classes,
            terms,
            *_read_class_statistics(serialized),
            statistic,
            load_statistics,
        )
        if is_packed and is_finished:
            weights = serialization.read_matrix(
                serialized, classes, "weights", serialization.Weight, np.float64
            )
            floor, empty = (
                serialized.get_array("classes", column, np.float64) for column in ("floor", "empty")
            )
            model.likelihood = Likelihood(weights, floor, empty)
        else:
            _validate_model(serialized, model)
        return model


def _read_class_statistics(serialized: SerializedModel) -> tuple[Float64Array, Float64Array]:
    """Return the priors and the document counts. A hand-written model may omit either or both."""
    documents = np.zeros(serialized.get_row_count("classes"))
    priors = np.ones(serialized.get_row_count("classes"))
    if serialized.has_column("classes", "documents"):
        priors = documents = np.array(
            serialized.get_values("classes", "documents", serialization.DocumentCount), np.float64
        )
    if serialized.has_column("classes", "prior"):
        priors = np.array(serialized.get_values("classes", "prior", serialization.Count))
    serialized.require_valid(priors.sum() > 0, "its priors are all zero")
    # Priors that already sum to 1 are not rescaled, which would change their last digit.
    return (priors if abs(priors.sum() - 1) < 1e-9 else priors / priors.sum()), documents


def _validate_model(serialized: SerializedModel, model: NaiveBayes) -> None:
    variant = model.settings.variant
    if model.statistic == "probabilities":
        serialized.require_valid(
            not serialized.has_column("terms", "counts"), 'it mixes "counts" and "probabilities"; give one'
        )
        serialized.require_valid(
            variant in ("multinomial", "bernoulli"), f'the {variant} variant needs "counts"'
        )
        for row in np.flatnonzero(model.term_statistics.row_lengths < len(model.classes))[:1].tolist():
            raise serialized.create_corruption_error(
                f'the term "{truncate_text(model.terms.strings[row])}" needs a probability for each class'
            )
    elif variant == "bernoulli":
        is_possible = (
            model.term_statistics.values <= model.document_counts[model.term_statistics.columns]
        ).all()
        serialized.require_valid(
            is_possible, 'the bernoulli variant needs each class\'s "documents", and no count above them'
        )
    model.likelihood  # noqa: B018  Computed now, so that forked workers share it.
