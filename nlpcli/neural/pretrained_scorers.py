"""Scores text with a pretrained decoder."""

from collections.abc import Iterator

import torch
from torch.nn import functional

from nlpcli.errors import ModelError
from nlpcli.neural import pretrained
from nlpcli.neural.batches import PADDING, Example, collate_examples
from nlpcli.neural.corpora import read_raw_texts
from nlpcli.neural.scoring import TextScorer, TokenScores
from nlpcli.records.batch import Batch
from nlpcli.text.prep import TextOptions
from nlpcli.text.stages import NO_OPTIONS
from nlpcli.transformer.batching import map_by_length

_BATCH_TOKEN_COUNT = 512
"""Each has a row of logits as long as the vocabulary."""


class PretrainedScorer(TextScorer):
    """Scores with the decoder `name` on `device`."""

    def __init__(self, name: str, device: torch.device) -> None:
        self._name, network, self._tokenizer, self._window = pretrained.load_decoder(name, "score")
        self._network, self._device = network.to(device), device
        start, ends = pretrained.get_start_id(network), pretrained.get_end_ids(network)
        if start is None or not ends:
            raise ModelError(f"{name}: the model has no EOS token, so no text has a probability")
        self._start, self._end = start, min(ends)

    def score_tokens(self, batch: Batch, options: TextOptions = NO_OPTIONS) -> list[TokenScores]:
        id_lists = self._tokenizer(
            read_raw_texts(batch, options), add_special_tokens=False, split_special_tokens=True
        )["input_ids"]
        windows = [
            (record, window)
            for record, ids in enumerate(id_lists)
            for window in _create_sliding_windows([self._start, *ids, self._end], self._window)
        ]
        window_logprobs = map_by_length(
            [len(window.inputs) for _, window in windows],
            _BATCH_TOKEN_COUNT,
            lambda indices: self._compute_logprobs([windows[index][1] for index in indices]),
        )
        # GPT-2's unknown token is its EOS token, but no text is tokenized to it.
        unknown_id, get_tokens = self._tokenizer.unk_token_id, self._tokenizer.convert_ids_to_tokens
        scores = [
            TokenScores(get_tokens(ids), [token_id == unknown_id for token_id in ids], []) for ids in id_lists
        ]
        for (record, _), logprobs in zip(windows, window_logprobs, strict=True):
            scores[record].logprobs.extend(logprobs)
        return scores

    @torch.inference_mode()
    def _compute_logprobs(self, windows: list[Example]) -> list[list[float]]:
        ids, targets = collate_examples(windows, self._device)
        with pretrained.convert_errors(f"{self._name}: scoring failed"):
            # Padding is on the right, so causal attention hides it from every token.
            logits = self._network(input_ids=ids.clamp(min=0), use_cache=False).logits
        losses = functional.cross_entropy(
            logits.flatten(0, 1), targets.flatten(), ignore_index=PADDING, reduction="none"
        ).view_as(targets)
        return [
            (-row[row_targets != PADDING]).tolist() for row, row_targets in zip(losses, targets, strict=True)
        ]


def _create_sliding_windows(ids: list[int], window: int) -> Iterator[Example]:
    """Yield windows that predict each id but the first once. After the first, half of each is context."""
    scored_count = 0
    while scored_count < len(ids) - 1:
        end = min(scored_count + (max(window // 2, 1) if scored_count else window), len(ids) - 1)
        start = max(end - window, 0)
        yield Example(ids[start:end], [PADDING] * (scored_count - start) + ids[scored_count + 1 : end + 1])
        scored_count = end
