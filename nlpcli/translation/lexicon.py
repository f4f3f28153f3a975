"""Translation probabilities from link counts, under a prior that backs off from words to stems to unigrams.

    P(f | e) = (discounted(e, f) + similarity(e, f) + backoff(e) * P(f | stem e)) / (links(e) + prior)

`discounted` is the count minus a discount, and `backoff` is the prior plus the sum of e's discounts.
Stems back off to f's frequency in the same way. One table of counts serves both directions.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nlpcli.numeric.cpu import select_simd_variant
from nlpcli.numeric.strings import StringTable
from nlpcli.numeric.types import FloatArray, IntArray
from nlpcli.translation.kernels import word_pairs
from nlpcli.translation.word_hashes import WordHashes

kernel = select_simd_variant(word_pairs)

# The odds that a token comes from no token of the other side.
_UNALIGNED_ODDS = 0.15 / 0.85
# Such a token is drawn from the unlinked tokens, or with this probability from all tokens.
_UNALIGNED_SMOOTHING = 0.2
# The minimum Dice coefficient of character bigrams at which two words count as similar.
_MIN_SIMILARITY = 0.4
# The fraction of a count that remains when one link is held out.
_MIN_RETAINED_FRACTION = 0.01

WORD_FEATURES = np.dtype(
    [
        ("shape", "u8"),
        ("more_shape", "u8"),
        # Ids in the model. The vocabulary size is the id of an unknown word or stem.
        ("word", "i4"),
        ("stem", "i4"),
        ("shape_size", "f4"),
        # For a conditioning word: the weights of its counts, its stem's, and the other word's frequency.
        ("own", "f4"),
        ("by_stem", "f4"),
        ("by_chance", "f4"),
        # For a predicted word: its probability within its stem, overall, and when unaligned.
        ("share", "f4"),
        ("frequency", "f4"),
        ("unaligned", "f4"),
    ],
    align=True,
)


class SideVocabulary:
    """The `words` of one side, with their hashes and stem ids."""

    def __init__(self, words: StringTable) -> None:
        self.words = words
        self.hashes = WordHashes(words.tolist())
        self.stem_hashes, self.stems = np.unique(self.hashes.stems, return_inverse=True)

    def find_stem_ids(self, hashes: WordHashes) -> IntArray:
        """Return the stem id of each word in `hashes`; the stem count for an unknown stem."""
        indices = np.searchsorted(self.stem_hashes, hashes.stems)
        return np.where(
            self.stem_hashes.take(indices, mode="clip") == hashes.stems, indices, len(self.stem_hashes)
        )


class LinkCounts(NamedTuple):
    """The `links` counted for each word pair in `keys`, and the `occurrences` of each side's words."""

    keys: IntArray
    links: FloatArray
    occurrences: tuple[FloatArray, FloatArray]


def pack_keys(sources: IntArray, targets: IntArray) -> IntArray:
    """Return an int64 key for each pair of ids in `sources` and `targets`."""
    return sources.astype(np.int64, copy=False) << 32 | targets


def unpack_keys(keys: IntArray) -> tuple[IntArray, IntArray]:
    """Return the source ids and the target ids in `keys`."""
    return keys >> 32, keys & 0xFFFFFFFF


class _BackoffLevel:
    """Discounted counts of words or of stems. `links` and `discounted` are each side's marginal sums."""

    def __init__(
        self, keys: IntArray, counts: FloatArray, sizes: list[int], prior: float, is_held_out: bool
    ) -> None:
        discounted = counts * counts / (counts + prior / 2)
        if is_held_out:
            discounted = np.maximum(counts - min(prior / 4, 1), _MIN_RETAINED_FRACTION * discounted)
        # Lookups are fastest at a low load factor.
        self.table = kernel.PairTable(2 * len(keys))
        self.table.add_values(keys, discounted)
        sides = list(zip(unpack_keys(keys), sizes, strict=True))
        self.links = [np.bincount(ids, counts, size + 1) for ids, size in sides]
        self.discounted = [np.bincount(ids, discounted, size + 1) for ids, size in sides]

    def compute_weights(self, side: int, ids: IntArray, strength: float) -> tuple[FloatArray, FloatArray]:
        """Return the count and backoff weights of the `ids` of `side`, under the prior `strength`."""
        total = self.links[side][ids] + strength
        return 1 / total, np.maximum(total - self.discounted[side][ids], strength) / total


class Lexicon:
    """The translation probabilities for the link `counts` between `vocabularies`, under `prior`.

    With `is_held_out`, each word pair loses about one link, so that no sentence is its own evidence.
    """

    def __init__(
        self,
        vocabularies: tuple[SideVocabulary, SideVocabulary],
        counts: LinkCounts,
        prior: float,
        is_held_out: bool = False,
    ) -> None:
        self.vocabularies = vocabularies
        self.counts = counts
        self.prior = prior
        self.words = _BackoffLevel(
            counts.keys,
            counts.links,
            [len(vocabulary.words) for vocabulary in vocabularies],
            prior,
            is_held_out,
        )
        sources, targets = unpack_keys(counts.keys)
        by_stem = kernel.PairTable(len(sources))
        by_stem.add_values(
            pack_keys(vocabularies[0].stems[sources], vocabularies[1].stems[targets]), counts.links
        )
        keys, links = by_stem.to_arrays()
        self.stems = _BackoffLevel(
            keys, links, [len(vocabulary.stem_hashes) for vocabulary in vocabularies], prior, is_held_out
        )

    def compute_features(self, side: int, words: list[str] | None = None) -> NDArray[Any]:
        """Return the `WORD_FEATURES` of `words`, by default the whole vocabulary, of `side` (0 or 1)."""
        vocabulary = self.vocabularies[side]
        size = len(vocabulary.words)
        stems: IntArray
        if words is None:
            ids, hashes, stems = np.arange(size), vocabulary.hashes, vocabulary.stems
        else:
            ids, hashes = np.asarray(vocabulary.words.find_ids(words)) % (size + 1), WordHashes(words)
            stems = vocabulary.find_stem_ids(hashes)
        occurrences = np.append(self.counts.occurrences[side], 0)
        stem_occurrences = np.bincount(vocabulary.stems, occurrences[:-1], len(vocabulary.stem_hashes) + 1)
        unlinked = np.maximum(occurrences - self.words.links[side], 0)
        word_counts = np.maximum(occurrences[ids], 1)

        features = np.empty(len(ids), WORD_FEATURES)
        features["shape"], features["more_shape"] = hashes.shapes
        features["shape_size"] = np.bitwise_count(hashes.shapes).sum(axis=0)
        features["word"], features["stem"] = ids, stems
        features["own"], backoff = self.words.compute_weights(side, ids, self.prior)
        stem_weights, by_chance = self.stems.compute_weights(side, stems, self.prior / 4)
        features["by_stem"], features["by_chance"] = backoff * stem_weights, backoff * by_chance
        features["share"] = word_counts / stem_occurrences[stems].clip(word_counts)
        features["frequency"] = frequency = word_counts / (occurrences.sum() + 1)
        unlinked_frequency = unlinked[ids] / (unlinked.sum() + 1)
        features["unaligned"] = _UNALIGNED_ODDS * (
            unlinked_frequency + _UNALIGNED_SMOOTHING * (frequency - unlinked_frequency)
        )
        return features

    def compute_scores(
        self, sources: NDArray[Any], targets: NDArray[Any], source_lengths: IntArray, target_lengths: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the forward and the reverse score matrices of sentence pairs.

        `sources` and `targets` are the tokens' features; `source_lengths` and `target_lengths` delimit the
        pairs.
        """
        cells = int(source_lengths.astype(np.int64) @ target_lengths)
        forward, reverse = (np.empty(cells + len(tokens), np.float32) for tokens in (targets, sources))
        tables = self.words.table, self.stems.table, self.prior / 4, _MIN_SIMILARITY
        kernel.score_pairs(*tables, sources, targets, source_lengths, target_lengths, forward, reverse)
        return forward, reverse
