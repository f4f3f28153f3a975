"""`eval trees`."""

from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import field_name_option, input_options, output_options
from nlpcli.cli.options.types import PATH, create_choice
from nlpcli.metrics.trees import TreeScorer
from nlpcli.parsing.api import evaluate_trees
from nlpcli.records import Batch, Sink, Source


@define_command(
    "nlpcli parse trees.mrg | nlpcli eval trees",
    "nlpcli parse trees.mrg | nlpcli eval trees --per-sentence --to table",
)
@field_name_option("--gold", "gold_tree", "the gold tree")
@field_name_option("--predicted", "tree", "the parser's tree")
@click.option(
    "--parameters",
    type=PATH,
    metavar="FILE",
    help="An EVALB parameter file.  [default: the settings of COLLINS.prm]",
)
@click.option(
    "--punctuation",
    type=create_choice("evalb", "gold"),
    default="evalb",
    help="Where two trees disagree on what is punctuation, evalb skips the sentence, "
    "and gold uses the gold tags.",
)
@click.option("--per-sentence", is_flag=True, help="Write each sentence's counts, instead of the summary.")
@output_options()
@input_options
def trees(source: Source, sink: Sink, per_sentence: bool, **values: Any) -> None:
    """Score trees as EVALB does: bracket precision, recall and F1.

    Roots, traces, function tags and punctuation do not count, and PRT equals ADVP. As in EVALB, sentences
    whose words differ (`errors`) or that have no parse (`skipped`) are counted and excluded. `short` has
    the same figures for sentences of at most 40 words.
    """
    if per_sentence:
        sink.filter(source, TreeScorer(**values).add_counts, table=_to_count_columns)
    else:
        sink.write_records([evaluate_trees(source, **values)])


def _to_count_columns(batch: Batch) -> Batch:
    pairs = zip(batch.rows, batch.get_column("brackets", dict[str, Any]), strict=True)
    return Batch.of([{"id": row.get("id"), **counts} for row, counts in pairs])
