"""The dynamic topic model (Blei and Lafferty 2006): topics whose words and shares change between periods."""

from datetime import date
from typing import Any, NamedTuple, override

import numpy as np

from nlpcli.errors import warn
from nlpcli.numeric.strings import StringTable
from nlpcli.numeric.types import Float32Array, Float64Array, Int32Array, Int64Array
from nlpcli.records import Batch
from nlpcli.store.serialized import SerializedModel
from nlpcli.topics import display
from nlpcli.topics.drift import MAX_LOG_RATIO
from nlpcli.topics.matrices import normalize_sums
from nlpcli.topics.model import TopicModel, round_proportions
from nlpcli.topics.periods import compute_period_ids, format_period, read_times
from nlpcli.topics.settings import MAX_PRIOR, MAX_TIME, MIN_PERIOD, MIN_PRIOR, TOP_WORDS, Period

_MAX_DATE_IDS = {"day": date.max.toordinal() - 1, "week": (date.max.toordinal() - 1) // 7}


class Periods(NamedTuple):
    """The periods that have training documents, in ascending order: the columns of the table `periods`."""

    id: Float64Array
    documents: Int64Array
    alpha: Float64Array
    sizes: Float32Array
    """The tokens of each topic."""


class Drift(NamedTuple):
    """In period t, the count of `term[i]` in `topic[i]` is multiplied by exp(`log_ratios[i, t]`)."""

    term: Int32Array
    topic: Int32Array
    log_ratios: Float32Array


class DynamicTopicModel(TopicModel):
    """The topics of `base`, which are the mean over time, with their `periods` and `drift`."""

    def __init__(self, base: TopicModel, periods: Periods, drift: Drift) -> None:
        super().__init__(*base.get_parameters())
        self.periods = periods
        self.drift = drift
        self.extra_fields = (self.metadata["time_field"],)

    @override
    def read_periods(self, batch: Batch) -> Float64Array | None:
        """Return the period id of each record of `batch`, or None if the records have no time field."""
        [field] = self.extra_fields
        if not batch.contains_field(field):
            warn(
                f'a document has no "{field}" field, so it gets the topics of all periods together',
                len(batch),
            )
            return None
        period_ids = compute_period_ids(read_times(batch, field), self.metadata["period"])
        nearest: Float64Array = np.clip(period_ids, self.periods.id[0], self.periods.id[-1])
        outside_count = int(np.count_nonzero(nearest != period_ids))
        warn("a document's time is outside the model's periods, so it gets the nearest one", outside_count)
        return nearest

    @override
    def create_period_model(self, period_id: float) -> TopicModel:
        """Return the static model of `period_id`. An empty period interpolates between its neighbors."""
        position = float(np.interp(period_id, self.periods.id, np.arange(len(self.periods.id))))
        neighbors = [int(np.floor(position)), int(np.ceil(position))]
        weights = np.array([1 - position % 1, position % 1])
        counts = self.counts.copy()
        counts[self.drift.term, self.drift.topic] *= np.exp(
            (self.drift.log_ratios[:, neighbors] * weights).sum(axis=1)
        )
        counts *= self.sizes / np.maximum(counts.sum(axis=0, dtype=np.float64), 1e-30)
        alpha = (self.periods.alpha[neighbors] ** weights[:, None]).prod(axis=0)
        return TopicModel(self.terms, counts, alpha, self.beta, self.preprocessing)

    @override
    def listing(self, top: int = TOP_WORDS) -> list[dict[str, Any]]:
        """Return each topic's record, with its share and its `top` words in each of its `periods`."""
        topics: list[dict[str, Any]] = [topic | {"periods": []} for topic in super().listing(top)]
        shares = round_proportions(normalize_sums(self.periods.sizes.astype(np.float64), axis=1)).tolist()
        for index, period_id in enumerate(self.periods.id.tolist()):
            period = {
                "period": format_period(period_id, self.metadata["period"]),
                "documents": int(self.periods.documents[index]),
            }
            for topic, words in enumerate(self.create_period_model(period_id).listing(top)):
                del words["topic"]
                topics[topic]["periods"].append(period | words | {"share": shares[index][topic]})
        return topics

    @override
    def format_listing(self, batch: Batch) -> Batch:
        """Return a table row for each period of each topic in `batch`."""
        return Batch.of(
            {
                "topic": row["topic"],
                "period": str(period["period"]),
                "share": period["share"],
                "words": " ".join(period["words"]),
            }
            for row in batch.rows
            for period in row["periods"]
        )

    @override
    def draw_plot(self, topics: display.TopicList, path: str) -> None:
        """Draw the share and the leading words of each of `topics` over time, in the file `path`."""
        words = [display.select_leading_words(topic) for topic in topics]
        term_ids = np.array([self.terms.find_ids(StringTable.from_strings(row)) for row in words])
        topic_ids = np.arange(len(topics))
        probabilities = [
            self.create_period_model(period_id).get_probabilities()[term_ids, topic_ids[:, None]]
            for period_id in self.periods.id.tolist()
        ]
        curves = np.stack(probabilities, axis=2)
        display.plot_trends(topics, self.periods.id, list(zip(words, curves, strict=True)), path)

    @override
    def summarize(self) -> dict[str, Any]:
        """Return the model's size and training metadata."""
        return super().summarize() | {"periods": len(self.periods.id)}

    @override
    def serialize(self, as_text: bool) -> SerializedModel:
        """Return the model's tables, which do not depend on `as_text`."""
        stored = super().serialize(as_text)
        tables = stored.tables | {"periods": self.periods._asdict(), "drift": self.drift._asdict()}
        return SerializedModel(stored.kind, stored.settings, tables, stored.preprocessing)

    @classmethod
    @override
    def from_stored(cls, base: TopicModel, stored: SerializedModel) -> TopicModel:
        """Return `base` with the periods and the drift in `stored`."""
        stored.get_setting("time_field", str)
        max_id = _MAX_DATE_IDS.get(stored.get_setting("period", Period))
        stored.require_valid(stored.get_row_count("periods"), "it has no periods")
        periods = Periods(
            stored.get_array("periods", "id", np.float64),
            stored.get_array("periods", "documents", np.int64),
            stored.get_array("periods", "alpha", np.float64, (None, len(base.alpha))),
            stored.get_array("periods", "sizes", np.float32, (None, len(base.alpha))),
        )
        drift = Drift(
            stored.get_array("drift", "term", np.int32),
            stored.get_array("drift", "topic", np.int32),
            stored.get_array("drift", "log_ratios", np.float32, (None, len(periods.id))),
        )
        ranges: list[tuple[str, Any, float, float]] = [
            ("id", periods.id, 0 if max_id else -MAX_TIME / MIN_PERIOD, max_id or MAX_TIME / MIN_PERIOD),
            ("alpha", periods.alpha, MIN_PRIOR, MAX_PRIOR),
            ("sizes", periods.sizes, 0, 1e30),
            ("term", drift.term, 0, len(base.terms) - 1),
            ("topic", drift.topic, 0, len(base.alpha) - 1),
            ("log_ratios", drift.log_ratios, -MAX_LOG_RATIO, MAX_LOG_RATIO),
        ]
        for name, values, low, high in ranges:
            stored.require_valid(
                ((values >= low) & (values <= high)).all(), f'"{name}" has a number out of range'
            )
        stored.require_valid((np.diff(periods.id) > 0).all(), "its periods are not in ascending order")
        stored.require_valid(periods.sizes.any(axis=1).all(), "a period has no tokens")
        return cls(base, periods, drift)
