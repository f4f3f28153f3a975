"""The vocabulary of a model that reads tokens."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from nlpcli.errors import ArgumentTypeError, DataError
from nlpcli.lm.corpus import select_vocabulary
from nlpcli.lm.settings import Settings
from nlpcli.numeric.strings import StringTable
from nlpcli.numeric.types import Int32Array

UNKNOWN, FIRST_WORD = 1, 2
DEFAULT_MAX_VOCAB = 30_000


class WordVocabulary:
    """Maps `words` to ids, which start at FIRST_WORD."""

    def __init__(self, words: list[str]) -> None:
        self.words = words
        self._ids = {word: token_id for token_id, word in enumerate(words, FIRST_WORD)}

    @classmethod
    def from_sequences(
        cls, sequences: Iterable[Sequence[str]], min_count: int, max_vocab: int | None
    ) -> WordVocabulary:
        """Return the `max_vocab` most frequent words that occur `min_count` times in `sequences`."""
        sequences = list(sequences)
        if str in map(type, sequences):
            raise ArgumentTypeError("`sequences` or `records` must hold lists of tokens, got a string")
        counts = Counter(chain.from_iterable(sequences))
        if not counts:
            raise DataError("the input has no tokens to train on")
        cutoffs = Settings(min_count=min_count, max_vocab=max_vocab or DEFAULT_MAX_VOCAB)
        return cls(
            select_vocabulary(
                StringTable.from_strings(counts), np.fromiter(counts.values(), np.int32), cutoffs
            )[0].tolist()
        )

    @property
    def size(self) -> int:
        """The number of ids, including END and UNKNOWN."""
        return FIRST_WORD + len(self.words)

    def encode_tokens(self, tokens: Sequence[str]) -> Int32Array:
        """Return the id of each of `tokens`, or UNKNOWN."""
        return np.array([self._ids.get(token, UNKNOWN) for token in tokens], np.int32)

    def count_known(self, tokens: Sequence[str]) -> int:
        """Return the number of distinct `tokens` in the vocabulary."""
        return len(self._ids.keys() & set(tokens))
