"""Link posteriors in both directions, for training and for decoding."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nlpcli.numeric.cpu import select_simd_variant
from nlpcli.numeric.types import FloatArray
from nlpcli.translation.bitext import Bitext
from nlpcli.translation.kernels import positions
from nlpcli.translation.lexicon import Lexicon

_positions = select_simd_variant(positions)

DISTANCES = range(-7, 8)
"""A row of jumps has a probability for each of these, and a last one for a uniform jump."""


def create_initial_jumps(algorithm: str) -> FloatArray:
    """Return the initial jump distribution of `algorithm`, with a row for each direction."""
    if algorithm == "ibm1":
        return np.array([[0] * len(DISTANCES) + [1]] * 2, np.float32)
    mode, spread = (1, 1.5) if algorithm == "hmm" else (0, 3)
    weights = np.exp(-np.abs(np.array(DISTANCES) - mode) / spread)
    return np.array([[*(0.8 * weights / weights.sum()), 0.2]] * 2, np.float32)


class Posteriors(NamedTuple):
    """The `forward` and `reverse` posteriors (see `kernels.positions`), and expected `jumps` counts."""

    forward: FloatArray
    reverse: FloatArray
    jumps: FloatArray


class LinkScorer(NamedTuple):
    """A model's `algorithm`, `lexicon` and `jumps`, with the `features` that a bitext's word ids index."""

    algorithm: str
    lexicon: Lexicon
    jumps: FloatArray
    features: tuple[NDArray[Any], NDArray[Any]]

    def compute_posteriors(self, block: Bitext) -> Posteriors:
        """Return the link posteriors of the pairs in `block`."""
        forward, reverse = self.lexicon.compute_scores(
            self.features[0].take(block.sources), self.features[1].take(block.targets), *block[2:]
        )
        compute_in_place = (
            _positions.compute_hmm_posteriors
            if self.algorithm == "hmm"
            else _positions.compute_diagonal_posteriors
        )
        counts = np.zeros(self.jumps.shape)
        compute_in_place(forward, block.target_lengths, block.source_lengths, self.jumps[0], counts[0])
        compute_in_place(reverse, block.source_lengths, block.target_lengths, self.jumps[1], counts[1])
        return Posteriors(forward, reverse, counts)
