"""Splits a corpus into parts. The records are spooled to disk until every label and group is known."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, NamedTuple

from nlpcli.corpus.partition import assign_by_hash, assign_splits
from nlpcli.errors import DataError
from nlpcli.records.batch import Batch, encode_json
from nlpcli.records.formats import jsonl
from nlpcli.records.labels import normalize_label
from nlpcli.records.source import Source
from nlpcli.temporary_files import create_temporary_file

_NEW_DOCUMENT = re.compile(r"(?m)^#\s*newdoc\b")


class DatasetSplit:
    """The records in `spool`, with the index of each one's part in `indices`."""

    def __init__(self, spool: IO[bytes], indices: list[int]) -> None:
        self._spool = spool
        self.indices = indices

    def read_batches(self) -> Iterator[tuple[Batch, list[int]]]:
        """Yield the records in input order, with the indices of their parts."""
        start = 0
        for rows in jsonl.read_spool(self._spool):
            yield Batch(rows), self.indices[start : start + len(rows)]
            start += len(rows)

    def read_part(self, part_index: int) -> Iterator[Batch]:
        """Yield the records of the part `part_index`."""
        for batch, indices in self.read_batches():
            yield batch.select_rows(row for row, index in enumerate(indices) if index == part_index)


class _RunMember(NamedTuple):
    """A sentence whose document has no id, and is a run of consecutive records of one file."""

    file: bytes
    sentence: int | None
    """Its index in the document. In CoNLL-U, 0 for the first sentence and None for the others."""


def _get_group_keys(batch: Batch, group_field: str | None) -> Sequence[Hashable] | None:
    """Return a key for each record of `batch`, or None if each record is a group of its own."""
    if group_field:
        return list(map(normalize_label, batch.get_labels(group_field, "name another with `group_field`")))
    is_sentence = batch.has_field("sentence")
    if not (is_sentence or batch.has_field("conllu")):
        return None
    files = [encode_json(row.get("file")) for row in batch.rows]
    if not is_sentence:
        indices = [0 if _NEW_DOCUMENT.search(lines) else None for lines in batch.get_column("conllu", str)]
        return list(map(_RunMember, files, indices, strict=True))
    if id_field := batch.get_id_field():
        return list(zip(files, map(encode_json, batch.get_raw_values(id_field)), strict=True))
    return list(map(_RunMember, files, batch.get_column("sentence", int), strict=True))


class _GroupIndex:
    """Assigns consecutive group ids to records, in input order."""

    def __init__(self) -> None:
        self.group_count = 0
        self.record_groups: list[int] = []
        self._ids: dict[Hashable, int] = {}
        self._previous: _RunMember | None = None
        self._run_count = 0

    def add_singletons(self, record_count: int) -> None:
        self.record_groups += range(self.group_count, self.group_count + record_count)
        self.group_count += record_count

    def add_record(self, key: Hashable) -> None:
        if isinstance(key, _RunMember):
            key = self._find_run(key)
        group = self._ids.setdefault(key, self.group_count)
        self.group_count += group == self.group_count
        self.record_groups.append(group)

    def _find_run(self, member: _RunMember) -> int:
        previous = self._previous
        last_index = previous.sentence if previous and previous.file == member.file else None
        if last_index is None or (member.sentence is not None and member.sentence <= last_index):
            self._run_count += 1
        if last_index is None or member.sentence is not None:
            self._previous = member
        return self._run_count

    def choose_strata(self, record_strata: list[int]) -> list[int]:
        """Return the most frequent of `record_strata` in each group."""
        if self.group_count == len(record_strata):
            return record_strata
        counts: dict[int, Counter[int]] = defaultdict(Counter)
        for group, stratum in zip(self.record_groups, record_strata, strict=True):
            counts[group][stratum] += 1
        return [counter.most_common(1)[0][0] for counter in counts.values()]


@contextmanager
def split_by_hash(
    source: Source, proportions: Sequence[float], seed: int, key_field: str | None, keep_groups: bool
) -> Iterator[DatasetSplit]:
    """Assign the records of `source` to parts in the given `proportions`, by a hash of `seed` and a key.

    The key is the value of `key_field`, or else the id. Unless `keep_groups`, it includes `sentence`.
    """

    def read_batch(batch: Batch) -> tuple[bytes, list[int]]:
        field = key_field or batch.get_id_field() or "id"
        keys = list(map(normalize_label, batch.get_labels(field, "name the field to hash with `id_field`")))
        if not keep_groups and batch.has_field("sentence"):
            keys = [
                f"{key}:{index}" for key, index in zip(keys, batch.get_column("sentence", int), strict=True)
            ]
        return jsonl.encode_lines(batch.rows), assign_by_hash(keys, proportions, seed)

    indices: list[int] = []
    with create_temporary_file() as spool:
        for encoded, batch_indices in source.map(read_batch):
            spool.write(encoded)
            indices += batch_indices
        yield DatasetSplit(spool, indices)


@contextmanager
def split_dataset(
    source: Source,
    proportions: Sequence[float],
    seed: int,
    label_field: str | None,
    needs_labels: bool = False,
    group_field: str | None = None,
    keep_groups: bool = True,
) -> Iterator[DatasetSplit]:
    """Assign the records of `source` to parts in the given `proportions`, at random by `seed`.

    It stratifies by `label_field` where records have it, which all must if `needs_labels`. If `keep_groups`,
    records with the same `group_field`, or else the sentences of one document, go to the same part.
    """

    def read_batch(batch: Batch) -> tuple[bytes, Sequence[str | None], Sequence[Hashable] | None]:
        keys = _get_group_keys(batch, group_field) if keep_groups else None
        labels: Sequence[str | None] = [None] * len(batch)
        if label_field and (needs_labels or batch.contains_field(label_field)):
            labels = list(map(normalize_label, batch.get_labels(label_field)))
        return jsonl.encode_lines(batch.rows), labels, keys

    stratum_ids: dict[str | None, int] = {}
    strata: list[int] = []
    groups = _GroupIndex()
    with create_temporary_file() as spool:
        for encoded, labels, keys in source.map(read_batch):
            spool.write(encoded)
            strata += [stratum_ids.setdefault(label, len(stratum_ids)) for label in labels]
            if keys is None:
                groups.add_singletons(len(labels))
            for key in keys or ():
                groups.add_record(key)
        parts = assign_splits(groups.choose_strata(strata), groups.group_count, proportions, seed)
        if len(set(parts)) < len(proportions):
            problem = f"are too few to fill {len(proportions)} parts of these sizes"
            if len(parts) == len(strata):
                raise DataError(f"{len(parts)} records {problem}")
            unit = f'values of "{group_field}"' if group_field else "documents"
            hint = "" if group_field else "; `no_group` separates a document's sentences"
            raise DataError(f"{len(parts)} {unit} {problem}{hint}")
        yield DatasetSplit(spool, [parts[group] for group in groups.record_groups])
