"""Divides the input among the workers of a cluster, which read it themselves wherever they can."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from importlib.util import find_spec
from itertools import accumulate, chain, groupby, tee
from typing import Any, NamedTuple

from nlpcli.errors import DataError, NlpcliError
from nlpcli.execution.runner import Outcome
from nlpcli.records.chunks import Chunk, ReadOptions, RecordBlock, merge_blocks
from nlpcli.records.formats import detection
from nlpcli.records.inputs import MAX_RECORD_BYTES, SIDE_FILES, create_blocks, create_size_error, open_input
from nlpcli.records.kernels.scanning import count_lines
from nlpcli.records.source import InputFile, Source
lazy from nlpcli.execution.cluster import Cluster, connect_cluster

type InputSplit = Callable[[], Iterable[Chunk]]
"""Returns the chunks of one task, in a worker."""

# A split's results stay in memory until it is complete, and a compressed file expands several times.
_MAX_BATCHES_PER_SPLIT = 16
_MAX_WHOLE_FILE_BYTES = 32 * 2**20
_SPLITS_PER_WORKER = 4
# Opening a file takes about as long as reading this many bytes.
_FILE_OVERHEAD_BYTES = 4096


class ByteRange(NamedTuple):
    """The whole lines from `start` to `end` in `file`, which has `file_size` bytes."""

    file: InputFile
    file_size: int
    start: int
    end: int

    def read_lines(self, size: int) -> Iterator[bytes]:
        """Yield whole lines, about `size` bytes at a time."""
        with _require_shared_file(self.file, self.file_size), open(self.file.path, "rb") as stream:
            stream.seek(self.start)
            while (remaining := self.end - stream.tell()) > 0 and (data := stream.read(min(size, remaining))):
                if not data.endswith(b"\n"):
                    data += stream.readline().removesuffix(b"\n") + b"\n"
                yield data

    def count_lines(self) -> int:
        """Return the number of lines in the range."""
        return sum(count_lines(data)[0] for data in self.read_lines(2**22))


def map_on_cluster[Result](
    function: Callable[[Chunk], Outcome[Result]], source: Source
) -> Generator[Outcome[Result]]:
    """Yield `function` of each chunk of `source`, computed on its cluster."""
    with open_cluster(source, function) as cluster:
        yield from cluster.process_splits(_create_splits(source, cluster))


def open_cluster(source: Source, function: Callable[[Any], Outcome[Any]]) -> AbstractContextManager[Cluster]:
    """Connect to the cluster of `source`, and send the job `function` and the side files to its workers."""
    assert source.cluster
    if not find_spec("distributed"):
        raise NlpcliError('`cluster` needs dask: in the checkout of nlpcli, run pip install ".[cluster]"')
    return connect_cluster(source.cluster, function, partial(_register_side_files, SIDE_FILES))


def _register_side_files(side_files: dict[str, str]) -> None:
    SIDE_FILES.update(side_files)


@contextmanager
def _require_shared_file(file: InputFile, file_size: int) -> Iterator[None]:
    try:
        if os.path.getsize(file.path) != file_size:
            raise OSError(0, "another size")
        yield
    except OSError as error:
        cause = str(error.strerror).lower()
        raise NlpcliError(
            f"{file.name}: a worker cannot read the same file at {file.path} ({cause}); "
            "put it on storage that the workers share, or pipe it in"
        ) from None


def _create_splits(source: Source, cluster: Cluster) -> Iterator[InputSplit | None]:
    """Yield the splits of `source` in order. None marks a pause in the input."""
    if source.items is not None or not source.is_divisible:
        yield from _create_local_splits(source, source.read_all_blocks())
        return
    even_size = (source.get_size() or 2**62) // (_SPLITS_PER_WORKER * max(cluster.count_workers(), 1))
    split_size = min(max(even_size, source.batch_bytes), _MAX_BATCHES_PER_SPLIT * source.batch_bytes)
    max_file_size = min(_MAX_WHOLE_FILE_BYTES, 2 * _MAX_BATCHES_PER_SPLIT * source.batch_bytes)
    # A split includes the read options, but not the paths, of which there may be thousands.
    reader = source.replace(paths=())
    sized_files = ((file, _get_shared_size(file)) for file in source.iterate_files())
    for is_small, files in groupby(sized_files, lambda item: item[1] is not None and item[1] <= split_size):
        if is_small:
            yield from (partial(read_files, reader, group) for group in _group_files(files, split_size))
            continue
        for file, file_size in files:
            if file_size and (line_format := detect_line_format(source, file)):
                for byte_range, first_line in divide_lines(cluster, file, file_size, split_size):
                    yield partial(_read_range, reader, *line_format, byte_range, first_line)
            elif file_size and file_size <= max_file_size:
                yield partial(read_files, reader, [(file, file_size)])
            else:
                yield from _create_local_splits(source, source.read_file(file))


def _create_local_splits(source: Source, blocks: Iterable[RecordBlock]) -> Iterator[InputSplit | None]:
    """Return splits that contain `blocks`, which this process reads."""
    return (partial(list, [chunk]) if chunk else None for chunk in merge_blocks(blocks, source.batch_bytes))


def _get_shared_size(file: InputFile) -> int | None:
    """Return the size of `file`, or None if only this process can read it."""
    is_local = file.path == "-" or os.path.abspath(file.path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    return None if is_local or not os.path.isfile(file.path) else os.path.getsize(file.path)


def _group_files(
    files: Iterable[tuple[InputFile, int | None]], split_size: int
) -> Iterator[list[tuple[InputFile, int]]]:
    group: list[tuple[InputFile, int]] = []
    group_size = 0
    for file, file_size in files:
        group.append((file, file_size or 0))
        group_size += (file_size or 0) + _FILE_OVERHEAD_BYTES
        if group_size >= split_size:
            yield group
            group, group_size = [], 0
    if group:
        yield group


def detect_line_format(source: Source, file: InputFile) -> tuple[str, ReadOptions] | None:
    """Return the format and read options of `file` in `source`, or None unless it splits at any line end."""
    if source.encoding:
        return None
    with open_input(file.path, file.name) as stream:
        if stream.compressed or b"\n" not in stream.peek_head():
            return None
        try:
            format, options, _ = source.prepare_input(file, stream)
        except DataError:
            return None  # Reading the whole file raises it again, in input order.
    return (format, options) if detection.FORMATS[format].is_line_based and options.unit == "line" else None


def divide_lines(
    cluster: Cluster, file: InputFile, file_size: int, split_size: int
) -> Iterator[tuple[ByteRange, int]]:
    """Return ranges of about `split_size` of the `file_size` bytes of `file`, with first line numbers.

    The workers of `cluster` count the lines.
    """
    ranges, counted_ranges = tee(_divide_file(file, file_size, split_size))
    first_lines = accumulate(cluster.map(ByteRange.count_lines, counted_ranges), initial=1)
    return zip(ranges, first_lines, strict=False)


def _divide_file(file: InputFile, file_size: int, split_size: int) -> Iterator[ByteRange]:
    with open(file.path, "rb") as stream:
        start = 0
        while start < file_size:
            stream.seek(start + split_size - 1)
            if len(stream.readline(MAX_RECORD_BYTES + 1)) > MAX_RECORD_BYTES:
                raise create_size_error(file.name)
            yield ByteRange(file, file_size, start, start := min(stream.tell(), file_size))


def read_files(source: Source, files: list[tuple[InputFile, int]]) -> Iterator[Chunk]:
    """Return the chunks of `files`, each with its expected size, read with the options of `source`."""

    def read_file(file: InputFile, file_size: int) -> Iterator[RecordBlock]:
        with _require_shared_file(file, file_size):
            yield from source.read_file(file)

    return merge_blocks(chain.from_iterable(read_file(*item) for item in files), source.batch_bytes)


def read_line_range(byte_range: ByteRange, first_line: int, source: Source) -> Iterator[Chunk]:
    """Return the chunks of `byte_range`, numbered from `first_line`, read with the options of `source`."""
    line_format = detect_line_format(source, byte_range.file)
    if line_format is None:
        raise DataError(f"{byte_range.file.name}: the file changed while it was read; run the command again")
    return _read_range(source, *line_format, byte_range, first_line)


def _read_range(
    source: Source, format: str, options: ReadOptions, byte_range: ByteRange, first_line: int
) -> Iterator[Chunk]:
    blocks = create_blocks(byte_range.read_lines(source.batch_bytes), first_line)
    return merge_blocks(detection.read_format(format, options, blocks), source.batch_bytes)
