"""The kernels' random number generator: a 64-bit linear congruential state, and its output functions.

The constants determine seeded results, so they must not change.
"""

import cython


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def advance_state(
    state: cython.p_ulonglong, multiplier: cython.ulonglong, increment: cython.ulonglong
) -> cython.ulonglong:
    """Set `state` to `state` * `multiplier` + `increment`, and return it."""
    state[0] = state[0] * multiplier + increment
    return state[0]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def draw_high_bits(state: cython.p_ulonglong, stream: cython.ulonglong, count: cython.int) -> cython.uint:
    """Return `count` <= 32 bits from `state`, with Knuth's multiplier and the increment `stream`."""
    return advance_state(state, 6364136223846793005, stream) >> 64 - count


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def draw_64_bits(state: cython.p_ulonglong) -> cython.ulonglong:
    """Return 64 random bits from `state`, by SplitMix64."""
    bits: cython.ulonglong = advance_state(state, 1, 0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * cython.cast(cython.ulonglong, 0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * cython.cast(cython.ulonglong, 0x94D049BB133111EB)
    return bits ^ (bits >> 31)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def draw_uniform(state: cython.p_ulonglong) -> cython.double:
    """Return a number in [0, 1) from the low 48 bits of `state`, as POSIX's erand48 does."""
    return cython.cast(cython.longlong, advance_state(state, 0x5DEECE66D, 11) << 16 >> 16) * 2.0**-48
