"""The `embed` filter, for word vectors and for transformers."""

import os
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from nlpcli.arguments import FilePath, reject_arguments
from nlpcli.embeddings.base import PretrainedEncoder
from nlpcli.embeddings.models import WordVectors, check_per_token_size, encode_rows, format_rows
from nlpcli.embeddings.nearest import normalize_rows
from nlpcli.embeddings.static import StaticEmbedder
from nlpcli.embeddings.vector_files import load_vectors
from nlpcli.errors import ArgumentTypeError, ModelError, UsageError, format_list, warn
from nlpcli.limits import get_block_row_count
from nlpcli.records.batch import Batch
from nlpcli.records.vector_model import NORMALIZE_SUFFIX
from nlpcli.store.model import Model
from nlpcli.text.prep import TextOptions
from nlpcli.text.stages import NO_OPTIONS
from nlpcli.transformer import hub
from nlpcli.transformer.models import PretrainedModel
lazy from nlpcli.embeddings.contextual import ContextualEmbedder

SLOW_BATCH_BYTES = 16384
"""A transformer takes a large fraction of a second for this much text."""
_BATCH_BYTES = 2**18


def load_embedding_model(model: Model | FilePath) -> WordVectors | PretrainedModel:
    """Resolve `model`: a file is word vectors; a directory, an alias or a hub name is a transformer."""
    if isinstance(model, WordVectors | PretrainedModel):
        return model
    if not isinstance(model, str | os.PathLike):
        raise ArgumentTypeError(f"`model` must be word vectors or a transformer, or its name, got {model!r}")
    name = os.fspath(model)
    if hub.is_pretrained(name):
        return PretrainedEncoder(name)
    if name != "-" and not os.path.exists(name):
        raise ModelError(
            f"{name}: no such file or directory; give a vector file, a model directory, a hub owner/name, "
            f"or one of {format_list(hub.ALIASES)}"
        )
    return load_vectors(name)


def open_embedder(
    name: Model | FilePath, options: TextOptions = NO_OPTIONS, **contextual: Any
) -> StaticEmbedder | ContextualEmbedder:
    """Return an embedder for the model `name` that reads text with `options`.

    `contextual` are the arguments of `ContextualEmbedder`, which only a transformer takes.
    """
    model = load_embedding_model(name)
    if isinstance(model, WordVectors):
        reject_arguments("is for transformers, not for word vectors", **contextual)
        return StaticEmbedder(model, options)
    for step in options.__struct_fields__:
        if step != "field" and getattr(options, step) != getattr(NO_OPTIONS, step):
            raise UsageError(f"`{step}` is for word vectors; {model.name} has its own tokenizer")
    overrides = {option: value for option, value in contextual.items() if value is not None}
    return model.load_runtime(ContextualEmbedder, model.name, options.field, **overrides)


@dataclass
class EmbedFilter:
    """A filter that adds the vectors from `embedder`. The other fields are as for `EmbeddingModel.apply`."""

    # In quotes, because a dataclass would otherwise import the transformer.
    embedder: "StaticEmbedder | ContextualEmbedder"  # noqa: UP037
    per_token: bool = False
    words: bool = False
    normalize: bool = False

    def __post_init__(self) -> None:
        self.batch_bytes = SLOW_BATCH_BYTES
        if isinstance(self.embedder, StaticEmbedder):
            reject_arguments("merges a transformer's subwords, and word vectors have none", words=self.words)
            # Every two input bytes can produce a vector.
            max_bytes = 2 * get_block_row_count(self.embedder.model.dim)
            self.batch_bytes = min(SLOW_BATCH_BYTES if self.per_token else _BATCH_BYTES, max_bytes)

    def __call__(self, batch: Batch) -> Batch:
        embedder = self.embedder
        if isinstance(embedder, StaticEmbedder):
            return (
                self._add_word_vectors(embedder, batch)
                if self.per_token
                else self._add_mean_vectors(embedder, batch)
            )
        if not self.per_token:
            return batch.answer(self._format_vectors(embedder.vectors(batch)))
        results = embedder.embed_tokens(batch, self.words)
        vectors = [_join_json_items(format_rows(self._scale_rows(rows))) for _, rows in results]
        return batch.answer({"pieces": [pieces for pieces, _ in results], "vectors": vectors})

    def _format_vectors(self, rows: NDArray[Any]) -> dict[str, list[Any]]:
        suffix = NORMALIZE_SUFFIX if self.normalize and not self.embedder.is_normalized else ""
        name = self.embedder.vector_model + suffix
        return {"vector": encode_rows(self._scale_rows(rows)), "vector_model": [name] * len(rows)}

    def _scale_rows(self, rows: NDArray[Any]) -> NDArray[Any]:
        return normalize_rows(rows) if self.normalize else rows

    def _add_mean_vectors(self, embedder: StaticEmbedder, batch: Batch) -> Batch:
        means, known_counts = embedder.compute_means(batch)
        warn("the model knows no word of a record, whose vector is all zeros", known_counts.count(0))
        return batch.answer(self._format_vectors(means) | {"known": known_counts})

    def _add_word_vectors(self, embedder: StaticEmbedder, batch: Batch) -> Batch:
        tokens, rows = embedder.find_token_rows(batch)
        check_per_token_size(int(np.diff(tokens.offsets).max()), embedder.model.dim)
        encoded_rows = iter(format_rows(self._scale_rows(embedder.model.matrix[rows[rows >= 0]])))
        by_word = [next(encoded_rows) if row >= 0 else b"null" for row in rows.tolist()]
        return batch.answer(
            {"pieces": tokens.to_lists(), "vectors": list(map(_join_json_items, tokens.to_lists(by_word)))}
        )


def _join_json_items(items: list[bytes]) -> msgspec.Raw:
    return msgspec.Raw(b"[%b]" % b",".join(items))
