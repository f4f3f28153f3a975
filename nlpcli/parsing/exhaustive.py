"""Exact parsing with a hand-written, plain or Markov grammar: k-best trees and sentence probabilities."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from nlpcli.errors import truncate_text
from nlpcli.numeric.types import (
    Float64Array,
)
from nlpcli.parsing.binarized import BinarizedGrammar, WeightedGrammar
from nlpcli.parsing.chart import get_sentence_logprob
from nlpcli.parsing.grammar import START, Grammar
from nlpcli.parsing.kbest import Derivations, Item
from nlpcli.parsing.parser import UNKNOWN_TAG, Parse, Parser, Tags
from nlpcli.records.trees import Tree, escape_token


class ExhaustiveParser(Parser):
    """A CKY parser for `grammar`, without pruning."""

    is_exhaustive = True

    def __init__(self, grammar: Grammar) -> None:
        self.binarized = BinarizedGrammar(grammar)
        self.weighted = WeightedGrammar(
            self.binarized, np.array([rule.probability for rule in grammar.rules])
        )
        self.root_label = grammar.labels[START] or escape_token(grammar.names[START])
        self.max_chart_length = self.weighted.viterbi_rules.get_max_length(for_outside=False)
        # A word constrained to a tag that it never had gets the probability of the tag's rarest word.
        self.rarest_words: dict[str, dict[int, float]] = {}
        for parent, children, probability in grammar.rules:
            if len(children) == 1 and isinstance(children[0], str) and probability:
                rarest = self.rarest_words.setdefault(grammar.labels[parent], {})
                rarest[parent] = min(probability, rarest.get(parent, 1))
        self.tag_labels = self.rarest_words.keys()

    def count_unknown_words(self, tokens: Sequence[str]) -> int:
        """Return how many of `tokens` are not words of the grammar."""
        return sum(word not in self.binarized.words for word in self.binarized.normalize_tokens(tokens))

    def _predict_tag(self, token: str) -> str:
        scores = self.weighted.compute_word_scores(self.binarized.find_terminals([token]))[0]
        return self.binarized.labels[scores.argmax()] if scores.any() else UNKNOWN_TAG

    def _compute_word_scores(self, tokens: Sequence[str], tags: Tags) -> Float64Array:
        scores = self.weighted.compute_word_scores(self.binarized.find_terminals(tokens))
        for row, tag in zip(scores, tags, strict=True):
            if tag is not None:
                symbols = list(self.rarest_words[tag])
                allowed = row[symbols] if row[symbols].any() else list(self.rarest_words[tag].values())
                row[:] = 0
                row[symbols] = allowed
        return scores

    def _parse_sentence(self, tokens: Sequence[str], tags: Tags, best: int) -> Parse:
        scores = self._compute_word_scores(tokens, tags)
        derivations = Derivations(self.weighted, scores, [escape_token(token) for token in tokens], best)
        ranked = [
            (self._attach_root(nodes), logprob)
            for logprob, nodes in derivations.iterate_best(Item(START, 0, len(tokens)))
        ]
        if ranked:
            # Freed first, so that only one chart is in memory at a time.
            del derivations
            return Parse(
                *ranked[0],
                get_sentence_logprob(self.weighted.inside_rules.fill_chart(scores), START),
                best=ranked,
            )
        unknown = [token for token, row in zip(tokens, scores, strict=True) if not row.any()]
        reason = f"unknown word: {truncate_text(unknown[0])}" if unknown else "no derivation"
        return Parse(Tree(self.root_label, self._collect_fragments(derivations, tokens)), fallback=reason)

    def _attach_root(self, nodes: list[Tree | str]) -> Tree:
        """Return the tree for `nodes`. The root is shown even if the start symbol is hidden."""
        return cast(Tree, nodes[0]) if self.binarized.labels[START] else Tree(self.root_label, nodes)

    def _collect_fragments(self, derivations: Derivations, tokens: Sequence[str]) -> list[Tree | str]:
        """Return the widest derivable phrases over `tokens`, from left to right."""
        nodes: list[Tree | str] = []
        start = 0
        while start < len(tokens):
            item = derivations.find_widest_item(start)
            nodes += (
                next(derivations.iterate_best(item))[1]
                if item
                else [Tree(UNKNOWN_TAG, [escape_token(tokens[start])])]
            )
            start += item.width if item else 1
        return nodes
