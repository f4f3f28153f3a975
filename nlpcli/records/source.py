"""The origin of records (files, directories, stdin or memory), with the options for reading them."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, ClassVar

import msgspec

from nlpcli.errors import ArgumentTypeError, DataError, UsageError, format_list
from nlpcli.execution import runner
from nlpcli.records.batch import Batch, Record
from nlpcli.records.chunks import Chunk, ReadOptions, RecordBlock, merge_blocks
from nlpcli.records.formats import detection
from nlpcli.records.inputs import COMPRESSED_SUFFIXES, Block, Input, format_path, open_input
from nlpcli.records.processing import process_chunk
lazy from nlpcli.records.input_splits import map_on_cluster
lazy from nlpcli.records.memory import read_items


class InputFile(msgspec.Struct, frozen=True):
    """One file, or stdin."""

    path: str
    name: str
    """The name in records and messages."""
    label: str | None
    """Its subdirectory, if it is in an input directory."""


class Source(msgspec.Struct, frozen=True):
    """Input `paths` and the options for reading them. `-`, or no path at all, is stdin."""

    paths: Sequence[str] = ()
    format: str | None = None
    encoding: str | None = None
    unit: str | None = None
    tagset: str | None = None
    columns: tuple[str, ...] = ()
    keep_blank: bool = False
    skip_bad: bool = False
    jobs: int = 1
    cluster: str | None = None
    """The address of a dask scheduler, whose workers then replace `jobs`."""
    batch_bytes: int = 2**20
    """Slow filters use less, which balances the workers and lowers the latency."""
    requested_fields: tuple[str, ...] = ()
    """The fields that options name, which a CSV header may have in another letter case."""
    require_tags: bool = False
    """Whether a CoNLL-U sentence whose tag column is all `_` is an error, rather than untagged."""
    keep_conllu: bool = False
    """Whether a CoNLL-U sentence keeps its lines, in the field `conllu`."""
    echo_blank: bool = False
    """Whether a blank line of text becomes a placeholder, which is written as a blank line."""
    input_split: Callable[[Source], Iterable[Chunk]] | None = None
    """Reads one task's part of the input, which `map` then processes instead of `paths`."""
    delimiter: str | None = None
    """The cell separator of CSV or TSV. None takes the header's."""
    header_row: int | None = None
    """The 1-based line number of the CSV or TSV header; 0 means that there is no header."""
    items: Iterable[Any] | None = None
    """Strings or dicts in memory, which are read instead of `paths`."""
    sheet: str | None = None
    """The name of a workbook's worksheet, or its number from 1."""
    is_divisible: ClassVar[bool] = True
    """Whether each file can be read without the others."""

    def __post_init__(self) -> None:
        paths = [self.paths] if isinstance(self.paths, str | os.PathLike) else self.paths
        try:
            msgspec.structs.force_setattr(self, "paths", tuple(map(os.fspath, paths)))
        except TypeError:
            raise ArgumentTypeError(
                "`paths` must be a path or a list of paths; pass records as `items`"
            ) from None

    def replace(self, **changes: object) -> Source:
        """Return a copy with `changes` to its fields."""
        return msgspec.structs.replace(self, **changes)

    @property
    def reads_stdin(self) -> bool:
        """Whether stdin is among the inputs."""
        return self.items is None and (not self.paths or "-" in self.paths)

    @property
    def may_read_conllu(self) -> bool:
        """Whether some input may be CoNLL-U, which is never detected by its content."""
        if self.format is not None:
            return self.format == "conllu"
        return any(
            detection.get_format_by_extension(path) == "conllu" or os.path.isdir(path) for path in self.paths
        )

    def map[Result](self, function: Callable[[Batch], Result]) -> Iterator[Result]:
        """Return an iterator over the pure `function` of each batch of the input, in order.

        It may run in a local or remote worker, and again on the halves of a batch that raises DataError.
        """
        process = partial(process_chunk, function, self.skip_bad)
        if self.cluster:
            outcomes = map_on_cluster(process, self)
        else:
            chunks = (
                self.input_split(self)
                if self.input_split
                else merge_blocks(self.read_all_blocks(), self.batch_bytes)
            )
            outcomes = runner.map_ordered(process, (chunk or None for chunk in chunks), self.jobs)
        return runner.report_outcomes(outcomes, self.get_size())

    def records(self) -> Iterator[Record]:
        """Yield the records as plain Python values."""
        for records in self.replace(jobs=1, cluster=None).map(Batch.records):
            yield from records

    def get_size(self) -> int | None:
        """Return the input's size in bytes, or None unless it consists of uncompressed regular files."""
        is_regular = [os.path.isfile(path) and not path.endswith(COMPRESSED_SUFFIXES) for path in self.paths]
        return sum(map(os.path.getsize, self.paths)) if is_regular and all(is_regular) else None

    def iterate_files(self) -> Iterator[InputFile]:
        """Yield the input files, with directories expanded."""
        for path in self.paths:
            if path != "-":
                os.stat(path)  # A missing file is reported before any other is processed.
        for path in self.paths or ["-"]:
            is_directory = path != "-" and os.path.isdir(path)
            if is_directory and self._get_format_options():
                formats = {
                    self.format or detection.get_format_by_extension(file) or "text"
                    for file, _ in _walk_directory(path)
                }
                self._check_options(formats or {"text"}, format_path(path))
            for file, label in _walk_directory(path) if is_directory else [(path, None)]:
                needs_absolute_path = self.cluster and file != "-"
                yield InputFile(
                    os.path.join(os.getcwd(), file) if needs_absolute_path else file, format_path(file), label
                )

    def read_all_blocks(self) -> Iterator[RecordBlock]:
        """Return an iterator over the unparsed records of the whole input."""
        if self.items is not None:
            return read_items(self.items, self.batch_bytes)
        return chain.from_iterable(map(self.read_file, self.iterate_files()))

    def read_file(self, file: InputFile) -> Iterator[RecordBlock]:
        """Yield the unparsed records of `file`."""
        with open_input(file.path, file.name) as stream:
            try:
                format, options, blocks = self.prepare_input(file, stream)
                record_blocks = self.split_blocks(format, options, blocks)
                # The reader of a binary format opens the file for its first block.
                first_blocks = list(islice(record_blocks, int(bool(detection.FORMATS[format].magic))))
            except DataError as error:
                if file.label is None:
                    raise
                yield _create_error_block(stream.name, error)
                return
            yield from chain(first_blocks, record_blocks)

    def split_blocks(
        self, format: str, options: ReadOptions, blocks: Iterator[Block]
    ) -> Iterator[RecordBlock]:
        """Split `blocks` into unparsed records, with the reader of `format` and its `options`."""
        return detection.read_format(format, options, blocks)

    def get_format(self, file: InputFile, stream: Input) -> str | None:
        """Return the format of `file`, open as `stream`, by `format`, its extension or its magic bytes."""
        format = self.format or detection.get_format_by_extension(file.path)
        return format or detection.get_format_by_magic(stream.peek_head())

    def prepare_input(self, file: InputFile, stream: Input) -> tuple[str, ReadOptions, Iterator[Block]]:
        """Return the format, the read options and the blocks of `file`, which is open as `stream`."""
        format = self.get_format(file, stream)
        blocks: Iterator[Block]
        if format and detection.FORMATS[format].magic:
            if self.encoding and file.label is None:
                raise UsageError(f"`encoding` is for text formats, but {stream.name} is {format}; omit it")
            blocks = stream.read_whole_file()
        else:
            keep_line_ends = format is not None and detection.FORMATS[format].keep_line_ends
            blocks = stream.read_blocks(self.batch_bytes, self.encoding, keep_line_ends)
        if format is None:
            format, blocks = detection.detect_format(stream.name, blocks)
        if file.label is None:
            self._check_options({format}, stream.name)
        unit = "line" if file.label is None else "file"
        return format, self._create_read_options(stream.name, file.path != "-", file.label, unit), blocks

    def _get_format_options(self) -> list[str]:
        """Return the names of the format-specific parameters that are set."""
        is_set = {
            "unit": self.unit not in (None, "line"),
            "keep_blank": self.keep_blank,
            "columns": bool(self.columns),
            "delimiter": self.delimiter is not None,
            "header_row": self.header_row is not None,
            "sheet": self.sheet is not None,
        }
        return [name for name in is_set if is_set[name]]

    def _check_options(self, formats: set[str], name: str) -> None:
        """Raise UsageError if a parameter is set that none of `formats`, those of the input `name`, uses."""
        for option in self._get_format_options():
            accepted = [key for key, format in detection.FORMATS.items() if option in format.options]
            if formats.isdisjoint(accepted):
                raise UsageError(
                    f"`{option}` is for {format_list(accepted)}, but {name} is read as "
                    f'{format_list(sorted(formats))}; pass `format="{accepted[0]}"`, or omit it'
                )
        if self.keep_blank and self.unit == "paragraph":
            raise UsageError(
                '`keep_blank` cannot be combined with `unit="paragraph"`, where a blank line ends a record'
            )

    def _create_read_options(self, name: str, is_named: bool, label: str | None, unit: str) -> ReadOptions:
        return ReadOptions(
            name,
            is_named,
            label,
            self.unit or unit,
            self.keep_blank,
            self.echo_blank,
            self.tagset or "xpos",
            self.require_tags,
            self.keep_conllu,
            self.columns,
            self.requested_fields,
            delimiter=self.delimiter,
            header_row=self.header_row,
            sheet=self.sheet,
            batch_bytes=self.batch_bytes,
        )


def _create_error_block(name: str, error: DataError) -> RecordBlock:
    """Return a file that is not text, such as an image in a directory, as one bad record for `skip_bad`."""
    return RecordBlock(name, [str(error).removeprefix(name).partition(": ")[2]], [1], _raise_error, 1)


def _raise_error(messages: list[str], line_numbers: Sequence[int]) -> list[Record]:
    raise DataError(messages[0])


def _walk_directory(
    directory: str, parents: tuple[str, ...] = (), ancestors: tuple[str, ...] = ()
) -> Iterator[tuple[str, str]]:
    """Yield the path and subdirectory of each file under `directory`, sorted by name, except dotfiles."""
    real_path = os.path.realpath(directory)
    if real_path in ancestors:
        return
    for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            name = format_path(entry.name)
            yield from _walk_directory(entry.path, (*parents, name), (*ancestors, real_path))
        else:
            yield entry.path, "/".join(parents)
