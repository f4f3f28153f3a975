"""Rejects a command line on which an output would replace an input, a model or another output."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import click

from nlpcli.errors import UsageError
from nlpcli.records.formats.detection import get_format_by_extension
from nlpcli.records.inputs import open_input
from nlpcli.records.outputs import is_stream
from nlpcli.records.source import Source

# These take a built-in name or a path, so their type is not click.Path.
_NAME_OR_PATH_OPTIONS = ("stopwords", "tokenizer")
# With any of these, the output lacks records, or parts of records, that the input has.
_LOSSY_OPTIONS = (
    *("skip_bad", "sentences", "columns", "header_row", "delimiter", "encoding", "flatten"),
    *("query", "queries", "list_topics", "plot", "sample"),
)
# These filters replace `text`.
_GENERATORS = ("generate", "ngram-generate")
_LOSSLESS_FORMATS = ("jsonl", "csv", "tsv")


class InputFile(NamedTuple):
    """A regular file that the command may read."""

    path: str
    status: os.stat_result
    description: str
    is_record_input: bool
    """True if it is named as the records' input; false for models, side files and directories' files."""


def _find_matching_inputs(ctx: click.Context, path: str) -> list[InputFile]:
    """Return the inputs of the command in `ctx` that are the same file as `path`, under any name."""
    if not os.path.isfile(path):
        return []
    status = os.stat(path)
    return [file for file in _list_input_files(ctx) if os.path.samestat(file.status, status)]


def _list_input_files(ctx: click.Context) -> Iterator[InputFile]:
    files = ctx.params.get("files")
    yield from _stat_file("-", "the input on stdin", files is not None and (not files or "-" in files))
    for parameter in ctx.command.params:
        is_path = isinstance(parameter.type, click.Path) or parameter.name in _NAME_OR_PATH_OPTIONS
        if not is_path or parameter in get_outputs(ctx) or parameter.name == "output_dir":
            continue
        value = ctx.params.get(parameter.name or "") or ()
        role = parameter.opts[-1] if isinstance(parameter, click.Option) else "the input"
        for path in [value] if isinstance(value, str) else value:
            if path != "-" and os.path.isdir(path):
                for file in Source([path]).iterate_files():
                    yield from _stat_file(file.path, f"a file in {role} {path}", False)
            elif path != "-":
                yield from _stat_file(path, f"{role} {path}", parameter.name == "files")


def _stat_file(path: str, description: str, is_record_input: bool) -> Iterator[InputFile]:
    with suppress(OSError):  # The reader reports a missing input.
        status = os.stat(0 if path == "-" else path)
        if stat.S_ISREG(status.st_mode):
            yield InputFile(path, status, description, is_record_input)


def get_outputs(ctx: click.Context) -> dict[click.Parameter, str]:
    """Return the mutable mapping from each output option of the command in `ctx` to its path."""
    outputs: dict[click.Parameter, str] = ctx.meta.setdefault("nlpcli.outputs", {})
    return outputs


def check_overwrites(ctx: click.Context, filter_format: str | None) -> None:
    """Raise UsageError if an output of the command in `ctx` would destroy data.

    `filter_format` is the format of `-o` if the command passes its records through, and otherwise None.
    """
    options_by_path: dict[str, str] = {}
    for parameter, path in get_outputs(ctx).items():
        option = parameter.opts[-1]
        other = options_by_path.setdefault(os.path.realpath(path), option)
        if other != option and not is_stream(path):
            raise UsageError(f"{other} and {option} both name {path}; give each a file of its own")
        for file in _find_matching_inputs(ctx, path):
            if parameter.name != "output" or is_stream(path) or not _is_lossless(ctx, file, filter_format):
                raise UsageError(f"{option} {path} would overwrite {file.description}; name another file")


def _is_lossless(ctx: click.Context, file: InputFile, output_format: str | None) -> bool:
    is_generator = ctx.command.name in _GENERATORS
    has_lossy_option = any(
        ctx.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE for name in _LOSSY_OPTIONS
    )
    if not file.is_record_input or output_format not in _LOSSLESS_FORMATS or is_generator or has_lossy_option:
        return False
    input_format = ctx.params.get("format") or get_format_by_extension(file.path)
    if input_format is None:
        with open_input(file.path) as stream:
            is_jsonl = stream.peek_head().removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{")
        input_format = "jsonl" if is_jsonl else "text"
    return input_format == output_format
