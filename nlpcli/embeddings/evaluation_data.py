"""Reads the two kinds of evaluation data for embeddings: similarity pairs and analogy questions."""

import csv
import math
import re
from typing import NamedTuple

from nlpcli.errors import DataError, format_list, truncate_text, warn
from nlpcli.records.batch import Batch, label_to_string

_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?")
_HEADING = re.compile(r"(?:word|w|term|sentence|text)[ _]?([12])", re.I)


class SimilarityPair(NamedTuple):
    """Two words or texts and their gold similarity."""

    first: str
    second: str
    score: float


class AnalogyQuestion(NamedTuple):
    """a is to b as c is to d."""

    words: tuple[str, ...]
    section: str | None = None


def _split_cells(line: str) -> list[str]:
    """Split `line` at the first of tab, semicolon, comma and space that yields three or more cells."""
    for separator in "\t;,":
        if line.count(separator) > 1:
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
            except csv.Error:
                cells = line.split(separator)
            return [cell.strip() for cell in cells]
    return line.split()


def _is_comment(line: str) -> bool:
    return line.lstrip('" ').startswith("#") or not line.strip("\t;, ")


def _create_pair_error(line: str) -> DataError:
    return DataError(
        f'"{truncate_text(line)}" is not two words and a score, separated by tabs or commas; '
        "other columns need a header with word1, word2 and score"
    )


class _Layout(NamedTuple):
    """The column indices of the two words, and the candidate columns for the score."""

    first: int = 0
    second: int = 1
    # SimLex-999 has the part of speech between the words and the score.
    scores: slice = slice(2, 4)


class PairReader:
    """Reads pairs with the score in `gold`. Batches must be in order: a title may precede the first pair."""

    def __init__(self, gold: str | None = None) -> None:
        self._gold = gold
        self._first_lines: dict[object, int] = {}
        self._layouts: dict[object, _Layout] = {}

    def __call__(self, batch: Batch) -> list[SimilarityPair]:
        if batch.has_field("word1") or not batch.has_field("text"):
            gold = self._gold or "score"
            hint = f'a record needs "word1", "word2" and "{gold}"'
            words = (batch.get_column(name, str, hint) for name in ("word1", "word2"))
            scores = batch.get_column(gold, float | str, "name it with `gold`")
            return list(map(SimilarityPair, *words, map(self._parse_score, scores), strict=True))
        pairs = []
        for index, (row, line) in enumerate(zip(batch.records(), batch.get_texts(), strict=True)):
            file, line_number = str(row.get("file")), row["id"] if type(row.get("id")) is int else index
            if _is_comment(line):
                continue
            cells = _split_cells(line)
            if layout := self._parse_header(cells):
                self._layouts[file] = layout
            elif pair := self._parse_pair(line, cells, self._layouts.get(file)):
                self._first_lines.setdefault(file, line_number)
                pairs.append(pair)
            elif line_number > self._first_lines.get(file, line_number):
                raise _create_pair_error(line)
            else:
                warn("skipped a line above the first pair: it has no score, so it is read as a title")
        return pairs

    def _parse_header(self, cells: list[str]) -> _Layout | None:
        words = {match[1]: column for column, cell in enumerate(cells) if (match := _HEADING.fullmatch(cell))}
        if len(words) < 2:
            return None
        names, gold = [cell.lower() for cell in cells], (self._gold or "score").lower()
        if gold in names:
            return _Layout(words["1"], words["2"], slice(names.index(gold), names.index(gold) + 1))
        if self._gold:
            raise DataError(f'no "{self._gold}" column (has: {format_list(cells)}); name it with `gold`')
        after = max(words.values()) + 1
        return _Layout(words["1"], words["2"], slice(after, after + 2))

    def _parse_pair(self, line: str, cells: list[str], header: _Layout | None) -> SimilarityPair | None:
        if header is None:
            cells = list(filter(None, cells))
        first, second, scores = header or _Layout()
        score = next((cell for cell in cells[scores] if _NUMBER.fullmatch(cell)), None)
        if score is None or max(first, second) >= len(cells):
            return None
        if header is None:
            if self._gold:
                raise DataError("`gold` names a column, so the file needs a header with word1 and word2")
            # A third word is part of a phrase, or shows that the first cell only numbers the line.
            has_third_word = cells[2] != score and len(cells[2]) > 1
            if has_third_word and (cells[0].isdigit() or (cells[-1] == score and cells == line.split())):
                raise _create_pair_error(line)
        return SimilarityPair(cells[first], cells[second], self._parse_score(score))

    def _parse_score(self, score: float | str) -> float:
        if isinstance(score, str):
            if not _NUMBER.fullmatch(score.strip()) or not math.isfinite(float(score.replace(",", "."))):
                raise DataError(f'the score "{truncate_text(score)}" is not a number')
            return float(score.replace(",", "."))
        return score


def read_questions(batch: Batch, headers: dict[str, list[str]]) -> list[AnalogyQuestion]:
    """Return the questions in `batch`. A line `: name` yields an entry without words that starts a section.

    `headers` keeps the CSV or TSV header of each file between batches.
    """
    if batch.has_field("a") or not batch.has_field("text"):
        columns = [batch.get_column(name, str, 'a record needs "a", "b", "c" and "d"') for name in "abcd"]
        sections = (
            map(label_to_string, batch.get_labels("section"))
            if batch.has_field("section")
            else [None] * len(batch)
        )
        return list(map(AnalogyQuestion, zip(*columns, strict=True), sections, strict=True))
    questions = []
    for row, text in zip(batch.records(), batch.get_texts(), strict=True):
        file, line, cells = str(row.get("file")), text.strip(), _split_cells(text)
        if cells != line.split() or "\t" in line:
            names = [cell.lower() for cell in cells]
            if file not in headers and set(names) >= set("abcd"):
                headers[file] = names
                continue
        if file in headers and len(cells) == len(headers[file]) and not _is_comment(line):
            values = dict(zip(headers[file], cells, strict=True))
            questions.append(AnalogyQuestion(tuple(values[name] for name in "abcd"), values.get("section")))
        elif line.startswith(":"):
            questions.append(AnalogyQuestion((), line.strip(":\t;, ")))
        elif not _is_comment(line):
            words = tuple(_split_cells(line))
            if len(words) != 4:
                raise DataError(
                    f'"{truncate_text(line)}" is neither four words nor a line such as ": capitals"'
                )
            questions.append(AnalogyQuestion(words))
    return questions
