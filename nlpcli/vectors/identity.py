"""Document identity: the `id`, `file`, `sentence` and `chunk` of a hit, and the search for duplicates."""

import os
from collections.abc import Iterator, Sequence
from operator import add
from typing import Any, NamedTuple

import msgspec
import numpy as np

from nlpcli.numeric.budget import MemoryBudget
from nlpcli.numeric.external_sort import SortedRuns
from nlpcli.numeric.types import Int64Array
from nlpcli.records.batch import ABSENT, Batch, Record, label_to_string
from nlpcli.records.json_values import decode_or_unset
from nlpcli.records.kernels.scanning import count_rows_with_field
from nlpcli.text.prep import Names, to_name_tuple

_RUN_LENGTH = 2**17


class _IdentityFields(msgspec.Struct, gc=False):
    id: Any
    file: Any
    sentence: Any
    chunk: Any


class Identities(NamedTuple):
    """The identity of each record of a batch."""

    columns: dict[str, list[Any]]
    """The values of each identifying field, undecoded."""
    keys: list[str | None]
    """The same as strings such as `7, file a.txt`, which are equal for duplicates. None without an id."""

    @property
    def records(self) -> list[Record]:
        """The identifying fields of each record."""
        return Batch([{}] * len(self.keys)).set_fields(self.columns).rows

    def to_structs(self) -> list[Any]:
        """Return objects that encode as `records` do, and take a fraction of the time to create."""
        absent = [ABSENT] * len(self.keys)
        columns = (self.columns.get(name, absent) for name in _IdentityFields.__struct_fields__)
        return list(map(_IdentityFields, *columns, strict=True))


def read_identities(batch: Batch, id_field: str | None = None) -> Identities:
    """Return the identities in `batch`. The id is in `id_field`, by default `id`, else `_id`."""
    rows = batch.rows
    if id_field:
        batch.get_labels(id_field, "name the id with `id_field`")
        raw_ids = batch.get_raw_values(id_field)
    else:
        # Record by record, so that a corpus in which only some have an id is not split into tiny batches.
        raw_ids = [row["id"] if "id" in row else row.get("_id") for row in rows]
    columns = {"id": raw_ids}
    keys: Any = decode_or_unset(raw_ids, list[str])
    if keys is ABSENT and (integers := decode_or_unset(raw_ids, list[int])) is not ABSENT:
        keys = list(map(repr, integers))
    if not (has_plain_ids := keys is not ABSENT):
        keys = [None if value is None else label_to_string(value) for value in _decode_values(raw_ids, "id")]
        columns["id"] = [ABSENT if key is None else raw for key, raw in zip(keys, raw_ids, strict=True)]
    for name, kind in (("file", str), ("sentence", int), ("chunk", int)):
        if count_rows_with_field(rows, name):
            values = _decode_values([row.get(name) for row in rows], name)
            if set(map(type, values)) != {kind}:
                values = [value if type(value) is kind else ABSENT for value in values]
            columns[name] = values
            suffixes = {value: _format_suffix(name, value) for value in set(values)}
            if not has_plain_ids:
                keys = [
                    None if key is None else key + suffixes[value]
                    for key, value in zip(keys, values, strict=True)
                ]
            else:
                keys = list(map(add, keys, map(suffixes.__getitem__, values), strict=True))
    return Identities(columns, keys)


def read_query_titles(batch: Batch, field: Names | None, id_field: str | None) -> list[str]:
    """Return a one-line title for each query in `batch`: its `id_field`, else its `field`, else its id."""
    titles = []
    for row in batch.rows:
        record = Batch([row])
        names = [] if id_field else filter(record.contains_field, to_name_tuple(field or "text"))
        parts = [record.get_column(name, Any)[0] for name in names]
        title = " ".join(part for part in parts if isinstance(part, str))
        if not title and (name := record.get_id_field(id_field)):
            title = label_to_string(_decode_values(record.get_raw_values(name), name)[0])
        titles.append(" ".join(title.split()))
    return titles


def _decode_values(values: list[Any], name: str) -> list[Any]:
    if msgspec.Raw not in set(map(type, values)):
        return values
    return Batch([{name: values}]).get_column(name, list[Any])[0]


def _format_suffix(name: str, value: object) -> str:
    if value is ABSENT:
        return ""
    return f", {name} {os.path.normpath(value) if isinstance(value, str) else value}"


def fill_keys(keys: Sequence[str | None], first_index: int) -> list[str]:
    """Return `keys`, which start at document `first_index`, with its position from 1 instead of a None."""
    return [str(position) if key is None else key for position, key in enumerate(keys, first_index + 1)]


class KeyHashes:
    """Finds documents whose keys may be equal, by an external sort of their hashes."""

    def __init__(self) -> None:
        self._runs = SortedRuns(np.int32)
        self._pending: list[Int64Array] = []
        self._count = 0

    def add_keys(self, keys: Sequence[str | None]) -> None:
        """Add the `keys` of the next documents."""
        filled = keys if all(keys) else fill_keys(keys, self._count)
        self._pending.append(np.fromiter(map(hash, filled), np.int64, len(keys)))
        self._count += len(keys)
        if self._count - len(self._runs) >= _RUN_LENGTH:
            self._write_run()

    def find_collisions(self, budget: MemoryBudget) -> Iterator[list[int]]:
        """Yield the indices of pairs of documents with equal hashes, sorting within `budget`."""
        self._write_run()
        for hashes, indices, _ in self._runs.iterate_windows(budget):
            order = hashes.argsort(kind="stable")
            for position in np.flatnonzero(hashes[order[1:]] == hashes[order[:-1]]):
                yield sorted(indices[order[position : position + 2]].tolist())

    def _write_run(self) -> None:
        if self._pending:
            hashes = np.concatenate(self._pending)
            order = hashes.argsort()
            self._runs.add_run(hashes[order], (order + len(self._runs)).astype(np.int32))
            self._pending = []
