"""Converts a split grammar to an ordinary one, with a symbol for each substate."""

import numpy as np

from nlpcli.parsing.grammar import Grammar, Rule
from nlpcli.parsing.latent.base import NO_CHILD, BaseGrammar
from nlpcli.parsing.latent.lexicon import Lexicon
from nlpcli.parsing.latent.substates import SplitGrammar


def flatten_grammar(base: BaseGrammar, lexicon: Lexicon, split: SplitGrammar) -> Grammar:
    """Return `split`, which refines `base`, as an ordinary grammar over the words of `lexicon`."""
    # Ids are assigned in reverse symbol order, so that the root is the start symbol.
    first_ids = (split.sizes.sum() - np.cumsum(split.sizes)).tolist()
    states = [(symbol, state) for symbol in range(base.root, -1, -1) for state in range(split.sizes[symbol])]
    names = [f"{base.names[symbol]}_{state}" for symbol, state in states]
    labels = [base.labels[symbol] for symbol, _ in states]
    rules: list[Rule] = []
    links: dict[tuple[str, int], int] = {}

    def get_link_symbol(label: str, child: int) -> int:
        """Return the symbol for `label` above `child` inside a unary chain."""
        if (label, child) not in links:
            links[label, child] = len(names)
            rules.append(Rule(len(names), (child,), 1.0))
            names.append(f"{label}/{names[child]}")
            labels.append(label)
        return links[label, child]

    rows = (
        split.row_rule.tolist(),
        split.row_left.tolist(),
        split.row_right.tolist(),
        split.weights.tolist(),
    )
    for rule, left_state, right_state, weights in zip(*rows, strict=True):
        left = first_ids[base.left[rule]] + left_state
        for label in reversed(base.via[rule].split()):
            left = get_link_symbol(label, left)
        children = (
            (left,) if base.right[rule] == NO_CHILD else (left, first_ids[base.right[rule]] + right_state)
        )
        parent = base.parent[rule]
        rules += [
            Rule(first_ids[parent] + state, children, weights[state]) for state in range(split.sizes[parent])
        ]

    masses = split.affinities * lexicon.entry_count[:, None]
    totals = np.zeros((base.tag_count, split.width))
    np.add.at(totals, lexicon.entry_tag, masses)
    probabilities = masses / np.maximum(totals, 1e-30)[lexicon.entry_tag]
    for word, tag, row in zip(
        lexicon.entry_word.tolist(), lexicon.entry_tag.tolist(), probabilities.tolist(), strict=True
    ):
        terminal = (lexicon.words[word],)
        rules += [
            Rule(first_ids[tag] + state, terminal, row[state])
            for state in range(split.sizes[tag])
            if row[state]
        ]
    return Grammar(names, labels, rules)
