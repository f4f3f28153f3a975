"""The layers that the networks share."""

from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from nlpcli.neural.batches import PADDING
from nlpcli.neural.settings import Shape

State = list[Tensor]
"""The recurrent state or key-value cache of a network. The first axis of each tensor is the sequence."""

_MAX_LOGITS_PER_CHUNK = 2**22


class Dropout(nn.Dropout):
    """A faster dropout on CPUs, where torch's takes a sixth of a training step. It uses 16 bits per unit."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return super().forward(input)
        bits = torch.empty(input.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: input.numel()].view(input.shape)
        # 1 where a draw reaches the threshold, else 0: arithmetic is far faster here than a boolean mask.
        keep_mask = (draws.float() - (int(self.p * 2**16) - 2**15 - 1)).clamp_(0, 1)
        return input * keep_mask.mul_(1 / (1 - self.p)).to(input.dtype)


class TiedEmbedding(nn.Module):
    """One matrix for both the input embeddings and the output layer (Press and Wolf, 2017)."""

    def __init__(self, vocabulary_size: int, dim: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(vocabulary_size, dim).uniform_(-(dim**-0.5), dim**-0.5))
        self.bias = nn.Parameter(torch.zeros(vocabulary_size))

    def forward(self, ids: Tensor) -> Tensor:
        """Return the scaled embeddings of `ids`."""
        scale: float = self.weight.shape[1] ** 0.5
        return functional.embedding(ids.clamp(min=0), self.weight) * scale

    def compute_logits(self, hidden: Tensor) -> Tensor:
        """Return the logits over the vocabulary for the `hidden` states."""
        return functional.linear(hidden, self.weight, self.bias).float()

    def compute_logprobs(self, hidden: Tensor, targets: Tensor) -> Tensor:
        """Return the log probability of each of `targets` given `hidden`, and 0 for padding."""
        rows = max(1, _MAX_LOGITS_PER_CHUNK // len(self.bias))
        chunks = zip(hidden.flatten(0, 1).split(rows), targets.flatten().split(rows), strict=True)
        losses = [
            functional.cross_entropy(
                self.compute_logits(chunk), chunk_targets, ignore_index=PADDING, reduction="none"
            )
            for chunk, chunk_targets in chunks
        ]
        return -torch.cat(losses).view_as(targets)

    def compute_loss(self, hidden: Tensor, targets: Tensor, smoothing: float = 0) -> Tensor:
        """Return the summed cross-entropy of `targets` given `hidden`.

        `smoothing` affects only its gradient.
        """
        loss: Tensor = _CrossEntropy.apply(
            hidden.flatten(0, 1), self.weight, self.bias, targets.flatten(), smoothing
        )
        return loss


class _CrossEntropy(torch.autograd.Function):
    """The output layer fused with its loss: two passes over the logits instead of eight."""

    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, weight: Tensor, bias: Tensor, targets: Tensor, smoothing: float
    ) -> Tensor:
        is_token, targets = targets[:, None] != PADDING, targets[:, None].clamp(min=0)
        errors = functional.linear(hidden, weight, bias).softmax(-1, dtype=_get_compute_dtype(hidden))
        target_probabilities = errors.gather(1, targets).float()
        errors.scatter_(1, targets, (target_probabilities - (1 - smoothing)).to(errors.dtype))
        if smoothing:
            errors -= smoothing / len(bias)
        hidden = hidden * is_token
        ctx.gradients = (errors @ weight) * is_token, errors.T @ hidden, (is_token.T.float() @ errors)[0]
        return -(target_probabilities.clamp(min=1e-30).log() * is_token).sum()

    @staticmethod
    def backward(ctx: Any, *output_gradients: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient.float().mul_(output_gradients[0]) for gradient in ctx.gradients), None, None


def _get_compute_dtype(tensor: Tensor) -> torch.dtype:
    device_type = tensor.device.type
    return torch.get_autocast_dtype(device_type) if torch.is_autocast_enabled(device_type) else tensor.dtype


class BidirectionalLstm(nn.Module):
    """A bidirectional LSTM that reads padding last. Packed sequences would disable the fused kernel."""

    def __init__(self, input_size: int, hidden_size: int, layers: int, dropout: float) -> None:
        super().__init__()
        layer_dropout = dropout if layers > 1 else 0
        self.forwards = nn.LSTM(input_size, hidden_size, layers, batch_first=True, dropout=layer_dropout)
        self.backwards = nn.LSTM(input_size, hidden_size, layers, batch_first=True, dropout=layer_dropout)

    def forward(self, vectors: Tensor, is_token: Tensor) -> tuple[Tensor, Tensor]:
        """Return the states at each of `vectors`, and both final states. `is_token` is false for padding."""
        last = is_token.sum(1, keepdim=True) - 1
        positions = torch.arange(is_token.shape[1], device=last.device)
        rows = torch.arange(len(last), device=last.device)[:, None]
        reversed_positions = torch.where(is_token, last - positions, positions)
        forward_states, backward_states = (
            self.forwards(vectors)[0],
            self.backwards(vectors[rows, reversed_positions])[0],
        )
        ends = torch.cat([forward_states[rows, last], backward_states[rows, last]], -1)
        return torch.cat([forward_states, backward_states[rows, reversed_positions]], -1), ends[:, 0]


def run_recurrent_cell(cell: nn.RNNBase, vectors: Tensor, state: State) -> tuple[Tensor, State]:
    """Run the RNN or LSTM `cell` over `vectors`, from `state`, which is empty at the start."""
    initial_state = tuple(tensor.transpose(0, 1).to(vectors.dtype).contiguous() for tensor in state)
    if isinstance(cell, nn.LSTM):
        hidden, final_state = cell(vectors, initial_state or None)
    else:
        hidden, *final_state = cell(vectors, *initial_state)
    return hidden, [tensor.transpose(0, 1) for tensor in final_state]


def create_additive_mask(is_masked: Tensor) -> Tensor:
    """Return the attention bias that is -inf where `is_masked`, else 0."""
    return torch.where(is_masked, -torch.inf, 0.0)


class Attention(nn.Module):
    """Multi-head attention that takes projected keys and values, so that a decoder can cache them."""

    def __init__(self, dim: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(dim, dim, bias=False)
        self.key_value = nn.Linear(dim, 2 * dim, bias=False)
        self.output = nn.Linear(dim, dim, bias=False)

    def project_keys_values(self, vectors: Tensor) -> Tensor:
        """Return the keys and values of `vectors`: (sequence, 2, head, token, column)."""
        projected: Tensor = self.key_value(vectors).unflatten(-1, (2, self.heads, -1))
        return projected.permute(0, 2, 3, 1, 4).contiguous()

    def forward(self, vectors: Tensor, memory: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Attend from `vectors` to the keys and values in `memory`, under the additive `mask`.

        Return the output and the weights (sequence, head, query, key).
        """
        queries = self.query(vectors).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        keys, values = memory.unbind(1)
        weights = torch.add(mask, queries @ keys.mT, alpha=keys.shape[-1] ** -0.5).softmax(-1)
        return self.output((weights @ values).transpose(1, 2).flatten(2)), weights


class Block(nn.Module):
    """A pre-norm Transformer layer, which tolerates a higher learning rate (Xiong et al., 2020)."""

    def __init__(self, shape: Shape, has_cross_attention: bool = False) -> None:
        super().__init__()
        dim = shape.dim
        self.own_norm, self.own = nn.LayerNorm(dim), Attention(dim, shape.heads)
        if has_cross_attention:
            self.cross_norm, self.cross = nn.LayerNorm(dim), Attention(dim, shape.heads)
        self.feed = nn.Sequential(
            nn.LayerNorm(dim), nn.Linear(dim, 2 * dim), nn.ReLU(), nn.Linear(2 * dim, dim)
        )
        self.dropout = Dropout(shape.dropout)

    def apply_self_attention(
        self, vectors: Tensor, mask: Tensor, past: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the output for `vectors` under `mask`, and the key-value cache `past` extended by them."""
        normed = self.own_norm(vectors)
        memory = self.own.project_keys_values(normed)
        if past is not None:
            memory = torch.cat([past, memory], 3)
        return vectors + self.dropout(self.own(normed, memory, mask)[0]), memory

    def apply_cross_attention(self, vectors: Tensor, memory: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return the output and the weights of attention from `vectors` to `memory`, under `mask`."""
        context, weights = self.cross(self.cross_norm(vectors), memory, mask)
        return vectors + self.dropout(context), weights

    def apply_feed_forward(self, vectors: Tensor) -> Tensor:
        """Return `vectors` plus the output of the feed-forward layer."""
        output: Tensor = vectors + self.dropout(self.feed(vectors))
        return output


def compute_distances(new_count: int, past_count: int, device: torch.device) -> Tensor:
    """Return the distance from each of `new_count` queries back to each key, on `device`.

    The queries follow `past_count` cached tokens. Later keys have negative distances.
    """
    positions = torch.arange(past_count + new_count, device=device)
    return positions[past_count:, None] - positions


def get_blocks(stack: nn.ModuleList) -> list[Block]:
    """Return the modules of `stack`, typed as blocks."""
    return cast(list[Block], list(stack))
