"""The names of the files in an output directory, and the completion markers that a rerun checks."""

import fcntl
import hashlib
import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from nlpcli.errors import UsageError, format_list, warn
from nlpcli.records.fingerprints import Fingerprint
from nlpcli.records.inputs import COMPRESSED_SUFFIXES, format_path
from nlpcli.records.outputs import copy_permissions, is_stream, open_output
from nlpcli.records.source import InputFile, Source

# A command that reads the directory skips dotfiles.
_STATE_DIRECTORY = ".nlpcli"


class Marker(msgspec.Struct, frozen=True):
    """The origin of the file `output`, a path within the output directory."""

    output: str
    input: str
    """The input's path, relative to the output directory, so that both can move together."""
    digest: str = ""
    """Covers the settings, and the input's name, size and times."""
    output_status: tuple[int, int] | None = None


class Shard(msgspec.Struct, frozen=True):
    """An input `file` of `size` bytes, and the `path` of its output."""

    file: InputFile
    size: int
    path: str
    marker: Marker


class OutputDirectory:
    """The directory `path`, which holds an output for each input file."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._real_path = Path(path).resolve()
        self._state_path = self._real_path / _STATE_DIRECTORY
        self._markers: dict[str, Marker] = {}
        for marker_path in self._state_path.glob("[!.]*.json"):
            with suppress(msgspec.DecodeError):
                marker = msgspec.json.decode(marker_path.read_bytes(), type=Marker)
                self._markers[marker.output] = marker

    def plan_shards(self, source: Source, extension: str, fingerprint: Fingerprint) -> list[Shard]:
        """Return a shard for each file of `source`, whose output has `extension` and `fingerprint`.

        Raises UsageError if an output would replace a file other than an earlier output of the same input.
        """
        for path in source.paths:
            if self._real_path.is_relative_to(os.path.realpath(path)) and os.path.isdir(path):
                raise UsageError(f"`output_dir` is within the input {path}; choose a directory outside it")
        files = list(source.iterate_files())
        if source.items is not None or any(file.path == "-" or is_stream(file.path) for file in files):
            raise UsageError("`output_dir` has an output for each input file; name files, not stdin or texts")
        input_paths = [*fingerprint.side_files, *(file.path for file in files)]
        inputs = {_get_inode(path): path for path in input_paths}
        shards = []
        for file, stem in zip(files, _choose_stems(files), strict=True):
            status = os.stat(file.path)
            state = (
                fingerprint.digest,
                file.name,
                file.label,
                status.st_size,
                status.st_mtime_ns,
                status.st_ctime_ns,
            )
            marker = Marker(
                format_path(stem + extension),
                format_path(os.path.relpath(os.path.realpath(file.path), self._real_path)),
                hashlib.sha256(repr(state).encode()).hexdigest(),
            )
            shards.append(Shard(file, status.st_size, os.path.join(self.path, marker.output), marker))
            self._check_overwrite(shards[-1], inputs)
        self._warn_of_duplicates(shards)
        return shards

    def _check_overwrite(self, shard: Shard, inputs: dict[tuple[int, int], str]) -> None:
        if not os.path.exists(shard.path):
            return
        if input_path := inputs.get(_get_inode(shard.path)):
            raise UsageError(
                f"{shard.path} would overwrite the input {input_path}; choose another `output_dir`"
            )
        marker = self._markers.get(shard.marker.output)
        if marker is None or marker.input != shard.marker.input:
            raise UsageError(
                f"{shard.path} exists, and is not an earlier output of {shard.file.name}; "
                "remove it, or choose another `output_dir`"
            )

    def _warn_of_duplicates(self, shards: Sequence[Shard]) -> None:
        inputs, outputs = {shard.marker.input for shard in shards}, {shard.marker.output for shard in shards}
        duplicates = sorted(
            output
            for output, marker in self._markers.items()
            if marker.input in inputs and output not in outputs and (self._real_path / output).exists()
        )
        if duplicates:
            warn(f"{self.path} also has earlier outputs of the same inputs: {format_list(duplicates)}")

    def is_complete(self, shard: Shard) -> bool:
        """Return whether an earlier run wrote the output of `shard`, and nothing has changed since."""
        return os.path.isfile(shard.path) and self._markers.get(shard.marker.output) == _stamp_marker(
            shard, shard.path
        )

    @contextmanager
    def create_staging_directory(self) -> Iterator[str]:
        """Yield a temporary directory for this run's incomplete outputs. Those of killed runs are removed."""
        self._state_path.mkdir(parents=True, exist_ok=True)
        for staging_path in self._state_path.glob("*.staging"):
            # The lock of a concurrent run, on other inputs, is held.
            with suppress(BlockingIOError), _lock_staging_directory(staging_path):
                pass
        staging_path = self._state_path / f"{os.urandom(8).hex()}.staging"
        with _lock_staging_directory(staging_path):
            staging_path.mkdir()
            yield str(staging_path)

    def commit_output(self, shard: Shard, staged_path: str) -> None:
        """Move the complete file `staged_path` to the path of `shard`, and record its marker."""
        os.makedirs(os.path.dirname(shard.path), exist_ok=True)
        if os.path.exists(shard.path):
            copy_permissions(shard.path, staged_path)
            os.utime(staged_path)
        marker = _stamp_marker(shard, staged_path)
        # The marker comes first: until the rename it does not match the output, which is then recomputed.
        marker_name = hashlib.sha256(marker.output.encode()).hexdigest()[:32]
        with open_output(str(self._state_path / f"{marker_name}.json")) as stream:
            stream.write(msgspec.json.encode(marker))
        os.replace(staged_path, shard.path)


@contextmanager
def _lock_staging_directory(path: Path) -> Iterator[None]:
    """Lock the directory `path` or raise BlockingIOError, and remove it at the end of the block."""
    lock_path = path.with_suffix(".lock")
    with lock_path.open("wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        try:
            yield
        finally:
            shutil.rmtree(path, ignore_errors=True)
            if not path.exists():
                lock_path.unlink(missing_ok=True)


def _stamp_marker(shard: Shard, path: str) -> Marker:
    status = os.stat(path)
    return msgspec.structs.replace(shard.marker, output_status=(status.st_size, status.st_mtime_ns))


def _get_inode(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _choose_stems(files: Sequence[InputFile]) -> list[str]:
    """Return a distinct relative path, without an extension, for the output of each of `files`.

    Files whose stems collide keep their directories below their common parent, and then their extensions.
    """
    paths = [os.path.abspath(file.path) for file in files]
    stems = [os.path.join(file.label or "", _remove_extension(os.path.basename(file.path))) for file in files]
    for indices in _find_collisions(stems):
        parent = os.path.commonpath([os.path.dirname(paths[index]) for index in indices])
        if len({os.path.dirname(paths[index]) for index in indices}) > 1:
            for index in indices:
                stems[index] = _remove_extension(os.path.relpath(paths[index], parent))
    for indices in _find_collisions(stems):
        for index in indices:
            stems[index] = os.path.join(os.path.dirname(stems[index]), os.path.basename(paths[index]))
    # A hidden output would be skipped by a command that reads the directory.
    stems = ["/".join(name.lstrip(".") or "_" for name in stem.split("/")) for stem in stems]
    for first, second, *_ in _find_collisions(stems):
        raise UsageError(
            f"{files[first].name} and {files[second].name} would have the same output; "
            "name each file once, or rename one"
        )
    return stems


def _find_collisions(stems: Sequence[str]) -> list[list[int]]:
    groups = defaultdict(list)
    for index, stem in enumerate(stems):
        groups[format_path(stem).casefold()].append(index)  # Some file systems ignore case.
    return [indices for indices in groups.values() if len(indices) > 1]


def _remove_extension(path: str) -> str:
    """Remove the compression suffix and extension of `path`. A number, as in `part.001`, is not one."""
    stem, extension = os.path.splitext(path)
    if extension in COMPRESSED_SUFFIXES:
        path = stem
        stem, extension = os.path.splitext(path)
    return stem if extension[1:].isalpha() else path
