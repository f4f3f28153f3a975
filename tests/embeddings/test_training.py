import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.embeddings import glove, hogwild
from nlpcli.embeddings.corpus import EmbeddingCorpus
from nlpcli.embeddings.kernels import sgd
from nlpcli.embeddings.nearest import CosineSearcher
from nlpcli.embeddings.settings import EmbeddingSettings
from nlpcli.embeddings.training import train
from nlpcli.embeddings.word2vec import build_alias_table, compute_keep_probabilities
from nlpcli.errors import DataError, UsageError
from nlpcli.text.coded import Coded
from tests.running import SAMPLES, run_nlpcli, run_shell

KERNELS = pytest.mark.parametrize("kernel", [sgd, hogwild.kernel], ids=["plain", "fastest"])


def create_topical_sentences(count=3000):
    """Each sentence draws on one of four sets of words, such as a0 to a9."""
    draw = random.Random(0)
    topics = [draw.choice("abcd") for _ in range(count)]
    return [[f"{topic}{draw.randrange(10)}" for _ in range(8)] for topic in topics]


def compute_sigmoid(scores):
    return 1 / (1 + np.exp(-scores))


@KERNELS
@pytest.mark.parametrize("is_cbow", [False, True])
@pytest.mark.parametrize("negative", [1, 2])
@pytest.mark.parametrize("boosts", [[1, 1, 1, 1, 1], [1, 2, 1.5, 1, 1]], ids=["plain", "boosted"])
def test_word2vec_steps_are_those_of_the_paper(kernel, is_cbow, negative, boosts):
    """With a window of 1 and only word 4 as noise, training is deterministic."""
    generator = np.random.default_rng(0)
    inputs, outputs = (hogwild.create_random_matrix(5, 11, 0.5, generator) for _ in range(2))
    words, contexts = inputs.astype(float), outputs.astype(float)
    sentences, rate = [[0, 1, 2, 1], [3], [2, 0]], 0.01
    for sentence in sentences:
        for index, word in enumerate(sentence):
            around = sentence[max(index - 1, 0) : index] + sentence[index + 1 : index + 2]
            for group in [around] * bool(around) if is_cbow else [[item] for item in around]:
                vector = words[group].mean(axis=0)
                errors = rate * ([1, 0] - compute_sigmoid(contexts[[word, 4]] @ vector))
                step = errors * [1, negative] @ contexts[[word, 4]]
                np.add.at(words, group, np.outer(np.take(boosts, group), step))
                # Noise that is drawn twice pushes twice, and moves once.
                contexts[[word, 4]] += np.outer(errors, vector)
    noise = build_alias_table(np.array([0.0, 0, 0, 0, 1]))
    scratch = hogwild.allocate_padded_matrix(5, 11)
    trainer = kernel.Word2VecTrainer(inputs, outputs, noise, np.float32(boosts), scratch, 1, negative, 0)
    trainer.train_chunk(
        np.array([row for sentence in sentences for row in [*sentence, -1]], "i"), is_cbow, rate, rate
    )
    np.testing.assert_allclose(inputs, words, atol=5e-5 * negative)
    np.testing.assert_allclose(outputs, contexts, atol=1e-4)


@pytest.mark.parametrize("negative", [3, 5, 6, 17])
def test_noise_is_drawn_as_often_and_by_the_weights_asked(negative):
    """At a tiny rate from zero, each draw takes the same small step off the word drawn."""
    size, steps, rate = 3000, 40_000, 1e-7
    inputs, outputs = hogwild.allocate_padded_matrix(size, 1) + 1, hogwild.allocate_padded_matrix(size, 1)
    weights = np.r_[0.0, np.repeat([1.0, 2, 5], 1000)[1:]]
    scratch, boosts = hogwild.allocate_padded_matrix(5, 1), np.ones(size, np.float32)
    trainer = hogwild.kernel.Word2VecTrainer(
        inputs, outputs, build_alias_table(weights), boosts, scratch, 1, negative, 0
    )
    trainer.train_chunk(np.tile(np.int32([0, 0, -1]), steps // 2), False, rate, rate)
    draws = np.r_[0, outputs[1:, 0] / (-rate / 2)]
    expected = steps * negative * np.array([1, 2, 5]) / 8
    np.testing.assert_allclose(draws.reshape(3, -1).sum(axis=1), expected, rtol=0.03)


@given(st.lists(st.floats(1e-3, 1e6), min_size=1, max_size=30))
def test_the_alias_table_holds_the_distribution(weights):
    table = build_alias_table(np.array(weights))
    stays = table[:, 0] / 2**32
    probabilities = stays + np.bincount(table[:, 1], 1 - stays, len(weights))
    np.testing.assert_allclose(probabilities / len(weights), np.array(weights) / sum(weights), atol=1e-8)


def test_frequent_words_are_subsampled_as_in_word2vec():
    assert compute_keep_probabilities(np.array([900, 99, 1]), 0.01).tolist() == pytest.approx(
        [0.11652, 0.41883, 1], 1e-4
    )
    assert compute_keep_probabilities(np.array([900, 1]), 0).tolist() == [1, 1]


@given(st.lists(st.text("abcdxyz", max_size=12), max_size=8), st.integers(1, 5), st.integers(5, 60))
def test_cooccurrences_agree_with_reference_counts(texts, window, batch_size):
    sentences = [list(text) for text in ["abab", *texts]]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(glove, "PAIR_BATCH_SIZE", batch_size)
        corpus = EmbeddingCorpus([Coded.of(sentences)], 2)
        cells = np.concatenate(list(glove.count_cooccurrences(corpus, window)))
    words = corpus.words.tolist()
    expected = Counter()
    for sentence in sentences:
        rows = [words.index(word) for word in sentence if word in words]
        for i, j in np.ndindex(len(rows), len(rows)):
            if 0 < abs(i - j) <= window and rows[i] <= rows[j]:
                expected[rows[i] * len(words) + rows[j]] += 1 / abs(i - j)
    assert len(cells) == len(expected)
    assert dict(cells.tolist()) == pytest.approx(expected)


@KERNELS
def test_glove_minimizes_the_papers_loss(kernel):
    generator = np.random.default_rng(0)
    cells, counts = np.int32([[0, 1], [0, 2], [1, 1]]), np.float32([3, 40, 0.5])
    vectors = hogwild.create_random_matrix(6, 5, 0.5, generator).reshape(2, 3, -1)
    biases = np.ones((2, 3, 3), np.float32)
    loss = sum(
        min(count / 10, 1) ** 0.75 * (vectors[0, i] @ vectors[1, j] + 2 - np.log(count)) ** 2
        for cell, count in zip(cells.tolist(), counts, strict=True)
        for i, j in {tuple(cell), tuple(cell[::-1])}
    )
    assert kernel.train_glove(cells, counts, vectors, biases, 10, 0) == pytest.approx(loss, 1e-5)
    assert [kernel.train_glove(cells, counts, vectors, biases, 10, 0.3) for _ in range(500)][-1] < 1e-4


@pytest.mark.parametrize("algorithm", ["skipgram", "cbow", "glove"])
@pytest.mark.parametrize("threads", [1, 2])
def test_words_of_one_topic_are_nearest_neighbors(algorithm, threads):
    model = train(
        [Coded.of(create_topical_sentences(9000))], EmbeddingSettings.from_options(algorithm, dim=10), threads
    )
    words = model.words.tolist()
    for word, hits in zip(words, CosineSearcher(model.matrix).find_nearest(model.matrix, 10), strict=True):
        assert {words[row][0] for row, _ in hits} == {word[0]}


@pytest.mark.parametrize("algorithm", ["skipgram", "cbow", "glove"])
def test_one_thread_is_reproducible_wherever_batches_are_split(algorithm):
    sentences = create_topical_sentences(9000)
    truncated = [Coded.of(sentences[start : start + 700]) for start in range(0, len(sentences), 700)]
    complete, second, other = (
        train(batches, EmbeddingSettings.from_options(algorithm, dim=3, epochs=2, seed=seed)).matrix.tobytes()
        for batches, seed in (([Coded.of(sentences)], 0), (truncated, 0), (truncated, 1))
    )
    assert complete == second != other


def test_centering_subtracts_its_fraction_of_the_mean():
    batches = [Coded.of(create_topical_sentences(200))]
    plain, half = (
        train(batches, EmbeddingSettings.from_options(dim=4, center=center)).matrix for center in (0, None)
    )
    np.testing.assert_allclose(half, plain - plain.mean(axis=0) / 2, atol=1e-6)


@pytest.mark.parametrize("algorithm", ["skipgram", "cbow", "glove"])
def test_long_repetition_stays_finite(algorithm):
    batches = [Coded.of([["ax"] * 30_000 + ["max"] * 5, ["ha", "ho"] * 15_000])]
    options = {} if algorithm == "glove" else {"sample": 0}
    assert (
        abs(
            train(batches, EmbeddingSettings.from_options(algorithm, epochs=2, window=15, **options)).matrix
        ).max()
        < 100
    )


def test_untrainable_input_is_reported():
    with pytest.raises(DataError, match="lower `min_count`"):
        train([Coded.of([["a", "b"]])], EmbeddingSettings.from_options())
    for algorithm in ("skipgram", "glove"):
        with pytest.raises(DataError, match="no two words share a record"):
            train([Coded.of([["a"], ["b"]])], EmbeddingSettings.from_options(algorithm, min_count=1))
    with pytest.raises(UsageError, match="diverged; lower `alpha`"):
        train([Coded.of(create_topical_sentences())], EmbeddingSettings.from_options(alpha=10, sample=0))
    with pytest.raises(UsageError, match="`negative` does not apply"):
        EmbeddingSettings.from_options("glove", negative=3)


def test_the_long_and_the_short_pipeline_make_one_model_that_neighbors_reads():
    options, prose = "--min-count 2 --dim 5 -j 1", SAMPLES / "prose.txt"
    model = run_nlpcli(f"embed-train --lower {options}", prose)
    assert run_shell(f"nlpcli tokenize --lower {prose} | nlpcli embed-train {options}").stdout == model.stdout
    assert len(run_nlpcli("neighbors -q The", stdin=model.stdout).record["hits"]) == 10
