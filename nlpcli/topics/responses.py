"""Reads what supervised and correspondence LDA predict: numbers, classes or lists of annotations."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, islice, tee
from typing import Any

from nlpcli.records import Batch, Source
from nlpcli.records.batch import Label
from nlpcli.records.chunks import RecordBlock
from nlpcli.records.labels import format_label
from nlpcli.records.processing import process_chunk
from nlpcli.records.targets import read_labels_or_lists, read_numbers, to_label_list
from nlpcli.topics.settings import Settings, Task

_DETECTION_LABEL_COUNT = 100


class _StartedSource(Source, frozen=True):
    """A source whose `blocks` are already being read, since a pipe cannot be opened twice."""

    blocks: Iterable[RecordBlock] = ()

    def read_all_blocks(self) -> Iterator[RecordBlock]:
        return iter(self.blocks)


def detect_task(source: Source, label_field: str) -> tuple[Source, Task]:
    """Return `source`, still unread, and the task: "regress" if `label_field` starts with mostly numbers."""
    blocks, lookahead = tee(source.read_all_blocks())
    outcomes = (
        process_chunk(lambda batch: batch.get_labels(label_field), True, [block])
        for block in lookahead
        if block
    )
    labels = chain.from_iterable(labels for outcome in outcomes for labels in outcome.results)
    is_numeric = list(map(_is_number, islice(labels, _DETECTION_LABEL_COUNT)))
    fields = {name: getattr(source, name) for name in Source.__struct_fields__}
    task: Task = "regress" if 2 * sum(is_numeric) > len(is_numeric) else "classify"
    return _StartedSource(**fields, blocks=blocks), task


def _is_number(label: Label) -> bool:
    # With a decimal comma it is a number too: one that gets an error instead of a class of its own.
    try:
        return math.isfinite(float(format_label(label).replace(",", ".")))
    except ValueError:
        return False


def read_targets(batch: Batch, settings: Settings) -> list[Any]:
    """Return the number or the class, as the task of `settings` says, of each record in `batch`."""
    if settings.task == "classify":
        return batch.get_labels(settings.label_field)
    return read_numbers(batch, settings.label_field)


def read_annotations(batch: Batch, settings: Settings) -> list[list[Label]]:
    """Return the list in the label field of `settings` for each record in `batch`."""
    return list(
        map(to_label_list, read_labels_or_lists(batch, settings.label_field, "name it with `label_field`"))
    )
