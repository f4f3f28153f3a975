"""The arguments that every function of the public API takes for its input."""

import codecs
import errno
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypedDict

from nlpcli.arguments import FilePath, JobCount, Name, NonNegativeInt, PositiveInt, reject_arguments
from nlpcli.cgroups import count_usable_cpus
from nlpcli.errors import UsageError
from nlpcli.records.formats.detection import INPUT_FORMATS
from nlpcli.records.source import Source
lazy from nlpcli.records.frames import get_items

_MAX_DEFAULT_JOBS = 8


class DataFrame(Protocol):
    """A pandas, polars or pyarrow table."""

    @property
    def columns(self) -> Any:
        """The columns, or their names."""


type Data = FilePath | Iterable[str | Mapping[str, Any]] | Sequence[os.PathLike[str]] | DataFrame | Source
"""A path; an iterable of texts or of records; a list of `pathlib.Path`; a data frame; or a `Source`."""


class ReadArguments(TypedDict, total=False):
    """How to read `data`. Each is the command-line option of that name; `format` is --from."""

    format: str | None
    encoding: str | None
    unit: Literal["line", "paragraph", "file"] | None
    columns: Sequence[Name]
    delimiter: str | None
    header_row: NonNegativeInt | None
    sheet: str | PositiveInt | None
    tagset: Literal["xpos", "upos"] | None
    keep_blank: bool
    skip_bad: bool
    jobs: JobCount | None
    cluster: str | None


READ_PARAMETERS = tuple(ReadArguments.__annotations__)
_FILE_PARAMETERS = ("format", "encoding", "unit", "columns", "delimiter", "header_row", "sheet", "keep_blank")


def create_source(data: Data, arguments: Mapping[str, Any], *fields: str | Iterable[str] | None) -> Source:
    """Return the Source for `data`.

    Args:
        data: The input. A Source keeps its settings, except those in `arguments`.
        arguments: Keyword arguments. Those of `ReadArguments` are used.
        fields: The names of the fields to be read, which a CSV header may have in another letter case.
    """
    settings = {
        name: arguments[name] for name in READ_PARAMETERS if arguments.get(name) not in (None, (), [])
    }
    _check_settings(settings)
    if not isinstance(data, Source):
        data = _wrap_data(data, "data").replace(jobs=min(_MAX_DEFAULT_JOBS, count_usable_cpus()))
    if data.items is not None:
        file_settings = {name: settings.get(name) for name in _FILE_PARAMETERS}
        reject_arguments("is for reading files, but `data` is in memory", **file_settings)
    names = (name for group in fields for name in ([group] if isinstance(group, str) else group or ()))
    return data.replace(**settings, requested_fields=(*data.requested_fields, *names))


def create_second_source(source: Source, data: Data, name: str) -> Source:
    """Return the Source for `data`, the argument `name`, with the settings of the main input `source`."""
    other = data if isinstance(data, Source) else _wrap_data(data, name)
    if other.reads_stdin and source.reads_stdin:
        raise UsageError(f"stdin cannot hold both `data` and `{name}`")
    return other if other is data else source.replace(paths=other.paths, items=other.items)


def _wrap_data(data: Any, name: str) -> Source:
    if isinstance(data, str) and data != "-" and not os.path.lexists(data):
        hint = "No such file or directory; a string is a path, so put a text in a list"
        raise FileNotFoundError(errno.ENOENT, hint, data)
    if isinstance(data, str | os.PathLike):
        return Source([os.fspath(data)])
    if isinstance(data, list | tuple) and data and all(isinstance(item, os.PathLike) for item in data):
        return Source(data)
    return Source(items=get_items(data, name, "a path, "))


def _check_settings(settings: dict[str, Any]) -> None:
    """Validate the reading `settings` that their types do not, and normalize them in place."""
    if settings.get("format", "jsonl") not in INPUT_FORMATS:
        raise UsageError(f"`format` must be one of {', '.join(INPUT_FORMATS)}, got {settings['format']!r}")
    if (encoding := settings.get("encoding")) is not None:
        try:
            "".encode(encoding)
            b"\0\0\0\0".decode(encoding)
        except LookupError, ValueError:
            raise UsageError(
                f'`encoding`: "{encoding}" is not a text encoding; try cp1252, latin-1 or utf-16'
            ) from None
        if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
            settings["encoding"] = None
    if columns := settings.get("columns"):
        settings["columns"] = tuple(columns)
        if "" in columns or any(columns.count(name) > 1 for name in columns if name != "_"):
            raise UsageError("`columns`: give each column a name of its own, or _ to drop it")
    if (delimiter := settings.get("delimiter")) is not None:
        settings["delimiter"] = delimiter = "\t" if delimiter in ("tab", "\\t") else delimiter
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise UsageError(
                "`delimiter` must be one character other than a quote or a line break, or the word tab"
            )
    if "sheet" in settings:
        settings["sheet"] = str(settings["sheet"])
    if "cluster" in settings:
        if "jobs" in settings:
            raise UsageError(
                "`jobs` counts processes on this machine, but with `cluster` its workers do the work"
            )
        if not settings["cluster"].strip():
            raise UsageError("`cluster` needs the scheduler's address, such as tcp://10.0.0.1:8786")
        settings["jobs"] = 1
