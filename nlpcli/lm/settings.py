"""The hyperparameters of an n-gram model."""

from dataclasses import dataclass
from typing import Literal, get_args

from nlpcli.errors import UsageError, format_list

MAX_ORDER = 10
Smoothing = Literal["kneser-ney", "mle", "add-k", "witten-bell", "pitman-yor"]
SMOOTHINGS = get_args(Smoothing)
# The settings that only one smoothing method uses.
SMOOTHING_PARAMETERS = {"add-k": ("k",), "pitman-yor": ("iterations", "seed")}


@dataclass(frozen=True)
class Settings:
    """The hyperparameters of an n-gram model, as described for `nlpcli.train_language_model`."""

    order: int = 3
    smoothing: str = "kneser-ney"
    # Words rarer than `min_count`, or beyond the `max_vocab` most common, become the unknown word.
    min_count: int = 1
    max_vocab: int | None = None
    # For each order from 1, the count at or below which an n-gram is dropped. The last one repeats.
    prune: tuple[int, ...] = (0,)
    k: float = 1.0
    iterations: int = 30
    seed: int = 0

    def __post_init__(self) -> None:
        if not 1 <= self.order <= MAX_ORDER:
            raise UsageError(f"`order` must be between 1 and {MAX_ORDER}, got {self.order}")
        if self.smoothing not in SMOOTHINGS:
            raise UsageError(f"`smoothing` must be one of {format_list(SMOOTHINGS)}")
        if not 1e-9 <= self.k <= 1e9:
            raise UsageError('`k` must be between 1e-9 and 1e9; for no smoothing use `smoothing="mle"`')
        if self.iterations < 1:
            raise UsageError("`iterations` must be at least 1")
        if min(self.prune, default=0) < 0:
            raise UsageError("`prune` counts may not be negative")
        if self.prune[:1] != (0,) or (self.order == 1 and any(self.prune)):
            raise UsageError("`prune` keeps every unigram, so a list starts with 0; `min_count` drops words")
        if len(self.prune) > self.order:
            raise UsageError(f"`prune` has {len(self.prune)} counts for a model of order {self.order}")
        if list(self.prune) != sorted(self.prune):
            raise UsageError("`prune` counts may not decrease: an n-gram needs its context to be kept")

    def get_prune_threshold(self, order: int) -> int:
        """Return the count at or below which an n-gram of `order` is pruned."""
        return self.prune[min(order, len(self.prune)) - 1]

    def to_metadata(self) -> dict[str, object]:
        """Return the settings that affect the model."""
        names = ["order", "smoothing", *SMOOTHING_PARAMETERS.get(self.smoothing, ())]
        names += [
            name for name in ("min_count", "max_vocab") if getattr(self, name) != getattr(Settings, name)
        ]
        metadata = {name: getattr(self, name) for name in names}
        if any(self.prune):
            metadata["prune"] = [self.get_prune_threshold(order) for order in range(1, self.order + 1)]
        return metadata
