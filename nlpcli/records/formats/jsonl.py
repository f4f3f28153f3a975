"""One JSON object on each line. Values stay undecoded until a command reads them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

import msgspec

from nlpcli.errors import DataError
from nlpcli.limits import MAX_NESTING
from nlpcli.records.batch import Record
from nlpcli.records.chunks import ReadOptions, RecordBlock, split_by_line
from nlpcli.records.inputs import Block, decode_utf8
from nlpcli.records.json_values import encode_lines as encode_lines
lazy from nlpcli.records.kernels.scanning import exceeds_depth

ARRAY_HINT = "a JSON array; get one record a line with: jq -c '.[]'"
TOO_DEEP = f"nested too deeply, over the limit of {MAX_NESTING:,} levels"

_decode_record = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def read_jsonl(options: ReadOptions, blocks: Iterable[Block]) -> Iterator[RecordBlock]:
    """Split `blocks` of the input `options` into lines."""
    return split_by_line(options, blocks, parse_lines)


def read_spool(spool: IO[bytes]) -> Iterator[list[Record]]:
    """Yield lists of the records in the temporary file `spool`, from its start."""
    spool.seek(0)
    while lines := spool.readlines(2**20):
        yield list(map(_decode_record, lines))


def is_too_deep(json: bytes) -> bool:
    """Return whether the nesting of `json` exceeds MAX_NESTING."""
    return len(json) > 2 * MAX_NESTING and exceeds_depth(json, MAX_NESTING)


def parse_lines(lines: list[bytes], line_numbers: Sequence[int] = ()) -> list[Record]:
    """Return the record on each of `lines`. `line_numbers` is unused, but every Parser receives it."""
    if not all(map(bytes.isascii, lines)):
        # Raw values are not checked by the decoder.
        for line in lines:
            decode_utf8(line)
    if max(map(len, lines), default=0) > 2 * MAX_NESTING and any(map(is_too_deep, lines)):
        raise DataError(f"the JSON is {TOO_DEEP}; flatten it, or pass `skip_bad`")
    try:
        return list(map(_decode_record, lines))
    except msgspec.DecodeError as error:
        return _handle_decode_error(lines, error)


def _handle_decode_error(lines: list[bytes], error: msgspec.DecodeError) -> list[Record]:
    line = lines[0].strip()
    if len(lines) == 1 and line.startswith(b"\xef\xbb\xbf"):
        # Concatenated files each start with a BOM.
        return parse_lines([line[3:]])
    if line.startswith(b"["):
        raise DataError(ARRAY_HINT)
    if line == b"{":
        raise DataError("indented JSON; get one record a line with: jq -c .")
    offset = re.search(r"\(byte (\d+)\)", str(error))
    if offset and (constant := re.match(rb"NaN|Infinity", lines[0][int(offset[1]) :])):
        raise DataError(
            f"{constant[0].decode()} is not valid JSON; replace it with null "
            "(Python's json.dumps rejects it with allow_nan=False), or pass `skip_bad`"
        )
    if "surrogate" in str(error) or rb"\ud8" in line.lower():
        raise DataError(f"not valid JSON ({error}); look for half of a surrogate pair, such as \\ud83d")
    if line.startswith(b'{"') and "truncated" in str(error):
        raise DataError("the JSON is truncated; check that the command that wrote it was not killed")
    raise DataError(f'not a JSON object ({error}); for plain text, pass `format="text"`')
