"""Grammars trained on trees: plain, Markov and latent."""

import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from nlpcli.errors import ModelError, collect_warnings
from nlpcli.metrics.trees import get_collins_parameters, score_sentence, sum_scores, summarize_scores
from nlpcli.parsing import models
from nlpcli.parsing.latent import decoding
from nlpcli.parsing.latent.base import NO_CHILD, read_treebank
from nlpcli.parsing.latent.em import SplitMergeTrainer
from nlpcli.parsing.latent.lexicon import build_lexicon
from nlpcli.parsing.latent.training import train_latent
from nlpcli.parsing.markov import train_markov, train_plain
from nlpcli.parsing.notation import format_grammar, read_grammar
from nlpcli.parsing.sampling import SentenceSampler
from nlpcli.parsing.treebank import read_training_tree
from nlpcli.records.trees import escape_token, parse_forest, parse_tree, parse_tree_fields, tagged_leaves
from nlpcli.store import files
from tests.running import MODELS, SAMPLES

SOURCES = [str(tree) for tree in parse_forest((SAMPLES / "trees.mrg").read_text())]
TRAINERS = {"plain": train_plain, "markov": train_markov, "latent": lambda trees: train_latent(trees, 2, 2)}


def read_trees(sources):
    return [read_training_tree(source) for source in sources]


@pytest.fixture(scope="module")
def trained():
    return {
        name: train(read_trees(SOURCES[::4] + SOURCES[1::4] + SOURCES[2::4]))
        for name, train in TRAINERS.items()
    }


def test_plain_rules_are_relative_frequencies():
    trees = [
        "( (S (NP-SBJ (D a) (N b)) (VP (V c) (NP (-NONE- *)))))",
        "(ROOT (S (NP (N b)) (VP (V c) (NP=2 (N b)))))",
    ]
    lines = set(format_grammar(train_plain(read_trees(trees))))
    assert {
        "TOP -> S [1.0]",
        "S -> NP VP [1.0]",
        "VP -> V [0.5]",
        "N -> 'b' [1.0]",
        f"NP -> N [{2 / 3}]",
    } <= lines


def test_markov_symbols_encode_their_parent_and_the_last_sibling():
    lines = set(format_grammar(train_markov(read_trees(["(S (NP (D a) (J b) (J c) (N d)) (V e))"]))))
    assert {"NP^S -> D NP^S<D> [1.0]", "NP^S<J> -> J N [1.0]", "#%label NP^S NP", "#%label NP^S<J>"} <= lines


@pytest.mark.parametrize(("name", "min_f1"), [("plain", 0.7), ("markov", 0.7), ("latent", 0.8)])
def test_held_out_f1_reaches_threshold(trained, name, min_f1):
    parser = trained[name].parser()
    scores = [
        score_sentence(
            source,
            str(parser.parse(parse_tree_fields(source)["tokens"]).tree),
            get_collins_parameters(),
            True,
        )
        for source in SOURCES[3::4]
    ]
    assert summarize_scores(sum_scores(scores))["f1"] >= min_f1


@pytest.mark.parametrize("name", TRAINERS)
@pytest.mark.parametrize(
    "source",
    [
        "(TOP (N a))",
        "(TOP (N a) (V b) (N c))",
        "(TOP (SBAR (S (VP (V a)))))",
        "(TOP (S (X (X a) and (X b)) (X c)))",
        "(TOP (S (-LRB- -LRB-) (N a-RRB-) (PRP$ \") ('' '')))",
    ],
)
def test_single_training_tree_is_reproduced(name, source):
    assert (
        str(TRAINERS[name](read_trees([source])).parser().parse(parse_tree_fields(source)["tokens"]).tree)
        == source
    )


@pytest.mark.parametrize("name", TRAINERS)
@settings(max_examples=25)
@given(st.lists(st.sampled_from(["the", "dog", "saw", ".", "(", '"']) | st.text(max_size=4), max_size=14))
def test_any_tokens_get_one_leaf_each(trained, name, tokens):
    parse = trained[name].parser().parse(tokens, max_length=10)
    assert [word for word, _ in tagged_leaves(parse_tree(str(parse.tree)))] == list(map(escape_token, tokens))
    assert parse.fallback or -math.inf < parse.logprob < 0


@pytest.mark.parametrize("name", TRAINERS)
def test_given_tags_are_kept(trained, name):
    tags = ["NNS", "VBP", "NNS", "."]
    parser = trained[name].parser()
    assert [tag for _, tag in tagged_leaves(parser.parse(["the", "dog", "blorp", "."], tags).tree)] == tags
    with collect_warnings() as warnings:
        assert parser.parse(["The", "dog", "barked", "."], ["DET", "NN", "VBD", "."]).fallback is None
    assert list(warnings.values()) == [1]


@pytest.mark.parametrize("name", ["plain", "markov"])
def test_an_exported_grammar_parses_identically(trained, name):
    tokens = ["Zorblat", "saw", "the", "glimmering", "boats", "."]
    first, reloaded = (
        g.parser().parse(tokens) for g in (trained[name], read_grammar(format_grammar(trained[name])))
    )
    assert (str(reloaded.tree), reloaded.logprob, reloaded.fallback) == (
        str(first.tree),
        approx(first.logprob),
        None,
    )


@pytest.mark.parametrize("name", TRAINERS)
def test_samples_have_only_the_treebanks_words_and_labels(trained, name):
    known = {item for source in SOURCES for item in source.replace(")", "").split()} | {"(TOP"}
    for sample in SentenceSampler(trained[name].to_grammar()).generate_samples(30, seed=0):
        assert set(str(sample.tree).replace(")", "").split()) <= known


def test_substates_distinguish_subjects_from_objects():
    """Subjects take `she` and objects `her`, which no unsplit grammar can express."""
    source = "(S (NP (P she)) (VP (V saw) (NP (P her))))"
    parser = train_latent(read_trees([source] * 50), rounds=2, grammars=1).parser()
    right, wrong = (parser.parse(words.split()).logprob for words in ("she saw her", "her saw she"))
    assert right > wrong + 1


def test_each_round_fits_the_trees_better():
    treebank = read_treebank(read_trees(SOURCES))
    words = build_lexicon(treebank)
    [forest] = treebank.forests
    log_likelihoods = [
        grammar.compute_inside(forest.edges, words.token_entry, 0)[1][forest.roots].sum()
        for grammar in SplitMergeTrainer(treebank, words).run_rounds(3, [0])
    ]
    assert all(after > before + 10 for before, after in pairwise(log_likelihoods))


def enumerate_forest(forest, base, grammar):
    """Return every tree of `forest` as (probability, edges), using dense float64 tensors."""
    tensors = np.zeros((len(base.parent), *[grammar.width] * 3))
    tensors[grammar.row_rule, grammar.row_left, grammar.row_right] = grammar.weights
    vectors = grammar.affinities[forest.leaves.entries] * np.exp(forest.leaves.logprobs)[:, None]
    trees = {node: [(vector, ())] for node, vector in enumerate([np.ones(grammar.width), *vectors])}
    for edge, (parent, rule, left, right) in enumerate(forest.edges.tolist()):
        assert rule < 0 or (right == 0) == (base.right[rule] == NO_CHILD)
        trees.setdefault(parent, []).extend(
            (
                one if rule < 0 else other @ np.tensordot(one, tensors[rule], 1),
                (edge, *left_edges, *right_edges),
            )
            for one, left_edges in trees[left]
            for other, right_edges in trees[right]
        )
    return [(vector[0], edges) for vector, edges in trees[parent]]


def test_posteriors_and_max_rule_equal_enumeration(trained, monkeypatch):
    model = trained["latent"]
    monkeypatch.setattr(decoding, "COARSE_THRESHOLD", 1e-3)
    words = ["He", "saw", "boats", "with", "nets", "."]
    forest = decoding.build_coarse_forest(
        model.base, [model.lexicon.find_candidates(word, False) for word in words]
    )
    scores = np.zeros(len(forest.edges))
    for grammar in model.grammars[1:]:
        trees = enumerate_forest(forest, model.base, grammar)
        total = sum(probability for probability, _ in trees)
        posteriors = np.zeros(len(forest.edges))
        for probability, edges in trees:
            posteriors[list(edges)] += probability / total
        assert len(trees) > 3
        assert forest.compute_logprob(grammar) == approx(math.log(total), abs=1e-4)
        assert forest.compute_posteriors(grammar) == approx(posteriors, abs=1e-5)
        scores += np.log(posteriors + 1e-30)
    best = max((list(edges) for _, edges in trees), key=lambda edges: scores[edges].sum())
    expected = forest.edges[sorted(best), 1].tolist()
    decoding.decode_forest(forest, model.grammars[0], model.grammars[1:])
    assert forest.edges[:, 1].tolist() == expected


def test_pruning_tightens_when_the_forest_would_be_too_large(trained, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_EDGES_PER_WORD", 5)
    parse = trained["latent"].parser().parse(["The", "dog", "saw", "a", "cat", "."])
    assert str(parse.tree) == parse_tree_fields(SOURCES[0])["tree"]


@pytest.mark.parametrize("name", TRAINERS)
@pytest.mark.parametrize("suffix", ["nlp", "jsonl"])
def test_a_saved_model_parses_identically(trained, name, suffix, tmp_path):
    path = str(tmp_path / f"model.{suffix}")
    files.save(trained[name], path)
    tokens = ["Zorblat", "saw", "the", "dog", "."]
    first, reloaded = (model.parser().parse(tokens) for model in (trained[name], models.load(path)))
    assert (str(reloaded.tree), reloaded.logprob) == (str(first.tree), first.logprob)


@pytest.mark.parametrize("name", ["parser-latent", "parser-markov"])
@pytest.mark.parametrize("suffix", ["nlp", "jsonl"])
def test_models_of_earlier_releases_open(name, suffix):
    parse = (
        models.load(str(MODELS / f"{name}.{suffix}")).parser().parse(["The", "cat", "saw", "a", "dog", "."])
    )
    assert str(parse.tree) == "(TOP (S (NP (DT The) (NN cat)) (VP (VBD saw) (NP (DT a) (NN dog))) (. .)))"


@settings(max_examples=150)
@given(st.data())
def test_corrupt_latent_model_is_rejected_or_still_parses(data):
    stored = files.load(str(MODELS / "parser-latent.nlp"))
    columns = [(table, column) for table, columns in stored.tables.items() for column in columns]
    table, column = data.draw(
        st.sampled_from([c for c in columns if isinstance(stored.get_column(*c), np.ndarray)])
    )
    values = stored.tables[table][column] = np.array(stored.get_column(table, column))
    wrong = data.draw(st.sampled_from([-2, -1, 0, 1, 3, 15, 16, 127, 255, 2**30]))
    values.flat[data.draw(st.integers(0, values.size - 1))] = np.array(wrong).astype(values.dtype)
    try:
        parse = models.deserialize(stored).parser().parse(["The", "cat", "saw", "a", "zebra", "."])
    except ModelError:
        return
    assert len(tagged_leaves(parse.tree)) == 6
    assert not math.isnan(parse.logprob)


def test_accents_may_be_composed_or_not():
    parser = train_plain([read_training_tree("(S (NN cafe\u0301) (VBZ opens))")]).parser()
    assert parser.count_unknown_words(["caf\u00e9", "cafe\u0301"]) == 0
    assert parser.parse(["caf\u00e9", "opens"]).logprob == parser.parse(["cafe\u0301", "opens"]).logprob > -10
