"""Trains a subword vocabulary: counts whitespace-delimited chunks, splits them, and merges frequent pairs."""

import unicodedata
from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
lazy import regex

from nlpcli.errors import DataError, UsageError, warn
from nlpcli.text import subword_formats as formats
from nlpcli.text.coded import Coded
from nlpcli.text.kernels.bpe import BpeTrainer
from nlpcli.text.prep import PreprocessingConfig
from nlpcli.text.segment import to_string_list, word_spans

ALGORITHMS = ("bpe", "wordpiece")
# GPT-2's pre-tokenizer. ByteLevel in the tokenizers library applies the same pattern.
_GPT2_WORD = r"'(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
# The kernel indexes three occurrences for each symbol in 32 bits.
_MAX_SYMBOLS = 700_000_000


class TrainedTokenizer(NamedTuple):
    """A tokenizer.json `definition`, and its counts of `vocabulary` entries, `merges` and corpus `words`."""

    definition: str
    vocabulary: int
    merges: int
    words: int


def learn(
    chunks: Counter[str], algorithm: str, size: int, min_count: int = 2, lower: bool = False
) -> TrainedTokenizer:
    """Train a tokenizer of at most `size` subwords on `chunks`, the sum of `count_chunks` over a corpus.

    `algorithm` is "bpe" or "wordpiece". No pair with fewer than `min_count` occurrences is merged. With
    `lower`, the tokenizer lower-cases its input.
    """
    if algorithm not in ALGORITHMS:
        raise UsageError(f"`algorithm` must be one of {', '.join(ALGORITHMS)}, got {algorithm!r}")
    words: dict[str, int] = {}
    split_words = _create_gpt2_splitter() if algorithm == "bpe" else _split_bert_words
    for chunk, count in chunks.items():
        # The library lower-cases letter by letter, so no sigma becomes a final one.
        for word in split_words(chunk.replace("Σ", "σ").lower() if lower else chunk):
            words[word] = words.get(word, 0) + count
    if not words:
        raise DataError("no text to learn subwords from")
    return (_train_bpe if algorithm == "bpe" else _train_wordpiece)(words, size, min_count, lower)


def count_chunks(texts: list[str]) -> Counter[str]:
    """Count the whitespace-delimited chunks of `texts`, each with its preceding white space.

    No subword crosses a chunk boundary, and there are far fewer distinct chunks than occurrences.
    """
    texts = to_string_list("texts", texts)
    spans = word_spans(texts, "whitespace")
    bounds = spans.bounds
    bounds[2::2] = bounds[1:-1:2]
    for first in spans.offsets:
        if 2 * first < len(bounds):
            bounds[2 * first] = 0
    coded = Coded.from_spans(texts, spans, PreprocessingConfig("whitespace"))
    return Counter(dict(zip(coded.words, np.bincount(coded.ids).tolist(), strict=True)))


def _create_gpt2_splitter() -> Callable[[str], list[str]]:
    pattern = regex.compile(_GPT2_WORD)
    return lambda chunk: [chunk] if chunk.removeprefix(" ").isalpha() else pattern.findall(chunk)


def _split_bert_words(chunk: str) -> list[str]:
    words = chunk.translate(_BERT_SPACING).split()
    return [word for word in words if len(word) <= formats.MAX_WORD_LENGTH]


class _BertSpacing(dict[int, str]):
    """A table for str.translate that drops control characters and puts spaces around standalone ones."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        if char not in "\t\n\r" and (char == "\ufffd" or unicodedata.category(char) in ("Cc", "Cf", "Co")):
            char = ""
        self[code] = f" {char} " if char and formats.is_standalone_character(char) else char
        return self[code]


_BERT_SPACING = _BertSpacing()


def _train_bpe(words: dict[str, int], size: int, min_count: int, lower: bool) -> TrainedTokenizer:
    subwords = list(formats.get_byte_alphabet())
    pairs = _compute_merges([word.encode() for word in words], words, len(subwords), size, min_count)
    merges = []
    for left, right in pairs:
        merges.append(f"{subwords[left]} {subwords[right]}")
        subwords.append(subwords[left] + subwords[right])
    ids = {piece: token_id for token_id, piece in enumerate(dict.fromkeys(subwords))}
    return TrainedTokenizer(
        formats.build_bpe_definition(ids, merges, lower), len(ids), len(merges), sum(words.values())
    )


def _train_wordpiece(words: dict[str, int], size: int, min_count: int, lower: bool) -> TrainedTokenizer:
    alphabet = sorted(set("".join(words)))
    inner = [char for char in alphabet if not formats.is_standalone_character(char)]
    subwords = [*formats.BERT_SPECIALS, *alphabet, *(formats.CONTINUATION + char for char in inner)]
    first_id = {char: token_id for token_id, char in enumerate(alphabet, len(formats.BERT_SPECIALS))}
    inner_id = {char: token_id for token_id, char in enumerate(inner, len(subwords) - len(inner))}
    encoded_words = [[first_id[word[0]], *map(inner_id.__getitem__, word[1:])] for word in words]
    pairs = _compute_merges(encoded_words, words, len(subwords), size, min_count)
    for left, right in pairs:
        subwords.append(subwords[left] + subwords[right].removeprefix(formats.CONTINUATION))
    subwords = list(dict.fromkeys(subwords))
    # Accents stay: in many scripts they are the vowels.
    definition = formats.build_wordpiece_definition(subwords, lower, strip_accents=False)
    return TrainedTokenizer(definition, len(subwords), len(pairs), sum(words.values()))


def _compute_merges(
    encoded_words: Sequence[Sequence[int]],
    words: dict[str, int],
    symbol_count: int,
    size: int,
    min_count: int,
) -> list[tuple[int, int]]:
    if size < symbol_count:
        raise UsageError(
            f"`vocab_size` must be at least {symbol_count}, the size of the base alphabet, got {size}"
        )
    offsets = array("q", accumulate(map(len, encoded_words), initial=0))
    if offsets[-1] > _MAX_SYMBOLS:
        raise DataError(f"the distinct words have over {_MAX_SYMBOLS:,} characters in all; train on a sample")
    trainer = BpeTrainer(array("i", chain.from_iterable(encoded_words)), offsets, array("q", words.values()))
    pairs: list[tuple[int, int]] = trainer.compute_merges(
        symbol_count, min(size - symbol_count, offsets[-1]), min(min_count, 2**62)
    )
    if symbol_count + len(pairs) < size:
        warn("the vocabulary is smaller than `vocab_size`: no more pairs occur `min_count` times")
    return pairs
