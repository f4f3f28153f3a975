"""Continues prompts with a pretrained decoder. transformers runs it, and `Sampler` selects the tokens."""

from itertools import takewhile

import torch
from torch import Tensor

from nlpcli.errors import DataError
from nlpcli.lm.prompts import append_continuation, format_next_token, resolve_prompt_field
from nlpcli.neural import pretrained
from nlpcli.neural.batches import PADDING, pad_sequences
from nlpcli.neural.corpora import read_raw_texts
from nlpcli.neural.sampling import Sampler, TokenSelector
from nlpcli.records.batch import Batch
from nlpcli.text.prep import TextOptions
from nlpcli.text.stages import NO_OPTIONS
from nlpcli.transformer.batching import map_by_length

_BATCH_TOKEN_COUNT = 4096
_MIN_SEQUENCE_COST = 24
"""In tokens: each sequence also needs rows of logits as long as the vocabulary."""


class PretrainedGenerator:
    """Generates with the decoder `name` on `device`, selecting tokens with `sampler`."""

    def __init__(self, name: str, device: torch.device, sampler: Sampler) -> None:
        self._name, network, self._tokenizer, self._window = pretrained.load_decoder(name, "generate")
        self._network, self._device, self.sampler = network.to(device), device, sampler
        self._ends = pretrained.get_end_ids(network)

    def extend_prompts(
        self, batch: Batch, options: TextOptions = NO_OPTIONS, max_tokens: int = 50, count: int = 1
    ) -> Batch:
        texts, histories = self._encode_prompts(batch, options)
        batch = batch if batch.prefix else batch.clear_tokens()
        records = [record for record in range(len(batch)) for _ in range(count)]
        select_tokens = self.sampler.create_selector(len(records))
        limits = [min(max_tokens, self._window - len(histories[record])) for record in records]

        def generate_rows(rows: list[int]) -> list[list[int]]:
            return self._generate_ids(
                [histories[records[row]] for row in rows], rows, limits[rows[0]], select_tokens
            )

        # A prompt that will fill the window has its own length limit, so it gets its own batch.
        sizes = [
            max(len(histories[record]) + limit, _MIN_SEQUENCE_COST)
            if limit == max_tokens
            else _BATCH_TOKEN_COUNT
            for record, limit in zip(records, limits, strict=True)
        ]
        columns: dict[str, list[str]] = {"text": [], "prompt": [], "stop": []}
        for record, ids in zip(records, map_by_length(sizes, _BATCH_TOKEN_COUNT, generate_rows), strict=True):
            new_ids, history = (
                list(takewhile(lambda token_id: token_id not in self._ends, ids)),
                histories[record],
            )
            prompt_text, full_text = (
                self._tokenizer.decode(part, skip_special_tokens=True)
                for part in (history, history + new_ids)
            )
            columns["text"].append(append_continuation(texts[record], prompt_text, full_text))
            columns["prompt"].append(texts[record])
            columns["stop"].append("end" if len(new_ids) < len(ids) else "length")
        return batch.select_rows(records).answer(columns)

    @torch.inference_mode()
    def add_next_tokens(self, batch: Batch, options: TextOptions = NO_OPTIONS, max_count: int = 10) -> Batch:
        suggestions = []
        for history in self._encode_prompts(batch, options)[1]:
            probabilities = self._network(pad_sequences([history], self._device)).logits[0, -1].softmax(-1)
            top_probabilities, ids = probabilities.topk(min(max_count, len(probabilities)))
            tokens = (
                None if token_id in self._ends else self._tokenizer.decode([token_id])
                for token_id in ids.tolist()
            )
            suggestions.append(list(map(format_next_token, tokens, top_probabilities.tolist(), strict=True)))
        return batch.answer({"next": suggestions})

    def _encode_prompts(self, batch: Batch, options: TextOptions) -> tuple[list[str], list[list[int]]]:
        texts = read_raw_texts(batch, resolve_prompt_field(batch, options))
        start = pretrained.get_start_id(self._network)
        starts = [] if start is None else [start]
        histories = [ids or starts for ids in self._tokenizer(texts)["input_ids"]]
        if not all(histories):
            raise DataError(f"{self._name} has no start token; give a prompt")
        if (max_length := max(map(len, histories))) >= self._window:
            raise DataError(
                f"the prompt has {max_length} tokens, but {self._name} has a window of {self._window};"
                " shorten it"
            )
        return texts, histories

    @torch.inference_mode()
    def _generate_ids(
        self, histories: list[list[int]], indices: list[int], limit: int, select_tokens: TokenSelector
    ) -> list[list[int]]:
        def force_sampled_token(generated: Tensor, scores: Tensor) -> Tensor:
            return torch.full_like(scores, -torch.inf).scatter_(1, select_tokens(scores, indices)[:, None], 0)

        ids = pad_sequences([history[::-1] for history in histories], self._device).flip(1)
        # Padding repeats a token of the prompt, so that it does not affect a repetition penalty.
        is_token = ids != PADDING
        with pretrained.convert_errors(f"{self._name}: generating failed"):
            generated = self._network.generate(
                input_ids=ids.where(is_token, ids[:, -1:]),
                attention_mask=is_token.long(),
                do_sample=False,
                num_beams=1,
                num_return_sequences=1,
                max_new_tokens=limit,
                pad_token_id=min(self._ends, default=0),
                logits_processor=pretrained.import_transformers().LogitsProcessorList(
                    [] if self.sampler.is_greedy else [force_sampled_token]
                ),
            )
        rows: list[list[int]] = generated[:, ids.shape[1] :].tolist()
        return rows
