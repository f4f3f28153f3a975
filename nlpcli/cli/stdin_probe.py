"""Inspects a stdin that the command may not need, such as that of a `while read` loop."""

import ctypes
import os
import select
import stat
import time
lazy import socket

from nlpcli.errors import warn
from nlpcli.records.stdout import is_pipe

_PEEK_BYTES = 2**16
_PIPE_TIMEOUT_SECONDS = 5


def wait_for_stdin(assumption: str) -> bool:
    """Return whether stdin can be read without blocking, after a bounded wait if it is a pipe.

    The writer of a pipe may be slow, or may never write. On a timeout, `assumption` goes into a warning.
    """
    if os.isatty(0):
        return False
    # The timeout counts from the pipe's creation, so one inherited from a long-lived parent costs no time.
    age = max(0, time.time() - os.fstat(0).st_mtime)
    timeout = max(0, _PIPE_TIMEOUT_SECONDS - age) if is_pipe(0) else 0
    is_ready = bool(select.select([0], [], [], timeout)[0])
    warn(f"stdin is an open pipe without data, so {assumption}", is_pipe(0) and not is_ready)
    return is_ready


def peek_stdin() -> bytes | None:
    """Return the next bytes of a ready stdin without consuming them, or None where that is impossible."""
    mode = os.fstat(0).st_mode
    if stat.S_ISREG(mode):
        return os.pread(0, _PEEK_BYTES, os.lseek(0, 0, os.SEEK_CUR))
    if not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
        return b""
    if stat.S_ISSOCK(mode):
        with socket.socket(fileno=os.dup(0)) as connection:
            return connection.recv(_PEEK_BYTES, socket.MSG_PEEK)
    tee = getattr(ctypes.CDLL(None), "tee", None)
    reader, writer = os.pipe()
    try:
        size = tee(0, writer, ctypes.c_size_t(_PEEK_BYTES), 0) if tee else -1
        return None if size < 0 else os.read(reader, size)
    finally:
        os.close(reader)
        os.close(writer)
