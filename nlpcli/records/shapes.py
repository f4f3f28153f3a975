"""Applies a function to a batch whose records differ in shape, by partitioning it."""

from collections.abc import Callable, Iterator
from itertools import groupby
from operator import itemgetter

from nlpcli.errors import collect_warnings, warn
from nlpcli.records.batch import Batch, MixedBatch, Record


def _partition_indices(indices: list[int], error: MixedBatch, sequential: bool) -> list[list[int]]:
    """Partition `indices` by the shapes in `error`: into consecutive runs if `sequential`."""
    if len(indices) == 1:
        raise error
    keys = [error.keys.get(position) for position in range(len(indices))]
    if len(set(keys)) == 1:
        keys = [2 * position // len(indices) for position in range(len(indices))]
    pairs = zip(keys, indices, strict=True)
    if sequential:
        return [[index for _, index in run] for _, run in groupby(pairs, itemgetter(0))]
    groups: dict[object, list[int]] = {}
    for key, index in pairs:
        groups.setdefault(key, []).append(index)
    return list(groups.values())


def map_uniform[Result](
    function: Callable[[Batch], Result], batch: Batch, sequential: bool = True
) -> Iterator[tuple[list[int] | None, Result]]:
    """Yield the indices of each uniform subset of `batch` (None for all of it), and `function` of it.

    If `sequential`, the subsets are consecutive runs, in order. Otherwise there is one for each shape.
    """
    pending: list[list[int] | None] = [None]
    while pending:
        indices = pending.pop()
        rows = batch.rows if indices is None else [batch.rows[index] for index in indices]
        try:
            with collect_warnings() as warnings:
                result = function(Batch(rows, batch.prefix))
        except MixedBatch as error:
            pending += reversed(_partition_indices(indices or list(range(len(rows))), error, sequential))
        else:
            # Only now, since the warnings of an interrupted call would be counted twice.
            for message, count in warnings.items():
                warn(message, count)
            yield indices, result


def apply_filter(function: Callable[[Batch], Batch], batch: Batch, sequential: bool = False) -> Batch:
    """Return the output of the filter `function` on `batch`, in input order, whatever the records' shapes.

    Set `sequential` if `function` has state, such as a random generator, and must see the records in order.
    """
    indexed_rows: list[tuple[int, Record]] = []
    for indices, output in map_uniform(function, batch, sequential):
        if indices is None:
            return output
        if output.origins is None and len(output) != len(indices):
            # The filter built new records, so only the order of the calls relates them to the input.
            results = map_uniform(function, batch)
            return Batch([row for _, result in results for row in result.rows], batch.prefix)
        origins = range(len(output)) if output.origins is None else output.origins
        indexed_rows += zip([indices[origin] for origin in origins], output.rows, strict=True)
    indexed_rows.sort(key=itemgetter(0))
    return Batch([row for _, row in indexed_rows], batch.prefix, [index for index, _ in indexed_rows])
