"""Translates with a pretrained encoder-decoder, using the beam search of transformers."""

from typing import Any

import torch
from torch import Tensor

from nlpcli.errors import ModelError, warn
from nlpcli.neural import languages, pretrained
from nlpcli.neural.batches import PADDING, pad_sequences
from nlpcli.neural.translators import CrossAttentionWeights, Translator


class PretrainedTranslator(Translator):
    """Translates from `source_lang` to `target_lang` with the model `name` on `device`."""

    def __init__(
        self, name: str, device: torch.device, source_lang: str | None, target_lang: str | None
    ) -> None:
        config = pretrained.load_config(name)
        if not config.is_encoder_decoder:
            raise ModelError(f"{name}: a {config.model_type} model, not an encoder-decoder such as t5-small")
        self.name, network, self._tokenizer, self.window = pretrained.load_network(
            name, "AutoModelForSeq2SeqLM", config, "translate"
        )
        self._network, self._device = network.to(device), device
        self._direction = languages.resolve_direction(name, config, self._tokenizer, source_lang, target_lang)
        self.splits_sentences = not languages.is_summarizer(config)
        generation_config = network.generation_config
        # An end token that is forced at the length limit makes a truncated translation look complete.
        generation_config.forced_eos_token_id = None
        if self._direction.first_id is not None:
            generation_config.forced_bos_token_id = self._direction.first_id
        if self._direction.start_id is not None:
            generation_config.decoder_start_token_id = self._direction.start_id
            generation_config.forced_bos_token_id = None

    def encode_texts(self, texts: list[str], as_targets: bool = False) -> list[list[int]]:
        inputs = (
            {"text_target": texts}
            if as_targets
            else {"text": [self._direction.prefix + text for text in texts]}
        )
        id_lists = list(self._tokenizer(**inputs)["input_ids"])
        warn(
            f"a text has characters outside the vocabulary of {self.name}, which reads them as unknown",
            sum(self._tokenizer.unk_token_id in ids[1:-1] for ids in id_lists),
        )
        return id_lists

    def search_translations(
        self, sources: list[list[int]], limits: list[int], width: int
    ) -> list[tuple[str, bool]]:
        ids, limit_tensor = pad_sequences(sources, self._device), torch.tensor(limits, device=self._device)

        def is_at_limit(generated: Tensor, scores: Tensor, **_: Any) -> Tensor:
            return generated.shape[1] > limit_tensor.repeat_interleave(len(generated) // len(limit_tensor))

        with pretrained.convert_errors(f"{self.name}: translating failed"):
            rows = self._network.generate(
                input_ids=ids.where(ids != PADDING, self._tokenizer.pad_token_id or 0),
                attention_mask=(ids != PADDING).long(),
                do_sample=False,
                num_beams=width,
                num_return_sequences=1,
                max_new_tokens=max(limits),
                min_length=min(self._network.generation_config.min_length or 0, max(limits)),
                stopping_criteria=pretrained.import_transformers().StoppingCriteriaList([is_at_limit]),
            ).tolist()
        rows = [row[1 : limit + 1] for row, limit in zip(rows, limits, strict=True)]
        ends = pretrained.get_end_ids(self._network)
        return [
            (self._tokenizer.decode(row, skip_special_tokens=True), not ends.isdisjoint(row)) for row in rows
        ]

    @torch.inference_mode()
    def compute_cross_attention(self, source: list[int], target: list[int]) -> CrossAttentionWeights:
        with pretrained.convert_errors(f"{self.name}: reading its attention failed"):
            # The default fused attention does not return its weights.
            for module in (self._network, self._network.get_encoder(), self._network.get_decoder()):
                module.set_attn_implementation("eager")
            layers = self._network(
                input_ids=pad_sequences([source], self._device),
                labels=pad_sequences([target], self._device),
                output_attentions=True,
            ).cross_attentions
            get_tokens = self._tokenizer.convert_ids_to_tokens
            return CrossAttentionWeights(
                get_tokens(source), get_tokens(target), torch.cat(layers).cpu().numpy()
            )
