"""Writes records as Parquet. A first pass over the spooled records finds each column's type."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import IO, Any, BinaryIO, get_origin

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from nlpcli.records import schema
from nlpcli.records.formats import jsonl, table
from nlpcli.records.formats.arrow_values import convert_to_arrow, convert_to_json
from nlpcli.records.formats.parquet_reader import OPTIONAL_KEY, read_input_fields
from nlpcli.records.json_values import decode_or_unset, encode_json
from nlpcli.records.source import Source

_ROW_GROUP_BYTES = 32 * 2**20
_MAX_DEPTH = 16
_MAX_STRUCT_MEMBERS = 1000
_NULL = msgspec.Raw(b"null")
_SCALAR_TYPES: dict[type, pa.DataType] = {bool: pa.bool_(), str: pa.string(), float: pa.float64()}


class _TypeInferrer:
    """Finds the Arrow type that holds all the JSON values it is given. `is_map` applies to objects."""

    def __init__(self, depth: int = 0, is_map: bool = False) -> None:
        self.depth, self.is_map = depth, is_map
        self.types: set[type] = set()
        self.min_integer = self.max_integer = 0
        self.children: dict[str, _TypeInferrer] = {}
        """One for each member of a struct, or one for the items of a list or a map."""
        self.is_irregular = depth > _MAX_DEPTH

    def add_values(self, values: Iterable[Any]) -> None:
        present = [value for value in values if value is not None]
        self.types.update(map(type, present))
        self.is_irregular |= len(self.types) > 1 and self.types != {int, float}
        if self.is_irregular or not present:
            return
        if int in self.types:
            integers = [self.min_integer, self.max_integer, *(item for item in present if type(item) is int)]
            self.min_integer, self.max_integer = min(integers), max(integers)
        elif list in self.types:
            self._get_child("").add_values(chain.from_iterable(present))
        elif dict in self.types and self.is_map:
            self._get_child("").add_values(chain.from_iterable(map(dict.values, present)))
        elif dict in self.types:
            names = (self.children or present[0]).keys()
            is_struct = 0 < len(names) <= _MAX_STRUCT_MEMBERS and all(
                item.keys() == names for item in present
            )
            self.is_irregular = not is_struct
            for name in names if is_struct else ():
                self._get_child(name).add_values(item[name] for item in present)

    def _get_child(self, name: str) -> _TypeInferrer:
        return self.children.setdefault(name, _TypeInferrer(self.depth + 1))

    def get_type(self) -> pa.DataType | None:
        """Return the type, or None if no single type holds the values."""
        children = {name: child.get_type() for name, child in self.children.items()}
        if self.is_irregular or any(child is None for child in children.values()):
            return None
        if list in self.types:
            return pa.list_(children[""])
        if dict in self.types:
            return pa.map_(pa.string(), children[""]) if self.is_map else pa.struct(children)
        if self.types == {int, float}:
            return pa.float64() if max(-self.min_integer, self.max_integer) <= 2**53 else None
        if int in self.types:
            if self.min_integer >= -(2**63) and self.max_integer < 2**63:
                return pa.int64()
            return pa.uint64() if self.min_integer >= 0 and self.max_integer < 2**64 else None
        return _SCALAR_TYPES[next(iter(self.types))] if self.types else pa.null()


class _Column:
    """The output column `name`. It keeps a type from `input_fields` if that holds every value exactly."""

    def __init__(self, name: str, input_fields: Sequence[pa.Field]) -> None:
        self.name = name
        input_names = (name, name.removeprefix(schema.ORIGINAL_PREFIX), name.removeprefix(schema.GOLD_PREFIX))
        self.input_types = list(
            dict.fromkeys(field.type for field in input_fields if field.name in input_names)
        )
        match = schema.find_field(name)
        self.inferrer = _TypeInferrer(is_map=match is not None and get_origin(match[1].type) is dict)
        self.value_count = 0
        self.has_null = False

    def add_values(self, raw_values: list[msgspec.Raw]) -> None:
        self.value_count += len(raw_values)
        self.has_null = self.has_null or _NULL in raw_values
        values = decode_or_unset(raw_values)
        if values is msgspec.UNSET:
            self.inferrer.is_irregular, self.input_types = True, []
            return
        self.inferrer.add_values(values)
        self.input_types = [arrow_type for arrow_type in self.input_types if _is_lossless(values, arrow_type)]

    def create_field(self, record_count: int) -> pa.Field:
        arrow_type = self.input_types[0] if self.input_types else self.inferrer.get_type()
        is_optional = self.value_count < record_count and not self.has_null
        metadata = {OPTIONAL_KEY: b"true"} if is_optional else None
        return pa.field(self.name, pa.json_() if arrow_type is None else arrow_type, metadata=metadata)


def _is_lossless(values: list[Any], arrow_type: pa.DataType) -> bool:
    try:
        return encode_json(convert_to_json(convert_to_arrow(values, arrow_type))) == encode_json(values)
    except pa.ArrowException, ValueError, TypeError, LookupError, AttributeError, ArithmeticError:
        return False


def _infer_schema(spool: IO[bytes], input_fields: Sequence[pa.Field]) -> pa.Schema:
    columns: dict[str, _Column] = {}
    record_count = 0
    for records in jsonl.read_spool(spool):
        record_count += len(records)
        values_by_name: dict[str, list[msgspec.Raw]] = {}
        for record in records:
            for name, value in record.items():
                values_by_name.setdefault(name, []).append(value)
        table.check_column_count(len(columns.keys() | values_by_name.keys()))
        for name, raw_values in values_by_name.items():
            if name not in columns:
                columns[name] = _Column(name, input_fields)
            columns[name].add_values(raw_values)
    if not record_count:
        return pa.schema({field.name: field for field in input_fields}.values())
    # Parquet has no rows without a column.
    fields = [column.create_field(record_count) for column in columns.values()]
    return pa.schema(fields or [pa.field("id", pa.null(), metadata={OPTIONAL_KEY: b"true"})])


def _create_array(raw_values: list[msgspec.Raw], arrow_type: pa.DataType) -> pa.Array:
    if isinstance(arrow_type, pa.JsonType):
        texts = [None if value == _NULL else bytes(value).decode() for value in raw_values]
        return pa.array(texts, arrow_type)
    return convert_to_arrow(decode_or_unset(raw_values), arrow_type)


def write_parquet(spool: IO[bytes], stream: BinaryIO, source: Source | None) -> None:
    """Write the JSONL in `spool` to `stream`, with the column types of the Parquet files in `source`."""
    arrow_schema = _infer_schema(spool, read_input_fields(source) if source else [])
    with pq.ParquetWriter(stream, arrow_schema, compression="zstd", write_page_checksum=True) as writer:
        batches: list[pa.RecordBatch] = []
        size = 0
        for records in jsonl.read_spool(spool):
            arrays = [
                _create_array([record.get(name, _NULL) for record in records], arrow_type)
                for name, arrow_type in zip(arrow_schema.names, arrow_schema.types, strict=True)
            ]
            batches.append(pa.record_batch(arrays, schema=arrow_schema))
            size += batches[-1].nbytes
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(batches))
                batches, size = [], 0
        if batches:
            writer.write_table(pa.Table.from_batches(batches))
