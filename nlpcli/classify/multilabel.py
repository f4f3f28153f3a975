"""A linear model that predicts a list of labels: each label has its own probability."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nlpcli.classify.classifier import FeatureBatch
from nlpcli.classify.decisions import build_score_columns, explain_top_score
from nlpcli.classify.likelihoods import compute_clipped_log
from nlpcli.classify.linear import LinearClassifier, MultiLabelSettings
from nlpcli.numeric.types import BoolArray, Float64Array


def compute_sigmoid(log_odds: Float64Array) -> Float64Array:
    """Return the probabilities that have `log_odds`."""
    return np.exp(-np.logaddexp(0, -log_odds))


def select_top_labels(scores: Float64Array) -> BoolArray:
    """Return the mask of the highest of each row of `scores`; the first on a tie."""
    return np.equal(np.arange(scores.shape[1]), scores.argmax(axis=1)[:, None])


class MultiLabelClassifier(LinearClassifier):
    """A multi-label classifier. A label's probability is the sigmoid of its score."""

    @property
    def _rule(self) -> MultiLabelSettings:
        assert isinstance(self.settings.task, MultiLabelSettings)
        return self.settings.task

    def _compute_prior_scores(self) -> Float64Array:
        return compute_clipped_log(self.priors) - compute_clipped_log(1 - self.priors)

    def build_columns(
        self,
        scores: Float64Array,
        known: list[int],
        top: int | None,
        threshold: float | None,
        with_scores: bool,
    ) -> dict[str, Sequence[Any]]:
        """Return the output fields for `scores` and `known`, given `top`, `threshold` and `with_scores`."""
        probabilities = compute_sigmoid(scores)
        is_predicted = probabilities >= (self._rule.threshold if threshold is None else threshold)
        if threshold is None and not self._rule.allow_empty:
            is_predicted |= select_top_labels(scores)
        rows, columns = np.nonzero(is_predicted)
        order = np.argsort(-scores[rows, columns], kind="stable")
        predictions: list[list[Any]] = [[] for _ in known]
        for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
            predictions[row].append(self.classes.labels[column])
        return {
            "prediction": predictions,
            **build_score_columns(self.classes, scores, probabilities, known, top, with_scores),
        }

    def explain_scores(
        self, feature_batch: FeatureBatch, scores: Float64Array, max_count: int
    ) -> dict[str, Sequence[Any]]:
        """Return the `max_count` terms of `feature_batch` that most move the highest of `scores`."""
        return explain_top_score(self, feature_batch, scores, max_count)

    def summarize(self) -> dict[str, Any]:
        """Return the numbers of training documents, labels and terms, and the tuned threshold."""
        return super().summarize() | {"documents": self._rule.documents, "threshold": self._rule.threshold}
