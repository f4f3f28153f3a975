"""Forks a process for each command from an interpreter that has the imports done, to save start-up time."""

import gc
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module

# nlpcli's other modules are imported in each child, so that a missing or circular import still fails.
PRELOADED_MODULES = (
    "numpy",
    "xopen",
    "concurrent.futures.process",
    "nlpcli.cli.main",
    "nlpcli.cli.options.common",
)


class ForkServer:
    """The client. It runs one command at a time, and the server exits when the client's socket closes."""

    def __init__(self, environment):
        self._socket, server_socket = socket.socketpair()
        with server_socket:
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__, str(server_socket.fileno())],
                pass_fds=[server_socket.fileno()],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
            )

    def close(self):
        self._socket.close()
        self._process.wait()

    def run_script(self, arguments, data, cwd, environment, timeout):
        """Run the Python script `arguments[0]` with `data` on stdin, as `subprocess.run` would."""
        stdin, stdout, stderr = os.pipe(), os.pipe(), os.pipe()
        child_descriptors = [stdin[0], stdout[1], stderr[1]]
        request = json.dumps([arguments, os.path.abspath(cwd or "."), environment]).encode()
        self._socket.settimeout(timeout)
        socket.send_fds(self._socket, [len(request).to_bytes(4)], child_descriptors)
        self._socket.sendall(request)
        for descriptor in child_descriptors:
            os.close(descriptor)
        pid = self._receive_integer()
        with ThreadPoolExecutor(3) as pool:
            pool.submit(_write_and_close, stdin[1], data)
            outputs = [pool.submit(_read_and_close, pipe[0]) for pipe in (stdout, stderr)]
            try:
                code = self._receive_integer()
            except BaseException:
                os.kill(pid, signal.SIGKILL)
                self._receive_integer()
                raise
        return subprocess.CompletedProcess(arguments, code, *(output.result() for output in outputs))

    def _receive_integer(self):
        data = self._socket.recv(4)
        assert len(data) == 4, "the fork server exited"
        return int.from_bytes(data, signed=True)


def _write_and_close(descriptor, data):
    with suppress(BrokenPipeError), open(descriptor, "wb") as pipe:
        pipe.write(data)


def _read_and_close(descriptor):
    with open(descriptor, "rb") as pipe:
        return pipe.read()


def serve_requests(connection):
    """Fork for each request. Only a child returns, with its request and its three standard descriptors."""
    while True:
        header, descriptors, _, _ = socket.recv_fds(connection, 4, 3)
        if not header:
            sys.exit()
        request = json.loads(connection.recv(int.from_bytes(header), socket.MSG_WAITALL))
        pid = os.fork()
        if not pid:
            return request, descriptors
        for descriptor in descriptors:
            os.close(descriptor)
        connection.sendall(pid.to_bytes(4))
        connection.sendall(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]).to_bytes(4, signed=True))


def main():
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nlpcli sets this before it imports numpy.
    for name in PRELOADED_MODULES:
        import_module(name)
    gc.freeze()
    with socket.socket(fileno=int(sys.argv[1])) as connection:
        (sys.argv, cwd, environment), descriptors = serve_requests(connection)
    for target, descriptor in enumerate(descriptors):
        os.dup2(descriptor, target)
        os.close(descriptor)
    # The inherited objects have cached that /dev/null is seekable.
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    sys.stdout = open(1, "w", closefd=False)  # noqa: SIM115
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
