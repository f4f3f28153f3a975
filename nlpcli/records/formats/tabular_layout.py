"""Finds the delimiter and the header row of CSV or TSV, by the rules that docs/files.md states."""

import re

from nlpcli.errors import DataError
from nlpcli.records.chunks import ReadOptions
from nlpcli.records.formats.tabular_rows import DELIMITERS, NUMBER, Layout, split_rows
from nlpcli.records.formats.tabular_sample import EMPTY_ROW, Sample, count_columns, strip_quoted_cells

SAMPLE_LINES = 200

_MAX_TITLE_ROWS = 10
# Among this many rows, a label would repeat.
_MAX_DISTINCT_LABELS = 20
_LABEL = re.compile(r"[01]|[-+]1|\S*[^\s\d]")


def find_layout(options: ReadOptions, lines: list[str], is_final: bool) -> Layout | None:
    """Return the layout of the input `options` that starts with `lines`, or None if it takes more lines.

    `is_final` says that no more lines follow.
    """
    preamble = re.fullmatch(r'("?)sep=([^"])\1|(```)\w*', lines[0].strip(" \r\n") if lines else "")
    top = options.header_row - 1 if options.header_row else int(bool(preamble))
    start = next((index for index in range(top, len(lines)) if lines[index].strip(EMPTY_ROW)), None)
    if options.header_row and start != top and (is_final or start):
        raise DataError(f"{options.name}:{options.header_row}: `header_row` names an empty or missing line")
    if start is None:
        return None
    options = options.replace(delimiter=options.delimiter or (preamble and preamble[2]))
    sample = _choose_delimiter(options, lines[: start + SAMPLE_LINES], start)
    is_named = sample.names_field or bool(options.columns)
    if not (is_final or len(lines) >= start + SAMPLE_LINES or (is_named and not sample.first_row.is_quoted)):
        return None
    if options.header_row is None and not is_named:
        sample = _skip_title(options, sample)
    return sample.to_layout(_has_header(options, sample), is_fenced=bool(preamble and preamble[3]))


def _choose_delimiter(options: ReadOptions, lines: list[str], start: int) -> Sample:
    """The delimiter is a tab in the first row, else its best-fitting one. Without, there is one column."""
    row = strip_quoted_cells(lines[start:])
    present = [mark for mark in DELIMITERS if mark in row and len(options.columns) != 1]
    candidates: list[str | None] = [*(options.delimiter or ("\t" if "\t" in row else present))] or [None]
    return max(
        (Sample(options, lines, start, delimiter) for delimiter in candidates),
        key=lambda sample: (sample.names_field, sample.regularity, not sample.is_padded),
    )


def _skip_title(options: ReadOptions, first: Sample) -> Sample:
    """The first row is the header, unless it is plainly a title. If another row may be, that is an error."""
    for row in first.body[:_MAX_TITLE_ROWS]:
        below = _choose_delimiter(options, first.lines, first.start + row.start)
        title = first.lines[first.start : below.start]
        is_wider = not first.is_table and _is_wider_table(title, below)
        if is_wider and _is_plain_title(title, below):
            return below
        if is_wider or (below.names_field and _may_be_title(title, first, row is first.body[0])):
            raise DataError(
                f"{first.location}: the header may be this line or line {below.start + 1}; "
                f"pass `header_row={first.start + 1}` or `header_row={below.start + 1}`"
            )
    return first


def _is_set_off(title: list[str]) -> bool:
    """A title is set off by an empty row, or by `#` at the start of each line."""
    return not title[-1].strip(EMPTY_ROW) or all(line[0] == "#" for line in title)


def _is_wider_table(title: list[str], below: Sample) -> bool:
    """The rows below are a wider table if most have its width; all, if nothing else suggests a title."""
    title_width = max(count_columns(row.cells) for row in split_rows(title, Layout(below.delimiter)))
    if below.names_field:
        return title_width < below.width and (below.regularity > 0.5 or not below.body)
    is_regular = below.regularity == 1 and len(below.body) >= len(title)
    return title_width == 1 < below.width and (below.regularity > 0.5 if _is_set_off(title) else is_regular)


def _is_plain_title(title: list[str], below: Sample) -> bool:
    """A title is plain above a field's name, or above other names if it is set off or unlike a name."""
    has_names = not below.is_padded and not any(map(NUMBER.fullmatch, below.cells))
    has_numbers = any(all(map(NUMBER.fullmatch, below.get_column(index))) for index in range(below.width))
    is_heading = _is_set_off(title) or any(mark in title[0].strip(" \r\n") for mark in f" {DELIMITERS}")
    return below.names_field or (has_names and (is_heading or has_numbers))


def _may_be_title(title: list[str], first: Sample, is_adjacent: bool) -> bool:
    """Above a field's name, a row may be a title if it is set off, a phrase, or has merged cells."""
    is_heading = " " in first.cells[0] if first.width == 1 else "" in first.cells[1 : first.width]
    return _is_set_off(title) or (is_adjacent and is_heading and not first.is_verbatim)


def _has_header(options: ReadOptions, sample: Sample) -> bool:
    """The options decide; else a row that looks like data must be a label and a text, or it is an error."""
    if options.header_row is not None:
        return options.header_row > 0
    if options.columns:
        pairs = zip(sample.cells, options.columns, strict=False)
        return any(name != "_" and cell.casefold() == name.casefold() for cell, name in pairs)
    if sample.names_field or sample.width < 2 or sample.is_verbatim or not _looks_like_data(sample):
        return True
    if sample.width == 2 and _is_label_and_text(sample):
        return False
    pair = "text,label" if " " in sample.cells[0] else "label,text" if sample.is_repeated(0) else "id,text"
    example = pair if sample.width == 2 else "id,text,label"
    example = ",".join(options.requested_fields) if len(options.requested_fields) == sample.width else example
    raise DataError(
        f"{sample.location}: this row looks like data; name all {sample.width} columns, as in "
        f'`columns="{example}"`, or pass `header_row={sample.start + 1}` if it is the header'
    )


def _looks_like_data(sample: Sample) -> bool:
    """A row is data if its label repeats, or if it has a value and a repeated cell or just one tab."""
    if sample.width == 2 and sample.is_repeated(0):
        # In `spam,message` above sentences, the label column is named after a label.
        is_name = sample.cells[1].isidentifier() and sample.count_typical_words(1) > 1
        return sample.delimiter == "\t" or not is_name
    columns = range(sample.width)
    is_pair = sample.delimiter == "\t" and sample.width == 2 and bool(sample.cells[0])
    return any(map(sample.is_value, columns)) and (is_pair or any(map(sample.is_repeated, columns)))


def _is_label_and_text(sample: Sample) -> bool:
    """Two columns are `label` and `text` if the label repeats, or if a short TSV has words and sentences."""
    if sample.is_repeated(0):
        return sample.is_value(1) or sample.count_typical_words(1) < 2
    labels = [sample.cells[0], *sample.get_column(0)]
    has_labels = len(labels) < _MAX_DISTINCT_LABELS and all(map(_LABEL.fullmatch, labels))
    has_sentences = sample.count_typical_words(1) != 1 and not sample.cells[1].endswith("?")
    return sample.delimiter == "\t" and has_labels and has_sentences
