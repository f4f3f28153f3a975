"""Which fields a classifier reads, and what becomes of the user's fields."""

import pytest

import nlpcli
from tests.running import MODELS, run_nlpcli

RECORDS = [
    {"title": "good fine", "text": "bad dull", "label": "pos"},
    {"title": "bad dull", "text": "good fine", "label": "neg"},
] * 3


def get_predictions(model, records):
    return [record["prediction"] for record in run_nlpcli("classify -m", model, stdin=records).records]


@pytest.mark.parametrize(
    ("preparation", "trainer"),
    [
        ("convert", "nb-train --field title"),
        ("convert", "linear-train --field title"),
        ("tfidf --field title", "linear-train"),
    ],
)
def test_a_classifier_reads_the_field_that_it_was_trained_on(preparation, trainer, tmp_path):
    model = tmp_path / "model.nlp"
    run_nlpcli(f"{trainer} -o", model, stdin=run_nlpcli(preparation, stdin=RECORDS).records)
    weighted = run_nlpcli("tfidf", stdin=RECORDS[:2]).records
    records = [*RECORDS[:2], *weighted, {"text": "good"}, {"text": "dull"}]
    assert get_predictions(model, records) == ["pos", "neg"] * 3


@pytest.mark.parametrize(
    ("command", "model", "user_values"),
    [
        ("classify", "nb", {"prediction": "rain", "known": True, "probabilities": [1]}),
        ("topics", "topics", {"topics": ["crude"]}),
        ("ngram-score", "ngram", {"perplexity": 3.5, "oov": "none"}),
        ("ngram-generate", "ngram", {"prompt": "Write a poem.", "stop": ["\n"]}),
    ],
)
def test_the_users_values_move_to_original(command, model, user_values):
    record = run_nlpcli(
        f"{command} -m", MODELS / f"{model}.nlp", stdin=[{"text": "Owls hunt", **user_values}]
    ).record
    assert {name: record[f"original_{name}"] for name in user_values} == user_values


def test_a_repeated_prediction_field_is_rejected():
    records = [{"label": 1, "a": 1, "b": 1}]
    assert "--predicted" in run_nlpcli("eval labels --predicted a --predicted b", stdin=records, code=2).err


def test_a_stored_field_matches_a_column_in_another_letter_case(tmp_path):
    model = nlpcli.train_classifier(RECORDS, algorithm="nb", field="title")
    (tmp_path / "a.csv").write_text("TITLE;Text\ngood;bad\n")
    assert [record["prediction"] for record in model.apply(tmp_path / "a.csv")] == ["pos"]


def test_spaces_around_a_label_make_no_new_class():
    records = [record | {"class": record["label"] + " " * index} for index, record in enumerate(RECORDS)]
    model = nlpcli.train_classifier(
        [*records, RECORDS[1] | {"class": "neg"}], algorithm="nb", label_field="class"
    )
    assert list(next(model.apply(["good"]))["probabilities"]) == ["neg", "pos"]


def test_labels_with_decimal_commas_are_continuous():
    records = [{"text": "a", "label": f"0,{index:03}"} for index in range(1, 200, 3)]
    with pytest.raises(nlpcli.DataError, match="continuous"):
        nlpcli.train_classifier(records, algorithm="nb")


def test_saving_a_model_does_not_replace_its_corpus(tmp_path):
    path = tmp_path / "corpus.jsonl"
    nlpcli.write_records(RECORDS, path)
    with pytest.raises(nlpcli.UsageError, match="overwrite records"):
        nlpcli.train_classifier(path, algorithm="nb").save(path)
    assert list(nlpcli.read_records(path)) == RECORDS


def test_a_number_in_a_stored_field_of_a_worksheet_is_text(tmp_path):
    model = nlpcli.train_classifier(RECORDS, algorithm="nb", field="title")
    nlpcli.write_records([{"title": "good"}, {"title": 42}], tmp_path / "a.xlsx")
    assert [record["known"] for record in model.apply(tmp_path / "a.xlsx")] == [1, 0]
