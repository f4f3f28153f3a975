"""Supervised LDA, for a number (Blei and McAuliffe, 2007) or a class (Wang, Blei and Li, 2009)."""

from typing import Any

import numpy as np

from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.types import Float64Array
from nlpcli.records import Batch
from nlpcli.records.batch import Label
from nlpcli.store.serialized import SerializedModel
from nlpcli.topics.estimators import ClassEstimator, NumberEstimator
from nlpcli.topics.matrices import ThreadGroup
from nlpcli.topics.model import TopicModel, round_proportions
from nlpcli.topics.response_chain import compute_frequencies, fit_response, weigh_topics
from nlpcli.topics.settings import TOP_WORDS, Settings
lazy from nlpcli.classify.classes import Classes
lazy from nlpcli.classify.decisions import build_prediction_columns
lazy from nlpcli.topics.corpus import TopicCorpus
lazy from nlpcli.topics.response_plots import plot_coefficients


def train_slda(corpus: TopicCorpus, settings: Settings, workers: ThreadGroup) -> SupervisedTopicModel:
    """Fit the terms and the targets of `corpus` with `settings`, in the threads of `workers`."""
    targets = corpus.load_field_values()
    if settings.task == "classify":
        labels = Classes()
        indices = labels.add_labels(targets)
        classes, new_indices = labels.sort_classes()
        estimator = ClassEstimator(new_indices[indices], len(classes), settings.topics)
        return SupervisedTopicModel(*fit_response(corpus, estimator, settings, workers), classes)
    values = np.array(targets)
    mean, deviation = values.mean(), values.std()
    regression = NumberEstimator((values - mean) / (deviation or 1), settings.topics)
    base, coefficients = fit_response(corpus, regression, settings, workers)
    base.metadata["noise"] = float(f"{deviation / regression.precision**0.5:.6g}")
    # Topic frequencies sum to 1, so the coefficients include the intercept.
    return SupervisedTopicModel(base, mean + deviation * coefficients)


class SupervisedTopicModel(TopicModel):
    """The topics of `base`, with a row of `coefficients` for each: one value, or one for each of `classes`.

    Their product with a document's topic frequencies is the predicted number, or the classes' logits.
    """

    def __init__(self, base: TopicModel, coefficients: Float64Array, classes: Classes | None = None) -> None:
        super().__init__(*base.get_parameters())
        self.coefficients = coefficients
        self.classes = classes

    def compute_fields(self, batch: Batch, rows: CsrMatrix) -> dict[str, list[Any]]:
        """Return `topics` and the prediction for `batch`, whose known terms are `rows`."""
        mixtures = self.infer_mixtures(rows)
        scores = weigh_topics(compute_frequencies(mixtures, rows, self.alpha), self.coefficients)
        known = rows.row_lengths.tolist()
        columns: dict[str, Any] = {"topics": round_proportions(mixtures).tolist()}
        if self.classes:
            columns.update(build_prediction_columns(self.classes, scores, known))
            return columns
        return {**columns, "prediction": scores[:, 0].tolist(), "known": known}

    def listing(self, top: int = TOP_WORDS) -> list[dict[str, Any]]:
        """Return each topic's `top` words, and its `coefficient` or its `coefficients` by class."""
        topics = super().listing(top)
        for topic, row in zip(topics, self.coefficients.tolist(), strict=True):
            if self.classes:
                topic["coefficients"] = dict(zip(self.classes.names, row, strict=True))
            else:
                topic["coefficient"] = row[0]
        return topics

    def format_listing(self, batch: Batch) -> Batch:
        """Return the topics in `batch` as table rows, with the largest coefficient of each and its class."""
        rows = []
        for topic, row in zip(batch.rows, super().format_listing(batch).rows, strict=True):
            if self.classes:
                name, value = max(topic["coefficients"].items(), key=lambda item: item[1])
                cells = {"class": name, "coefficient": value}
            else:
                cells = {"coefficient": topic["coefficient"]}
            words = row.pop("words")
            rows.append(row | cells | {"words": words})
        return Batch.of(rows)

    def draw_plot(self, topics: list[dict[str, Any]], path: str) -> None:
        """Draw the coefficients of `topics` in the file `path`."""
        plot_coefficients(topics, path)

    def serialize(self, as_text: bool) -> SerializedModel:
        """Return the tables of any topic model, with the coefficients and the classes, whatever `as_text`."""
        stored = super().serialize(as_text)
        tables: dict[str, Any] = stored.tables | {
            "topics": {"alpha": self.alpha, "coefficients": self.coefficients}
        }
        if self.classes:
            tables["classes"] = {"label": self.classes.labels}
        return SerializedModel(stored.kind, stored.settings, tables, stored.preprocessing)

    @classmethod
    def from_stored(cls, base: TopicModel, stored: SerializedModel) -> TopicModel:
        """Return the model `base` with the coefficients and the classes in `stored`."""
        labels = stored.get_values("classes", "label", Label)
        classes = Classes(labels)
        stored.require_valid(len(classes) == len(labels), "it has a duplicate class")
        shape = (len(base.alpha), len(classes) or 1)
        coefficients = stored.get_array("topics", "coefficients", np.float64, shape)
        stored.require_valid((abs(coefficients) < 1e200).all(), '"coefficients" has a number out of range')
        return cls(base, coefficients, classes or None)
