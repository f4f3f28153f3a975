"""The posteriors equal sums over every alignment, and the links equal their definitions."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.numeric.cpu import select_simd_variant
from nlpcli.translation.kernels import links, positions

MAX_DISTANCE, UNIFORM_JUMP = 7, 15
SIZES = st.sampled_from([(1, 1), (2, 3), (4, 2), (3, 10), (2, 18)])
SEEDS = st.integers(0, 2**16)
BUILDS = pytest.mark.parametrize(
    "kernel", [positions, select_simd_variant(positions)], ids=["plain", "fastest"]
)


def generate_scores(token_count, position_count, seed):
    random = np.random.default_rng(seed)
    scores = random.uniform(0.05, 1, (token_count, position_count + 1)).astype(np.float32)
    return scores, random.dirichlet(np.ones(UNIFORM_JUMP + 1)).astype(np.float32)


def run_kernel(function, scores, jumps):
    flat, counts = scores.flatten(), np.zeros(UNIFORM_JUMP + 1)
    lengths = (np.array([size], np.int32) for size in (len(scores), scores.shape[1] - 1))
    function(flat, *lengths, jumps, counts)
    return flat.reshape(scores.shape), counts


def compute_jump_weights(jumps, distance, position_count):
    """Return the two components of a jump's weight: that of its `distance`, and the uniform one."""
    parts = np.zeros(UNIFORM_JUMP + 1)
    parts[UNIFORM_JUMP] = jumps[UNIFORM_JUMP] / position_count
    if abs(distance) <= MAX_DISTANCE:
        parts[distance + MAX_DISTANCE] = jumps[distance + MAX_DISTANCE]
    return parts


@BUILDS
@given(SIZES, SEEDS)
def test_the_hmm_equals_a_sum_over_all_alignments(kernel, size, seed):
    token_count, position_count = size
    scores, jumps = generate_scores(token_count, position_count, seed)
    posteriors, counts, total = np.zeros(scores.shape), np.zeros(UNIFORM_JUMP + 1), 0.0
    for path in product(range(position_count + 1), repeat=token_count):
        visited = [-1, *(position for position in path if position < position_count), position_count]
        moves = [compute_jump_weights(jumps, distance, position_count + 1) for distance in np.diff(visited)]
        weight = np.prod(scores[range(token_count), path], dtype=float) * np.prod(
            [one.sum() for one in moves]
        )
        posteriors[range(token_count), path] += weight
        counts += weight * sum(one / one.sum() for one in moves)
        total += weight
    actual, jump_counts = run_kernel(kernel.compute_hmm_posteriors, scores, jumps)
    assert actual == pytest.approx(posteriors / total, abs=1e-5)
    assert jump_counts == pytest.approx(counts / total, abs=1e-4)


@BUILDS
@given(SIZES, SEEDS)
def test_model_2_weights_positions_by_distance_from_diagonal(kernel, size, seed):
    token_count, position_count = size
    scores, jumps = generate_scores(token_count, position_count, seed)
    actual, _ = run_kernel(kernel.compute_diagonal_posteriors, scores, jumps)
    for token in range(token_count):
        middle = int((token + 0.5) * position_count / token_count)
        prior = [
            compute_jump_weights(jumps, position - middle, position_count).sum()
            for position in range(position_count)
        ]
        weights = np.array([*prior, sum(prior)]) * scores[token]
        assert actual[token] == pytest.approx(weights / weights.sum(), abs=1e-5)


def select_links(forward, reverse, method, threshold=0.3):
    lengths = (np.array([len(side)], np.int32) for side in (reverse, forward))
    rows = links.select_links(forward.flatten(), reverse.flatten(), *lengths, method, threshold)
    return {(i, j) for _, i, j in rows.tolist()}


@given(st.integers(1, 6), st.integers(1, 6), SEEDS)
def test_each_symmetrization_equals_its_definition(source_length, target_length, seed):
    random = np.random.default_rng(seed)
    forward = random.dirichlet(np.full(source_length + 1, 0.3), target_length).astype(np.float32)
    reverse = random.dirichlet(np.full(target_length + 1, 0.3), source_length).astype(np.float32)
    one = {(i, j) for j, i in enumerate(forward.argmax(axis=1)) if i < source_length}
    other = {(i, j) for i, j in enumerate(reverse.argmax(axis=1)) if j < target_length}
    likely = {
        (i, j)
        for i in range(source_length)
        for j in range(target_length)
        if forward[j, i] * reverse[i, j] > 0.09
    }
    expected = {"forward": one, "reverse": other, "intersect": one & other, "union": one | other}
    for method, expected_links in (expected | {"posterior": likely}).items():
        assert select_links(forward, reverse, method) == expected_links
    grown = select_links(forward, reverse, "grow-diag-final-and")
    assert one & other <= grown <= one | other
    sources, targets = {i for i, _ in grown}, {j for _, j in grown}
    assert all(i in sources or j in targets for i, j in one | other)
