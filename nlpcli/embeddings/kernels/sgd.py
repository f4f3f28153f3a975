# nlpcli: simd
"""Stochastic gradient descent for skip-gram and CBOW with negative sampling, and for GloVe.

Threads share the matrices without locks. Rows are zero-padded to a multiple of 8 floats, for SIMD. Word2vec
processes six target rows at a time, by default a word and its five noise words, so that the sums stay in
registers and the rows' cache misses overlap.
"""

import cython
from cython.cimports.libc.math import exp, logf, sqrtf

from nlpcli.numeric.inline.random_numbers import draw_64_bits
from nlpcli.numeric.inline.simd import assume_padded

Index = cython.typedef(cython.Py_ssize_t)
Bits = cython.typedef(cython.ulonglong)
Row = cython.typedef(cython.p_float)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _add_scaled_row(total: Row, row: Row, weight: cython.float, width: Index) -> cython.void:
    column: Index
    for column in range(assume_padded(width)):
        total[column] += weight * row[column]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _update_three_targets(
    vector: Row, update: Row, rows: cython.pointer[Row], errors: Row, width: Index
) -> cython.void:
    """Add `rows` weighted by `errors` to `update`, and add its error times `vector` to each row.

    With more than three rows, the compiler no longer emits the aliasing checks that vectorization needs.
    """
    row0: Row = rows[0]
    row1: Row = rows[1]
    row2: Row = rows[2]
    error0: cython.float = errors[0]
    error1: cython.float = errors[1]
    error2: cython.float = errors[2]
    value: cython.float
    old0: cython.float
    old1: cython.float
    old2: cython.float
    column: Index
    for column in range(assume_padded(width)):
        value, old0, old1, old2 = vector[column], row0[column], row1[column], row2[column]
        # A row that occurs twice is updated once. In a tiny vocabulary, the sum would overshoot.
        row0[column] = old0 + error0 * value
        row1[column] = old1 + error1 * value
        row2[column] = old2 + error2 * value
        update[column] += error0 * old0 + error1 * old1 + error2 * old2


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _compute_six_dots(vector: Row, rows: cython.pointer[Row], dots: Row, width: Index) -> cython.void:
    dot0: cython.float = 0.0
    dot1: cython.float = 0.0
    dot2: cython.float = 0.0
    dot3: cython.float = 0.0
    dot4: cython.float = 0.0
    dot5: cython.float = 0.0
    column: Index
    for column in range(assume_padded(width)):
        dot0 += vector[column] * rows[0][column]
        dot1 += vector[column] * rows[1][column]
        dot2 += vector[column] * rows[2][column]
        dot3 += vector[column] * rows[3][column]
        dot4 += vector[column] * rows[4][column]
        dot5 += vector[column] * rows[5][column]
    dots[0], dots[1], dots[2], dots[3], dots[4], dots[5] = dot0, dot1, dot2, dot3, dot4, dot5


@cython.final
@cython.cclass
class Word2VecTrainer:
    """One thread's state for training the matrices `inputs` and `outputs`, which have a row for each word.

    `window` is the maximum context radius, `negative` the number of noise words, and `seed` the random state.
    `noise`, `boosts` and `scratch` are described below.
    """

    inputs: cython.float[:, ::1]
    outputs: cython.float[:, ::1]
    # Walker's alias table: for each word, its acceptance threshold out of 2**32, and its alias.
    noise: cython.const[cython.uint][:, ::1]
    # The learning rate multiplier of each word's input vector.
    boosts: cython.const[cython.float][::1]
    # Five rows: three of zeros, which pad a group of targets, and two for intermediate results.
    scratch: cython.float[:, ::1]
    width: Index
    window: Index
    negative: Index
    state: Bits
    targets: Row[6]
    target_count: Index
    # The logistic function from -8 to 8, in steps of 1/64.
    logistic: cython.float[1025]

    def __init__(self, inputs, outputs, noise, boosts, scratch, window, negative, seed):  # type: ignore[no-untyped-def]
        self.inputs = inputs
        self.outputs = outputs
        self.noise = noise
        self.boosts = boosts
        self.scratch = scratch
        self.width = inputs.shape[1]
        self.window = window
        self.negative = negative
        self.state = seed
        for step in range(1025):
            self.logistic[step] = 1 / (1 + exp(8 - step / 64.0))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _draw_targets(self, word: Index, drawn_count: Index) -> cython.void:
        """Select the next six targets: `word` first, then noise words, which must differ from it."""
        count: Index = drawn_count == 0
        bits: Bits
        slot: Index
        noise_word: Index
        _draw: Index
        self.targets[0] = cython.address(self.outputs[word, 0])
        for _draw in range(count, min(6, self.negative + 1 - drawn_count)):
            bits = draw_64_bits(cython.address(self.state))
            slot = ((bits >> 32) * cython.cast(Bits, self.noise.shape[0])) >> 32
            noise_word = self.noise[slot, 1]
            noise_word = slot if cython.cast(cython.uint, bits) < self.noise[slot, 0] else noise_word
            self.targets[count] = cython.address(self.outputs[noise_word, 0])
            count += noise_word != word
        self.target_count = count
        for slot in range(count, 6):
            self.targets[slot] = cython.address(self.scratch[slot % 3, 0])

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _apply_gradient(
        self, vector: Row, target_update: Row, update: Row, has_word: cython.bint, rate: cython.float
    ) -> cython.void:
        """Score `vector`, move the targets along `target_update`, and add the input's step to `update`."""
        errors = cython.declare(cython.float[6])
        limit: cython.float = 8.0
        score: cython.float
        entry: cython.int
        target: Index
        _compute_six_dots(vector, self.targets, errors, self.width)
        for target in range(6):
            # In this order, the comparisons also keep a NaN inside the table.
            score = errors[target] if errors[target] > -limit else -limit
            score = score if score < limit else limit
            entry = cython.cast(cython.int, score * 64 + cython.cast(cython.float, 512.5))
            errors[target] = -rate * self.logistic[entry]
        for target in range(self.target_count, 6):
            errors[target] = 0.0
        if has_word:
            errors[0] += rate
        _update_three_targets(target_update, update, self.targets, errors, self.width)
        _update_three_targets(target_update, update, self.targets + 3, errors + 3, self.width)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _train_skipgram(
        self, ids: cython.p_const_int, center: Index, size: Index, rate: cython.float
    ) -> cython.void:
        """Predict the center word from each context word. They share noise words, which stay in the cache."""
        target_update: Row = cython.address(self.scratch[3, 0])
        context: Row
        boost: cython.float
        inverse_boost: cython.float
        drawn_count: Index
        position: Index
        column: Index
        for drawn_count in range(0, self.negative + 1, 6):
            self._draw_targets(ids[center], drawn_count)
            for position in range(size):
                if position != center:
                    context = cython.address(self.inputs[ids[position], 0])
                    # The boost applies only to the context, so it is divided out of the targets' update.
                    boost = self.boosts[ids[position]]
                    inverse_boost = 1 / boost
                    for column in range(assume_padded(self.width)):
                        target_update[column] = inverse_boost * context[column]
                    self._apply_gradient(context, target_update, context, drawn_count == 0, boost * rate)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _train_cbow(
        self, ids: cython.p_const_int, center: Index, size: Index, rate: cython.float
    ) -> cython.void:
        """Predict the center word from the mean of the context. Each word gets the full step."""
        mean: Row = cython.address(self.scratch[3, 0])
        update: Row = cython.address(self.scratch[4, 0])
        context_weight: cython.float = 1.0 / (size - 1)
        drawn_count: Index
        position: Index
        for position in range(self.width):
            mean[position] = update[position] = 0.0
        for position in range(size):
            if position != center:
                _add_scaled_row(
                    mean, cython.address(self.inputs[ids[position], 0]), context_weight, self.width
                )
        for drawn_count in range(0, self.negative + 1, 6):
            self._draw_targets(ids[center], drawn_count)
            self._apply_gradient(mean, mean, update, drawn_count == 0, rate)
        for position in range(size):
            if position != center:
                _add_scaled_row(
                    cython.address(self.inputs[ids[position], 0]),
                    update,
                    self.boosts[ids[position]],
                    self.width,
                )

    def train_chunk(
        self,
        ids: cython.const[cython.int][::1],
        is_cbow: cython.bint,
        rate: cython.double,
        last_rate: cython.double,
    ) -> None:
        """Run a step for each word of `ids`, in which a negative id ends a sequence.

        `is_cbow` selects CBOW instead of skip-gram. The learning rate decays linearly from `rate` to
        `last_rate`.
        """
        size: Index = ids.shape[0]
        rate_decrement: cython.double = (rate - last_rate) / max(size, 1)
        center: Index
        radius: Index
        first: Index
        end: Index
        with cython.nogil:
            for center in range(size):
                rate -= rate_decrement
                if ids[center] < 0:
                    continue
                radius = 1 + (
                    ((draw_64_bits(cython.address(self.state)) >> 32) * cython.cast(Bits, self.window)) >> 32
                )
                first = center
                while first > 0 and center - first < radius and ids[first - 1] >= 0:
                    first -= 1
                end = center + 1
                while end < size and end - center <= radius and ids[end] >= 0:
                    end += 1
                if end - first == 1:
                    continue
                if is_cbow:
                    self._train_cbow(cython.address(ids[first]), center - first, end - first, rate)
                else:
                    self._train_skipgram(cython.address(ids[first]), center - first, end - first, rate)


def train_glove(
    cells: cython.const[cython.int][:, ::1],
    counts: cython.const[cython.float][::1],
    vectors: cython.float[:, :, ::1],
    biases: cython.float[:, :, ::1],
    x_max: cython.float,
    rate: cython.float,
) -> float:
    """Run AdaGrad at `rate` on weight * (word·context + biases - ln count)**2, and return the total loss.

    Each of `cells` is a symmetric pair of words, whose weight grows with `counts` up to `x_max`. `vectors`
    and `biases` each hold a table for words and one for contexts. A row of `biases` is the bias, its summed
    squared gradient, and that of the vector.
    """
    width: Index = assume_padded(vectors.shape[2])
    loss: cython.double = 0.0
    cell: Index
    side: Index
    column: Index
    word: Row
    context: Row
    word_bias: Row
    context_bias: Row
    weight: cython.float
    log_count: cython.float
    error: cython.float
    word_square: cython.float
    context_square: cython.float
    word_step: cython.float
    context_step: cython.float
    old_value: cython.float
    with cython.nogil:
        for cell in range(cells.shape[0]):
            log_count = logf(counts[cell])
            weight = sqrtf(min(counts[cell], x_max) / x_max)
            weight *= sqrtf(weight)
            for side in range(1 + (cells[cell, 0] != cells[cell, 1])):
                word = cython.address(vectors[0, cells[cell, side], 0])
                context = cython.address(vectors[1, cells[cell, 1 - side], 0])
                word_bias = cython.address(biases[0, cells[cell, side], 0])
                context_bias = cython.address(biases[1, cells[cell, 1 - side], 0])
                error = word_square = context_square = 0.0
                for column in range(width):
                    error += word[column] * context[column]
                    word_square += word[column] * word[column]
                    context_square += context[column] * context[column]
                error += word_bias[0] + context_bias[0] - log_count
                loss += weight * error * error
                error *= weight
                word_bias[2] += error * error * context_square / width
                context_bias[2] += error * error * word_square / width
                word_step = rate * error / sqrtf(word_bias[2])
                context_step = rate * error / sqrtf(context_bias[2])
                for column in range(width):
                    old_value = word[column]
                    word[column] -= word_step * context[column]
                    context[column] -= context_step * old_value
                word_bias[1] += error * error
                context_bias[1] += error * error
                word_bias[0] -= rate * error / sqrtf(word_bias[1])
                context_bias[0] -= rate * error / sqrtf(context_bias[1])
    return loss
