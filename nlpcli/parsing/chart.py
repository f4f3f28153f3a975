"""A binarized grammar in the chart kernel's layout, and chart indexing."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nlpcli.numeric.types import (
    Float64Array,
    Int32Array,
)
from nlpcli.parsing.kernels.chart import Chart

CHART_BYTES = 512 * 2**20


class BinaryRules(NamedTuple):
    """Rules parent -> left right, as parallel arrays."""

    parent: Int32Array
    left: Int32Array
    right: Int32Array
    weight: Float64Array


class UnaryChains(NamedTuple):
    """Paths of one or more unary rules from parent to child, as parallel arrays."""

    parent: Int32Array
    child: Int32Array
    weight: Float64Array


def to_int32(values: ArrayLike) -> Int32Array:
    """Return a C-contiguous int32 copy of `values`."""
    return np.array(values, dtype=np.int32, order="C")


def find_group_offsets(sorted_groups: NDArray[np.integer], group_count: int) -> Int32Array:
    """Return the start of each of `group_count` groups in `sorted_groups`, and the end of the last."""
    return to_int32(np.searchsorted(sorted_groups, np.arange(group_count + 1)))


class ChartRules:
    """Binary `rules` and unary `chains` over `symbols` symbols. Both must be sorted by parent."""

    def __init__(self, symbols: int, rules: BinaryRules, chains: UnaryChains) -> None:
        for column in (*rules[:3], *chains[:2]):
            if len(column) and not 0 <= column.min() <= column.max() < symbols:
                raise ValueError("a rule names a symbol that does not exist")
        self.symbols = symbols
        self.rule_start = find_group_offsets(rules.parent, symbols)
        self.rule_weight = np.array(rules.weight, np.float64)
        self.chain_start = find_group_offsets(chains.parent, symbols)
        self.chain_child = to_int32(chains.child)
        self.chain_weight = np.array(chains.weight, np.float64)

        is_narrow = np.ones(symbols, bool)
        is_narrow[rules.parent] = False
        is_narrow[chains.parent[~is_narrow[chains.child]]] = False
        keys = (rules.left.astype(np.int64) * 2 + is_narrow[rules.right]) * symbols + rules.right
        pairs, rule_pair = np.unique(keys, return_inverse=True)
        self.rule_pair = to_int32(rule_pair)
        self.pair_left = to_int32(pairs // (2 * symbols))
        self.pair_right = to_int32(pairs % symbols)
        bounds = find_group_offsets(pairs // symbols, 2 * symbols)
        self.pair_start, self.pair_wide_end = to_int32(bounds[::2]), to_int32(bounds[1::2])

    def get_max_length(self, *, for_outside: bool) -> int:
        """Return the maximum sentence length whose chart fits in CHART_BYTES. `for_outside` needs more."""
        cell_bytes = 44 * self.symbols + 8 * len(self.pair_left) if for_outside else 12 * self.symbols
        return max(1, math.isqrt(2 * CHART_BYTES // cell_bytes))

    def fill_chart(
        self, word_scores: Float64Array, *, viterbi: bool = False, for_outside: bool = False
    ) -> Chart:
        """Run the inside pass on `word_scores[word, symbol]`, maximizing instead of summing if `viterbi`.

        `for_outside` keeps the data that the outside pass needs.
        """
        if word_scores.shape[1] != self.symbols or not len(word_scores):
            raise ValueError("word_scores needs a row for each word and a column for each symbol")
        chart = Chart(self, len(word_scores), for_outside)
        chart.fill_inside(word_scores, viterbi)
        return chart


def get_cell_index(length: int, start: ArrayLike, width: ArrayLike) -> NDArray[np.intp]:
    """Return the chart row of the span at `start` with `width`, in a sentence of `length` words.

    Rows are ordered by width, then by start.
    """
    width = np.asarray(width)
    return np.asarray((width - 1) * (2 * length - width + 2) // 2 + start)


def get_sentence_logprob(chart: Chart, root: int) -> float:
    """Return the log score in `chart` of the symbol `root` over the whole sentence, or -inf."""
    last = len(chart.scale) - 1
    score = chart.top[last, root]
    return float(np.log(score) + chart.scale[last]) if score > 0 else -np.inf
