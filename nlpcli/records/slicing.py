"""Splits records into segments: slices token- and span-scoped fields, and drops derived ones."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import chain, pairwise, repeat
from typing import Any

import msgspec

from nlpcli.records.batch import ABSENT, Batch
from nlpcli.records.json_values import decode_or_unset
from nlpcli.records.provenance import RecordEditor
from nlpcli.records.schema import ORIGINAL_PREFIX, Field, find_field
from nlpcli.records.validation import unpack_mask

Ranges = Sequence[tuple[int, int]]
"""The [start, end) of each segment of one record, in tokens or in code points."""


def split_into_segments(
    batch: Batch,
    segment_counts: Sequence[int],
    text_ranges: Sequence[Ranges] | None,
    token_ranges: Mapping[str, Sequence[Ranges | None]],
    segment_columns: Mapping[str, list[Any]],
) -> Batch:
    """Return `segment_counts[i]` records for record i of `batch`, with `segment_columns` set.

    `text_ranges` is None if the text is not split. `token_ranges` has an entry for each list of tokens, by
    field name; where it is None, that list and the fields that accompany it are copied whole.
    """
    validator = batch.validator
    columns = dict(segment_columns)
    for name in sorted(validator.names):
        prefix, field = find_field(name) or ("", None)
        # Slicing rewrites positions, which must not happen to the user's own numbers.
        if field is None or field.scope == "document" or (field.unit and prefix.startswith(ORIGINAL_PREFIX)):
            continue
        needs_proof = field.scope == "span" and field.companions
        if not (valid := validator.select_proven(name) if needs_proof else validator.select_valid(name)):
            continue
        if field.needs_tokens:
            token_fields = enumerate(validator.find_token_fields(name))
            ranges = [
                token_ranges[tokens][index] if tokens and tokens in token_ranges else None
                for index, tokens in token_fields
            ]
        else:
            ranges = list(
                (token_ranges.get(name) if field.scope == "token" else text_ranges) or [None] * len(batch)
            )
        values = columns[name] = []
        for index, (row, is_valid) in enumerate(zip(batch.rows, unpack_mask(valid, len(batch)), strict=True)):
            if is_valid and (segments := ranges[index]):
                values += _slice_value(
                    field, row[name], segments, text_ranges[index] if text_ranges else None
                )
            else:
                values += [row.get(name, ABSENT)] * segment_counts[index]
    editor = RecordEditor(validator)
    editor.clear_document_fields()
    indices = chain.from_iterable(map(repeat, range(len(batch)), segment_counts, strict=True))
    return batch.replace_rows(editor.rows).select_rows(indices).set_fields(columns)


def _slice_value(field: Field, value: Any, ranges: Ranges, text_ranges: Ranges | None) -> list[list[Any]]:
    # Items without positions stay undecoded, so that they are written unchanged.
    items = decode_or_unset(value, list[Any] if field.unit else list[msgspec.Raw])
    if field.scope == "span":
        return _distribute_spans(items, ranges)
    segments = [items[start:end] for start, end in ranges]
    if field.unit == "token":
        return [
            [position - start if start < position <= end else 0 for position in segment]
            for segment, (start, end) in zip(segments, ranges, strict=True)
        ]
    if field.unit and text_ranges:
        return [
            [_rebase_positions(item, *bounds) for item in segment]
            for segment, bounds in zip(segments, text_ranges, strict=True)
        ]
    return segments


def _distribute_spans(items: list[Any], ranges: Ranges) -> list[list[Any]]:
    """Give each item to the segments in which it starts. A list of pairs is divided among its segments."""
    starts, ends = [start for start, _ in ranges], [end for _, end in ranges]
    segments: list[list[Any]] = [[] for _ in ranges]

    def find_segments(item: Any) -> range:
        start = item if isinstance(item, int) else item["start" if isinstance(item, dict) else 0]
        last = max(0, bisect_right(starts, start) - 1)
        # Chunks may overlap. An item between two segments goes to the earlier one.
        return range(min(bisect_right(ends, start), last), last + 1)

    for item in items:
        if isinstance(item, list) and not (item and isinstance(item[0], int)):
            groups: dict[int, list[Any]] = {}
            for pair in item:
                for index in find_segments(pair):
                    groups.setdefault(index, []).append(_rebase_positions(pair, *ranges[index]))
            for index, group in groups.items():
                segments[index].append(group)
        else:
            for index in find_segments(item):
                segments[index].append(_rebase_positions(item, *ranges[index]))
    return segments


def _rebase_positions(item: Any, start: int, end: int) -> Any:
    """Return `item` with its positions relative to the segment [`start`, `end`), and clipped to it."""
    if isinstance(item, int):
        return min(max(item, start), end) - start
    if isinstance(item, dict):
        return item | {key: _rebase_positions(item[key], start, end) for key in ("start", "end")}
    return [_rebase_positions(position, start, end) for position in item]


def make_ranges(bounds: Sequence[int]) -> Ranges:
    """Return the ranges between consecutive `bounds`, relative to the first."""
    return [(start - bounds[0], end - bounds[0]) for start, end in pairwise(bounds)]
