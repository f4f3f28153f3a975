"""Compares the dynamic programs with brute force, and the cached scorer with a direct sum."""

from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.tagging import chain, scoring
from nlpcli.tagging.attributes import ATTRIBUTES, WordAttributes
from nlpcli.tagging.corpus import Corpus
from nlpcli.tagging.features import EDGE, parse_template
from nlpcli.tagging.kernels.feature_index import FeatureIndex
from nlpcli.tagging.kernels.trigram import TrigramLattice
from nlpcli.tagging.tag_matrix import expand_rows
from tests.tagging.helpers import TOKENS, get_sample_tagger

seeds = st.integers(0, 2**32)
lengths = st.lists(st.integers(1, 4), min_size=1, max_size=3)


def create_random_chain(seed, tags, tokens, spread=2.0):
    random = np.random.default_rng(seed)
    return [random.normal(0, spread, shape).astype(np.float32) for shape in [(tokens, tags), (tags + 1,) * 2]]


def enumerate_paths(scores, transitions):
    """Return every path, with the boundary tag at both ends, and its score."""
    length, boundary_id = scores.shape
    paths = np.array(
        [(boundary_id, *path, boundary_id) for path in product(range(boundary_id), repeat=length)]
    )
    totals = scores[np.arange(length), paths[:, 1:-1]].sum(axis=1, dtype=float)
    return paths, totals + transitions[paths[:, :-1], paths[:, 1:]].sum(axis=1, dtype=float)


@given(seeds, st.integers(1, 5), lengths, st.sampled_from([0.1, 2.0, 20.0]))
def test_viterbi_and_marginals_equal_brute_force(seed, tags, lengths, spread):
    offsets = np.cumsum([0, *lengths])
    scores, transitions = create_random_chain(seed, tags, offsets[-1], spread)
    best, marginals, pairs, log_total = [], np.zeros(scores.shape), np.zeros(transitions.shape), 0
    for start, stop in pairwise(offsets):
        paths, totals = enumerate_paths(scores[start:stop], transitions)
        best += paths[totals.argmax(), 1:-1].tolist()
        log_total += np.logaddexp.reduce(totals)
        probabilities = np.exp(totals - np.logaddexp.reduce(totals))[:, None]
        np.add.at(marginals, (np.arange(start, stop), paths[:, 1:-1]), probabilities)
        np.add.at(pairs, (paths[:, :-1], paths[:, 1:]), probabilities)
    actual = chain.LinearChain(transitions).compute_marginals(scores, offsets)
    assert actual[0] == pytest.approx(marginals, abs=1e-5)
    assert actual[1] == pytest.approx(pairs, abs=1e-5)
    assert actual[2] == pytest.approx(log_total, abs=1e-4)
    path, confidence = chain.LinearChain(transitions).decode_scores(scores, offsets, confidence=True)
    assert path.tolist() == best
    assert confidence == pytest.approx(marginals[np.arange(len(best)), best], abs=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_viterbi_stays_exact_with_the_looser_bounds_of_a_large_tag_set(seed):
    scores, transitions = create_random_chain(seed, 90, 2)
    paths, totals = enumerate_paths(scores, transitions)
    actual = chain.LinearChain(transitions).find_best_path(scores, np.array([0, 2]))
    assert actual.tolist() == paths[totals.argmax(), 1:-1].tolist()


@pytest.mark.parametrize("margin", [0.0, 1.0])
@pytest.mark.parametrize("seed", range(4))
def test_the_gradient_equals_finite_differences(seed, margin):
    scores, transitions = create_random_chain(seed, 3, 4, 1.0)
    gold = np.random.default_rng(seed).integers(0, 3, 4).astype(np.int32)

    def compute_loss_and_gradients():
        errors = scores.copy()
        lattice = chain.kernel.ChainLattice(errors, transitions.copy(), 4)
        return chain.kernel.CrfLoss(lattice, gold, margin).compute_gradient(0, 4), errors, lattice.pair_counts

    loss, *gradients = compute_loss_and_gradients()
    paths, totals = enumerate_paths(scores - margin * np.eye(3)[gold], transitions)
    assert loss == pytest.approx(np.logaddexp.reduce(totals) - totals[(paths[:, 1:-1] == gold).all(1)][0])
    for parameters, gradient in zip((scores, transitions), gradients, strict=True):
        for cell in np.ndindex(parameters.shape):
            value, losses = parameters[cell], []
            for step in (0.01, -0.01, 0):
                parameters[cell] = value + step
                losses.append(compute_loss_and_gradients()[0])
            assert gradient[cell] == pytest.approx((losses[0] - losses[1]) / 0.02, abs=2e-4)


@given(seeds, lengths)
def test_trigram_viterbi_and_marginals_equal_brute_force(seed, lengths):
    random, boundary_id, words = np.random.default_rng(seed), 4, 5
    contexts = random.integers(0, 9, (boundary_id + 1, boundary_id + 1)).astype(np.int32)
    transitions = random.dirichlet(np.ones(boundary_id + 1), 9).astype(np.float32)
    candidates = np.array(
        [*(random.permutation(boundary_id)[:3] for _ in range(words)), [boundary_id] * 3], np.int32
    )
    emissions = random.uniform(0.01, 1, candidates.shape).astype(np.float32)
    counts = np.append(random.integers(1, 4, words), 1).astype(np.int32)
    offsets = np.cumsum([0, *lengths])
    ids = random.integers(0, words, offsets[-1]).astype(np.int32)

    def compute_probability(sentence, choices):
        tags = np.array([boundary_id, boundary_id, *candidates[sentence, choices], boundary_id])
        steps = transitions[contexts[tags[:-2], tags[1:-1]], tags[2:]]
        return steps.prod(dtype=float) * emissions[sentence, choices].prod(dtype=float)

    lattice = TrigramLattice(contexts, transitions, candidates, emissions, counts, max(lengths))
    path, marginals = lattice.decode_viterbi(ids, offsets), lattice.compute_marginals(ids, offsets)
    for start, stop in pairwise(offsets):
        sentence = ids[start:stop]
        paths = np.array(list(product(*map(range, counts[sentence]))))
        probabilities = np.array([compute_probability(sentence, choices) for choices in paths])
        assert compute_probability(sentence, path[start:stop]) == pytest.approx(
            probabilities.max(), rel=1e-9, abs=0
        )
        expected = np.zeros((stop - start, 3))
        np.add.at(expected, (np.arange(stop - start), paths), probabilities[:, None] / probabilities.sum())
        assert marginals[start:stop] == pytest.approx(expected, abs=1e-9)


def test_feature_index_assigns_ids_like_a_dict():
    values = np.random.default_rng(0).integers(-1, 30, (2, 20_002)).astype(np.int32)
    templates = np.array([[0, 0, -1, 1, 0, 0, 1], [1, 1, 0, 1, 0, 1, 0]], np.int32)
    positions = np.arange(1, 20_001)
    index = FeatureIndex(np.empty((0, 4), np.int32), np.arange(0))
    grown = index.find_features(values, positions[:10_000], templates, True)
    feature_ids = {tuple(feature): feature_id for feature_id, feature in enumerate(index.features.tolist())}
    first, second = values.tolist()
    keys = [
        [(0, first[position - 1], second[position], first[position + 1]), (1, *[second[position]] * 3)]
        for position in positions
    ]
    assert sorted(feature_ids) == sorted({key for row in keys[:10_000] for key in row if min(key) >= 0})
    assert len(feature_ids) == len(index.features)
    expected = [[feature_ids.get(feature, -1) for feature in row] for row in keys]
    assert grown.tolist() == expected[:10_000]
    loaded = FeatureIndex(index.features, np.arange(len(feature_ids)))
    assert loaded.find_features(values, positions, templates, False).tolist() == expected


def compute_reference_scores(tagger, sentence):
    features, words = tagger.features, WordAttributes(sentence)
    values = {name: features.values.find_ids(words.get_attribute(name)) for name in ATTRIBUTES}
    values |= features.known_words.get_attributes(words)
    weights = expand_rows(tagger.weights, len(tagger.tagset.names))
    weights = dict(zip(map(tuple, features.keys.tolist()), weights, strict=True))
    scores = np.zeros((len(sentence), len(tagger.tagset.names)))
    for position, (template_id, template) in product(range(len(sentence)), enumerate(features.templates)):
        value_ids = [
            values[name][position + offset] if 0 <= position + offset < len(sentence) else EDGE
            for name, offset in parse_template(template)
        ]
        scores[position] += weights.get((template_id, *value_ids, *[EDGE] * (3 - len(value_ids))), 0)
    return scores


@pytest.mark.parametrize("cached_cells", [1, 1000, 2**22])
def test_cached_scores_equal_the_sum_of_each_feature(monkeypatch, cached_cells):
    monkeypatch.setattr(scoring, "_CACHED_CELLS", cached_cells)
    tagger = get_sample_tagger("crf")
    scorer = scoring.TagScorer(tagger.features, tagger.weights, len(tagger.tagset.names))
    for batch in (TOKENS[:2], [["Zorblat", "SAW", "", "犬"], ["x"]], TOKENS[1:5]):
        [(scores, _)] = scorer.iterate_scores(Corpus.of(batch))
        expected = np.vstack([compute_reference_scores(tagger, sentence) for sentence in batch])
        assert scores == pytest.approx(expected, abs=1e-4)
