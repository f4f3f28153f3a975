"""Opens files and stdin, and reads them in blocks of whole lines."""

import codecs
import os
import select
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from io import BufferedReader
from typing import BinaryIO, cast

import msgspec
lazy from xopen import xopen

from nlpcli.errors import DataError, NlpcliError
from nlpcli.records.kernels.scanning import count_lines
from nlpcli.records.stdout import STDOUT
lazy from nlpcli.temporary_files import create_temporary_file

MAX_RECORD_BYTES = 256 * 2**20
FAILURE_FIELD = "nlpcli_error"
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
SIDE_FILES: dict[str, str] = {}
"""The text of the files that options or models refer to, by checksum. Workers receive them too."""

_FAILURE_START = b'{"%s"' % FAILURE_FIELD.encode()
# xopen trusts the file name, and does not know the skippable frame that starts the output of pzstd.
_COMPRESSION_MAGIC = {
    "gz": (b"\x1f\x8b",),
    "xz": (b"\xfd7zXZ",),
    "bz2": tuple(b"BZh%d%b" % (level, block) for level in range(1, 10) for block in (b"1AY", b"\x17rE")),
    "zst": (b"\x28\xb5\x2f\xfd", *(b"%c\x2a\x4d\x18" % byte for byte in range(0x50, 0x60))),
}
_UNSUPPORTED_FORMATS = (
    (b"PK\x03\x04", ".xlsx", 'a zip archive or a workbook; unzip it, or pass `format="xlsx"`'),
    (b"\xd0\xcf\x11\xe0", (), "a binary Office file; save it as xlsx, CSV or plain text"),
    (b"PAR1\x15", ".parquet", 'Parquet is not text; read it as records, with `format="parquet"`'),
)
_UTF16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_PAUSE_SECONDS = 0.02
_MAX_BUFFERING_SECONDS = 0.2


class UpstreamFailure(NlpcliError):
    """The command that wrote this input failed. `skip_bad` does not skip this error."""


class Block(msgspec.Struct, frozen=True):
    """Whole lines of UTF-8, each ended by LF. An empty block marks a pause in the input."""

    first_line: int
    data: bytes

    def split_lines(self) -> list[bytes]:
        """Return the lines without their LF."""
        return self.data.split(b"\n")[:-1]


class FileBlock(Block, frozen=True):
    """A whole input in a binary format, as the seekable `file`."""

    file: BinaryIO


class Input:
    """The file or pipe `file`, decompressed. `name` identifies it in records and messages."""

    def __init__(self, name: str, file: BufferedReader) -> None:
        self.name = name
        self.file = file
        start = file.peek(8)
        format = next((name for name, magic in _COMPRESSION_MAGIC.items() if start.startswith(magic)), None)
        self.compressed = format is not None
        self._stream = file
        self._buffer = b""
        if format:
            self._stream = cast(BufferedReader, xopen(file, "rb", threads=0, format=format))

    def read(self, size: int = 2**20) -> bytes:
        """Return up to `size` available bytes, or none at the end of the input."""
        if self._buffer:
            data, self._buffer = self._buffer[:size], self._buffer[size:]
            return data
        try:
            return self._stream.read1(size)
        except Exception as error:  # Each compression library has exceptions of its own.
            if not self.compressed:
                raise
            raise DataError(f"{self.name}: the compressed data is truncated or corrupt ({error})") from None

    def read_all(self) -> bytes:
        """Return all remaining bytes."""
        return b"".join(iter(self.read, b""))

    def read_whole_file(self) -> Iterator[FileBlock]:
        """Yield the input as one seekable file. An upstream failure is raised."""
        if (head := self.peek_head().lstrip()).startswith(_FAILURE_START):
            raise UpstreamFailure(_parse_upstream_message(head.partition(b"\n")[0]))
        if not self.compressed and self.file.seekable() and self.file.tell() == len(self._buffer):
            self.file.seek(0)
            yield FileBlock(1, b"", self.file)
            return
        with create_temporary_file() as copy:
            copy.writelines(iter(self.read, b""))
            copy.seek(0)
            yield FileBlock(1, b"", copy)

    def peek_head(self) -> bytes:
        """Return the input at least to the end of its first nonblank line, without consuming it."""
        head = b""
        while b"\n" not in head.lstrip() and len(head) < 2**24 and (data := self.read(max(2**16, len(head)))):
            head += data
        self._buffer = head + self._buffer
        return head

    def is_ready(self, timeout: float = 0) -> bool:
        """Return whether data is available within `timeout` seconds."""
        return bool(self._buffer or select.select([self.file], [], [], timeout)[0])

    def read_blocks(
        self, size: int = 2**20, encoding: str | None = None, keep_line_ends: bool = False
    ) -> Iterator[Block]:
        """Yield blocks of about `size` bytes, transcoded from `encoding`. An upstream failure is raised.

        Line ends become LF unless `keep_line_ends` is set.
        """
        chunks = self._read_whole_lines(size, encoding, keep_line_ends)
        return create_blocks(chunks, keep_line_ends=keep_line_ends)

    def _read_whole_lines(self, size: int, encoding: str | None, keep_line_ends: bool) -> Iterator[bytes]:
        self._reject_binary(encoding)
        partial_line: list[bytes] = []
        partial_size = 0
        has_line_feed = False
        chunks = self._read_available(size)
        for data in self._transcode_chunks(chunks, encoding) if encoding else chunks:
            end = data.rfind(b"\n") + 1
            if end:
                yield b"".join([*partial_line, memoryview(data)[:end]])
                partial_line, partial_size, has_line_feed = [], 0, True
            elif not data:
                yield b""
            partial_line.append(data[end:])
            partial_size += len(data) - end
            if partial_size > MAX_RECORD_BYTES:
                raise create_size_error(self.name)
        if partial_size:
            last_line = b"".join(partial_line)
            # A file without any LF has the CR line ends of classic Mac OS.
            if not (has_line_feed or keep_line_ends):
                last_line = last_line.replace(b"\r", b"\n").removesuffix(b"\n")
            yield last_line + b"\n"

    def _read_available(self, size: int) -> Iterator[bytes]:
        """Yield chunks of up to `size` bytes, and an empty one before blocking for more."""
        buffered: list[bytes] = []
        buffered_size = 0
        while data := self.read(size - buffered_size):
            if not buffered:
                deadline = time.monotonic() + _MAX_BUFFERING_SECONDS
            buffered.append(data)
            buffered_size += len(data)
            is_paused = not self.is_ready(_PAUSE_SECONDS)
            if is_paused or buffered_size >= size or time.monotonic() > deadline:
                yield b"".join(buffered)
                buffered, buffered_size = [], 0
            if is_paused and not self.is_ready():
                yield b""
                STDOUT.release_if_idle(self.is_ready)
        if buffered:
            yield b"".join(buffered)

    def _reject_binary(self, encoding: str | None) -> None:
        start = self.peek_head()[:256]
        for magic, extension, message in _UNSUPPORTED_FORMATS:
            if start.startswith(magic) or self.name.lower().endswith(extension):
                raise DataError(f"{self.name}:1: {message}")
        first_line = start.lstrip().partition(b"\n")[0]
        has_utf16_bom = start.startswith(_UTF16_BOMS)
        if not encoding and (has_utf16_bom or first_line.count(0) > len(first_line) / 4):
            raise DataError(f'{self.name}:1: not UTF-8 text; if it is UTF-16, pass `encoding="utf-16"`')

    def _transcode_chunks(self, chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder(encoding)()
        line = 1
        try:
            for data in chunks:
                text = decoder.decode(data)
                line += text.count("\n")
                yield text.encode()
            decoder.decode(b"", final=True)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].decode(encoding, "replace").count("\n")
            raise DataError(f"{self.name}:{line}: not valid {encoding}; check `encoding`") from None


def create_blocks(
    chunks: Iterable[bytes], first_line: int = 1, keep_line_ends: bool = False
) -> Iterator[Block]:
    """Yield a Block for each of `chunks` of whole lines, numbered from `first_line`.

    CRLF becomes LF unless `keep_line_ends` is set. An upstream failure is raised.
    """
    line = first_line
    for data in chunks:
        if line == 1:
            data = data.removeprefix(codecs.BOM_UTF8)
        if not keep_line_ends and b"\r" in data:
            data = data.replace(b"\r\n", b"\n")
        count, failure_offset = count_lines(data, _FAILURE_START)
        if failure_offset >= 0:
            yield Block(line, data[:failure_offset])
            raise UpstreamFailure(_parse_upstream_message(data[failure_offset:].partition(b"\n")[0]))
        yield Block(line, data)
        line += count


def create_size_error(location: str) -> DataError:
    """Return the error for a record at `location` that exceeds MAX_RECORD_BYTES."""
    return DataError(
        f"{location}: a record is larger than the limit of {MAX_RECORD_BYTES >> 20} MB; split it"
    )


def _parse_upstream_message(line: bytes) -> str:
    try:
        message = str(msgspec.json.decode(line)[FAILURE_FIELD])
    except msgspec.DecodeError, UnicodeError:
        message = "no reason given"
    marker = "an earlier command failed: "
    return marker + message.rpartition(marker)[2]


@cache
def _get_stdin_input(file: BufferedReader) -> Input:
    # One object, so that bytes buffered while probing for a model remain available to the record reader.
    return Input("<stdin>", file)


@contextmanager
def open_input(path: str | os.PathLike[str], name: str | None = None) -> Iterator[Input]:
    """Open the file `path`, or stdin for `-`. `name` replaces the path in records and messages."""
    if path == "-":
        if sys.stdin is None:
            raise DataError("stdin is closed; name an input file")
        yield _get_stdin_input(cast(BufferedReader, sys.stdin.buffer))
    else:
        with open(path, "rb") as file:
            yield Input(name or format_path(path), file)


def format_path(path: str | os.PathLike[str]) -> str:
    """Return `path` as valid Unicode, for records and messages."""
    return os.fsencode(path).decode(errors="replace")


def decode_utf8(data: bytes) -> str:
    """Return `data` as text, or raise DataError."""
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        byte = data[error.start]
        raise DataError(f"byte 0x{byte:02x} is not UTF-8; name the encoding with `encoding`") from None


def enumerate_lines(stream: Input) -> Iterator[tuple[int, str]]:
    """Yield the number and the text of each line of `stream`, a side file such as a grammar."""
    # A side file has no `encoding` parameter.
    is_utf16 = stream.peek_head().startswith(_UTF16_BOMS)
    for block in stream.read_blocks(encoding="utf-16" if is_utf16 else None):
        for line_number, line in enumerate(block.split_lines(), block.first_line):
            try:
                text = line.decode()
            except UnicodeDecodeError:
                raise DataError(f"{stream.name}:{line_number}: not UTF-8; save the file as UTF-8") from None
            yield line_number, text


def read_text(path: str | os.PathLike[str]) -> str:
    """Return the text of the side file `path`."""
    with open_input(path) as stream:
        return "".join(line + "\n" for _, line in enumerate_lines(stream))
