"""Decides whether two labels name the same class."""

import re
from collections.abc import Iterable

from nlpcli.records.batch import Label, encode_json

# Only this form: "1.10" and "1.1", or "01" and "1", may be different codes.
_INTEGER_AS_FLOAT = re.compile(r"(0|-?[1-9][0-9]*)\.0+")


def format_label(label: Label) -> str:
    """Return `label` as it is written in JSON, without quotes: its key in `probabilities`."""
    return label if isinstance(label, str) else encode_json(label).decode()


def normalize_label(label: Label) -> str:
    """Return the key by which `label` is compared: `1`, `1.0`, `"1 "` and `"1.0"` all give `"1"`."""
    name = format_label(label).strip()
    match = _INTEGER_AS_FLOAT.fullmatch(name)
    return match[1] if match else name


def choose_class_names(names: Iterable[str]) -> dict[str, str]:
    """Map each of `names` to the name of its class: the shortest of the `names` that are equal to it."""
    shortest: dict[str, str] = {}
    return {name: shortest.setdefault(normalize_label(name), name) for name in sorted(names, key=len)}
