"""Topic coherence, from the document co-occurrence of each topic's top words."""

import numpy as np
lazy from scipy.sparse import csr_array

from nlpcli.numeric.types import Float64Array, Int32Array, Int64Array


class CooccurrenceCounter:
    """Counts the documents that have each top word, and each pair of top words of one topic."""

    def __init__(self, top_terms: Int64Array, term_count: int) -> None:
        """`top_terms` has a row for each topic, of term ids below `term_count`."""
        self.document_count = 0
        self._top_terms = top_terms
        self._term_count = term_count
        topic_count, top = top_terms.shape
        self._pair_counts = np.zeros((topic_count, top, top), np.int64)

    def add_documents(self, columns: Int32Array, offsets: Int64Array) -> None:
        """Count documents: document `d` has the distinct terms `columns[offsets[d]:offsets[d + 1]]`."""
        row_count = len(offsets) - 1
        occurrences = csr_array(
            (np.ones(len(columns), np.int32), columns, offsets), (row_count, self._term_count)
        ).tocsc()
        self.document_count += row_count
        for pair_counts, term_ids in zip(self._pair_counts, self._top_terms, strict=True):
            submatrix = occurrences[:, term_ids]
            pair_counts += (submatrix.T @ submatrix).toarray()

    def compute_npmi(self) -> Float64Array | None:
        """Return each topic's mean over its word pairs of ln(P(a, b) / P(a) P(b)) / -ln P(a, b).

        A pair that never co-occurs scores -1, and one in every document 1. Returns None if there are no
        pairs.
        """
        first, second = np.triu_indices(self._top_terms.shape[1], 1)
        if not len(first):
            return None
        probabilities = self._pair_counts / self.document_count
        joint = probabilities[:, first, second]
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = np.log(
                joint / (probabilities[:, first, first] * probabilities[:, second, second])
            ) / -np.log(joint)
        means: Float64Array = np.select([joint == 0, joint == 1], [-1, 1], scores).mean(axis=1)
        return means


def compute_diversity(top_terms: Int64Array) -> float:
    """Return the fraction of `top_terms` that are distinct."""
    return len(np.unique(top_terms)) / top_terms.size
