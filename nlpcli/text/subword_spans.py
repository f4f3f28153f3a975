"""Computes the spans of subwords in their text, which tokenizers 1.0 does not report."""

import unicodedata
from codecs import getincrementaldecoder
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

from nlpcli.text.subword_formats import is_standalone_character

Span = tuple[int, int]
# How many characters a normalizer may have dropped between two subwords, besides those of `fold_text`.
_MAX_GAP = 40


@lru_cache(maxsize=1 << 16)
def fold_text(text: str) -> str:
    """Return `text` without what any normalizer may remove: case, accents, white space and controls."""
    if len(text) > 1:
        return "".join(map(fold_text, text))
    decomposed = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return "".join(char for char in decomposed if not _is_droppable(char))


def _is_droppable(char: str) -> bool:
    return char.isspace() or char == "\ufffd" or unicodedata.category(char) in ("Mn", "Cc", "Cf", "Co")


class _TextCursor:
    """A position in a text, and in its folded form, where `ﬁ` and `한` are several characters."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0
        self.folded_position = 0
        self.is_inside_char = False

    @cached_property
    def folded(self) -> str:
        return "".join(map(fold_text, self.text))

    @cached_property
    def source_indices(self) -> list[int]:
        """The index in the text of each folded character, followed by the text's length."""
        return [index for index, char in enumerate(self.text) for _ in fold_text(char)] + [len(self.text)]

    def consume_verbatim(self, surface: str) -> Span | None:
        """Consume `surface` and return its span, if it follows literally."""
        text = self.text
        gap = text[self.position : self.position + 1].isspace()
        for candidate, start in (
            (surface, self.position),
            (surface, self.position + gap),
            (surface.lstrip(), self.position),
        ):
            if text.startswith(candidate, start):
                self.position = start + len(candidate)
                self.folded_position += len(fold_text(candidate))
                return self.position - len(candidate.lstrip() or candidate), self.position
        return None

    def consume_folded(self, start: int, end: int) -> Span:
        """Consume the folded text from `start` to `end`, and return its span in the original text."""
        first = self.source_indices[start] if start < end else self.position
        last = self.source_indices[end - 1] + 1 if start < end else self.position
        self.position, self.folded_position = last, end
        self.is_inside_char = self.source_indices[end] < last
        return first, last

    def consume_subword(self, surface: str) -> Span:
        """Consume `surface` and return its span, which is empty if it is not within `_MAX_GAP`."""
        if not self.is_inside_char and (span := self.consume_verbatim(surface)):
            return span
        expected = fold_text(surface)
        start = self.folded.find(
            expected, self.folded_position, self.folded_position + len(expected) + _MAX_GAP
        )
        return (
            (self.position, self.position) if start < 0 else self.consume_folded(start, start + len(expected))
        )

    def consume_unknown_word(self) -> Span:
        """Consume one BERT word and return its span."""
        start = self.folded_position
        end = min(start + 1, len(self.folded))
        while end < len(self.folded) and not self.is_word_boundary(end, is_bert=True):
            end += 1
        return self.consume_folded(start, end)

    def consume_unknown_chars(self, following: str | None) -> Span:
        """Consume up to white space or the subword `following`; one character if that is unknown too."""
        start = end = self.folded_position
        if not self.is_inside_char and (
            dropped := self.text[self.position : self.source_indices[start]].strip()
        ):
            # The unknown token may represent only a control character or an isolated accent.
            is_last_in_word = self.text[self.source_indices[start] - 1].isspace() or start == len(self.folded)
            if is_last_in_word or (following and self.folded.startswith(fold_text(following) or " ", start)):
                self.position = self.text.index(dropped, self.position) + len(dropped)
                return self.position - len(dropped), self.position
        expected = (
            "" if following is None else " " if following[:1].isspace() else fold_text(following) or " "
        )
        while end < len(self.folded):
            end += 1
            if self.folded.startswith(expected, end) or self.is_word_boundary(end, is_bert=False):
                break
        return self.consume_folded(start, end)

    def is_word_boundary(self, folded_index: int, is_bert: bool) -> bool:
        """Return whether a word starts at `folded_index`, by the rules of BERT if `is_bert`."""
        before, after = self.source_indices[folded_index - 1], self.source_indices[folded_index]
        if before == after:
            return False
        if is_bert and (
            is_standalone_character(self.text[before]) or is_standalone_character(self.text[after])
        ):
            return True
        # SentencePiece makes a space of most invisible characters too.
        between = self.text[before + 1 : after]
        return any(char.isspace() or (not is_bert and not char.isprintable()) for char in between)


def _decode_surfaces(surfaces: Iterable[bytes | None]) -> Iterator[tuple[str | None, bool]]:
    """Yield the characters that each of `surfaces` completes, and whether it ends inside another."""
    decoder = getincrementaldecoder("utf-8")("replace")
    for surface in surfaces:
        yield (None, False) if surface is None else (decoder.decode(surface), bool(decoder.getstate()[0]))


def align_subwords(text: str, surfaces: list[bytes | None], unknown: str, unknown_is_word: bool) -> list[int]:
    """Return the flattened (start, end) pairs of the subwords of `text`, whose bytes are `surfaces`.

    None is the unknown token, whose string is `unknown`. It represents a whole word if `unknown_is_word`, as
    in WordPiece, and otherwise a run of unknown characters.
    """
    if text.isascii() and (ascii_bounds := _align_ascii(text.encode().lower(), surfaces)) is not None:
        return ascii_bounds
    decoded = list(_decode_surfaces(surfaces))
    cursor = _TextCursor(text)
    bounds: list[int] = []
    for index, (surface, is_partial) in enumerate(decoded):
        if surface is None:
            following = decoded[index + 1][0] if index + 1 < len(decoded) else ""
            if unknown and cursor.folded.startswith(fold_text(unknown), cursor.folded_position):
                bounds += cursor.consume_subword(unknown)
            else:
                bounds += (
                    cursor.consume_unknown_word()
                    if unknown_is_word
                    else cursor.consume_unknown_chars(following)
                )
            continue
        start, end = cursor.consume_subword(surface)
        if is_partial:
            start, end = start if surface.strip() else end, min(end + 1, len(text))
        bounds += start, end
    return bounds if text.isascii() else _attach_stripped_accents(text, bounds)


def _align_ascii(lowered: bytes, surfaces: list[bytes | None]) -> list[int] | None:
    """The fast path. Return None if a subword is unknown or is not found within `_MAX_GAP`."""
    bounds: list[int] = []
    end = 0
    for surface in surfaces:
        if surface is None:
            return None
        if word := surface.lstrip().lower():
            start = lowered.find(word, end, end + len(word) + _MAX_GAP)
            if start < 0:
                return None
            end = start + len(word)
        else:
            start = end
            end += len(surface) if lowered.startswith(surface, end) else 0
        bounds += start, end
    return bounds


def _attach_stripped_accents(text: str, bounds: list[int]) -> list[int]:
    """Extend each span in `bounds` over the following combining marks that no subword covers."""
    for end in range(1, len(bounds), 2):
        limit = bounds[end + 1] if end + 1 < len(bounds) else len(text)
        while bounds[end] < limit and unicodedata.category(text[bounds[end]]) == "Mn":
            bounds[end] += 1
    return bounds
