"""Pads sequences of token ids into tensors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from nlpcli.numeric.types import IntArray

Ids = Sequence[int] | IntArray

PADDING = -1
END = 0
"""In nlpcli's own models, the id that ends a sequence and also precedes its first token."""


class Example(NamedTuple):
    """The input and target ids of one training example."""

    inputs: Ids
    outputs: Ids


def pad_sequences(sequences: Sequence[Ids], device: torch.device) -> torch.Tensor:
    """Return `sequences` as a matrix on `device`, padded on the right with PADDING."""
    matrix = np.full((len(sequences), max(map(len, sequences))), PADDING, np.int64)
    for row, ids in zip(matrix, sequences, strict=True):
        row[: len(ids)] = ids
    return torch.from_numpy(matrix).to(device)


def collate_examples(examples: Sequence[Example], device: torch.device) -> list[torch.Tensor]:
    """Return the padded inputs and outputs of `examples`, on `device`."""
    return [pad_sequences(column, device) for column in zip(*examples, strict=True)]
