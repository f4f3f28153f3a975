"""`chunk`."""

from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import cluster_input_options, output_options
from nlpcli.cli.options.text import field_option
from nlpcli.cli.options.types import IntRange, create_choice
from nlpcli.records import Sink, Source
lazy from nlpcli.corpus.chunking import chunk_texts


@define_command(
    "nlpcli chunk --size 100 --overlap 20 docs.jsonl | nlpcli index -o chunks.nlp",
    "nlpcli chunk --by paragraph --unit file book.txt",
)
@click.option(
    "--size",
    type=IntRange(),
    help="The maximum number of tokens in a chunk.  [default: 200; with --by paragraph, unlimited]",
)
@click.option(
    "--overlap",
    type=IntRange(0),
    default=0,
    help="The maximum number of tokens repeated from the last chunk.",
)
@click.option(
    "--by",
    type=create_choice("sentence", "paragraph", "token"),
    default="sentence",
    help="End chunks at a sentence boundary where possible; also at every paragraph; or at any token.",
)
@click.option(
    "--tokenizer",
    metavar="NAME",
    help="What --size counts: the tokens of penn, unicode, whitespace, char, bert, gpt2, a hub owner/name or "
    "a tokenizer.json file.  [default: penn]",
)
@field_option
@output_options("text", output_dir=True)
@cluster_input_options
def chunk(source: Source, sink: Sink, **arguments: Any) -> None:
    """Split documents into passages of limited size.

    Writes a record for each chunk. `text` becomes the chunk, `chunk` counts from 0, and `offset` is its start
    in the document, in code points. The document's `id` and other fields are copied.
    """
    sink.write_stream(chunk_texts(source, **arguments))
