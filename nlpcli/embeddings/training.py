"""Trains word vectors on a stream of batches."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from nlpcli.embeddings.corpus import EmbeddingCorpus
from nlpcli.embeddings.glove import train_glove
from nlpcli.embeddings.models import WordVectors
from nlpcli.embeddings.settings import EmbeddingSettings
from nlpcli.embeddings.word2vec import train_word2vec
from nlpcli.errors import UsageError
from nlpcli.limits import MAX_FLOAT32_TABLE_VALUES, require_size
from nlpcli.text.coded import Coded


def train(batches: Iterable[Coded], settings: EmbeddingSettings, threads: int = 1) -> WordVectors:
    """Train word vectors on token `batches`, read once, with `settings`.

    The result is reproducible only if `threads` is 1.
    """
    corpus = EmbeddingCorpus(batches, settings.min_count)
    shape = {"words": len(corpus.words), "dimensions": settings.dim}
    require_size(shape, MAX_FLOAT32_TABLE_VALUES, "lower `dim`, or raise `min_count`")
    algorithm = train_glove if settings.algorithm == "glove" else train_word2vec
    matrix = np.ascontiguousarray(algorithm(corpus, settings, threads)[:, : settings.dim])
    if not max(matrix.max(), -matrix.min()) < 1e6:
        raise UsageError(f"training diverged; lower `alpha`, which was {settings.alpha}")
    # The mean vector mostly encodes frequency, and makes all rare words similar.
    matrix -= (settings.center * matrix.mean(axis=0, dtype=np.float64)).astype(np.float32)
    applied_settings: dict[str, Any] = {
        name: value for name, value in msgspec.structs.asdict(settings).items() if value is not None
    }
    summary = applied_settings | {"records": corpus.record_count, "tokens": corpus.token_count}
    return WordVectors(corpus.words, matrix, corpus.preprocessing, corpus.counts, summary)
