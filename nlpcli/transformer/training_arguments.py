"""The keyword arguments that all neural trainers share."""

from typing import Annotated, Literal, TypedDict

from msgspec import Meta

from nlpcli.arguments import FilePath, PositiveInt, Seed
from nlpcli.records.arguments import Data

MAX_DIM, MAX_LAYERS, MAX_HEADS, MAX_WINDOW = 4096, 48, 64, 8192


class ScheduleArguments(TypedDict, total=False):
    """How a network is trained. Each is the option of that name of `neural-train` and `finetune`."""

    dev: Data | None
    dev_share: Annotated[float, Meta(ge=0, lt=1)] | None
    epochs: PositiveInt | None
    patience: PositiveInt
    max_minutes: Annotated[float, Meta(gt=0, le=1e7)] | None
    batch_size: PositiveInt | None
    learning_rate: Annotated[float, Meta(gt=0, le=1)] | None
    precision: Literal["auto", "float32", "bfloat16"]
    checkpoint: FilePath | None
    checkpoint_every: Annotated[float, Meta(ge=0, le=1e9)]
    seed: Seed
    device: str


class NetworkArguments(ScheduleArguments, total=False):
    """The sizes of a network that is trained from scratch, and its schedule."""

    dim: Annotated[int, Meta(ge=2, le=MAX_DIM)] | None
    layers: Annotated[int, Meta(ge=1, le=MAX_LAYERS)] | None
    heads: Annotated[int, Meta(ge=1, le=MAX_HEADS)] | None
    dropout: Annotated[float, Meta(ge=0, le=0.95)] | None
    window: Annotated[int, Meta(ge=2, le=MAX_WINDOW)] | None
