"""Limits that several jobs share. docs/limits.md lists them all."""

import math
from collections.abc import Mapping

from nlpcli.errors import DataError

MAX_NESTING = 1_000
"""Levels of arrays and objects in a record or a model's header."""
MAX_OUTPUT_VALUES = 2**26
"""Values in one matrix of an output record."""
MAX_FLOAT32_TABLE_VALUES = 2**30
"""Values in a trainer's dense float32 table."""
MAX_FLOAT64_TABLE_VALUES = 2**28
"""Values in a trainer's dense float64 table, of which it holds several copies."""

_BLOCK_VALUE_COUNT = 2**22


def require_size(axes: Mapping[str, int], limit: int, hint: str) -> None:
    """Raise DataError with `hint` if an array with the named lengths `axes` has more than `limit` values."""
    if math.prod(axes.values()) > limit:
        shape = " by ".join(f"{length:,} {name}" for name, length in axes.items())
        raise DataError(f"{shape} is over the limit of {limit:,} numbers; {hint}")


def get_block_row_count(column_count: int) -> int:
    """Return how many rows of `column_count` values to compute at a time, in a blockwise computation."""
    return max(1, _BLOCK_VALUE_COUNT // max(1, column_count))
