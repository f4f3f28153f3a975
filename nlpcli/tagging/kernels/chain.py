# nlpcli: simd
"""Dynamic programs over a first-order chain of tags: Viterbi, forward-backward and the CRF's gradient.

`scores[token, tag]` and `transitions[previous, tag]` are logarithms. The last row and column of `transitions`
represent the sentence boundary.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.libc.math import exp, fabs, log, sqrt

# A positive minimum, so that a sum over paths is never zero.
MIN_TRANSITION_FACTOR = cython.declare(cython.double, 1e-100)
# With more tags than this, one long sentence can take seconds, so signals are checked at every token.
SIGNAL_CHECK_TAG_COUNT = cython.declare(cython.int, 256)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _find_argmax(values: cython.p_float, count: cython.Py_ssize_t) -> cython.Py_ssize_t:
    best: cython.Py_ssize_t = 0
    maximum: cython.float = values[0]
    index: cython.Py_ssize_t
    for index in range(1, count):
        if values[index] > maximum:
            best, maximum = index, values[index]
    return best


def decode_viterbi(
    scores: cython.float[:, ::1],
    offsets: cython.const[cython.longlong][::1],
    transitions: cython.const[cython.float][:, ::1],
    max_gains: cython.const[cython.float][:, ::1],
) -> Any:
    """Return the best path through each sentence that `offsets` delimits. `scores` is overwritten.

    `max_gains[a, b]` bounds what tag b can gain on tag a in one step of `transitions`. A tag that trails the
    best one by more is on no best path, so pruning it is exact.
    """
    tag_count: cython.Py_ssize_t = scores.shape[1]
    path: cython.int[::1] = np.empty(scores.shape[0], np.int32)
    incoming: cython.float[::1] = np.empty(tag_count, np.float32)
    active: cython.int[:, ::1] = np.empty((np.diff(offsets).max(initial=0), tag_count + 1), np.int32)
    sentence: cython.Py_ssize_t
    token: cython.Py_ssize_t
    tag: cython.Py_ssize_t
    rank: cython.Py_ssize_t
    previous: cython.int
    candidates: cython.p_int
    for sentence in range(offsets.shape[0] - 1):
        for tag in range(tag_count):
            incoming[tag] = transitions[tag_count, tag]
        for token in range(offsets[sentence], offsets[sentence + 1]):
            if tag_count > SIGNAL_CHECK_TAG_COUNT:
                PyErr_CheckSignals()
            row: cython.p_float = cython.address(scores[token, 0])
            for tag in range(tag_count):
                row[tag] += incoming[tag]
            best: cython.Py_ssize_t = _find_argmax(row, tag_count)
            maximum: cython.float = row[best]
            for tag in range(tag_count):
                row[tag] -= maximum
                incoming[tag] = transitions[best, tag]
            # A row of `active` is a count, then the unpruned tags. The best tag is stored in `path`.
            candidates = cython.address(active[token - offsets[sentence], 0])
            count: cython.int = 0
            for tag in range(tag_count):
                candidates[count + 1] = tag
                count += row[tag] + max_gains[best, tag] > 0
            candidates[0], path[token] = count, best
            for rank in range(1, count + 1):
                previous = candidates[rank]
                previous_score: cython.float = row[previous]
                for tag in range(tag_count):
                    incoming[tag] = max(incoming[tag], previous_score + transitions[previous, tag])
        tag = tag_count
        for token in range(offsets[sentence + 1] - 1, offsets[sentence] - 1, -1):
            maximum = transitions[path[token], tag]
            candidates = cython.address(active[token - offsets[sentence], 0])
            for rank in range(1, candidates[0] + 1):
                previous = candidates[rank]
                if scores[token, previous] + transitions[previous, tag] > maximum:
                    maximum, path[token] = scores[token, previous] + transitions[previous, tag], previous
            tag = path[token]
    return np.asarray(path)


@cython.final
@cython.cclass
class ChainLattice:
    """Forward-backward with `transitions`, for sentences of up to `max_length` tokens.

    It replaces rows of `scores` with marginals. A tag whose forward probability is below `beam` times the
    token's maximum is pruned, so 0 is exact.
    """

    scores: cython.float[:, ::1]
    transitions: cython.float[:, ::1]
    factors: cython.double[:, ::1]
    pair_sums: cython.double[:, ::1]
    squares: cython.double[:, ::1]
    is_dirty: cython.uchar[::1]
    forward: cython.double[:, ::1]
    incoming: cython.double[:, ::1]
    active: cython.int[:, ::1]
    active_counts: cython.int[::1]
    ratios: cython.double[::1]
    boundary: cython.Py_ssize_t
    beam: cython.double

    def __init__(self, scores: Any, transitions: Any, max_length: int, beam: float = 0.0) -> None:
        size = len(transitions)
        self.scores, self.boundary, self.beam = scores, size - 1, beam
        self.transitions = np.require(transitions, np.float32, ["C", "W"])
        self.factors = np.maximum(np.exp(transitions, dtype=np.float64), MIN_TRANSITION_FACTOR)
        self.pair_sums = np.zeros((size, size))
        self.squares = np.ones((size, size))
        self.is_dirty = np.zeros(size, np.uint8)
        # Step 0 is the boundary before the sentence, and the closing boundary follows the last token.
        self.forward = np.empty((max_length + 1, size))
        self.incoming = np.empty((max_length + 1, size))
        self.active = np.empty((max_length + 1, size), np.int32)
        self.active_counts = np.empty(max_length + 1, np.int32)
        self.forward[0, self.boundary], self.active[0, 0], self.active_counts[0] = 1, self.boundary, 1
        self.ratios = np.empty(size)

    @property
    def pair_counts(self) -> Any:
        """The expected transition counts so far, minus those of any gold paths, which is the gradient."""
        return np.multiply(self.pair_sums, self.factors)

    def compute_marginals(self, offsets: cython.const[cython.longlong][::1]) -> cython.double:
        """Process the sentences that `offsets` delimits, and return their total log partition function."""
        log_total: cython.double = 0
        sentence: cython.Py_ssize_t
        for sentence in range(offsets.shape[0] - 1):
            log_total += self._run_forward_backward(offsets[sentence], offsets[sentence + 1])
        return log_total

    @cython.cfunc
    def _run_forward_backward(self, start: cython.Py_ssize_t, stop: cython.Py_ssize_t) -> cython.double:
        log_total: cython.double = 0
        step: cython.Py_ssize_t
        for step in range(stop - start):
            if self.boundary > SIGNAL_CHECK_TAG_COUNT:
                PyErr_CheckSignals()
            self._apply_transitions(step)
            log_total += self._apply_emissions(step + 1, cython.address(self.scores[start + step, 0]))
        self._apply_transitions(stop - start)
        self._run_backward(start, stop - start)
        return log_total + log(self.incoming[stop - start, self.boundary])

    @cython.cfunc
    @cython.exceptval(check=False)
    def _apply_transitions(self, step: cython.Py_ssize_t) -> cython.void:
        incoming: cython.p_double = cython.address(self.incoming[step, 0])
        size: cython.Py_ssize_t = self.boundary + 1
        tag: cython.Py_ssize_t
        rank: cython.Py_ssize_t
        for tag in range(size):
            incoming[tag] = 0
        for rank in range(self.active_counts[step]):
            previous: cython.int = self.active[step, rank]
            mass: cython.double = self.forward[step, previous]
            factors: cython.p_double = cython.address(self.factors[previous, 0])
            for tag in range(size):
                incoming[tag] += mass * factors[tag]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _apply_emissions(self, step: cython.Py_ssize_t, scores: cython.p_float) -> cython.double:
        """Apply a token's `scores` to the incoming mass, normalize, and return the log scale."""
        forward: cython.p_double = cython.address(self.forward[step, 0])
        active: cython.p_int = cython.address(self.active[step, 0])
        maximum: cython.float = scores[_find_argmax(scores, self.boundary)]
        # The beam also skips the exponentials of low-scoring tags, with a margin for the transition score.
        threshold: cython.double = maximum + log(self.beam) - 2
        candidate_count: cython.int = 0
        tag: cython.Py_ssize_t
        rank: cython.Py_ssize_t
        for tag in range(self.boundary):
            active[candidate_count] = tag
            candidate_count += not scores[tag] < threshold
        best: cython.double = 0
        for rank in range(candidate_count):
            tag = active[rank]
            forward[tag] = self.incoming[step - 1, tag] * exp(scores[tag] - maximum)
            best = max(best, forward[tag])
        count: cython.int = 0
        for rank in range(candidate_count):
            tag = active[count] = active[rank]
            forward[tag] /= best
            count += forward[tag] > self.beam
        self.active_counts[step] = count
        return maximum + log(best)

    @cython.cfunc
    def _run_backward(self, start: cython.Py_ssize_t, length: cython.Py_ssize_t) -> cython.void:
        """Distribute each tag's marginal over the previous tags, in proportion to their forward messages."""
        ratios: cython.p_double = cython.address(self.ratios[0])
        size: cython.Py_ssize_t = self.boundary + 1
        step: cython.Py_ssize_t
        rank: cython.Py_ssize_t
        tag: cython.Py_ssize_t
        for tag in range(size):
            ratios[tag] = 0
        ratios[self.boundary] = 1 / self.incoming[length, self.boundary]
        for step in range(length, -1, -1):
            if self.boundary > SIGNAL_CHECK_TAG_COUNT:
                PyErr_CheckSignals()
            for rank in range(self.active_counts[step]):
                previous: cython.int = self.active[step, rank]
                mass: cython.double = self.forward[step, previous]
                factors: cython.p_double = cython.address(self.factors[previous, 0])
                pair_sums: cython.p_double = cython.address(self.pair_sums[previous, 0])
                backward: cython.double = 0
                for tag in range(size):
                    backward += factors[tag] * ratios[tag]
                    pair_sums[tag] += mass * ratios[tag]
                self.forward[step, previous] = mass * backward
                self.is_dirty[previous] = True
            if step == 0:
                break
            marginals: cython.p_float = cython.address(self.scores[start + step - 1, 0])
            for tag in range(self.boundary):
                marginals[tag] = 0
            for tag in range(size):
                ratios[tag] = 0
            for rank in range(self.active_counts[step]):
                tag = self.active[step, rank]
                marginals[tag] = self.forward[step, tag]
                ratios[tag] = self.forward[step, tag] / self.incoming[step - 1, tag]
        self.forward[0, self.boundary] = 1


@cython.final
@cython.cclass
class CrfLoss:
    """The softmax-margin loss, with `margin`, of the `gold` tags of the sentence in `lattice`."""

    lattice: ChainLattice
    gold: cython.const[cython.int][::1]
    margin: cython.float

    def __init__(self, lattice: ChainLattice, gold: Any, margin: float) -> None:
        self.lattice, self.gold, self.margin = lattice, gold, margin

    def compute_gradient(self, start: cython.Py_ssize_t, stop: cython.Py_ssize_t) -> cython.double:
        """Return the loss of the tokens from `start` to `stop`, and store its gradient as the scores."""
        lattice: ChainLattice = self.lattice
        gold_score: cython.double = 0
        previous: cython.Py_ssize_t = lattice.boundary
        token: cython.Py_ssize_t
        for token in range(start, stop + 1):
            tag: cython.Py_ssize_t = lattice.boundary
            if token < stop:
                tag = self.gold[token]
                lattice.scores[token - start, tag] -= self.margin
                gold_score += lattice.scores[token - start, tag]
            gold_score += lattice.transitions[previous, tag]
            lattice.pair_sums[previous, tag] -= 1 / lattice.factors[previous, tag]
            lattice.is_dirty[previous] = True
            previous = tag
        log_total: cython.double = lattice._run_forward_backward(0, stop - start)
        for token in range(start, stop):
            lattice.scores[token - start, self.gold[token]] -= 1
        return log_total - gold_score

    def update_transitions(self, rate: cython.double) -> None:
        """Apply an AdaGrad step at `rate` for the accumulated gradient. Small components are deferred."""
        lattice: ChainLattice = self.lattice
        previous: cython.Py_ssize_t
        tag: cython.Py_ssize_t
        for previous in range(lattice.boundary + 1):
            if not lattice.is_dirty[previous]:
                continue
            lattice.is_dirty[previous] = False
            for tag in range(lattice.boundary + 1):
                error: cython.double = lattice.pair_sums[previous, tag] * lattice.factors[previous, tag]
                if fabs(error) > 0.05:
                    lattice.squares[previous, tag] += error * error
                    lattice.transitions[previous, tag] -= rate * error / sqrt(lattice.squares[previous, tag])
                    lattice.factors[previous, tag] = exp(lattice.transitions[previous, tag])
                    lattice.pair_sums[previous, tag] = 0
