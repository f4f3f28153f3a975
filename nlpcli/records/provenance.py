"""Moves or drops the values that a command replaces or makes stale. The user's are never deleted."""

from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from itertools import repeat
from operator import is_, or_
from typing import Any

import msgspec

from nlpcli.errors import warn
from nlpcli.records.json_values import decode_or_unset, encode_json
from nlpcli.records.schema import FIELDS, GOLD_PREFIX, ORIGINAL_PREFIX, Field, find_field
from nlpcli.records.validation import Mask, Validator, make_mask

_Columns = Mapping[str, Sequence[Any]]


def are_equal(first: Any, second: Any) -> bool:
    """Return whether `first` and `second`, decoded or not, are the same JSON value."""
    if first is msgspec.UNSET or second is msgspec.UNSET:
        return False
    if encode_json(first) == encode_json(second):
        return True
    # Encoding again removes differences in spacing and escapes, yet keeps `true` and `1` distinct.
    first, second = decode_or_unset(first), decode_or_unset(second)
    return first is not msgspec.UNSET and first == second and encode_json(first) == encode_json(second)


class RecordEditor:
    """Removes and moves values in `rows`, a copy on write of the records of `validator`.

    Every decision is based on the records as they were. `prefix` precedes the names of output fields.
    """

    def __init__(self, validator: Validator, prefix: str = "") -> None:
        self.rows = validator.rows
        self._before = validator
        self._prefix = prefix
        self._names = validator.names

    def _get_writable_rows(self) -> list[dict[str, Any]]:
        if self.rows is self._before.rows:
            self.rows = list(map(dict.copy, self.rows))
        return self.rows

    def _get_present_fields(self) -> list[Field]:
        return [field for field in FIELDS.values() if self._prefix + field.name in self._names]

    def remove_field(self, name: str, mask: Mask) -> None:
        """Delete `name` from the records in `mask`."""
        if mask:
            rows = self._get_writable_rows()
            for index in self._before.iterate_indices(mask):
                rows[index].pop(name, None)

    def move_to_original(self, name: str, mask: Mask) -> None:
        """Rename `name` to `original_NAME` in `mask`, repeating the prefix while that name is taken."""
        if not mask:
            return
        rows = self._get_writable_rows()
        moved = [rows[index] for index in self._before.iterate_indices(mask) if name in rows[index]]
        for row in moved:
            value, target = row.pop(name), ORIGINAL_PREFIX + name
            while target in row and not are_equal(row[target], value):
                target = ORIGINAL_PREFIX + target
            row.setdefault(target, value)
        warn(f'the input\'s "{name}" was moved to "{ORIGINAL_PREFIX}{name}"', len(moved))

    def move_to_gold(self, name: str, mask: Mask) -> Mask:
        """Rename `name` to `gold_NAME` in `mask`. Return the records where another value has that name."""
        if not mask:
            return 0
        rows, target = self._get_writable_rows(), GOLD_PREFIX + name
        conflicts = [False] * len(rows)
        for index in self._before.iterate_indices(mask):
            row = rows[index]
            if target in row and not are_equal(row[target], row[name]):
                conflicts[index] = True
            else:
                row.setdefault(target, row.pop(name))
        return make_mask(conflicts)

    def _keep_references(self, field: Field, mask: Mask) -> Mask:
        """Move the references in `mask` to `gold_NAME`, and return the remaining records."""
        if not field.is_reference or self._prefix:
            return mask
        references = mask & self._before.select_valid(field.name)
        if field.signature is not None:
            references &= ~self._before.select_evidence(field.name)
        return mask & ~references | self.move_to_gold(field.name, references)

    def prepare_columns(self, columns: _Columns) -> None:
        """Preserve the values that writing `columns` replaces, and drop those that it makes stale."""
        for name in columns:
            if self._prefix + name in self._names:
                self._prepare_column(name, columns)
        self.invalidate_fields(columns, columns)

    def _prepare_column(self, name: str, columns: _Columns) -> None:
        before, key = self._before, self._prefix + name
        field = FIELDS.get(name) or Field(name, Any, "")
        remaining = self._keep_references(field, before.select_present(key))
        proven = remaining & before.select_proven(key)
        is_absent = make_mask(map(is_, columns[name], repeat(msgspec.UNSET)))
        self.remove_field(key, proven & is_absent)
        replacements = [columns[other] for other in (name, field.copied_to) if other and other in columns]
        is_saved = self._select_equal(key, remaining & ~proven, replacements)
        # Where nothing is written, an ill-typed value stays. A valid one would look like output.
        self.move_to_original(key, remaining & ~proven & ~is_saved & (~is_absent | before.select_valid(key)))

    def _select_equal(self, name: str, mask: Mask, columns: list[Sequence[Any]]) -> Mask:
        flags = [False] * len(self.rows)
        for index in self._before.iterate_indices(mask):
            flags[index] = any(are_equal(self._before.rows[index][name], values[index]) for values in columns)
        return make_mask(flags)

    def invalidate_fields(self, replaced: Collection[str], columns: _Columns) -> None:
        """Clear the fields that derive from those in `replaced`, except those that are in `columns`."""
        before = self._before
        for field in self._get_present_fields():
            sources = [name for name in field.derived_from if name in replaced]
            if not sources or field.name in columns:
                continue
            name = self._prefix + field.name
            # A value that is not provably nlpcli's cannot derive from a field that the record lacks.
            stale = reduce(or_, (before.select_valid(self._prefix + source) for source in sources))
            stale |= before.select_evidence(name)
            if stale and {"tokens", "prep"}.issuperset(sources):
                stale &= ~self._select_unchanged(columns, "tokens" in sources)
            if stale:
                self.clear_field(field, stale & before.select_valid(name))

    def _select_unchanged(self, columns: _Columns, with_tokens: bool) -> Mask:
        """Return the records that already have the `prep` in `columns`, and if `with_tokens` the tokens."""
        signature_field, tokens = self._prefix + "prep", self._prefix + "tokens"
        if "prep" not in columns or signature_field not in self._names:
            return 0
        mask = make_mask(
            map(str.__eq__, columns["prep"], map(str, self._before.get_values(signature_field)), strict=True)
        )
        if with_tokens:
            mask = self._select_equal(tokens, mask & self._before.select_proven(tokens), [columns["tokens"]])
        return mask

    def clear_field(self, field: Field, mask: Mask) -> None:
        """Clear the stale, valid values of `field` in `mask`, unless they may be the user's metadata."""
        name = self._prefix + field.name
        remaining = self._keep_references(field, mask)
        proven = remaining & self._before.select_proven(name)
        self.remove_field(name, proven)
        is_unprovable = not field.companions and field.signature is None
        if field.scope == "token" or field.is_reference or is_unprovable:
            self.move_to_original(name, remaining & ~proven)

    def clear_tokens(self) -> None:
        """Clear `tokens` and everything that derives from them."""
        self.clear_field(FIELDS["tokens"], self._before.select_valid(self._prefix + "tokens"))
        self.invalidate_fields(["tokens"], {})

    def clear_document_fields(self) -> None:
        """Clear the document-scoped fields that derive from the text, under any prefix, before a split."""
        for name in sorted(self._names):
            prefix, field = find_field(name) or ("", None)
            if field and field.scope == "document" and "text" in field.derived_from:
                if not prefix:
                    self.clear_field(field, self._before.select_valid(name))
                elif not prefix.startswith((GOLD_PREFIX, ORIGINAL_PREFIX)):
                    self.remove_field(name, self._before.select_proven(name))

    def protect_user_values(self, after: Validator, written: Collection[str]) -> list[dict[str, Any]]:
        """Return the records of `after`, which have the new fields `written`, with the user's values intact.

        A value that the new fields would make look like nlpcli's, and so get deleted later, is moved.
        """
        self.rows = after.rows
        for field in self._get_present_fields():
            evidence = {name for group in field.companions for name in group}
            evidence.update(["prep"] if field.signature is not None else [])
            if field.name in written or evidence.isdisjoint(written):
                continue
            name = self._prefix + field.name
            if unproven := self._before.select_present(name) & ~self._before.select_evidence(name):
                mask = unproven & after.select_proven(name)
                self.rows = list(map(dict.copy, self.rows)) if mask else self.rows
                self.move_to_original(name, mask)
        return self.rows
