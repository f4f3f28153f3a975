"""The configuration of networks and their training, and the defaults of each architecture."""

from typing import Annotated, NamedTuple

import msgspec

from nlpcli.errors import UsageError, format_list
from nlpcli.transformer.training_arguments import MAX_DIM, MAX_HEADS, MAX_LAYERS, MAX_WINDOW

DEFAULT_BEAM = 4


class Shape(msgspec.Struct, frozen=True):
    """A network's architecture and sizes."""

    arch: str
    dim: Annotated[int, msgspec.Meta(ge=2, le=MAX_DIM)]
    layers: Annotated[int, msgspec.Meta(ge=1, le=MAX_LAYERS)] = 1
    heads: Annotated[int, msgspec.Meta(ge=1, le=MAX_HEADS)] = 1
    window: Annotated[int, msgspec.Meta(ge=2, le=MAX_WINDOW)] = 256
    """The maximum number of input tokens."""
    dropout: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.0
    embedding: Annotated[int, msgspec.Meta(ge=1, le=MAX_DIM)] | None = None
    """The size of a classifier's word embeddings, if it is not `dim`."""

    def __post_init__(self) -> None:
        if self.dim % self.heads:
            raise UsageError(f"`dim={self.dim}` is not a multiple of `heads={self.heads}`")


class Schedule(msgspec.Struct, frozen=True):
    """The user's training settings. None selects the architecture's default."""

    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    patience: int = 3
    max_minutes: float | None = None
    dev_share: float | None = None
    seed: int = 0
    precision: str = "auto"
    checkpoint: str | None = None
    """The checkpoint's path, in which `{run}` is replaced by a digest of the data and settings."""
    checkpoint_every: float = 30


DEFAULT_SCHEDULE = Schedule()


class Hyperparameters(NamedTuple):
    """The training defaults of an architecture."""

    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.01
    min_steps: int = 400
    """A small corpus gets more epochs, to reach this many steps."""


ARCHITECTURES = {
    "classify": {
        "cnn": (Shape("cnn", 128, window=2048, dropout=0.5), Hyperparameters(5, 32, 2e-3)),
        "lstm": (Shape("lstm", 128, window=2048, dropout=0.5), Hyperparameters(5, 32, 2e-3)),
    },
    "lm": {
        "lstm": (Shape("lstm", 256, dropout=0.2), Hyperparameters(6, 32, 4e-3, 0.1)),
        "rnn": (Shape("rnn", 256, dropout=0.2), Hyperparameters(6, 32, 2e-3, 0.1)),
        "transformer": (Shape("transformer", 256, 3, 4, dropout=0.1), Hyperparameters(6, 32, 1.5e-3, 0.1)),
    },
    "translate": {
        "transformer": (Shape("transformer", 256, 3, 4, dropout=0.1), Hyperparameters(8, 64, 1.5e-3, 0.1)),
        "attention": (Shape("attention", 256, dropout=0.2), Hyperparameters(8, 64, 4e-3, 0.1)),
        "lstm": (Shape("lstm", 256, dropout=0.2), Hyperparameters(8, 64, 4e-3, 0.1)),
    },
}
"""By task. The first of each is the default."""

FINETUNING = Hyperparameters(2, 32, 5e-5, min_steps=60)


def shape_for(task: str, arch: str | None = None, **sizes: float | None) -> Shape:
    """Return the default shape of `arch` for `task`, overridden by the `sizes` that are not None."""
    architectures = ARCHITECTURES[task]
    if arch is not None and arch not in architectures:
        raise UsageError(f"`task={task!r}` has no `arch={arch!r}`; it has {format_list(architectures)}")
    shape = architectures[arch or next(iter(architectures))][0]
    return msgspec.structs.replace(shape, **{name: size for name, size in sizes.items() if size is not None})


def get_hyperparameters(task: str, shape: Shape) -> Hyperparameters:
    """Return the training defaults for `task` and the architecture of `shape`."""
    return ARCHITECTURES[task][shape.arch][1]
