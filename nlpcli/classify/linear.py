"""Linear models: feature weighting and serialization."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from nlpcli.classify import serialization
from nlpcli.classify.classes import Classes
from nlpcli.classify.classifier import Classifier, FeatureBatch
from nlpcli.classify.kernels import scoring
from nlpcli.classify.likelihoods import compute_clipped_log
from nlpcli.classify.terms import TermIndex
from nlpcli.errors import DataError, MismatchError, UsageError
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.types import Float32Array, Float64Array
from nlpcli.records.batch import Batch
from nlpcli.records.vector_model import check_vector_model, read_vector_model
from nlpcli.store.serialized import SerializedModel
from nlpcli.text import stages
from nlpcli.text.prep import GIVEN, PreprocessingConfig, TextOptions
from nlpcli.vectors.weighting import sublinear_tf

Algorithm = Literal["svm", "logistic", "nbsvm", "ridge"]
Features = Literal["counts", "tfidf", "vector"]
TermFrequency = Literal["saturated", "raw", "log"]
MAX_COMPONENT = 1e30
_Magnitude = Annotated[float, msgspec.Meta(ge=-1e200, le=1e200)]
_JSONL_COLUMNS = {"classes": ("label", "documents", "prior", "bias"), "terms": ("term", "idf", "weights")}


class MultiLabelSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag="multilabel"):
    """The decision rule of a model that predicts lists of labels."""

    documents: serialization.DocumentCount
    threshold: serialization.Probability
    """The minimum probability of a predicted label."""
    allow_empty: bool
    """Whether a prediction may be empty, as some training record's list was."""


class RegressionSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag="regress"):
    """A regressor predicts `mean + deviation * score`."""

    mean: _Magnitude
    deviation: _Magnitude
    residuals: tuple[_Magnitude, _Magnitude]
    """The 2.5% and 97.5% quantiles of the target minus the prediction, on held-out records."""


class LinearSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The hyperparameters and calibration of a linear model, as stored in its header."""

    algorithm: Algorithm
    cost: float
    features: Features
    tf: TermFrequency | None
    """The term frequency formula. None if it is unknown: the model then needs its training field."""
    scale: float
    """The calibration factor on the margins. The weights already include it."""
    held_out: Annotated[int, msgspec.Meta(ge=0)]
    vector_model: str | None = None
    """The `vector_model` of the training records, if they had one."""
    task: MultiLabelSettings | RegressionSettings | None = None
    """None for a model that predicts one class."""


def compute_unit_tfidf(documents: CsrMatrix, idf: Float32Array, tf: TermFrequency) -> CsrMatrix:
    """Return the term counts `documents` as unit-length vectors, weighted by `idf` and the formula `tf`."""
    counts = sublinear_tf(np.maximum(documents.values, 1)) if tf == "log" else documents.values
    values = np.empty(len(counts))
    scoring.compute_tfidf(documents.offsets, documents.columns, counts, idf, tf == "saturated", values)
    return documents.replace_values(values)


def normalize_rows(documents: CsrMatrix) -> CsrMatrix:
    """Return `documents` with each row scaled to unit length."""
    # Every entry is put in one column, whose idf is 1.
    single_column = documents._replace(columns=np.zeros_like(documents.columns))
    return documents.replace_values(compute_unit_tfidf(single_column, np.ones(1, np.float32), "raw").values)


def read_vectors(batch: Batch, dimensions: int | None) -> Float64Array:
    """Return the field `vector` of `batch` as a matrix, with `dimensions` columns unless that is None."""
    vectors = batch.get_column(
        "vector", list[float], "this model takes vectors, such as those of nlpcli embed"
    )
    expected = dimensions or len(vectors[0])
    for vector in vectors:
        if not vector:
            raise DataError('"vector" is empty')
        if len(vector) != expected:
            raise DataError(
                f'"vector" has {len(vector)} numbers, not {expected}; all vectors need one length'
            )
    matrix = np.array(vectors)
    if np.abs(matrix).max() > MAX_COMPONENT:
        raise DataError(f'"vector" has a number beyond {MAX_COMPONENT:g}; scale it down')
    return matrix


@dataclass(repr=False, eq=False)
class LinearClassifier(Classifier):
    """A linear classifier. Its probabilities are the softmax of `biases + features @ weights`."""

    settings: LinearSettings
    preprocessing: PreprocessingConfig
    classes: Classes
    terms: TermIndex
    document_counts: Float64Array
    priors: Float64Array
    biases: Float64Array
    idf: Float32Array
    weights: CsrMatrix

    def read_features(self, batch: Batch, options: TextOptions) -> FeatureBatch:
        """Return the features of the records in `batch`, preprocessed with `options`."""
        features, tf = self.settings.features, self.settings.tf
        has_options = options != stages.NO_OPTIONS
        if features == "vector":
            if has_options:
                raise UsageError('the model was trained on "vector", so it takes no text option')
            check_vector_model(self.settings.vector_model, read_vector_model(batch), "the classifier")
            return self.compute_features(CsrMatrix.from_dense(read_vectors(batch, len(self.terms))))
        # Weights computed from other fields than the model's describe another document.
        has_options = (
            has_options or stages.apply_model_fields(batch, options, self.preprocessing).starts_from_text
        )
        if features == "tfidf" and batch.has_field("tfidf") and not has_options:
            self._check_preprocessing(stages.get_input_preprocessing(batch)[1])
            term_weights = stages.read_term_weights(batch, "tfidf")
            return self.compute_features(
                self.terms.remap_documents(term_weights.terms, CsrMatrix.from_term_counts(term_weights))
            )
        if tf is None:
            raise MismatchError(
                'the model was trained on "tfidf" weights that it cannot compute; '
                "weight the input in the same way, and pass no text option"
            )
        counts = self.terms.count_terms(batch, options, self.preprocessing)
        return self._build_feature_batch(compute_unit_tfidf(counts, self.idf, tf))

    def _check_preprocessing(self, applied: PreprocessingConfig) -> None:
        if GIVEN not in (applied.tokenizer, self.preprocessing.tokenizer) and not applied.has_same_steps(
            self.preprocessing
        ):
            raise MismatchError(
                f'"tfidf" was prepared as {applied}, but the model was trained on {self.preprocessing}; '
                "use the same steps"
            )

    def compute_features(self, documents: CsrMatrix) -> FeatureBatch:
        """Return the features of `documents`: counts, tf-idf weights or vectors, as in training."""
        if self.settings.features == "counts":
            documents = compute_unit_tfidf(documents, self.idf, self.settings.tf or "raw")
        elif self.settings.features == "tfidf":
            documents = normalize_rows(documents)
        return self._build_feature_batch(documents)

    def _build_feature_batch(self, features: CsrMatrix) -> FeatureBatch:
        # The biases assume unit-length features, so a document without any gets the priors.
        intercepts = np.where(features.row_lengths[:, None] > 0, self.biases, self._compute_prior_scores())
        return FeatureBatch(features, features, self.weights, intercepts)

    def _compute_prior_scores(self) -> Float64Array:
        return compute_clipped_log(self.priors)

    def compute_term_strengths(self) -> CsrMatrix:
        """Return the validated weights."""
        return serialization.check_matrix(self.weights, self.classes, self.terms)

    def summarize(self) -> dict[str, Any]:
        """Return the numbers of training documents, classes, and terms or vector dimensions."""
        summary = super().summarize()
        if self.settings.features == "vector":
            summary["dimensions"] = summary.pop("terms")
        return summary

    def serialize(self, as_text: bool) -> SerializedModel:
        """Return the model's tables: for JSONL if `as_text`, otherwise for safetensors."""
        tables = serialization.build_tables(
            self.classes, self.terms, "weights", self.compute_term_strengths(), as_text
        )
        tables["classes"] |= {"documents": self.document_counts.astype(np.int64), "prior": self.priors}
        tables["classes"]["bias"] = self.biases
        tables["terms"]["idf"] = self.idf
        preprocessing = None if self.settings.features == "vector" else self.preprocessing.to_header()
        return SerializedModel("linear", msgspec.to_builtins(self.settings), tables, preprocessing)

    @classmethod
    def deserialize(cls, serialized: SerializedModel) -> LinearClassifier:
        """Return the model in `serialized`."""
        if not serialization.is_packed(serialized):
            serialization.reject_unknown_columns(serialized, _JSONL_COLUMNS)
        settings = serialized.convert_settings(LinearSettings)
        classes = serialization.read_classes(serialized, 1 if settings.task else 2)
        terms, preprocessing = serialization.read_terms(serialized)
        return cls(
            settings,
            preprocessing,
            classes,
            terms,
            np.array(serialized.get_values("classes", "documents", serialization.DocumentCount), np.float64),
            np.array(serialized.get_values("classes", "prior", serialization.Probability)),
            np.array(serialized.get_values("classes", "bias", serialization.Weight)),
            serialized.get_array("terms", "idf", np.float32),
            serialization.read_matrix(serialized, classes, "weights", serialization.Weight, np.float32),
        )
