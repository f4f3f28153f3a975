"""A trained topic model, from any algorithm: its topics' words, and the mixtures of new documents."""

from collections.abc import Iterator
from functools import partial
from pkgutil import resolve_name
from typing import Annotated, Any, Unpack

import msgspec
import numpy as np
from numpy.typing import NDArray

from nlpcli.arguments import FilePath, Name, PositiveInt, check_arguments
from nlpcli.errors import warn
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.strings import StringTable
from nlpcli.numeric.types import Float32Array, Float64Array, Int64Array
from nlpcli.records import Batch, Source
from nlpcli.records.arguments import Data
from nlpcli.records.stream import RecordStream
from nlpcli.store.model import Model
from nlpcli.store.serialized import SerializedModel
from nlpcli.text import stages
from nlpcli.text.arguments import BagArguments, open_text_input
from nlpcli.text.bags import TermCountMatrix
from nlpcli.text.prep import BAG_OF_WORDS, PreprocessingConfig, TextOptions
from nlpcli.topics import inference
from nlpcli.topics.algorithms import ALGORITHMS
from nlpcli.topics.matrices import MIN_WEIGHT, ThreadGroup, normalize_sums, pad_columns, to_checked_matrix
from nlpcli.topics.priors import get_default_alpha
from nlpcli.topics.settings import MAX_PRIOR, MAX_TOPICS, MIN_PRIOR, TOP_WORDS
lazy from nlpcli.topics.display import format_topic_table, plot_groups, plot_topics
lazy from nlpcli.topics.groups import average_groups

_MILLION = 1e6


class TopicModel(Model):
    """P(term | topic) is proportional to `counts[term, topic] + beta`. `alpha` is the prior of a mixture.

    `terms` is the vocabulary, `preprocessing` is applied to documents, and `metadata` describes the training.
    """

    extra_fields: tuple[str, ...] = ()
    """The fields that the model reads from a document, besides its terms."""

    def __init__(
        self,
        terms: StringTable,
        counts: Float32Array,
        alpha: Float64Array,
        beta: float,
        preprocessing: PreprocessingConfig = BAG_OF_WORDS,
        metadata: dict[str, Any] | None = None,
    ) -> None:
        self.terms = terms.build_hash_table()
        self.counts = counts
        self.alpha = alpha
        self.beta = beta
        self.preprocessing = preprocessing
        self.metadata = metadata or {}
        self.sizes: Float64Array = counts.sum(axis=0, dtype=np.float64)

    def get_parameters(
        self,
    ) -> tuple[StringTable, Float32Array, Float64Array, float, PreprocessingConfig, dict[str, Any]]:
        """Return the constructor's arguments, with which a subclass extends this model."""
        return self.terms, self.counts, self.alpha, self.beta, self.preprocessing, self.metadata

    @check_arguments
    def apply(  # type: ignore[override]
        self, data: Data, *, prefix: Name | None = None, **options: Unpack[BagArguments]
    ) -> RecordStream:
        """Return the records of `data` with the field `topics`, as `nlpcli topics` does.

        Args:
            data: The documents.
            prefix: The prefix of the new field.
            options: The reading and preprocessing options.
        """
        source, text_options = self._open_input(data, options)
        return RecordStream(source, partial(self.add_topics, options=text_options), prefix)

    @check_arguments
    def average_topics(
        self, data: Data, *, by: Name, plot: FilePath | None = None, **options: Unpack[BagArguments]
    ) -> list[dict[str, Any]]:
        """Return the mean `topics` of each group of documents, as `nlpcli topics --by` does.

        Args:
            data: The documents.
            by: The field whose values are the groups.
            plot: A .svg, .png or .pdf file to draw the means in.
            options: The reading and preprocessing options.
        """
        source, text_options = self._open_input(data, options, by)
        groups = average_groups(
            source, by, lambda batch: self.infer_record_mixtures(batch, self._read_terms(batch, text_options))
        )
        if plot is not None:
            plot_groups(self.listing(2), groups, str(plot))
        name = f"original_{by}" if by in ("n", "topics") else by
        return [
            {name: label, "n": count, "topics": round_proportions(mean[None])[0].tolist()}
            for label, count, mean in groups
        ]

    def _open_input(
        self, data: Data, options: BagArguments, by: str | None = None
    ) -> tuple[Source, TextOptions]:
        source, text_options = open_text_input(
            data, options, self.preprocessing.fields, self.extra_fields, by
        )
        # Even a short line gets a value for each topic, so the batch size follows the output.
        return source.replace(batch_bytes=min(source.batch_bytes, 2**24 // len(self.alpha))), text_options

    @check_arguments
    def list_topics(
        self, *, top: PositiveInt = TOP_WORDS, plot: FilePath | None = None
    ) -> list[dict[str, Any]]:
        """Return a record for each topic, as `nlpcli topics --list` does.

        Args:
            top: The number of words of each topic.
            plot: A .svg, .png or .pdf file to draw the topics in.
        """
        topics = self.listing(top)
        if plot is not None:
            self.draw_plot(topics, str(plot))
        return topics

    def draw_plot(self, topics: list[dict[str, Any]], path: str) -> None:
        """Draw the records `topics` of `listing` in the file `path`."""
        plot_topics(topics, path)

    def format_listing(self, batch: Batch) -> Batch:
        """Return the records of `listing` in `batch` as table rows."""
        return format_topic_table(batch)

    def get_probabilities(self, term_ids: NDArray[Any] | slice = slice(None)) -> Float64Array:
        """Return P(term | topic), with a row for each of `term_ids`."""
        return (self.counts[term_ids].astype(np.float64) + self.beta) / (
            self.sizes + self.beta * len(self.terms)
        )

    def select_top_terms(self, top: int = TOP_WORDS) -> Int64Array:
        """Return the ids of each topic's `top` most probable terms. Ties go to the lower id."""
        top = min(top, len(self.terms))
        top_ids = []
        for counts in self.counts.T:
            candidates = np.flatnonzero(counts >= np.partition(counts, -top)[-top])
            top_ids.append(candidates[np.argsort(-counts[candidates], kind="stable")[:top]])
        return np.array(top_ids)

    def listing(self, top: int = TOP_WORDS) -> list[dict[str, Any]]:
        """Return the records of `nlpcli topics --list`, with the `top` words of each topic."""
        proportions = round_proportions(normalize_sums(self.sizes[None], axis=1))[0].tolist()
        return [
            {
                "topic": topic,
                "words": self.terms.take(terms).tolist(),
                "weights": [float(f"{weight:.6g}") for weight in self.get_probabilities(terms)[:, topic]],
                "share": proportions[topic],
            }
            for topic, terms in enumerate(self.select_top_terms(top))
        ]

    def to_known_terms(self, bags: TermCountMatrix) -> CsrMatrix:
        """Return the matrix of `bags` over the model's term ids, without unknown terms."""
        return to_checked_matrix(bags).remap_columns(self.terms.find_ids(bags.terms))

    def infer_mixtures(self, rows: CsrMatrix, workers: ThreadGroup = ThreadGroup()) -> Float64Array:  # noqa: B008
        """Return the expected topic proportions of `rows`, in `workers`. An empty row gets the prior's."""
        bags, words = self._compact_terms(rows)
        expected = inference.infer_topic_counts(bags, words, pad_columns(self.alpha), workers)[
            :, : len(self.alpha)
        ]
        return normalize_sums(np.maximum(expected, 0) + self.alpha, axis=1)

    def compute_log_likelihoods(self, rows: CsrMatrix, mixtures: Float64Array) -> Float64Array:
        """Return the log-likelihood of each of `rows` under its row of `mixtures`."""
        bags, words = self._compact_terms(rows)
        return inference.compute_log_likelihoods(bags, pad_columns(mixtures), words)

    def _compact_terms(self, rows: CsrMatrix) -> tuple[CsrMatrix, Float32Array]:
        bags, terms = inference.compact_columns(rows.astype(np.float32), len(self.terms))
        return bags, pad_columns(np.maximum(self.get_probabilities(terms), MIN_WEIGHT))

    def add_topics(self, batch: Batch, options: TextOptions = stages.NO_OPTIONS) -> Batch:
        """Return `batch`, preprocessed by `options`, with the field `topics`."""
        return batch.answer(self.compute_fields(batch, self._read_terms(batch, options)))

    def _read_terms(self, batch: Batch, options: TextOptions) -> CsrMatrix:
        rows = self.to_known_terms(stages.bags(batch, options, self.preprocessing))
        empty_count = int(np.count_nonzero(rows.row_lengths == 0))
        warn("a document has no term that the model knows, so it gets the prior's topics", empty_count)
        return rows

    def compute_fields(self, batch: Batch, rows: CsrMatrix) -> dict[str, list[Any]]:
        """Return the output columns for `batch`, whose known terms are `rows`."""
        return {"topics": round_proportions(self.infer_record_mixtures(batch, rows)).tolist()}

    def infer_record_mixtures(self, batch: Batch, rows: CsrMatrix) -> Float64Array:
        """Return the mixtures of the records of `batch`, whose known terms are `rows`."""
        mixtures = np.empty((rows.row_count, len(self.alpha)))
        for model, indices, period_rows in self.split_periods(rows, self.read_periods(batch)):
            mixtures[indices] = model.infer_mixtures(period_rows)
        return mixtures

    def read_periods(self, batch: Batch) -> Float64Array | None:
        """Return the period id of each record of `batch`, or None if the topics do not depend on it."""
        return None

    def create_period_model(self, period_id: float) -> TopicModel:
        """Return the model for the documents of the period `period_id`."""
        return self

    def split_periods(
        self, rows: CsrMatrix, period_ids: Float64Array | None
    ) -> Iterator[tuple[TopicModel, Int64Array | slice, CsrMatrix]]:
        """Yield the model of each period in `period_ids`, with the indices and the matrix of its `rows`."""
        if period_ids is None:
            yield self, slice(None), rows
            return
        for period_id in sorted(set(period_ids.tolist())):
            indices = np.flatnonzero(period_ids == period_id)
            yield self.create_period_model(period_id), indices, rows.take_rows(indices)

    def summarize(self) -> dict[str, Any]:
        """Return the model's size and training metadata."""
        return {"topics": len(self.alpha), "terms": len(self.terms), **self.metadata}

    def get_details(self) -> dict[str, Any]:
        """Return the model's size and each topic's top words."""
        words = [" ".join(topic["words"]) for topic in self.listing()]
        return {"topics": len(self.alpha), "terms": len(self.terms), "words": words}

    def serialize(self, as_text: bool) -> SerializedModel:
        """Return the model's tables, which do not depend on `as_text`."""
        tables: dict[str, dict[str, Any]] = {
            "topics": {"alpha": self.alpha},
            "terms": {"term": self.terms, "counts": self.counts},
        }
        return SerializedModel(
            "topics", self.metadata | {"beta": self.beta}, tables, self.preprocessing.to_header()
        )

    @classmethod
    def deserialize(cls, stored: SerializedModel) -> TopicModel:
        """Return the model in `stored`."""
        terms = stored.get_strings("terms", "term")
        stored.require_valid(len(terms), "it has no terms")
        stored.require_valid(terms.has_unique_strings(), "it has a duplicate term")
        counts = stored.get_array("terms", "counts", np.float32, (None, None))
        topic_count = counts.shape[1]
        stored.require_valid(
            1 <= topic_count <= MAX_TOPICS, f'"counts" must hold from 1 to {MAX_TOPICS} topics'
        )
        stored.require_valid(counts.min() >= 0 and counts.max() <= 1e30, '"counts" has a number out of range')
        alpha = np.full(topic_count, get_default_alpha(topic_count))
        if stored.get_row_count("topics"):
            alpha = stored.get_array("topics", "alpha", np.float64, (topic_count,))
        stored.require_valid(
            ((alpha >= MIN_PRIOR) & (alpha <= MAX_PRIOR)).all(),
            f'an "alpha" is not between {MIN_PRIOR:g} and {MAX_PRIOR:g}',
        )
        beta = stored.get_setting("beta", Annotated[float, msgspec.Meta(ge=0, le=MAX_PRIOR)], 0.0)
        metadata = {name: value for name, value in stored.settings.items() if name != "beta"}
        preprocessing = PreprocessingConfig.from_header(stored.preprocessing, BAG_OF_WORDS)
        model = TopicModel(terms, counts, alpha, beta, preprocessing, metadata)
        stored.require_valid(model.sizes.any() and (beta or model.sizes.all()), "a topic has no counts")
        entry = ALGORITHMS.get(str(metadata.get("algorithm")), ALGORITHMS["lda"])
        model_class: type[TopicModel] = resolve_name(entry.model)
        return model_class.from_stored(model, stored)

    @classmethod
    def from_stored(cls, base: TopicModel, stored: SerializedModel) -> TopicModel:
        """Return the model `base`, extended by the parameters that this class reads from `stored`."""
        return base


def round_proportions(proportions: Float64Array) -> Float64Array:
    """Round `proportions` to six decimals by the largest remainder method, so that each row sums to 1."""
    scaled = proportions * _MILLION
    floors = np.floor(scaled)
    missing = _MILLION - floors.sum(axis=1, keepdims=True)
    ranks = np.argsort(np.argsort(floors - scaled, axis=1, kind="stable"), axis=1)
    rounded: Float64Array = (floors + (ranks < missing)) / _MILLION
    return rounded
