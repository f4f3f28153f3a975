"""Reads a worksheet as records, by the header rules of CSV."""

import datetime
import zlib
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import partial
from typing import Any, BinaryIO

lazy import python_calamine as calamine

from nlpcli.errors import DataError, UsageError, format_list, warn
from nlpcli.records.chunks import ReadOptions, RecordBlock
from nlpcli.records.formats.tabular_layout import SAMPLE_LINES, find_layout
from nlpcli.records.formats.tabular_reader import parse_rows
from nlpcli.records.formats.tabular_rows import Layout, Row, escape_cell, is_blank, quote_cell, quote_cells
from nlpcli.records.inputs import FileBlock
from nlpcli.records.json_values import encode_json

VERBATIM_PROPERTY = "nlpcli verbatim header"
"""A custom property of the workbook: the checksum of a header that counts as quoted, as in CSV."""

_MAX_HEADER_ROW = 11
_MAX_INTEGER = 1e21


def compute_header_checksum(names: Sequence[str]) -> str:
    """Return the value of VERBATIM_PROPERTY for the header `names`."""
    return f"{zlib.crc32(encode_json(names)):08x}"


def read_xlsx(options: ReadOptions, blocks: Iterable[FileBlock]) -> Iterator[RecordBlock]:
    """Split the workbook in `blocks` into the rows of the worksheet that `options` selects."""
    for block in blocks:
        rows, checksum = _load_rows(options, block.file)
        for values in rows:
            values[:] = map(_convert_cell, values)
        is_verbatim = bool(rows) and checksum == compute_header_checksum(rows[0])
        if layout := find_sheet_layout(options, rows, is_verbatim):
            yield from _split_rows(options, layout, rows)


def _load_rows(options: ReadOptions, file: BinaryIO) -> tuple[list[list[Any]], str | None]:
    try:
        with calamine.CalamineWorkbook.from_filelike(file) as workbook:
            sheet = workbook.get_sheet_by_name(_choose_sheet(options, workbook), load_merged_cells=False)
            checksum = workbook.workbook_properties.custom_properties.get(VERBATIM_PROPERTY)
            return list(sheet.to_python(skip_empty_area=False, preserve_errors=True)), checksum
    except calamine.PasswordError:
        raise DataError(f"{options.name}: the workbook is encrypted; save it without a password") from None
    except calamine.CalamineError as error:
        raise DataError(
            f"{options.name}: not a valid xlsx workbook ({error}); if it is a zip archive, unzip it"
        ) from None


def _choose_sheet(options: ReadOptions, workbook: calamine.CalamineWorkbook) -> str:
    """Return the name of the worksheet `options.sheet`, else of the only one with data or with the field."""
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    visible_names = [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
    if options.sheet is not None:
        names_by_key = {str(number): name for number, name in enumerate(visible_names, 1)}
        names_by_key |= {name.casefold(): name for name in names}
        if (name := names_by_key.get(options.sheet.casefold())) is None:
            raise UsageError(f'{options.name}: `sheet` is "{options.sheet}", but it has {format_list(names)}')
        return name
    if len(visible_names) == 1:
        return visible_names[0]
    first_rows = {
        name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=_MAX_HEADER_ROW)
        for name in visible_names
    }
    candidates = [name for name, rows in first_rows.items() if rows] or names[:1]
    fields = {field.casefold() for field in options.requested_fields or ["text"]}
    matches = [
        name
        for name in candidates
        if any(str(cell).strip().casefold() in fields for row in first_rows.get(name, ()) for cell in row)
    ]
    if len(matches or candidates) != 1:
        raise DataError(
            f"{options.name}: {len(candidates)} worksheets have data ({format_list(candidates)}); "
            "select one with `sheet`"
        )
    [name] = matches or candidates
    warn(f'{options.name}: read only the worksheet "{name}"; `sheet` selects another', len(candidates) > 1)
    return name


def _convert_cell(value: Any) -> str | int | float | bool:
    if isinstance(value, str | int):
        return value
    if isinstance(value, float):
        # Excel has only floats. Decimal gives the digits that were typed, not those of the binary value.
        return int(Decimal(repr(value))) if value.is_integer() and abs(value) < _MAX_INTEGER else value
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        sign = "-" * (value.days < 0)
        return f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    return str(value.value if isinstance(value, calamine.CellError) else value.isoformat())


def _format_cells(values: Sequence[Any]) -> list[str]:
    return [value if type(value) is str else encode_json(value).decode() for value in values]


def find_sheet_layout(
    options: ReadOptions, rows: Sequence[Sequence[Any]], is_verbatim: bool
) -> Layout | None:
    """Return the layout that `rows` have as CSV, read with `options`. `is_verbatim` quotes the header."""
    start = next((index for index, values in enumerate(rows) if not is_blank(_format_cells(values))), 0)
    sample = [_format_cells(values) for values in rows[: max(start, options.header_row or 0) + SAMPLE_LINES]]
    # The layout unescapes the header's cells, as those of CSV.
    escaped = [[escape_cell(cell) if cell.startswith("'") else cell for cell in cells] for cells in sample]
    lines = [",".join([""] if is_blank(cells) else quote_cells(cells, ",")) + "\n" for cells in escaped]
    if is_verbatim:
        lines[0] = ",".join(map(quote_cell, escaped[0])) + "\n"
    layout = find_layout(options.replace(delimiter=","), lines, True)
    if layout is None:
        return None
    header = [sample[layout.skipped_lines - 1]] if layout.has_header and len(layout.names) > 1 else []
    return layout._replace(
        is_escaped=False, is_verbatim=is_verbatim, ignored_rows=[] if is_verbatim else header
    )


def _split_rows(options: ReadOptions, layout: Layout, rows: list[list[Any]]) -> Iterator[RecordBlock]:
    body = rows[layout.skipped_lines :]
    # Among the answers to a question, the number 42 is a text too.
    text_indices = {
        index
        for index, name in enumerate(layout.names[: len(rows[0])])
        if name in ("text", *options.requested_fields)
        and (name == "text" or any(type(values[index]) is str and values[index] for values in body))
    }
    parse = partial(parse_rows, options, layout)
    block_rows: list[Row] = []
    size = 0
    for index, values in enumerate(body, layout.skipped_lines):
        cells = _format_cells(values)
        typed_cells = [
            (column, value)
            for column, value in enumerate(values)
            if type(value) is not str and column not in text_indices
        ]
        block_rows.append(Row(index, index + 1, cells, layout.is_verbatim, typed_cells=typed_cells))
        size += sum(map(len, cells)) + len(cells)
        if size >= options.batch_bytes or index == len(rows) - 1:
            yield RecordBlock(options.name, block_rows, [row.end for row in block_rows], parse, size)
            block_rows, size = [], 0
