"""Loads language models."""

import os
from typing import Annotated, Any
lazy from pkgutil import resolve_name

import msgspec
import numpy as np

from nlpcli.lm.model import KIND, NgramModel
from nlpcli.lm.settings import MAX_ORDER
from nlpcli.lm.trie import FIRST_WORD, Trie
from nlpcli.records.inputs import Input
from nlpcli.registry import KINDS
from nlpcli.store import files
from nlpcli.store.serialized import SerializedModel
from nlpcli.text.prep import PreprocessingConfig
lazy from nlpcli.lm.arpa_reading import is_arpa, read_arpa
lazy from nlpcli.lm.jsonl_tables import read_jsonl_tables
lazy from nlpcli.transformer import hub

Order = Annotated[int, msgspec.Meta(ge=1, le=MAX_ORDER)]


def load(name: str) -> NgramModel:
    """Return the n-gram model in the safetensors, JSONL or ARPA file `name`, or on stdin for `-`."""
    contents = files.load(name, KIND, read_external=_read_arpa)
    return deserialize(contents) if isinstance(contents, SerializedModel) else contents


def load_language_model(name: str) -> NgramModel | Any:
    """Return the n-gram, neural or pretrained language model `name`; `-` is stdin."""
    # Neural models are resolved by name, since their package imports this one.
    if name != "-" and not os.path.isfile(name) and hub.is_pretrained(name):
        return resolve_name("nlpcli.neural.pretrained_models:PretrainedLanguageModel")(name)
    contents = files.load(name, KIND, "neural-lm", read_external=_read_arpa)
    if not isinstance(contents, SerializedModel):
        return contents
    return (deserialize if contents.kind == KIND else resolve_name(KINDS[contents.kind].loader))(contents)


def _read_arpa(input_file: Input) -> NgramModel:
    """Defer the import of the ARPA reader, which passing `read_arpa` itself would trigger."""
    return read_arpa(input_file)


def read_external_format(input_file: Input) -> NgramModel | None:
    """Return the model in `input_file` if that is an ARPA file, otherwise None."""
    return read_arpa(input_file) if is_arpa(input_file.peek_head()) else None


def deserialize(serialized: SerializedModel) -> NgramModel:
    """Return the model in `serialized`."""
    preprocessing = (
        None
        if serialized.preprocessing is None
        else PreprocessingConfig.from_header(serialized.preprocessing, PreprocessingConfig())
    )
    if "nodes" not in serialized.tables:
        trie, words = read_jsonl_tables(serialized, serialized.get_setting("order", Order, None))
        return NgramModel(trie, words, preprocessing, serialized.settings)

    trie = Trie(
        serialized.get_setting("order", Order),
        serialized.get_array("contexts", "start", np.int32),
        serialized.get_array("contexts", "backoff", np.float32),
        serialized.get_array("nodes", "word", np.int32),
        serialized.get_array("nodes", "logprob", np.float32),
    )
    words = serialized.get_strings("words", "word")
    serialized.require_valid(
        trie.sizes[0] == FIRST_WORD + len(words), "its unigrams do not match its vocabulary"
    )
    return NgramModel(trie, words, preprocessing, serialized.settings)
