"""Orthographic attributes of words. Saved models depend on these definitions, so they must not change."""

import re
import unicodedata
from collections.abc import Callable
from functools import cached_property, partial

# The number of leading characters that a shape covers.
_MAX_SHAPE_LENGTH = 40


class _CharacterClasses(dict[int, str]):
    def __missing__(self, code: int) -> str:
        category = unicodedata.category(chr(code))
        character_class = {"Lu": "A", "Lt": "A", "Ll": "a", "Nd": "0", "So": "☺"}.get(category)
        self[code] = character_class or ("x" if category[0] in "LM" else chr(code))
        return self[code]


_CLASSES = _CharacterClasses()


class WordAttributes:
    """Computes attributes of the distinct `words`. An attribute that does not apply is the empty string."""

    def __init__(self, words: list[str]) -> None:
        self.words = words

    @cached_property
    def lower(self) -> list[str]:
        """The lower-cased words."""
        return [word.lower() for word in self.words]

    @cached_property
    def _patterns(self) -> list[str]:
        return [word[:_MAX_SHAPE_LENGTH].translate(_CLASSES) for word in self.words]

    def get_attribute(self, name: str) -> list[str]:
        """Return each word's value of the attribute `name`, a key of ATTRIBUTES."""
        return ATTRIBUTES[name](self)

    def get_cased_forms(self) -> list[str]:
        """Return each word that differs from its lower-cased form."""
        return [word if word != lower else "" for word, lower in zip(self.words, self.lower, strict=True)]

    def get_suffixes(self, size: int) -> list[str]:
        """Return the last `size` characters of each lower-cased word."""
        # Short suffixes are also context features, so a short word counts as its own suffix.
        min_length = 0 if size <= 3 else size + 1
        return [word[-size:] if len(word) >= min_length else "" for word in self.lower]

    def get_prefixes(self, size: int) -> list[str]:
        """Return the first `size` characters of each lower-cased word."""
        return [word[:size] if len(word) > size else "" for word in self.lower]

    def get_lengths(self) -> list[str]:
        """Return each word's length, capped at 12."""
        return [str(min(len(word), 12)) for word in self.words]

    def map_patterns(self, transform: Callable[[str], str]) -> list[str]:
        """Apply `transform` to each word's character classes, such as `Aaa-00`, once per distinct pattern."""
        results = {pattern: transform(pattern) for pattern in set(self._patterns)}
        return [results[pattern] for pattern in self._patterns]


def _get_shape(pattern: str) -> str:
    return re.sub(r"(.)\1+", r"\1", pattern)[:8]


def _get_long_shape(pattern: str) -> str:
    return re.sub(r"(.)\1{4,}", r"\1\1\1\1", pattern)[:12]


def _get_case(pattern: str) -> str:
    if "A" in pattern:
        return "AA" if "a" not in pattern else "Aa" if pattern[0] == "A" else "aA"
    return "a" if "a" in pattern or "x" in pattern else "0" if "0" in pattern else "."


def _get_kind(pattern: str) -> str:
    """Return the case of `pattern`, and whether it has a digit, a hyphen, a period or an at sign."""
    return _get_case(pattern) + "".join(mark for mark in "0-.@" if mark in pattern)


ATTRIBUTES: dict[str, Callable[[WordAttributes], list[str]]] = {
    "lower": lambda words: words.lower,
    "capitalized": WordAttributes.get_cased_forms,
    "length": WordAttributes.get_lengths,
    "shape": lambda words: words.map_patterns(_get_shape),
    "long_shape": lambda words: words.map_patterns(_get_long_shape),
    "case": lambda words: words.map_patterns(_get_case),
    "kind": lambda words: words.map_patterns(_get_kind),
    **{f"suffix{size}": partial(WordAttributes.get_suffixes, size=size) for size in range(1, 7)},
    **{f"prefix{size}": partial(WordAttributes.get_prefixes, size=size) for size in range(1, 6)},
}
