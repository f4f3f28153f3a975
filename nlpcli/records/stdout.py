"""Keeps a pipe on stdout in the middle of a line while more output is due.

`sh` has no pipefail, and a process that gets SIGKILL cannot report it. A reader refuses a truncated line of
JSON, so the next command fails instead of treating a prefix of the records as all of them.
"""

import io
import os
import stat
import sys
from collections.abc import Buffer, Callable, Iterable
from contextlib import suppress
from typing import BinaryIO, cast

JSON_START = b"{"

# JSONL without a final line feed is valid, so the closing brace is withheld too.
_TAIL_SIZE = len(b"}\n")
# After a batch of this size the input is a bulk stream, whose short gaps are not pauses.
_BULK_BYTES = 2**16
_BULK_PAUSE_SECONDS = 0.5


def is_pipe(descriptor: int) -> bool:
    """Return whether `descriptor` is an open pipe or FIFO."""
    with suppress(OSError):
        return stat.S_ISFIFO(os.fstat(descriptor).st_mode)
    return False


class _Stdout(io.BufferedIOBase):
    def __init__(self) -> None:
        self._tail = b""
        self._pause_seconds = 0.0
        self._sent_prefix = b""

    def get_stream(self) -> BinaryIO:
        """Return the binary stream that continues what was written so far."""
        return cast(BinaryIO, self) if self._sent_prefix else sys.stdout.buffer

    def start_json(self) -> None:
        """Send the opening brace of the first line now, to tell a pipe's reader that output will follow."""
        if is_pipe(1):
            os.write(1, JSON_START)
            self._sent_prefix = JSON_START

    def write(self, data: Buffer) -> int:
        content = bytes(data)
        if content:
            prefix, self._sent_prefix = self._sent_prefix, b""
            sys.stdout.buffer.write(content.removeprefix(prefix))
        return len(content)

    def write_batches(self, batches: Iterable[bytes]) -> None:
        """Write `batches` of JSONL. The last bytes of each wait for the next, or for a pause in the input."""
        try:
            for lines in filter(None, batches):
                self._write_batch(lines)
        finally:
            self._release_tail()

    def _write_batch(self, lines: bytes) -> None:
        tail, self._tail = self._tail, b""
        # One write: after a write of the tail alone, the process could block at the end of a line.
        self.get_stream().write(tail + memoryview(lines)[:-_TAIL_SIZE])
        sys.stdout.buffer.flush()
        self._tail = lines[-_TAIL_SIZE:]
        self._pause_seconds = _BULK_PAUSE_SECONDS if len(lines) >= _BULK_BYTES else 0

    def _release_tail(self) -> None:
        if self._tail:
            tail, self._tail = self._tail, b""
            sys.stdout.buffer.write(tail)
            sys.stdout.buffer.flush()

    def release_if_idle(self, wait_for_input: Callable[[float], bool]) -> None:
        """Complete the last record, unless `wait_for_input(timeout)` reports that more input has arrived."""
        if self._tail and not wait_for_input(self._pause_seconds):
            self._release_tail()


STDOUT = _Stdout()
