"""The table of input formats, and the choice of one by extension or content."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from itertools import chain

import msgspec

from nlpcli.errors import DataError
from nlpcli.records.chunks import ReadOptions, RecordBlock
from nlpcli.records.formats import jsonl
from nlpcli.records.inputs import COMPRESSED_SUFFIXES, Block
lazy from nlpcli.records.formats.extras import require_extra

type Reader = Callable[[ReadOptions, Iterable[Block]], Iterator[RecordBlock]]
"""Splits the blocks of one input into unparsed records. Each result includes its parser."""


class Format(msgspec.Struct, frozen=True):
    """How to recognize and read one input format."""

    module: str
    """The module in this package, imported on first use."""
    reader: str
    """The name of its `Reader`."""
    extensions: tuple[str, ...]
    options: tuple[str, ...] = ()
    """The format-specific parameters of `Source` that the reader uses."""
    is_line_based: bool = False
    """Whether a record is one line, so that a file can be split at any line end."""
    keep_line_ends: bool = False
    """Whether the reader gets CR and CRLF unchanged."""
    magic: bytes | None = None
    """The first bytes of a binary format, whose reader gets the whole file as one `FileBlock`."""


_TABULAR_OPTIONS = ("columns", "delimiter", "header_row")
FORMATS = {
    "jsonl": Format("jsonl", "read_jsonl", ("jsonl", "ndjson"), is_line_based=True),
    "text": Format("text", "read_plain_text", ("text",), ("unit", "keep_blank"), is_line_based=True),
    "csv": Format("tabular_reader", "read_delimited", ("csv",), _TABULAR_OPTIONS, keep_line_ends=True),
    "tsv": Format("tabular_reader", "read_delimited", ("tsv",), _TABULAR_OPTIONS, keep_line_ends=True),
    "conllu": Format("conll", "read_conllu", ("conllu",)),
    "conll": Format("conll", "read_columns", ("conll",), ("columns",)),
    "tagged": Format("text", "read_tagged", ("tagged",), is_line_based=True),
    "trees": Format("treebank", "read_trees", ("trees", "mrg", "ptb")),
    "parquet": Format("parquet_reader", "read_parquet", ("parquet", "pq"), magic=b"PAR1\x15"),
    "xlsx": Format(
        "xlsx_reader", "read_xlsx", ("xlsx", "xlsm"), ("columns", "header_row", "sheet"), magic=b"PK\x03\x04"
    ),
}
INPUT_FORMATS = tuple(FORMATS)

_EXTENSIONS = {extension: name for name, format in FORMATS.items() for extension in format.extensions}
_ARRAY = rb'\[\s*(\{\s*"[^"\n]*"\s*:|"[^"\n]*"\s*(,\s*"|\]\s*$)|$)'
_CONLLU = rb"(#.*\n)*1(-\d+)?(\t[^\t\n]+){9}\n"
_TREE = rb"\(\s*([A-Z][^\s()]*\s*)?(\([A-Z][^\s()]*\s+)+([^\s()]+\)\s*[()]|\([A-Z])"


def get_format_by_extension(path: str) -> str | None:
    """Return the input format that the extension of `path` names, ignoring a compression suffix."""
    stem, extension = os.path.splitext(path.lower())
    if extension in COMPRESSED_SUFFIXES:
        extension = os.path.splitext(stem)[1]
    return _EXTENSIONS.get(extension[1:])


def get_format_by_magic(head: bytes) -> str | None:
    """Return the binary format of an input that starts with `head`, if any."""
    return next(
        (name for name, format in FORMATS.items() if format.magic and head.startswith(format.magic)), None
    )


def detect_format(name: str, blocks: Iterator[Block]) -> tuple[str, Iterator[Block]]:
    """Return the format of the input `name` by its content, and an iterator over all of `blocks`."""
    consumed = []
    for block in blocks:
        consumed.append(block)
        if block.data and not block.data.isspace():
            break
    start = consumed[-1].data.lstrip()[:8192] if consumed else b""
    if start.startswith(b"[") and re.match(_ARRAY, start):
        raise DataError(f"{name}:1: {jsonl.ARRAY_HINT}")
    if start.startswith((b"#", b"1")) and re.match(_CONLLU, start):
        raise DataError(f'{name}:1: this looks like CoNLL-U; pass `format="conllu"`, or `format="text"`')
    if start.startswith(b"(") and re.match(_TREE, start):
        raise DataError(f'{name}:1: this looks like Penn trees; pass `format="trees"`, or `format="text"`')
    return "jsonl" if start.startswith(b"{") else "text", chain(consumed, blocks)


def read_format(format: str, options: ReadOptions, blocks: Iterable[Block]) -> Iterator[RecordBlock]:
    """Split `blocks` into unparsed records with the reader of `format` and its `options`."""
    if FORMATS[format].magic:
        require_extra(format)
    reader: Reader = getattr(import_module(f"{__package__}.{FORMATS[format].module}"), FORMATS[format].reader)
    return reader(options, blocks)
