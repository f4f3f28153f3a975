"""Spilling to disk does not change a result."""

import io
import os
import random
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.arguments import parse_memory_size
from nlpcli.errors import UsageError, collect_warnings
from nlpcli.lm.settings import SMOOTHINGS, Settings
from nlpcli.lm.training import train
from nlpcli.numeric import budget as budgets
from nlpcli.numeric.budget import MemoryBudget
from nlpcli.numeric.disk_array import DiskArray
from nlpcli.numeric.external_sort import SortedRuns
from nlpcli.numeric.strings import StringTable
from nlpcli.records import Source
from nlpcli.store import jsonl_format
from nlpcli.text.coded import Coded
from nlpcli.text.prep import TextOptions
from nlpcli.vectors import indexing
from tests.running import NLPCLI, build_environment, run_nlpcli, run_shell

SEQUENCES = st.lists(st.lists(st.sampled_from("abcdeé"), max_size=12), min_size=2, max_size=12)


def encode_model(model):
    stream = io.BytesIO()
    jsonl_format.write_model(model.serialize(True), stream)
    return stream.getvalue()


def create_disk_array(values, dtype=np.int32):
    array = DiskArray(dtype)
    array.append(np.array(values, dtype))
    return array


@given(
    SEQUENCES,
    st.integers(1, 5),
    st.sampled_from(SMOOTHINGS),
    st.sampled_from([{}, {"min_count": 3}, {"max_vocab": 2}]),
    st.booleans(),
    st.sampled_from([40, 900, 4000]),
)
def test_a_spilled_language_model_is_the_same(sequences, order, smoothing, cutoffs, prunes, available_bytes):
    batches = [Coded.of([sequence]) for sequence in [*sequences, ["a"] * 3]]
    prune = (0, 1) if prunes and order > 1 else (0,)
    settings = Settings(order, smoothing, prune=prune, iterations=2, **cutoffs)
    with collect_warnings():
        assert encode_model(train(batches, settings, MemoryBudget(available_bytes))) == encode_model(
            train(batches, settings)
        )


@given(SEQUENCES, st.sampled_from([40, 900, 10**6]))
def test_a_spilled_index_has_every_posting_in_order(tmp_path_factory, documents, available_bytes):
    documents = [["a"], *documents]
    path = tmp_path_factory.mktemp("index") / "documents.txt"
    path.write_text("".join(" ".join(tokens) + "\n" for tokens in documents))
    with collect_warnings():
        index = indexing.index_documents(
            Source([str(path)], keep_blank=True, batch_bytes=8),
            TextOptions(),
            (),
            MemoryBudget(available_bytes),
        )
    postings = list(zip(np.asarray(index.postings.values), np.asarray(index.counts), strict=True))
    assert postings == [
        (position, tokens.count(term))
        for term in index.terms
        for position, tokens in enumerate(documents)
        if term in tokens
    ]
    assert np.asarray(index.lengths).tolist() == list(map(len, documents))


@pytest.mark.parametrize("available_bytes", [2**15, 2**17, 2**30])
def test_runs_merge_into_one_order(available_bytes):
    generator = np.random.default_rng(available_bytes)
    runs, expected_keys = SortedRuns(np.int32), []
    for size in (3000, 1, 0, 700, 512, 5000):
        keys = np.unique(generator.integers(-4000, 4000, size))
        runs.add_run(keys, keys.astype(np.int32) * 2)
        expected_keys += keys.tolist()
    windows = list(runs.iterate_windows(MemoryBudget(available_bytes)))
    assert [key for keys, _, _ in windows for key in sorted(keys)] == sorted(expected_keys)
    assert all((values == 2 * keys).all() for keys, values, _ in windows)
    assert len(windows) > 1 or available_bytes == 2**30


@given(st.lists(st.integers(5, 44)), st.sampled_from([30, 600]))
def test_a_table_larger_than_memory_is_read_and_counted_into(indices, available_bytes):
    table, counts = create_disk_array(range(100, 140)), DiskArray(np.int32, 40)
    assert np.asarray(
        MemoryBudget(available_bytes).gather_values(table, create_disk_array(indices), 5)
    ).tolist() == [index + 95 for index in indices]
    MemoryBudget(available_bytes).accumulate_counts(counts, create_disk_array(indices), 5)
    assert np.asarray(counts).tolist() == [indices.count(index) for index in range(5, 45)]


@given(st.lists(st.text("a\0é\U0001f600\uffff", max_size=11), unique=True))
def test_strings_rank_in_code_point_order(strings):
    assert [strings[index] for index in StringTable.from_strings(strings).argsort()] == sorted(strings)


@pytest.fixture(scope="module")
def large_corpus(tmp_path_factory):
    """Two million tokens, which take over 200 MB as 5-grams."""
    generator = random.Random(0)
    tokens = [f"w{position}" for position in range(20_000)]
    path = tmp_path_factory.mktemp("large") / "text.txt"
    path.write_text("".join(" ".join(generator.choices(tokens, k=20)) + "\n" for _ in range(100_000)))
    return path


def measure_peak_megabytes(*arguments):
    """Through a small process in between: a child's peak starts at the size of its parent."""
    script = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return (
        int(
            subprocess.check_output(
                [sys.executable, "-c", script, NLPCLI, *arguments], env=build_environment()
            )
        )
        / 1024
    )


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in kilobytes only there")
@pytest.mark.parametrize("trainer", ["ngram-train --order 5", "index --ngrams 1"])
def test_the_process_stays_within_its_memory(trainer, large_corpus, tmp_path):
    bounded, unbounded = tmp_path / "bounded.nlp", tmp_path / "free.nlp"
    assert measure_peak_megabytes(*trainer.split(), large_corpus, "--memory", "90M", "-o", bounded) < 90
    run_nlpcli(trainer, large_corpus, "-o", unbounded)
    assert bounded.read_bytes() == unbounded.read_bytes()


def test_a_full_disk_names_the_directory_and_leaves_nothing(large_corpus, tmp_path):
    script = f"ulimit -f 2000; nlpcli ngram-train --memory 70M {large_corpus} -o model.nlp"
    result = run_shell(script, cwd=tmp_path, env={"TMPDIR": str(tmp_path)}, code=1)
    assert f"cannot write a temporary file in {tmp_path}" in result.err
    assert not os.listdir(tmp_path)


def test_a_vocabulary_that_cannot_fit_is_reported_once():
    budget = MemoryBudget(1000)
    with collect_warnings() as warnings:
        for size in (400, 1200, 1500):
            budget.reserve_vocabulary(size)
    assert list(warnings.values()) == [1]
    assert 0 < budget.available_bytes < 1000


def test_a_budget_below_the_minimum_is_reported():
    assert "--memory is below the minimum of 72M" in run_nlpcli("index --memory 1M", stdin="a b").err


def test_the_cgroup_limits_include_those_of_ancestors(tmp_path):
    (tmp_path / "cgroup").write_text("4:memory:/old\n1:cpu:/other\n0::/slurm/job\n")
    limits = {
        "slurm/job/memory.max": "max",
        "slurm/memory.max": "800",
        "memory/old/memory.limit_in_bytes": "900",
    }
    for name, limit in limits.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(limit + "\n")
    assert sorted(budgets.read_cgroup_limits(tmp_path / "cgroup", tmp_path)) == [800, 900]


@pytest.mark.parametrize(
    ("text", "size"),
    [("2G", 2**31), ("1.5 gb", 3 * 2**29), ("500MiB", 500 * 2**20), ("200000000", 2 * 10**8)],
)
def test_a_memory_size_is_parsed(text, size):
    assert parse_memory_size(text) == size


@pytest.mark.parametrize("text", ["", "500", "0G", "-1G", "lots", "2X", "nanG"])
def test_a_size_needs_its_unit(text):
    with pytest.raises(UsageError, match="such as 500M"):
        parse_memory_size(text)
