"""`eval topics`."""

from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import input_options, output_options, seed_option
from nlpcli.cli.options.model import model_option
from nlpcli.cli.options.text import bag_options
from nlpcli.cli.options.types import IntRange
from nlpcli.records import Sink, Source
from nlpcli.topics.settings import TOP_WORDS
lazy from nlpcli.topics.api import evaluate_topics


@define_command("nlpcli eval topics -m topics.nlp docs.jsonl --to table")
@model_option("A model from topics-train.")
@click.option(
    "--top",
    type=IntRange(2, 100),
    default=TOP_WORDS,
    help="How many of each topic's words count for npmi and diversity.",
)
@seed_option()
@bag_options
@output_options()
@input_options
def topics(source: Source, sink: Sink, text_arguments: dict[str, Any], **arguments: Any) -> None:
    """Score a topic model on documents: coherence and perplexity.

    `npmi`, from -1 to 1, says how much more than by chance a topic's top words share a document. For
    `perplexity`, each document is split into two random halves, and each half predicts the other; give it
    documents that the model was not trained on.
    """
    sink.write_records([evaluate_topics(source, **arguments, **text_arguments)])
