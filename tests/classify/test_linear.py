import numpy as np
import pytest
from scipy.sparse import random_array
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from nlpcli.classify.calibration import fit_scale
from nlpcli.classify.solver import fit_hyperplane
from nlpcli.errors import DataError, MismatchError, NlpcliWarning, UsageError
from nlpcli.numeric.arrays import compute_softmax
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.text.prep import TextOptions
from tests.classify.helpers import (
    TEST,
    TRAIN,
    compute_accuracy,
    fit_linear,
    generate_documents,
    predict_matrix,
    predict_records,
)
from tests.running import run_nlpcli

ALGORITHMS = ("svm", "logistic", "nbsvm")


@pytest.mark.parametrize("logistic", [False, True])
@pytest.mark.parametrize("cost", [0.1, 3, 50])
def test_the_solver_finds_scikit_learns_optimum(logistic, cost):
    random = np.random.default_rng(0)
    features = random_array((150, 40), density=0.15, rng=random, format="csr", dtype=np.float32)
    positive = features @ random.normal(size=40) + random.normal(scale=0.5, size=150) > 0.3
    importance = random.choice([0, 1, 2.0], 150)
    variances = random.uniform(0.2, 2, 40).astype(np.float32)

    rows = CsrMatrix(features.indptr.astype(np.int64), features.indices.astype(np.int32), features.data)
    actual = fit_hyperplane(
        rows, positive, cost * importance, variances, random, logistic=logistic, tolerance=1e-3
    )
    # A term's variance is the square of a factor on its feature.
    # The bias is penalized too, as the weight of a constant feature.
    settings = {"fit_intercept": False, "tol": 1e-8, "max_iter": 10_000}
    peer = LogisticRegression(alpha=1 / cost, **settings) if logistic else LinearSVC(C=cost, **settings)
    scaled = np.column_stack([features.toarray() * np.sqrt(variances), np.ones(len(positive))])
    *weights, bias = peer.fit(scaled, positive, sample_weight=importance).coef_[0]
    assert actual.converged
    np.testing.assert_allclose(actual.weights, weights * np.sqrt(variances), atol=0.02)
    assert actual.bias == pytest.approx(bias, abs=0.02)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_learns_two_classes_and_many(algorithm):
    assert compute_accuracy(fit_linear(TRAIN, algorithm=algorithm), TEST) >= 0.85
    model = fit_linear(generate_documents(600, [1] * 12, noise=0.5), algorithm=algorithm)
    assert compute_accuracy(model, generate_documents(200, [1] * 12, seed=1, noise=0.5)) >= 0.9


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("proportions", [[3, 1], [1, 1, 1, 1]])
def test_probabilities_are_calibrated(algorithm, proportions):
    model = fit_linear(generate_documents(1300, proportions), algorithm=algorithm)
    held_out = generate_documents(1500, proportions, seed=1)
    assert predict_matrix(model, held_out).max(axis=1).mean() == pytest.approx(
        compute_accuracy(model, held_out), abs=0.035
    )


def test_the_scale_is_recovered():
    random = np.random.default_rng(0)
    scores = random.normal(size=(20_000, 3))
    classes = (compute_softmax(2.5 * scores).cumsum(axis=1) < random.random((20_000, 1))).sum(axis=1)
    assert fit_scale(scores, classes, np.ones(20_000)) == pytest.approx(2.5, rel=0.04)


def test_calibration_on_few_records_is_not_overconfident():
    model = fit_linear([{"text": "good", "label": "pos"}, {"text": "bad", "label": "neg"}] * 2)
    assert 0.6 < predict_records(model, ["good"])[0]["probabilities"]["pos"] < 0.95


def test_singleton_classes_skip_calibration():
    records = [{"text": f"word{index} the", "label": index} for index in range(30)]
    with pytest.warns(NlpcliWarning, match="not calibrated"):
        assert compute_accuracy(fit_linear(records), records) == 1


def test_a_tiny_cost_keeps_its_weights():
    records = generate_documents(300, [1, 1, 1], noise=0.3)
    assert compute_accuracy(fit_linear(records, cost=1e-5, class_weights="balanced"), records) > 0.95


def test_class_weights_raise_the_recall_of_the_rare_class():
    records, rare = generate_documents(600, [9, 1]), generate_documents(300, [0, 1], seed=1)
    recalls = [
        compute_accuracy(fit_linear(records, cost=0.1, class_weights=class_weights), rare)
        for class_weights in (None, {"1": 3}, "balanced")
    ]
    assert recalls[0] + 0.05 < recalls[1] < recalls[2] - 0.05


def test_unknown_words_change_nothing_and_alone_give_the_prior():
    records = generate_documents(200, [4, 1, 1])
    model = fit_linear(records)
    plain, padded, unknown, repeated = predict_matrix(
        model, ["w1x1", "w1x1" + " zorblat" * 9, "zorblat", "w1x1 " * 100_000]
    )
    assert plain.tolist() == padded.tolist()
    np.testing.assert_allclose(unknown, np.bincount([record["label"] for record in records]) / 200)
    assert repeated.sum() == pytest.approx(1)


def test_min_df_drops_rare_terms():
    records = [{"text": "a b", "label": "x"}, {"text": "a c", "label": "y"}, {"text": "a b d", "label": "x"}]
    assert fit_linear(records, min_df=2).terms.strings.tolist() == ["a", "b", "a b"]
    with pytest.raises(DataError, match="`min_df=4`"):
        fit_linear(records, min_df=4)


def generate_vectors(count, class_count, seed):
    """Classes differ along one tiny dimension and one huge, far from the origin. A third is constant."""
    random = np.random.default_rng(seed)
    labels = random.integers(0, class_count, count)
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])[labels] + random.normal(scale=0.15, size=(count, 2))
    vectors = np.column_stack([corners * [1e-4, 1e4] + [0.01, -3e12], np.full(count, 0.1)])
    return [
        {"vector": vector, "label": label}
        for vector, label in zip(vectors.tolist(), labels.tolist(), strict=True)
    ]


@pytest.mark.parametrize("algorithm", [None, "logistic"])
@pytest.mark.parametrize("class_count", [2, 4])
def test_vectors_are_standardized(algorithm, class_count):
    model = fit_linear(generate_vectors(300, class_count, 0), algorithm=algorithm)
    assert compute_accuracy(model, generate_vectors(200, class_count, 1)) >= 0.98


def test_term_options_are_rejected_for_vectors():
    records = generate_vectors(20, 2, 0)
    for hyperparameters in ({"algorithm": "nbsvm"}, {"min_df": 2}, {"options": TextOptions(ngrams=2)}):
        with pytest.raises(UsageError):
            fit_linear(records, **hyperparameters)
    with pytest.raises(DataError, match="has 2 numbers, not 3"):
        predict_records(fit_linear(records), [{"vector": [1, 2]}])
    with pytest.raises(DataError, match='no "vector"'):
        predict_records(fit_linear(records), ["text"])


@pytest.mark.parametrize("suffix", ["nlp", "jsonl"])
def test_the_vector_model_is_stored_and_checked(suffix, tmp_path):
    model = tmp_path / f"model.{suffix}"
    first, second = (
        [record | {"vector_model": name} for record in generate_vectors(12, 2, 0)] for name in ("a/x", "b/y")
    )
    run_nlpcli("linear-train -o", model, stdin=first)
    assert len(run_nlpcli("classify -m", model, stdin=first + generate_vectors(3, 2, 0)).records) == 15
    for error in (
        run_nlpcli("classify -m", model, stdin=second, code=1).err,
        run_nlpcli("linear-train", stdin=first + second, code=1).err,
    ):
        assert "a/x" in error
        assert "b/y" in error


def test_a_vector_of_another_length_is_found():
    records = [*generate_vectors(6, 2, 0), {"vector": [1], "label": 0}]
    assert ':7: "vector" has 1 numbers, not 3' in run_nlpcli("linear-train", stdin=records, code=1).err


@pytest.mark.parametrize("options", ["", "--scheme sklearn --ngrams 2"])
def test_a_model_of_our_tfidf_also_reads_text(options):
    weighted = run_nlpcli(f"tfidf {options}", stdin=TRAIN).records
    model = fit_linear(weighted)
    assert model.settings.features == "tfidf"
    np.testing.assert_allclose(predict_matrix(model, TRAIN), predict_matrix(model, weighted), atol=1e-4)
    assert compute_accuracy(model, TEST) >= 0.8


def test_a_model_of_the_users_own_weights_needs_them():
    records = [{"tfidf": {"a": 0.3, "b": -2}, "label": "x"}, {"tfidf": {"a": 1}, "label": "y"}] * 3
    model = fit_linear(records)
    assert compute_accuracy(model, records) == 1
    with pytest.raises(MismatchError, match='"tfidf" weights'):
        predict_records(model, ["a b"])
