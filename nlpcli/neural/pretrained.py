"""Loads a pretrained model with transformers: safetensors only, and never code from the model's directory."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
lazy import transformers

from nlpcli.errors import ModelError, NlpcliError, format_list, truncate_text
from nlpcli.neural.extra import require_modules
from nlpcli.transformer import hub
from nlpcli.transformer.files import fetch_weight_files

_SETTINGS_FILES = (
    "generation_config.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
)
_VOCABULARY_FILES = (
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "spiece.model",
    "spm.model",
    "sentencepiece.bpe.model",
    "tokenizer.model",
    "source.spm",
    "target.spm",
)
_DEFAULT_WINDOW = 512
CLASSIFIER_HEAD = "ForSequenceClassification"
_TASK_HEADS = (CLASSIFIER_HEAD, "ForTokenClassification", "ForQuestionAnswering", "ForMultipleChoice")


class LoadedNetwork(NamedTuple):
    """A transformers model with its tokenizer."""

    name: str
    network: Any
    tokenizer: Any
    window: int
    """The maximum number of input tokens."""


@cache
def import_transformers() -> Any:
    """Import transformers with its logging and progress bars disabled."""
    require_modules("transformers")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


@contextmanager
def convert_errors(context: str) -> Iterator[None]:
    """Convert any exception from transformers to a one-line ModelError that starts with `context`."""
    try:
        yield
    except NlpcliError, MemoryError:
        raise
    except Exception as error:
        raise ModelError(
            f"{context}: {truncate_text(' '.join(str(error).split()) or repr(error), 200)}"
        ) from None


def load_config(name: str) -> Any:
    """Return the transformers configuration of the model `name`."""
    directory = hub.fetch_file(name, "config.json").parent
    with convert_errors(f"{name}: transformers cannot read its config.json"):
        return import_transformers().AutoConfig.from_pretrained(
            directory, local_files_only=True, trust_remote_code=False
        )


def load_network(name: str, loader: str, config: Any, job: str | None) -> LoadedNetwork:
    """Load the model `name` with `config` and the Auto class named `loader`.

    For a `job`, such as "classify", the checkpoint must have all weights. None allows a new head.
    """
    if job:
        _check_architecture(name, loader, config, job)
    directory = _fetch_model_files(name)
    safe_options = {"local_files_only": True, "trust_remote_code": False}
    with convert_errors(f"{name}: transformers cannot load it"):
        tokenizer = import_transformers().AutoTokenizer.from_pretrained(directory, **safe_options)
        network, report = getattr(import_transformers(), loader).from_pretrained(
            directory,
            config=config,
            use_safetensors=True,
            dtype=torch.float32,
            ignore_mismatched_sizes=job is None,
            output_loading_info=True,
            **safe_options,
        )
    # transformers would initialize missing weights randomly.
    missing = sorted(report["missing_keys"])
    if job is None:
        base_prefix = f"{network.base_model_prefix}."
        unloaded = [*missing, *(key for key, *_ in report["mismatched_keys"])]
        missing = [key for key in unloaded if key.startswith(base_prefix) and "pooler" not in key]
    if missing:
        raise ModelError(
            f"{name}: the model cannot {job or 'be a base'}: it has no weights for {format_list(missing, 2)}"
        )
    _check_vocabulary(name, tokenizer, network.get_input_embeddings().num_embeddings)
    return LoadedNetwork(name, network.eval(), tokenizer, _get_window_size(network, tokenizer))


def _check_vocabulary(name: str, tokenizer: Any, embedding_count: int) -> None:
    """Only special tokens may lack an embedding, as `<mask>` does in bart-large-cnn."""
    excess_ids = {token_id for token_id in tokenizer.get_vocab().values() if token_id >= embedding_count}
    if not excess_ids:
        return
    special_ids = {token_id for token_id, token in tokenizer.added_tokens_decoder.items() if token.special}
    if not excess_ids <= special_ids.difference(tokenizer("")["input_ids"]):
        raise ModelError(
            f"{name}: its tokenizer has ids up to {max(excess_ids)}, but its weights have only "
            f"{embedding_count} embeddings"
        )
    # Their surface forms are then tokenized as ordinary text.
    tokenizer.split_special_tokens = True


def _check_architecture(name: str, loader: str, config: Any, job: str) -> None:
    """Heads for different tasks can have the same tensors, so loading the weights proves nothing."""
    architectures = config.architectures or []
    if loader.endswith(CLASSIFIER_HEAD):
        is_suitable = not architectures or any(
            architecture.endswith(CLASSIFIER_HEAD) for architecture in architectures
        )
    else:
        is_suitable = not any(architecture.endswith(_TASK_HEADS) for architecture in architectures)
    if not is_suitable:
        raise ModelError(f"{name}: its architecture is {format_list(architectures)}, so it cannot {job}")


def load_decoder(name: str, job: str) -> LoadedNetwork:
    """Load the causal language model `name`. `job` is for error messages."""
    config = load_config(name)
    if config.is_encoder_decoder:
        raise ModelError(f"{name}: an encoder-decoder, which cannot continue text; use it with translate")
    # transformers would attach a causal head to BERT too, and generate meaningless text.
    if type(config) in import_transformers().MODEL_FOR_MASKED_LM_MAPPING and not getattr(
        config, "is_decoder", False
    ):
        raise ModelError(f"{name}: an encoder, which cannot continue text; name a decoder such as gpt2")
    return load_network(name, "AutoModelForCausalLM", config, job)


def _fetch_model_files(name: str) -> Path:
    """Unlike transformers' own lookup, this makes no network call once the files are cached."""
    fetch_weight_files(name)
    for filename in _SETTINGS_FILES:
        hub.fetch_optional_file(name, filename)
    if not hub.fetch_optional_file(name, "tokenizer.json"):
        paths = [hub.fetch_optional_file(name, filename) for filename in _VOCABULARY_FILES]
        if not any(paths):
            raise ModelError(f"{name}: the model has no tokenizer.json, nor any other vocabulary")
    return hub.fetch_file(name, "config.json").parent


def _get_window_size(network: Any, tokenizer: Any) -> int:
    limits = [tokenizer.model_max_length] if tokenizer.model_max_length < 10**9 else []
    if position_count := getattr(network.config, "max_position_embeddings", None):
        # RoBERTa's position ids start after the padding id.
        offset = getattr(getattr(network.base_model, "embeddings", None), "padding_idx", -1) + 1
        limits.append(position_count - offset)
    return int(min((limit for limit in limits if limit > 0), default=_DEFAULT_WINDOW))


def get_start_id(network: Any) -> int | None:
    """Return the id that precedes a text for `network`: its BOS token, else its EOS token."""
    start: int | None = network.generation_config.bos_token_id
    return min(get_end_ids(network), default=None) if start is None else start


def get_end_ids(network: Any) -> set[int]:
    """Return the EOS token ids of `network`."""
    ids = network.generation_config.eos_token_id
    return {ids} if isinstance(ids, int) else set(ids or ())
