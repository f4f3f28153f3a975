"""Samples next tokens from a batch of logits."""

from collections.abc import Callable, Sequence
from random import Random

import numpy as np
import torch
from torch import Tensor

from nlpcli.numeric.types import Float64Array

TokenSelector = Callable[[Tensor, Sequence[int]], Tensor]
"""Takes logits and the sequence index of each row, and returns a token id for each row."""


class Sampler:
    """Applies `temperature` (0 is greedy), then `top_k`, then `top_p`, with random numbers from `seed`."""

    def __init__(
        self, temperature: float = 1, top_k: int | None = None, top_p: float = 1, seed: int | None = None
    ) -> None:
        self._temperature, self._top_k, self._top_p = temperature, top_k, top_p
        self._seeds = Random(seed)
        self.is_greedy = not temperature

    def create_selector(self, count: int) -> TokenSelector:
        """Return a selector for `count` sequences, each with its own generator, independent of batching."""
        generators = [Random(self._seeds.getrandbits(64)) for _ in range(count)]
        return lambda logits, indices: self.select_tokens(
            logits, [generators[index].random() for index in indices]
        )

    def select_tokens(self, logits: Tensor, draws: list[float]) -> Tensor:
        """Return a token id for each row of `logits`, given `draws` that are uniform in [0, 1)."""
        if self.is_greedy:
            return logits.argmax(-1)
        scores, ids = logits.cpu(), None
        if self._top_k:
            scores, ids = scores.topk(min(self._top_k, scores.shape[1]))
        weights = (scores - scores.amax(-1, keepdim=True)).double().div_(self._temperature).exp_()
        if self._top_p < 1:
            _keep_nucleus(weights.numpy(), self._top_p)
        cumulative = weights.cumsum_(-1)
        # The first index whose cumulative sum reaches a positive target has a positive probability.
        targets = cumulative[:, -1:] * (1 - torch.tensor(draws, dtype=torch.float64))[:, None]
        ranks = torch.searchsorted(cumulative, targets)
        return (ranks if ids is None else ids.gather(1, ranks))[:, 0].to(logits.device)


def _keep_nucleus(weights: Float64Array, top_p: float) -> None:
    """Zero all but the fewest `weights` that reach `top_p` of their row's sum.

    numpy sorts values many times faster than torch sorts them with their indices.
    """
    for row in weights:
        descending = np.sort(row)[::-1]
        cumulative = descending.cumsum()
        last = np.searchsorted(cumulative, cumulative[-1] * top_p)
        ties = np.flatnonzero(row == descending[last])
        row[ties[np.count_nonzero(descending[: last + 1] == descending[last]) :]] = 0
        row *= row >= descending[last]
