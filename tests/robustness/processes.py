"""Runs nlpcli in a new session with resource limits, so that leftover processes and files can be detected."""

import os
import resource
import shlex
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.running import NLPCLI, Result, build_environment

TIMEOUT_SECONDS = 60
"""For operations that take about a second, on a machine that may be busy."""

needs_linux = pytest.mark.skipif(not os.path.exists("/proc/self/stat"), reason="needs Linux")


@contextmanager
def start_process(
    command, directory, *, megabytes=None, file_bytes=None, stdout=subprocess.PIPE, stderr=subprocess.PIPE
):
    """Start `command` in `directory`, which is also its TMPDIR."""

    def apply_limits():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        if megabytes:
            resource.setrlimit(resource.RLIMIT_AS, (megabytes * 2**20,) * 2)
        if file_bytes:
            resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes,) * 2)

    with subprocess.Popen(
        [NLPCLI, *shlex.split(command)],
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=stderr,
        cwd=directory,
        env=build_environment(TMPDIR=str(directory), OPENBLAS_NUM_THREADS="1"),
        preexec_fn=apply_limits,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None or list_group_processes(process):
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


def wait_for_process(process):
    out, err = process.communicate(timeout=TIMEOUT_SECONDS)
    return Result(process.returncode, out or b"", (err or b"").decode())


def run_process(command, directory, **limits):
    with start_process(command, directory, **limits) as process:
        return wait_for_process(process)


def list_group_processes(process):
    """Return the CPU seconds of each live process in the session of `process`, by process id."""
    cpu_seconds = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = path.read_text().rpartition(")")[2].split()
            if int(fields[3]) == process.pid and fields[0] != "Z":
                cpu_seconds[int(path.parent.name)] = (int(fields[11]) + int(fields[12])) / os.sysconf(
                    "SC_CLK_TCK"
                )
    return cpu_seconds


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "timed out waiting for the condition"
        time.sleep(0.02)
