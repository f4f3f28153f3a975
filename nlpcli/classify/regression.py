"""A linear model that predicts a number."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nlpcli.classify.classifier import FeatureBatch
from nlpcli.classify.decisions import explain_top_score
from nlpcli.classify.linear import LinearClassifier, RegressionSettings
from nlpcli.numeric.types import Float64Array, Int64Array


class LinearRegressor(LinearClassifier):
    """A ridge regressor. It has one class, whose score is the standardized prediction."""

    has_probabilities = False

    @property
    def _target(self) -> RegressionSettings:
        assert isinstance(self.settings.task, RegressionSettings)
        return self.settings.task

    def _compute_prior_scores(self) -> Float64Array:
        return np.zeros(1)

    def build_columns(
        self,
        scores: Float64Array,
        known: list[int],
        top: int | None,
        threshold: float | None,
        with_scores: bool,
    ) -> dict[str, Sequence[Any]]:
        """Return the fields for `scores` and `known`. `top`, `threshold` and `with_scores` are unset."""
        predictions = self._target.mean + self._target.deviation * scores[:, 0]
        intervals = predictions[:, None] + self._target.residuals
        return {"prediction": predictions.tolist(), "prediction_interval": intervals.tolist(), "known": known}

    def compute_contributions(
        self, feature_batch: FeatureBatch, winners: Int64Array, runners_up: Int64Array
    ) -> Float64Array:
        """Return what each term in `feature_batch` adds to the number. `winners` are 0, `runners_up` -1."""
        return super().compute_contributions(feature_batch, winners, runners_up) * self._target.deviation

    def explain_scores(
        self, feature_batch: FeatureBatch, scores: Float64Array, max_count: int
    ) -> dict[str, Sequence[Any]]:
        """Return the `max_count` terms of `feature_batch` that most move `scores`."""
        return explain_top_score(self, feature_batch, scores, max_count)

    def summarize(self) -> dict[str, Any]:
        """Return the numbers of training documents and terms, and the cost."""
        summary = super().summarize()
        del summary["classes"]
        return summary | {"cost": self.settings.cost}

    def get_details(self, top: int = 10) -> dict[str, Any]:
        """Return the summary, and the `top` terms that most raise and lower the prediction."""
        weights = self.compute_term_strengths().sum_rows()
        top_terms = {}
        for name, strengths in (("higher", weights), ("lower", -weights)):
            strongest = np.argsort(-strengths, kind="stable")[:top]
            top_terms[name] = self.terms.strings.take(strongest[strengths[strongest] > 0]).tolist()
        return {**self.summarize(), "telling": top_terms}
