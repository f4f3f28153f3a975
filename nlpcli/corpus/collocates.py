"""Counts and ranks the words around the occurrences of a query."""

from collections import Counter
from functools import partial
from typing import Any

import numpy as np

from nlpcli.corpus.concordance_query import Query
from nlpcli.records import Batch, Source
from nlpcli.records.batch import TextField
from nlpcli.text import segment
from nlpcli.text.coded import Coded
from nlpcli.text.prep import BAG_OF_WORDS, PreprocessingConfig
from nlpcli.vectors.collocations import MEASURES


def rank_collocates(
    source: Source, query: Query, field: TextField | None, window: int, measure: str, min_count: int
) -> list[dict[str, Any]]:
    """Return the collocates of `query` in `field` of `source`, by descending `measure`.

    A collocate occurs `min_count` times or more within `window` words of an occurrence.
    """
    totals: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    for batch_totals, batch_counts in source.map(partial(_count_words, query, field, window)):
        totals.update(batch_totals)
        counts.update(batch_counts)
    window_size, corpus_size = counts.total(), totals.total()
    terms = sorted(
        term
        for term, count in counts.items()
        if count >= min_count and count * corpus_size > totals[term] * window_size
    )
    observed, frequencies = (np.array([table[term] for term in terms], float) for table in (counts, totals))
    scores = MEASURES[measure](observed, np.full(len(terms), float(window_size)), frequencies, corpus_size)
    records = [
        {"term": term, "count": counts[term], "corpus_count": totals[term], "score": score}
        for term, score in zip(terms, scores.tolist(), strict=True)
    ]
    return [records[index] for index in np.argsort(-scores, kind="stable")]


def _count_words(query: Query, field: TextField | None, window: int, batch: Batch) -> list[dict[str, int]]:
    """Return the counts of the words outside the occurrences, and of those in at least one window."""
    texts, occurrences = query.find_occurrences(batch, field)
    spans = segment.word_spans(texts)
    tokens = Coded.from_spans(texts, spans, PreprocessingConfig())
    is_word = np.frombuffer(segment.compute_term_mask(tokens.words), np.bool_)[np.asarray(tokens.ids)]
    bounds = np.asarray(spans.bounds).reshape(-1, 2)[is_word]
    words = tokens.apply_steps(BAG_OF_WORDS.replace(lower=not query.case_sensitive))
    ids, starts, ends = np.asarray(words.ids), bounds[:, 0], bounds[:, 1]
    is_outside, is_near = np.ones(len(ids), np.bool_), np.zeros(len(ids), np.bool_)
    for index, start, end in occurrences:
        low, high = words.offsets[index : index + 2]
        first = low + int(ends[low:high].searchsorted(np.int32(start), "right"))
        last = low + int(starts[low:high].searchsorted(np.int32(end)))
        is_outside[first:last] = False
        is_near[max(low, first - window) : min(high, last + window)] = True
    tables = (np.bincount(ids[mask]).tolist() for mask in (is_outside, is_outside & is_near))
    return [
        {word: count for word, count in zip(words.words, table, strict=False) if count} for table in tables
    ]
