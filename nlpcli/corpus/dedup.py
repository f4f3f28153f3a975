"""The public function that removes duplicate records."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any, NamedTuple, Unpack

import msgspec
import numpy as np
from msgspec import Meta

from nlpcli.arguments import MemorySize, Name, check_arguments, parse_memory_size, reject_arguments
from nlpcli.corpus.chunking import IdentifiedSource
from nlpcli.corpus.dedup_search import (
    DuplicateFinder,
    Sketches,
    compute_digests,
    compute_sketches,
    select_band_width,
)
from nlpcli.numeric.budget import split_memory
from nlpcli.numeric.disk_array import DiskArray
from nlpcli.numeric.types import Int64Array
from nlpcli.records.arguments import Data, create_second_source
from nlpcli.records.batch import ABSENT, Batch, TextField, encode_json
from nlpcli.records.formats import jsonl
from nlpcli.records.stream import RecordIterator
from nlpcli.temporary_files import create_temporary_file
from nlpcli.text.arguments import FieldArguments, open_text_input

_DEFAULT_THRESHOLD = 0.8
# Narrow bands are many, and a short record's keys are then much larger than its text.
_BATCH_BYTES_PER_BAND_WIDTH = 2**17


class _HashedBatch(NamedTuple):
    lines: bytes
    identities: list[bytes]
    digests: Int64Array
    sketches: Sketches | None


class _IdentityTable:
    """The id and the file of each record, on disk. The first `reference_count` are those of `against`."""

    def __init__(self) -> None:
        self.reference_count = 0
        self._data = DiskArray(np.uint8)
        self._offsets = DiskArray(np.int64, 1)
        self._decode = msgspec.json.Decoder(tuple[msgspec.Raw, msgspec.Raw]).decode

    def add_identities(self, identities: list[bytes]) -> None:
        start = self._data.append(np.frombuffer(b"".join(identities), np.uint8)).start
        self._offsets.append(start + np.cumsum(list(map(len, identities)), dtype=np.int64))

    def read_identity(self, index: int) -> tuple[Any, Any]:
        """Return the id and the file of the record at `index`."""
        start, stop = self._offsets.read_slices([range(index, index + 2)])
        record_id, file = self._decode(self._data.read_slices([range(start, stop)]).tobytes())
        position = index + 1 - (self.reference_count if index >= self.reference_count else 0)
        # A null id would read as "no duplicate", so the position stands for it.
        has_id, has_file = bytes(record_id) != b"null", bytes(file) != b"null"
        return record_id if has_id else position, file if has_file else ABSENT


@check_arguments
def deduplicate_records(
    data: Data,
    *,
    near: bool = False,
    threshold: Annotated[float, Meta(ge=0.1, le=1)] | None = None,
    against: Data | None = None,
    mark: bool = False,
    id_field: Name | None = None,
    memory: MemorySize | None = None,
    **options: Unpack[FieldArguments],
) -> RecordIterator:
    """Return the records of `data` in order, without those whose text repeats an earlier one's.

    Args:
        data: A path, texts or records.
        near: Also remove texts whose word 5-grams are similar to those of an earlier, kept text.
        threshold: The minimum Jaccard similarity of near duplicates; 0.8 by default.
        against: Other data, such as a test set, whose texts count as earlier ones but are not returned.
        mark: Return every record, with `duplicate_of`: the id of the record that it repeats, or None.
        id_field: The field that `duplicate_of` shows; by default `id`, else `_id`. A record
            without either gets its line number as `id`.
        memory: The memory budget, such as "2G"; the rest goes to temporary files.
        options: The `field` of the text, and the options for reading files.
    """
    if not near:
        reject_arguments("is the similarity for `near`, which is not set", threshold=threshold)
    if not mark:
        reject_arguments("names the id that `mark` writes, which is not set", id_field=id_field)
    min_similarity = threshold or _DEFAULT_THRESHOLD
    source, text_options = open_text_input(data, options, id_field)
    band_width = select_band_width(min_similarity) if near else None
    if band_width:
        source = source.replace(batch_bytes=min(source.batch_bytes, band_width * _BATCH_BYTES_PER_BAND_WIDTH))
    budget, source = split_memory(parse_memory_size(memory), source)
    references = None if against is None else create_second_source(source, against, "against")
    if mark and id_field is None:
        source = IdentifiedSource.from_source(source)
        references = references and IdentifiedSource.from_source(references)
    hash_batch = partial(_hash_batch, text_options.field or "text", band_width, mark, id_field)

    def generate_batches() -> Iterator[Batch]:
        finder, identities = DuplicateFinder(budget), _IdentityTable()
        with create_temporary_file() as spool:
            for hashed in references.map(partial(hash_batch, True)) if references else ():
                finder.add_texts(hashed.digests, hashed.sketches)
                identities.add_identities(hashed.identities)
            start = identities.reference_count = len(finder)
            for hashed in source.map(partial(hash_batch, False)):
                finder.add_texts(hashed.digests, hashed.sketches)
                identities.add_identities(hashed.identities)
                spool.write(hashed.lines)
            originals = finder.find_originals(min_similarity, start)
            del finder
            for rows in jsonl.read_spool(spool):
                indices = originals[start : start + len(rows)]
                is_kept = indices == np.arange(start, start + len(rows))
                start += len(rows)
                if mark:
                    marks = np.where(is_kept, -1, indices).tolist()
                    yield _mark_duplicates(Batch(rows), marks, identities, references is not None)
                elif is_kept.any():
                    yield Batch(rows).select_rows(np.flatnonzero(is_kept).tolist())

    return RecordIterator(generate_batches(), source)


def _hash_batch(
    field: TextField,
    band_width: int | None,
    mark: bool,
    id_field: str | None,
    is_reference: bool,
    batch: Batch,
) -> _HashedBatch:
    texts = batch.get_texts(field)
    identities = []
    if mark:
        name = batch.get_id_field(id_field)
        ids = batch.get_raw_values(name) if name else [None] * len(batch)
        identities = [encode_json((id, row.get("file"))) for id, row in zip(ids, batch.rows, strict=True)]
    lines = b"" if is_reference else jsonl.encode_lines(batch.rows)
    sketches = compute_sketches(texts, band_width) if band_width else None
    return _HashedBatch(lines, identities, compute_digests(texts), sketches)


def _mark_duplicates(
    batch: Batch, originals: list[int], identities: _IdentityTable, has_references: bool
) -> Batch:
    """Return `batch` with the identity of each record's original. In `originals`, -1 is a kept record."""
    by_index = {
        index: identities.read_identity(index) if index >= 0 else (None, ABSENT) for index in {*originals}
    }
    columns = {
        "duplicate_of": [by_index[index][0] for index in originals],
        "duplicate_file": [by_index[index][1] for index in originals],
    }
    if has_references:
        columns["duplicate_against"] = [0 <= index < identities.reference_count for index in originals]
    return batch.answer(columns)
