"""Reads the spans that BIO, BIOES or BILOU tags mark."""

import re
from collections.abc import Sequence
from functools import lru_cache

Span = tuple[str, int, int]
"""A span's type, start index and exclusive end index."""

_SPAN_TAG = r"([BIESLU])(?:[-_](.+))?"


@lru_cache(4096)
def split_span_tag(tag: str) -> tuple[str, str] | None:
    """Return the position marker and the span type of `tag`, or None if it is not a span tag."""
    if tag == "O":
        return "O", ""
    match = re.fullmatch(_SPAN_TAG, tag)
    return ({"L": "E", "U": "S"}.get(match[1], match[1]), match[2] or "") if match else None


def find_spans(tags: Sequence[str]) -> set[Span]:
    """Return the spans in `tags` as conlleval reads them: an I after O or another type starts a span."""
    spans = set()
    start, last_position, last_type = 0, "O", ""
    for index, tag in enumerate([*tags, "O"]):
        position, span_type = split_span_tag(tag) or ("O", "")
        continues = last_position in "BI" and position in "IE" and span_type == last_type
        if not continues:
            if last_position != "O":
                spans.add((last_type, start, index))
            start = index
        last_position, last_type = position, span_type
    return spans
