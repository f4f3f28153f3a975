"""Assigns ids to the features of tokens. A feature is four integers: a template and up to three values."""

from typing import Any

import cython
import numpy as np

from nlpcli.numeric.inline.hashing import ALL_BITS, find_slot

# The number of tokens looked up for one template at a time, so that their rows stay in the cache.
BLOCK_SIZE = cython.declare(cython.Py_ssize_t, 256)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _hash_feature(feature: cython.p_int) -> cython.ulonglong:
    components: cython.p_uint = cython.cast(cython.p_uint, feature)
    low: cython.ulonglong = cython.cast(cython.ulonglong, components[0]) << 32 | components[1]
    high: cython.ulonglong = cython.cast(cython.ulonglong, components[3]) << 32 | components[2]
    low *= cython.cast(cython.ulonglong, 0x9E3779B97F4A7C15)
    low = (low ^ low >> 29 ^ high) * cython.cast(cython.ulonglong, 0xD6E8FEB86659FD93)
    low = (low ^ low >> 32) * cython.cast(cython.ulonglong, 0xD6E8FEB86659FD93)
    return low ^ low >> 32


@cython.final
@cython.cclass
class FeatureIndex:
    """A hash table from a feature to its row in `features`.

    The lower half of a feature's hash selects a slot, which holds the upper half and the row plus 1. A lookup
    therefore reads memory once, with a false positive rate of about 2**-32.
    """

    rows: cython.int[:, ::1]
    slots: cython.ulonglong[::1]
    hashes: cython.ulonglong[::1]
    first_contents: cython.ulonglong[::1]
    pending: cython.int[::1]
    mask: cython.ulonglong
    count: cython.int

    def __init__(self, features: Any, indexed_rows: Any) -> None:
        """Only `indexed_rows` can be found. The first of them have the shortest probe sequences."""
        self.rows, self.count = features, len(features)
        self.hashes, self.first_contents = np.empty((2, BLOCK_SIZE), np.uint64)
        self.pending = np.empty(BLOCK_SIZE, np.int32)
        self._rebuild_table(indexed_rows, len(indexed_rows))

    def __reduce__(self) -> tuple[Any, ...]:
        rows = np.asarray(self.slots).astype(np.uint32).astype(np.int64)
        return type(self), (self.features, np.sort(rows[rows > 0]) - 1)

    @property
    def features(self) -> Any:
        """The features, one in each row."""
        return np.asarray(self.rows)[: self.count]

    @cython.cfunc
    def _rebuild_table(self, indexed_rows: cython.const[cython.longlong][::1], capacity: int) -> cython.void:
        size = 1 << (2 * capacity).bit_length()
        self.slots, self.mask = np.zeros(size, np.uint64), size - 1
        index: cython.Py_ssize_t
        for index in range(indexed_rows.shape[0]):
            hashed: cython.ulonglong = _hash_feature(cython.address(self.rows[indexed_rows[index], 0]))
            self.slots[self._find_slot(hashed)] = hashed >> 32 << 32 | indexed_rows[index] + 1

    @cython.cfunc
    def _reserve_capacity(self, extra_count: cython.Py_ssize_t) -> cython.void:
        if self.count + extra_count > self.rows.shape[0]:
            resized = np.zeros((2 * (self.count + extra_count), 4), np.int32)
            resized[: self.count] = self.features
            self.rows = resized
            self._rebuild_table(np.arange(self.count), len(resized))

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _find_slot(self, hashed: cython.ulonglong) -> cython.ulonglong:
        """Return the slot of the feature with the hash `hashed`, or the empty slot where it belongs."""
        return find_slot(cython.address(self.slots[0]), self.mask, hashed & self.mask, hashed, ALL_BITS << 32)

    def find_features(
        self,
        values: cython.const[cython.int][:, ::1],
        positions: cython.const[cython.longlong][::1],
        templates: cython.const[cython.int][:, ::1],
        grow: cython.bint,
    ) -> Any:
        """Return the row of the feature of each of `templates` at each of `positions`, or -1.

        With `grow`, new features are added. `values` has a row for each attribute. A template is its id, then
        three pairs of an attribute and an offset from the position. The caller pads `values` so that every
        offset is in bounds.
        """
        result = np.empty((positions.shape[0], templates.shape[0]), np.int32)
        out: cython.int[:, ::1] = result
        queries: cython.int[:, ::1] = np.empty((BLOCK_SIZE, 4), np.int32)
        rows: cython.int[::1] = np.empty(BLOCK_SIZE, np.int32)
        block: cython.Py_ssize_t
        column: cython.Py_ssize_t
        token: cython.Py_ssize_t
        component: cython.Py_ssize_t
        for block in range((positions.shape[0] + BLOCK_SIZE - 1) // BLOCK_SIZE):
            start: cython.Py_ssize_t = block * BLOCK_SIZE
            count: cython.Py_ssize_t = min(BLOCK_SIZE, positions.shape[0] - start)
            for column in range(templates.shape[0]):
                for token in range(count):
                    queries[token, 0] = templates[column, 0]
                for component in range(1, 4):
                    attribute: cython.int = templates[column, 2 * component - 1]
                    offset: cython.int = templates[column, 2 * component]
                    for token in range(count):
                        queries[token, component] = values[attribute, positions[start + token] + offset]
                if grow:
                    self._reserve_capacity(count)
                self._find_block(queries, count, rows, grow)
                for token in range(count):
                    out[start + token, column] = rows[token]
        return result

    @cython.cfunc
    @cython.exceptval(check=False)
    def _find_block(
        self, queries: cython.int[:, ::1], count: cython.Py_ssize_t, rows: cython.int[::1], grow: cython.bint
    ) -> cython.void:
        """Probe each feature's first slot without branches, to overlap cache misses, then the rest."""
        hashes: cython.p_ulonglong = cython.address(self.hashes[0])
        first_contents: cython.p_ulonglong = cython.address(self.first_contents[0])
        pending: cython.p_int = cython.address(self.pending[0])
        slots: cython.p_ulonglong = cython.address(self.slots[0])
        mask: cython.ulonglong = self.mask
        pending_count: cython.int = 0
        token: cython.Py_ssize_t
        index: cython.Py_ssize_t
        for token in range(count):
            hashes[token] = _hash_feature(cython.address(queries[token, 0]))
        for token in range(count):
            first_contents[token] = slots[hashes[token] & mask]
        for token in range(count):
            is_valid: cython.int = (queries[token, 1] | queries[token, 2] | queries[token, 3]) >= 0
            is_occupied: cython.int = first_contents[token] != 0
            is_found: cython.int = is_occupied & ((first_contents[token] ^ hashes[token]) >> 32 == 0)
            rows[token] = cython.cast(cython.int, first_contents[token]) * is_found - 1
            pending[pending_count] = token
            pending_count += is_valid & (is_occupied | grow) & (1 - is_found)
        for index in range(pending_count):
            token = pending[index]
            slot: cython.ulonglong = self._find_slot(hashes[token])
            if grow and not slots[slot]:
                self._append_feature(cython.address(queries[token, 0]))
                slots[slot] = hashes[token] >> 32 << 32 | self.count
            rows[token] = cython.cast(cython.int, slots[slot]) - 1

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _append_feature(self, feature: cython.p_int) -> cython.void:
        component: cython.Py_ssize_t
        for component in range(4):
            self.rows[self.count, component] = feature[component]
        self.count += 1
