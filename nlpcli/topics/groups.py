"""The mean topic proportions of groups of documents."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from nlpcli.errors import DataError
from nlpcli.numeric.types import Float64Array
from nlpcli.records import Batch, Source
from nlpcli.records.batch import Label, label_to_string


def average_groups(
    source: Source, field: str, infer_mixtures: Callable[[Batch], Float64Array]
) -> list[tuple[Label, int, Float64Array]]:
    """Return each value of `field` in `source`, sorted, with its record count and mean of `infer_mixtures`.

    A record with a list of values is in the group of each.
    """

    def read_batch(batch: Batch) -> tuple[list[Any], Float64Array]:
        return batch.get_column(field, Label | list[Label], "name it with `by`"), infer_mixtures(batch)

    labels: dict[str, Label] = {}
    counts: Counter[str] = Counter()
    sums: dict[str, Any] = defaultdict(int)
    for values, mixtures in source.map(read_batch):
        for value, mixture in zip(values, mixtures, strict=True):
            members = value if isinstance(value, list) else [value]
            for key, label in {label_to_string(member): member for member in members}.items():
                labels.setdefault(key, label)
                counts[key] += 1
                sums[key] += mixture
    if not labels:
        raise DataError(f'the input has no record with a value in "{field}"')
    return [
        (labels[key], counts[key], sums[key] / sums[key].sum()) for key in sorted(labels, key=_get_sort_key)
    ]


def _get_sort_key(key: str) -> tuple[float, str]:
    """Numbers sort by value, also where they are text, as in CSV. Other text follows."""
    is_number = key.removeprefix("-").replace(".", "", 1).isdecimal()
    return float(key) if is_number else np.inf, key
