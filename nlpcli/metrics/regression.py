"""Scores predicted numbers against gold ones: R², errors and correlations."""

from typing import Any, Unpack

import numpy as np

from nlpcli.arguments import Name, check_arguments
from nlpcli.errors import DataError, warn
from nlpcli.metrics.correlation import compute_pearson, compute_spearman
from nlpcli.numeric.types import Float64Array
from nlpcli.records.arguments import Data, ReadArguments, create_source
from nlpcli.records.batch import Batch
from nlpcli.records.targets import read_numbers


@check_arguments
def evaluate_regression(
    data: Data, *, gold: Name = "label", predicted: Name = "prediction", **options: Unpack[ReadArguments]
) -> dict[str, Any]:
    """Return the record of `nlpcli eval regression`: R², errors and correlations.

    Args:
        data: Records with a gold number and a predicted one.
        gold: The field that holds the correct number.
        predicted: The field that holds the predicted number.
        options: The reading options.
    """

    def read_pairs(batch: Batch) -> Float64Array:
        golds = read_numbers(batch, gold, "name it with `gold`")
        predictions = read_numbers(batch, predicted, "run a model first, or name it with `predicted`")
        return np.array([golds, predictions])

    batches = create_source(data, options, gold, predicted).map(read_pairs)
    return score_regression(*np.concatenate([np.zeros((2, 0)), *batches], axis=1))


def score_regression(golds: Float64Array, predictions: Float64Array) -> dict[str, Any]:
    """Return the scores of `predictions` against `golds`. An undefined score is None."""
    if not len(golds):
        raise DataError("no records to score")
    errors = predictions - golds
    squared_error = float(np.square(errors).mean())
    variance = float(golds.var()) if np.ptp(golds) else 0.0
    has_correlation = variance > 0 and np.ptp(predictions) > 0
    if not variance:
        warn("the gold numbers are all equal, so R² and the correlations are undefined")
    elif not has_correlation:
        warn("the predictions are all equal, so the correlations are undefined")
    return {
        "n": len(golds),
        "r2": 1 - squared_error / variance if variance else None,
        "rmse": squared_error**0.5,
        "mae": float(np.abs(errors).mean()),
        "mean_error": float(errors.mean()),
        "pearson": compute_pearson(golds, predictions) if has_correlation else None,
        "spearman": compute_spearman(golds, predictions) if has_correlation else None,
    }
