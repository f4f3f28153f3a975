"""`dedup`, compared with an exhaustive search."""

import re
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nlpcli import deduplicate_records
from nlpcli.corpus.dedup_search import DuplicateFinder, compute_digests, compute_sketches
from nlpcli.numeric.budget import MemoryBudget
from nlpcli.numeric.disk_array import DiskArray
from tests.running import encode_jsonl, run_nlpcli


def get_marks(texts, **options):
    return [record["duplicate_of"] for record in deduplicate_records(texts, mark=True, jobs=1, **options)]


def find_expected_marks(texts, threshold):
    kept, marks = {}, []
    for position, text in enumerate(texts, 1):
        words = re.findall(r"\w+", text.lower())
        shingles = {tuple(words[start : start + 5]) for start in range(max(len(words) - 4, 1))}
        matches = (
            key for key, other in kept.items() if len(shingles & other) / len(shingles | other) >= threshold
        )
        marks.append(next(matches, None))
        if marks[-1] is None:
            kept[position] = shingles
    return marks


def generate_words(generator, count):
    return [f"w{generator.randrange(5000)}" for _ in range(count)]


@given(st.lists(st.text("aA é", max_size=2), max_size=30))
@settings(max_examples=30, derandomize=True, deadline=None)
def test_exact_duplicates_name_the_first_equal_text(texts):
    firsts = [texts.index(text) for text in texts]
    assert get_marks(texts) == [first + 1 if first < index else None for index, first in enumerate(firsts)]
    assert [record["text"] for record in deduplicate_records(texts)] == list(dict.fromkeys(texts))


@pytest.mark.parametrize("threshold", [0.5, 0.8, 1.0])
def test_near_duplicates_equal_an_exhaustive_search(threshold):
    generator = Random(0)
    texts = []
    for _ in range(60):
        words = generate_words(generator, 100)
        texts.append(" ".join(words))
        for index in generator.sample(range(100), generator.randrange(10)):
            words[index] = "edited"
        texts.append(", ".join(words).upper())
    generator.shuffle(texts)
    expected = find_expected_marks(texts, threshold)
    assert 0 < sum(mark is not None for mark in expected) < 60
    assert get_marks(texts, near=True, threshold=threshold) == expected


def test_a_text_is_removed_only_for_its_similarity_to_a_kept_text():
    words = generate_words(Random(1), 130)
    first, second, third = (" ".join(words[start : start + 104]) for start in (0, 8, 16))
    assert get_marks([first, second, third, second], near=True) == [None, 1, None, 1]


def test_short_texts_need_the_same_words_and_texts_without_words_must_be_identical():
    texts = [
        "Thank you!",
        "thank  you",
        "you thank",
        "Thank",
        "?",
        "!",
        "?",
        "",
        "👍",
        "👎",
        "Café",
        "cafe\u0301",
    ]
    assert get_marks(texts, near=True) == [None, 1, None, None, None, None, 5, None, None, None, None, 11]


def test_a_script_without_spaces_is_compared_by_character():
    characters = [chr(0x4E00 + index) for index in range(200)]
    texts = [
        "".join(characters),
        "".join([*characters[:90], "鱼", *characters[91:]]),
        "".join(characters[::-1]),
    ]
    assert get_marks(texts, near=True) == [None, 1, None]


def test_a_small_budget_changes_nothing_and_comparisons_are_linear(monkeypatch):
    generator = Random(2)
    bodies = [" ".join(generate_words(generator, 40)) for _ in range(3)]
    texts = [f"{bodies[index % 3]} {index % 1500}" for index in range(3000)]
    finder = DuplicateFinder(MemoryBudget(100_000))
    finder.add_texts(compute_digests(texts), compute_sketches(texts, 6))
    reads, read_slices = [], DiskArray.read_slices

    def count_shingle_reads(array, slices):
        reads.append(array.dtype == np.uint64)
        return read_slices(array, slices)

    monkeypatch.setattr(DiskArray, "read_slices", count_shingle_reads)
    assert finder.find_originals(0.8, 0).tolist() == [index % 3 for index in range(3000)]
    assert sum(reads) <= 2 * 1500


def test_digests_that_share_a_bucket_are_distinguished_across_windows():
    finder = DuplicateFinder(MemoryBudget(100_000))
    finder.add_texts(np.array([[-7, index % 5] for index in range(4000)]), None)
    assert finder.find_originals(1, 0).tolist() == [index % 5 for index in range(4000)]


def test_against_removes_the_texts_of_other_files(tmp_path):
    (tmp_path / "test.txt").write_text("one\nTwo!\n")
    (tmp_path / "dev.jsonl").write_bytes(encode_jsonl([{"_id": "d", "text": "three"}]))
    command, stdin = "dedup --near --against test.txt --against dev.jsonl", "two\nfour\nthree\nfour\n"
    assert run_nlpcli(command, "--to", "text", stdin=stdin, cwd=tmp_path).stdout == b"four\n"
    records = run_nlpcli(command, "--mark", stdin=stdin, cwd=tmp_path).records
    assert [(r["duplicate_of"], r.get("duplicate_file"), r["duplicate_against"]) for r in records] == [
        (2, "test.txt", True),
        (None, None, False),
        ("d", None, True),
        (2, None, False),
    ]


def test_other_values_pass_through_verbatim():
    line = b'{"body":"a","price":1.10,"deep":{"a":[1e3,"\\u00e9"]}}\n'
    assert run_nlpcli("dedup --field body", stdin=line + b'{"body":"\\u0061"}\n').stdout == line


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("--threshold 0.9", 2, "--near"),
        ("--id-field key", 2, "--mark"),
        ("--mark --to text", 2, "--mark"),
        ("--against -", 2, "stdin cannot hold both"),
        ("--against bad.jsonl -o bad.jsonl", 2, "would overwrite"),
        ("--against bad.jsonl", 1, 'bad.jsonl:2: no "text"'),
    ],
)
def test_bad_usage_and_input_are_reported(options, code, message, tmp_path):
    (tmp_path / "bad.jsonl").write_bytes(encode_jsonl([{"text": "a"}, {"body": "b"}]))
    assert message in run_nlpcli(f"dedup {options}", stdin="a\n", code=code, cwd=tmp_path).err


def test_a_mark_names_the_line_of_its_original_although_records_are_skipped():
    records = [{"text": text} for text in (None, "apple", "pear", "pear")]
    marked = run_nlpcli("dedup --mark --skip-bad", stdin=records).records
    assert [(record["id"], record["duplicate_of"]) for record in marked] == [(2, None), (3, None), (4, 3)]
