"""The reference implementation of the chart kernel: all derivations of a small grammar, by brute force."""

import math
from functools import cache
from itertools import combinations, pairwise, product

from hypothesis import strategies as st

from nlpcli.parsing.grammar import Grammar, Rule

WORDS = "ab"


@st.composite
def generate_grammars(draw, loops=False):
    """Draw rules of up to four symbols and words. Unless `loops` is true, unary rules form no cycle."""
    count = draw(st.integers(1, 4))
    child = st.integers(0, count - 1) | st.sampled_from(WORDS)
    rules = []
    for parent in range(count):
        bodies = draw(st.lists(st.lists(child, min_size=1, max_size=4).map(tuple), max_size=4))
        bodies += draw(st.lists(st.tuples(st.integers(0, count - 1), st.integers(0, count - 1)), max_size=2))
        bodies += [(word,) for word in draw(st.sampled_from(["a", "b", "ab"]))]
        bodies = [
            body for body in dict.fromkeys(bodies) if loops or body not in [(s,) for s in range(parent + 1)]
        ]
        weights = [draw(st.integers(1, 9)) for _ in bodies]
        rules += [
            Rule(parent, body, weight / sum(weights)) for body, weight in zip(bodies, weights, strict=True)
        ]
    names = [f"N{index}" for index in range(count)]
    return Grammar(names, names, rules)


def generate_sentences(max_length=4):
    return st.lists(st.sampled_from(WORDS), min_size=1, max_size=max_length)


def enumerate_derivations(grammar, words, min_probability=0.0):
    """Return each tree above `min_probability`, as (probability, brackets, indices of its rules)."""

    @cache
    def expand_child(child, start, end, upper_bound):
        if isinstance(child, str):
            return [(1.0, child, ())] if words[start:end] == [child] else []
        derivations = []
        for index, (parent, children, probability) in enumerate(grammar.rules):
            # The upper bound decreases along a unary chain, which terminates every cycle.
            child_bound = upper_bound * probability if len(children) == 1 and min_probability else 1.0
            if parent != child or child_bound <= min_probability:
                continue
            for splits in combinations(range(start + 1, end), len(children) - 1):
                spans = pairwise([start, *splits, end])
                options = [
                    expand_child(subtree, *span, child_bound)
                    for subtree, span in zip(children, spans, strict=True)
                ]
                for subtrees in product(*options):
                    total = probability * math.prod(subtree[0] for subtree in subtrees)
                    if total > min_probability:
                        brackets = f"({grammar.labels[child]} {' '.join(subtree[1] for subtree in subtrees)})"
                        derivations.append(
                            (total, brackets, sum((subtree[2] for subtree in subtrees), (index,)))
                        )
        return derivations

    return sorted(expand_child(0, 0, len(words), 1.0), reverse=True)
