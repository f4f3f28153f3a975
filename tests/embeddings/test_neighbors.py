from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.embeddings import nearest
from nlpcli.embeddings.neighbors import WordNeighbors
from nlpcli.embeddings.vector_files import load_vectors
from nlpcli.records import Batch
from tests.attention import tiny
from tests.running import encode_jsonl, run_nlpcli, run_shell

POINTS = [
    {"id": "east", "vector": [1e200, 0]},
    {"id": 123456789012345678901234567890, "vector": [3, 4], "file": "a.txt"},
    {"vector": [0, 1e-200]},
    {"id": "nowhere", "vector": [0, 0]},
]


def get_hit_ids(record):
    return [hit["id"] for hit in record["hits"]]


@given(st.integers(1, 60), st.integers(1, 9), st.integers(1, 70), st.integers(0, 99))
def test_search_agrees_with_sorting_everything(rows, queries, count, seed):
    random = np.random.default_rng(seed)
    matrix, inputs = random.normal(size=(rows, 5)).astype(np.float32), random.normal(size=(queries, 5))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nearest, "ROW_BATCH_SIZE", 7)
        patch.setattr(nearest, "QUERY_BATCH_SIZE", 4)
        actual = nearest.CosineSearcher(matrix).find_nearest(inputs, count)
    for query, hits in zip(inputs, actual, strict=True):
        cosines = matrix @ query / np.linalg.norm(matrix, axis=1) / np.linalg.norm(query)
        best = np.argsort(-cosines)[:count]
        assert hits == [(row, pytest.approx(cosines[row], abs=2e-6)) for row in best]


def test_ties_prefer_the_lower_row():
    matrix = np.float32([[0, 1], [2, 0], [1, 0], [4, 0], [1, 0]])
    assert nearest.CosineSearcher(matrix).find_nearest(np.array([[1.0, 0]]), 3) == [[(1, 1), (2, 1), (3, 1)]]


@pytest.mark.parametrize(
    "query",
    [
        "king - man + woman",
        "King -Man +Woman",
        "king-man+woman",
        "woman king − man",
        "man : king :: woman",
        "man:king::woman:?",
    ],
)
def test_an_analogy_however_it_is_written(royals, query):
    [record] = WordNeighbors(load_vectors(royals), top=1)(Batch.of([{"text": query}])).records()
    assert record["hits"] == [{"id": "queen", "score": pytest.approx(0.958, abs=1e-3)}]


def test_nearest_words(royals):
    result = run_nlpcli("neighbors --top 2 -m", royals, stdin="king\nparis\nwell-known\nking + zzz\n")
    king, paris, known, unknown = result.records
    assert king["hits"] == [{"id": "man", "score": 0.707107}, {"id": "queen", "score": 0}]
    assert (get_hit_ids(paris)[0], get_hit_ids(known)[0]) == ("woman", "man")
    assert (unknown["hits"], unknown["unknown"]) == ([], ["zzz"])
    assert "lacks" in result.err
    assert run_nlpcli("neighbors -q king --top 1 --to text -m", royals).out == "king\tman 0.707\n"
    assert get_hit_ids(run_nlpcli("neighbors --top 1 -m", royals, stdin=[{"vector": [0, 5, 0]}]).record) == [
        "man"
    ]


def test_records_among_themselves():
    east, big, north, nowhere = run_nlpcli("neighbors", stdin=POINTS).records
    assert east["hits"] == [{"id": POINTS[1]["id"], "score": 0.6, "file": "a.txt"}, {"id": 3, "score": 0}]
    assert (get_hit_ids(big), len(get_hit_ids(north)), get_hit_ids(nowhere)) == ([3, "east"], 2, [])


def test_records_among_those_of_a_file(tmp_path, royals):
    (tmp_path / "points.jsonl").write_bytes(encode_jsonl(POINTS))
    command = f"neighbors --top 1 --among {tmp_path / 'points.jsonl'}"
    assert get_hit_ids(run_nlpcli(command, stdin=[{"vector": [-1, 9]}]).record) == [3]
    wrong = run_nlpcli(command, stdin=[{"vector": [1, 2]}, {"vector": [1, 2, 3]}], code=1)
    assert '<stdin>:2: "vector" has 3 dimensions, expected 2' in wrong.err
    assert "the model gives 3 dimensions" in run_nlpcli(f"{command} -q king -m", royals, code=1).err


def test_texts_are_embedded_by_either_kind_of_model(tmp_path, royals):
    (tmp_path / "texts.txt").write_text("a queen\nthe man sat\nin Paris\n")
    for model in (royals, tiny.write_checkpoint(tmp_path)):
        record = run_nlpcli("neighbors --among texts.txt -q 'the man sat' -m", model, cwd=tmp_path).record
        assert record["hits"][0] == {"id": 2, "score": pytest.approx(1), "file": "texts.txt"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-q king", "--query needs --model"),
        ("--lower", "--lower needs --model"),
        ("--among - ", "stdin cannot hold both the input and --among"),
        ("-m {} -q a --unit file", "--unit is for input"),
        ("-m {} --stem en", "--stem is for texts to embed"),
        ("-m {} --id-field name", "--id-field is for records to search"),
    ],
)
def test_an_option_that_does_not_apply_is_rejected(royals, options, message):
    assert message in run_nlpcli("neighbors " + options.format(royals), stdin=POINTS, code=2).err


@pytest.mark.parametrize(("options", "expected"), [("", "B"), ("--id-field meta.url", "http://b")])
def test_hits_are_reported_by_the_id_field(options, expected, tmp_path):
    documents = [
        {"_id": "A", "meta": {"url": "http://a"}, "vector": [1, 0]},
        {"_id": "B", "meta": {"url": "http://b"}, "vector": [0, 1]},
    ]
    (tmp_path / "documents.jsonl").write_bytes(encode_jsonl(documents))
    among = run_nlpcli(
        f"neighbors --among documents.jsonl {options}", stdin=[{"vector": [0, 2]}], cwd=tmp_path
    )
    assert among.record["hits"][0] == {"id": expected, "score": 1}
    assert get_hit_ids(run_nlpcli(f"neighbors {options}", stdin=documents).records[0]) == [expected]


def test_a_hit_identifies_its_sentence(tmp_path, royals):
    script = f"nlpcli embed -m {royals} | nlpcli tokenize --sentences > sentences.jsonl"
    run_shell(script, stdin=[{"id": "story", "text": "The queen sat. The man left."}], cwd=tmp_path)
    command = f"neighbors -m {royals} --among sentences.jsonl --top 1 -q man"
    assert run_nlpcli(command, cwd=tmp_path).record["hits"] == [{"id": "story", "sentence": 1, "score": 1}]
    assert run_nlpcli(f"{command} --to text", cwd=tmp_path).out == "man\tstory:1 1.000\n"


@pytest.mark.parametrize(
    "options",
    ["-m {} --among a.jsonl -q king", "-m {} a.jsonl", "--among a.jsonl b.jsonl", "a.jsonl b.jsonl"],
)
def test_vectors_of_two_models_are_not_compared(options, tmp_path, royals):
    for name in "ab":
        (tmp_path / f"{name}.jsonl").write_bytes(
            encode_jsonl([{"vector": [1, 2, 3], "vector_model": f"owner/{name}"}])
        )
    error = run_nlpcli("neighbors " + options.format(royals), cwd=tmp_path, code=1).err
    assert "owner/a" in error
    assert (f"{Path(royals).name}@" if "-m" in options.split() else "owner/b") in error


def test_decomposed_accents_find_their_word(tmp_path):
    path = tmp_path / "vectors.txt"
    path.write_text("caf\u00e9 1 0\n\u00c9cu 0 1\n", encoding="utf-8")
    words = ["cafe\u0301", "Cafe\u0301", "E\u0301cu", "cafe"]
    assert load_vectors(str(path)).find_rows(words).tolist() == [0, 0, 1, -1]
