"""Term frequencies and keywords of groups of documents."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from heapq import nsmallest
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np

from nlpcli.arguments import FilePath, Name, NonNegativeInt, PositiveInt, check_arguments, reject_arguments
from nlpcli.errors import DataError, UsageError, truncate_text, warn
from nlpcli.records import Batch, Source
from nlpcli.records.arguments import Data
from nlpcli.records.batch import Label
from nlpcli.records.labels import normalize_label
from nlpcli.text import segment, stages
from nlpcli.text.arguments import TextArguments, open_text_input
from nlpcli.text.coded import encode_texts
from nlpcli.text.prep import GIVEN, PreprocessingConfig, TextOptions, check_same_preprocessing
lazy from nlpcli.vectors.group_plots import plot_groups

type Period = Literal["year", "month", "day"]

_PERIOD_PARTS = {"year": 1, "month": 2, "day": 3}
_TIME = r"(?:[T ,]+\d\d?:.*)?"
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/](0[1-9]|1[0-2]|[1-9](?=[-/]))(?:[-/]([0-3]?\d))?)?" + _TIME)
# The order of day and month varies by country, so only the year is read.
_YEAR_LAST = re.compile(
    r"(?:[0-3]?\d[-/.][0-3]?\d[-/.]|[0-3]?\d\.?[ -]\w{3,9}[ -]|\w{3,9} \d\d?, )(\d{4})" + _TIME
)


class _Counts(NamedTuple):
    """By group name, where "" is the group of records without a value. `totals` counts each record once."""

    documents: Counter[str]
    terms: dict[str, Counter[str]]
    totals: Counter[str]
    preprocessing: PreprocessingConfig


@check_arguments
def compare_groups(
    data: Data,
    *,
    by: Name,
    period: Period | None = None,
    keyness: bool = False,
    term: Name | Sequence[Name] = (),
    top: NonNegativeInt | None = None,
    min_count: PositiveInt | None = None,
    drop_punctuation: bool = False,
    plot: FilePath | None = None,
    **options: Unpack[TextArguments],
) -> list[dict[str, Any]]:
    """Return a record for each group and each of its most frequent terms, or its keywords.

    Args:
        data: The documents.
        by: The field that holds the group, a list of groups, or a date.
        period: The part of a date that is the group; by default its year.
        keyness: Whether to compare each group with the other documents, and rank terms by log-likelihood.
        term: The words to report for every group, instead of the `top` ones.
        top: The number of terms for each group; by default 10.
        min_count: The minimum count of a term in a group; by default 2 with `keyness`, else 1.
        drop_punctuation: Whether to count only words.
        plot: A .svg, .png or .pdf file to plot the records in.
        options: The reading and preprocessing options.
    """
    if term:
        reject_arguments("selects terms, which `term` already names", top=top, min_count=min_count)
    source, text_options = open_text_input(data, options, by)
    counts = _count_groups(source, text_options, by, period, drop_punctuation)
    if keyness and len(counts.terms) < 2:
        raise DataError(f'`keyness` needs two groups or more, but "{by}" has {len(counts.terms)}')
    words = [term] if isinstance(term, str) else term
    terms = list(dict.fromkeys(_preprocess_term(word, counts.preprocessing) for word in words))
    records = []
    corpus_size = counts.totals.total()
    for name in sorted(counts.terms, key=_get_sort_key):
        table = counts.terms[name]
        size = table.total()
        compare = partial(_compute_keyness, table, size, counts.totals, corpus_size - size)
        selected = terms
        if not terms:
            scores: dict[str, float] = {
                word: count for word, count in table.items() if count >= (min_count or 1 + keyness)
            }
            if keyness:
                scores = {
                    word: compare(word)["log_likelihood"]
                    for word in scores
                    if table[word] * corpus_size > counts.totals[word] * size
                }
            ranked = nsmallest(10 if top is None else top, ((-score, word) for word, score in scores.items()))
            selected = [word for _, word in ranked]
        records += [
            {"group": name or None, "documents": counts.documents[name], "group_tokens": size, "term": word}
            | {"count": table[word], "per_million": 1e6 * table[word] / size if size else None}
            | (compare(word) if keyness else {})
            for word in selected
        ]
    if plot is not None:
        plot_groups(str(plot), records, by, "log_likelihood" if keyness else "per_million", bool(terms))
    return records


def _compute_keyness(
    table: Counter[str], size: int, totals: Counter[str], rest_size: int, word: str
) -> dict[str, Any]:
    """Return Rayson and Garside's log-likelihood, and Hardie's log ratio, of `word` in the group `table`."""
    count, rest_count = table[word], totals[word] - table[word]
    if not (size and rest_size and totals[word]):
        return {"rest_count": rest_count, "log_likelihood": 0.0, "log_ratio": None}
    probability = totals[word] / (size + rest_size)
    cells = ((count, size), (rest_count, rest_size))
    likelihood = 2 * sum(
        observed * math.log(observed / total / probability) for observed, total in cells if observed
    )
    ratio = math.log2((count or 0.5) / size / ((rest_count or 0.5) / rest_size))
    return {"rest_count": rest_count, "log_likelihood": max(0.0, likelihood), "log_ratio": ratio}


def _preprocess_term(word: str, steps: PreprocessingConfig) -> str:
    if steps.tokenizer == GIVEN:
        steps = steps.replace(tokenizer="whitespace")
    [tokens] = encode_texts([word], steps).apply_steps(steps).to_lists()
    if len(tokens) != 1:
        raise UsageError(
            f'`term` "{word}" is {len(tokens)} tokens after preprocessing, expected 1; '
            "nlpcli concordance finds phrases"
        )
    return str(tokens[0])


def _get_sort_key(name: str) -> tuple[bool, list[Any]]:
    """Numbers sort by value, also inside text. The group without a name is last."""
    parts = re.split(r"((?:^-)?\d{1,100}(?:\.\d+)?)", name)
    return not name, [float(part) if index % 2 else part for index, part in enumerate(parts)]


def _get_group_name(field: str, period: Period | None, value: Label) -> str:
    name = normalize_label(value)
    date = _YEAR_FIRST.fullmatch(name) or _YEAR_LAST.fullmatch(name)
    part_count = _PERIOD_PARTS[period or "year"]
    if date and len(parts := list(filter(None, date.groups()))) >= part_count:
        return "-".join(part.zfill(2) for part in parts[:part_count])
    if period and name:
        raise DataError(f'"{field}" is "{truncate_text(name)}", but `period` needs a date such as 2024-03-31')
    return name


def _count_groups(
    source: Source, options: TextOptions, field: str, period: Period | None, drop_punctuation: bool
) -> _Counts:
    documents: Counter[str] = Counter()
    totals: Counter[str] = Counter()
    terms: dict[str, Counter[str]] = defaultdict(Counter)
    preprocessing = None
    for counts in source.map(partial(_count_batch, options, field, period, drop_punctuation)):
        preprocessing = check_same_preprocessing(preprocessing, counts.preprocessing)
        documents.update(counts.documents)
        totals.update(counts.totals)
        for name, table in counts.terms.items():
            terms[name].update(table)
    return _Counts(documents, terms, totals, preprocessing or options.apply_to(PreprocessingConfig()))


def _count_batch(
    options: TextOptions, field: str, period: Period | None, drop_punctuation: bool, batch: Batch
) -> _Counts:
    members: dict[str, list[int]] = defaultdict(list)
    for index, value in enumerate(batch.get_column(field, Label | list[Label] | None, "name it with `by`")):
        labels = value if isinstance(value, list) else [] if value is None else [value]
        for name in {_get_group_name(field, period, label) for label in labels} or [""]:
            members[name].append(index)
    tokens = stages.read_sequences(batch, options)
    warn(f'a record has an empty "{field}", so its group is null', len(members.get("", ())))
    if drop_punctuation:
        pairs = zip(tokens.words, segment.compute_term_mask(tokens.words), strict=True)
        tokens = tokens.replace_words(
            [word if is_word else None for word, is_word in pairs], tokens.preprocessing
        )
    ids, offsets, words = np.asarray(tokens.ids), tokens.offsets, np.array(tokens.words, object)

    def count_records(indices: Sequence[int]) -> Counter[str]:
        record_ids = [ids[offsets[index] : offsets[index + 1]] for index in indices]
        distinct, counts = np.unique(np.concatenate([ids[:0], *record_ids]), return_counts=True)
        return Counter(dict(zip(words[distinct].tolist(), counts.tolist(), strict=True)))

    return _Counts(
        Counter({name: len(indices) for name, indices in members.items()}),
        {name: count_records(indices) for name, indices in members.items()},
        count_records(range(len(batch))),
        tokens.preprocessing,
    )
