"""The bags of words of a batch, as a sparse matrix over the batch's own terms."""

from array import array
from typing import NamedTuple

from nlpcli.numeric.strings import StringInterner, StringTable
from nlpcli.text.coded import Coded, transform_words
from nlpcli.text.kernels import ngrams, token_ids
from nlpcli.text.prep import PreprocessingConfig


class TermCountMatrix(NamedTuple):
    """Record i has the terms `ids[offsets[i]:offsets[i + 1]]`, each once, with their `counts`.

    `terms` are distinct, in order of first appearance; the words of an n-gram are joined by spaces.
    `numpy.asarray` views the int32 `ids`, float64 `counts` and int64 `offsets` without a copy.
    `preprocessing` has the steps that produced the terms.
    """

    terms: StringTable
    ids: array[int]
    counts: array[float]
    offsets: array[int]
    preprocessing: PreprocessingConfig

    def dicts(self) -> list[dict[str, float]]:
        """Return a `{term: count}` dict for each record."""
        terms = self.terms.tolist()
        return [
            {terms[self.ids[index]]: self.counts[index] for index in range(start, end)}
            for start, end in zip(self.offsets, self.offsets[1:], strict=False)
        ]


def count_terms(words: Coded) -> TermCountMatrix:
    """Return the term counts of `words`, to which all word-level steps have been applied."""
    terms, ids, offsets = StringTable.from_strings(words.words), words.ids, words.offsets
    if words.preprocessing.ngrams > 1:
        ids, offsets, prefix_ids, last_ids = ngrams.assign_ngram_ids(
            ids, offsets, len(terms), words.preprocessing.ngrams
        )
        has_spaces = b" " in terms.data
        terms = StringTable(*ngrams.join_ngrams(prefix_ids, last_ids, terms.data, terms.offsets))
        if has_spaces:
            # The token "New York" and the bigram of "New" and "York" are the same string, so one term.
            interner = StringInterner()
            ids, offsets = token_ids.remap_ids(ids, offsets, interner.add_strings(terms))
            terms = interner.to_table()
    return _build_matrix(terms, ids, offsets, None, words.preprocessing)


def sum_term_weights(coded: Coded, weights: array[float], target: PreprocessingConfig) -> TermCountMatrix:
    """Return the terms of `coded` with their `weights` summed, after the missing steps of `target`."""
    new_words = transform_words(coded.words, coded.preprocessing, target)
    if new_words is not coded.words:
        if None in new_words:
            entries = zip(coded.ids, weights, strict=True)
            weights = array("d", [weight for term, weight in entries if new_words[term] is not None])
        coded = coded.replace_words(new_words, target)
    return _build_matrix(StringTable.from_strings(coded.words), coded.ids, coded.offsets, weights, target)


def _build_matrix(
    terms: StringTable,
    ids: array[int],
    offsets: array[int],
    weights: array[float] | None,
    preprocessing: PreprocessingConfig,
) -> TermCountMatrix:
    ids, counts, offsets = ngrams.count_terms(ids, offsets, len(terms), weights)
    if preprocessing.binary:
        counts = array("d", [1]) * len(counts) if weights is None else array("d", map(bool, counts))
    return TermCountMatrix(terms, ids, counts, offsets, preprocessing)
