"""Parses the lines of a TREC run: `query Q0 document rank score tag`."""

from typing import Any

import cython
from cython.cimports.cpython.unicode import PyUnicode_DecodeUTF8
from cython.cimports.libc.math import NAN, isnan
from cython.cimports.libc.string import memcmp

from nlpcli.numeric.inline.decimal_text import parse_double


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_space(character: cython.char) -> cython.bint:
    return character == ord(" ") or ord("\t") <= character <= ord("\r")


def parse_run_lines(lines: list[bytes]) -> list[tuple[str, dict[str, Any]]]:
    """Return the query and the document scores of each group of consecutive `lines` with one query.

    A repeated document starts a new group. As in trec_eval, `#` comments and fields after the tag are
    ignored. Any other malformed line raises ValueError.
    """
    groups: list[tuple[str, dict[str, Any]]] = []
    scores: dict[str, Any] = {}
    starts = cython.declare(cython.p_char[7])
    sizes = cython.declare(cython.Py_ssize_t[7])
    query: cython.p_char = cython.NULL
    query_size: cython.Py_ssize_t = -1
    line: bytes
    for line in lines:
        cursor: cython.p_char = line
        end: cython.p_char = cursor + len(line)
        field_count: cython.int = 0
        while field_count < 7:
            while _is_space(cursor[0]):
                cursor += 1
            if cursor == end:
                break
            starts[field_count] = cursor
            while cursor < end and not _is_space(cursor[0]):
                cursor += 1
            sizes[field_count] = cursor - starts[field_count]
            field_count += 1
        if field_count and starts[0][0] == ord("#"):
            continue
        score: cython.double = parse_double(starts[4], sizes[4]) if field_count >= 6 else NAN
        # A space in a document's name also adds a field, and would shift the rank into the score column.
        if isnan(score) or (field_count > 6 and isnan(parse_double(starts[3], sizes[3]))):
            raise ValueError(line)
        document = PyUnicode_DecodeUTF8(starts[2], sizes[2], "strict")
        if sizes[0] != query_size or memcmp(starts[0], query, query_size) or document in scores:
            query, query_size = starts[0], sizes[0]
            scores = {}
            groups.append((PyUnicode_DecodeUTF8(query, query_size, "strict"), scores))
        scores[document] = score
    return groups
