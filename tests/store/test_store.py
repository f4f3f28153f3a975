import contextlib
import pickle
import shutil
import subprocess

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.errors import ModelError
from nlpcli.numeric.strings import StringInterner, StringTable
from nlpcli.registry import KINDS
from nlpcli.store import files
from nlpcli.store.serialized import RaggedColumn, SerializedModel
from nlpcli.store.tensors import TensorFile
from tests.running import MODELS, NLPCLI, SAMPLES, run_nlpcli, run_shell

WORDS = st.lists(st.text(st.sampled_from("ab\0é😀"), max_size=12), max_size=40)


class ExampleModel:
    def serialize(self, as_text):
        terms = {
            "term": StringTable.from_strings(["a", "", "né"]).build_hash_table(),
            "weights": np.array([[0.1, -np.inf], [1e-20, 2], [3, 4]], np.float32),
            "key": np.array([0, 1, 2**64 - 1], np.uint64),
            "postings": RaggedColumn(np.array([5, 6, 7], np.int32), np.array([0, 2, 2, 3])),
        }
        return SerializedModel(
            "nb", {"alpha": 1.5}, {"terms": terms, "classes": {"label": [True, 0, "x"]}}, "penn"
        )


def read_contents(model):
    postings = model.get_ragged("terms", "postings", np.int32)
    return (
        (model.get_setting("alpha", float), model.preprocessing),
        model.get_strings("terms", "term").find_ids(["né", "z", ""]).tolist(),
        model.get_array("terms", "weights", np.float32, (3, 2)).tolist(),
        model.get_array("terms", "key", np.uint64).tolist(),
        (postings.values.tolist(), postings.offsets.tolist()),
        model.get_values("classes", "label", bool | int | str),
    )


@pytest.mark.parametrize("name", ["m.nlp", "m.jsonl", "m.nlp.gz", "m.jsonl.gz"])
def test_every_kind_of_column_round_trips(tmp_path, name):
    saved = files.save(ExampleModel(), str(tmp_path / name))
    assert read_contents(files.load(str(tmp_path / name), "nb")) == read_contents(saved)


def test_the_library_reads_our_binary_files(tmp_path):
    files.save(ExampleModel(), str(tmp_path / "m.nlp"))
    assert safetensors.numpy.load_file(tmp_path / "m.nlp")["terms.key"][2] == 2**64 - 1


@pytest.mark.parametrize("name", ["m.nlp", "m.jsonl"])
def test_a_model_truncated_anywhere_is_rejected(tmp_path, name):
    path = tmp_path / name
    files.save(ExampleModel(), str(path))
    data = path.read_bytes()
    for size in range(0, len(data) - 1, 3):
        path.write_bytes(data[:size])
        with pytest.raises(ModelError):
            files.load(str(path))


def test_no_flipped_byte_changes_a_binary_model_unnoticed(tmp_path):
    path = tmp_path / "m.nlp"
    expected = read_contents(files.save(ExampleModel(), str(path)))
    data = path.read_bytes()
    for offset in range(len(data)):
        path.write_bytes(data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1 :])
        with contextlib.suppress(ModelError):
            assert read_contents(files.load(str(path), "nb")) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps({"a": 1}), "a pickle"),
        (b'{"nlpcli_model":"nb","version":99,"novel":1}', "format version 99, newer"),
        (b'{"nlpcli_model":"tagger"}', "it is a tagger, not a naive Bayes classifier"),
        (b'{"text":"a record"}', "not an nlpcli model"),
        (safetensors.numpy.save({"a": np.zeros(1)}), "a safetensors file, but not an nlpcli model"),
        (b"", "empty"),
    ],
    ids=range(6),
)
def test_a_wrong_model_gets_an_error_that_names_the_cause(tmp_path, content, message):
    (tmp_path / "m").write_bytes(content)
    assert message in run_nlpcli("nb-classify -m", tmp_path / "m", stdin="text", code=1).err


@given(st.lists(WORDS, max_size=5), WORDS)
def test_an_interner_assigns_ids_as_a_dict_does(batches, queries):
    vocabulary, expected_ids = StringInterner(), {}
    for words in batches:
        assert vocabulary.add_strings(words).tolist() == [
            expected_ids.setdefault(word, len(expected_ids)) for word in words
        ]
    strings = vocabulary.to_table()
    assert strings.tolist() == list(expected_ids)
    assert strings.find_ids(queries).tolist() == [expected_ids.get(word, -1) for word in queries]
    assert strings.slots == StringTable.from_strings(list(expected_ids)).build_hash_table().slots


@given(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=3, max_size=3), st.integers(0, 3))
def test_corrupt_strings_are_never_read_out_of_bounds(offsets, fill):
    valid = StringTable.from_strings(["ab", "c"]).build_hash_table()
    slots = np.where(np.asarray(valid.slots), valid.slots, fill).astype(np.uint32)
    corrupt = StringTable(valid.data, np.array(offsets), slots, "m")
    assert set(corrupt.find_ids(["ab", "c", "d"])) <= {-1, 0, 1}
    with contextlib.suppress(ModelError):
        assert len("".join(corrupt.tolist())) <= 3


def test_a_stored_model_of_every_kind_still_opens():
    kinds = {run_nlpcli("info", path).record.get("kind") for path in MODELS.glob("*.nlp")}
    assert kinds == set(KINDS)


def test_a_model_comes_through_a_pipe_in_either_encoding(tmp_path):
    shutil.copy(SAMPLES / "reviews-train.jsonl", tmp_path / "r.jsonl")
    direct = run_shell(
        "nlpcli nb-train r.jsonl -o m >/dev/null && nlpcli nb-classify -m m r.jsonl", cwd=tmp_path
    )
    assert run_shell("cat m | nlpcli nb-classify r.jsonl", cwd=tmp_path).stdout == direct.stdout
    piped = run_shell("nlpcli nb-train r.jsonl | nlpcli nb-classify r.jsonl", cwd=tmp_path)
    assert [row["prediction"] for row in piped.records] == [row["prediction"] for row in direct.records]


def test_a_piped_model_replaces_the_default_but_inherited_stdin_is_left_alone(tmp_path):
    (tmp_path / "a.txt").write_text("dog\n")
    script = "echo 'dog_OWN cat_TAGS' | nlpcli tag-train --from tagged --algorithm hmm | nlpcli tag a.txt"
    assert run_shell(script, cwd=tmp_path).record["tags"] == ["OWN"]
    loop = "printf 'a.txt\\na.txt\\n' | while read name; do nlpcli tag $name; done"
    assert len(run_shell(loop, cwd=tmp_path).records) == 2
    with subprocess.Popen([NLPCLI, "tag", "a.txt", "-o", "out"], stdin=subprocess.PIPE, cwd=tmp_path) as idle:
        assert idle.wait(60) == 0


def test_safetensors_metadata_may_be_null():
    header = b'{"__metadata__":null,"x":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}'
    tensors = TensorFile("x.safetensors", len(header).to_bytes(8, "little") + header + b"\7")
    assert (tensors.metadata, tensors["x"].tolist()) == ({}, [7])
