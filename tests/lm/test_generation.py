import math
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.lm.generation import Generator
from nlpcli.lm.settings import SMOOTHINGS
from nlpcli.text.coded import Coded
from tests.lm.helpers import compute_distribution, corpora, import_arpa, prunings, queries, train_model
from tests.running import SAMPLES

SAMPLE_COUNT = 6000
PROSE = [line.lower().split() for line in (SAMPLES / "prose.txt").read_text().splitlines() if line]
# Not normalized, and after "a" nearly all of the unigrams' weight is hidden.
UNNORMALIZED_ARPA = """\\data\\
ngram 1=6
ngram 2=2
\\1-grams:
-1 <unk>
-99 <s>
-0.001 a 3
-3.2 b
-3.5 c
-4 </s>
\\2-grams:
-0.7 a a
-1.5 a c
\\end\\
"""


def rank_tokens(model, history):
    probabilities = compute_distribution(model, history)
    del probabilities["<unk>"]
    return sorted(
        ((word, probability) for word, probability in probabilities.items() if probability),
        key=lambda item: -item[1],
    )


def find_continuations(sentences, history, order):
    """The tokens that follow the longest suffix of `history` that occurs in `sentences`."""
    context = ["<s>", *history][-order + 1 :] if order > 1 else []
    sequences = [["<s>", *sentence, "</s>"] for sentence in sentences]
    continuations = {
        tokens[index]
        for tokens in sequences
        for index in range(max(1, len(context)), len(tokens))
        if tokens[index - len(context) : index] == context
    }
    return continuations or find_continuations(sentences, history, len(context))


def compute_expected_distribution(model, history, candidates=None, temperature=1, top_k=None, top_p=1):
    probabilities = [
        item for item in rank_tokens(model, history) if candidates is None or item[0] in candidates
    ]
    weights = [(word, probability ** (1 / temperature)) for word, probability in probabilities[:top_k]]
    min_mass = top_p * sum(weight for _, weight in weights)
    nucleus = {}
    for word, weight in weights:
        if top_p == 1 or sum(nucleus.values()) < min_mass:
            nucleus[word] = weight
    return {word: weight / sum(nucleus.values()) for word, weight in nucleus.items()}


def assert_samples_match_distribution(model, history, candidates=None, **sampling):
    generator = Generator(model, seed=1, smoothed=candidates is None, **sampling)
    columns = generator.generate(Coded.of([history]), max_tokens=1, count=SAMPLE_COUNT)
    seen = Counter([*tokens, "</s>"][len(history)] for tokens in columns["tokens"])
    expected = compute_expected_distribution(model, history, candidates, **sampling)
    assert seen.keys() <= expected.keys()
    chi_square = sum(
        (seen[word] - SAMPLE_COUNT * probability) ** 2 / max(SAMPLE_COUNT * probability, 2)
        for word, probability in expected.items()
    )
    assert chi_square < len(expected) + 5 * math.sqrt(2 * len(expected))


SAMPLINGS = [
    {},
    {"temperature": 0.5},
    {"temperature": 2},
    {"top_k": 3},
    {"top_p": 0.83},
    {"top_p": 0.01},
    {"top_p": 0.71, "temperature": 0.8},
    {"top_p": 0.61, "top_k": 20, "temperature": 1.3},
]


@pytest.mark.parametrize("sampling", SAMPLINGS, ids=str)
@pytest.mark.parametrize("smoothing", ["kneser-ney", "mle", "add-k"])
def test_sampling_is_exact(smoothing, sampling):
    model = train_model(PROSE, 4, smoothing, min_count=2)
    for history in (["end", "of", "the"], ["never", "seen"]):
        assert_samples_match_distribution(model, history, **sampling)


@pytest.mark.parametrize("sampling", [*SAMPLINGS, {"temperature": 0.1, "top_p": 0.999}], ids=str)
def test_sampling_is_exact_where_backing_off_outweighs_the_context(sampling):
    assert_samples_match_distribution(import_arpa(UNNORMALIZED_ARPA), ["a"], **sampling)


@pytest.mark.parametrize("sampling", SAMPLINGS, ids=str)
def test_sampling_among_seen_continuations_is_exact(sampling):
    model = train_model(PROSE, 3)
    for history in (["of", "the"], ["unseen", "the"], ["unseen"], []):
        assert_samples_match_distribution(model, history, find_continuations(PROSE, history, 3), **sampling)


@given(corpora, st.integers(1, 5), st.sampled_from(SMOOTHINGS), queries)
def test_each_token_was_seen_after_the_longest_known_context(sentences, order, smoothing, prompt):
    model = train_model(sentences, order, smoothing, iterations=2)
    for tokens in Generator(model, seed=1).generate(Coded.of([prompt]), max_tokens=6, count=3)["tokens"]:
        for index in range(len(prompt), len(tokens)):
            assert tokens[index] in find_continuations(sentences, tokens[:index], order)


def test_a_context_followed_only_by_the_unknown_word_backs_off():
    model = train_model([["x", "a", "rare"], ["x"], ["a", "b"], ["b"]], 3, min_count=2)
    assert set(Generator(model, seed=1).generate(Coded.of([["x", "a"]]), count=20)["text"]) == {"x a b"}


def test_whole_sequences_are_drawn_in_proportion():
    model = train_model([list("aba"), list("ab")], 2, "mle")
    seen = Counter(Generator(model, seed=1).generate(Coded.of([[]]), count=SAMPLE_COUNT)["text"])
    assert [seen[text] / SAMPLE_COUNT for text in ("a", "a b", "a b a")] == pytest.approx(
        [1 / 3, 1 / 3, 1 / 9], abs=0.02
    )


@given(corpora, st.integers(1, 5), st.sampled_from(SMOOTHINGS), prunings, queries)
def test_next_words_and_greedy_agree_with_scoring(sentences, order, smoothing, prune, history):
    model = train_model(sentences, order, smoothing, prune, iterations=2)
    expected = rank_tokens(model, history)
    [next_tokens] = Generator(model).predict_next_tokens(Coded.of([history]), 100)
    assert [choice["token"] for choice in next_tokens] == [word for word, _ in expected]
    assert [choice["probability"] for choice in next_tokens] == pytest.approx(
        [probability for _, probability in expected]
    )
    [tokens] = Generator(model, temperature=0).generate(Coded.of([history]), max_tokens=1)["tokens"]
    assert [*tokens, "</s>"][len(history)] == expected[0][0]


@pytest.mark.parametrize("temperature", [1e-300, 1e300])
@pytest.mark.parametrize("top_p", [1, 0.5])
def test_extreme_temperatures_are_stable(temperature, top_p):
    generator = Generator(train_model(PROSE), temperature, top_p=top_p, seed=1, smoothed=True)
    columns = generator.generate(Coded.of([["top"]]), count=20)
    seconds = {tokens[1] for tokens in columns["tokens"]}
    assert seconds == {"of"} if temperature < 1 else len(seconds) > 10


def test_a_sequence_ends_where_only_the_unknown_word_could_follow():
    model = train_model([["a", "b"], ["a", "c"]], 2, "mle", min_count=2)
    for sampling in ({}, {"top_k": 2}, {"top_p": 0.5}):
        columns = Generator(model, **sampling).generate(Coded.of([[]]))
        assert (columns["text"], columns["stop"]) == (["a"], ["end"])
