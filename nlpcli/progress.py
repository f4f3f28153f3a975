"""Progress bars on stderr, shown only at a terminal and only after a second."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

lazy from tqdm import tqdm


class ProgressBar:
    """Wraps the tqdm `bar`, or does nothing if that is None."""

    def __init__(self, bar: Any = None) -> None:
        self._bar = bar

    def update(self, amount: int = 1, note: str | None = None) -> None:
        """Advance the bar by `amount`, and show `note`, such as the current loss, beside it."""
        if self._bar is not None:
            if note is not None:
                self._bar.set_postfix_str(note, refresh=False)
            self._bar.update(amount)


@contextmanager
def show_progress(description: str, total: int | None = None, unit: str = "it") -> Iterator[ProgressBar]:
    """Show a bar labelled `description` that counts in `unit` up to `total`, if that is known."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield ProgressBar()
        return
    tqdm.monitor_interval = 0  # Its thread would be running when workers fork.
    with tqdm(desc=description, total=total, unit=unit, unit_scale=unit == "B", delay=1, leave=False) as bar:
        yield ProgressBar(bar)
