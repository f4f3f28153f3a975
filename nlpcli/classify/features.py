"""The features of a linear model (counts, given tf-idf weights or dense vectors) and their scaling."""

from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from nlpcli.classify.classes import Classes
from nlpcli.classify.corpus import LabeledCorpus, count_batch_terms, merge_vector_models
from nlpcli.classify.linear import (
    Algorithm,
    Features,
    TermFrequency,
    compute_unit_tfidf,
    normalize_rows,
    read_vectors,
)
from nlpcli.classify.terms import TermIndex
from nlpcli.errors import DataError, UsageError
from nlpcli.numeric.csr import CsrMatrix, compute_offsets
from nlpcli.numeric.strings import StringTable
from nlpcli.numeric.types import BoolArray, Float32Array, Float64Array, Int32Array
from nlpcli.records.batch import Batch
from nlpcli.records.targets import read_labels_or_lists, read_numbers, to_label_list
from nlpcli.records.vector_model import read_vector_model
from nlpcli.text import stages
from nlpcli.text.prep import BAG_OF_WORDS, TextOptions
from nlpcli.vectors.weighting import smooth_idf, textbook_idf

WORDS_AND_BIGRAMS = BAG_OF_WORDS.replace(ngrams=2)
# An n-gram is redundant with its words, and its high idf would otherwise outweigh them.
PHRASE_WEIGHT = 0.7


class Reader:
    """Converts batches to corpora, given the text `options` and the `label_field`.

    The first valid record determines the kind of features and the vector dimension. With `is_regression`
    the labels are numbers, and the only class is named `label_field`.
    """

    def __init__(
        self,
        options: TextOptions = stages.NO_OPTIONS,
        label_field: str = "label",
        is_regression: bool = False,
    ) -> None:
        self.is_regression = is_regression
        self.options = options
        self.label_field = label_field
        self._features: Features | None = None
        self._dimensions: int | None = None
        self._vector_model: str | None = None

    def __call__(self, batch: Batch) -> LabeledCorpus:
        features = self._features or self._detect_features(batch)
        classes, targets = Classes(), np.zeros(len(batch), np.int32)
        label_sets = responses = None
        if self.is_regression:
            classes.add_labels([self.label_field])
            responses = np.array(read_numbers(batch, self.label_field))
        else:
            labels = read_labels_or_lists(batch, self.label_field, "name it with `label_field`")
            if list in map(type, labels):
                lists = list(map(to_label_list, labels))
                columns = classes.add_labels(chain.from_iterable(lists))
                label_sets = CsrMatrix(compute_offsets(list(map(len, lists))), columns, np.ones(len(columns)))
            else:
                targets = classes.add_labels(labels)
        if features == "counts":
            corpus = count_batch_terms(batch, self.options, WORDS_AND_BIGRAMS, classes, targets)
        else:
            corpus = (self._read_vectors if features == "vector" else self._read_tfidf)(
                batch, classes, targets
            )
        self._features = features
        return replace(corpus, label_sets=label_sets, responses=responses)

    def _detect_features(self, batch: Batch) -> Features:
        fields: tuple[Features, ...] = () if self.options.starts_from_text else ("vector", "tfidf")
        for field in fields:
            if batch.has_field(field):
                if self.options != stages.NO_OPTIONS:
                    raise UsageError(
                        f'text options do not apply to "{field}"; add `field="text"` to use the text'
                    )
                return field
        return "counts"

    def _read_vectors(self, batch: Batch, classes: Classes, targets: Int32Array) -> LabeledCorpus:
        vector_model = merge_vector_models(self._vector_model, read_vector_model(batch))
        matrix = read_vectors(batch, self._dimensions)
        self._dimensions, self._vector_model = matrix.shape[1], vector_model
        terms = StringTable.from_strings(f"vector[{dimension}]" for dimension in range(matrix.shape[1]))
        return LabeledCorpus(
            CsrMatrix.from_dense(matrix), terms, classes, targets, BAG_OF_WORDS, "vector", None, vector_model
        )

    def _read_tfidf(self, batch: Batch, classes: Classes, targets: Int32Array) -> LabeledCorpus:
        term_weights = stages.read_term_weights(batch, "tfidf")
        corpus = LabeledCorpus(
            CsrMatrix.from_term_counts(term_weights),
            term_weights.terms,
            classes,
            targets,
            stages.get_input_preprocessing(batch)[1],
            "tfidf",
        )
        try:
            counts = TermIndex(term_weights.terms).count_terms(batch, stages.NO_OPTIONS, corpus.preprocessing)
        except DataError:
            return corpus
        weights = corpus.documents
        is_aligned = np.array_equal(counts.offsets, weights.offsets) and np.array_equal(
            counts.columns, weights.columns
        )
        return replace(corpus, counts=counts.values if is_aligned else None)


class ScaledFeatures(NamedTuple):
    """The solver's input, and the parameters that scale other documents in the same way."""

    documents: CsrMatrix
    idf: Float32Array
    scale: Float64Array | None = None
    mean: Float64Array | None = None
    """A vector's features are `(vector - mean) * scale`."""

    def convert_parameters(self, weights: CsrMatrix, biases: Float64Array) -> tuple[CsrMatrix, Float64Array]:
        """Return the solver's `weights` and `biases` as a model's: for vectors, with the standardization."""
        if self.scale is None or self.mean is None:
            return weights.astype(np.float32), biases
        dimensions = weights.get_entry_rows()
        # Rounded first, so that the biases cancel exactly what a large mean adds.
        rounded = (weights.values * self.scale[dimensions]).astype(np.float32)
        shifts = weights.replace_values(rounded * self.mean[dimensions])
        return weights.replace_values(rounded), biases - shifts.sum_columns(len(biases))


def scale_features(
    corpus: LabeledCorpus, training_mask: BoolArray, frequencies: Float32Array, algorithm: Algorithm
) -> ScaledFeatures:
    """Scale `corpus` for `algorithm`, by the statistics of the documents in `training_mask`.

    `frequencies` has the document frequency of each term among those.
    """
    documents = corpus.documents
    idf = (frequencies > 0).astype(np.float32)
    if corpus.features == "vector":
        matrix = documents.values.reshape(len(corpus), -1)
        mean, deviation = matrix[training_mask].mean(axis=0), matrix[training_mask].std(axis=0)
        # A dimension that varies only by rounding error counts as constant.
        varies = deviation > np.maximum(1e-9 * np.abs(mean), 1e-30)
        scale = np.divide(1, deviation * np.sqrt(varies.sum()), out=np.zeros(len(deviation)), where=varies)
        values = ((matrix - mean) * scale).astype(np.float32).ravel()
        return ScaledFeatures(documents.replace_values(values), idf, scale, mean)
    if corpus.features == "tfidf":
        documents = normalize_rows(documents.replace_values(documents.values * idf[documents.columns]))
    else:
        # In nbsvm the log-count ratios do half of the idf's work.
        idf *= smooth_idf(frequencies, int(training_mask.sum())) ** (0.5 if algorithm == "nbsvm" else 1)
        idf[_is_phrase(corpus.terms)] *= PHRASE_WEIGHT
        documents = compute_unit_tfidf(documents, idf, "saturated")
    return ScaledFeatures(documents.replace_values(documents.values.astype(np.float32)), idf)


def count_document_frequencies(corpus: LabeledCorpus, document_mask: BoolArray) -> Float32Array:
    """Return the number of documents in `document_mask` that have each term of `corpus`."""
    terms = corpus.documents.columns[np.repeat(document_mask, corpus.documents.row_lengths)]
    return np.bincount(terms, minlength=len(corpus.terms)).astype(np.float32)


def select_weighting(
    corpus: LabeledCorpus, frequencies: Float32Array, idf: Float32Array
) -> tuple[TermFrequency | None, Float32Array]:
    """Return a model's tf formula and idf: `idf`, unless `frequencies` reproduce the `corpus` weights."""
    return infer_weighting(corpus, frequencies) or ("saturated" if corpus.features == "counts" else None, idf)


def _is_phrase(terms: StringTable) -> BoolArray:
    spaces = np.flatnonzero(np.frombuffer(terms.data, np.uint8) == ord(" "))
    return np.diff(np.searchsorted(spaces, terms.offsets)) > 0


def infer_weighting(
    corpus: LabeledCorpus, frequencies: Float32Array
) -> tuple[TermFrequency, Float32Array] | None:
    """Return the tf and idf that reproduce the given weights of `corpus`, or None.

    With them its model can also read text. `frequencies` has the document frequency of each term.
    """
    if corpus.counts is None:
        return None
    expected = normalize_rows(corpus.documents).values
    counts = corpus.documents.replace_values(corpus.counts)
    frequency_kinds: tuple[TermFrequency, ...] = ("raw", "log")
    for formula in (textbook_idf, smooth_idf):
        idf = formula(frequencies, len(corpus)).astype(np.float32)
        for tf in frequency_kinds:
            if np.allclose(compute_unit_tfidf(counts, idf, tf).values, expected, rtol=0, atol=1e-3):
                return tf, idf
    return None
