"""`split --hash` and `--compress`."""

import gzip
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nlpcli
from nlpcli.errors import DataError, UsageError
from tests.running import run_nlpcli


def assign_parts(ids, **options):
    records = nlpcli.split_records([{"id": id} for id in ids], hash=True, jobs=1, **options)
    return {record["id"]: record.get("part") or record["fold"] for record in records}


def test_the_fold_is_the_leading_digit_of_the_sha256_of_seed_and_id():
    # printf 0:1 | sha256sum, and so on.
    assert assign_parts([1, "2", "doc"], folds=16) == {1: 0xE + 1, "2": 0x9 + 1, "doc": 0x9 + 1}


@settings(max_examples=25)
@given(st.lists(st.text("abc1", min_size=1), min_size=1), st.lists(st.integers()), st.integers(0, 9))
def test_added_and_reordered_records_move_no_others(ids, added_ids, seed):
    before = assign_parts(ids, dev=0.3, seed=seed)
    assert before.items() <= assign_parts([*added_ids, *reversed(ids)], dev=0.3, seed=seed).items()


def test_parts_have_their_fractions_and_depend_on_the_seed():
    parts = assign_parts(range(5000), test=0.2, dev=0.1)
    assert Counter(parts.values()) == pytest.approx({"train": 3500, "dev": 500, "test": 1000}, abs=100)
    assert parts != assign_parts(range(5000), test=0.2, dev=0.1, seed=1)


@pytest.mark.parametrize(
    ("options", "part_count"),
    [({}, 1), ({"no_group": True}, 2), ({"group_field": "author"}, 2), ({"id_field": "url"}, 1)],
)
def test_records_with_one_key_stay_together(options, part_count):
    records = [{"id": 1, "sentence": index, "author": index, "url": "a"} for index in range(40)]
    assert len({row["part"] for row in nlpcli.split_records(records, hash=True, **options)}) == part_count


def test_a_missing_id_is_located_and_unused_options_are_rejected():
    with pytest.raises(DataError, match=r":2: .*`id_field`"):
        list(nlpcli.split_records([{"id": 1}, {"text": "a"}], hash=True))
    for options in ({"id_field": "url"}, {"hash": True, "label_field": "class"}, {"compress": "gz"}):
        with pytest.raises(UsageError):
            nlpcli.split_records([{"id": 1}], **options)


def test_compressed_parts_hold_the_same_records_and_never_join_earlier_ones(tmp_path):
    records = [{"id": index} for index in range(20)]
    run_nlpcli("split --hash --output-dir plain", stdin=records, cwd=tmp_path)
    run_nlpcli("split --hash --output-dir gz --compress gz", stdin=records, cwd=tmp_path)
    for name in ("train.jsonl", "test.jsonl"):
        assert (
            gzip.decompress((tmp_path / "gz" / f"{name}.gz").read_bytes())
            == (tmp_path / "plain" / name).read_bytes()
        )
    assert (
        "remove test.jsonl.gz" in run_nlpcli("split --output-dir gz", stdin=records, cwd=tmp_path, code=2).err
    )
