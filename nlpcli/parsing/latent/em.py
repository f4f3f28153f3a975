"""Trains one grammar by rounds of splitting every substate, EM, and merging the least useful half."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from nlpcli.numeric.types import (
    Float32Array,
    Float64Array,
    Int32Array,
)
from nlpcli.parsing.chart import to_int32
from nlpcli.parsing.latent.base import NO_CHILD, Treebank
from nlpcli.parsing.latent.lexicon import TrainingLexicon
from nlpcli.parsing.latent.substates import (
    LANES,
    NO_GRADIENT,
    InsideOutside,
    SplitGrammar,
    UInt8Array,
    get_padded_width,
    get_substate_mask,
)

SPLIT_STEPS = 25
MERGE_STEPS = 10
MERGE_FRACTION = 0.5
# Strong noise moves EM off the symmetric saddle point in few steps, and makes the grammars differ.
NOISE = 0.9
# The interpolation weight of the symbol's mean in each substate's probabilities.
RULE_SMOOTHING = 0.03
WORD_SMOOTHING = 0.05
# The pseudocounts of the back-offs: from a substate to its symbol's mean, from a word to its class, and from
# a class to the tag's rare words.
RULE_PSEUDOCOUNT = 3.0
CLASS_PSEUDOCOUNT = 2.0
TAG_PSEUDOCOUNT = 5.0
# During EM, words this rare are tied to their class, so that they do not overfit their few sentences.
MAX_TIED_COUNT = 3
# A row is dropped when its expected count over the treebank is below this.
MIN_ROW_COUNT = 1e-4
_EPSILON = np.float32(1e-30)


@dataclass
class ExpectedCounts:
    """Expected counts, in the layout of the SplitGrammar that is estimated from them."""

    sizes: Int32Array
    row_rule: Int32Array
    row_left: UInt8Array
    row_right: UInt8Array
    rows: Float32Array
    entries: Float32Array


def _build_sum_matrix(groups: Int32Array, count: int, weights: Float64Array | None = None) -> csr_array:
    """Return a matrix whose product sums rows into `count` `groups`, scaled by `weights`."""
    values = np.ones(len(groups), np.float32) if weights is None else weights.astype(np.float32)
    return csr_array((values, (groups, np.arange(len(groups)))), shape=(count, len(groups)))


class SplitMergeTrainer:
    """Trains split grammars on `treebank`, whose lexicon is `words`."""

    def __init__(self, treebank: Treebank, words: TrainingLexicon) -> None:
        self.treebank, self.base, self.words = treebank, treebank.base, words
        self.symbol_count = len(self.base.names)
        self.entry_tag = words.lexicon.entry_tag
        entries = len(self.entry_tag)
        self.by_entry = _build_sum_matrix(words.token_entry, entries)
        self.by_tag = _build_sum_matrix(self.entry_tag, self.symbol_count)
        self.by_class = _build_sum_matrix(words.class_entry, entries, words.class_weight)
        self.rare_by_tag = _build_sum_matrix(self.entry_tag, self.symbol_count, words.class_weight)
        # A parent's rules are two runs, the binary and the unary ones.
        self.run_starts = np.flatnonzero(np.diff(self.base.parent, prepend=-1, append=-1))

    def run_rounds(self, count: int, seed: list[int]) -> Iterator[SplitGrammar]:
        """Yield the grammar after each of `count` rounds, with splitting noise from `seed`."""
        random = np.random.default_rng(seed)
        counts = self._get_observed_counts()
        for _ in range(count):
            counts = self._run_em(self._split_substates(counts, random), SPLIT_STEPS)
            counts = self._run_em(self._merge_substates(counts), MERGE_STEPS)
            yield self._estimate_grammar(counts, max_tied_count=0)

    def _get_observed_counts(self) -> ExpectedCounts:
        rules = len(self.base.parent)
        rows = np.zeros((rules, LANES), np.float32)
        rows[:, 0] = np.bincount(np.concatenate([forest.edges[:, 1] for forest in self.treebank.forests]))
        entries = np.zeros((len(self.entry_tag), LANES), np.float32)
        entries[:, 0] = self.words.lexicon.entry_count
        first = np.zeros(rules, np.uint8)
        return ExpectedCounts(
            to_int32(np.ones(self.symbol_count)), to_int32(np.arange(rules)), first, first, rows, entries
        )

    def _run_em(self, counts: ExpectedCounts, steps: int) -> ExpectedCounts:
        for step in range(steps):
            counts = self._compute_expected_counts(self._estimate_grammar(counts), counts)
            if step % 5 == 4:
                counts = _drop_rare_rows(counts)
        return counts

    def _iterate_passes(self, grammar: SplitGrammar, gradient: Float32Array) -> Iterator[InsideOutside]:
        for forest in self.treebank.forests:
            entries = self.words.token_entry[forest.tokens]
            yield grammar.compute_inside_outside(forest.edges, entries, 0, forest.roots, gradient)

    def _compute_expected_counts(self, grammar: SplitGrammar, layout: ExpectedCounts) -> ExpectedCounts:
        rows = np.zeros_like(grammar.weights)
        tokens = np.empty((len(self.words.token_entry), grammar.width), np.float32)
        for forest, passes in zip(self.treebank.forests, self._iterate_passes(grammar, rows), strict=True):
            tokens[forest.tokens] = passes.outside[1 : 1 + forest.tokens.stop - forest.tokens.start]
        rows *= grammar.weights
        return replace(layout, rows=rows, entries=(self.by_entry @ tokens) * grammar.affinities)

    def _iterate_parent_rows(self, row_rule: Int32Array) -> Iterator[tuple[int, slice]]:
        """Yield each parent symbol with a slice of its rows."""
        bounds = np.searchsorted(row_rule, self.run_starts).tolist()
        parents = self.base.parent[self.run_starts[:-1]].tolist()
        return zip(parents, map(slice, bounds, bounds[1:], strict=False), strict=True)

    def _sum_substate_counts(self, counts: ExpectedCounts) -> Float32Array:
        """Return the expected count of each substate of each symbol."""
        totals: Float32Array = self.by_tag @ counts.entries
        for symbol, run in self._iterate_parent_rows(counts.row_rule):
            totals[symbol] += np.ones(run.stop - run.start, np.float32) @ counts.rows[run]
        totals[get_substate_mask(counts.sizes, totals.shape[1])] += 1e-9
        return totals

    def _estimate_grammar(self, counts: ExpectedCounts, max_tied_count: int = MAX_TIED_COUNT) -> SplitGrammar:
        totals = self._sum_substate_counts(counts)
        used = get_substate_mask(counts.sizes, totals.shape[1]).astype(np.float32)
        own_weight = (1 - RULE_SMOOTHING) * totals / (totals + RULE_PSEUDOCOUNT)
        weights = np.empty_like(counts.rows)
        for symbol, run in self._iterate_parent_rows(counts.row_rule):
            # One product divides by the totals and mixes in the symbol's average.
            mixing = np.diag(own_weight[symbol] / (totals[symbol] + _EPSILON))
            mixing += np.outer(used[symbol], used[symbol] - own_weight[symbol]) / totals[symbol].sum()
            np.matmul(counts.rows[run], mixing, out=weights[run])
        rows = (counts.row_rule, counts.row_left, counts.row_right, weights)
        return SplitGrammar(
            counts.sizes,
            len(self.base.parent),
            *rows,
            self._estimate_affinities(counts.entries, totals, max_tied_count),
        )

    def _estimate_affinities(
        self, entries: Float32Array, totals: Float32Array, max_tied_count: int
    ) -> Float32Array:
        """Back off from a word's substate counts to its class's, and then to the tag's rare words."""
        prior = _normalize_rows(totals)
        rare = _normalize_rows(self.rare_by_tag @ entries + prior)
        classes = _normalize_rows(self.by_class @ entries + TAG_PSEUDOCOUNT * rare[self.entry_tag])
        is_untied = self.words.lexicon.entry_count > max_tied_count
        distributions = _normalize_rows(
            is_untied[:, None] * entries + CLASS_PSEUDOCOUNT * classes[self.words.class_entry]
        )
        used = (prior > 0).astype(np.float32)
        distributions *= ((1 - WORD_SMOOTHING) * used / (prior + _EPSILON))[self.entry_tag]
        distributions += (WORD_SMOOTHING * used)[self.entry_tag]
        return distributions

    def _split_substates(self, counts: ExpectedCounts, random: np.random.Generator) -> ExpectedCounts:
        """Split every substate but the root in two, with noise to break the symmetry."""
        sizes = counts.sizes * 2
        sizes[self.base.root] = 1
        rows = np.repeat(np.arange(len(counts.row_rule)), 4)
        left_half, right_half = np.tile([[0, 0, 1, 1], [0, 1, 0, 1]], len(counts.row_rule))
        exists = (right_half == 0) | (self.base.right[counts.row_rule[rows]] != NO_CHILD)
        rows, left_half, right_half = rows[exists], left_half[exists], right_half[exists]
        rule = counts.row_rule[rows]
        width = get_padded_width(int(sizes.max()))
        used = get_substate_mask(sizes, width)

        def split_values(values: Float32Array, symbols: Int32Array) -> Float32Array:
            noise = random.uniform(1 - NOISE, 1 + NOISE, (len(values), width))
            return (values[:, np.arange(width) // 2] * used[symbols] * noise / 2).astype(
                np.float32, order="C"
            )

        copies = np.where(self.base.right[rule] == NO_CHILD, 2, 4)[:, None]
        return _combine_rows(
            sizes,
            rule,
            2 * counts.row_left[rows] + left_half,
            2 * counts.row_right[rows] + right_half,
            split_values(counts.rows[rows] / copies, self.base.parent[rule]),
            split_values(counts.entries, self.entry_tag),
        )

    def _compute_merge_losses(self, counts: ExpectedCounts) -> Float64Array:
        """Return the approximate loss in log likelihood from merging each pair of sibling substates."""
        grammar = self._estimate_grammar(counts)
        totals = self._sum_substate_counts(counts)
        first_fraction = totals[:, ::2] / (totals[:, ::2] + totals[:, 1::2] + _EPSILON)
        losses = np.zeros(first_fraction.shape)
        for forest, passes in zip(
            self.treebank.forests, self._iterate_passes(grammar, NO_GRADIENT), strict=True
        ):
            symbols = forest.symbols[1:]
            inside, outside, fraction = passes.inside[1:], passes.outside[1:], first_fraction[symbols]
            # The change in the tree's probability if the pair were merged at this node only.
            change = (inside[:, ::2] - inside[:, 1::2]) * (
                fraction * outside[:, 1::2] - (1 - fraction) * outside[:, ::2]
            )
            losses -= _build_sum_matrix(symbols, self.symbol_count) @ np.log1p(np.maximum(change, -0.999999))
        return losses

    def _merge_substates(self, counts: ExpectedCounts) -> ExpectedCounts:
        losses = self._compute_merge_losses(counts)
        is_pair = get_substate_mask(counts.sizes // 2, losses.shape[1])
        merges = is_pair & (losses <= np.quantile(losses[is_pair], MERGE_FRACTION))
        is_new = get_substate_mask(counts.sizes, counts.rows.shape[1])
        is_new[:, 1::2] &= ~merges
        new_state = np.cumsum(is_new, axis=1) - 1
        sizes = to_int32(is_new.sum(axis=1))

        def merge_values(values: Float32Array, symbols: Int32Array) -> Float32Array:
            result = np.zeros((len(values), get_padded_width(int(sizes.max()))), np.float32)
            for state in range(values.shape[1]):
                result[np.arange(len(values)), new_state[symbols, state]] += values[:, state]
            return result

        rule = counts.row_rule
        # NO_CHILD picks the last symbol, the root, whose only substate is 0.
        return _combine_rows(
            sizes,
            rule,
            to_int32(new_state[self.base.left[rule], counts.row_left]),
            to_int32(new_state[self.base.right[rule], counts.row_right]),
            merge_values(counts.rows, self.base.parent[rule]),
            merge_values(counts.entries, self.entry_tag),
        )


def _normalize_rows(values: Float32Array) -> Float32Array:
    totals = values @ np.ones(values.shape[1], np.float32)
    return np.asarray(values / (totals[:, None] + _EPSILON))


def _combine_rows(
    sizes: Int32Array,
    rule: Int32Array,
    left: Int32Array,
    right: Int32Array,
    rows: Float32Array,
    entries: Float32Array,
) -> ExpectedCounts:
    """Return the counts with sorted rows, summing those with equal `rule`, `left` and `right`."""
    keys, groups = np.unique((rule.astype(np.int64) * 256 + left) * 256 + right, return_inverse=True)
    summed = _build_sum_matrix(to_int32(groups), len(keys)) @ rows
    return ExpectedCounts(
        sizes, to_int32(keys >> 16), (keys >> 8).astype(np.uint8), keys.astype(np.uint8), summed, entries
    )


def _drop_rare_rows(counts: ExpectedCounts) -> ExpectedCounts:
    keep_mask = counts.rows @ np.ones(counts.rows.shape[1], np.float32) > MIN_ROW_COUNT
    return replace(
        counts,
        row_rule=counts.row_rule[keep_mask],
        row_left=counts.row_left[keep_mask],
        row_right=counts.row_right[keep_mask],
        rows=counts.rows[keep_mask],
    )
