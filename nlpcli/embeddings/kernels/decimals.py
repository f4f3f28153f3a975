"""Reads and writes rows of float32 as decimal text."""

import cython
from cython.cimports.libc.math import fabs, frexp, isfinite

from nlpcli.numeric.inline.decimal_text import write_digits

Index = cython.typedef(cython.Py_ssize_t)
Byte = cython.typedef(cython.uchar)

MAX_NUMBER_LENGTH = 17
"""Includes the separator, as in `-0.000123456789,`."""

# POWERS[64 + n] is 10**n.
POWERS = cython.declare(cython.double[129], [float(f"1e{power}") for power in range(-64, 65)])


@cython.cfunc
@cython.exceptval(check=False)
def _write_float(value: cython.float, out: cython.p_char) -> Index:
    """Write the finite `value` to `out` in the fewest digits that round-trip, and return the length."""
    magnitude: cython.double = fabs(value)
    position: Index = 0
    binary_exponent: cython.int = 0
    exponent: cython.int = 0
    digits: cython.int = 1
    mantissa: cython.uint = 0
    if magnitude > 0:
        frexp(magnitude, cython.address(binary_exponent))
        exponent = ((binary_exponent - 1) * 1233) >> 12  # 1233 / 4096 is log10(2)
        exponent += magnitude >= POWERS[65 + exponent]
        for digits in range(6, 10):
            mantissa = cython.cast(cython.uint, magnitude * POWERS[63 + digits - exponent] + 0.5)
            if cython.cast(cython.float, mantissa * POWERS[65 - digits + exponent]) == magnitude:
                break
        if mantissa >= POWERS[64 + digits]:
            mantissa, digits, exponent = 1, 1, exponent + 1
        while mantissa % 10 == 0:
            mantissa //= 10
            digits -= 1
        while digits <= exponent < 8:
            mantissa *= 10
            digits += 1
    if value < 0:
        out[0] = ord("-")
        position = 1
    if -5 < exponent < 0:
        out[position], out[position + 1] = ord("0"), ord(".")
        return write_digits(out + position + 2, mantissa, digits - exponent - 1) - out
    write_digits(out + position + 1, mantissa, digits)
    integer_digits: cython.int = exponent + 1 if 0 <= exponent < digits else 1
    index: Index
    for index in range(position, position + integer_digits):
        out[index] = out[index + 1]
    out[position + integer_digits] = ord(".")
    position += digits + 1
    if integer_digits == digits:
        out[position] = ord("0")
        position += 1
    if integer_digits == exponent + 1:
        return position
    out[position], out[position + 1] = ord("e"), ord("-") if exponent < 0 else ord("+")
    return write_digits(out + position + 2, abs(exponent), 2) - out


def format_rows(
    rows: cython.const[cython.float][:, ::1], opening: Byte, separator: Byte, closing: Byte
) -> list[bytes]:
    """Format each of `rows` between the bytes `opening` and `closing`, with `separator` between numbers.

    Raises ValueError if a number is not finite.
    """
    buffer = bytearray(MAX_NUMBER_LENGTH * rows.shape[1] + 2)
    out: cython.p_char = buffer
    lines = []
    row: Index
    column: Index
    position: Index
    out[0] = opening
    for row in range(rows.shape[0]):
        position = 1
        for column in range(rows.shape[1]):
            if not isfinite(rows[row, column]):
                raise ValueError(f"row {row}, column {column} is not finite")
            if column:
                out[position] = separator
                position += 1
            position += _write_float(rows[row, column], out + position)
        out[position] = closing
        lines.append(out[: position + 1])
    return lines


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_space(byte: Byte) -> cython.bint:
    return byte == 32 or byte == 9 or byte == 13


@cython.cfunc
@cython.exceptval(check=False)
def _parse_float(text: cython.p_const_uchar, size: Index, out: cython.p_float) -> cython.bint:
    """Parse the non-empty `text` into `out`, and return whether it is a number within float32's range."""
    position: Index = text[0] == ord("-") or text[0] == ord("+")
    mantissa: cython.ulonglong = 0
    exponent: Index = 0
    has_digit: cython.bint = False
    is_fraction: cython.bint = False
    while position < size:
        if ord("0") <= text[position] <= ord("9"):
            has_digit = True
            if mantissa >> 59:
                exponent += not is_fraction
            else:
                mantissa = 10 * mantissa + (text[position] - ord("0"))
                exponent -= is_fraction
        elif text[position] == ord(".") and not is_fraction:
            is_fraction = True
        else:
            break
        position += 1
    explicit_exponent: Index = 0
    sign: Index
    if position + 1 < size and (text[position] == ord("e") or text[position] == ord("E")):
        sign = -1 if text[position + 1] == ord("-") else 1
        position += 1 + (position + 2 < size and (sign < 0 or text[position + 1] == ord("+")))
        while position < size and ord("0") <= text[position] <= ord("9"):
            explicit_exponent = min(10 * explicit_exponent + (text[position] - ord("0")), 10_000)
            position += 1
        exponent += sign * explicit_exponent
    value: cython.double = mantissa * POWERS[64 + min(max(exponent, -64), 64)]
    out[0] = -value if text[0] == ord("-") else value
    return has_digit and position == size and isfinite(out[0])


def parse_rows(lines: list[bytes], rows: cython.float[:, ::1]) -> list[bytes]:
    """Fill `rows` from the numbers that end `lines`, up to an invalid line, and return their words."""
    words: list[bytes] = []
    line: bytes
    text: cython.p_const_uchar
    row: Index
    column: Index
    start: Index
    end: Index
    for row in range(min(len(lines), rows.shape[0])):
        line = lines[row]
        text = line
        end = len(line)
        while end and _is_space(text[end - 1]):
            end -= 1
        for column in range(rows.shape[1] - 1, -1, -1):
            start = end
            while start and not _is_space(text[start - 1]):
                start -= 1
            if not start or not _parse_float(text + start, end - start, cython.address(rows[row, column])):
                return words
            end = start
            while end and _is_space(text[end - 1]):
                end -= 1
        words.append(line[:end])
    return words
