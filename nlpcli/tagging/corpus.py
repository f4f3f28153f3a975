"""Sentences as arrays of ids of normalized words: the input of training and of decoding."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from nlpcli.errors import ArgumentTypeError, DataError, truncate_text
from nlpcli.numeric.types import (
    Int64Array,
    IntArray,
)
from nlpcli.records.batch import label_to_string
from nlpcli.text.coded import Coded
from nlpcli.text.prep import GIVEN, PreprocessingConfig, check_same_preprocessing
from nlpcli.text.surface_forms import STRAIGHT_QUOTES, standardize_tokens, standardize_word

Tag = str | int

MAX_SENTENCE_LENGTH = 2000
"""A longer sentence is split into segments, which bounds the memory of its lattice."""
# A score matrix with this many cells fits in the CPU cache.
_BATCH_CELLS = 2**18


class StringColumn(NamedTuple):
    """A dictionary-encoded string for each token: `values[ids[token]]`."""

    values: list[str]
    ids: IntArray

    @classmethod
    def from_strings(cls, items: Iterable[str]) -> StringColumn:
        """Encode `items`, assigning ids in order of first occurrence."""
        encoded = Coded.of([list(items)])
        return cls(encoded.words, np.asarray(encoded.ids))

    @classmethod
    def concatenate(cls, columns: Sequence[StringColumn]) -> StringColumn:
        """Concatenate `columns`. The values are sorted, so the result does not depend on batch boundaries."""
        used_values = [
            [column.values[index] for index in np.flatnonzero(np.bincount(column.ids))] for column in columns
        ]
        value_ids = {value: value_id for value_id, value in enumerate(sorted(set(chain(*used_values))))}
        ids = [
            np.array([value_ids.get(value, -1) for value in column.values], np.int32)[column.ids]
            for column in columns
        ]
        return cls(list(value_ids), np.concatenate(ids))

    def replace_values(self, values: Iterable[str]) -> StringColumn:
        """Return the column with new `values`, merging those that are equal."""
        merged = StringColumn.from_strings(values)
        return StringColumn(merged.values, merged.ids[self.ids])


NO_TAGS = StringColumn([], np.empty(0, np.int32))


class Corpus(NamedTuple):
    """Sentence i has the tokens from `offsets[i]` up to `offsets[i + 1]`. No sentence is empty."""

    words: StringColumn
    offsets: Int64Array
    columns: Mapping[str, StringColumn] = {}
    """Additional per-token fields, by name."""
    tags: StringColumn = NO_TAGS
    numeric_tags: bool = False
    """Whether the tags were integers, in which case the tagger outputs integers."""
    preprocessing: PreprocessingConfig = PreprocessingConfig(GIVEN)
    tagset: str | None = None
    """The CoNLL-U column that the tags came from."""

    @classmethod
    def of(
        cls,
        tokens: Sequence[Sequence[str]],
        tags: Sequence[Sequence[Tag]] | None = None,
        columns: Mapping[str, Sequence[Sequence[Any]]] | None = None,
    ) -> Corpus:
        """Build a corpus from `tokens`, a list per sentence.

        `tags` and each of `columns` have the same shape.
        """
        check_tokens(tokens)
        _check_lists("tags", () if tags is None else tags)
        for lists in (columns or {}).values():
            _check_lists("columns", lists)
        offsets = np.cumsum([0, *map(len, tokens)])
        return cls.from_words(StringColumn.from_strings(chain(*tokens)), offsets).add_annotations(
            offsets, tags, columns or {}
        )

    @classmethod
    def from_words(cls, words: StringColumn, offsets: Int64Array) -> Corpus:
        """Build a corpus of the normalized `words`, with sentences at `offsets`. Long sentences are split."""
        starts = [
            np.arange(offsets[index], offsets[index + 1], MAX_SENTENCE_LENGTH)
            for index in _find_long_sentences(offsets)
        ]
        offsets = np.sort(np.concatenate([offsets, *starts]))
        offsets = offsets[np.diff(offsets, prepend=-1) > 0]
        return cls(_normalize_words(words, offsets), offsets)

    def add_annotations(
        self,
        bounds: Int64Array,
        tags: Sequence[Sequence[Tag]] | None,
        columns: Mapping[str, Sequence[Sequence[Any]]],
    ) -> Corpus:
        """Return the corpus with `tags` and `columns`, which have a list per token range in `bounds`."""
        encoded = {name: _encode_column(name, lists, bounds) for name, lists in columns.items()}
        if tags is None:
            return self._replace(columns=encoded)
        tag_column = _encode_column("tags", tags, bounds)
        if "" in tag_column.values:
            raise DataError("a tag is empty")
        is_numeric = all(isinstance(tag, int) for tag in chain(*tags))
        return self._replace(columns=encoded, tags=tag_column, numeric_tags=is_numeric)

    @classmethod
    def concatenate(cls, corpora: Iterable[Corpus], empty_message: str = "no tokens to train on") -> Corpus:
        """Concatenate `corpora`, or raise DataError with `empty_message` if they have no tokens."""
        corpora = [corpus for corpus in corpora if len(corpus.words.ids)]
        if not corpora:
            raise DataError(empty_message)
        lengths = np.concatenate([[0], *(np.diff(corpus.offsets) for corpus in corpora)])
        return cls(
            StringColumn.concatenate([corpus.words for corpus in corpora]),
            np.cumsum(lengths),
            {
                name: StringColumn.concatenate([corpus.columns[name] for corpus in corpora])
                for name in corpora[0].columns
            },
            StringColumn.concatenate([corpus.tags for corpus in corpora]),
            all(corpus.numeric_tags for corpus in corpora),
            reduce(check_same_preprocessing, [corpus.preprocessing for corpus in corpora]),
            corpora[0].tagset,
        )

    def get_sizes(self) -> dict[str, int]:
        """Return the numbers of sentences and tokens."""
        return {"sentences": len(self.offsets) - 1, "tokens": len(self.words.ids)}

    def iterate_batches(
        self, tag_count: int, cells: int = _BATCH_CELLS
    ) -> Iterator[tuple[slice, Int64Array]]:
        """Yield batches of whole sentences, each as a token slice and relative sentence offsets.

        A batch's score matrix, with `tag_count` columns, has about `cells` cells.
        """
        targets = np.arange(0, self.offsets[-1], cells // max(tag_count, 32))
        boundaries = sorted({*np.searchsorted(self.offsets, targets).tolist(), len(self.offsets) - 1})
        for first, last in pairwise(boundaries):
            offsets = self.offsets[first : last + 1]
            yield slice(offsets[0], offsets[-1]), offsets - offsets[0]


def check_tokens(tokens: Sequence[Sequence[str]]) -> None:
    """Raise ArgumentTypeError unless `tokens` has a list of strings for each sentence."""
    _check_lists("tokens", tokens)
    for token_type in set(map(type, chain.from_iterable(tokens))):
        if not issubclass(token_type, str):
            raise ArgumentTypeError(f"`tokens` must contain strings, got {token_type.__name__}")


def _check_lists(name: str, sentences: Any) -> None:
    """Raise ArgumentTypeError for the parameter `name` unless `sentences` has a list for each sentence."""
    items = sentences if _is_list_like(sentences) else [sentences]
    for value in {type(item): item for item in items}.values():
        if not _is_list_like(value):
            raise ArgumentTypeError(
                f"`{name}` must be a list with a list for each sentence, got {truncate_text(repr(value))}; "
                "to tag raw text, use the tagger's apply method"
            )


def _is_list_like(value: object) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping)


def _find_long_sentences(offsets: Int64Array) -> IntArray:
    return np.flatnonzero(np.diff(offsets) > MAX_SENTENCE_LENGTH)


def _encode_column(name: str, lists: Sequence[Sequence[Any]], bounds: Int64Array) -> StringColumn:
    for items, token_count in zip(lists, np.diff(bounds).tolist(), strict=True):
        if len(items) != token_count:
            raise DataError(f'"{name}" has {len(items)} items, but "tokens" has {token_count}')
    return StringColumn.from_strings(
        [item if type(item) is str else label_to_string(item) for item in chain(*lists)]
    )


def _normalize_words(words: StringColumn, offsets: Int64Array) -> StringColumn:
    """Return `words` with composed accents, and with quotes and brackets in their standard forms."""
    forms = [word if word.isascii() and word.isalnum() else standardize_word(word) for word in words.values]
    directional_quotes = [mark for marks in STRAIGHT_QUOTES.values() for mark in marks]
    normalized = words.replace_values(forms + directional_quotes)
    is_straight = np.array([word in STRAIGHT_QUOTES for word in words.values], bool)
    # Only a straight quote depends on its context.
    quotes = np.flatnonzero(is_straight[words.ids])
    quote_ids = {mark: normalized.values.index(mark) for mark in directional_quotes}
    start = stop = 0
    for quote, sentence in zip(
        quotes.tolist(), np.searchsorted(offsets, quotes, "right").tolist(), strict=True
    ):
        if quote >= stop:
            start, stop = offsets[sentence - 1 : sentence + 1].tolist()
            tokens = standardize_tokens([words.values[index] for index in words.ids[start:stop].tolist()])
        normalized.ids[quote] = quote_ids[tokens[quote - start]]
    return normalized
