"""Reads the query, key, value and output projections of a multi-head attention layer."""

import re
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from nlpcli.errors import DataError, ModelError, format_list
from nlpcli.limits import MAX_OUTPUT_VALUES, require_size
from nlpcli.numeric.types import FloatArray
from nlpcli.records.inputs import read_text
from nlpcli.store.tensors import TensorFile, map_tensors

SPLIT_ROWS_HINT = "split the rows over several records"
_ROLES = {
    "q": "q",
    "query": "q",
    "k": "k",
    "key": "k",
    "v": "v",
    "value": "v",
    "o": "o",
    "out": "o",
    "output": "o",
}
_NAME = re.compile(rf"(w|b|)({'|'.join(_ROLES)})(|bias)")
_FORMAT_HINT = 'give an object with the matrices "wq", "wk", "wv" and, optionally, "wo"'


def format_shape(array: FloatArray) -> str:
    """Return the shape of `array` in the form 2x3."""
    return "x".join(map(str, array.shape))


@dataclass(frozen=True)
class Projections:
    """Weights of shape (inputs, outputs) and biases, keyed by q, k, v or o. Biases and o are optional."""

    weights: dict[str, FloatArray]
    biases: dict[str, FloatArray]
    heads: int | None = None

    def project_rows(self, role: str, rows: FloatArray, name: str) -> FloatArray:
        """Apply the projection `role`, if there is one, to `rows`, which errors call `name`."""
        if role not in self.weights:
            return rows
        weight = self.weights[role]
        if rows.shape[1] != len(weight):
            raise DataError(
                f"{name} is {format_shape(rows)} and w{role} is {format_shape(weight)}; "
                f"w{role} needs a row for each column of {name}"
            )
        require_size(
            {"rows": len(rows), f"columns of w{role}": weight.shape[1]}, MAX_OUTPUT_VALUES, SPLIT_ROWS_HINT
        )
        projected: FloatArray = rows @ weight + self.biases.get(role, 0.0)
        return projected


def read_projections(path: str) -> Projections:
    """Read the JSON or safetensors file at `path`. The latter may use MultiheadAttention's tensor names."""
    if path.endswith(".safetensors"):
        return _parse_projections(path, _from_torch(map_tensors(path)))
    try:
        return _parse_projections(path, msgspec.json.decode(read_text(path), type=dict[str, Any]))
    except (msgspec.DecodeError, RecursionError) as error:
        raise ModelError(f"{path}: not a JSON object ({error}); {_FORMAT_HINT}") from None


def _from_torch(tensors: TensorFile) -> dict[str, Any]:
    renamed: dict[str, Any] = {}
    for name in tensors.keys():  # noqa: SIM118
        tensor = tensors[name]
        if name in ("in_proj_weight", "in_proj_bias") and tensor.ndim:
            for role, third in zip("qkv", np.array_split(tensor, 3), strict=True):
                renamed[("w" if name.endswith("weight") else "b") + role] = third.T
        elif name in ("q_proj_weight", "k_proj_weight", "v_proj_weight", "out_proj.weight"):
            renamed["w" + name[0]] = tensor.T
        else:
            renamed["bo" if name == "out_proj.bias" else name] = tensor
    return renamed


def _parse_projections(path: str, entries: dict[str, Any]) -> Projections:
    weights: dict[str, FloatArray] = {}
    biases: dict[str, FloatArray] = {}
    head_counts = set()
    for name, value in entries.items():
        if name == "heads" and type(value) is int and value > 0:
            head_counts.add(value)
            continue
        match = _NAME.fullmatch(name.lower().replace("_", ""))
        if not match:
            raise ModelError(f'{path}: "{format_list([name])}" is not a projection; {_FORMAT_HINT}')
        role, is_bias = _ROLES[match[2]], match[1] == "b" or bool(match[3])
        array = _to_array(path, name, value, 1 if is_bias else 2)
        if array.ndim == 3:
            head_counts.add(len(array))
            array = np.vstack(list(array)) if role == "o" else np.hstack(list(array))
        if role in (biases if is_bias else weights):
            raise ModelError(f'{path}: "{name}" is given twice, under two names')
        (biases if is_bias else weights)[role] = array.ravel() if is_bias else array
    if missing := [f"w{role}" for role in dict.fromkeys([*"qkv", *biases]) if role not in weights]:
        raise ModelError(
            f"{path}: no {format_list(missing)} (has: {format_list(entries) or 'nothing'}); {_FORMAT_HINT}"
        )
    if len(head_counts) > 1:
        raise ModelError(
            f"{path}: its entries differ in their number of heads ({format_list(sorted(head_counts))})"
        )
    for role, bias in biases.items():
        if len(bias) != weights[role].shape[1]:
            raise ModelError(
                f"{path}: w{role} is {format_shape(weights[role])}, but b{role} has {len(bias)} values"
            )
    return Projections(weights, biases, head_counts.pop() if head_counts else None)


def _to_array(path: str, name: str, value: Any, axis_count: int) -> FloatArray:
    """Convert `value` to an array with `axis_count` axes, or one more for the heads."""
    try:
        array = np.array(value)
    except ValueError:
        raise ModelError(f'{path}: the rows of "{name}" differ in length') from None
    if array.dtype.kind not in "fiu" or array.ndim not in (axis_count, axis_count + 1) or not array.size:
        raise ModelError(f'{path}: "{name}" must be a {"list" if axis_count == 1 else "matrix"} of numbers')
    return array.astype(np.float64)
