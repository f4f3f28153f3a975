"""The tokens of a batch as integer ids, and the word-level preprocessing steps."""

import operator
from array import array
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import repeat
from typing import Any, NamedTuple

lazy import Stemmer

from nlpcli.errors import ArgumentTypeError, DataError
from nlpcli.text import segment
from nlpcli.text.kernels import token_ids
from nlpcli.text.prep import GIVEN, LEGACY_NORMALIZATION, PreprocessingConfig, get_file_text
lazy from nlpcli.text.normalization import compose_term, normalize_terms
lazy from nlpcli.text.stop_filter import get_stop_filter
lazy from nlpcli.text.subwords import Subwords, definition


class Coded(NamedTuple):
    """Record i has the tokens `words[id] for id in ids[offsets[i]:offsets[i + 1]]`.

    `words` are distinct, in order of first appearance. `numpy.asarray` views the int32 `ids` and the int64
    `offsets` without a copy. `preprocessing` has the steps that produced the tokens.
    """

    words: list[str]
    ids: array[int]
    offsets: array[int]
    preprocessing: PreprocessingConfig

    @classmethod
    def of(
        cls,
        sequences: Sequence[Iterable[str]],
        preprocessing: PreprocessingConfig = PreprocessingConfig(GIVEN),  # noqa: B008
    ) -> Coded:
        """Encode `sequences`, a list of tokens for each record, which `preprocessing` produced."""
        groups = list(sequences)
        if str in map(type, groups):
            raise ArgumentTypeError("`sequences` must hold a list of tokens for each record, got a string")
        words, ids, offsets = token_ids.encode_groups(groups)
        return cls(words, ids, offsets, preprocessing)

    @classmethod
    def from_spans(cls, texts: list[str], spans: segment.Spans, preprocessing: PreprocessingConfig) -> Coded:
        """Encode the substrings of `texts` at `spans`, which `preprocessing` produced."""
        words, ids = token_ids.encode_spans(texts, spans.bounds, spans.offsets)
        return cls(words, ids, spans.offsets, preprocessing)

    def to_lists(self, values: list[Any] | None = None) -> list[list[Any]]:
        """Return each record's tokens, or their items in `values`, which has one for each word."""
        assert values is None or len(values) == len(self.words)
        return token_ids.decode_ids(self.words if values is None else values, self.ids, self.offsets)

    def replace_words(self, new_words: Sequence[str | None], preprocessing: PreprocessingConfig) -> Coded:
        """Return a copy with `new_words` in place of `words`, and with `preprocessing`. None drops a word."""
        assert len(new_words) == len(self.words)
        words, mapping = token_ids.assign_ids(list(new_words))
        ids, offsets = token_ids.remap_ids(self.ids, self.offsets, mapping)
        return Coded(words, ids, offsets, preprocessing)

    def apply_steps(self, preprocessing: PreprocessingConfig) -> Coded:
        """Return the tokens after the word-level steps of `preprocessing` that are still missing."""
        masked = self.mask_stop_phrases(preprocessing)
        new_words = transform_words(masked.words, self.preprocessing, preprocessing)
        return (
            masked._replace(preprocessing=preprocessing)
            if new_words is masked.words
            else masked.replace_words(new_words, preprocessing)
        )

    def mask_stop_phrases(self, preprocessing: PreprocessingConfig) -> Coded:
        """Mask each multi-token stop word entry of `preprocessing`, so that `transform_words` drops it."""
        if (
            self.preprocessing.stopwords
            or not preprocessing.stopwords
            or not (stop_filter := get_stop_filter(preprocessing)).has_phrases
        ):
            return self
        symbols = self.to_lists(stop_filter.get_symbols(self.words))
        return Coded.of(
            list(map(stop_filter.mask_phrases, self.to_lists(), symbols, strict=True)), self.preprocessing
        )


def encode_texts(texts: list[str], preprocessing: PreprocessingConfig) -> Coded:
    """Tokenize `texts` with the tokenizer of `preprocessing`, without its later steps."""
    tokenizer_only = PreprocessingConfig(preprocessing.tokenizer, preprocessing.keep_hyphens)
    if preprocessing.tokenizer in segment.TOKENIZERS:
        legacy_rules = preprocessing.normalization == LEGACY_NORMALIZATION
        return Coded.from_spans(
            texts,
            segment.word_spans(texts, preprocessing.tokenizer, preprocessing.keep_hyphens, legacy_rules),
            tokenizer_only,
        )
    tokenizer = get_subword_tokenizer(preprocessing.tokenizer)
    subword_ids, ids, offsets = token_ids.encode_groups(tokenizer.encode_lists(texts))
    return Coded(tokenizer.pieces(subword_ids), ids, offsets, tokenizer_only)


@cache
def get_subword_tokenizer(name: str) -> Subwords:
    """Return the cached subword tokenizer `name`."""
    return Subwords(get_file_text(name) or definition(name))


def transform_words(
    words: list[str], applied: PreprocessingConfig, target: PreprocessingConfig
) -> Sequence[str | None]:
    """Return `words` after the steps of `target` that `applied` lacks, with None for a dropped word."""
    keep_mask: bytes | None = None
    if target.lower and not applied.lower:
        words = token_ids.transform_words(words, str.lower, True)
    is_normalized = has_term_normalization(target)
    if target.bow and not applied.bow:
        if not is_normalized and not "".join(words).isascii():
            words = token_ids.transform_words(words, compose_term, False)
        if not target.keep_punctuation:
            keep_mask = segment.compute_term_mask(words)
    if is_normalized:
        words = normalize_terms(words, target.lower)
    if target.stopwords and not applied.stopwords:
        stop_filter = get_stop_filter(target)
        words = stop_filter.strip_elisions(words)
        stop_mask = stop_filter.match_words(words, is_normalized and target.lower)
        keep_mask = bytes(map(operator.gt, keep_mask or repeat(1), stop_mask, strict=False))
    if target.stem and not applied.stem:
        words = get_stemmer(target.stem).stemWords(words)
    return words if keep_mask is None else token_ids.mask_words(words, keep_mask)


def has_term_normalization(preprocessing: PreprocessingConfig) -> bool:
    """Return whether `preprocessing` normalizes terms. Subwords are exempt: they may encode bytes as ²."""
    has_words = preprocessing.tokenizer == GIVEN or preprocessing.tokenizer in segment.TOKENIZERS
    return preprocessing.bow and has_words and preprocessing.normalization != LEGACY_NORMALIZATION


@cache
def get_stemmer(language: str) -> Any:
    """Return the cached Snowball stemmer for `language`."""
    try:
        # No cache: a batch has each word once.
        return Stemmer.Stemmer(language, 0)
    except KeyError, UnicodeError:
        raise DataError(
            f'there is no stemmer for "{language}"; there are: {", ".join(Stemmer.algorithms())}'
        ) from None
