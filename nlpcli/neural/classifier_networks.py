"""Networks that compute a logit for each class of a text."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn import functional

from nlpcli.neural.batches import PADDING
from nlpcli.neural.layers import BidirectionalLstm, Dropout
from nlpcli.neural.settings import Shape
from nlpcli.neural.vocabulary import UNKNOWN

EMBEDDING_STD = 0.05
"""The initial standard deviation of word vectors: small, so that a rare word's updates dominate it."""
_WIDTHS = (3, 4, 5)
_WORD_DROPOUT = 0.2


class ClassifierNetwork(nn.Module, ABC):
    """The base of all classifier networks."""

    @abstractmethod
    def compute_logits(self, ids: Tensor) -> Tensor:
        """Return the class logits for each row of the padded `ids`."""

    def forward(self, ids: Tensor, classes: Tensor) -> Tensor:
        """Return the summed cross-entropy of the padded `ids` against `classes`."""
        return functional.cross_entropy(self.compute_logits(ids).float(), classes[:, 0], reduction="sum")


class WordClassifierNetwork(ClassifierNetwork):
    """Word embeddings, per-token features, max pooling and a linear layer."""

    def __init__(self, shape: Shape, vocabulary_size: int, classes: int, features: int) -> None:
        super().__init__()
        bound = EMBEDDING_STD * 3**0.5
        self.embedding = nn.Parameter(
            torch.empty(vocabulary_size, shape.embedding or shape.dim).uniform_(-bound, bound)
        )
        self.dropout = Dropout(shape.dropout)
        self.output = nn.Linear(features, classes)

    @abstractmethod
    def extract_features(self, vectors: Tensor, is_token: Tensor) -> Tensor:
        """Return the features of each token from its `vectors`. `is_token` is false for padding."""

    def compute_logits(self, ids: Tensor) -> Tensor:
        is_token, ids = ids != PADDING, ids.clamp(min=0)
        if self.training:
            # Word dropout regularizes the network and trains the unknown word's embedding.
            ids = ids.masked_fill(torch.rand(ids.shape, device=ids.device) < _WORD_DROPOUT, UNKNOWN)
        vectors = functional.embedding(ids, self.embedding)
        features = self.extract_features(self.dropout(vectors) * is_token[..., None], is_token)
        pooled = features.masked_fill(~is_token[..., None], -torch.inf).max(1).values
        logits: Tensor = self.output(self.dropout(pooled))
        return logits


class CnnClassifier(WordClassifierNetwork):
    """The CNN of Kim (2014), with `dim` filters of each width."""

    def __init__(self, shape: Shape, vocabulary_size: int, classes: int) -> None:
        super().__init__(shape, vocabulary_size, classes, len(_WIDTHS) * shape.dim)
        input_dim = shape.embedding or shape.dim
        self.filters = nn.ModuleList(nn.Linear(width * input_dim, shape.dim) for width in _WIDTHS)

    def extract_features(self, vectors: Tensor, is_token: Tensor) -> Tensor:
        # A linear layer over shifted copies is a convolution that needs no kernel for each length.
        max_width, length, input_dim = max(_WIDTHS), vectors.shape[1], vectors.shape[2]
        padded = functional.pad(vectors, (0, 0, 1, max_width - 2))
        shifted = torch.cat([padded[:, shift : shift + length] for shift in range(max_width)], -1)
        feature_maps = [
            layer(shifted[..., : width * input_dim])
            for width, layer in zip(_WIDTHS, self.filters, strict=True)
        ]
        return torch.cat(feature_maps, -1).relu()


class LstmClassifier(WordClassifierNetwork):
    """A bidirectional LSTM."""

    def __init__(self, shape: Shape, vocabulary_size: int, classes: int) -> None:
        super().__init__(shape, vocabulary_size, classes, 2 * shape.dim)
        self.reader = BidirectionalLstm(shape.embedding or shape.dim, shape.dim, shape.layers, shape.dropout)

    def extract_features(self, vectors: Tensor, is_token: Tensor) -> Tensor:
        states: Tensor = self.reader(vectors, is_token)[0]
        return states


def build_network(shape: Shape, vocabulary_size: int, classes: int) -> WordClassifierNetwork:
    """Return an untrained network of `shape`, for `vocabulary_size` token ids and `classes` classes."""
    return (CnnClassifier if shape.arch == "cnn" else LstmClassifier)(shape, vocabulary_size, classes)
