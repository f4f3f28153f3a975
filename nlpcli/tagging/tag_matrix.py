"""CSR matrices with a column for each tag: a linear model's weights, or an HMM's counts."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from nlpcli.errors import format_list
from nlpcli.numeric.cpu import select_simd_variant
from nlpcli.numeric.csr import CsrMatrix, compute_offsets
from nlpcli.numeric.types import (
    FloatArray,
    IntArray,
)
from nlpcli.store.serialized import Column, ComputedColumn, SerializedModel, to_json_numbers
from nlpcli.tagging.kernels import weights

kernel = select_simd_variant(weights)


def create_tag_matrix(row_lengths: IntArray, tags: IntArray, values: FloatArray) -> CsrMatrix:
    """Return a matrix with `row_lengths`, whose entries have the ascending columns `tags` and `values`."""
    # The kernels take narrower indices than other matrices have, so that more weights fit in the CPU cache.
    offsets: Any = compute_offsets(row_lengths).astype(np.int32)
    columns: Any = np.ascontiguousarray(tags, np.uint16)
    return CsrMatrix(offsets, columns, np.ascontiguousarray(values, np.float32))


def sum_tag_counts(
    rows: IntArray, tags: IntArray, counts: FloatArray | None, shape: tuple[int, int]
) -> CsrMatrix:
    """Return a matrix of `shape` that sums `counts`, or ones if that is None, by `rows` and `tags`."""
    cells, inverse = np.unique(rows.astype(np.int64) * shape[1] + tags, return_inverse=True)
    cell_rows, cell_tags = np.divmod(cells, shape[1])
    sums = np.asarray(np.bincount(inverse, counts), np.float64)
    return create_tag_matrix(np.bincount(cell_rows, minlength=shape[0]), cell_tags, sums)


def compress_matrix(dense: FloatArray) -> CsrMatrix:
    """Return the non-zero elements of `dense`."""
    rows, tags = np.nonzero(dense)
    return create_tag_matrix(np.bincount(rows, minlength=len(dense)), tags, dense[rows, tags])


def add_rows(matrix: CsrMatrix, row_indices: IntArray, scores: FloatArray) -> None:
    """Add to row i of `scores` the rows of `matrix` listed in `row_indices[i]`, where -1 means none."""
    kernel.FeatureScorer(*matrix, scores.shape[1]).add_scores(row_indices, scores)


def expand_rows(matrix: CsrMatrix, tag_count: int, row_indices: IntArray | None = None) -> FloatArray:
    """Return the rows of `matrix` at `row_indices`, by default all, as dense rows of `tag_count` columns."""
    indices = np.arange(matrix.row_count) if row_indices is None else row_indices
    dense = np.zeros((len(indices), tag_count), np.float32)
    add_rows(matrix, np.ascontiguousarray(indices, np.int32).reshape(-1, 1), dense)
    return dense


class TagMatrixColumn(NamedTuple):
    """A matrix's column in a model: `{tag: value}` objects in JSONL, and a flat table in safetensors."""

    table: str
    name: str
    dtype: DTypeLike = np.float32

    @property
    def _flat_table(self) -> str:
        return f"{self.table}_{self.name}"

    def write_matrix(
        self, tables: dict[str, dict[str, Column]], rows: CsrMatrix, names: Sequence[str], as_text: bool
    ) -> None:
        """Add the matrix `rows` to `tables`, keyed by the tag `names` if `as_text` is true."""
        values = rows.values.astype(self.dtype)

        def format_rows(first: int, last: int) -> list[dict[str, float]]:
            entries = slice(rows.offsets[first], rows.offsets[last])
            pairs = list(
                zip(
                    map(names.__getitem__, rows.columns[entries]),
                    to_json_numbers(values[entries]),
                    strict=True,
                )
            )
            bounds = (rows.offsets[first : last + 1] - entries.start).tolist()
            return [dict(pairs[start:stop]) for start, stop in pairwise(bounds)]

        if as_text:
            tables[self.table][self.name] = ComputedColumn(rows.row_count, format_rows)
        else:
            tables[self.table]["length"] = narrow_dtype(rows.row_lengths)
            tables[self._flat_table] = {"tag": narrow_dtype(rows.columns), "value": values}

    def read_matrix(
        self, stored: SerializedModel, names: Sequence[str], minimum: float, maximum: float
    ) -> CsrMatrix:
        """Read and validate the matrix over the tag `names` in `stored`, from `minimum` to `maximum`."""
        if stored.has_column(self.table, "length"):
            lengths = read_unsigned(stored, self.table, "length", len(names) + 1)
            tags = read_unsigned(stored, self._flat_table, "tag", len(names))
            values = stored.get_array(self._flat_table, "value", self.dtype)
            stored.require_valid(lengths.sum() == len(tags) < 2**31, f'"{self.name}" has invalid row lengths')
        else:
            tag_ids = {name: tag_id for tag_id, name in enumerate(names)}
            text_rows = stored.get_values(self.table, self.name, dict[str, float])
            unlisted_tags = set().union(*text_rows) - tag_ids.keys()
            stored.require_valid(
                not unlisted_tags,
                f'"{self.name}" has tags that "tags" does not list: {format_list(unlisted_tags)}',
            )
            entries = [sorted((tag_ids[name], value) for name, value in row.items()) for row in text_rows]
            lengths = np.array([len(row) for row in entries], np.int32)
            tags, values = np.array([entry for row in entries for entry in row]).reshape(-1, 2).T
            if ((minimum <= values) & (values <= maximum)).all():
                values = values.astype(self.dtype)
        with np.errstate(over="ignore"):
            rows = create_tag_matrix(lengths, tags, values)
        is_bounded = (
            rows.values.min(initial=minimum) >= minimum and rows.values.max(initial=maximum) <= maximum
        )
        stored.require_valid(is_bounded, f'"{self.name}" must hold numbers from {minimum:g} to {maximum:g}')
        return rows


def narrow_dtype(values: IntArray) -> IntArray:
    """Return the non-negative `values` in the smallest dtype that holds them."""
    return values.astype(np.min_scalar_type(values.max(initial=0)))


def read_unsigned(
    stored: SerializedModel, table: str, name: str, limit: int, shape: Sequence[int | None] = (None,)
) -> IntArray:
    """Read the narrowed column `name` of `table` in `stored`, with `shape` and values below `limit`."""
    column = stored.get_column(table, name)
    dtype = column.dtype if isinstance(column, np.ndarray) and column.dtype.kind == "u" else np.uint32
    values = stored.get_array(table, name, dtype, shape)
    stored.require_valid(
        not values.size or values.max() < limit, f'"{name}" in the table "{table}" is out of range'
    )
    return values
