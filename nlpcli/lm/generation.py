"""Continues prompts with an n-gram model, or lists the likeliest next words."""

import math
from itertools import accumulate, pairwise
from random import Random
from typing import Any

import numpy as np

from nlpcli.lm.kernels.sampling import BackoffSampler
from nlpcli.lm.model import NgramModel
from nlpcli.lm.prompts import TokenGenerator, check_sampling, format_next_token
from nlpcli.lm.trie import BEGIN, END, FIRST_WORD, create_erand48_state
from nlpcli.text.coded import Coded


class Generator(TokenGenerator):
    """Samples from `model`, without the unknown word, after `temperature`, `top_k` and `top_p` in turn.

    The candidates are the tokens seen after the longest known context, or with `smoothed` the whole
    vocabulary. A `temperature` of 0 takes the likeliest token of the whole vocabulary. Without a `seed`, each
    generator differs.
    """

    model: NgramModel

    def __init__(
        self,
        model: NgramModel,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float = 1.0,
        seed: int | None = None,
        smoothed: bool = False,
    ) -> None:
        check_sampling(temperature, top_p)
        if temperature == 0:
            temperature, top_k, smoothed = 1, 1, True
        self.model = model
        top_k = min(top_k or 0, model.trie.sizes[0])
        state = create_erand48_state(Random(seed))
        self._sampler = BackoffSampler(model.trie, END, temperature, top_k, top_p, smoothed, state)

    def sample_continuations(
        self, prompts: Coded, max_tokens: int, count: int
    ) -> list[tuple[list[str], bool]]:
        """Return `count` continuations of each of `prompts`, of at most `max_tokens` tokens."""
        samples = [
            self._sampler.sample_continuation(history, max_tokens)
            for history in self._encode_histories(prompts)
            for _ in range(count)
        ]
        words = self._decode_words([word for ids, _ in samples for word in ids])
        bounds = pairwise(accumulate((len(ids) for ids, _ in samples), initial=0))
        return [
            (words[first:last], has_ended)
            for (first, last), (_, has_ended) in zip(bounds, samples, strict=True)
        ]

    def predict_next_tokens(self, prompts: Coded, max_count: int) -> list[list[dict[str, Any]]]:
        """Return the `max_count` likeliest next tokens for each of `prompts`."""
        predictions = []
        for history in self._encode_histories(prompts):
            best = self._sampler.get_top_words(history, min(max_count, self.model.trie.sizes[0]))
            words = iter(self._decode_words([word for word, _ in best if word != END]))
            predictions.append(
                [
                    format_next_token(None if word == END else next(words), math.exp(min(logprob, 0)))
                    for word, logprob in best
                ]
            )
        return predictions

    def _encode_histories(self, prompts: Coded) -> list[list[int]]:
        ids = self.model.encode_tokens(prompts).tolist()
        return [[BEGIN, *ids[first:last]] for first, last in pairwise(prompts.offsets)]

    def _decode_words(self, ids: list[int]) -> list[str]:
        return self.model.words.take(np.array(ids, np.int64) - FIRST_WORD).tolist()
