"""The tags that each word has in the training data, as feature attributes."""

from typing import NamedTuple

import numpy as np

from nlpcli.numeric.types import (
    IntArray,
)
from nlpcli.tagging.corpus import Corpus
from nlpcli.tagging.features import UNSEEN, ValueEncoder

_FOLDS = 10
# A more frequent word is known in every fold.
_MAX_RARE_COUNT = 20
_MAX_TAGS = 3
_MIN_TAG_FRACTION = 0.05


class LexiconEntries(NamedTuple):
    """The value ids of a word's set of likely tags, such as `NN|VB`, and of its most common tag."""

    tags: IntArray
    most_common: IntArray


class TagLexicon:
    """Counts tags by key, such as the word or its lower-cased form.

    `keys` has an id below `key_count` for each token of `corpus`, and `encode` assigns the value ids.
    """

    def __init__(self, keys: IntArray, key_count: int, corpus: Corpus, encode: ValueEncoder) -> None:
        self._keys, self._key_count, self._encode = keys, key_count, encode
        self._names = corpus.tags.values
        self._offsets = corpus.offsets
        pairs = keys.astype(np.int64) * len(self._names) + corpus.tags.ids
        distinct, self._pair_of_token, self._counts = np.unique(
            pairs, return_inverse=True, return_counts=True
        )
        self._pair_keys, self._pair_tags = np.divmod(distinct, len(self._names))

    def get_entries(self) -> LexiconEntries:
        """Return each key's entries, from the whole corpus."""
        return self._compute_entries(self._counts)

    def get_held_out_entries(self) -> LexiconEntries:
        """Return each token's entries, computed without the token's own fold (jackknifing).

        New text has words that the lexicon lacks or mislabels. A model trained with a lexicon that is
        always correct would overweight it.
        """
        entries = LexiconEntries(np.empty_like(self._keys), np.empty_like(self._keys))
        is_rare = np.bincount(self._keys)[self._pair_keys] <= _MAX_RARE_COUNT
        bounds = self._offsets[np.searchsorted(self._offsets, np.linspace(0, len(self._keys), _FOLDS + 1))]
        for fold in map(slice, bounds[:-1], bounds[1:], strict=True):
            held_out = np.bincount(self._pair_of_token[fold], minlength=len(self._counts))
            for column, values in zip(
                entries, self._compute_entries(self._counts - held_out * is_rare), strict=True
            ):
                column[fold] = values[self._keys[fold]]
        return entries

    def _compute_entries(self, counts: IntArray) -> LexiconEntries:
        order = np.lexsort((-counts, self._pair_keys))
        keys, tags, counts = self._pair_keys[order], self._pair_tags[order], counts[order]
        rank = np.arange(len(keys)) - np.searchsorted(keys, keys)
        is_likely = (rank < _MAX_TAGS) & (counts > _MIN_TAG_FRACTION * np.bincount(keys, counts)[keys])
        is_likely |= (rank == 0) & (counts > 0)
        likely = np.full((self._key_count, _MAX_TAGS), -1)
        likely[keys[is_likely], rank[is_likely]] = tags[is_likely]
        return LexiconEntries(
            self._encode_tag_sets(np.sort(likely, axis=1)), self._encode_tag_sets(likely[:, :1])
        )

    def _encode_tag_sets(self, tag_sets: IntArray) -> IntArray:
        packed = (tag_sets + 1) @ (len(self._names) + 1) ** np.arange(tag_sets.shape[1])
        distinct, first, inverse = np.unique(packed, return_index=True, return_inverse=True)
        names = ["|".join(self._names[tag] for tag in row if tag >= 0) for row in tag_sets[first].tolist()]
        return np.asarray(np.where(distinct == 0, UNSEEN, np.asarray(self._encode(names)))[inverse], np.int32)
