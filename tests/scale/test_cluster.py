"""Commands on a real scheduler and workers give the same bytes as in one process."""

import gzip
import json
import subprocess

import pytest

from nlpcli.errors import NlpcliError
from nlpcli.records.input_splits import ByteRange
from nlpcli.records.source import InputFile
from nlpcli.store.files import load
from tests.cluster import start_cluster, wait_until
from tests.running import MODELS, ROOT, SAMPLES, build_environment, run_nlpcli, run_shell

PROSE = (SAMPLES / "prose.txt").read_text()


def run_locally_and_on_cluster(cluster, command_line, code=0, **options):
    local, distributed = (
        run_nlpcli(f"{command_line} {option}", code=code, **options)
        for option in ("-j 1", f"--cluster {cluster.address}")
    )
    assert (distributed.stdout, distributed.err) == (local.stdout, local.err)
    return distributed


def test_every_kind_of_input_keeps_its_order_names_and_line_numbers(cluster, tmp_path):
    long_text = "\ufeff" + (PROSE * 300).replace("\n", "\r\n") + "no line end"
    (tmp_path / "long.txt").write_text(long_text, newline="")
    (tmp_path / "compressed.txt.gz").write_bytes(gzip.compress(PROSE.encode()))
    (tmp_path / "table.csv").write_text('id;text\n1;"two\nlines"\n')
    (tmp_path / "stop.txt").write_text("the\n")
    (tmp_path / "directory" / "pos").mkdir(parents=True)
    for index in range(30):
        (tmp_path / "directory" / "pos" / f"{index}.txt").write_text(PROSE[index:] * 3)
    command_line = "tokenize --stopwords stop.txt long.txt compressed.txt.gz - table.csv directory long.txt"
    assert (
        run_locally_and_on_cluster(cluster, command_line, cwd=tmp_path, stdin="piped\n").records[-1]["id"]
        == long_text.count("\n") + 1
    )


@pytest.mark.parametrize(("option", "code"), [("", 1), ("--skip-bad", 0)])
def test_a_bad_record_in_a_later_split_has_its_line_number(cluster, tmp_path, option, code):
    valid_line = json.dumps({"text": "word " * 40}) + "\n"
    (tmp_path / "in.jsonl").write_text(valid_line * 9000 + "{oops\n" + valid_line * 3000)
    assert (
        "in.jsonl:9001: "
        in run_locally_and_on_cluster(cluster, f"tokenize {option} in.jsonl", code, cwd=tmp_path).err
    )


@pytest.mark.parametrize(
    ("command", "kind"),
    [("tag", "tagger"), ("parse", "parser"), ("classify", "linear"), ("embed", "vectors")],
)
def test_every_kind_of_stored_model_can_be_sent(cluster, command, kind):
    paths = [path for path in MODELS.glob("*.nlp") if load(str(path)).kind == kind]
    assert paths
    for path in paths:
        assert run_locally_and_on_cluster(
            cluster, f"{command} -m {path}", stdin="The cat saw the dog.\n"
        ).record


@pytest.mark.parametrize(
    "command", ["bow", "nb-train --label-field id", "ngram-train", "tokenize --sentences"]
)
def test_records_may_name_a_file_of_stop_words_by_a_relative_path(cluster, tmp_path, command):
    (tmp_path / "stop.txt").write_text(f"the\n{len(command)}\n")
    tokens = run_nlpcli(
        "tokenize --stopwords stop.txt", stdin="The cat sat.\nThe dog ran.\n", cwd=tmp_path
    ).stdout
    assert run_locally_and_on_cluster(cluster, command, stdin=tokens, cwd=tmp_path).records


def test_a_file_that_the_workers_do_not_share_is_named():
    with pytest.raises(NlpcliError, match=r"prose.txt: a worker cannot read the same file .*another size"):
        ByteRange(InputFile(str(SAMPLES / "prose.txt"), "prose.txt", None), 7, 0, 7).count_lines()


def count_jobs_per_worker(client):
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    return [sum(name.startswith("nlpcli") for name in names) for names in plugins.values()]


def test_killed_workers_lose_and_repeat_nothing(tmp_path):
    (tmp_path / "in.txt").write_text(PROSE * 4)
    expected = run_nlpcli("tag in.txt", cwd=tmp_path).stdout
    with start_cluster(tmp_path, workers=2) as cluster, cluster.create_client() as client:
        command = ["python", "-m", "tests.one_record_batches", "tag", "--cluster", cluster.address]
        process = subprocess.Popen(
            [*command, tmp_path / "in.txt"], cwd=ROOT, env=build_environment(), stdout=subprocess.PIPE
        )
        # Unread output blocks the command, with completed and running splits on the workers.
        output = process.stdout.read(10_000)
        assert count_jobs_per_worker(client) == [1, 1]
        for worker in cluster.workers:
            worker.kill()
        cluster.add_worker()
        output += process.stdout.read()
        assert process.wait() == 0
        assert output.replace(bytes(tmp_path) + b"/", b"") == expected
        wait_until(lambda: count_jobs_per_worker(client) == [0])


def test_a_cluster_without_workers_or_scheduler_is_an_error(tmp_path):
    short_timeout = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "2s"}
    with start_cluster(tmp_path, workers=0) as cluster:
        command_line = f"tokenize --cluster {cluster.address}"
        assert "has had no worker" in run_nlpcli(command_line, stdin="text", env=short_timeout, code=1).err
    error = run_nlpcli(command_line, stdin="text", env=short_timeout, code=1).err
    assert "cannot connect to a dask scheduler" in error
    assert error.count("\n") == 1


@pytest.mark.parametrize("address", ["127.0.0.1:port", "pigeon://127.0.0.1:1"])
def test_a_malformed_address_is_one_line(address):
    assert run_nlpcli("tokenize --cluster", address, stdin="text", code=1).err.count("\n") == 1


def test_jobs_are_rejected_with_a_cluster():
    assert (
        "--jobs counts processes on this machine"
        in run_shell("nlpcli tag -j 2 --cluster 127.0.0.1:1", code=2).err
    )
