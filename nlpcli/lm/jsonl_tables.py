"""The rows of a JSONL model: `{"table": "ngrams", "ngram": "a b", "probability": 0.5, "backoff": 0.25}`."""

from functools import partial
from typing import Annotated

import msgspec
import numpy as np

from nlpcli.errors import truncate_text
from nlpcli.lm import escaping
from nlpcli.lm.escaping import MARKERS
from nlpcli.lm.settings import MAX_ORDER
from nlpcli.lm.trie import Trie
from nlpcli.lm.trie_builder import NgramRows, TrieBuilder
from nlpcli.numeric.strings import StringInterner, StringTable
from nlpcli.numeric.types import Float32Array
from nlpcli.store.serialized import Column, ComputedColumn, SerializedModel
lazy from nlpcli.lm.model import NgramModel

Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]
Weight = Annotated[float, msgspec.Meta(ge=0, le=1e300)]


def build_jsonl_tables(model: NgramModel) -> dict[str, dict[str, Column]]:
    """Return the tables of `model`. Row i is node i + 1: the empty context has no row."""
    trie = model.trie
    trie.check_nodes()
    row_count = len(trie.words) - 1

    def get_backoffs(first: int, last: int) -> list[float | None]:
        weights = compute_rounded_exp(trie.backoffs[1:-1][first:last])
        return [None if weight == 1 else weight for weight in weights] + [None] * (
            last - first - len(weights)
        )

    return {
        "ngrams": {
            "ngram": build_ngram_column(trie, model.words),
            "probability": ComputedColumn(
                row_count, lambda first, last: compute_rounded_exp(trie.logprobs[1:][first:last])
            ),
            "backoff": ComputedColumn(row_count, get_backoffs),
        }
    }


def build_ngram_column(trie: Trie, words: StringTable) -> ComputedColumn:
    """Return the n-grams of `trie` as a column of escaped `words`."""
    return ComputedColumn(
        len(trie.words) - 1, partial(_format_ngrams, trie, escaping.escape_vocabulary(words))
    )


def _format_ngrams(trie: Trie, surface_forms: StringTable, first: int, last: int) -> list[str]:
    ngram_texts: list[str] = []
    for order in range(1, trie.order + 1):
        start, stop = max(first + 1, trie.bounds[order]), min(last + 1, trie.bounds[order + 1])
        if start < stop:
            ngram_texts += map(
                " ".join, zip(*map(surface_forms.take, trie.get_ngrams(order, start, stop).T), strict=True)
            )
    return ngram_texts


def compute_rounded_exp(logarithms: Float32Array) -> list[float]:
    """Return exp(`logarithms`) with few digits, but enough that each reads back as the same float32."""
    logarithms = np.asarray(logarithms)
    exact = np.exp(np.minimum(logarithms, 690), dtype=np.float64)
    shortest = exact
    with np.errstate(all="ignore"):
        for digits in (9, 7, 6):
            scale = 10 ** (digits - np.ceil(np.log10(exact)))
            rounded = np.round(exact * scale) / scale
            shortest = np.where(np.log(rounded).astype(np.float32) == logarithms, rounded, shortest)
    values: list[float] = shortest.tolist()
    return values


def read_jsonl_tables(serialized: SerializedModel, order: int | None) -> tuple[Trie, StringTable]:
    """Return the trie and vocabulary in `serialized`, which may omit `order`, back-offs and any n-gram."""
    serialized.require_valid(serialized.get_row_count("ngrams"), 'it has no rows of the table "ngrams"')
    known_columns = {"ngram", "probability", "backoff"}
    serialized.require_valid(serialized.tables.keys() == {"ngrams"}, 'its only table must be "ngrams"')
    serialized.require_valid(
        serialized.tables["ngrams"].keys() <= known_columns,
        'a row has only "ngram", "probability" and "backoff"',
    )
    ngrams = serialized.get_values("ngrams", "ngram", str)
    weights = [
        1 if weight is None else weight
        for weight in serialized.get_values("ngrams", "backoff", Weight | None)
    ]
    with np.errstate(divide="ignore"):
        logprobs = np.log(serialized.get_values("ngrams", "probability", Probability)).astype(np.float32)
        backoffs = np.log(weights).astype(np.float32)

    vocabulary = StringInterner()
    vocabulary.add_strings(MARKERS)
    id_blocks = [
        vocabulary.add_strings(" ".join(ngrams[first : first + 10_000]).split(" "))
        for first in range(0, len(ngrams), 10_000)
    ]
    ids = np.concatenate(id_blocks)
    surface_forms = vocabulary.to_table().tolist()
    serialized.require_valid(
        "" not in surface_forms, "the words of an n-gram must be separated by single spaces"
    )

    lengths = np.array([ngram.count(" ") + 1 for ngram in ngrams])
    longest = truncate_text(ngrams[lengths.argmax()])
    serialized.require_valid(
        lengths.max() <= (order or MAX_ORDER), f'"{longest}" is longer than {order or MAX_ORDER} words'
    )
    offsets = np.cumsum(lengths) - lengths
    orders = []
    for length in range(1, (order or lengths.max()) + 1):
        mask = lengths == length
        orders.append(NgramRows(ids[offsets[mask, None] + np.arange(length)], logprobs[mask], backoffs[mask]))
    builder = TrieBuilder(orders[0], surface_forms, serialized.name)
    for rows in orders[1:]:
        builder.add_order([rows])
    return builder.trie, builder.build_vocabulary()
