"""The German, French and Spanish rules.

They rewrite a text, without changing its length, so that the English scanners find the right spans in it: the
period of an abbreviation becomes a letter, and one that ends a sentence an exclamation mark.
"""

import re
from functools import cache, partial

from nlpcli.text.language_lists import AFTER_ORDINALS, BEFORE_ORDINALS, LISTS

_LETTER = "q"
_INNER_MARKS = str.maketrans(".-", _LETTER * 2)
_NEXT_WORD = re.compile(r"""[\s"'„“”‚‘»«‹›()—–-]{0,8}+([¿¡]|\w*+)[\s'’]{0,8}+(\w?)""")
_PREVIOUS_WORD = re.compile(r"(\w+)\s+$")
_MAX_CONTEXT = 16
_ORDINAL = re.compile(r"\d{1,3}|\d\d?\.\d\d?|[IVX]{1,5}")
_CONTINUED_EXCLAMATION = re.compile(r"[?!](?=[^\S\n]+[a-zß-öø-ÿœ])")
_BEFORE_ORDINALS, _AFTER_ORDINALS = frozenset(BEFORE_ORDINALS.split()), frozenset(AFTER_ORDINALS.split())


def _build_case_variants(words: str) -> frozenset[str]:
    return frozenset(form for word in words.split() for form in (word, word[0].upper() + word[1:]))


class LanguageRules:
    """The rules of `language`, a key of `LISTS`."""

    def __init__(self, language: str) -> None:
        lists = LISTS[language]
        self._is_german = language == "german"
        self._titles, self._others, self._finals, self._references, self._starters = map(
            _build_case_variants, lists
        )
        self._abbreviations = self._titles | self._others | self._finals
        phrases = sorted(
            (word for word in self._abbreviations if "." in word), key=lambda word: (-len(word), word)
        )
        pattern = "|".join(re.escape(phrase).replace(r"\.", r"\.\s?") for phrase in phrases)
        self._candidates = re.compile(rf"(?<![\w.,:/@])(?=\w++\.)({pattern}|\d\d?\.\d\d?|\w++)\.(?![\w.])")
        # German has guillemets either way round, without spaces. Elsewhere they pair as brackets do.
        self._marks = {"‹": '"', "›": '"'} if self._is_german else dict(zip("«‹»›¿¡", "(())QQ", strict=True))

    def mask_for_tokens(self, text: str) -> str:
        """Return `text` with a letter for each period that belongs to its word."""
        return self._candidates.sub(partial(self._mask_period, False), text)

    def mask_for_sentences(self, text: str) -> str:
        """Return `text` with only those periods and marks that may end a sentence."""
        text = self._candidates.sub(partial(self._mask_period, True), text)
        if not text.islower():
            text = _CONTINUED_EXCLAMATION.sub(",", text)
        for mark, replacement in self._marks.items():
            text = text.replace(mark, replacement)
        return text

    def _mask_period(self, for_sentences: bool, match: re.Match[str]) -> str:
        word = "".join(match[1].split())
        context = _NEXT_WORD.match(match.string, match.end())
        assert context
        following, next_initial = context.groups()
        is_capital = following[:1].isupper() or following in ("¿", "¡")
        # In `J. Le Goff` the article is part of a name.
        is_starter = following in ("¿", "¡") or (
            is_capital and following in self._starters and (self._is_german or not next_initial.isupper())
        )
        if word in self._abbreviations or (word in self._references and following[:1].isdigit()):
            ends_sentence = is_capital if word in self._finals else is_starter and word not in self._titles
        elif (
            self._is_german and _ORDINAL.fullmatch(word) and not is_starter and _is_ordinal(match, following)
        ):
            ends_sentence = False
        else:
            # The English rules take some of these words for abbreviations, and a capital for an initial.
            is_end = is_starter if len(word) == 1 or word.isupper() else is_capital and word.islower()
            is_line_start = match.string[match.start() - 1 : match.start()] in ("", "\n")
            return match[1] + "!" if for_sentences and is_end and not is_line_start else match[0]
        return match[1].translate(_INNER_MARKS) + ("!" if for_sentences and ends_sentence else _LETTER)


def _is_ordinal(match: re.Match[str], following: str) -> bool:
    """Return whether the German number in `match` is an ordinal, given the `following` word."""
    if following[:1].islower() or following.lower() in _AFTER_ORDINALS:
        return True
    previous = _PREVIOUS_WORD.search(match.string, max(0, match.start() - _MAX_CONTEXT), match.start())
    return bool(following and previous and previous[1].lower() in _BEFORE_ORDINALS)


get_rules = cache(LanguageRules)
"""Returns the cached rules of a language."""
