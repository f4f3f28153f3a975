"""Converts between the surface forms that corpora use for quotes and brackets.

A model that nlpcli trains uses the standard forms (`standardize_word`, `standardize_tokens`). Input for a
model with its own conventions, such as a grammar, goes through `adapt_to_vocabulary`.
"""

import re
import unicodedata
from collections.abc import Container, Sequence

# Each standard form with its variants, the most frequent first.
VARIANTS = {
    "``": ("“", '"', "„", "‘’"),
    "''": ("”", '"', "’’"),
    "`": ("‘", "'", "‚"),
    "'": ("’",),
    "(": ("-LRB-",),
    ")": ("-RRB-",),
    "[": ("-LSB-",),
    "]": ("-RSB-",),
    "{": ("-LCB-",),
    "}": ("-RCB-",),
    "--": ("—", "–"),
    "...": ("…",),
}
# The substitute for a mark of which a vocabulary has no form.
_FALLBACKS = {"[": "(", "{": "(", "]": ")", "}": ")", "`": "``", "«": "``", "»": "''"}
# Straight quotes do not show their direction: (as an opening quote, as a closing one).
STRAIGHT_QUOTES = {'"': ("``", "''"), "'": ("`", "'")}

_STANDARD = {
    variant: standard
    for standard, variants in VARIANTS.items()
    for variant in variants
    if variant not in STRAIGHT_QUOTES
}
_CLITIC_APOSTROPHE = re.compile(r"(?i)(?:(?<=^n)[´`′＇ʼ](?=t$)|^[´`′＇ʼ](?=(?:s|m|d|re|ve|ll)$))")
_TERMINATORS = frozenset(".!?")
_AFTER_A_QUOTATION = frozenset(".!?,;:)")
_QUOTES = frozenset(['"', "``", "''", "`", "'"])


def standardize_word(word: str) -> str:
    """Return the standard form of `word`, with accents composed. Straight quotes are unchanged."""
    if 1 < len(word) <= 3:
        word = _CLITIC_APOSTROPHE.sub("'", word)
    return _STANDARD.get(word) or unicodedata.normalize("NFC", word).replace("’", "'")


def standardize_tokens(tokens: Sequence[str]) -> list[str]:
    """Return the standard forms of a sentence's `tokens`, with straight quotes made opening or closing."""
    words = [standardize_word(token) for token in tokens]
    quote_indices = [index for index, word in enumerate(words) if word in _QUOTES]
    last_index = {words[index]: index for index in quote_indices}
    in_double = in_single = False
    for index in quote_indices:
        word = words[index]
        has_partner = index < last_index[word]
        if word == '"':
            opens = not in_double and _is_opening_double_quote(words, index, has_partner)
            word = words[index] = "``" if opens else "''"
        elif (
            tokens[index] == "'" and has_partner and not in_single and _is_opening_single_quote(words, index)
        ):
            word = words[index] = "`"
        if word in ("``", "''"):
            in_double = word == "``"
        else:
            in_single = word == "`"
    return words


def _is_opening_double_quote(words: list[str], index: int, has_partner: bool) -> bool:
    if index == 0:
        return True
    if index + 1 == len(words) or words[index + 1] in _AFTER_A_QUOTATION:
        return False
    before, after = words[index - 1], words[index + 1]
    # A quotation that began in an earlier sentence ends like: late , " she said
    return has_partner or not (before in _TERMINATORS or (before == "," and after.islower()))


def _is_opening_single_quote(words: list[str], index: int) -> bool:
    """Return false after a plural, where the mark is more likely a possessive: the dogs ' bowls."""
    return index == 0 or not words[index - 1].endswith("s") or len(words[index - 1]) <= 3


def adapt_to_vocabulary(tokens: Sequence[str], vocabulary: Container[str]) -> list[str]:
    """Return a sentence's `tokens`, each in a form that `vocabulary` contains, if there is one."""
    return [
        token if token in vocabulary else _find_known_form(token, standard, vocabulary)
        for token, standard in zip(tokens, standardize_tokens(tokens), strict=True)
    ]


def _find_known_form(token: str, standard: str, vocabulary: Container[str]) -> str:
    for mark in (standard, _FALLBACKS.get(standard, standard)):
        for form in (mark, *VARIANTS.get(mark, ()), mark.replace("'", "’")):
            if form in vocabulary:
                return form
    return token
