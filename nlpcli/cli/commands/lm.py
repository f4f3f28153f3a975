"""`ngram-train`, `ngram-score` and `ngram-generate`."""

from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import (
    cluster_input_options,
    filter_output_options,
    output_option,
    reject_options,
    seed_option,
    select_given,
)
from nlpcli.cli.options.generation import (
    create_list_expander,
    generation_options,
    write_generated,
)
from nlpcli.cli.options.model import model_option, save_model
from nlpcli.cli.options.neural import device_option
from nlpcli.cli.options.scale import counts_only_option, memory_option
from nlpcli.cli.options.text import text_options
from nlpcli.cli.options.types import IntRange, create_choice
from nlpcli.lm.settings import (
    MAX_ORDER,
    SMOOTHINGS,
    Settings,
)
from nlpcli.records import Sink, Source
lazy from nlpcli.lm.api import train_language_model
lazy from nlpcli.lm.models import load, load_language_model
lazy from nlpcli.store.files import is_arpa_path

_MODEL_HELP = "A model from ngram-train, or an ARPA file (- for a piped one)."


def _parse_thresholds(ctx: click.Context, parameter: click.Parameter, value: str | None) -> list[int] | None:
    try:
        return None if value is None else [int(count) for count in value.split(",")]
    except ValueError:
        raise click.BadParameter("give a count, or one for each order, such as 0,0,1") from None


@define_command(
    "nlpcli ngram-train --sentences --unit paragraph book.txt -o lm.nlp",
    "nlpcli ngram-train --order 5 --prune 0,0,1 --tokenizer whitespace book.txt -o lm.arpa",
)
@click.option("--order", type=IntRange(1, MAX_ORDER), default=3, help="The maximum n-gram length.")
@click.option("--smoothing", type=create_choice(*SMOOTHINGS), default="kneser-ney", help="The estimator.")
@click.option("--k", type=float, default=Settings.k, metavar="K", help="What add-k adds to each count.")
@click.option(
    "--iterations", type=IntRange(), default=Settings.iterations, help="Gibbs sweeps, for pitman-yor."
)
@seed_option()
@click.option("--min-count", type=IntRange(), default=1, help="Rarer words become the unknown word.")
@click.option("--max-vocab", type=IntRange(), help="All but the N most common words become the unknown word.")
@click.option(
    "--prune",
    metavar="COUNTS",
    callback=_parse_thresholds,
    help="Drop n-grams seen this often or less: one count for all but unigrams, or one for each order, "
    "as in 0,0,1, where the last repeats.",
)
@click.option(
    "--sentences", is_flag=True, help="Make a sequence of each sentence, rather than of each record."
)
@counts_only_option
@memory_option
@text_options
@output_option(
    "Save the model here (as JSONL if FILE ends in .jsonl, as ARPA if in .arpa) and print a summary.  "
    "[default: JSONL on stdout]"
)
@cluster_input_options
def ngram_train(source: Source, output: str | None, text_arguments: dict[str, Any], **values: Any) -> None:
    """Train an n-gram language model.

    Each record is one sequence: of words, of characters with --tokenizer char, or of subwords. The default
    is interpolated modified Kneser-Ney, with the probabilities that KenLM gives.
    """
    if values["counts_only"] and is_arpa_path(output):
        reject_options("makes no probabilities for an ARPA file", "counts_only")
    save_model(train_language_model(source, **text_arguments, **select_given(**values)), output)


@define_command(
    'echo "The cat climbed the stairs." | nlpcli ngram-score -m lm.nlp --per-token --to table',
    "nlpcli ngram-score -m lm.nlp book.txt | jq -r 'select(.perplexity < 500) | .text'",
)
@model_option(f"{_MODEL_HELP} Or a neural one: from neural-train, gpt2, a directory or a hub owner/name.")
@click.option("--per-token", is_flag=True, help="Add each token's surprisal and the order that matched it.")
@device_option
@text_options
@filter_output_options()
@cluster_input_options
def ngram_score(
    source: Source, sink: Sink, model: str, text_arguments: dict[str, Any], **values: Any
) -> None:
    """Score text with a language model, n-gram or neural.

    Adds `logprob` (a natural logarithm), `perplexity`, `oov` (the number of unknown tokens) and `scored` (the
    number of tokens, and one for the end of each sequence). A model that was trained on sentences splits
    each record into sentences, and pools their scores.
    """
    stream = load_language_model(model).score(source, **text_arguments, **select_given(**values))
    table = create_list_expander(f"{sink.prefix}per_token", "id") if values["per_token"] else None
    sink.write_stream(stream, table=table)


@define_command(
    "nlpcli ngram-train --sentences --unit paragraph book.txt | nlpcli ngram-generate --count 5 --to text",
    'nlpcli ngram-generate -m lm.nlp --prompt "The captain" --temperature 0.7',
    'nlpcli ngram-generate -m lm.nlp --prompt "at the top of the" --next 5 --to table',
)
@model_option(_MODEL_HELP, needs_input=False)
@click.option(
    "--smoothed", is_flag=True, help="Draw from the smoothed distribution, unseen continuations included."
)
@generation_options
def ngram_generate(model: str, text_arguments: dict[str, Any], **values: Any) -> None:
    """Write text with an n-gram language model.

    Draws each token among those that the model saw after the longest known context. The prompts are
    --prompt, or else the records in FILES or piped in; with none, the prompt is empty. Writes `text`,
    `prompt`, `tokens`, and `stop`: "end" or "length".
    """
    write_generated(load, model, text_arguments=text_arguments, **values)
