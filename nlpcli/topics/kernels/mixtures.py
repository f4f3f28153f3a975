# nlpcli: simd
"""Expectation steps over sparse rows: for pLSA, for variational Bayes, and for new documents.

Row `r` has the entries `offsets[r] : offsets[r + 1]` of `columns` and `counts`. Matrices have a column for
each topic, and are zero-padded to a multiple of 8.
"""

import cython
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.libc.math import fabsf, log
from cython.cimports.libc.string import memset

from nlpcli.numeric.inline.simd import assume_padded

Index = cython.typedef(cython.Py_ssize_t)
FloatPointer = cython.typedef(cython.p_float)

# The product of two weights must be neither zero nor a denormal number, which is slow.
MIN_WEIGHT = cython.declare(cython.float, 1e-15)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _sum_responsibilities(
    row_weights: FloatPointer,
    column_weights: FloatPointer,
    width: Index,
    columns: cython.p_int,
    counts: FloatPointer,
    entry_count: Index,
    out: FloatPointer,
) -> cython.void:
    """Set `out` to a row's sum of count * column weights / (`row_weights` · column weights)."""
    rows = cython.declare(FloatPointer[4])
    block_counts = cython.declare(cython.float[4])
    first: Index = 0
    index: Index
    topic: Index
    memset(out, 0, 4 * width)
    while first < entry_count:
        # Four at a time, so that their sums overlap.
        for index in range(4):
            rows[index] = column_weights + width * columns[min(first + index, entry_count - 1)]
            block_counts[index] = counts[first + index] if first + index < entry_count else 0
        dot0: cython.float = 0
        dot1: cython.float = 0
        dot2: cython.float = 0
        dot3: cython.float = 0
        for topic in range(assume_padded(width)):
            dot0 += row_weights[topic] * rows[0][topic]
            dot1 += row_weights[topic] * rows[1][topic]
            dot2 += row_weights[topic] * rows[2][topic]
            dot3 += row_weights[topic] * rows[3][topic]
        dot0, dot1, dot2, dot3 = (
            block_counts[0] / dot0,
            block_counts[1] / dot1,
            block_counts[2] / dot2,
            block_counts[3] / dot3,
        )
        for topic in range(assume_padded(width)):
            out[topic] += (
                dot0 * rows[0][topic] + dot1 * rows[1][topic] + dot2 * rows[2][topic] + dot3 * rows[3][topic]
            )
        first += 4


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _compute_exp_digamma(x: cython.float) -> cython.float:
    """Return exp(ψ(`x`)) to four digits, and at least about 1e-13, with operations that vectorize."""
    one: cython.float = 1
    shifted: cython.float = x + cython.cast(cython.float, 2.5)
    # ψ(x) = ψ(x + 3) - 1/x - 1/(x + 1) - 1/(x + 2), and exp(-t) = exp(-t / 64) ** 64.
    t: cython.float = one / (x + MIN_WEIGHT) + one / (x + 1) + one / (x + 2)
    t = min(t, cython.cast(cython.float, 30)) * (one / 64)
    power: cython.float = one - t * (one - t * (one / 2 - t * (one / 6 - t * (one / 24 - t * (one / 120)))))
    _: cython.int
    for _ in range(6):
        power *= power
    return power * (shifted + one / (24 * shifted))


def apply_exp_digamma(values: cython.float[::1]) -> None:
    """Replace each of `values` with exp(ψ(value))."""
    index: Index
    for index in range(values.shape[0]):
        values[index] = _compute_exp_digamma(values[index])


def compute_expected_counts(
    columns: cython.int[::1],
    counts: cython.float[::1],
    offsets: cython.const[cython.longlong][::1],
    row_weights: cython.float[:, ::1],
    column_weights: cython.float[:, ::1],
    out: cython.float[:, ::1],
) -> None:
    """Set `out` to the expected topic counts of each row of the matrix (`columns`, `counts`, `offsets`).

    `row_weights` and `column_weights` are the two factors. Rows may be documents or words.
    """
    width: Index = row_weights.shape[1]
    row: Index
    topic: Index
    with cython.nogil:
        for row in range(offsets.shape[0] - 1):
            _sum_responsibilities(
                cython.address(row_weights[row, 0]),
                cython.address(column_weights[0, 0]),
                width,
                cython.address(columns[0]) + offsets[row],
                cython.address(counts[0]) + offsets[row],
                offsets[row + 1] - offsets[row],
                cython.address(out[row, 0]),
            )
            for topic in range(assume_padded(width)):
                out[row, topic] *= row_weights[row, topic]


def fit_documents(
    columns: cython.int[::1],
    counts: cython.float[::1],
    offsets: cython.const[cython.longlong][::1],
    words: cython.float[:, ::1],
    alpha: cython.float[::1],
    is_variational: cython.bint,
    max_iterations: Index,
    tolerance: cython.float,
    weights: cython.float[:, ::1],
    scratch: cython.float[:, ::1],
) -> None:
    """Optimize the topic `weights` of the documents (`columns`, `counts`, `offsets`), given those of `words`.

    Stops after `max_iterations`, or when a fraction below `tolerance` of the tokens changes topic. The result
    is the topic proportions or, if `is_variational`, the normalized exp(ψ(`alpha` + counts)). `scratch` has
    two rows.
    """
    width: Index = words.shape[1]
    responsibilities: FloatPointer = cython.address(scratch[0, 0])
    previous: FloatPointer = cython.address(scratch[1, 0])
    row_weights: FloatPointer
    row: Index
    topic: Index
    _: Index
    with cython.nogil:
        for row in range(offsets.shape[0] - 1):
            if offsets[row] == offsets[row + 1]:
                continue
            row_weights = cython.address(weights[row, 0])
            memset(previous, 0, 4 * width)
            for _ in range(max_iterations):
                _sum_responsibilities(
                    row_weights,
                    cython.address(words[0, 0]),
                    width,
                    cython.address(columns[offsets[row]]),
                    cython.address(counts[offsets[row]]),
                    offsets[row + 1] - offsets[row],
                    responsibilities,
                )
                change: cython.float = 0
                length: cython.float = 0
                total: cython.float = 0
                for topic in range(assume_padded(width)):
                    row_weights[topic] *= responsibilities[topic]
                    change += fabsf(row_weights[topic] - previous[topic])
                    length += row_weights[topic]
                    previous[topic] = row_weights[topic]
                if is_variational:
                    for topic in range(assume_padded(width)):
                        row_weights[topic] = _compute_exp_digamma(row_weights[topic] + alpha[topic])
                for topic in range(assume_padded(width)):
                    total += row_weights[topic]
                total = 1 / total
                for topic in range(assume_padded(width)):
                    row_weights[topic] = row_weights[topic] * total + MIN_WEIGHT
                if change < 2 * tolerance * length:
                    break


def infer_topics(
    columns: cython.int[::1],
    counts: cython.float[::1],
    offsets: cython.const[cython.longlong][::1],
    words: cython.float[:, ::1],
    alpha: cython.float[::1],
    max_iterations: Index,
    tolerance: cython.float,
    expected: cython.float[:, ::1],
    posteriors: cython.float[:, ::1],
) -> None:
    """Add the expected topic counts of the documents (`columns`, `counts`, `offsets`) to `expected`.

    Uses CVB0: a token's topic is proportional to its probability in `words` times (`alpha` + the topic's
    other tokens). Stops after `max_iterations`, or at a relative change of `tolerance`. `posteriors` is
    scratch space, with two more rows than the longest document has entries.
    """
    width: Index = words.shape[1]
    unnormalized: FloatPointer = cython.address(posteriors[0, 0])
    previous: FloatPointer = cython.address(posteriors[1, 0])
    prior: FloatPointer = cython.address(alpha[0])
    zero: cython.float = 0
    tokens: FloatPointer
    word: FloatPointer
    posterior: FloatPointer
    row: Index
    entry: Index
    topic: Index
    iteration: Index
    with cython.nogil:
        for row in range(offsets.shape[0] - 1):
            tokens = cython.address(expected[row, 0])
            memset(previous, 0, 4 * width * (1 + offsets[row + 1] - offsets[row]))
            for iteration in range(max_iterations):
                length: cython.float = 0
                for entry in range(offsets[row], offsets[row + 1]):
                    word = cython.address(words[columns[entry], 0])
                    posterior = cython.address(posteriors[2 + entry - offsets[row], 0])
                    count: cython.float = counts[entry]
                    # The first iteration ignores the other words, so that word order does not bias the
                    # result.
                    context_weight: cython.float = iteration > 0
                    own_count: cython.float = count if count < 1 else 1
                    total: cython.float = 0
                    for topic in range(assume_padded(width)):
                        unnormalized[topic] = word[topic] * (
                            prior[topic]
                            + context_weight * max(tokens[topic] - own_count * posterior[topic], zero)
                        )
                        total += unnormalized[topic]
                    total = 1 / total
                    for topic in range(assume_padded(width)):
                        tokens[topic] += count * (unnormalized[topic] * total - posterior[topic])
                        posterior[topic] = unnormalized[topic] * total
                    length += count
                change: cython.float = 0
                for topic in range(assume_padded(width)):
                    change += fabsf(tokens[topic] - previous[topic])
                    previous[topic] = tokens[topic]
                if change <= 2 * tolerance * length:
                    break


def add_log_likelihoods(
    columns: cython.int[::1],
    counts: cython.float[::1],
    offsets: cython.const[cython.longlong][::1],
    mixtures: cython.float[:, ::1],
    words: cython.float[:, ::1],
    out: cython.double[::1],
) -> None:
    """Add to `out` the log probability of each document (`columns`, `counts`, `offsets`).

    `mixtures` has the documents' topic proportions, and `words` each word's probability in each topic.
    """
    row: Index
    entry: Index
    topic: Index
    for row in range(offsets.shape[0] - 1):
        PyErr_CheckSignals()
        for entry in range(offsets[row], offsets[row + 1]):
            probability: cython.float = 0
            for topic in range(assume_padded(words.shape[1])):
                probability += mixtures[row, topic] * words[columns[entry], topic]
            out[row] += counts[entry] * log(probability)
