# nlpcli: simd
"""Alignment posteriors for the tokens of one side, given lexical scores and a distortion model.

`scores` has a matrix for each pair: a row for each token, with a column for each position of the other side
and a last one for the null word. Each row is replaced with its posterior. `jumps` has the probability of each
distance from -MAX_JUMP to MAX_JUMP, then that of a uniform jump. `counts` accumulates their expected counts.
"""

import cython
import numpy as np

Index = cython.typedef(cython.Py_ssize_t)
FloatPointer = cython.typedef(cython.p_float)

# Loops have the band width, 15, as a literal, so that the compiler unrolls them.
MAX_JUMP = cython.declare(Index, 7)


def compute_diagonal_posteriors(
    scores: cython.float[::1],
    token_counts: cython.const[cython.int][::1],
    position_counts: cython.const[cython.int][::1],
    jumps: cython.const[cython.float][::1],
    counts: cython.double[::1],
) -> None:
    """Apply IBM model 2 to `scores`, with `jumps` from the diagonal, and add to `counts`.

    The matrices have `token_counts` rows and `position_counts` positions. With only uniform jumps, this is
    model 1.
    """
    start: Index = 0
    pair: Index
    token: Index
    position: Index
    with cython.nogil:
        for pair in range(token_counts.shape[0]):
            token_count: Index = token_counts[pair]
            position_count: Index = position_counts[pair]
            for token in range(token_count):
                row: FloatPointer = cython.address(scores[start])
                start += position_count + 1
                band_start: Index = (2 * token + 1) * position_count // (2 * token_count) - MAX_JUMP
                first: Index = max(band_start, 0)
                stop: Index = min(band_start + 15, position_count)
                uniform: cython.float = jumps[15] / max(position_count, 1)
                prior: cython.float = jumps[15]
                band_mass: cython.float = 0
                uniform_mass: cython.float = 0
                for position in range(first, stop):
                    prior += jumps[position - band_start]
                    band_mass += jumps[position - band_start] * row[position]
                for position in range(position_count):
                    uniform_mass += uniform * row[position]
                scale: cython.float = 1 / (band_mass + uniform_mass + prior * row[position_count])
                counts[15] += uniform_mass * scale
                for position in range(first, stop):
                    counts[position - band_start] += jumps[position - band_start] * row[position] * scale
                    row[position] *= 1 + jumps[position - band_start] / uniform
                for position in range(position_count):
                    row[position] *= uniform * scale
                row[position_count] *= prior * scale


def compute_hmm_posteriors(
    scores: cython.float[::1],
    token_counts: cython.const[cython.int][::1],
    position_counts: cython.const[cython.int][::1],
    jumps: cython.const[cython.float][::1],
    counts: cython.double[::1],
) -> None:
    """Apply the HMM to `scores`, with `jumps` from the last aligned position, and add to `counts`.

    The matrices have `token_counts` rows and `position_counts` positions. Both ends of a sentence are fixed.
    """
    capacity: Index = 0
    start: Index = 0
    pair: Index
    for pair in range(token_counts.shape[0]):
        capacity = max(capacity, (token_counts[pair] + 3) * _compute_stride(position_counts[pair]))
    scratch: cython.float[::1] = np.empty(4 * capacity + 1, np.float32)
    with cython.nogil:
        for pair in range(token_counts.shape[0]):
            if token_counts[pair]:
                _run_forward_backward(
                    cython.address(scores[start]),
                    token_counts[pair],
                    position_counts[pair],
                    cython.address(jumps[0]),
                    cython.address(counts[0]),
                    cython.address(scratch[0]),
                )
            start += token_counts[pair] * (position_counts[pair] + 1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _compute_stride(position_count: Index) -> Index:
    """The positions and the two ends padded to SIMD vectors, and one vector of zeros between rows."""
    return (position_count + 2 + 7) // 8 * 8 + 8


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _convolve_band(
    values: FloatPointer, band: FloatPointer, baseline: cython.float, out: FloatPointer, width: Index
) -> cython.void:
    weights = cython.declare(cython.float[15])
    tap: Index
    state: Index
    for tap in range(15):
        weights[tap] = band[tap]
    for state in range(width):
        total: cython.float = baseline
        for tap in range(15):
            total += weights[tap] * values[state + tap - 7]
        out[state] = total


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _run_forward_backward(
    scores: FloatPointer,
    token_count: Index,
    position_count: Index,
    jumps: cython.pointer[cython.const[cython.float]],
    counts: cython.p_double,
    scratch: FloatPointer,
) -> cython.void:
    """State 0 is the start, and a last step emits the end. A null-aligned token keeps the state."""
    stride: Index = _compute_stride(position_count)
    width: Index = stride - 8
    size: Index = (token_count + 3) * stride
    forward: FloatPointer = scratch + 8
    emissions: FloatPointer = scratch + size + 8
    incoming: FloatPointer = scratch + 2 * size
    scales: FloatPointer = scratch + 3 * size
    backward: FloatPointer = incoming + (token_count + 1) * stride
    propagated: FloatPointer = backward + stride
    uniform: cython.float = jumps[15] / (position_count + 1)
    band = cython.declare(cython.float[15])
    mirrored = cython.declare(cython.float[15])
    step: Index
    state: Index
    tap: Index
    row: Index
    total: cython.float
    null_probability: cython.float
    scale: cython.float
    for tap in range(15):
        band[tap], mirrored[tap] = jumps[tap], jumps[14 - tap]
    for state in range(2 * size):
        scratch[state] = 0
    for step in range(token_count):
        for state in range(position_count):
            emissions[step * stride + state + 1] = scores[step * (position_count + 1) + state]
    forward[0] = emissions[token_count * stride + position_count + 1] = 1

    for step in range(token_count + 1):
        row = step * stride
        null_probability = scores[step * (position_count + 1) + position_count] if step < token_count else 0
        _convolve_band(forward + row, mirrored, uniform, incoming + row, width)
        total = null_probability
        for state in range(row, row + width):
            total += incoming[state] * emissions[state]
        scale = scales[step] = 1 / total
        for state in range(row, row + width):
            forward[state + stride] = (
                incoming[state] * emissions[state] + null_probability * forward[state]
            ) * scale

    for state in range(width):
        backward[state] = 1
    for step in range(token_count, -1, -1):
        row = step * stride
        scale = scales[step]
        total = 0
        unaligned: cython.float = 0
        for state in range(width):
            emissions[row + state] *= backward[state] * scale
            total += emissions[row + state]
            unaligned += forward[row + state] * backward[state]
        counts[15] += uniform * total
        null_probability = 0
        if step < token_count:
            posterior: FloatPointer = scores + step * (position_count + 1)
            null_probability = posterior[position_count] * scale
            posterior[position_count] = null_probability * unaligned
            for state in range(position_count):
                posterior[state] = incoming[row + state + 1] * emissions[row + state + 1]
        _convolve_band(emissions + row, band, uniform * total, propagated, width)
        for state in range(width):
            backward[state] = propagated[state] + null_probability * backward[state]

    sums = cython.declare(cython.float[15])
    for tap in range(15):
        sums[tap] = 0
    for state in range((token_count + 1) * stride):
        for tap in range(15):
            sums[tap] += forward[state] * emissions[state + tap - 7]
    for tap in range(15):
        counts[tap] += band[tap] * sums[tap]
