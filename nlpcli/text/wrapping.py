"""Detects plain text whose line breaks are only word wrap."""

from collections.abc import Sequence
from itertools import pairwise

from nlpcli.errors import warn
from nlpcli.records.batch import Batch

_SAMPLE_LINES = 100
_MIN_WRAPPED_LINES = 3
_WRAP_WIDTHS = range(40, 133)


def warn_if_hard_wrapped(batch: Batch, texts: Sequence[str]) -> None:
    """Warn if `texts`, which `batch` read from plain text by lines, break inside sentences at one width."""
    line_numbers = [row.get("id") for row in batch.rows[:_SAMPLE_LINES]]
    lines = texts[:_SAMPLE_LINES]
    # Only the plain text reader gives a decoded line number with no other field.
    if not lines or type(line_numbers[0]) is not int or not batch.rows[0].keys() <= {"id", "file", "text"}:
        return
    width = sorted(map(len, lines))[len(lines) * 9 // 10]
    if width not in _WRAP_WIDTHS or any("\n" in line for line in lines):
        return
    full_count = wrapped_count = 0
    for line, next_line in pairwise(lines):
        next_word = next_line.lstrip().partition(" ")[0]
        if width - len(next_word) - 1 <= len(line) <= width + 2:
            full_count += 1
            wrapped_count += next_word[:1].islower() and not line.rstrip().endswith((".", "!", "?"))
    if 2 * full_count >= len(lines) and wrapped_count >= max(_MIN_WRAPPED_LINES, full_count / 3):
        warn('the text is hard-wrapped, so sentences are cut at each line end; pass `unit="paragraph"`')
