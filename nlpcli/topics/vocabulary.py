"""Selects the terms of a topic model: by default, without those that make topics unreadable."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.types import BoolArray, Int64Array
from nlpcli.vectors.counts import Cutoffs, TermCounter

# Nearly every word is in most of a few long documents, so document frequency is measured on this many terms.
PASSAGE_LENGTH = 200
# A term whose rate varies more than this between documents (variance / mean squared) distinguishes them.
MAX_DISPERSION = 0.3
MIN_DOCUMENTS_FOR_MAX_DF = 20
MAX_LISTED_TERMS = 100

# Numbers and initials make no readable topic. Outside ASCII, one character can be a word.
_is_wordlike = re.compile(r"[A-Za-z].|.[A-Za-z]|[^\x00-\x7f]").search


def select_terms(
    counts: TermCounter, batches: Iterable[CsrMatrix], cutoffs: Cutoffs, use_defaults: bool
) -> tuple[Int64Array, dict[str, Any]]:
    """Return the ids of the terms to keep, and a report on the others.

    `counts` describes the documents in `batches`. With `use_defaults`, a default replaces each missing
    member of `cutoffs`, and non-word terms are dropped.
    """
    terms, frequencies, totals = counts.get_statistics()[:3]
    all_ids = counts.select_terms()
    ids = counts.select_terms(cutoffs._replace(max_terms=None))
    frequent_ids = np.setdiff1d(counts.select_terms(Cutoffs(min_df=cutoffs.min_df)), ids)
    non_word_ids = ids[:0]

    def apply_default(ids: Int64Array, drop_mask: BoolArray) -> tuple[Any, Any]:
        """Split `ids` into kept and dropped. A default that takes half of them does not suit the corpus."""
        drop_mask = drop_mask & (2 * frequencies[ids[drop_mask]].sum() < frequencies[ids].sum())
        return ids[~drop_mask], ids[drop_mask]

    if use_defaults:
        if cutoffs.min_df is None:
            ids, _ = apply_default(ids, frequencies[ids] < min(5, 1 + counts.document_count // 100))
        if cutoffs.max_df is None and counts.document_count >= MIN_DOCUMENTS_FOR_MAX_DF:
            ids, frequent_ids = apply_default(ids, _find_ubiquitous_terms(counts, batches)[ids])
        ids, non_word_ids = apply_default(ids, np.array([not _is_wordlike(term) for term in terms.take(ids)]))
    ids = counts.select_most_common(ids, cutoffs.max_terms)
    listed_ids = frequent_ids[np.argsort(-totals[frequent_ids], kind="stable")[:MAX_LISTED_TERMS]]
    return ids, {
        "frequent": terms.take(listed_ids).tolist(),
        "frequent_count": len(frequent_ids),
        "rare_count": len(all_ids) - len(ids) - len(frequent_ids) - len(non_word_ids),
        "non_word_count": len(non_word_ids),
    }


def _find_ubiquitous_terms(counts: TermCounter, batches: Iterable[CsrMatrix]) -> BoolArray:
    """Return a mask of the terms that are in over half of all passages, and spread evenly over documents."""
    _, frequencies, totals, document_count, _ = counts.get_statistics()
    mask = 2 * frequencies > document_count
    if not mask.any():
        return mask
    passage_counts, pair_counts, pair_rates = sums = np.zeros((3, len(mask)))
    for rows in batches:
        lengths = rows.sum_rows()
        rows = rows.filter_entries(mask[rows.columns])
        lengths = lengths[rows.get_entry_rows()]
        in_passage = 1 - (1 - np.minimum(1, PASSAGE_LENGTH / lengths)) ** rows.values
        # The mean of c (c - 1) is that of the squared rate, without the Poisson noise in the count c.
        pairs = rows.values * (rows.values - 1)
        for total, values in zip(sums, (in_passage, pairs, pairs / lengths), strict=True):
            np.add.at(total, rows.columns, values)
    # A header word has one rate for each document, and a filler word one for each token.
    second_moments = np.minimum(pair_counts * document_count, pair_rates * totals.sum())
    return mask & (2 * passage_counts > document_count) & (second_moments < (1 + MAX_DISPERSION) * totals**2)
