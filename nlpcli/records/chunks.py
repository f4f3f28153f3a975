"""Records that are delimited but not yet parsed, which readers produce and workers receive."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal

import msgspec

from nlpcli.records.batch import Record
from nlpcli.records.inputs import MAX_RECORD_BYTES, Block, create_size_error

type Parser = Callable[[list[Any], Sequence[int]], list[Record]]
"""Parses raw records, given the line number of each."""
type Grouper = Callable[[bytes], tuple[bool, bool]]
"""Returns whether a line belongs to a record, and whether the record ends at that line."""
type Chunk = list[RecordBlock]
"""The blocks that become one batch. An empty chunk marks a pause in the input."""
type _SplitMode = Literal["all lines", "nonblank lines"]


class ReadOptions(msgspec.Struct, frozen=True):
    """The name of one input, and the options for reading it, which `Source` documents."""

    name: str
    is_named: bool = False
    """False for stdin."""
    label: str | None = None
    unit: str = "line"
    keep_blank: bool = False
    echo_blank: bool = False
    tagset: str = "xpos"
    require_tags: bool = False
    keep_conllu: bool = False
    columns: tuple[str, ...] = ()
    requested_fields: tuple[str, ...] = ()
    delimiter: str | None = None
    header_row: int | None = None
    sheet: str | None = None
    batch_bytes: int = 2**20

    def replace(self, **changes: object) -> ReadOptions:
        """Return a copy with `changes` to its fields."""
        return msgspec.structs.replace(self, **changes)

    def create_record(self, record_id: int | str) -> Record:
        """Return a record with the id `record_id` and, unless the input is stdin, its `file`."""
        return {"id": record_id, "file": self.name} if self.is_named else {"id": record_id}


class RecordBlock(msgspec.Struct, frozen=True):
    """Raw records from `size` bytes of the input `name`, with the line numbers at which they start."""

    name: str
    raw_records: list[Any]
    line_numbers: Sequence[int]
    parse: Parser
    size: int
    split_mode: _SplitMode | None = None
    """If set, the only raw record is many lines. A worker splits them, to keep the main process fast."""

    def split_lines(self) -> RecordBlock:
        """Return the block with `split_mode` applied."""
        if not (self.split_mode and self.raw_records):
            return self
        lines = Block(self.line_numbers[0], self.raw_records[0]).split_lines()
        numbers: Sequence[int] = range(self.line_numbers[0], self.line_numbers[0] + len(lines))
        if self.split_mode == "nonblank lines" and not all(map(bytes.strip, lines)):
            numbers = [number for number, line in zip(numbers, lines, strict=True) if line.strip()]
            lines = list(filter(bytes.strip, lines))
        return RecordBlock(self.name, lines, numbers, self.parse, self.size)

    def split_in_half(self) -> list[RecordBlock]:
        """Return two blocks with half of the records each."""
        middle = len(self.raw_records) // 2
        return [
            RecordBlock(self.name, self.raw_records[half], self.line_numbers[half], self.parse, self.size)
            for half in (slice(middle), slice(middle, None))
        ]


def merge_blocks(blocks: Iterable[RecordBlock], size: int) -> Iterator[Chunk]:
    """Group small `blocks`, such as the files of a directory, into chunks of about `size` bytes."""
    chunk: Chunk = []
    chunk_size = 0
    try:
        for block in blocks:
            if block.raw_records:
                chunk.append(block)
            chunk_size += block.size
            if chunk and (2 * chunk_size >= size or not block.size or block.name == "<stdin>"):
                yield chunk
                chunk, chunk_size = [], 0
            if not block.size:
                yield []
    except Exception:
        yield chunk
        raise
    yield chunk


def split_by_line(
    options: ReadOptions, blocks: Iterable[Block], parse: Parser, keep_blank: bool = False
) -> Iterator[RecordBlock]:
    """Yield `blocks` of the input `options` with a raw record for each line, for the parser `parse`.

    Blank lines are numbered, but omitted unless `keep_blank` is set.
    """
    for block in blocks:
        raw_records = [block.data] if block.data else []
        mode: _SplitMode = "all lines" if keep_blank else "nonblank lines"
        yield RecordBlock(options.name, raw_records, [block.first_line], parse, len(block.data), mode)


def group_until_blank(line: bytes) -> tuple[bool, bool]:
    """Return whether `line` belongs to a paragraph, and whether it ends one."""
    is_blank = not line or line.isspace()
    return not is_blank, is_blank


def split_by_group(
    options: ReadOptions, blocks: Iterable[Block], parse: Parser, grouper: Grouper
) -> Iterator[RecordBlock]:
    """Yield `blocks` of the input `options` with a raw record per group of lines, for the parser `parse`.

    `grouper` delimits the groups.
    """
    group: list[bytes] = []
    start = pending_size = 0
    for block in blocks:
        raw_records, line_numbers = [], []
        for line_number, line in enumerate(block.split_lines(), block.first_line):
            is_member, is_end = grouper(line)
            if is_member:
                if not group:
                    start = line_number
                group.append(line)
            if is_end and group:
                raw_records.append(b"\n".join(group))
                line_numbers.append(start)
                group = []
        pending_size = pending_size + len(block.data) if group and not raw_records else 0
        if pending_size > MAX_RECORD_BYTES:
            raise create_size_error(f"{options.name}:{start}")
        yield RecordBlock(options.name, raw_records, line_numbers, parse, len(block.data))
    if group:
        raw_record = b"\n".join(group)
        yield RecordBlock(options.name, [raw_record], [start], parse, len(raw_record) + 1)
