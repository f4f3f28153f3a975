"""Finds the character ranges of the chunks of a text."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from nlpcli.text import segment
from nlpcli.text.coded import get_subword_tokenizer

_PARAGRAPH_BREAK = re.compile(r"\n[^\S\n]*\n|\r\r|\u2029")


def trim_range(text: str, start: int, end: int) -> tuple[int, int]:
    """Return the range from `start` to `end` of `text` without white space at either end."""
    while start < end and text[end - 1].isspace():
        end -= 1
    while start < end and text[start].isspace():
        start += 1
    return start, end


def find_paragraphs(text: str) -> list[tuple[int, int]]:
    """Return the ranges of the nonempty paragraphs of `text`, which blank lines separate."""
    bounds = [0, *(match.end() for match in _PARAGRAPH_BREAK.finditer(text)), len(text)]
    ranges = (trim_range(text, start, end) for start, end in pairwise(bounds))
    return [(start, end) for start, end in ranges if start < end]


class Chunker(NamedTuple):
    """Makes chunks of at most `size` tokens of `tokenizer`, which repeat at most `overlap` tokens.

    If `keeps_sentences`, a chunk ends at a sentence boundary where it can, and else between words.
    """

    size: int
    overlap: int
    tokenizer: str
    keeps_sentences: bool

    def find_ranges(self, texts: list[str]) -> list[list[tuple[int, int]]]:
        """Return the ranges of the chunks of each of `texts`. A blank text has none."""
        if self.tokenizer in segment.TOKENIZERS:
            bounds, offsets = segment.word_spans(texts, self.tokenizer)
        else:
            bounds, offsets = get_subword_tokenizer(self.tokenizer).spans(texts)
        sentences = segment.sentence_spans(
            texts if self.keeps_sentences else [""] * len(texts), self.tokenizer
        )
        ranges = []
        for index, (first, last) in enumerate(pairwise(offsets)):
            starts, ends = bounds[2 * first : 2 * last : 2], bounds[2 * first + 1 : 2 * last : 2]
            boundaries = [bisect_right(ends, start) for start, _ in sentences.pairs(index)]
            tokens = _TokenizedText(texts[index], starts, ends, [0, *boundaries, len(starts)])
            ranges.append([(start, end) for start, end in self._split_text(tokens) if start < end])
        return ranges

    def _count_tokens(self, text: str) -> int:
        if self.tokenizer in segment.TOKENIZERS:
            return segment.word_spans([text], self.tokenizer).offsets[1]
        return len(get_subword_tokenizer(self.tokenizer).encode_lists([text])[0])

    def _split_text(self, tokens: _TokenizedText) -> Iterator[tuple[int, int]]:
        first = covered = 0
        while True:
            limit = min(first + self.size, len(tokens.starts))
            while True:
                last = self._find_end(tokens, covered, limit)
                start, end = tokens.get_range(first, last)
                # Out of its context a slice may have more tokens, as a word has without GPT-2's space.
                is_oversized = self._count_tokens(tokens.text[start:end]) > self.size
                if is_oversized and last > covered + 1 and last <= limit:
                    limit = last - 1
                elif is_oversized and first < covered:
                    first += 1
                else:
                    break
            yield start, end
            if last == len(tokens.starts):
                return
            first, covered = self._find_start(tokens, first, last), last

    def _find_end(self, tokens: _TokenizedText, covered: int, limit: int) -> int:
        """Return the best token index after `covered`, and if possible up to `limit`, to end a chunk at."""
        if limit == len(tokens.starts):
            return limit
        if self.keeps_sentences:
            if (boundary := tokens.sentences[bisect_right(tokens.sentences, limit) - 1]) > covered:
                return boundary
            # In a script without spaces, the last space may be far back.
            indices = range(limit, max(covered, limit - self.size // 2 - 1), -1)
            if index := next(filter(tokens.starts_word, indices), 0):
                return index
        index = next(filter(tokens.starts_character, range(limit, covered, -1)), 0)
        count = len(tokens.starts)
        return index or next(filter(tokens.starts_character, range(limit + 1, count)), count)

    def _find_start(self, tokens: _TokenizedText, first: int, last: int) -> int:
        """Return the first token of the chunk that follows the one from `first` to `last`."""
        earliest = max(last - self.overlap, first + 1)
        if self.keeps_sentences:
            # The overlap shrinks if that lets the next sentence fit.
            sentence_end = tokens.sentences[bisect_right(tokens.sentences, last)]
            if sentence_end - last <= self.size:
                earliest = max(earliest, sentence_end - self.size)
            if (boundary := tokens.sentences[bisect_left(tokens.sentences, earliest)]) < last:
                return boundary
            if index := next(filter(tokens.starts_word, range(earliest, last)), 0):
                return index
        return next(filter(tokens.starts_character, range(earliest, last)), last)


class _TokenizedText(NamedTuple):
    """A `text`, its tokens' `starts` and `ends`, and the token indices of the boundaries of `sentences`."""

    text: str
    starts: Sequence[int]
    ends: Sequence[int]
    sentences: list[int]

    def starts_character(self, index: int) -> bool:
        """Return whether the token `index` shares no character with its predecessor, as a byte may."""
        return self.starts[index] >= self.ends[index - 1]

    def starts_word(self, index: int) -> bool:
        """Return whether white space precedes the token `index`, or starts it."""
        start = self.starts[index]
        is_spaced = self.text[start - 1].isspace() or self.text[start : start + 1].isspace()
        return is_spaced and self.starts_character(index)

    def get_range(self, first: int, last: int) -> tuple[int, int]:
        """Return the range from the token `first` up to `last`, with any characters that no token has."""
        end = self.starts[last] if last < len(self.starts) else len(self.text)
        return trim_range(self.text, self.starts[first] if first else 0, end)
