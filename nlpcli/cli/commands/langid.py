"""`langid-train` and `langid`."""

from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import (
    cluster_input_options,
    field_name_option,
    filter_output_options,
    input_options,
    select_given,
)
from nlpcli.cli.options.model import model_option, model_output_option, save_model
from nlpcli.cli.options.text import field_option
from nlpcli.cli.options.types import IntRange
from nlpcli.langid.api import DEFAULT_MODEL, identify_languages, train_language_identifier
from nlpcli.records import Sink, Source


@define_command("nlpcli langid-train train.jsonl -o languages.nlp")
@field_name_option("--label-field", "label", "the language")
@click.option(
    "--priors", metavar="PRIORS", help="Expect these labels N times as often as the others: en=8,es=5."
)
@field_option
@model_output_option
@input_options
def langid_train(source: Source, output: str | None, **values: Any) -> None:
    """Train a language identifier on texts labelled with their language.

    About 50 kB of text is enough for a language. Give a second script of a language its own label, with the
    script's four-letter code: sr and sr-Latn are both reported as sr.
    """
    save_model(train_language_identifier(source, **select_given(**values)), output)


@define_command(
    "echo 'Wo ist der Bahnhof?' | nlpcli langid",
    "nlpcli langid --top 3 --languages en,de,fr train.jsonl",
)
@model_option("A file from langid-train, or the bundled model.", default=DEFAULT_MODEL)
@click.option(
    "--top", type=IntRange(), help="Add `languages`: the N most probable, with their probabilities."
)
@click.option(
    "--languages", metavar="CODES", multiple=True, help="The only candidates, such as en,de,fr. Repeatable."
)
@field_option
@filter_output_options()
@cluster_input_options
def langid(source: Source, sink: Sink, model: str, languages: tuple[str, ...], **values: Any) -> None:
    """Identify the language of each text.

    Adds `language`, an ISO 639-1 code, and `language_probability`. A text without words, or in a language or
    script that the model does not know, gets und and 0. `nlpcli info langid` lists the 57 languages of the
    bundled model. Numbers, URLs, mail addresses and HTML tags are no evidence.
    """
    sink.write_stream(
        identify_languages(source, model=model, languages=languages or None, **select_given(**values))
    )
