"""Reads a corpus once, selects its vocabulary, and keeps its term counts on disk."""

from collections.abc import Callable, Iterator
from itertools import compress
from pkgutil import resolve_name
from typing import Any

import numpy as np

from nlpcli.errors import DataError
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.types import Int64Array
from nlpcli.records import Batch, Source
from nlpcli.text import stages
from nlpcli.text.bags import TermCountMatrix
from nlpcli.text.prep import TextOptions
from nlpcli.topics.algorithms import ALGORITHMS
from nlpcli.topics.matrices import TopicFit, to_checked_matrix
from nlpcli.topics.model import TopicModel
from nlpcli.topics.settings import Settings
from nlpcli.topics.stop_words import WORD_TOKENIZERS, add_stemmer_stop_list, remove_stop_words
from nlpcli.topics.vocabulary import select_terms
from nlpcli.vectors.columns import sort_terms
from nlpcli.vectors.counts import Cutoffs, TermCounter
from nlpcli.vectors.spool import MatrixSpool

_MAX_SAMPLED_TOKENS = 2**31 - 1


class TopicCorpus:
    """The documents that have a term of the vocabulary, over those terms in alphabetical order."""

    def __init__(
        self,
        counts: TermCounter,
        read_rows: Callable[[], Iterator[CsrMatrix]],
        cutoffs: Cutoffs,
        keep_all: bool,
        field_values: list[Any] | None = None,
    ) -> None:
        """`counts` describes the documents that each call of `read_rows` yields.

        `cutoffs` limit the vocabulary; `keep_all` disables the default filters. `field_values` has a value
        for each document.
        """
        use_defaults = not keep_all and counts.preprocessing.tokenizer in WORD_TOKENIZERS
        stop_list = counts.preprocessing.stopwords
        if use_defaults and not stop_list:
            counts, read_rows, stop_list = remove_stop_words(counts, read_rows)
        term_ids, report = select_terms(counts, read_rows(), cutoffs, use_defaults)
        self.preprocessing = counts.preprocessing
        self.document_count = counts.document_count
        self.dropped = {"stopwords": stop_list, **report}
        self.terms, self._columns = sort_terms(counts.get_terms(), term_ids)
        self._read_rows = read_rows
        self._field_values = field_values or []

    def iterate_batches(self) -> Iterator[CsrMatrix]:
        """Yield the term counts of the non-empty documents, a batch at a time."""
        for rows in self._read_rows():
            known = rows.remap_columns(self._columns)
            yield known._replace(offsets=known.offsets[np.diff(known.offsets, prepend=-1) > 0])

    def load_matrix(self) -> CsrMatrix:
        """Return the term counts of all non-empty documents."""
        return CsrMatrix.stack_rows(list(self.iterate_batches()))

    def load_token_counts(self, algorithm: str) -> CsrMatrix:
        """Return `load_matrix()`. Raise DataError if it has more tokens than `algorithm` can sample."""
        rows = self.load_matrix()
        if rows.values.sum() > _MAX_SAMPLED_TOKENS:
            raise DataError(
                f'{algorithm} samples at most {_MAX_SAMPLED_TOKENS:,} tokens; use `algorithm="lda-vb"`'
            )
        return rows

    def load_field_values(self) -> list[Any]:
        """Return the value of the algorithm's `RecordField` for each row of `load_matrix()`."""
        lengths = [rows.remap_columns(self._columns).row_lengths for rows in self._read_rows()]
        return list(compress(self._field_values, np.concatenate(lengths)))

    def create_model(self, fit: TopicFit, settings: Settings) -> tuple[TopicModel, Int64Array]:
        """Return the model of `fit` and `settings`, largest topic first, and each topic's index in `fit`."""
        order = np.argsort(-fit.counts.sum(axis=0, dtype=np.float64), kind="stable")
        metadata = {
            "algorithm": settings.algorithm,
            "iterations": settings.pass_count,
            "seed": settings.seed,
            "documents": self.document_count,
            "log_likelihood": round(fit.log_likelihood, 4),
            "dropped": self.dropped,
        }
        counts = fit.counts.take(order, axis=1)
        # Values below the trainers' precision would only lengthen the JSONL encoding.
        counts[counts < 1e-7 * counts.sum(axis=1, keepdims=True)] = 0
        return TopicModel(self.terms, counts, fit.alpha[order], fit.beta, self.preprocessing, metadata), order


def read_corpus(source: Source, options: TextOptions, cutoffs: Cutoffs, settings: Settings) -> TopicCorpus:
    """Read `source` with the preprocessing `options` and `cutoffs`, for the trainer that `settings` names."""
    field = ALGORITHMS[settings.algorithm].field

    def read_batch(batch: Batch) -> tuple[TermCountMatrix, list[Any]]:
        bags = stages.bags(batch, options if settings.keep_all else add_stemmer_stop_list(batch, options))
        counts = to_checked_matrix(bags).values
        if settings.samples_tokens and not np.array_equal(counts, np.floor(counts)):
            raise DataError(
                f'"bow" has a fraction, but {settings.algorithm} needs integer counts; '
                'use `algorithm="lda-vb"` or plsa'
            )
        return bags, resolve_name(field.reader)(batch, settings) if field else []

    counts, spool = TermCounter(), MatrixSpool()
    field_values: list[Any] = []
    for bags, values in source.map(read_batch):
        field_values += values
        spool.append(counts.add_bags(bags))
    counts.require_terms()
    return TopicCorpus(counts, lambda: (rows for rows, _ in spool), cutoffs, settings.keep_all, field_values)
