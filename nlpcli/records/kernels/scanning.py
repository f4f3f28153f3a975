"""The loops over a batch's records and over raw input bytes that every filter runs."""

from typing import Any

import cython
from cython.cimports.libc.string import memchr, memcmp

Index = cython.typedef(cython.Py_ssize_t)


def count_rows_with_field(rows: list[dict[str, Any]], field: str) -> int:
    """Return how many of `rows` have the key `field`."""
    count: cython.Py_ssize_t = 0
    row: dict
    for row in rows:
        count += field in row
    return count


def copy_with_columns(
    rows: list[dict[str, Any]],
    columns: list[tuple[str, list[Any]]],
    absent: object,
    remove_absent: cython.bint,
) -> list[dict[str, Any]]:
    """Return copies of `rows` with `columns`. An `absent` value deletes its field if `remove_absent`."""
    copies = []
    index: cython.Py_ssize_t
    values: list
    for index in range(len(rows)):
        row: dict = rows[index].copy()
        for field, values in columns:
            if values[index] is not absent:
                row[field] = values[index]
            elif remove_absent:
                row.pop(field, None)
        copies.append(row)
    return copies


def flag_rows_with_field(rows: list[dict[str, Any]], field: str) -> bytearray:
    """Return 1 for each of `rows` that has the key `field`, and 0 for the others."""
    flags = bytearray(len(rows))
    output: cython.p_char = flags
    index: cython.Py_ssize_t
    for index in range(len(rows)):
        row: dict = rows[index]
        output[index] = field in row
    return flags


def check_first_items(lines: bytes, opener: bytes, item_starts: bytes) -> bool:
    """Return whether each line of JSON in `lines` opens with `opener` and has a first item of the right type.

    That item, or member value, must start with a byte of `item_starts`. An empty container passes.
    """
    cursor: cython.p_const_char = lines
    end: cython.p_const_char = cursor + len(lines)
    starts: cython.p_const_char = item_starts
    bracket: cython.char = opener[0]
    while cursor < end:
        line_end = cython.cast(cython.p_const_char, memchr(cursor, ord("\n"), end - cursor))
        if not line_end or cursor[0] != bracket:
            return False
        cursor += 1
        # In ASCII, each closing bracket is two code points after its opening bracket.
        if cursor[0] != bracket + 2:
            if bracket == ord("{"):
                if cursor[0] != ord('"'):
                    return False
                cursor += 1
                while cursor < line_end and cursor[0] != ord('"'):
                    cursor += 1 + (cursor[0] == ord("\\"))
                cursor += 2
            while cursor < line_end and cursor[0] == ord(" "):
                cursor += 1
            if cursor >= line_end or not memchr(starts, cursor[0], len(item_starts)):
                return False
        cursor = line_end + 1
    return True


def count_lines(data: bytes, marker: bytes = b"") -> tuple[int, int]:
    """Return the number of line feeds in `data` before the first line that starts with `marker`.

    The second result is the offset of that line, or -1. This dominates the main process's work with several
    jobs.
    """
    start: cython.p_const_char = data
    end: cython.p_const_char = start + len(data)
    marker_bytes: cython.p_const_char = marker
    size: cython.Py_ssize_t = len(marker)
    line: cython.p_const_char = start
    count: cython.Py_ssize_t = 0
    while not (
        size and line[0] == marker_bytes[0] and end - line >= size and memcmp(line, marker_bytes, size) == 0
    ):
        line = cython.cast(cython.p_const_char, memchr(line, ord("\n"), end - line))
        if not line:
            return count, -1
        line += 1
        count += 1
    return count, line - start


def exceeds_depth(json: bytes, max_depth: Index) -> bool:
    """Return whether `json` is nested more deeply than `max_depth`, without parsing it."""
    text: cython.p_uchar = json
    size: Index = len(json)
    position: Index
    # Setting this bit converts a square bracket to a brace.
    brace_bit: cython.uchar = 32
    # Few texts have enough brackets to exceed the limit, and this count is vectorized.
    opening_count: cython.int = 0
    for position in range(size):
        opening_count += (text[position] | brace_bit) == ord("{")
    if opening_count <= max_depth:
        return False
    depth: Index = 0
    in_string: cython.bint = False
    position = 0
    while position < size and depth <= max_depth:
        if text[position] == ord('"'):
            in_string = not in_string
        elif in_string:
            position += text[position] == ord("\\")
        else:
            depth += ((text[position] | brace_bit) == ord("{")) - ((text[position] | brace_bit) == ord("}"))
        position += 1
    return depth > max_depth
