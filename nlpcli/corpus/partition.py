"""Seeded, stratified assignment of records to parts or folds."""

import hashlib
import random
from bisect import bisect
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import accumulate


def assign_by_hash(keys: Sequence[str], proportions: Sequence[float], seed: int) -> list[int]:
    """Return a part index for each of `keys`, which depends only on the key, `proportions` and `seed`.

    The hash never changes, since users rely on a record staying in its part.
    """
    bounds = [total / sum(proportions) * 2**64 for total in accumulate(proportions[:-1])]
    digests = (hashlib.sha256(f"{seed}:{key}".encode()).digest() for key in keys)
    return [bisect(bounds, int.from_bytes(digest[:8])) for digest in digests]


def assign_splits(
    labels: Sequence[Hashable] | None, record_count: int, proportions: Sequence[float], seed: int
) -> list[int]:
    """Return a part index for each of `record_count` records, at random by `seed`.

    Each part gets its item of `proportions` of all the records, and of each class in `labels`. Proportions
    are relative: `[1] * 5` makes five folds.
    """
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for index in range(record_count):
        groups[None if labels is None else labels[index]].append(index)
    generator = random.Random(seed)
    total = sum(proportions)
    sizes = [0] * len(proportions)
    part_indices = [0] * record_count
    assigned_count = 0
    for members in groups.values():
        generator.shuffle(members)
        for index in members:
            assigned_count += 1
            # Choosing the part with the largest deficit keeps every prefix of the records in proportion.
            part = max(
                range(len(proportions)),
                key=lambda part: assigned_count * proportions[part] / total - sizes[part],
            )
            sizes[part] += 1
            part_indices[index] = part
    return part_indices
