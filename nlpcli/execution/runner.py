"""Maps a function over items in order, and reports the warnings, errors and progress of the results."""

import gc
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from contextlib import closing, contextmanager
from itertools import chain
lazy import math

from nlpcli.errors import NlpcliError, is_collecting_warnings, warn
from nlpcli.progress import show_progress
lazy from nlpcli.execution.workers import map_in_workers

# Starting workers takes about this long, so shorter jobs run in the main process.
_SECONDS_BEFORE_WORKERS = 0.08
# Submitting a task takes the main process 0.3 ms, so fast items are grouped into tasks of this duration.
_TASK_SECONDS = 0.012
_MAX_ITEMS_PER_TASK = 4


class Outcome[Result]:
    """The results for `size` bytes of input up to the first error, with the warnings and skipped records."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.results: list[Result] = []
        self.warnings: Counter[str] = Counter()
        self.skipped_count = 0
        self.first_skipped = ""
        self.error: NlpcliError | None = None


def report_outcomes[Result](outcomes: Generator[Outcome[Result]], total_size: int | None) -> Iterator[Result]:
    """Yield the results of `outcomes`, issue their warnings, and raise the first error.

    `total_size` is the sum of their sizes, if known, for the progress bar.
    """
    first_skipped = ""
    issued: set[str] = set()
    with closing(outcomes), show_progress("reading", total_size, unit="B") as bar:
        for outcome in outcomes:
            first_skipped = first_skipped or outcome.first_skipped
            outcome.warnings[f"skipped a bad record, first at {first_skipped}"] += outcome.skipped_count
            for message, count in (+outcome.warnings).items():
                if message not in issued or is_collecting_warnings():
                    warn(message, count)
                issued.add(message)
            yield from outcome.results
            if outcome.error:
                raise outcome.error
            bar.update(outcome.size)


@contextmanager
def pause_gc() -> Iterator[None]:
    """Disable the cycle collector. Records have no cycles, and scanning them takes a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def map_with_prefetch[Item, Result](
    items: Iterator[Item | None],
    submit: Callable[[Item], None],
    pending: Sized,
    is_due: Callable[[], bool],
    pop_result: Callable[[], Result],
) -> Iterator[Result]:
    """Call `submit` on each of `items`, and yield the results in submission order.

    `pop_result` waits for the oldest of the `pending` tasks, and is called while `is_due()` is true.
    A None item flushes all pending results.
    """
    input_error = None
    while True:
        try:
            item = next(items)
        except StopIteration:
            break
        except (NlpcliError, OSError) as error:
            # The results of the preceding items are yielded first.
            input_error = error
            break
        if item is not None:
            submit(item)
        while pending and (item is None or is_due()):
            yield pop_result()
    while pending:
        yield pop_result()
    if input_error:
        raise input_error


def map_ordered[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item | None], jobs: int
) -> Generator[Result]:
    """Yield the pure `function` of each of `items`, in up to `jobs` workers once the work proves long.

    A None item marks a pause in the input, and flushes the pending results.
    """
    remaining = iter(items)
    elapsed = 0.0
    completed_count = 0
    for item in remaining:
        if item is None:
            continue
        if jobs > 1 and elapsed > _SECONDS_BEFORE_WORKERS:
            task_size = math.ceil(_TASK_SECONDS * completed_count / elapsed) if completed_count else 1
            tasks = _group_items(chain([item], remaining), min(task_size, _MAX_ITEMS_PER_TASK))
            with closing(map_in_workers(lambda task: list(map(function, task)), tasks, jobs)) as results:
                yield from chain.from_iterable(results)
            return
        start_time = time.perf_counter()
        result = function(item)
        elapsed += time.perf_counter() - start_time
        completed_count += 1
        yield result


def _group_items[Item](items: Iterator[Item | None], size: int) -> Iterator[list[Item] | None]:
    """Yield lists of `size` items. A partial list is yielded before a pause, and before an error."""
    group: list[Item] = []
    try:
        for item in items:
            if item is not None:
                group.append(item)
            if group and (item is None or len(group) == size):
                yield group
                group = []
            if item is None:
                yield None
    except Exception:
        yield group
        raise
    yield group
