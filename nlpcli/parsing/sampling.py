"""Samples random sentences from a grammar."""

import math
import random
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from nlpcli.errors import DataError
from nlpcli.parsing.defaults import MAX_LENGTH
from nlpcli.parsing.grammar import START, Grammar, Rule
from nlpcli.parsing.treebank import HIDDEN
from nlpcli.parsing.word_classes import is_word_class
from nlpcli.records.trees import MAX_DEPTH, Tree, escape_token

MAX_ATTEMPTS = 1_000


class Sample(NamedTuple):
    """A sampled sentence, with its tree and the tree's log probability."""

    tokens: list[str]
    tree: Tree
    logprob: float


class SentenceSampler:
    """Samples from `grammar` top-down, rejecting sentences that are too long."""

    def __init__(self, grammar: Grammar) -> None:
        self.grammar = grammar
        self.choices: list[list[Rule]] = [[] for _ in grammar.names]
        for rule in grammar.rules:
            first = rule.children[0]
            # An unknown-word class is not a printable word.
            if rule.probability and not (isinstance(first, str) and is_word_class(first)):
                self.choices[rule.parent].append(rule)
        self.cumulative_weights = [
            list(accumulate(rule.probability for rule in rules)) for rules in self.choices
        ]

    def generate_samples(
        self, count: int, seed: int | None = None, max_length: int = MAX_LENGTH
    ) -> Iterator[Sample]:
        """Yield `count` samples of at most `max_length` tokens, determined by `seed` if it is given."""
        generator = random.Random(seed)
        for _ in range(count):
            sample = next(
                filter(None, (self._try_sample(generator, max_length) for _ in range(MAX_ATTEMPTS))), None
            )
            if sample is None:
                problem = f"{MAX_ATTEMPTS:,} attempts gave no sentence of at most {max_length} tokens"
                raise DataError(f"{problem}; raise `max_length`, or make recursive rules less likely")
            yield sample

    def _try_sample(self, generator: random.Random, max_length: int) -> Sample | None:
        tokens: list[str] = []
        logprob = 0.0
        root = Tree(HIDDEN, [])
        # An entry has a symbol or a word, its parent node, and its depth.
        pending: list[tuple[int | str, Tree, int]] = [(START, root, 0)]
        while pending:
            item, parent, depth = pending.pop()
            if isinstance(item, str):
                tokens.append(item)
                parent.children.append(escape_token(item))
                continue
            if not self.choices[item] or depth == MAX_DEPTH:
                return None
            rule = generator.choices(self.choices[item], cum_weights=self.cumulative_weights[item])[0]
            logprob += math.log(rule.probability)
            label = self.grammar.labels[item] or (
                escape_token(self.grammar.names[START]) if parent is root else HIDDEN
            )
            node = parent if label == HIDDEN else Tree(label, [])
            if node is not parent:
                parent.children.append(node)
            pending += [(child, node, depth + 1) for child in reversed(rule.children)]
            # Each pending entry yields at least one word.
            if len(tokens) + len(pending) > max_length:
                return None
        assert isinstance(root.children[0], Tree)
        return Sample(tokens, root.children[0], logprob)
