# nlpcli: simd
"""The element-wise steps between a transformer's matrix products, each in one in-place pass."""

import cython
from cython.cimports.libc.math import sqrtf


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _compute_normal_cdf(x: cython.float) -> cython.float:
    """A minimax rational approximation, within 1e-8 before rounding. libm's erf is not vectorized."""
    limit: cython.float = 5.5
    half: cython.float = 0.5
    clamped: cython.float = min(max(x, -limit), limit)
    square: cython.float = clamped * clamped
    numerator: cython.float = 2.274932177e-08
    numerator = numerator * square + cython.cast(cython.float, 6.352132472e-06)
    numerator = numerator * square + cython.cast(cython.float, 1.688271758e-04)
    numerator = numerator * square + cython.cast(cython.float, 4.677269803e-03)
    numerator = numerator * square + cython.cast(cython.float, 3.385278933e-02)
    numerator = numerator * square + cython.cast(cython.float, 3.989422346e-01)
    denominator: cython.float = 1.197503738e-06
    denominator = denominator * square + cython.cast(cython.float, 7.364800647e-05)
    denominator = denominator * square + cython.cast(cython.float, 1.884453304e-03)
    denominator = denominator * square + cython.cast(cython.float, 2.864595437e-02)
    denominator = denominator * square + cython.cast(cython.float, 2.515222772e-01)
    denominator = denominator * square + cython.cast(cython.float, 1.0)
    cdf: cython.float = half + clamped * numerator / denominator
    return cdf if x > -limit else cython.cast(cython.float, 0.0)


def apply_biased_gelu(rows: cython.float[:, ::1], bias: cython.const[cython.float][::1]) -> None:
    """Replace `rows` with gelu(`rows` + `bias`)."""
    width: cython.Py_ssize_t = rows.shape[1]
    row: cython.Py_ssize_t
    column: cython.Py_ssize_t
    x: cython.float
    if bias.shape[0] != width:
        raise ValueError(f"bias has {bias.shape[0]} elements, expected {width}")
    with cython.nogil:
        for row in range(rows.shape[0]):
            for column in range(width):
                x = rows[row, column] + bias[column]
                rows[row, column] = x * _compute_normal_cdf(x)


def apply_layer_norm(
    rows: cython.float[:, ::1],
    gain: cython.const[cython.float][::1],
    bias: cython.const[cython.float][::1],
    epsilon: cython.float,
) -> None:
    """Standardize each of `rows`, with `epsilon` added to its variance, then apply `gain` and `bias`."""
    width: cython.Py_ssize_t = rows.shape[1]
    row: cython.Py_ssize_t
    column: cython.Py_ssize_t
    total: cython.double
    mean: cython.float
    centered: cython.float
    scale: cython.float
    if gain.shape[0] != width or bias.shape[0] != width:
        raise ValueError(f"gain and bias have {gain.shape[0]} and {bias.shape[0]} elements, expected {width}")
    with cython.nogil:
        for row in range(rows.shape[0]):
            total = 0.0
            for column in range(width):
                total += rows[row, column]
            mean = total / width
            total = 0.0
            for column in range(width):
                centered = rows[row, column] - mean
                total += centered * centered
            scale = 1.0 / sqrtf(total / width + epsilon)
            for column in range(width):
                rows[row, column] = (rows[row, column] - mean) * scale * gain[column] + bias[column]
