"""Reads search results for evaluation: records with hits, or the lines of a TREC run."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice, tee
from typing import NamedTuple

import msgspec

from nlpcli.errors import DataError, UsageError, truncate_text, warn
from nlpcli.metrics.ranking import Judgements, Run
from nlpcli.records import Batch, Label, Record, Source
from nlpcli.records.chunks import ReadOptions, RecordBlock, split_by_line
from nlpcli.records.inputs import Block, decode_utf8
from nlpcli.retrieval.kernels.run_lines import parse_run_lines
from nlpcli.retrieval.trec import (
    BY_ID,
    CHUNK_NAMINGS,
    NAMINGS,
    Grades,
    Hit,
    Naming,
    format_names,
    is_header,
    normalize_grades,
    read_query_names,
)

_RUN_LINES_FIELD = "\0run_lines"
_MAX_HEADER_LINE = 20


class _Ranking(NamedTuple):
    """A query's hits: all of them, from a record, or those on consecutive lines of a run."""

    query: str | None
    is_complete: bool
    ids: Collection[str]
    """From run lines, a dict that also holds the scores."""
    scores: Sequence[float]
    hits: Sequence[Hit] = ()
    """Set only if a hit has a `file`, `sentence` or `chunk`, which may be part of its name."""
    grades: dict[str, int] | None = None

    def get_names(self, naming: Naming) -> Collection[str]:
        return format_names(self.hits, naming) if self.hits else self.ids


class _RunSource(Source, frozen=True):
    """Reads plain text, and TSV without a column of hits, as a TREC run, without a record for each line."""

    predicted: str = "hits"

    def split_blocks(
        self, format: str, origin: ReadOptions, blocks: Iterator[Block]
    ) -> Iterator[RecordBlock]:
        is_run = format == "text"
        if format == "tsv" and not self.columns and self.header_row is None and self.delimiter is None:
            blocks, lookahead = tee(blocks)
            lines = (line for block in lookahead for line in block.split_lines())
            is_run = not any(map(self._is_record_header, islice(lines, _MAX_HEADER_LINE)))
        if is_run:
            return split_by_line(origin, blocks, self._parse_run_lines)
        return super().split_blocks(format, origin, blocks)

    def _is_record_header(self, line: bytes) -> bool:
        cells = [cell.strip('" ') for cell in re.split("[\t;,]", line.decode(errors="replace").lower())]
        # In a run, the same word could be the tag, which follows the score.
        return self.predicted.lower() in cells and not any(cell[:1].isdigit() for cell in cells[4:5])

    def _parse_run_lines(self, raw_lines: list[bytes], lines: Sequence[int]) -> list[Record]:
        if (
            raw_lines
            and lines[0] == 1
            and len(raw_lines[0].split()) >= 6
            and is_header(decode_utf8(raw_lines[0]))
        ):
            raw_lines = raw_lines[1:]
        try:
            return [{_RUN_LINES_FIELD: group} for group in parse_run_lines(raw_lines)]
        except ValueError:
            form, line = "query Q0 document rank score tag", truncate_text(decode_utf8(raw_lines[0]))
            raise DataError(f'neither a record with "{self.predicted}" nor "{form}": {line}') from None


def read_run(
    source: Source,
    judgements: Judgements | None,
    predicted: str = "hits",
    gold: str = "relevant",
    id_field: str | None = None,
) -> tuple[Run, Judgements]:
    """Return the run in `source`, and `judgements` or, if that is None, those in the field `gold`.

    A record has its hits in `predicted`, and its id in `id_field` (default `id`, else `_id`).
    """
    read_batch = partial(
        _read_rankings, predicted=predicted, gold=gold if judgements is None else None, id_field=id_field
    )
    if judgements is not None:
        source = _RunSource(**msgspec.structs.asdict(source), predicted=predicted)
    queries: dict[str, list[_Ranking]] = {}
    record_judgements = {}
    for rankings in source.map(read_batch):
        for ranking in rankings:
            query = ranking.query or str(len(queries) + 1)
            if ranking.is_complete and query in queries:
                raise DataError(
                    f"two records have the id {query}; give each query its own, or pass `id_field`"
                )
            queries.setdefault(query, []).append(ranking)
            record_judgements[query] = ranking.grades or {}
    if not queries:
        raise DataError("the input has no queries")
    judgements = record_judgements if judgements is None else judgements
    naming = _select_judged_naming([ranking for parts in queries.values() for ranking in parts], judgements)
    return {query: _merge_scores(query, parts, naming) for query, parts in queries.items()}, judgements


def _read_rankings(batch: Batch, predicted: str, gold: str | None, id_field: str | None) -> list[_Ranking]:
    if batch.contains_field(_RUN_LINES_FIELD):
        if id_field:
            raise UsageError("`id_field` names a field of records, but the input is a TREC run")
        return [
            _Ranking(query, False, scores, ()) for query, scores in batch.get_raw_values(_RUN_LINES_FIELD)
        ]
    queries: Sequence[str | None] = [None] * len(batch)
    if gold is None or batch.get_id_field(id_field):
        queries = read_query_names(batch, id_field)
    hit_lists = batch.get_column(predicted, list[Hit | Label], "name it with `predicted`")
    grades: Iterable[dict[str, int] | None] = [None] * len(batch)
    if gold is not None:
        grades = map(normalize_grades, batch.get_column(gold, Grades, "name it with `gold`"))
    return list(map(_create_ranking, queries, hit_lists, grades, strict=True))


def _create_ranking(query: str | None, items: list[Hit | Label], grades: dict[str, int] | None) -> _Ranking:
    hits = [hit if isinstance(hit, Hit) else Hit(hit) for hit in items]
    scores: Sequence[float] = [hit.score for hit in hits if hit.score is not None]
    if len(scores) < len(hits):
        # Without scores, hits keep their order.
        scores = range(len(hits), 0, -1)
    has_location = any(hit.file is not None or hit.sentence is not None or hit.is_chunk for hit in hits)
    return _Ranking(query, True, format_names(hits, BY_ID), scores, hits if has_location else (), grades)


def _select_judged_naming(rankings: Sequence[_Ranking], judgements: Judgements) -> Naming:
    """Return the naming under which the most hits of `rankings` occur in `judgements`."""
    judged = {name for grades in judgements.values() for name in grades}
    namings = NAMINGS if any(ranking.hits for ranking in rankings) else (BY_ID,)
    if len(namings) == 1 and not all(judged.isdisjoint(ranking.ids) for ranking in rankings):
        return BY_ID
    has_chunks = any(hit.is_chunk for ranking in rankings for hit in ranking.hits)
    match_counts = {
        naming: len(set().union(*(judged.intersection(ranking.get_names(naming)) for ranking in rankings)))
        for naming in (*namings, *(CHUNK_NAMINGS if has_chunks else ()))
    }
    best = max(match_counts, key=match_counts.__getitem__)
    if match_counts[best]:
        return best
    example = next((name for ranking in rankings for name in ranking.get_names(namings[-1])), None)
    if example and judged:
        warn(f"no hit is judged: hits have names like {example}, and judgements like {min(judged)}")
    return namings[-1]


def _pool_chunk_scores(query: str, ranking: _Ranking, naming: Naming) -> dict[str, float]:
    """Return the score of each document in `ranking`, which is that of its best chunk."""
    scores: dict[str, float] = {}
    files: dict[str, Label | None] = {}
    for name, hit, score in zip(ranking.get_names(naming), ranking.hits, ranking.scores, strict=True):
        if files.setdefault(name, hit.file) != hit.file:
            raise DataError(f"query {query} has the document {name} from two files; give each its own id")
        scores[name] = max(score, scores.get(name, score))
    return scores


def _merge_scores(query: str, parts: Sequence[_Ranking], naming: Naming) -> dict[str, float]:
    if len(parts) == 1 and isinstance(parts[0].ids, dict):
        return parts[0].ids
    if any(hit.is_chunk for hit in parts[0].hits):
        return _pool_chunk_scores(query, parts[0], naming)
    scores: dict[str, float] = {}
    for part in parts:
        scores.update(
            part.ids if isinstance(part.ids, dict) else zip(part.get_names(naming), part.scores, strict=True)
        )
    if len(scores) < sum(len(part.ids) for part in parts):
        [(name, _)] = Counter(name for part in parts for name in part.get_names(naming)).most_common(1)
        raise DataError(f"query {query} has the document {name} twice; give each document its own id")
    return scores
