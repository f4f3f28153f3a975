"""Formats the rows of a sparse matrix as text, without creating Python objects for terms or numbers.

Row `r` has the entries `offsets[r] : offsets[r + 1]` of `columns` and `values`. Each `_write` function
returns the end of its output.
"""

import cython
from cython.cimports.libc.math import fabs
from cython.cimports.libc.string import memcpy, memmove
from msgspec import Raw

from nlpcli.numeric.inline.decimal_text import write_integer

# Includes a sign, 16 digits, a point, an exponent and the surrounding punctuation.
MAX_NUMBER_LENGTH = cython.declare(cython.Py_ssize_t, 32)
HEX_DIGITS = cython.declare(cython.p_const_char, b"0123456789abcdef")
THREE_DIGITS = cython.declare(cython.char[3001], [*b"".join([b"%03d" % number for number in range(1000)]), 0])
POWERS = cython.declare(cython.double[21], [float(f"1e{power}") for power in range(-6, 15)])


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _write_nine_digits(out: cython.p_char, number: cython.uint) -> cython.p_char:
    # Each copy includes a fourth byte, which the next one overwrites.
    memcpy(out, THREE_DIGITS + 3 * (number // 1_000_000), 4)
    memcpy(out + 3, THREE_DIGITS + 3 * (number // 1000 % 1000), 4)
    memcpy(out + 6, THREE_DIGITS + 3 * (number % 1000), 4)
    return out + 9


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _write_fraction(out: cython.p_char, magnitude: cython.double) -> cython.p_char:
    """Write `magnitude`, which is between 1e-6 and 1e8, to nine significant digits."""
    # Counting the smaller powers has no branch to mispredict.
    decade: cython.int = 0
    power: cython.int
    for power in range(1, 14):
        decade += magnitude >= POWERS[power]
    digits = cython.cast(cython.uint, magnitude * POWERS[20 - decade] + 0.5)
    if digits == 1_000_000_000:
        digits = 100_000_000
        decade += 1
    integer_digits: cython.int = decade - 5
    if integer_digits <= 0:
        memcpy(out, b"0.000000", 8)
        last: cython.p_char = _write_nine_digits(out + 2 - integer_digits, digits) - 1
    else:
        last = _write_nine_digits(out + 1, digits) - 1
        memmove(out, out + 1, integer_digits)
        out[integer_digits] = ord(".")
    while last[0] == ord("0"):
        last -= 1
    return last if last[0] == ord(".") else last + 1


@cython.cfunc
@cython.inline
def _write_number(out: cython.p_char, value: cython.double) -> cython.p_char:
    magnitude: cython.double = fabs(value)
    if value < 0:
        out[0] = ord("-")
        out += 1
    if magnitude < 1e15 and magnitude == cython.cast(cython.longlong, magnitude):
        return write_integer(out, cython.cast(cython.longlong, magnitude))
    if 1e-6 < magnitude < 1e8:
        return _write_fraction(out, magnitude)
    formatted: bytes = format(magnitude, ".9g").encode()
    memcpy(out, cython.cast(cython.p_char, formatted), len(formatted))
    return out + len(formatted)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _try_copy_unescaped(
    out: cython.p_char, term: cython.p_const_uchar, size: cython.Py_ssize_t
) -> cython.bint:
    """Copy `term` in 16-byte blocks, and return whether none of those has a byte that needs escaping."""
    block = cython.declare(cython.uchar[16])
    needs_escape: cython.uchar = 0
    offset: cython.Py_ssize_t = 0
    position: cython.int
    while offset < size:
        memcpy(block, term + offset, 16)
        memcpy(out + offset, block, 16)
        for position in range(16):
            needs_escape |= (
                (block[position] < 0x20) | (block[position] == ord('"')) | (block[position] == ord("\\"))
            )
        offset += 16
    return not needs_escape


@cython.cfunc
@cython.exceptval(check=False)
def _write_escaped(out: cython.p_char, term: cython.p_const_uchar, size: cython.Py_ssize_t) -> cython.p_char:
    """Each byte of `term` needs at most six bytes of `out`."""
    position: cython.Py_ssize_t
    for position in range(size):
        byte: cython.uchar = term[position]
        if byte < 0x20:
            memcpy(out, b"\\u00", 4)
            out[4] = HEX_DIGITS[byte >> 4]
            out[5] = HEX_DIGITS[byte & 15]
            out += 6
            continue
        if byte == ord('"') or byte == ord("\\"):
            out[0] = ord("\\")
            out += 1
        out[0] = byte
        out += 1
    return out


@cython.cfunc
def _close_container(start: cython.p_char, out: cython.p_char, bracket: cython.char) -> object:
    """Return the JSON from `start` to `out`, with its trailing comma replaced by `bracket`."""
    if (out - 1)[0] == ord(","):
        out -= 1
    out[0] = bracket
    return Raw(start[: out + 1 - start])


def format_term_objects(
    text: cython.const[cython.uchar][::1],
    bounds: cython.const[cython.longlong][::1],
    columns: cython.const[cython.int][::1],
    values: cython.const[cython.double][::1],
    offsets: cython.const[cython.longlong][::1],
) -> list[Raw]:
    """Return `{term: value}` for each row of the matrix (`columns`, `values`, `offsets`).

    Term `t` is the UTF-8 in `text[bounds[t] : bounds[t + 1]]`.
    """
    objects = []
    scratch = bytearray(1 << 16)
    text_start: cython.p_const_uchar = cython.address(text[0]) if text.shape[0] else cython.NULL
    row: cython.Py_ssize_t
    entry: cython.Py_ssize_t
    for row in range(offsets.shape[0] - 1):
        capacity: cython.Py_ssize_t = 2
        for entry in range(offsets[row], offsets[row + 1]):
            capacity += 6 * (bounds[columns[entry] + 1] - bounds[columns[entry]]) + MAX_NUMBER_LENGTH
        if capacity > len(scratch):
            scratch = bytearray(capacity)
        start: cython.p_char = scratch
        start[0] = ord("{")
        out: cython.p_char = start + 1
        for entry in range(offsets[row], offsets[row + 1]):
            first: cython.Py_ssize_t = bounds[columns[entry]]
            size: cython.Py_ssize_t = bounds[columns[entry] + 1] - first
            out[0] = ord('"')
            if first + size + 16 <= text.shape[0] and _try_copy_unescaped(out + 1, text_start + first, size):
                out += 1 + size
            else:
                out = _write_escaped(out + 1, text_start + first, size)
            memcpy(out, b'":', 2)
            out = _write_number(out + 2, values[entry])
            out[0] = ord(",")
            out += 1
        objects.append(_close_container(start, out, ord("}")))
    return objects


def format_hit_lists(
    objects: list[bytes],
    columns: cython.const[cython.int][::1],
    scores: cython.const[cython.double][::1],
    offsets: cython.const[cython.longlong][::1],
) -> list[Raw]:
    """Return a list for each row of (`columns`, `scores`, `offsets`): its columns' `objects`, with scores.

    Each of `objects` is a non-empty JSON object, which gains the member "score".
    """
    lists = []
    row: cython.Py_ssize_t
    entry: cython.Py_ssize_t
    for row in range(offsets.shape[0] - 1):
        capacity: cython.Py_ssize_t = 2
        for entry in range(offsets[row], offsets[row + 1]):
            capacity += len(objects[columns[entry]]) + MAX_NUMBER_LENGTH
        scratch = bytearray(capacity)
        start: cython.p_char = scratch
        start[0] = ord("[")
        out: cython.p_char = start + 1
        for entry in range(offsets[row], offsets[row + 1]):
            fields: bytes = objects[columns[entry]]
            memcpy(out, cython.cast(cython.p_char, fields), len(fields))
            out += len(fields) - 1
            memcpy(out, b',"score":', 9)
            out = _write_number(out + 9, scores[entry])
            memcpy(out, b"},", 2)
            out += 2
        lists.append(_close_container(start, out, ord("]")))
    return lists


def format_dense_rows(
    columns: cython.const[cython.int][::1],
    values: cython.const[cython.double][::1],
    offsets: cython.const[cython.longlong][::1],
    width: cython.Py_ssize_t,
) -> list[Raw]:
    """Return a JSON array of `width` numbers for each row of (`columns`, `values`, `offsets`).

    The columns of a row must be ascending.
    """
    arrays = []
    zeros: bytes = b"0," * width
    scratch = bytearray(2 + width * MAX_NUMBER_LENGTH)
    start: cython.p_char = scratch
    start[0] = ord("[")
    row: cython.Py_ssize_t
    entry: cython.Py_ssize_t
    for row in range(offsets.shape[0] - 1):
        out: cython.p_char = start + 1
        next_column: cython.Py_ssize_t = 0
        for entry in range(offsets[row], offsets[row + 1]):
            gap: cython.Py_ssize_t = columns[entry] - next_column
            if gap < 0 or columns[entry] >= width:
                raise ValueError(f"the columns of row {row} must ascend and be below {width}")
            memcpy(out, cython.cast(cython.p_char, zeros), 2 * gap)
            out = _write_number(out + 2 * gap, values[entry])
            out[0] = ord(",")
            out += 1
            next_column += gap + 1
        memcpy(out, cython.cast(cython.p_char, zeros), 2 * (width - next_column))
        arrays.append(_close_container(start, out + 2 * (width - next_column), ord("]")))
    return arrays


def format_coordinate_lines(
    columns: cython.const[cython.int][::1],
    values: cython.const[cython.double][::1],
    offsets: cython.const[cython.longlong][::1],
    row_offset: cython.longlong,
) -> bytes:
    """Return Matrix Market's 1-based `row column value` for each entry of (`columns`, `values`, `offsets`).

    `row_offset` is added to the row indices.
    """
    scratch = bytearray(2 * MAX_NUMBER_LENGTH * columns.shape[0] + 1)
    start: cython.p_char = scratch
    out: cython.p_char = start
    row: cython.Py_ssize_t
    entry: cython.Py_ssize_t
    for row in range(offsets.shape[0] - 1):
        for entry in range(offsets[row], offsets[row + 1]):
            out = write_integer(out, row_offset + row + 1)
            out[0] = ord(" ")
            out = write_integer(out + 1, columns[entry] + 1)
            out[0] = ord(" ")
            out = _write_number(out + 1, values[entry])
            out[0] = ord("\n")
            out += 1
    return start[: out - start]


def format_svmlight_lines(
    columns: cython.const[cython.int][::1],
    values: cython.const[cython.double][::1],
    offsets: cython.const[cython.longlong][::1],
    targets: cython.const[cython.double][::1],
) -> bytes:
    """Return `target column:value ...` for each of `targets` and row of (`columns`, `values`, `offsets`).

    Columns are 1-based.
    """
    scratch = bytearray(MAX_NUMBER_LENGTH * (2 * columns.shape[0] + offsets.shape[0]))
    start: cython.p_char = scratch
    out: cython.p_char = start
    row: cython.Py_ssize_t
    entry: cython.Py_ssize_t
    for row in range(offsets.shape[0] - 1):
        out = _write_number(out, targets[row])
        for entry in range(offsets[row], offsets[row + 1]):
            out[0] = ord(" ")
            out = write_integer(out + 1, columns[entry] + 1)
            out[0] = ord(":")
            out = _write_number(out + 1, values[entry])
        out[0] = ord("\n")
        out += 1
    return start[: out - start]
