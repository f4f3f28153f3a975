"""Errors and warnings that are meant for the user. Any other exception is a bug."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class NlpcliError(Exception):
    """A failure whose message states the cause and the remedy."""

    exit_code = 1


class DataError(NlpcliError):
    """The input is invalid. For an invalid record, the runner adds its location to `message`.

    `line_offset` is the index of the invalid line within a record of several lines.
    """

    skippable = True

    def __init__(self, message: str, line_offset: int = 0) -> None:
        super().__init__(message)
        self.line_offset = line_offset


class MismatchError(DataError):
    """The input has incompatible preprocessing. It is never skipped, since it affects every record."""

    skippable = False


class ModelError(DataError):
    """A model is truncated, corrupt, too new or of the wrong kind."""


class UsageError(NlpcliError, ValueError):
    """An argument has an invalid value. The message names its parameter in backticks."""

    exit_code = 2


class ArgumentTypeError(UsageError, TypeError):
    """An argument has an invalid type, or an unknown name."""


class NlpcliWarning(UserWarning):
    """The category of the warnings that the library issues."""


_warning_counts: ContextVar[Counter[str] | None] = ContextVar("warnings", default=None)


def warn(message: str, count: int = 1) -> None:
    """Record `count` occurrences of the warning `message`. A command prints it once, with the total."""
    if not count:
        return
    counts = _warning_counts.get()
    if counts is None:
        warnings.warn(message, NlpcliWarning, stacklevel=2)
    else:
        counts[message] += count


@contextmanager
def collect_warnings() -> Iterator[Counter[str]]:
    """Count the warnings of the block by message, instead of issuing them."""
    counts: Counter[str] = Counter()
    token = _warning_counts.set(counts)
    try:
        yield counts
    finally:
        _warning_counts.reset(token)


def is_collecting_warnings() -> bool:
    """Return whether a `collect_warnings` block is active."""
    return _warning_counts.get() is not None


def format_list(names: Iterable[object], max_count: int = 12) -> str:
    """Join at most `max_count` of `names` with commas, for a message."""
    texts = [truncate_text(str(name)) for name in names]
    return ", ".join(texts[:max_count]) + (", …" if len(texts) > max_count else "")


def truncate_text(text: str, max_length: int = 40) -> str:
    """Return `text`, truncated with an ellipsis to at most `max_length` characters."""
    return text if len(text) <= max_length else text[: max_length - 1] + "…"
