"""Checks the arguments of the public API against their annotations."""

import os
import re
from collections.abc import Callable
from functools import cache, wraps
from typing import TYPE_CHECKING, Annotated, Any, Unpack, get_args, get_origin
lazy from difflib import get_close_matches

import msgspec
from msgspec import Meta

from nlpcli.errors import ArgumentTypeError, UsageError, truncate_text

MAX_COUNT = 2**31 - 1
MAX_JOBS = 256
MAX_SEED = 2**63 - 1

type Name = Annotated[str, Meta(min_length=1)]
if TYPE_CHECKING:
    type FilePath = str | os.PathLike[str]
else:
    # msgspec cannot express the union, and paths are converted to strings before it sees them.
    type FilePath = Name
type PositiveInt = Annotated[int, Meta(ge=1, le=MAX_COUNT)]
type NonNegativeInt = Annotated[int, Meta(ge=0, le=MAX_COUNT)]
type Probability = Annotated[float, Meta(ge=0, le=1)]
type DocumentFrequency = NonNegativeInt | Probability
"""A number of documents as an int, or a fraction of them as a float."""
type JobCount = Annotated[int, Meta(ge=1, le=MAX_JOBS)]
type Seed = Annotated[int, Meta(ge=0, le=MAX_SEED)]
type MemorySize = int | str
"""A number of bytes, or a size with its unit, such as "2G"."""

_SIZE_UNITS = "bkmgt"


def check_arguments[**Parameters, Result](
    function: Callable[Parameters, Result],
) -> Callable[Parameters, Result]:
    """Make `function` check its paths, its keyword-only arguments, and those of `**options: Unpack[...]`.

    Paths and numpy values are converted to plain values. A parameter whose annotation msgspec cannot
    express, such as `Data`, is left to `function`.
    """
    positional_names = function.__code__.co_varnames[: function.__code__.co_argcount]

    @wraps(function)
    def call_checked(*arguments: Any, **keywords: Any) -> Result:
        types = get_parameter_types(function)
        for name, value in keywords.items():
            if name not in types:
                matches = " or ".join(f"`{match}`" for match in get_close_matches(name, types, 2))
                hint = f"; did you mean {matches}?" if matches else ""
                raise ArgumentTypeError(f"{function.__qualname__} has no parameter `{name}`{hint}")
            keywords[name] = convert_argument(name, value, types[name])
        converted = [
            convert_argument(name, value, types[name])
            for name, value in zip(positional_names, arguments, strict=False)
        ]
        result = function(*converted, *arguments[len(converted) :], **keywords)
        # A RecordStream keeps the call, so that a rerun into an output directory can detect a change.
        if (api_calls := getattr(result, "api_calls", None)) is not None:
            api_calls.append(
                (function.__qualname__, dict(zip(positional_names, converted, strict=False)) | keywords)
            )
        return result

    return call_checked


@cache
def get_parameter_types(function: Callable[..., Any]) -> dict[str, Any]:
    """Return the type that `check_arguments` requires of each parameter of `function`."""
    code, annotations = function.__code__, function.__annotations__
    types = {}
    for index, name in enumerate(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]):
        is_checked = index >= code.co_argcount or annotations.get(name) in (FilePath, FilePath | None)
        types[name] = annotations[name] if is_checked else Any
    for annotation in annotations.values():
        if get_origin(annotation) is Unpack:  # type: ignore[comparison-overlap]
            types |= get_args(annotation)[0].__annotations__
    return types


def convert_argument(name: str, value: Any, annotation: Any) -> Any:
    """Return `value` as the type `annotation`, or raise an error that names the parameter `name`."""
    if annotation is Any:
        return value
    builtin_value = _to_builtin(value)
    try:
        return msgspec.convert(builtin_value, annotation)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`", "")
    except TypeError:
        return builtin_value if isinstance(value, os.PathLike) else value
    is_type_error = ", got " in problem
    if problem.startswith("Invalid") and (choices := _get_choices(annotation)):
        problem = f"Expected one of {', '.join(map(repr, choices))}"
    problem = problem.partition(", got ")[0].partition(" - at ")[0].replace("null", "None")
    message = f"`{name}`: {problem[0].lower()}{problem[1:]}, got {truncate_text(repr(value))}"
    raise (ArgumentTypeError if is_type_error else UsageError)(message)


def _to_builtin(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if type(value) in (list, tuple):
        return tuple(map(_to_builtin, value))
    if type(value) is dict:
        return {_to_builtin(key): _to_builtin(item) for key, item in value.items()}
    return value.tolist() if type(value).__module__ == "numpy" else value


def _get_choices(annotation: Any) -> list[str]:
    if isinstance(annotation, str):
        return [annotation]
    members = get_args(getattr(annotation, "__value__", annotation))
    return [choice for member in members for choice in _get_choices(member)]


def reject_arguments(reason: str, **arguments: object) -> None:
    """Raise UsageError with `reason` for the first of `arguments` that is set: none is ever ignored."""
    for name, value in arguments.items():
        if value is not None and value is not False and not (isinstance(value, tuple | list) and not value):
            raise UsageError(f"`{name}` {reason}")


def parse_memory_size(memory: MemorySize | None) -> int | None:
    """Return `memory` in bytes, or None if it is None."""
    if memory is None or (isinstance(memory, int) and memory > 0):
        return memory
    text = str(memory).strip().lower()
    # A small bare number is ambiguous: kilobytes to sort and KenLM, megabytes to Slurm, bytes to most others.
    if re.fullmatch("[1-9][0-9]{7,17}", text):
        return int(text)
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]*)?)\s*(b|[kmgt](?:i?b)?)", text)
    if match and (size := int(float(match[1]) * 1024 ** _SIZE_UNITS.index(match[2][0]))):
        return size
    raise UsageError(f'`memory`: "{memory}" is not a size; give one with its unit, such as 500M or 2G')
