"""The Python API gives the output of the commands."""

import sys

import pytest

import nlpcli
from tests.attention import tiny
from tests.embeddings.test_training import create_topical_sentences
from tests.running import encode_jsonl, run_nlpcli

TEXTS = ["the king", "a woman sat", "the man"]
STDIN = "\n".join(TEXTS) + "\n"


def test_train_embeddings_equals_the_command_and_round_trips(tmp_path):
    texts = list(map(" ".join, create_topical_sentences(100)))
    model = nlpcli.train_embeddings(texts, algorithm="cbow", dim=4, seed=3, jobs=1)
    model.save(path := tmp_path / "m.jsonl")
    command = "embed-train --algorithm cbow --dim 4 --seed 3 -j 1"
    assert path.read_bytes() == run_nlpcli(command, stdin="\n".join(texts)).stdout
    loaded = nlpcli.load_model(path)
    assert next(loaded.apply(["a1 b2"]))["vector"] == next(model.apply(["a1 b2"]))["vector"]
    assert loaded.describe() == run_nlpcli("info", path).record
    assert repr(loaded) == "<WordVectors algorithm='cbow' records=100 tokens=800 dim=4 words=40>"


def test_apply_equals_embed_for_both_kinds_of_model(royals, tmp_path):
    for name in (royals, tiny.write_checkpoint(tmp_path)):
        records = list(nlpcli.load_model(name).apply(TEXTS, normalize=True, prefix="a"))
        assert records == run_nlpcli("embed --normalize --as a -m", name, stdin=STDIN).records


def test_an_encoder_is_loaded_once_and_without_torch(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    model = nlpcli.load_model(tiny.write_checkpoint(tmp_path))
    assert model.apply(TEXTS).transform.embedder is model.apply(["cat"]).transform.embedder
    assert len(next(model.apply(TEXTS, pooling="last"))["vector"]) == model.describe()["dim"] == tiny.WIDTH
    with pytest.raises(nlpcli.UsageError, match="cannot be saved"):
        model.save(tmp_path / "m.nlp")


def test_find_neighbors_equals_the_command(royals, tmp_path):
    model = nlpcli.load_model(royals)
    words = list(nlpcli.find_neighbors(model=model, query="king - man + woman", top=1))
    assert words == run_nlpcli("neighbors -q 'king - man + woman' --top 1 -m", royals).records
    documents = list(model.apply(TEXTS))
    assert (
        list(nlpcli.find_neighbors(documents, prefix="a"))
        == run_nlpcli("neighbors --as a", stdin=documents).records
    )
    (path := tmp_path / "documents.jsonl").write_bytes(encode_jsonl(documents))
    expected = run_nlpcli("neighbors -m", royals, "--among", path, stdin="queen").records
    for among in (documents, TEXTS, path):
        assert list(nlpcli.find_neighbors(["queen"], model=model, among=among)) == expected


def test_evaluate_records_equals_the_commands(royals):
    for measure, lines in [
        ("similarity", ["king man 9", "king queen 1"]),
        ("analogies", ["man king woman queen"]),
    ]:
        expected = run_nlpcli(f"eval {measure} -m", royals, stdin="\n".join(lines)).record
        for model in (royals, nlpcli.load_model(royals)):
            assert nlpcli.evaluate_records(lines, measure, model=model) == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: nlpcli.train_embeddings(TEXTS, dim=0), "`dim`"),
        (lambda model: nlpcli.train_embeddings(TEXTS, algorithm="glove", negative=2), "`negative` does not"),
        (lambda model: model.apply(TEXTS, layer=0), "`layer` is for transformers"),
        (lambda model: model.apply(TEXTS, words=True), "`words` needs `per_token`"),
        (lambda model: nlpcli.find_neighbors(model=model), "`data` or `query`"),
        (lambda model: nlpcli.find_neighbors(TEXTS, model=model, query="a"), "`query` replaces `data`"),
        (lambda model: nlpcli.find_neighbors(TEXTS, model=3), "`model` must be"),
    ],
)
def test_errors_name_the_parameter(royals, call, message):
    with pytest.raises(nlpcli.UsageError, match=message):
        call(nlpcli.load_model(royals))
