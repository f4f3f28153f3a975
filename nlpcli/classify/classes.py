"""A classifier's classes, and per-class values given by label."""

import math
from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np

from nlpcli.errors import DataError, UsageError, format_list, truncate_text
from nlpcli.numeric.types import Float64Array, Int32Array
from nlpcli.records.batch import Label
from nlpcli.records.labels import choose_class_names, format_label, normalize_label
lazy from nlpcli.metrics.labels import get_label_sort_key

# Fractional labels are classes if there are this few, or if they form a scale such as 0 to 10 in halves.
MAX_IRREGULAR_VALUES = 10
MAX_SCALE_STEPS = 20


class Classes:
    """Assigns indices to `labels` in order. `1` and `"1"` are one class, with the type first seen.

    `1` and `1.0` stay distinct until `sort_classes`, since a stored model may have a class for each.
    """

    def __init__(self, labels: Iterable[Label] = ()) -> None:
        self.labels: list[Label] = []
        self.indices: dict[str, int] = {}
        self.add_labels(labels)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def names(self) -> list[str]:
        """The labels as strings, in index order."""
        return list(self.indices)

    def add_labels(self, labels: Iterable[Label]) -> Int32Array:
        """Return the index of each of `labels`, adding those that are new."""
        indices = []
        for label in labels:
            index = self.indices.setdefault(format_label(label), len(self.labels))
            if index == len(self.labels):
                self.labels.append(label)
            indices.append(index)
        return np.array(indices, np.int32)

    def find_indices(self, labels: Iterable[Label]) -> Int32Array:
        """Return the index of the class that is equal to each of `labels`, or -1."""
        indices = {normalize_label(name): index for name, index in self.indices.items()}
        return np.array([indices.get(normalize_label(label), -1) for label in labels], np.int32)

    def sort_classes(self, is_exclusive: bool = True) -> tuple[Classes, Int32Array]:
        """Return the classes of a new model, and the new index of each label.

        Equal labels such as `1` and `1.0` are merged, and the classes are sorted. `is_exclusive` says
        that each record has exactly one class.
        """
        names = sorted(set(choose_class_names(self.indices).values()), key=get_label_sort_key)
        if not names:
            raise DataError("no records to train on" if is_exclusive else "every list of labels is empty")
        if is_exclusive and len(names) == 1:
            raise DataError(
                f'every record has the label "{truncate_text(names[0])}", but a classifier needs two classes '
                "or more; add other records, or check `label_field`"
            )
        if is_exclusive:
            _reject_continuous_labels(names)
        ordered = Classes(self.labels[self.indices[name]] for name in names)
        return ordered, ordered.find_indices(self.labels)

    def to_class_array(
        self, label_values: Mapping[str, float], parameter: str, default: float | None = None
    ) -> Float64Array:
        """Return `label_values` as an array in class order. `parameter` is its name in error messages.

        A missing class gets `default`, or is an error if that is None.
        """
        indices = self.find_indices(label_values).tolist()
        if unknown := [name for name, index in zip(label_values, indices, strict=True) if index < 0]:
            raise UsageError(
                f"`{parameter}` names {format_list(unknown)}, but the classes are {format_list(self.names)}"
            )
        values = dict(zip(indices, label_values.values(), strict=True))
        if len(values) < len(label_values):
            raise UsageError(f"`{parameter}` names a class twice: {format_list(label_values)}")
        missing = [name for name, index in self.indices.items() if index not in values]
        if missing and default is None:
            raise UsageError(
                f"`{parameter}` leaves out {format_list(missing)}; give a number for every class"
            )
        return np.array([values.get(index, default) for index in range(len(self))], np.float64)


def _reject_continuous_labels(names: list[str]) -> None:
    """Raise `DataError` if the class `names` are measurements: neither integers nor a short rating scale."""
    # A missing value such as "NA" has no finite sort key, and must not hide the numbers beside it.
    sort_keys = (get_label_sort_key(name.replace(",", ".")) for name in names)
    values = sorted({value for value, _ in sort_keys if math.isfinite(value)})
    if len(values) <= max(MAX_IRREGULAR_VALUES, len(names) / 2) or all(map(float.is_integer, values)):
        return
    min_step = min(high - low for low, high in pairwise(values))
    if (values[-1] - values[0]) / min_step > MAX_SCALE_STEPS + 0.5:
        raise DataError(
            f"the labels are {len(values)} different numbers from {values[0]:g} to {values[-1]:g}: "
            'a continuous value, not classes; predict it with linear-train `task="regress"`, '
            "or check `label_field` (if they are codes, prefix each with a letter)"
        )
