"""Estimates a word model for each language, as additive weights of features.

A word is drawn from the language's word counts or from a Kneser-Ney model of its characters. The log
probability in such a backoff model is a sum with a term for each n-gram that the language has.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from math import exp, log

import numpy as np

from nlpcli.langid.characters import get_script, get_script_id, remove_diacritics
from nlpcli.langid.kernels.scoring import hash_feature
from nlpcli.store.serialized import RaggedColumn

_UNITS_PER_NAT = 8
_ORDER = 4
_UNKNOWN_ORDER = 2
_DISCOUNT = 0.9
_WORD_DISCOUNT = 0.8
_PLAIN_WEIGHT = 0.15
"""The count of a word without its diacritics, relative to the word's own."""
_FLOOR = 1e-7
"""The probability of a character in a script that the language does not have."""
_MIN_SCRIPT_FRACTION = 0.03
_SCRIPT_SIZES = {"CJK": 5000, "HANGUL": 2000}
_ENTRIES_PER_BUCKET = 6

type _Weights = Iterator[tuple[int, float]]

_get_script = cache(get_script)


class _CharacterModel:
    """Interpolated Kneser-Ney of `order` over `words`, whose counts may be fractional."""

    def __init__(self, words: Mapping[str, float], order: int) -> None:
        self.order = order
        counts: list[defaultdict[str, float]] = [defaultdict(float) for _ in range(order + 1)]
        for word, count in words.items():
            for ngram in self._iterate_ngrams(word):
                counts[len(ngram)][ngram] += count
        for length in range(order, 1, -1):
            for ngram, count in counts[length].items():
                counts[length - 1][ngram[1:]] += min(count, 1)
        self.scripts = {_get_script(word[0]) for word in words}
        self.probabilities: dict[str, float] = {}
        self.backoffs: dict[str, float] = {}
        for level in counts[1:]:
            totals: defaultdict[str, float] = defaultdict(float)
            discounts: defaultdict[str, float] = defaultdict(float)
            for ngram, count in level.items():
                totals[ngram[:-1]] += count
                discounts[ngram[:-1]] += _DISCOUNT * min(count, 1)
            self.backoffs |= {context: discounts[context] / total for context, total in totals.items()}
            for ngram, count in level.items():
                own = (count - _DISCOUNT * min(count, 1)) / totals[ngram[:-1]]
                self.probabilities[ngram] = own + self._compute_backed_off(ngram)

    def _iterate_ngrams(self, word: str) -> Iterator[str]:
        padded = f" {word} "
        return (padded[max(0, end - self.order) : end] for end in range(2, len(padded) + 1))

    def _compute_backed_off(self, ngram: str) -> float:
        if len(ngram) == 1:
            return self._compute_unseen(_get_script(ngram))
        return self.backoffs[ngram[:-1]] * self.probabilities[ngram[1:]]

    def _compute_unseen(self, script: str) -> float:
        return self.backoffs[""] / _SCRIPT_SIZES.get(script, 200)

    def score_word(self, word: str) -> float:
        """Return the log probability of `word`, which is one of the training words."""
        return sum(log(self.probabilities[ngram]) for ngram in self._iterate_ngrams(word))

    def iterate_weights(self, word_weight: float) -> _Weights:
        """Yield each feature's hash and weight. `word_weight` is added once for a word."""
        for script in sorted(self.scripts):
            yield hash_feature("", get_script_id(script)), log(self._compute_unseen(script) / _FLOOR)
        for ngram, probability in self.probabilities.items():
            # An n-gram is the context of the next character. The final space stands for the initial one.
            weight = log(probability / self._compute_backed_off(ngram) * self.backoffs.get(ngram, 1))
            yield hash_feature(ngram, 0), weight + word_weight * (ngram == " ")


def _remove_foreign_scripts(counts: Counter[str]) -> dict[str, int]:
    scripts = Counter(_get_script(word[0]) for word in counts.elements())
    min_count = _MIN_SCRIPT_FRACTION * scripts.total()
    return {word: counts[word] for word in sorted(counts) if scripts[_get_script(word[0])] >= min_count}


def _estimate_language(counts: Mapping[str, int]) -> _Weights:
    types: defaultdict[str, float] = defaultdict(float)
    masses: defaultdict[str, float] = defaultdict(float)
    for word, count in counts.items():
        for form, weight in ({remove_diacritics(word): _PLAIN_WEIGHT} | {word: 1}).items():
            types[form] += weight
            masses[form] += weight * (count - _WORD_DISCOUNT)
    model = _CharacterModel(types, _ORDER)
    new_word_mass = _WORD_DISCOUNT * len(counts)
    yield from model.iterate_weights(log(new_word_mass / sum(counts.values())))
    for word, mass in masses.items():
        yield hash_feature(word, 1), log(1 + mass / new_word_mass / exp(model.score_word(word)))


def estimate_weights(word_counts: list[Counter[str]]) -> RaggedColumn:
    """Return the buckets of a `Scorer`: a class for each of `word_counts`, then the unknown language.

    The unknown language has a low-order model of all words, which beats a language's model on foreign text.
    """
    languages = list(map(_remove_foreign_scripts, word_counts))
    pooled = _CharacterModel({word: 1 for counts in languages for word in counts}, _UNKNOWN_ORDER)
    classes = [*map(_estimate_language, languages), pooled.iterate_weights(0)]
    tables = [np.fromiter(weights, [("key", np.uint64), ("weight", np.float64)]) for weights in classes]
    features = np.concatenate(tables)
    class_ids = np.repeat(np.arange(len(tables), dtype=np.uint32), list(map(len, tables)))
    weights = np.rint(features["weight"] * _UNITS_PER_NAT).clip(-127, 127).astype(np.int8)
    keys, class_ids, weights = (column[weights != 0] for column in (features["key"], class_ids, weights))
    entries = (keys & 0xFFFF0000).astype(np.uint32) | class_ids << 8 | weights.view(np.uint8)
    bucket_count = len(keys) // _ENTRIES_PER_BUCKET + 1
    buckets = ((keys >> 32) * bucket_count >> 32).astype(np.int64)
    offsets = np.concatenate([[0], np.bincount(buckets, minlength=bucket_count).cumsum()])
    return RaggedColumn(entries[np.lexsort((entries, buckets))], offsets)
