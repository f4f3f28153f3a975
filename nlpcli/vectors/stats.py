"""Corpus statistics: sizes, the most frequent n-grams, collocations and Zipf's law."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nlpcli.numeric.kernels.sparse import PairCounter
from nlpcli.numeric.kernels.top_k import find_row_top_k
from nlpcli.numeric.strings import StringInterner, StringTable
from nlpcli.numeric.types import BoolArray, Int32Array, Int64Array
from nlpcli.records import Batch, Source
from nlpcli.text import segment, stages
from nlpcli.text.prep import PreprocessingConfig, TextOptions, check_same_preprocessing
from nlpcli.vectors import zipf
from nlpcli.vectors.collocations import MEASURES

_NO_WORD = -1
_ORDER_NAMES = {1: "unigrams", 2: "bigrams", 3: "trigrams"}


class _TokenStream(NamedTuple):
    """A batch's token ids, concatenated, with `_NO_WORD` at each boundary that no n-gram may cross."""

    words: StringTable
    ids: Int32Array
    documents: int
    preprocessing: PreprocessingConfig


class _NgramTable(NamedTuple):
    """The distinct n-grams of one order: each is a context, an n-gram of the order below, and a word."""

    contexts: Int32Array
    words: Int32Array
    counts: Int64Array


class CorpusStats:
    """The counts of the n-grams of `source`, up to the order `ngrams`, after the preprocessing `options`.

    No n-gram crosses a document boundary or, with `drop_punctuation`, a punctuation mark.
    """

    def __init__(
        self,
        source: Source,
        options: TextOptions = stages.NO_OPTIONS,
        ngrams: int = 3,
        drop_punctuation: bool = False,
    ) -> None:
        self.documents = 0
        self.ngrams = ngrams
        vocabulary = StringInterner()
        preprocessing = None
        # A unigram is the pair (empty context, word), so its id equals the word's id.
        counters = [PairCounter() for _ in range(max(2, ngrams))]
        for stream in source.map(lambda batch: _read_token_stream(batch, options, drop_punctuation)):
            preprocessing = check_same_preprocessing(preprocessing, stream.preprocessing)
            self.documents += stream.documents
            ids = np.append(vocabulary.add_strings(stream.words), np.int32(_NO_WORD))[stream.ids]
            contexts = np.zeros_like(ids)
            for length, pairs in enumerate(counters):
                contexts = pairs.add_pairs(contexts, ids[length:])
        self.words = vocabulary.to_table()
        self._tables = [_NgramTable(*pairs.to_arrays()) for pairs in counters]

    @property
    def word_counts(self) -> Int64Array:
        """The count of each word in `words`."""
        return self._tables[0].counts

    def summarize(self, top: int = 10, measure: str = "likelihood", min_count: int = 2) -> dict[str, Any]:
        """Return the record of `nlpcli stats`. `top`, `measure` and `min_count` are as for `collocations`."""
        tokens, types = int(self.word_counts.sum()), len(self.words)
        bigrams = self._tables[1].counts
        lists = {
            f"top_{_ORDER_NAMES.get(order, f'{order}grams')}": self.commonest(order, top)
            for order in range(1, self.ngrams + 1)
        }
        return {
            "documents": self.documents,
            "tokens": tokens,
            "types": types,
            "hapaxes": int((self.word_counts == 1).sum()),
            "type_token_ratio": types / tokens if tokens else None,
            "bigram_tokens": int(bigrams.sum()),
            "bigram_types": len(bigrams),
            "bigram_share": len(bigrams) / types**2 if types else None,
            "zipf_exponent": zipf.fit_exponent(self.word_counts),
            **lists,
            "collocations": self.collocations(top, measure, min_count),
        }

    def commonest(self, order: int, top: int = 10) -> list[dict[str, Any]]:
        """Return the `top` most frequent n-grams of `order`, with their relative frequencies."""
        table = self._tables[order - 1]
        top_indices = _select_largest(table.counts, top)
        counts = table.counts[top_indices]
        columns = {
            "ngram": self._format_ngrams(order, top_indices),
            "count": counts.tolist(),
            "probability": (counts / table.counts.sum()).tolist(),
        }
        if order > 1:
            continuations = np.bincount(table.contexts, table.counts)
            columns["conditional"] = (counts / continuations[table.contexts[top_indices]]).tolist()
        return _to_records(columns)

    def collocations(
        self, top: int = 10, measure: str = "likelihood", min_count: int = 2
    ) -> list[dict[str, Any]]:
        """Return the `top` word bigrams by `measure` that occur `min_count` times or more, above chance."""
        first_words, second_words, counts = self._tables[1]
        total = float(counts.sum())
        is_word = _get_word_mask(self.words.tolist())
        pairs = np.flatnonzero((counts >= min_count) & is_word[first_words] & is_word[second_words])
        pair_counts = counts[pairs].astype(np.float64)
        first_counts = np.asarray(np.bincount(first_words, counts), np.float64)[first_words[pairs]]
        second_counts = np.asarray(np.bincount(second_words, counts), np.float64)[second_words[pairs]]
        # The likelihood ratio is also high for negatively associated words.
        is_positive = pair_counts * total > first_counts * second_counts
        scores = MEASURES[measure](
            pair_counts[is_positive], first_counts[is_positive], second_counts[is_positive], total
        )
        top_indices = _select_largest(scores, top)
        top_pairs = pairs[is_positive][top_indices]
        columns = {"ngram": self._format_ngrams(2, top_pairs), "count": counts[top_pairs].tolist()}
        return _to_records({**columns, "score": scores[top_indices].tolist()})

    def _format_ngrams(self, order: int, ngram_ids: NDArray[Any]) -> list[str]:
        word_columns = []
        for table in reversed(self._tables[:order]):
            word_columns.append(self.words.take(table.words[ngram_ids]).tolist())
            ngram_ids = table.contexts[ngram_ids]
        return [" ".join(words) for words in zip(*reversed(word_columns), strict=True)]


def _read_token_stream(batch: Batch, options: TextOptions, drop_punctuation: bool) -> _TokenStream:
    tokens = stages.read_sequences(batch, options)
    words, ids = StringTable.from_strings(tokens.words), np.asarray(tokens.ids)
    if drop_punctuation:
        is_word = _get_word_mask(tokens.words)
        words = words.take(np.flatnonzero(is_word))
        ids = np.where(is_word, is_word.cumsum(dtype=np.int32) - 1, _NO_WORD)[ids]
    ids = np.insert(ids, np.asarray(tokens.offsets)[1:], _NO_WORD)
    return _TokenStream(words, ids, len(batch), tokens.preprocessing)


def _get_word_mask(tokens: list[str]) -> BoolArray:
    return np.frombuffer(segment.compute_term_mask(tokens), np.bool_)


def _select_largest(values: NDArray[Any], count: int) -> Int32Array:
    """Return the indices of the `count` largest `values`, largest first; ties go to the lower index."""
    return np.asarray(find_row_top_k(values.astype(np.float64), np.array([0, len(values)]), count))[:count]


def _to_records(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
