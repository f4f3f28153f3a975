"""Viterbi and forward-backward for a second-order HMM, over a few candidate tags for each token."""

from typing import Any

import cython
import numpy as np


@cython.final
@cython.cclass
class TrigramLattice:
    """A lattice for sentences of up to `max_length` tokens. A cell pairs candidates of adjacent tokens.

    Word w may have the tags `candidates[w, :counts[w]]`, with the likelihoods in `emissions`. The last word
    represents the sentence boundary. P(c | a, b) is `transitions[contexts[a, b], c]`.
    """

    contexts: cython.const[cython.int][:, ::1]
    transitions: cython.const[cython.float][:, ::1]
    candidates: cython.const[cython.int][:, ::1]
    emissions: cython.const[cython.float][:, ::1]
    counts: cython.const[cython.int][::1]
    words: cython.int[::1]
    cells: cython.double[:, :, ::1]

    def __init__(
        self, contexts: Any, transitions: Any, candidates: Any, emissions: Any, counts: Any, max_length: int
    ) -> None:
        self.contexts, self.transitions = contexts, transitions
        self.candidates, self.emissions, self.counts = candidates, emissions, counts
        # Two boundaries precede a sentence's words, and one follows.
        self.words = np.full(max_length + 3, len(counts) - 1, np.int32)
        self.cells = np.empty((max_length + 3, candidates.shape[1], candidates.shape[1]))

    def decode_viterbi(
        self, words: cython.const[cython.int][::1], offsets: cython.const[cython.longlong][::1]
    ) -> Any:
        """Return the best path's candidate for each of `words`, in sentences that `offsets` delimits."""
        path: cython.int[::1] = np.empty(words.shape[0], np.int32)
        sentence: cython.Py_ssize_t
        step: cython.Py_ssize_t
        first: cython.int
        for sentence in range(offsets.shape[0] - 1):
            last: cython.Py_ssize_t = self._load_sentence(words[offsets[sentence] : offsets[sentence + 1]])
            self._run_forward(last, True)
            second: cython.int = 0
            third: cython.int = 0
            for first in range(self.counts[self.words[last - 1]]):
                if self.cells[last, first, 0] > self.cells[last, second, 0]:
                    second = first
            for step in range(last, 2, -1):
                path[offsets[sentence] + step - 3] = second
                best: cython.int = 0
                for first in range(1, self.counts[self.words[step - 2]]):
                    if self._compute_message(step, first, second, third) > self._compute_message(
                        step, best, second, third
                    ):
                        best = first
                second, third = best, second
        return np.asarray(path)

    def compute_marginals(
        self, words: cython.const[cython.int][::1], offsets: cython.const[cython.longlong][::1]
    ) -> Any:
        """Return the probability of each candidate for each of `words`. `offsets` delimits the sentences."""
        marginals: cython.double[:, ::1] = np.zeros((words.shape[0], self.candidates.shape[1]))
        posteriors: cython.double[::1] = np.empty(self.candidates.shape[1])
        sentence: cython.Py_ssize_t
        step: cython.Py_ssize_t
        second: cython.int
        for sentence in range(offsets.shape[0] - 1):
            last: cython.Py_ssize_t = self._load_sentence(words[offsets[sentence] : offsets[sentence + 1]])
            self._run_forward(last, False)
            for step in range(last, 2, -1):
                for second in range(self.counts[self.words[step - 1]]):
                    marginals[offsets[sentence] + step - 3, second] = self._propagate_posterior(
                        step, second, posteriors
                    )
        return np.asarray(marginals)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _load_sentence(self, words: cython.const[cython.int][::1]) -> cython.Py_ssize_t:
        """Return the step of the closing boundary."""
        token: cython.Py_ssize_t
        for token in range(words.shape[0]):
            self.words[token + 2] = words[token]
        self.words[words.shape[0] + 2] = self.words[0]
        self.cells[1, 0, 0] = 1
        return words.shape[0] + 2

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _compute_message(
        self, step: cython.Py_ssize_t, first: cython.int, second: cython.int, third: cython.int
    ) -> cython.double:
        """Return the mass that cell (`first`, `second`) of the previous step sends to (`second`, `third`)."""
        context: cython.int = self.contexts[
            self.candidates[self.words[step - 2], first], self.candidates[self.words[step - 1], second]
        ]
        tag: cython.int = self.candidates[self.words[step], third]
        return self.cells[step - 1, first, second] * self.transitions[context, tag]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _run_forward(self, last: cython.Py_ssize_t, is_viterbi: cython.bint) -> cython.void:
        step: cython.Py_ssize_t
        first: cython.int
        second: cython.int
        third: cython.int
        for step in range(2, last + 1):
            word: cython.int = self.words[step]
            total: cython.double = 0
            for second in range(self.counts[self.words[step - 1]]):
                for third in range(self.counts[word]):
                    mass: cython.double = 0
                    for first in range(self.counts[self.words[step - 2]]):
                        message: cython.double = self._compute_message(step, first, second, third)
                        mass = max(mass, message) if is_viterbi else mass + message
                    self.cells[step, second, third] = mass * self.emissions[word, third]
                    total += self.cells[step, second, third]
            for second in range(self.counts[self.words[step - 1]]):
                for third in range(self.counts[word]):
                    self.cells[step, second, third] /= total

    @cython.cfunc
    @cython.exceptval(check=False)
    def _propagate_posterior(
        self, step: cython.Py_ssize_t, second: cython.int, posteriors: cython.double[::1]
    ) -> cython.double:
        """Given posteriors in the cells of `step`, compute the previous ones that end in `second`."""
        first_count: cython.int = self.counts[self.words[step - 2]]
        marginal: cython.double = 0
        first: cython.int
        third: cython.int
        for first in range(first_count):
            posteriors[first] = 0
        for third in range(self.counts[self.words[step]]):
            posterior: cython.double = self.cells[step, second, third]
            marginal += posterior
            incoming: cython.double = 0
            for first in range(first_count):
                incoming += self._compute_message(step, first, second, third)
            if incoming > 0:
                for first in range(first_count):
                    posteriors[first] += (
                        posterior * self._compute_message(step, first, second, third) / incoming
                    )
        for first in range(first_count):
            self.cells[step - 1, first, second] = posteriors[first]
        return marginal
