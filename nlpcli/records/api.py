"""The public functions that read and write records."""

import os
from typing import Literal, Unpack

from nlpcli.arguments import FilePath, Name, check_arguments, reject_arguments
from nlpcli.errors import UsageError
from nlpcli.records.arguments import Data, ReadArguments, create_source
from nlpcli.records.batch import Record
from nlpcli.records.formats.extensions import Compression, choose_format
from nlpcli.records.frames import get_items
from nlpcli.records.sink import OUTPUT_FORMATS, OutputFormat, Sink
from nlpcli.records.stream import RecordIterator, RecordStream
lazy from nlpcli.records.directory_sink import DirectorySink
lazy from nlpcli.records.flattening import flatten_batch


@check_arguments
def read_records(data: Data, **options: Unpack[ReadArguments]) -> RecordStream:
    """Return an iterator over the records of `data`, as `nlpcli convert` reads them.

    Args:
        data: A path, a list of `pathlib.Path`, an iterable of strings or dicts, or a data frame.
        options: How to read files: `format`, `encoding`, `unit`, `columns`, `delimiter`, `header_row`,
            `sheet`, `tagset`, `keep_blank`, `skip_bad`, `jobs` and `cluster`.
    """
    source = create_source(data, options)
    if not source.may_read_conllu:
        reject_arguments("selects a column of CoNLL-U, but none is read", tagset=options.get("tagset"))
    return RecordStream(source.replace(keep_conllu=True, require_tags=True), lambda batch: batch)


@check_arguments
def flatten_records(data: Data, field: Name, **options: Unpack[ReadArguments]) -> RecordStream:
    """Return the records of `data` as the rows of a flat table, as `--flatten` writes them.

    Args:
        data: Records, such as the result of `apply`.
        field: `tokens`, `bow`, `tfidf`, `entities`, `hits` or another list, for a row for each item;
            `topics` or `probabilities`, for a column for each item.
        options: How to read files, as for `read_records`.
    """
    return RecordStream(create_source(data, options), lambda batch: flatten_batch(batch, field))


@check_arguments
def write_records(
    records: Data,
    path: FilePath | None = None,
    *,
    output_dir: FilePath | None = None,
    compress: Compression | None = None,
    format: OutputFormat | None = None,
    tagset: Literal["xpos", "upos"] | None = None,
) -> list[Record] | None:
    """Write `records` to a file, which is replaced only once all of them are written, or to a directory.

    Args:
        records: An iterable of dicts or strings, such as the result of `apply`, or a data frame.
        path: The file, or `-` for stdout. It is compressed if its name ends in .gz, .bz2, .xz or .zst.
        output_dir: Instead of `path`, write a file here for each input file of `records`, which must be a
            filter's result. Outputs that are complete and up to date are skipped.
        compress: The compression of the files in `output_dir`.
        format: The output format. By default the one that the extension of `path` names, else JSONL.
        tagset: The CoNLL-U column for `tags`. By default UPOS for universal tags, else XPOS.

    Returns:
        With `output_dir`, a record for each input file: `input`, `output` and `skipped`.
    """
    if (path is None) == (output_dir is None):
        raise UsageError("pass either `path` or `output_dir`")
    path = None if path is None else os.fspath(path)
    sink = Sink(path, choose_format(path, format, OUTPUT_FORMATS), tagset=tagset)
    if sink.format != "conllu":
        reject_arguments("selects a column of CoNLL-U, but none is written", tagset=tagset)
    if output_dir is not None:
        directory_sink = DirectorySink.from_sink(sink, output_dir=os.fspath(output_dir), compress=compress)
        return directory_sink.write_files(records)
    reject_arguments("is for `output_dir`; a single file is compressed by its extension", compress=compress)
    if not isinstance(records, RecordIterator) or records.is_started:
        source = create_source(iter(get_items(records, "records")), {"jobs": 1})
        records = RecordStream(source, lambda batch: batch)
    sink.write_stream(records)
    return None
