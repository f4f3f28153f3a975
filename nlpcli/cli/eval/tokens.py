"""`eval tokens`."""

from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import field_name_option, input_options, output_options, select_given
from nlpcli.cli.options.text import field_option
from nlpcli.cli.options.types import create_choice
from nlpcli.records import Sink, Source
from nlpcli.text import segment
lazy from nlpcli.metrics.tokens import evaluate_tokens


@define_command("nlpcli eval tokens test.conllu", "nlpcli tokenize test.conllu | nlpcli eval tokens")
@field_name_option("--gold", "gold_tokens", "the reference tokens")
@field_name_option("--predicted", "tokens", "the tokenizer's tokens")
@field_option
@click.option(
    "--tokenizer",
    type=create_choice(*segment.TOKENIZERS),
    default="penn",
    help="The tokenizer to run on a treebank's text.",
)
@click.option("--keep-hyphens", is_flag=True, help="Keep hyphenated words whole in a treebank's text.")
@output_options()
@input_options
def tokens(source: Source, sink: Sink, **arguments: Any) -> None:
    """Score tokens and sentences by their exact spans.

    Records that have been through `tokenize` get the `precision`, `recall` and `f1` of their tokens; `n` is
    the number of reference tokens.

    A CoNLL-U treebank is joined into paragraphs, at its `# newpar` and `# newdoc` lines, and
    tokenized again. That adds `sentence_precision`, `sentence_recall` and `sentence_f1`.
    """
    sink.write_records([evaluate_tokens(source, **select_given(**arguments))])
