"""A training corpus stored as word ids in a temporary file, so that memory use depends on the vocabulary."""

from collections.abc import Iterable, Sequence

import numpy as np

from nlpcli.errors import DataError
from nlpcli.numeric.disk_array import DiskArray, iterate_slices
from nlpcli.numeric.strings import StringInterner
from nlpcli.numeric.types import Int32Array
from nlpcli.text.coded import Coded
from nlpcli.text.prep import check_same_preprocessing

BOUNDARY = -1
_RARE = -2


class EmbeddingCorpus:
    """The token `batches`, written to a temporary file.

    `words` are those with at least `min_count` occurrences, most frequent first; `counts` are their
    frequencies.
    """

    def __init__(self, batches: Iterable[Coded], min_count: int) -> None:
        self._ids = DiskArray(np.int32)
        vocabulary = StringInterner()
        counts = np.zeros(0, np.int64)
        preprocessing = None
        self.record_count = 0
        for tokens in batches:
            preprocessing = check_same_preprocessing(preprocessing, tokens.preprocessing)
            word_ids, ids = (
                np.array(vocabulary.add_strings(tokens.words), np.int32),
                np.array(tokens.ids, np.int32),
            )
            if len(counts) < len(vocabulary):
                counts = np.concatenate([counts, np.zeros(len(vocabulary), np.int64)])
            counts[word_ids] += np.bincount(ids, minlength=len(word_ids))
            self._ids.append(np.insert(word_ids[ids], np.asarray(tokens.offsets)[1:], BOUNDARY))
            self.record_count += len(tokens.offsets) - 1
        self.token_count = int(counts.sum())
        if preprocessing is None or not self.token_count:
            raise DataError("the input has no words to train on")
        retained = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= min_count)]
        if len(retained) < 2:
            raise DataError(
                f"fewer than two of the {len(vocabulary)} words occur {min_count} times or more; "
                "lower `min_count`, or give more text"
            )
        self.preprocessing = preprocessing
        self.words = vocabulary.to_table().take(retained)
        self.counts = counts[retained]
        # BOUNDARY is -1, so it indexes the last entry, which maps it to itself.
        self._ranks = np.full(len(vocabulary) + 1, _RARE, np.int32)
        self._ranks[retained] = np.arange(len(retained))
        self._ranks[BOUNDARY] = BOUNDARY
        if not self._has_context():
            raise DataError(
                "no two words share a record, so none has a context; "
                'give running text, or join its lines with `unit="paragraph"`'
            )

    def _has_context(self) -> bool:
        was_word = False
        for segment in iterate_slices(len(self), 2**16):
            is_word = np.insert(self.read_rows([segment])[:-1] >= 0, 0, was_word)
            if (is_word[1:] & is_word[:-1]).any():
                return True
            was_word = bool(is_word[-1])
        return False

    def __len__(self) -> int:
        """Return the number of tokens plus the number of record boundaries."""
        return len(self._ids)

    def read_rows(self, segments: Sequence[slice]) -> Int32Array:
        """Return the rows of the words in `segments`, except rare ones.

        BOUNDARY ends each record and segment.
        """
        ids = self._ids.read_slices(segments)
        ends = np.cumsum([segment.stop - segment.start for segment in segments])
        rows = self._ranks[np.insert(ids, ends, BOUNDARY)]
        retained: Int32Array = rows[rows != _RARE]
        return retained
