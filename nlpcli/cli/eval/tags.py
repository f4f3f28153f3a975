"""`eval tags`."""

from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.eval.comparison import comparison_options
from nlpcli.cli.options.common import field_name_option, input_options, output_options
from nlpcli.cli.options.model import model_name_option
from nlpcli.cli.options.types import IntRange
from nlpcli.records import Sink, Source
from nlpcli.tagging.api import evaluate_tags


@define_command(
    "nlpcli tag test.conllu | nlpcli eval tags",
    "nlpcli tag -m chunker.nlp --columns tokens,pos,tags chunks.conll | nlpcli eval tags | jq .f1",
)
@field_name_option("--gold", "gold_tags", "the gold tags")
@field_name_option("--predicted", "tags", "the tagger's tags")
@model_name_option(
    "The tagger whose training words are the known ones.  [default: use the field `unknown`]",
)
@click.option("--top", type=IntRange(0), default=10, help="The number of confusions to list.")
@comparison_options
@output_options()
@input_options
def tags(source: Source, sink: Sink, **values: Any) -> None:
    """Score tags: accuracy, confusions, and spans in BIO.

    Writes `accuracy` over all tokens, `unknown_accuracy` on the words that the tagger had not seen,
    `by_tag`, and the most common `confusions`. Tags in BIO, IOB1, BIOES or BILOU also get the `precision`,
    `recall` and `f1` of whole spans, as conlleval counts them.

    `many_to_one` and `v_measure` do not depend on the names of the predicted tags. They are the only scores
    for the states of an unsupervised tagger.
    """
    sink.write_records([evaluate_tags(source, **values)])
