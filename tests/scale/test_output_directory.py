"""An output for each input file: its content, its name, reruns, and killed processes."""

import gzip
import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

import nlpcli
from nlpcli.errors import DataError, UsageError
from tests.cluster import start_cluster, wait_until
from tests.running import ONE_RECORD_BATCHES, SAMPLES, build_environment, run_nlpcli

PROSE = (SAMPLES / "prose.txt").read_text()


@pytest.fixture(autouse=True)
def enter_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def create_inputs(*names, text="The cat sat.\nA dog ran.\n"):
    paths = list(map(Path, names))
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return paths


def list_outputs(directory="out"):
    paths = (path.relative_to(directory) for path in Path(directory).rglob("*") if path.is_file())
    return sorted(str(path) for path in paths if path.parts[0] != ".nlpcli")


def get_skipped(records, **options):
    return [record["skipped"] for record in nlpcli.write_records(records, output_dir="out", **options)]


def tokenize_files(paths, **options):
    return get_skipped(nlpcli.tokenize_texts(paths, **{"jobs": 1} | options))


@pytest.mark.parametrize(
    ("format", "compress", "suffix"),
    [
        ("jsonl", "zst", ".jsonl.zst"),
        ("csv", "gz", ".csv.gz"),
        ("text", None, ".txt"),
        ("conllu", "xz", ".conllu.xz"),
    ],
)
def test_each_output_is_that_of_its_input_alone(format, compress, suffix):
    paths = [
        *create_inputs("a.txt", "b.txt"),
        *create_inputs("large.txt", text=PROSE),
        *create_inputs("empty.txt", text=""),
    ]
    get_skipped(nlpcli.tokenize_texts(paths, jobs=2), format=format, compress=compress)
    assert list_outputs() == sorted(path.stem + suffix for path in paths)
    for path in paths:
        nlpcli.write_records(nlpcli.tokenize_texts(path), "expected", format=format)
        with xopen(f"out/{path.stem}{suffix}", "rb") as output:
            assert output.read() == Path("expected").read_bytes()


def test_a_directory_keeps_its_structure_and_labels():
    create_inputs("corpus/pos/1.txt", "corpus/neg/1.txt", "corpus/part.001")
    tokenize_files("corpus")
    assert list_outputs() == ["neg/1.jsonl", "part.001.jsonl", "pos/1.jsonl"]
    assert list(nlpcli.read_records("out")) == list(nlpcli.tokenize_texts("corpus"))


def test_colliding_names_keep_their_directories_or_extensions():
    tokenize_files(create_inputs("2023/a.txt", "2024/a.txt", "2024/b.txt", "2024/b.text", "2024/c.txt"))
    assert list_outputs() == ["2023/a.jsonl", "2024/a.jsonl", "b.text.jsonl", "b.txt.jsonl", "c.jsonl"]


@settings(max_examples=25)
@given(
    st.sets(
        st.tuples(
            st.sampled_from(["", "x/", "y/", "x/y/"]), st.sampled_from(["a", "a.txt", "a.md", "a.1", "b.txt"])
        ),
        min_size=1,
    )
)
def test_distinct_inputs_get_distinct_outputs(names):
    with tempfile.TemporaryDirectory() as directory:
        paths = create_inputs(*(f"{directory}/in/{parent}{name}" for parent, name in sorted(names)))
        for record in nlpcli.write_records(nlpcli.read_records(paths, jobs=1), output_dir=f"{directory}/out"):
            assert {row["file"] for row in nlpcli.read_records(record["output"])} == {record["input"]}
        assert len(list_outputs(f"{directory}/out")) == len(paths)


def test_a_rerun_writes_only_the_changed_missing_and_new_outputs():
    paths = create_inputs("a.txt", "b.txt", "c.txt", "d.txt")
    assert tokenize_files(paths) == [False] * 4
    assert tokenize_files(paths, jobs=2) == [True] * 4
    status = paths[0].stat()
    paths[0].write_text(paths[0].read_text().replace("cat", "rat"))
    os.utime(paths[0], ns=(status.st_atime_ns, status.st_mtime_ns))
    Path("out/b.jsonl").unlink()
    Path("out/c.jsonl").write_text("truncated")
    assert tokenize_files([*paths, *create_inputs("e.txt")]) == [False, False, False, True, False]
    assert "rat" in Path("out/a.jsonl").read_text()


def test_a_changed_option_side_file_or_model_invalidates_the_outputs():
    paths = create_inputs("a.txt")
    for options in ({}, {"spans": True}, {"unit": "file"}, {"prefix": "new"}):
        assert tokenize_files(paths, **options) + tokenize_files(paths, **options) == [False, True]
    for word in ("cat", "dog"):
        Path("stop").write_text(word)
        assert tokenize_files(paths, stopwords="stop") + tokenize_files(paths, stopwords="stop") == [
            False,
            True,
        ]
    for label in "bc":
        model = nlpcli.train_classifier([{"text": "cat", "label": "a"}, {"text": "dog", "label": label}] * 2)
        assert get_skipped(model.apply(paths)) + get_skipped(model.apply(paths)) == [False, True]


def test_a_piped_model_is_compared_by_its_content():
    create_inputs("a.txt")
    first, second = (run_nlpcli("ngram-train", stdin=text).stdout for text in ("a b\n", "a c\n"))
    command = "ngram-score a.txt -m - --output-dir out"
    results = [run_nlpcli(command, stdin=model).record["skipped"] for model in (first, first, second)]
    assert results == [False, True, False]


def test_a_bad_record_leaves_no_partial_output_and_the_finished_ones_stay():
    paths = [*create_inputs("a.txt"), *create_inputs("b.jsonl", text='{"text": "a"}\n{oops\n')]
    with pytest.raises(DataError, match=r"^b.jsonl:2: "):
        tokenize_files(paths)
    assert list_outputs() == ["a.jsonl"]
    paths[1].write_text('{"text": "a"}\n')
    assert tokenize_files(paths) == [True, False]


def test_an_earlier_output_under_another_name_is_reported():
    paths = create_inputs("a.txt")
    tokenize_files(paths)
    with pytest.warns(UserWarning, match="earlier outputs of the same inputs: a.jsonl$"):
        get_skipped(nlpcli.tokenize_texts(paths), compress="gz")


def test_no_output_replaces_an_input_or_another_file():
    tokenize_files(create_inputs("x/a.txt"))
    create_inputs("out/b.jsonl", text='{"text": "intact"}\n')
    expected = {name: Path("out", name).read_bytes() for name in list_outputs()}
    for paths, options, message in [
        ("out/a.jsonl", {}, "would overwrite the input out/a.jsonl"),
        ("x/a.txt", {"stopwords": "out/a.jsonl"}, "would overwrite the input out/a.jsonl"),
        (create_inputs("y/a.txt"), {}, "not an earlier output of y/a.txt"),
        (create_inputs("b.txt"), {}, "not an earlier output of b.txt"),
        (create_inputs("c.txt", "c.txt"), {}, "would have the same output"),
        (".", {}, "is within the input"),
        (["A text."], {}, "name files"),
    ]:
        with pytest.raises(UsageError, match=message):
            tokenize_files(paths, **options)
    assert {name: Path("out", name).read_bytes() for name in list_outputs()} == expected


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("tokenize --output-dir out", "name files, not stdin"),
        ("tokenize a.txt --output-dir out -o b", "--output cannot be combined with --output-dir"),
        ("tokenize a.txt --compress gz", "--compress is for --output-dir"),
        ("convert a.txt --to mtx --output-dir out", "--output-dir is for"),
        ("tfidf a.txt --output-dir out", "--output-dir is for"),
    ],
)
def test_invalid_combinations_are_rejected(command, message):
    create_inputs("a.txt")
    assert message in run_nlpcli(command, code=2).err
    assert os.listdir() == ["a.txt"]


def test_cluster_workers_write_whole_files_and_byte_ranges(cluster):
    create_inputs("large.txt", text="\ufeff" + PROSE * 200 + "no line end")
    create_inputs("a.txt", "corpus/pos/1.txt")
    run_nlpcli(f"tokenize large.txt a.txt corpus --output-dir out --compress gz --cluster {cluster.address}")
    assert list_outputs() == ["a.jsonl.gz", "large.jsonl.gz", "pos/1.jsonl.gz"]
    outputs = [Path("out", name).read_bytes() for name in ("large.jsonl.gz", "a.jsonl.gz", "pos/1.jsonl.gz")]
    assert outputs[0].count(outputs[0][:4]) > 1
    assert gzip.decompress(b"".join(outputs)) == run_nlpcli("tokenize large.txt a.txt corpus").stdout


def test_killed_commands_and_workers_lose_and_repeat_nothing(tmp_path):
    names = [f"{index:02}.txt" for index in range(30)]
    create_inputs(*names, text=PROSE * 4)

    def start_command(*options):
        """Return the running process, once it has committed another output."""
        output_count = len(list(Path().glob("out/*.jsonl")))
        command = ["python", ONE_RECORD_BATCHES, "tokenize", *names, "--output-dir", "out", *options]
        process = subprocess.Popen(command, env=build_environment(), stdout=subprocess.DEVNULL)
        wait_until(lambda: len(list(Path().glob("out/*.jsonl"))) > output_count or process.poll())
        return process

    (tmp_path / "dask").mkdir()
    with start_cluster(tmp_path / "dask", workers=2) as cluster:
        for options in (["-j", "2"], ["--cluster", cluster.address]):
            with start_command(*options) as process:
                process.kill()
        inodes = {name: Path("out", name).stat().st_ino for name in list_outputs()}
        assert len(inodes) < len(names)
        with start_command("--cluster", cluster.address) as process:
            cluster.workers[0].kill()
        assert process.returncode == 0
    assert {name: Path("out", name).stat().st_ino for name in inodes} == inodes
    assert (
        b"".join(Path("out", name).read_bytes() for name in list_outputs())
        == run_nlpcli("tokenize", *names).stdout
    )
    assert {path.suffix for path in Path("out/.nlpcli").iterdir()} == {".json"}


def test_sentence_pairs_need_both_sides_in_one_file():
    paths = create_inputs("a.txt", "b.txt", text="a b ||| c d\nb ||| d\n")
    aligner = nlpcli.train_aligner(paths)
    get_skipped(aligner.apply(paths, jobs=1))
    assert list(nlpcli.read_records("out/b.jsonl")) == list(aligner.apply("b.txt"))
    with pytest.raises(DataError, match="reads each file alone"):
        get_skipped(aligner.apply(create_inputs("en.txt", "fr.txt"), jobs=1))
