"""Reads sentence pairs: as records, from two files that pair by line, or from `source ||| target` lines."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain, count
from typing import Any, ClassVar

import msgspec

from nlpcli.arguments import Name
from nlpcli.errors import DataError, UsageError
from nlpcli.records.arguments import ReadArguments
from nlpcli.records.batch import Record
from nlpcli.records.chunks import ReadOptions, RecordBlock, split_by_line
from nlpcli.records.formats import detection
from nlpcli.records.inputs import Block, decode_utf8, format_path, open_input
from nlpcli.records.source import InputFile, Source
from nlpcli.text.arguments import open_text_input
from nlpcli.text.prep import TextOptions
lazy from nlpcli.records.memory import read_items

_SEPARATOR = b"|||"
_FORMAT_HINT = "give records with source and target, two text files, or lines of: source ||| target"


class PairArguments(ReadArguments, total=False):
    """The arguments of jobs that read sentence pairs. Each is the command-line option of that name."""

    source_field: Name
    target_field: Name
    tokenizer: Name | None
    keep_hyphens: bool
    lower: bool


def open_pair_input(data: Any, arguments: Mapping[str, Any]) -> tuple[PairSource, TextOptions]:
    """Return the source of the sentence pairs in `data`, and the TextOptions among `arguments`."""
    sides = arguments.get("source_field", "source"), arguments.get("target_field", "target")
    if sides[0] == sides[1]:
        raise UsageError("`source_field` and `target_field` name the same field")
    source, options = open_text_input(data, arguments)
    return PairSource.from_source(source, sides), options


class PairSource(Source, frozen=True):
    """A Source that reads each line of plain text, even a blank one, as a record with the fields `sides`."""

    sides: tuple[str, str] = ("source", "target")
    is_divisible: ClassVar[bool] = False

    @classmethod
    def from_source(cls, source: Source, sides: tuple[str, str] = ("source", "target")) -> PairSource:
        """Return a PairSource with the settings of `source`, and the field names `sides`."""
        fields = msgspec.structs.asdict(source)
        fields.update(requested_fields=(*source.requested_fields, *sides), sides=sides)
        return cls(**fields)

    def read_all_blocks(self) -> Iterator[RecordBlock]:
        """Yield the blocks of all inputs. Two text files are read in parallel."""
        if self.items is not None:
            yield from read_items(map(self._convert_item, self.items, count(1)), self.batch_bytes)
            return
        if self.unit not in (None, "line"):
            raise UsageError("`unit` cannot go with sentence pairs, which are one line each")
        if list(self.paths).count("-") > 1:
            raise UsageError("stdin can be only one of the inputs")
        if any(os.path.isdir(path) for path in self.paths if path != "-" and os.stat(path)):
            yield from super().read_all_blocks()
            return
        yield from self._read_pairs(
            [
                InputFile(path, "<stdin>" if path == "-" else format_path(path), None)
                for path in self.paths or ["-"]
            ]
        )

    def read_file(self, file: InputFile) -> Iterator[RecordBlock]:
        """Return the blocks of `file` alone."""
        return self._read_pairs([file]) if file.label is None else super().read_file(file)

    def _read_pairs(self, input_files: list[InputFile]) -> Iterator[RecordBlock]:
        for index, file in enumerate(input_files):
            with ExitStack() as files:
                format, read_options, blocks = self._open_file(file, files)
                if format != "text":
                    yield from detection.read_format(format, read_options, blocks)
                    continue
                first_line, blocks = _peek_first_line(blocks)
                if len(input_files) == 2 and index == 0 and _SEPARATOR not in first_line:
                    other_format, other_options, other_blocks = self._open_file(input_files[1], files)
                    if other_format != "text":
                        raise DataError(
                            f"{read_options.name} is text, but {other_options.name} is {other_format}; "
                            f"{_FORMAT_HINT}"
                        )
                    yield from _zip_files(
                        self.sides, (read_options.name, other_options.name), blocks, other_blocks
                    )
                    return
                if self.input_split and first_line and _SEPARATOR not in first_line and not self.skip_bad:
                    raise DataError(
                        f"{file.name}: `output_dir` reads each file alone; give lines of: source ||| target"
                    )
                yield from split_by_line(
                    read_options, blocks, partial(_parse_joined, self.sides, read_options), keep_blank=True
                )

    def _convert_item(self, item: Any, position: int) -> Any:
        """Return the record for a `source ||| target` string, or for a pair of texts or of token lists."""
        if isinstance(item, str):
            item = list(map(str.strip, item.split("|||")))
        elif not isinstance(item, tuple | list):
            return item
        if len(item) != 2:
            raise DataError(
                f"item {position} of `data` is not a sentence pair; "
                "give (source, target) tuples, dicts, or two pathlib.Path objects"
            )
        source, target = (
            side if isinstance(value, str) else f"{side}_tokens"
            for side, value in zip(self.sides, item, strict=True)
        )
        return {"id": position, source: item[0], target: item[1]}

    def _open_file(self, file: InputFile, files: ExitStack) -> tuple[str, ReadOptions, Iterator[Block]]:
        return self.prepare_input(file, files.enter_context(open_input(file.path, file.name)))


def _peek_first_line(blocks: Iterator[Block]) -> tuple[bytes, Iterator[Block]]:
    """Return the first non-blank line of `blocks`, and an iterator over all of them."""
    seen = []
    for block in blocks:
        seen.append(block)
        if start := block.data.lstrip():
            return start.partition(b"\n")[0], chain(seen, blocks)
    return b"", iter(seen)


def _zip_files(
    sides: tuple[str, str], names: tuple[str, str], sources: Iterable[Block], targets: Iterator[Block]
) -> Iterator[RecordBlock]:
    parse = partial(_parse_zipped, sides, names)
    name = " and ".join(names)
    pending: list[bytes] = []
    paired_count = unpaired_count = 0
    has_unpaired_text = False
    for block in sources:
        lines = block.split_lines()
        while len(pending) < len(lines) and (target_block := next(targets, None)):
            if not target_block.data:
                yield RecordBlock(name, [], [], parse, 0)
            pending += target_block.split_lines()
        raw_records = list(zip(lines, pending, strict=False))
        size = len(block.data) + sum(map(len, pending[: len(raw_records)]))
        del pending[: len(raw_records)]
        yield RecordBlock(
            name, raw_records, range(paired_count + 1, paired_count + 1 + len(raw_records)), parse, size
        )
        paired_count += len(raw_records)
        unpaired_count += len(lines) - len(raw_records)
        has_unpaired_text |= any(map(bytes.strip, lines[len(raw_records) :]))
    extra_count = 0
    for lines in chain([pending], map(Block.split_lines, targets)):
        extra_count += len(lines)
        has_unpaired_text |= any(map(bytes.strip, lines))
    # Blank lines at the end of one file shift no pair.
    if has_unpaired_text:
        raise DataError(
            f"{names[0]} has {paired_count + unpaired_count} lines, "
            f"but {names[1]} has {paired_count + extra_count}; "
            "parallel files pair line by line, blank lines included"
        )


def _parse_zipped(
    sides: tuple[str, str],
    names: tuple[str, str],
    raw_records: list[tuple[bytes, bytes]],
    lines: Sequence[int],
) -> list[Record]:
    columns = []
    for name, column in zip(names, zip(*raw_records, strict=True), strict=True):
        try:
            columns.append(list(map(decode_utf8, column)))
        except DataError as error:
            raise DataError(f"in {name}, {error}") from None
    rows = zip(lines, *columns, strict=True)
    return [{"id": line, sides[0]: source, sides[1]: target} for line, source, target in rows]


def _parse_joined(
    sides: tuple[str, str], read_options: ReadOptions, raw_records: list[bytes], lines: Sequence[int]
) -> list[Record]:
    rows = []
    for line, raw_record in zip(lines, raw_records, strict=True):
        halves = raw_record.split(_SEPARATOR) if raw_record.strip() else [b"", b""]
        if len(halves) > 2:
            raise DataError("more than one ||| on a line; give such text as two files")
        if len(halves) < 2:
            hint = (
                'for tabs, pass `format="tsv"` `columns="source,target"`'
                if b"\t" in raw_record
                else _FORMAT_HINT
            )
            raise DataError(f"not a sentence pair; {hint}")
        source, target = (decode_utf8(half).strip() for half in halves)
        rows.append({**read_options.create_record(line), sides[0]: source, sides[1]: target})
    return rows
