"""`align-train` and `align`."""

from functools import partial
from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import (
    cluster_input_options,
    field_name_option,
    filter_output_options,
    input_options,
    select_given,
    stack_options,
)
from nlpcli.cli.options.model import model_option, model_output_option, save_model
from nlpcli.cli.options.text import pair_options
from nlpcli.cli.options.types import IntRange, create_choice
from nlpcli.records import Batch, Sink, Source
from nlpcli.translation.settings import (
    ALGORITHMS,
    MAX_ITERATIONS,
    SYMMETRIZATIONS,
    AlignerConfig,
    DecodingConfig,
)
lazy from nlpcli.translation.api import train_aligner
lazy from nlpcli.translation.loading import load_aligner
lazy from nlpcli.translation.records import build_link_table

_side_options = stack_options(
    *(field_name_option(f"--{side}-field", side, f"the {side} text") for side in ("source", "target"))
)


@define_command(
    "nlpcli align-train pairs.jsonl --lower -o aligner.nlp",
    "nlpcli align-train --tokenizer whitespace pairs.en pairs.fr -o aligner.nlp",
)
@click.option(
    "--algorithm",
    type=create_choice(*ALGORITHMS),
    default=AlignerConfig.algorithm,
    help="What a link's position depends on: the previous link, the diagonal, or nothing.",
)
@click.option(
    "--iterations",
    type=IntRange(1, MAX_ITERATIONS),
    default=AlignerConfig.iterations,
    help="The number of EM passes after the initial ones.",
)
@click.option(
    "--prior",
    type=float,
    metavar="LINKS",
    help="The weight of the prior on a word's translations.  [default: 4; less for a small vocabulary]",
)
@_side_options
@pair_options
@model_output_option
@input_options
def align_train(source: Source, output: str | None, text_arguments: dict[str, Any], **arguments: Any) -> None:
    """Learn which words translate which, from sentence pairs.

    FILES are records with `source` and `target`, or two text files that pair line by line, or lines of the
    form "source ||| target". Both directions are trained at once, and made to agree.
    """
    model = train_aligner(source, **select_given(**arguments), **text_arguments)
    save_model(model, output, pairs=model.metadata["pairs"], **model.summarize())


@define_command(
    "nlpcli align -m aligner.nlp pairs.jsonl | nlpcli eval links",
    "nlpcli align -m aligner.nlp pairs.en pairs.fr --symmetrize grow-diag-final-and --to pharaoh",
    'echo "the red door ||| la porte rouge" | nlpcli align -m aligner.nlp --to table',
)
@model_option("A model from align-train.")
@click.option(
    "--symmetrize",
    type=create_choice(*SYMMETRIZATIONS),
    default=DecodingConfig.symmetrize,
    help="How the links of the two directions are combined.",
)
@click.option(
    "--threshold",
    type=float,
    default=DecodingConfig.threshold,
    metavar="P",
    help="For posterior: the minimum geometric mean of a link's posteriors in the two directions.",
)
@_side_options
@pair_options
@filter_output_options("pharaoh", "text")
@cluster_input_options
def align(source: Source, sink: Sink, model: str, text_arguments: dict[str, Any], **arguments: Any) -> None:
    """Link the words of sentence pairs.

    Reads pairs as align-train does. Adds `links`, such as "0-0 1-2", and the `source_tokens` and
    `target_tokens` that they index from 0. --to pharaoh (or text) writes the links alone, a line for each
    pair; in place of Penn tokens, they then index whitespace-separated words.
    """
    is_pharaoh = sink.format in ("pharaoh", "text")
    stream = load_aligner(model).apply(
        source, word_indices=is_pharaoh, **select_given(**arguments), **text_arguments
    )

    def render_links(batch: Batch) -> list[str]:
        return batch.get_column(sink.prefix + "links", str)

    table = partial(build_link_table, fields=(arguments["source_field"], arguments["target_field"]))
    sink.write_stream(stream, {"pharaoh": render_links, "text": render_links}, table)
