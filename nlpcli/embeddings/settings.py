"""The settings of the trainers, and their defaults."""

from typing import Any

import msgspec

from nlpcli.errors import UsageError

_WORD2VEC = {"epochs": 5, "window": 5, "alpha": 0.025, "negative": 5, "sample": 1e-3}
DEFAULTS: dict[str, dict[str, Any]] = {
    "skipgram": _WORD2VEC | {"center": 0.5},
    "cbow": _WORD2VEC | {"center": 0.0},
    "glove": {"epochs": 15, "window": 10, "alpha": 0.1, "x_max": 10.0, "center": 0.0},
}


class EmbeddingSettings(msgspec.Struct, frozen=True, kw_only=True):
    """Hyperparameters, created by `from_options`. Those that are None do not apply to the algorithm."""

    algorithm: str
    dim: int = 100
    epochs: int
    window: int
    min_count: int = 5
    alpha: float
    negative: int | None = None
    sample: float | None = None
    x_max: float | None = None
    center: float
    """The fraction of the mean vector that is subtracted from each vector after training."""
    seed: int = 0

    @classmethod
    def from_options(cls, algorithm: str = "skipgram", **options: Any) -> EmbeddingSettings:
        """Return the defaults of `algorithm`, overridden by the `options` that are not None."""
        overrides = {name: value for name, value in options.items() if value is not None}
        for name in ("negative", "sample", "x_max"):
            if name in overrides and name not in DEFAULTS[algorithm]:
                raise UsageError(f'`{name}` does not apply to `algorithm="{algorithm}"`')
        return cls(algorithm=algorithm, **DEFAULTS[algorithm] | overrides)
