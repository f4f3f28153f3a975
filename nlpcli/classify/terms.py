"""A model's term index, and the counting of known terms."""

import numpy as np
from numpy.typing import NDArray

from nlpcli.classify.kernels import fingerprints
from nlpcli.errors import ModelError
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.strings import StringTable
from nlpcli.numeric.types import Int32Array
from nlpcli.records.batch import Batch
from nlpcli.text import stages
from nlpcli.text.coded import Coded
from nlpcli.text.prep import PreprocessingConfig, TextOptions

Keys = NDArray[np.uint64]


def _compute_fingerprints(strings: StringTable) -> tuple[Keys, Keys]:
    keys, shifts = np.empty((2, len(strings)), np.uint64)
    fingerprints.compute_fingerprints(strings.data, strings.offsets, keys, shifts)
    return keys, shifts


class TermIndex:
    """Distinct `strings`, with `slots`, the hash table of their fingerprints. Errors name `file_name`."""

    def __init__(self, strings: StringTable, slots: Keys | None = None, file_name: str = "the model") -> None:
        self.strings = strings
        self.file_name = file_name
        if slots is None:
            slots = np.zeros(1 << (len(strings) * 3 // 2 + 1).bit_length(), np.uint64)
            fingerprints.insert_keys(_compute_fingerprints(strings)[0], slots, len(slots).bit_length() - 1)
        self.slots = slots

    def __len__(self) -> int:
        return len(self.strings)

    def find_ids(self, strings: StringTable) -> Int32Array:
        """Return the id of each of `strings`, or -1."""
        rows = np.empty(len(strings), np.int32)
        self._find_keys(_compute_fingerprints(strings)[0], rows)
        return rows

    def _find_keys(self, keys: Keys, rows: Int32Array) -> None:
        if not fingerprints.find_rows(keys, self.slots, len(self.slots).bit_length() - 1, len(self), rows):
            raise ModelError(f"{self.file_name}: corrupt model: invalid term index")

    def remap_documents(self, terms: StringTable, documents: CsrMatrix) -> CsrMatrix:
        """Remap the columns of `documents` from `terms` to this index, dropping unknown terms."""
        rows = self.find_ids(terms)[documents.columns]
        return CsrMatrix(documents.offsets, rows, documents.values).filter_entries(rows >= 0)

    def count_terms(
        self, batch: Batch, options: TextOptions, preprocessing: PreprocessingConfig
    ) -> CsrMatrix:
        """Count the known terms in each record of `batch`, given the text `options` and `preprocessing`."""
        if stages.should_read_bow(batch, options, preprocessing):
            term_counts = stages.bags(batch, options, preprocessing)
            documents = self.remap_documents(term_counts.terms, CsrMatrix.from_term_counts(term_counts))
            return documents.filter_entries(documents.values > 0)
        documents = self._count_ngrams(
            stages.read_bag_words(batch, options, preprocessing), preprocessing.ngrams
        )
        if preprocessing.binary:
            documents.values[:] = 1
        return documents

    def _count_ngrams(self, tokens: Coded, max_length: int) -> CsrMatrix:
        words, bounds = np.asarray(tokens.ids), np.asarray(tokens.offsets)
        word_keys, word_shifts = _compute_fingerprints(StringTable.from_strings(tokens.words))
        word_rows = np.empty(len(word_keys), np.int32)
        self._find_keys(word_keys, word_rows)

        rows = np.empty((max_length, len(words)), np.int32)
        word_rows.take(words, out=rows[0], mode="clip")
        if max_length > 1:
            keys = word_keys.take(words, mode="clip")
            for extra in range(1, max_length):
                # N-grams that straddle two records are looked up too, but never counted.
                fingerprints.extend_ngrams(keys, words[extra:], word_keys, word_shifts)
                self._find_keys(keys[:-extra], rows[extra])

        max_terms = min(len(self), max_length * int(np.diff(bounds).max(initial=0)))
        scratch_slots = np.empty(4 << max_terms.bit_length(), np.int32)
        offsets = np.zeros(len(bounds), np.int64)
        columns, counts = np.empty(rows.size, np.int32), np.empty(rows.size)
        fingerprints.count_terms(rows, bounds, scratch_slots, offsets, columns, counts)
        return CsrMatrix(offsets, columns[: offsets[-1]], counts[: offsets[-1]])
