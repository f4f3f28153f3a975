"""Turns records into the rows of a flat table: lists and objects become rows or columns, by the schema."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from nlpcli.errors import DataError, truncate_text, warn
from nlpcli.records.batch import Batch, Record
from nlpcli.records.json_values import decode_or_unset
from nlpcli.records.schema import GOLD_PREFIX, ORIGINAL_PREFIX, Field, find_field
from nlpcli.records.span_tags import find_spans, split_span_tag

type _Containers = dict[str, tuple[Field, Any]]
"""A record's lists and objects that the schema declares, and their signatures, by name."""

# A row for each token would repeat these, so that the table would grow quadratically.
_DOCUMENT_FIELDS = ("text", "conllu")


def flatten_batch(batch: Batch, field: str) -> Batch:
    """Return a row for each item of `field` in each record of `batch`, or a column for each item."""
    rows: list[Record] = []
    origins: list[int] = []
    for index, (record, containers) in enumerate(zip(batch.rows, _decode_containers(batch), strict=True)):
        name = batch.prefix + field if batch.prefix + field in record else field
        tags_name = name.removesuffix("entities") + "tags"
        if name not in record and batch.prefix + tags_name in record:
            tags_name = batch.prefix + tags_name
        if name.endswith("entities") and name not in record:
            items, is_part_of_text = _list_entities(record, tags_name), True
        else:
            items, is_part_of_text = _list_items(record, containers, name)
        omitted = {name, *containers}
        if is_part_of_text and ("id" in record or "_id" in record):
            omitted.update(_DOCUMENT_FIELDS)
        shared = {key: value for key, value in record.items() if key not in omitted}
        columns = _create_columns(containers)
        _move_collisions(shared, set(columns).union(*items))
        rows += [shared | columns | item for item in items or [{}]]
        origins += [index] * (len(items) or 1)
    return Batch(rows, batch.prefix, origins)


def drop_other_tables(report: Mapping[str, Any], field: str) -> Mapping[str, Any]:
    """Return a command's `report` without the lists and objects that each row of `field` would repeat."""
    if field not in report:
        return report
    return {
        name: value for name, value in report.items() if name == field or not isinstance(value, list | dict)
    }


def _decode_containers(batch: Batch) -> list[_Containers]:
    containers: list[_Containers] = [{} for _ in batch.rows]
    validator = batch.validator
    for name in dict.fromkeys(name for record in batch.rows for name in record):
        prefix, field = find_field(name) or ("", None)
        if field is None or field.is_input or prefix.startswith(ORIGINAL_PREFIX):
            continue
        # A name such as `test_scores` is the user's, unless other fields show that nlpcli wrote it.
        needs_proof = prefix not in ("", batch.prefix, GOLD_PREFIX) and (field.companions or field.signature)
        mask = validator.select_proven(name) if needs_proof else validator.select_valid(name)
        for index in validator.iterate_indices(mask):
            value = decode_or_unset(batch.rows[index][name])
            if isinstance(value, list | dict) or field.signature is not None:
                containers[index][name] = field, value
    return containers


@lru_cache(4096)
def _get_singular(name: str) -> str:
    return re.sub(r"(?<=ss)es$|(?<!po)(?<![s_])s$", "", re.sub("ies$", "y", name)) or name


def _is_term_weights(field: Field, value: Any) -> bool:
    return isinstance(value, dict) and "prep" in field.derived_from


def _has_columns(field: Field, value: Any) -> bool:
    """Return whether `value` has a number for each class, topic or dimension."""
    if field.scope != "document" or _is_term_weights(field, value):
        return False
    return isinstance(value, dict) or (bool(value) and all(isinstance(item, int | float) for item in value))


def _create_columns(containers: _Containers) -> Record:
    return {
        f"{_get_singular(name)}_{key}": item
        for name, (field, value) in containers.items()
        if _has_columns(field, value)
        for key, item in (value.items() if isinstance(value, dict) else enumerate(value))
    }


def _move_collisions(shared: Record, names: set[str]) -> None:
    """Move each value of `shared` that has one of the new `names` to `original_NAME`."""
    for name in sorted(names & shared.keys()):
        new_name = ORIGINAL_PREFIX + name
        while new_name in shared or new_name in names:
            new_name = ORIGINAL_PREFIX + new_name
        shared[new_name] = shared.pop(name)
        warn(f'"{name}" is a column of the flat table, so the input\'s value moved to "{new_name}"')


def _list_items(record: Record, containers: _Containers, name: str) -> tuple[list[Record], bool]:
    """Return the cells for each item of the field `name`, and whether the items are parts of the text."""
    if name in containers and isinstance(containers[name][1], list | dict):
        field, value = containers[name]
        if _has_columns(field, value):
            return [], False
        if field.scope == "token":
            return _list_tokens(containers, len(value)), True
        if _is_term_weights(field, value):
            return _list_terms(containers, value), True
    else:
        [value] = Batch([record]).get_column(
            name, list[Any] | dict[str, Any] | None, "name another with `flatten`"
        )
    singular = _get_singular(name)
    entries = value.items() if isinstance(value, dict) else enumerate(value or (), 1)
    items = []
    for key, item in entries:
        is_ranked = isinstance(item, dict) and "score" in item
        key_name = "key" if isinstance(value, dict) else "rank" if is_ranked else "number"
        members = (
            {f"{singular}_{member}": item[member] for member in item} if isinstance(item, dict) else None
        )
        items.append({f"{singular}_{key_name}": key} | ({singular: item} if members is None else members))
    return items, name in containers and containers[name][0].scope != "document"


def _list_tokens(containers: _Containers, token_count: int) -> list[Record]:
    columns: dict[str, Any] = {"token_number": range(1, token_count + 1)}
    for name, (field, value) in containers.items():
        singular = _get_singular(name)
        if field.scope == "token" and len(value) == token_count:
            if field.unit == "code point":
                columns[f"{singular}_start"] = [start for start, _ in value]
                columns[f"{singular}_end"] = [end for _, end in value]
            else:
                columns[singular] = value
        elif field.scope == "span" and field.unit == "token" and all(type(item) is int for item in value):
            columns[name] = list(map(set(value).__contains__, range(token_count)))
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _list_terms(containers: _Containers, terms: dict[str, Any]) -> list[Record]:
    weights = {name: value for name, (field, value) in containers.items() if _is_term_weights(field, value)}
    return [{"term": term} | {name: value.get(term, 0) for name, value in weights.items()} for term in terms]


def _list_entities(record: Record, tags_name: str) -> list[Record]:
    batch = Batch([record])
    [tags] = batch.get_token_values(tags_name, hint="entities come from BIO tags, so run a tagger first")
    [tokens] = batch.get_column("tokens", list[str])
    for tag in tags:
        if not split_span_tag(tag):
            raise DataError(
                f'entities need BIO tags such as B-PER, but "{tags_name}" has "{truncate_text(tag)}"'
            )
    text = decode_or_unset(record.get("text"))
    has_spans = isinstance(text, str) and batch.has_own_field("spans")
    spans = decode_or_unset(record["spans"]) if has_spans else None
    return [
        {
            "entity_text": text[spans[start][0] : spans[end - 1][1]]
            if spans
            else " ".join(tokens[start:end]),
            "entity_label": label,
            "first_token": start + 1,
            "last_token": end,
        }
        for label, start, end in sorted(find_spans(tags), key=lambda span: span[1])
    ]
