"""`eval translation`."""

from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.eval.comparison import comparison_options
from nlpcli.cli.options.common import field_name_option, input_options, output_options
from nlpcli.cli.options.types import create_choice
from nlpcli.records import Sink, Source
lazy from nlpcli.neural.api import evaluate_translation


@define_command("nlpcli translate -m en-fr.nlp pairs.jsonl | nlpcli eval translation")
@field_name_option("--gold", "target", "a reference, or a list of them")
@field_name_option("--predicted", "translation", "the translation")
@click.option("--lower", is_flag=True, help="Ignore letter case.")
@click.option(
    "--tokenizer",
    type=create_choice("13a", "intl", "zh", "char", "none"),
    help="sacrebleu's, for BLEU.  [default: 13a; zh for Chinese references, char for others without spaces]",
)
@comparison_options
@output_options()
@input_options
def translation(source: Source, sink: Sink, **options: Any) -> None:
    """Score translations against references, by BLEU and chrF.

    Both come from sacrebleu and run from 0 to 100, as it gives them. Scores can be compared only if their
    signatures agree. Needs the neural extra.
    """
    sink.write_records([evaluate_translation(source, **options)])
