# nlpcli: simd
"""The inside-outside algorithm over a forest whose nodes hold a vector, with one score for each substate.

A forest is a list of edges (parent, rule, left, right), grouped by parent, in topological order with the root
last. Node 0 is the missing child of a unary rule, and the leaves follow it. Rule -1 is the identity on its
left child. A training tree is a forest with one edge for each node, so one kernel both trains and parses.

A rule is a list of rows: a substate of each child, and a probability for each substate of the parent. Vectors
are scaled as in the chart kernel, so inside times outside is the posterior.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, exp, log

Index = cython.typedef(cython.Py_ssize_t)
PARENT = cython.declare(cython.const[cython.int], 0)
RULE = cython.declare(cython.const[cython.int], 1)
LEFT = cython.declare(cython.const[cython.int], 2)
RIGHT = cython.declare(cython.const[cython.int], 3)
# Vectors are padded to a multiple of this. A loop of fixed length compiles to a few vector instructions.
LANES = cython.declare(cython.const[cython.int], 16)
# Dropping smaller posteriors changes no result, and avoids slow denormal numbers.
MIN_POSTERIOR = cython.declare(cython.const[cython.double], 1e-12)


@cython.final
@cython.cclass
class SubstateRules:
    """The rows of a grammar: `row_start` delimits each rule's `row_left`, `row_right` and `weights`.

    The caller has validated the substate indices.
    """

    row_start: cython.const[cython.int][::1]
    row_left: cython.const[cython.uchar][::1]
    row_right: cython.const[cython.uchar][::1]
    weights: cython.float[:, ::1]
    width: Index

    def __init__(self, row_start: object, row_left: object, row_right: object, weights: object) -> None:
        self.row_start, self.row_left, self.row_right = row_start, row_left, row_right
        self.weights = weights
        self.width = self.weights.shape[1]

    def __reduce__(self) -> tuple[object, ...]:
        tables = [self.row_start, self.row_left, self.row_right, self.weights]
        return type(self), tuple(map(np.asarray, tables))

    def compute_inside(
        self,
        edges: cython.int[:, ::1],
        vectors: cython.float[:, ::1],
        scales: cython.double[::1],
        factors: cython.float[::1],
    ) -> None:
        """Fill the inner nodes' `vectors` and log `scales`, and the `factors` of `edges`."""
        first: Index = 0
        edge: Index
        state: Index
        while first < edges.shape[0]:
            node: Index = edges[first, PARENT]
            vector: cython.p_float = cython.address(vectors[node, 0])
            scale: cython.double = -INFINITY
            end: Index = first
            while end < edges.shape[0] and edges[end, PARENT] == node:
                scale = max(scale, scales[edges[end, LEFT]] + scales[edges[end, RIGHT]])
                end += 1
            for state in range(self.width):
                vector[state] = 0
            for edge in range(first, end):
                edge_scale: cython.double = scales[edges[edge, LEFT]] + scales[edges[edge, RIGHT]]
                factors[edge] = 0
                if edge_scale > scale - 40:
                    factors[edge] = 1 if edge_scale == scale else exp(edge_scale - scale)
                    left: cython.p_float = cython.address(vectors[edges[edge, LEFT], 0])
                    right: cython.p_float = cython.address(vectors[edges[edge, RIGHT], 0])
                    self._add_inside_scores(edges[edge, RULE], factors[edge], left, right, vector)
            total: cython.float = 0
            for state in range(self.width):
                total += vector[state]
            normalizer: cython.float = 1 / total if total > 1e-25 else 0
            scales[node] = scale + log(total) if normalizer else -INFINITY
            for state in range(self.width):
                vector[state] *= normalizer
            for edge in range(first, end):
                factors[edge] *= normalizer
            first = end

    @cython.cfunc
    @cython.exceptval(check=False)
    def _add_inside_scores(
        self,
        rule: Index,
        factor: cython.float,
        left: cython.p_float,
        right: cython.p_float,
        out: cython.p_float,
    ) -> cython.void:
        sums = cython.declare(cython.float[16])
        block: Index
        lane: Index
        row: Index
        if rule < 0:
            for lane in range(self.width):
                out[lane] += factor * left[lane]
            return
        for block in range(0, self.width, 16):
            for lane in range(LANES):
                sums[lane] = 0
            for row in range(self.row_start[rule], self.row_start[rule + 1]):
                children: cython.float = left[self.row_left[row]] * right[self.row_right[row]]
                weights: cython.p_float = cython.address(self.weights[row, block])
                for lane in range(LANES):
                    sums[lane] += children * weights[lane]
            for lane in range(LANES):
                out[block + lane] += factor * sums[lane]

    def compute_outside(
        self,
        edges: cython.int[:, ::1],
        vectors: cython.float[:, ::1],
        factors: cython.float[::1],
        outsides: cython.float[:, ::1],
        posteriors: cython.float[::1],
        gradient: cython.float[:, ::1],
    ) -> None:
        """Accumulate `outsides`, in which the roots are initialized, and fill the `posteriors` of `edges`.

        `vectors` and `factors` come from `compute_inside`. Unless it is empty, `gradient` accumulates the
        derivative with respect to the weights, whose product with them is the expected counts.
        """
        edge: Index
        state: Index
        for edge in range(edges.shape[0] - 1, -1, -1):
            parent: Index = edges[edge, PARENT]
            rule: Index = edges[edge, RULE]
            factor: cython.float = factors[edge]
            parent_outside: cython.p_float = cython.address(outsides[parent, 0])
            left: cython.p_float = cython.address(vectors[edges[edge, LEFT], 0])
            right: cython.p_float = cython.address(vectors[edges[edge, RIGHT], 0])
            left_outside: cython.p_float = cython.address(outsides[edges[edge, LEFT], 0])
            right_outside: cython.p_float = cython.address(outsides[edges[edge, RIGHT], 0])
            posterior: cython.float = 0
            for state in range(self.width):
                posterior += parent_outside[state] * vectors[parent, state]
            if posterior < MIN_POSTERIOR or factor == 0:
                posterior = 0
            elif rule < 0:
                posterior = 0
                for state in range(self.width):
                    left_outside[state] += factor * parent_outside[state]
                    posterior += factor * parent_outside[state] * left[state]
            else:
                posterior = self._add_outside_scores(
                    rule, factor, parent_outside, left, right, left_outside, right_outside
                )
                if gradient.shape[0]:
                    self._add_gradient(
                        rule, factor, parent_outside, left, right, cython.address(gradient[0, 0])
                    )
            posteriors[edge] = posterior

    @cython.cfunc
    @cython.exceptval(check=False)
    def _add_outside_scores(
        self,
        rule: Index,
        factor: cython.float,
        parent_outside: cython.p_float,
        left: cython.p_float,
        right: cython.p_float,
        left_outside: cython.p_float,
        right_outside: cython.p_float,
    ) -> cython.float:
        scaled = cython.declare(cython.float[16])
        posterior: cython.float = 0
        block: Index
        lane: Index
        row: Index
        for block in range(0, self.width, 16):
            for lane in range(LANES):
                scaled[lane] = factor * parent_outside[block + lane]
            for row in range(self.row_start[rule], self.row_start[rule + 1]):
                weights: cython.p_float = cython.address(self.weights[row, block])
                propagated: cython.float = 0
                for lane in range(LANES):
                    propagated += scaled[lane] * weights[lane]
                left_state: Index = self.row_left[row]
                right_state: Index = self.row_right[row]
                to_left: cython.float = propagated * right[right_state]
                to_right: cython.float = propagated * left[left_state]
                posterior += to_left * left[left_state]
                left_outside[left_state] += to_left
                right_outside[right_state] += to_right
        return posterior

    @cython.cfunc
    @cython.exceptval(check=False)
    def _add_gradient(
        self,
        rule: Index,
        factor: cython.float,
        parent_outside: cython.p_float,
        left: cython.p_float,
        right: cython.p_float,
        gradient: cython.p_float,
    ) -> cython.void:
        scaled = cython.declare(cython.float[16])
        block: Index
        lane: Index
        row: Index
        for block in range(0, self.width, 16):
            for lane in range(LANES):
                scaled[lane] = factor * parent_outside[block + lane]
            for row in range(self.row_start[rule], self.row_start[rule + 1]):
                children: cython.float = left[self.row_left[row]] * right[self.row_right[row]]
                sums: cython.p_float = gradient + row * self.width + block
                for lane in range(LANES):
                    sums[lane] += children * scaled[lane]


def prune_edges(
    edges: cython.int[:, ::1], keep_mask: cython.uchar[::1], new_ids: cython.int[::1], next_id: Index
) -> Any:
    """Clear `keep_mask` for `edges` that are in no complete tree, and return the others with remapped nodes.

    `new_ids` maps old nodes to new ones. On entry it has ids below `next_id` for node 0 and the leaves, and
    otherwise -1.
    """
    edge: Index
    count: Index = 0
    state: cython.uchar[::1] = np.zeros(new_ids.shape[0], np.uint8)
    derivable: cython.uchar = 1
    reachable: cython.uchar = 2
    for edge in range(edges.shape[0]):
        left: Index = edges[edge, LEFT]
        right: Index = edges[edge, RIGHT]
        if keep_mask[edge] and (state[left] or new_ids[left] >= 0) and (state[right] or new_ids[right] >= 0):
            state[edges[edge, PARENT]] = derivable
        else:
            keep_mask[edge] = 0
    state[edges[edges.shape[0] - 1, PARENT]] = reachable
    for edge in range(edges.shape[0] - 1, -1, -1):
        if keep_mask[edge] and state[edges[edge, PARENT]] == reachable:
            state[edges[edge, LEFT]] = state[edges[edge, RIGHT]] = reachable
            count += 1
        else:
            keep_mask[edge] = 0
    result = np.empty((count, 4), np.intc)
    kept_edges: cython.int[:, ::1] = result
    count = 0
    for edge in range(edges.shape[0]):
        if keep_mask[edge]:
            parent: Index = edges[edge, PARENT]
            if new_ids[parent] < 0:
                new_ids[parent] = next_id
                next_id += 1
            kept_edges[count, PARENT], kept_edges[count, RULE] = new_ids[parent], edges[edge, RULE]
            kept_edges[count, LEFT], kept_edges[count, RIGHT] = (
                new_ids[edges[edge, LEFT]],
                new_ids[edges[edge, RIGHT]],
            )
            count += 1
    return result


def find_best_edges(edges: cython.int[:, ::1], scores: cython.float[::1]) -> Any:
    """Return whether each of `edges` starts its parent's subtree with the maximum sum of `scores`."""
    node_count: Index = edges[edges.shape[0] - 1, PARENT] + 1
    totals: cython.double[::1] = np.zeros(node_count)
    result = np.zeros(edges.shape[0], np.uint8)
    is_best: cython.uchar[::1] = result
    best_edge: Index = 0
    edge: Index
    for edge in range(edges.shape[0]):
        parent: Index = edges[edge, PARENT]
        total: cython.double = scores[edge] + totals[edges[edge, LEFT]] + totals[edges[edge, RIGHT]]
        is_first: cython.bint = edge == 0 or edges[edge - 1, PARENT] != parent
        if is_first or total > totals[parent]:
            if not is_first:
                is_best[best_edge] = 0
            best_edge, totals[parent], is_best[edge] = edge, total, 1
    return result
