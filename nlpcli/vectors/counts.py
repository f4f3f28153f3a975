"""Corpus term frequencies, and the cutoffs that select a vocabulary from them."""

import math
from fractions import Fraction
from typing import NamedTuple

import msgspec
import numpy as np

from nlpcli.errors import DataError
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.strings import StringInterner, StringTable
from nlpcli.numeric.types import Float64Array, Int32Array, Int64Array
from nlpcli.text.bags import TermCountMatrix
from nlpcli.text.prep import BAG_OF_WORDS, PreprocessingConfig, check_same_preprocessing
from nlpcli.vectors.kernels import formatting


class Cutoffs(NamedTuple):
    """Vocabulary limits. In `min_df` and `max_df`, an int is a document count and a float a fraction."""

    min_df: int | float | None = None
    max_df: int | float | None = None
    max_terms: int | None = None

    def to_header(self) -> dict[str, int | float]:
        """Return the cutoffs that are set, for a model header."""
        return {name: value for name, value in self._asdict().items() if value is not None}


NO_CUTOFFS = Cutoffs()


def to_matrix(bags: TermCountMatrix) -> CsrMatrix:
    """Return `bags` with a column for each of their terms, without the zero counts of a user's own bag."""
    return CsrMatrix.from_term_counts(bags).drop_zeros()


def format_term_values(rows: CsrMatrix, terms: StringTable) -> list[msgspec.Raw]:
    """Return each of `rows` as the JSON object `{term: value}`, where `terms` names the columns."""
    return formatting.format_term_objects(
        *terms.get_validated_buffers(), rows.columns, rows.values, rows.offsets
    )


class TermStatistics(NamedTuple):
    """The distinct terms of a batch or shard, with their document frequencies and total counts."""

    terms: StringTable
    frequencies: Int64Array
    totals: Float64Array
    document_count: int
    preprocessing: PreprocessingConfig

    @classmethod
    def from_bags(cls, bags: TermCountMatrix, rows: CsrMatrix | None = None) -> TermStatistics:
        """Return the statistics of `bags`. `rows` is their matrix, if the caller already has it."""
        rows = rows or to_matrix(bags)
        frequencies = np.bincount(rows.columns, minlength=len(bags.terms))
        totals = rows.sum_columns(len(bags.terms))
        return cls(bags.terms, frequencies, totals, rows.row_count, bags.preprocessing)


class TermCounter:
    """Assigns term ids in order of first occurrence, and accumulates each term's statistics."""

    def __init__(self) -> None:
        self.document_count = 0
        self._preprocessing: PreprocessingConfig | None = None
        self._vocabulary = StringInterner()
        self._frequencies = np.zeros(0, np.int64)
        self._totals = np.zeros(0)

    @property
    def preprocessing(self) -> PreprocessingConfig:
        """The preprocessing that all batches share."""
        return self._preprocessing or BAG_OF_WORDS

    @property
    def frequencies(self) -> Int64Array:
        """The document frequency of each term."""
        return self._frequencies[: len(self._vocabulary)]

    @property
    def nbytes(self) -> int:
        """The memory that the vocabulary and its statistics occupy."""
        return self._vocabulary.nbytes + self._frequencies.nbytes + self._totals.nbytes

    def get_statistics(self) -> TermStatistics:
        """Return the accumulated statistics."""
        totals = self._totals[: len(self._vocabulary)]
        return TermStatistics(
            self.get_terms(), self.frequencies, totals, self.document_count, self.preprocessing
        )

    def get_terms(self) -> StringTable:
        """Return the terms, by id. Call it after the last batch has been added."""
        return self._vocabulary.to_table()

    def add_bags(self, bags: TermCountMatrix) -> CsrMatrix:
        """Accumulate `bags`, and return their matrix with the corpus's term ids as columns."""
        rows = to_matrix(bags)
        return rows.remap_columns(self.add_statistics(TermStatistics.from_bags(bags, rows)))

    def add_statistics(self, statistics: TermStatistics) -> Int32Array:
        """Accumulate `statistics`, and return the corpus's id for each of its terms."""
        self._preprocessing = check_same_preprocessing(self._preprocessing, statistics.preprocessing)
        term_ids = np.asarray(self._vocabulary.add_strings(statistics.terms))
        if len(self._vocabulary) > len(self._totals):
            padding = (0, len(self._vocabulary) * 3 // 2 - len(self._totals))
            self._frequencies = np.pad(self._frequencies, padding)
            self._totals = np.pad(self._totals, padding)
        self.document_count += statistics.document_count
        self._frequencies[term_ids] += statistics.frequencies
        self._totals[term_ids] += statistics.totals
        return term_ids

    def require_terms(self) -> None:
        """Raise DataError if the corpus has no documents or no terms."""
        if not self.document_count:
            raise DataError("the input has no records")
        if not self.frequencies.any():
            cause = "`stopwords` left" if self.preprocessing.stopwords else "the documents have"
            raise DataError(f"{cause} no terms, so there is no vocabulary")

    def select_terms(self, cutoffs: Cutoffs = NO_CUTOFFS) -> Int64Array:
        """Return the ids of the terms within `cutoffs`, in ascending order."""
        frequencies = self.frequencies
        keep_mask = frequencies > 0
        if not keep_mask.any():
            if self.document_count and self.preprocessing.stopwords:
                self.require_terms()
            return np.flatnonzero(keep_mask)
        if cutoffs.min_df is not None:
            keep_mask &= frequencies >= math.ceil(self._to_document_count(cutoffs.min_df))
            if not keep_mask.any():
                raise DataError(
                    f"`min_df={cutoffs.min_df}` leaves no terms: the most frequent is in "
                    f"{frequencies.max()} of {self.document_count} documents; lower it"
                )
        if cutoffs.max_df is not None:
            min_frequency = frequencies[keep_mask].min()
            keep_mask &= frequencies <= math.floor(self._to_document_count(cutoffs.max_df))
            if not keep_mask.any():
                qualifier = "" if cutoffs.min_df is None else f" that `min_df={cutoffs.min_df}` keeps"
                raise DataError(
                    f"`max_df={cutoffs.max_df}` leaves no terms: the rarest{qualifier} is in "
                    f"{min_frequency} of {self.document_count} documents; raise it"
                )
        return self.select_most_common(np.flatnonzero(keep_mask), cutoffs.max_terms)

    def select_most_common(self, term_ids: Int64Array, max_count: int | None) -> Int64Array:
        """Return the `max_count` of `term_ids` with the highest total counts, in ascending order."""
        if max_count is None:
            return term_ids
        order = np.argsort(-self._totals[term_ids], kind="stable")
        return np.sort(term_ids[order[:max_count]])

    def _to_document_count(self, limit: int | float) -> Fraction:
        # Rational arithmetic: as floats, 0.07 * 100 is 7.000000000000001.
        return Fraction(limit) if isinstance(limit, int) else Fraction(str(limit)) * self.document_count
