"""Builds an index from documents or from shard indexes. Only the vocabulary stays in memory."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from nlpcli.errors import DataError, UsageError, format_list, truncate_text, warn
from nlpcli.numeric.budget import MemoryBudget
from nlpcli.numeric.csr import CsrMatrix, compute_offsets
from nlpcli.numeric.disk_array import DiskArray, iterate_row_slices, iterate_slices
from nlpcli.numeric.strings import StringTable
from nlpcli.numeric.types import Float64Array
from nlpcli.records import Batch, Source
from nlpcli.records.batch import ABSENT
from nlpcli.records.paths import get_path
from nlpcli.store.serialized import RaggedColumn
from nlpcli.text import stages, stopwords
from nlpcli.text.coded import get_stemmer
from nlpcli.text.prep import TextOptions
from nlpcli.vectors.counts import TermCounter, TermStatistics, to_matrix
from nlpcli.vectors.identity import KeyHashes, fill_keys, read_identities
from nlpcli.vectors.index import Index, decode_fields, encode_fields, select_stop_list
from nlpcli.vectors.postings import PostingSorter

MAX_DOCUMENTS = 2**31 - 1
_DOCUMENT_BATCH_SIZE = 2**14


class _Documents(NamedTuple):
    fields: StringTable
    lengths: Float64Array
    content_lengths: Float64Array


class _IndexBuilder:
    def __init__(self, budget: MemoryBudget) -> None:
        self.budget = budget
        self.counts = TermCounter()
        self.postings = PostingSorter(budget)
        self.key_hashes = KeyHashes()
        self.fields = StringTable(DiskArray(np.uint8), DiskArray(np.int64, 1))
        self._lengths, self._content_lengths = DiskArray(np.float64), DiskArray(np.float64)

    def add_documents(self, statistics: TermStatistics, documents: _Documents) -> tuple[np.ndarray, int]:
        """Add all but the postings. Return the term ids of `statistics` and the first document's index."""
        first_index = self.counts.document_count
        if first_index + statistics.document_count > MAX_DOCUMENTS:
            raise DataError(f"an index holds at most {MAX_DOCUMENTS:,} documents; split the input")
        term_ids = self.counts.add_statistics(statistics)
        # Growing a table reallocates it.
        self.budget.reserve_vocabulary(self.counts.nbytes * 3 // 2)
        data, offsets = documents.fields.get_validated_buffers()
        byte_span = self.fields.data.append(np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]])
        self.fields.offsets.append(offsets[1:] + (byte_span.start - offsets[0]))
        self._lengths.append(documents.lengths)
        self._content_lengths.append(documents.content_lengths)
        return term_ids, first_index

    def find_duplicates(self) -> Iterator[tuple[str, int, int]]:
        """Yield the key and the two indices of documents that have the same identity."""
        for earlier, later in self.key_hashes.find_collisions(self.budget):
            if (key := self._read_key(earlier)) == self._read_key(later):
                yield truncate_text(key, 120), earlier, later

    def _read_key(self, index: int) -> str:
        batch = Batch(decode_fields(self.fields, slice(index, index + 1)))
        return fill_keys(read_identities(batch).keys, index)[0]

    def create_index(self, keep: Sequence[str]) -> Index:
        self.counts.require_terms()
        documents, counts = self.postings.merge_runs()
        del self.postings
        postings = RaggedColumn(documents, compute_offsets(self.counts.frequencies))
        columns = postings, counts, self._lengths, self._content_lengths, self.fields
        return Index(self.counts.get_terms(), *columns, self.counts.preprocessing, tuple(keep))


def index_documents(
    source: Source,
    options: TextOptions,
    keep: Sequence[str],
    budget: MemoryBudget,
    id_field: str | None = None,
    is_shard: bool = False,
) -> Index:
    """Index `source` into temporary files, within `budget`.

    `options`, `keep` and `id_field` are as for `Index.build`. With `is_shard`, a field that no record has is
    only a warning: another shard may have it.
    """
    keep = [keep] if isinstance(keep, str) else keep
    if "score" in keep:
        raise UsageError('`keep` cannot take "score", the name of the score of a hit')
    if "id" in keep and id_field not in (None, "id"):
        raise UsageError(f'`keep` cannot take "id", under which hits show the `id_field="{id_field}"`')
    builder = _IndexBuilder(budget)
    field_names: set[str] = set()
    index_batch = partial(_index_batch, options=options, keep=keep, id_field=id_field)
    for statistics, rows, documents, keys, names in source.map(index_batch):
        term_ids, first_index = builder.add_documents(statistics, documents)
        document_indices = rows.get_entry_rows() + np.int32(first_index)
        builder.postings.add_postings(term_ids.take(rows.columns), document_indices, rows.values)
        builder.key_hashes.add_keys(keys)
        field_names |= names
    builder.counts.require_terms()
    for parameter, field in [*product(["field"], options.fields), *product(["keep"], keep)]:
        if field not in field_names:
            available = format_list(sorted(field_names))
            problem = f'`{parameter}="{field}"`: no record has that field (they have: {available})'
            if not is_shard:
                raise DataError(problem)
            warn(problem)
    for key, earlier, later in builder.find_duplicates():
        raise DataError(
            f"documents {earlier + 1} and {later + 1} of the input both have the id {key}; "
            "give each its own id, or name a unique field with `id_field`"
        )
    return builder.create_index(keep)


def _index_batch(
    batch: Batch, options: TextOptions, keep: Sequence[str], id_field: str | None
) -> tuple[TermStatistics, CsrMatrix, _Documents, list[str | None], set[str]]:
    """Return the partial index of `batch`, its identity keys, and its field names if any must be checked."""
    bags = stages.bags(batch, options)
    rows = to_matrix(bags)
    if ((rows.values > 1e30) | (rows.values < 1e-30)).any():
        raise DataError('"bow" has a count too large or too small to index; keep counts within 1e-30 to 1e30')
    names: set[str] = set().union(*batch.rows) if keep or options.fields else set()
    identities = read_identities(batch, id_field)
    columns = {field: [get_path(row, field) for row in batch.rows] for field in keep}
    for field in {*keep, *options.fields} - names:
        if any(get_path(row, field) is not ABSENT for row in batch.rows):
            names.add(field)
    columns.pop("id", None)
    statistics, rows = TermStatistics.from_bags(bags, rows), rows.astype(np.float32)
    lengths = content_lengths = rows.sum_rows()
    if stop_list := select_stop_list(bags.preprocessing):
        stems = get_stemmer(stop_list).stemWords(list(stopwords.BUILT_IN[stop_list]))
        content_mask = np.asarray(StringTable.from_strings(stems).find_ids(bags.terms)) < 0
        content_lengths = rows.replace_values(rows.values * content_mask.take(rows.columns)).sum_rows()
    records = Batch(identities.records).set_fields(columns).rows if columns else identities.to_structs()
    documents = _Documents(encode_fields(records), lengths, content_lengths)
    return statistics, rows, documents, identities.keys, names


def merge_indexes(shards: Iterable[Index], budget: MemoryBudget, counts_only: bool) -> Index:
    """Return the union of `shards`, built within `budget`. `counts_only` does not affect an index."""
    builder = _IndexBuilder(budget)
    names, first_indices = [], []
    for shard in shards:
        shard.validate_postings()
        keep, starts = shard.keep, shard.postings.offsets
        statistics = TermStatistics(
            shard.terms, np.diff(starts), np.zeros(len(shard.terms)), len(shard.lengths), shard.preprocessing
        )
        documents = _Documents(shard.fields, shard.lengths, shard.content_lengths)
        term_ids, first_index = builder.add_documents(statistics, documents)
        names.append(shard.name)
        first_indices.append(first_index)
        for span in iterate_slices(len(shard.lengths), _DOCUMENT_BATCH_SIZE):
            builder.key_hashes.add_keys(read_identities(Batch(shard.read_fields(span))).keys)
        for terms, bounds in iterate_row_slices(starts, budget.block_size):
            span = slice(bounds[0], bounds[-1])
            postings = shard.postings.values[span] + np.int32(first_index), shard.counts[span].copy()
            builder.postings.add_postings(term_ids[terms].repeat(np.diff(bounds)), *postings)
        del shard, statistics, starts, documents
    for key, *indices in builder.find_duplicates():
        earlier, later = (names[bisect_right(first_indices, index) - 1] for index in indices)
        raise DataError(
            f"{later}: the document with id {key} is also in {earlier}, and would be there "
            "twice; merge each shard once, and give each document its own id (lines of text "
            "are identified by the path of their file, as it was typed)"
        )
    return builder.create_index(keep)
