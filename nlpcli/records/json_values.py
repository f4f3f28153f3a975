"""Encodes and decodes the values of records, which are Python objects or undecoded JSON."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import msgspec

from nlpcli.errors import DataError


def _convert_value(value: Any) -> Any:
    """Return the JSON equivalent of a numpy, pandas or standard library `value` that msgspec lacks."""
    type_name = type(value).__name__
    if type_name in ("NAType", "NaTType"):
        return None
    if type_name in ("datetime64", "timedelta64", "Period", "Interval"):
        return str(value) if value == value else None
    if isinstance(value, Mapping):
        return dict(value)
    for method in ("isoformat", "tolist", "__fspath__"):
        if hasattr(value, method) and type(converted := getattr(value, method)()) is not type(value):
            return converted
    raise DataError(f"a value of type {type_name} has no JSON form; convert it to a string or a number")


_encoder = msgspec.json.Encoder(enc_hook=_convert_value)
encode_json = _encoder.encode
encode_lines = _encoder.encode_lines


@cache
def get_decoder(json_type: Any) -> msgspec.json.Decoder[Any]:
    """Return the decoder of `json_type`."""
    return msgspec.json.Decoder(json_type)


def decode_or_unset(value: Any, json_type: Any = Any) -> Any:
    """Return `value` decoded as `json_type`, or `msgspec.UNSET` if it has another type."""
    try:
        return get_decoder(json_type).decode(encode_json(value))
    except msgspec.DecodeError, UnicodeError, RecursionError:
        return msgspec.UNSET
