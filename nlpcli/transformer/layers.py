"""The transformer block that all supported architectures share, on float32 rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nlpcli.numeric.cpu import select_simd_variant
from nlpcli.numeric.types import FloatArray
from nlpcli.transformer.attention import AttentionResult, apply_attention, create_causal_mask
from nlpcli.transformer.kernels import activations as plain_kernel

kernel = select_simd_variant(plain_kernel)


def _apply_gelu_tanh(rows: FloatArray, bias: FloatArray) -> None:
    rows += bias
    gate = rows * rows
    gate *= 0.044715 * math.sqrt(2 / math.pi)
    gate += math.sqrt(2 / math.pi)
    gate *= rows
    np.tanh(gate, out=gate)
    gate += 1
    rows *= 0.5
    rows *= gate


def _apply_relu(rows: FloatArray, bias: FloatArray) -> None:
    rows += bias
    np.maximum(rows, 0, out=rows)


# Each adds the bias and applies the function in place. The keys are those of config.json.
ACTIVATIONS: dict[str, Callable[[FloatArray, FloatArray], None]] = {
    "gelu": kernel.apply_biased_gelu,
    "gelu_new": _apply_gelu_tanh,
    "gelu_fast": _apply_gelu_tanh,
    "gelu_pytorch_tanh": _apply_gelu_tanh,
    "relu": _apply_relu,
}


class Linear(NamedTuple):
    """An affine layer."""

    weight: FloatArray
    """(inputs, outputs)"""
    bias: FloatArray

    def __call__(self, rows: FloatArray) -> FloatArray:
        product = self.multiply_weight(rows)
        product += self.bias
        return product

    def multiply_weight(self, rows: FloatArray) -> FloatArray:
        """Return the product of `rows` and the weight, without the bias."""
        # GPT-2's and RoBERTa's files are misaligned. A temporary copy uses less memory than a cached one.
        product: FloatArray = rows @ (
            self.weight if self.weight.flags.aligned else self.weight.copy(order="K")
        )
        return product


class LayerNorm(NamedTuple):
    """Layer normalization."""

    gain: FloatArray
    bias: FloatArray
    epsilon: float

    def __call__(self, rows: FloatArray) -> FloatArray:
        """Normalize `rows` in place and return them."""
        kernel.apply_layer_norm(rows, self.gain, self.bias, self.epsilon)
        return rows


class LengthGroup(NamedTuple):
    """Consecutive sequences of equal length, which share a matrix product without padding."""

    sequence_count: int
    length: int


@dataclass(frozen=True)
class TransformerBlock:
    """Self-attention followed by a feed-forward layer, each with a residual connection."""

    query: Linear
    key: Linear
    value: Linear
    output_projection: Linear
    attention_norm: LayerNorm
    up_projection: Linear
    down_projection: Linear
    feed_forward_norm: LayerNorm
    activation: Callable[[FloatArray, FloatArray], None]
    heads: int
    scale: float
    is_causal: bool
    is_pre_norm: bool
    """Whether each sublayer's input is normalized, as in GPT-2, rather than its output, as in BERT."""
    position_bias: Callable[[int], FloatArray] | None = None

    def compute_attention(self, rows: FloatArray, groups: Sequence[LengthGroup]) -> list[AttentionResult]:
        """Return the attention of each of `groups`. `rows` has a row for each token of each sequence."""
        if self.is_pre_norm:
            rows = self.attention_norm(rows.copy())
        projections = self.query(rows), self.key(rows), self.value(rows)
        results = []
        start = 0
        for sequence_count, length in groups:
            end = start + sequence_count * length
            q, k, v = (matrix[start:end].reshape(sequence_count, length, -1) for matrix in projections)
            mask = create_causal_mask(length, length) if self.is_causal else None
            bias = self.position_bias(length) if self.position_bias else None
            results.append(apply_attention(q, k, v, self.heads, mask, self.scale, bias))
            start = end
        return results

    def compute_output(self, rows: FloatArray, results: Sequence[AttentionResult]) -> FloatArray:
        """Return the block's output from its input `rows` and their attention `results`."""
        hidden = self.output_projection(
            np.concatenate([result.output.reshape(-1, rows.shape[1]) for result in results])
        )
        hidden += rows
        normed = self.feed_forward_norm(hidden.copy()) if self.is_pre_norm else self.attention_norm(hidden)
        expanded = self.up_projection.multiply_weight(normed)
        self.activation(expanded, self.up_projection.bias)
        output = self.down_projection(expanded)
        output += hidden
        return output if self.is_pre_norm else self.feed_forward_norm(output)
