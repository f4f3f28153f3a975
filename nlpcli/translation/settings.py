"""The settings for training and for decoding."""

from dataclasses import dataclass
from typing import Literal, get_args

from nlpcli.errors import UsageError, format_list

Algorithm = Literal["hmm", "ibm2", "ibm1"]
Symmetrization = Literal["posterior", "intersect", "union", "grow-diag-final-and", "forward", "reverse"]

ALGORITHMS, SYMMETRIZATIONS = get_args(Algorithm), get_args(Symmetrization)
MAX_ITERATIONS = 10_000
MIN_PRIOR, MAX_PRIOR = 1e-3, 1e3


@dataclass(frozen=True)
class AlignerConfig:
    """The `algorithm`, `iterations` and `prior` of training."""

    algorithm: str = "hmm"
    iterations: int = 6
    # None derives it from the vocabulary size.
    prior: float | None = None

    def __post_init__(self) -> None:
        if self.algorithm not in ALGORITHMS:
            raise UsageError(f"`algorithm` must be one of {format_list(ALGORITHMS)}, got {self.algorithm!r}")
        if self.iterations < 1:
            raise UsageError(f"`iterations` must be at least 1, got {self.iterations}")
        if self.prior is not None and not MIN_PRIOR <= self.prior <= MAX_PRIOR:
            raise UsageError(f"`prior` must be from {MIN_PRIOR:g} to {MAX_PRIOR:g}, got {self.prior}")


@dataclass(frozen=True)
class DecodingConfig:
    """The `symmetrize` method, and the `threshold` of the "posterior" method."""

    symmetrize: str = "posterior"
    threshold: float = 0.35

    def __post_init__(self) -> None:
        if self.symmetrize not in SYMMETRIZATIONS:
            raise UsageError(f"`symmetrize` must be one of {format_list(SYMMETRIZATIONS)}")
        if not 0 < self.threshold < 1:
            raise UsageError(f"`threshold` must be above 0 and below 1, got {self.threshold}")
