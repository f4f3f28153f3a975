"""The syntax of CSV and TSV: splits lines into rows of cells, and escapes and unescapes cells."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from nlpcli.errors import DataError, warn
from nlpcli.records import schema
from nlpcli.records.formats import jsonl

DELIMITERS = ",;\t|"
UNCLOSED_QUOTE = "a quote is never closed"
NUMBER = re.compile(r"[-+]?(\d++\.?\d*+|\.\d++)([eE][-+]?\d++)?", re.ASCII)
_FORMULA = re.compile(r"'*+(\s*+[-=+@]|[\t\r])")

TRIMMED_NAMES = [field.name for field in schema.FIELDS.values() if field.is_trimmed]

type JsonDecoder = msgspec.json.Decoder[Any]


class Layout(NamedTuple):
    """How the rows of one file are read."""

    delimiter: str | None
    """None if there is one column."""
    names: tuple[str, ...] = ()
    has_header: bool = True
    skipped_lines: int = 0
    """The number of lines above the first data row."""
    ignored_rows: Sequence[list[str]] = ()
    """A repeated header, or the end of a Markdown code fence."""
    is_padded: bool = False
    """Whether a space follows each delimiter."""
    quotes_all: bool = False
    """Whether cells are quoted where they need not be."""
    is_verbatim: bool = False
    """Whether the header is quoted though `quotes_all` is false. That turns off all normalization."""
    is_escaped: bool = True
    """Whether an apostrophe may precede a formula. A workbook's text cells need none."""


class Row(msgspec.Struct, gc=False):
    """The cells of `lines[start:end]`, or the syntax error in `lines[start]`."""

    start: int
    end: int
    cells: list[str]
    is_quoted: bool = False
    error: str = ""
    typed_cells: Sequence[tuple[int, int | float]] = ()
    """The index and the value of each number or Boolean in a workbook's row."""


def split_rows(lines: list[str], layout: Layout, is_final: bool = True) -> Iterator[Row]:
    """Yield the rows in `lines` by `layout`. Unless `is_final` is set, stop at a quote that is still open."""
    start = scanned = 0
    while start < len(lines):
        row = None
        if layout.is_padded or '"' in lines[start]:
            # A quote inside the span of a stray quote gets only its own line, which keeps the time linear.
            is_rescan = start + 1 < scanned
            row = _parse_quoted(lines, range(start, start + 1 if is_rescan else len(lines)), layout)
            if row.error == UNCLOSED_QUOTE and not (is_final or is_rescan):
                return
            scanned = max(scanned, row.end)
            if _has_literal_quotes(row, lines, layout):
                row = None
            elif row.error:
                row.end = start + 1
        row = row or Row(start, start + 1, _split_unquoted(lines[start].rstrip("\r\n"), layout))
        yield row
        start = row.end


def _split_unquoted(line: str, layout: Layout) -> list[str]:
    if layout.delimiter == "\t" and not layout.has_header:
        # Scripts write such files without quoting, so surplus tabs belong to the last cell.
        *cells, last_cell = line.split("\t", len(layout.names) - 1)
        return [*cells, last_cell.rstrip("\t")]
    return line.split(layout.delimiter) if layout.delimiter else [line]


def _parse_quoted(lines: list[str], span: range, layout: Layout) -> Row:
    # Decoded input never holds a high surrogate, so that delimiter splits nothing.
    delimiter = layout.delimiter or "\ud800"
    reader = csv.reader(
        map(lines.__getitem__, span), delimiter=delimiter, skipinitialspace=layout.is_padded, strict=True
    )
    try:
        cells, message = next(reader), ""
    except csv.Error as error:
        cells = []
        message = (
            UNCLOSED_QUOTE if "end of data" in str(error) else 'a quote inside a cell must be doubled ("")'
        )
    return Row(span.start, span.start + reader.line_num, cells, '"' in lines[span.start], message)


def _has_literal_quotes(row: Row, lines: list[str], layout: Layout) -> bool:
    """Return whether the quotes in `row` are text. Tab-separated and one-column files often quote nothing."""
    if layout.delimiter is None:
        return row.error not in ("", UNCLOSED_QUOTE)
    if layout.delimiter != "\t" or row.error:
        return layout.delimiter == "\t"
    column_count = len(layout.names)
    if layout.is_verbatim or layout.quotes_all or not column_count:
        return False
    if not is_blank(row.cells[column_count:]):
        return True
    if len(row.cells) == column_count and row.end == row.start + 1:
        needs_quotes = lines[row.start].startswith('"') or re.search('["\t]', "".join(row.cells))
        return not (layout.has_header or needs_quotes)
    is_literal = are_complete_rows(lines[row.start : row.end], column_count)
    if is_literal and len(row.cells) == column_count:
        warn("quotes that span complete TSV rows were read as text; if they enclose a cell, quote the header")
    return is_literal


def are_complete_rows(lines: Sequence[str], column_count: int) -> bool:
    """Return whether each of `lines` that is not empty has `column_count` cells if quotes are text."""
    return all(line.count("\t") == column_count - 1 for line in lines if line.strip("\r\n"))


def is_blank(cells: Sequence[str]) -> bool:
    """Return whether `cells` hold only white space."""
    return not any(map(str.strip, cells))


def quote_cell(cell: str) -> str:
    """Return `cell` in quotes, with its own quotes doubled."""
    return '"' + cell.replace('"', '""') + '"'


def quote_cells(cells: list[str], delimiter: str | None) -> list[str]:
    """Return the row `cells` with only the quotes that it needs. `delimiter` is None for one column."""
    # In a single column, any delimiter could be taken for that of a table below a title.
    delimiter = delimiter or next(filter(cells[0].__contains__, DELIMITERS), ",")
    quoted = [
        quote_cell(cell) if delimiter in cell or '"' in cell or "\n" in cell or "\r" in cell else cell
        for cell in cells
    ]
    if not cells[0].strip() and is_blank(cells):
        quoted[0] = quote_cell(cells[0])
    return quoted


def get_json_decoders(names: Sequence[str], requested: Sequence[str] = ()) -> dict[str, JsonDecoder]:
    """Return a typed decoder for each JSON column in `names`. Options name the fields in `requested`."""
    fields = {name: schema.find_field(name) for name in names if schema.get_cell_starts(name)}
    # Many corpora keep their text under "sentence".
    if "sentence" in requested or {"text", "tokens", "offset"}.isdisjoint(names):
        fields.pop("sentence", None)
    return {name: msgspec.json.Decoder(match[1].type) for name, match in fields.items() if match}


def decode_json_cell(cell: str, decoder: JsonDecoder) -> msgspec.Raw | None:
    """Return `cell` as JSON if it is one line that has the type of `decoder`, else None."""
    if "\n" in cell or "\r" in cell:
        return None
    data = cell.strip().encode()
    if jsonl.is_too_deep(data):
        raise DataError(f"a cell's JSON is {jsonl.TOO_DEEP}; flatten it, or pass `skip_bad`")
    try:
        decoder.decode(data)
    except msgspec.DecodeError:
        return None
    return msgspec.Raw(data)


def reads_as_json(text: str, decoder: JsonDecoder | None) -> bool:
    """Return whether `decoder` reads `text` as JSON. An empty cell counts, since it means an absent field."""
    return decoder is not None and (not text or decode_json_cell(text, decoder) is not None)


def escape_cell(text: str, decoder: JsonDecoder | None = None) -> str:
    """Prefix an apostrophe if `text` is a formula, or if its column's `decoder` would read it as JSON."""
    if decoder is None and text[:1].isalnum():
        return text
    is_formula = _FORMULA.match(text) and not NUMBER.fullmatch(text.removesuffix("%").replace(",", ".", 1))
    return f"'{text}" if is_formula or (decoder and reads_as_json(text.lstrip("'"), decoder)) else text


def unescape_cell(cell: str, decoder: JsonDecoder | None = None) -> str:
    """Return the text that `escape_cell` turns into `cell`, given the same `decoder`."""
    is_escaped = cell.startswith("'") and (_FORMULA.match(cell) or reads_as_json(cell.lstrip("'"), decoder))
    return cell[1:] if is_escaped else cell
