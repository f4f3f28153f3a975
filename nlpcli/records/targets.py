"""Reads targets that are not single labels: numbers and lists of labels, as JSON values or as CSV cells."""

import re
from typing import Any
lazy from ast import literal_eval

import msgspec

from nlpcli.errors import DataError, truncate_text
from nlpcli.records.batch import Batch, Label, encode_json

# Sums of squares of such numbers stay finite.
MAX_TARGET_MAGNITUDE = 1e100
_DECIMAL = r"\s*[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?\s*"
# Without escapes, for which Python prints warnings.
_PYTHON_LIST = r"""\[(\s*('[^'\\]*'|"[^"\\]*"|[-0-9.]+)\s*(,|(?=\])))*+\s*\]"""


def read_numbers(batch: Batch, field: str, hint: str = "name it with `label_field`") -> list[float]:
    """Return the numbers in `field` of `batch`, which may be strings. `hint` ends the error if missing."""
    return [_parse_number(value, field) for value in batch.get_column(field, Any, hint)]


def _parse_number(value: Any, field: str) -> float:
    if value in (None, ""):
        raise DataError(f'"{field}" is empty, but must be a number; fill it in, or pass `skip_bad`')
    number = float(value) if isinstance(value, str) and re.fullmatch(_DECIMAL, value) else value
    if type(number) not in (int, float):
        raise DataError(
            f'"{field}" must be a number such as 3.5, got {truncate_text(encode_json(value).decode())}; '
            "correct it, or pass `skip_bad`"
        )
    if abs(number) > MAX_TARGET_MAGNITUDE:
        raise DataError(f'"{field}" is beyond {MAX_TARGET_MAGNITUDE:g} in magnitude; scale it down')
    return float(number)


def read_labels_or_lists(batch: Batch, field: str, hint: str, *, is_optional: bool = False) -> list[Any]:
    """Return the label or the list of labels in `field` of each record of `batch`.

    A string that holds a list, as nlpcli or pandas writes it to CSV, is that list. Null and the empty string
    give None if `is_optional`, and are errors otherwise. `hint` ends the error if the field is missing.
    """
    value_type = Label | list[Label]
    values = batch.get_column(field, value_type | None if is_optional else value_type, hint)
    for index, value in enumerate(values):
        if type(value) is str and value[:1] in ("", "["):
            if not (value or is_optional):
                raise DataError(f'"{field}" is empty; fill it in, or pass `skip_bad`')
            values[index] = value = _parse_list(value) if value else None
        if type(value) is list and "" in value:
            raise DataError(f'"{field}" has an empty label; remove it, or pass `skip_bad`')
    return values


def _parse_list(cell: str) -> list[Label] | str:
    """Return the list in `cell`, or `cell` if it is a label such as "[none]"."""
    try:
        is_python = re.fullmatch(_PYTHON_LIST, cell) and "'" in cell
        labels: list[Label] = msgspec.convert(
            literal_eval(cell) if is_python else msgspec.json.decode(cell), list[Label]
        )
    except ValueError, SyntaxError:
        return cell
    return labels


def to_label_list(value: Label | list[Label] | None) -> list[Label]:
    """Return `value` as a list: a single label is a list of one, and None is empty."""
    return value if isinstance(value, list) else [] if value is None else [value]
