"""The state of a training run on disk, so that the same command resumes after a kill."""

from typing import Any

import msgspec
import safetensors.torch
from torch import Tensor

from nlpcli.errors import ModelError
from nlpcli.records.outputs import replace_atomically

_BEST = "best/"
_HINT = "delete it, or name another with `checkpoint`"


class TrainingState(msgspec.Struct):
    """The progress of a training run."""

    run: str
    """A digest of its data and settings."""
    steps: int = 0
    seconds: float = 0
    stale: int = 0
    """The number of epochs since the best one."""
    best: dict[str, Any] = {}
    """The dev set scores of the best weights."""


def save_checkpoint(
    path: str, training_state: TrainingState, state: dict[str, Tensor], best: dict[str, Tensor]
) -> None:
    """Atomically write `training_state`, the optimizer's `state` and the `best` weights to `path`."""
    tensors = state | {_BEST + name: weight for name, weight in best.items()}
    # On a GPU an LSTM's weights share one storage, which safetensors rejects, so they are copied.
    tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    with replace_atomically(path) as temporary:
        try:
            safetensors.torch.save_file(
                tensors, temporary, {"standing": msgspec.json.encode(training_state).decode()}
            )
        except safetensors.SafetensorError as error:
            raise ModelError(f"{path}: the checkpoint could not be written: {error}") from None


def restore_checkpoint(
    path: str, digest: str, state: dict[str, Tensor]
) -> tuple[TrainingState, dict[str, Tensor]]:
    """Fill `state` in place from the checkpoint at `path`, which must be of the run `digest`.

    Return the training state and the best weights.
    """
    try:
        with safetensors.safe_open(path, "pt") as file:
            training_state = msgspec.json.decode((file.metadata() or {})["standing"], type=TrainingState)
            if training_state.run != digest:
                raise ModelError(f"{path}: the checkpoint is of other data or settings; {_HINT}")
            for name, tensor in state.items():
                tensor.copy_(file.get_tensor(name))
            names = [name for name in file.keys() if name.startswith(_BEST)]  # noqa: SIM118
            return training_state, {name.removeprefix(_BEST): file.get_tensor(name).clone() for name in names}
    except safetensors.SafetensorError, OSError, KeyError, ValueError, RuntimeError:
        raise ModelError(f"{path}: not a checkpoint, or a corrupt one; {_HINT}") from None
