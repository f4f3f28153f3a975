"""The training loop: AdamW with a learning rate schedule, early stopping, a time limit and checkpoints."""

import math
import os
import time
import zlib
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from nlpcli.errors import DataError, NlpcliError, UsageError, warn
from nlpcli.neural import checkpoints, devices
from nlpcli.neural.batches import Example, collate_examples
from nlpcli.neural.checkpoints import TrainingState
from nlpcli.neural.models import NeuralModel
from nlpcli.neural.optimizer import AdamW
from nlpcli.neural.settings import Hyperparameters, Schedule
from nlpcli.neural.weights import extract_weights
from nlpcli.progress import show_progress
from nlpcli.transformer.batching import split_batches

Validate = Callable[[], dict[str, float]]
"""Scores the network on the dev set. The epoch with the lowest `dev_loss` is kept."""

_DEV_FRACTION, _MIN_DEV_SIZE, _MAX_DEV_SIZE = 0.1, 20, 2000
_MAX_BATCH_TOKENS = 4096
_MAX_ADDED_EPOCHS = 100
_WARMUP_FRACTION, _MAX_WARMUP_STEPS = 0.1, 200
_DECAY_FRACTION = 0.6


def split_dev_set[Item](
    items: list[Item], dev: list[Item] | None, schedule: Schedule
) -> tuple[list[Item], list[Item]]:
    """Return the training items and the dev set: `dev`, else the fraction of `items` that `schedule` sets."""
    if not items:
        raise DataError("no records to train on")
    if dev is not None:
        if not dev:
            raise DataError("`dev` has no records")
        return items, dev
    if schedule.dev_share is None:
        count = min(int(len(items) * _DEV_FRACTION), _MAX_DEV_SIZE)
        count *= count >= _MIN_DEV_SIZE
    else:
        count = math.ceil(len(items) * schedule.dev_share)
    if count >= len(items):
        raise UsageError(f"`dev_share={schedule.dev_share}` leaves no record to train on")
    is_dev = np.random.default_rng(schedule.seed).permutation(len(items)) < count
    return [items[index] for index in np.flatnonzero(~is_dev)], [
        items[index] for index in np.flatnonzero(is_dev)
    ]


def fit_network(
    model: NeuralModel,
    network: nn.Module,
    examples: Sequence[Example],
    dev: Sequence[Example],
    validate: Validate,
    hyperparameters: Hyperparameters,
    schedule: Schedule,
) -> NeuralModel:
    """Train `network` on `examples` with `hyperparameters` and `schedule`, and store it in `model`.

    `validate` scores the network on `dev` after each epoch.
    """
    content = model.kind, model.settings, model.words, model.labels, model.tokenizer, model.preprocessing
    identity = content, _compute_checksum(dev), [weight.requires_grad for weight in network.parameters()]
    trainer = Trainer(network, examples, validate if dev else None, hyperparameters, schedule, identity)
    model.settings["training"] = {
        "examples": len(examples),
        "dev_examples": len(dev),
        **trainer.run_training(),
    }
    model.weights = extract_weights(network)
    model.checkpoint = trainer.checkpoint
    return model


def _compute_checksum(examples: Sequence[Example]) -> int:
    checksum = 0
    for ids in chain.from_iterable(examples):
        checksum = zlib.crc32(np.asarray(ids, np.int32).tobytes(), zlib.crc32(b"next", checksum))
    return checksum


class Trainer:
    """Trains `network`, whose call on padded inputs and outputs must return the summed loss.

    Batches and random numbers depend only on the seed and the step, so a resumed run is reproducible.
    """

    def __init__(
        self,
        network: nn.Module,
        examples: Sequence[Example],
        validate: Validate | None,
        hyperparameters: Hyperparameters,
        schedule: Schedule,
        identity: object,
    ) -> None:
        """`identity` is what else a checkpoint must match: the shape, vocabulary and dev set."""
        self._network, self._examples, self._validate, self._schedule = network, examples, validate, schedule
        self._device = devices.get_device(network)
        self._lengths = np.array([(len(example.inputs), len(example.outputs)) for example in examples])
        self._sizes = self._lengths.max(axis=1)
        self._budget = round((schedule.batch_size or hyperparameters.batch_size) * self._sizes.mean())
        if schedule.batch_size is None:
            self._budget = min(self._budget, _MAX_BATCH_TOKENS)
        self._per_epoch = len(self._create_batches(0))
        min_epochs = min(math.ceil(hyperparameters.min_steps / self._per_epoch), _MAX_ADDED_EPOCHS)
        self._total = (schedule.epochs or max(hyperparameters.epochs, min_epochs)) * self._per_epoch
        self._rate = schedule.learning_rate or hyperparameters.learning_rate
        is_fast = schedule.precision == "auto" and devices.has_fast_bfloat16(self._device)
        self._in_bfloat16 = is_fast or schedule.precision == "bfloat16"

        self._weights: dict[str, Tensor] = {
            name: weight for name, weight in network.named_parameters() if weight.requires_grad
        }
        self._optimizer = AdamW(self._weights, hyperparameters.weight_decay)
        metadata = identity, _compute_checksum(examples), self._budget, self._total, self._rate, schedule.seed
        digest = f"{zlib.crc32(repr(metadata).encode()):08x}"
        self._state, self._best = TrainingState(digest), dict[str, Tensor]()
        self.checkpoint = schedule.checkpoint and schedule.checkpoint.replace("{run}", digest)
        if self.checkpoint and os.path.exists(self.checkpoint):
            self._state, self._best = checkpoints.restore_checkpoint(
                self.checkpoint, digest, self._optimizer.state
            )
            warn(f"resumed from {self.checkpoint}, at step {self._state.steps}")

    def _create_batches(self, epoch: int) -> list[list[int]]:
        random = np.random.default_rng([self._schedule.seed, epoch])
        order = np.lexsort([random.random(len(self._sizes)), self._lengths.sum(axis=1), self._sizes])
        batches = [
            order[batch_slice].tolist()
            for batch_slice in split_batches(self._sizes[order].tolist(), self._budget)
        ]
        return [batches[index] for index in random.permutation(len(batches))]

    def run_training(self) -> dict[str, Any]:
        """Train, restore the best weights in the network, and return the training summary."""
        state, schedule = self._state, self._schedule
        batches: list[list[int]] = []
        saved_at, start_time = time.monotonic(), time.monotonic() - state.seconds
        with show_progress("training", self._total, unit="step") as bar:
            bar.update(state.steps)
            while not (stop_reason := self._get_stop_reason()):
                epoch, index = divmod(state.steps, self._per_epoch)
                batches = batches if index and batches else self._create_batches(epoch)
                loss = self._run_step([self._examples[example_index] for example_index in batches[index]])
                state.steps += 1
                if index + 1 == self._per_epoch:
                    self._validate_epoch()
                state.seconds = time.monotonic() - start_time
                best = f", best on dev {state.best['dev_loss']:.3f}" if state.best else ""
                bar.update(1, f"epoch {epoch + 1}, loss {loss:.3f}{best}")
                if self.checkpoint and time.monotonic() - saved_at >= schedule.checkpoint_every:
                    checkpoints.save_checkpoint(self.checkpoint, state, self._optimizer.state, self._best)
                    saved_at = time.monotonic()
        if state.steps % self._per_epoch:
            self._validate_epoch()
        for name, weight in self._best.items():
            self._weights[name].detach().copy_(weight)
        self._network.eval()
        epochs = round(state.steps / self._per_epoch, 2)
        return {"epochs": epochs, "steps": state.steps, "stopped": stop_reason, **state.best}

    def _get_elapsed_fraction(self) -> float:
        minutes = self._schedule.max_minutes
        return self._state.seconds / (60 * minutes) if minutes else 0

    def _get_stop_reason(self) -> str | None:
        if self._state.steps >= self._total:
            return "epochs"
        if self._state.stale >= self._schedule.patience:
            return "patience"
        return "time" if self._get_elapsed_fraction() >= 1 else None

    def _get_warmup_steps(self) -> float:
        return min(_WARMUP_FRACTION * self._total, _MAX_WARMUP_STEPS)

    def _compute_learning_rate(self) -> float:
        """Warm up, hold, and decay to zero at the last step or the time limit, whichever is first."""
        steps = self._state.steps
        remaining = 1 - max(steps / self._total, self._get_elapsed_fraction())
        return (
            self._rate * min(1, (steps + 1) / self._get_warmup_steps()) * min(1, remaining / _DECAY_FRACTION)
        )

    def _create_autocast(self) -> torch.autocast:
        return torch.autocast(self._device.type, torch.bfloat16, enabled=self._in_bfloat16)

    def _run_step(self, batch: list[Example]) -> float:
        torch.manual_seed((self._schedule.seed * 1_000_003 + self._state.steps + 1) % 2**63)
        self._network.train()
        with self._create_autocast():
            loss = self._network(*collate_examples(batch, self._device))
        # Every target token has equal weight, whatever the sequence lengths in its batch.
        (loss * self._per_epoch / self._lengths[:, 1].sum()).backward()
        if not nn.utils.clip_grad_norm_(self._weights.values(), 1.0).isfinite():
            raise NlpcliError("training diverged; lower `learning_rate`")
        self._optimizer.update_weights(self._compute_learning_rate())
        return float(loss.detach()) / sum(len(example.outputs) for example in batch)

    def _validate_epoch(self) -> None:
        if self._validate is None:
            return
        state = self._state
        self._network.eval()
        with torch.no_grad(), self._create_autocast():
            scores = self._validate()
        if scores["dev_loss"] < state.best.get("dev_loss", math.inf):
            state.best = {"best_epoch": round(state.steps / self._per_epoch, 2), **scores}
            self._best = {
                name: weight.detach().to("cpu", copy=True) for name, weight in self._weights.items()
            }
            state.stale = 0
        elif state.steps > self._get_warmup_steps():
            state.stale += 1
