import gzip
import io
import json
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.embeddings.kernels import decimals
from nlpcli.embeddings.models import WordVectors, format_rows
from nlpcli.embeddings.vector_files import load_vectors, write_word2vec
from nlpcli.errors import DataError, ModelError, NlpcliWarning
from nlpcli.numeric.strings import StringTable
from nlpcli.store import files
from tests.running import MODELS, get_corpus_path, run_nlpcli, run_shell

WORDS, ROWS = ["the", "café", "2024"], [[0.5, -1.0], [1e-5, 2.0], [3.0, 4.0]]
TEXT = "the 0.5 -1\ncafé 1e-05 2.0\n2024 3 +4.\n"
BINARY = [word.encode() + b" " + struct.pack("<2f", *row) for word, row in zip(WORDS, ROWS, strict=True)]


def load_content(tmp_path, data):
    path = tmp_path / "vectors"
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return load_vectors(str(path))


def test_every_kind_of_float_reads_back_exactly():
    bits = np.random.default_rng(0).integers(0, 2**32, 100_000, dtype=np.uint32).view(np.float32)
    tens = np.array([float(f"1e{power}") for power in range(-45, 39)], np.float32)
    edges = [tens, np.nextafter(tens, 0), np.nextafter(tens, np.inf), np.zeros(1, np.float32)]
    values = np.concatenate([bits[np.isfinite(bits)], *edges])[None]
    [encoded] = format_rows(values)
    assert (np.array(json.loads(encoded), np.float32) == values).all()
    assert max(map(len, encoded[1:-1].split(b","))) < decimals.MAX_NUMBER_LENGTH
    second = np.empty_like(values)
    assert decimals.parse_rows([b"w" + format_rows(values, b"   ")[0]], second) == [b"w"]
    assert (second == values).all()


def test_short_numbers_stay_short():
    values = np.array([[0.418, -1, 0, 12.5, 0.001, 1e-7, 100]], np.float32)
    assert format_rows(values) == [b"[0.418,-1.0,0.0,12.5,0.001,1.0e-07,100.0]"]


@given(st.text("0123456789.eE+-", min_size=1, max_size=6) | st.floats().map("{:.30g}".format))
def test_numbers_are_read_as_python_reads_them(text):
    try:
        with np.errstate(over="ignore"):
            expected = np.float32(float(text))
    except ValueError:
        expected = np.nan
    row = np.zeros((1, 1), np.float32)
    is_read = bool(decimals.parse_rows([b"w " + text.encode()], row))
    assert is_read == np.isfinite(expected)
    assert not is_read or row[0, 0] == pytest.approx(expected, rel=2e-7, abs=2e-45)


@pytest.mark.parametrize(
    "data",
    [
        TEXT,
        "3 2\n" + TEXT,
        "3 2\n" + TEXT.replace("\n", " \n"),
        "\ufeff3 2\r\n" + TEXT.replace("\n", "\r\n\r\n").rstrip(),
        TEXT.replace(" ", "\t"),
        gzip.compress(TEXT.encode()),
        b"3 2\n" + b"".join(BINARY),
        b"3 2\n" + b"\n".join(BINARY) + b"\n",
    ],
    ids=["glove", "word2vec", "fasttext", "windows", "tabs", "gzip", "gensim binary", "original binary"],
)
def test_every_format_gives_the_same_vectors(tmp_path, data):
    model = load_content(tmp_path, data)
    assert model.words.tolist() == WORDS
    assert (model.matrix == np.float32(ROWS)).all()


def test_irregular_words_of_published_files(tmp_path):
    with pytest.warns(NlpcliWarning) as warnings:
        model = load_content(tmp_path, b"a 1 2\n. . . 3 4\na 5 6\n\xc2\xa0 7 8\ncaf\xc3 9 0\n")
    assert model.words.tolist() == ["a", ". . .", "\xa0", "caf\\xc3"]
    assert model.matrix[:, 0].tolist() == [1, 3, 7, 9]
    assert len(warnings) == 2


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("4 2\n" + TEXT, "declares 4 words, but the file has 3"),
        ("3 2\n\n" + TEXT[:-5], ":5: 1 numbers follow"),
        (TEXT + "more 1 2 3\n", ":4: 3 numbers follow"),
        (TEXT + "bad nan 1\n", ':4: "nan" is not a finite number'),
        (TEXT + "bad 1e39 1\n", '"1e39" is not a finite number'),
        ("1 2\nthe 0,5 1,5\n", '"0,5" is not a finite number with a decimal point'),
        (b"3 2\n" + b"".join(BINARY)[:-1], "truncated"),
        ("999999999999 300\n", "declares"),
        ("1 999999999\n", "vectors of 999999999 numbers"),
        ("Once upon a time\n", "not word vectors"),
        ('{"id":1,"vector":[1]}\n', "neighbors --among"),
        (struct.pack("<ii", 793712314, 12), "give the .vec file"),
        (TEXT.encode("utf-16"), "UTF-16"),
        ("3 2\r" + TEXT.replace("\n", "\r"), "CR alone"),
        (b"\x80\x04\x95", "pickles are never opened"),
    ],
)
def test_a_bad_file_is_reported(tmp_path, data, message):
    with pytest.raises(ModelError, match=message):
        load_content(tmp_path, data)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(("words", "dim"), [(9000, 40), (50, 1), (2, 10_000)])
def test_export_reads_back(tmp_path, binary, words, dim):
    matrix = np.random.default_rng(0).normal(size=(words, dim)).astype(np.float32)
    model = WordVectors(StringTable.from_strings([f"wörd{row}" for row in range(words)]), matrix)
    write_word2vec(model, out := io.BytesIO(), binary)
    second = load_content(tmp_path, out.getvalue())
    assert second.words.tolist() == model.words.tolist()
    assert (second.matrix == matrix).all()


def test_export_joins_phrases_and_never_merges_two_words():
    out, matrix = io.BytesIO(), np.ones((2, 1), np.float32)
    with pytest.warns(NlpcliWarning):
        write_word2vec(WordVectors(StringTable.from_strings(["New York", "a"]), matrix), out)
    assert out.getvalue() == b"2 1\nNew_York 1.0\na 1.0\n"
    with pytest.raises(DataError, match="cannot distinguish"):
        write_word2vec(WordVectors(StringTable.from_strings(["a b", "a_b"]), matrix), out)


def test_export_and_info_through_pipes(royals):
    piped = run_shell(
        f"nlpcli export -m {royals} --to word2vec-binary | nlpcli export -m - --to jsonl | nlpcli info"
    )
    assert (piped.record["words"], piped.record["dim"]) == (7, 3)
    assert run_nlpcli("export --to word2vec-text -m", royals).out.startswith("7 3\nking 1.0 1.0 0.0\n")


@pytest.mark.parametrize("name", ["vectors.nlp", "vectors.jsonl"])
def test_the_first_releases_models_still_open(name):
    model = load_vectors(str(MODELS / name))
    assert (model.words.tolist(), model.counts.tolist()) == (["cats", "chase", "mice", "dogs"], [3, 2, 2, 1])
    assert model.matrix[model.find_raw_words(["Mice"])].tolist() == [
        pytest.approx([0.08767584, -0.007622909, -0.041011605])
    ]


def test_a_written_model_and_a_corrupt_one(tmp_path):
    handwritten = '{"nlpcli_model":"vectors"}\n{"table":"words","word":"a","vector":[1,2]}\n'
    assert load_content(tmp_path, handwritten).matrix.tolist() == [[1, 2]]
    with pytest.raises(ModelError, match="equal rows"):
        load_content(tmp_path, handwritten + '{"table":"words","word":"b","vector":[1]}\n')
    files.save(
        WordVectors(StringTable.from_strings(["a"]), np.float32([[np.nan]])),
        path := str(tmp_path / "nan.nlp"),
    )
    for command in ("embed", "neighbors"):
        assert "corrupt" in run_nlpcli(f"{command} -m", path, stdin="a", code=1).err


@pytest.mark.parametrize(
    ("name", "shape", "first"),
    [
        ("word2vec_text.txt", (1750, 10), -0.561106),
        ("word2vec_binary.bin", (2747, 10), 0.4214533),
        ("fasttext_text.vec", (1762, 10), -0.65992),
        ("glove_no_header.txt", (76, 50), 0.418),
    ],
)
def test_other_tools_files(name, shape, first):
    model = load_vectors(str(get_corpus_path(f"formats/vectors/{name}.gz")))
    assert (model.matrix.shape, model.words[0], model.matrix[0, 0]) == (shape, "the", pytest.approx(first))
