"""Reads records that are already in memory: strings, dicts, or the rows of a data frame."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from nlpcli.errors import DataError
from nlpcli.records.batch import Record
from nlpcli.records.chunks import RecordBlock
from nlpcli.records.formats import jsonl
from nlpcli.records.json_values import encode_json

_NAME = "<data>"

type _RawRecord = str | bytes | DataError
"""A text, a line of JSON, or the reason why an item is neither."""


def read_items(items: Iterable[Any], batch_bytes: int) -> Iterator[RecordBlock]:
    """Yield `items` in blocks of about `batch_bytes`. An item's position, from 1, is its line number."""
    raw_records: list[_RawRecord] = []
    start, size = 1, 0
    for item in items:
        raw_record = item if type(item) is str else _encode_item(item)
        raw_records.append(raw_record)
        size += 1 if isinstance(raw_record, DataError) else len(raw_record) + 1
        if size >= batch_bytes:
            yield RecordBlock(
                _NAME, raw_records, range(start, start := start + len(raw_records)), _parse_items, size
            )
            raw_records, size = [], 0
    if raw_records:
        yield RecordBlock(_NAME, raw_records, range(start, start + len(raw_records)), _parse_items, size)


def _encode_item(item: Any) -> _RawRecord:
    if type(item) is not dict:
        if isinstance(item, str):
            return str.__str__(item)
        if not isinstance(item, Mapping):
            hint = "; pass either paths or records" if isinstance(item, os.PathLike) else ""
            return DataError(f"an item must be a string or a dict, got {type(item).__name__}{hint}")
    # msgspec would encode bytes as base64.
    if bytes in map(type, item.values()):
        return DataError("a value of type bytes has no JSON form; decode it")
    try:
        return encode_json(item)
    except (DataError, TypeError, ValueError, RecursionError) as error:
        return DataError(str(error))


def _parse_items(raw_records: list[Any], positions: Sequence[int]) -> list[Record]:
    types = set(map(type, raw_records))
    if DataError in types:
        raise next(error for error in raw_records if type(error) is DataError)
    if str not in types:
        return jsonl.parse_lines(raw_records)
    if bytes in types:
        pairs = zip(raw_records, positions, strict=True)
        return [_parse_items([raw_record], [position])[0] for raw_record, position in pairs]
    try:
        "".join(raw_records).encode()
    except UnicodeEncodeError:
        raise DataError("the text has half of a surrogate pair, which is no character; remove it") from None
    return [{"id": position, "text": text} for position, text in zip(positions, raw_records, strict=True)]
