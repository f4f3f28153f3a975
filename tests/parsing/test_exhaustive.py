import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pytest import approx

from nlpcli.errors import DataError, collect_warnings
from nlpcli.parsing.notation import read_grammar
from nlpcli.parsing.reestimation import create_random_grammar, reestimate_grammar
from nlpcli.parsing.sampling import SentenceSampler
from nlpcli.records.trees import parse_tree, tagged_leaves
from tests.parsing.reference import enumerate_derivations, generate_grammars, generate_sentences
from tests.running import SAMPLES

CATS = read_grammar((SAMPLES / "grammar.txt").read_text().splitlines())


def parse_rules(text):
    return read_grammar(text.split(";"))


@settings(max_examples=150)
@given(generate_grammars(), generate_sentences())
def test_best_all_and_total_equal_brute_force(grammar, words):
    expected = enumerate_derivations(grammar, words)
    assume(len(expected) < 1500)
    parse = grammar.parser().parse(words, best=1500)
    assert {str(tree): logprob for tree, logprob in parse.best} == approx(
        {brackets: math.log(probability) for probability, brackets, _ in expected}
    )
    assert [logprob for _, logprob in parse.best] == approx(
        [math.log(derivation[0]) for derivation in expected]
    )
    assert math.exp(parse.sentence_logprob) == approx(
        sum(derivation[0] for derivation in expected), rel=1e-9, abs=0
    )
    assert (parse.fallback is None) == bool(expected)
    assert [word for word, _ in tagged_leaves(parse.tree)] == words


@given(generate_grammars(loops=True), generate_sentences(3), st.integers(1, 6))
def test_a_few_best_equal_brute_force_with_unary_loops(grammar, words, max_count):
    parse = grammar.parser().parse(words, best=max_count)
    assume(parse.best and parse.best[-1][1] > -12)
    expected = enumerate_derivations(grammar, words, min_probability=math.exp(parse.best[-1][1]) / 2)
    assert [logprob for _, logprob in parse.best] == approx(
        [math.log(derivation[0]) for derivation in expected[:max_count]]
    )
    probabilities = {brackets: probability for probability, brackets, _ in expected}
    assert len({str(tree) for tree, _ in parse.best}) == len(parse.best)
    assert all(math.exp(logprob) == approx(probabilities[str(tree)]) for tree, logprob in parse.best)


def test_unary_cycle_sums_as_a_geometric_series():
    parse = parse_rules("X -> Y; Y -> X; Y -> 'w'").parser().parse(["w"], best=3)
    assert [(str(tree), math.exp(logprob)) for tree, logprob in parse.best] == [
        ("(X (Y w))", approx(0.5)),
        ("(X (Y (X (Y w))))", approx(0.25)),
        ("(X (Y (X (Y (X (Y w))))))", approx(0.125)),
    ]
    assert parse.sentence_logprob == approx(0)


def test_unary_cycle_with_probability_one_is_rejected():
    with pytest.raises(DataError, match="cycle of unary rules"):
        parse_rules("X -> X [1] | 'w' [0.005]").parser()


def test_ties_and_tiny_probabilities():
    """Catalan(119) equally likely trees, each far below the smallest float."""
    parse = parse_rules("S -> S S [0.001] | 'a' [0.001] | 'b' [0.998]").parser().parse(["a"] * 120, best=20)
    assert [logprob for _, logprob in parse.best] == approx([239 * math.log(0.001)] * 20)
    assert parse.sentence_logprob == approx(parse.logprob + math.log(math.comb(238, 119) // 120))


@pytest.mark.parametrize(
    ("sentence", "tree", "reason"),
    [
        (
            "the cats chase dogs",
            "(S (S (NP (Det the) (Noun cats)) (VP (Verb chase))) (X dogs))",
            "unknown word: dogs",
        ),
        ("with the mice the", "(S (PP (P with) (NP (Det the) (Noun mice))) (Det the))", "no derivation"),
        ("", "(TOP)", "no words"),
    ],
)
def test_fallback_trees_contain_partial_parses(sentence, tree, reason):
    parse = CATS.parser().parse(sentence.split())
    assert (str(parse.tree), parse.fallback, parse.logprob) == (tree, reason, -math.inf)


def test_given_tags_disambiguate_and_admit_new_words():
    parser = parse_rules("S -> N V [0.9] | V N [0.1]; N -> 'fish'; V -> 'fish'").parser()
    assert str(parser.parse(["fish", "fish"], ["V", "N"]).tree) == "(S (V fish) (N fish))"
    assert str(parser.parse(["owls", "fish"], ["N", "V"]).tree) == "(S (N owls) (V fish))"


@given(generate_grammars(), st.lists(generate_sentences(3), min_size=1, max_size=3))
def test_one_step_of_inside_outside_equals_brute_force(grammar, corpus):
    counts = np.zeros(len(grammar.rules))
    for words in corpus:
        derivations = enumerate_derivations(grammar, words)
        total = sum(derivation[0] for derivation in derivations)
        for probability, _, rules in derivations:
            np.add.at(counts, list(rules), probability / total)
    assume(counts.any())
    with collect_warnings():
        trained = reestimate_grammar(grammar, corpus, iterations=1)
    totals = np.bincount([rule.parent for rule in grammar.rules], counts)
    expected = [
        count / totals[rule.parent] if totals[rule.parent] else rule.probability
        for rule, count in zip(grammar.rules, counts, strict=True)
    ]
    assert [rule.probability for rule in trained.rules] == approx(expected)


def test_inside_outside_counts_unary_cycle_iterations():
    # `w` takes the cycle once on average, so Y is expanded twice: once by each rule that it uses.
    trained = reestimate_grammar(
        parse_rules("X -> Y; Y -> X [0.5] | 'w' [0.25] | 'v' [0.25]"), [["w"]], iterations=1
    )
    assert [rule.probability for rule in trained.rules] == approx([1, 0.5, 0.5, 0])


@given(generate_grammars(loops=True), st.lists(generate_sentences(6), min_size=3, max_size=6))
def test_inside_outside_never_lowers_the_likelihood(grammar, corpus):
    parser = grammar.parser()
    parsed = [words for words in corpus if not parser.parse(words).fallback]
    assume(parsed)
    with collect_warnings():
        trained = reestimate_grammar(grammar, corpus, iterations=8)
    history = trained.settings["log_likelihoods"]
    assert all(after >= before - 1e-9 for before, after in pairwise(history))
    assert history[-1] == approx(
        sum(trained.parser().parse(words).sentence_logprob for words in parsed), abs=1e-9
    )


def test_induction_finds_a_simple_language():
    corpus = [["a"] * size + ["b"] * size for size in (1, 1, 1, 1, 2, 2, 3)]
    trained = reestimate_grammar(create_random_grammar(8, corpus), corpus, iterations=100)
    # The likelihood under S -> a b [7/11] | a S b [4/11].
    assert trained.settings["log_likelihoods"][-1] > 7 * math.log(7 / 11) + 4 * math.log(4 / 11) - 0.01


def test_samples_follow_the_grammar():
    samples = list(SentenceSampler(CATS).generate_samples(2000, seed=1))
    fraction = sum(sample.tokens == ["cats", "chase"] for sample in samples) / len(samples)
    assert fraction == approx(0.8 * 0.2 * 0.5 * 0.4, abs=0.012)
    parser = CATS.parser()
    for sample in [sample for sample in samples if len(sample.tokens) < 7][:30]:
        ranked = {str(tree): logprob for tree, logprob in parser.parse(sample.tokens, best=100).best}
        assert ranked[str(sample.tree)] == approx(sample.logprob)
        assert [word for word, _ in tagged_leaves(parse_tree(str(sample.tree)))] == sample.tokens


def test_sampling_is_bounded():
    divergent = SentenceSampler(parse_rules("S -> S S [0.9] | 'a' [0.1]"))
    assert max(len(sample.tokens) for sample in divergent.generate_samples(50, seed=0, max_length=5)) <= 5
    with pytest.raises(DataError, match="`max_length`"):
        next(SentenceSampler(parse_rules("S -> 'a' 'b' 'c'")).generate_samples(1, max_length=2))
