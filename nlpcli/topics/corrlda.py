"""Correspondence LDA (Blei and Jordan, 2003): each annotation comes from the topic of one of the tokens."""

import heapq
from collections.abc import Sequence
from copy import copy
from typing import Any, Unpack

import numpy as np

from nlpcli.arguments import Name, PositiveInt, check_arguments
from nlpcli.classify.classes import Classes
from nlpcli.errors import DataError, UsageError, format_list
from nlpcli.numeric.csr import CsrMatrix, compute_offsets
from nlpcli.numeric.types import Float32Array, Float64Array, Int32Array
from nlpcli.records import Batch
from nlpcli.records.arguments import Data
from nlpcli.records.batch import Label
from nlpcli.records.labels import normalize_label
from nlpcli.records.stream import RecordStream
from nlpcli.store.serialized import SerializedModel
from nlpcli.text import stages
from nlpcli.text.arguments import BagArguments, open_text_input
from nlpcli.topics.estimators import AnnotationEstimator
from nlpcli.topics.matrices import ThreadGroup
from nlpcli.topics.model import TopicModel
from nlpcli.topics.response_chain import compute_frequencies, fit_response, weigh_topics
from nlpcli.topics.settings import TOP_ANNOTATIONS, TOP_WORDS, Settings
lazy from nlpcli.topics.corpus import TopicCorpus
lazy from nlpcli.topics.response_plots import plot_annotations
lazy from nlpcli.vectors.identity import read_identities

# With the tiny alpha of short documents, CVB0 finds one mode of the posterior. A larger alpha gives a result
# closer to the mean of the modes, which predicts better.
_MIN_PREDICTION_ALPHA = 0.1
# In documents times annotations.
_BLOCK_SIZE = 2**20


def train_corrlda(corpus: TopicCorpus, settings: Settings, workers: ThreadGroup) -> CorrespondenceTopicModel:
    """Fit the terms and the annotations of `corpus` with `settings`, in the threads of `workers`."""
    lists = corpus.load_field_values()
    labels = [label for annotations in lists for label in annotations]
    if not labels:
        raise DataError(f'every "{settings.label_field}" is empty; add annotations, or check `label_field`')
    annotations = Classes({normalize_label(label): label for label in reversed(labels)}.values())
    offsets = compute_offsets(np.array(list(map(len, lists))))
    rows = CsrMatrix(offsets, annotations.find_indices(labels), np.ones(len(labels)))
    estimator = AnnotationEstimator(rows, len(annotations), settings.topics)
    base, probabilities = fit_response(corpus, estimator, settings, workers)
    return CorrespondenceTopicModel(base, probabilities.astype(np.float32), annotations)


class CorrespondenceTopicModel(TopicModel):
    """The topics of `base`, each with a row of `probabilities` over `annotations`."""

    def __init__(self, base: TopicModel, probabilities: Float32Array, annotations: Classes) -> None:
        super().__init__(*base.get_parameters())
        self.annotation_probabilities = probabilities
        self.annotations = annotations
        self._prediction_length = TOP_ANNOTATIONS
        self._predictor = copy(base)
        self._predictor.alpha = np.maximum(base.alpha, _MIN_PREDICTION_ALPHA)

    @check_arguments
    def apply(  # type: ignore[override]
        self,
        data: Data,
        *,
        top: PositiveInt = TOP_ANNOTATIONS,
        prefix: Name | None = None,
        **options: Unpack[BagArguments],
    ) -> RecordStream:
        """Return the records of `data` with `topics` and `prediction`, as `nlpcli topics` does.

        Args:
            data: The documents.
            top: The number of annotations in `prediction`.
            prefix: The prefix of the new fields.
            options: The reading and preprocessing options.
        """
        model = copy(self)
        model._prediction_length = top
        return TopicModel.apply(model, data, prefix=prefix, **options)

    def _infer_frequencies(self, rows: CsrMatrix) -> Float64Array:
        return compute_frequencies(self._predictor.infer_mixtures(rows), rows, self._predictor.alpha)

    def _select_labels(self, indices: list[int]) -> list[Label]:
        return [self.annotations.labels[index] for index in indices]

    def compute_fields(self, batch: Batch, rows: CsrMatrix) -> dict[str, list[Any]]:
        """Return `topics` and the most probable annotations for `batch`, whose known terms are `rows`."""
        frequencies = self._infer_frequencies(rows)
        names = self.annotations.names
        predictions: list[list[Label]] = []
        probabilities: list[dict[str, float]] = []
        for block in np.array_split(frequencies, 1 + rows.row_count * len(names) // _BLOCK_SIZE):
            scores = weigh_topics(block, self.annotation_probabilities)
            ranking = np.argsort(-scores, axis=1, kind="stable")[:, : self._prediction_length]
            for best, values in zip(
                ranking.tolist(), np.take_along_axis(scores, ranking, 1).tolist(), strict=True
            ):
                predictions.append(self._select_labels(best))
                probabilities.append({names[index]: value for index, value in zip(best, values, strict=True)})
        columns: dict[str, list[Any]] = {
            "prediction": predictions,
            "probabilities": probabilities,
            "known": rows.row_lengths.tolist(),
        }
        return super().compute_fields(batch, rows) | columns

    @check_arguments
    def rank_records(
        self,
        data: Data,
        *,
        query: str | Sequence[str],
        top: PositiveInt = TOP_WORDS,
        id_field: Name | None = None,
        **options: Unpack[BagArguments],
    ) -> list[dict[str, Any]]:
        """Return a record for each query, with the best documents as `hits`, as `nlpcli topics -q` does.

        Args:
            data: The documents, which need no annotations.
            query: One query or several. Each lists annotations, separated by commas or else by spaces.
            top: The number of hits of each query.
            id_field: The field that identifies a document; by default `id`, else `_id`, else its position.
            options: The reading and preprocessing options.
        """
        queries = [query] if isinstance(query, str) else list(query)
        query_columns = list(map(self._parse_query, queries))
        source, text_options = open_text_input(data, options, self.preprocessing.fields, id_field)

        def score_batch(batch: Batch) -> tuple[list[dict[str, Any]], list[list[float]]]:
            rows = self.to_known_terms(stages.bags(batch, text_options, self.preprocessing))
            frequencies = self._infer_frequencies(rows)
            weights = (self.annotation_probabilities[:, columns] for columns in query_columns)
            scores = [np.log(weigh_topics(frequencies, matrix)).sum(axis=1).tolist() for matrix in weights]
            return Batch(read_identities(batch, id_field).records).records(), scores

        rankings: list[list[dict[str, Any]]] = [[] for _ in queries]
        position = 1
        for identities, scores in source.map(score_batch):
            for ranking, query_scores in zip(rankings, scores, strict=True):
                best = heapq.nlargest(top, range(len(identities)), key=query_scores.__getitem__)
                ranking += (
                    {"id": position + row, **identities[row], "score": query_scores[row]} for row in best
                )
                ranking[:] = heapq.nlargest(top, ranking, key=lambda hit: hit["score"])
            position += len(identities)
        return [
            {"id": index, "text": text, "hits": hits}
            for index, (text, hits) in enumerate(zip(queries, rankings, strict=True), 1)
        ]

    def _parse_query(self, query: str) -> Int32Array:
        if query in self.annotations.indices:
            return self.annotations.find_indices([query])
        words = [word for part in query.split("," if "," in query else None) if (word := part.strip())]
        if not words:
            raise UsageError("`query` is empty; name an annotation")
        columns = self.annotations.find_indices(words)
        if unknown := [word for word, column in zip(words, columns.tolist(), strict=True) if column < 0]:
            raise UsageError(
                f"`query` names {format_list(unknown)}, but the model's annotations are "
                f"{format_list(sorted(self.annotations.names))}"
            )
        return columns

    def listing(self, top: int = TOP_WORDS) -> list[dict[str, Any]]:
        """Return each topic's `top` words, and as many `annotations` with their `annotation_weights`."""
        topics = super().listing(top)
        for topic in topics:
            probabilities = self.annotation_probabilities[topic["topic"]]
            best = np.argsort(-probabilities, kind="stable")[:top]
            topic["annotations"] = self._select_labels(best.tolist())
            topic["annotation_weights"] = [float(f"{weight:.6g}") for weight in probabilities[best]]
        return topics

    def format_listing(self, batch: Batch) -> Batch:
        """Return the topics in `batch` as table rows, with their words and annotations joined."""
        annotations = [" ".join(map(normalize_label, topic["annotations"])) for topic in batch.rows]
        return super().format_listing(batch).set_fields({"annotations": annotations})

    def draw_plot(self, topics: list[dict[str, Any]], path: str) -> None:
        """Draw the words and the annotations of `topics` in the file `path`."""
        plot_annotations(topics, path)

    def serialize(self, as_text: bool) -> SerializedModel:
        """Return the tables of any topic model and that of the annotations, whatever `as_text`."""
        stored = super().serialize(as_text)
        probabilities = np.ascontiguousarray(self.annotation_probabilities.T)
        table = {"annotation": self.annotations.labels, "probabilities": probabilities}
        tables: dict[str, Any] = stored.tables | {"annotations": table}
        return SerializedModel(stored.kind, stored.settings, tables, stored.preprocessing)

    @classmethod
    def from_stored(cls, base: TopicModel, stored: SerializedModel) -> TopicModel:
        """Return the model `base` with the annotations in `stored`."""
        labels = stored.get_values("annotations", "annotation", Label)
        annotations = Classes(labels)
        stored.require_valid(0 < len(annotations) == len(labels), "it has no annotations, or a duplicate")
        probabilities = stored.get_array("annotations", "probabilities", np.float32, (None, len(base.alpha)))
        is_valid = ((probabilities > 0) & (probabilities <= 1)).all()
        stored.require_valid(is_valid, '"probabilities" has a number that is not above 0 and at most 1')
        return cls(base, probabilities.T, annotations)
