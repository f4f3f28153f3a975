"""Reads a pretrained model's JSON files and locates its weights. It imports neither numpy nor torch."""

import os
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from nlpcli.errors import ModelError
from nlpcli.transformer import hub

_WEIGHTS = "model.safetensors"


class _ShardIndex(msgspec.Struct):
    weight_map: dict[str, str]


def read_json[Schema](path: Path, schema: type[Schema]) -> Schema:
    """Decode the JSON file at `path` as the type `schema`, or raise ModelError."""
    try:
        return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=schema)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ModelError(f"{path} is corrupt: {error}") from None


def resolve_relative_path(name: str, *parts: str) -> str:
    """Join `parts`, which come from a file of the model `name`. The result must be inside its directory."""
    path = PurePosixPath(*parts)
    if path.is_absolute() or ".." in path.parts:
        raise ModelError(f"{name}: it points to {path}, outside its own directory")
    return str(path)


def fetch_weight_files(name: str, directory: str = "") -> list[Path]:
    """Return the paths of the safetensors files in `directory` of the model `name`."""
    if path := hub.fetch_optional_file(name, resolve_relative_path(name, directory, _WEIGHTS)):
        return [path]
    if index := hub.fetch_optional_file(
        name, resolve_relative_path(name, directory, f"{_WEIGHTS}.index.json")
    ):
        shards = sorted(set(read_json(index, _ShardIndex).weight_map.values()))
        return [hub.fetch_file(name, resolve_relative_path(name, directory, shard)) for shard in shards]
    raise ModelError(
        f"{name}: no {os.path.join(directory, _WEIGHTS)}; pickled weights such as "
        "pytorch_model.bin are never loaded, since they can run code: convert them to safetensors"
    )


def read_config(name: str) -> dict[str, Any]:
    """Return the config.json of the model `name`."""
    return read_json(hub.fetch_file(name, "config.json"), dict[str, Any])
