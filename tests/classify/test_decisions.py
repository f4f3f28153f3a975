import math

import numpy as np
import pytest

from nlpcli.classify.bayes_training import train_bayes
from nlpcli.classify.corpus import counted, joined
from nlpcli.classify.linear_training import train_linear
from nlpcli.classify.validation import cross_validate
from nlpcli.corpus.partition import assign_splits
from nlpcli.records import Batch
from tests.classify.helpers import TRAIN, fit_bayes, fit_linear, generate_documents, predict_records

RECORDS = generate_documents(120, [3, 2, 2, 1])
TRAINERS = {
    "multinomial": fit_bayes,
    "bernoulli": lambda records: fit_bayes(records, "bernoulli"),
    "complement": lambda records: fit_bayes(records, "complement"),
    "dirichlet": lambda records: fit_bayes(records, "dirichlet"),
    "linear": fit_linear,
}


@pytest.fixture(params=TRAINERS)
def train(request):
    return TRAINERS[request.param]


def test_top_keeps_the_likeliest_first(train):
    model = train(RECORDS)
    for full, truncated in zip(
        predict_records(model, RECORDS), predict_records(model, RECORDS, top=2), strict=True
    ):
        ranked = sorted(full["probabilities"].items(), key=lambda pair: -pair[1])
        assert list(truncated["probabilities"].items()) == ranked[:2]
        assert str(truncated["prediction"]) == ranked[0][0]


def test_threshold_abstains_below_it():
    outputs = predict_records(fit_bayes(RECORDS), RECORDS, threshold=0.9)
    assert 0 < sum(output["prediction"] is None for output in outputs) < len(outputs)
    assert all(
        (output["prediction"] is None) == (max(output["probabilities"].values()) < 0.9) for output in outputs
    )


def test_contributions_and_a_constant_make_the_log_odds(train):
    model = train(RECORDS)
    intercepts = {}
    for output in predict_records(model, generate_documents(60, [1] * 4, seed=2), explain=1000):
        pair = str(output["prediction"]), str(output["runner_up"])
        odds = math.log(output["probabilities"][pair[0]] / output["probabilities"][pair[1]])
        contributions = [item["contribution"] for item in output["explanation"]]
        assert contributions == sorted(contributions, key=abs, reverse=True)
        assert odds - sum(contributions) == pytest.approx(
            intercepts.setdefault(pair, odds - sum(contributions)), abs=1e-9
        )


def test_explanations_list_the_decisive_terms(train):
    empty, output = predict_records(
        train(TRAIN), ["", "It was on the table, and it was excellent."], explain=1
    )
    assert empty["explanation"] == []
    assert [item["term"] for item in output["explanation"]] == ["excellent"]


def test_a_new_prediction_removes_a_stale_explanation():
    [output] = predict_records(fit_bayes(TRAIN), predict_records(fit_linear(TRAIN), ["lovely"], explain=1))
    assert list(output) == ["text", "prediction", "probabilities", "known"]


def test_top_terms_belong_to_their_class(train):
    top_terms = train(generate_documents(400, [1, 1, 1], noise=0.3)).describe()["telling"]
    assert list(top_terms) == ["0", "1", "2"]
    for label, terms in top_terms.items():
        assert len(terms) == 10
        assert all(f"w{label}x" in term for term in terms)


@pytest.mark.parametrize("labels", [(0, 1), (False, True), (0.5, "x"), ("0", "1")])
def test_predictions_keep_their_json_type(train, labels):
    records = [{"text": text, "label": label} for text, label in zip("ab", labels, strict=True)] * 2
    predictions = [output["prediction"] for output in predict_records(train(records), ["a", "b"])]
    assert list(map(repr, predictions)) == list(map(repr, labels))


@pytest.mark.parametrize("trainer", [lambda build_corpus: train_bayes([build_corpus]), train_linear])
def test_cross_validation_equals_training_each_fold(trainer):
    def build_corpus(records):
        return joined([counted(Batch.of(records))])

    folds = np.array(assign_splits([record["label"] for record in RECORDS], len(RECORDS), [1] * 3, 7))
    accuracies, losses = [], []
    for fold in range(3):
        model = trainer(build_corpus([RECORDS[row] for row in np.flatnonzero(folds != fold)]))
        outputs = predict_records(model, [RECORDS[row] for row in np.flatnonzero(folds == fold)])
        accuracies.append(np.mean([output["prediction"] == output["label"] for output in outputs]))
        losses += [-math.log(output["probabilities"][str(output["label"])]) for output in outputs]
    scores = cross_validate(build_corpus(RECORDS), trainer, 3, seed=7)
    assert scores["fold_accuracies"] == accuracies
    assert scores["log_loss"] == pytest.approx(np.mean(losses), rel=1e-4)
