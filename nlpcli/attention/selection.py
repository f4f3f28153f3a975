"""Selects layers and heads, and converts the selected attention to output fields."""

import math
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from nlpcli.limits import require_size
from nlpcli.numeric.types import FloatArray
from nlpcli.transformer.attention import Selector, select_indices

MAX_TOP_ITEMS = 2**22
_ENCODING_CHUNK_SIZE = 2**16


def format_captions(selector: Selector, count: int, axis_name: str) -> list[str]:
    """Return a caption for each result of `selector` among the `count` items of the axis `axis_name`."""
    if selector == "mean" and count > 1:
        return [f"mean of {count} {axis_name}s"]
    return [f"{axis_name} {index}" for index in select_indices(selector, count, axis_name)]


def select_heads(weights: FloatArray, selector: Selector) -> FloatArray:
    """Apply `selector` to the first axis of `weights` (head, query, key), keeping that axis."""
    if selector == "mean":
        mean: FloatArray = weights.mean(axis=0, keepdims=True)
        return mean
    return weights[select_indices(selector, len(weights), "head")]


@dataclass
class AttentionMaps:
    """The selected attention of one record, or of one window of its text."""

    record: int
    queries: list[str]
    keys: list[str]
    weights: FloatArray
    """(layer, head, query, key)"""
    layers: list[str]
    """A caption for each layer. Given matrices have one layer, with an empty caption."""
    heads: list[str]
    fields: dict[str, Any] = field(default_factory=dict)
    """Additional output fields."""
    title: str = ""

    def list_panels(self) -> list[tuple[str, FloatArray]]:
        """Return the caption and matrix of each layer and head."""
        return [
            (", ".join(filter(None, (layer, head))), matrix)
            for layer, matrices in zip(self.layers, self.weights, strict=True)
            for head, matrix in zip(self.heads, matrices, strict=True)
        ]


def find_top_keys(matrix: FloatArray, count: int) -> list[list[tuple[int, float]]]:
    """Return the `count` highest (key index, weight) pairs of each row of `matrix`, without masked keys."""
    order = np.argsort(-matrix, axis=1, kind="stable")[:, :count]
    weights = _round_float32(np.take_along_axis(matrix, order, axis=1))
    return [
        [(key, weight) for key, weight in zip(keys, row_weights, strict=True) if weight]
        for keys, row_weights in zip(order.tolist(), weights.tolist(), strict=True)
    ]


def build_top_field(weights: FloatArray, keys: list[str], count: int) -> list[Any]:
    """Return the `top` field: the `count` highest of `keys` for each row of `weights`."""
    shape = {"rows": math.prod(weights.shape[:-1]), "keys": min(count, len(keys))}
    require_size(shape, MAX_TOP_ITEMS, "lower `top`")
    if weights.ndim > 2:
        return [build_top_field(part, keys, count) for part in weights]
    return [
        [{"index": key, "piece": keys[key], "weight": weight} for key, weight in row]
        for row in find_top_keys(weights, count)
    ]


def encode_array(values: FloatArray) -> msgspec.Raw:
    """Encode `values` as JSON in chunks, since a large array takes gigabytes as Python floats."""
    if values.size <= _ENCODING_CHUNK_SIZE:
        return msgspec.Raw(msgspec.json.encode(_round_float32(values).tolist()))
    step = _ENCODING_CHUNK_SIZE * len(values) // values.size
    text = bytearray()
    for first in range(0, len(values), max(step, 1)):
        text += b"," if first else b"["
        text += (
            memoryview(encode_array(values[first : first + step]))[1:-1]
            if step
            else encode_array(values[first])
        )
    text += b"]"
    return msgspec.Raw(text)


def _round_float32(values: FloatArray) -> FloatArray:
    """Round float32 `values` to eight decimals, beyond which their digits are noise."""
    return values.astype(np.float64).round(8) if values.dtype == np.float32 else values
