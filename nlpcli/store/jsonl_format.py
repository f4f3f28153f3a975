"""The JSONL encoding: the header, then a line for each row, which names its table."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import msgspec

from nlpcli.errors import ModelError
from nlpcli.numeric.disk_array import iterate_row_slices, iterate_slices
from nlpcli.records.inputs import Input
from nlpcli.store.serialized import (
    KIND_FIELD,
    ModelHeader,
    RaggedColumn,
    SerializedModel,
    parse_header,
    slice_column,
)

_TABLE_FIELD = "table"
_ROW_BATCH_SIZE = 10_000
_decode_row = msgspec.json.Decoder(dict[str, Any]).decode


def write_model(model: SerializedModel, stream: BinaryIO) -> None:
    """Write `model` to `stream`."""
    encode_lines = msgspec.json.Encoder().encode_lines
    stream.write(encode_lines([model.get_header()]))
    for table, names in model.tables.items():
        for batch in _split_rows(model, table):
            rows = [{_TABLE_FIELD: table} for _ in range(batch.start, batch.stop)]
            for name in names:
                values = slice_column(model.get_column(table, name), batch.start, batch.stop)
                for row, value in zip(rows, values, strict=True):
                    if value is not None:
                        row[name] = value
            stream.write(encode_lines(rows))


def _split_rows(model: SerializedModel, table: str) -> list[slice]:
    """Batches have fewer rows where rows are long, as those of an index's most frequent terms are."""
    for column in model.tables[table].values():
        if isinstance(column, RaggedColumn):
            return [rows for rows, _ in iterate_row_slices(column.offsets, _ROW_BATCH_SIZE)]
    return list(iterate_slices(model.get_row_count(table), _ROW_BATCH_SIZE))


def read_models(stream: Input, allow_multiple: bool = False) -> Iterator[SerializedModel]:
    """Yield the model in `stream`; or, if `allow_multiple`, each of the concatenated models."""
    lines = (
        (line_number, line)
        for block in stream.read_blocks()
        for line_number, line in enumerate(block.split_lines(), block.first_line)
        if line.strip()
    )
    header_line: bytes | None = next(lines)[1]
    while header_line:
        model, header_line = _read_rows(
            stream.name, parse_header(stream.name, header_line), lines, allow_multiple
        )
        yield model


def _read_rows(
    name: str, header: ModelHeader, lines: Iterator[tuple[int, bytes]], allow_multiple: bool
) -> tuple[SerializedModel, bytes | None]:
    """Return the model with `header`, and the header line of the next model, if any."""
    next_header_line = None
    tables: dict[str, dict[str, list[Any]]] = {table: {} for table in header.rows or ()}
    row_counts = dict.fromkeys(tables, 0)
    for line_number, line in lines:
        try:
            row = _decode_row(line)
        except (ValueError, RecursionError) as error:
            raise ModelError(f"{name}:{line_number}: truncated or corrupt model: {error}") from None
        table = row.pop(_TABLE_FIELD, None)
        if table is None and allow_multiple and KIND_FIELD in row:
            next_header_line = line
            break
        if not isinstance(table, str):
            problem = "a second model starts here" if KIND_FIELD in row else 'this row names no "table"'
            raise ModelError(f"{name}:{line_number}: {problem}")
        columns = tables.setdefault(table, {})
        row_count = row_counts.get(table, 0)
        row_counts[table] = row_count + 1
        for column_name, value in row.items():
            column = columns.setdefault(column_name, [])
            if len(column) < row_count:
                column += [None] * (row_count - len(column))
            column.append(value)
    for table, row_count in row_counts.items():
        expected = row_count if header.rows is None else header.rows.get(table, 0)
        if row_count != expected:
            raise ModelError(
                f'{name}: {"truncated" if row_count < expected else "corrupt"} model: the table "{table}" '
                f'has {row_count} rows, expected {expected}; if you edited it, remove "rows" from its header'
            )
        for column in tables[table].values():
            column += [None] * (row_count - len(column))
    preprocessing = header.get_preprocessing_header()
    model = SerializedModel(header.kind, header.settings, tables, preprocessing, name=name, rows=row_counts)
    return model, next_header_line
