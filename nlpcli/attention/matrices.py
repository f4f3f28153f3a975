"""Attention on the matrices of a record: `q`, `k` and `v`, or `x` and optionally `memory`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nlpcli.attention.projections import SPLIT_ROWS_HINT, Projections, format_shape
from nlpcli.attention.selection import AttentionMaps, encode_array, format_captions, select_heads
from nlpcli.errors import DataError
from nlpcli.limits import MAX_OUTPUT_VALUES, require_size
from nlpcli.numeric.types import BoolArray, FloatArray
from nlpcli.records.batch import Batch
from nlpcli.transformer.attention import Selector, apply_attention, create_causal_mask

_INPUT_HINT = 'give "q", "k" and "v", or "x"'
_IDENTITY = Projections({}, {})


@dataclass(frozen=True)
class MatrixAttention:
    """Computes attention on the matrices in records. The fields are as for `compute_attention`."""

    heads: int = 1
    causal: bool = False
    projections: Projections | None = None
    head: Selector = "mean"
    explain: bool = False

    def compute_maps(self, batch: Batch) -> list[AttentionMaps]:
        """Return the attention of each record of `batch`."""
        with np.errstate(all="ignore"):
            return [
                self._compute_record_maps(index, batch.select_rows([index])) for index in range(len(batch))
            ]

    def _compute_record_maps(self, index: int, record: Batch) -> AttentionMaps:
        has_qkv = self.projections is None and (record.has_field("q") or not record.has_field("x"))
        q, k, v = self._read_qkv(record) if has_qkv else self._project_qkv(record)
        self._check_shapes(q, k, v)
        result = apply_attention(q, k, v, self.heads, self._build_mask(record, len(q), len(k)))
        output = (self.projections or _IDENTITY).project_rows("o", result.output, "the heads' output")
        if not (np.isfinite(result.scores).all() and np.isfinite(output).all()):
            raise DataError("the products of these values overflow; scale them down")
        weights = select_heads(result.weights, self.head)[None]
        fields: dict[str, Any] = {"output": encode_array(output)}
        if self.explain:
            if not has_qkv:
                fields |= {"q": encode_array(q), "k": encode_array(k), "v": encode_array(v)}
            head = 0 if self.heads == 1 and self.head == "mean" else self.head
            fields["scores"] = encode_array(result.scores[head] if isinstance(head, int) else result.scores)
        queries = _read_labels(record, "tokens", len(q))
        is_self = len(q) == len(k) and not (record.has_field("memory") or record.has_field("memory_tokens"))
        keys = queries if is_self else _read_labels(record, "memory_tokens", len(k))
        return AttentionMaps(
            index, queries, keys, weights, [""], format_captions(self.head, self.heads, "head"), fields
        )

    def _read_qkv(self, record: Batch) -> tuple[FloatArray, FloatArray, FloatArray]:
        return (
            _read_matrix(record, "q", _INPUT_HINT),
            _read_matrix(record, "k", _INPUT_HINT),
            _read_matrix(record, "v", _INPUT_HINT),
        )

    def _project_qkv(self, record: Batch) -> tuple[FloatArray, FloatArray, FloatArray]:
        project = (self.projections or _IDENTITY).project_rows
        x = _read_matrix(record, "x", '`weights` projects "x"')
        source = "memory" if record.has_field("memory") else "x"
        memory = x if source == "x" else _read_matrix(record, source, _INPUT_HINT)
        if self.projections is None and x.shape[1] != memory.shape[1]:
            raise DataError(
                f"x is {format_shape(x)} and memory is {format_shape(memory)}; "
                "they need the same number of columns, or projections from `weights`"
            )
        return project("q", x, "x"), project("k", memory, source), project("v", memory, source)

    def _check_shapes(self, q: FloatArray, k: FloatArray, v: FloatArray) -> None:
        if q.shape[1] != k.shape[1]:
            raise DataError(
                f"q is {format_shape(q)} and k is {format_shape(k)}; they need the same number of columns"
            )
        if len(k) != len(v):
            raise DataError(
                f"k is {format_shape(k)} and v is {format_shape(v)}; they need the same number of rows"
            )
        for name, matrix in (("q", q), ("v", v)):
            if matrix.shape[1] % self.heads:
                raise DataError(
                    f"{name} is {format_shape(matrix)}, and its columns do not divide into {self.heads} heads"
                )
        heads = {"heads": self.heads} if self.heads > 1 else {}
        require_size(heads | {"queries": len(q), "keys": len(k)}, MAX_OUTPUT_VALUES, SPLIT_ROWS_HINT)
        require_size({"queries": len(q), "columns of v": v.shape[1]}, MAX_OUTPUT_VALUES, SPLIT_ROWS_HINT)

    def _build_mask(self, record: Batch, query_count: int, key_count: int) -> BoolArray | None:
        causal_mask = create_causal_mask(query_count, key_count) if self.causal else None
        if not record.has_field("mask"):
            return causal_mask
        mask = _to_array(record.get_column("mask", list[bool | float | list[bool | float]])[0], "mask")
        if mask.shape not in ((key_count,), (1, key_count), (query_count, key_count)):
            raise DataError(
                f"mask is {format_shape(mask)} and the attention is {query_count}x{key_count}; "
                "give a value for each key, or a row of them for each query"
            )
        if not np.isin(mask, (0, 1)).all():
            raise DataError('"mask" takes 1 or true for a visible key, and 0 or false for a masked key')
        visible: BoolArray = np.broadcast_to(mask == 1, (query_count, key_count))
        visible = visible if causal_mask is None else visible & causal_mask
        if not visible.any(axis=1).all():
            query = visible.any(axis=1).argmin()
            raise DataError(f"the mask hides every key from query {query}; 1 or true marks a visible key")
        return visible


def _read_matrix(record: Batch, name: str, hint: str) -> FloatArray:
    return _to_array(record.get_column(name, list[list[float]], hint)[0], name)


def _to_array(rows: list[Any], name: str) -> FloatArray:
    sizes = [len(row) if isinstance(row, list) else 1 for row in rows]
    for index, (row, size) in enumerate(zip(rows, sizes, strict=True)):
        if size != sizes[0] or isinstance(row, list) != isinstance(rows[0], list):
            raise DataError(f'row {index} of "{name}" has {size} values, and row 0 has {sizes[0]}')
    if not rows or not sizes[0]:
        raise DataError(f'"{name}" is empty')
    return np.array(rows, dtype=np.float64)


def _read_labels(record: Batch, field: str, count: int) -> list[str]:
    """Return the row labels in `field` of `record` if there are `count` of them, else the row indices."""
    labels = record.get_column(field, list[str])[0] if record.has_field(field) else []
    return labels if len(labels) == count else list(map(str, range(count)))
