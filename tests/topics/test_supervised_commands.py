"""slda and corrlda, as a user runs them."""

import xml.etree.ElementTree as ElementTree

import pytest

import nlpcli
from tests.running import MODELS, run_nlpcli, run_with_workers

TEXTS = ["owl vole night", "owl night hunt", "bread yeast flour", "bread flour oven"] * 5
LABELS = {
    "slda": [1, 1, 5, 5] * 5,
    "slda-classes": ["bird", "bird", "$food$", "$food$"] * 5,
    "corrlda": [["bird", "barn owl"], ["bird"], ["$food$"], ["$food$", "oven"]] * 5,
}
DOCUMENTS = [{"id": "b", "text": "yeast bread"}, {"id": "o", "text": "owl night"}]
CORRLDA = MODELS / "topics-corrlda.nlp"


def create_records(labels):
    return [{"text": text, "label": label} for text, label in zip(TEXTS, labels, strict=True)]


@pytest.mark.parametrize("suffix", ["nlp", "jsonl"])
def test_stored_models_predict(suffix):
    def predict(name, **options):
        model = nlpcli.load_model(MODELS / f"topics-{name}.{suffix}")
        return [record["prediction"] for record in model.apply(DOCUMENTS, **options)]

    assert predict("slda") == pytest.approx([5, 1], abs=0.1)
    assert predict("slda-classes") == ["$food$", "bird"]
    assert predict("corrlda", top=2) == [["$food$", "oven"], ["bird", "barn owl"]]


@pytest.mark.parametrize(
    ("name", "column", "text"),
    [
        ("slda", "coefficient", "owl"),
        ("slda-classes", "class", "$food$"),
        ("corrlda", "annotations", "$food$"),
    ],
)
def test_a_model_is_listed_drawn_and_applied_twice(tmp_path, name, column, text):
    model, plot = MODELS / f"topics-{name}.nlp", tmp_path / "plot.svg"
    table = run_nlpcli("topics --to table -m", model, "--plot", plot).stdout.decode()
    assert column in table.splitlines()[0].split()
    assert text in "".join(ElementTree.parse(plot).getroot().itertext())
    records = list(nlpcli.load_model(model).apply(DOCUMENTS))
    assert list(nlpcli.load_model(model).apply(records)) == records


def test_the_task_follows_the_labels_unless_given():
    def predict(labels, **options):
        model = nlpcli.train_topic_model(iter(create_records(labels)), algorithm="slda", topics=2, **options)
        return next(model.apply(["bread"]))["prediction"]

    assert predict(["1", "1", "5.5", "5.5"] * 5) == pytest.approx(5.5, abs=0.1)
    assert predict(LABELS["slda"], task="classify") == 5
    assert predict([False, False, True, True] * 5) is True


@pytest.mark.parametrize(
    ("algorithm", "line", "fields", "message"),
    [
        ("slda", 1, {"label": "n/a"}, "must be a number"),
        ("slda", 7, {"label": "nan"}, "must be a number"),
        ("slda", 7, {"label": None}, "is empty"),
        ("slda", 20, {}, 'no "label" field'),
        ("corrlda", 3, {}, 'no "label" field'),
        ("corrlda", 3, {"label": [{}]}, '"label"'),
    ],
)
def test_a_bad_label_is_reported_with_its_line(algorithm, line, fields, message):
    records = create_records(LABELS[algorithm])
    records[line - 1] = {"text": "owl"} | fields
    error = run_with_workers(f"topics-train --algorithm {algorithm}", stdin=records, code=1).err
    assert f":{line}: " in error
    assert message in error


def test_a_query_ranks_records_whatever_the_batches():
    result = run_nlpcli("topics -q 'barn owl, bird' -q oven -m", CORRLDA, stdin=DOCUMENTS)
    assert [[hit["id"] for hit in record["hits"]] for record in result.records] == [["o", "b"], ["b", "o"]]
    assert (
        run_with_workers("topics -q 'barn owl, bird' -q oven -m", CORRLDA, stdin=DOCUMENTS).stdout
        == result.stdout
    )


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"topics -q cat -m {CORRLDA}", "--query names cat"),
        (f"topics -q bird --list -m {CORRLDA}", "--list"),
        (f"topics --id-field id -m {CORRLDA}", "--id-field is for --query"),
        (f"topics -q bird -m {MODELS / 'topics-slda.nlp'}", "corrlda"),
        (f"topics --top 2 -m {MODELS / 'topics-slda.nlp'}", "--top is for"),
        ("topics-train --task regress", "is for --algorithm slda"),
    ],
    ids=range(6),
)
def test_an_option_that_cannot_apply_is_rejected(command, message):
    assert message in run_nlpcli(command, stdin=DOCUMENTS, code=2).err
