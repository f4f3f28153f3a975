"""Reads CSV and TSV as records."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

from nlpcli.errors import DataError, format_list, warn
from nlpcli.records.batch import Record
from nlpcli.records.chunks import ReadOptions, RecordBlock
from nlpcli.records.formats.tabular_layout import find_layout
from nlpcli.records.formats.tabular_rows import (
    TRIMMED_NAMES,
    Layout,
    Row,
    decode_json_cell,
    get_json_decoders,
    is_blank,
    split_rows,
    unescape_cell,
)
from nlpcli.records.inputs import MAX_RECORD_BYTES, Block, create_size_error, decode_utf8

# Short rows are padded to the header's width, so their cell count is not bounded by their size.
_MAX_CELLS_PER_BLOCK = 2**19


def read_delimited(options: ReadOptions, blocks: Iterable[Block]) -> Iterator[RecordBlock]:
    """Split `blocks` of CSV or TSV into rows, with the layout that their start and `options` give."""
    csv.field_size_limit(MAX_RECORD_BYTES)
    layout = None
    lines: list[str] = []
    first_line = 1
    pending_size = retry_size = 0
    for block in chain(blocks, [None]):
        size = len(block.data) if block else 1
        if block:
            # Invalid bytes are kept as surrogates, so that the error names their row.
            lines += [line.decode(errors="surrogateescape") for line in block.data.splitlines(True)]
        pending_size += size
        # Lines that gave no row are scanned again only once they have doubled, or the input has paused.
        if block and size and pending_size < min(retry_size, MAX_RECORD_BYTES):
            continue
        if layout is None and (layout := find_layout(options, lines, block is None)):
            first_line += layout.skipped_lines
            del lines[: layout.skipped_lines]
        rows = list(split_rows(lines, layout, block is None)) if layout else []
        if layout and rows:
            parse = partial(parse_rows, options, layout)
            step = max(1, max(pending_size, _MAX_CELLS_PER_BLOCK) // len(layout.names))
            for index in range(0, len(rows), step):
                block_rows = rows[index : index + step]
                block_size = pending_size if len(rows) <= step else len(block_rows) * len(layout.names)
                yield RecordBlock(
                    options.name,
                    block_rows,
                    [first_line + row.start for row in block_rows],
                    parse,
                    block_size,
                )
            first_line += rows[-1].end
            del lines[: rows[-1].end]
            pending_size = 0
        elif pending_size > MAX_RECORD_BYTES:
            raise create_size_error(f"{options.name}:{first_line}")
        retry_size = 2 * pending_size
        if not size:
            yield RecordBlock(options.name, [], [], partial(parse_rows, options, Layout(None)), 0)


def parse_rows(
    options: ReadOptions, layout: Layout, rows: list[Row], line_numbers: Sequence[int]
) -> list[Record]:
    """Return the records of `rows`, which start at `line_numbers` and are read by `layout` and `options`."""
    names = layout.names
    decoders = get_json_decoders(names, options.requested_fields)
    trimmed_names = [name for name in TRIMMED_NAMES if name in names and not layout.is_verbatim]
    keys = _name_unnamed_columns(names)
    unnamed_keys = [key for key, name in zip(keys, names, strict=True) if not name]
    needs_id = "id" not in names and "_id" not in names
    records = []
    for line_number, row in zip(line_numbers, rows, strict=True):
        if row.error:
            raise DataError(row.error)
        cells = row.cells
        content = "".join(cells)
        if not content.isascii():
            decode_utf8(content.encode(errors="surrogateescape"))
            # Concatenated files each start with a BOM.
            if [cells[0].removeprefix("\ufeff"), *cells[1:]] in layout.ignored_rows:
                cells = layout.ignored_rows[0]
        if not content or content.isspace():
            if not row.is_quoted or (layout.quotes_all and len(names) > 1):
                continue
        elif cells in layout.ignored_rows:
            warn("skipped a row that repeats the header; to keep it, quote the header", len(cells) > 1)
            continue
        if len(cells) != len(names):
            cells = _fit_to_header(cells, layout)
        record: Record = {"id": line_number} if needs_id else {}
        record.update(zip(keys, cells, strict=True))
        for name, decoder in decoders.items():
            if not (cell := record[name]):
                del record[name]
            else:
                record[name] = decode_json_cell(cell, decoder) or unescape_cell(cell, decoder)
        if layout.has_header and layout.is_escaped and "'" in content:
            for key, cell in zip(keys, cells, strict=True):
                if cell.startswith("'") and key not in decoders:
                    record[key] = unescape_cell(cell)
        for name in trimmed_names:
            record[name] = record[name].strip()
        for key in unnamed_keys:
            if not record[key]:
                del record[key]
        for index, value in row.typed_cells:
            record[keys[index]] = value
        if options.columns:
            record.pop("_", None)
        records.append(record)
    return records


def _name_unnamed_columns(names: Sequence[str]) -> list[str]:
    keys, taken = list(names), set(names)
    for index, name in enumerate(names):
        if not name:
            keys[index] = f"column{index + 1}"
            while keys[index] in taken:
                keys[index] += "_"
    return keys


def _fit_to_header(cells: list[str], layout: Layout) -> list[str]:
    width = len(layout.names)
    if not is_blank(cells[width:]):
        raise DataError(
            f"{len(cells)} cells under {width} columns; quote a cell that holds the delimiter, "
            "or pass `delimiter`, `header_row` or `columns`"
        )
    if len(cells) < width and layout.delimiter == "\t" and not layout.has_header:
        raise DataError(
            f"{len(cells)} of {width} cells ({format_list(layout.names)}); separate them with tabs"
        )
    return cells[:width] + [""] * (width - len(cells))
