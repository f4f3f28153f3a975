"""Threads for kernels that release the GIL."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
lazy from concurrent.futures import ThreadPoolExecutor

_THREAD_NAME_PREFIX = "nlpcli-kernel"


@contextmanager
def create_thread_pool(thread_count: int) -> Iterator[ThreadPoolExecutor]:
    """Yield a pool of `thread_count` threads.

    A kernel cannot be interrupted, so after a signal the pool is not joined.
    """
    pool = ThreadPoolExecutor(thread_count, _THREAD_NAME_PREFIX)
    is_interrupted = False
    try:
        yield pool
    except BaseException as error:
        is_interrupted = not isinstance(error, Exception | GeneratorExit)
        raise
    finally:
        pool.shutdown(wait=not is_interrupted, cancel_futures=True)


def has_running_threads() -> bool:
    """Return whether a thread of any such pool is alive."""
    return any(thread.name.startswith(_THREAD_NAME_PREFIX) for thread in threading.enumerate())
