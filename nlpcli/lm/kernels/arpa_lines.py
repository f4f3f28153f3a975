"""Parses and formats ARPA n-gram lines: a log10 probability, words and an optional back-off."""

import cython
from cython.cimports.libc.math import fabs, llround
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memcpy

from nlpcli.numeric.inline.decimal_text import parse_double

# The maximum output of `_write_number`, including the adjacent tab or line feed.
MAX_NUMBER_LENGTH = 20


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_blank(character: cython.uchar) -> cython.bint:
    return character == ord(" ") or character == ord("\t") or character == ord("\r")


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _find_field_end(
    data: cython.p_const_uchar, position: cython.Py_ssize_t, size: cython.Py_ssize_t
) -> cython.Py_ssize_t:
    """Tests eight bytes at a time for a byte up to 0x20, which avoids a mispredicted branch."""
    chunk = cython.declare(uint64_t)
    ones: uint64_t = 0x0101010101010101
    while position + 8 <= size:
        memcpy(cython.address(chunk), data + position, 8)
        low: uint64_t = (chunk - ones * 0x21) & ~chunk & ones * 0x80
        if low:
            position += ((low & -low) >> 7) * cython.cast(uint64_t, 0x0001020304050607) >> 56
            break
        position += 8
    while data[position] != ord("\n") and not _is_blank(data[position]):
        position += 1
    return position


@cython.ccall
def parse_lines(
    text: bytes,
    order: cython.int,
    numbers: cython.double[:, ::1],
    words: cython.uchar[::1],
    word_offsets: cython.longlong[::1],
) -> tuple[int, int, int]:
    """Parse each line of `text` into a row of `numbers`, and `order` `words` with `word_offsets`.

    `text` must end with a line feed. Parsing stops at the first non-blank line that is not an n-gram of this
    order. Returns the numbers of n-grams, lines and bytes before it. The buffers need capacity for one more
    n-gram, and `words` for eight more bytes.
    """
    data: cython.p_const_uchar = text
    size: cython.Py_ssize_t = len(text)
    position: cython.Py_ssize_t = 0
    row_count: cython.Py_ssize_t = 0
    line_count: cython.Py_ssize_t = 0
    word_bytes: cython.Py_ssize_t = 0
    word_offsets[0] = 0
    while position < size:
        line_start: cython.Py_ssize_t = position
        field_count: cython.int = 0
        numbers[row_count, 1] = 0
        while True:
            while _is_blank(data[position]):
                position += 1
            if data[position] == ord("\n"):
                break
            start: cython.Py_ssize_t = position
            position = _find_field_end(data, position, size)
            if 1 <= field_count <= order:
                if position - start <= 8 and start + 8 <= size:
                    memcpy(cython.address(words[word_bytes]), data + start, 8)
                else:
                    memcpy(cython.address(words[word_bytes]), data + start, position - start)
                word_bytes += position - start
                word_offsets[row_count * order + field_count] = word_bytes
            else:
                number: cython.double = parse_double(
                    cython.cast(cython.p_const_char, data + start), position - start
                )
                if not number < 1e30 or field_count > order + 1:
                    return row_count, line_count, line_start
                numbers[row_count, min(field_count, 1)] = number
            field_count += 1
        if 0 < field_count <= order:
            return row_count, line_count, line_start
        row_count += field_count > 0
        line_count += 1
        position += 1
    return row_count, line_count, size


@cython.cfunc
@cython.exceptval(check=False)
def _write_number(value: cython.double, out: cython.p_uchar) -> cython.p_uchar:
    """Write `value`, which is below 1e9, to seven decimals without trailing zeros, and return the end."""
    digits = cython.declare(cython.uchar[20])
    scaled: cython.ulonglong = llround(fabs(value) * 1e7)
    if value < 0 and scaled:
        out[0] = ord("-")
        out += 1
    count: cython.int = 0
    while scaled or count < 8:
        digits[count] = ord("0") + scaled % 10
        scaled //= 10
        count += 1
    trailing_zeros: cython.int = 0
    while trailing_zeros < 7 and digits[trailing_zeros] == ord("0"):
        trailing_zeros += 1
    while count > trailing_zeros:
        count -= 1
        if count == 6:
            out[0] = ord(".")
            out += 1
        out[0] = digits[count]
        out += 1
    return out


@cython.ccall
def format_lines(
    ngrams: cython.const[cython.int][:, ::1],
    numbers: cython.const[cython.double][:, ::1],
    words: cython.const[cython.uchar][::1],
    word_offsets: cython.const[cython.longlong][::1],
    buffer: cython.uchar[::1],
) -> cython.Py_ssize_t:
    """Write a line for each of `ngrams` to `buffer`, and return the total length.

    `numbers` has the log probabilities, and optionally a column of back-offs. `word_offsets` delimits the
    UTF-8 `words`.
    """
    row: cython.Py_ssize_t
    column: cython.Py_ssize_t
    out: cython.p_uchar = cython.address(buffer[0])
    for row in range(ngrams.shape[0]):
        out = _write_number(numbers[row, 0], out)
        for column in range(ngrams.shape[1]):
            word: cython.int = ngrams[row, column]
            length: cython.Py_ssize_t = word_offsets[word + 1] - word_offsets[word]
            out[0] = ord(" ") if column else ord("\t")
            memcpy(out + 1, cython.address(words[word_offsets[word]]), length)
            out += 1 + length
        if numbers.shape[1] > 1:
            out[0] = ord("\t")
            out = _write_number(numbers[row, 1], out + 1)
        out[0] = ord("\n")
        out += 1
    return out - cython.address(buffer[0])
