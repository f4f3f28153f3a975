"""Training on raw sentences by the inside-outside algorithm, from a given or a random grammar."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from nlpcli.errors import DataError, UsageError, warn
from nlpcli.execution.runner import map_ordered
from nlpcli.numeric.types import (
    Float64Array,
    Int32Array,
)
from nlpcli.parsing.binarized import BinarizedGrammar, WeightedGrammar
from nlpcli.parsing.chart import get_sentence_logprob
from nlpcli.parsing.defaults import ITERATIONS, MAX_LENGTH
from nlpcli.parsing.grammar import START, Grammar, Rule
from nlpcli.progress import show_progress

MAX_INDUCED_RULES = 3_000_000
SENTENCES_PER_TASK = 200
_NO_EDGES = np.zeros((0, 4), np.int32)


class Expectation(NamedTuple):
    """Expected counts by rule, and the log likelihood of the sentences that have a parse."""

    counts: Float64Array
    logprob: float
    parsed_count: int


def create_random_grammar(symbol_count: int, sentences: Iterable[Sequence[str]], seed: int = 0) -> Grammar:
    """Return all Chomsky normal form rules over `symbol_count` symbols and the words of `sentences`.

    Their probabilities are random, from `seed`.
    """
    words = Counter(word for sentence in sentences for word in sentence)
    if not words:
        raise DataError("no sentences to train on")
    if symbol_count * (symbol_count**2 + len(words)) > MAX_INDUCED_RULES:
        problem = (
            f"{symbol_count} symbols and {len(words):,} words make more than {MAX_INDUCED_RULES:,} rules"
        )
        raise UsageError(f"{problem}; lower `induce`")
    random = np.random.default_rng(seed)
    bodies: list[tuple[int | str, ...]] = [
        *product(range(symbol_count), repeat=2),
        *((word,) for word in words),
    ]
    frequencies = np.array(list(words.values()))
    rules = []
    for parent in range(symbol_count):
        # Far from uniform, since EM leaves that saddle point slowly.
        binary, lexical = (
            random.exponential(size=symbol_count**2),
            random.exponential(size=len(words)) * frequencies,
        )
        probabilities = np.concatenate([binary / binary.sum(), lexical / lexical.sum()]) / 2
        rules += [Rule(parent, *rule) for rule in zip(bodies, probabilities.tolist(), strict=True)]
    names = ["S", *(f"X{index}" for index in range(1, symbol_count))]
    return Grammar(names, list(names), rules, {"algorithm": "random"})


def compute_expectation(
    grammar: WeightedGrammar, sentences: Iterable[tuple[list[Int32Array], int]]
) -> Expectation:
    """Run the E step under `grammar`. Each of `sentences` is a pair of its terminals and its frequency."""
    binarized, unary = grammar.binarized, grammar.unary
    counts = np.zeros(len(grammar.probabilities))
    total, parsed_count = 0.0, 0
    for terminals, frequency in sentences:
        chart = grammar.inside_rules.fill_chart(grammar.compute_word_scores(terminals), for_outside=True)
        logprob = get_sentence_logprob(chart, START)
        if logprob == -math.inf:
            continue
        total, parsed_count = total + frequency * logprob, parsed_count + frequency
        binary_counts = np.zeros(len(binarized.binary))
        chart.fill_outside(START, 0, binary_counts, _NO_EDGES)
        np.add.at(counts, binarized.binary[:, -1], frequency * binary_counts)
        # The bottom layer's outside score covers any chain above, and the top's inside any chain below.
        inside, outside = np.asarray(chart.top), np.asarray(chart.outside_bottom)
        uses = np.einsum("ij,ij->j", outside[:, unary.parent], inside[:, unary.child])
        counts[binarized.unary[:, -1]] += frequency * uses * unary.weight
        for position, rules in enumerate(terminals):
            symbols, sources = rules.T
            scaled = grammar.probabilities[sources] / math.exp(chart.scale[position])
            counts[sources] += frequency * outside[position, symbols] * scaled
    return Expectation(counts[:-1], total, parsed_count)


def reestimate_grammar(
    grammar: Grammar,
    sentences: Iterable[Sequence[str]],
    iterations: int = ITERATIONS,
    max_length: int = MAX_LENGTH,
    jobs: int = 1,
) -> Grammar:
    """Re-estimate `grammar` on the `sentences` of at most `max_length` tokens, in `jobs` processes.

    Training stops after `iterations`, or when the likelihood converges. Unused rules get probability 0. The
    setting `log_likelihoods` has the initial value and the value after each iteration.
    """
    binarized = BinarizedGrammar(grammar)
    parents = np.array([rule.parent for rule in grammar.rules])
    probabilities = np.array([rule.probability for rule in grammar.rules])
    # Hand-written probabilities may sum to slightly over 1, so the first step would seem to lose likelihood.
    probabilities /= np.bincount(parents, probabilities)[parents]
    weighted = WeightedGrammar(binarized, probabilities)
    limit = min(max_length, weighted.inside_rules.get_max_length(for_outside=True))
    distinct = Counter(tuple(sentence) for sentence in sentences if sentence)
    usable = [
        (binarized.find_terminals(tokens), frequency)
        for tokens, frequency in distinct.items()
        if len(tokens) <= limit
    ]
    usable_count = sum(frequency for _, frequency in usable)
    warn(f"sentences of more than {limit} tokens were skipped", distinct.total() - usable_count)
    tasks = [
        usable[start : start + SENTENCES_PER_TASK] for start in range(0, len(usable), SENTENCES_PER_TASK)
    ]

    def sum_expectations(weighted: WeightedGrammar) -> Expectation:
        total = Expectation(np.zeros(len(parents)), 0.0, 0)
        for result in map_ordered(
            lambda index: compute_expectation(weighted, tasks[index]), range(len(tasks)), jobs
        ):
            total = Expectation(
                total.counts + result.counts,
                total.logprob + result.logprob,
                total.parsed_count + result.parsed_count,
            )
        return total

    expected = sum_expectations(weighted)
    if not expected.parsed_count:
        raise DataError("the grammar derives none of the sentences; see why with `nlpcli parse --grammar`")
    warn("sentences that the grammar cannot derive were skipped", usable_count - expected.parsed_count)
    logprobs = [expected.logprob]
    with show_progress("training", iterations, unit="iteration") as bar:
        for _ in range(iterations):
            totals = np.bincount(parents, expected.counts)[parents]
            # A symbol that no sentence uses keeps its probabilities.
            np.divide(expected.counts, totals, out=probabilities, where=totals > 1e-200)
            probabilities[probabilities < 1e-100] = 0
            expected = sum_expectations(WeightedGrammar(binarized, probabilities))
            logprobs.append(expected.logprob)
            bar.update(1)
            if logprobs[-1] - logprobs[-2] <= 1e-12 * abs(logprobs[-1]):
                break
    pairs = zip(grammar.rules, probabilities.tolist(), strict=True)
    rules = [rule._replace(probability=probability) for rule, probability in pairs]
    settings = {"algorithm": "inside-outside", "iterations": len(logprobs) - 1, "log_likelihoods": logprobs}
    settings |= {"origin": grammar.origin, "sentences": expected.parsed_count}
    return Grammar(grammar.names, grammar.labels, rules, settings)
