"""Checks which records' values have their field's type and shape, and which are provably nlpcli's."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, reduce
from itertools import compress
from operator import and_, itemgetter
from typing import Any

import msgspec

from nlpcli.records.json_values import decode_or_unset, encode_lines
from nlpcli.records.kernels import scanning
from nlpcli.records.schema import Field, find_field
lazy from nlpcli.registry import HUB_ALIASES

Mask = int
"""A set of records, with one byte for each, so that set operations on a batch are single operations."""


_NUMBER_STARTS = b"-0123456789"
# Commands parse these types themselves, and a second full pass would slow every pipeline.
_FIRST_BYTES = {
    list[str]: (b"[", b'"'),
    list[float]: (b"[", _NUMBER_STARTS),
    dict[str, float]: (b"{", _NUMBER_STARTS),
}
_SIGNATURE = r"(given|penn|unicode|whitespace|char|[^+]+@[0-9a-f]{8})(\+.*)?|[\w./-]+\+(.*\+)?bow(\+.*)?"
_HUB_NAME = r"\w[\w.-]+/\w[\w.-]+"


def make_mask(flags: Iterable[int]) -> Mask:
    """Return the mask of the records whose item in `flags` is true."""
    return int.from_bytes(bytes(flags), "little")


def unpack_mask(mask: Mask, count: int) -> bytes:
    """Return 1 or 0 for each of the `count` records of `mask`."""
    return mask.to_bytes(count, "little")


class Validator:
    """Masks over `rows`, which must not change, since results are cached."""

    def __init__(self, rows: list[dict[str, Any]]) -> None:
        self.rows = rows
        self._values: dict[str, list[Any]] = {}
        self._masks: dict[tuple[str, bool], Mask] = {}

    @cached_property
    def names(self) -> set[str]:
        """The keys of all the records."""
        return set().union(*self.rows)

    def iterate_indices(self, mask: Mask) -> Iterator[int]:
        """Yield the index of each record in `mask`."""
        return compress(range(len(self.rows)), unpack_mask(mask, len(self.rows)))

    def select_present(self, name: str) -> Mask:
        """Return the records that have the key `name`."""
        return int.from_bytes(scanning.flag_rows_with_field(self.rows, name), "little")

    def get_values(self, name: str) -> list[Any]:
        """Return the decoded values of the schema's field `name`; `msgspec.UNSET` if absent or ill-typed."""
        if name not in self._values:
            self._values[name] = self._decode_values(name, _get_field(name)[1].type)
        return self._values[name]

    def _decode_values(self, name: str, json_type: Any) -> list[Any]:
        with suppress(KeyError):
            values = list(map(itemgetter(name), self.rows))
            # A signature is usually the same in every record.
            if json_type is str and values and values.count(values[0]) == len(values):
                return [decode_or_unset(values[0], str)] * len(values)
            if isinstance(decoded := decode_or_unset(values, list[json_type]), list):
                return decoded
        return [decode_or_unset(row[name], json_type) if name in row else msgspec.UNSET for row in self.rows]

    def select_valid(self, name: str, exact: bool = True) -> Mask:
        """Return the records whose `name` has its field's type and shape. Without a row, any value has.

        Unless `exact`, the first item of a large array or object stands for the rest. A caller that then
        parses the value raises DataError, and the runner retries the record alone, which is always exact.
        """
        if (name, exact) not in self._masks:
            self._masks[name, exact] = self._validate_field(name, exact)
        return self._masks[name, exact]

    def _validate_field(self, name: str, exact: bool) -> Mask:
        present = self.select_present(name)
        if not present or not (match := find_field(name)) or match[1].is_input:
            return present
        prefix, field = match
        if field.type in _FIRST_BYTES and not field.needs_tokens:
            if not exact and present.bit_count() == len(self.rows) > 1:
                lines = encode_lines(list(map(itemgetter(name), self.rows)))
                if scanning.check_first_items(lines, *_FIRST_BYTES[field.type]):
                    return present
        elif not exact:
            return self.select_valid(name)
        if field.name == "prep":
            return self._select_signatures(prefix)
        if not field.needs_tokens:
            return make_mask(value is not msgspec.UNSET for value in self.get_values(name))
        return make_mask(tokens is not None for tokens in self.find_token_fields(name))

    def find_token_fields(self, name: str) -> list[str | None]:
        """For each record, return the name of the token list that `name` fits, if any.

        `gold_tags` fits `gold_tokens`, else `tokens`; other prefixes are treated alike.
        """
        prefix, field = _get_field(name)
        values = self.get_values(name)
        names: list[str | None] = [None] * len(values)
        for tokens_name in dict.fromkeys(["tokens", prefix + "tokens"]):
            for index, tokens in enumerate(self.get_values(tokens_name)):
                value = values[index]
                if value is msgspec.UNSET or tokens is msgspec.UNSET:
                    continue
                if _fits_token_count(field, value, len(tokens)):
                    names[index] = tokens_name
        return names

    def _select_values(self, name: str, selected: set[str]) -> Mask:
        values = self.get_values(name)
        if selected.issuperset(values):
            return make_mask(b"\1" * len(values))
        return make_mask(map(selected.__contains__, values))

    def _get_distinct_strings(self, name: str) -> set[str]:
        return set(self.get_values(name)) - {msgspec.UNSET}

    def _select_signatures(self, prefix: str) -> Mask:
        name = prefix + "prep"
        distinct = self._get_distinct_strings(name)
        signatures = {value for value in distinct if re.fullmatch(_SIGNATURE, value)}
        if signatures == distinct:
            return self._select_values(name, signatures)
        # The name of a subword tokenizer could be the user's own text, unless it accompanies tokens.
        names = {
            value for value in distinct - signatures if value in HUB_ALIASES or re.fullmatch(_HUB_NAME, value)
        }
        with_tokens = self._select_values(name, names) & self.select_present(prefix + "tokens")
        return self._select_values(name, signatures) | with_tokens

    def select_evidence(self, name: str) -> Mask:
        """Return the records whose other fields show that nlpcli wrote `name`, if that is valid."""
        if not (match := find_field(name)):
            return 0
        prefix, field = match
        mask = 0
        for group in field.companions:
            names = [prefix + companion for companion in group if companion != field.name]
            if reduce(and_, map(self.select_present, names)):
                mask |= reduce(and_, map(self.select_valid, names))
        if mask and field.keys_from:
            pairs = zip(self.get_values(name), self.get_values(prefix + field.keys_from), strict=True)
            mask &= make_mask(
                not isinstance(value, dict) or (isinstance(other, dict) and value.keys() == other.keys())
                for value, other in pairs
            )
        if field.signature is not None and (signed := self.select_valid(signature_field := prefix + "prep")):
            matches = {
                value
                for value in self._get_distinct_strings(signature_field)
                if re.match(field.signature, value)
            }
            mask |= signed & self._select_values(signature_field, matches)
        return mask

    def select_proven(self, name: str) -> Mask:
        """Return the records whose `name` is provably nlpcli's."""
        evidence = self.select_evidence(name)
        return evidence and evidence & self.select_valid(name)


def _fits_token_count(field: Field, items: list[Any], token_count: int) -> bool:
    if field.scope == "token":
        return len(items) == token_count
    return all(item < token_count for item in items if isinstance(item, int))


def _get_field(name: str) -> tuple[str, Field]:
    match = find_field(name)
    assert match, f"the schema has no row for {name}"
    return match
