"""Skip-gram and CBOW with negative sampling (Mikolov et al., 2013)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nlpcli.embeddings.corpus import EmbeddingCorpus
from nlpcli.embeddings.hogwild import allocate_padded_matrix, create_random_matrix, kernel, run_epochs
from nlpcli.embeddings.settings import EmbeddingSettings
from nlpcli.numeric.disk_array import iterate_slices
from nlpcli.numeric.types import Float32Array, Float64Array, Int64Array

FINAL_LEARNING_RATE = 1e-4
NOISE_EXPONENT = 0.75
# A word with fewer occurrences over all epochs gets a higher learning rate, by up to MAX_BOOST.
BOOST_THRESHOLD = 10_000
MAX_BOOST = 4
# Each epoch shuffles the corpus segments, so that the end of the corpus does not dominate.
MIN_SEGMENT_LENGTH = 1024
MAX_SEGMENTS = 2**18
TOKENS_PER_JOB = 2**16


class _Job(NamedTuple):
    segments: list[slice]
    rates: tuple[float, float]
    seed: int


def train_word2vec(corpus: EmbeddingCorpus, settings: EmbeddingSettings, threads: int) -> Float32Array:
    """Return skip-gram or CBOW vectors for `corpus`, trained with `settings` on `threads` threads."""
    random = np.random.default_rng(settings.seed)
    dim = settings.dim
    inputs = create_random_matrix(len(corpus.words), dim, 1 / dim, random)
    # The original initializes these to zero, a saddle point that takes much of an epoch to leave.
    outputs = create_random_matrix(len(corpus.words), dim, dim**-0.5, random)
    noise = build_alias_table(corpus.counts.astype(np.float64) ** NOISE_EXPONENT)
    # The last probability is for BOUNDARY, which is always kept.
    probabilities = np.append(compute_keep_probabilities(corpus.counts, settings.sample or 0), 1).astype(
        np.float32
    )
    boosts = compute_rate_boosts(corpus.counts * settings.epochs)

    def run_job(job: _Job) -> None:
        rows = corpus.read_rows(job.segments)
        rows = rows[np.random.default_rng(job.seed).random(len(rows), np.float32) < probabilities[rows]]
        scratch = allocate_padded_matrix(5, dim)
        trainer = kernel.Word2VecTrainer(
            inputs, outputs, noise, boosts, scratch, settings.window, settings.negative, job.seed
        )
        trainer.train_chunk(rows, settings.algorithm == "cbow", *job.rates)

    segments = list(iterate_slices(len(corpus), max(MIN_SEGMENT_LENGTH, len(corpus) // MAX_SEGMENTS)))
    job_count = min(-(-len(corpus) // TOKENS_PER_JOB), len(segments))
    run_epochs(
        run_job, _plan_epochs(segments, job_count, settings, random), job_count * settings.epochs, threads
    )
    return inputs


def _plan_epochs(
    segments: list[slice], job_count: int, settings: EmbeddingSettings, random: np.random.Generator
) -> Iterator[list[_Job]]:
    def compute_rate(job_index: int) -> float:
        return settings.alpha - (settings.alpha - min(FINAL_LEARNING_RATE, settings.alpha)) * job_index / (
            job_count * settings.epochs
        )

    for epoch in range(settings.epochs):
        groups = np.array_split(random.permutation(len(segments)), job_count)
        yield [
            _Job(
                [segments[index] for index in group],
                (compute_rate(job_index), compute_rate(job_index + 1)),
                int(random.integers(2**63)),
            )
            for job_index, group in enumerate(groups, epoch * job_count)
        ]


def compute_keep_probabilities(counts: Int64Array, sample: float) -> Float64Array:
    """Return the probability of keeping each word, from its `counts`. A `sample` of 0 keeps all."""
    if not sample:
        return np.ones(len(counts))
    rarity = sample * counts.sum() / counts
    probabilities: Float64Array = np.minimum(np.sqrt(rarity) + rarity, 1)
    return probabilities


def compute_rate_boosts(occurrences: Int64Array) -> Float32Array:
    """Return learning rate factors proportional to 1/√`occurrences`, as in AdaGrad, to train rare words."""
    boosts: Float32Array = np.sqrt(BOOST_THRESHOLD / occurrences).clip(1, MAX_BOOST).astype(np.float32)
    return boosts


def build_alias_table(weights: Float64Array) -> NDArray[np.uint32]:
    """Return Walker's alias table for `weights`: a threshold out of 2**32 and an alias for each index."""
    scaled_weights = (weights * (len(weights) / weights.sum())).tolist()
    aliases = list(range(len(scaled_weights)))
    small = [word for word, weight in enumerate(scaled_weights) if weight < 1]
    large = [word for word, weight in enumerate(scaled_weights) if weight >= 1]
    while small and large:
        word, donor = small.pop(), large[-1]
        aliases[word] = donor
        scaled_weights[donor] -= 1 - scaled_weights[word]
        if scaled_weights[donor] < 1:
            small.append(large.pop())
    return np.column_stack([np.clip(np.array(scaled_weights) * 2**32, 0, 2**32 - 1), aliases]).astype(
        np.uint32
    )
