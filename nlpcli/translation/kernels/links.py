"""Symmetrizes the posteriors of the two directions into one set of links for each sentence pair."""

from typing import Any

import cython
import numpy as np

from nlpcli.numeric.inline.decimal_text import write_integer

Index = cython.typedef(cython.Py_ssize_t)
BytePointer = cython.typedef(cython.p_uchar)

FORWARD = cython.declare(cython.uchar, 1)
REVERSE = cython.declare(cython.uchar, 2)
SELECTED = cython.declare(cython.uchar, 4)


def select_links(
    forward: cython.const[cython.float][::1],
    reverse: cython.const[cython.float][::1],
    source_lengths: cython.const[cython.int][::1],
    target_lengths: cython.const[cython.int][::1],
    method: str,
    threshold: cython.float,
) -> Any:
    """Return sorted (pair, source position, target position) rows for the links that `method` selects.

    `forward` and `reverse` hold the posteriors of pairs with `source_lengths` and `target_lengths`. The
    "posterior" method compares their geometric mean with `threshold`.
    """
    cells: cython.uchar[::1] = np.zeros(forward.shape[0] + 1, np.uint8)
    covered: cython.uchar[::1] = np.empty(max(source_lengths) + max(target_lengths) + 1, np.uint8)
    links: cython.int[:, ::1] = np.empty((forward.shape[0] + 1, 3), np.int32)
    by_posterior: cython.bint = method == "posterior"
    should_grow: cython.bint = method == "grow-diag-final-and"
    # Bit n is set if a cell with the flags n is a link.
    accepted: cython.int = {"union": 0b1110, "forward": 0b1010, "reverse": 0b1100}.get(method, 0b1000)
    flags: BytePointer = cython.address(cells[0])
    count: Index = 0
    forward_start: Index = 0
    reverse_start: Index = 0
    pair: Index
    i: Index
    j: Index
    for pair in range(source_lengths.shape[0]):
        source_length: Index = source_lengths[pair]
        target_length: Index = target_lengths[pair]
        if by_posterior:
            for i in range(source_length):
                for j in range(target_length):
                    flags[i * target_length + j] = SELECTED * (
                        forward[forward_start + j * (source_length + 1) + i]
                        * reverse[reverse_start + i * (target_length + 1) + j]
                        > threshold * threshold
                    )
        else:
            for j in range(target_length):
                i = _find_best_position(
                    cython.address(forward[forward_start + j * (source_length + 1)]), source_length
                )
                if i < source_length:
                    flags[i * target_length + j] |= FORWARD
            for i in range(source_length):
                j = _find_best_position(
                    cython.address(reverse[reverse_start + i * (target_length + 1)]), target_length
                )
                if j < target_length:
                    flags[i * target_length + j] |= REVERSE
            for i in range(source_length * target_length):
                flags[i] |= SELECTED * (accepted >> flags[i] & 1)
        if should_grow:
            _grow_diag_final_and(
                flags,
                source_length,
                target_length,
                cython.address(covered[0]),
                cython.address(covered[source_length]),
            )
        for i in range(source_length):
            for j in range(target_length):
                if flags[i * target_length + j] & SELECTED:
                    links[count, 0], links[count, 1], links[count, 2] = pair, i, j
                    count += 1
        flags += source_length * target_length
        forward_start += target_length * (source_length + 1)
        reverse_start += source_length * (target_length + 1)
    return np.array(links[:count])


@cython.cfunc
@cython.exceptval(check=False)
def _find_best_position(row: cython.pointer[cython.const[cython.float]], position_count: Index) -> Index:
    best: Index = position_count
    position: Index
    for position in range(position_count):
        if row[position] > row[best]:
            best = position
    return best


@cython.cfunc
@cython.exceptval(check=False)
def _grow_diag_final_and(
    flags: BytePointer, source_length: Index, target_length: Index, sources: BytePointer, targets: BytePointer
) -> cython.void:
    """Add the links that neighbor a selected one and cover a new token, then any that cover two."""
    i: Index
    j: Index
    for i in range(source_length + target_length):
        sources[i] = 0
    for i in range(source_length):
        for j in range(target_length):
            if flags[i * target_length + j] & SELECTED:
                sources[i] = targets[j] = 1
    has_grown: cython.bint = True
    while has_grown:
        has_grown = False
        for i in range(source_length):
            for j in range(target_length):
                is_candidate: cython.bint = flags[i * target_length + j] and not (sources[i] and targets[j])
                if is_candidate and _has_selected_neighbor(flags, source_length, target_length, i, j):
                    flags[i * target_length + j] |= SELECTED
                    sources[i] = targets[j] = has_grown = 1
    direction: cython.int
    for direction in range(FORWARD, REVERSE + 1):
        for i in range(source_length):
            for j in range(target_length):
                if flags[i * target_length + j] == direction and not sources[i] and not targets[j]:
                    flags[i * target_length + j] |= SELECTED
                    sources[i] = targets[j] = 1


@cython.cfunc
@cython.exceptval(check=False)
def _has_selected_neighbor(
    flags: BytePointer, source_length: Index, target_length: Index, i: Index, j: Index
) -> cython.bint:
    row: Index
    column: Index
    for row in range(max(i - 1, 0), min(i + 2, source_length)):
        for column in range(max(j - 1, 0), min(j + 2, target_length)):
            if flags[row * target_length + column] & SELECTED:
                return True
    return False


def format_links(links: cython.const[cython.int][:, ::1], pair_count: Index) -> list[str]:
    """Format the sorted `links` of each of `pair_count` pairs as `0-0 1-2`."""
    buffer = bytearray(22 * links.shape[0] + 1)
    start: cython.p_char = buffer
    lines = []
    link: Index = 0
    pair: Index
    for pair in range(pair_count):
        out: cython.p_char = start
        while link < links.shape[0] and links[link, 0] == pair:
            out = write_integer(out, links[link, 1])
            out[0] = ord("-")
            out = write_integer(out + 1, links[link, 2])
            out[0] = ord(" ")
            out += 1
            link += 1
        lines.append(start[: max(out - start - 1, 0)].decode("ascii"))
    return lines
