"""The destination of records, and their output format."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from itertools import islice
from typing import Any, BinaryIO, Literal

import msgspec

from nlpcli.errors import UsageError
from nlpcli.records.batch import Batch, MixedBatch, Record
from nlpcli.records.formats import jsonl
from nlpcli.records.outputs import is_stdout, is_stream, is_terminal, open_output
from nlpcli.records.source import Source
from nlpcli.records.stdout import STDOUT, is_pipe
from nlpcli.records.stream import RecordIterator, RecordStream
lazy from nlpcli.records.flattening import drop_other_tables, flatten_batch
lazy from nlpcli.records.formats import conll, tabular_writer, text, treebank
lazy from nlpcli.records.formats.extras import require_extra

type Filter = Callable[[Batch], Batch]
type Renderer = Callable[[Batch], list[str]]
"""Returns the text of each record, without its final line feed."""

BINARY_FORMATS = ("parquet", "xlsx")
TABULAR_FORMATS = ("csv", "tsv", "table", *BINARY_FORMATS)
"""Formats for any fields. They are written at the end, when every column is known."""
LINGUISTIC_FORMATS = ("text", "tagged", "conllu", "conll", "trees")
"""Formats for specific fields."""
OUTPUT_FORMATS = ("jsonl", *LINGUISTIC_FORMATS, *TABULAR_FORMATS)
type OutputFormat = Literal[
    "jsonl", "text", "tagged", "conllu", "conll", "trees", "csv", "tsv", "table", "parquet", "xlsx"
]


class Sink(msgspec.Struct, frozen=True):
    """An output path (None is stdout) and its format."""

    path: str | None = None
    format: str = "jsonl"
    prefix: str = ""
    tagset: str | None = None
    columns: tuple[str, ...] = ()
    allow_color: bool = False
    """Whether color codes reach a terminal. The renderer then escapes the user's text."""
    source: Source | None = None
    """The input, whose column types Parquet output keeps."""
    flatten: str | None = None
    """The field whose items become rows or columns, as in `flatten_records`."""

    def __post_init__(self) -> None:
        if self.format in BINARY_FORMATS:
            require_extra(self.format)
        if self.flatten is not None and self.format not in ("jsonl", *TABULAR_FORMATS):
            raise UsageError(f"`flatten` makes a table, which the format {self.format} cannot hold")

    def replace(self, **changes: object) -> Sink:
        """Return a copy with `changes` to its fields."""
        return msgspec.structs.replace(self, **changes)

    def open_output(self) -> AbstractContextManager[BinaryIO]:
        """Open the binary output, for a format that is one document, such as an image."""
        return open_output(self.path, self.allow_color)

    @property
    def is_terminal(self) -> bool:
        """Whether the output is a terminal."""
        return is_terminal(self.path)

    def filter(
        self,
        source: Source,
        transform: Filter,
        render: Mapping[str, Renderer] | None = None,
        table: Filter | None = None,
    ) -> None:
        """Write `transform` of each batch of `source`.

        `render` adds formats or replaces the built-in ones. `table` reshapes batches for the format table.
        """
        self.write_stream(RecordStream(source, transform, self.prefix), render, table)

    def write_stream(
        self,
        stream: Iterable[Record],
        render: Mapping[str, Renderer] | None = None,
        table: Filter | None = None,
    ) -> None:
        """Write and exhaust `stream`; a RecordStream is encoded in its workers.

        `render` and `table` are as for `filter`.
        """
        if not isinstance(stream, RecordIterator) or stream.is_started:
            self.write_records(stream, render, table)
            return
        stream.close()
        if not isinstance(stream, RecordStream):
            sink = self.replace(source=stream.source or self.source)
            sink.write_batches(stream.batches, render, table)
            return
        source = stream.source.replace(
            echo_blank=self.format in ("text", "tagged"),
            keep_conllu=stream.source.keep_conllu or self.format == "conllu",
        )
        sink = self.replace(tagset=self.tagset or source.tagset, columns=source.columns, source=source)
        encode = sink.create_encoder(render, table)
        sink.write_encoded(RecordStream(source, stream.transform, self.prefix or stream.prefix).map(encode))

    def write_records(
        self,
        records: Iterable[Mapping[str, Any]],
        render: Mapping[str, Renderer] | None = None,
        table: Filter | None = None,
    ) -> None:
        """Write `records`, such as scores or generated text. `render` and `table` are as for `filter`."""
        if self.flatten is not None:
            records = (drop_other_tables(record, self.flatten) for record in records)
        remaining = iter(records)
        batches = iter(lambda: list(islice(remaining, 256)), [])
        self.write_batches(map(Batch.of, batches), render, table)

    def write_batches(
        self,
        batches: Iterable[Batch],
        render: Mapping[str, Renderer] | None = None,
        table: Filter | None = None,
    ) -> None:
        """Write the records of `batches`. `render` and `table` are as for `filter`."""
        self.write_encoded(map(self.create_encoder(render, table), batches))

    def write_text(self, document: str) -> None:
        """Write `document` as the whole output."""
        with self.open_output() as stream:
            stream.write(document.encode())

    def write_encoded(self, chunks: Iterable[bytes]) -> None:
        """Write `chunks`, which are results of the function from `create_encoder`."""
        if self.format == "conllu":
            chunks = conll.deduplicate_ids(chunks)
        if self.format == "jsonl" and is_stdout(self.path) and is_pipe(1):
            STDOUT.write_batches(chunks)
            return
        needs_flush = self.path is None or is_stream(self.path)
        with self.open_output() as stream:
            if self.format in BINARY_FORMATS and stream.isatty():
                raise UsageError(f"{self.format} is binary, but the output is a terminal; name a file")
            if self.format in TABULAR_FORMATS:
                tabular_writer.write_tabular(chunks, stream, self.format, self.source)
                return
            for chunk in chunks:
                stream.write(chunk)
                if needs_flush:
                    stream.flush()

    def create_encoder(
        self, render: Mapping[str, Renderer] | None = None, table: Filter | None = None
    ) -> Callable[[Batch], bytes]:
        """Return a function that encodes a batch. `render` and `table` are as for `filter`."""
        if (field := self.flatten) is not None:
            return lambda batch: jsonl.encode_lines(flatten_batch(batch, field).rows)
        if self.format == "table" and table:
            return lambda batch: jsonl.encode_lines(table(batch).rows)
        if self.format == "jsonl" or self.format in TABULAR_FORMATS:
            return lambda batch: jsonl.encode_lines(batch.rows)
        renderer = render[self.format] if render and self.format in render else self._get_builtin_renderer()
        return partial(_render_batch, renderer)

    def _get_builtin_renderer(self) -> Renderer:
        renderers: dict[str, Renderer] = {
            "text": text.render_text,
            "tagged": text.render_tagged,
            "conllu": partial(conll.render_conllu, tagset=self.tagset),
            "conll": partial(conll.render_columns, column_names=self.columns),
            "trees": treebank.render_trees,
        }
        return renderers[self.format]


def _render_batch(renderer: Renderer, batch: Batch) -> bytes:
    rows = batch.rows
    nonblank_rows = [row for row in rows if text.BLANK not in row]
    try:
        lines = renderer(Batch(nonblank_rows)) if nonblank_rows else []
    except MixedBatch:
        lines = [line for row in nonblank_rows for line in renderer(Batch([row]))]
    if len(nonblank_rows) < len(rows):
        remaining = iter(lines)
        lines = ["" if text.BLANK in row else next(remaining) for row in rows]
    return "\n".join([*lines, ""]).encode()
