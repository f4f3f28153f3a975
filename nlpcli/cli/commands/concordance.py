"""`concordance`."""

from functools import partial
from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import cluster_input_options, output_options, reject_options, was_given
from nlpcli.cli.options.text import field_option
from nlpcli.cli.options.types import IntRange, Utf8Text, create_choice
from nlpcli.records import Batch, Sink, Source
from nlpcli.records.outputs import escape_control_characters
lazy from nlpcli.corpus.concordance import find_collocates, find_occurrences
lazy from nlpcli.records.formats.table import get_display_width

_COLLOCATE_OPTIONS = ("window", "top", "measure", "min_count")


def _format_context(text: str) -> str:
    """Return `text` on one line, with its outer spaces kept."""
    return escape_control_characters(" ".join(f"|{text}|".split())[1:-1])


def _render_aligned(width: int, batch: Batch) -> list[str]:
    lines = []
    columns = (map(_format_context, batch.get_column(name, str)) for name in ("left", "match", "right"))
    for left, match, right in zip(*columns, strict=True):
        while get_display_width(left) > width:
            left = left[1:]
        lines.append(f"{' ' * (width - get_display_width(left))}{left}[{match}]{right}".rstrip())
    return lines


@define_command(
    "nlpcli concordance -q 'light*' -q 'the * sea' --to aligned book.txt",
    "nlpcli tag book.txt | nlpcli concordance -q '[tags=JJ] boat'",
    "nlpcli concordance -q sea --collocates --to table book.txt",
)
@click.option(
    "-q",
    "--query",
    type=Utf8Text(),
    metavar="PATTERN",
    multiple=True,
    required=True,
    help="A word or phrase, with the wildcards * and ?, and token conditions such as [tags=NN*]. Repeatable.",
)
@click.option("--width", type=IntRange(0, 10**6), default=40, help="Characters of context on each side.")
@click.option("--on", metavar="FIELD", help="Match against this per-token field, such as tags or lemmas.")
@click.option("--regex", is_flag=True, help="The query has regular expressions instead of wildcards.")
@click.option("--case-sensitive", is_flag=True, help="Letter case must match.")
@click.option("--collocates", is_flag=True, help="List the words that are typical of the query's context.")
@click.option("--window", type=IntRange(), default=5, help="For --collocates: the words on each side.")
@click.option("--top", type=IntRange(0), default=20, help="The number of collocates.")
@click.option(
    "--measure",
    type=create_choice("likelihood", "pmi", "t-score"),
    default="likelihood",
    help="How collocates are ranked.",
)
@click.option("--min-count", type=IntRange(), default=2, help="How often a collocate must be in a window.")
@field_option
@output_options("aligned", output_dir=True)
@cluster_input_options
def concordance(source: Source, sink: Sink, collocates: bool, width: int, **arguments: Any) -> None:
    """Show a word, phrase or pattern in context, or list its collocates.

    Writes a record for each occurrence, with `left`, `match`, `right`, `offset` and the document's metadata.
    On a terminal it writes aligned lines. Letter case is ignored.
    """
    is_interactive = sink.is_terminal and not any(map(was_given, ("to", "flatten", "output_dir")))
    if collocates:
        reject_options("is for occurrences, not for --collocates", "width", "output_dir")
        if sink.format == "aligned":
            raise click.UsageError("--to aligned is for occurrences; use --to table with --collocates")
        sink = sink.replace(format="table") if is_interactive else sink
        sink.write_records(find_collocates(source, **arguments))
        return
    reject_options("needs --collocates", *_COLLOCATE_OPTIONS)
    arguments = {name: value for name, value in arguments.items() if name not in _COLLOCATE_OPTIONS}
    sink = sink.replace(format="aligned") if is_interactive else sink
    records = find_occurrences(source, width=width, **arguments)
    sink.write_stream(records, {"aligned": partial(_render_aligned, width)})
