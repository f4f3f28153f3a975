"""Locates, loads and saves model files in either encoding."""

import mmap
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, cast, overload

from nlpcli.errors import ModelError, UsageError, format_list
from nlpcli.records.formats.detection import get_format_by_extension
from nlpcli.records.formats.jsonl import TOO_DEEP, is_too_deep
from nlpcli.records.inputs import COMPRESSED_SUFFIXES, FAILURE_FIELD, Input, open_input
from nlpcli.records.json_values import encode_json
from nlpcli.records.outputs import is_stream, open_output
from nlpcli.registry import BUNDLED_MODELS, KINDS
from nlpcli.store import safetensors_format
from nlpcli.store.model import Model
from nlpcli.store.serialized import KIND_FIELD, SerializedModel
from nlpcli.store.tensors import TensorFile, is_safetensors, map_tensors
lazy from nlpcli.store import jsonl_format
lazy from nlpcli.temporary_files import create_temporary_file

# Pickle protocols 2 to 5, and the zip archive in which torch stores a pickle.
_PICKLE_SIGNATURES = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05", b"PK\x03\x04")
_ARPA_SUFFIXES = tuple(f".arpa{suffix}" for suffix in ("", *COMPRESSED_SUFFIXES))


def is_arpa_path(path: str | None) -> bool:
    """Return whether the extension of `path` is that of an ARPA file, possibly compressed."""
    return (path or "").lower().endswith(_ARPA_SUFFIXES)


def save(model: Model, path: str | None) -> SerializedModel:
    """Write `model` to `path`, in the format of its extension (else safetensors), and return its tables.

    If `path` is None or `-`, JSONL is written to stdout.
    """
    as_text = path is None or path == "-" or get_format_by_extension(path) == "jsonl"
    if is_arpa_path(path) and "arpa" not in model.get_exporters():
        raise UsageError(f"{path}: only a finished n-gram model can be an ARPA file; use another extension")
    reject_overwriting_records(path)
    serialized = model.serialize(as_text)
    with open_output(path) as stream:
        if is_arpa_path(path):
            model.get_exporters()["arpa"](stream)
        else:
            (jsonl_format if as_text else safetensors_format).write_model(serialized, stream)
    return serialized


def reject_overwriting_records(path: str | None) -> None:
    """Raise UsageError if `path` holds JSONL records, which may be the corpus that a model was trained on."""
    if path is None or not os.path.isfile(path) or is_stream(path):
        return
    with open_input(path) as stream:
        head = stream.peek_head().removeprefix(b"\xef\xbb\xbf").lstrip()
    if (
        head.startswith(b'{"')
        and not head.startswith(b'{"%s"' % FAILURE_FIELD.encode())
        and not is_model(head)
    ):
        raise UsageError(f"{path}: this would overwrite records with a model; name another file")


def is_model(head: bytes) -> bool:
    """Return whether an input whose first bytes are `head` is an nlpcli model."""
    line = head.removeprefix(b"\xef\xbb\xbf").lstrip().partition(b"\n")[0]
    has_kind = any(b'%s"%s"' % (before, KIND_FIELD.encode()) in line for before in (b"{", b",", b" "))
    return is_safetensors(head) or (line.startswith(b"{") and has_kind)


def resolve_model_path(name: str) -> str:
    """Return the path of the model `name`, which is a path, `-` or the name of a bundled model."""
    if name in BUNDLED_MODELS and not os.path.isfile(name):
        return os.path.join(os.path.dirname(os.path.dirname(__file__)), "bundled", f"{name}.nlp")
    if name != "-" and not os.path.exists(name):
        raise ModelError(f"{name}: no such model file; the bundled models are {format_list(BUNDLED_MODELS)}")
    return name


@overload
def load(name: str, *kinds: str, check_all: bool = False) -> SerializedModel: ...
@overload
def load[External](
    name: str, *kinds: str, read_external: Callable[[Input], External], check_all: bool = False
) -> SerializedModel | External: ...
def load[External](
    name: str, *kinds: str, read_external: Callable[[Input], External] | None = None, check_all: bool = False
) -> SerializedModel | External:
    """Load the header and tables of a model.

    Args:
        name: A path, a bundled model's name, or `-` for stdin.
        kinds: The accepted kinds of model. By default, all are.
        read_external: Reads an input that is not an nlpcli model, such as an ARPA file.
        check_all: Verify the checksums of large tensors too.
    """
    [model] = _read_file(name, kinds, read_external, check_all, allow_multiple=False)
    return cast("SerializedModel | External", model)


def load_models(name: str) -> Iterator[SerializedModel]:
    """Yield the models in the file `name`, fully verified. JSONL may hold several, concatenated."""
    return _read_file(name, (), None, check_all=True, allow_multiple=True)


def _read_file(
    name: str,
    kinds: tuple[str, ...],
    read_external: Callable[[Input], Any] | None,
    check_all: bool,
    allow_multiple: bool,
) -> Iterator[Any]:
    path = resolve_model_path(name)
    with open_input(path) as stream:
        head = stream.peek_head()
        if is_safetensors(head):
            can_map = path != "-" and os.path.isfile(path) and not stream.compressed
            tensors = map_tensors(path) if can_map else _read_tensors(stream, is_shard=allow_multiple)
            yield _check_kind(safetensors_format.read_model(tensors, check_all), kinds)
        elif is_model(head) or head.lstrip().startswith(b'{"%s"' % FAILURE_FIELD.encode()):
            yield from (
                _check_kind(model, kinds) for model in jsonl_format.read_models(stream, allow_multiple)
            )
        elif head.startswith(_PICKLE_SIGNATURES):
            raise ModelError(
                f"{stream.name}: a pickle or zip file, not an nlpcli model; pickles are never opened"
            )
        elif not head.strip():
            raise ModelError(f"{stream.name}: empty, expected a model")
        elif read_external:
            yield read_external(stream)
        else:
            raise ModelError(
                f'{stream.name}: not an nlpcli model: it does not start with a "{KIND_FIELD}" header'
            )


def _read_tensors(stream: Input, is_shard: bool) -> TensorFile:
    """Read a pipe or a compressed file. A shard may be larger than memory, so it is copied to disk."""
    if is_shard:
        return _map_temporary_file(stream.name, lambda file: file.writelines(iter(stream.read, b"")))
    return TensorFile(stream.name, stream.read_all())


def copy_to_disk(model: Model, name: str) -> SerializedModel:
    """Return `model` as loading it from a file called `name` would, with its tables memory-mapped."""
    tensors = _map_temporary_file(name, partial(safetensors_format.write_model, model.serialize(False)))
    return safetensors_format.read_model(tensors, check_all=False)


def _map_temporary_file(name: str, write_file: Callable[[Any], None]) -> TensorFile:
    with create_temporary_file() as file:
        write_file(file)
        file.flush()
        return TensorFile(name, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))


def _check_kind(model: SerializedModel, kinds: tuple[str, ...]) -> SerializedModel:
    model.require_valid(not is_too_deep(encode_json(model.get_header())), f"its header is {TOO_DEEP}")
    if model.kind not in KINDS:
        raise ModelError(
            f'{model.name}: unknown kind of model "{model.kind}", expected one of {format_list(KINDS)}'
        )
    if kinds and model.kind not in kinds:
        expected = " or ".join(f"{KINDS[kind].title} (from {KINDS[kind].trainer})" for kind in kinds)
        hint = "; finish it with nlpcli merge" if model.kind.removesuffix("-counts") in kinds else ""
        raise ModelError(
            f"{model.name}: the wrong kind of model: it is {KINDS[model.kind].title}, not {expected}{hint}"
        )
    return model
