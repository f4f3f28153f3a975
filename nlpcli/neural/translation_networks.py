"""Three encoder-decoders: an LSTM, an LSTM with attention, and the Transformer."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from nlpcli.neural.batches import END, PADDING
from nlpcli.neural.layers import (
    BidirectionalLstm,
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

_LABEL_SMOOTHING = 0.1


class DecoderOutput(NamedTuple):
    """The result of one decoder call."""

    hidden: Tensor
    state: State
    attention: list[Tensor]
    """The cross-attention of each layer: (sequence, head, target, source)."""


class EncoderDecoder(nn.Module, ABC):
    """The base of the translation networks."""

    def __init__(self, shape: Shape, vocabulary_size: int) -> None:
        super().__init__()
        self.lexicon = TiedEmbedding(vocabulary_size, shape.dim)
        self.dropout = Dropout(shape.dropout)

    @abstractmethod
    def run_encoder(self, sources: Tensor) -> tuple[State, State]:
        """Return the constant memory of the padded `sources`, and the decoder's initial state."""

    @abstractmethod
    def run_decoder(self, ids: Tensor, memory: State, state: State) -> DecoderOutput:
        """Decode `ids` from `state`, attending to the encoder's `memory`."""

    def run_teacher_forcing(self, sources: Tensor, targets: Tensor) -> DecoderOutput:
        """Decode `sources` with `targets` as input, so that position i predicts `targets[:, i]`."""
        return self.run_decoder(
            functional.pad(targets[:, :-1], (1, 0), value=END), *self.run_encoder(sources)
        )

    def forward(self, sources: Tensor, targets: Tensor) -> Tensor:
        """Return the summed cross-entropy of `targets` given `sources`."""
        return self.lexicon.compute_loss(
            self.run_teacher_forcing(sources, targets).hidden, targets, _LABEL_SMOOTHING
        )

    def compute_logprobs(self, sources: Tensor, targets: Tensor) -> Tensor:
        """Return the log probability of each of `targets` given `sources`."""
        return self.lexicon.compute_logprobs(self.run_teacher_forcing(sources, targets).hidden, targets)


class RecurrentEncoderDecoder(EncoderDecoder):
    """LSTMs: the decoder starts from the encoder's final states, optionally with attention (Luong, 2015)."""

    def __init__(self, shape: Shape, vocabulary_size: int) -> None:
        super().__init__(shape, vocabulary_size)
        dim, layers = shape.dim, shape.layers
        self.encoder = BidirectionalLstm(dim, dim, layers, shape.dropout)
        self.bridge = nn.Linear(2 * dim, 2 * layers * dim)
        self.decoder = nn.LSTM(dim, dim, layers, batch_first=True, dropout=shape.dropout * (layers > 1))
        self.keys = nn.Linear(2 * dim, dim, bias=False) if shape.arch == "attention" else None
        self.output = nn.Sequential(nn.Linear(3 * dim, dim), nn.Tanh(), nn.LayerNorm(dim))

    def run_encoder(self, sources: Tensor) -> tuple[State, State]:
        is_token = sources != PADDING
        states, ends = self.encoder(self.dropout(self.lexicon(sources)), is_token)
        initial_state = self.bridge(ends).tanh().unflatten(1, (2, self.decoder.num_layers, -1)).unbind(1)
        memory = (
            [ends[:, None]]
            if self.keys is None
            else [states, self.keys(states), create_additive_mask(~is_token)[:, None]]
        )
        return memory, list(initial_state)

    def run_decoder(self, ids: Tensor, memory: State, state: State) -> DecoderOutput:
        hidden, state = run_recurrent_cell(self.decoder, self.dropout(self.lexicon(ids)), state)
        if self.keys is None:
            # The encoder's final state is the context at every step (Cho et al., 2014).
            context, attention = memory[0].expand(-1, ids.shape[1], -1), []
        else:
            values, keys, mask = memory
            weights = torch.add(mask, hidden @ keys.mT, alpha=keys.shape[-1] ** -0.25).softmax(-1)
            context, attention = weights @ values, [weights[:, None]]
        return DecoderOutput(self.output(self.dropout(torch.cat([hidden, context], -1))), state, attention)


class TransformerEncoderDecoder(EncoderDecoder):
    """A Transformer with sinusoidal positions."""

    def __init__(self, shape: Shape, vocabulary_size: int) -> None:
        super().__init__(shape, vocabulary_size)
        self.encoder = nn.ModuleList(Block(shape) for _ in range(shape.layers))
        self.decoder = nn.ModuleList(Block(shape, has_cross_attention=True) for _ in range(shape.layers))
        self.encoder_norm, self.decoder_norm = nn.LayerNorm(shape.dim), nn.LayerNorm(shape.dim)

    def _embed_tokens(self, ids: Tensor, start: int = 0) -> Tensor:
        vectors = self.lexicon(ids)
        columns = torch.arange(vectors.shape[-1], device=ids.device)
        positions = torch.arange(start, start + ids.shape[1], device=ids.device)[:, None]
        angles = positions * 10_000 ** (-(columns // 2 * 2) / len(columns)) + columns % 2 * (torch.pi / 2)
        embedded: Tensor = self.dropout(vectors + angles.sin())
        return embedded

    def run_encoder(self, sources: Tensor) -> tuple[State, State]:
        mask = create_additive_mask(sources == PADDING)[:, None, None]
        vectors = self._embed_tokens(sources)
        for block in get_blocks(self.encoder):
            vectors = block.apply_feed_forward(block.apply_self_attention(vectors, mask)[0])
        vectors = self.encoder_norm(vectors)
        return [mask, *(block.cross.project_keys_values(vectors) for block in get_blocks(self.decoder))], []

    def run_decoder(self, ids: Tensor, memory: State, state: State) -> DecoderOutput:
        past_count = state[0].shape[3] if state else 0
        causal = create_additive_mask(compute_distances(ids.shape[1], past_count, ids.device) < 0)
        vectors = self._embed_tokens(ids, past_count)
        caches, attention = [], []
        for layer, block in enumerate(get_blocks(self.decoder)):
            vectors, cache = block.apply_self_attention(vectors, causal, state[layer] if state else None)
            vectors, weights = block.apply_cross_attention(vectors, memory[1 + layer], memory[0])
            vectors = block.apply_feed_forward(vectors)
            caches.append(cache)
            attention.append(weights)
        return DecoderOutput(self.decoder_norm(vectors), caches, attention)


def build_network(shape: Shape, vocabulary_size: int) -> EncoderDecoder:
    """Return an untrained network of `shape` for `vocabulary_size` token ids."""
    return (TransformerEncoderDecoder if shape.arch == "transformer" else RecurrentEncoderDecoder)(
        shape, vocabulary_size
    )
