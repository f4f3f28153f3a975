# nlpcli: simd
"""Collapsed Gibbs sampling of each token's topic, and the counts for estimating the priors.

Rows of counts are padded to a multiple of 8 topics, and viewed as 8 columns. Cumulative sums run down all
columns in one SIMD register, and a draw then selects a column and a row without branches. A draw is a long
dependency chain, so up to 8 documents, the lanes, are interleaved.

With a `Response`, each draw is a Metropolis-Hastings proposal that the likelihood of the document's response
accepts or rejects. That is exact, and its cost does not grow with the number of topics.
"""

import cython
from cython.cimports.libc.math import expf
from cython.cimports.libc.string import memset

from nlpcli.numeric.inline.random_numbers import draw_high_bits
from nlpcli.numeric.inline.simd import assume_padded

Index = cython.typedef(cython.Py_ssize_t)
Bits = cython.typedef(cython.ulonglong)
IntPointer = cython.typedef(cython.p_int)
FloatPointer = cython.typedef(cython.p_float)
# Word-topic counts use half the cache if they fit in 16 bits.
Count = cython.fused_type(cython.ushort, cython.int)

Lane = cython.struct(
    token=Index,
    end=Index,
    # The offset of the counts of the token's word.
    row=Index,
    document_counts=IntPointer,
    # For each topic, (document_counts + alpha) / (its size + beta_total).
    weights=FloatPointer,
    cumulative=FloatPointer,
    # The rest is for a Response: the document's targets, 1 / its length, and its current predictions.
    targets=IntPointer,
    target_count=Index,
    step=cython.float,
    predictions=FloatPointer,
)

_NUMBER = cython.declare(cython.int, 0)
_CLASS = cython.declare(cython.int, 1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _approximate_exp(x: cython.float) -> cython.float:
    """A power of a Taylor polynomial, which vectorizes. Its relative error is below 1e-4 for |x| < 10."""
    x *= cython.cast(cython.float, 2.0**-6)
    power: cython.float = 1 + x * (24 + x * (12 + x * (4 + x))) * cython.cast(cython.float, 1.0 / 24.0)
    for _ in range(6):
        power *= power
    return power


@cython.final
@cython.cclass
class Response:
    """The likelihood of each document's response, given the product of its topic frequencies and `weights`.

    Document `d` has the entries `offsets[d] : offsets[d + 1]` of `targets`. `kind` is:

    0: one float32, as its bits, which is normal with that product as its mean and with `precision`;
    1: one class, which is drawn from the softmax of the product;
    2: any number of annotations, whose probabilities are the product.

    `weights` has a row for each topic. `scratch` has 9 rows, as long as those of `weights` and `targets`.
    """

    kind: cython.int
    precision: cython.float
    weights: cython.float[:, ::1]
    offsets: cython.longlong[::1]
    targets: cython.int[::1]
    scratch: cython.float[:, ::1]

    def __init__(
        self,
        kind: cython.int,
        weights: cython.float[:, ::1],
        precision: cython.float,
        offsets: cython.longlong[::1],
        targets: cython.int[::1],
        scratch: cython.float[:, ::1],
    ) -> None:
        self.kind, self.weights, self.precision = kind, weights, precision
        self.offsets, self.targets, self.scratch = offsets, targets, scratch

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def start_document(self, lane: cython.pointer[Lane], document: Index, length: Index) -> cython.void:
        """Set the predictions of `lane`, a residual or probabilities, for `document` of `length` tokens."""
        lane.targets = cython.address(self.targets[0]) + self.offsets[document]
        lane.target_count = self.offsets[document + 1] - self.offsets[document]
        lane.step = 1.0 / length
        predictions: FloatPointer = lane.predictions
        count: Index = self.weights.shape[1] if self.kind == _CLASS else lane.target_count
        index: Index
        topic: Index
        memset(predictions, 0, 4 * count)
        for topic in range(self.weights.shape[0]):
            frequency: cython.float = lane.document_counts[topic] * lane.step
            row: FloatPointer = cython.address(self.weights[topic, 0])
            if self.kind <= _CLASS:
                for index in range(count):
                    predictions[index] += frequency * row[index]
            elif frequency:
                for index in range(count):
                    predictions[index] += frequency * row[lane.targets[index]]
        if self.kind == _NUMBER:
            predictions[0] = cython.cast(FloatPointer, lane.targets)[0] - predictions[0]
        elif self.kind == _CLASS:
            maximum: cython.float = predictions[0]
            total: cython.float = 0
            for index in range(count):
                maximum = max(maximum, predictions[index])
            for index in range(count):
                predictions[index] = expf(predictions[index] - maximum)
                total += predictions[index]
            for index in range(count):
                predictions[index] /= total

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def try_move(
        self, lane: cython.pointer[Lane], source: Index, target: Index, threshold: cython.float
    ) -> cython.bint:
        """Return whether moving a token from the topic `source` to `target` has a likelihood ratio above
        `threshold`, and if so update the predictions of `lane`.
        """
        old: FloatPointer = cython.address(self.weights[source, 0])
        new: FloatPointer = cython.address(self.weights[target, 0])
        predictions: FloatPointer = lane.predictions
        proposed: FloatPointer = cython.address(self.scratch[8, 0])
        step: cython.float = lane.step
        count: Index = lane.target_count
        index: Index
        scale: cython.float = 1
        if self.kind == _NUMBER:
            change: cython.float = (new[0] - old[0]) * step
            gain: cython.float = change * (predictions[0] - change / 2) * self.precision
            if 1 + gain < threshold and expf(gain) < threshold:
                return False
            predictions[0] -= change
            return True
        if self.kind == _CLASS:
            count = self.weights.shape[1]
            total: cython.float = 0
            for index in range(count):
                proposed[index] = predictions[index] * _approximate_exp((new[index] - old[index]) * step)
                total += proposed[index]
            scale = 1 / total
            if proposed[lane.targets[0]] * scale < threshold * predictions[lane.targets[0]]:
                return False
        else:
            ratio: cython.double = 1
            for index in range(count):
                added: cython.float = new[lane.targets[index]] * step
                # Rounding could make the difference negative.
                proposed[index] = added + max(predictions[index] - old[lane.targets[index]] * step, 0)
                ratio *= proposed[index] / predictions[index]
            if ratio < threshold:
                return False
        for index in range(count):
            predictions[index] = proposed[index] * scale
        return True


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _sum_columns(
    word_row: cython.pointer[Count],
    weights: FloatPointer,
    beta: cython.float,
    width: Index,
    cumulative: FloatPointer,
    totals: FloatPointer,
) -> cython.void:
    sums = cython.declare(cython.float[8])
    first: Index = 0
    column: cython.int
    for column in range(8):
        sums[column] = 0
    while first < width:
        for column in range(8):
            sums[column] += (cython.cast(cython.int, word_row[first + column]) + beta) * weights[
                first + column
            ]
        for column in range(8):
            cumulative[first + column] = sums[column]
        first += 8
    for column in range(8):
        totals[column] = sums[column]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _select_columns(totals: FloatPointer, points: FloatPointer, columns: IntPointer) -> cython.void:
    """Each of `points` is a fraction of its lane's total on entry, and an offset in its column on return."""
    lane: cython.int
    column: cython.int
    selected: cython.int
    point: cython.float
    preceding_sum: cython.float
    prefix_sums = cython.declare(cython.float[8])
    for lane in range(8):
        prefix_sums[0] = totals[8 * lane]
        for column in range(1, 8):
            prefix_sums[column] = prefix_sums[column - 1] + totals[8 * lane + column]
        point = points[lane] * prefix_sums[7]
        selected = 0
        preceding_sum = 0
        for column in range(7):
            selected += prefix_sums[column] < point
            preceding_sum = prefix_sums[column] if prefix_sums[column] < point else preceding_sum
        columns[lane] = selected
        points[lane] = point - preceding_sum


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _update_counts(
    lane: cython.pointer[Lane],
    topic: Index,
    delta: cython.int,
    sizes: IntPointer,
    alpha: FloatPointer,
    beta_total: cython.float,
) -> cython.void:
    document_counts: cython.int = lane.document_counts[topic] + delta
    size: cython.int = sizes[topic] + delta
    lane.document_counts[topic] = document_counts
    sizes[topic] = size
    lane.weights[topic] = (document_counts + alpha[topic]) / (size + beta_total)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _prefetch_values(values: cython.pointer[Count], size: Index) -> cython.int:
    """Read from each cache line in advance, because a cache miss inside a draw would stall it."""
    checksum: cython.int = values[size - 1]
    index: Index = 0
    while index < size:
        checksum ^= values[index]
        index += 64 // cython.sizeof(values[0])
    return checksum


def run_sweep(
    shard_bounds: cython.const[cython.longlong][:, ::1],
    shard: Index,
    words: cython.int[::1],
    topics: cython.short[::1],
    word_counts: Count[:, ::1],
    topic_sizes: cython.int[::1],
    priors: cython.float[::1],
    beta: cython.float,
    beta_total: cython.float,
    scratch: cython.float[:, ::1],
    lane_count: Index,
    state: Bits,
    response: Response | None = None,
) -> int:
    """Resample the `topics` of `words` in part `shard` of each document, a row of `shard_bounds`.

    `word_counts` and `topic_sizes` are updated in place. `priors` is alpha, `beta_total` is `beta` times the
    vocabulary size, `scratch` has 24 rows, and `state` is the random state. With a `lane_count` of 1 the
    draws are exact, and otherwise the topic sizes are slightly stale. `response` describes the same
    documents. The return value only keeps the compiler from removing the prefetches.
    """
    width: Index = word_counts.shape[1]
    word_table: cython.pointer[Count] = cython.address(word_counts[0, 0])
    sizes: IntPointer = cython.address(topic_sizes[0])
    alpha: FloatPointer = cython.address(priors[0])
    lanes = cython.declare(Lane[8])
    totals = cython.declare(cython.float[64])
    points = cython.declare(cython.float[8])
    drawn = cython.declare(cython.int[8])
    lane: cython.pointer[Lane]
    document: Index = 0
    index: Index
    token: Index
    topic: Index
    rows: Index
    step: Index
    prefetched: cython.int = 0
    is_supervised: cython.bint = response is not None
    with cython.nogil:
        memset(totals, 0, cython.sizeof(totals))
        memset(points, 0, cython.sizeof(points))
        for index in range(8):
            lanes[index].token = lanes[index].end = 0
            lanes[index].document_counts = cython.cast(IntPointer, cython.address(scratch[index, 0]))
            lanes[index].weights = cython.address(scratch[8 + index, 0])
            lanes[index].cumulative = cython.address(scratch[16 + index, 0])
            if is_supervised:
                lanes[index].predictions = cython.address(response.scratch[index, 0])
        while lane_count:
            index = 0
            while index < lane_count:
                lane = cython.address(lanes[index])
                if lane.token == lane.end:
                    while (
                        document < shard_bounds.shape[0]
                        and shard_bounds[document, shard] == shard_bounds[document, shard + 1]
                    ):
                        document += 1
                    if document == shard_bounds.shape[0]:
                        lane_count -= 1
                        lanes[index] = lanes[lane_count]
                        continue
                    lane.token, lane.end = shard_bounds[document, shard], shard_bounds[document, shard + 1]
                    prefetched ^= _prefetch_values(cython.address(words[lane.token]), lane.end - lane.token)
                    memset(lane.document_counts, 0, 4 * width)
                    for token in range(
                        shard_bounds[document, 0], shard_bounds[document, shard_bounds.shape[1] - 1]
                    ):
                        lane.document_counts[topics[token]] += 1
                    for topic in range(assume_padded(width)):
                        lane.weights[topic] = (lane.document_counts[topic] + alpha[topic]) / (
                            sizes[topic] + beta_total
                        )
                    if is_supervised:
                        token = shard_bounds[document, shard_bounds.shape[1] - 1]
                        response.start_document(lane, document, token - shard_bounds[document, 0])
                    document += 1
                lane.row = words[lane.token] * width
                word_table[lane.row + topics[lane.token]] -= 1
                _update_counts(lane, topics[lane.token], -1, sizes, alpha, beta_total)
                index += 1
            for index in range(lane_count):
                lane = cython.address(lanes[index])
                token = min(lane.token + 1, lane.end - 1)
                prefetched ^= _prefetch_values(word_table + words[token] * width, width)
                _sum_columns(
                    word_table + lane.row, lane.weights, beta, width, lane.cumulative, totals + 8 * index
                )
                bits: cython.int = draw_high_bits(cython.address(state), 1442695040888963407, 24)
                points[index] = (bits + 1) * cython.cast(cython.float, 2.0**-24)
            _select_columns(totals, points, drawn)
            rows = width >> 3
            while rows > 1:
                step = (rows >> 1) << 3
                for index in range(lane_count):
                    drawn[index] += step * (lanes[index].cumulative[drawn[index] + step - 8] < points[index])
                rows -= rows >> 1
            for index in range(lane_count):
                lane = cython.address(lanes[index])
                topic = drawn[index]
                if alpha[topic] == 0:  # Rounding has moved the point into the padding.
                    topic = topics[lane.token]
                if is_supervised and topic != topics[lane.token]:
                    bits = draw_high_bits(cython.address(state), 1442695040888963407, 24)
                    threshold: cython.float = (bits + 1) * cython.cast(cython.float, 2.0**-24)
                    if not response.try_move(lane, topics[lane.token], topic, threshold):
                        topic = topics[lane.token]
                topics[lane.token] = topic
                word_table[lane.row + topic] += 1
                _update_counts(lane, topic, 1, sizes, alpha, beta_total)
                lane.token += 1
    return prefetched


def count_word_topics(
    words: cython.const[cython.int][::1], topics: cython.const[cython.short][::1], counts: Count[:, ::1]
) -> None:
    """Increment `counts` at each token's pair of `words` and `topics`."""
    token: Index
    for token in range(topics.shape[0]):
        counts[words[token], topics[token]] += 1


def count_document_tails(
    offsets: cython.const[cython.longlong][::1],
    topics: cython.const[cython.short][::1],
    starts: cython.const[cython.longlong][::1],
    cursors: cython.longlong[::1],
    tails: cython.int[::1],
) -> None:
    """Count in `tails[starts[k] + j]` the documents with more than j tokens of topic k.

    `offsets` delimits the documents in `topics`, and `cursors` must be a copy of `starts`.
    """
    document: Index
    token: Index
    for document in range(offsets.shape[0] - 1):
        for token in range(offsets[document], offsets[document + 1]):
            tails[cursors[topics[token]]] += 1
            cursors[topics[token]] += 1
        for token in range(offsets[document], offsets[document + 1]):
            cursors[topics[token]] = starts[topics[token]]
