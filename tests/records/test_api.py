"""The public functions that read, write and split records, and the data that every function accepts."""

import datetime
import gzip
import multiprocessing
import threading
import warnings
from pathlib import Path

import numpy as np
import pytest

from nlpcli import (
    ArgumentTypeError,
    DataError,
    NlpcliWarning,
    RecordStream,
    UsageError,
    read_records,
    split_records,
    write_records,
)
from nlpcli.errors import warn
from nlpcli.execution import runner
from nlpcli.records import Batch, Source
from tests.cluster import wait_until
from tests.running import SAMPLES, run_nlpcli

REVIEWS = SAMPLES / "reviews-train.jsonl"
TREEBANK = SAMPLES / "tagged.conllu"
TEXTS = [f"text {index}" for index in range(40)]


class PandasFrame:
    columns = ("text", "label")

    def to_dict(self, orient):
        assert orient == "records"
        return [{"text": "a", "label": 1}]


class PolarsFrame:
    def to_dicts(self):
        return [{"text": "a", "label": 1}]


class ArrowTable:
    def to_pylist(self):
        return [{"text": "a", "label": 1}]


class NAType:
    """The class of pandas.NA has this name."""


def add_length(batch):
    return batch.set_fields({"length": list(map(len, batch.get_texts()))})


def create_stream(items, transform=add_length):
    return RecordStream(Source(items=items, jobs=2, batch_bytes=1), transform)


@pytest.fixture
def eager_workers(monkeypatch):
    monkeypatch.setattr(runner, "_SECONDS_BEFORE_WORKERS", -1)


@pytest.mark.parametrize("path", [REVIEWS, TREEBANK, SAMPLES / "prose.txt"], ids=lambda path: path.name)
def test_reading_equals_convert(path):
    expected = run_nlpcli("convert", path).records
    assert list(read_records(path)) == list(read_records(str(path))) == expected
    assert list(read_records([path, path])) == expected * 2
    assert list(read_records(expected)) == expected


def test_a_source_takes_a_single_path():
    assert (
        list(Source(str(REVIEWS)).records()) == list(Source(REVIEWS).records()) == list(read_records(REVIEWS))
    )
    with pytest.raises(ArgumentTypeError, match="`paths`"):
        Source([{"text": "a"}])


@pytest.mark.parametrize("container", [list, tuple, iter, np.array])
def test_strings_are_texts_with_their_positions(container):
    expected = [{"id": 1, "text": "é\nb"}, {"id": 2, "text": ""}]
    assert list(read_records(container(["é\nb", ""]))) == expected
    assert Batch.of(container(["é\nb", ""])).records() == expected


@pytest.mark.parametrize(
    "frame", [PandasFrame(), PolarsFrame(), ArrowTable()], ids=lambda frame: type(frame).__name__
)
def test_a_data_frame_gives_its_rows(frame, tmp_path):
    assert list(read_records(frame)) == Batch.of(frame).records() == [{"text": "a", "label": 1}]
    write_records(frame, tmp_path / "a.tsv")
    assert (tmp_path / "a.tsv").read_text() == "text\tlabel\na\t1\n"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.int64(3), 3),
        (np.float32(0.5), 0.5),
        (np.bool_(True), True),
        (np.str_("a"), "a"),
        (np.array([[1, 2]]), [[1, 2]]),
        (np.float64("nan"), None),
        (NAType(), None),
        (np.datetime64("2026-01-02T03:04:05", "ns"), "2026-01-02T03:04:05.000000000"),
        (np.datetime64("NaT", "ns"), None),
        (datetime.date(2026, 1, 2), "2026-01-02"),
        (Path("a/b"), "a/b"),
    ],
)
def test_numpy_and_pandas_values_become_plain_values(value, expected):
    for records in (list(read_records([{"x": value}])), Batch.of([{"x": value}]).records()):
        assert records == [{"x": expected}]
        assert type(records[0]["x"]) is type(expected)


@pytest.mark.parametrize(
    ("item", "message"),
    [
        (float("nan"), "a string or a dict, got float"),
        (["a", "b"], "a string or a dict, got list"),
        ({"text": b"a"}, "bytes"),
        ({"x": object()}, "type object has no JSON form"),
        ("\ud83d", "surrogate"),
        ({"text": "\ud83d"}, "surrogate"),
    ],
)
def test_a_bad_item_is_named_by_its_position_or_skipped(item, message):
    items = ["a", {"text": "b"}, item, "c"]
    with pytest.raises(DataError, match=f"<data>:3: .*{message}"):
        list(read_records(items))
    with pytest.warns(NlpcliWarning, match="<data>:3"):
        assert [record["text"] for record in read_records(items, skip_bad=True)] == ["a", "b", "c"]


def test_a_number_beyond_the_range_of_floats_is_read(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"x":1e999}\n')
    assert list(read_records(tmp_path / "a.jsonl")) == [{"x": float("inf")}]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: read_records({"text": "a"}), "`data` must be .* put a single record in a list"),
        (lambda: read_records(5), "`data` must be .* got int"),
        (lambda: read_records(["a"], header_row=0), "`header_row` is for reading files"),
        (lambda: read_records(REVIEWS, format="xml"), "`format`"),
        (lambda: read_records(REVIEWS, tagset="upos"), "`tagset`"),
        (lambda: read_records(REVIEWS, columns="a,b"), "`columns`"),
        (lambda: read_records(REVIEWS, delimter=";"), "did you mean `delimiter`"),
        (lambda: write_records("text", "a.jsonl"), "`records` must be"),
        (lambda: write_records([], "a.feather"), "cannot write .feather"),
        (lambda: write_records([], "a.csv", format="jsonl"), "another extension"),
        (lambda: write_records([], "a.csv", tagset="upos"), "`tagset`"),
        (lambda: split_records(TEXTS, test=1.5), "`test`"),
        (lambda: split_records(TEXTS, test=0.5, dev=0.5), "`test` and `dev`"),
        (lambda: split_records(TEXTS, folds=2, dev=0.5), "`dev` cannot be combined with `folds`"),
        (lambda: split_records(TEXTS, to="csv"), "`to`"),
    ],
)
def test_a_wrong_argument_is_named(call, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=message):
        call()
    assert not list(tmp_path.iterdir())


def test_a_text_in_place_of_a_path_gets_a_hint():
    with pytest.raises(FileNotFoundError, match="put a text in a list"):
        read_records("Owls hunt.")


@pytest.mark.parametrize(
    ("path", "format"), [(REVIEWS, "jsonl"), (REVIEWS, "csv"), (TREEBANK, "conllu"), (TREEBANK, "tagged")]
)
def test_writing_equals_convert(path, format, tmp_path):
    expected = run_nlpcli(f"convert --to {format}", path).stdout
    write_records(read_records(path), tmp_path / f"a.{format}.gz")
    write_records(list(read_records(path)), tmp_path / "b", format=format)
    assert gzip.decompress((tmp_path / f"a.{format}.gz").read_bytes()) == expected
    assert (tmp_path / "b").read_bytes() == expected


def test_writing_a_stream_preserves_its_bytes_and_consumes_it(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"x":1.10}\n{"x":2.0}\n')
    stream = read_records(tmp_path / "a.jsonl")
    write_records(stream, tmp_path / "a.jsonl")
    assert (tmp_path / "a.jsonl").read_text() == '{"x":1.10}\n{"x":2.0}\n'
    assert list(stream) == []
    stream = read_records(tmp_path / "a.jsonl")
    next(stream)
    write_records(stream, tmp_path / "b.jsonl")
    assert (tmp_path / "b.jsonl").read_text() == '{"x":2.0}\n'


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "a.jsonl").write_text("old")
    with pytest.raises(DataError, match="<data>:2"):
        write_records([{"text": "a"}, 5], tmp_path / "a.jsonl")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.jsonl": "old"}


def test_splitting_equals_the_command(tmp_path):
    expected = run_nlpcli("split --dev 0.1 --seed 3", REVIEWS).records
    assert list(split_records(REVIEWS, dev=0.1, seed=3)) == expected
    assert list(split_records(read_records(REVIEWS), dev=0.1, seed=3)) == expected
    files = split_records(REVIEWS, dev=0.1, seed=3, output_dir=tmp_path, to="tsv")
    for file, name in zip(files, ["train", "dev", "test"], strict=True):
        texts = [record["text"] for record in expected if record["part"] == name]
        assert file == {"file": str(tmp_path / f"{name}.tsv"), "n": len(texts)}
        assert [record["text"] for record in read_records(file["file"])] == texts


@pytest.mark.filterwarnings("error")
def test_a_stream_feeds_another_in_a_program_with_threads(eager_workers):
    stop = threading.Event()
    threading.Thread(target=stop.wait, daemon=True).start()
    records = list(create_stream(create_stream(TEXTS), lambda batch: batch.drop_fields("text")))
    stop.set()
    assert records == [{"id": index + 1, "length": len(text)} for index, text in enumerate(TEXTS)]


def test_closing_or_dropping_a_stream_stops_only_its_own_workers(eager_workers):
    children = set(multiprocessing.active_children())
    closed, dropped, running = (create_stream(TEXTS) for _ in range(3))
    assert next(closed) == next(dropped) == next(running)
    assert len(set(multiprocessing.active_children()) - children) == 6
    closed.close()
    del dropped
    wait_until(lambda: len(set(multiprocessing.active_children()) - children) == 2)
    assert (len(list(closed)), len(list(running))) == (0, len(TEXTS) - 1)


def test_a_daemonic_process_works_without_workers(eager_workers, monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    assert len(list(create_stream(TEXTS))) == len(TEXTS)


def test_a_warning_is_issued_once_for_a_stream(eager_workers):
    def warn_for_batch(batch):
        warn("in every batch")
        return batch

    with warnings.catch_warnings(record=True, action="always") as issued:
        list(create_stream(TEXTS, warn_for_batch))
    assert [str(warning.message) for warning in issued] == ["in every batch"]
