"""CKY over a binarized grammar: Viterbi or total inside scores, and outside scores.

Each span has a cell with two layers. `bottom` holds the scores from a word or a binary rule, and `top` those
after at most one unary chain. To avoid underflow, a cell is divided by its maximum, whose logarithm is stored
in `scale`. Outside scores are derivatives of the sentence's log probability with respect to the scaled
scores, so inside times outside is the posterior.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.libc.math import INFINITY, exp, log
from cython.cimports.libc.string import memcpy, memset

Index = cython.typedef(cython.Py_ssize_t)

# Pair scores would dominate a long sentence's chart, so its outside pass recomputes those that it needs.
MAX_CACHED_PAIR_SCORES = cython.declare(cython.Py_ssize_t, 2**21)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _combine_scores(old: cython.double, new: cython.double, is_viterbi: cython.bint) -> cython.double:
    if is_viterbi:
        return new if new > old else old
    return old + new


@cython.final
@cython.cclass
class Chart:
    """The chart of a sentence of `length` words. `tables` holds the grammar, with validated indices."""

    pair_start: cython.int[::1]
    pair_wide_end: cython.int[::1]
    pair_left: cython.int[::1]
    pair_right: cython.int[::1]
    rule_start: cython.int[::1]
    rule_pair: cython.int[::1]
    rule_weight: cython.double[::1]
    chain_start: cython.int[::1]
    chain_child: cython.int[::1]
    chain_weight: cython.double[::1]

    length: Index
    symbol_count: Index
    pair_count: Index
    supports_outside: cython.bint
    caches_pairs: cython.bint
    top = cython.declare(cython.double[:, ::1], visibility="readonly")
    scale = cython.declare(cython.double[::1], visibility="readonly")
    bottom: cython.double[:, ::1]
    # The score of each pair of children that some rule has, over all the splits of the span.
    pair_scores: cython.double[:, ::1]
    # The symbols of each cell that have a score and are some rule's left child.
    active: cython.int[::1]
    active_start: Index[::1]
    # For each split of the current span: its two cells, and the factor that rescales their product.
    left_cells: Index[::1]
    right_cells: Index[::1]
    factors: cython.double[::1]

    outside_top = cython.declare(cython.double[:, ::1], visibility="readonly")
    outside_bottom = cython.declare(cython.double[:, ::1], visibility="readonly")
    outside_pairs: cython.double[::1]
    edges: cython.int[:, ::1]
    edge_count: Index

    def __init__(self, tables: Any, length: Index, supports_outside: cython.bint) -> None:
        """With `supports_outside`, the chart retains the scores that `fill_outside` needs."""
        self.pair_start, self.pair_wide_end = tables.pair_start, tables.pair_wide_end
        self.pair_left, self.pair_right = tables.pair_left, tables.pair_right
        self.rule_start, self.rule_pair = tables.rule_start, tables.rule_pair
        self.rule_weight = tables.rule_weight
        self.chain_start, self.chain_child = tables.chain_start, tables.chain_child
        self.chain_weight = tables.chain_weight
        self.length, self.supports_outside = length, supports_outside
        self.symbol_count, self.pair_count = tables.symbols, len(tables.pair_left)
        cell_count: Index = length * (length + 1) // 2
        stored_cell_count: Index = cell_count if supports_outside else 1
        self.caches_pairs = supports_outside and cell_count * self.pair_count <= MAX_CACHED_PAIR_SCORES
        self.top = np.empty((cell_count, self.symbol_count))
        self.scale = np.empty(cell_count)
        self.bottom = np.empty((stored_cell_count, self.symbol_count))
        self.pair_scores = np.empty((cell_count if self.caches_pairs else 1, self.pair_count + 1))
        self.active = np.empty(cell_count * self.symbol_count + 1, np.intc)
        self.active_start = np.zeros(cell_count + 1, np.intp)
        self.left_cells = np.empty(length, np.intp)
        self.right_cells = np.empty(length, np.intp)
        self.factors = np.empty(length)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _get_cell_index(self, start: Index, width: Index) -> Index:
        """Cells are ordered by `width`, then by `start`."""
        return (width - 1) * (2 * self.length - width + 2) // 2 + start

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _get_node_id(self, cell: Index, is_top: Index, symbol: Index) -> cython.int:
        return 1 + (2 * cell + is_top) * self.symbol_count + symbol

    def fill_inside(self, word_scores: cython.double[:, ::1], is_viterbi: cython.bint) -> None:
        """Compute inside scores from `word_scores`: maxima if `is_viterbi`, else sums."""
        width: Index
        start: Index
        for width in range(1, self.length + 1):
            PyErr_CheckSignals()
            for start in range(self.length - width + 1):
                cell: Index = self._get_cell_index(start, width)
                row: Index = cell if self.supports_outside else 0
                bottom: cython.p_double = cython.address(self.bottom[row, 0])
                pair_scores: cython.p_double = cython.address(self.pair_scores[cell * self.caches_pairs, 0])
                scale: cython.double = 0
                if width == 1:
                    memcpy(bottom, cython.address(word_scores[start, 0]), self.symbol_count * 8)
                else:
                    scale = self._find_splits(start, width)
                    self._score_pairs(width, pair_scores, is_viterbi)
                    self._apply_rules(pair_scores, bottom, is_viterbi)
                self._finish_cell(cell, bottom, scale, is_viterbi)

    @cython.cfunc
    def _find_splits(self, start: Index, width: Index) -> cython.double:
        """Set the cells of each split and its factor relative to the maximum scale, and return that scale."""
        maximum: cython.double = -INFINITY
        split: Index
        for split in range(1, width):
            left: Index = self._get_cell_index(start, split)
            right: Index = self._get_cell_index(start + split, width - split)
            self.left_cells[split], self.right_cells[split] = left, right
            self.factors[split] = self.scale[left] + self.scale[right]
            maximum = max(maximum, self.factors[split])
        for split in range(1, width):
            self.factors[split] = exp(self.factors[split] - maximum) if maximum > -INFINITY else 0
        return maximum

    @cython.cfunc
    def _score_pairs(self, width: Index, scores: cython.p_double, is_viterbi: cython.bint) -> cython.void:
        split: Index
        position: Index
        pair: Index
        memset(scores, 0, self.pair_count * 8)
        if self.pair_count == 0:
            return
        pair_right: cython.p_int = cython.address(self.pair_right[0])
        for split in range(1, width):
            factor: cython.double = self.factors[split]
            if factor == 0:
                continue
            cell: Index = self.left_cells[split]
            left: cython.p_double = cython.address(self.top[cell, 0])
            right: cython.p_double = cython.address(self.top[self.right_cells[split], 0])
            for position in range(self.active_start[cell], self.active_start[cell + 1]):
                symbol: Index = self.active[position]
                score: cython.double = factor * left[symbol]
                # Right children that can only cover one word come last among a symbol's pairs.
                end: Index = self.pair_start[symbol + 1] if split == width - 1 else self.pair_wide_end[symbol]
                for pair in range(self.pair_start[symbol], end):
                    scores[pair] = _combine_scores(scores[pair], score * right[pair_right[pair]], is_viterbi)

    @cython.cfunc
    def _apply_rules(
        self, scores: cython.p_double, bottom: cython.p_double, is_viterbi: cython.bint
    ) -> cython.void:
        symbol: Index
        rule: Index
        for symbol in range(self.symbol_count):
            total: cython.double = 0
            for rule in range(self.rule_start[symbol], self.rule_start[symbol + 1]):
                total = _combine_scores(
                    total, self.rule_weight[rule] * scores[self.rule_pair[rule]], is_viterbi
                )
            bottom[symbol] = total

    @cython.cfunc
    def _finish_cell(
        self, cell: Index, bottom: cython.p_double, scale: cython.double, is_viterbi: cython.bint
    ) -> cython.void:
        """Normalize the `bottom` layer, compute the top layer, and list the active symbols of `cell`."""
        symbol: Index
        chain: Index
        maximum: cython.double = 0
        for symbol in range(self.symbol_count):
            maximum = max(maximum, bottom[symbol])
        normalizer: cython.double = 1 / maximum if maximum > 1e-300 else 0
        self.scale[cell] = scale + log(maximum) if normalizer else -INFINITY
        for symbol in range(self.symbol_count):
            bottom[symbol] *= normalizer
        count: Index = self.active_start[cell]
        for symbol in range(self.symbol_count):
            total: cython.double = bottom[symbol]
            for chain in range(self.chain_start[symbol], self.chain_start[symbol + 1]):
                total = _combine_scores(
                    total, self.chain_weight[chain] * bottom[self.chain_child[chain]], is_viterbi
                )
            self.top[cell, symbol] = total
            self.active[count] = symbol
            count += (total > 0) & (self.pair_start[symbol] < self.pair_start[symbol + 1])
        self.active_start[cell + 1] = count

    def fill_outside(
        self,
        root: Index,
        threshold: cython.double,
        rule_counts: cython.double[::1],
        edges: cython.int[:, ::1],
    ) -> int:
        """Compute outside scores from the symbol `root`, pruning posteriors of at most `threshold`.

        Adds each binary rule's expected count to `rule_counts`. Writes (parent node, rule, left node, right
        node) rows to `edges`: chain ids follow those of binary rules, rule -1 is the empty chain, and node 0
        is no child. Returns the number of edges, which may exceed the capacity.
        """
        cell_count: Index = self.top.shape[0]
        self.outside_top = np.zeros((cell_count, self.symbol_count))
        self.outside_bottom = np.zeros((cell_count, self.symbol_count))
        self.outside_pairs = np.zeros(self.pair_count)
        self.edges, self.edge_count = edges, 0
        self.outside_top[cell_count - 1, root] = 1 / self.top[cell_count - 1, root]
        width: Index
        start: Index
        for width in range(self.length, 0, -1):
            PyErr_CheckSignals()
            for start in range(self.length - width, -1, -1):
                cell: Index = self._get_cell_index(start, width)
                if self._backpropagate_chains(cell, threshold) and width > 1:
                    rescale: cython.double = exp(self._find_splits(start, width) - self.scale[cell])
                    if not self.caches_pairs:
                        self._score_pairs(width, cython.address(self.pair_scores[0, 0]), False)
                    self._backpropagate_rules(cell, width, rescale, threshold, rule_counts)
                    self._backpropagate_pairs(width)
        return self.edge_count

    @cython.cfunc
    @cython.inline
    def _add_edge(self, parent: cython.int, rule: Index, left: cython.int, right: cython.int) -> cython.void:
        edge: Index = self.edge_count
        if edge < self.edges.shape[0]:
            self.edges[edge, 0], self.edges[edge, 1] = parent, rule
            self.edges[edge, 2], self.edges[edge, 3] = left, right
        self.edge_count += 1

    @cython.cfunc
    def _backpropagate_chains(self, cell: Index, threshold: cython.double) -> cython.bint:
        """Return whether any symbol in `cell` is above `threshold`."""
        symbol: Index
        chain: Index
        is_above_threshold: cython.bint = False
        for symbol in range(self.symbol_count):
            outside: cython.double = self.outside_top[cell, symbol]
            if outside * self.top[cell, symbol] <= threshold:
                continue
            is_above_threshold = True
            parent: cython.int = self._get_node_id(cell, 1, symbol)
            self.outside_bottom[cell, symbol] += outside
            if outside * self.bottom[cell, symbol] > threshold:
                self._add_edge(parent, -1, self._get_node_id(cell, 0, symbol), 0)
            for chain in range(self.chain_start[symbol], self.chain_start[symbol + 1]):
                child: Index = self.chain_child[chain]
                propagated: cython.double = outside * self.chain_weight[chain]
                self.outside_bottom[cell, child] += propagated
                if propagated * self.bottom[cell, child] > threshold:
                    self._add_edge(
                        parent, self.rule_pair.shape[0] + chain, self._get_node_id(cell, 0, child), 0
                    )
        return is_above_threshold

    @cython.cfunc
    def _backpropagate_rules(
        self,
        cell: Index,
        width: Index,
        rescale: cython.double,
        threshold: cython.double,
        rule_counts: cython.double[::1],
    ) -> cython.void:
        symbol: Index
        rule: Index
        for symbol in range(self.symbol_count):
            outside: cython.double = self.outside_bottom[cell, symbol]
            if outside * self.bottom[cell, symbol] <= threshold:
                continue
            for rule in range(self.rule_start[symbol], self.rule_start[symbol + 1]):
                pair: Index = self.rule_pair[rule]
                propagated: cython.double = outside * rescale * self.rule_weight[rule]
                posterior: cython.double = propagated * self.pair_scores[cell * self.caches_pairs, pair]
                if posterior > threshold:
                    rule_counts[rule] += posterior
                    self.outside_pairs[pair] += propagated
                    if self.edges.shape[0]:
                        self._add_splits(
                            self._get_node_id(cell, 0, symbol), rule, width, threshold / propagated
                        )

    @cython.cfunc
    def _add_splits(
        self, parent: cython.int, rule: Index, width: Index, min_score: cython.double
    ) -> cython.void:
        left: Index = self.pair_left[self.rule_pair[rule]]
        right: Index = self.pair_right[self.rule_pair[rule]]
        split: Index
        for split in range(1, width):
            left_cell: Index = self.left_cells[split]
            right_cell: Index = self.right_cells[split]
            if self.factors[split] * self.top[left_cell, left] * self.top[right_cell, right] > min_score:
                self._add_edge(
                    parent,
                    rule,
                    self._get_node_id(left_cell, 1, left),
                    self._get_node_id(right_cell, 1, right),
                )

    @cython.cfunc
    def _backpropagate_pairs(self, width: Index) -> cython.void:
        pair: Index
        split: Index
        for pair in range(self.pair_count):
            outside: cython.double = self.outside_pairs[pair]
            if outside == 0:
                continue
            self.outside_pairs[pair] = 0
            left: Index = self.pair_left[pair]
            right: Index = self.pair_right[pair]
            for split in range(1, width):
                left_cell: Index = self.left_cells[split]
                right_cell: Index = self.right_cells[split]
                propagated: cython.double = outside * self.factors[split]
                self.outside_top[left_cell, left] += propagated * self.top[right_cell, right]
                self.outside_top[right_cell, right] += propagated * self.top[left_cell, left]
