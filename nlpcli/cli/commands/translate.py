"""`translate`."""

from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import filter_output_options, input_options, select_given
from nlpcli.cli.options.model import model_option
from nlpcli.cli.options.neural import device_option, language_options
from nlpcli.cli.options.text import field_option
from nlpcli.cli.options.types import IntRange
from nlpcli.neural.settings import DEFAULT_BEAM
from nlpcli.records import Batch, Sink, Source
from nlpcli.records.formats.text import join_lines
lazy from nlpcli.neural.pretrained_models import load_translation_model


def _format_lines(batch: Batch) -> list[str]:
    return list(map(join_lines, batch.get_texts("translation")))


@define_command(
    "echo 'The house is small.' | nlpcli translate -m t5-small --target-lang fr --to text",
    "nlpcli translate -m en-fr.nlp --beam 8 pairs.jsonl | nlpcli eval translation",
)
@model_option("A model from neural-train, a directory or a hub owner/name.", default="t5-small")
@field_option
@language_options
@click.option("--beam", type=IntRange(1, 256), default=DEFAULT_BEAM, help="The beam width.")
@click.option("--greedy", is_flag=True, help="Always take the most probable token: --beam 1.")
@click.option(
    "--max-tokens",
    type=IntRange(),
    help="The maximum tokens for each sentence.  [default: the model's window, unless it repeats itself]",
)
@device_option
@filter_output_options("text")
@input_options
def translate(source: Source, sink: Sink, model: str, **options: Any) -> None:
    """Translate with a neural model.

    Reads `source`, or `text` unless the record is a pair with `source` and `target`, and adds `translation`.
    A text is translated sentence by sentence, and the results are joined.
    t5-small goes from English to German, French or Romanian. Needs the neural extra.
    """
    stream = load_translation_model(model).apply(source, **select_given(**options))
    sink.write_stream(stream, render={"text": _format_lines})
