"""Digests the settings that determine a filter's output, so that a rerun can detect a change."""

import hashlib
import os
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

import msgspec

from nlpcli import __version__
from nlpcli.records.outputs import is_stream
from nlpcli.records.source import Source

# These select the input, the destination or the processes, and do not change a file's output.
_IGNORED_PARAMETERS = ("data", "files", "output_dir", "source", "jobs", "cluster")
# The value of any other parameter, such as `field="text"`, matches a directory only by coincidence.
_DIRECTORY_PARAMETERS = ("model", "tokenizer", "among")
_COMMIT_READER = "nlpcli.transformer.hub:read_cached_commit"


class Fingerprint:
    """The `digest` of `settings`, which covers the models and the files that they refer to."""

    def __init__(self, *settings: object) -> None:
        self.side_files: list[str] = []
        self.digest = hashlib.sha256(
            repr((__version__, self._describe_value("", settings))).encode()
        ).hexdigest()

    def _describe_value(self, name: str, value: Any) -> object:
        if isinstance(value, msgspec.Struct) and not hasattr(value, "compute_digest"):
            value = msgspec.structs.asdict(value)
        match value:
            case None | int() | float():
                return value
            case str() | os.PathLike():
                return os.fspath(value), self._describe_path(name, os.fspath(value))
            case Mapping():
                keys = sorted(value, key=str)
                return [
                    (key, self._describe_value(key, value[key]))
                    for key in keys
                    if name or key not in _IGNORED_PARAMETERS
                ]
            case list() | tuple():
                return [self._describe_value(name, item) for item in value]
        # An object that cannot be compared, such as an iterator, never matches an earlier run.
        return value.compute_digest() if hasattr(value, "compute_digest") else os.urandom(16)

    def _describe_path(self, name: str, path: str) -> object:
        if os.path.isdir(path):
            files = Source([path]).iterate_files() if name in _DIRECTORY_PARAMETERS else ()
            return [(file.name, self._describe_path(name, file.path)) for file in files]
        if (path == "-" and name != "delimiter") or is_stream(path):
            return os.urandom(16)
        if not os.path.isfile(path):
            # The hub is in a higher layer, and is imported only for a name that may refer to it.
            return resolve_name(_COMMIT_READER)(path) if name in _DIRECTORY_PARAMETERS else None
        self.side_files.append(path)
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
