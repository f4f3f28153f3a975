# nlpcli: simd
"""Sparse weight rows, one for each feature: summing them into scores, and training them with AdaGrad.

Row f is `tags[starts[f]:starts[f + 1]]` with the matching `values`. A row as long as the tag set lists every
tag in order, and is added with SIMD instructions.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import fabsf, sqrtf

from nlpcli.numeric.inline.random_numbers import draw_high_bits

# A smaller error does not justify the memory traffic of an update.
MIN_ERROR = cython.declare(cython.float, 0.01)
PREFETCH_TOKEN_COUNT = cython.declare(cython.Py_ssize_t, 32)


def count_feature_tags(
    features: cython.const[cython.int][:, ::1],
    gold: cython.const[cython.int][::1],
    feature_count: cython.Py_ssize_t,
) -> tuple[Any, Any, Any]:
    """Return the frequency of each of the `feature_count` features in `features`, and two parallel arrays.

    Those hold the distinct pairs of a feature and a `gold` tag, in ascending tag order.
    """
    counts: cython.int[::1] = np.zeros(feature_count, np.int32)
    last_tags: cython.int[::1] = np.full(feature_count, -1, np.int32)
    by_tag: cython.longlong[::1] = np.argsort(gold, kind="stable")
    # Pages that are never written use no memory.
    pair_features: cython.int[::1] = np.empty(features.size, np.int32)
    pair_tags: cython.ushort[::1] = np.empty(features.size, np.uint16)
    pair_count: cython.Py_ssize_t = 0
    rank: cython.Py_ssize_t
    column: cython.Py_ssize_t
    for rank in range(by_tag.shape[0]):
        token: cython.longlong = by_tag[rank]
        for column in range(features.shape[1]):
            feature: cython.int = features[token, column]
            if feature < 0:
                continue
            counts[feature] += 1
            if last_tags[feature] != gold[token]:
                last_tags[feature] = gold[token]
                pair_features[pair_count] = feature
                pair_tags[pair_count] = gold[token]
                pair_count += 1
    return np.asarray(counts), np.asarray(pair_features)[:pair_count], np.asarray(pair_tags)[:pair_count]


def sum_by_word(
    words: cython.const[cython.int][::1],
    rows: cython.const[cython.float][:, ::1],
    totals: cython.double[:, ::1],
) -> None:
    """Add each token's row of `rows` to the row of `totals` for its id in `words`."""
    token: cython.Py_ssize_t
    tag: cython.Py_ssize_t
    for token in range(words.shape[0]):
        for tag in range(rows.shape[1]):
            totals[words[token], tag] += rows[token, tag]


def sum_table_rows(
    tables: cython.const[cython.float][:, :, ::1], row_indices: cython.const[cython.int][:, ::1]
) -> Any:
    """Return for each token the sum of one row from each of `tables`: row `row_indices[token, table]`."""
    sums: cython.float[:, ::1] = np.zeros((row_indices.shape[0], tables.shape[2]), np.float32)
    token: cython.Py_ssize_t
    table: cython.Py_ssize_t
    tag: cython.Py_ssize_t
    for token in range(row_indices.shape[0]):
        for table in range(tables.shape[0]):
            row: cython.int = row_indices[token, table]
            for tag in range(tables.shape[2]):
                sums[token, tag] += tables[table, row, tag]
    return np.asarray(sums)


@cython.cclass
class FeatureScorer:
    """Scores `tag_count` tags with the weight rows (`starts`, `tags`, `values`)."""

    starts: cython.const[cython.int][::1]
    tags: cython.const[cython.ushort][::1]
    values: cython.const[cython.float][::1]
    tag_count: cython.Py_ssize_t
    prefetched: cython.float

    def __init__(self, starts: Any, tags: Any, values: Any, tag_count: int) -> None:
        self.starts, self.tags, self.values, self.tag_count = starts, tags, values, tag_count

    @cython.cfunc
    @cython.final
    @cython.exceptval(check=False)
    def _prefetch_rows(self, features: cython.p_int, count: cython.Py_ssize_t) -> cython.void:
        """Read the start of each row, only so that the cache misses overlap."""
        last: cython.int = self.values.shape[0] - 1
        total: cython.float = 0
        index: cython.Py_ssize_t
        for index in range(count if last >= 0 else 0):
            start: cython.int = min(self.starts[features[index] + (features[index] < 0)], last)
            total += self.values[start] + self.tags[start]
        self.prefetched = total

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.exceptval(check=False)
    def _add_rows(self, features: cython.p_int, count: cython.int, scores: cython.p_float) -> cython.void:
        index: cython.Py_ssize_t
        entry: cython.Py_ssize_t
        for index in range(count):
            start: cython.Py_ssize_t = self.starts[features[index]]
            stop: cython.Py_ssize_t = self.starts[features[index] + 1]
            if stop - start == self.tag_count:
                for entry in range(self.tag_count):
                    scores[entry] += self.values[start + entry]
            else:
                for entry in range(start, stop):
                    scores[self.tags[entry]] += self.values[entry]

    def add_scores(self, features: cython.const[cython.int][:, ::1], scores: cython.float[:, ::1]) -> None:
        """Add to each token's `scores` the rows of its `features`, skipping those that are -1."""
        active: cython.int[::1] = np.empty(features.shape[1] + 1, np.int32)
        token: cython.Py_ssize_t
        column: cython.Py_ssize_t
        for token in range(features.shape[0] if features.shape[1] else 0):
            if token % PREFETCH_TOKEN_COUNT == 0:
                prefetch_count: cython.Py_ssize_t = (
                    min(PREFETCH_TOKEN_COUNT, features.shape[0] - token) * features.shape[1]
                )
                self._prefetch_rows(
                    cython.cast(cython.p_int, cython.address(features[token, 0])), prefetch_count
                )
            count: cython.int = 0
            for column in range(features.shape[1]):
                active[count] = features[token, column]
                count += active[count] >= 0
            self._add_rows(cython.address(active[0]), count, cython.address(scores[token, 0]))


@cython.final
@cython.cclass
class AdaGradTrainer(FeatureScorer):
    """Trains the weight `rows` on `features`, one sentence at a time, through the buffer `scores`.

    `rate` is the learning rate, and `damping` the initial squared gradient. Each feature is omitted with
    probability `dropout`, from the random state `seed`.
    """

    weights: cython.float[::1]
    squares: cython.float[::1]
    features: cython.const[cython.int][:, ::1]
    scores: cython.float[:, ::1]
    keep_threshold: cython.ulonglong
    active: cython.int[:, ::1]
    active_counts: cython.int[::1]
    error_tags: cython.int[::1]
    state: cython.ulonglong
    rate: cython.float

    def __init__(
        self,
        rows: tuple[Any, Any, Any],
        features: Any,
        scores: Any,
        dropout: float,
        rate: float,
        damping: float,
        seed: int,
    ) -> None:
        FeatureScorer.__init__(self, *rows, scores.shape[1])
        self.weights = rows[2]
        self.squares = np.full(len(rows[2]), damping, np.float32)
        self.features, self.scores, self.rate, self.state = features, scores, rate, seed
        self.keep_threshold = int((1 - dropout) * 2**31)
        self.active = np.empty((len(scores), features.shape[1]), np.int32)
        self.active_counts = np.empty(len(scores), np.int32)
        self.error_tags = np.empty(self.tag_count, np.int32)

    def score_sentence(self, start: cython.Py_ssize_t, stop: cython.Py_ssize_t) -> None:
        """Write the scores of the tokens from `start` to `stop` to the buffer."""
        state: cython.ulonglong = self.state
        token: cython.Py_ssize_t
        column: cython.Py_ssize_t
        first: cython.p_int = cython.cast(cython.p_int, cython.address(self.features[start, 0]))
        self._prefetch_rows(first, (stop - start) * self.features.shape[1])
        for token in range(stop - start):
            active: cython.p_int = cython.address(self.active[token, 0])
            count: cython.int = 0
            for column in range(self.features.shape[1]):
                bits: cython.uint = draw_high_bits(cython.address(state), 1, 31)
                active[count] = self.features[start + token, column]
                count += (active[count] >= 0) & (bits < self.keep_threshold)
            self.active_counts[token] = count
            scores: cython.p_float = cython.address(self.scores[token, 0])
            for column in range(self.tag_count):
                scores[column] = 0
            self._add_rows(active, count, scores)
        self.state = state

    def update_weights(self, length: cython.Py_ssize_t) -> None:
        """Update the weights from the first `length` rows of the buffer, which now hold the gradient."""
        token: cython.Py_ssize_t
        tag: cython.Py_ssize_t
        column: cython.Py_ssize_t
        for token in range(length):
            errors: cython.p_float = cython.address(self.scores[token, 0])
            error_count: cython.int = 0
            for tag in range(self.tag_count):
                self.error_tags[error_count] = tag
                error_count += fabsf(errors[tag]) > MIN_ERROR
            if error_count:
                for column in range(self.active_counts[token]):
                    self._update_row(self.active[token, column], errors, error_count)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _update_row(
        self, feature: cython.int, errors: cython.p_float, error_count: cython.int
    ) -> cython.void:
        start: cython.Py_ssize_t = self.starts[feature]
        stop: cython.Py_ssize_t = self.starts[feature + 1]
        entry: cython.Py_ssize_t
        if stop - start == self.tag_count:
            for entry in range(error_count):
                self._update_weight(start + self.error_tags[entry], errors[self.error_tags[entry]])
        else:
            for entry in range(start, stop):
                self._update_weight(entry, errors[self.tags[entry]])

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _update_weight(self, entry: cython.Py_ssize_t, error: cython.float) -> cython.void:
        self.squares[entry] += error * error
        self.weights[entry] -= self.rate * error / sqrtf(self.squares[entry])
