"""`eval ranking`."""

from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.eval.comparison import comparison_options
from nlpcli.cli.options.common import field_name_option, id_field_option, input_options, output_options
from nlpcli.cli.options.types import PATH, IntRange
from nlpcli.records import Sink, Source
lazy from nlpcli.retrieval.api import evaluate_ranking


@define_command(
    "nlpcli search -m index.nlp --top 1000 queries.jsonl | nlpcli eval ranking --qrels qrels.txt",
    "nlpcli eval ranking --qrels qrels.txt --per-query --to table run.txt",
)
@click.option(
    "--qrels", type=PATH, metavar="FILE", help="The judgements, in lines of: query 0 document grade."
)
@click.option(
    "--gold",
    metavar="FIELD",
    help="Instead of --qrels: the field that holds a query's relevant ids, as a list or {id: grade}.",
)
@field_name_option("--predicted", "hits", "the hits")
@id_field_option
@click.option(
    "--cutoff",
    type=IntRange(),
    multiple=True,
    metavar="K",
    help="The ranks for ndcg_K, precision_K and recall_K. Repeatable.  "
    "[default: 5, 10 and 100, up to the run's depth]",
)
@click.option("--relevance-level", type=IntRange(), default=1, help="The lowest relevant grade.")
@click.option("--all-queries", is_flag=True, help="Score 0 for judged queries that the run lacks.")
@click.option("--per-query", is_flag=True, help="Write a record for each query, not the means.")
@comparison_options
@output_options()
@input_options
def ranking(source: Source, sink: Sink, **arguments: Any) -> None:
    """Score search results as trec_eval does: MAP, nDCG and more.

    Reads the records that `search` writes, or a TREC run. Measures see only the hits that they are given,
    so search with --top 1000 for a MAP that compares with published ones. A document that `chunk` has split
    gets the score of its best chunk.
    """
    scores = evaluate_ranking(source, **arguments)
    sink.write_records(scores if isinstance(scores, list) else [scores])
