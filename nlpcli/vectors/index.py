"""An inverted index: for each term, the documents that contain it and its count in each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, Unpack

import msgspec
import numpy as np
from numpy.typing import NDArray

from nlpcli.arguments import Name, PositiveInt, Probability, check_arguments, reject_arguments
from nlpcli.errors import ModelError
from nlpcli.numeric.budget import MemoryBudget
from nlpcli.numeric.disk_array import OutOfCoreArray, iterate_blocks, iterate_row_slices
from nlpcli.numeric.strings import StringTable
from nlpcli.records import Batch, Record
from nlpcli.records.arguments import Data, create_source
from nlpcli.records.json_values import encode_lines, get_decoder
from nlpcli.records.stream import RecordStream
from nlpcli.store.model import Model
from nlpcli.store.serialized import Column, ComputedColumn, RaggedColumn, SerializedModel
from nlpcli.text import stages, stopwords
from nlpcli.text.arguments import BagArguments, open_text_input
from nlpcli.text.prep import BAG_OF_WORDS, PreprocessingConfig, TextOptions
lazy from nlpcli.vectors import indexing, search

Method = Literal["bm25", "tfidf"]

_decode_fields = get_decoder(dict[str, msgspec.Raw]).decode_lines


@dataclass(eq=False, repr=False)
class Index(Model):
    """A search index of `terms` and their `postings`, for documents and queries after `preprocessing`.

    The large columns of a new index are in temporary files until its first search. `keep` names the fields
    stored for hits, and `name` identifies the index in messages.
    """

    terms: StringTable
    postings: RaggedColumn
    """For each term, the indices of its documents, ascending."""
    counts: OutOfCoreArray
    """For each posting, the count of the term in the document."""
    lengths: OutOfCoreArray
    content_lengths: OutOfCoreArray
    """The document lengths without the words of `select_stop_list(preprocessing)`."""
    fields: StringTable
    """A line of JSON for each document."""
    preprocessing: PreprocessingConfig
    keep: tuple[str, ...] = ()
    name: str = "the index"

    @classmethod
    def build(
        cls,
        source: Data,
        options: TextOptions = stages.NO_OPTIONS,
        keep: Sequence[str] = (),
        id_field: str | None = None,
    ) -> Index:
        """Index the documents of `source` in memory, preprocessed by `options`.

        `keep` names fields to store, which hits then show. `id_field` defaults to `id`, else `_id`.
        """
        source = create_source(source, {})
        return indexing.index_documents(source, options, keep, MemoryBudget(), id_field).load_into_memory()

    def load_into_memory(self) -> Self:
        """Read the columns that are in temporary files, as a search requires, and return the index."""
        if not isinstance(self.counts, np.ndarray):
            self.postings = RaggedColumn(np.asarray(self.postings.values), self.postings.offsets)
            self.fields = StringTable(np.asarray(self.fields.data), np.asarray(self.fields.offsets))
            self.lengths, self.content_lengths = np.asarray(self.lengths), np.asarray(self.content_lengths)
            self.counts = np.asarray(self.counts)
        return self

    @check_arguments
    def apply(  # type: ignore[override]
        self,
        data: Data,
        *,
        top: PositiveInt = 10,
        method: Method = "bm25",
        k1: Annotated[float, msgspec.Meta(ge=0, le=1000)] | None = None,
        b: Probability | None = None,
        every_word: bool = False,
        id_field: Name | None = None,
        prefix: Name | None = None,
        **options: Unpack[BagArguments],
    ) -> RecordStream:
        """Return the queries in `data` with the field `hits`, as `nlpcli search` does.

        Args:
            data: The queries. Put a single query in a list: a string is a path.
            top: The maximum number of hits for a query.
            method: BM25, or the sum of the query terms' textbook tf-idf in the document.
            k1: BM25's term frequency saturation; 1.5 by default.
            b: BM25's length normalization; 0.75 by default.
            every_word: Whether BM25 also searches for the stop words of the index's stemmer.
            id_field: The field that identifies a query, which every query must then have.
            prefix: The prefix of the new field.
            options: The reading and preprocessing options.
        """
        if method != "bm25":
            reject_arguments('is for `method="bm25"`', k1=k1, b=b, every_word=every_word)
        source, text_options = open_text_input(data, options, id_field)
        k1, b = search.K1 if k1 is None else k1, search.B if b is None else b
        searcher = search.Searcher(self, method, k1, b, every_word)

        def add_hits(batch: Batch) -> Batch:
            if id_field:
                batch.get_id_field(id_field)
            return searcher.add_hits(batch, text_options, top)

        # A short query may have many hits, so the batch size follows the output.
        return RecordStream(source.replace(batch_bytes=min(2**16, max(256, 2**21 // top))), add_hits, prefix)

    @property
    def merge_settings(self) -> dict[str, Any]:
        return {"keep": list(self.keep)} if self.keep else {}

    def validate_postings(self) -> None:
        """Raise ModelError if any posting is invalid. A search validates only those that it reads."""
        is_valid = self.terms.has_unique_strings()
        for _, bounds in iterate_row_slices(self.postings.offsets):
            span = slice(bounds[0], bounds[-1])
            documents, counts = self.postings.values[span], self.counts[span]
            descents = np.flatnonzero(documents[1:] <= documents[:-1]) + 1 + bounds[0]
            is_valid &= bool(np.isin(descents, bounds).all() and ((counts > 0) & (counts < np.inf)).all())
            is_valid &= bool(((documents >= 0) & (documents < len(self.lengths))).all())
        if not is_valid:
            raise self.create_corruption_error("its postings are unsorted or out of range")

    def get_documents(self, indices: NDArray[Any]) -> list[Record]:
        """Return the stored fields of the documents at `indices`. The default id is the 1-based position."""
        try:
            records = _decode_fields(self.fields.take(indices).data)
            return [
                record if "id" in record else {"id": index + 1, **record}
                for record, index in zip(records, indices.tolist(), strict=True)
            ]
        except ValueError, RecursionError:
            raise self.create_corruption_error("a document's fields are unreadable") from None

    def read_fields(self, span: slice) -> list[Record]:
        """Return the stored fields of the documents in `span`."""
        try:
            return decode_fields(self.fields, span)
        except ValueError, RecursionError:
            raise self.create_corruption_error("a document's fields are unreadable") from None

    def get_all_documents(self) -> list[Record]:
        """Return the stored fields of every document."""
        return self.load_into_memory().get_documents(np.arange(len(self.lengths)))

    def create_corruption_error(self, problem: str) -> ModelError:
        """Return the error for a corrupt index, described by `problem`."""
        return ModelError(f"{self.name}: corrupt model: {problem}")

    def get_details(self) -> dict[str, Any]:
        """Return the size of the index."""
        total_length = float(sum(block.sum() for block in iterate_blocks(self.lengths)))
        sizes = {"documents": len(self.lengths), "terms": len(self.terms), "postings": len(self.counts)}
        return {**sizes, "mean_length": total_length / len(self.lengths)}

    summarize = get_details

    def serialize(self, as_text: bool) -> SerializedModel:
        """Return the index's tables, with the documents' fields decoded if `as_text`."""
        fields: Column = self.fields
        if as_text:
            fields = ComputedColumn(len(self.fields), lambda start, end: self.read_fields(slice(start, end)))
        tables: dict[str, dict[str, Column]] = {
            "documents": {"fields": fields, "length": self.lengths, "content_length": self.content_lengths},
            "terms": {
                "term": self.terms,
                "documents": self.postings,
                "counts": RaggedColumn(self.counts, self.postings.offsets),
            },
        }
        return SerializedModel("index", self.merge_settings, tables, self.preprocessing.to_header())

    @classmethod
    def from_stored(cls, stored: SerializedModel) -> Index:
        """Return the index in `stored`. Its postings are validated when a search reads them."""
        postings = stored.get_ragged("terms", "documents", np.int32)
        counts = stored.get_ragged("terms", "counts", np.float32)
        is_aligned = np.array_equal(postings.offsets, counts.offsets)
        stored.require_valid(is_aligned, '"documents" and "counts" differ in length')
        lengths = stored.get_array("documents", "length", np.float64)
        content_lengths = stored.get_array("documents", "content_length", np.float64)
        is_valid = (content_lengths >= 0) & (content_lengths <= lengths) & (lengths < 1e100)
        stored.require_valid(lengths.any() and is_valid.all(), "a document's length is out of range")
        frequencies = np.diff(postings.offsets)
        stored.require_valid(frequencies.max(initial=0) <= len(lengths), "a term has too many documents")
        fields = stored.get_column("documents", "fields")
        if not isinstance(fields, StringTable):
            fields = encode_fields(stored.get_values("documents", "fields", dict[str, Any]))
        preprocessing = PreprocessingConfig.from_header(stored.preprocessing, BAG_OF_WORDS)
        terms = stored.get_strings("terms", "term").build_hash_table()
        keep = stored.get_setting("keep", tuple[str, ...], ())
        return cls(
            terms, postings, counts.values, lengths, content_lengths, fields, preprocessing, keep, stored.name
        )


def select_stop_list(preprocessing: PreprocessingConfig) -> str | None:
    """Return the stop list that BM25 removes from queries: that of the stemmer in `preprocessing`.

    There is none if the index already has a stop list, or has n-grams, which contain stop words.
    """
    if preprocessing.stopwords or preprocessing.ngrams > 1:
        return None
    return preprocessing.stem if preprocessing.stem in stopwords.BUILT_IN else None


def decode_fields(fields: StringTable, span: slice) -> list[Record]:
    """Return the records in `span` of the JSON lines `fields`, which may be on disk."""
    offsets = np.asarray(fields.offsets[span.start : span.stop + 1])
    records = _decode_fields(np.asarray(fields.data[offsets[0] : offsets[-1]]).data)
    if len(records) != len(offsets) - 1:
        raise ValueError("expected one record on each line")
    return records


def encode_fields(records: list[Record]) -> StringTable:
    """Return a table with a line of JSON for each of `records`."""
    data = np.frombuffer(encode_lines(records), np.uint8)
    return StringTable(data, np.concatenate([[0], np.flatnonzero(data == ord("\n")) + 1]))
