"""Maps a function over items in forked processes, and returns the results in order."""

import gc
import mmap
import multiprocessing
import os
import pickle
import signal
import threading
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import cycle
from typing import Any

from nlpcli.errors import NlpcliError
from nlpcli.execution.runner import map_with_prefetch
lazy from nlpcli.temporary_files import create_temporary_file


class _SharedMemoryBuffer:
    """Transfers an item to a worker and its result back, much faster than a pipe.

    A value that does not fit goes through a file. In the pool's pipe, a partial message from a dead worker
    would block the reader forever.
    """

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, 2**24)
        self._descriptor = _create_overflow_file()
        weakref.finalize(self, os.close, self._descriptor)

    def write_value(self, value: Any) -> bool:
        """Store `value`, and return whether it overflowed into the file."""
        self._memory.seek(0)
        try:
            pickle.dump(value, self._memory, pickle.HIGHEST_PROTOCOL)
        except ValueError:
            with open(self._descriptor, "wb", closefd=False) as file:
                file.seek(0)
                pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
            return True
        return False

    def read_value(self, overflowed: bool) -> Any:
        """Return the stored value. `overflowed` is the result of `write_value`."""
        if not overflowed:
            return pickle.loads(self._memory)
        with open(self._descriptor, "rb", closefd=False) as file:
            file.seek(0)
            value = pickle.load(file)
        os.ftruncate(self._descriptor, 0)
        return value


def _create_overflow_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("overflow")
    with create_temporary_file() as file:
        return os.dup(file.fileno())


_function: Callable[[Any], Any]
_buffers: list[_SharedMemoryBuffer]


def _initialize_worker(function: Callable[[Any], Any], buffers: list[_SharedMemoryBuffer]) -> None:
    # The function and its model are inherited through fork, and never pickled.
    global _function, _buffers
    _function, _buffers = function, buffers
    # The parent's garbage, such as an abandoned stream with its own pool, must not be finalized here.
    gc.freeze()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _run_task(buffer_index: int, overflowed: bool) -> bool:
    buffer = _buffers[buffer_index]
    return buffer.write_value(_function(buffer.read_value(overflowed)))


def map_in_workers[Item, Result](
    function: Callable[[Item], Result], items: Iterator[Item | None], jobs: int
) -> Generator[Result]:
    """Yield `function` of each of `items`, computed in `jobs` processes. A None item flushes the results."""
    if multiprocessing.current_process().daemon:
        # A daemonic process, such as a worker of multiprocessing.Pool, may not have children.
        yield from (function(item) for item in items if item is not None)
        return
    buffers = [_SharedMemoryBuffer() for _ in range(2 * jobs + 1)]
    buffer_indices = cycle(range(len(buffers)))
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(jobs, context, _initialize_worker, (function, buffers))
    pending: deque[tuple[int, Future[bool]]] = deque()

    def submit_item(item: Item) -> None:
        index = next(buffer_indices)
        pending.append((index, pool.submit(_run_task, index, buffers[index].write_value(item))))

    def is_due() -> bool:
        return len(pending) == len(buffers) or pending[0][1].done()

    def pop_result() -> Any:
        index, future = pending.popleft()
        return buffers[index].read_value(future.result())

    try:
        # The first task forks all the workers. A notebook or another pool has threads, but the workers
        # run only nlpcli's pure functions, which use no lock that those threads could hold.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            pool.submit(int)
        yield from map_with_prefetch(items, submit_item, pending, is_due, pop_result)
        pool.shutdown()
    except BrokenProcessPool:
        raise NlpcliError("a worker died, perhaps for lack of memory; lower `jobs`") from None
    finally:
        pool.kill_workers()
