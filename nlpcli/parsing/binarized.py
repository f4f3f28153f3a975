"""A grammar with rules of any length, converted to binary, unary and lexical rules for chart parsing."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from nlpcli.errors import ModelError
from nlpcli.numeric.types import (
    Float64Array,
    Int32Array,
)
from nlpcli.parsing.chart import BinaryRules, ChartRules, UnaryChains, to_int32
from nlpcli.parsing.grammar import Grammar
from nlpcli.parsing.treebank import HIDDEN
from nlpcli.parsing.word_classes import UNKNOWN, get_word_classes, mark_initial_words
from nlpcli.text.segment import word_spans
from nlpcli.text.surface_forms import adapt_to_vocabulary

MAX_UNARY_SYMBOLS = 5_000
MAX_UNARY_CHAINS = 500_000
# The source index of a rule that binarization added. It selects the 1 appended to the probabilities.
NO_SOURCE_RULE = -1


class BinarizedGrammar:
    """The rules of `grammar`, without probabilities.

    Each row of `binary`, `unary` and `words` ends in the index of its source rule.
    """

    def __init__(self, grammar: Grammar) -> None:
        self.labels = list(grammar.labels)
        binary: list[tuple[int, int, int, int]] = []
        unary: list[tuple[int, int, int]] = []
        self.words: dict[str, list[tuple[int, int]]] = defaultdict(list)
        added: dict[str | tuple[int, int], int] = {}

        def get_symbol(item: int | str | tuple[int, int]) -> int:
            """Return the shared hidden symbol for `item`: a word in a long rule, or a prefix of the rule."""
            if isinstance(item, int):
                return item
            if item not in added:
                added[item] = len(self.labels)
                self.labels.append(HIDDEN)
                if isinstance(item, str):
                    add_word(added[item], item, NO_SOURCE_RULE)
                else:
                    binary.append((added[item], *item, NO_SOURCE_RULE))
            return added[item]

        @cache
        def get_token_symbol(token: str) -> int:
            """Return a symbol for `token` that is never split, so a multi-token word has one derivation."""
            self.labels.append(HIDDEN)
            self.words[token].append((len(self.labels) - 1, NO_SOURCE_RULE))
            return len(self.labels) - 1

        def add_sequence(parent: int, children: Sequence[int | str], source: int) -> None:
            left = get_symbol(children[0])
            for child in children[1:-1]:
                left = get_symbol((left, get_symbol(child)))
            binary.append((parent, left, get_symbol(children[-1]), source))

        def add_word(parent: int, word: str, source: int) -> None:
            self.words[word].append((parent, source))
            for subtokens in tokenizations.get(word, ()):
                add_sequence(parent, [get_token_symbol(token) for token in subtokens], source)

        tokenizations = _tokenize_terminals(grammar)
        for source, (parent, children, _) in enumerate(grammar.rules):
            first = children[0]
            if len(children) > 1:
                add_sequence(parent, children, source)
            elif isinstance(first, str):
                add_word(parent, first, source)
            else:
                unary.append((parent, first, source))
        self.words = dict(self.words)
        self.binary = to_int32(sorted(binary)).reshape(-1, 4)
        self.unary = to_int32(sorted(unary)).reshape(-1, 3)

    def normalize_tokens(self, tokens: Sequence[str]) -> list[str]:
        """Return `tokens` in the forms that the grammar's words have."""
        return adapt_to_vocabulary(tokens, self.words)

    def find_terminals(self, tokens: Sequence[str]) -> list[Int32Array]:
        """Return the (symbol, source) pairs for each of `tokens`: its word's, else its class's, else none."""
        words = self.normalize_tokens(tokens)
        terminals = []
        for word, is_first in zip(words, mark_initial_words(words), strict=True):
            lookup_keys = [word]
            if word not in self.words and UNKNOWN in self.words:
                lookup_keys = [word.lower()] * is_first + get_word_classes(word, is_first)
            rules = next((self.words[name] for name in lookup_keys if name in self.words), [])
            terminals.append(to_int32(rules).reshape(-1, 2))
        return terminals


def _tokenize_terminals(grammar: Grammar) -> dict[str, list[tuple[str, ...]]]:
    """Return the tokenizations of the hand-written words in `grammar`, such as 'New York' or 'well-known'."""
    words = sorted({child for rule in grammar.rules for child in rule.children if isinstance(child, str)})
    # The words of a treebank grammar, even an exported one, are already tokens.
    if grammar.origin != "typed" or UNKNOWN in words:
        return {}
    variants = [word_spans(words, "penn", keep_hyphens).cut(words) for keep_hyphens in (False, True)]
    return {
        word: sorted({tuple(subtokens) for subtokens in (word.split(), *token_lists) if len(subtokens) > 1})
        for word, *token_lists in zip(words, *variants, strict=True)
    }


class WeightedGrammar:
    """The grammar `binarized`, with `probabilities` for its source rules."""

    def __init__(self, binarized: BinarizedGrammar, probabilities: Float64Array) -> None:
        self.binarized = binarized
        self.probabilities = np.append(probabilities, 1.0)
        parent, left, right, source = binarized.binary.T
        self.binary = BinaryRules(parent, left, right, self.probabilities[source])
        parent, child, source = binarized.unary.T
        self.unary = UnaryChains(parent, child, self.probabilities[source])

    @cached_property
    def inside_rules(self) -> ChartRules:
        """The chart rules that sum over derivations."""
        return ChartRules(
            len(self.binarized.labels), self.binary, compute_unary_closure(self.unary, viterbi=False)
        )

    @cached_property
    def viterbi_rules(self) -> ChartRules:
        """The chart rules that maximize over derivations."""
        return ChartRules(
            len(self.binarized.labels), self.binary, compute_unary_closure(self.unary, viterbi=True)
        )

    def compute_word_scores(self, word_rules: list[Int32Array]) -> Float64Array:
        """Return the chart's first row from `word_rules`, each word's (symbol, source) pairs."""
        scores = np.zeros((len(word_rules), len(self.binarized.labels)))
        for row, rules in zip(scores, word_rules, strict=True):
            row[rules[:, 0]] = self.probabilities[rules[:, 1]]
        return scores


def compute_unary_closure(unary: UnaryChains, viterbi: bool) -> UnaryChains:
    """Return the total probability of the `unary` paths between any two symbols, or the best if `viterbi`.

    This is Kleene's algorithm, so cycles are included.
    """
    symbols: NDArray[np.int32] = np.union1d(unary.parent, unary.child)
    if len(symbols) > MAX_UNARY_SYMBOLS:
        raise ModelError(f"over {MAX_UNARY_SYMBOLS:,} symbols are in unary rules; use a smaller grammar")
    parents, children = np.searchsorted(symbols, unary.parent), np.searchsorted(symbols, unary.child)
    paths = np.zeros((len(symbols), len(symbols)))
    paths[parents, children] = unary.weight
    combine = np.maximum if viterbi else np.add
    chain_count = len(parents)
    for pivot in np.intersect1d(parents, children):
        cycle = paths[pivot, pivot]
        if cycle > 1 - 1e-9:
            raise ModelError("a cycle of unary rules has probability 1; lower the probability of one of them")
        ancestors, descendants = np.flatnonzero(paths[:, pivot]), np.flatnonzero(paths[pivot])
        existing = paths[np.ix_(ancestors, descendants)]
        chain_count += int(np.count_nonzero(existing == 0))
        if chain_count > MAX_UNARY_CHAINS:
            problem = f"unary rules link more than the limit of {MAX_UNARY_CHAINS:,} pairs of symbols"
            raise ModelError(f"{problem}; use a smaller grammar")
        via_pivot = np.outer(paths[ancestors, pivot], paths[pivot, descendants]) / (
            1 if viterbi else 1 - cycle
        )
        paths[np.ix_(ancestors, descendants)] = combine(existing, via_pivot)
    parents, children = np.nonzero(paths)
    return UnaryChains(symbols[parents], symbols[children], paths[parents, children])
