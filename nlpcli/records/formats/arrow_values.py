"""Converts Arrow arrays to JSON values and back, without loss."""

import base64
import datetime
import math
from collections.abc import Callable
from decimal import Decimal
from functools import cache, partial
from typing import Any, NamedTuple
lazy import uuid

import msgspec
import pyarrow as pa

from nlpcli.records.json_values import encode_json, get_decoder

type _Converter = Callable[[Any], Any]

_EPOCH = datetime.datetime(1970, 1, 1)
_NONFINITE_NAMES = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


class _Codec(NamedTuple):
    """Arrow casts an array to `plain_type`; `encode` then turns each value into JSON, and `decode` back."""

    plain_type: pa.DataType
    encode: _Converter | None = None
    decode: _Converter | None = None


def convert_to_json(array: pa.Array) -> list[Any]:
    """Return the items of `array` as values that have a JSON form."""
    codec = _create_codec(array.type)
    plain = array if array.type == codec.plain_type else array.cast(codec.plain_type)
    values: list[Any] = plain.to_pylist()
    return _convert_items(codec.encode, values)


def convert_to_arrow(values: list[Any], arrow_type: pa.DataType) -> pa.Array:
    """Return the array of `arrow_type` that `convert_to_json` turns into `values`."""
    codec = _create_codec(arrow_type)
    array = pa.array(_convert_items(codec.decode, values), codec.plain_type)
    return array if array.type == arrow_type else array.cast(arrow_type)


def _convert_value(converter: _Converter | None, value: Any) -> Any:
    return value if converter is None or value is None else converter(value)


def _convert_items(converter: _Converter | None, items: list[Any]) -> list[Any]:
    return items if converter is None else [None if item is None else converter(item) for item in items]


def _convert_members(converters: dict[str, _Converter | None], members: dict[str, Any]) -> dict[str, Any]:
    return {name: _convert_value(converters[name], value) for name, value in members.items()}


def _encode_float(value: float) -> float | str:
    return value if math.isfinite(value) else _NONFINITE_NAMES[str(value)]


def _encode_json_text(text: str) -> msgspec.Raw:
    """Validate `text`, and put it on one line."""
    value = get_decoder(msgspec.Raw).decode(text)
    has_line_break = "\n" in text or "\r" in text
    return msgspec.Raw(msgspec.json.format(bytes(value), indent=-1)) if has_line_break else value.copy()


@cache
def _create_codec(arrow_type: pa.DataType) -> _Codec:
    types = pa.types
    if isinstance(arrow_type, pa.JsonType):
        return _Codec(pa.string(), _encode_json_text, lambda value: encode_json(value).decode())
    if isinstance(arrow_type, pa.UuidType):
        return _Codec(
            pa.binary(16), lambda data: str(uuid.UUID(bytes=data)), lambda text: uuid.UUID(text).bytes
        )
    if isinstance(arrow_type, pa.BaseExtensionType):
        return _create_codec(arrow_type.storage_type)
    if types.is_dictionary(arrow_type):
        return _create_codec(arrow_type.value_type)
    if types.is_floating(arrow_type):
        return _Codec(arrow_type, _encode_float, float)
    if types.is_duration(arrow_type):
        return _Codec(pa.int64())
    if types.is_temporal(arrow_type):
        return _create_temporal_codec(arrow_type)
    if types.is_decimal(arrow_type):
        return _Codec(arrow_type, "{:f}".format, Decimal)
    if is_variable_binary(arrow_type) or types.is_fixed_size_binary(arrow_type):
        return _Codec(arrow_type, lambda data: base64.b64encode(data).decode(), base64.b64decode)
    if types.is_map(arrow_type):
        return _create_map_codec(arrow_type)
    if types.is_struct(arrow_type):
        return _create_struct_codec(arrow_type)
    return _create_list_codec(arrow_type) if types.is_nested(arrow_type) else _Codec(arrow_type)


def is_variable_binary(arrow_type: pa.DataType) -> bool:
    """Return whether `arrow_type` holds byte strings of any length."""
    return arrow_type in (pa.binary(), pa.large_binary(), pa.binary_view())


def _create_temporal_codec(arrow_type: pa.DataType) -> _Codec:
    """Convert through the stored integers, since Python's types have no nanoseconds."""
    is_date, is_time = pa.types.is_date(arrow_type), pa.types.is_time(arrow_type)
    unit = ("s" if arrow_type == pa.date32() else "ms") if is_date else arrow_type.unit
    digit_count = {"s": 0, "ms": 3, "us": 6, "ns": 9}[unit]
    step = datetime.timedelta(days=1) if arrow_type == pa.date32() else datetime.timedelta(seconds=1)
    zone = "Z" if getattr(arrow_type, "tz", None) else ""

    def encode_ticks(tick_count: int) -> str | int:
        step_count, fraction = divmod(tick_count, 10**digit_count)
        try:
            text: str = (_EPOCH + step_count * step).isoformat()
        except OverflowError:
            return tick_count  # The year is not between 1 and 9999.
        if is_date:
            return text.partition("T")[0]
        text += f".{fraction:0{digit_count}}" if fraction else ""
        return text.partition("T")[2] if is_time else text + zone

    def decode_ticks(value: str | int) -> int:
        if isinstance(value, int):
            return value
        text, _, fraction = value.removesuffix("Z").partition(".")
        moment = datetime.datetime.fromisoformat("1970-01-01T" + text if is_time else text)
        return int((moment - _EPOCH) // step * 10**digit_count + int(fraction or 0))

    return _Codec(pa.int32() if arrow_type.bit_width == 32 else pa.int64(), encode_ticks, decode_ticks)


def _create_list_codec(arrow_type: pa.DataType) -> _Codec:
    item = _create_codec(arrow_type.value_type)
    return _Codec(
        arrow_type if item.plain_type == arrow_type.value_type else pa.list_(item.plain_type),
        item.encode and partial(_convert_items, item.encode),
        item.decode and partial(_convert_items, item.decode),
    )


def _create_struct_codec(arrow_type: pa.DataType) -> _Codec:
    members = {field.name: _create_codec(field.type) for field in arrow_type}
    encoders = {name: codec.encode for name, codec in members.items()}
    decoders = {name: codec.decode for name, codec in members.items()}
    return _Codec(
        pa.struct([field.with_type(members[field.name].plain_type) for field in arrow_type]),
        partial(_convert_members, encoders) if any(encoders.values()) else None,
        partial(_convert_members, decoders) if any(decoders.values()) else None,
    )


def _create_map_codec(arrow_type: pa.DataType) -> _Codec:
    """A map is an object if its keys are distinct strings, and otherwise a list of [key, value] pairs."""
    key, item = _create_codec(arrow_type.key_type), _create_codec(arrow_type.item_type)
    has_string_keys = key.plain_type in (pa.string(), pa.large_string())

    def encode_map(pairs: list[tuple[Any, Any]]) -> Any:
        pairs = [
            (_convert_value(key.encode, name), _convert_value(item.encode, value)) for name, value in pairs
        ]
        return members if has_string_keys and len(members := dict(pairs)) == len(pairs) else pairs

    def decode_map(members: Any) -> list[tuple[Any, Any]]:
        pairs = members.items() if isinstance(members, dict) else members
        return [
            (_convert_value(key.decode, name), _convert_value(item.decode, value)) for name, value in pairs
        ]

    return _Codec(pa.map_(key.plain_type, item.plain_type), encode_map, decode_map)
