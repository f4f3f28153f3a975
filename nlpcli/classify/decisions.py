"""The classification filter: predictions, probabilities and explanations."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from nlpcli.classify.classes import Classes
from nlpcli.classify.classifier import Classifier, FeatureBatch
from nlpcli.numeric.arrays import compute_softmax
from nlpcli.numeric.types import Float64Array, Int64Array
from nlpcli.records.batch import Batch
from nlpcli.text.prep import TextOptions
from nlpcli.text.stages import NO_OPTIONS


def classify(
    model: Classifier,
    batch: Batch,
    options: TextOptions = NO_OPTIONS,
    *,
    top: int | None = None,
    threshold: float | None = None,
    explain: int | None = None,
    with_scores: bool = False,
) -> Batch:
    """Return `batch` with the `prediction`, `probabilities` and `known` of `model`.

    `options` are the text options. `top`, `threshold`, `explain` and `with_scores` (there, `scores`) are as
    for `Classifier.apply`.
    """
    if not len(batch):
        return batch
    feature_batch = model.read_features(batch, options)
    scores = model.compute_scores(feature_batch)
    columns = model.build_columns(
        scores, feature_batch.documents.row_lengths.tolist(), top, threshold, with_scores
    )
    if explain:
        columns |= model.explain_scores(feature_batch, scores, explain)
    return batch.answer(columns)


def explain_against_runner_up(
    model: Classifier, feature_batch: FeatureBatch, scores: Float64Array, max_count: int
) -> dict[str, Sequence[Any]]:
    """Return `runner_up` and `max_count` explaining terms, for `model`'s `scores` of `feature_batch`."""
    ranking = rank_classes(scores)
    winners, runners_up = ranking[:, 0].copy(), ranking[:, 1].copy()
    return {
        "runner_up": [model.classes.labels[index] for index in runners_up.tolist()],
        "explanation": _explain_predictions(model, feature_batch, winners, runners_up, max_count),
    }


def explain_top_score(
    model: Classifier, feature_batch: FeatureBatch, scores: Float64Array, max_count: int
) -> dict[str, Sequence[Any]]:
    """Return `max_count` terms that explain the highest of `model`'s `scores` of `feature_batch`."""
    no_class = np.full(len(scores), -1)
    return {
        "explanation": _explain_predictions(model, feature_batch, scores.argmax(axis=1), no_class, max_count)
    }


def build_prediction_columns(
    classes: Classes,
    scores: Float64Array,
    known: list[int],
    top: int | None = None,
    threshold: float | None = None,
    with_scores: bool = False,
) -> dict[str, Sequence[Any]]:
    """Return the output fields of any classifier, from its `classes`, `scores` and `known` term counts.

    `top`, `threshold` and `with_scores` are as for `classify`.
    """
    probabilities = compute_softmax(scores)
    labels = classes.labels
    predictions: list[Any] = [labels[winner] for winner in scores.argmax(axis=1).tolist()]
    if threshold is not None:
        for row in np.flatnonzero(probabilities.max(axis=1) < threshold).tolist():
            predictions[row] = None

    return {"prediction": predictions} | build_score_columns(
        classes, scores, probabilities, known, top, with_scores
    )


def build_score_columns(
    classes: Classes,
    scores: Float64Array,
    probabilities: Float64Array,
    known: list[int],
    top: int | None,
    with_scores: bool,
) -> dict[str, Sequence[Any]]:
    """Return the fields `probabilities`, `known` and, if `with_scores`, `scores`, for the `top` `classes`."""
    names = classes.names
    top_classes = rank_classes(scores)[:, :top] if top else None
    columns: dict[str, Sequence[Any]] = {
        "probabilities": _to_label_dicts(probabilities, names, top_classes),
        "known": known,
    }
    if with_scores:
        columns["scores"] = _to_label_dicts(scores, names, top_classes)
    return columns


def rank_classes(scores: Float64Array) -> Int64Array:
    """Return the class indices of each row of `scores`, by descending score."""
    return np.argsort(-scores, axis=1, kind="stable")


def _to_label_dicts(
    values: Float64Array, names: list[str], top_classes: Int64Array | None
) -> list[dict[str, float]]:
    if top_classes is None:
        return [dict(zip(names, row, strict=True)) for row in values.tolist()]
    rows = zip(top_classes.tolist(), np.take_along_axis(values, top_classes, axis=1).tolist(), strict=True)
    return [{names[column]: value for column, value in zip(*row, strict=True)} for row in rows]


def _explain_predictions(
    model: Classifier,
    feature_batch: FeatureBatch,
    winners: Int64Array,
    runners_up: Int64Array,
    max_count: int,
) -> list[list[dict[str, Any]]]:
    """Return each document's `max_count` terms with the largest absolute contribution to the log odds."""
    documents = feature_batch.documents
    contributions = documents.replace_values(model.compute_contributions(feature_batch, winners, runners_up))
    contributions = contributions.filter_entries(contributions.values != 0)
    sort_keys = -np.abs(contributions.values)
    bounds = contributions.offsets.tolist()
    top_entries = [
        start + sort_keys[start:end].argsort(kind="stable")[:max_count] for start, end in pairwise(bounds)
    ]
    entries = np.concatenate(top_entries)
    terms = model.terms.strings.take(contributions.columns[entries]).tolist()
    pairs = zip(terms, contributions.values[entries].tolist(), strict=True)
    items = iter([{"term": term, "contribution": value} for term, value in pairs])
    return [[next(items) for _ in range(len(indices))] for indices in top_entries]
