"""A signal, a dead worker or a full disk terminates a command at once, and leaves no process or file."""

import os
import select
import shlex
import signal
from random import Random

import pytest

from tests.robustness.processes import (
    TIMEOUT_SECONDS,
    list_group_processes,
    needs_linux,
    run_process,
    start_process,
    wait_for_process,
    wait_until,
)
from tests.running import SAMPLES, encode_jsonl, run_shell
from tests.test_contract import CASES

pytestmark = needs_linux

# Each would take minutes, or never end. In the first group, one call of a kernel is that long.
SLOW_COMMANDS = [
    "parse --grammar {ambiguous} --max-length 9000 {sentence}",
    "ngram-generate -m {endless} --max-tokens 2000000000",
    "embed-train --dim 10000 --window 1000 --negative 1000 --min-count 1 -j 2 {text}",
    "embed-train --algorithm glove --epochs 1000000 -j 2 {text}",
    "topics-train --topics 4096 --iterations 1000000 -j 2 {text}",
    "topics-train --topics 4096 --algorithm plsa -j 1 {text}",
    "linear-train -j 2 {classes}",
    "align-train --iterations 10000 -j 2 {pairs}",
    "tag-train --iterations 1000000 {samples}/tagged.conllu",
    "ngram-train --smoothing pitman-yor --iterations 1000000000 {text}",
]
WORKER_COMMANDS = [
    "parse -j 2 {prose}",
    "parse-train --rounds 7 --grammars 64 -j 2 {samples}/trees.mrg",
    "nb-train -j 2 {many_files}",
]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    random = Random(0)
    lines = [" ".join(f"w{random.randrange(500)}" for _ in range(50)) for _ in range(4000)]
    contents = {
        "ambiguous": b"S -> S S [0.5] | 'a' [0.5]\n",
        "sentence": encode_jsonl([{"tokens": ["a"] * 6000}]),
        "endless": b"\\data\\\nngram 1=3\n\\1-grams:\n-99\t<s>\n-99\t</s>\n0\ta\n\\end\\\n",
        "text": "\n".join(lines).encode(),
        "classes": encode_jsonl({"text": line, "label": number // 2} for number, line in enumerate(lines)),
        "pairs": encode_jsonl({"source": line, "target": line} for line in lines),
        "prose": (SAMPLES / "prose.txt").read_bytes() * 1000,
    }
    directory = tmp_path_factory.mktemp("inputs")
    for name, data in contents.items():
        (directory / name).write_bytes(data)
    paths = {name: shlex.quote(str(directory / name)) for name in contents}
    return paths | {"samples": shlex.quote(str(SAMPLES)), "many_files": f"{paths['classes']} " * 1000}


@pytest.fixture
def directory(tmp_path):
    """A directory with an old output, which must be its only file afterwards."""
    (tmp_path / "out").write_text("intact")
    yield tmp_path
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "intact"}


def wait_until_busy(process, processes=1):
    def is_busy():
        assert process.poll() is None, wait_for_process(process).err
        seconds = list_group_processes(process)
        return len(seconds) >= processes and sum(seconds.values()) > 0.8

    wait_until(is_busy)


def assert_exit(process, code, message):
    result = wait_for_process(process)
    assert result.code == code
    assert message in result.err.splitlines()[-1]
    assert all(": warning: " in line for line in result.err.splitlines()[:-1])
    wait_until(lambda: not list_group_processes(process))


@pytest.mark.parametrize("command", SLOW_COMMANDS)
def test_ctrl_c_does_not_wait_for_a_kernel(command, inputs, directory):
    with start_process(command.format_map(inputs) + " -o out", directory) as process:
        wait_until_busy(process)
        os.killpg(process.pid, signal.SIGINT)
        assert_exit(process, 130, "interrupted")


@pytest.mark.parametrize("command", WORKER_COMMANDS)
@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)], ids=["ctrl-c", "kill"]
)
def test_a_signal_ends_the_workers(command, send, number, inputs, directory):
    with start_process(command.format_map(inputs) + " -o out", directory) as process:
        wait_until_busy(process, processes=3)
        send(process.pid, number)
        assert_exit(process, 128 + number, "interrupted")


@pytest.mark.parametrize("command", WORKER_COMMANDS)
def test_a_dead_worker_is_an_error(command, inputs, directory):
    with start_process(command.format_map(inputs) + " -o out", directory) as process:
        wait_until_busy(process, processes=3)
        os.kill(max(list_group_processes(process).keys() - {process.pid}), signal.SIGKILL)
        assert_exit(process, 1, "a worker died")


def test_a_large_result_bypasses_the_pool_pipe():
    script = """
import os
from multiprocessing.connection import Connection
from nlpcli.execution.workers import map_in_workers
send = Connection._send
Connection._send = lambda pipe, data: os._exit(9) if len(data) > 2**20 else send(pipe, data)
print(*map(len, map_in_workers(bytes, iter([2**25]), 2)))
"""
    assert run_shell("python -", stdin=script).out == f"{2**25}\n"


def test_workers_end_with_a_parent_that_is_killed(inputs, directory):
    with start_process(WORKER_COMMANDS[1].format_map(inputs), directory) as process:
        wait_until_busy(process, processes=3)
        process.kill()
        assert wait_for_process(process).code == -signal.SIGKILL
        wait_until(lambda: not list_group_processes(process))


def test_further_signals_do_not_interrupt_cleanup(inputs, directory):
    with start_process(WORKER_COMMANDS[0].format_map(inputs) + " -o out", directory) as process:
        wait_until_busy(process, processes=3)
        for number in [signal.SIGHUP, signal.SIGINT, signal.SIGTERM] * 1000:
            os.killpg(process.pid, number)
        result = wait_for_process(process)
        assert result.code
        assert "Traceback" not in result.err
        wait_until(lambda: not list_group_processes(process))


def test_a_signal_during_a_finalizer_is_not_lost():
    script = """
import os, signal, time
from nlpcli.cli.signals import SignalHandler, SignalInterrupt
class SignalOnDelete:
    def __del__(self):
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(60)
listener = SignalHandler()
listener.install_handlers()
try:
    SignalOnDelete()
    time.sleep(60)
except SignalInterrupt:
    listener.restore_handlers()
    print(listener.exit_code)
"""
    assert run_shell("python -", stdin=script).out == "143\n"


def test_a_signal_ends_a_command_whose_reader_has_stalled(inputs, directory):
    with start_process("convert -j 1 {prose}".format_map(inputs), directory) as process:
        assert select.select([process.stdout], [], [], TIMEOUT_SECONDS)[0]
        process.terminate()
        assert process.wait(TIMEOUT_SECONDS) == 143


def test_an_interruption_propagates_through_a_pipeline(inputs, directory):
    with start_process(SLOW_COMMANDS[0].format_map(inputs), directory) as process:
        wait_until_busy(process)
        process.terminate()
        assert wait_for_process(process).record == {"nlpcli_error": "nlpcli parse: interrupted"}


TRAINERS = [
    pytest.param(case, id=case.command, marks=[pytest.mark.reference] * case.needs_torch)
    for case in CASES
    if case.role == "trainer"
]


@pytest.mark.parametrize("case", TRAINERS)
def test_a_trainer_on_a_full_disk_leaves_no_model(case, directory, tmp_path_factory):
    records = tmp_path_factory.mktemp("full") / "records"
    records.write_bytes(encode_jsonl(case.records))
    result = run_process(f"{case.command} -j 1 -o out {shlex.quote(str(records))}", directory, file_bytes=400)
    assert result.code == 1
    assert "file too large" in result.err.splitlines()[-1].lower()


@pytest.mark.parametrize(
    ("command", "location"),
    [
        ("tokenize -j 2 -o out", "out"),
        ("tokenize -o out.gz", "out.gz"),
        ("tokenize -o out.zst", "out.zst"),
        ("ngram-train --smoothing mle -o out.jsonl", "out.jsonl"),
        ("tokenize --to csv -o out", "set TMPDIR"),
        ("split -o out", "set TMPDIR"),
        ("split --output-dir .", "set TMPDIR"),
        ("tfidf -o out", "set TMPDIR"),
        ("embed-train -o out", "set TMPDIR"),
    ],
)
def test_a_full_disk_error_names_the_location(command, location, inputs, directory):
    with start_process(f"{command} {inputs['text']}", directory, file_bytes=50_000) as process:
        assert_exit(process, 1, location)


@pytest.mark.parametrize("command", ["tokenize -j 2", "tfidf-train", "tfidf-train -o /dev/stdout"])
def test_a_full_stdout_is_an_error(command, inputs, directory):
    with (
        open("/dev/full", "wb") as full,
        start_process(f"{command} {inputs['text']}", directory, stdout=full) as process,
    ):
        assert_exit(process, 1, "no space left on device")


def test_a_full_stderr_does_not_hide_a_failure(directory):
    with open("/dev/full", "wb") as full:
        result = run_process("tokenize missing", directory, stderr=full)
    assert (result.code, list(result.record)) == (1, ["nlpcli_error"])
