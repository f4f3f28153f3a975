import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction import DictVectorizer
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB

from nlpcli.classify import bayes_counts
from nlpcli.errors import DataError, UsageError
from tests.classify.helpers import TRAIN, fit_bayes, generate_documents, predict_matrix, predict_records

VARIANTS = ("multinomial", "bernoulli", "complement", "dirichlet")
PEERS = {"multinomial": MultinomialNB, "bernoulli": BernoulliNB, "complement": ComplementNB}

documents = st.lists(st.sampled_from("abcdef"), max_size=8)
corpora = st.lists(st.tuples(documents, st.sampled_from("xyz")), max_size=10).map(
    lambda pairs: [
        {"tokens": tokens, "label": label} for tokens, label in [(["a", "b"], "y"), (["c"], "x"), *pairs]
    ]
)
queries = st.lists(st.lists(st.sampled_from("abcdefgh"), max_size=8), min_size=1, max_size=4)
alphas = st.sampled_from([0.01, 0.5, 1.0, 3.0])


def count_ngrams(tokens, max_length):
    runs = (
        tokens[start : start + n] for n in range(1, max_length + 1) for start in range(len(tokens) - n + 1)
    )
    return Counter(map(" ".join, runs))


@pytest.mark.parametrize("variant", PEERS)
@given(corpora, queries, alphas, st.integers(1, 3), st.booleans())
def test_equals_scikit_learn(variant, records, test_documents, alpha, max_length, binary):
    def count_terms(tokens):
        return {term: 1 if binary else count for term, count in count_ngrams(tokens, max_length).items()}

    vectorizer = DictVectorizer()
    features = vectorizer.fit_transform([count_terms(record["tokens"]) for record in records])
    peer = PEERS[variant](alpha=alpha).fit(features, [record["label"] for record in records])
    model = fit_bayes(records, variant, alpha, size=3, ngrams=max_length, binary=binary)
    test_records, test_features = (
        [{"tokens": tokens} for tokens in test_documents],
        vectorizer.transform(map(count_terms, test_documents)),
    )
    np.testing.assert_allclose(
        predict_matrix(model, test_records), peer.predict_proba(test_features), atol=1e-9
    )
    if variant != "complement":
        expected = peer.predict_joint_log_proba(test_features)
        np.testing.assert_allclose(predict_matrix(model, test_records, "scores"), expected, atol=1e-9)


@given(corpora, queries, alphas)
def test_dirichlet_is_a_polya_urn(records, test_documents, alpha):
    vocabulary = {token for record in records for token in record["tokens"]}

    def compute_joint_probability(tokens, label):
        members = [record for record in records if record["label"] == label]
        urn = Counter(token for record in members for token in record["tokens"])
        probability = len(members) / len(records)
        for token in filter(vocabulary.__contains__, tokens):
            probability *= (urn[token] + alpha) / (urn.total() + alpha * len(vocabulary))
            urn[token] += 1
        return probability

    model = fit_bayes(records, "dirichlet", alpha)
    joints = np.array(
        [
            [compute_joint_probability(tokens, label) for label in model.classes.labels]
            for tokens in test_documents
        ]
    )
    actual = predict_matrix(model, [{"tokens": tokens} for tokens in test_documents])
    np.testing.assert_allclose(actual, joints / joints.sum(axis=1, keepdims=True), atol=1e-9)


@pytest.mark.parametrize(
    ("priors", "expected"),
    [
        (None, [0.25, 0.75]),
        ("uniform", [0.5, 0.5]),
        ({"b": 1, "a": 4}, [0.8, 0.2]),
        ({"a": 0, "b": 1}, [0, 1]),
    ],
)
def test_a_record_without_known_terms_gets_the_priors(priors, expected):
    records = [{"text": "x", "label": "b"}] * 3 + [{"text": "y", "label": "a"}]
    for output in predict_records(fit_bayes(records, priors=priors), ["", "unheard of"]):
        assert output["known"] == 0
        assert list(output["probabilities"].values()) == pytest.approx(expected)


@pytest.mark.parametrize(("priors", "message"), [({"pos": 1}, "leaves out neg"), ({"Pos": 1}, "names Pos")])
def test_given_priors_must_fit_the_classes(priors, message):
    with pytest.raises(UsageError, match=message):
        fit_bayes(TRAIN, priors=priors)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("alpha", [0, 0.5, 1e9])
def test_extremes_give_finite_probabilities(variant, alpha):
    probabilities = predict_matrix(
        fit_bayes(TRAIN, variant, alpha), ["good " * 100_000, "lovely dirty", "", "the"]
    )
    assert np.isfinite(probabilities).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("variant", VARIANTS)
def test_unknown_words_change_nothing(variant):
    model = fit_bayes(generate_documents(200, [30, 1]), variant)
    plain, padded = predict_matrix(model, ["w1x1 w0x2", "w1x1 w0x2" + " zorblat" * 50])
    assert plain.tolist() == padded.tolist()


def test_counts_are_the_same_however_often_they_are_compacted(monkeypatch):
    records = generate_documents(100, [1, 1, 1])
    expected_counts = fit_bayes(records).term_statistics
    monkeypatch.setattr(bayes_counts, "_MIN_PENDING_ENTRIES", 5)
    assert all(map(np.array_equal, fit_bayes(records, size=3).term_statistics, expected_counts, strict=False))


def test_a_count_of_zero_is_no_occurrence():
    plain = [{"bow": {"a": 1.5}, "label": "x"}, {"bow": {"b": 2}, "label": "y"}]
    padded = [{"bow": {"c": 0, "b": 0, "a": 1.5}, "label": "x"}, plain[1]]
    query = [{"bow": {"a": 1, "b": 0, "c": 1}}]
    assert predict_records(fit_bayes(padded, "bernoulli"), query) == predict_records(
        fit_bayes(plain, "bernoulli"), query
    )
    assert predict_records(fit_bayes(padded), query)[0]["known"] == 1


def test_contributions_are_log_likelihood_ratios():
    model = fit_bayes([{"text": "a a b", "label": "x"}, {"text": "b", "label": "y"}], alpha=1)
    [output] = predict_records(model, ["b a a c"], explain=5)
    assert (output["prediction"], output["runner_up"]) == ("x", "y")
    assert output["explanation"] == [
        {"term": "a", "contribution": pytest.approx(2 * math.log((3 / 5) / (1 / 3)))},
        {"term": "b", "contribution": pytest.approx(math.log((2 / 5) / (2 / 3)))},
    ]


def test_stop_words_that_leave_nothing_are_named():
    with pytest.raises(DataError, match="`stopwords`"):
        fit_bayes([{"text": "the", "label": "x"}, {"text": "of", "label": "y"}], stopwords="english")
