"""Dotted paths into records, such as `meta.body`. A key that contains the dots takes precedence."""

from typing import Any

import msgspec

_decode_container = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[msgspec.Raw]).decode


def _get_members(value: Any) -> dict[str, Any]:
    """Return the members of an object, or the items of an array by index. A scalar has none."""
    if isinstance(value, msgspec.Raw):
        try:
            value = _decode_container(value)
        except msgspec.DecodeError:
            return {}
    if isinstance(value, list | tuple):
        return {str(index): item for index, item in enumerate(value)}
    return value if isinstance(value, dict) else {}


def get_path(container: Any, path: str) -> Any:
    """Return the value at `path` in `container`, or `msgspec.UNSET`."""
    members = _get_members(container)
    if path in members:
        return members[path]
    key, dot, rest = path.partition(".")
    return get_path(members[key], rest) if dot and key in members else msgspec.UNSET


def replace_path(container: Any, path: str, value: Any) -> Any:
    """Return a copy of `container` with `value` at `path`, which must exist."""
    if isinstance(container, msgspec.Raw):
        container = _decode_container(container)
    members = dict(_get_members(container))
    if path in members:
        members[path] = value
    else:
        key, _, rest = path.partition(".")
        members[key] = replace_path(members[key], rest, value)
    return members if isinstance(container, dict) else list(members.values())
