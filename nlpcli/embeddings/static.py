"""Embeds texts with word vectors: the mean of their tokens' vectors, or one vector for each token."""

import numpy as np

from nlpcli.embeddings.models import WordVectors
from nlpcli.numeric.kernels import sparse
from nlpcli.numeric.types import Float32Array, Int32Array
from nlpcli.records.batch import Batch
from nlpcli.text import stages
from nlpcli.text.coded import Coded
from nlpcli.text.prep import TextOptions


class StaticEmbedder:
    """Embeds texts with `model`, after preprocessing them with `options`."""

    is_normalized = False

    def __init__(self, model: WordVectors, options: TextOptions = stages.NO_OPTIONS) -> None:
        self.model = model
        self.options = options
        self.vector_model = model.get_vector_model()

    def find_token_rows(self, batch: Batch) -> tuple[Coded, Int32Array]:
        """Return the tokens of `batch`, and the model's row (or -1) for each distinct token."""
        tokens = stages.read_model_sequences(batch, self.options, self.model.preprocessing)
        return tokens, self.model.find_rows(tokens.words)

    def compute_means(self, batch: Batch) -> tuple[Float32Array, list[int]]:
        """Return the mean vector (or zeros) and the count of the known tokens of each record of `batch`."""
        tokens, rows = self.find_token_rows(batch)
        means = np.zeros((len(batch), self.model.dim))
        known_counts = np.zeros(len(batch), np.longlong)
        sparse.average_rows(
            self.model.matrix, rows[np.array(tokens.ids, np.intp)], tokens.offsets, means, known_counts
        )
        return means.astype(np.float32), known_counts.tolist()

    def vectors(self, batch: Batch, role: str | None = None) -> Float32Array:
        """Return a vector for each record of `batch`. `role` has no effect: word vectors have no prompts."""
        return self.compute_means(batch)[0]
