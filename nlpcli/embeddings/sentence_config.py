"""Reads a sentence-transformers configuration: how token vectors are pooled into one vector."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from nlpcli.embeddings.nearest import normalize_rows
from nlpcli.errors import ModelError, format_list, truncate_text
from nlpcli.numeric.types import FloatArray
from nlpcli.transformer import hub
from nlpcli.transformer.checkpoints import CheckpointWeights, PositiveSize, sample_weights
from nlpcli.transformer.files import read_json, resolve_relative_path

Step = Callable[[FloatArray], FloatArray]

# Each takes the token vectors, and the position of the first of them in the window.
POOLINGS: dict[str, Callable[[FloatArray, int], FloatArray]] = {
    "cls": lambda rows, _: rows[0],
    "max": lambda rows, _: rows.max(axis=0),
    "mean": lambda rows, _: rows.mean(axis=0),
    "mean_sqrt_len_tokens": lambda rows, _: rows.sum(axis=0) / len(rows) ** 0.5,
    "weightedmean": lambda rows, start: np.average(rows, axis=0, weights=np.arange(len(rows)) + start + 1),
    "lasttoken": lambda rows, _: rows[-1],
}
# Older configurations have a flag for each, and concatenate the results in this order.
_FLAGS = (
    "cls_token",
    "max_tokens",
    "mean_tokens",
    "mean_sqrt_len_tokens",
    "weightedmean_tokens",
    "lasttoken",
)
_ACTIVATIONS: dict[str, Step] = {
    "Identity": lambda rows: rows,
    "Tanh": np.tanh,
    "ReLU": lambda rows: rows.clip(0),
}
_TRANSFORMER_FILES = [
    f"sentence_{family}_config.json"
    for family in ("bert", "roberta", "distilbert", "camembert", "xlm-roberta")
]
_TEXT_MODALITY = {"text": {"method": "forward", "method_output_name": "last_hidden_state"}}
# Settings that are not implemented, with the values at which they have no effect. None never has one.
_INERT_VALUES: dict[str, list[Any]] = {
    "transformer_task": ["feature-extraction"],
    "modality_config": [_TEXT_MODALITY],
    "module_output_name": ["token_embeddings"],
    "model_type": ["SentenceTransformer"],
    "backend": ["torch"],
    "unpad_inputs": [True, False],
    **{key: [] for key in ("query_length", "document_length", "query_expansion", "tokenizer_name_or_path")},
    **{f"{part}_args": [{}] for part in ("model", "tokenizer", "config")},
    **{f"{part}_kwargs": [{}] for part in ("model", "processor", "processing", "config")},
}
_Feature = Literal["sentence_embedding", "token_embeddings"]


class _Module(msgspec.Struct):
    type: str
    path: str = ""


class _Pooling(msgspec.Struct):
    pooling_mode: str | list[str] | None = None
    include_prompt: bool = True
    embedding_dimension: int | None = None
    word_embedding_dimension: int | None = None


class _Normalize(msgspec.Struct, kw_only=True):
    module_input_name: _Feature = "sentence_embedding"
    module_output_name: _Feature | None = None


class _Dense(_Normalize, kw_only=True):
    in_features: PositiveSize
    out_features: PositiveSize
    bias: bool = True
    activation_function: str = "Tanh"
    use_residual: bool = False


class _TransformerModuleConfig(msgspec.Struct):
    max_seq_length: PositiveSize | None = None
    do_lower_case: bool = False


class _TokenizerConfig(msgspec.Struct):
    model_max_length: float | None = None


class _ModelConfig(msgspec.Struct):
    prompts: dict[str, str | None] = {}
    default_prompt_name: str | None = None
    truncate_dim: PositiveSize | None = None


@dataclass
class PoolingConfig:
    """The modules after the transformer. The defaults apply to a model without modules.json."""

    poolings: list[str] = field(default_factory=lambda: ["mean"])
    steps: list[Step] = field(default_factory=list)
    """Applied to the pooled vector."""
    token_steps: list[Step] = field(default_factory=list)
    """Applied to the token vectors. The first `steps_before_pooling` of them precede the pooling."""
    steps_before_pooling: int = 0
    window: float = float("inf")
    lower: bool = False
    prompts: dict[str, str] = field(default_factory=dict)
    default_prompt_name: str | None = None
    include_prompt: bool = True
    module_content: list[bytes] = field(default_factory=list)
    """The settings and sampled weights of the steps, for the digest in `vector_model`."""


def read_pooling_config(name: str) -> PoolingConfig:
    """Read the configuration of the model `name`. Module types are compared as strings, never imported."""
    modules_path = hub.fetch_optional_file(name, "modules.json")
    if modules_path is None:
        return PoolingConfig()
    paths = (hub.fetch_optional_file(name, filename) for filename in _TRANSFORMER_FILES)
    module_config = _read_config(next(filter(None, paths), None), _TransformerModuleConfig)
    window: float | None = module_config.max_seq_length
    if not window and (path := hub.fetch_optional_file(name, "tokenizer_config.json")):
        window = read_json(path, _TokenizerConfig).model_max_length
    path = hub.fetch_optional_file(name, "config_sentence_transformers.json")
    model = _read_config(
        path, _ModelConfig, ignored_keys=("__version__", "requirements", "similarity_fn_name")
    )
    pooling_config = PoolingConfig(
        window=window or float("inf"),
        lower=module_config.do_lower_case,
        prompts={key: prompt or "" for key, prompt in model.prompts.items()},
        default_prompt_name=model.default_prompt_name,
    )
    for module in read_json(modules_path, list[_Module]):
        _add_module(pooling_config, name, module)
    if model.truncate_dim:
        pooling_config.steps.append(lambda rows: rows[:, : model.truncate_dim])
        pooling_config.module_content.append(b"%d" % model.truncate_dim)
    return pooling_config


def _add_module(pooling_config: PoolingConfig, name: str, module: _Module) -> None:
    kind = module.type.rpartition(".")[2] if module.type.startswith("sentence_transformers.") else None
    filename = resolve_relative_path(name, module.path, "config.json")
    if kind == "Transformer":
        if filename != "config.json":
            raise ModelError(
                f"{name}: a Transformer module in the subdirectory {module.path} is not supported"
            )
        return
    if kind == "Pooling":
        _set_pooling(pooling_config, name, hub.fetch_file(name, filename))
        return
    config: _Normalize
    if kind == "Dense":
        config = _read_config(hub.fetch_file(name, filename), _Dense)
        step = _load_dense(name, module.path, config)
        pooling_config.module_content.append(sample_weights(name, module.path))
    elif kind == "Normalize":
        config = _read_config(hub.fetch_optional_file(name, filename) if module.path else None, _Normalize)
        step = normalize_rows
    else:
        raise ModelError(f"{name}: unknown module {module.type}; supported: Pooling, Dense, Normalize")
    if config.module_output_name not in (None, config.module_input_name):
        raise ModelError(f"{name}: {filename}: module_output_name must equal module_input_name")
    pooling_config.module_content.append(msgspec.json.encode(config))
    (
        pooling_config.token_steps if config.module_input_name == "token_embeddings" else pooling_config.steps
    ).append(step)


def _read_config[Config: msgspec.Struct](
    path: Path | None, schema: type[Config], ignored_keys: Collection[str] = ()
) -> Config:
    """Decode `path` as `schema`. Any other setting is an error, since it may change the vectors."""
    if path is None:
        return schema()
    for key, value in read_json(path, dict[str, Any]).items():
        is_inert = key in _INERT_VALUES and value in [None, *_INERT_VALUES[key]]
        if not (is_inert or key in schema.__struct_fields__ or key in ignored_keys):
            encoded_value = truncate_text(msgspec.json.encode(value).decode())
            raise ModelError(f"{path}: unsupported setting {key} = {encoded_value}; use another model")
    return read_json(path, schema)


def _set_pooling(pooling_config: PoolingConfig, name: str, path: Path) -> None:
    flag_modes = {f"pooling_mode_{flag}": mode for mode, flag in zip(POOLINGS, _FLAGS, strict=True)}
    config, flags = _read_config(path, _Pooling, flag_modes), read_json(path, dict[str, Any])
    flagged = [mode for flag, mode in flag_modes.items() if flags.get(flag)]
    modes = [config.pooling_mode] if isinstance(config.pooling_mode, str) else config.pooling_mode or flagged
    if unknown := [mode for mode in modes if mode not in POOLINGS]:
        raise ModelError(
            f"{name}: unknown pooling {format_list(unknown)}; supported: {format_list(POOLINGS)}"
        )
    pooling_config.poolings, pooling_config.include_prompt = modes or ["mean"], config.include_prompt
    pooling_config.steps_before_pooling = len(pooling_config.token_steps)
    # Pooling overwrites sentence_embedding, so earlier steps on it have no effect.
    pooling_config.steps.clear()


def _load_dense(name: str, directory: str, config: _Dense) -> Step:
    activation = _ACTIVATIONS.get(config.activation_function.rpartition(".")[2])
    if activation is None:
        raise ModelError(f"{name}: unknown activation {config.activation_function} in {directory}")
    weights = CheckpointWeights(name, directory=directory)
    shape = config.out_features, config.in_features
    weight = weights.get_matrix("linear.weight", *shape)
    bias = weights.get_vector("linear.bias", config.out_features) if config.bias else 0.0
    has_projection = config.use_residual and config.in_features != config.out_features
    projection = weights.get_matrix("residual.weight", *shape) if has_projection else None

    def apply_dense(rows: FloatArray) -> FloatArray:
        if rows.shape[1] != config.in_features:
            raise ModelError(
                f"{name}: {directory} takes {config.in_features} dimensions, got {rows.shape[1]}"
            )
        output = activation(rows @ weight.T + bias)
        if config.use_residual:
            output = output + (rows if projection is None else rows @ projection.T)
        return output

    return apply_dense
