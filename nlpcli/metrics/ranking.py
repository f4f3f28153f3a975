"""Measures of a ranking against relevance judgements, as trec_eval defines them."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence

from nlpcli.errors import DataError, format_list, warn

# For each query, the score or the grade of each document.
Run = Mapping[str, Mapping[str, float]]
Judgements = Mapping[str, Mapping[str, int]]

CUTOFFS = (5, 10, 100)
_DEFAULT_SEARCH_DEPTH = 10
TOTALS = ("retrieved", "relevant", "relevant_retrieved")


def places_of(names: Iterable[str], scores: Mapping[str, float]) -> list[int]:
    """Return the 1-based rank of each of `names`. As in trec_eval, equal `scores` sort by descending name."""
    sorted_scores = sorted(scores.values())
    tied: dict[float, list[str]] = {}
    ranks = []
    for name in names:
        score = scores[name]
        low, high = bisect_left(sorted_scores, score), bisect_right(sorted_scores, score)
        if high - low > 1:
            if not tied:
                for other_score, other in sorted(zip(scores.values(), scores, strict=True)):
                    tied.setdefault(other_score, []).append(other)
            low += bisect_left(tied[score], name)
        ranks.append(len(sorted_scores) - low)
    return ranks


def discounted_gain(graded: Sequence[tuple[int, int]], cutoff: float) -> float:
    """Return the DCG of the (1-based rank, grade) pairs in `graded`, up to the rank `cutoff`."""
    return sum(grade / math.log2(rank + 1) for rank, grade in graded if grade > 0 and rank <= cutoff)


def query_measures(
    scores: Mapping[str, float], grades: Mapping[str, int], cutoffs: Sequence[int] = CUTOFFS, level: int = 1
) -> dict[str, float]:
    """Return the measures of one query's document `scores` against its `grades`, at each of `cutoffs`.

    A document is relevant if its grade is at least `level`. nDCG takes the grades as gains.
    """
    judged = {name: grade for name, grade in grades.items() if name in scores}
    ranked_grades = sorted(zip(places_of(judged, scores), judged.values(), strict=True))
    ideal = list(enumerate(sorted(grades.values(), reverse=True), 1))
    relevant = sum(grade >= level for grade in grades.values())
    ranks = [rank for rank, grade in ranked_grades if grade >= level]

    def count_relevant(cutoff: int) -> int:
        return sum(rank <= cutoff for rank in ranks)

    def compute_ndcg(cutoff: float) -> float:
        return _divide_or_zero(discounted_gain(ranked_grades, cutoff), discounted_gain(ideal, cutoff))

    return {
        "map": _divide_or_zero(sum(count / rank for count, rank in enumerate(ranks, 1)), relevant),
        "mrr": 1 / ranks[0] if ranks else 0.0,
        "r_precision": _divide_or_zero(count_relevant(relevant), relevant),
        "ndcg": compute_ndcg(math.inf),
        **{f"ndcg_{cutoff}": compute_ndcg(cutoff) for cutoff in cutoffs},
        **{f"precision_{cutoff}": count_relevant(cutoff) / cutoff for cutoff in cutoffs},
        **{f"recall_{cutoff}": _divide_or_zero(count_relevant(cutoff), relevant) for cutoff in cutoffs},
        "retrieved": len(scores),
        "relevant": relevant,
        "relevant_retrieved": len(ranks),
    }


def select_cutoffs(run: Run) -> list[int]:
    """Return the `CUTOFFS` within the depth of `run` (its longest ranking), or that depth if none is.

    Truncation makes rankings equally long. If only one of three or more is longest, they probably ended for
    lack of matches, so the depth is at least that of a default search.
    """
    lengths = list(map(len, run.values()))
    depth = max(lengths, default=0)
    if len(lengths) > 2 and lengths.count(depth) == 1:
        depth = max(depth, _DEFAULT_SEARCH_DEPTH)
    return [cutoff for cutoff in CUTOFFS if cutoff <= depth] or [max(depth, 1)]


def per_query(
    run: Run,
    judgements: Judgements,
    cutoffs: Sequence[int] = CUTOFFS,
    level: int = 1,
    all_queries: bool = False,
) -> dict[str, dict[str, float]]:
    """Return `query_measures`, with `cutoffs` and `level`, for each query in both `run` and `judgements`.

    With `all_queries`, judged queries that are not in `run` are included, and score 0.
    """
    queries = [query for query in run if query in judgements]
    if not queries:
        raise DataError(
            f"no query of the run ({format_list(run, 4) or 'it is empty'}) is in the judgements "
            f"({format_list(judgements, 4)}); give the queries the ids that `qrels` uses"
        )
    warn("queries without judgements were left out", len(run) - len(queries))
    missing = [query for query in judgements if query not in run]
    if all_queries:
        queries += missing
    else:
        warn("judged queries are not in the run; `all_queries` scores them 0", len(missing))
    return {query: query_measures(run.get(query, {}), judgements[query], cutoffs, level) for query in queries}


def summarize(queries: Mapping[str, Mapping[str, float]]) -> dict[str, float]:
    """Return the mean of each measure over `queries`, and the sum of each count."""
    summary: dict[str, float] = {}
    for name in next(iter(queries.values())):
        values = [measures[name] for measures in queries.values()]
        summary[name] = sum(values) if name in TOTALS else math.fsum(values) / len(values)
    return {**summary, "n": len(queries)}


def _divide_or_zero(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else 0.0
