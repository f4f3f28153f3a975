"""The `merge` command."""

import os

import click

from nlpcli.api import merge_models
from nlpcli.cli.base import define_command
from nlpcli.cli.options.model import model_output_option, save_model
from nlpcli.cli.options.scale import counts_only_option, memory_option
from nlpcli.cli.options.types import PATH
from nlpcli.errors import UsageError


@define_command(
    "nlpcli nb-train --counts-only train.jsonl -o a.nlp",
    "nlpcli nb-train --counts-only test.jsonl -o b.nlp",
    "nlpcli merge a.nlp b.nlp -o both.nlp",
)
@click.argument("models", nargs=-1, type=PATH)
@counts_only_option
@memory_option
@model_output_option
def merge(models: tuple[str, ...], output: str | None, counts_only: bool, memory: int | None) -> None:
    """Merge the models of shards into the model of the whole corpus.

    Takes what nb-train, tfidf-train, ngram-train or index wrote with --counts-only, from the files named or
    from stdin. Finished models work too if they keep their counts: naive Bayes, indexes, and tf-idf
    without cut-offs. The result is the model that the trainer would make of the shards, in this order.
    Shards with different settings are rejected, and so is a document that is in two indexes. --memory
    bounds n-grams and indexes; the others are no larger than their vocabulary.
    """
    if not models and os.isatty(0):
        raise UsageError("name the models to merge, or pipe them in")
    save_model(merge_models(models or ["-"], counts_only=counts_only, memory=memory), output)
