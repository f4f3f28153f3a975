"""Runs nlpcli as a user does: in a process of its own."""

import atexit
import json
import os
import shlex
import subprocess
import sys
import threading
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import pytest

from tests.fork_server import ForkServer
from tests.one_record_batches import FORK_MARKER

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_data"
MODELS = ROOT / "tests" / "fixtures" / "models"
NLPCLI = str(Path(sys.executable).with_name("nlpcli"))
ONE_RECORD_BATCHES = str(ROOT / "tests" / "one_record_batches.py")
TIMEOUT_SECONDS = 300


def build_environment(**changes):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return {**os.environ, "PATH": path, **changes}


_INITIAL_ENVIRONMENT = build_environment()


@dataclass
class Result:
    code: int
    stdout: bytes
    err: str
    worker_count: int = 0
    """The number of processes that the command forked. Only `run_with_workers` counts them."""

    @property
    def out(self):
        return self.stdout.decode()

    @property
    def records(self):
        return [json.loads(line) for line in self.stdout.split(b"\n") if line]

    @property
    def record(self):
        [record] = self.records
        return record


def encode_jsonl(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


@cache
def _start_fork_server(thread_id):
    server = ForkServer(_INITIAL_ENVIRONMENT)
    atexit.register(server.close)
    return server


def _run_process(arguments, stdin, code, cwd, env, fork=False):
    data = (
        stdin.encode()
        if isinstance(stdin, str)
        else stdin
        if isinstance(stdin, bytes)
        else encode_jsonl(stdin)
    )
    variables = build_environment(**env or {})
    if fork:
        server = _start_fork_server(threading.get_ident())
        process = server.run_script(arguments, data, cwd, variables, TIMEOUT_SECONDS)
    else:
        process = subprocess.run(
            arguments, input=data, capture_output=True, cwd=cwd, env=variables, timeout=TIMEOUT_SECONDS
        )
    result = Result(process.returncode, process.stdout, process.stderr.decode())
    assert "Traceback" not in result.err, result.err
    assert code is None or result.code == code, f"exit {result.code}: {result.err}"
    return result


def run_nlpcli(command, *extra_arguments, stdin=b"", code=0, cwd=None, env=None):
    """`run_nlpcli("nb-train -o", path, stdin=[{...}])`. `stdin` is text, bytes or records; `code` is checked.

    The process comes from a fork server, unless `env` is set: a variable may affect interpreter start-up.
    """
    return _run_process(
        [NLPCLI, *shlex.split(command), *map(str, extra_arguments)], stdin, code, cwd, env, fork=not env
    )


def run_with_workers(command, *extra_arguments, stdin=b"", code=0, cwd=None):
    """Like `run_nlpcli`, with a batch for each line and workers from the first batch on."""
    arguments = [ONE_RECORD_BATCHES, *shlex.split(command), *map(str, extra_arguments)]
    result = _run_process(arguments, stdin, code, cwd, None, fork=True)
    return replace(
        result, err=result.err.replace(FORK_MARKER, ""), worker_count=result.err.count(FORK_MARKER)
    )


def run_shell(script, stdin=b"", code=0, cwd=None, env=None):
    return _run_process(["sh", "-c", script], stdin, code, cwd, env)


def get_corpus_path(name):
    """Return the path of the corpus `name` under NLPCLI_DATA, or skip the test if it is missing."""
    path = Path(os.environ.get("NLPCLI_DATA", "/nonexistent")) / name
    if not path.exists():
        pytest.skip("needs the corpora in NLPCLI_DATA")
    return path
