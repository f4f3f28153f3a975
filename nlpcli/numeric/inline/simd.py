"""Support for loops over rows that are padded to a multiple of 8 floats."""

import cython


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def assume_padded(width: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """Return `width`, a multiple of 8, in a form that lets the compiler omit the scalar remainder loop."""
    return (width >> 3) << 3
