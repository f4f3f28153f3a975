"""Tf-idf: with the idf of the input itself, or streaming with a stored model."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any, Literal, Unpack

import msgspec
import numpy as np

from nlpcli.arguments import Name, PositiveInt, check_arguments
from nlpcli.numeric.csr import CsrMatrix, compute_offsets
from nlpcli.numeric.kernels.top_k import find_row_top_k
from nlpcli.numeric.strings import StringTable
from nlpcli.numeric.types import Float64Array, Int64Array
from nlpcli.records import Batch, Source
from nlpcli.records.arguments import Data
from nlpcli.records.json_values import encode_lines
from nlpcli.records.stream import RecordStream
from nlpcli.store.model import Model
from nlpcli.store.serialized import SerializedModel
from nlpcli.text import stages
from nlpcli.text.arguments import BagArguments, open_text_input
from nlpcli.text.bags import TermCountMatrix
from nlpcli.text.prep import BAG_OF_WORDS, PreprocessingConfig, TextOptions
from nlpcli.vectors import weighting
from nlpcli.vectors.counts import (
    NO_CUTOFFS,
    Cutoffs,
    TermCounter,
    TermStatistics,
    format_term_values,
    to_matrix,
)
from nlpcli.vectors.signature import update_signature
from nlpcli.vectors.spool import MatrixSpool, decode_batch

Formula = Literal["textbook", "sklearn"]
Norm = Literal["l2", "l1", "none"]
LogBase = Annotated[float, msgspec.Meta(gt=1, le=1e100)]


class Scheme(msgspec.Struct, frozen=True):
    """A tf-idf `formula`, with `sublinear` tf if set, and logarithms in `log_base`.

    The default `norm` is none for the textbook formula, and l2 for scikit-learn's.
    """

    formula: Formula = "textbook"
    sublinear: bool = False
    log_base: float = math.e
    norm: Norm | None = None

    @property
    def row_norm(self) -> Norm:
        """The norm in effect."""
        return self.norm or ("l2" if self.formula == "sklearn" else "none")

    def to_header(self) -> dict[str, Any]:
        """Return the settings for a model header."""
        return {
            "scheme": self.formula,
            "sublinear": self.sublinear,
            "log_base": self.log_base,
            "norm": self.row_norm,
        }

    @classmethod
    def deserialize(cls, stored: SerializedModel) -> Scheme:
        """Return the scheme in the settings of `stored`."""
        return cls(
            stored.get_setting("scheme", Formula, "textbook"),
            stored.get_setting("sublinear", bool, False),
            stored.get_setting("log_base", LogBase, math.e),
            stored.get_setting("norm", Norm, None),
        )

    def compute_idf(self, frequencies: Int64Array, documents: int) -> Float64Array:
        """Return the idf for the document `frequencies` in a corpus of `documents` documents."""
        idf = weighting.smooth_idf if self.formula == "sklearn" else weighting.textbook_idf
        return idf(frequencies, documents, self.log_base)

    def compute_weights(self, counts: CsrMatrix, idf: Float64Array, top: int | None = None) -> CsrMatrix:
        """Return the weights of `counts`, at most `top` per row. A negative `idf` excludes its column."""
        tf = counts.values
        if self.sublinear:
            tf = weighting.sublinear_tf(tf, self.log_base)
        elif self.formula == "textbook":
            tf = weighting.l1_normalize(tf, counts.offsets)
        entry_idf = idf.take(counts.columns)
        rows = counts.replace_values(tf * entry_idf).filter_entries(entry_idf >= 0)
        if self.row_norm != "none":
            normalize = weighting.l2_normalize if self.row_norm == "l2" else weighting.l1_normalize
            rows = rows.replace_values(normalize(rows.values, rows.offsets))
        return rows if top is None else _select_top_entries(rows, top)


TEXTBOOK = Scheme()


class TfidfModel(Model):
    """The `terms` of a vocabulary, with their `idf` and document `frequencies` among `documents` documents.

    `scheme` weights documents after `preprocessing`. `cutoffs` are those that selected the terms, if known.
    """

    def __init__(
        self,
        terms: StringTable,
        idf: Float64Array,
        frequencies: Int64Array,
        documents: int,
        scheme: Scheme,
        preprocessing: PreprocessingConfig,
        cutoffs: Cutoffs | None = None,
    ) -> None:
        self.cutoffs = cutoffs
        self.terms = terms.build_hash_table()
        self.idf = idf
        self.frequencies = frequencies
        self.document_count = documents
        self.scheme = scheme
        self.preprocessing = preprocessing

    @classmethod
    def train(
        cls,
        source: Source,
        options: TextOptions = stages.NO_OPTIONS,
        scheme: Scheme = TEXTBOOK,
        cutoffs: Cutoffs = NO_CUTOFFS,
    ) -> TfidfModel:
        """Train on `source`, with the preprocessing `options`, the formula `scheme` and `cutoffs`."""
        return cls.from_counts(count_terms(source, options), scheme, cutoffs)

    @classmethod
    def from_counts(cls, counts: TermCounter, scheme: Scheme, cutoffs: Cutoffs) -> TfidfModel:
        """Return the model for the terms of `counts` within `cutoffs`, with the formula `scheme`."""
        term_ids = counts.select_terms(cutoffs)
        frequencies = counts.frequencies[term_ids]
        idf = scheme.compute_idf(frequencies, counts.document_count)
        terms = counts.get_terms().take(term_ids)
        return cls(terms, idf, frequencies, counts.document_count, scheme, counts.preprocessing, cutoffs)

    @check_arguments
    def apply(  # type: ignore[override]
        self,
        data: Data,
        *,
        top: PositiveInt | None = None,
        prefix: Name | None = None,
        **options: Unpack[BagArguments],
    ) -> RecordStream:
        """Return the records of `data` with the field `tfidf`, as `nlpcli tfidf -m` does.

        Args:
            data: The documents.
            top: Keep only this many terms of each document, by descending weight.
            prefix: The prefix of the new fields.
            options: The reading and preprocessing options.
        """
        source, text_options = open_text_input(data, options, self.preprocessing.fields)
        return RecordStream(source, partial(self.add_tfidf, options=text_options, top=top), prefix)

    def add_tfidf(
        self, batch: Batch, options: TextOptions = stages.NO_OPTIONS, top: int | None = None
    ) -> Batch:
        """Return `batch`, preprocessed by `options`, with `tfidf`: at most `top` of the model's terms."""
        bags = stages.bags(batch, options, self.preprocessing)
        term_ids = np.asarray(self.terms.find_ids(bags.terms))
        idf = np.where(term_ids >= 0, self.idf[term_ids], -1)
        weights = format_term_values(self.scheme.compute_weights(to_matrix(bags), idf, top), bags.terms)
        return update_signature(batch, options, bags.preprocessing, "tfidf").answer({"tfidf": weights})

    def get_details(self) -> dict[str, Any]:
        """Return the numbers of training documents and terms."""
        return {"documents": self.document_count, "terms": len(self.terms)}

    summarize = get_details

    def serialize(self, as_text: bool) -> SerializedModel:
        """Return the model's tables, which do not depend on `as_text`."""
        settings = self.scheme.to_header() | {"documents": self.document_count}
        if self.cutoffs is not None:
            settings["cutoffs"] = self.cutoffs.to_header()
        tables = {"terms": {"term": self.terms, "df": self.frequencies, "idf": self.idf}}
        return SerializedModel("tfidf", settings, tables, self.preprocessing.to_header())  # type: ignore[arg-type]

    @classmethod
    def deserialize(cls, stored: SerializedModel) -> TfidfModel:
        """Return the model in `stored`."""
        scheme = Scheme.deserialize(stored)
        terms = stored.get_strings("terms", "term")
        stored.require_valid(len(terms), "it has no terms")
        documents = stored.get_setting("documents", Annotated[int, msgspec.Meta(ge=0, le=2**62)], 0)
        # A hand-written model may give either the idf or the df of its terms.
        if stored.has_column("terms", "idf") and not stored.has_column("terms", "df"):
            frequencies = np.zeros(len(terms), np.int64)
        else:
            frequencies = stored.get_array("terms", "df", np.int64)
        if stored.has_column("terms", "idf"):
            idf = stored.get_array("terms", "idf", np.float64)
            stored.require_valid(((idf >= 0) & (idf <= 1e50)).all(), 'an "idf" is negative or out of range')
        else:
            is_valid = ((frequencies > 0) & (frequencies <= documents)).all()
            stored.require_valid(is_valid, 'a "df" is not between 1 and the setting "documents"')
            idf = scheme.compute_idf(frequencies, documents)
        preprocessing = PreprocessingConfig.from_header(stored.preprocessing, BAG_OF_WORDS)
        return cls(terms, idf, frequencies, documents, scheme, preprocessing, read_cutoffs(stored))


def count_terms(source: Source, options: TextOptions) -> TermCounter:
    """Return the term statistics of `source` after the preprocessing `options`."""
    counts = TermCounter()
    for statistics in source.map(lambda batch: TermStatistics.from_bags(stages.bags(batch, options))):
        counts.add_statistics(statistics)
    counts.require_terms()
    return counts


def read_cutoffs(stored: SerializedModel) -> Cutoffs | None:
    """Return the cutoffs in the settings of `stored`, or None if it has none."""
    limit = Annotated[int, msgspec.Meta(ge=0)] | Annotated[float, msgspec.Meta(ge=0, le=1)]
    values = stored.get_setting("cutoffs", dict[Literal["min_df", "max_df", "max_terms"], limit] | None, None)
    if values is None:
        return None
    max_terms = values.get("max_terms")
    is_count = isinstance(max_terms, int) and max_terms > 0
    stored.require_valid(max_terms is None or is_count, 'the setting "max_terms" is not a count')
    return Cutoffs(values.get("min_df"), values.get("max_df"), int(max_terms) if max_terms else None)


def corpus_tfidf(
    source: Source,
    options: TextOptions = stages.NO_OPTIONS,
    scheme: Scheme = TEXTBOOK,
    cutoffs: Cutoffs = NO_CUTOFFS,
    top: int | None = None,
    prefix: str = "",
) -> Iterator[Batch]:
    """Yield the records of `source` with `tfidf`, by their own idf. Each is tokenized once.

    `options`, `scheme` and `cutoffs` are as for `TfidfModel.train`. `top` limits the terms of each record,
    and `prefix` is prepended to the names of the new fields.
    """

    def count_batch(batch: Batch) -> tuple[TermCountMatrix, bytes]:
        bags = stages.bags(batch, options)
        batch = update_signature(Batch(batch.rows, prefix), options, bags.preprocessing, "tfidf")
        return bags, encode_lines(batch.rows)

    counts, spool = TermCounter(), MatrixSpool()
    for bags, lines in source.map(count_batch):
        spool.append(counts.add_bags(bags), lines)
    term_ids = counts.select_terms(cutoffs)
    terms = counts.get_terms()
    idf = np.full(len(terms), -1.0)
    idf[term_ids] = scheme.compute_idf(counts.frequencies[term_ids], counts.document_count)
    for rows, spooled_lines in spool:
        weights = format_term_values(scheme.compute_weights(rows, idf, top), terms)
        yield decode_batch(spooled_lines, prefix).answer({"tfidf": weights})


def _select_top_entries(rows: CsrMatrix, count: int) -> CsrMatrix:
    count = min(count, len(rows.values))
    entries = np.asarray(find_row_top_k(rows.values, rows.offsets, count))
    offsets = compute_offsets(np.minimum(rows.row_lengths, count))
    return CsrMatrix(offsets, rows.columns[entries], rows.values[entries])
