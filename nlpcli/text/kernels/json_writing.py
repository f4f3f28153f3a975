# cython: infer_types=True
"""Writes a JSON list for each record, without creating Python objects for tokens.

Record r has the entries `offsets[r] : offsets[r + 1]`.
"""

from array import array
from collections.abc import Iterable
from itertools import accumulate

import cython
from cython.cimports.cpython import array as arrays
from cython.cimports.cpython.unicode import PyUnicode_DATA, PyUnicode_KIND, PyUnicode_READ
from cython.cimports.libc.stdlib import free, realloc
from cython.cimports.libc.string import memcpy
from msgspec import Raw
from msgspec.json import encode

from nlpcli.numeric.inline.decimal_text import write_integer

Int32View = cython.typedef(cython.const[cython.int][::1])
Offsets = cython.typedef(cython.const[cython.longlong][::1])

# A copy of this many bytes, which exceeds most items, is one instruction.
COPY_SIZE = cython.declare(cython.const[cython.int], 16)
# The JSON encoding of each ASCII character, in up to six bytes.
_QUOTED = [encode(chr(code)) for code in range(128)]
ESCAPES = cython.declare(list, [quoted[1 : len(quoted) - 1] for quoted in _QUOTED])


@cython.final
@cython.cclass
class _ListWriter:
    """Builds one list at a time. Each item is written with a trailing comma."""

    buffer: cython.p_char
    size: cython.Py_ssize_t
    results: list

    def __cinit__(self) -> None:
        self.results = []

    def __dealloc__(self) -> None:
        free(self.buffer)

    @cython.cfunc
    def begin_list(self, capacity: cython.Py_ssize_t) -> cython.p_char:
        if capacity + 2 > self.size:
            resized = cython.cast(cython.p_char, realloc(self.buffer, capacity + 2))
            if not resized:
                raise MemoryError
            self.buffer, self.size = resized, capacity + 2
        self.buffer[0] = ord("[")
        return self.buffer + 1

    @cython.cfunc
    def end_list(self, out: cython.p_char) -> cython.int:
        length: cython.Py_ssize_t = max(out - self.buffer, 2)
        self.buffer[length - 1] = ord("]")
        self.results.append(Raw(self.buffer[:length]))
        return 0


@cython.cfunc
@cython.inline
def _write_bytes(out: cython.p_char, item: bytes) -> cython.p_char:
    memcpy(out, cython.cast(cython.p_char, item), len(item))
    return out + len(item)


@cython.cfunc
@cython.inline
def _write_character(out: cython.p_char, char: cython.uint) -> cython.p_char:
    if char < 0x80:
        if char < 0x20 or char == ord('"') or char == ord("\\"):
            return _write_bytes(out, ESCAPES[char])
        out[0] = char
        return out + 1
    length: cython.int = 2 if char < 0x800 else 3 if char < 0x10000 else 4
    for position in range(length - 1, 0, -1):
        out[position] = 0x80 | char & 0x3F
        char >>= 6
    out[0] = 0xF00 >> length | char
    return out + length


def format_substrings(texts: list, bounds: Int32View, offsets: Offsets) -> list:
    """Return a list for each of `texts`, of its substrings at the disjoint spans (`bounds`, `offsets`)."""
    writer: _ListWriter = _ListWriter()
    text: str
    record: cython.Py_ssize_t
    for record, text in enumerate(texts):
        kind: cython.int = PyUnicode_KIND(text)
        data: cython.p_void = PyUnicode_DATA(text)
        out = writer.begin_list(9 * len(text))
        for entry in range(offsets[record], offsets[record + 1]):
            out[0] = ord('"')
            out += 1
            for position in range(bounds[2 * entry], bounds[2 * entry + 1]):
                out = _write_character(out, PyUnicode_READ(kind, data, position))
            memcpy(out, b'",', 2)
            out += 2
        writer.end_list(out)
    return writer.results


@cython.final
@cython.cclass
class JsonVocabulary:
    """The packed JSON of each of `values`, with a trailing comma. A value of None is omitted from lists."""

    packed: bytes
    starts: cython.longlong[::1]

    def __init__(self, values: Iterable) -> None:
        encoded = [b"" if value is None else encode(value) + b"," for value in values]
        self.starts = array("q", accumulate(map(len, encoded), initial=0))
        self.packed = b"".join(encoded) + bytes(COPY_SIZE)

    def format_lists(self, ids: Int32View, offsets: Offsets) -> list:
        """Return a list of the values of `ids` for each record that `offsets` delimits."""
        writer: _ListWriter = _ListWriter()
        packed: cython.p_const_char = self.packed
        starts: cython.longlong[::1] = self.starts
        for record in range(offsets.shape[0] - 1):
            capacity: cython.Py_ssize_t = COPY_SIZE
            for entry in range(offsets[record], offsets[record + 1]):
                if not 0 <= ids[entry] < starts.shape[0] - 1:
                    raise IndexError(f"id {ids[entry]} is outside the vocabulary")
                capacity += starts[ids[entry] + 1] - starts[ids[entry]]
            out = writer.begin_list(capacity)
            for entry in range(offsets[record], offsets[record + 1]):
                start = starts[ids[entry]]
                length = starts[ids[entry] + 1] - start
                if length <= COPY_SIZE:
                    memcpy(out, packed + start, COPY_SIZE)
                else:
                    memcpy(out, packed + start, length)
                out += length
            writer.end_list(out)
        return writer.results


def format_spans(bounds: Int32View, offsets: Offsets, ids: Int32View = None, is_kept: bytes = b"") -> list:
    """Return `[start, end]` lists for the spans (`bounds`, `offsets`); with `ids`, if `is_kept[id]`."""
    writer: _ListWriter = _ListWriter()
    for record in range(offsets.shape[0] - 1):
        out = writer.begin_list(24 * (offsets[record + 1] - offsets[record]))
        for entry in range(offsets[record], offsets[record + 1]):
            if ids is None or is_kept[ids[entry]]:
                out[0] = ord("[")
                out = write_integer(out + 1, bounds[2 * entry])
                out[0] = ord(",")
                out = write_integer(out + 1, bounds[2 * entry + 1])
                memcpy(out, b"],", 2)
                out += 2
        writer.end_list(out)
    return writer.results


def flatten_lists(rows: Iterable) -> tuple:
    """Concatenate `rows` of integers, and return them with their offsets. An iterator keeps rows in cache."""
    flat: arrays.array = array("i")
    offsets = array("q", [0])
    size: cython.Py_ssize_t = 0
    row: list
    for row in rows:
        arrays.resize_smart(flat, size + len(row))
        for value in row:
            flat.data.as_ints[size] = value
            size += 1
        offsets.append(size)
    return flat, offsets
