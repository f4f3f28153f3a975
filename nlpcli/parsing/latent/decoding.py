"""Coarse-to-fine parsing: the unsplit grammar's forest is pruned by finer grammars, then max-rule decoded."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nlpcli.numeric.types import (
    Float32Array,
    Float64Array,
    Int32Array,
)
from nlpcli.parsing.chart import get_sentence_logprob, to_int32
from nlpcli.parsing.kernels.forest import find_best_edges, prune_edges
from nlpcli.parsing.latent.base import BaseGrammar
from nlpcli.parsing.latent.lexicon import Lexicon, TagCandidates
from nlpcli.parsing.latent.substates import SplitGrammar
from nlpcli.parsing.parser import Parse, Parser, Tags
from nlpcli.parsing.treebank import wrap_children
from nlpcli.parsing.word_classes import mark_initial_words
from nlpcli.records.trees import Tree, escape_token
from nlpcli.text.surface_forms import standardize_tokens, standardize_word

# An edge is pruned when its posterior is below these thresholds: under the unsplit grammar, under the pruner,
# under the first full grammar, and under both of the first two.
COARSE_THRESHOLD = 1e-5
PRUNER_THRESHOLD = 1e-4
FINE_THRESHOLDS = (1e-5, 1e-4)
# A floor on posteriors, so that no single grammar can veto an edge.
MIN_POSTERIOR = 1e-7
# Beyond this, the pruning threshold is raised, which bounds time and memory.
MAX_EDGES_PER_WORD = 4_000


class Leaves(NamedTuple):
    """The candidate tags of all words, as parallel arrays."""

    positions: Int32Array
    tags: Int32Array
    entries: Int32Array
    logprobs: Float64Array


class Forest:
    """The unpruned `edges` over `leaves`. An edge's score is the sum of its log posteriors so far."""

    def __init__(self, edges: Int32Array, leaves: Leaves) -> None:
        self.edges, self.leaves = edges, leaves
        self.scores = np.zeros(len(edges), np.float32)
        self.best_posteriors = np.zeros(len(edges), np.float32)

    def compute_posteriors(self, grammar: SplitGrammar) -> Float32Array | None:
        """Return the edges' posteriors under `grammar`, or None if every tree has probability 0."""
        root = self.edges[-1, 0]
        passes = grammar.compute_inside_outside(self.edges, self.leaves.entries, self.leaves.logprobs, root)
        return passes.posteriors if passes.scales[root] > -np.inf else None

    def keep_edges(self, edge_mask: NDArray[Any]) -> None:
        """Keep only the edges in `edge_mask`, unless they form no tree."""
        first_free_id = len(self.leaves.tags) + 1
        new_ids = np.full(self.edges[-1, 0] + 1, -1, np.int32)
        new_ids[:first_free_id] = np.arange(first_free_id)
        keep_mask = edge_mask.astype(bool)
        edges: Int32Array = prune_edges(self.edges, keep_mask.view(np.uint8), new_ids, first_free_id)
        if len(edges):
            self.edges, self.scores, self.best_posteriors = (
                edges,
                self.scores[keep_mask],
                self.best_posteriors[keep_mask],
            )

    def compute_logprob(self, grammar: SplitGrammar) -> float:
        """Return the log of the total probability of the forest under `grammar`."""
        return float(grammar.compute_inside(self.edges, self.leaves.entries, self.leaves.logprobs)[1][-1])


def build_coarse_forest(base: BaseGrammar, candidates: Sequence[TagCandidates]) -> Forest | None:
    """Return the pruned chart of `base` over each word's `candidates`, or None if it has no derivation."""
    length, symbol_count = len(candidates), len(base.names)
    tags, probabilities, entries = map(np.concatenate, zip(*candidates, strict=True))
    positions = to_int32(
        np.repeat(np.arange(length), [len(word_candidates.tags) for word_candidates in candidates])
    )
    word_scores = np.zeros((length, symbol_count))
    word_scores[positions, tags] = probabilities
    chart = base.chart_rules.fill_chart(word_scores, for_outside=True)
    if get_sentence_logprob(chart, base.root) == -np.inf:
        return None
    edge_buffer = np.empty((MAX_EDGES_PER_WORD * length, 4), np.int32)
    threshold = COARSE_THRESHOLD
    unused_counts = np.zeros(len(base.parent))
    while (count := chart.fill_outside(base.root, threshold, unused_counts, edge_buffer)) > len(edge_buffer):
        threshold *= 3
    new_ids = np.full(1 + length * (length + 1) * symbol_count, -1, np.int32)
    # The root is the last node, and the first that the outside pass emits.
    if not count or edge_buffer[0, 0] != len(new_ids) - 1:
        return None
    new_ids[0] = 0
    new_ids[1 + 2 * symbol_count * positions + tags] = np.arange(1, len(tags) + 1)
    edges: Int32Array = prune_edges(
        to_int32(edge_buffer[:count][::-1]), np.ones(count, np.uint8), new_ids, len(tags) + 1
    )
    return Forest(edges, Leaves(positions, tags, entries, np.log(probabilities))) if len(edges) else None


def decode_forest(forest: Forest, pruner: SplitGrammar, grammars: Sequence[SplitGrammar]) -> None:
    """Reduce `forest` to the tree with the highest product of rule posteriors under `grammars`.

    `pruner` is a smaller grammar that prunes first.
    """
    posteriors = forest.compute_posteriors(pruner)
    if posteriors is not None:
        forest.keep_edges(posteriors > PRUNER_THRESHOLD)
    for index, grammar in enumerate(grammars):
        posteriors = forest.compute_posteriors(grammar)
        if posteriors is None:
            continue
        forest.scores += np.log(posteriors + MIN_POSTERIOR)
        np.maximum(forest.best_posteriors, posteriors, out=forest.best_posteriors)
        if index < len(FINE_THRESHOLDS):
            forest.keep_edges(forest.best_posteriors > FINE_THRESHOLDS[index])
    forest.keep_edges(find_best_edges(forest.edges, forest.scores))


def build_tree(forest: Forest, base: BaseGrammar, leaves: Sequence[str]) -> Tree:
    """Return the only tree of `forest`, with the labels of `base` and the words `leaves`."""
    nodes: dict[int, list[Tree | str]] = {0: []}

    def get_nodes(node: int) -> list[Tree | str]:
        if node in nodes:
            return nodes[node]
        return wrap_children(
            base.labels[forest.leaves.tags[node - 1]], [leaves[forest.leaves.positions[node - 1]]]
        )

    for parent, rule, left, right in forest.edges.tolist():
        children = get_nodes(left) + get_nodes(right)
        if rule >= 0:
            for label in (*reversed(base.via[rule].split()), base.labels[base.parent[rule]]):
                children = wrap_children(label, children)
        nodes[parent] = children
    tree = nodes[parent][0]
    assert isinstance(tree, Tree)
    return tree


class LatentParser(Parser):
    """Parses with the product of `grammars`, which refine `base` and share `lexicon`, after `pruner`."""

    is_exhaustive = False

    def __init__(
        self, base: BaseGrammar, lexicon: Lexicon, pruner: SplitGrammar, grammars: Sequence[SplitGrammar]
    ) -> None:
        self.base, self.lexicon, self.pruner, self.grammars = base, lexicon, pruner, grammars
        self.root_label = base.labels[base.root]
        self.tag_ids = {label: tag for tag, label in enumerate(base.labels[: base.tag_count])}
        self.tag_labels = self.tag_ids.keys()
        self.max_chart_length = base.chart_rules.get_max_length(for_outside=True)

    def count_unknown_words(self, tokens: Sequence[str]) -> int:
        """Return how many of `tokens` are not in the lexicon."""
        return sum(word not in self.lexicon.word_ids for word in standardize_tokens(tokens))

    def _predict_tag(self, token: str) -> str:
        word_candidates = self.lexicon.find_candidates(standardize_word(token), False)
        scores = word_candidates.probabilities * self.lexicon.tag_counts[word_candidates.tags]
        return self.base.labels[int(word_candidates.tags[scores.argmax()])]

    def _parse_sentence(self, tokens: Sequence[str], tags: Tags, best: int) -> Parse:
        words = standardize_tokens(tokens)
        tag_ids = [None if tag is None else self.tag_ids[tag] for tag in tags]
        sentence = list(zip(words, mark_initial_words(words), tag_ids, strict=True))
        for all_tags in (False, True):
            forest = build_coarse_forest(
                self.base, [self.lexicon.find_candidates(*word, all_tags) for word in sentence]
            )
            if forest:
                decode_forest(forest, self.pruner, self.grammars)
                tree = build_tree(forest, self.base, [escape_token(token) for token in tokens])
                return Parse(tree, self._compute_logprob(forest))
        return Parse(Tree(self.root_label, self._build_flat_nodes(tokens, tags)), fallback="no derivation")

    def _compute_logprob(self, tree: Forest) -> float:
        """Return the log of the mean probability of `tree` under the grammars, including the unsplit one."""
        rules, children = tree.edges[:, 1], tree.edges[:, 2:]
        leaves = children[(children > 0) & (children <= len(tree.leaves.tags))] - 1
        unsplit = np.log(self.base.probability[rules[rules >= 0]]).sum() + tree.leaves.logprobs[leaves].sum()
        logprobs = [unsplit, *map(tree.compute_logprob, self.grammars)]
        return float(np.logaddexp.reduce(logprobs) - np.log(len(logprobs)))
