"""Accepts data frames wherever an iterable of records is accepted."""

from collections.abc import Iterable, Mapping
from typing import Any

from nlpcli.errors import ArgumentTypeError


def get_items(data: Any, parameter: str, also_accepted: str = "") -> Iterable[Any]:
    """Return the rows of a pandas, polars or pyarrow table `data` as dicts, and another iterable as it is.

    Anything else is an error that names `parameter`, and lists `also_accepted` among its types.
    """
    for method in ("to_dicts", "to_pylist"):
        if hasattr(type(data), method):
            return getattr(data, method)()  # type: ignore[no-any-return]
    if hasattr(data, "to_dict") and hasattr(data, "columns"):
        return data.to_dict("records")  # type: ignore[no-any-return]
    is_single = isinstance(data, str | Mapping)
    if is_single or isinstance(data, bytes) or not isinstance(data, Iterable):
        raise ArgumentTypeError(
            f"`{parameter}` must be {also_accepted}an iterable of strings or dicts, or a data frame, "
            f"got {type(data).__name__}" + "; put a single record in a list" * is_single
        )
    return data
