"""The quality signals of each document."""

from functools import partial
from typing import Annotated, Any, Unpack

import numpy as np
import regex
from msgspec import Meta
from numpy.typing import ArrayLike, NDArray

from nlpcli.arguments import check_arguments
from nlpcli.errors import UsageError
from nlpcli.numeric.kernels.sparse import PairCounter
from nlpcli.records.arguments import Data
from nlpcli.records.batch import Batch
from nlpcli.records.stream import RecordStream
from nlpcli.text import segment
from nlpcli.text.arguments import TextArguments, open_text_input
from nlpcli.text.coded import Coded, encode_texts
from nlpcli.text.prep import BAG_OF_WORDS, MAX_NGRAM, PreprocessingConfig, TextOptions

_NON_LETTERS = regex.compile(r"[^\p{L}\p{M}]+")


@check_arguments
def compute_quality_signals(
    data: Data,
    *,
    ngrams: Annotated[int, Meta(ge=1, le=MAX_NGRAM)] = 3,
    prefix: str | None = None,
    **options: Unpack[TextArguments],
) -> RecordStream:
    """Add each document's length, mean word length, and fractions of letters, digits, stop words and repeats.

    Args:
        data: A path, texts or records.
        ngrams: The order of the n-grams whose repeats are counted.
        prefix: The prefix of the new fields.
        options: The reading and preprocessing options. `stopwords` are counted, and default to English.
    """
    source, text_options = open_text_input(data, options)
    if text_options.tokenizer not in (None, *segment.TOKENIZERS):
        raise UsageError(
            f"quality signals count words, but `tokenizer` {text_options.tokenizer} has subwords"
        )
    return RecordStream(source, partial(_add_signals, text_options, ngrams), prefix)


def _add_signals(options: TextOptions, order: int, batch: Batch) -> Batch:
    texts = batch.get_texts(options.field or "text")
    steps = options.apply_to(BAG_OF_WORDS).replace(stopwords=None)
    tokens = encode_texts(texts, PreprocessingConfig(steps.tokenizer, steps.keep_hyphens))
    words = tokens.apply_steps(steps)
    content_words = tokens.apply_steps(steps.replace(stopwords=options.stopwords or "english", stem=None))
    word_counts = np.diff(words.offsets)
    lengths = np.array([len(token.strip()) for token in tokens.words], np.int64)
    letters = [len(token if token.isalpha() else _NON_LETTERS.sub("", token)) for token in tokens.words]
    digits = [0 if token.isalpha() else sum(map(str.isdecimal, token)) for token in tokens.words]
    is_word = np.frombuffer(segment.compute_term_mask(tokens.words), np.bool_)
    character_counts = _sum_by_record(tokens, lengths)
    lines = [list(filter(None, map(str.strip, text.splitlines()))) for text in texts]
    return batch.answer(
        {
            "length_characters": list(map(len, texts)),
            "length_words": word_counts.tolist(),
            "mean_word_length": _divide(_sum_by_record(tokens, lengths * is_word), word_counts),
            "letter_fraction": _divide(_sum_by_record(tokens, letters), character_counts),
            "digit_fraction": _divide(_sum_by_record(tokens, digits), character_counts),
            "stopword_fraction": _divide(word_counts - np.diff(content_words.offsets), word_counts),
            "repeated_line_fraction": _divide(
                [len(group) - len(set(group)) for group in lines], list(map(len, lines))
            ),
            "repeated_ngram_fraction": _divide(_count_repeated_ngrams(words, order), word_counts - order + 1),
        }
    )


def _sum_by_record(tokens: Coded, values: ArrayLike) -> NDArray[Any]:
    """Return the sum over each record's tokens of `values`, which has one for each distinct word."""
    sums = np.cumulative_sum(np.asarray(values, np.int64)[np.asarray(tokens.ids)], include_initial=True)
    return np.asarray(np.diff(sums[np.asarray(tokens.offsets)]))


def _divide(numerators: ArrayLike, denominators: ArrayLike) -> list[float]:
    quotients: list[float] = (numerators / np.maximum(denominators, 1)).round(6).tolist()
    return quotients


def _count_repeated_ngrams(words: Coded, order: int) -> NDArray[Any]:
    """Return the number of each record's n-grams that occurred earlier in that record."""
    offsets = np.asarray(words.offsets)
    ids = np.insert(np.asarray(words.ids), offsets[1:], -1)
    records = np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets) + 1)
    # The record's index is the first context, so that no two records share an n-gram id.
    ngram_ids = records
    for length in range(order):
        ngram_ids = np.asarray(PairCounter().add_pairs(ngram_ids, ids[length:]))
    # Ids ascend in order of first occurrence, and are negative across a boundary.
    is_repeat = (ngram_ids[1:] >= 0) & (ngram_ids[1:] <= np.maximum.accumulate(ngram_ids)[:-1])
    return np.bincount(records[np.flatnonzero(is_repeat) + 1], minlength=len(offsets) - 1)
