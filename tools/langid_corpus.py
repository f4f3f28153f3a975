"""Writes the training set of the bundled language identifier: the JSONL files given, with Serbian completed.

Common Voice has Serbian only in Cyrillic, and little of it. Serbian and Croatian share most of their words,
so each also gets the other's sentences. Their spelling then separates them, not the subjects of the samples.
"""

import re
import sys
from collections.abc import Iterator

import nlpcli

# The digraphs come first, so that they are matched before their letters.
_LATIN = re.findall("lj|nj|dž|.", "ljnjdžabvgdđežzijklmnoprstćufhcčš")
_TO_CYRILLIC = dict(zip(_LATIN, "љњџабвгдђежзијклмнопрстћуфхцчш", strict=True))
_TO_LATIN = str.maketrans({cyrillic: latin for latin, cyrillic in _TO_CYRILLIC.items()})
# From Croatian to Serbian: first single words and stems, then the ijekavian reflexes of the vowel yat.
_REPLACEMENTS = {
    r"\b(ne|ni|s|i)?tko\b": r"\1ko",
    r"\bprije\b": "pre",
    r"\bposlije\b": "posle",
    r"\bdvije\b": "dve",
    r"\bdio\b": "deo",
    r"\b(ht|vid|vol|žel|živ|razum)io\b": r"\1eo",
    r"\btočn": "tačn",
    r"\b(uop|op)ć": r"\1št",
    r"\beurop": "evrop",
    r"\btakođer\b": "takođe",
    r"\bobitelj\b": "porodica",
    r"\btisuć": "hiljad",
    r"\btijekom\b": "tokom",
    r"\buvjet": "uslov",
    r"\bsustav": "sistem",
    r"\bsigurnost": "bezbednost",
    r"\bsudjel": "učestv",
    r"(?<=\w{3})[iz]?iran(?=[aeiou]?\b)": "ovan",
    r"(?<=[bcdlmnprstv])ije(?=[^\Wm]|m[ae]\b|men)": "e",
    r"(?<=[bcdmprstv])(?<!ob)(?<!sub)je(?=\w)": "e",
    r"(?<=\Bd)je\b": "e",
    r"(?<=s)lje(?=d)": "le",
}


def convert_to_serbian(text: str) -> str:
    """Return the lower-case Croatian `text` with Serbian spellings."""
    for pattern, replacement in _REPLACEMENTS.items():
        text = re.sub(pattern, replacement, text)
    return text


def convert_to_cyrillic(text: str) -> str:
    """Return the lower-case Serbian `text` in Cyrillic."""
    return re.sub("|".join(_LATIN), lambda match: _TO_CYRILLIC[match[0]], text)


def iterate_examples(paths: list[str]) -> Iterator[tuple[str, str]]:
    """Yield the label and the text of each training example, from the files at `paths`."""
    examples = [(record["label"], record["text"]) for path in paths for record in nlpcli.read_records(path)]
    yield from examples
    croatian = [text.lower() for label, text in examples if label == "hr"]
    croatian_words = set(re.findall(r"\w+", " ".join(croatian)))
    serbian_only = {convert_to_serbian(word) for word in croatian_words} - croatian_words | {"šta"}
    for text in map(convert_to_serbian, croatian):
        yield "sr-Latn", text
        yield "sr", convert_to_cyrillic(text)
    for text in (text.lower().translate(_TO_LATIN) for label, text in examples if label == "sr"):
        yield "sr-Latn", text
        words = re.findall(r"\w+", re.sub(r"\bda(?= \w+[mš]\b)", "", text))
        yield "hr", " ".join(word for word in words if word not in serbian_only)


if __name__ == "__main__":
    nlpcli.write_records(
        ({"text": text, "label": label} for label, text in iterate_examples(sys.argv[1:])), "-"
    )
