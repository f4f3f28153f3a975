"""Formats records as a table for a terminal."""

import shutil
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from nlpcli.errors import DataError
from nlpcli.records.batch import Record
from nlpcli.records.outputs import escape_control_characters

MAX_COLUMNS = 65_536
_GAP = "  "
_MIN_COLUMN_WIDTH = 12
_DEFAULT_WIDTH = 160
_MAX_DEPTH = 100


def format_lines(get_records: Callable[[], Iterable[Record]]) -> Iterator[str]:
    """Yield a row for each record of `get_records()`; for a single one, a report with its nested tables."""
    first_records = list(islice(get_records(), 2))
    return _format_report(first_records[0]) if len(first_records) == 1 else _format_rows(get_records)


def check_column_count(count: int) -> None:
    """Raise DataError if `count` exceeds MAX_COLUMNS."""
    if count > MAX_COLUMNS:
        raise DataError(
            f"the records have more than the limit of {MAX_COLUMNS:,} columns; write jsonl instead"
        )


def format_table(records: list[Record]) -> str:
    """Return `records` as the rows of a table."""
    return "".join(line + "\n" for line in _format_rows(lambda: records))


def _format_report(record: Record) -> Iterator[str]:
    nested = {name: rows for name, value in record.items() if (rows := _get_nested_rows(name, value))}
    scalars = {
        _format_value(name): _format_value(value) for name, value in record.items() if name not in nested
    }
    name_width = max(map(get_display_width, scalars), default=0)
    for name, value in scalars.items():
        yield (_pad_text(name, name_width, False) + _GAP + value).rstrip()
    for name, rows in nested.items():
        yield ""
        if name not in rows[0]:
            yield _format_value(name)
        yield from format_table(rows).splitlines()


def _get_nested_rows(name: str, value: Any) -> list[Record]:
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return value
    if isinstance(value, dict) and all(isinstance(item, dict) for item in value.values()):
        return [{name: key, **item} for key, item in value.items()]
    if isinstance(value, dict) and (len(value) > 6 or any(isinstance(item, list) for item in value.values())):
        return [{name: key, "": item} for key, item in value.items()]
    return []


def _format_rows(get_records: Callable[[], Iterable[Record]]) -> Iterator[str]:
    widths: dict[str, int] = {}
    text_columns = set()
    for record in get_records():
        for name, value in record.items():
            widths[name] = max(
                widths.get(name) or get_display_width(_format_value(name)),
                get_display_width(_format_value(value)),
            )
            if not isinstance(value, int | float | None):
                text_columns.add(name)
        check_column_count(len(widths))
    if not widths:
        return
    _fit_widths(widths, text_columns)

    def format_row(cells: Mapping[str, Any]) -> str:
        formatted = (
            _pad_text(_format_value(cells.get(name)), widths[name], name not in text_columns)
            for name in widths
        )
        return _GAP.join(formatted).rstrip()

    yield format_row({name: name for name in widths})
    yield format_row({name: "─" * size for name, size in widths.items()})
    yield from map(format_row, get_records())


def _fit_widths(widths: dict[str, int], text_columns: set[str]) -> None:
    """Reduce the `widths` of the widest `text_columns` until the table fits."""
    available_width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _DEFAULT_WIDTH
    for max_width in range(available_width, _MIN_COLUMN_WIDTH - 1, -1):
        widths.update({name: min(widths[name], max_width) for name in text_columns})
        if sum(widths.values()) + len(_GAP) * (len(widths) - 1) <= available_width:
            return


def _format_value(value: Any, depth: int = 0) -> str:
    if depth > _MAX_DEPTH:
        return "…"
    if isinstance(value, str):
        return value if value.isprintable() else escape_control_characters(" ".join(value.split()))
    if isinstance(value, float):
        return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e9 else f"{value:.3g}"
    if isinstance(value, list):
        has_compound_items = any(isinstance(item, list | dict) or " " in str(item) for item in value[:100])
        return (" | " if has_compound_items else " ").join([_format_value(item, depth + 1) for item in value])
    if isinstance(value, dict):
        return ", ".join(
            f"{_format_value(key)} {_format_value(item, depth + 1)}" for key, item in value.items()
        )
    return "" if value is None else str(value).lower()


def get_display_width(text: str) -> int:
    """Return the number of terminal columns that `text` occupies."""
    if text.isascii():
        return len(text)
    visible = (character for character in text if unicodedata.category(character) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in visible)


def _pad_text(text: str, size: int, align_right: bool) -> str:
    if get_display_width(text) > size:
        text = text[: size - 1]
        while get_display_width(text) > size - 1:
            text = text[:-1]
        text += "…"
    padding = " " * (size - get_display_width(text))
    return padding + text if align_right else text + padding
