"""Sums a linear tagger's weights into a score for each token and tag."""

from collections.abc import Iterator

import numpy as np

from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.strings import StringInterner
from nlpcli.numeric.types import (
    FloatArray,
    Int64Array,
    IntArray,
)
from nlpcli.tagging.attributes import ATTRIBUTES, WordAttributes
from nlpcli.tagging.corpus import Corpus
from nlpcli.tagging.features import (
    EDGE,
    LEXICON_ATTRIBUTES,
    FeatureExtractor,
    FeatureSet,
    Template,
    compute_padded_positions,
    encode_values,
    encode_word_attributes,
    format_column_attribute,
    parse_template,
)
from nlpcli.tagging.tag_matrix import (
    add_rows,
    kernel,
)

_WORD_ATTRIBUTES = frozenset([*ATTRIBUTES, *LEXICON_ATTRIBUTES])
# The scores that a word contributes at these offsets are summed once and cached.
_CACHED_OFFSETS = (-1, 0, 1)
# The cache holds about this many scores for each offset.
_CACHED_CELLS = 2**22


class TagScorer:
    """Scores `tag_count` tags with the `weights` of `features`, caching the single-word features by word."""

    def __init__(self, features: FeatureSet, weights: CsrMatrix, tag_count: int) -> None:
        self._features, self._weights, self._tag_count = features, weights, tag_count
        keys = np.array(features.keys, np.int32, order="C")
        remaining = dict(enumerate(map(parse_template, features.templates)))
        self._by_word = []
        for offset in _CACHED_OFFSETS:
            group = {
                template_id: slots
                for template_id, slots in remaining.items()
                if _is_single_word_template(slots, offset)
            }
            remaining = {
                template_id: slots for template_id, slots in remaining.items() if template_id not in group
            }
            centered = {
                template_id: tuple((name, 0) for name, _ in slots) for template_id, slots in group.items()
            }
            self._by_word.append(FeatureExtractor(centered, keys))
        self._by_token = FeatureExtractor(remaining, keys)
        used_attributes = {
            name for extractor in (*self._by_word, self._by_token) for name in extractor.attributes
        }
        self._attributes = used_attributes & _WORD_ATTRIBUTES
        self._reset_cache(0)

    def iterate_scores(self, corpus: Corpus) -> Iterator[tuple[FloatArray, Int64Array]]:
        """Yield `scores[token, tag]` and the sentence offsets for each batch of `corpus`."""
        word_rows = self._cache_words(corpus.words.values)
        columns = [corpus.columns[field] for field in self._features.columns]
        column_values = [encode_values(column.values, self._features.values.find_ids) for column in columns]
        for tokens, offsets in corpus.iterate_batches(self._tag_count):
            rows = word_rows[corpus.words.ids[tokens]]
            values: dict[str, IntArray] = {name: column[rows] for name, column in self._values.items()}
            for index, column in enumerate(columns):
                values[format_column_attribute(index)] = column_values[index][column.ids[tokens]]
            positions, size = compute_padded_positions(offsets)
            padded = np.zeros(size, np.int32)
            padded[positions] = rows
            neighbors = np.column_stack([padded[positions + offset] for offset in _CACHED_OFFSETS])
            scores = kernel.sum_table_rows(self._scores, neighbors)
            add_rows(self._weights, self._by_token.extract_features(values, offsets), scores)
            yield scores, offsets

    def _reset_cache(self, capacity: int) -> None:
        """Allocate `capacity` rows. Row 0 is the sentence boundary, and word id n has row n + 1."""
        self._words = StringInterner()
        self._capacity = capacity
        self._scores = np.zeros((len(_CACHED_OFFSETS), capacity + 1, self._tag_count), np.float32)
        names = _WORD_ATTRIBUTES.intersection(self._by_token.attributes)
        self._values = {name: np.empty(capacity + 1, np.int32) for name in names}
        self._fill_cache(slice(0, 1), {name: np.array([EDGE]) for name in self._attributes})

    def _cache_words(self, words: list[str]) -> IntArray:
        if len(self._words) + len(words) > self._capacity:
            self._reset_cache(max(len(words), _CACHED_CELLS // max(self._tag_count, 32)))
        first = len(self._words) + 1
        rows = np.asarray(self._words.add_strings(words), np.intp) + 1
        new_words = WordAttributes([words[index] for index in np.flatnonzero(rows >= first).tolist()])
        values = encode_word_attributes(new_words, self._attributes, self._features.values.find_ids)
        self._fill_cache(
            slice(first, first + len(new_words.words)),
            values | self._features.known_words.get_attributes(new_words),
        )
        return rows

    def _fill_cache(self, rows: slice, values: dict[str, IntArray]) -> None:
        offsets = np.array([0, rows.stop - rows.start])
        for scores, extractor in zip(self._scores, self._by_word, strict=True):
            add_rows(self._weights, extractor.extract_features(values, offsets), scores[rows])
        for name, column in self._values.items():
            column[rows] = values[name]


def _is_single_word_template(template: Template, offset: int) -> bool:
    return all(slot_offset == offset and name in _WORD_ATTRIBUTES for name, slot_offset in template)
