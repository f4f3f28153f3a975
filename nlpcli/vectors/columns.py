"""Bags of words over a fixed vocabulary: sparse, as dense count vectors, or as one-hot rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np

from nlpcli.errors import DataError
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.strings import StringTable
from nlpcli.numeric.types import Int32Array, Int64Array
from nlpcli.records import Batch, Source
from nlpcli.records.json_values import encode_lines
from nlpcli.records.vector_model import format_local_name
from nlpcli.text import stages
from nlpcli.text.bags import TermCountMatrix
from nlpcli.text.coded import Coded
from nlpcli.text.prep import GIVEN, PreprocessingConfig, TextOptions
from nlpcli.vectors.counts import NO_CUTOFFS, Cutoffs, TermCounter, format_term_values, to_matrix
from nlpcli.vectors.kernels import formatting
from nlpcli.vectors.signature import update_signature
from nlpcli.vectors.spool import MatrixSpool, decode_batch
from nlpcli.vectors.vocabulary_files import write_terms

MAX_ONE_HOT_CELLS = 50_000_000
"""The limit for one record's `one_hot`: 100 MB of JSON."""
_CELLS_PER_BATCH = 2**22


class VectorLayout(NamedTuple):
    """Which of the fields `vector` (`dense`) and `one_hot` to write beside `bow`."""

    dense: bool = False
    one_hot: bool = False

    @property
    def has_columns(self) -> bool:
        """Whether the output depends on the order of the vocabulary."""
        return self.dense or self.one_hot

    def get_batch_bytes(self, column_count: int) -> int:
        """Return the input batch size, given that each word may become a row of `column_count` values."""
        return min(2**20, max(256, 8 * _CELLS_PER_BATCH // column_count)) if self.has_columns else 2**20


def add_fixed_bow(
    batch: Batch,
    options: TextOptions,
    get_terms: Callable[[PreprocessingConfig], StringTable],
    layout: VectorLayout,
) -> Batch:
    """Return `batch` with `bow` restricted to a vocabulary, and with the fields that `layout` selects.

    `get_terms` returns the vocabulary for the preprocessing that results from `options`.
    """
    bags = stages.bags(batch, options)
    terms = get_terms(bags.preprocessing)
    rows = to_matrix(bags).remap_columns(terms.find_ids(bags.terms))
    outputs: dict[str, Sequence[Any]] = {"bow": format_term_values(rows, terms)}
    if layout.dense:
        outputs["vector"] = _format_dense_rows(rows, len(terms))
        outputs["vector_model"] = [_format_vector_model(terms)] * len(batch)
    if layout.one_hot:
        outputs["one_hot"] = _format_one_hot(batch, options, bags.preprocessing, terms)
    return update_signature(batch, options, bags.preprocessing, "bow").answer(outputs)


def _format_dense_rows(rows: CsrMatrix, column_count: int) -> list[msgspec.Raw]:
    offsets, columns, values = rows.sort_columns()
    return formatting.format_dense_rows(columns, values, offsets, column_count)


@lru_cache(maxsize=1)
def _format_vector_model(terms: StringTable) -> str:
    """Return a digest of `terms`: count vectors are comparable only if they have the same columns."""
    return format_local_name("bow", [msgspec.json.encode(terms.tolist())])


def compute_corpus_bows(
    source: Source,
    options: TextOptions,
    layout: VectorLayout,
    cutoffs: Cutoffs = NO_CUTOFFS,
    save_vocabulary: str | None = None,
    prefix: str = "",
) -> Iterator[Batch]:
    """Yield the records of `source` as `add_fixed_bow` does for `options` and `layout`, in two passes.

    The vocabulary is the corpus's terms within `cutoffs`, sorted; it is written to the path
    `save_vocabulary`, if given. `prefix` is prepended to the names of the new fields.
    """

    def count_terms(batch: Batch) -> tuple[TermCountMatrix, bytes]:
        bags = stages.bags(batch, options)
        # Raise the second pass's errors here, where the runner can locate or skip the record.
        update_signature(Batch(batch.rows, prefix), options, bags.preprocessing, "bow")
        if layout.one_hot:
            _read_words(batch, options, bags.preprocessing)
        return bags, encode_lines(batch.rows)

    counts, spool = TermCounter(), MatrixSpool()
    for bags, lines in source.map(count_terms):
        spool.append(counts.add_bags(bags), lines)
    terms, _ = sort_terms(counts.get_terms(), counts.select_terms(cutoffs))
    if save_vocabulary:
        write_terms(terms, counts.preprocessing, save_vocabulary)
    for rows, spooled_lines in spool:
        batch = decode_batch(spooled_lines, prefix)
        dense_rows = layout.dense * rows.row_count + layout.one_hot * len(spooled_lines) // 4
        step = max(1, rows.row_count * _CELLS_PER_BATCH // max(1, dense_rows * len(terms)))
        for start in range(0, rows.row_count, step):
            part = batch.select_rows(range(start, min(start + step, rows.row_count)))
            yield add_fixed_bow(part, options, lambda _: terms, layout)


def sort_terms(terms: StringTable, term_ids: Int64Array) -> tuple[StringTable, Int32Array]:
    """Return the `term_ids` of `terms` in code point order, and each term's index in that order, or -1."""
    names = terms.take(term_ids).tolist()
    sorted_ids = term_ids[sorted(range(len(names)), key=names.__getitem__)]
    columns = np.full(len(terms), -1, np.int32)
    columns[sorted_ids] = np.arange(len(sorted_ids))
    return terms.take(sorted_ids), columns


def _read_words(batch: Batch, options: TextOptions, preprocessing: PreprocessingConfig) -> Coded:
    """Return the word sequences of `batch`, normalized like its bags, even if the input supplied those."""
    options = options.replace(stem=preprocessing.stem, stopwords=preprocessing.stopwords)
    if not batch.has_field("tokens") and preprocessing.tokenizer != GIVEN:
        options = options.replace(tokenizer=preprocessing.tokenizer, keep_hyphens=preprocessing.keep_hyphens)
    return stages.read_bag_words(batch, options, default=preprocessing)


def _format_one_hot(
    batch: Batch, options: TextOptions, preprocessing: PreprocessingConfig, terms: StringTable
) -> list[msgspec.Raw]:
    words = _read_words(batch, options, preprocessing)
    max_length = int(np.diff(words.offsets).max())
    if max_length * len(terms) > MAX_ONE_HOT_CELLS:
        raise DataError(
            f"`one_hot` for {max_length:,} words and {len(terms):,} terms is above the limit of "
            f"{MAX_ONE_HOT_CELLS:,} values per record; use a smaller `vocabulary` or `max_terms`"
        )
    word_count = len(words.ids)
    word_rows = CsrMatrix(np.arange(word_count + 1), np.asarray(words.ids), np.ones(word_count))
    arrays = _format_dense_rows(word_rows.remap_columns(terms.find_ids(words.words)), len(terms))
    return [msgspec.Raw(msgspec.json.encode(arrays[start:end])) for start, end in pairwise(words.offsets)]
