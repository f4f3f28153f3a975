"""Opens stdout or a file for writing. A file is replaced atomically."""

import codecs
import errno
import io
import os
import re
import stat
import sys
from collections.abc import Buffer, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, cast
lazy import shutil
lazy from compression import zstd
lazy from pathlib import Path

lazy from xopen import xopen

from nlpcli.records.inputs import COMPRESSED_SUFFIXES
from nlpcli.records.stdout import STDOUT

# Control characters except tab and line feed, and the bidirectional overrides.
_CONTROL_CHARACTER = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
_COLOR_CODE = "\x1b\\[[0-9;]*m"
_DISK_FULL_ERRORS = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)


def escape_control_characters(text: str) -> str:
    """Return `text` with escape sequences for the characters that a terminal would interpret."""
    return re.sub(_CONTROL_CHARACTER, lambda match: f"\\u{ord(match[0]):04x}", text)


class _TerminalWriter(io.BufferedIOBase):
    """Escapes control characters and invalid UTF-8 before writing to `terminal`."""

    def __init__(self, terminal: BinaryIO, allow_color: bool) -> None:
        self._terminal = terminal
        self._decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
        self._allowed = re.compile(f"(\r\n|{_COLOR_CODE})" if allow_color else "(\r\n)")

    def isatty(self) -> bool:
        return True

    def write(self, data: Buffer) -> int:
        content = bytes(data)
        segments = self._allowed.split(self._decoder.decode(content))
        segments[::2] = map(escape_control_characters, segments[::2])
        self._terminal.write("".join(segments).encode())
        self._terminal.flush()
        return len(content)


def is_stream(path: str) -> bool:
    """Return whether `path` is a device or a pipe, which is written to and never replaced."""
    is_descriptor = path.startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
    return is_descriptor or (os.path.exists(path) and not os.path.isfile(path))


def is_stdout(path: str | None) -> bool:
    """Return whether `path` is None, `-`, or a name for stdout such as /dev/stdout."""
    if path is None or path == "-":
        return True
    with suppress(OSError):
        return is_stream(path) and os.path.samestat(os.stat(path), os.fstat(1))
    return False


def is_terminal(path: str | None) -> bool:
    """Return whether `path` is stdout, and stdout is a terminal."""
    return is_stdout(path) and sys.stdout.isatty()


def copy_permissions(source: str, destination: str) -> None:
    """Copy the owner, group, mode and access control list of `source` to `destination`, where permitted."""
    status = os.stat(source)
    for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError):
            os.chown(destination, owner, group)
    shutil.copystat(source, destination)
    if os.stat(destination).st_gid != status.st_gid:
        # The new group gets no more access than it had as "other".
        os.chmod(
            destination, status.st_mode & (~stat.S_IRWXG | (status.st_mode & stat.S_IRWXO) << 3) & 0o7777
        )


@contextmanager
def replace_atomically(path: str) -> Iterator[str]:
    """Yield a temporary path, which replaces `path` unless the block raises an exception."""
    target = os.path.realpath(path)
    directory, name = os.path.split(target)
    temporary_path = os.path.join(directory, f".{os.urandom(4).hex()}.{name[-100:]}")
    try:
        exists = os.path.exists(target)
        os.close(os.open(temporary_path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600 if exists else 0o666))
        if exists:
            copy_permissions(target, temporary_path)
        mode = stat.S_IMODE(os.stat(temporary_path).st_mode)
        os.chmod(temporary_path, mode | stat.S_IWUSR)
        yield temporary_path
        os.chmod(temporary_path, mode)
        os.replace(temporary_path, target)
    except OSError as error:
        if error.filename == temporary_path or (error.filename is None and error.errno in _DISK_FULL_ERRORS):
            error.filename = path
        raise
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary_path)


def _escape_if_terminal(stream: BinaryIO, allow_color: bool) -> BinaryIO:
    return cast(BinaryIO, _TerminalWriter(stream, allow_color)) if stream.isatty() else stream


@contextmanager
def open_output(path: str | None, allow_color: bool = False) -> Iterator[BinaryIO]:
    """Open `path` for writing: a file, compressed if its name says so, or stdout for None and `-`.

    Control characters that would reach a terminal are escaped, except color codes if `allow_color` is set.
    """
    if path is None or is_stdout(path):
        yield _escape_if_terminal(STDOUT.get_stream(), allow_color)
        sys.stdout.buffer.flush()
    elif is_stream(path):
        with open(path, "ab") as stream:
            yield _escape_if_terminal(stream, allow_color)
    elif path.endswith(COMPRESSED_SUFFIXES):
        with replace_atomically(path) as temporary_path:
            with xopen(temporary_path, "wb", threads=0) as compressed:
                yield compressed
            if not os.path.getsize(temporary_path):
                # Without data, Python's zstd writes no frame, and decompressors reject the empty file.
                Path(temporary_path).write_bytes(zstd.compress(b""))
    else:
        with replace_atomically(path) as temporary_path, open(temporary_path, "wb") as file:
            yield file
