"""Enumerates the k best trees of a Viterbi chart.

A derivation is the rank of the edge chosen at each node, in preorder. The best one has rank 0 everywhere.
Every other derivation is obtained from a better one by incrementing its last non-zero rank, at a cost that
the chart gives. A heap of these increments therefore yields each derivation once, even with unary cycles.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from nlpcli.numeric.types import (
    Float64Array,
)
from nlpcli.parsing.binarized import WeightedGrammar
from nlpcli.parsing.chart import find_group_offsets, get_cell_index
from nlpcli.parsing.kernels.chart import Chart
from nlpcli.parsing.treebank import wrap_children
from nlpcli.records.trees import Tree


class Item(NamedTuple):
    """A symbol over a span."""

    symbol: int
    start: int
    width: int


class Edge(NamedTuple):
    """One expansion of an item, with the log probability of its best subtree."""

    logprob: float
    children: tuple[Item, ...]


class Derivations:
    """The best `max_count` derivations under `grammar` of the words `leaves`, which have `word_scores`."""

    def __init__(
        self, grammar: WeightedGrammar, word_scores: Float64Array, leaves: Sequence[str], max_count: int
    ) -> None:
        self.grammar, self.word_scores, self.leaves, self.max_count = grammar, word_scores, leaves, max_count
        chart: Chart = grammar.viterbi_rules.fill_chart(word_scores, viterbi=True)
        self.scores, self.scales = np.asarray(chart.top), np.asarray(chart.scale)
        self.unary_start = find_group_offsets(grammar.unary.parent, word_scores.shape[1])
        self.edge_cache: dict[Item, list[Edge]] = {}

    def iterate_best(self, item: Item) -> Iterator[tuple[float, list[Tree | str]]]:
        """Yield the best derivations of `item`: a log probability, and a tree or a hidden one's children."""
        if not self._get_edges(item):
            return
        order = count()
        # An entry has the cost, a tie-breaker, the ranks of a better derivation and the index to increment.
        heap = [(-self._get_edges(item)[0].logprob, next(order), [-1], 0)]
        for _ in range(self.max_count):
            if not heap:
                return
            cost, _, base_ranks, changed_index = heapq.heappop(heap)
            ranks = [*base_ranks[:changed_index], base_ranks[changed_index] + 1]
            items = self._expand_derivation(item, ranks)
            yield -cost, self._build_nodes(items, ranks)
            for index in range(changed_index, len(ranks)):
                edges, rank = self._get_edges(items[index]), ranks[index]
                if rank + 1 < len(edges):
                    step = edges[rank].logprob - edges[rank + 1].logprob
                    heapq.heappush(heap, (cost + step, next(order), ranks, index))

    def _expand_derivation(self, root: Item, ranks: list[int]) -> list[Item]:
        """Return the items of the derivation of `root` in preorder, extending `ranks` with zeros."""
        items: list[Item] = []
        pending = [root]
        while pending:
            if len(ranks) == len(items):
                ranks.append(0)
            items.append(pending.pop())
            pending += reversed(self._get_edges(items[-1])[ranks[len(items) - 1]].children)
        return items

    def _build_nodes(self, items: list[Item], ranks: list[int]) -> list[Tree | str]:
        stack: list[list[Tree | str]] = []
        for item, rank in zip(reversed(items), reversed(ranks), strict=True):
            children = [node for _ in self._get_edges(item)[rank].children for node in stack.pop()]
            stack.append(
                wrap_children(
                    self.grammar.binarized.labels[item.symbol], children or [self.leaves[item.start]]
                )
            )
        return stack[0]

    def _get_edges(self, item: Item) -> list[Edge]:
        if item not in self.edge_cache:
            edges = self._find_unary_edges(item)
            if item.width > 1:
                edges += self._find_binary_edges(item)
            elif probability := self.word_scores[item.start, item.symbol]:
                edges.append(Edge(math.log(probability), ()))
            self.edge_cache[item] = sorted(edges, key=lambda edge: -edge.logprob)[: self.max_count]
        return self.edge_cache[item]

    def _find_unary_edges(self, item: Item) -> list[Edge]:
        rules = slice(self.unary_start[item.symbol], self.unary_start[item.symbol + 1])
        if rules.start == rules.stop:
            return []
        cell = get_cell_index(len(self.leaves), item.start, item.width)
        children = self.grammar.unary.child[rules]
        scores = self.grammar.unary.weight[rules] * self.scores[cell, children]
        return [
            Edge(math.log(score) + float(self.scales[cell]), (item._replace(symbol=child),))
            for child, score in zip(children.tolist(), scores.tolist(), strict=True)
            if score
        ]

    def _find_binary_edges(self, item: Item) -> list[Edge]:
        bounds = self.grammar.viterbi_rules.rule_start
        rule_range, binary = slice(bounds[item.symbol], bounds[item.symbol + 1]), self.grammar.binary
        left, right, weight = binary.left[rule_range], binary.right[rule_range], binary.weight[rule_range]
        splits = np.arange(1, item.width)[:, None]
        left_cells = get_cell_index(len(self.leaves), item.start, splits)
        right_cells = get_cell_index(len(self.leaves), item.start + splits, item.width - splits)
        scores = weight * self.scores[left_cells, left] * self.scores[right_cells, right]
        rows, rules = np.nonzero(scores)
        logprobs = np.log(scores[rows, rules]) + (self.scales[left_cells] + self.scales[right_cells])[rows, 0]
        edges = []
        for index in np.argsort(-logprobs, kind="stable")[: self.max_count]:
            split, rule = int(rows[index]) + 1, rules[index]
            first = Item(int(left[rule]), item.start, split)
            second = Item(int(right[rule]), item.start + split, item.width - split)
            edges.append(Edge(float(logprobs[index]), (first, second)))
        return edges

    def find_widest_item(self, start: int) -> Item | None:
        """Return the likeliest among the widest visible items that begin at `start`."""
        is_visible = np.array(self.grammar.binarized.labels, dtype=bool)
        for width in range(len(self.leaves) - start, 0, -1):
            scores = self.scores[get_cell_index(len(self.leaves), start, width)] * is_visible
            if scores.any():
                return Item(int(scores.argmax()), start, width)
        return None
