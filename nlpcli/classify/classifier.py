"""The base class of classifiers whose score for a class is a sum over a document's terms."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple, Unpack

import numpy as np

from nlpcli.arguments import PositiveInt, Probability, check_arguments, reject_arguments
from nlpcli.classify.classes import Classes
from nlpcli.classify.kernels import scoring
from nlpcli.classify.terms import TermIndex
from nlpcli.errors import ModelError
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.types import Float64Array, Int64Array
from nlpcli.records.arguments import Data
from nlpcli.records.batch import Batch
from nlpcli.records.stream import RecordStream
from nlpcli.store.model import Model
from nlpcli.text.arguments import BagArguments, open_text_input
from nlpcli.text.prep import PreprocessingConfig, TextOptions
lazy from nlpcli.classify.decisions import build_prediction_columns, classify, explain_against_runner_up

# Small enough that a batch's words stay in the CPU cache.
_MAX_BATCH_BYTES = 2**19
_MIN_BATCH_BYTES = 2**10
# A record's output grows with the number of classes, so a model with very many gets smaller batches.
_MAX_BYTES_TIMES_CLASSES = 2**24


class FeatureBatch(NamedTuple):
    """The scores are `intercepts + features @ weights`, plus `per_count` per occurrence of a known term."""

    documents: CsrMatrix
    """The known terms of each document."""
    features: CsrMatrix
    """For each entry of `documents`: a row index into `weights`, and its multiplier."""
    weights: CsrMatrix
    intercepts: Float64Array
    per_count: Float64Array | None = None


class Classifier(Model, ABC):
    """A linear or naive Bayes document classifier."""

    classes: Classes
    terms: TermIndex
    preprocessing: PreprocessingConfig
    document_counts: Float64Array
    """The number of training documents in each class."""
    has_probabilities: ClassVar[bool] = True
    validation_scores: dict[str, Any] | None = None
    """The cross-validation scores, if `train_classifier` was given `folds`. They are not saved."""

    @check_arguments
    def apply(  # type: ignore[override]
        self,
        data: Data,
        *,
        top: PositiveInt | None = None,
        threshold: Probability | None = None,
        explain: PositiveInt | None = None,
        scores: bool = False,
        device: str | None = None,
        prefix: str | None = None,
        **options: Unpack[BagArguments],
    ) -> RecordStream:
        """Classify records, as `nlpcli classify` does.

        Args:
            data: Texts, or records with the field that the model was trained on.
            top: Keep only this many classes in `probabilities`, in descending order.
            threshold: Abstain, with a `prediction` of None, where no class has this probability. For lists
                of labels, predict those that have it, instead of using the tuned threshold.
            explain: Add `runner_up`, and this many terms with the largest contributions as `explanation`.
            scores: Add `scores`, whose softmax is `probabilities`.
            device: Only for neural classifiers.
            prefix: The prefix of the new fields.
            options: The reading and text options. The model repeats its own preprocessing without them.

        Returns:
            The records, with `prediction`, `probabilities` and `known`. A regressor has `prediction_interval`
            instead of `probabilities`.
        """
        reject_arguments("is for neural models", device=device)
        if not self.has_probabilities:
            reason = "is for classifiers, but this model predicts a number"
            reject_arguments(reason, top=top, threshold=threshold, scores=scores)
        source, text_options = open_text_input(data, options, self.preprocessing.fields)
        batch_bytes = min(_MAX_BATCH_BYTES, _MAX_BYTES_TIMES_CLASSES // len(self.classes))
        transform = partial(
            classify,
            self,
            options=text_options,
            top=top,
            threshold=threshold,
            explain=explain,
            with_scores=scores,
        )
        return RecordStream(source.replace(batch_bytes=max(batch_bytes, _MIN_BATCH_BYTES)), transform, prefix)

    def build_columns(
        self,
        scores: Float64Array,
        known: list[int],
        top: int | None,
        threshold: float | None,
        with_scores: bool,
    ) -> dict[str, Sequence[Any]]:
        """Return the output fields for `scores` and `known`, given `top`, `threshold` and `with_scores`."""
        return build_prediction_columns(self.classes, scores, known, top, threshold, with_scores)

    def explain_scores(
        self, feature_batch: FeatureBatch, scores: Float64Array, max_count: int
    ) -> dict[str, Sequence[Any]]:
        """Return the fields that explain the `scores` of `feature_batch` by at most `max_count` terms."""
        return explain_against_runner_up(self, feature_batch, scores, max_count)

    def summarize(self) -> dict[str, Any]:
        """Return the numbers of training documents, classes and terms."""
        return summarize_counts(self.document_counts, self.classes, len(self.terms))

    @abstractmethod
    def read_features(self, batch: Batch, options: TextOptions) -> FeatureBatch:
        """Return the features of the records in `batch`, preprocessed with `options`."""

    @abstractmethod
    def compute_features(self, documents: CsrMatrix) -> FeatureBatch:
        """Return the features of `documents`, whose columns are the model's term ids."""

    @abstractmethod
    def compute_term_strengths(self) -> CsrMatrix:
        """Return a term-by-class matrix whose positive values indicate the class."""

    def compute_scores(self, feature_batch: FeatureBatch) -> Float64Array:
        """Return a row of class scores per document of `feature_batch`; its softmax is the probabilities."""
        documents = feature_batch.documents
        scores = np.empty((documents.row_count, len(self.classes)))
        scores[:] = feature_batch.intercepts
        with np.errstate(all="ignore"):
            if feature_batch.per_count is not None:
                scores += documents.sum_rows()[:, None] * feature_batch.per_count
        if not (
            scoring.add_scores(*feature_batch.features, *feature_batch.weights, scores)
            and np.isfinite(scores).all()
        ):
            raise ModelError(f"{self.terms.file_name}: corrupt model: invalid weights")
        return scores

    def compute_contributions(
        self, feature_batch: FeatureBatch, winners: Int64Array, runners_up: Int64Array
    ) -> Float64Array:
        """Return what each term in `feature_batch` adds to the log odds of `winners` against `runners_up`."""
        documents, features = feature_batch.documents, feature_batch.features
        contributions = np.zeros(len(features.columns))
        scoring.add_weight_differences(
            features.offsets, features.columns, *feature_batch.weights, winners, runners_up, contributions
        )
        contributions *= features.values
        if feature_batch.per_count is not None:
            per_count = np.broadcast_to(feature_batch.per_count, (documents.row_count, len(self.classes)))
            rows = np.arange(documents.row_count)
            differences = per_count[rows, winners] - per_count[rows, runners_up]
            contributions += documents.values * np.repeat(differences, documents.row_lengths)
        return contributions

    def get_details(self, top: int = 10) -> dict[str, Any]:
        """Return the summary and each class's `top` strongest terms, in descending order."""
        strengths = self.compute_term_strengths()
        strengths = strengths.filter_entries(strengths.values > 0)
        by_class = strengths.transpose(len(self.classes))
        top_terms = {}
        for index, name in enumerate(self.classes.names):
            entries = slice(*by_class.offsets[index : index + 2])
            strongest = np.argsort(-by_class.values[entries], kind="stable")[:top]
            top_terms[name] = self.terms.strings.take(by_class.columns[entries][strongest]).tolist()
        return {**self.summarize(), "telling": top_terms}


def summarize_counts(document_counts: Float64Array, classes: Classes, term_count: int) -> dict[str, Any]:
    """Return the summary of a model with `classes`, their `document_counts`, and `term_count` terms."""
    return {"documents": int(document_counts.sum()), "classes": len(classes), "terms": term_count}
