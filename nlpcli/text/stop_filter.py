"""Matches stop word entries against tokens, under the tokenizer and the normalization of the text."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

from nlpcli.text import segment, stopwords
from nlpcli.text.kernels import token_ids
from nlpcli.text.languages import PENN_TOKENIZERS
from nlpcli.text.normalization import fold_term, normalize_terms
from nlpcli.text.prep import LEGACY_NORMALIZATION, PreprocessingConfig, get_file_text, to_name_tuple

MASK = "\0"
"""Replaces each token of a stop phrase, so that a filter of distinct words drops it."""

_NO_SYMBOL = " "
_FIRST_SYMBOL = 0x10000
_match_elision = re.compile(r"([^\W\d]+)['’ʼ´`′＇](\w.*)").fullmatch


class StopFilter:
    """The stop word lists of `preprocessing`. An entry of several tokens matches that token sequence."""

    def __init__(self, preprocessing: PreprocessingConfig) -> None:
        names = to_name_tuple(preprocessing.stopwords)
        self._is_legacy = preprocessing.normalization == LEGACY_NORMALIZATION
        lists = {name: _read_entries(name, self._is_legacy) for name in names}
        self._words = set[str]().union(*lists.values())
        self._elidable: set[str] = set()
        self._symbols: dict[str, str] = {}
        self._phrase_pattern: re.Pattern[str] | None = None
        if self._is_legacy:
            return
        # The English list already has the tokens of every tokenizer, and no elision.
        entries = sorted(set[str]().union(*(lists[name] for name in names if name != "english")))
        self._words = {MASK, *map(fold_term, self._words)}
        # The o of O'Hara is no elided word.
        self._elidable = {fold_term(entry).removesuffix("'") for entry in entries} - {"o"}
        # Lists such as NLTK's have the Penn clitics without their apostrophe.
        self._words |= {f"'{clitic}" for clitic in ("s", "d", "m", "ll", "re", "ve") if clitic in self._words}
        if preprocessing.tokenizer in (*PENN_TOKENIZERS, "unicode"):
            self._compile_phrases(
                segment.word_spans(entries, preprocessing.tokenizer, preprocessing.keep_hyphens).cut(entries)
            )

    def _compile_phrases(self, token_lists: Iterable[list[str]]) -> None:
        """Give each word of a phrase a one-character symbol, so that a regular expression finds phrases."""
        phrases = {
            "".join(self._symbols.setdefault(key, chr(_FIRST_SYMBOL + len(self._symbols))) for key in keys)
            for keys in map(self._get_keys, token_lists)
            if len(keys) > 1 and not self._words.issuperset(keys)
        }
        if phrases:
            self._phrase_pattern = re.compile("|".join(sorted(phrases, key=len, reverse=True)))

    def _get_keys(self, words: list[str]) -> list[str]:
        keys: list[str] = token_ids.transform_words(words, str.lower, True)
        return keys if self._is_legacy else normalize_terms(keys, lower=True)

    @property
    def has_phrases(self) -> bool:
        """Whether an entry spans several tokens, so that matching needs the tokens in order."""
        return self._phrase_pattern is not None

    def match_words(self, words: list[str], is_folded: bool) -> Iterable[bool]:
        """Return whether each of `words` is a stop word. `is_folded` says that they are case-folded."""
        return map(self._words.__contains__, words if is_folded else self._get_keys(words))

    def strip_elisions(self, words: list[str]) -> list[str]:
        """Return `words` without the stop words that are elided before a vowel: `l'hôtel` becomes `hôtel`."""
        if not self._elidable:
            return words
        return [word if word.isalpha() and "ʼ" not in word else self._strip_elision(word) for word in words]

    def _strip_elision(self, word: str) -> str:
        match = _match_elision(word)
        if not match or fold_term(match[1].lower()) not in self._elidable:
            return word
        is_before_vowel = unicodedata.normalize("NFD", match[2])[0].lower() in "aeiouyhæœ"
        is_listed_whole = fold_term(word.lower()) in self._words
        return match[2] if is_before_vowel and not is_listed_whole else word

    def get_symbols(self, words: list[str]) -> list[str]:
        """Return the symbol of each of `words`, for `mask_phrases`."""
        return [self._symbols.get(key, _NO_SYMBOL) for key in self._get_keys(words)]

    def mask_phrases(self, tokens: list[str], symbols: list[str]) -> list[str]:
        """Replace each stop phrase of `tokens`, whose `symbols` are given, by `MASK` tokens, in place."""
        assert self._phrase_pattern
        for match in self._phrase_pattern.finditer("".join(symbols)):
            tokens[match.start() : match.end()] = [MASK] * len(match[0])
        return tokens


@cache
def get_stop_filter(preprocessing: PreprocessingConfig) -> StopFilter:
    """Return the cached filter for the stop word lists of `preprocessing`."""
    return StopFilter(preprocessing)


def _read_entries(name: str, legacy_rules: bool) -> frozenset[str]:
    text = get_file_text(name)
    return stopwords.load_list(name) if text is None else stopwords.parse_list(text, legacy_rules)
