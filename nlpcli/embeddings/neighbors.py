"""Finds the words nearest to a word or an analogy, or the records nearest to a record."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nlpcli.embeddings.models import WordVectors
from nlpcli.embeddings.nearest import QUERY_BATCH_SIZE, CosineSearcher, Hits, normalize_rows
from nlpcli.errors import DataError, warn
from nlpcli.execution.runner import map_ordered
from nlpcli.limits import get_block_row_count
from nlpcli.numeric.types import Float32Array, Float64Array
from nlpcli.records.batch import ABSENT, Batch, Record, TextField
from nlpcli.records.source import Source
from nlpcli.records.vector_model import check_vector_model, read_vector_model
from nlpcli.vectors.identity import read_identities

Embedding = Callable[[Batch], Float32Array]
Terms = list[tuple[int, str]]
"""Words, each with the sign 1 or -1."""

# A hit uses about as much memory as this many floats.
VALUES_PER_HIT = 32
_ANALOGY = re.compile(r"([^\s:]+)\s*:\s*([^\s:]+)\s*::\s*([^\s:]+)\s*(?::\s*\??)?")
_SIGNS = {"+": 1, "-": -1, "−": -1, "–": -1}


def parse_query(query: str) -> Terms:
    """Parse `query`: `king - man + woman`, `king-man+woman` or `man : king :: woman`.

    The default sign is +.
    """
    if analogy := _ANALOGY.fullmatch(query):
        return [(-1, analogy[1]), (1, analogy[2]), (1, analogy[3])]
    parts = query.split()
    if len(parts) == 1 and "+" in query.strip("+"):
        parts = re.sub("([-+−])", r" \1", query).split()
    terms = []
    sign = None
    for part in parts:
        if sign is None and part in _SIGNS:
            sign = _SIGNS[part]
        elif sign is None and part[0] in _SIGNS:
            terms.append((_SIGNS[part[0]], part[1:]))
        else:
            terms.append((sign or 1, part))
            sign = None
    return terms


def _read_vector_field(batch: Batch, dim: int | None) -> Float64Array:
    vectors = batch.get_column("vector", list[float], "pipe it through embed, or pass `model`")
    sizes = {len(vector) for vector in vectors} | ({dim} if dim else set())
    if 0 in sizes:
        raise DataError('"vector" is empty')
    if len(sizes) > 1:
        raise DataError(f'"vector" has {len(vectors[0])} dimensions, expected {dim}')
    return np.array(vectors)


class WordNeighbors:
    """A filter that adds the `top` nearest words of `model`, excluding the query's own words.

    A record's query is its `vector`, else its text in `field`.
    """

    def __init__(
        self,
        model: WordVectors,
        top: int = 10,
        field: TextField | None = None,
        vector_model: str | None = None,
    ) -> None:
        """`vector_model` is the name of `model`, which a record's `vector` must come from."""
        self._vector_model = vector_model
        self._model = model
        self._nearest = CosineSearcher(model.matrix)
        self._top = top
        self._field = field

    def __call__(self, batch: Batch) -> Batch:
        if self._field is None and batch.has_field("vector"):
            check_vector_model(self._vector_model, read_vector_model(batch), ignore_scale=True)
            results = self._nearest.find_nearest(_read_vector_field(batch, self._model.dim), self._top)
            return batch.answer({"hits": list(map(self._format_hits, results))})
        queries = [self._build_query(text.strip()) for text in batch.get_texts(self._field or "text")]
        vectors, query_rows, unknown = zip(*queries, strict=True)
        results = self._nearest.find_nearest(np.array(vectors), self._top + max(map(len, query_rows)))
        hits = [
            [hit for hit in candidates if hit[0] not in rows]
            for candidates, rows in zip(results, query_rows, strict=True)
        ]
        warn(
            'a query has a word that the model lacks, so it has no hits; see its "unknown"',
            sum(map(bool, unknown)),
        )
        return batch.answer(
            {"hits": list(map(self._format_hits, hits)), "unknown": [words or ABSENT for words in unknown]}
        )

    def _build_query(self, text: str) -> tuple[Float64Array, set[int], list[str]]:
        """Return the query vector for `text`, the rows of its words, and its unknown words."""
        model = self._model
        terms = [(1, text)] if model.find_rows(model.preprocess_words([text]))[0] >= 0 else parse_query(text)
        rows = model.find_raw_words([word for _, word in terms])
        if unknown := [word for (_, word), row in zip(terms, rows, strict=True) if row < 0]:
            return np.zeros(model.dim), set(), unknown
        signs = np.array([sign for sign, _ in terms], np.float64)
        return signs @ normalize_rows(model.matrix[rows]), set(rows.tolist()), []

    def _format_hits(self, hits: Hits) -> list[Record]:
        hits = hits[: self._top]
        words = self._model.words.take([row for row, _ in hits])
        return [{"id": word, "score": score} for word, (_, score) in zip(words, hits, strict=True)]


class VectorBlock(NamedTuple):
    """A batch of records with their unit vectors."""

    rows: list[Record]
    identities: list[Record]
    units: Float32Array
    vector_model: str | None


class VectorReader:
    """Reads the vectors of records, or computes them, and checks that all have one size and model."""

    def __init__(
        self, vector_model: str | None = None, always_embed: bool = False, id_field: str | None = None
    ) -> None:
        """`vector_model` names the embedding, if any. With `always_embed`, a record's `vector` is ignored."""
        self._vector_model = vector_model
        self._owner = "the model" if vector_model else "an earlier record"
        self._always_embed = always_embed
        self._id_field = id_field
        self._dim: int | None = None

    def read_vectors(self, batch: Batch, embedding: Embedding | None) -> Float32Array:
        """Return the unit vectors of `batch`, computed by `embedding` where records have none."""
        if embedding and (self._always_embed or not batch.has_field("vector")):
            vectors: NDArray[Any] = embedding(batch)
            if self._dim not in (None, vectors.shape[1]):
                raise DataError(
                    f"the model gives {vectors.shape[1]} dimensions, but other records have {self._dim}"
                )
            self._dim = vectors.shape[1]
        else:
            # The names come first: they explain a difference in size too.
            vector_model = read_vector_model(batch)
            check_vector_model(self._vector_model, vector_model, self._owner, ignore_scale=True)
            vectors = _read_vector_field(batch, self._dim)
            self.require_space(vector_model, vectors.shape[1])
        return normalize_rows(vectors).astype(np.float32)

    def read_documents(
        self, batch: Batch, embedding: Embedding | None, keep_rows: bool = False
    ) -> VectorBlock:
        """Return the records of `batch` as search targets, including their fields if `keep_rows`.

        `embedding` computes missing vectors.
        """
        identities = read_identities(batch, self._id_field).records
        units = self.read_vectors(batch, embedding)
        return VectorBlock(batch.rows if keep_rows else [], identities, units, self._vector_model)

    def require_space(self, vector_model: str | None, dim: int) -> None:
        """Raise DataError unless `vector_model` and `dim` agree with all the vectors so far."""
        check_vector_model(self._vector_model, vector_model, self._owner, ignore_scale=True)
        if self._dim not in (None, dim):
            raise DataError(f'"vector" has {dim} dimensions, expected {self._dim}')
        self._vector_model, self._dim = self._vector_model or vector_model, dim


class RecordNeighbors:
    """A filter that adds the `top` nearest records in `blocks`, whose vectors `reader` checks.

    A record without an id is identified by its 1-based position.
    """

    def __init__(
        self,
        blocks: Iterable[VectorBlock],
        reader: VectorReader,
        top: int = 10,
        embedding: Embedding | None = None,
    ) -> None:
        """`embedding` computes the vectors of queries that have none."""
        self.identities: list[Record] = []
        self._rows: list[Record] = []
        buffer = bytearray()
        for block in blocks:
            # Each worker has checked only its own batches.
            reader.require_space(block.vector_model, block.units.shape[1])
            self._rows += block.rows
            self.identities += block.identities
            buffer += block.units.tobytes()
        self._units = np.frombuffer(buffer, np.float32).reshape(len(self.identities), -1 if buffer else 1)
        self._nearest = CosineSearcher(self._units)
        self._reader = reader
        self._embedding = embedding
        self._top = top

    def __call__(self, batch: Batch) -> Batch:
        results = self._nearest.find_nearest(self._reader.read_vectors(batch, self._embedding), self._top)
        return batch.answer({"hits": list(map(self._format_hits, results))})

    def iterate_ranges(self) -> Iterator[range]:
        """Yield the index ranges of the stored records, in batches for `search_range`."""
        indices = range(len(self._rows))
        step = min(QUERY_BATCH_SIZE, get_block_row_count(VALUES_PER_HIT * min(self._top, len(indices))))
        return (indices[start : start + step] for start in indices[::step])

    def search_range(self, indices: range, prefix: str = "") -> Batch:
        """Return the stored records at `indices` with hits, excluding themselves. `prefix` is the fields'."""
        results = self._nearest.find_nearest(self._units[indices.start : indices.stop], self._top + 1)
        others = [
            [hit for hit in hits if hit[0] != index] for index, hits in zip(indices, results, strict=True)
        ]
        return Batch(self._rows[indices.start : indices.stop], prefix).answer(
            {"hits": list(map(self._format_hits, others))}
        )

    def _format_hits(self, hits: Hits) -> list[Record]:
        # The identity's own "id" replaces the position, and keeps the first column.
        return [
            {"id": index + 1, "score": score, **self.identities[index]} for index, score in hits[: self._top]
        ]


class HitSource(Source, frozen=True, kw_only=True):
    """A Source of the records in `neighbors`, each with its hits among the others, under `prefix`."""

    neighbors: RecordNeighbors
    prefix: str

    def map[Result](self, work: Callable[[Batch], Result]) -> Iterator[Result]:
        """Yield `work` of each batch. The search runs in the workers too."""
        neighbors, prefix = self.neighbors, self.prefix
        ranges = neighbors.iterate_ranges()
        return map_ordered(lambda indices: work(neighbors.search_range(indices, prefix)), ranges, self.jobs)
