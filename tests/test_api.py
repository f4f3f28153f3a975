"""The parts of the Python API that all jobs share."""

import inspect
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Literal, TypedDict, Unpack

import click
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nlpcli
from nlpcli.arguments import DocumentFrequency, FilePath, Name, PositiveInt, Probability, check_arguments
from nlpcli.cli.main import cli
from nlpcli.cli.messages import format_message
from nlpcli.registry import KINDS
from tests.running import MODELS, ROOT, SAMPLES, run_nlpcli

REVIEWS = SAMPLES / "reviews-train.jsonl"
FIXTURES = sorted(path.name for path in MODELS.iterdir() if path.suffix in (".nlp", ".jsonl"))
ARPA = "\\data\\\nngram 1=3\n\n\\1-grams:\n-99\t<s>\n-0.30103\t</s>\n-0.30103\towl\n\n\\end\\\n"


class ExampleArguments(TypedDict, total=False):
    fields: Sequence[Name]


@check_arguments
def echo_arguments(
    path: FilePath = "-",
    *,
    count: PositiveInt = 1,
    rate: Probability = 0.5,
    min_df: DocumentFrequency | None = None,
    unit: Literal["line", "file"] = "line",
    plot: FilePath | None = None,
    **options: Unpack[ExampleArguments],
):
    return {"path": path, "count": count, "rate": rate, "min_df": min_df, "plot": plot} | options


def test_paths_and_numpy_values_become_builtin_values():
    actual = echo_arguments(
        Path("a"), count=np.int64(3), rate=np.float32(0.25), min_df=1, plot=Path("b"), fields=np.array(["c"])
    )
    expected = {"path": "a", "count": 3, "rate": 0.25, "min_df": 1, "plot": "b", "fields": ["c"]}
    assert repr(actual) == repr(expected)


@pytest.mark.parametrize(
    ("arguments", "error_type", "message"),
    [
        ({"count": 0}, ValueError, "`count`: expected int >= 1, got 0"),
        ({"count": True}, TypeError, "`count`: expected int, got True"),
        ({"count": "2"}, TypeError, "`count`: expected int, got '2'"),
        ({"rate": float("nan")}, ValueError, "`rate`: expected float >= 0.0, got nan"),
        ({"min_df": 1.5}, ValueError, "`min_df`: expected float <= 1.0, got 1.5"),
        ({"unit": "page"}, ValueError, "`unit`: expected one of 'line', 'file', got 'page'"),
        ({"plot": 3}, TypeError, "`plot`: expected str | None, got 3"),
        ({"path": ""}, ValueError, "`path`: expected str of length >= 1, got ''"),
        ({"fields": "text"}, TypeError, "`fields`: expected array, got 'text'"),
        ({"feilds": ()}, TypeError, "echo_arguments has no parameter `feilds`; did you mean `fields`?"),
    ],
)
def test_an_invalid_argument_raises_an_error_that_names_it(arguments, error_type, message):
    with pytest.raises(error_type) as error:
        echo_arguments(**arguments)
    assert str(error.value) == message
    assert isinstance(error.value, nlpcli.UsageError)


def create_context(name):
    root = click.Context(cli)
    return click.Context(cli.get_command(root, name), root)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("`min_df` exceeds `max_df`", "--min-df exceeds --max-df"),
        (
            'pass `format="tsv"`, `header_row=3` or `skip_bad=True`',
            "pass --from tsv, --header-row 3 or --skip-bad",
        ),
        ("has `keep_punctuation=False` and `lower=False`", "has --drop-punctuation and no --lower"),
        ("`data` is empty", "the input is empty"),
        ("`prefix` belongs to another command", "--as belongs to another command"),
        ("Expected `str`; run `nlpcli merge`", "Expected `str`; run `nlpcli merge`"),
        (
            "the label \"`lower`\" or '`stem`' needs `lower`",
            "the label \"`lower`\" or '`stem`' needs --lower",
        ),
        ('the label """ needs `unit="file"`', 'the label """ needs --unit file'),
    ],
)
def test_parameters_in_a_message_are_printed_as_options(message, expected):
    assert format_message(message, create_context("tfidf-train")) == expected


@given(st.lists(st.sampled_from(["`lower`", "`", "a", " ", "'", "`unit=1`"])).map("".join))
def test_quoted_text_in_a_message_is_unchanged(text):
    assert format_message(f'"{text}": `stem`', create_context("bow")) == f'"{text}": --stem'


def test_a_file_name_with_backticks_is_unchanged():
    assert "`lower`.txt: no such file" in run_nlpcli("tokenize `lower`.txt", code=1).err


def test_importing_the_package_imports_nothing_else():
    script = "import sys; before = set(sys.modules); import nlpcli; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["nlpcli"]


@pytest.mark.parametrize("name", nlpcli.__all__)
def test_every_export_has_a_docstring_and_is_in_the_reference(name):
    assert inspect.getdoc(getattr(nlpcli, name))
    assert f"`{name}" in (ROOT / "docs" / "python.md").read_text()


def test_every_registered_function_exists():
    names = [
        name for kind in KINDS.values() for name in (kind.loader, kind.external_reader, *(kind.merger or ()))
    ]
    assert all(callable(resolve_name(name)) for name in names if name)


@pytest.mark.parametrize("name", FIXTURES)
def test_a_stored_model_is_described_saved_and_loaded(name, tmp_path):
    model = nlpcli.load_model(MODELS / name)
    description = model.describe()
    assert isinstance(model, nlpcli.Model)
    assert repr(model).startswith(f"<{type(model).__name__}")
    assert set(model.get_exporters()) <= set(KINDS[description["kind"]].export_formats)
    model.save(tmp_path / name)
    assert nlpcli.load_model(tmp_path / name, verify=True).describe() == description


@pytest.mark.parametrize(
    "name", ["nb-fields.nlp", "ngram.jsonl", "topics.nlp", "tagger-hmm.nlp", "index.nlp"]
)
def test_describe_equals_info(name):
    assert nlpcli.load_model(MODELS / name).describe() == run_nlpcli("info", MODELS / name).record


def test_a_trained_model_describes_itself_as_its_file_does(tmp_path):
    model = nlpcli.train_classifier(REVIEWS, algorithm="nb")
    model.save(tmp_path / "model.nlp")
    assert model.describe() == run_nlpcli("info", tmp_path / "model.nlp").record


def test_external_formats_and_bundled_models_are_loaded(tmp_path):
    (tmp_path / "lm.txt").write_text(ARPA)
    (tmp_path / "vectors.txt").write_text("owl 1 0\ncat 0 1\n")
    assert next(nlpcli.load_model(tmp_path / "lm.txt").apply(["owl"]))["perplexity"] == pytest.approx(2, 1e-4)
    assert next(nlpcli.load_model(tmp_path / "vectors.txt").apply(["cat"]))["vector"] == [0, 1]
    assert "tree" in next(nlpcli.load_model(SAMPLES / "grammar.txt").apply(["cats chase mice"]))
    assert next(nlpcli.load_model("en-upos").apply(["Owls hunt."]))["tags"][-1] == "PUNCT"


def test_a_language_model_is_saved_as_arpa_by_extension(tmp_path):
    model = nlpcli.load_model(MODELS / "ngram.nlp")
    model.save(tmp_path / "saved.arpa")
    model.export(tmp_path / "exported", to="arpa")
    expected = run_nlpcli("export --to arpa -m", MODELS / "ngram.nlp").stdout
    assert (tmp_path / "saved.arpa").read_bytes() == (tmp_path / "exported").read_bytes() == expected


@pytest.mark.parametrize("name", ["model.arpa", "model.pkl", "model.csv"])
def test_saving_rejects_the_extension_of_another_format(name, tmp_path):
    with pytest.raises(nlpcli.UsageError, match="another extension"):
        nlpcli.load_model(MODELS / "nb.nlp").save(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("trainer", "arguments"),
    [
        ("train_classifier", {"algorithm": "nb"}),
        ("train_tfidf_model", {}),
        ("train_language_model", {}),
        ("build_index", {}),
    ],
)
def test_merging_objects_and_paths_equals_training_on_all_records(trainer, arguments, tmp_path):
    records = [record | {"id": index} for index, record in enumerate(nlpcli.read_records(REVIEWS))]
    train = getattr(nlpcli, trainer)
    first, second = (train(shard, counts_only=True, **arguments) for shard in (records[:50], records[50:]))
    second.save(tmp_path / "second.nlp")
    nlpcli.merge_models([first, tmp_path / "second.nlp"], memory="1G").save(tmp_path / "merged.nlp")
    train(records, **arguments).save(tmp_path / "expected.nlp")
    assert (tmp_path / "merged.nlp").read_bytes() == (tmp_path / "expected.nlp").read_bytes()


def test_evaluate_records_equals_the_command():
    records = [{"label": label, "prediction": prediction} for label, prediction in ("aa", "ab", "bb", "bb")]
    scores = nlpcli.evaluate_records(records, "labels")
    assert scores["accuracy"] == 0.75
    assert scores == run_nlpcli("eval labels", stdin=records).record


@pytest.mark.parametrize(
    ("call", "parameter"),
    [
        (lambda: nlpcli.load_model(3), "name"),
        (lambda: nlpcli.merge_models("a.nlp"), "models"),
        (lambda: nlpcli.merge_models([]), "models"),
        (lambda: nlpcli.merge_models([3]), "models"),
        (lambda: nlpcli.merge_models([MODELS / "nb.nlp"], memory="2"), "memory"),
        (lambda: nlpcli.evaluate_records([], "accuracy"), "measure"),
        (lambda: nlpcli.evaluate_records([], "labels", glod="x"), "glod"),
        (lambda: nlpcli.load_model(MODELS / "nb.nlp").save(None), "path"),
        (lambda: nlpcli.load_model(MODELS / "nb.nlp").export("-", to="arpa"), "to"),
    ],
)
def test_a_usage_error_names_the_parameter(call, parameter):
    with pytest.raises(nlpcli.UsageError, match=f"`{parameter}`"):
        call()
