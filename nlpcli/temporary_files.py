"""Anonymous temporary files, which the system deletes however the process ends."""

import io
import os
import tempfile
from collections.abc import Buffer, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from nlpcli.errors import NlpcliError


@contextmanager
def translate_temporary_file_errors() -> Iterator[None]:
    """Convert OSError to an error that names the temporary directory, as opposed to the output's."""
    try:
        yield
    except OSError as error:
        directory = tempfile.tempdir or os.environ.get("TMPDIR", "/tmp")
        problem = f"cannot write a temporary file in {directory}: {error.strerror}"
        raise NlpcliError(f"{problem}; set TMPDIR to another directory") from None


class _TemporaryFile(io.FileIO):
    def write(self, data: Buffer) -> int:
        with translate_temporary_file_errors():
            return super().write(data)


def create_temporary_file() -> BinaryIO:
    """Return an anonymous binary file whose write errors name the temporary directory."""
    with translate_temporary_file_errors(), tempfile.TemporaryFile() as file:
        return io.BufferedRandom(_TemporaryFile(os.dup(file.fileno()), "r+"))
