"""Batches whose records differ in shape."""

from hypothesis import given
from hypothesis import strategies as st

from nlpcli.errors import collect_warnings, warn
from nlpcli.records import Batch, MixedBatch, Sink, Source
from nlpcli.records.shapes import apply_filter, map_uniform
from tests.running import encode_jsonl

shapes = st.fixed_dictionaries(
    {"copies": st.integers(0, 2)},
    optional={"tokens": st.just(["a"]), "prep": st.sampled_from(["penn", "char"])},
)


def repeat_records(batch):
    warn("called", len(batch))
    counts = batch.get_column("copies", int)
    repeated = batch.select_rows(index for index, count in enumerate(counts) for _ in range(count))
    return repeated.set_fields(
        {"shape": [[repeated.has_field("tokens"), batch.get_uniform_value("prep")]] * len(repeated)}
    )


@given(st.lists(shapes, min_size=1, max_size=12), st.booleans())
def test_a_filter_gives_the_same_output_as_record_by_record(records, sequential):
    records = [{"id": index, **record} for index, record in enumerate(records)]
    with collect_warnings():
        expected = [row for record in records for row in repeat_records(Batch([record])).rows]
    with collect_warnings() as warnings:
        assert apply_filter(repeat_records, Batch(records), sequential).rows == expected
    assert warnings == {"called": len(records)}


@given(st.lists(shapes, min_size=1, max_size=12))
def test_a_filter_that_builds_new_records_keeps_the_order(records):
    def rebuild_records(batch):
        if len(set(map(len, batch.rows))) > 1:
            raise MixedBatch("any")
        return Batch.of({"id": row["id"]} for row in batch.rows for _ in range(row["copies"]))

    records = [{"id": index, **record} for index, record in enumerate(records)]
    output = apply_filter(rebuild_records, Batch(records))
    assert output.rows == [{"id": record["id"]} for record in records for _ in range(record["copies"])]


@given(st.lists(shapes, min_size=1, max_size=12))
def test_a_trainer_receives_the_records_in_order(records):
    parts = map_uniform(
        lambda batch: (batch.has_field("tokens"), batch.get_uniform_value("prep"), batch.rows), Batch(records)
    )
    assert [row for _, (_, _, rows) in parts for row in rows] == records


def test_alternating_shapes_take_one_call_for_each_shape(tmp_path):
    records = [{"id": index} | ({"tokens": []} if index % 2 else {}) for index in range(1000)]
    (tmp_path / "in.jsonl").write_bytes(encode_jsonl(records))
    batch_sizes = []

    def record_size(batch):
        batch_sizes.append(len(batch))
        batch.has_field("tokens")
        return batch

    Sink(str(tmp_path / "out.jsonl")).filter(Source([str(tmp_path / "in.jsonl")]), record_size)
    assert batch_sizes == [1000, 500, 500]
    assert list(Source([str(tmp_path / "out.jsonl")]).records()) == records
