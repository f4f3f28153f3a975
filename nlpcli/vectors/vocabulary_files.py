"""Vocabulary files: one term per line, in column order.

A plain line is preprocessed like the text (case, accents, stems), so `Owls` matches `owls`. A line that is a
JSON string is the exact term.
"""

from itertools import islice
from typing import NamedTuple

import msgspec

from nlpcli.errors import MismatchError
from nlpcli.numeric.strings import StringTable
from nlpcli.records.inputs import enumerate_lines, open_input
from nlpcli.records.outputs import open_output
from nlpcli.text.coded import transform_words
from nlpcli.text.prep import GIVEN, PreprocessingConfig


class _Line(NamedTuple):
    number: int
    text: str
    is_exact: bool


class VocabularyFile:
    """The terms in the file at `path`."""

    def __init__(self, path: str) -> None:
        with open_input(path) as stream:
            self.name = stream.name
            self._lines = [
                _parse_line(line_number, line.strip())
                for line_number, line in enumerate_lines(stream)
                if line.strip()
            ]
        if not self._lines:
            raise MismatchError(f"{self.name}: the `vocabulary` has no terms; put one on each line")
        self._terms_cache: dict[tuple[PreprocessingConfig, bool], StringTable] = {}

    def __len__(self) -> int:
        return len(self._lines)

    def get_terms(self, preprocessing: PreprocessingConfig, as_columns: bool) -> StringTable:
        """Return the terms, normalized by `preprocessing`. With `as_columns`, a duplicate is an error."""
        if (preprocessing, as_columns) not in self._terms_cache:
            self._terms_cache[preprocessing, as_columns] = self._normalize_lines(preprocessing, as_columns)
        return self._terms_cache[preprocessing, as_columns]

    def _normalize_lines(self, preprocessing: PreprocessingConfig, as_columns: bool) -> StringTable:
        first_lines: dict[str, int] = {}
        normalized_terms = _normalize_terms([line.text for line in self._lines], preprocessing)
        for line, normalized in zip(self._lines, normalized_terms, strict=True):
            location = f"{self.name}:{line.number}"
            term = line.text if line.is_exact else normalized
            if not line.is_exact and not _is_possible_term(term, preprocessing):
                word_count = term.count(" ") + 1
                raise MismatchError(
                    f'{location}: "{term}" has {word_count} words; '
                    f"list one term per line, or pass `ngrams={word_count}`"
                )
            if as_columns and term in first_lines:
                raise MismatchError(
                    f'{location}: "{term}" is already the column of line {first_lines[term]}; remove one'
                )
            first_lines[term] = line.number
        return StringTable.from_strings(first_lines).build_hash_table()


def write_terms(terms: StringTable, preprocessing: PreprocessingConfig, path: str) -> None:
    """Write `terms` to `path`, quoting those that `preprocessing` would change when read back."""
    names = terms.tolist()
    with open_output(path) as out:
        for name, normalized in zip(names, _normalize_terms(names, preprocessing), strict=True):
            is_stable = name == normalized and _is_possible_term(name, preprocessing)
            is_plain = name and name.isprintable() and not _parse_line(0, name).is_exact
            out.write((name.encode() if is_stable and is_plain else msgspec.json.encode(name)) + b"\n")


def _parse_line(line_number: int, text: str) -> _Line:
    if text.startswith('"'):
        try:
            return _Line(line_number, msgspec.json.decode(text, type=str), True)
        except msgspec.DecodeError:
            pass
    return _Line(line_number, text, False)


def _normalize_terms(terms: list[str], preprocessing: PreprocessingConfig) -> list[str]:
    """A term that `preprocessing` would remove keeps its surface form, and so its column."""
    phrases = [term.split() for term in terms]
    raw_words = [word for phrase in phrases for word in phrase]
    words = iter(transform_words(raw_words, PreprocessingConfig(), preprocessing))
    return [
        " ".join(filter(None, list(islice(words, len(phrase))))) or " ".join(phrase) for phrase in phrases
    ]


def _is_possible_term(term: str, preprocessing: PreprocessingConfig) -> bool:
    return preprocessing.tokenizer == GIVEN or term.count(" ") < preprocessing.ngrams
