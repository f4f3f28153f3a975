"""`dedup`."""

from pathlib import Path
from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import id_field_option, input_options, output_options, reject_options
from nlpcli.cli.options.scale import memory_option
from nlpcli.cli.options.text import field_option
from nlpcli.cli.options.types import PATH, FloatRange
from nlpcli.records import Sink, Source
lazy from nlpcli.corpus.dedup import deduplicate_records

_TEXT_FORMATS = ("text", "conllu")


@define_command(
    "printf 'a cat\\na dog\\na cat\\n' | nlpcli dedup --to text",
    "nlpcli dedup --near --against test.jsonl train.jsonl -o distinct.jsonl",
)
@click.option("--near", is_flag=True, help="Also remove texts that share most of their word 5-grams.")
@click.option(
    "--threshold",
    metavar="SIMILARITY",
    type=FloatRange(0.1, 1),
    help="For --near: the minimum Jaccard similarity of duplicates.  [default: 0.8]",
)
@click.option(
    "--against",
    type=PATH,
    metavar="FILE",
    multiple=True,
    help="Also remove the texts that are in this file, such as a test set. Repeatable.",
)
@click.option("--mark", is_flag=True, help="Keep every record, and add `duplicate_of`: an id, or null.")
@field_option
@id_field_option
@memory_option
@output_options(*_TEXT_FORMATS)
@input_options
def dedup(source: Source, sink: Sink, against: tuple[str, ...], **arguments: Any) -> None:
    """Remove duplicate or nearly duplicate texts.

    Keeps the first of each group, in input order. By default texts must be identical. --near ignores letter
    case and punctuation, finds candidates by MinHash, and verifies each one's similarity to a kept text.
    """
    if sink.format in _TEXT_FORMATS:
        reject_options(f"adds a field, which --to {sink.format} does not show", "mark")
    source = source.replace(keep_conllu=sink.format == "conllu")
    records = deduplicate_records(source, against=list(map(Path, against)) or None, **arguments)
    sink.replace(tagset=source.tagset).write_stream(records)
