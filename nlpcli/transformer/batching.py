"""Splits long sequences into windows, and groups sequences of similar length into batches."""

from collections.abc import Callable, Iterator, Sequence, Sized
from itertools import pairwise


def split_windows(length: int, max_length: int) -> list[slice]:
    """Return the fewest slices of at most `max_length` that cover `length` items, about equal in length."""
    count = max(1, -(-length // max_length))
    return [slice(*bounds) for bounds in pairwise(length * index // count for index in range(count + 1))]


def split_batches(sizes: Sequence[int], budget: int) -> Iterator[slice]:
    """Split `sizes` into slices of at most `budget` tokens after padding, or else of a single item."""
    start = max_size = 0
    for index, size in enumerate(sizes):
        if index > start and max(max_size, size) * (index + 1 - start) > budget:
            yield slice(start, index)
            start, max_size = index, 0
        max_size = max(max_size, size)
    if len(sizes):
        yield slice(start, len(sizes))


def map_by_length[Result](
    sizes: Sequence[int], budget: int, process_batch: Callable[[list[int]], Sequence[Result]]
) -> list[Result]:
    """Call `process_batch` on indices of similar `sizes`, within `budget`. Return the results by index."""
    order = sorted(range(len(sizes)), key=sizes.__getitem__)
    results: dict[int, Result] = {}
    for batch in split_batches([sizes[index] for index in order], budget):
        results.update(zip(order[batch], process_batch(order[batch]), strict=True))
    return [results[index] for index in range(len(sizes))]


def group_by_length(sequences: Sequence[Sized], token_count: int) -> Iterator[list[int]]:
    """Yield the indices of the nonempty `sequences` by length, in groups of about `token_count` tokens."""
    group: list[int] = []
    total = 0
    for length, index in sorted((len(ids), index) for index, ids in enumerate(sequences) if len(ids)):
        group.append(index)
        total += length
        if total >= token_count:
            yield group
            group, total = [], 0
    if group:
        yield group
