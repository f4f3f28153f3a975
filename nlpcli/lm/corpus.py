"""Accumulates batches of tokens as one array of word ids over one vocabulary."""

import numpy as np

from nlpcli.errors import UsageError
from nlpcli.lm.counting import NgramCounts, count_ngrams
from nlpcli.lm.kernels import training
from nlpcli.lm.settings import Settings
from nlpcli.lm.trie import FIRST_WORD, MAX_INDEX, UNKNOWN, add_boundary_markers
from nlpcli.numeric.strings import StringInterner, StringTable
from nlpcli.numeric.types import Int32Array, IntArray
from nlpcli.text.coded import Coded


class CorpusChunk:
    """The part of a corpus that is counted in memory, up to `order`: sequences between BEGIN and END."""

    def __init__(self, order: int) -> None:
        self._order = order
        self._vocabulary = StringInterner()
        self._texts: list[Int32Array] = []
        self._size = 0

    def has_capacity(self, batch: Coded, available_bytes: float) -> bool:
        """Return whether the chunk, with `batch` added, can be counted and estimated in `available_bytes`."""
        size = self._size + len(batch.ids) + 2 * len(batch.offsets)
        required_bytes = (
            size * (20 * self._order + 4) + 2 * self._vocabulary.nbytes + 100 * len(self._vocabulary)
        )
        return not self._size or (required_bytes <= available_bytes and size * self._order < MAX_INDEX)

    def add_batch(self, batch: Coded) -> None:
        """Append the sequences of `batch`."""
        ids = np.asarray(self._vocabulary.add_strings(batch.words)) + FIRST_WORD
        self._texts.append(add_boundary_markers(ids.take(batch.ids), np.asarray(batch.offsets))[0])
        self._size += len(self._texts[-1])

    def count_ngrams(self, settings: Settings) -> tuple[NgramCounts, StringTable]:
        """Consume the chunk; return its n-gram counts and its vocabulary, limited by `settings`."""
        frequencies = np.zeros(FIRST_WORD + len(self._vocabulary), np.int32)
        for text in self._texts:
            training.accumulate_counts(text, 0, frequencies)
        words, new_ids = select_vocabulary(self._vocabulary.to_table(), frequencies[FIRST_WORD:], settings)
        text = np.concatenate([new_ids.take(self._texts.pop(0)) for _ in range(len(self._texts))])
        del self._vocabulary
        return count_ngrams(text, FIRST_WORD + len(words), self._order), words


def select_vocabulary(
    words: StringTable, frequencies: IntArray, settings: Settings
) -> tuple[StringTable, Int32Array]:
    """Return the `words` whose `frequencies` satisfy `settings`, and a map from old ids to new ones.

    The ids include the markers. Words are in code point order, which also breaks ties in frequency.
    """
    selected = np.asarray(words.argsort())
    selected = selected[frequencies[selected] >= settings.min_count]
    if len(words) and not len(selected):
        raise UsageError(
            f"`min_count={settings.min_count}` leaves no word; "
            f"the most common occurs {frequencies.max()} times"
        )
    if settings.max_vocab is not None:
        selected = selected[np.sort(np.argsort(-frequencies[selected], kind="stable")[: settings.max_vocab])]
    new_ids = np.full(FIRST_WORD + len(words), UNKNOWN, np.int32)
    new_ids[:FIRST_WORD] = np.arange(FIRST_WORD)
    new_ids[FIRST_WORD + selected] = FIRST_WORD + np.arange(len(selected))
    return words.take(selected), new_ids
