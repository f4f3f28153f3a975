"""Parses the first lines of CSV or TSV with one delimiter, and derives the column names from them."""

import re
from collections import Counter
from itertools import takewhile

from nlpcli.errors import DataError, format_list
from nlpcli.records.chunks import ReadOptions
from nlpcli.records.formats.tabular_rows import (
    DELIMITERS,
    NUMBER,
    UNCLOSED_QUOTE,
    Layout,
    is_blank,
    quote_cells,
    split_rows,
    unescape_cell,
)
from nlpcli.records.schema import FIELDS

EMPTY_ROW = f"{DELIMITERS} \r\n"

_CASELESS_NAMES = [field.name for field in FIELDS.values() if field.is_caseless]
_QUOTED_CELL = re.compile(r'(?<![^\s,;|])"(?:[^"]++|"")*+"(?![^\s,;|])')


class Sample:
    """`lines` of the input `options`, parsed with `delimiter` as a table that starts at the index `start`."""

    def __init__(self, options: ReadOptions, lines: list[str], start: int, delimiter: str | None) -> None:
        self.options, self.lines, self.start, self.delimiter = options, lines, start, delimiter
        self.location = f"{options.name}:{start + 1}"
        lines = lines[start:]
        unquoted = strip_quoted_cells(lines)
        self.is_padded = delimiter not in (None, " ", "\t") and f"{delimiter} " in unquoted
        rows = split_rows(lines, Layout(delimiter, is_padded=self.is_padded))
        self.first_row = first_row = next(rows)
        self.cells = [cell.strip() for cell in first_row.cells]
        self.width = count_columns(self.cells)
        # The sample may end inside a quoted cell.
        self.body = [
            row
            for row in takewhile(lambda row: row.error != UNCLOSED_QUOTE, rows)
            if lines[row.start].strip(EMPTY_ROW + '"') and row.cells != first_row.cells
        ]
        fits = [self.width <= len(row.cells) and is_blank(row.cells[len(self.cells) :]) for row in self.body]
        self.regularity = sum(fits) / max(len(fits), 1)
        """The fraction of the rows in `body` that have the first row's width."""
        self.is_table = len(self.cells) > 1 and all(first_row.cells) and self.regularity == 1
        self.fields = {name.casefold(): name for name in (*_CASELESS_NAMES, *options.requested_fields)}
        self.names_field = any(cell.casefold() in self.fields for cell in self.cells)
        is_quoted = first_row.is_quoted and not unquoted.strip(f"{delimiter or ''} ")
        self.quotes_all = is_quoted and any(
            "".join(lines[row.start : row.end]).count('"')
            > "".join(quote_cells(row.cells, delimiter)).count('"')
            for row in self.body
            if row.cells
        )
        self.is_verbatim = is_quoted and all(first_row.cells) and not self.quotes_all

    def get_column(self, index: int) -> list[str]:
        """Return the cells of the column `index` below the first row."""
        return [row.cells[index].strip() for row in self.body if index < len(row.cells)]

    def count_typical_words(self, index: int) -> int:
        """Return the median number of words in the cells of the column `index`."""
        word_counts = sorted(len(cell.split()) for cell in self.get_column(index)) or [0]
        return word_counts[len(word_counts) // 2]

    def is_repeated(self, index: int) -> bool:
        """Return whether the first row's cell `index` occurs again in its column."""
        return bool(self.cells[index]) and self.cells[index] in self.get_column(index)

    def is_value(self, index: int) -> bool:
        """Return whether the first row's cell `index` is a number, a sentence, or as long as those below."""
        cell = self.cells[index]
        is_phrase = len(cell.split()) >= max(2, min(3, self.count_typical_words(index)))
        return is_phrase or cell.endswith(("!", ".")) or bool(NUMBER.fullmatch(cell))

    def to_layout(self, has_header: bool, is_fenced: bool) -> Layout:
        """Return the layout. `has_header` is about the first row; `is_fenced` means a Markdown code block."""
        names = self._get_names() if has_header else self.options.columns
        may_repeat = has_header and self.width > 1 and not self.is_verbatim
        return Layout(
            self.delimiter,
            names or (("",) * len(self.cells) if self.options.header_row == 0 else ("label", "text")),
            has_header,
            self.start + self.first_row.end * has_header,
            [self.first_row.cells] * may_repeat + [["```"]] * is_fenced,
            self.is_padded,
            self.quotes_all,
            self.is_verbatim and has_header,
        )

    def _get_names(self) -> tuple[str, ...]:
        if self.first_row.error:
            raise DataError(f"{self.location}: in the header, {self.first_row.error}")
        header = list(map(unescape_cell, self.first_row.cells if self.is_verbatim else self.cells))
        if re.search("[\udc80-\udcff]", "".join(header)):
            raise DataError(f"{self.location}: the header is not UTF-8; name the encoding with `encoding`")
        fields = self.fields
        if self.is_verbatim:
            fields = {name.casefold(): name for name in self.options.requested_fields if name not in header}
        names = tuple(fields.get(name.casefold(), name) for name in header)
        duplicates = [name for name, count in Counter(names).items() if name and count > 1]
        if duplicates and not self.options.columns:
            raise DataError(
                f"{self.location}: two columns are called {format_list(duplicates)}; "
                f"rename one, or pass `header_row={self.start + 1}` and `columns`"
            )
        return self.options.columns or names


def strip_quoted_cells(lines: list[str]) -> str:
    """Return the first row of `lines` without its quoted cells."""
    text = _QUOTED_CELL.sub("", "".join(lines)) if '"' in lines[0] else lines[0]
    return text.partition("\n")[0].partition("\r")[0]


def count_columns(cells: list[str]) -> int:
    """Return the number of `cells`, not counting blank ones at the end."""
    return max((index + 1 for index, cell in enumerate(cells) if cell.strip()), default=0)
