"""String tables: many strings in flat buffers, which need no Python objects and can be memory-mapped."""

from array import array
from collections.abc import Iterable, Iterator
from typing import Any, cast

from nlpcli.errors import ModelError
from nlpcli.numeric.kernels import strings as kernel

Buffer = Any
"""An array, a bytearray or a numpy array. `numpy.asarray` views any of them without a copy."""


def _compute_slot_count(string_count: int) -> int:
    return 1 << (string_count + string_count // 2 + 1).bit_length()


def _allocate_slots(string_count: int) -> array[int]:
    return array("I", [0]) * _compute_slot_count(string_count)


class StringTable:
    """An immutable list of strings: UTF-8 `data`, int64 `offsets`, and hash table `slots`, built on demand.

    If `file` names the model file that the buffers come from, they are validated before use.
    """

    def __init__(self, data: Buffer, offsets: Buffer, slots: Buffer = None, file: str | None = None) -> None:
        self.data = data
        self.offsets = offsets
        self.slots = slots
        self._file = file

    @classmethod
    def from_strings(cls, strings: Iterable[str] | StringTable) -> StringTable:
        """Pack `strings` into a table. A table is returned unchanged."""
        if isinstance(strings, StringTable):
            return strings
        return cls(*kernel.pack_strings(strings if type(strings) is list else list(strings)))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> str:
        return self.take([index]).tolist()[0]

    def __iter__(self) -> Iterator[str]:
        return iter(self.tolist())

    def __contains__(self, string: str) -> bool:
        return self.find_ids([string])[0] >= 0

    def tolist(self) -> list[str]:
        """Decode all the strings."""
        try:
            return kernel.unpack_strings(*self.get_validated_buffers())
        except UnicodeDecodeError:
            raise self._create_corruption_error("invalid UTF-8") from None

    def take(self, indices: Buffer) -> StringTable:
        """Return a table of the strings at `indices`, a list or a numpy array."""
        int64_indices = indices.astype("q", order="C") if hasattr(indices, "astype") else array("q", indices)
        try:
            return StringTable(*kernel.take_strings(self.data, self.offsets, int64_indices), file=self._file)
        except ValueError:
            raise self._create_corruption_error("invalid offsets") from None

    def get_validated_buffers(self) -> tuple[Buffer, Buffer]:
        """Return the data and the offsets, which a kernel can then read without bounds checks."""
        if self._file and not kernel.has_valid_offsets(self.data, self.offsets):
            raise self._create_corruption_error("invalid offsets")
        return self.data, self.offsets

    def build_hash_table(self) -> StringTable:
        """Build the hash table, so that a model can store it or forked workers share it, and return self."""
        if self.slots is None:
            slots = _allocate_slots(len(self))
            kernel.insert_strings(*self.get_validated_buffers(), slots)
            self.slots = slots
        return self

    def find_ids(self, strings: Iterable[str] | StringTable) -> array[int]:
        """Return the int32 index of each of `strings`, or -1 if it is absent."""
        slots = self.build_hash_table().slots
        queries = StringTable.from_strings(strings).get_validated_buffers()
        ids, _ = kernel.find_strings(self.data, self.offsets, slots, len(self), *queries, False)
        return cast("array[int]", ids)

    def has_unique_strings(self) -> bool:
        """Return whether no string occurs twice."""
        return len(StringInterner.from_table(self)) == len(self)

    def argsort(self) -> array[int]:
        """Return the int32 indices that sort the strings in code point order."""
        return cast("array[int]", kernel.argsort_strings(*self.get_validated_buffers()))

    @property
    def nbytes(self) -> int:
        """The size of the data and the offsets."""
        return len(self.data) + 8 * len(self.offsets)

    def _create_corruption_error(self, cause: str) -> ModelError:
        return ModelError(f"{self._file}: corrupt model: a string table has {cause}")


class StringInterner:
    """Assigns consecutive ids to strings, in order of first occurrence."""

    def __init__(self) -> None:
        self._data = bytearray()
        self._offsets = array("q", [0])
        self._slots = _allocate_slots(0)

    @classmethod
    def from_table(cls, table: StringTable) -> StringInterner:
        """Return an interner that contains the strings of `table`."""
        interner = cls()
        interner.add_strings(table)
        return interner

    def __len__(self) -> int:
        return len(self._offsets) - 1

    @property
    def nbytes(self) -> int:
        """The size of the data, the offsets and the hash table."""
        return len(self._data) + 8 * len(self._offsets) + 4 * len(self._slots)

    def add_strings(self, strings: Iterable[str] | StringTable) -> array[int]:
        """Return the int32 id of each of `strings`, adding those that are new."""
        data, offsets = StringTable.from_strings(strings).get_validated_buffers()
        count, query_count = len(self), len(offsets) - 1
        if 3 * (count + query_count) >= 2 * len(self._slots):
            self._slots = _allocate_slots(count + query_count)
            kernel.insert_strings(self._data, self._offsets, self._slots)
        self._data += bytes(len(data))
        self._offsets.frombytes(bytes(8 * query_count))
        ids, count = kernel.find_strings(self._data, self._offsets, self._slots, count, data, offsets, True)
        del self._offsets[count + 1 :]
        del self._data[self._offsets[count] :]
        return cast("array[int]", ids)

    def to_table(self) -> StringTable:
        """Return the strings with a hash table. They share the interner's buffers, so add no more."""
        # The size of a larger table depends on the input's batching, which must not affect a model's bytes.
        is_minimal = len(self._slots) == _compute_slot_count(len(self))
        return StringTable(self._data, self._offsets, self._slots if is_minimal else None).build_hash_table()
