"""Escapes words for ARPA files and JSONL models, where spaces separate words and some names are reserved.

Only a word that would be misread changes: `<s>` becomes `<word:<s>>`, and `New York` `<word:New%20York>`.
"""

import re
from itertools import chain

import numpy as np

from nlpcli.numeric.disk_array import iterate_slices
from nlpcli.numeric.strings import StringTable

# In the order of their ids.
MARKERS = ("<unk>", "<s>", "</s>")
CAPITAL_UNKNOWN = "<UNK>"
# In an ARPA file, the comment that holds our preprocessing, as in a model's header.
PREPROCESSING_COMMENT = "# nlpcli prep: "

_OPEN, _CLOSE = "<word:", ">"
_RESERVED = frozenset([*MARKERS, CAPITAL_UNKNOWN, ""])
_SEPARATORS = frozenset(" \t\n\v\f\r\0")
_CODES = {ord(character): f"%{ord(character):02X}" for character in _SEPARATORS | {"%"}}


def escape_word(word: str) -> str:
    """Return `word`, escaped if it is reserved or contains a separator."""
    if word in _RESERVED or word.startswith(_OPEN) or not _SEPARATORS.isdisjoint(word):
        return _OPEN + word.translate(_CODES) + _CLOSE
    return word


def escape_vocabulary(words: StringTable) -> StringTable:
    """Return the surface form of each id: the markers, then the escaped `words`."""
    data, offsets = bytearray(), [np.zeros(1, np.int64)]
    # A block at a time, since a Python string for every word would take several times the memory.
    blocks = (
        map(escape_word, words.take(np.arange(span.start, span.stop)))
        for span in iterate_slices(len(words), 2**14)
    )
    for block in map(StringTable.from_strings, chain([MARKERS], blocks)):
        offsets.append(np.asarray(block.offsets)[1:] + len(data))
        data += block.data
    return StringTable(data, np.concatenate(offsets))


def unescape_word(surface_form: str) -> str:
    """Invert `escape_word`. A `surface_form` that it cannot have returned is left unchanged."""
    if not surface_form.startswith(_OPEN):
        return surface_form
    inside = surface_form[len(_OPEN) : -len(_CLOSE)]
    word = re.sub("%([0-9A-F]{2})", lambda code: chr(int(code[1], 16)), inside)
    return word if escape_word(word) == surface_form else surface_form
