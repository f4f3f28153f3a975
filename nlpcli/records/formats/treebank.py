"""Files of Penn trees, each on one line or on many."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from nlpcli.errors import DataError
from nlpcli.records.batch import Batch, Record
from nlpcli.records.chunks import ReadOptions, RecordBlock, split_by_group
from nlpcli.records.formats.text import join_lines
from nlpcli.records.inputs import Block, decode_utf8
from nlpcli.records.trees import parse_tree_fields

# The Penn Treebank's copyright banner, and comments.
_COMMENTS = (b"*x*", b"#", b";;", b"%")


class _UnclosedTreeError(DataError):
    """The record includes the following trees, so skipping it would lose them too."""

    skippable = False


def read_trees(options: ReadOptions, blocks: Iterable[Block]) -> Iterator[RecordBlock]:
    """Split `blocks` of the input `options` into trees."""
    depth = 0

    def group_until_balanced(line: bytes) -> tuple[bool, bool]:
        nonlocal depth
        if not line.strip() or (not depth and line.lstrip().startswith(_COMMENTS)):
            return False, False
        depth = max(0, depth + line.count(b"(") - line.count(b")"))
        return True, not depth

    return split_by_group(options, blocks, partial(_parse_trees, options), group_until_balanced)


def _parse_trees(options: ReadOptions, raw_records: list[bytes], line_numbers: Sequence[int]) -> list[Record]:
    if b"\n(" in raw_records[-1] and raw_records[-1].count(b"(") > raw_records[-1].count(b")"):
        raise _UnclosedTreeError("this tree never ends, and runs into the lines below; add the missing )")
    trees = (parse_tree_fields(decode_utf8(raw_record)) for raw_record in raw_records)
    return [
        {**options.create_record(line), **fields}
        for line, fields in zip(line_numbers, trees, strict=True)
        if fields
    ]


def render_trees(batch: Batch) -> list[str]:
    """Return the `tree` of each record of `batch`, on one line."""
    return list(map(join_lines, batch.get_column("tree", str)))
