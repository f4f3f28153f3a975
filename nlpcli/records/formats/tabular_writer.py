"""Writes records in a tabular format. They are spooled to disk until every column is known."""

import codecs
import re
import shutil
from collections.abc import Iterable
from itertools import islice
from typing import IO, BinaryIO

import msgspec

from nlpcli.errors import DataError
from nlpcli.records.batch import Batch, Record
from nlpcli.records.chunks import ReadOptions
from nlpcli.records.formats import jsonl, table
from nlpcli.records.source import Source
from nlpcli.temporary_files import create_temporary_file
lazy from nlpcli.records.formats import parquet_writer, tabular_layout, tabular_rows, xlsx_writer

_decode_string = msgspec.json.Decoder(str).decode


def write_tabular(
    chunks: Iterable[bytes], stream: BinaryIO, format: str, source: Source | None = None
) -> None:
    """Write `chunks` of JSONL to `stream` in `format`. Parquet keeps the column types of `source`."""
    with create_temporary_file() as spool:
        for chunk in chunks:
            spool.write(chunk)
        if format == "table":
            lines = table.format_lines(
                lambda: (record for rows in jsonl.read_spool(spool) for record in Batch(rows).records())
            )
            stream.writelines(line.encode() + b"\n" for line in lines)
        elif format == "parquet":
            parquet_writer.write_parquet(spool, stream, source)
        elif format == "xlsx":
            xlsx_writer.write_xlsx(spool, stream, *_scan_columns(spool))
        else:
            _write_delimited(spool, stream, "," if format == "csv" else "\t")


def _scan_columns(spool: IO[bytes]) -> tuple[list[str], int]:
    """Return the names of all the fields in `spool`, and the number of records."""
    columns: Record = {}
    record_count = 0
    for records in jsonl.read_spool(spool):
        record_count += len(records)
        for record in records:
            columns.update(record)
        table.check_column_count(len(columns))
    return list(columns), record_count


def _write_delimited(spool: IO[bytes], stream: BinaryIO, delimiter: str) -> None:
    names, _ = _scan_columns(spool)
    if not names:
        return
    writer = _RowWriter(names, delimiter)
    # The header's quoting and the BOM depend on all the rows.
    with create_temporary_file() as body:
        for records in jsonl.read_spool(spool):
            body.writelines(map(writer.encode_record, records))
        body.seek(0)
        stream.write(writer.encode_header(list(islice(body, tabular_layout.SAMPLE_LINES))))
        body.seek(0)
        shutil.copyfileobj(body, stream)


class _RowWriter:
    """Encodes rows, and notes what the header needs so that they are read back unchanged."""

    def __init__(self, names: list[str], delimiter: str) -> None:
        self.names, self.delimiter = names, delimiter
        self.header = [tabular_rows.escape_cell(name) for name in names]
        self.line_end = "\r\n" if delimiter == "," else "\n"
        decoders = tabular_rows.get_json_decoders(names)
        self.columns = [(name, decoders.get(name)) for name in names]
        self.trimmed_indices = [
            index for index, name in enumerate(names) if name in tabular_rows.TRIMMED_NAMES
        ]
        self.cell_delimiter = delimiter if len(names) > 1 else None
        self.is_ascii = "".join(names).isascii()
        self.needs_verbatim = False

    def encode_record(self, record: Record) -> bytes:
        cells = [
            _format_value(record[name], decoder) if name in record else "" for name, decoder in self.columns
        ]
        line = self.delimiter.join(tabular_rows.quote_cells(cells, self.cell_delimiter))
        self.is_ascii = self.is_ascii and line.isascii()
        self.needs_verbatim = self.needs_verbatim or self._is_ambiguous(cells, line)
        return (line + self.line_end).encode()

    def encode_header(self, body_lines: list[bytes]) -> bytes:
        """Return the header, quoted if it or a row would otherwise be misread. `body_lines` follow it."""
        line = self.delimiter.join(tabular_rows.quote_cells(self.header, self.cell_delimiter)) + self.line_end
        if self.needs_verbatim or not self._is_recognized(line.encode() + b"".join(body_lines)):
            line = self.delimiter.join(map(tabular_rows.quote_cell, self.header)) + self.line_end
        # Without a BOM, Excel reads CSV in the machine's legacy encoding.
        return line.encode("utf-8-sig" if self.delimiter == "," and not self.is_ascii else "utf-8")

    def _is_ambiguous(self, cells: list[str], line: str) -> bool:
        if cells[0].endswith(self.header[0]) and cells[1:] == self.header[1:] != []:
            return True
        for index in self.trimmed_indices:
            if (text := cells[index].lstrip("'")) != text.strip():
                return True
        if self.delimiter != "\t" or line.count("\t") < len(cells) or len(cells) == 1:
            return False
        lines = re.split("[\r\n]", line)
        return len(lines) > 1 and tabular_rows.are_complete_rows(lines, len(cells))

    def _is_recognized(self, sample: bytes) -> bool:
        lines = [line.decode() for line in sample.removeprefix(codecs.BOM_UTF8).splitlines(True)]
        try:
            layout = tabular_layout.find_layout(ReadOptions(""), lines, True)
        except DataError:
            return False
        expected = (self.cell_delimiter, tuple(self.names), True, 1, False)
        return layout is not None and expected == (
            layout.delimiter,
            layout.names,
            layout.has_header,
            layout.skipped_lines,
            layout.is_padded,
        )


def _format_value(value: msgspec.Raw, decoder: tabular_rows.JsonDecoder | None) -> str:
    data = bytes(value)
    if data.startswith(b'"'):
        return tabular_rows.escape_cell(_decode_string(data), decoder)
    return "" if data == b"null" else data.decode()
