import math
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.errors import DataError, UsageError
from nlpcli.lm import trie
from nlpcli.lm.counting import count_ngrams
from nlpcli.lm.pitman_yor import CUSTOMERS, TABLES, GibbsSampler
from nlpcli.lm.settings import SMOOTHINGS, Settings
from nlpcli.lm.training import train
from nlpcli.text.coded import Coded
from tests.lm.helpers import (
    compute_distribution,
    compute_logprobs,
    compute_probabilities,
    corpora,
    export_arpa,
    prunings,
    queries,
    train_model,
)
from tests.lm.reference import ReferenceModel


def generate_zipf_sentences(count, seed=0):
    """Text with enough counts of counts for real discounts."""
    generator = random.Random(seed)
    return [
        [f"w{int(generator.paretovariate(0.6))}" for _ in range(generator.randint(1, 9))]
        for _ in range(count)
    ]


@pytest.mark.parametrize("smoothing", SMOOTHINGS)
@given(corpora, st.integers(1, 10), prunings, queries, st.sampled_from([None, 2]))
def test_probabilities_sum_to_one(smoothing, sentences, order, prune, history, max_vocab):
    model = train_model(sentences, order, smoothing, prune, max_vocab=max_vocab, iterations=2, k=0.3)
    for context in (history, sentences[0][:3], []):
        probabilities = compute_distribution(model, context).values()
        assert sum(probabilities) == pytest.approx(1, abs=1e-5)
        assert smoothing == "mle" or min(probabilities) > 0


@pytest.mark.parametrize("smoothing", ["kneser-ney", "mle", "add-k", "witten-bell"])
@given(corpora, st.integers(1, 10), prunings, queries)
def test_agrees_with_the_textbook(smoothing, sentences, order, prune, query):
    model = train_model(sentences, order, smoothing, prune, k=0.3)
    reference = ReferenceModel(sentences, order, smoothing, 0.3, prune[:order])
    for sentence in (query, sentences[0]):
        assert compute_probabilities(model, sentence) == pytest.approx(
            reference.compute_probabilities(sentence), rel=1e-5, abs=1e-12
        )


def test_estimated_discounts_agree_with_the_textbook():
    sentences = generate_zipf_sentences(400)
    model, reference = train_model(sentences), ReferenceModel(sentences, 3, "kneser-ney")
    for order, parameters in enumerate(model.metadata["parameters"], 1):
        assert parameters["discounts"] == pytest.approx(reference.compute_discounts(order), abs=1e-6)
    assert model.metadata["parameters"][1]["discounts"] != [0.5, 1, 1.5]
    for sentence in generate_zipf_sentences(5, seed=1):
        assert compute_probabilities(model, sentence) == pytest.approx(
            reference.compute_probabilities(sentence), rel=1e-5
        )


def test_counts_agree_with_a_counter():
    sentences = [[3 + len(word) for word in sentence] for sentence in generate_zipf_sentences(900)]
    padded = [(trie.BEGIN, *sentence, trie.END) for sentence in sentences]
    counts = count_ngrams(np.concatenate(padded, dtype=np.int32), 20, 4)
    ngrams = [()]
    for parent in range(len(counts.starts) - 1):
        ngrams += [
            (*ngrams[parent], word)
            for word in counts.words[counts.starts[parent] : counts.starts[parent + 1]]
        ]
    expected = Counter(
        row[first : first + n] for row in padded for n in (1, 2, 3, 4) for first in range(len(row) - n + 1)
    )
    del expected[trie.BEGIN,]
    assert {ngram: count for ngram, count in zip(ngrams, counts.counts, strict=True) if count} == expected
    assert [ngrams[suffix] for suffix in counts.suffixes] == [ngram[1:] for ngram in ngrams]


@pytest.mark.parametrize("smoothing", ["witten-bell", "pitman-yor"])
def test_the_model_depends_on_neither_batches_nor_the_order_of_records(smoothing):
    sentences = generate_zipf_sentences(60)
    settings = Settings(3, smoothing, max_vocab=10, iterations=3)
    expected_model = train([Coded.of(sentences)], settings)
    assert export_arpa(
        train([Coded.of([sentence]) for sentence in reversed(sentences)], settings)
    ) == export_arpa(expected_model)


def test_scores_do_not_depend_on_the_window_size(monkeypatch):
    model = train_model(generate_zipf_sentences(200), 5)
    long = [[word for sentence in generate_zipf_sentences(100) for word in sentence], ["w1"]]
    expected = compute_logprobs(model, long)
    monkeypatch.setattr(trie, "WINDOW_SIZE", 16)
    assert compute_logprobs(model, long) == expected


def test_capped_words_become_the_unknown_word():
    sentences = [list("aaabbcd")]
    for cutoff in ({"min_count": 2}, {"max_vocab": 2}):
        model = train_model(sentences, 1, "mle", **cutoff)
        assert compute_distribution(model, []) == pytest.approx(
            {"a": 3 / 8, "b": 2 / 8, "<unk>": 2 / 8, "</s>": 1 / 8}
        )
    assert list(train_model(sentences, max_vocab=3).words) == ["a", "b", "c"]


def test_an_empty_vocabulary_is_rejected():
    with pytest.raises(DataError, match="no tokens"):
        train_model([[], []])
    with pytest.raises(UsageError, match="`min_count=5`"):
        train_model([["a"]], min_count=5)


def create_sampler(ids, vocabulary_size, order):
    counts = count_ngrams(np.array([trie.BEGIN, *ids, trie.END], np.int32), vocabulary_size, order)
    return counts, GibbsSampler(counts, random.Random(0))


def test_each_table_is_a_customer_of_the_order_below():
    counts, sampler = create_sampler(np.random.default_rng(0).integers(3, 8, 500), 8, 3)
    for _ in range(5):
        sampler.run_sweep()
    customers = np.bincount(counts.suffixes, sampler.dishes[:, TABLES], len(counts.words))[1:]
    customers += np.concatenate([counts.get_observed_counts(order) for order in (1, 2, 3)])
    assert sampler.dishes[1:, CUSTOMERS].tolist() == customers.tolist()
    assert sampler.table_sizes.sum() == customers.sum()
    assert np.count_nonzero(sampler.table_sizes) == sampler.dishes[:, TABLES].sum()


def test_the_seating_follows_its_exact_posterior():
    """Five customers for a word and one for the end. The sum over their seatings is a recurrence."""
    _, sampler = create_sampler([3] * 5, 4, 1)
    discount, strength = sampler.parameters[0]
    ways = {1: 1.0}
    for seated in range(1, 5):
        ways = {
            tables: ways.get(tables - 1, 0) + (seated - discount * tables) * ways.get(tables, 0)
            for tables in range(1, seated + 2)
        }
    weights = [
        ways[tables] * math.prod((strength + discount * other) / 3 for other in range(1, tables + 1))
        for tables in ways
    ]
    seen = Counter()
    for _ in range(20_000):
        sampler.run_sweep()
        seen[sampler.dishes[4, TABLES]] += 1 / 20_000
    assert [seen[tables] for tables in ways] == pytest.approx(
        [weight / sum(weights) for weight in weights], abs=0.02
    )


def test_pitman_yor_recovers_the_discount_of_its_own_process():
    generator, tables, text = random.Random(0), [], []
    for seated in range(4000):
        weights = [size - 0.5 for size in tables] + [2 + 0.5 * len(tables)]
        [table] = generator.choices(range(len(weights)), weights) if seated else [0]
        tables += [0] * (table == len(tables))
        tables[table] += 1
        text.append(table + 3)
    # With so many possible words, no two tables serve the same one.
    _, sampler = create_sampler(text, 100_000, 1)
    for _ in range(25):
        sampler.run_sweep()
        sampler.resample_parameters(1)
    assert sampler.parameters[0, 0] == pytest.approx(0.5, abs=0.1)
