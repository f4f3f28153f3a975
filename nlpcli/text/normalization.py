"""Unicode normalization of terms. Stored models depend on these results, so they never change.

It is Unicode's NFKC_Casefold, except where that makes a term unreadable or changes a number.
"""

import re
from itertools import batched, compress, count
from unicodedata import is_normalized, normalize

from nlpcli.text.kernels.character_classes import CharacterClassifier

_HYPHENS = "\u2010\u2011\u2012\u2043\u2212"
_APOSTROPHES = "\u2019\u02bc\xb4\u2032"
_TO_ASCII = str.maketrans(dict.fromkeys(_HYPHENS, "-") | dict.fromkeys(_APOSTROPHES, "'"))
_IGNORABLES = (
    "\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0100-\U000e01ef"
)
# The first and last character of ranges that never change: ASCII except the backtick, and the common letters
# of Latin, Greek, Cyrillic, Hebrew, Arabic, Devanagari, Japanese, Chinese and Korean.
_INVARIANT_RANGES = list(
    batched(
        "\0_a\x7fàıĴľŁňŊžάίαώЀџ\u05d0\u05ea\u0621\u064a\u0900\u093b\u093d\u0950ぁゖァヺ一\u9fff가힣",
        2,
        strict=True,
    )
)
_INVARIANT, _VARIANT = b"iv"
_CLASSIFIER = CharacterClassifier(
    lambda char: _INVARIANT if any(first <= char <= last for first, last in _INVARIANT_RANGES) else _VARIANT
)
# These are compiled on first use, which saves milliseconds at start-up.
_VARIANT_PATTERN = f"[{_HYPHENS}{_APOSTROPHES}{_IGNORABLES}]"
_NON_ASCII_PATTERN = (
    # Preserved: an exponent (10²), the non-joiner of Persian orthography, the joiner of an emoji sequence.
    "(?P<preserved>(?<=\\d)[ªº²³¹\u2070-\u209c]+"
    "|(?<=[\u0620-\u06ff])\u200c(?=[\u0620-\u06ff])"
    "|\u200d(?=[\u2190-\u2bff\U0001f000-\U0001faff]))"
    f"|(?P<ignorable>[{_IGNORABLES}])|[^\x00-\x7f]"
)
_BACKTICK_PATTERN = r"(?<=\w)`(?=\w)|^`(?=\w\w?$)"


def normalize_terms(terms: list[str], lower: bool) -> list[str]:
    """Return `terms` normalized, and case-folded if `lower`. It is the same list if none changes."""
    joined = "".join(terms)
    if joined.isascii() and "`" not in joined:
        return terms
    normalized = terms.copy()
    variant_mask = _CLASSIFIER.classify_texts(terms).flag_texts_containing(bytes([_VARIANT]))
    for index in compress(count(), variant_mask):
        term = terms[index]
        if not term.isascii():
            term = fold_term(term) if lower else normalize_term(term)
        normalized[index] = re.sub(_BACKTICK_PATTERN, "'", term) if "`" in term else term
    return terms if normalized == terms else normalized


def normalize_term(term: str) -> str:
    """Return `term` without ligatures, width variants, invisible characters, or hyphen and quote variants."""
    if is_normalized("NFKC", term) and not re.search(_VARIANT_PATTERN, term):
        return term
    return normalize("NFC", re.sub(_NON_ASCII_PATTERN, _replace_character, term)) or term


def fold_term(term: str) -> str:
    """Return `term`, which is in lower case, normalized and case-folded: `straße` becomes `strasse`."""
    if term.isascii():
        return term
    term = normalize_term(term)
    if term.casefold() == term and "\u0307" not in term:
        return term
    # casefold() alone gives Greek a medial sigma at the end of a word, and Cherokee its capitals.
    folded = "ς".join([part.casefold().lower() for part in term.split("ς")])
    # str.lower() turns the Turkish İ into i and a combining dot.
    return normalize("NFC", re.sub("i\u0307+", "i", folded) if "\u0307" in folded else folded)


def compose_term(term: str) -> str:
    """Return `term` in normalization version 1: accents composed, and the apostrophe straight."""
    return normalize("NFC", term).replace("’", "'")


def _replace_character(match: re.Match[str]) -> str:
    if match.lastgroup:
        return match[0] if match.lastgroup == "preserved" else ""
    replacement = normalize("NFKC", match[0].translate(_TO_ASCII))
    # A space would split the term, and 1½ would become 11⁄2.
    is_unsafe = len(replacement) > 1 and (" " in replacement or "\u2044" in replacement)
    return match[0] if is_unsafe else replacement.translate(_TO_ASCII)
