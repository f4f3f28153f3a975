"""The safetensors encoding: one to three tensors for each column, and the header as metadata."""

import zlib
from functools import partial
from typing import Any, BinaryIO, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from nlpcli.errors import ModelError
from nlpcli.numeric.disk_array import DiskArray, OutOfCoreArray, iterate_blocks
from nlpcli.numeric.strings import StringTable
from nlpcli.registry import KINDS
from nlpcli.store.serialized import (
    Column,
    LazyColumn,
    RaggedColumn,
    SerializedModel,
    parse_header,
    slice_column,
)
from nlpcli.store.tensors import TensorFile, write_tensors

MAX_CHECKED_BYTES = 4 * 2**20
"""Larger tensors are not checksummed on loading: kernels check their lookups, and `info` checks all."""

_METADATA_KEY = "nlpcli"
ColumnForm = Literal["array", "strings", "ragged", "json"]


class _Contents(msgspec.Struct):
    columns: dict[str, dict[str, ColumnForm]]
    checksums: dict[str, int]


class _Metadata(msgspec.Struct):
    header: msgspec.Raw
    contents: msgspec.Raw
    checksum: int


def _compute_checksum(tensor: OutOfCoreArray) -> int:
    checksum = zlib.crc32(f"{tensor.dtype.str}{tensor.shape}".encode())
    for block in iterate_blocks(tensor):
        checksum = zlib.crc32(block.data, checksum)
    return checksum


def _encode_column(column: Column) -> tuple[ColumnForm, dict[str, Any]]:
    """Return the form of `column`, and its tensors by the suffix of their keys."""
    if isinstance(column, np.ndarray | DiskArray):
        return "array", {"": column}
    if isinstance(column, RaggedColumn):
        return "ragged", {"": column.values, ".offsets": column.offsets}
    if isinstance(column, StringTable):
        slots = {} if column.slots is None else {".slots": column.slots}
        data = column.data if isinstance(column.data, DiskArray) else np.frombuffer(column.data, np.uint8)
        return "strings", {"": data, ".offsets": column.offsets, **slots}
    return "json", {"": np.frombuffer(msgspec.json.encode(slice_column(column, 0, len(column))), np.uint8)}


def write_model(model: SerializedModel, stream: BinaryIO) -> None:
    """Write `model` to `stream`."""
    tensors = {}
    contents = _Contents({table: {} for table in model.tables}, {})
    for table, columns in model.tables.items():
        for column in columns:
            contents.columns[table][column], arrays = _encode_column(model.get_column(table, column))
            for suffix, array in arrays.items():
                is_on_disk = isinstance(array, DiskArray)
                tensors[f"{table}.{column}{suffix}"] = array if is_on_disk else np.ascontiguousarray(array)
    contents.checksums = {key: _compute_checksum(tensor) for key, tensor in tensors.items()}
    header_json, contents_json = msgspec.json.encode(model.get_header()), msgspec.json.encode(contents)
    checksum = zlib.crc32(header_json + contents_json)
    metadata = _Metadata(msgspec.Raw(header_json), msgspec.Raw(contents_json), checksum)
    write_tensors(tensors, {_METADATA_KEY: msgspec.json.encode(metadata).decode()}, stream)


def read_model(tensors: TensorFile, check_all: bool) -> SerializedModel:
    """Return the model in `tensors`, with lazy columns. `check_all` checksums large tensors too."""
    if _METADATA_KEY not in tensors.metadata:
        raise ModelError(f"{tensors.name}: a safetensors file, but not an nlpcli model")
    try:
        metadata = msgspec.json.decode(tensors.metadata[_METADATA_KEY], type=_Metadata)
        header = parse_header(tensors.name, bytes(metadata.header))
        contents = msgspec.json.decode(metadata.contents, type=_Contents)
    except ValueError, RecursionError:
        raise ModelError(f"{tensors.name}: corrupt model: its header is unreadable") from None
    preprocessing = header.get_preprocessing_header()
    model = SerializedModel(
        header.kind, header.settings, {}, preprocessing, name=tensors.name, rows=header.rows or {}
    )
    is_intact = zlib.crc32(bytes(metadata.header) + bytes(metadata.contents)) == metadata.checksum
    model.require_valid(is_intact, "its header fails its checksum")
    check_all = check_all or (header.kind in KINDS and KINDS[header.kind].is_fully_checked)

    def load_tensor(key: str, dtype: str | None = None) -> NDArray[Any]:
        tensor = tensors[key]
        has_valid_type = tensor.ndim == 1 and tensor.dtype == dtype if dtype else tensor.ndim > 0
        model.require_valid(has_valid_type, f"{key} has the wrong type")
        if check_all or tensor.nbytes <= MAX_CHECKED_BYTES:
            model.require_valid(
                _compute_checksum(tensor) == contents.checksums.get(key), f"{key} fails its checksum"
            )
        return tensor

    def load_column(key: str, form: ColumnForm) -> Column:
        if form == "array":
            return load_tensor(key)
        if form == "json":
            try:
                return msgspec.json.decode(load_tensor(key, "u1").data, type=list[Any])
            except ValueError, RecursionError:
                raise model.create_corruption_error(f"{key} is unreadable") from None
        offsets = load_tensor(f"{key}.offsets", "i8")
        model.require_valid(len(offsets), f"{key} has no offsets")
        if form == "ragged":
            return RaggedColumn(load_tensor(key), offsets)
        slots = load_tensor(f"{key}.slots", "u4") if f"{key}.slots" in tensors else None
        model.require_valid(slots is None or len(slots).bit_count() == 1, f"{key} has an invalid hash table")
        return StringTable(load_tensor(key, "u1"), offsets, slots, model.name)

    for table, columns in contents.columns.items():
        model.tables[table] = {
            column: LazyColumn(partial(load_column, f"{table}.{column}", form))
            for column, form in columns.items()
        }
    return model
