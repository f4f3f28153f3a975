"""The unsplit (X-bar) grammar of a treebank, and its trees as forests for the kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nlpcli.numeric.types import (
    Float64Array,
    Int32Array,
)
from nlpcli.parsing.chart import BinaryRules, ChartRules, UnaryChains, to_int32
from nlpcli.parsing.treebank import HIDDEN, get_preterminals
from nlpcli.parsing.word_classes import mark_initial_words
from nlpcli.records.trees import ROOT, Tree, fold_tree

NO_CHILD = -1
# Small enough that a forest's vectors fit in the CPU cache.
WORDS_PER_FOREST = 2_000

# A symbol is its kind and its label. The kinds sort tags first and the root last.
TAG, PHRASE, INTERMEDIATE, TOP = range(4)
Symbol = tuple[int, str]


class BaseRule(NamedTuple):
    """A binary rule, or a unary chain through the labels in `via`."""

    is_unary: bool
    parent: Symbol
    left: Symbol
    right: Symbol | None
    via: str


@dataclass
class BaseGrammar:
    """The unsplit grammar.

    Symbols are ordered as tags, phrases, intermediate symbols and the root. Binary rules precede unary
    ones. A unary rule represents a whole chain: `via` has its inner labels, separated by spaces.
    """

    names: list[str]
    labels: list[str]
    tag_count: int
    parent: Int32Array
    left: Int32Array
    right: Int32Array
    via: list[str]
    probability: Float64Array

    @property
    def root(self) -> int:
        """The id of the root symbol."""
        return len(self.names) - 1

    def format_rule(self, rule: int) -> str:
        """Return the rule at the index `rule` as text."""
        right = [] if self.right[rule] == NO_CHILD else [self.names[self.right[rule]]]
        chain = [self.names[self.parent[rule]], *self.via[rule].split(), self.names[self.left[rule]]]
        return " ".join([" -> ".join(chain), *right])

    @cached_property
    def chart_rules(self) -> ChartRules:
        """The rules in the chart kernel's layout."""
        binary = self.right != NO_CHILD
        return ChartRules(
            len(self.names),
            BinaryRules(self.parent[binary], self.left[binary], self.right[binary], self.probability[binary]),
            UnaryChains(self.parent[~binary], self.left[~binary], self.probability[~binary]),
        )


class TrainingForest(NamedTuple):
    """A batch of trees in the forest kernel's layout. `tokens` is their range among the treebank's tokens."""

    edges: Int32Array
    symbols: Int32Array
    roots: Int32Array
    tokens: slice


class Treebank(NamedTuple):
    """A treebank's base grammar and forests, with each token's word, tag and sentence-initial flag."""

    base: BaseGrammar
    forests: list[TrainingForest]
    words: list[str]
    tags: Int32Array
    is_first: list[bool]


class _Node(NamedTuple):
    """A binarized subtree, and the labels of the unary chain above it, lowest first."""

    node_id: int
    symbol: Symbol
    above: tuple[str, ...] = ()


class _ForestBuilder:
    """Binarizes trees to the left, and collapses each unary chain into one rule."""

    def __init__(self, rules: dict[BaseRule, int], leaf_count: int) -> None:
        self.rules = rules
        self.edges: list[tuple[int, int, int, int]] = []
        self.roots: list[int] = []
        self.leaf_count = leaf_count
        self.leaves_seen = 0

    def add_tree(self, tree: Tree) -> None:
        """Add the edges of `tree`."""
        node = fold_tree(tree, self._add_node)
        # The root's label is the last of the chain, unless the root has several children.
        self.roots.append(self._add_edge((TOP, ROOT), node, None, node.above[:-1]).node_id)

    def _add_node(self, tree: Tree, children: list[Any]) -> _Node:
        if tree.word is not None:
            self.leaves_seen += 1
            return _Node(self.leaves_seen, (TAG, tree.label))
        if len(children) == 1:
            return _Node(children[0].node_id, children[0].symbol, (*children[0].above, tree.label))
        node = self._close_chain(children[0])
        for position, child in enumerate(children[1:], 2):
            kind = PHRASE if position == len(children) else INTERMEDIATE
            node = self._add_edge((kind, tree.label), node, self._close_chain(child))
        return node

    def _close_chain(self, node: _Node) -> _Node:
        return self._add_edge((PHRASE, node.above[-1]), node, None, node.above[:-1]) if node.above else node

    def _add_edge(self, symbol: Symbol, left: _Node, right: _Node | None, via: tuple[str, ...] = ()) -> _Node:
        rule = BaseRule(
            right is None, symbol, left.symbol, right.symbol if right else None, " ".join(reversed(via))
        )
        node_id = 1 + self.leaf_count + len(self.edges)
        rule_id = self.rules.setdefault(rule, len(self.rules))
        self.edges.append((node_id, rule_id, left.node_id, right.node_id if right else 0))
        return _Node(node_id, symbol)


def _group_trees(trees: Sequence[Tree]) -> list[tuple[list[Tree], list[list[Tree]]]]:
    groups: list[tuple[list[Tree], list[list[Tree]]]] = []
    word_count = WORDS_PER_FOREST
    for tree in trees:
        if word_count >= WORDS_PER_FOREST:
            groups.append(([], []))
            word_count = 0
        groups[-1][0].append(tree)
        groups[-1][1].append(get_preterminals(tree))
        word_count += len(groups[-1][1][-1])
    return groups


def _build_base_grammar(rules: list[BaseRule], counts: Int32Array) -> BaseGrammar:
    symbols = sorted({symbol for rule in rules for symbol in (rule.parent, rule.left, rule.right) if symbol})
    symbol_ids = {symbol: index for index, symbol in enumerate(symbols)}
    parent = to_int32([symbol_ids[rule.parent] for rule in rules])
    return BaseGrammar(
        names=["@" * (kind == INTERMEDIATE) + label for kind, label in symbols],
        # A root with several children becomes a hidden phrase under the root symbol.
        labels=[
            HIDDEN if kind == INTERMEDIATE or (kind, label) == (PHRASE, ROOT) else label
            for kind, label in symbols
        ],
        tag_count=sum(kind == TAG for kind, _ in symbols),
        parent=parent,
        left=to_int32([symbol_ids[rule.left] for rule in rules]),
        right=to_int32([symbol_ids[rule.right] if rule.right else NO_CHILD for rule in rules]),
        via=[rule.via for rule in rules],
        probability=counts / np.bincount(parent, counts)[parent],
    )


def read_treebank(trees: Sequence[Tree]) -> Treebank:
    """Return the base grammar and the forests of the training `trees`."""
    rule_ids: dict[BaseRule, int] = {}
    builders = []
    sentences: list[list[Tree]] = []
    for group, group_sentences in _group_trees(trees):
        builders.append(_ForestBuilder(rule_ids, sum(map(len, group_sentences))))
        sentences += group_sentences
        for tree in group:
            builders[-1].add_tree(tree)

    rules = sorted(rule_ids)
    new_ids = to_int32(np.argsort([rule_ids[rule] for rule in rules]))
    all_edges = [to_int32(builder.edges) for builder in builders]
    for edges in all_edges:
        edges[:, 1] = new_ids[edges[:, 1]]
    base = _build_base_grammar(rules, to_int32(np.bincount(np.concatenate(all_edges)[:, 1])))

    tag_ids = {label: index for index, label in enumerate(base.labels[: base.tag_count])}
    tags = to_int32([tag_ids[leaf.label] for leaves in sentences for leaf in leaves])
    forests = []
    start = 0
    for builder, edges in zip(builders, all_edges, strict=True):
        tokens = slice(start, start + builder.leaf_count)
        symbols = to_int32(np.concatenate([[base.root], tags[tokens], base.parent[edges[:, 1]]]))
        forests.append(TrainingForest(edges, symbols, to_int32(builder.roots), tokens))
        start = tokens.stop
    words = [leaf.word or "" for leaves in sentences for leaf in leaves]
    is_first = [
        first for leaves in sentences for first in mark_initial_words([leaf.word or "" for leaf in leaves])
    ]
    return Treebank(base, forests, words, tags, is_first)
