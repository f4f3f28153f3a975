"""Hashes of a word's characters, by which rare and unseen words are aligned."""

import re
import unicodedata
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]

_STEM_LETTERS = 4
_MAX_LETTERS = 20
_ACCENTS = re.compile("[\u0300-\u036f]")
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class WordHashes:
    """The hashes of `words`, ignoring case and accents. Stored models depend on their values."""

    def __init__(self, words: list[str]) -> None:
        joined = "\n".join([word[:_MAX_LETTERS].replace("\n", " ") for word in words])
        folded = _ACCENTS.sub("", unicodedata.normalize("NFKD", joined).casefold()).split("\n")[: len(words)]
        self._letters = np.array(folded, f"U{_MAX_LETTERS}").view(np.uint32).reshape(-1, _MAX_LETTERS)

    @cached_property
    def stems(self) -> Hashes:
        """A hash of each word's first letters."""
        stems = np.zeros(len(self._letters), np.uint64)
        for letter in self._letters.T[:_STEM_LETTERS]:
            stems = _mix_bits(stems + letter)
        return stems

    @cached_property
    def shapes(self) -> Hashes:
        """A 128-bit set of each word's character bigrams, boundaries included, as two rows."""
        shapes = np.zeros((2, len(self._letters)), np.uint64)
        previous: Hashes = np.zeros(len(self._letters), np.uint64)
        for letter in self._letters.T.astype(np.uint64, order="C"):
            bit = _mix_bits(previous << np.uint64(32) | letter) >> 57
            # A shift of 64 or more gives zero.
            bit[(previous | letter) == 0] = 128
            shapes[0] |= 1 << bit
            shapes[1] |= 1 << (bit - 64)
            previous = letter
        return shapes


def _mix_bits(values: Hashes) -> Hashes:
    product = values * _MIXER
    return (product ^ product >> 32) * _MIXER
