"""Reads Parquet as records, a part of a row group at a time."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from nlpcli.errors import DataError, format_list
from nlpcli.records.batch import Record
from nlpcli.records.chunks import ReadOptions, RecordBlock
from nlpcli.records.formats.arrow_values import convert_to_json, is_variable_binary
from nlpcli.records.inputs import FileBlock, open_input
from nlpcli.records.source import Source

OPTIONAL_KEY = b"nlpcli.optional"
"""In a column's metadata: a null means that the record lacks the field."""

# The metadata understates the size of dictionary-encoded rows, so their count is limited too.
_MAX_BATCH_ROWS = 4096
_piped_schemas: dict[str, pa.Schema] = {}
"""The schemas of the inputs that cannot be opened again, by name."""


@contextmanager
def _translate_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise DataError(f"{name}: not Parquet, or truncated or corrupt ({cause})") from None


def _open_parquet(file: BinaryIO) -> pq.ParquetFile:
    # With a buffer, pages are read on demand, so a large row group need not fit in memory.
    return pq.ParquetFile(file, buffer_size=2**18, pre_buffer=False, page_checksum_verification=True)


def _get_schema(parquet: pq.ParquetFile, requested_fields: Sequence[str]) -> pa.Schema:
    """Hive and Impala store text as binary, so a binary column that a command reads is a string column."""
    text_names = {"text", *requested_fields}
    return pa.schema(
        field.with_type(pa.string()) if field.name in text_names and is_variable_binary(field.type) else field
        for field in parquet.schema_arrow
    )


def read_parquet(options: ReadOptions, blocks: Iterable[FileBlock]) -> Iterator[RecordBlock]:
    """Split the input `options`, which is in `blocks`, into batches. Row numbers serve as line numbers."""
    for block in blocks:
        with _translate_errors(options.name):
            parquet = _open_parquet(block.file)
            schema = _get_schema(parquet, options.requested_fields)
            if duplicates := [name for name, count in Counter(schema.names).items() if count > 1]:
                raise DataError(
                    f"{options.name}: two columns are called {format_list(duplicates)}; rename one"
                )
            if not os.path.isfile(options.name):
                _piped_schemas[options.name] = schema
            parse, first_row = partial(_parse_rows, schema), 1
            for batch in _read_batches(parquet, options.batch_bytes):
                # A RecordBatch has the length and the slices of a list, and a worker converts it.
                row_numbers = range(first_row, first_row := first_row + len(batch))
                yield RecordBlock(options.name, batch, row_numbers, parse, max(batch.nbytes, len(batch)))


def _read_batches(parquet: pq.ParquetFile, batch_bytes: int) -> Iterator[pa.RecordBatch]:
    for index in range(parquet.num_row_groups):
        group = parquet.metadata.row_group(index)
        row_count = min(
            max(1, batch_bytes * group.num_rows // max(1, group.total_byte_size)), _MAX_BATCH_ROWS
        )
        for batch in parquet.iter_batches(row_count, [index], use_threads=False):
            if batch.nbytes <= 2 * batch_bytes:
                yield batch
                continue
            step = max(1, len(batch) * batch_bytes // batch.nbytes)
            # A slice is copied, since pickling it would send the whole batch.
            yield from (pa.concat_batches([batch.slice(start, step)]) for start in range(0, len(batch), step))


def _parse_rows(schema: pa.Schema, batch: Any, row_numbers: Sequence[int]) -> list[Record]:
    records: list[Record] = [{} for _ in row_numbers]
    for field, column in zip(schema, batch.columns, strict=True):
        name, is_optional = field.name, OPTIONAL_KEY in (field.metadata or ())
        try:
            values = convert_to_json(column if column.type == field.type else column.cast(field.type))
        except (pa.ArrowException, UnicodeError, msgspec.DecodeError, RecursionError) as error:
            raise DataError(f'"{name}" is not a valid {field.type} ({error}); pass `skip_bad`') from None
        for record, value in zip(records, values, strict=True):
            if value is not None or not is_optional:
                record[name] = value
    return records


def read_input_fields(source: Source) -> list[pa.Field]:
    """Return the columns of every Parquet input of `source`, which has been read."""
    fields: list[pa.Field] = []
    for file in source.iterate_files() if source.items is None else ():
        if file.path == "-" or not os.path.isfile(file.path):
            fields += _piped_schemas.get("<stdin>" if file.path == "-" else file.name, ())
            continue
        with open_input(file.path, file.name) as stream:
            try:
                if source.get_format(file, stream) == "parquet":
                    with _translate_errors(file.name):
                        for block in stream.read_whole_file():
                            fields += _get_schema(_open_parquet(block.file), source.requested_fields)
            except DataError:
                continue  # The reader has reported or skipped this file.
    return fields
