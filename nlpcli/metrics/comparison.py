"""The statistics by which the bootstrap compares two systems' labels, tags, rankings or translations."""

from collections.abc import Callable, Mapping
from operator import eq
from typing import Any

import numpy as np

from nlpcli.errors import DataError
from nlpcli.metrics.bootstrap import Statistics, count_items, run_paired_bootstrap
from nlpcli.metrics.labels import LabelNames, format_labels, require_common_label
from nlpcli.metrics.precision_recall import compute_precision_recall, compute_ratio
from nlpcli.metrics.ranking import TOTALS
from nlpcli.metrics.systems import Comparison
from nlpcli.metrics.tags import is_span_scheme, read_tag_pairs
from nlpcli.metrics.translation import create_metrics, read_translation_pairs
from nlpcli.numeric.types import Float64Array
from nlpcli.records.batch import Batch
from nlpcli.records.labels import normalize_label
from nlpcli.records.source import Source
from nlpcli.records.span_tags import find_spans
from nlpcli.records.targets import read_labels_or_lists


def compare_labels(source: Source, comparison: Comparison, gold: str) -> dict[str, Any]:
    """Return the `comparison` of two classifiers on `source`, against the field `gold`."""

    def read_records(batch: Batch) -> list[tuple[bool, tuple[LabelNames, ...]]]:
        columns = [read_labels_or_lists(batch, gold, "name it with `gold`")]
        columns += [
            read_labels_or_lists(batch, field, "", is_optional=True)
            for field in comparison.find_fields(batch)
        ]
        return [
            (list in map(type, values), tuple(map(_normalize_labels, values)))
            for values in zip(*columns, strict=True)
        ]

    records = count_items(source.map(read_records))
    has_lists = any(is_list for is_list, _ in records)
    golds, *systems = (sorted({name for _, sets in records for name in sets[side]}) for side in range(3))
    for predictions in systems:
        require_common_label(golds, predictions)
    # Two columns count records and exact matches. Each class then has two: matches, and gold plus predicted.
    columns = {name: 2 + 2 * index for index, name in enumerate(sorted(set(golds).union(*systems)))}

    def get_statistics(expected: LabelNames, actual: LabelNames) -> Statistics:
        matches = ((columns[name], 1) for name in actual if name in expected)
        return (
            (0, 1),
            (1, expected == actual),
            *matches,
            *((columns[name] + 1, 1) for name in expected + actual),
        )

    def score(sums: Float64Array) -> dict[str, float]:
        matches, totals = sums[2::2], sums[3::2]
        f1_scores = 2 * matches[totals > 0] / totals[totals > 0]
        accuracy, macro = sums[1] / sums[0], compute_ratio(f1_scores.sum(), len(f1_scores))
        if has_lists:
            return {
                "micro_f1": compute_ratio(2 * matches.sum(), totals.sum()),
                "macro_f1": macro,
                "accuracy": accuracy,
            }
        return {"accuracy": accuracy, "f1": macro}

    pairs = [
        (get_statistics(expected, first), get_statistics(expected, second), count)
        for (_, (expected, first, second)), count in records.items()
    ]
    return run_paired_bootstrap(pairs, 2 + 2 * len(columns), score, comparison)


def _normalize_labels(value: Any) -> LabelNames:
    return tuple(sorted(set(map(normalize_label, format_labels(value)))))


def compare_tags(source: Source, comparison: Comparison, gold: str) -> dict[str, Any]:
    """Return the `comparison` of two taggers on `source`, against the field `gold`. Records are resampled."""

    def read_records(batch: Batch) -> tuple[list[tuple[Statistics, ...]], list[set[str]]]:
        (golds, first), (_, second) = (
            read_tag_pairs(batch, gold, field) for field in comparison.find_fields(batch)
        )
        tagsets = [set[str]().union(*sentences) for sentences in (golds, first, second)]
        return [
            (_count_tags(expected, a), _count_tags(expected, b))
            for expected, a, b in zip(golds, first, second, strict=True)
        ], tagsets

    batches = list(source.map(read_records))
    records = count_items(statistics for statistics, _ in batches)
    golds, *systems = (
        sorted(set[str]().union(*(tagsets[side] for _, tagsets in batches))) for side in range(3)
    )
    if not golds:
        raise DataError("no tags to score")
    for predictions in systems:
        require_common_label(golds, predictions)
    has_spans = is_span_scheme(golds)

    def score(sums: Float64Array) -> dict[str, float]:
        spans = compute_precision_recall(*sums[2:]) if has_spans else {}
        return dict(reversed(spans.items())) | {"accuracy": compute_ratio(sums[0], sums[1])}

    return run_paired_bootstrap([(a, b, count) for (a, b), count in records.items()], 5, score, comparison)


def _count_tags(expected: list[str], actual: list[str]) -> Statistics:
    gold_spans, spans = find_spans(expected), find_spans(actual)
    counts = (
        sum(map(eq, expected, actual, strict=True)),
        len(expected),
        len(gold_spans & spans),
        len(spans),
        len(gold_spans),
    )
    return tuple(enumerate(counts))


def compare_translations(
    source: Source, comparison: Comparison, gold: str, lower: bool, tokenizer: str | None
) -> dict[str, Any]:
    """Return the `comparison` of two translators on `source`, against the field `gold`.

    `lower` and `tokenizer` are as for `score_translations`.
    """
    batches = list(
        source.map(
            lambda batch: [
                read_translation_pairs(batch, gold, field) for field in comparison.find_fields(batch)
            ]
        )
    )
    systems = []
    for side in range(2):
        bleu, chrf, texts = create_metrics([batch[side] for batch in batches], lower, tokenizer)
        # sacrebleu's own paired tests use these two methods; it has no public access to the statistics.
        bleu_rows, chrf_rows = (metric._extract_corpus_statistics(*texts) for metric in (bleu, chrf))
        systems.append(
            [tuple(enumerate(left + right)) for left, right in zip(bleu_rows, chrf_rows, strict=True)]
        )
    bleu_count = len(bleu_rows[0])

    def score(sums: Float64Array) -> dict[str, float]:
        counts = sums.astype(np.int64).tolist()
        return {
            "bleu": bleu._compute_score_from_stats(counts[:bleu_count]).score,
            "chrf": chrf._compute_score_from_stats(counts[bleu_count:]).score,
        }

    pairs = [(first, second, 1) for first, second in zip(*systems, strict=True)]
    return run_paired_bootstrap(pairs, len(systems[0][0]), score, comparison)


def compare_rankings(
    source: Source,
    comparison: Comparison,
    score_queries: Callable[[Source, str], Mapping[str, Mapping[str, float]]],
) -> dict[str, Any]:
    """Return the `comparison` of two rankers on `source`.

    `score_queries` returns the measures of each query, given a source and the hits field.
    """
    # The stream can be read only once.
    batches = list(source.map(lambda batch: (batch.records(), comparison.find_fields(batch))))
    if not batches:
        raise DataError("the input has no queries")
    records = Source(items=[record for records, _ in batches for record in records], skip_bad=source.skip_bad)
    first, second = (score_queries(records, field) for field in batches[0][1])
    if not (queries := [query for query in first if query in second]):
        raise DataError("the two systems of `compare` have no query in common")
    # Default cutoffs depend on each run's depth.
    names = [name for name in first[queries[0]] if name in second[queries[0]] and name not in TOTALS]

    def get_statistics(measures: Mapping[str, float]) -> Statistics:
        return tuple(enumerate(measures[name] for name in names))

    def score(sums: Float64Array) -> dict[str, float]:
        return dict(zip(names, (sums / len(queries)).tolist(), strict=True))

    pairs = [(get_statistics(first[query]), get_statistics(second[query]), 1) for query in queries]
    return run_paired_bootstrap(pairs, len(names), score, comparison)
