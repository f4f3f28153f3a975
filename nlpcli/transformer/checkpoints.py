"""Reads a checkpoint's configuration and weights from JSON and safetensors files, never code or pickles."""

import os
from typing import Annotated, Any

import msgspec
import numpy as np

from nlpcli.errors import ModelError, format_list
from nlpcli.numeric.types import FloatArray
from nlpcli.store.tensors import map_tensors
from nlpcli.transformer.architectures import ARCHITECTURES, Architecture
from nlpcli.transformer.files import fetch_weight_files, read_config
from nlpcli.transformer.layers import ACTIVATIONS

PositiveSize = Annotated[int, msgspec.Meta(gt=0)]
_SAMPLE_BLOCK_COUNT, _SAMPLE_BLOCK_SIZE = 512, 256


class TransformerConfig(msgspec.Struct):
    """The config.json settings that inference needs, with BERT's names and defaults."""

    model_type: str
    hidden_size: PositiveSize = 768
    num_hidden_layers: PositiveSize = 12
    num_attention_heads: PositiveSize = 12
    hidden_act: str = "gelu"
    layer_norm_eps: Annotated[float, msgspec.Meta(ge=0)] = 1e-12
    pad_token_id: Annotated[int, msgspec.Meta(ge=0)] | None = None
    is_decoder: bool = False
    scale_attn_weights: bool = True
    scale_attn_by_inverse_layer_idx: bool = False
    position_embedding_type: str | None = None
    auto_map: dict[str, Any] = {}


def read_transformer_config(name: str) -> tuple[Architecture, TransformerConfig]:
    """Return the architecture and configuration of the model `name`, if they are supported."""
    config = read_config(name)
    model_type = str(config.get("model_type", "not given"))
    if model_type not in ARCHITECTURES:
        raise ModelError(
            f"{name}: unknown architecture (model_type {format_list([model_type])}); "
            f"supported: {format_list(ARCHITECTURES)}"
        )
    architecture = ARCHITECTURES[model_type]
    renamed = {key: config[own_key] for key, own_key in architecture.config_keys.items() if own_key in config}
    try:
        settings = msgspec.convert(
            architecture.defaults | config | renamed | architecture.overrides, TransformerConfig
        )
    except msgspec.ValidationError as error:
        raise ModelError(f"{name}: config.json is corrupt: {error}") from None
    if problem := _find_unsupported_setting(settings):
        raise ModelError(f"{name}: {problem}")
    return architecture, settings


def _find_unsupported_setting(settings: TransformerConfig) -> str | None:
    if any(name.startswith("AutoModel") for name in settings.auto_map):
        return "its architecture is defined by custom code (auto_map), which is never run"
    if settings.hidden_act not in ACTIVATIONS:
        return f"unknown activation {settings.hidden_act}; supported: {format_list(ACTIVATIONS)}"
    if settings.position_embedding_type not in (None, "absolute"):
        return f"position_embedding_type {settings.position_embedding_type} is not supported, only absolute"
    if settings.hidden_size % settings.num_attention_heads:
        return f"hidden_size {settings.hidden_size} is not divisible by {settings.num_attention_heads} heads"
    return None


class CheckpointWeights:
    """The memory-mapped tensors in `directory` of the model `name`, keyed by name without `prefix`."""

    def __init__(self, name: str, prefix: str = "", directory: str = "") -> None:
        self._name = name
        self._tensors = {
            _normalize_tensor_name(key.removeprefix(prefix)): (file, key)
            for file in map(map_tensors, fetch_weight_files(name, directory))
            for key in file.keys()  # noqa: SIM118
        }

    def get_tensor(self, key: str, *shape: int | None) -> FloatArray:
        """Return the tensor `key` in its stored dtype, checking its `shape`, where None matches any size."""
        if key not in self._tensors:
            raise ModelError(f"{self._name}: the weights have no tensor {key}; they do not match config.json")
        file, stored_key = self._tensors[key]
        tensor = file.get_view(stored_key)
        sizes = zip(shape, tensor.shape, strict=False)
        if tensor.ndim != len(shape) or not all(
            actual and expected in (None, actual) for expected, actual in sizes
        ):
            expected = "x".join(str(size or "N") for size in shape)
            actual = "x".join(map(str, tensor.shape))
            raise ModelError(
                f"{self._name}: the tensor {key} is {actual}, and config.json specifies {expected}"
            )
        if tensor.dtype.kind != "f":
            raise ModelError(f"{self._name}: {key} holds {tensor.dtype}; quantized weights are not supported")
        return tensor

    def get_matrix(self, key: str, rows: int | None, columns: int | None) -> FloatArray:
        """Return the tensor `key` as a float32 matrix of `rows` by `columns`; None matches any size."""
        return self.get_tensor(key, rows, columns).astype(np.float32, copy=False)

    def get_vector(self, key: str, size: int) -> FloatArray:
        """Return the tensor `key` as a float32 vector of `size` elements."""
        return self.get_tensor(key, size).astype(np.float32)


def sample_weights(name: str, directory: str = "") -> bytes:
    """Return evenly spaced blocks of the weight files in `directory` of the model `name`, for a digest."""
    blocks = []
    for path in fetch_weight_files(name, directory):
        with path.open("rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            offsets = range(0, size, max(size // _SAMPLE_BLOCK_COUNT, _SAMPLE_BLOCK_SIZE))
            blocks += [os.pread(file.fileno(), _SAMPLE_BLOCK_SIZE, offset) for offset in offsets]
    return b"".join(blocks)


def _normalize_tensor_name(key: str) -> str:
    """Replace the TensorFlow names that early checkpoints use for a layer norm's weight and bias."""
    return key.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
