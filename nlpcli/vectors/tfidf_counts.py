"""The term statistics of a tf-idf model, before its cutoffs: what `tfidf-train --counts-only` stores."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
import numpy as np

from nlpcli.errors import ModelError
from nlpcli.numeric.strings import StringTable
from nlpcli.store.model import Model
from nlpcli.store.serialized import Column, SerializedModel
from nlpcli.text.prep import BAG_OF_WORDS, PreprocessingConfig
from nlpcli.vectors.counts import Cutoffs, TermCounter, TermStatistics
from nlpcli.vectors.tfidf import Scheme, TfidfModel, read_cutoffs

KIND = "tfidf-counts"


@dataclass(frozen=True, repr=False)
class TfidfCounts(Model):
    """A shard's `statistics`, with the `scheme` and `cutoffs` that the merged model will have."""

    statistics: TermStatistics
    scheme: Scheme
    cutoffs: Cutoffs

    @classmethod
    def from_shards(cls, shards: Iterable[TfidfCounts]) -> TfidfCounts:
        counts = TermCounter()
        for shard in shards:
            counts.add_statistics(shard.statistics)
        counts.require_terms()
        return cls(counts.get_statistics(), shard.scheme, shard.cutoffs)

    @property
    def preprocessing(self) -> PreprocessingConfig:
        """The preprocessing of the counted documents."""
        return self.statistics.preprocessing

    @property
    def merge_settings(self) -> dict[str, Any]:
        return self.scheme.to_header() | self.cutoffs.to_header()

    def estimate_model(self) -> TfidfModel:
        counts = TermCounter()
        counts.add_statistics(self.statistics)
        return TfidfModel.from_counts(counts, self.scheme, self.cutoffs)

    def get_details(self) -> dict[str, Any]:
        """Return the numbers of documents and terms."""
        return {"documents": self.statistics.document_count, "terms": len(self.statistics.terms)}

    summarize = get_details

    def serialize(self, as_text: bool) -> SerializedModel:
        """Return the tables, which do not depend on `as_text`."""
        terms, frequencies, totals, documents, preprocessing = self.statistics
        settings = self.scheme.to_header() | {"documents": documents, "cutoffs": self.cutoffs.to_header()}
        terms = StringTable(*terms.get_validated_buffers())
        columns: dict[str, Column] = {"term": terms, "df": frequencies, "count": totals}
        return SerializedModel(KIND, settings, {"terms": columns}, preprocessing.to_header())


def deserialize(stored: SerializedModel) -> TfidfCounts:
    """Return the counts in `stored`, which may also be a finished model without cutoffs."""
    cutoffs = read_cutoffs(stored)
    if cutoffs is None or (stored.kind != KIND and cutoffs != Cutoffs()):
        raise ModelError(
            f"{stored.name}: the model may have dropped terms, so it cannot be merged; "
            "train each shard with `counts_only`"
        )
    terms, frequencies = stored.get_strings("terms", "term"), stored.get_array("terms", "df", np.int64)
    totals = stored.get_array("terms", "count", np.float64) if stored.kind == KIND else np.zeros(len(terms))
    documents = stored.get_setting("documents", Annotated[int, msgspec.Meta(ge=1, le=2**48)])
    stored.require_valid(((frequencies >= 0) & (frequencies <= documents)).all(), 'a "df" is out of range')
    stored.require_valid(((totals >= 0) & (totals < 1e300)).all(), 'a "count" is out of range')
    stored.require_valid(terms.has_unique_strings(), "it has a duplicate term")
    preprocessing = PreprocessingConfig.from_header(stored.preprocessing, BAG_OF_WORDS)
    statistics = TermStatistics(terms, frequencies, totals, documents, preprocessing)
    return TfidfCounts(statistics, Scheme.deserialize(stored), cutoffs)
