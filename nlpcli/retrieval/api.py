"""The public API for evaluating search results."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from nlpcli.arguments import FilePath, Name, PositiveInt, check_arguments
from nlpcli.errors import UsageError
from nlpcli.metrics import ranking
from nlpcli.metrics.systems import ComparisonArguments, create_comparison
from nlpcli.records.arguments import Data, create_source
from nlpcli.records.source import Source
from nlpcli.retrieval.runs import read_run
from nlpcli.retrieval.trec import load_judgements
lazy from nlpcli.metrics.comparison import compare_rankings


@check_arguments
def evaluate_ranking(
    data: Data,
    *,
    qrels: FilePath | Mapping[Any, Any] | None = None,
    gold: Name | None = None,
    predicted: Name = "hits",
    id_field: Name | None = None,
    cutoff: PositiveInt | Sequence[PositiveInt] = (),
    relevance_level: PositiveInt = 1,
    all_queries: bool = False,
    per_query: bool = False,
    **options: Unpack[ComparisonArguments],
) -> dict[str, Any] | list[dict[str, Any]]:
    """Return trec_eval's measures of search results, as `nlpcli eval ranking` does.

    Args:
        data: Queries with their hits, or the path of a TREC run.
        qrels: The judgements: a file, or a dict from each query id to `{document id: grade}` or relevant ids.
        gold: Instead of `qrels`, the field that holds a query's judgements, in either of those forms.
        predicted: The field that holds the hits.
        id_field: The field that identifies a query; by default `id`, else `_id`.
        cutoff: The ranks for nDCG, precision and recall; by default 5, 10 and 100, up to the run's depth.
        relevance_level: The minimum grade of a relevant document.
        all_queries: Whether judged queries that the run lacks score 0, instead of being excluded.
        per_query: Whether to return a record for each query, instead of the means.
        options: The reading options; and `compare`, `samples` and `seed`, to test two systems instead.
    """
    if (qrels is None) == (gold is None):
        raise UsageError("name the judgements with either `qrels` or `gold`")
    source = create_source(data, options, gold, predicted, id_field)
    if qrels == "-" and source.reads_stdin:
        raise UsageError("stdin holds the judgements, so name the file of the run")
    judgements = None if qrels is None else load_judgements(qrels)

    def score_queries(source: Source, predicted: str) -> dict[str, dict[str, float]]:
        run, grades = read_run(source, judgements, predicted, gold or "", id_field)
        cutoffs = [cutoff] if isinstance(cutoff, int) else cutoff or ranking.select_cutoffs(run)
        return ranking.per_query(run, grades, cutoffs, relevance_level, all_queries)

    if comparison := create_comparison(options, "hits", predicted=predicted != "hits", per_query=per_query):
        return compare_rankings(source, comparison, score_queries)
    queries = score_queries(source, predicted)
    if per_query:
        return [{"id": query, **measures} for query, measures in queries.items()]
    return ranking.summarize(queries)
