"""A table of word vectors, trained by nlpcli or read from an external format."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, BinaryIO

import msgspec
import numpy as np

from nlpcli.embeddings.base import EmbeddingModel
from nlpcli.embeddings.kernels import decimals
from nlpcli.errors import ModelError
from nlpcli.limits import MAX_OUTPUT_VALUES, require_size
from nlpcli.numeric.strings import StringTable
from nlpcli.numeric.types import Float32Array, Int32Array, Int64Array
from nlpcli.records.inputs import Input
from nlpcli.records.vector_model import format_local_name
from nlpcli.store.serialized import Column, ComputedColumn, SerializedModel
from nlpcli.text.coded import transform_words
from nlpcli.text.prep import GIVEN, PreprocessingConfig
lazy from nlpcli.embeddings.vector_files import NotVectorsError, read_vectors, write_word2vec

KIND = "vectors"
_DIGEST_ROW_COUNT = 256


def format_rows(matrix: Float32Array, punctuation: bytes = b"[,]") -> list[bytes]:
    """Format each row of `matrix` losslessly. `punctuation` is the opening, separating and closing byte."""
    try:
        return decimals.format_rows(np.ascontiguousarray(matrix, np.float32), *punctuation)
    except ValueError:
        raise ModelError("corrupt model: a vector has a value that is not finite") from None


def encode_rows(matrix: Float32Array) -> list[msgspec.Raw]:
    """Return each row of `matrix` as a JSON array."""
    return list(map(msgspec.Raw, format_rows(matrix)))


def _normalize_nfc(word: str) -> str:
    return unicodedata.normalize("NFC", word)


@dataclass(repr=False)
class WordVectors(EmbeddingModel):
    """Static word embeddings: `words`, and a row of `matrix` for each."""

    words: StringTable
    matrix: Float32Array
    """A row for each word. Trained vectors, and most published ones, are sorted by descending frequency."""
    preprocessing: PreprocessingConfig | None = None
    """None if the file does not record it."""
    counts: Int64Array | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    name: str = "-"
    """The file that the vectors were loaded from."""

    @property
    def dim(self) -> int:
        """The number of dimensions."""
        return int(self.matrix.shape[1])

    def get_vector_model(self) -> str:
        """Return the `vector_model` name of these vectors."""
        # A sample of rows, because the matrix is memory-mapped and may have gigabytes.
        stride = max(len(self.matrix) // _DIGEST_ROW_COUNT, 1)
        words = self.words.take(list(range(0, len(self.matrix), stride))).tolist()
        header = msgspec.json.encode([self.matrix.shape, words])
        return format_local_name(self.name, [header, self.matrix[::stride].tobytes()])

    def find_rows(self, words: list[str]) -> Int32Array:
        """Return the row of each of `words`: exact, else NFC-normalized, else lower-cased, else -1."""
        rows = np.array(self.words.find_ids(words), np.int32)
        for normalize in (_normalize_nfc, str.lower, lambda word: _normalize_nfc(word.lower())):
            missing = np.flatnonzero(rows < 0)
            rows[missing] = self.words.find_ids([normalize(words[index]) for index in missing.tolist()])
        return rows

    def find_raw_words(self, words: list[str]) -> Int32Array:
        """Like `find_rows`, but preprocess `words` first and fall back to a case-insensitive match."""
        preprocessed = self.preprocess_words(words)
        rows = self.find_rows(preprocessed)
        if (missing := np.flatnonzero(rows < 0)).size:
            rows[missing] = [
                self.rows_by_lowercase.get(preprocessed[index].lower(), -1) for index in missing.tolist()
            ]
        return rows

    def preprocess_words(self, words: Sequence[str]) -> list[str]:
        """Apply the model's preprocessing, except stop word removal, to `words`."""
        steps = (self.preprocessing or PreprocessingConfig()).replace(stopwords=None)
        return [word or "" for word in transform_words(list(words), PreprocessingConfig(GIVEN), steps)]

    @cached_property
    def rows_by_lowercase(self) -> dict[str, int]:
        """Maps each lower-cased word to the first row that matches it case-insensitively."""
        words = self.words.tolist()
        return {words[row].lower(): row for row in reversed(range(len(words)))}

    def summarize(self) -> dict[str, Any]:
        """Return the size of the model, and of its training corpus if that is known."""
        training = {
            key: self.settings[key] for key in ("algorithm", "records", "tokens") if key in self.settings
        }
        return training | {"dim": self.dim, "words": len(self.words)}

    def get_details(self) -> dict[str, Any]:
        """Return the size, the first words and the training settings."""
        first = self.words.take(list(range(min(len(self.words), 10)))).tolist()
        return {"kind": KIND, "words": len(self.words), "dim": self.dim, "first_words": first} | self.settings

    def get_exporters(self) -> dict[str, Callable[[BinaryIO], None]]:
        """Return the writers of word2vec's formats."""
        return {
            "word2vec-text": partial(write_word2vec, self),
            "word2vec-binary": partial(write_word2vec, self, binary=True),
        }

    def serialize(self, as_text: bool) -> SerializedModel:
        """Return the model's tables, with the vectors as JSON if `as_text`."""
        columns: dict[str, Column] = {"word": self.words.build_hash_table()}
        if self.counts is not None:
            columns["count"] = self.counts
        encoded = ComputedColumn(len(self.matrix), lambda first, last: encode_rows(self.matrix[first:last]))
        columns["vector"] = encoded if as_text else self.matrix
        preprocessing = None if self.preprocessing is None else self.preprocessing.to_header()
        return SerializedModel(KIND, self.settings, {"words": columns}, preprocessing)


def deserialize(serialized: SerializedModel) -> WordVectors:
    """Return the word vectors in `serialized`."""
    matrix = serialized.get_array("words", "vector", np.float32, (None, None))
    serialized.require_valid(matrix.size, "it has no vectors")
    counts = (
        serialized.get_array("words", "count", np.int64) if serialized.has_column("words", "count") else None
    )
    preprocessing = (
        None
        if serialized.preprocessing is None
        else PreprocessingConfig.from_header(serialized.preprocessing, PreprocessingConfig())
    )
    return WordVectors(
        serialized.get_strings("words", "word"),
        matrix,
        preprocessing,
        counts,
        serialized.settings,
        serialized.name,
    )


def read_external_format(input_file: Input) -> WordVectors | None:
    """Return the vectors in `input_file`, or None if it is not in a known vector format."""
    try:
        return read_vectors(input_file)
    except NotVectorsError:
        return None


def check_per_token_size(token_count: int, dim: int) -> None:
    """Raise DataError if `token_count` vectors of `dim` values exceed the output limit for a record."""
    shape = {"tokens": token_count, "dimensions": dim}
    require_size(shape, MAX_OUTPUT_VALUES, "split the text with tokenize --sentences")
