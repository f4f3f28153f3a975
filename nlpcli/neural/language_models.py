"""Scores and continues token sequences with a language model trained by nlpcli."""

from itertools import islice

import numpy as np
import torch
from torch import Tensor

from nlpcli.neural import lm_networks
from nlpcli.neural.batches import END, PADDING, Ids, pad_sequences
from nlpcli.neural.devices import CPU
from nlpcli.neural.layers import State
from nlpcli.neural.models import NeuralModel
from nlpcli.neural.sampling import TokenSelector
from nlpcli.neural.scoring import TextScorer, TokenScores, concatenate_scores
from nlpcli.neural.vocabulary import FIRST_WORD, UNKNOWN, WordVocabulary
from nlpcli.neural.weights import restore_network
from nlpcli.records.batch import Batch
from nlpcli.text import stages
from nlpcli.text.coded import Coded
from nlpcli.text.prep import TextOptions
from nlpcli.text.sentences import split_sequences
from nlpcli.transformer.batching import map_by_length

_BATCH_TOKEN_COUNT = 4096
_STRIDE = 256


class WordLanguageModel(TextScorer):
    """The network of `model`, loaded on `device`."""

    def __init__(self, model: NeuralModel, device: torch.device = CPU) -> None:
        shape = model.shape
        self.preprocessing, self.words, self._device = (
            model.preprocessing,
            WordVocabulary(model.words),
            device,
        )
        self._network = restore_network(
            model, lambda: lm_networks.build_network(shape, self.words.size), device
        )

    def read_tokens(self, batch: Batch, options: TextOptions = stages.NO_OPTIONS) -> Coded:
        return stages.read_sequences(batch, options, self.preprocessing)

    def encode_histories(self, tokens: Coded) -> list[Ids]:
        """Return the ids of each sequence in `tokens`, after the start token."""
        return [np.insert(self.words.encode_tokens(sequence), 0, END) for sequence in tokens.to_lists()]

    def decode_ids(self, ids: list[int]) -> list[str]:
        """Return the words of `ids`."""
        return [self.words.words[token_id - FIRST_WORD] for token_id in ids]

    def score_tokens(self, batch: Batch, options: TextOptions = stages.NO_OPTIONS) -> list[TokenScores]:
        if not (self.preprocessing and self.preprocessing.sentences):
            return self._score_sequences(self.read_tokens(batch, options))
        tokens, sentence_counts = split_sequences(batch, options, self.preprocessing)
        sentences = iter(self._score_sequences(tokens))
        return [concatenate_scores(islice(sentences, count)) for count in sentence_counts]

    def _score_sequences(self, tokens: Coded) -> list[TokenScores]:
        histories = self.encode_histories(tokens)
        logprobs = map_by_length(
            list(map(len, histories)),
            _BATCH_TOKEN_COUNT,
            lambda indices: self._compute_logprobs([histories[index] for index in indices]),
        )
        unknown = (np.equal(ids[1:], UNKNOWN).tolist() for ids in histories)
        return list(map(TokenScores, tokens.to_lists(), unknown, logprobs, strict=True))

    @torch.inference_mode()
    def _compute_logprobs(self, histories: list[Ids]) -> list[list[float]]:
        ids, targets = (
            pad_sequences(histories, self._device),
            pad_sequences([np.roll(history, -1) for history in histories], self._device),
        )
        state: State = []
        chunks = []
        for chunk, target_chunk in zip(ids.split(_STRIDE, 1), targets.split(_STRIDE, 1), strict=True):
            hidden, state = self._network.compute_hidden_states(chunk, state)
            chunks.append(self._network.lexicon.compute_logprobs(hidden, target_chunk))
        return [
            row[: len(history)] for row, history in zip(torch.cat(chunks, 1).tolist(), histories, strict=True)
        ]

    def _compute_next_logits(self, ids: Tensor, state: State) -> tuple[Tensor, State]:
        for part in ids.split(_STRIDE, 1):
            hidden, state = self._network.compute_hidden_states(part, state)
        return self._network.lexicon.compute_logits(hidden[:, -1]), state

    @torch.inference_mode()
    def predict_next_ids(self, history: Ids, count: int) -> list[tuple[int, float]]:
        """Return the `count` most probable ids after `history`, except UNKNOWN, with their probabilities."""
        probabilities = self._compute_next_logits(pad_sequences([history], self._device), [])[0][0].softmax(
            -1
        )
        probabilities[UNKNOWN] = -1
        top_probabilities, ids = probabilities.topk(min(count, len(probabilities) - 1))
        return list(zip(ids.tolist(), top_probabilities.tolist(), strict=True))

    def sample_continuations(
        self, histories: list[Ids], max_tokens: int, select_tokens: TokenSelector
    ) -> list[tuple[list[int], bool]]:
        """Return up to `max_tokens` ids after each of `histories`, and whether they reached END.

        `select_tokens` chooses each next token.
        """
        # Each sequence also needs a row of logits, which costs about as much as 16 tokens.
        sizes = [len(ids) + 16 for ids in histories]
        return map_by_length(
            sizes,
            _BATCH_TOKEN_COUNT,
            lambda indices: self._sample_batch(histories, indices, max_tokens, select_tokens),
        )

    @torch.inference_mode()
    def _sample_batch(
        self, histories: list[Ids], indices: list[int], max_tokens: int, select_tokens: TokenSelector
    ) -> list[tuple[list[int], bool]]:
        """All sequences advance together: a longer history is still consumed while others generate."""
        generated: dict[int, list[int]] = {index: [] for index in indices}
        ended = set()
        position = min(len(histories[index]) for index in indices)
        ids = pad_sequences([histories[index][:position] for index in indices], self._device)
        active, state = indices, State()
        while active:
            logits, state = self._compute_next_logits(ids, state)
            logits[:, UNKNOWN] = -torch.inf
            next_ids = [
                int(histories[index][position]) if position < len(histories[index]) else PADDING
                for index in active
            ]
            free_rows = [row for row, token_id in enumerate(next_ids) if token_id == PADDING]
            for row, token_id in zip(
                free_rows,
                select_tokens(logits[free_rows], [active[row] for row in free_rows]).tolist(),
                strict=True,
            ):
                next_ids[row] = token_id
                if token_id == END:
                    ended.add(active[row])
                else:
                    generated[active[row]].append(token_id)
            rows = [
                row
                for row, index in enumerate(active)
                if index not in ended and len(generated[index]) < max_tokens
            ]
            if len(rows) < len(active):
                active, state = [active[row] for row in rows], [part[rows] for part in state]
            ids = torch.tensor([next_ids[row] for row in rows], device=self._device)[:, None]
            position += 1
        return [(generated[index], index in ended) for index in indices]
