"""Conversions between numbers and ASCII decimals."""

import cython
from cython.cimports.libc.math import NAN
from cython.cimports.libc.stdlib import strtod


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def write_digits(out: cython.p_char, number: cython.size_t, count: cython.int) -> cython.p_char:
    """Write `number` to `out`, zero-padded to `count` digits, and return the end."""
    position: cython.int
    for position in range(count - 1, -1, -1):
        out[position] = ord("0") + number % 10
        number //= 10
    return out + count


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def write_integer(out: cython.p_char, number: cython.size_t) -> cython.p_char:
    """Write `number`, which is below 1e19, to `out`, and return the end."""
    count: cython.int = 1
    limit: cython.size_t = 10
    while number >= limit:
        count += 1
        limit *= 10
    return write_digits(out, number, count)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def parse_double(field: cython.p_const_char, length: cython.Py_ssize_t) -> cython.double:
    """Return the number in the `length` bytes at `field`, or NaN. A non-numeric byte must follow them."""
    index: cython.Py_ssize_t
    is_negative: cython.bint = field[0] == ord("-")
    digits: cython.longlong = 0
    divisor: cython.longlong = 0
    # Up to 15 digits, one division is correctly rounded, and much faster than strtod.
    if is_negative + 1 < length < 16:
        for index in range(is_negative, length):
            if ord("0") <= field[index] <= ord("9"):
                digits = 10 * digits + field[index] - ord("0")
                divisor *= 10
            elif field[index] == ord(".") and not divisor:
                divisor = 1
            else:
                break
        else:
            return (-1.0 if is_negative else 1.0) * digits / max(divisor, 1)
    end: cython.p_char = cython.NULL
    value: cython.double = strtod(field, cython.address(end))
    return value if end == field + length else NAN
