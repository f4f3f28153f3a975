"""Runs a pretrained transformer in numpy: from token ids to attention and hidden states."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, groupby

import numpy as np
from numpy.typing import NDArray

from nlpcli.errors import ModelError
from nlpcli.numeric.types import FloatArray
from nlpcli.transformer.attention import AttentionResult
from nlpcli.transformer.batching import group_by_length
from nlpcli.transformer.checkpoints import CheckpointWeights, read_transformer_config
from nlpcli.transformer.layers import ACTIVATIONS, LayerNorm, LengthGroup, Linear, TransformerBlock

Ids = Sequence[int]

# Large enough for full matrix-product throughput, and small enough to stay in the CPU cache.
BATCH_TOKEN_COUNT = 1024
# MPNet's relative position buckets in each direction: exact up to 8, then logarithmic up to 128.
DISTANCE_BUCKETS = (1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 23, 32, 46, 64, 91)


class Transformer:
    """The pretrained model `name` (a directory, an alias or a hub name), without its task head."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._architecture, self.config = architecture, settings = read_transformer_config(name)
        self._weights = weights = CheckpointWeights(name, architecture.prefix)
        self.width = settings.hidden_size
        self.heads = settings.num_attention_heads
        self.layers = settings.num_hidden_layers
        self._words = weights.get_tensor(f"{architecture.word_embeddings}.weight", None, self.width)
        self._positions = weights.get_tensor(f"{architecture.position_embeddings}.weight", None, self.width)
        self._type = np.zeros(self.width, np.float32)
        if architecture.type_embeddings:
            self._type = weights.get_matrix(f"{architecture.type_embeddings}.weight", None, self.width)[0]
        self._first_norm = self._load_norm(architecture.first_norm) if architecture.first_norm else None
        self._last_norm = self._load_norm(architecture.last_norm) if architecture.last_norm else None
        self._padding = None
        if architecture.positions_follow_padding:
            self._padding = 1 if settings.pad_token_id is None else settings.pad_token_id
        self.window = len(self._positions) - (0 if self._padding is None else self._padding + 1)
        self._blocks = [self._load_block(layer) for layer in range(self.layers)]

    def compute_hidden_states(
        self, sequences: Sequence[Ids], layer: int = -1
    ) -> Iterator[tuple[int, FloatArray]]:
        """Yield the index of each of `sequences`, in any order, with its token vectors after `layer`."""
        depth = range(self.layers)[layer] + 1
        for indices in group_by_length(sequences, BATCH_TOKEN_COUNT):
            rows, groups = self._embed_tokens([sequences[index] for index in indices])
            with np.errstate(all="ignore"):
                for block in self._blocks[:depth]:
                    rows = block.compute_output(rows, block.compute_attention(rows, groups))
            if self._last_norm and depth == self.layers:
                self._last_norm(rows)
            self._check_finite(rows)
            ends = np.cumsum([len(sequences[index]) for index in indices])
            yield from zip(indices, np.split(rows, ends[:-1]), strict=True)
        empty = np.zeros((0, self.width), np.float32)
        yield from ((index, empty) for index, ids in enumerate(sequences) if not len(ids))

    def compute_attention[Result](
        self, sequences: Sequence[Ids], layers: range, select: Callable[[int, AttentionResult], Result]
    ) -> list[list[Result]]:
        """Return `select(index, attention)` at each of `layers`, for each of `sequences`.

        An empty sequence gets an empty list.
        """
        selected: list[list[Result]] = [[] for _ in sequences]
        for indices in group_by_length(sequences, BATCH_TOKEN_COUNT):
            rows, groups = self._embed_tokens([sequences[index] for index in indices])
            for layer, block in enumerate(self._blocks[: layers[-1] + 1]):
                with np.errstate(all="ignore"):
                    results = block.compute_attention(rows, groups)
                    if layer < layers[-1]:
                        rows = block.compute_output(rows, results)
                if layer in layers:
                    members = (
                        result.select_sequence(member)
                        for result in results
                        for member in range(len(result.q))
                    )
                    for index, member in zip(indices, members, strict=True):
                        self._check_finite(member.values)
                        selected[index].append(select(index, member))
        return selected

    def _check_finite(self, values: FloatArray) -> None:
        if not np.isfinite(values).all():
            raise ModelError(f"{self.name}: corrupt weights: they produce values that are not finite")

    def _embed_tokens(self, sequences: list[Ids]) -> tuple[FloatArray, list[LengthGroup]]:
        lengths = [len(ids) for ids in sequences]
        if max(lengths) > self.window:
            raise ValueError(f"{max(lengths)} ids do not fit a window of {self.window}")
        ids = np.fromiter(chain.from_iterable(sequences), np.intp, sum(lengths))
        if ids.max() >= len(self._words):
            raise ModelError(
                f"{self.name}: the tokenizer gives id {ids.max()}, but the weights have "
                f"{len(self._words)} embeddings; they come from different models"
            )
        rows = self._words[ids].astype(np.float32, copy=False)
        rows += self._type
        rows += self._positions[
            np.concatenate([self._compute_position_ids(sequence) for sequence in sequences])
        ]
        if self._first_norm:
            self._first_norm(rows)
        return rows, [LengthGroup(len(list(group)), length) for length, group in groupby(lengths)]

    def _compute_position_ids(self, ids: Ids) -> NDArray[np.intp]:
        if self._padding is None:
            return np.arange(len(ids))
        is_token = np.not_equal(ids, self._padding)
        positions: NDArray[np.intp] = np.cumsum(is_token) * is_token + self._padding
        return positions

    def _load_norm(self, key: str) -> LayerNorm:
        gain, bias = (self._weights.get_vector(f"{key}.{part}", self.width) for part in ("weight", "bias"))
        return LayerNorm(gain, bias, self.config.layer_norm_eps)

    def _load_linear(self, key: str, inputs: int, outputs: int | None) -> Linear:
        if self._architecture.is_input_major:
            weight = self._weights.get_matrix(f"{key}.weight", inputs, outputs)
        else:
            weight = self._weights.get_matrix(f"{key}.weight", outputs, inputs).T
        return Linear(weight, self._weights.get_vector(f"{key}.bias", weight.shape[1]))

    def _load_block(self, layer: int) -> TransformerBlock:
        architecture, settings, width = self._architecture, self.config, self.width
        keys = {
            part: architecture.block_prefix.format(layer) + key
            for part, key in architecture.tensor_names.items()
        }
        if "fused" in keys:
            weight, bias = self._load_linear(keys["fused"], width, 3 * width)
            query, key, value = map(Linear, np.hsplit(weight, 3), np.split(bias, 3), strict=True)
        else:
            query, key, value = (
                self._load_linear(keys[part], width, width) for part in ("query", "key", "value")
            )
        up_projection = self._load_linear(keys["up_projection"], width, None)
        scale = (width // self.heads) ** -0.5 if settings.scale_attn_weights else 1.0
        return TransformerBlock(
            query,
            key,
            value,
            output_projection=self._load_linear(keys["output_projection"], width, width),
            attention_norm=self._load_norm(keys["attention_norm"]),
            up_projection=up_projection,
            down_projection=self._load_linear(keys["down_projection"], len(up_projection.bias), width),
            feed_forward_norm=self._load_norm(keys["feed_forward_norm"]),
            activation=ACTIVATIONS[settings.hidden_act],
            heads=self.heads,
            scale=scale / (layer + 1) if settings.scale_attn_by_inverse_layer_idx else scale,
            is_causal=settings.is_decoder,
            is_pre_norm=architecture.is_pre_norm,
            position_bias=self._compute_distance_bias if architecture.relative_bias else None,
        )

    def _compute_distance_bias(self, length: int) -> FloatArray:
        bucket_count = len(DISTANCE_BUCKETS) + 1
        table = self._weights.get_matrix(
            f"{self._architecture.relative_bias}.weight", 2 * bucket_count, self.heads
        )
        offsets = np.arange(length) - np.arange(length)[:, None]
        buckets = np.searchsorted(DISTANCE_BUCKETS, abs(offsets), side="right") + bucket_count * (offsets > 0)
        bias: FloatArray = table.T[:, buckets]
        return bias
