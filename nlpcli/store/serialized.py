"""A serialized model: a header and named tables, with accessors that validate what they return."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, overload

import msgspec
import numpy as np
from numpy.typing import DTypeLike, NDArray

from nlpcli.errors import ModelError
from nlpcli.numeric.disk_array import DiskArray, OutOfCoreArray
from nlpcli.numeric.strings import StringTable

FORMAT_VERSION = 2
"""Version 2 adds `METADATA_KEYS`. A header with none of them is written as version 1."""
METADATA_KEYS = ("fields", "sentences", "normalization")
KIND_FIELD = "nlpcli_model"

_REQUIRED: Any = object()


class RaggedColumn:
    """A column whose rows differ in length: row i is `values` from `offsets[i]` to `offsets[i + 1]`."""

    def __init__(self, values: OutOfCoreArray, offsets: NDArray[Any]) -> None:
        self.values = values
        self.offsets = offsets

    def __len__(self) -> int:
        return len(self.offsets) - 1


class ComputedColumn:
    """A JSONL column of `row_count` rows that is never whole in memory: `compute_rows` makes each slice."""

    def __init__(
        self, row_count: int, compute_rows: Callable[[int, int], Sequence[Any] | NDArray[Any]]
    ) -> None:
        self.row_count = row_count
        self.compute_rows = compute_rows

    def __len__(self) -> int:
        return self.row_count


class LazyColumn(NamedTuple):
    """A column that is loaded from its file, and checked, on first access."""

    load: Callable[[], Column]


Column = NDArray[Any] | DiskArray | StringTable | RaggedColumn | ComputedColumn | list[Any]
"""Arrays have a row for each index of their first axis. In a list of JSON values, None is a missing value."""


class ModelHeader(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """The header of a model file. docs/models.md describes its fields."""

    kind: str = msgspec.field(name=KIND_FIELD)
    version: int | None = None
    settings: dict[str, Any] = {}
    prep: str | dict[str, str] | None = None
    fields: list[str] | None = None
    sentences: bool | None = None
    normalization: int | None = None
    rows: dict[str, int] | None = None

    def get_metadata(self) -> dict[str, Any]:
        """Return those of the `METADATA_KEYS` that are set."""
        return {key: getattr(self, key) for key in METADATA_KEYS if getattr(self, key) is not None}

    def get_preprocessing_header(self) -> str | dict[str, Any] | None:
        """Return `prep` together with the metadata, for `PreprocessingConfig.from_header`."""
        if not (metadata := self.get_metadata()):
            return self.prep
        return ({"steps": self.prep} if isinstance(self.prep, str) else self.prep or {}) | metadata


def parse_header(name: str, line: bytes) -> ModelHeader:
    """Parse the JSON `line` as the header of the model `name`."""
    try:
        # The version is read first: a newer header may have other fields.
        version = msgspec.json.decode(line, type=dict[str, Any]).get("version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise ModelError(
                f"{name}: the model has format version {version}, newer than the {FORMAT_VERSION} "
                "that this nlpcli reads; upgrade nlpcli"
            )
        return msgspec.json.decode(line, type=ModelHeader)
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{name}: truncated or corrupt model: in its header, {error}") from None


class SerializedModel:
    """The contents of a model file.

    Args:
        kind: A key of `registry.KINDS`.
        settings: The trainer's settings.
        tables: The columns of each table, which have equal lengths.
        preprocessing: The result of `PreprocessingConfig.to_header`.
        name: The model's name in error messages.
        rows: The row count of each table. By default it is the length of its columns.
    """

    def __init__(
        self,
        kind: str,
        settings: Mapping[str, Any],
        tables: Mapping[str, Mapping[str, Column | LazyColumn]],
        preprocessing: str | dict[str, Any] | None = None,
        *,
        name: str = "the model",
        rows: Mapping[str, int] | None = None,
    ) -> None:
        self.kind = kind
        self.settings = dict(settings)
        self.tables = {table: dict(columns) for table, columns in tables.items()}
        self.preprocessing = preprocessing
        self.name = name
        if rows is None:
            rows = {table: max(map(len, columns.values()), default=0) for table, columns in tables.items()}
        self._row_counts = dict(rows)

    def get_header(self) -> ModelHeader:
        """Return the header that is written to the model's file."""
        steps, metadata = self.preprocessing, {}
        if isinstance(steps, dict):
            metadata = {key: steps[key] for key in METADATA_KEYS if key in steps}
            steps = {key: value for key, value in steps.items() if key not in metadata}
            steps = steps if steps.keys() - {"steps"} else steps.get("steps")
        version = FORMAT_VERSION if metadata else 1
        return ModelHeader(self.kind, version, self.settings, steps, **metadata, rows=self._row_counts)

    def describe_header(self) -> dict[str, Any]:
        """Return the header as `nlpcli info` shows it, without the contents of preprocessing files."""
        header = self.get_header()
        signature = header.prep.get("steps") if isinstance(header.prep, dict) else header.prep
        record = {"kind": header.kind, "version": header.version, "prep": signature} | header.get_metadata()
        return record | {"settings": dict(header.settings), "rows": header.rows}

    def create_corruption_error(self, problem: str) -> ModelError:
        """Return the error that reports `problem` with this model."""
        return ModelError(f"{self.name}: corrupt model: {problem}")

    def require_valid(self, condition: object, problem: str) -> None:
        """Raise ModelError with `problem` unless `condition` is true."""
        if not condition:
            raise self.create_corruption_error(problem)

    def get_row_count(self, table: str) -> int:
        """Return the row count of `table`, which is 0 if it is missing."""
        return self._row_counts.get(table, 0)

    def has_column(self, table: str, column: str) -> bool:
        """Return whether `table` exists and has `column`."""
        return column in self.tables.get(table, ())

    @overload
    def get_setting[Value](self, name: str, value_type: type[Value], default: Value = ...) -> Value: ...
    @overload
    def get_setting(self, name: str, value_type: Any, default: Any = ...) -> Any: ...
    def get_setting(self, name: str, value_type: Any, default: Any = _REQUIRED) -> Any:
        """Return the setting `name` as `value_type`, which may have msgspec bounds, or `default` if unset."""
        if name not in self.settings:
            self.require_valid(default is not _REQUIRED, f'it has no setting "{name}"')
            return default
        return self._convert_value(self.settings[name], value_type, f'the setting "{name}"')

    def convert_settings(self, settings_type: Any) -> Any:
        """Return all settings as an instance of `settings_type`."""
        return self._convert_value(self.settings, settings_type, "in its settings")

    def load_columns(self) -> None:
        """Load, and thereby check, every column."""
        for table, columns in self.tables.items():
            for column in columns:
                self.get_column(table, column)

    def get_column(self, table: str, column: str) -> Column:
        """Return `column` of `table` in the form in which it is stored."""
        expected = self.get_row_count(table)
        if not self.has_column(table, column):
            self.require_valid(not expected, f'the table "{table}" has no "{column}"')
            return []
        values = self.tables[table][column]
        if isinstance(values, LazyColumn):
            values = self.tables[table][column] = values.load()
        problem = f'column "{column}" has {len(values)} rows, expected {expected} (table "{table}")'
        self.require_valid(len(values) == expected, problem)
        return values

    def get_values(self, table: str, column: str, value_type: Any) -> list[Any]:
        """Return `column` of `table` as a list of `value_type`. If that admits None, rows may omit it."""
        values = (
            self.get_column(table, column)
            if self.has_column(table, column)
            else [None] * self.get_row_count(table)
        )
        values = values if isinstance(values, list) else slice_column(values, 0, len(values))
        return list(self._convert_value(values, list[value_type], f'"{column}" in the table "{table}"'))

    def get_strings(self, table: str, column: str) -> StringTable:
        """Return `column` of `table` as a string table."""
        values = self.get_column(table, column)
        return (
            values
            if isinstance(values, StringTable)
            else StringTable.from_strings(self.get_values(table, column, str))
        )

    def get_array(
        self, table: str, column: str, dtype: DTypeLike, shape: Sequence[int | None] = (None,)
    ) -> NDArray[Any]:
        """Return `column` of `table` as a C-contiguous, possibly read-only array of `dtype`.

        None in `shape` matches any length.
        """
        array = self._convert_array(self.get_column(table, column), dtype, column)
        if not len(array) and array.ndim == 1:
            array = array.reshape([0, *(size or 0 for size in shape[1:])])
        has_shape = array.ndim == len(shape) and all(
            size in (None, actual) for size, actual in zip(shape, array.shape, strict=True)
        )
        self.require_valid(has_shape, f'"{column}" in the table "{table}" has the wrong shape {array.shape}')
        return array

    def get_ragged(self, table: str, column: str, dtype: DTypeLike) -> RaggedColumn:
        """Return `column` of `table` as lists of `dtype`. The offsets are checked; the values are not."""
        rows = self.get_column(table, column)
        if isinstance(rows, RaggedColumn):
            values = self._convert_array(rows.values, dtype, column)
            offsets = self._convert_array(rows.offsets, np.int64, column)
        else:
            lists = self.get_values(table, column, list[Any])
            values = self._convert_array([value for row in lists for value in row], dtype, column)
            offsets = np.cumsum([0, *map(len, lists)], dtype=np.int64)
        is_valid = values.ndim == offsets.ndim == 1 and offsets[0] == 0 and offsets[-1] == len(values)
        self.require_valid(
            is_valid and (offsets[1:] >= offsets[:-1]).all(), f'"{column}" has invalid offsets'
        )
        return RaggedColumn(values, offsets)

    def _convert_array(self, values: Column, dtype: DTypeLike, column: str) -> NDArray[Any]:
        if isinstance(values, np.ndarray) and values.dtype == dtype:
            return np.ascontiguousarray(values)
        problem = f'"{column}" does not hold numbers of the type {np.dtype(dtype)}, in equal rows'
        if not isinstance(values, np.ndarray | list):
            raise self.create_corruption_error(problem)
        try:
            inferred = np.asarray(values)
            self.require_valid(inferred.dtype.kind in "biuf", problem)
            with np.errstate(over="ignore", invalid="ignore"):
                # Unsigned 64-bit keys would pass through floats if numpy had to infer their type.
                converted = np.array(values, dtype=dtype, order="C")
            self.require_valid(np.dtype(dtype).kind == "f" or (converted == inferred).all(), problem)
        except ValueError, OverflowError:
            raise self.create_corruption_error(problem) from None
        return converted

    def _convert_value(self, value: Any, value_type: Any, location: str) -> Any:
        try:
            return msgspec.convert(value, value_type)
        except msgspec.ValidationError as error:
            raise self.create_corruption_error(f"{location}: {str(error).replace('`', '')}") from None


def slice_column(column: Column, start: int, stop: int) -> list[Any]:
    """Return the rows of `column` from `start` to `stop` as JSON values."""
    if isinstance(column, StringTable):
        return column.take(np.arange(start, stop)).tolist()
    if isinstance(column, RaggedColumn):
        offsets = (column.offsets[start : stop + 1] - column.offsets[start]).tolist()
        values = slice_column(column.values, column.offsets[start], column.offsets[stop])
        return [values[row_start:row_stop] for row_start, row_stop in pairwise(offsets)]
    rows = column.compute_rows(start, stop) if isinstance(column, ComputedColumn) else column[start:stop]
    return to_json_numbers(np.asarray(rows)) if isinstance(rows, np.ndarray | DiskArray) else list(rows)


def to_json_numbers(values: NDArray[Any]) -> list[Any]:
    """Return `values` as nested lists: narrow floats in their shortest form, and 1e308 for infinity."""
    if values.dtype.kind == "f":
        if values.dtype.itemsize < 8:
            values = values.astype("S16").astype(np.float64)
        values = np.clip(values, -1e308, 1e308)
    numbers: list[Any] = values.tolist()
    return numbers
