"""The character classes of the scanners.

A scanner reads one class byte for each character, never the text. For the Penn tokenizer an ASCII character
is its own class, and any other maps to an equivalent ASCII character or to a code below.
"""

from functools import cache
from typing import Any

lazy import regex

from nlpcli.text.kernels.character_classes import CharacterClassifier

# The only code below 33, apart from the line feed, the space and the terminating 0.
PARAGRAPH = 1
UPPER, LOWER, CASELESS, MARK, JOINER = range(128, 133)
UNSPACED, KATAKANA, EMOJI, EMOJI_TAIL, FLAG_HALF = range(133, 138)
ELLIPSIS, DASH, FULL_STOP, MIDDLE_DOT, BULLET, SYMBOL = range(138, 144)

ASCII_UPPERS = bytes(range(ord("A"), ord("Z") + 1))
ASCII_LETTERS = ASCII_UPPERS + ASCII_UPPERS.lower()
DIGITS = b"0123456789"
UPPERS = ASCII_UPPERS + bytes([UPPER])
LOWERS = ASCII_UPPERS.lower() + bytes([LOWER])
LETTERS = UPPERS + LOWERS + bytes([CASELESS])
MARKS = bytes([MARK, JOINER])
TERM_CHARACTERS = LETTERS + DIGITS + bytes([UNSPACED, KATAKANA, EMOJI, EMOJI_TAIL, FLAG_HALF])

_CODE_BY_GROUP = {
    "\n\x85\u2028": ord("\n"),
    "\u2029": PARAGRAPH,
    # Invisible characters that separate words or set the direction of writing.
    "\xa0\u061c\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\ufeff": ord(" "),
    "‘’": ord("'"),
    "“”„‟«»": ord('"'),
    "‐‑−": ord("-"),
    "…": ELLIPSIS,
    "—–": DASH,
    "·״׳": MIDDLE_DOT,
    "•‣◦": BULLET,
    "\u200d": JOINER,
    "©®™": SYMBOL,
}
_CODES = {char: code for chars, code in _CODE_BY_GROUP.items() for char in chars}
# The first matching pattern determines the class.
_CLASSES = {
    r"[\s\p{Cc}]": ord(" "),
    r"[\ufe0e\ufe0f\u20e3\p{Emoji_Modifier}\U000e0020-\U000e007f]": EMOJI_TAIL,
    r"[\p{M}\p{Cf}]": MARK,
    r"\p{Extended_Pictographic}": EMOJI,
    r"\p{Regional_Indicator}": FLAG_HALF,
    r"[\p{WB=Katakana}\uff9e\uff9f]": KATAKANA,
    r"(?=[\p{L}\p{Nl}])[\p{Ideographic}\p{Han}\p{Hiragana}\p{lb=SA}]": UNSPACED,
    r"[ა-ჺ]": CASELESS,  # Georgian sentences have no capitals
    r"[\p{Lu}\p{Lt}]": UPPER,
    r"\p{Ll}": LOWER,
    r"[\p{L}\p{Nl}\p{No}]": CASELESS,
    r"\d": ord("9"),
    r"[\p{SB=STerm}．]": FULL_STOP,
    r"\p{Ps}": ord("{"),
    r"\p{Pe}": ord("}"),
}


@cache
def _compile_classes(classes: tuple[str, ...]) -> Any:
    return regex.compile("|".join(f"({pattern})" for pattern in classes) + "|((?s:.))")


def find_class_index(char: str, classes: tuple[str, ...]) -> int:
    """Return the index of the first pattern in `classes` that matches `char`, else `len(classes)`."""
    group: int = _compile_classes(classes).match(char).lastindex
    return group - 1


_PATTERNS = tuple(_CLASSES)
_PATTERN_CODES = (*_CLASSES.values(), SYMBOL)


def _get_penn_code(char: str) -> int:
    if char in _CODES:
        return _CODES[char]
    if char.isascii():
        return ord(char) if char.isprintable() else ord(" ")
    # Importing regex takes longer than tokenizing a page, so Latin letters are classified without it.
    if "À" <= char <= "ſ" and char.isalpha():
        return UPPER if char.isupper() else LOWER
    return _PATTERN_CODES[find_class_index(char, _PATTERNS)]


PENN = CharacterClassifier(_get_penn_code)
WHITESPACE = CharacterClassifier(lambda char: ord(" " if char.isspace() else "x"))
