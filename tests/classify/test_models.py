import math

import numpy as np
import pytest

from nlpcli.classify.models import deserialize, load
from nlpcli.errors import ModelError
from nlpcli.store.files import save
from nlpcli.store.serialized import SerializedModel
from tests.classify.helpers import (
    TEST,
    TRAIN,
    fit_bayes,
    fit_linear,
    generate_documents,
    predict_matrix,
    predict_records,
)
from tests.running import MODELS, encode_jsonl

HEADER = {"nlpcli_model": "nb"}
CLASSES = [
    {"table": "classes", "label": "pos", "prior": 0.4},
    {"table": "classes", "label": "neg", "prior": 0.6},
]
GREAT = {"table": "terms", "term": "great", "probabilities": {"pos": 0.8, "neg": 0.1}}
FUN = {"table": "terms", "term": "fun", "probabilities": {"neg": 0.05, "pos": 0.7}}


@pytest.fixture
def load_rows(tmp_path):
    def write_and_load(*rows):
        (tmp_path / "typed.jsonl").write_bytes(encode_jsonl(rows))
        return load(str(tmp_path / "typed.jsonl"))

    return write_and_load


def test_a_hand_written_model_gives_exact_scores(load_rows):
    model = load_rows(HEADER, *CLASSES, GREAT, FUN)
    [output] = predict_records(model, ["Great fun, really!"], with_scores=True)
    assert (output["prediction"], output["known"]) == ("pos", 2)
    assert [math.exp(score) for score in output["scores"].values()] == pytest.approx([0.224, 0.003])
    assert output["probabilities"]["pos"] == pytest.approx(0.986784, abs=1e-6)
    assert model.describe()["telling"] == {"pos": ["fun", "great"], "neg": []}


def test_hand_written_bernoulli_probabilities_count_absences(load_rows):
    model = load_rows({**HEADER, "settings": {"variant": "bernoulli"}}, *CLASSES, GREAT, FUN)
    np.testing.assert_allclose(np.exp(predict_matrix(model, ["great great"], "scores")), [[0.096, 0.057]])


def test_hand_written_counts_are_smoothed(load_rows):
    classes = [
        {"table": "classes", "label": label, "documents": size} for label, size in (("x", 1), ("y", 3))
    ]
    terms = [
        {"table": "terms", "term": "a", "counts": {"x": 2}},
        {"table": "terms", "term": "b", "counts": {"y": 1}},
    ]
    model = load_rows({**HEADER, "settings": {"alpha": 1}}, *classes, *terms)
    np.testing.assert_allclose(
        np.exp(predict_matrix(model, ["a"], "scores")), [[1 / 4 * 3 / 4, 3 / 4 * 1 / 3]]
    )


def test_hand_written_terms_allow_capitals_phrases_and_zeros(load_rows):
    phrase = {"table": "terms", "term": "Not  Great", "probabilities": {"pos": 0, "neg": 1}}
    [output] = predict_records(load_rows(HEADER, *CLASSES, GREAT, phrase), ["not great"])
    assert (output["known"], output["probabilities"]["neg"]) == (2, 1)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([HEADER, CLASSES[0], GREAT], "two rows"),
        ([HEADER, *CLASSES], "no rows"),
        ([HEADER, *CLASSES, CLASSES[0], GREAT], "label is duplicated"),
        ([HEADER, *CLASSES, GREAT, {**FUN, "term": "Great"}], '"great" is duplicated'),
        ([HEADER, *CLASSES, {**GREAT, "probabilities": {"pos": 0.8}}], "for each class"),
        ([HEADER, *CLASSES, {**GREAT, "probabilities": {"pos": 0.8, "Neg": 0.1}}], '"Neg"'),
        ([HEADER, *CLASSES, {**GREAT, "probabilities": {"pos": 8, "neg": 1}}], "<= 1"),
        ([HEADER, *CLASSES, {**GREAT, "counts": {"pos": 1}}], "mixes"),
        ([HEADER, *CLASSES, {**GREAT, "table": "words"}, FUN], '"words"'),
        ([HEADER, {**CLASSES[0], "priors": 1}, CLASSES[1], GREAT], '"priors"'),
        ([{**HEADER, "settings": {"alfa": 1}}, *CLASSES, GREAT], "alfa"),
        ([{**HEADER, "settings": {"variant": "complement"}}, *CLASSES, GREAT], 'needs "counts"'),
    ],
)
def test_errors_in_a_hand_written_model_are_reported(load_rows, rows, message):
    with pytest.raises(ModelError, match=message):
        load_rows(*rows)


@pytest.mark.parametrize("variant", ["multinomial", "bernoulli", "complement", "dirichlet", None])
def test_both_encodings_give_equal_outputs_and_convert_exactly(tmp_path, variant):
    records = generate_documents(60, [1, 2, 3])
    model = fit_bayes(records, variant, ngrams=2) if variant else fit_linear(records)
    for name in ("m.nlp", "m.jsonl"):
        save(model, str(tmp_path / name))
        assert predict_records(load(str(tmp_path / name)), records, explain=2) == predict_records(
            model, records, explain=2
        )
    for source, target in (("m.nlp", "m.jsonl"), ("m.jsonl", "m.nlp")):
        save(load(str(tmp_path / source)), str(tmp_path / f"again-{target}"))
        assert (tmp_path / f"again-{target}").read_bytes() == (tmp_path / target).read_bytes()


@pytest.mark.parametrize("train", [fit_bayes, fit_linear])
def test_a_model_does_not_depend_on_the_batches(tmp_path, train):
    records = generate_documents(90, [1, 2, 3])
    save(train(records), str(tmp_path / "whole"))
    save(train(records, size=7, **({"jobs": 3} if train is fit_linear else {})), str(tmp_path / "cut"))
    assert (tmp_path / "whole").read_bytes() == (tmp_path / "cut").read_bytes()


@pytest.mark.parametrize("train", [fit_bayes, lambda records: fit_bayes(records, "dirichlet"), fit_linear])
@pytest.mark.parametrize(
    ("table", "column", "value"),
    [
        ("offsets", "cell", -5),
        ("offsets", "cell", 2**40),
        ("cells", "class", -1),
        ("cells", "class", 2),
        ("index", "slot", 1),
        ("index", "slot", 2**64 - 1),
    ],
)
def test_corruption_in_a_large_table_is_detected_at_lookup(train, table, column, value):
    valid = train(TRAIN).serialize(False)
    tables = {
        **valid.tables,
        table: {**valid.tables[table], column: np.full_like(valid.tables[table][column], value)},
    }
    with pytest.raises(ModelError, match="corrupt"):
        predict_records(
            deserialize(SerializedModel(valid.kind, valid.settings, tables, valid.preprocessing)),
            TEST,
            explain=1,
        )


@pytest.mark.parametrize("encoding", ["nlp", "jsonl"])
@pytest.mark.parametrize(("kind", "probability"), [("nb", 0.994734), ("linear", 0.694961)])
def test_models_of_the_first_release_still_open(kind, probability, encoding):
    [output] = predict_records(load(str(MODELS / f"{kind}.{encoding}")), ["A lovely room at the café."])
    assert (output["prediction"], output["known"]) == ("hotel", 8)
    assert output["probabilities"]["hotel"] == pytest.approx(probability, abs=1e-6)
