"""Parquet in and out. pyarrow reads the results, as the independent answer."""

import datetime
import gzip
import math
import os
import pty
import subprocess
import sys
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nlpcli
from nlpcli.errors import DataError, NlpcliError, UsageError
from nlpcli.records import Source
from nlpcli.records.formats import extras, parquet_writer
from tests.running import NLPCLI, run_nlpcli, run_with_workers

TIME = datetime.datetime(2024, 2, 29, 23, 59, 58, 123000)
NESTED = pa.struct([("at", pa.timestamp("ms", "UTC")), ("sizes", pa.list_(pa.int8())), ("key", pa.binary())])
COLUMNS = {
    "text": pa.array(["One film.", "Two films.", ""], pa.large_string()),
    "int32": pa.array([1, None, -(2**31)], pa.int32()),
    "uint64": pa.array([0, None, 2**64 - 1], pa.uint64()),
    "float16": pa.array([0.5, None, 1.5], pa.float16()),
    "float32": pa.array([0.1, None, -math.inf], pa.float32()),
    "nanoseconds": pa.array([1_700_000_000_123_456_789, None, -1], pa.timestamp("ns")),
    "zoned": pa.array([TIME, None, datetime.datetime(1850, 1, 1)], pa.timestamp("us", "Europe/Amsterdam")),
    "date": pa.array([TIME.date(), None, datetime.date(1, 1, 1)]),
    "time": pa.array([TIME.time(), None, datetime.time()]),
    "duration": pa.array([1500, None, -3], pa.duration("ms")),
    "price": pa.array([Decimal("12.30"), None, Decimal("-" + "9" * 36 + ".01")], pa.decimal128(38, 2)),
    "tiny": pa.array([Decimal("1e-12"), None, Decimal(0)], pa.decimal128(20, 12)),
    "binary": pa.array([b"\xff\0", None, b""]),
    "digest": pa.array([b"ab", None, b"\xfe\xff"], pa.binary(2)),
    "uuid": pa.array([uuid.UUID(int=5).bytes, None, bytes(16)], pa.uuid()),
    "category": pa.array(["a", None, "a"]).dictionary_encode(),
    "nested": pa.array(
        [[{"at": TIME, "sizes": [1, None], "key": b"\x80"}, None], None, []], pa.list_(NESTED)
    ),
    "embedding": pa.array([[0.1, 2], [3, 4], [5, 6]], pa.list_(pa.float32(), 2)),
    "dates": pa.array([[TIME.date()], None, []], pa.large_list(pa.date32())),
    "counts": pa.array([[("a", 1)], None, [("b", 1), ("b", 2)]], pa.map_(pa.string(), pa.int16())),
    "by_index": pa.array([[(1, TIME)], None, []], pa.map_(pa.int32(), pa.timestamp("ms"))),
    "json": pa.array(['{"a": [1, 2]}', None, "1.10"], pa.json_()),
    "empty": pa.array([None] * 3, pa.int16()),
}


@pytest.fixture
def typed_path(tmp_path):
    pq.write_table(pa.table(COLUMNS), path := tmp_path / "typed.parquet", row_group_size=2)
    return path


def assert_columns_kept(output_path, input_path):
    output, expected = pq.read_table(output_path), pq.read_table(input_path)
    assert output.column_names[: len(COLUMNS)] == list(COLUMNS)
    for name in COLUMNS:
        assert output[name].type == expected[name].type, name
        # Equal dictionary arrays may have different dictionaries.
        value_type = pa.string() if name == "category" else expected[name].type
        assert output[name].cast(value_type).equals(expected[name].cast(value_type)), name


def test_a_filter_keeps_every_type(typed_path, tmp_path):
    nlpcli.write_records(nlpcli.tokenize_texts(typed_path), output_path := tmp_path / "out.parquet")
    assert_columns_kept(output_path, typed_path)
    assert pq.read_table(output_path)["tokens"].to_pylist() == [
        ["One", "film", "."],
        ["Two", "films", "."],
        [],
    ]


def test_types_are_kept_through_pipes_and_workers(typed_path, tmp_path):
    result = run_with_workers("tokenize -j 2 --to parquet", stdin=gzip.compress(typed_path.read_bytes()))
    assert_columns_kept(pa.BufferReader(result.stdout), typed_path)


def test_values_have_their_documented_json_form(typed_path):
    first, second, third = nlpcli.read_records(typed_path)
    assert first["nanoseconds"] == "2023-11-14T22:13:20.123456789"
    assert first["zoned"] == "2024-02-29T23:59:58.123000Z"
    assert (first["date"], first["price"], first["binary"]) == ("2024-02-29", "12.30", "/wA=")
    assert (first["counts"], first["json"]) == ({"a": 1}, {"a": [1, 2]})
    assert first["uuid"] == "00000000-0000-0000-0000-000000000005"
    assert (second["int32"], third["float32"]) == (None, "-Infinity")


def test_a_replaced_column_gets_a_type_that_holds_its_values(tmp_path):
    pq.write_table(
        pa.table({"text": [b"a b"], "tokens": pa.array([7], pa.int8())}), path := tmp_path / "a.pq"
    )
    with pytest.warns(UserWarning, match="original_tokens"):
        nlpcli.write_records(nlpcli.tokenize_texts(path), tmp_path / "b.parquet")
    output = pq.read_table(tmp_path / "b.parquet")
    assert output["tokens"].to_pylist() == [["a", "b"]]
    assert output["original_tokens"].type == pa.int8()


def test_late_and_irregular_fields_are_written(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet_writer, "_ROW_GROUP_BYTES", 1)
    records = [{"text": "x" * 2**19, "size": 1, "mixed": 1, "list": []} for _ in range(4)]
    records.append({"size": 2.5, "mixed": "a", "list": ["b"], "late": {"a": True}, "bow": {"b": 2}})
    nlpcli.write_records(records, path := tmp_path / "a.parquet")
    expected = [pa.string(), pa.float64(), pa.json_(), pa.list_(pa.string()), pa.struct({"a": pa.bool_()})]
    assert pq.read_schema(path).types == [*expected, pa.map_(pa.string(), pa.int64())]
    assert pq.ParquetFile(path).num_row_groups > 1
    assert list(nlpcli.read_records(path)) == records


SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "", "b.c"]), inner),
    max_leaves=6,
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.dictionaries(st.sampled_from(["text", "bow", "tokens", "é x", ""]), VALUES), max_size=4))
def test_records_round_trip(tmp_path_factory, records):
    nlpcli.write_records(records, path := tmp_path_factory.getbasetemp() / "round_trip.parquet")
    # A column has one kind of null, so beside an explicit one a missing field becomes null.
    nulls = {name: None for record in records for name, value in record.items() if value is None}
    assert list(nlpcli.read_records(path)) == [nulls | record for record in records]


def test_a_row_group_is_read_in_bounded_batches(tmp_path):
    pq.write_table(pa.table({"text": ["word " * 200] * 500}), path := tmp_path / "a.parquet")
    row_counts = list(Source([path], batch_bytes=20_000).map(len))
    assert sum(row_counts) == 500
    assert max(row_counts) <= 40


def test_bad_input_is_located(tmp_path):
    pq.write_table(pa.table({"text": [b"a", b"b", b"\xff", b"d"]}), path := tmp_path / "a.parquet")
    with pytest.raises(DataError, match=r'a\.parquet:3: "text" is not a valid string'):
        list(nlpcli.read_records(path))
    assert [record["text"] for record in run_nlpcli("convert --skip-bad", path).records] == ["a", "b", "d"]
    with pytest.raises(UsageError, match="`encoding` is for text formats"):
        list(nlpcli.read_records(path, encoding="latin-1"))
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(DataError, match=r"a\.parquet: not Parquet, or truncated or corrupt"):
        list(nlpcli.read_records(path))


@pytest.mark.parametrize("format", ["parquet", "xlsx"])
def test_an_upstream_failure_is_reported(format):
    result = run_nlpcli("convert --from", format, stdin='{"nlpcli_error": "no model"}\n', code=1)
    assert "an earlier command failed: no model" in result.err


@pytest.mark.parametrize("format", ["parquet", "xlsx"])
def test_a_terminal_gets_no_binary_output(format):
    controller, terminal = pty.openpty()
    command = [NLPCLI, "convert", "--to", format]
    result = subprocess.run(command, input=b"a\n", stdout=terminal, stderr=subprocess.PIPE)
    os.close(controller)
    os.close(terminal)
    assert result.returncode == 2
    assert b"the output is a terminal" in result.stderr


@pytest.mark.parametrize("format", ["parquet", "xlsx"])
def test_a_missing_extra_names_the_install_command(format, tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda module: None)
    (path := tmp_path / f"a.{format}").touch()
    for call in (lambda: nlpcli.write_records(["a"], path), lambda: list(nlpcli.read_records(path))):
        with pytest.raises(NlpcliError, match=rf'pip install "\.\[{format}\]"'):
            call()


def test_csv_output_imports_no_optional_library(tmp_path):
    script = (
        "import sys, nlpcli; nlpcli.write_records(['a'], 'a.csv'); list(nlpcli.read_records('a.csv')); "
        "assert not {'pyarrow', 'xlsxwriter', 'python_calamine'} & sys.modules.keys()"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0


def test_tokenize_reads_parquet_without_numpy(tmp_path):
    pq.write_table(pa.table({"text": ["a b"]}), path := tmp_path / "a.parquet")
    result = run_nlpcli("tokenize", path, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.record["tokens"] == ["a", "b"]
    assert "pyarrow.lib" in result.err
    assert "numpy._core" not in result.err


def test_an_output_directory_keeps_every_type(typed_path, tmp_path):
    run_nlpcli("tokenize --to parquet --output-dir", tmp_path / "out", typed_path)
    assert_columns_kept(tmp_path / "out" / "typed.parquet", typed_path)
