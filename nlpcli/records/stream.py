"""The iterators of records that the public API returns."""

from collections.abc import Callable, Generator, Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import Any
lazy import json

import msgspec

from nlpcli.execution.runner import pause_gc
from nlpcli.records.batch import Batch, Record
from nlpcli.records.json_values import encode_lines, get_decoder
from nlpcli.records.shapes import apply_filter
from nlpcli.records.source import Source


class RecordIterator(Iterator[Record]):
    """A single-pass iterator over the records of `batches`, as dicts of plain Python values.

    `source` is their input, if any, whose column types Parquet output keeps.
    """

    def __init__(self, batches: Iterable[Batch], source: Source | None = None) -> None:
        self.batches = batches
        self.source = source
        self._record_lists: Generator[list[Record]]

    def map[Result](self, function: Callable[[Batch], Result]) -> Iterator[Result]:
        """Yield `function` of each output batch."""
        return map(function, self.batches)

    @property
    def is_started(self) -> bool:
        """Whether iteration has begun, so that the remaining records are no longer whole batches."""
        return "_records" in vars(self)

    def close(self) -> None:
        """Discard the remaining records, stop the workers and close the input."""
        if self.is_started:
            self._record_lists.close()
        self._records = iter(())
        self._record_lists = (records for records in list[list[Record]]())

    def _compute_record_lists(self) -> Generator[list[Record]]:
        return (_decode_records(lines) for lines in self.map(_encode_batch))

    @cached_property
    def _records(self) -> Iterator[Record]:
        # The generator does not refer to `self`, so dropping this iterator stops the workers at once.
        self._record_lists = self._compute_record_lists()
        return chain.from_iterable(self._record_lists)

    def __iter__(self) -> Iterator[Record]:
        return self._records

    def __next__(self) -> Record:
        return next(self._records)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: an iterator of dicts>"


class RecordStream(RecordIterator):
    """An iterator over the output of a filter, computed a batch at a time.

    Args:
        source: The input.
        transform: The filter, a pure function of a batch.
        prefix: The prefix of the fields that the filter adds.
        plain_transform: The same filter, with Python objects instead of JSON as its new values. Iteration
            over data in memory runs it in this process, for a filter that is faster than decoding its output.
    """

    source: Source

    def __init__(
        self,
        source: Source,
        transform: Callable[[Batch], Batch],
        prefix: str | None = None,
        plain_transform: Callable[[Batch], Batch] | None = None,
    ) -> None:
        self.source = source
        self.transform = transform
        self.prefix = normalize_prefix(prefix)
        self.plain_transform = plain_transform
        self.api_calls: list[tuple[str, dict[str, Any]]] = []
        """The name and arguments of each API function that returned it, which `check_arguments` records."""

    def map[Result](self, function: Callable[[Batch], Result]) -> Iterator[Result]:
        """Yield `function` of each output batch. It runs in the workers, after the filter."""
        transform, prefix = self.transform, self.prefix
        return self.source.map(lambda batch: function(apply_filter(transform, Batch(batch.rows, prefix))))

    def _compute_record_lists(self) -> Generator[list[Record]]:
        if not self.plain_transform or self.source.items is None or self.source.cluster:
            return super()._compute_record_lists()
        stream = RecordStream(self.source.replace(jobs=1), self.plain_transform, self.prefix)
        return (records for records in stream.map(_decode_in_place))


def normalize_prefix(prefix: str | None) -> str:
    """Return `prefix` with one trailing underscore, or "" if there is none."""
    return prefix.removesuffix("_") + "_" if prefix else ""


def iterate_records(batches: Iterable[Batch], source: Source | None = None) -> RecordIterator:
    """Return the records of `batches` as dicts, for a job with two passes over `source`, or no input."""
    return RecordIterator(batches, source)


def _encode_batch(batch: Batch) -> bytes:
    return encode_lines(batch.rows)


@pause_gc()
def _decode_records(lines: bytes) -> list[Record]:
    try:
        return get_decoder(dict[str, Any]).decode_lines(lines)
    except msgspec.DecodeError:
        # A value that was passed through may be beyond msgspec's range, as 1e999 is.
        return list(map(json.loads, lines.splitlines()))


def _decode_in_place(batch: Batch) -> list[Record]:
    """Decode in place the values that the filter has passed through."""
    if msgspec.Raw in map(type, chain.from_iterable(map(dict.values, batch.rows))):
        decode, raw_type = get_decoder(Any).decode, msgspec.Raw
        for row in batch.rows:
            for name, value in row.items():
                if type(value) is raw_type:
                    row[name] = decode(value)
    return batch.rows
