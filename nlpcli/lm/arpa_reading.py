"""Reads the ARPA files of KenLM, SRILM and the CMU tools."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import numpy as np

from nlpcli.errors import ModelError, truncate_text
from nlpcli.lm.escaping import CAPITAL_UNKNOWN, MARKERS, PREPROCESSING_COMMENT
from nlpcli.lm.kernels import arpa_lines
from nlpcli.lm.model import NgramModel
from nlpcli.lm.settings import MAX_ORDER
from nlpcli.lm.trie import BEGIN, END, FIRST_WORD, UNKNOWN
from nlpcli.lm.trie_builder import NgramRows, TrieBuilder
from nlpcli.numeric.strings import Buffer, StringInterner, StringTable
from nlpcli.numeric.types import Int32Array
from nlpcli.records.inputs import Input
from nlpcli.text.prep import PreprocessingConfig

# KenLM's log10 probability for an unknown word, in a model that has none.
MISSING_UNKNOWN = -100
# In some files, rounding leaves a probability slightly above 1.
TOLERANCE = 1e-4
KENLM_BINARY = b"mmap lm "


class _ArpaParser:
    """Reads `input_file` by the line, or by blocks of n-grams."""

    def __init__(self, input_file: Input) -> None:
        self.name = input_file.name
        self.blocks = input_file.read_blocks()
        self.data = b""
        self.offset = 0
        # The number of the line before `offset`.
        self.line_number = 0
        # The line that ended the last section.
        self.next_line = ""

    def create_error(self, problem: str, line_offset: int = 0) -> ModelError:
        """Return the error for `problem`, located `line_offset` lines after the current one."""
        return ModelError(f"{self.name}:{self.line_number + line_offset}: {problem}")

    def has_data(self) -> bool:
        """Return whether unread data remains, reading the next block if needed."""
        while self.offset == len(self.data):
            block = next(self.blocks, None)
            if block is None:
                return False
            self.data, self.offset = block.data, 0
        return True

    def iterate_lines(self) -> Iterator[str]:
        """Yield the lines that are not blank."""
        while self.has_data():
            start, self.offset = self.offset, self.data.index(b"\n", self.offset) + 1
            self.line_number += 1
            if line := self.data[start : self.offset].strip():
                yield line.decode(errors="replace")

    def read_line(self) -> str:
        """Return the next line that is not blank."""
        line = next(self.iterate_lines(), None)
        if line is None:
            raise self.create_error("the ARPA file is truncated: it has no \\end\\")
        return line

    def parse_preprocessing(self, comment: str) -> PreprocessingConfig:
        """Return the preprocessing that the line `comment` declares."""
        try:
            header = msgspec.json.decode(
                comment.removeprefix(PREPROCESSING_COMMENT), type=str | dict[str, Any]
            )
        except ValueError:
            raise self.create_error(
                "the comment that names the preprocessing is corrupt; remove it"
            ) from None
        return PreprocessingConfig.from_header(header, PreprocessingConfig())

    def read_section(
        self, order: int, size: int, encode_words: Callable[[StringTable], Buffer]
    ) -> Iterator[NgramRows]:
        """Yield the `size` n-grams of `order`, with the word ids that `encode_words` returns."""
        if self.next_line != f"\\{order}-grams:":
            raise self.create_error(f'expected "\\{order}-grams:", not "{truncate_text(self.next_line)}"')
        yield NgramRows.from_ngrams(np.zeros((0, order), np.int32), 0)
        row_count = 0
        for rows in self.read_ngrams(order, encode_words):
            row_count += len(rows.ngrams)
            yield rows
        self.next_line = self.read_line()
        if not self.next_line.startswith("\\"):
            raise self.create_error(
                f"the ARPA file is truncated or corrupt: expected a number, {order} words and "
                f'an optional number, not "{truncate_text(self.next_line)}"'
            )
        if row_count != size:
            raise self.create_error(
                f"the ARPA file has {row_count} {order}-grams, but its header says {size}"
            )

    def read_ngrams(self, order: int, encode_words: Callable[[StringTable], Buffer]) -> Iterator[NgramRows]:
        """Yield n-grams of `order`, encoded by `encode_words`, until a line is not one."""
        while self.has_data():
            text = self.data[self.offset :]
            # Each field takes two bytes or more.
            capacity = len(text) // (2 * order + 2) + 1
            values, bounds = np.empty((capacity, 2)), np.empty(capacity * order + 1, np.int64)
            packed = np.empty(len(text) + 8, np.uint8)
            row_count, line_count, end = arpa_lines.parse_lines(text, order, values, packed, bounds)
            self.check_lines(text[:end], values[:row_count, 0])
            self.offset += end
            self.line_number += line_count

            ids = encode_words(StringTable(packed, bounds[: row_count * order + 1]))
            logprobs, backoffs = (values[:row_count].T * math.log(10)).clip(max=np.array([[0], [1e30]]))
            with np.errstate(over="ignore"):
                logprobs, backoffs = logprobs.astype("f"), backoffs.astype("f")
            yield NgramRows(np.asarray(ids).reshape(row_count, order), logprobs, backoffs)
            if end < len(text):
                return

    def check_lines(self, text: bytes, logprobs: np.ndarray) -> None:
        """Raise ModelError if the parsed `text` is not UTF-8, or one of its `logprobs` is positive."""
        try:
            text.isascii() or text.decode()
        except UnicodeDecodeError as error:
            line_offset = text.count(b"\n", 0, error.start) + 1
            raise self.create_error("not UTF-8; convert the file with iconv", line_offset) from None
        if logprobs.max(initial=0) > TOLERANCE:
            line_numbers = [
                line_number for line_number, line in enumerate(text.split(b"\n"), 1) if line.strip(b" \t\r")
            ]
            raise self.create_error("a log10 probability cannot be above 0", line_numbers[logprobs.argmax()])


def is_arpa(start: bytes) -> bool:
    """Return whether a file with the first bytes `start` is ARPA, or KenLM's binary format."""
    has_header = re.search(rb"(?m)^(\xef\xbb\xbf)?[ \t]*\\data\\\s*$", start)
    return bool(has_header) or start.startswith((PREPROCESSING_COMMENT.encode(), KENLM_BINARY))


def read_arpa(input_file: Input) -> NgramModel:
    """Return the model in the ARPA file `input_file`."""
    if input_file.peek_head().startswith(KENLM_BINARY):
        raise ModelError(f"{input_file.name}: a KenLM binary file; give the ARPA file that it was built from")
    parser = _ArpaParser(input_file)
    preprocessing = None
    for line in parser.iterate_lines():
        if line == "\\data\\":
            break
        if line.startswith(PREPROCESSING_COMMENT):
            preprocessing = parser.parse_preprocessing(line)
    else:
        raise ModelError(f"{input_file.name}: not an nlpcli model, nor an ARPA file: it has no \\data\\ line")

    sizes: list[int] = []
    while declared := re.fullmatch(
        rf"ngram\s+{len(sizes) + 1}\s*=\s*([0-9]{{1,18}})", line := parser.read_line()
    ):
        sizes.append(int(declared[1]))
        if len(sizes) > MAX_ORDER:
            raise parser.create_error(f"the order of the model is above the limit of {MAX_ORDER}")
    if not sizes:
        raise parser.create_error(f'expected "ngram 1=COUNT", not "{truncate_text(line)}"')

    parser.next_line = line
    vocabulary = StringInterner()
    vocabulary.add_strings(MARKERS)
    unigrams = NgramRows.concatenate(parser.read_section(1, sizes[0], vocabulary.add_strings))
    words = vocabulary.to_table()
    surface_forms = words.tolist()
    for marker in np.setdiff1d([BEGIN, END], unigrams.ngrams):
        raise _create_missing_word_error(input_file.name, surface_forms[marker])
    unigrams, new_ids = _add_unknown_word(unigrams, surface_forms)

    def find_word_ids(strings: StringTable) -> Int32Array:
        ids = np.asarray(words.find_ids(strings))
        if ids.min(initial=0) < 0:
            raise _create_missing_word_error(input_file.name, strings[int(ids.argmin())])
        return ids if new_ids is None else new_ids.take(ids)

    assembly = TrieBuilder(unigrams, surface_forms, input_file.name)
    for order, size in enumerate(sizes[1:], 2):
        assembly.add_order(parser.read_section(order, size, find_word_ids))
    line = parser.next_line
    if line != "\\end\\":
        raise parser.create_error(f'expected "\\end\\", not "{truncate_text(line)}"')
    # A compressed file's checksum is at its end, and a writer upstream should not find its pipe closed.
    for _ in parser.blocks:
        pass
    return NgramModel(assembly.trie, assembly.build_vocabulary(), preprocessing, {})


def _create_missing_word_error(name: str, word: str) -> ModelError:
    return ModelError(f'{name}: "{truncate_text(word)}" is missing from the 1-grams; add it')


def _add_unknown_word(unigrams: NgramRows, surface_forms: list[str]) -> tuple[NgramRows, Int32Array | None]:
    """Add `<unk>` if the file lacks it. Where it is written `<UNK>`, also return the remapped ids."""
    if UNKNOWN in unigrams.ngrams:
        return unigrams, None
    if CAPITAL_UNKNOWN not in surface_forms:
        unknown = NgramRows.from_ngrams(np.array([[UNKNOWN]], np.int32), MISSING_UNKNOWN * math.log(10))
        return NgramRows.concatenate([unigrams, unknown]), None
    capital = surface_forms.index(CAPITAL_UNKNOWN, FIRST_WORD)
    del surface_forms[capital]
    new_ids = np.insert(np.arange(len(surface_forms), dtype=np.int32), capital, UNKNOWN)
    return unigrams._replace(ngrams=new_ids[unigrams.ngrams]), new_ids
