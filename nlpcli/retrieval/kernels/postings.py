"""Top-k search in an inverted index.

The postings of term `t` are the entries `starts[t] : starts[t + 1]` of `documents` (ascending) and `counts`.
"""

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.string import memchr

from nlpcli.numeric.inline.heap import replace_worst, sort_heap

# The number of documents scored together. Their sums stay in the cache, and the threshold rises between
# windows.
WINDOW_SIZE = cython.declare(cython.int, 1024)
# A bound is a sum in another order than the score, so it may round differently.
BOUND_MARGIN = cython.declare(cython.double, 1 + 1e-9)


@cython.final
@cython.cclass
class MaxScoreRanker:
    """Exact top-k search by MaxScore, over the postings `documents` and `counts`.

    A term adds `weight * count / (norms[document] + count)` if `saturates` (BM25), and otherwise `weight *
    count / norms[document]`, which is at most its weight. Terms whose total weight cannot reach the threshold
    are non-essential: their postings are only probed for the other terms' candidates.
    """

    documents: cython.const[cython.int][::1]
    counts: cython.const[cython.float][::1]
    norms: cython.const[cython.double][::1]
    saturates: cython.bint
    # The current query.
    cursors: cython.longlong[::1]
    ends: cython.const[cython.longlong][::1]
    weights: cython.const[cython.double][::1]
    bounds: cython.double[::1]
    sums: cython.double[::1]
    is_candidate: cython.uchar[::1]
    # The heap of the best documents so far. Its first score is the threshold.
    top_scores: cython.double[::1]
    top_documents: cython.int[::1]

    def __init__(self, documents: object, counts: object, norms: object, saturates: bool) -> None:
        self.documents = documents
        self.counts = counts
        self.norms = norms
        self.saturates = saturates

    def __reduce__(self) -> tuple[object, ...]:
        return MaxScoreRanker, (*map(np.asarray, [self.documents, self.counts, self.norms]), self.saturates)

    def find_top_documents(
        self, starts: object, ends: object, weights: object, max_count: int
    ) -> tuple[object, object]:
        """Return the best `max_count` documents and their scores. Raises ValueError for a corrupt posting.

        The query terms have postings from `starts` to `ends`, and are in descending order of `weights`.
        """
        self.cursors = np.array(starts, np.int64)
        self.ends = ends
        self.weights = weights
        self.bounds = np.cumsum(weights[::-1])[::-1] * BOUND_MARGIN
        self.sums = np.zeros(WINDOW_SIZE)
        self.is_candidate = np.zeros(WINDOW_SIZE, np.uint8)
        term: cython.Py_ssize_t
        essential_count: cython.Py_ssize_t = self.weights.shape[0]
        for term in range(essential_count):
            if not 0 <= self.cursors[term] <= self.ends[term] <= self.documents.shape[0]:
                raise ValueError("a term's posting offsets are out of range")

        size: cython.Py_ssize_t = max(1, min(max_count, self.norms.shape[0]))
        scores, documents = np.full(size, -INFINITY), np.zeros(size, np.int32)
        self.top_scores, self.top_documents = scores, documents
        base: cython.longlong = self._find_next_document(essential_count)
        while base >= 0:
            for term in range(essential_count):
                self._accumulate_postings(term, base)
            self._finish_window(base, essential_count)
            while essential_count and self.bounds[essential_count - 1] < self.top_scores[0]:
                essential_count -= 1
            base = self._find_next_document(essential_count)
        size = sort_heap(cython.address(self.top_scores[0]), cython.address(self.top_documents[0]), size)
        return documents[:size], scores[:size]

    @cython.cfunc
    @cython.exceptval(-2)
    def _find_next_document(self, essential_count: cython.Py_ssize_t) -> cython.longlong:
        """Return the first remaining document of the essential terms, or -1."""
        first: cython.longlong = -1
        term: cython.Py_ssize_t
        for term in range(essential_count):
            if self.cursors[term] < self.ends[term]:
                document: cython.int = self.documents[self.cursors[term]]
                if document < 0:
                    raise ValueError(f"a posting has the invalid document index {document}")
                if first < 0 or document < first:
                    first = document
        return first

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _get_weight_fraction(self, posting: cython.longlong) -> cython.double:
        """Return the fraction of its term's weight that `posting` contributes, or -1 if it is corrupt."""
        document: cython.int = self.documents[posting]
        count: cython.double = self.counts[posting]
        if document >= self.norms.shape[0]:
            return -1
        denominator: cython.double = self.norms[document] + count if self.saturates else self.norms[document]
        return count / denominator if 0 < count <= denominator < INFINITY else -1

    @cython.cfunc
    @cython.exceptval(-1)
    def _accumulate_postings(self, term: cython.Py_ssize_t, base: cython.longlong) -> cython.int:
        posting: cython.longlong = self.cursors[term]
        end: cython.longlong = self.ends[term]
        weight: cython.double = self.weights[term]
        while posting < end:
            slot: cython.longlong = self.documents[posting] - base
            if slot >= WINDOW_SIZE:
                break
            if slot < 0:
                raise ValueError("a term's postings are out of order")
            fraction: cython.double = self._get_weight_fraction(posting)
            if fraction < 0:
                raise ValueError(f"posting {posting} has an invalid document or count")
            self.sums[slot] += weight * fraction
            self.is_candidate[slot] = 1
            posting += 1
        self.cursors[term] = posting
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _finish_window(self, base: cython.longlong, essential_count: cython.Py_ssize_t) -> cython.int:
        """Add the non-essential terms to each candidate, while it can still exceed the threshold."""
        flags: cython.p_uchar = cython.address(self.is_candidate[0])
        flag = cython.cast(cython.p_uchar, memchr(flags, 1, WINDOW_SIZE))
        while flag:
            slot: cython.Py_ssize_t = flag - flags
            score: cython.double = self.sums[slot]
            self.sums[slot] = 0
            self.is_candidate[slot] = 0
            term: cython.Py_ssize_t = essential_count
            while term < self.weights.shape[0] and score + self.bounds[term] >= self.top_scores[0]:
                if self._seek_document(term, base + slot):
                    fraction: cython.double = self._get_weight_fraction(self.cursors[term])
                    if fraction < 0:
                        raise ValueError(f"posting {self.cursors[term]} has an invalid document or count")
                    score += self.weights[term] * fraction
                term += 1
            if score > self.top_scores[0]:
                replace_worst(
                    cython.address(self.top_scores[0]),
                    cython.address(self.top_documents[0]),
                    self.top_scores.shape[0],
                    score,
                    base + slot,
                )
            flag = cython.cast(cython.p_uchar, memchr(flag, 1, WINDOW_SIZE - slot))
        return 0

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _seek_document(self, term: cython.Py_ssize_t, document: cython.longlong) -> cython.bint:
        """Advance the cursor of `term` to `document` by galloping search. Returns whether it is there."""
        low: cython.longlong = self.cursors[term]
        end: cython.longlong = self.ends[term]
        high: cython.longlong = low
        step: cython.longlong = 1
        while high < end and self.documents[high] < document:
            low = high + 1
            high += step
            step *= 2
        high = min(high, end)
        while low < high:
            middle: cython.longlong = (low + high) // 2
            if self.documents[middle] < document:
                low = middle + 1
            else:
                high = middle
        self.cursors[term] = low
        return low < end and self.documents[low] == document
