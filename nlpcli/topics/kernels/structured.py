# nlpcli: simd
"""Samplers for correlated and dynamic topics. Matrices are zero-padded to a multiple of 8 topics."""

import cython
from cython.cimports.libc.math import cosf, expf, log, logf, sinf, sqrtf
from cython.cimports.libc.string import memcpy, memset

from nlpcli.numeric.inline.random_numbers import draw_high_bits
from nlpcli.numeric.inline.simd import assume_padded

Index = cython.typedef(cython.Py_ssize_t)
Bits = cython.typedef(cython.ulonglong)
FloatPointer = cython.typedef(cython.p_float)
Count = cython.fused_type(cython.ushort, cython.int)

LEAPFROG_STEPS = cython.declare(cython.int, 5)

# The posterior of one document's logits.
Posterior = cython.struct(
    topic_count=Index,
    width=Index,
    entry_count=Index,
    columns=cython.p_int,
    counts=FloatPointer,
    words=FloatPointer,
    mean=FloatPointer,
    precision=FloatPointer,
)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _draw_fraction(state: cython.p_ulonglong) -> cython.float:
    """Return a number in (0, 1]."""
    bits: cython.int = draw_high_bits(state, 1442695040888963407, 24)
    return (bits + 1) * cython.cast(cython.float, 2.0**-24)


def sample_topics(
    documents: cython.const[cython.longlong][::1],
    offsets: cython.const[cython.longlong][::1],
    words: cython.int[::1],
    topics: cython.short[::1],
    word_counts: Count[:, ::1],
    sizes: cython.int[::1],
    ratios: cython.float[:, ::1],
    priors: cython.float[:, ::1],
    count_weight: cython.float,
    beta: cython.float,
    scratch: cython.float[:, ::1],
    state: Bits,
) -> float:
    """Resample the `topics` of the `words` of `documents`, which `offsets` delimits.

    A topic's probability is proportional to (`word_counts` * `ratios` + `beta`) / (`sizes` + beta's total)
    * (`priors` + `count_weight` * its count in the document). `ratios` has a row for each term and `priors`
    one for each document, or either has a single shared row. `scratch` has 3 rows, and `state` is the random
    state. Returns the sum of each word's log probability given all other tokens.
    """
    width: Index = word_counts.shape[1]
    topic_count: Index = sizes.shape[0]
    beta_total: cython.float = beta * word_counts.shape[0]
    document_counts: FloatPointer = cython.address(scratch[0, 0])
    weights: FloatPointer = cython.address(scratch[1, 0])
    masses: FloatPointer = cython.address(scratch[2, 0])
    counts: cython.pointer[Count]
    likelihood: cython.double = 0
    product: cython.double = 1
    index: Index
    token: Index
    topic: Index
    selected: Index
    with cython.nogil:
        for index in range(documents.shape[0]):
            document: Index = documents[index]
            prior: FloatPointer = cython.address(priors[min(document, priors.shape[0] - 1), 0])
            memset(document_counts, 0, 4 * width)
            for token in range(offsets[document], offsets[document + 1]):
                document_counts[topics[token]] += count_weight
            prior_total: cython.float = count_weight * (offsets[document + 1] - offsets[document] - 1)
            for topic in range(topic_count):
                weights[topic] = (prior[topic] + document_counts[topic]) / (sizes[topic] + beta_total)
                prior_total += prior[topic]
            for token in range(offsets[document], offsets[document + 1]):
                counts = cython.address(word_counts[words[token], 0])
                ratio: FloatPointer = cython.address(ratios[min(words[token], ratios.shape[0] - 1), 0])
                topic = topics[token]
                counts[topic] -= 1
                sizes[topic] -= 1
                document_counts[topic] -= count_weight
                weights[topic] = (prior[topic] + document_counts[topic]) / (sizes[topic] + beta_total)
                total: cython.float = 0
                for topic in range(assume_padded(width)):
                    masses[topic] = (cython.cast(cython.int, counts[topic]) * ratio[topic] + beta) * weights[
                        topic
                    ]
                    total += masses[topic]
                point: cython.float = total * _draw_fraction(cython.address(state))
                selected = 0
                for topic in range(topic_count - 1):
                    point -= masses[topic]
                    selected += point > 0
                topic = selected
                topics[token] = topic
                counts[topic] += 1
                sizes[topic] += 1
                document_counts[topic] += count_weight
                weights[topic] = (prior[topic] + document_counts[topic]) / (sizes[topic] + beta_total)
                product *= total / prior_total
                if not 1e-200 < product < 1e200:
                    likelihood += log(product)
                    product = 1
    return likelihood + log(product)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _compute_gradient(
    posterior: cython.pointer[Posterior], point: FloatPointer, needs_density: cython.bint
) -> cython.double:
    """From the logits in row 0 of `point`, put their softmax in row 1 and the gradient in row 2.

    Returns the log density up to a constant, if `needs_density`.
    """
    width: Index = posterior.width
    mixture: FloatPointer = point + width
    gradient: FloatPointer = point + 2 * width
    row: FloatPointer
    largest: cython.float = point[0]
    total: cython.float = 0
    length: cython.float = 0
    density: cython.double = 0
    topic: Index
    index: Index
    for topic in range(posterior.topic_count):
        largest = max(largest, point[topic])
    for topic in range(posterior.topic_count):
        # The bound keeps a product with a word's probability above the denormal numbers.
        mixture[topic] = expf(max(point[topic] - largest, cython.cast(cython.float, -35)))
        total += mixture[topic]
    total = 1 / total
    for topic in range(assume_padded(width)):
        mixture[topic] *= total
        gradient[topic] = 0
    for index in range(posterior.entry_count):
        row = posterior.words + width * posterior.columns[index]
        total = 0
        for topic in range(assume_padded(width)):
            total += mixture[topic] * row[topic]
        if needs_density:
            density += cython.cast(cython.double, posterior.counts[index]) * logf(total)
        length += posterior.counts[index]
        total = posterior.counts[index] / total
        for topic in range(assume_padded(width)):
            gradient[topic] += total * row[topic]
    for index in range(posterior.topic_count):
        row = posterior.precision + width * index
        total = 0
        for topic in range(assume_padded(width)):
            total += row[topic] * (point[topic] - posterior.mean[topic])
        gradient[index] = mixture[index] * (gradient[index] - length) - total
        density -= 0.5 * total * (point[index] - posterior.mean[index])
    return density


def sample_logits(
    columns: cython.int[::1],
    counts: cython.float[::1],
    offsets: cython.const[cython.longlong][::1],
    words: cython.float[:, ::1],
    mean: cython.float[::1],
    precision: cython.float[:, ::1],
    topic_counts: cython.float[:, ::1],
    seeds: cython.const[cython.longlong][::1],
    burn_in: Index,
    sample_count: Index,
    logits: cython.float[:, ::1],
    mixtures: cython.float[:, ::1],
    scratch: cython.float[:, ::1],
) -> None:
    """Advance the `logits` of the documents (`columns`, `counts`, `offsets`) by Hamiltonian Monte Carlo.

    The prior is normal with `mean` and `precision`; `words` has each term's probability in each topic. The
    approximate `topic_counts` set the step sizes, and each document has one of `seeds`. `mixtures` receives
    the mean softmax of `sample_count` draws after `burn_in` others. `scratch` has 8 rows.
    """
    posterior = cython.declare(Posterior)
    topic_count: Index = precision.shape[0]
    width: Index = precision.shape[1]
    current: FloatPointer = cython.address(scratch[0, 0])
    proposal: FloatPointer = cython.address(scratch[3, 0])
    momentum: FloatPointer = cython.address(scratch[6, 0])
    scales: FloatPointer = cython.address(scratch[7, 0])
    # The energy error grows with the dimension times the fourth power of the step.
    max_step: cython.float = 1.8 / sqrtf(sqrtf(topic_count + 10))
    half: cython.float = 0.5
    state: Bits
    row: Index
    draw: Index
    topic: Index
    leap: cython.int
    posterior.topic_count, posterior.width = topic_count, width
    # A batch without a known term has no row of words, and never reads one.
    posterior.words = cython.address(words[0, 0]) if words.shape[0] else cython.NULL
    posterior.mean = cython.address(mean[0])
    posterior.precision = cython.address(precision[0, 0])
    with cython.nogil:
        for row in range(offsets.shape[0] - 1):
            state = seeds[row]
            posterior.entry_count = offsets[row + 1] - offsets[row]
            if posterior.entry_count:
                posterior.columns = cython.address(columns[offsets[row]])
                posterior.counts = cython.address(counts[offsets[row]])
            for topic in range(topic_count):
                current[topic] = logits[row, topic]
                scales[topic] = 1 / sqrtf(precision[topic, topic] + topic_counts[row, topic] + half)
                mixtures[row, topic] = 0
            density: cython.double = _compute_gradient(cython.address(posterior), current, True)
            for draw in range(burn_in + sample_count):
                for topic in range(0, topic_count, 2):
                    radius: cython.float = sqrtf(-2 * logf(_draw_fraction(cython.address(state))))
                    angle: cython.float = 6.2831853 * _draw_fraction(cython.address(state))
                    momentum[topic], momentum[topic + 1] = radius * cosf(angle), radius * sinf(angle)
                step: cython.float = max_step * (0.3 + 0.7 * _draw_fraction(cython.address(state)))
                energy_gain: cython.float = 0
                proposed_density: cython.double = 0
                memcpy(proposal, current, 12 * width)
                for topic in range(assume_padded(width)):
                    energy_gain -= half * momentum[topic] * momentum[topic]
                for leap in range(LEAPFROG_STEPS):
                    for topic in range(assume_padded(width)):
                        momentum[topic] += half * step * scales[topic] * proposal[2 * width + topic]
                        proposal[topic] += step * scales[topic] * momentum[topic]
                    proposed_density = _compute_gradient(
                        cython.address(posterior), proposal, leap == LEAPFROG_STEPS - 1
                    )
                    for topic in range(assume_padded(width)):
                        momentum[topic] += half * step * scales[topic] * proposal[2 * width + topic]
                for topic in range(assume_padded(width)):
                    energy_gain += half * momentum[topic] * momentum[topic]
                if logf(_draw_fraction(cython.address(state))) < proposed_density - density - energy_gain:
                    density = proposed_density
                    memcpy(current, proposal, 12 * width)
                if draw >= burn_in:
                    for topic in range(topic_count):
                        mixtures[row, topic] += current[width + topic] / sample_count
            for topic in range(topic_count):
                logits[row, topic] = current[topic]
