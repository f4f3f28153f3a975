"""Ranks the documents of an index for queries."""

from contextlib import suppress
from itertools import pairwise

import msgspec
import numpy as np

from nlpcli.errors import MismatchError
from nlpcli.numeric.csr import compute_offsets
from nlpcli.numeric.types import Float64Array, Int64Array
from nlpcli.records import Batch, Record
from nlpcli.retrieval.kernels.postings import MaxScoreRanker
from nlpcli.text import stages
from nlpcli.text.prep import PreprocessingConfig, TextOptions
from nlpcli.vectors import weighting
from nlpcli.vectors.counts import to_matrix
from nlpcli.vectors.index import Index, Method, select_stop_list
from nlpcli.vectors.kernels import formatting

K1 = 1.5
B = 0.75

Query = tuple[Int64Array, Int64Array, Float64Array]
"""The start and end of each indexed term's postings, and its weight, by descending weight."""


class Searcher:
    """Ranks the documents of `index` by `method`: BM25 with `k1` and `b`, or summed textbook tf-idf.

    Unless `every_word` is set, BM25 ignores the stop words of the index's stemmer in queries that have other
    terms: a question's "what" is rare in documents, and would weigh as much as its subject.
    """

    def __init__(
        self, index: Index, method: Method = "bm25", k1: float = K1, b: float = B, every_word: bool = False
    ) -> None:
        self.index = index.load_into_memory()
        is_bm25 = method == "bm25"
        self._idf = weighting.bm25_idf if is_bm25 else weighting.textbook_idf
        self._stopwords = select_stop_list(index.preprocessing) if is_bm25 and not every_word else None
        lengths = index.content_lengths if self._stopwords and index.content_lengths.any() else index.lengths
        norms = weighting.bm25_half_counts(lengths, k1, b) if is_bm25 else lengths
        self._ranker = MaxScoreRanker(index.postings.values, index.counts, norms, is_bm25)

    def search(self, query: str, top: int = 10) -> list[Record]:
        """Return at most `top` hits for the text `query`, best first."""
        hits: list[Record] = self.add_hits(Batch([{"text": query}]), top=top).records()[0]["hits"]
        return hits

    def add_hits(self, batch: Batch, options: TextOptions = stages.NO_OPTIONS, top: int = 10) -> Batch:
        """Return the queries in `batch`, preprocessed by `options`, with at most `top` `hits` each."""
        if not len(batch):
            return batch
        queries = self._parse_queries(batch, options, self.index.preprocessing)
        if self._stopwords:
            # In an already stemmed query, "mining" equals the stop word "mine", so every word is kept.
            with suppress(MismatchError):
                preprocessing = self.index.preprocessing.replace(stopwords=self._stopwords)
                content_queries = self._parse_queries(batch, options, preprocessing)
                queries = [
                    content if len(content[0]) else full
                    for content, full in zip(content_queries, queries, strict=True)
                ]
        try:
            ranked = [self._ranker.find_top_documents(*query, top) for query in queries]
        except ValueError as error:
            raise self.index.create_corruption_error(str(error)) from None

        indices, scores = zip(*ranked, strict=True)
        distinct, columns = np.unique(np.concatenate(indices), return_inverse=True)
        documents = list(map(msgspec.json.encode, self.index.get_documents(distinct)))
        offsets = compute_offsets(list(map(len, indices)))
        hits = formatting.format_hit_lists(
            documents, columns.astype(np.int32), np.concatenate(scores), offsets
        )
        return batch.answer({"hits": hits})

    def _parse_queries(
        self, batch: Batch, options: TextOptions, preprocessing: PreprocessingConfig
    ) -> list[Query]:
        if preprocessing.fields and "text" not in preprocessing.fields and batch.has_field("text"):
            # The fields are those of the documents. A query's own title must not displace its text.
            preprocessing = preprocessing.replace(fields=())
        bags = stages.bags(batch, options, preprocessing)
        rows = to_matrix(bags).remap_columns(self.index.terms.find_ids(bags.terms))
        bounds = self.index.postings.offsets
        starts, ends = bounds[rows.columns], bounds[rows.columns + 1]
        weights = rows.values * self._idf(np.maximum(ends - starts, 1), len(self.index.lengths))
        # Breaking ties by term makes the score independent of word order, to the last bit.
        order = np.lexsort((starts, -weights, rows.get_entry_rows()))
        starts, ends, weights = starts[order], ends[order], weights[order]
        spans = [slice(start, end) for start, end in pairwise(rows.offsets.tolist())]
        return [(starts[span], ends[span], weights[span]) for span in spans]
