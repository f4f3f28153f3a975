"""Kinds of corruption that fuzzing rarely generates."""

import json

import numpy as np
import pytest

from nlpcli.store.tensors import map_tensors
from tests.robustness.mutations import serialize_with_checksums
from tests.running import MODELS, encode_jsonl, run_nlpcli


def write_modified_model(name, directory, *, suffix=None, value=None, **settings):
    """Write the fixture `name` with other `settings`, or with `value` in the tensors named `*suffix`."""
    tensor_file = map_tensors(MODELS / name)
    tensors = {key: tensor_file[key] for key in tensor_file.keys()}  # noqa: SIM118
    tensors |= {
        key: np.full_like(old, value) for key, old in tensors.items() if suffix and key.endswith(suffix)
    }
    metadata = json.loads(tensor_file.metadata["nlpcli"])
    metadata["header"]["settings"] |= settings
    (directory / name).write_bytes(serialize_with_checksums(tensors, metadata))
    return directory / name


@pytest.mark.parametrize("name", ["nb.nlp", "nb-counts.nlp"])
@pytest.mark.parametrize("count", [1e308, -1e308, -1])
def test_counts_that_are_negative_or_whose_sum_overflows(name, count, tmp_path):
    model = write_modified_model(name, tmp_path, suffix="cells.counts", value=count)
    error = run_nlpcli("info", model, code=1).err
    assert "corrupt" in error
    assert error.count("\n") == 1


def test_a_latent_grammar_with_no_rows_can_be_exported():
    header, *rows = map(json.loads, (MODELS / "parser-latent.jsonl").read_text().splitlines())
    del header["rows"]
    remaining_rows = [row for row in rows if row["table"] != "rows"]
    assert len(run_nlpcli("export -m - --to jsonl", stdin=[header, *remaining_rows]).records) == 1 + len(
        remaining_rows
    )


def test_a_cutoff_with_too_many_digits(tmp_path):
    (tmp_path / "prm").write_text("CUTOFF_LEN " + "9" * 5000)
    assert "prm:1: " in run_nlpcli("eval trees --parameters prm", code=1, cwd=tmp_path).err


@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("parse --sample 1 --grammar", "1" * 10**6),
        ("parse --sample 1 --grammar", "S -> " + "‘a " * 50_000),
        ("info", "a " + "1" * 10**6 + "x"),
    ],
    ids=["digits in a grammar", "open quotes in a grammar", "digits in vectors"],
)
def test_a_long_line_causes_no_catastrophic_backtracking(command, text, tmp_path):
    (tmp_path / "file").write_text(text)
    assert ": file:" in run_nlpcli(command, "file", code=1, cwd=tmp_path).err


def test_an_unmatched_quote_invalidates_only_its_own_row():
    content = 'text,label\nx,"stray\nplain,a\n"two\nlines",b\n"one ""quoted""",c\n'
    records = run_nlpcli("convert --from csv --skip-bad", stdin=content).records
    assert [record["text"] for record in records] == ["plain", "two\nlines", 'one "quoted"']


@pytest.mark.reference
def test_weights_whose_products_overflow(tmp_path):
    model = write_modified_model("neural-lm-rnn.nlp", tmp_path, suffix=".values", value=3e38)
    assert "far too large" in run_nlpcli("ngram-score -m", model, stdin="red", code=1).err


@pytest.mark.reference
def test_a_window_longer_than_the_weights_allow(tmp_path):
    model = write_modified_model("finetuned.nlp", tmp_path, window=10_000)
    error = run_nlpcli("classify -m", model, stdin=encode_jsonl([{"text": "good " * 500}]), code=1).err
    assert "cannot run the model" in error
