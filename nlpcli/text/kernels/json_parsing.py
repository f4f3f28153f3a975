"""Parses a column of token lists or term counts from JSON, without creating Python objects for the items."""

from array import array
from typing import Any

import cython
from cython.cimports.cpython.conversion import PyOS_string_to_double
from cython.cimports.libc.stdint import int64_t, uint64_t

POWERS_OF_TEN = cython.declare(cython.double[16], [float(10**power) for power in range(16)])


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _skip_separators(cursor: cython.p_char) -> cython.p_char:
    """Skip whitespace, commas and colons."""
    while cursor[0] == ord(",") or cursor[0] == ord(":") or 0 < cursor[0] <= ord(" "):
        cursor += 1
    return cursor


@cython.cfunc
@cython.inline
def _parse_number(start: cython.p_char, value: cython.p_double) -> cython.p_char:
    """Return the end of the number. Up to 15 digits, one division is exact. Python parses the others."""
    cursor: cython.p_char = start
    point: cython.p_char = cython.NULL
    digits: uint64_t = 0
    while ord("0") <= cursor[0] <= ord("9") or cursor[0] == ord("."):
        if cursor[0] == ord("."):
            point = cursor
        else:
            digits = 10 * digits + (cursor[0] - ord("0"))
        cursor += 1
    if cursor == start or cursor - start > 15 or cursor[0] == ord("e") or cursor[0] == ord("E"):
        value[0] = PyOS_string_to_double(start, cython.address(cursor), cython.NULL)
    else:
        value[0] = digits / POWERS_OF_TEN[cursor - point - 1] if point else digits
    return cursor


def parse_term_lists(
    json: bytes, has_numbers: cython.bint, minimum: cython.double, maximum: cython.double
) -> tuple[bytearray, Any, Any, Any] | None:
    """Parse well-formed `json`: a list of lists of strings or, with `has_numbers`, of `{string: number}`.

    Returns the packed strings, still escaped, their offsets, their numbers, and the offsets of the records.
    Returns None for another shape, or for a number outside `minimum` to `maximum`.
    """
    max_count: cython.Py_ssize_t = json.count(b'"') // 2 + 1
    data = bytearray(len(json))
    bounds = array("q", [0]) * (max_count + 1)
    numbers = array("d", [0]) * (max_count * has_numbers)
    offsets = array("q", [0])
    target: cython.p_char = data
    ends: int64_t[::1] = bounds
    values: cython.double[::1] = numbers
    opener: cython.char = ord("{") if has_numbers else ord("[")
    closer: cython.char = ord("}") if has_numbers else ord("]")
    count: cython.Py_ssize_t = 0
    size: cython.Py_ssize_t = 0

    # A bytes object ends in NUL, which JSON cannot hold, so every loop here stops at it.
    cursor: cython.p_char = json
    if cursor[0] != ord("["):
        return None
    cursor = _skip_separators(cursor + 1)
    while cursor[0] == opener:
        cursor = _skip_separators(cursor + 1)
        while cursor[0] == ord('"'):
            cursor += 1
            while cursor[0] != ord('"'):
                if cursor[0] == ord("\\"):
                    target[size] = cursor[0]
                    size += 1
                    cursor += 1
                if not cursor[0]:
                    return None
                target[size] = cursor[0]
                size += 1
                cursor += 1
            cursor = _skip_separators(cursor + 1)
            if has_numbers:
                if not (ord("0") <= cursor[0] <= ord("9") or cursor[0] == ord("-")):
                    return None
                cursor = _skip_separators(_parse_number(cursor, cython.address(values[count])))
                if not minimum <= values[count] <= maximum:
                    return None
            count += 1
            ends[count] = size
        if cursor[0] != closer:
            return None
        offsets.append(count)
        cursor = _skip_separators(cursor + 1)
    if cursor[0] != ord("]"):
        return None
    return data[:size], bounds[: count + 1], numbers[:count], offsets
