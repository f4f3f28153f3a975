"""The paired bootstrap test of two systems' scores on the same records."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from nlpcli.errors import DataError, warn
from nlpcli.metrics.systems import Comparison
from nlpcli.numeric.csr import CsrMatrix, compute_offsets
from nlpcli.numeric.types import Float64Array

type Statistics = tuple[tuple[int, float], ...]
"""A system's additive statistics on one record, as (column, value) pairs."""
type Scorer = Callable[[Float64Array], Mapping[str, float]]
"""A function from the sums of the statistics to the measures, of which the first is the main one."""

MIN_RECORD_COUNT = 30
# Differences that are closer than this differ only by rounding.
_TOLERANCE = 1e-12


def count_items[Item: Hashable](batches: Iterable[Iterable[Item]]) -> Counter[Item]:
    """Return the count of each item of `batches`, in order of first occurrence."""
    counts: Counter[Item] = Counter()
    for batch in batches:
        counts.update(batch)
    if not counts:
        raise DataError("no records to score")
    return counts


def run_paired_bootstrap(
    pairs: Iterable[tuple[Statistics, Statistics, int]],
    column_count: int,
    score: Scorer,
    comparison: Comparison,
) -> dict[str, Any]:
    """Return the record of `eval --compare`.

    Args:
        pairs: The two systems' statistics on a record, and the number of such records.
        column_count: The number of statistics.
        score: The function that computes the measures.
        comparison: The names of the systems, the number of resamples and the seed.
    """
    (name_a, name_b), _, samples, seed = comparison
    first, second, repeats = zip(*pairs, strict=True)
    matrices = _build_matrix(first), _build_matrix(second)
    counts = np.array(repeats)
    record_count = int(counts.sum())
    if record_count < MIN_RECORD_COUNT:
        warn(f"the bootstrap overstates significance on fewer than {MIN_RECORD_COUNT} records")

    def score_systems(weights: Any) -> list[Mapping[str, float]]:
        weighted = (
            matrix.replace_values(matrix.values * np.repeat(weights, matrix.row_lengths))
            for matrix in matrices
        )
        return [score(matrix.sum_columns(column_count)) for matrix in weighted]

    scores_a, scores_b = score_systems(counts)
    random = np.random.default_rng(seed)
    differences = np.empty((samples, len(scores_a)))
    for sample in range(samples):
        # Equal records are pooled, so a resample is a multinomial draw over the distinct ones.
        sample_a, sample_b = score_systems(random.multinomial(record_count, counts / record_count))
        differences[sample] = [sample_a[name] - sample_b[name] for name in scores_a]
    measures = {
        name: _test_difference(float(scores_a[name]), float(scores_b[name]), resampled)
        for name, resampled in zip(scores_a, differences.T, strict=True)
    }
    main = next(iter(measures))
    return {
        "a": name_a,
        "b": name_b,
        "n": record_count,
        "samples": samples,
        "measure": main,
        **measures[main],
        "measures": measures,
    }


def _build_matrix(rows: tuple[Statistics, ...]) -> CsrMatrix:
    entries = np.array([entry for row in rows for entry in row], np.float64).reshape(-1, 2)
    return CsrMatrix(
        compute_offsets(list(map(len, rows))), entries[:, 0].astype(np.int32), entries[:, 1].copy()
    )


def _test_difference(score_a: float, score_b: float, resampled: Float64Array) -> dict[str, float]:
    difference = score_a - score_b
    low, high = np.quantile(resampled, [0.025, 0.975]).tolist()
    # Centered on the observed difference, the resamples simulate the null hypothesis.
    extreme_count = int(np.count_nonzero(np.abs(resampled - difference) >= abs(difference) - _TOLERANCE))
    return {
        "score_a": score_a,
        "score_b": score_b,
        "difference": difference,
        "difference_low": low,
        "difference_high": high,
        "p_value": (extreme_count + 1) / (len(resampled) + 1),
    }
