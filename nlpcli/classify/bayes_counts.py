"""Term counts by class: the sufficient statistics of naive Bayes for a batch, a shard or a corpus."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from nlpcli.classify import serialization
from nlpcli.classify.bayes import BayesSettings, NaiveBayes, Priors
from nlpcli.classify.classes import Classes
from nlpcli.classify.classifier import summarize_counts
from nlpcli.classify.corpus import IdMapper, LabeledCorpus, require_terms
from nlpcli.classify.terms import TermIndex
from nlpcli.errors import DataError, ModelError
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.strings import StringTable
from nlpcli.numeric.types import Float64Array, Int32Array
from nlpcli.store.model import Model
from nlpcli.store.serialized import SerializedModel
from nlpcli.text.prep import PreprocessingConfig

KIND = "nb-counts"
_MIN_PENDING_ENTRIES = 2**18

Entries = tuple[Int32Array, Int32Array, Float64Array]
"""Term ids, class ids and counts. A (term, class) pair may be repeated."""


@dataclass(frozen=True, repr=False, eq=False)
class BayesCounts(Model):
    """The counts from which a naive Bayes model is estimated."""

    settings: BayesSettings
    preprocessing: PreprocessingConfig
    classes: Classes
    document_counts: Float64Array
    """The number of documents in each class."""
    terms: StringTable
    entries: Entries

    @classmethod
    def from_corpus(cls, corpus: LabeledCorpus, settings: BayesSettings) -> BayesCounts:
        """Count the terms of `corpus` for a model with `settings`."""
        rows = corpus.documents
        values = np.ones(len(rows.values)) if settings.variant == "bernoulli" else rows.values
        entries = rows.columns, np.repeat(corpus.targets, rows.row_lengths), values
        # Fractional counts are summed later, so that rounding does not depend on batch boundaries.
        if (values == np.floor(values)).all():
            entries = _to_entries(CsrMatrix.from_entries(*entries, len(corpus.terms)))
        return cls(
            settings, corpus.preprocessing, corpus.classes, corpus.count_class_sizes(), corpus.terms, entries
        )

    @classmethod
    def from_shards(cls, shards: Iterable[BayesCounts]) -> BayesCounts:
        """Sum `shards`. Entries are compacted when their number doubles, which bounds memory."""
        id_mapper, document_counts = IdMapper(), np.zeros(0)
        pending: list[Entries] = []
        capacity = _MIN_PENDING_ENTRIES
        for shard in shards:
            settings = shard.settings
            terms, classes = id_mapper.assign_ids(shard.preprocessing, shard.terms, shard.classes)
            document_counts = np.pad(document_counts, (0, len(id_mapper.classes) - len(document_counts)))
            document_counts[classes] += shard.document_counts
            pending.append((terms[shard.entries[0]], classes[shard.entries[1]], shard.entries[2]))
            capacity -= len(shard.entries[0])
            if capacity < 0:
                pending = [
                    _to_entries(
                        CsrMatrix.from_entries(*_concatenate_entries(pending), len(id_mapper.vocabulary))
                    )
                ]
                capacity = max(len(pending[0][0]), _MIN_PENDING_ENTRIES)
        if id_mapper.preprocessing is None:
            raise DataError("no records to train on")
        strings = id_mapper.vocabulary.to_table()
        return cls(
            settings,
            id_mapper.preprocessing,
            id_mapper.classes,
            document_counts,
            strings,
            _concatenate_entries(pending),
        )

    @property
    def merge_settings(self) -> dict[str, Any]:
        """The settings on which shards must agree."""
        return msgspec.structs.asdict(self.settings) | {"priors": _get_priors_setting(self.settings)}

    def _build_matrix(self) -> CsrMatrix:
        require_terms(len(self.terms), self.preprocessing)
        return CsrMatrix.from_entries(*self.entries, len(self.terms))

    def estimate_model(self) -> NaiveBayes:
        """Return the classifier for these counts."""
        classes, class_ids = self.classes.sort_classes()
        counts = self._build_matrix()
        counts = counts._replace(columns=class_ids[counts.columns])
        if len(classes) < len(self.classes):
            counts = CsrMatrix.from_entries(*_to_entries(counts), len(self.terms))
        document_counts = np.bincount(class_ids, self.document_counts).astype(np.float64)
        priors = _compute_priors(self.settings, classes, document_counts)
        terms = TermIndex(self.terms)
        return NaiveBayes(
            self.settings,
            self.preprocessing,
            classes,
            terms,
            priors,
            document_counts,
            "counts",
            lambda: counts,
        )

    def summarize(self) -> dict[str, Any]:
        """Return the numbers of documents, classes and terms."""
        return summarize_counts(self.document_counts, self.classes, len(self.terms))

    get_details = summarize

    def serialize(self, as_text: bool) -> SerializedModel:
        """Return the tables of counts: for JSONL if `as_text`, otherwise for safetensors."""
        tables = serialization.build_tables(
            self.classes, TermIndex(self.terms), "counts", self._build_matrix(), as_text
        )
        tables["classes"]["documents"] = self.document_counts.astype(np.int64)
        return SerializedModel(KIND, self.settings.to_header(), tables, self.preprocessing.to_header())


def _to_entries(matrix: CsrMatrix) -> Entries:
    return matrix.get_entry_rows(), matrix.columns.copy(), matrix.values.copy()


def _concatenate_entries(pending: list[Entries]) -> Entries:
    terms, classes, counts = map(np.concatenate, zip(*pending, strict=True))
    pending.clear()
    return terms, classes, counts


def _get_priors_setting(settings: BayesSettings) -> Priors:
    """The default is "counted", but "uniform" for complement, whose scores are not likelihoods."""
    return settings.priors or ("uniform" if settings.variant == "complement" else "counted")


def _compute_priors(settings: BayesSettings, classes: Classes, weights: Float64Array) -> Float64Array:
    priors = _get_priors_setting(settings)
    if not isinstance(priors, str):
        weights = classes.to_class_array(priors, "priors")
    elif priors == "uniform":
        weights = np.ones(len(classes))
    normalized: Float64Array = weights / weights.sum()
    return normalized


def deserialize(serialized: SerializedModel) -> BayesCounts:
    """Return the counts in `serialized`, which may also be a finished model."""
    model = NaiveBayes.deserialize(serialized, is_finished=serialized.kind != KIND)
    if model.statistic != "counts" or not model.document_counts.all():
        raise ModelError(
            f'{serialized.name}: the model lacks "counts" or "documents", so it cannot be merged'
        )
    serialized.require_valid(model.terms.strings.has_unique_strings(), "a term is duplicated")
    settings = model.settings
    if serialized.kind != KIND and not np.allclose(
        model.priors, _compute_priors(settings, model.classes, model.document_counts)
    ):
        # Keep hand-written priors, and any that the settings do not explain.
        priors = dict(zip(model.classes.names, model.priors.tolist(), strict=True))
        settings = msgspec.structs.replace(settings, priors=priors)
    entries = _to_entries(model.term_statistics)
    return BayesCounts(
        settings, model.preprocessing, model.classes, model.document_counts, model.terms.strings, entries
    )
