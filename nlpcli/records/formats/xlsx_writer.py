"""Writes records as a worksheet, in which text stays text."""

import datetime
import math
import re
import shutil
import sys
import tempfile
from itertools import chain
from typing import IO, Any, BinaryIO

import msgspec
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.worksheet import Worksheet

from nlpcli.errors import DataError, truncate_text
from nlpcli.records.chunks import ReadOptions
from nlpcli.records.formats import jsonl, tabular_rows
from nlpcli.records.formats.tabular_layout import SAMPLE_LINES
from nlpcli.records.formats.xlsx_reader import VERBATIM_PROPERTY, compute_header_checksum, find_sheet_layout
from nlpcli.records.json_values import decode_or_unset
from nlpcli.temporary_files import create_temporary_file, translate_temporary_file_errors

MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_CELL_LENGTH = 32_767

# Excel keeps 15 digits of a number.
_INTEGER_LIMIT = 10**15
# The same records give the same bytes.
_CREATION_TIME = datetime.datetime(1980, 1, 1, tzinfo=datetime.UTC)
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_HINT = "write csv, parquet or jsonl instead"


class _ExactFloat(float):
    """XlsxWriter formats a number with 16 digits, but a float may need 17."""

    def __format__(self, format_spec: str) -> str:
        return repr(self)


class _Worksheet(Worksheet):  # type: ignore[misc]
    @staticmethod
    def _escape_control_characters(value: object) -> str:
        """XlsxWriter misses a literal `_xHHHH_` that shares an underscore with another escape sequence."""
        return _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", str(value))


def write_xlsx(spool: IO[bytes], stream: BinaryIO, names: list[str], record_count: int) -> None:
    """Write the `record_count` records of JSONL in `spool` to `stream`, under the header `names`."""
    if record_count >= MAX_ROWS:
        raise DataError(f"{record_count:,} records, but a worksheet holds {MAX_ROWS - 1:,}; {_HINT}")
    if len(names) > MAX_COLUMNS:
        raise DataError(f"{len(names):,} fields, but a worksheet holds {MAX_COLUMNS:,} columns; {_HINT}")
    with create_temporary_file() as archive:
        with translate_temporary_file_errors(), tempfile.TemporaryDirectory() as directory:
            workbook = xlsxwriter.Workbook(
                archive, {"constant_memory": True, "tmpdir": directory, "use_zip64": True}
            )
            workbook.set_properties({"created": _CREATION_TIME})
            try:
                _write_worksheet(workbook, spool, names)
            finally:
                _close_workbook(workbook)
        archive.seek(0)
        shutil.copyfileobj(archive, stream)


def _close_workbook(workbook: xlsxwriter.Workbook) -> None:
    try:
        workbook.close()
    except FileCreateError as error:
        raise error.args[0] from None


def _write_worksheet(workbook: xlsxwriter.Workbook, spool: IO[bytes], names: list[str]) -> None:
    worksheet = workbook.add_worksheet(worksheet_class=_Worksheet)
    worksheet.freeze_panes(1, 0)
    worksheet.set_row(0, None, workbook.add_format({"bold": True}))
    _write_row(worksheet, 0, names, names)
    decoders = tabular_rows.get_json_decoders(names)
    trimmed_indices = [index for index, name in enumerate(names) if name in tabular_rows.TRIMMED_NAMES]
    sample: list[list[Any]] = [names]
    needs_verbatim = False
    for row_index, record in enumerate(chain.from_iterable(jsonl.read_spool(spool)), 1):
        cells = [_create_cell(record[name], decoders.get(name)) if name in record else "" for name in names]
        _write_row(worksheet, row_index, cells, names)
        if row_index < SAMPLE_LINES:
            sample.append(cells)
        needs_verbatim = (
            needs_verbatim
            or [str(cells[0]).removeprefix("\ufeff"), *map(str, cells[1:])] == names
            or not any(str(cell).strip() for cell in cells)
            or any(str(cells[index]) != str(cells[index]).strip() for index in trimmed_indices)
        )
    if names and (needs_verbatim or not _is_recognized(sample)):
        workbook.set_custom_property(VERBATIM_PROPERTY, compute_header_checksum(names))


def _is_recognized(sample: list[list[Any]]) -> bool:
    """Return whether the header rules read the first row of `sample` as the header, unchanged."""
    rows = [[float(cell) if isinstance(cell, float) else cell for cell in cells] for cells in sample]
    try:
        layout = find_sheet_layout(ReadOptions(""), rows, False)
    except DataError:
        return False
    return layout is not None and (list(layout.names), layout.skipped_lines) == (sample[0], 1)


def _create_cell(raw_value: msgspec.Raw, decoder: tabular_rows.JsonDecoder | None) -> str | float:
    """Return a text, a Boolean or a number. A value that Excel would alter becomes its JSON text."""
    data = bytes(raw_value)
    value = msgspec.UNSET if data.startswith((b"[", b"{")) else decode_or_unset(raw_value)
    if isinstance(value, str):
        is_ambiguous = decoder and (value.startswith("'") or tabular_rows.reads_as_json(value, decoder))
        return tabular_rows.escape_cell(value, decoder) if is_ambiguous else value
    if isinstance(value, int) and abs(value) < _INTEGER_LIMIT:
        return value
    if isinstance(value, float) and (value == 0 or sys.float_info.min <= abs(value) < math.inf):
        return _ExactFloat(value)
    return "" if value is None else data.decode()


def _write_row(worksheet: Worksheet, row_index: int, cells: list[Any], names: list[str]) -> None:
    for column, cell in enumerate(cells):
        if isinstance(cell, bool):
            worksheet.write_boolean(row_index, column, cell)
        elif not isinstance(cell, str):
            worksheet.write_number(row_index, column, cell)
        # `write_string` makes no formula, link or number, and returns an error code where it truncates.
        elif (cell or not any(cells)) and worksheet.write_string(row_index, column, cell):
            location = f"record {row_index:,}" if row_index else "the header"
            raise DataError(
                f'{location}: "{truncate_text(names[column])}" is longer than the {MAX_CELL_LENGTH:,} '
                f"characters that a cell holds; {_HINT}"
            )
