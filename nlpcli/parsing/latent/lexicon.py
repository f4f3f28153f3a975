"""The lexicon of a latent grammar.

P(word | tag, substate) is P(word | tag), which all grammars share and this module estimates, times an
affinity, P(substate | tag, word) / P(substate | tag), which each grammar estimates for each entry. An entry
is a tag with a word or a word class.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from nlpcli.limits import MAX_FLOAT64_TABLE_VALUES, require_size
from nlpcli.numeric.types import (
    Float64Array,
    Int32Array,
)
from nlpcli.parsing.chart import find_group_offsets, to_int32
from nlpcli.parsing.latent.base import Treebank
from nlpcli.parsing.latent.unknown_words import (
    UnknownWordModel,
    extract_word_features,
    train_unknown_word_model,
)
from nlpcli.parsing.word_classes import UNKNOWN, get_word_classes

# The unknown-word model is trained on words with at most this count.
MAX_RARE_COUNT = 10
# The pseudocount of the unknown-word model's prediction.
PREDICTION_PSEUDOCOUNT = 0.5
# Scales the predictions of a tag that has no rare word, such as a bracket's.
CLOSED_TAG_WEIGHT = 1e-3
# A tag is a candidate if its probability is at least this fraction of the word's likeliest tag's.
MIN_TAG_RATIO = 1e-4


class TagCandidates(NamedTuple):
    """A word's candidate tags, with P(word | tag) and the lexicon entry for each."""

    tags: Int32Array
    probabilities: Float64Array
    entries: Int32Array


def get_class_key(word: str) -> str:
    """Return the key of the shape class of `word`. It starts with a space, which no treebank word has."""
    return " " + get_word_classes(word)[-2]


ANY_CLASS = " " + UNKNOWN


@dataclass(eq=False)
class Lexicon:
    """`words` includes the classes. Entries are sorted by word, and those of a class have count 0."""

    words: list[str]
    entry_word: Int32Array
    entry_tag: Int32Array
    entry_count: Int32Array
    unknown_word_model: UnknownWordModel

    def __post_init__(self) -> None:
        self.word_ids = {word: index for index, word in enumerate(self.words)}
        self.bounds = find_group_offsets(self.entry_word, len(self.words)).tolist()
        self.tag_counts = np.bincount(self.entry_tag, self.entry_count)
        word_counts = np.bincount(self.entry_word, self.entry_count)[self.entry_word]
        is_open = np.isin(
            np.arange(len(self.tag_counts)),
            self.entry_tag[(word_counts > 0) & (word_counts <= MAX_RARE_COUNT)],
        )
        self.openness = np.where(is_open, 1, CLOSED_TAG_WEIGHT)
        self.find_candidates = lru_cache(maxsize=30_000)(self._find_candidates)

    @cached_property
    def most_common_tags(self) -> dict[str, int]:
        """Each word's most common tag."""
        order = np.lexsort((-self.entry_count, self.entry_word))
        return dict(zip(self.words, self.entry_tag[order[self.bounds[:-1]]].tolist(), strict=True))

    def get_entries(self, word: str) -> slice:
        """Return the range of the entries of `word`, which is empty if it is unknown."""
        index = self.word_ids.get(word)
        return slice(0, 0) if index is None else slice(self.bounds[index], self.bounds[index + 1])

    def _find_candidates(
        self, word: str, is_first: bool, tag: int | None = None, all_tags: bool = False
    ) -> TagCandidates:
        """Return the likely tags of `word`, or only `tag`, or every tag if `all_tags` is true."""
        forms = [word]
        if word != word.lower() and (is_first or word.isupper()):
            forms.insert(0, word.lower())
        counts = np.zeros(len(self.tag_counts))
        entries = np.zeros(len(counts), np.int32)
        for source in (ANY_CLASS, get_class_key(word), word.lower(), word):
            entry_range = self.get_entries(source)
            entries[self.entry_tag[entry_range]] = range(entry_range.start, entry_range.stop)
        for form in forms:
            entry_range = self.get_entries(form)
            counts[self.entry_tag[entry_range]] += self.entry_count[entry_range]
        total_count = counts.sum()
        prediction = (
            self.unknown_word_model.predict_tags(extract_word_features(word, is_first, self.most_common_tags))
            * self.openness
        )
        posteriors = (counts + PREDICTION_PSEUDOCOUNT * prediction / prediction.sum()) / (
            total_count + PREDICTION_PSEUDOCOUNT
        )
        if all_tags:
            posteriors += MIN_TAG_RATIO
        tags = to_int32(
            np.flatnonzero(posteriors >= MIN_TAG_RATIO * posteriors.max()) if tag is None else [tag]
        )
        # Bayes' rule, with an unknown word as likely as one seen once.
        probabilities = np.maximum(posteriors[tags], 1e-12) * max(total_count, 1) / self.tag_counts[tags]
        return TagCandidates(tags, np.minimum(probabilities, 1), entries[tags])


class TrainingLexicon(NamedTuple):
    """A lexicon with each token's entry, and each entry's class entry and its weight in that class."""

    lexicon: Lexicon
    token_entry: Int32Array
    class_entry: Int32Array
    class_weight: Float64Array


def build_lexicon(treebank: Treebank) -> TrainingLexicon:
    """Count the words of `treebank`, and train the unknown-word model."""
    pairs = list(zip(treebank.words, treebank.tags.tolist(), strict=True))
    pair_counts = Counter(pairs)
    word_counts = Counter(treebank.words)
    shape = {"words": len(word_counts), "tags": treebank.base.tag_count}
    require_size(shape, MAX_FLOAT64_TABLE_VALUES, 'use coarser tags, or `algorithm="markov"`')
    class_pairs = {pair: (get_class_key(pair[0]), pair[1]) for pair in pair_counts}
    fallback_entries = {(ANY_CLASS, tag) for tag in range(treebank.base.tag_count)}
    entries = sorted({*pair_counts, *class_pairs.values(), *fallback_entries})
    entry_ids = {entry: index for index, entry in enumerate(entries)}
    words = sorted({word for word, _ in entries})
    word_ids = {word: index for index, word in enumerate(words)}
    lexicon = Lexicon(
        words,
        entry_word=to_int32([word_ids[word] for word, _ in entries]),
        entry_tag=to_int32([tag for _, tag in entries]),
        entry_count=to_int32([pair_counts[entry] for entry in entries]),
        unknown_word_model=UnknownWordModel({}, np.zeros((0, treebank.base.tag_count), np.int8)),
    )
    lexicon.unknown_word_model = _train_on_rare_words(treebank, word_counts, lexicon)
    return TrainingLexicon(
        lexicon,
        token_entry=to_int32([entry_ids[pair] for pair in pairs]),
        class_entry=to_int32([entry_ids[class_pairs.get(entry, entry)] for entry in entries]),
        class_weight=np.array([1 / word_counts[word] if word in word_counts else 0 for word, _ in entries]),
    )


def _train_on_rare_words(treebank: Treebank, word_counts: Counter[str], lexicon: Lexicon) -> UnknownWordModel:
    """Train the unknown-word model, giving each rare word the same total weight."""
    max_count = max(MAX_RARE_COUNT, min(word_counts.values()))
    targets: dict[tuple[str, bool], Float64Array] = {}
    for word, tag, is_first in zip(treebank.words, treebank.tags.tolist(), treebank.is_first, strict=True):
        if word_counts[word] <= max_count:
            key = (word, is_first and word[0].isupper())
            targets.setdefault(key, np.zeros(treebank.base.tag_count))[tag] += 1 / word_counts[word]
    examples = [extract_word_features(word, is_first, lexicon.most_common_tags) for word, is_first in targets]
    return train_unknown_word_model(examples, np.array(list(targets.values())))
