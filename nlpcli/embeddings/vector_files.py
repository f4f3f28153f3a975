"""External vector formats: word2vec's text and binary formats, fastText's .vec and GloVe's text."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO

import numpy as np

from nlpcli.embeddings.kernels import decimals
from nlpcli.embeddings.models import KIND, WordVectors, deserialize, format_rows
from nlpcli.errors import DataError, ModelError, truncate_text, warn
from nlpcli.numeric.strings import StringInterner, StringTable
from nlpcli.numeric.types import Float32Array
from nlpcli.records.inputs import Input
from nlpcli.store import files
from nlpcli.store.serialized import SerializedModel

MAX_LINE_BYTES = 2**24
_ROW_BATCH_SIZE = 4096
_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_HEADER = re.compile(rb"\s*(\d{1,12})[ \t]+(\d{1,9})[ \t\r]*(?:\n|\Z)")
_NUMBER = re.compile(rb"[-+]?(?:\d++\.?\d*+|\.\d+)(?:[eE][-+]?\d+)?")
_NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1f\x80-\xff]")

Rows = tuple[list[bytes], Float32Array]


class NotVectorsError(ModelError):
    """The file is in none of these formats."""


def load_vectors(name: str) -> WordVectors:
    """Load word vectors in any supported format from the file `name`, or from stdin for `-`."""
    loaded = files.load(name, KIND, read_external=read_vectors)
    model = deserialize(loaded) if isinstance(loaded, SerializedModel) else loaded
    model.name = name
    return model


def read_vectors(input_file: Input) -> WordVectors:
    """Read the vectors in `input_file`, detecting the format from the content."""
    name = input_file.name
    blocks = iter(input_file.read, b"")
    prefix = _read_prefix(blocks).removeprefix(codecs.BOM_UTF8)
    _reject_other_formats(name, prefix)
    if header := _HEADER.match(prefix):
        count, dim = int(header[1]), int(header[2])
        body = prefix[header.end() :]
        if not 0 < 4 * dim < MAX_LINE_BYTES:
            raise ModelError(f"{name}:1: the header gives vectors of {dim} numbers")
        if _is_binary(body, dim):
            return _collect_vectors(
                name, _read_binary_rows(name, chain([body], blocks), dim), count, "word2vec-binary"
            )
        rows = _read_text_rows(name, chain([body], blocks), dim, header[0].count(b"\n") + 1)
        return _collect_vectors(name, rows, count, "word2vec-text")
    dim = _count_trailing_numbers(prefix.lstrip().partition(b"\n")[0])
    if not dim:
        raise NotVectorsError(
            f"{name}: not word vectors: it starts with neither an nlpcli model's header, nor word2vec's two "
            "counts, nor a word and its numbers (separated by spaces, with decimal points)"
        )
    return _collect_vectors(name, _read_text_rows(name, chain([prefix], blocks), dim, 1), None, "glove")


def _read_prefix(blocks: Iterator[bytes]) -> bytes:
    prefix = b""
    while (len(prefix) < 2**16 or prefix.count(b"\n") < 2) and len(prefix) < MAX_LINE_BYTES:
        if not (block := next(blocks, b"")):
            break
        prefix += block
    return prefix


def _reject_other_formats(name: str, prefix: bytes) -> None:
    if prefix.startswith(_FASTTEXT_MAGIC):
        raise ModelError(f"{name}: fastText's own binary model; give the .vec file that goes with it")
    if prefix.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ModelError(f"{name}: UTF-16 text; save the file as UTF-8")
    if b"\n" not in prefix and b"\r" in prefix.rstrip():
        raise ModelError(f"{name}: the lines end in CR alone; save the file with LF or CRLF")
    if prefix.startswith(b'{"'):
        raise NotVectorsError(f"{name}: records, not word vectors; to search records, use neighbors --among")


def _count_trailing_numbers(line: bytes) -> int:
    fields = line.split()[:0:-1]
    return next((count for count, field in enumerate(fields) if not _NUMBER.fullmatch(field)), len(fields))


def _is_binary(body: bytes, dim: int) -> bool:
    first = body.lstrip()
    if _count_trailing_numbers(first.partition(b"\n")[0]) >= dim:
        return False
    data_bytes = first.partition(b" ")[2][: 4 * dim]
    # A text line with too few values may precede a non-ASCII word, which does not imply binary data.
    is_short_line = _count_trailing_numbers(first.partition(b"\n")[0]) > 1
    return bool(_NOT_TEXT.search(data_bytes)) and not is_short_line


def _read_text_rows(name: str, blocks: Iterable[bytes], dim: int, line_number: int) -> Iterator[Rows]:
    remainder = b""
    for block in chain(blocks, [b"\n"]):
        *lines, remainder = (remainder + block).split(b"\n")
        if len(remainder) > MAX_LINE_BYTES:
            raise ModelError(
                f"{name}:{line_number + len(lines)}: a line is longer than {MAX_LINE_BYTES >> 20} MB"
            )
        nonblank_lines = [line for line in lines if line and not line.isspace()]
        # A line that is too short to hold dim values is invalid, so it needs no row.
        matrix = np.empty((sum(len(line) >= 2 * dim for line in nonblank_lines), dim), np.float32)
        words = decimals.parse_rows(nonblank_lines, matrix)
        overlong_indices = (
            row
            for row, word in enumerate(words)
            if (b" " in word or b"\t" in word) and _has_extra_numbers(word)
        )
        if (invalid_index := next(overlong_indices, len(words))) < len(nonblank_lines):
            line = nonblank_lines[invalid_index]
            raise ModelError(f"{name}:{line_number + lines.index(line)}: {_describe_line_error(line, dim)}")
        yield words, matrix
        line_number += len(lines)


def _has_extra_numbers(word: bytes) -> bool:
    """Some GloVe words contain spaces, but a `word` that ends in a number means too many values."""
    return _count_trailing_numbers(word) > 0


def _describe_line_error(line: bytes, dim: int) -> str:
    fields = line.split()[1:]
    for field in fields[-dim:]:
        if not _NUMBER.fullmatch(field) or abs(float(field)) > float(np.finfo(np.float32).max):
            text = truncate_text(field.decode(errors="replace"))
            return f'"{text}" is not a finite number with a decimal point'
    return f"{len(fields)} numbers follow the word, and the vectors have {dim}; the file is corrupt"


def _read_binary_rows(name: str, blocks: Iterable[bytes], dim: int) -> Iterator[Rows]:
    """Read entries of a word, a space and `dim` floats. Only the original tool adds a line feed to each."""
    remainder = b""
    for block in blocks:
        data = remainder + block
        words, vectors = [], []
        offset = 0
        while (space := data.find(b" ", offset)) >= 0 and space + 4 * dim < len(data):
            words.append(data[offset:space].lstrip(b"\n"))
            offset = space + 1 + 4 * dim
            vectors.append(data[space + 1 : offset])
        remainder = data[offset:]
        matrix = np.frombuffer(b"".join(vectors), "<f4").reshape(-1, dim)
        if len(remainder) > 2 * MAX_LINE_BYTES or not np.isfinite(matrix).all():
            raise ModelError(f"{name}: the binary vectors are corrupt")
        yield words, matrix
    if remainder.strip():
        raise ModelError(f"{name}: the file is truncated in the middle of a vector")


def _collect_vectors(name: str, blocks: Iterable[Rows], count: int | None, format: str) -> WordVectors:
    vocabulary = StringInterner()
    data_bytes = bytearray()
    row_count = 0
    for words, matrix in blocks:
        previous_size = len(vocabulary)
        ids = np.array(vocabulary.add_strings(_decode_words(words)), np.int32)
        if len(vocabulary) - previous_size < len(words):
            distinct, first_rows = np.unique(ids, return_index=True)
            matrix = matrix[first_rows[distinct >= previous_size]]
        data_bytes += matrix.tobytes()
        row_count += len(words)
    if count not in (None, row_count):
        raise ModelError(
            f"{name}: the header declares {count} words, but the file has {row_count}; is it truncated?"
        )
    if not row_count:
        raise ModelError(f"{name}: the file has no vectors")
    warn("a word is repeated in the vector file; its first vector is kept", row_count - len(vocabulary))
    matrix = np.frombuffer(data_bytes, np.float32).reshape(len(vocabulary), -1)
    return WordVectors(vocabulary.to_table(), matrix, settings={"format": format}, name=name)


def _decode_words(words: list[bytes]) -> list[str]:
    """Decode `words` leniently, because word2vec truncates long words in the middle of a character."""
    texts = [word.decode(errors="backslashreplace") for word in words]
    invalid_count = sum(
        "\\x" in text and text.encode() != word for text, word in zip(texts, words, strict=True)
    )
    warn("a word in the vector file is not UTF-8, and will match no text", invalid_count)
    return texts


def write_word2vec(model: WordVectors, out: BinaryIO, binary: bool = False) -> None:
    """Write `model` to `out` in word2vec's text format, or its binary format if `binary`."""
    words = _replace_whitespace(model.words)
    out.write(b"%d %d\n" % model.matrix.shape)
    for first in range(0, len(words), _ROW_BATCH_SIZE):
        row_slice = slice(first, first + _ROW_BATCH_SIZE)
        if binary:
            vectors = [b" %b\n" % row.tobytes() for row in model.matrix[row_slice].astype("<f4")]
        else:
            vectors = format_rows(model.matrix[row_slice], b"  \n")
        out.write(
            b"".join(word.encode() + vector for word, vector in zip(words[row_slice], vectors, strict=True))
        )


def _replace_whitespace(strings: StringTable) -> list[str]:
    """Replace whitespace with underscores, because the formats end a word at a space."""
    words = strings.tolist()
    used_words = set(words)
    for row, word in enumerate(words):
        if (joined := re.sub(r"\s|^$", "_", word, flags=re.ASCII)) != word:
            if joined in used_words:
                raise DataError(
                    f'word2vec cannot distinguish "{truncate_text(word)}" from "{truncate_text(joined)}"'
                )
            warn("whitespace in a word is written as _")
            words[row] = joined
            used_words.add(joined)
    return words
