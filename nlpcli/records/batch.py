"""A batch of records, whose fields are read and written a column at a time."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, overload

import msgspec

from nlpcli.errors import DataError, format_list, truncate_text, warn
from nlpcli.records.json_values import encode_json as encode_json
from nlpcli.records.json_values import get_decoder
from nlpcli.records.kernels import scanning
from nlpcli.records.provenance import RecordEditor
from nlpcli.records.schema import FIELDS, find_field
from nlpcli.records.schema import Label as Label
from nlpcli.records.validation import Mask, Validator, unpack_mask
lazy from nlpcli.records.frames import get_items
lazy from nlpcli.records.paths import get_path

# A value is a Python object, or msgspec.Raw: undecoded JSON, which is written unchanged.
Record = dict[str, Any]
TextField = str | tuple[str, ...]
"""A name or a dotted path, or several of them, whose texts are joined."""

ABSENT = msgspec.UNSET
"""In an output column: the record does not get the field."""
TEXT_SEPARATOR = "\n\n"

_HINTS = {
    "label": "; name it with `label_field`",
    "tags": "; in CoNLL-U, `tagset` selects the column, which must not be all _",
}


class MixedBatch(Exception):
    """The records differ in `field`, so the batch must be partitioned.

    `keys` maps each record's index to its shape. Without them, the batch is bisected.
    """

    def __init__(self, field: str, keys: Mapping[int, Hashable] = {}) -> None:
        super().__init__(field)
        self.keys = keys


class Batch:
    """The records `rows`, which have the same shape. Methods return new batches and never modify this one.

    `prefix` precedes the names of output fields. `origins` maps the records to the input's.
    """

    __slots__ = ("_ignored_fields", "origins", "prefix", "rows", "validator")

    def __init__(self, rows: list[Record], prefix: str = "", origins: list[int] | None = None) -> None:
        self.rows = rows
        self.prefix = prefix
        self.origins = origins
        """For each record, the index of the input record that it came from. None means the identity."""
        self.validator = Validator(rows)
        self._ignored_fields: tuple[str, ...] = ()

    @classmethod
    def of(cls, records: Iterable[str | Mapping[str, Any]]) -> Batch:
        """Return a batch of `records`: dicts, texts, or a data frame. Values may be numpy's."""
        items = enumerate(get_items(records, "records"), 1)
        return cls(
            [{"id": number, "text": item} if isinstance(item, str) else dict(item) for number, item in items]
        )

    def __len__(self) -> int:
        return len(self.rows)

    def records(self) -> list[Record]:
        """Return the records as plain Python values."""
        return _decode_values(self.rows, dict[str, Any], "a field")

    def replace_rows(self, rows: list[Record]) -> Batch:
        """Return a batch of `rows`, which correspond one to one to this batch's records."""
        return self if rows is self.rows else Batch(rows, self.prefix, self.origins)

    def require_uniform[Key: Hashable](self, field: str, keys: Sequence[Key]) -> Key:
        """Return the value that all `keys`, one for each record, have. Else raise MixedBatch for `field`."""
        if keys.count(keys[0]) < len(keys):
            raise MixedBatch(field, dict(zip(self.origins or range(len(keys)), keys, strict=True)))
        return keys[0]

    def _require_all_or_none(self, field: str, mask: Mask) -> bool:
        return bool(mask and self.require_uniform(field, unpack_mask(mask, len(self.rows))))

    def contains_field(self, field: TextField) -> bool:
        """Return whether the records have a value of any type at `field`, or at any of several."""
        if not isinstance(field, str):
            return any(map(self.contains_field, field))
        if "." in field and self.rows:
            return self.require_uniform(field, [get_path(row, field) is not ABSENT for row in self.rows])
        return self._require_all_or_none(field, self.validator.select_present(field))

    def has_field(self, field: TextField) -> bool:
        """Return whether the records have `field`, with the type and shape that the schema gives it."""
        if not isinstance(field, str) or field not in FIELDS:
            return self.contains_field(field)
        if self._require_all_or_none(field, self.validator.select_valid(field, exact=False)):
            return True
        if len(self.rows) == 1 and field in self.rows[0]:
            self._ignored_fields += (field,)
        return False

    def has_own_field(self, field: str) -> bool:
        """Return whether the records have `field`, and it is provably nlpcli's."""
        return self._require_all_or_none(field, self.validator.select_proven(field))

    def get_id_field(self, id_field: str | None = None) -> str | None:
        """Return the field that identifies the records: `id_field`, else `id`, else `_id`, else None."""
        if id_field is not None:
            self.get_raw_values(id_field, "name it with `id_field`")
            return id_field
        return next(filter(self.contains_field, ("id", "_id")), None)

    def get_raw_values(self, field: str, hint: str | None = None) -> list[Any]:
        """Return the undecoded values of `field`, which may be a dotted path. `hint` ends the error if
        missing.
        """
        try:
            return [row[field] for row in self.rows]
        except KeyError:
            values = [get_path(row, field) for row in self.rows]
        row = next((row for row, value in zip(self.rows, values, strict=True) if value is ABSENT), None)
        if row is None:
            return values
        hint = _HINTS.get(field, "") if hint is None else f"; {hint}"
        if "label_field" in hint and _is_possible_table_row(row):
            hint += ', or pass `format="tsv"` or csv'
        raise DataError(
            f'no "{field}" field (has: {format_list(row) or "none"}){self._describe_ignored(field)}{hint}'
        )

    def _describe_ignored(self, missing_field: str) -> str:
        """Describe the wrong type of a field that the command would have read instead of `missing_field`."""
        try:
            for name in self._ignored_fields:
                if missing_field in FIELDS[name].derived_from:
                    self.get_column(name, FIELDS[name].type)
        except DataError as error:
            return f", and {error}"
        return ""

    @overload
    def get_column[Value](
        self, field: str, value_type: type[Value], hint: str | None = None
    ) -> list[Value]: ...
    @overload
    def get_column(self, field: str, value_type: Any, hint: str | None = None) -> list[Any]: ...
    def get_column(self, field: str, value_type: Any, hint: str | None = None) -> list[Any]:
        """Return the values of `field` as `value_type`, such as `list[str]`. `hint` is as for
        `get_raw_values`.
        """
        values = self.get_raw_values(field, hint)
        if value_type is str and set(map(type, values)) == {str}:
            return values
        return _decode_values(values, value_type, f'"{field}"')

    def get_texts(self, field: TextField = "text") -> list[str]:
        """Return the text at `field`. The non-empty texts of several fields are joined by a blank line."""
        if isinstance(field, str):
            return self.get_column(field, str, "name it with `field`")
        records = list(zip(*map(self.get_optional_texts, field), strict=True))
        for index, texts in enumerate(records):
            if texts.count(None) == len(texts):
                self.select_rows([index]).get_texts(field[0])
        for name in field:
            missing_count = sum(get_path(row, name) is ABSENT for row in self.rows if name not in row)
            warn(f'a record has no "{name}" field, so its text is that of the other fields', missing_count)
        return [TEXT_SEPARATOR.join(filter(None, texts)) for texts in records]

    def get_optional_texts(self, field: str) -> list[str | None]:
        """Return the text at `field`, or None where that is null or missing."""
        values = [row[field] if field in row else get_path(row, field) for row in self.rows]
        return _decode_values(
            [None if value is ABSENT else value for value in values], str | None, f'"{field}"'
        )

    def get_labels(self, field: str = "label", hint: str = "name it with `label_field`") -> list[Label]:
        """Return the values of `field` as nonempty labels. `hint` is as for `get_raw_values`."""
        labels = self.get_column(field, Label, hint)
        if "" in labels:
            raise DataError(f'"{field}" is empty; fill it in, or pass `skip_bad`')
        return labels

    def get_token_values(self, field: str, item_type: Any = str, hint: str | None = None) -> list[list[Any]]:
        """Return the lists in `field`, with an `item_type` per token. `hint` is as for `get_raw_values`."""
        values = self.get_column(field, list[item_type], hint)
        if self.has_field("tokens"):
            for items, tokens in zip(values, self.get_column("tokens", list[msgspec.Raw]), strict=True):
                if len(items) != len(tokens):
                    raise DataError(f'"{field}" has {len(items)} items, but "tokens" has {len(tokens)}')
        return values

    def get_uniform_value(self, field: str) -> str | None:
        """Return the string that every record has in `field`, or None if none has the field."""
        if find_field(field) is None:
            return (
                self.require_uniform(field, self.get_column(field, str))
                if self.contains_field(field)
                else None
            )
        if not self._require_all_or_none(field, self.validator.select_valid(field)):
            return None
        return str(self.require_uniform(field, self.validator.get_values(field)))

    def select_rows(self, indices: Iterable[int]) -> Batch:
        """Return the records at `indices`, which may repeat."""
        indices = list(indices)
        origins = indices if self.origins is None else [self.origins[index] for index in indices]
        return Batch([self.rows[index] for index in indices], self.prefix, origins)

    def drop_fields(self, *fields: str) -> Batch:
        """Return the records without `fields`."""
        present = [field for field in fields if scanning.count_rows_with_field(self.rows, field)]
        if not present:
            return self
        rows = [{name: value for name, value in row.items() if name not in present} for row in self.rows]
        return self.replace_rows(rows)

    def set_fields(self, columns: Mapping[str, Sequence[Any]]) -> Batch:
        """Return the records with `columns` under exactly their names, overwriting. Filters call `answer`."""
        return self.replace_rows(self._copy_with_columns(self.rows, columns, "", True))

    def _copy_with_columns(
        self, rows: list[Record], columns: Mapping[str, Sequence[Any]], prefix: str, remove_absent: bool
    ) -> list[Record]:
        prefixed_columns = [(prefix + field, list(values)) for field, values in columns.items()]
        assert all(len(values) == len(rows) for _, values in prefixed_columns)
        return scanning.copy_with_columns(rows, prefixed_columns, ABSENT, remove_absent)

    def answer(self, columns: Mapping[str, Sequence[Any]]) -> Batch:
        """Return the records with a filter's output `columns`, under the batch's prefix.

        A replaced reference moves to `gold_NAME`, and a value that is not provably nlpcli's moves to
        `original_NAME`. What nlpcli derived from a replaced value is dropped.
        """
        editor = RecordEditor(self.validator, self.prefix)
        editor.prepare_columns(columns)
        output = self.replace_rows(self._copy_with_columns(editor.rows, columns, self.prefix, False))
        return output.replace_rows(editor.protect_user_values(output.validator, columns))

    def clear_tokens(self) -> Batch:
        """Return the records without tokens: references move to `gold_*`, and derived fields are dropped."""
        editor = RecordEditor(self.validator, self.prefix)
        editor.clear_tokens()
        return self.replace_rows(editor.rows)


def _is_possible_table_row(row: Record) -> bool:
    """Return whether `row` is a line of plain text that contains a CSV or TSV delimiter."""
    text = row.get("text")
    return row.keys() <= {"id", "file", "text"} and isinstance(text, str) and ("\t" in text or "," in text)


def _decode_values(values: list[Any], value_type: Any, name: str) -> list[Any]:
    try:
        decoded: list[Any] = get_decoder(list[value_type]).decode(encode_json(values))
    except msgspec.ValidationError as error:
        problem, _, path = str(error).replace("`", "").partition(" - at $")
        inner_path = path.partition("]")[2]
        excerpt = f": {truncate_text(encode_json(values[0]).decode())}" if len(values) == 1 else ""
        if excerpt == ": null":
            excerpt = "; fill it in, or pass `skip_bad`"
        raise DataError(f"{name}{inner_path}: {problem[0].lower()}{problem[1:]}{excerpt}") from None
    except msgspec.DecodeError, UnicodeError:
        raise DataError(f"{name} has half of a surrogate pair, which is not a character; remove it") from None
    except RecursionError:
        raise DataError(f"{name} is nested too deeply") from None
    return decoded


def label_to_string(label: Label) -> str:
    """Return `label` as a string, for comparisons and keys. Equal numbers, such as 1.0 and 1, agree."""
    if isinstance(label, float) and label.is_integer():
        return str(int(label))
    return label if isinstance(label, str) else encode_json(label).decode()
