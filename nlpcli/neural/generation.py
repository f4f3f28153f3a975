"""Continues prompts with a trained or pretrained language model."""

from typing import Any

import torch

from nlpcli.lm.prompts import TokenGenerator, check_sampling, format_next_token
from nlpcli.neural.batches import END
from nlpcli.neural.devices import CPU
from nlpcli.neural.language_models import WordLanguageModel
from nlpcli.neural.models import NeuralModel
from nlpcli.neural.sampling import Sampler
from nlpcli.text.coded import Coded
lazy from nlpcli.neural.pretrained_generators import PretrainedGenerator


class _WordGenerator(TokenGenerator):
    model: WordLanguageModel

    def __init__(self, model: WordLanguageModel, sampler: Sampler) -> None:
        self.model, self.sampler = model, sampler

    def sample_continuations(
        self, prompts: Coded, max_tokens: int, count: int
    ) -> list[tuple[list[str], bool]]:
        histories = [history for history in self.model.encode_histories(prompts) for _ in range(count)]
        continuations = self.model.sample_continuations(
            histories, max_tokens, self.sampler.create_selector(len(histories))
        )
        return [(self.model.decode_ids(ids), has_ended) for ids, has_ended in continuations]

    def predict_next_tokens(self, prompts: Coded, max_count: int) -> list[list[dict[str, Any]]]:
        return [
            [
                format_next_token(
                    None if token_id == END else self.model.decode_ids([token_id])[0], probability
                )
                for token_id, probability in self.model.predict_next_ids(history, max_count)
            ]
            for history in self.model.encode_histories(prompts)
        ]


def generator(
    model: NeuralModel | str,
    device: torch.device = CPU,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float = 1.0,
    seed: int | None = None,
) -> _WordGenerator | PretrainedGenerator:
    """Return a text generator for `model` (trained, a directory, an alias or a hub name) on `device`.

    It samples with `temperature` (0 is greedy), `top_k`, `top_p` and `seed`.
    """
    check_sampling(temperature, top_p)
    sampler = Sampler(temperature, top_k, top_p, seed)
    if isinstance(model, str):
        return PretrainedGenerator(model, device, sampler)
    return _WordGenerator(WordLanguageModel(model, device), sampler)
