"""Splits texts into words and sentences, as spans of code points."""

from array import array
from collections.abc import Iterable
from typing import NamedTuple

from nlpcli.errors import ArgumentTypeError, UsageError, format_list
from nlpcli.text import characters, context_codes
from nlpcli.text.kernels import penn, token_ids
from nlpcli.text.kernels.character_classes import ClassifiedTexts
from nlpcli.text.languages import LANGUAGE_TOKENIZERS
lazy from nlpcli.text import uax29
lazy from nlpcli.text.detokenize import detokenize
lazy from nlpcli.text.kernels import boundaries, sentences
lazy from nlpcli.text.language_rules import get_rules

TOKENIZERS = ("penn", "unicode", "whitespace", "char", *LANGUAGE_TOKENIZERS)


def to_string_list(name: str, values: Iterable[str]) -> list[str]:
    """Return `values` as a list. A bare string is an error that names the parameter `name`."""
    if isinstance(values, str):
        raise ArgumentTypeError(f"`{name}` must be a list of strings, got a string; put it in a list")
    return values if type(values) is list else list(values)


class Spans(NamedTuple):
    """`bounds` holds start, end pairs; text i has the pairs from `offsets[i]` up to `offsets[i + 1]`."""

    bounds: array[int]
    offsets: array[int]

    def pairs(self, index: int) -> list[tuple[int, int]]:
        """Return the (start, end) pairs of the text at `index`."""
        bounds = self.bounds[2 * self.offsets[index] : 2 * self.offsets[index + 1]]
        return list(zip(bounds[::2], bounds[1::2], strict=True))

    def cut(self, texts: list[str]) -> list[list[str]]:
        """Return the substrings at these spans, for each of `texts`."""
        texts = to_string_list("texts", texts)
        if len(texts) != len(self.offsets) - 1:
            raise UsageError(f"`texts` has {len(texts)} items, expected {len(self.offsets) - 1}")
        return token_ids.slice_texts(texts, self.bounds, self.offsets)


def _trim_spans(bounds: array[int], offsets: array[int]) -> Spans:
    del bounds[2 * offsets[-1] :]
    return Spans(bounds, offsets)


def _classify_characters(texts: list[str]) -> ClassifiedTexts:
    classes = context_codes.CLASSIFIER.classify_texts(texts)
    penn.resolve_ambiguous_codes(classes)
    return classes


def word_spans(
    texts: list[str], tokenizer: str = "penn", keep_hyphens: bool = False, legacy_rules: bool = False
) -> Spans:
    """Return the token spans of `texts`. Only the `tokenizer` "char" makes tokens of white space.

    `keep_hyphens` and `legacy_rules` apply to "penn". The latter selects the rules that models from 0.2.0
    were trained with: no substitute apostrophes, full-width decimals or lists of URLs.
    """
    texts = to_string_list("texts", texts)
    if tokenizer not in TOKENIZERS:
        raise UsageError(f"`tokenizer` must be one of {format_list(TOKENIZERS)}, got {tokenizer!r}")
    if tokenizer in LANGUAGE_TOKENIZERS:
        return word_spans(list(map(get_rules(tokenizer).mask_for_tokens, texts)), "penn", keep_hyphens)
    if tokenizer == "penn":
        classes = characters.PENN.classify_texts(texts) if legacy_rules else _classify_characters(texts)
        return _trim_spans(*penn.find_tokens(classes, keep_hyphens, not legacy_rules))
    if tokenizer == "whitespace":
        return _trim_spans(*characters.WHITESPACE.classify_texts(texts).split_on_whitespace())
    classifier = uax29.WORDS if tokenizer == "unicode" else uax29.GRAPHEMES
    return _trim_spans(*boundaries.find_segments(classifier.classify_texts(texts), tokenizer == "unicode"))


def sentence_spans(texts: list[str], tokenizer: str | None = None) -> Spans:
    """Return the sentence spans of `texts`. An extracted sentence has the same Penn tokens as in its text.

    The rules are English, unless `tokenizer` is that of another language.
    """
    texts = to_string_list("texts", texts)
    if tokenizer in LANGUAGE_TOKENIZERS:
        texts = list(map(get_rules(tokenizer).mask_for_sentences, texts))
    classes = _classify_characters(texts)
    return _trim_spans(*sentences.find_sentences(classes, *penn.find_tokens(classes, False)))


def find_sentence_starts(texts: list[str], words: Spans, tokenizer: str | None = None) -> array[int]:
    """Return the index of each sentence's first token, followed by the token count.

    `words` are the token spans of `texts`, from any tokenizer. `tokenizer` is as for `sentence_spans`.
    """
    starts: array[int] = sentences.find_first_tokens(*words, *sentence_spans(texts, tokenizer))
    return starts


def find_token_sentence_starts(tokens: list[str], tokenizer: str | None = None) -> list[int]:
    """Return the index of each sentence's first token among `tokens`, whose text is unavailable.

    `tokenizer` is as for `sentence_spans`.
    """
    text = detokenize(tokens)
    bounds = array("i")
    end = 0
    for token in tokens:
        start = text.index(token, end)
        end = start + len(token)
        bounds.extend((start, end))
    return find_sentence_starts([text], Spans(bounds, array("q", [0, len(tokens)])), tokenizer).tolist()[:-1]


def compute_term_mask(words: list[str]) -> bytes:
    """Return 1 for each of `words` that has a letter, a digit or an emoji, and 0 for the others."""
    return characters.PENN.classify_texts(words).flag_texts_containing(characters.TERM_CHARACTERS)
