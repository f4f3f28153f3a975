"""The functions of the public API that work on every kind of model or measure."""

import os
from collections.abc import Iterable
from pkgutil import resolve_name
from typing import Any

from nlpcli.arguments import FilePath, MemorySize, check_arguments, convert_argument, parse_memory_size
from nlpcli.errors import ArgumentTypeError, ModelError, UsageError
from nlpcli.records.arguments import Data
from nlpcli.records.inputs import Input
from nlpcli.registry import BUNDLED_MODELS, KINDS, MEASURES
from nlpcli.store.model import Model
lazy from nlpcli.merging import merge_shards
lazy from nlpcli.neural.pretrained_models import load_pretrained_model
lazy from nlpcli.numeric.budget import MemoryBudget
lazy from nlpcli.store.files import load
lazy from nlpcli.store.serialized import SerializedModel
lazy from nlpcli.transformer import hub


@check_arguments
def load_model(name: FilePath, *, verify: bool = False) -> Model:
    """Load a model of any kind.

    Args:
        name: The path of a model in either encoding, an ARPA file, a word vector file or a grammar; a
            bundled model such as "en-upos"; or a pretrained model: a directory, an alias such as "bert", or
            a hub name.
        verify: Check every table of an nlpcli model at once, as `nlpcli info` does.
    """
    name = os.fspath(name)
    if not (name in ("-", *BUNDLED_MODELS) or os.path.isfile(name)) and hub.is_pretrained(name):
        return load_pretrained_model(name)
    loaded = load(name, read_external=_read_external_format, check_all=verify)
    model: Model
    if isinstance(loaded, SerializedModel):
        if verify:
            loaded.load_columns()
        model, header = resolve_name(KINDS[loaded.kind].loader)(loaded), loaded.describe_header()
    else:
        model, header = loaded, {}
    vars(model)["_file_header"] = header  # The model may be a frozen dataclass.
    return model


def _read_external_format(stream: Input) -> Model:
    for kind in KINDS.values():
        model: Model | None = resolve_name(kind.external_reader)(stream) if kind.external_reader else None
        if model is not None:
            return model
    raise ModelError(f"{stream.name}: not an nlpcli model, an ARPA file or word vectors, nor a grammar")


@check_arguments
def merge_models(
    models: Iterable[Model | FilePath], *, counts_only: bool = False, memory: MemorySize | None = None
) -> Model:
    """Merge the models of shards into the model that training on all shards, in that order, would give.

    Args:
        models: Models or their paths: counts (from `counts_only=True`), naive Bayes classifiers, search
            indexes, or tf-idf models without cut-offs. Paths are loaded one at a time.
        counts_only: Return merged counts, which can be merged again, instead of a finished model.
        memory: The memory budget for n-grams and indexes, in bytes or such as "2G".
    """
    if isinstance(models, str) or not isinstance(models, Iterable):
        raise ArgumentTypeError(f"`models` must be a list of models or paths, got {type(models).__name__}")
    shards = [
        item if isinstance(item, Model) else convert_argument("models", item, FilePath) for item in models
    ]
    if not shards:
        raise UsageError("`models` is empty")
    return merge_shards(shards, MemoryBudget.from_limit(parse_memory_size(memory)), counts_only)


def evaluate_records(data: Data, measure: str, **options: Any) -> Any:
    """Score predictions against references, as `nlpcli eval` does.

    Args:
        data: Records that hold both the predictions and the references.
        measure: "labels", "regression", "tags", "trees", "tokens", "perplexity", "ranking", "topics",
            "similarity", "analogies", "links" or "translation".
        options: The options of `nlpcli eval MEASURE`.

    Returns:
        The command's record as a dict, or a list of records if an option asks for per-item output.
    """
    if convert_argument("measure", measure, str) not in MEASURES:
        raise UsageError(f"`measure` must be one of {', '.join(MEASURES)}, got {measure!r}")
    return resolve_name(MEASURES[measure])(data, **options)
