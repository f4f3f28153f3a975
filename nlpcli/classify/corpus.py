"""Labeled documents as a sparse matrix: one batch, or a whole corpus."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from nlpcli.classify.classes import Classes
from nlpcli.classify.linear import Features
from nlpcli.errors import DataError
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.strings import StringInterner, StringTable
from nlpcli.numeric.types import BoolArray, Float64Array, Int32Array, IntArray
from nlpcli.records.batch import Batch
from nlpcli.records.vector_model import check_vector_model
from nlpcli.text import stages
from nlpcli.text.prep import BAG_OF_WORDS, PreprocessingConfig, TextOptions, check_same_preprocessing


@dataclass(frozen=True)
class LabeledCorpus:
    """`documents` has a column for each of `terms`; `targets` has each document's class index."""

    documents: CsrMatrix
    terms: StringTable
    classes: Classes
    targets: Int32Array
    preprocessing: PreprocessingConfig
    features: Features = "counts"
    counts: Float64Array | None = None
    """For `tfidf`, the term count of each entry, if the records have the text or the counts."""
    vector_model: str | None = None
    """For `vector`, the name of the model that computed the vectors, if the records have it."""
    label_sets: CsrMatrix | None = None
    """If labels are lists: each document's class indices, as its columns. `targets` is then all 0."""
    responses: Float64Array | None = None
    """For regression: each document's number. `targets` is then all 0."""

    def __len__(self) -> int:
        return len(self.targets)

    def count_class_sizes(self) -> Float64Array:
        """Return the number of documents in each class."""
        indices = self.targets if self.label_sets is None else self.label_sets.columns
        return np.bincount(indices, minlength=len(self.classes)).astype(np.float64)

    def select_members(self, class_index: int) -> BoolArray:
        """Return the mask of the documents that have the class `class_index`."""
        if self.label_sets is None:
            return np.equal(self.targets, class_index)
        return self.label_sets.replace_values(self.label_sets.columns == class_index).sum_rows() > 0

    def get_label_sets(self) -> CsrMatrix:
        """Return `label_sets`, or the single labels in that form."""
        if self.label_sets is not None:
            return self.label_sets
        return CsrMatrix(np.arange(len(self) + 1), self.targets, np.ones(len(self)))

    def select_documents(self, rows: IntArray) -> LabeledCorpus:
        """Return the documents at the indices `rows`, without unused terms but with all classes."""
        subset = replace(
            self,
            documents=self.documents.take_rows(rows),
            targets=self.targets[rows],
            counts=None,
            label_sets=None if self.label_sets is None else self.label_sets.take_rows(rows),
            responses=None if self.responses is None else self.responses[rows],
        )
        return subset.drop_rare_terms(1)

    def drop_rare_terms(self, min_df: int) -> LabeledCorpus:
        """Return the corpus without the terms that are in fewer than `min_df` documents."""
        keep_mask = np.bincount(self.documents.columns, minlength=len(self.terms)) >= min_df
        if keep_mask.all():
            return self
        entries = keep_mask[self.documents.columns]
        documents = self.documents.filter_entries(entries)
        new_ids = np.cumsum(keep_mask, dtype=np.int32) - 1
        return replace(
            self,
            documents=documents._replace(columns=new_ids[documents.columns]),
            terms=self.terms.take(np.flatnonzero(keep_mask)),
            counts=None if self.counts is None else self.counts[entries],
        )


def counted(
    batch: Batch,
    options: TextOptions = stages.NO_OPTIONS,
    label_field: str = "label",
    default: PreprocessingConfig = BAG_OF_WORDS,
) -> LabeledCorpus:
    """Return the term counts of `batch`, preprocessed with `options`, and the classes in `label_field`.

    `default` is the preprocessing for whatever `options` leave unset.
    """
    classes = Classes()
    targets = classes.add_labels(batch.get_labels(label_field))
    return count_batch_terms(batch, options, default, classes, targets)


def count_batch_terms(
    batch: Batch, options: TextOptions, default: PreprocessingConfig, classes: Classes, targets: Int32Array
) -> LabeledCorpus:
    """Return `batch` as a corpus of `classes` and `targets`; `options` and `default` as in `counted`."""
    term_counts = stages.bags(batch, options, default=default)
    corpus = LabeledCorpus(
        CsrMatrix.from_term_counts(term_counts),
        term_counts.terms,
        classes,
        targets,
        term_counts.preprocessing,
    )
    if corpus.documents.values.all():
        return corpus
    # A zero in a user-supplied `bow` is not an occurrence. Term ids follow the first occurrence.
    documents = corpus.documents.filter_entries(corpus.documents.values > 0)
    vocabulary = StringInterner()
    columns = np.asarray(vocabulary.add_strings(term_counts.terms.take(documents.columns)))
    return replace(corpus, documents=documents._replace(columns=columns), terms=vocabulary.to_table())


class IdMapper:
    """Maps the terms and classes of successive batches to shared ids."""

    def __init__(self) -> None:
        self.vocabulary = StringInterner()
        self.classes = Classes()
        self.preprocessing: PreprocessingConfig | None = None

    def assign_ids(
        self, preprocessing: PreprocessingConfig, terms: StringTable, classes: Classes
    ) -> tuple[Int32Array, Int32Array]:
        """Return the shared ids of a batch's `terms` and `classes`, after checking its `preprocessing`."""
        self.preprocessing = check_same_preprocessing(self.preprocessing, preprocessing)
        return np.asarray(self.vocabulary.add_strings(terms)), self.classes.add_labels(classes.labels)


def joined(parts: Iterable[LabeledCorpus]) -> LabeledCorpus:
    """Concatenate the corpora in `parts`, and sort their classes."""
    id_mapper = IdMapper()
    documents, label_sets, counts, responses = [], [], [], []
    has_lists = False
    features: Features = "counts"
    vector_model = None
    for part in parts:
        vector_model = merge_vector_models(vector_model, part.vector_model)
        term_ids, class_ids = id_mapper.assign_ids(part.preprocessing, part.terms, part.classes)
        documents.append(part.documents._replace(columns=term_ids[part.documents.columns]))
        label_sets.append(part.get_label_sets().remap_columns(class_ids))
        has_lists |= part.label_sets is not None
        if part.responses is not None:
            responses.append(part.responses)
        counts.append(part.counts)
        features = part.features
    classes, sorted_ids = id_mapper.classes.sort_classes(is_exclusive=not (has_lists or responses))
    labels = CsrMatrix.stack_rows(label_sets).remap_columns(sorted_ids)
    if has_lists:
        # This merges the labels that a list repeats.
        labels = CsrMatrix.from_entries(labels.get_entry_rows(), *labels[1:], labels.row_count)
    assert id_mapper.preprocessing
    known_counts = [values for values in counts if values is not None]
    return LabeledCorpus(
        CsrMatrix.stack_rows(documents),
        id_mapper.vocabulary.to_table(),
        classes,
        np.zeros(labels.row_count, np.int32) if has_lists else labels.columns,
        id_mapper.preprocessing,
        features,
        np.concatenate(known_counts) if len(known_counts) == len(counts) else None,
        vector_model,
        labels if has_lists else None,
        np.concatenate(responses) if responses else None,
    )


def merge_vector_models(previous: str | None, current: str | None) -> str | None:
    """Return a corpus's `vector_model`, given that of its `previous` records and that of the `current`."""
    check_vector_model(previous, current, "an earlier record")
    return previous or current


def require_terms(term_count: int, preprocessing: PreprocessingConfig, min_df: int = 1) -> None:
    """Raise DataError if `term_count` is 0, naming `min_df` or the `preprocessing` step that caused it."""
    if term_count:
        return
    if min_df > 1:
        raise DataError(f"`min_df={min_df}` leaves no term to train on; lower it")
    if preprocessing.stopwords:
        raise DataError("`stopwords` leaves no term to train on; omit it")
    raise DataError("the records have no term to train on; check `field`, or pass `keep_punctuation=True`")
