"""A grammar with split symbols, and its inside and outside passes over a forest."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nlpcli.numeric.cpu import select_simd_variant
from nlpcli.numeric.types import (
    BoolArray,
    Float32Array,
    Float64Array,
    Int32Array,
)
from nlpcli.parsing.chart import find_group_offsets
from nlpcli.parsing.kernels import forest

UInt8Array = NDArray[np.uint8]

LANES = 16
MAX_SUBSTATES = 128
NO_GRADIENT = np.zeros((0, LANES), np.float32)


def get_padded_width(substates: int) -> int:
    """Return `substates` rounded up to a multiple of LANES."""
    return -(-substates // LANES) * LANES


def get_substate_mask(sizes: Int32Array, width: int) -> BoolArray:
    """Return, for each of `sizes`, a mask of the substates in a vector padded to `width`."""
    return np.asarray(np.arange(width) < sizes[..., None])


class InsideOutside(NamedTuple):
    """Inside and outside vectors by node, log scales by node, and posteriors by edge."""

    inside: Float32Array
    outside: Float32Array
    scales: Float64Array
    posteriors: Float32Array


@dataclass
class SplitGrammar:
    """Rows are sorted by rule. A row has one substate of each child, and a column per substate of the parent.

    `affinities` has a row for each lexicon entry, and a column for each substate of its tag.
    """

    sizes: Int32Array
    rule_count: int
    row_rule: Int32Array
    row_left: UInt8Array
    row_right: UInt8Array
    weights: Float32Array
    affinities: Float32Array

    @property
    def width(self) -> int:
        """The padded length of a substate vector."""
        return int(self.weights.shape[1])

    @cached_property
    def _kernel(self) -> Any:
        row_start = find_group_offsets(self.row_rule, self.rule_count)
        return select_simd_variant(forest).SubstateRules(
            row_start, self.row_left, self.row_right, self.weights
        )

    def compute_inside(
        self, edges: Int32Array, entries: Int32Array, leaf_scales: Float64Array | float
    ) -> tuple[Float32Array, Float64Array, Float32Array]:
        """Return the nodes' inside vectors and log scales, and the scale factors of `edges`.

        The leaves are the lexicon `entries`, with the log scales `leaf_scales`.
        """
        node_count = edges[-1, 0] + 1
        vectors = np.empty((node_count, self.width), np.float32)
        scales = np.empty(node_count)
        vectors[0], scales[0] = 1, 0
        self.affinities.take(entries, axis=0, out=vectors[1 : len(entries) + 1], mode="clip")
        scales[1 : len(entries) + 1] = leaf_scales
        factors = np.empty(len(edges), np.float32)
        self._kernel.compute_inside(edges, vectors, scales, factors)
        return vectors, scales, factors

    def compute_inside_outside(
        self,
        edges: Int32Array,
        entries: Int32Array,
        leaf_scales: Float64Array | float,
        roots: Int32Array | int,
        gradient: Float32Array = NO_GRADIENT,
    ) -> InsideOutside:
        """Run `compute_inside` on `edges`, `entries` and `leaf_scales`, then the outside pass from `roots`.

        The gradient of the rule weights is added to `gradient`, unless that is empty.
        """
        vectors, scales, factors = self.compute_inside(edges, entries, leaf_scales)
        outsides = np.zeros(vectors.shape, np.float32)
        # A root has one substate, so its scaled inside score is 1.
        outsides[roots, 0] = 1
        posteriors = np.empty(len(edges), np.float32)
        self._kernel.compute_outside(edges, vectors, factors, outsides, posteriors, gradient)
        return InsideOutside(vectors, outsides, scales, posteriors)
