"""`generate`."""

from typing import Any

from nlpcli.cli.base import define_command
from nlpcli.cli.options.generation import generation_options, write_generated
from nlpcli.cli.options.model import model_option
from nlpcli.cli.options.neural import device_option
from nlpcli.records import Source
lazy from nlpcli.neural.pretrained_models import load_language_model


@define_command(
    'nlpcli generate -m gpt2 --prompt "The captain" --top-p 0.9 --count 3 --to text',
    "nlpcli generate -m distilgpt2 --greedy --max-tokens 20 queries.jsonl",
    'nlpcli generate -m lstm.nlp --prompt "at the top of the" --next 5 --to table',
)
@model_option(
    "A model from neural-train, a directory or a hub owner/name.", default="gpt2", needs_input=False
)
@device_option
@generation_options
def generate(source: Source, model: str, text_arguments: dict[str, Any], **values: Any) -> None:
    """Write text with a neural language model.

    The prompts are --prompt, or else the records in FILES or piped in; with none, it starts a new text.
    Writes `text`, `prompt`, and `stop`: "end" or "length". A model from neural-train also writes `tokens`.
    Needs the neural extra.
    """
    write_generated(load_language_model, model, source, text_arguments=text_arguments, **values)
