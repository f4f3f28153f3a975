"""`subword-train`."""

from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import cluster_input_options, output_option
from nlpcli.cli.options.model import print_summary
from nlpcli.cli.options.text import field_option
from nlpcli.cli.options.types import IntRange, create_choice
from nlpcli.records import Sink, Source
lazy from nlpcli.text.api import train_tokenizer


@define_command(
    "nlpcli subword-train --vocab-size 8000 -o tokenizer.json book.txt",
    "nlpcli tokenize --tokenizer tokenizer.json book.txt",
)
@click.option(
    "--algorithm",
    type=create_choice("bpe", "wordpiece"),
    default="bpe",
    help="Byte-level BPE, as in GPT-2, or WordPiece, as in BERT.",
)
@click.option(
    "--vocab-size",
    type=IntRange(),
    default=30_000,
    help="The maximum number of subwords, including single characters and special tokens.",
)
@click.option(
    "--min-count", type=IntRange(), default=2, help="The minimum frequency of a pair that is merged."
)
@click.option("--lower", is_flag=True, help="Make the tokenizer lower-case its input.")
@field_option
@output_option("Save the tokenizer here and print a summary.  [default: one line of JSON on stdout]")
@cluster_input_options
def subword_train(source: Source, output: str | None, **arguments: Any) -> None:
    """Learn a subword tokenizer from text.

    Writes a tokenizer.json, which --tokenizer and the tokenizers library both read.
    """
    model = train_tokenizer(source, **arguments)
    Sink(output).write_text(model.definition)
    print_summary(output, model.describe())
