"""Networks that predict the next token."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from nlpcli.neural.layers import (
    Block,
    Dropout,
    State,
    TiedEmbedding,
    compute_distances,
    create_additive_mask,
    get_blocks,
    run_recurrent_cell,
)
from nlpcli.neural.settings import Shape


class LanguageModelNetwork(nn.Module, ABC):
    """The base of the language model networks."""

    def __init__(self, shape: Shape, vocabulary_size: int) -> None:
        super().__init__()
        self.lexicon = TiedEmbedding(vocabulary_size, shape.dim)
        self.dropout = Dropout(shape.dropout)
        self.norm = nn.LayerNorm(shape.dim)

    @abstractmethod
    def compute_hidden_states(self, ids: Tensor, state: State) -> tuple[Tensor, State]:
        """Return the hidden states of `ids` and the next `state`, which is empty at the start of a text."""

    def forward(self, ids: Tensor, targets: Tensor) -> Tensor:
        """Return the summed cross-entropy of `targets` given `ids`."""
        return self.lexicon.compute_loss(self.compute_hidden_states(ids, [])[0], targets)

    def compute_logprobs(self, ids: Tensor, targets: Tensor) -> Tensor:
        """Return the log probability of each of `targets` given `ids`."""
        return self.lexicon.compute_logprobs(self.compute_hidden_states(ids, [])[0], targets)


class RecurrentLanguageModel(LanguageModelNetwork):
    """An RNN or LSTM."""

    def __init__(self, shape: Shape, vocabulary_size: int) -> None:
        super().__init__(shape, vocabulary_size)
        cell_class = nn.LSTM if shape.arch == "lstm" else nn.RNN
        layer_dropout = shape.dropout * (shape.layers > 1)
        self.cell = cell_class(shape.dim, shape.dim, shape.layers, batch_first=True, dropout=layer_dropout)

    def compute_hidden_states(self, ids: Tensor, state: State) -> tuple[Tensor, State]:
        hidden, state = run_recurrent_cell(self.cell, self.dropout(self.lexicon(ids)), state)
        return self.dropout(self.norm(hidden.float())), state


class TransformerLanguageModel(LanguageModelNetwork):
    """A Transformer with ALiBi positions (Press et al., 2022), so its window can slide over any length."""

    def __init__(self, shape: Shape, vocabulary_size: int) -> None:
        super().__init__(shape, vocabulary_size)
        self.shape = shape
        self.stack = nn.ModuleList(Block(shape) for _ in range(shape.layers))

    def compute_hidden_states(self, ids: Tensor, state: State) -> tuple[Tensor, State]:
        heads, window = self.shape.heads, self.shape.window
        distances = compute_distances(ids.shape[1], state[0].shape[3] if state else 0, ids.device)
        slopes = 2 ** (-8 * torch.arange(heads, device=ids.device) / heads)
        mask = (
            create_additive_mask((distances < 0) | (distances >= window)) - slopes[:, None, None] * distances
        )
        vectors = self.dropout(self.lexicon(ids))
        caches = []
        for layer, block in enumerate(get_blocks(self.stack)):
            vectors, cache = block.apply_self_attention(vectors, mask, state[layer] if state else None)
            vectors = block.apply_feed_forward(vectors)
            caches.append(cache[:, :, :, -window:])
        return self.norm(vectors), caches


def build_network(shape: Shape, vocabulary_size: int) -> LanguageModelNetwork:
    """Return an untrained network of `shape` for `vocabulary_size` token ids."""
    return (TransformerLanguageModel if shape.arch == "transformer" else RecurrentLanguageModel)(
        shape, vocabulary_size
    )
