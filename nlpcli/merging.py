"""Merges the counts of shards into the model that training on all of them, in that order, would give."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pkgutil import resolve_name
from typing import Any, Protocol

import msgspec

from nlpcli.errors import ModelError
from nlpcli.numeric.budget import MemoryBudget
from nlpcli.registry import KINDS, Merger
from nlpcli.store.files import copy_to_disk, load_models, resolve_model_path
from nlpcli.store.model import Model
from nlpcli.store.serialized import SerializedModel
from nlpcli.text.coded import has_term_normalization
from nlpcli.text.normalization import normalize_terms
from nlpcli.text.prep import CURRENT_NORMALIZATION, PreprocessingConfig


class Shard(Protocol):
    """A model, or its counts, that can be merged."""

    @property
    def preprocessing(self) -> PreprocessingConfig: ...
    @property
    def merge_settings(self) -> dict[str, Any]:
        """The settings that must be equal in all shards, by the names of the trainer's parameters."""


def merge_shards(models: Sequence[Model | str], budget: MemoryBudget, counts_only: bool) -> Model:
    """Merge `models` (objects, paths, or `-` for stdin) within `budget`; `counts_only` skips estimation."""
    for model in models:
        if isinstance(model, str):
            resolve_model_path(model)  # A mistyped path fails before hours are spent on earlier shards.
    shards = _load_compatible_shards(_iterate_serialized(models))
    merged: Model = resolve_name(next(shards).function)(shards, budget, counts_only)
    return merged


def merge_in_memory(shards: Iterator[Any], budget: MemoryBudget, counts_only: bool) -> Any:
    """Merge `shards`, and estimate the model unless `counts_only`. Nothing spills, so `budget` is unused."""
    first = next(shards)
    counts = type(first).from_shards(chain([first], shards))
    return counts if counts_only else counts.estimate_model()


def _iterate_serialized(models: Sequence[Model | str]) -> Iterator[SerializedModel]:
    for index, model in enumerate(models):
        if isinstance(model, str):
            yield from load_models(model)
        else:
            yield copy_to_disk(model, f"models[{index}]")


def _load_compatible_shards(models: Iterator[SerializedModel]) -> Iterator[Any]:
    """Yield the Merger of `models`, and then each model as a Shard. No shard outlives its iteration."""
    merger = None
    normalization_check = _NormalizationCheck()
    for serialized in models:
        shard_merger = _get_merger(serialized)
        shard: Shard = resolve_name(shard_merger.shard_loader)(serialized)
        if merger is None:
            merger, first_name, kind = shard_merger, serialized.name, serialized.kind
            preprocessing, settings = shard.preprocessing, _format_settings(shard)
            yield merger
        actual_settings = _format_settings(shard)
        if shard_merger != merger:
            difference = f"is {KINDS[serialized.kind].title}, but {first_name} is {KINDS[kind].title}"
        elif not preprocessing.has_same_steps(shard.preprocessing) or (
            # An index that names its stemmer by an alias counts stop words in its document lengths.
            kind == "index" and preprocessing.stem != shard.preprocessing.stem
        ):
            difference = f"has the preprocessing {shard.preprocessing}, but {first_name} has {preprocessing}"
        elif names := [
            name for name in settings | actual_settings if settings.get(name) != actual_settings.get(name)
        ]:
            actual, expected = (
                side.get(names[0], f"no `{names[0]}`") for side in (actual_settings, settings)
            )
            difference = f"has {actual}, but {first_name} has {expected}"
        else:
            normalization_check.add_shard(serialized, shard.preprocessing)
            yield shard
            del shard, serialized
            continue
        raise ModelError(
            f"{serialized.name} {difference}; train every shard with the same command and settings"
        )


def _get_merger(serialized: SerializedModel) -> Merger:
    if merger := KINDS[serialized.kind].merger:
        return merger
    if serialized.kind == "ngram":
        problem = "a finished language model has no counts to merge; train each shard with `counts_only=True`"
    else:
        problem = (
            f"{KINDS[serialized.kind].title} cannot be merged, only the models of nb-train, tfidf-train, "
        )
        problem += "ngram-train and index"
    raise ModelError(f"{serialized.name}: {problem}")


def _format_settings(shard: Shard) -> dict[str, str]:
    """Settings are compared as text: `max_df=1` is one document, but `max_df=1.0` is all of them."""
    preprocessing = shard.preprocessing
    settings = {"sentences": preprocessing.sentences} | shard.merge_settings
    return {"field": preprocessing.format_field_options()} | {
        name: f"`{name}={True if value is True else msgspec.json.encode(value, order='sorted').decode()}`"
        for name, value in settings.items()
        if value is not None and value is not False
    }


class _NormalizationCheck:
    """Shards of both normalization versions merge only if the older ones' terms are the same in both."""

    def __init__(self) -> None:
        self._current_name: str | None = None
        self._incompatible_name: str | None = None

    def add_shard(self, serialized: SerializedModel, preprocessing: PreprocessingConfig) -> None:
        """Record `serialized` and its `preprocessing`. Raise ModelError if it conflicts with another."""
        if preprocessing.normalization == CURRENT_NORMALIZATION:
            self._current_name = serialized.name
        elif not self._incompatible_name and _differs_in_current_version(serialized, preprocessing):
            self._incompatible_name = serialized.name
        if self._current_name and self._incompatible_name:
            raise ModelError(
                f"{self._incompatible_name} has terms in an older Unicode normalization than "
                f"{self._current_name}; train it again"
            )


def _differs_in_current_version(serialized: SerializedModel, preprocessing: PreprocessingConfig) -> bool:
    if preprocessing.stopwords not in (None, "english"):
        return True
    if not has_term_normalization(preprocessing.replace(normalization=CURRENT_NORMALIZATION)):
        return False
    terms = serialized.get_strings("terms", "term").tolist()
    return normalize_terms(terms, preprocessing.lower) is not terms
