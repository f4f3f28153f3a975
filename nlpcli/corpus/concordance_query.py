"""Compiles concordance queries, and finds their occurrences in texts or in per-token fields."""

import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, repeat
from operator import add
from typing import Any, NamedTuple

import regex

from nlpcli.errors import DataError, UsageError
from nlpcli.records.batch import Batch, TextField
from nlpcli.text import segment, stages
from nlpcli.text.splitting import locate_tokens

type Occurrence = tuple[int, int, int]
"""The index of a record in its batch, and the [start, end) of a match in its text."""

# Scripts without spaces have no word boundaries to check.
_WORD = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{lb=SA}]]"
_WILDCARDS = {"*": r"\w*", "?": r"(?:\w\p{M}*+)"}
_TOKEN_WILDCARDS = {"*": ".*", "?": r"\X"}
_CONDITION = regex.compile(r"([^\s\[\]=!]+)(!?=)(\S+)")
_TOKEN_TERM = regex.compile(r"(?<!\S)\[((?:\s*[^\s\[\]=!]+!?=\S+?)(?:\s+[^\s\[\]=!]+!?=\S+?)*?\s*)?\](?!\S)")
_CONLLU_FIELDS = {"lemmas": "lemma"}
_FIELD_HINT = "a query needs a list with an item for each token, as `nlpcli tag` writes"


class _Condition(NamedTuple):
    field: str
    pattern: Any
    is_negated: bool


class Query:
    """The `patterns` of a concordance. `on`, `is_regex` and `case_sensitive` are as for the command."""

    def __init__(self, patterns: Sequence[str], on: str | None, is_regex: bool, case_sensitive: bool) -> None:
        if not patterns or not all(map(str.strip, patterns)):
            raise UsageError("`query` is empty; give a word, a phrase or a pattern")
        self.is_regex, self.case_sensitive = is_regex, case_sensitive
        self._flags = regex.V0 if case_sensitive else regex.V0 | regex.IGNORECASE
        self._reads_tokens = on is not None or any(map(_TOKEN_TERM.search, patterns))
        self._text_patterns: list[tuple[Any, bool]] = []
        self._sequences: list[list[list[_Condition]]] = []
        # A text may have either form of an accented letter.
        forms = [unicodedata.normalize(form, pattern) for pattern in patterns for form in ("NFC", "NFD")]
        for pattern in dict.fromkeys(patterns if is_regex else [*patterns, *forms]):
            try:
                if self._reads_tokens:
                    self._sequences.append(self._compile_sequence(pattern, on or "tokens"))
                elif is_regex:
                    self._text_patterns.append((regex.compile(pattern, self._flags), False))
                else:
                    words = self._fold_text(pattern).split()
                    self._text_patterns.append((_compile_phrase(words), len(words) > 1))
            except regex.error as error:
                raise UsageError(f'`query` "{pattern}" is not a regular expression: {error}') from None
        names = (condition.field for terms in self._sequences for term in terms for condition in term)
        self.fields = tuple(dict.fromkeys(names))
        """The per-token fields that the query names."""

    @property
    def requested_fields(self) -> tuple[str, ...]:
        """`fields`, and the CoNLL-U columns that may hold them."""
        return (*self.fields, *(_CONLLU_FIELDS[name] for name in self.fields if name in _CONLLU_FIELDS))

    def _fold_text(self, text: str) -> str:
        """Return `text` as it is compared. Every character keeps its offset."""
        if not self.case_sensitive:
            text = text.replace("İ", "i").lower().replace("ς", "σ")
        return text.replace("’", "'")

    def _compile_sequence(self, pattern: str, default_field: str) -> list[list[_Condition]]:
        terms = []
        for index, part in enumerate(_TOKEN_TERM.split(pattern)):
            if index % 2:
                terms.append([self._compile_condition(*groups) for groups in _CONDITION.findall(part or "")])
            else:
                terms += [[self._compile_condition(default_field, "=", word)] for word in part.split()]
        return terms

    def _compile_condition(self, field: str, operator: str, value: str) -> _Condition:
        if self.is_regex:
            return _Condition(field, regex.compile(value, self._flags), operator == "!=")
        symbols = _translate_wildcards(self._fold_text(value), _TOKEN_WILDCARDS)
        return _Condition(field, regex.compile("".join(symbols), regex.DOTALL), operator == "!=")

    def find_occurrences(self, batch: Batch, field: TextField | None) -> tuple[list[str], list[Occurrence]]:
        """Return the texts in `field` of `batch`, and the occurrences in order."""
        has_text = field is not None or batch.contains_field("text")
        if has_text or not batch.has_field("tokens"):
            texts = batch.get_texts(field or "text")
        else:
            texts = list(map(" ".join, batch.get_column("tokens", list[str])))
        matches = self._match_tokens(batch, texts) if self._reads_tokens else self._match_texts(texts)
        return texts, sorted({match for match in matches if match[2] > match[1]})

    def _match_texts(self, texts: list[str]) -> Iterator[Occurrence]:
        if self.is_regex:
            for pattern, _ in self._text_patterns:
                for index, text in enumerate(texts):
                    yield from ((index, match.start(), match.end()) for match in pattern.finditer(text))
            return
        # One scan of the whole batch. No phrase matches the separator.
        joined = "\0".join(texts)
        # Folding is much faster on ASCII, so one accented letter must not slow the other texts.
        joined = self._fold_text(joined) if joined.isascii() else "\0".join(map(self._fold_text, texts))
        starts = [0, *accumulate(map(add, map(len, texts), repeat(1), strict=False))]
        for pattern, is_phrase in self._text_patterns:
            for match in pattern.finditer(joined, overlapped=is_phrase):
                start = match.start(1)
                index = bisect_right(starts, start) - 1
                yield index, start - starts[index], match.end() - starts[index]

    def _match_tokens(self, batch: Batch, texts: list[str]) -> Iterator[Occurrence]:
        if batch.has_field("tokens"):
            tokens = batch.get_column("tokens", list[str])
        else:
            tokens = segment.word_spans(texts).cut(texts)
        columns = {
            name: tokens if name == "tokens" else _read_token_field(batch, name, tokens)
            for name in self.fields
        }
        vocabularies = {name: set().union(*column) for name, column in columns.items()}
        preprocessing = stages.get_input_preprocessing(batch)[0]
        for terms in self._sequences:
            checks = [
                (
                    shift,
                    columns[condition.field],
                    self._select_values(condition, vocabularies[condition.field]),
                )
                for shift, term in enumerate(terms)
                for condition in term
            ]
            for index, words in enumerate(tokens):
                firsts: Sequence[int] = range(len(words) - len(terms) + 1)
                for shift, column, accepted in checks:
                    values = column[index]
                    firsts = [first for first in firsts if values[first + shift] in accepted]
                starts = (
                    [*locate_tokens(texts[index], words, preprocessing), len(texts[index])] if firsts else []
                )
                for first in firsts:
                    last = first + len(terms) - 1
                    yield (
                        index,
                        starts[first],
                        _find_token_end(texts[index], words[last], *starts[last : last + 2]),
                    )

    def _select_values(self, condition: _Condition, values: set[Any]) -> set[Any]:
        """Return those of `values` that satisfy `condition`."""
        fold = str if self.is_regex else self._fold_text
        matches = {
            value for value in values if value is not None and condition.pattern.fullmatch(fold(str(value)))
        }
        return values - matches if condition.is_negated else matches


def _find_token_end(text: str, token: str, start: int, next_start: int) -> int:
    """Return the end of `token`, which may be a stem or a part of a contraction rather than a substring."""
    end = min(start + len(token), next_start)
    while start < end < next_start and text[end - 1 : end + 1].isalpha():
        end += 1
    return max(start + len(text[start:end].rstrip()), min(start + 1, len(text)))


def _read_token_field(batch: Batch, name: str, tokens: list[list[str]]) -> list[list[Any]]:
    column_name = _CONLLU_FIELDS.get(name, name)
    field = column_name if not batch.contains_field(name) and batch.contains_field(column_name) else name
    column = batch.get_token_values(field, str | int | float | None, _FIELD_HINT)
    for values, words in zip(column, tokens, strict=True):
        if len(values) != len(words):
            raise DataError(
                f'"{field}" has {len(values)} items, but the text has {len(words)} tokens; add "tokens"'
            )
    return column


def _translate_wildcards(word: str, wildcards: dict[str, str]) -> list[str]:
    """Return a regular expression for each character of `word`. A backslash escapes a wildcard."""
    symbols = regex.findall(r"\\[*?\[\]\\]|\*+|.", word)
    return [wildcards.get(symbol[0]) or regex.escape(symbol[-1]) for symbol in symbols]


def _compile_phrase(words: list[str]) -> Any:
    """Return a pattern for `words` whose group 1 starts where the phrase does.

    The pattern begins with a literal, which is searched for much faster, and looks behind for the rest.
    """
    symbols: list[str] = []
    for word in words:
        symbols += [r"\w+"] if set(word) == {"*"} else _translate_wildcards(word, _WILDCARDS)
        symbols.append(r"\s+")
    symbols.pop()
    variable = {*_WILDCARDS.values(), r"\w+", r"\s+"}
    before, after = (
        check if symbol in variable or regex.fullmatch(_WORD, symbol, regex.V1) else ""
        for check, symbol in ((f"(?<!{_WORD})", symbols[0]), (f"(?!{_WORD})", symbols[-1]))
    )
    first = next((index for index, symbol in enumerate(symbols) if symbol not in variable), 0)
    last = next((index for index in range(first, len(symbols)) if symbols[index] in variable), len(symbols))
    literal, head, tail = "".join(symbols[first:last]), "".join(symbols[:last]), "".join(symbols[last:])
    return regex.compile(f"{literal}(?<={before}({head})){tail}{after}", regex.V1)
