"""First-order decoding, shared by the CRF, the logistic tagger and the unsupervised HMM."""

import numpy as np

from nlpcli.numeric.cpu import select_simd_variant
from nlpcli.numeric.types import (
    FloatArray,
    Int64Array,
    IntArray,
)
from nlpcli.store.serialized import SerializedModel
from nlpcli.tagging.kernels import chain as chain_kernel
from nlpcli.tagging.tag_matrix import (
    TagMatrixColumn,
    compress_matrix,
    expand_rows,
)
from nlpcli.tagging.tagger import DecodedTags, Tables
from nlpcli.tagging.tagset import TagSet

kernel = select_simd_variant(chain_kernel)

# Exact pruning bounds for Viterbi take cubic time, which is negligible up to this many tags.
_MAX_TAGS_FOR_EXACT_BOUNDS = 64
_TRANSITIONS = TagMatrixColumn("transitions", "to")
# Within this magnitude, exp() neither overflows nor reaches the kernel's lower bound.
_MAX_LOG_WEIGHT = 200


class LinearChain:
    """`transitions[previous, tag]` holds log weights. The last row and column are the sentence boundary."""

    def __init__(self, transitions: FloatArray) -> None:
        self.transitions = np.array(transitions, np.float32)
        outgoing = self.transitions[:-1]
        if len(outgoing) <= _MAX_TAGS_FOR_EXACT_BOUNDS:
            self._bounds = np.array([(outgoing - row).max(axis=1) for row in outgoing])
        else:
            self._bounds = outgoing.max(axis=1) - outgoing.min(axis=1, keepdims=True)

    def find_best_path(self, scores: FloatArray, offsets: Int64Array) -> IntArray:
        """Return the Viterbi tags of the sentences at `offsets`. `scores[token, tag]` is overwritten."""
        path: IntArray = kernel.decode_viterbi(scores, offsets, self.transitions, self._bounds)
        return path

    def compute_marginals(
        self, scores: FloatArray, offsets: Int64Array
    ) -> tuple[FloatArray, FloatArray, float]:
        """Return the tag marginals, the expected transition counts and the log partition function.

        The input is `scores[token, tag]` for the sentences at `offsets`.
        """
        marginals = scores.copy()
        lattice = kernel.ChainLattice(marginals, self.transitions, np.diff(offsets).max(initial=0))
        log_total = lattice.compute_marginals(offsets)
        return marginals, lattice.pair_counts, log_total

    def decode_scores(self, scores: FloatArray, offsets: Int64Array, confidence: bool) -> DecodedTags:
        """Return the Viterbi path for `scores` and `offsets`, with its marginals if `confidence` is true."""
        if not confidence:
            return self.find_best_path(scores, offsets), None
        marginals = self.compute_marginals(scores, offsets)[0]
        path = self.find_best_path(scores, offsets)
        return path, marginals[np.arange(len(path)), path]

    def write_tables(self, tables: Tables, tagset: TagSet, as_text: bool) -> None:
        """Add the transitions to `tables`, with the names in `tagset` as keys if `as_text` is true."""
        tables["transitions"] = {"from": tagset.names_with_edge}
        _TRANSITIONS.write_matrix(tables, compress_matrix(self.transitions), tagset.names_with_edge, as_text)

    @classmethod
    def deserialize(cls, stored: SerializedModel, tagset: TagSet) -> LinearChain:
        """Read the transitions over `tagset` from `stored`. An unlisted transition has weight 0."""
        size = len(tagset.names_with_edge)
        transitions = np.zeros((size, size), np.float32)
        rows = _TRANSITIONS.read_matrix(stored, tagset.names_with_edge, -_MAX_LOG_WEIGHT, _MAX_LOG_WEIGHT)
        transitions[tagset.read_tag_ids(stored, "transitions", "from")] = expand_rows(rows, size)
        return cls(transitions)
