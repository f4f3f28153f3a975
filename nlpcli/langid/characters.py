"""The properties of a character that language identification uses. Stored models depend on them."""

import unicodedata
import zlib
from functools import cache

# The layout of a character's properties. The low bits hold its case-folded code point.
CODE_POINT_MASK = 2**21 - 1
UPPER_CASE, DIGIT, IGNORED, SEPARATOR = 2**21, 2**22, 2**23, 2**24
MAX_LENGTH_SHIFT = 25
SCRIPT_SHIFT = 32

MAX_WORD_LENGTH = 32
# Scripts without spaces are cut into words of a fixed length.
_WORD_LENGTHS = {"CJK": 1, "HIRAGANA": 1, "KATAKANA": 1, "THAI": 4, "LAO": 4, "KHMER": 4, "MYANMAR": 4}
_OPTIONAL_MARKS = ("COMBINING", "HEBREW", "ARABIC", "VARIATION")
# Romanian is typed with either the comma or the cedilla.
_EQUIVALENTS = str.maketrans("șțς", "şţσ")
_PLAIN_LETTERS = str.maketrans("ıłđøəðёیک", "ildoedеيك")


def get_script(char: str) -> str:
    """Return the script of the letter `char`: the first word of its Unicode name."""
    return unicodedata.name(char, "UNNAMED").replace("-", " ").partition(" ")[0]


def get_script_id(script: str) -> int:
    """Return the 31-bit hash of the name `script`."""
    return zlib.crc32(script.encode()) >> 1


def compute_properties(char: str) -> int:
    """Return the properties of `char` as a bit field, which is never 0."""
    category, script = unicodedata.category(char), get_script(char)
    if category == "Nd" or char == "_":
        return DIGIT
    if char in "\xad\u200d\u0640" or (category[0] == "M" and script in _OPTIONAL_MARKS):
        return IGNORED
    if category[0] not in "LM" or script in ("MODIFIER", "IDEOGRAPHIC"):
        return SEPARATOR
    return (
        ord(char.lower()[0].translate(_EQUIVALENTS))
        | UPPER_CASE * char.isupper()
        | _WORD_LENGTHS.get(script, MAX_WORD_LENGTH) << MAX_LENGTH_SHIFT
        | get_script_id(script) << SCRIPT_SHIFT
    )


@cache
def _simplify_letter(char: str) -> str:
    base = unicodedata.normalize("NFD", char)[0] if get_script(char) in ("LATIN", "GREEK") else char
    return base.translate(_PLAIN_LETTERS)


def remove_diacritics(word: str) -> str:
    """Return the lower-case `word` as it is typed without its language's keyboard layout."""
    return word if word.isascii() else "".join(map(_simplify_letter, word))
