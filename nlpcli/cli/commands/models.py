"""`info` and `export`: commands for a model of any kind."""

import click

from nlpcli.api import load_model
from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import output_file_option, output_options
from nlpcli.cli.options.model import model_name_option, model_option
from nlpcli.cli.options.types import PATH, create_choice
from nlpcli.errors import UsageError
from nlpcli.records.sink import Sink
from nlpcli.registry import KINDS

_EXTERNAL_FORMATS = [format for kind in KINDS.values() for format in kind.export_formats]


@define_command("nlpcli info reviews.nlp --to table", "nlpcli info en-penn | jq .tags")
@click.argument("name", metavar="[MODEL]", required=False, type=PATH)
@model_name_option("The model, as an alternative to the argument.")
@output_options()
def info(name: str | None, model: str | None, sink: Sink) -> None:
    """Describe a model, and check that it is intact.

    Writes one record: the model's kind, format version, settings, preprocessing and row counts, and
    the details of that kind, such as a classifier's top terms or a tagger's tags. With no MODEL, stdin
    is the model. A pretrained model is described from its config.json, and not checked.
    """
    if name and model:
        raise UsageError("name one model")
    sink.write_records([load_model(name or model or "-", verify=True).describe()])


@define_command(
    "nlpcli export -m lm.nlp --to arpa -o lm.arpa", "nlpcli export -m reviews.nlp --to jsonl | head"
)
@model_option()
@click.option(
    "--to",
    required=True,
    type=create_choice(*_EXTERNAL_FORMATS, "jsonl", "safetensors"),
    help="Another tool's format, or one of nlpcli's two encodings.",
)
@output_file_option
def export(model: str, to: str, output: str | None) -> None:
    """Write a model in another tool's format, or another encoding.

    Language models go to ARPA, word vectors to word2vec's formats, plain or Markov grammars to the notation
    that parse --grammar reads, and aligners to a bilingual lexicon. Any model goes to jsonl, for reading, or
    safetensors, for speed.
    """
    load_model(model, verify=True).export(output or "-", to=to)
