"""A real dask scheduler with its workers, on loopback."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

from tests.running import build_environment

COMMON_OPTIONS = ["--host", "127.0.0.1", "--no-dashboard"]


class Cluster:
    def __init__(self, directory):
        self.directory = directory
        self.workers = []
        self.scheduler = self._start_program(
            "dask_scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0"
        )
        wait_until(self._has_address)

    def _start_program(self, program, *options):
        """The working directory differs from the tests', so that a relative path would not resolve."""
        command = [sys.executable, "-m", f"distributed.cli.{program}", *COMMON_OPTIONS, *options]
        with (self.directory / "log").open("ab") as log:
            return subprocess.Popen(
                [*command, "--scheduler-file", "scheduler.json"],
                cwd=self.directory,
                env=build_environment(OPENBLAS_NUM_THREADS="1"),
                stdout=log,
                stderr=log,
            )

    def _has_address(self):
        try:
            self.address = json.loads((self.directory / "scheduler.json").read_text())["address"]
        except OSError, ValueError:
            return False
        return True

    def add_worker(self):
        options = ["--no-nanny", "--nthreads", "1", "--dashboard-address", "127.0.0.1:0"]
        self.workers.append(self._start_program("dask_worker", *options, "--local-directory", "."))
        return self.workers[-1]

    def create_client(self):
        import distributed

        return distributed.Client(self.address, set_as_default=False)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def start_cluster(directory, workers):
    cluster = Cluster(directory)
    try:
        for _ in range(workers):
            cluster.add_worker()
        if workers:
            with cluster.create_client() as client:
                client.wait_for_workers(workers, timeout=120)
        yield cluster
    finally:
        for process in (*cluster.workers, cluster.scheduler):
            process.kill()
            process.wait()
