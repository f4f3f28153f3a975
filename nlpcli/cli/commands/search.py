"""`index` and `search`."""

from functools import partial
from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import (
    READING_OPTIONS,
    cluster_input_options,
    filter_output_options,
    id_field_option,
    query_option,
    reject_options,
    select_given,
)
from nlpcli.cli.options.model import model_option, model_output_option, save_model
from nlpcli.cli.options.scale import counts_only_option, memory_option
from nlpcli.cli.options.text import bag_options
from nlpcli.cli.options.types import FloatRange, IntRange, Utf8Text, create_choice
from nlpcli.errors import UsageError
from nlpcli.records import Batch, Sink, Source
from nlpcli.text.prep import Names
lazy from nlpcli.retrieval import trec
lazy from nlpcli.store.files import load
lazy from nlpcli.vectors.api import build_index
lazy from nlpcli.vectors.identity import read_query_titles
lazy from nlpcli.vectors.index import Index


@define_command(
    "nlpcli index --stem english --keep title -o index.nlp docs.jsonl", "nlpcli index -o mail-index.nlp mail/"
)
@click.option(
    "--keep", metavar="FIELD", multiple=True, help="Store this field too, to be shown in hits. Repeatable."
)
@id_field_option
@counts_only_option
@memory_option
@bag_options
@model_output_option
@cluster_input_options
def index(source: Source, output: str | None, text_arguments: dict[str, Any], **arguments: Any) -> None:
    """Build a search index of documents.

    The index stores the text options, and applies them to queries. An index holds only
    counts, so with --counts-only it is the same, and can be both searched and merged.
    """
    save_model(build_index(source, **arguments, **text_arguments), output)


@define_command(
    'nlpcli search -m index.nlp --query "birds of prey" --to table',
    "nlpcli search -m index.nlp --top 1000 --to trec queries.jsonl > run.txt",
)
@model_option("An index, from the index command.", needs_input=False)
@query_option("query")
@click.option("--top", type=IntRange(), default=10, help="The maximum number of hits for a query.")
@click.option(
    "--method",
    type=create_choice("bm25", "tfidf"),
    default="bm25",
    help="tfidf adds up the textbook tf-idf that the query's terms have in a document.",
)
@click.option(
    "--k1",
    type=FloatRange(0, 1000),
    default=1.5,
    metavar="X",
    help="BM25: term frequency saturation; the higher, the more repeats of a term add to the score.",
)
@click.option(
    "--b",
    type=FloatRange(0, 1),
    default=0.75,
    metavar="X",
    help="BM25: length normalization, from 0 (none) to 1 (full).",
)
@click.option(
    "--every-word",
    is_flag=True,
    help="BM25: search for a query's stop words too. An index with --stem english otherwise leaves them out, "
    "unless the query has nothing else.",
)
@click.option(
    "--run-name", type=Utf8Text(), default="nlpcli", metavar="NAME", help="The last column of --to trec."
)
@id_field_option
@bag_options
@filter_output_options("trec")
@cluster_input_options
def search(
    source: Source,
    sink: Sink,
    text_arguments: dict[str, Any],
    model: str,
    query: tuple[str, ...],
    run_name: str,
    id_field: str | None,
    **arguments: Any,
) -> None:
    """Rank the documents of an index for each query.

    Each input record is a query. Adds `hits`: the id and score of the best documents that have at least
    one of its terms.
    """
    if sink.format != "trec":
        reject_options("is for --to trec", "run_name")
    if query:
        reject_options("is for queries that are read, not for --query", *READING_OPTIONS, "field", "id_field")
    if query and source.paths:
        raise UsageError("give queries with --query or in files, not both; the index goes after -m")
    if not query and model == "-" and source.reads_stdin:
        raise UsageError("stdin holds the index, so give --query or name a file of queries")

    search_index = Index.from_stored(load(model, "index"))
    queries = source.replace(items=query) if query else source
    results = search_index.apply(queries, id_field=id_field, **select_given(**arguments), **text_arguments)
    if sink.format == "trec":
        sink.write_encoded(trec.format_run(results, search_index.get_all_documents(), run_name, id_field))
    else:
        field = text_arguments.get("field") or tuple(
            dict.fromkeys((*search_index.preprocessing.fields, "text"))
        )
        table = partial(_format_hit_rows, prefix=sink.prefix, field=field, id_field=id_field)
        sink.write_stream(results, table=table)


def _format_hit_rows(batch: Batch, prefix: str, field: Names, id_field: str | None) -> Batch:
    """Return a row for each hit in `batch`, and an empty row for a query without hits."""
    rows = []
    titles = read_query_titles(batch, field, id_field)
    for title, hits in zip(titles, batch.get_column(prefix + "hits", list[dict[str, Any]]), strict=True):
        for rank, hit in enumerate(hits, 1):
            # A field that the index keeps must not hide one of the table's own columns.
            fields = {
                f"document.{name}" if name in ("query", "rank") else name: value
                for name, value in hit.items()
            }
            rows.append({"query": title if rank == 1 else "", "rank": rank, "score": hit["score"], **fields})
        if not hits:
            rows.append({"query": title})
    return Batch(rows)
