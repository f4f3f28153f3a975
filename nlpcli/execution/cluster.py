"""Maps a function over items on a dask.distributed cluster, and returns the results in order."""

import asyncio
import logging
import pickle
import sys
import threading
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import dask.config
import distributed
from dask.utils import parse_timedelta
from distributed.comm.core import CommClosedError

from nlpcli import __version__
from nlpcli.errors import NlpcliError, collect_warnings
from nlpcli.execution.allocator import tune_allocator
from nlpcli.execution.pickling import pickle_function
from nlpcli.execution.runner import Outcome, map_with_prefetch, pause_gc

_POLL_SECONDS = 1
# Models reuse their buffers between calls, and the function holds the GIL in any case.
_WORKER_LOCK = threading.Lock()


class _JobPlugin(distributed.WorkerPlugin):
    """Holds `function` and its model. The scheduler sends it once to each worker, including later ones."""

    def __init__(self, function: Callable[[Any], Outcome[Any]], initializer: Callable[[], None]) -> None:
        self.version = __version__
        self.pickles = pickle_function(initializer), pickle_function(function)

    @cached_property
    def function(self) -> Any:
        """The unpickled function."""
        if self.version != __version__:
            raise NlpcliError(f"a worker has nlpcli {__version__}, not {self.version}; install the same one")
        tune_allocator()
        pickle.loads(self.pickles[0])()
        function = pickle.loads(self.pickles[1])
        del self.pickles
        return function


class _CleanupPlugin(distributed.SchedulerPlugin):
    """Removes the job `job_name` from the workers when `client_id` disconnects, even by being killed."""

    def __init__(self, client_id: str, job_name: str) -> None:
        self._client_id = client_id
        self._job_name = job_name

    def remove_client(self, scheduler: distributed.Scheduler, client: str) -> None:
        """Unregister the job's plugins from `scheduler` if `client` owns them."""
        if client == self._client_id:
            scheduler.remove_plugin(self._job_name)
            if self._job_name in scheduler.worker_plugins:
                self._task = asyncio.ensure_future(scheduler.unregister_worker_plugin(None, self._job_name))


def _process_split(job_name: str, read_items: Callable[[], Iterable[Any]]) -> list[Outcome[Any]]:
    """Return the outcome of each item, up to the first error, and then that of reading the items."""
    outcomes: list[Outcome[Any]] = []
    read_outcome: Outcome[Any] = Outcome(0)
    with _WORKER_LOCK, pause_gc(), collect_warnings() as read_outcome.warnings:
        try:
            job = distributed.get_worker().plugins[job_name]
            assert isinstance(job, _JobPlugin)
            for outcome in map(job.function, filter(None, read_items())):
                outcomes.append(outcome)
                if outcome.error:
                    break
        except NlpcliError as error:
            read_outcome.error = error
    return [*outcomes, read_outcome]


def _run_task(pickled_task: bytes) -> bytes:
    return pickle.dumps(pickle.loads(pickled_task)(), pickle.HIGHEST_PROTOCOL)


class _Client(distributed.Client):
    def __del__(self) -> None:
        """A client that failed to connect lives until Python exits, when closing it would raise."""


class Cluster:
    """A connection through `client` to a scheduler whose workers have the job `job_name`."""

    def __init__(self, client: distributed.Client, job_name: str) -> None:
        self._client = client
        self._job_name = job_name
        self._count_time = -float("inf")
        self._worker_count = 0

    def count_workers(self) -> int:
        """Return the number of workers, which is refreshed at most once a second."""
        if time.monotonic() > self._count_time + _POLL_SECONDS:
            self._worker_count, self._count_time = len(self._client.nthreads()), time.monotonic()
        return self._worker_count

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """Yield `function` of each of `items`. A lost task runs again elsewhere, and yields one result."""
        pending: deque[distributed.Future[Any]] = deque()

        def submit_item(item: Any) -> None:
            # As bytes, since dask would search tuples and lists for its own kinds of task.
            task = pickle.dumps(partial(function, item), pickle.HIGHEST_PROTOCOL)
            pending.append(self._client.submit(_run_task, task, key=f"nlpcli-{uuid.uuid4().hex}"))

        def is_due() -> bool:
            return len(pending) > 2 * self.count_workers() or pending[0].done()

        def pop_result() -> Any:
            return pickle.loads(self._wait_for_result(pending.popleft()))

        return map_with_prefetch(iter(items), submit_item, pending, is_due, pop_result)

    def process_splits(self, splits: Iterable[Callable[[], Iterable[Any]] | None]) -> Iterator[Outcome[Any]]:
        """Yield the job's outcome for each item of `splits`, which are functions that read items."""
        for outcomes in self.map(partial(_process_split, self._job_name), splits):
            yield from outcomes

    def _wait_for_result(self, future: distributed.Future[Any]) -> Any:
        timeout = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        deadline = time.monotonic() + timeout
        while True:
            try:
                return future.result(_POLL_SECONDS)
            except TimeoutError:
                if self.count_workers():
                    deadline = time.monotonic() + timeout
                elif time.monotonic() > deadline:
                    raise NlpcliError(f"the cluster has had no worker for {timeout:g} s; start one") from None


@contextmanager
def connect_cluster(
    address: str, function: Callable[[Any], Outcome[Any]], initializer: Callable[[], None]
) -> Iterator[Cluster]:
    """Connect to the scheduler at `address`, and send the job `function` to its workers.

    Each worker calls `initializer` before it unpickles `function`. Errors of dask become NlpcliError.
    """
    for name in ("distributed", "distributed.client", "tornado.application", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    warnings.filterwarnings("ignore", module="distributed")
    try:
        client = _Client(address, set_as_default=False, name="nlpcli")
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise NlpcliError(f"`cluster`: cannot connect to a dask scheduler at {address} ({error})") from None
    try:
        job_name = f"nlpcli-{uuid.uuid4().hex}"
        client.register_plugin(_CleanupPlugin(client.id, job_name), job_name)
        client.register_plugin(_JobPlugin(function, initializer), job_name)
        yield Cluster(client, job_name)
    except distributed.KilledWorker:
        raise NlpcliError("the same records killed several workers, perhaps for lack of memory") from None
    except ImportError as error:
        raise NlpcliError(f"the scheduler and every worker need nlpcli installed: {error}") from None
    except CancelledError, CommClosedError, distributed.client.ClosedClientError:
        raise NlpcliError(f"lost connection to the dask scheduler at {address}") from None
    finally:
        # When Python exits, dask has already closed its clients.
        if not sys.is_finalizing():
            client.close()
