"""Sentence splitting and batching for translation, and inference for translators trained by nlpcli."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

import torch

from nlpcli.errors import DataError, UsageError, warn
from nlpcli.neural import beam, translation_networks
from nlpcli.neural.batches import END, pad_sequences
from nlpcli.neural.devices import CPU
from nlpcli.neural.models import NeuralModel
from nlpcli.neural.settings import DEFAULT_BEAM
from nlpcli.neural.translator_tokenizer import TranslatorTokenizer
from nlpcli.neural.weights import restore_network
from nlpcli.numeric.types import Float32Array
from nlpcli.records.batch import Batch, TextField
from nlpcli.text.segment import sentence_spans, to_string_list
from nlpcli.transformer.batching import map_by_length
lazy from nlpcli.neural.pretrained_translators import PretrainedTranslator

_BATCH_TOKEN_COUNT = 4096
"""Source tokens, counted once for each beam."""
_REPETITION_LENGTH = 24
_FULL_WIDTH_ENDINGS = ("。", "！", "？", "」", "』")


class CrossAttentionWeights(NamedTuple):
    """The attention from each target token to each source token."""

    source: list[str]
    target: list[str]
    weights: Float32Array
    """(layer, head, target, source)"""


class Translator(ABC):
    """The base of trained and pretrained translators."""

    name: str
    window: int
    source_field: str | None = None
    splits_sentences = True
    extends_limit = True
    """Whether a search that reaches the default length limit is repeated with the whole window."""

    @abstractmethod
    def encode_texts(self, texts: list[str], as_targets: bool = False) -> list[list[int]]:
        """Return the token ids of `texts`, in the target language if `as_targets`."""

    @abstractmethod
    def search_translations(
        self, sources: list[list[int]], limits: list[int], width: int
    ) -> list[tuple[str, bool]]:
        """Translate each of `sources` by a beam of `width`; also return whether it ended within `limits`."""

    @abstractmethod
    def compute_cross_attention(self, source: list[int], target: list[int]) -> CrossAttentionWeights:
        """Return the attention from the ids of `target` to those of `source`."""

    def encode_within_window(self, texts: list[str], as_targets: bool = False) -> list[list[int]]:
        """Like `encode_texts` for `texts` and `as_targets`, but raise DataError if one exceeds the window."""
        id_lists = self.encode_texts(texts, as_targets)
        if (max_length := max(map(len, id_lists), default=0)) > self.window:
            raise DataError(
                f"the text has {max_length} tokens in one segment, but {self.name} reads at most "
                f"{self.window}; split it into shorter records"
            )
        return id_lists

    def translate(
        self, texts: list[str], width: int = DEFAULT_BEAM, max_tokens: int | None = None
    ) -> list[str]:
        """Return the translation of each of `texts`, sentence by sentence if `splits_sentences` is true.

        A beam `width` of 1 is greedy. `max_tokens` limits each sentence. A blank text stays empty.
        """
        split_texts = self._split_texts(to_string_list("texts", texts))
        segments = list(dict.fromkeys(segment for pairs in split_texts for _, segment in pairs))
        results = dict(zip(segments, self._translate_segments(segments, width, max_tokens), strict=True))
        warn(
            "a translation was truncated at the limit that `max_tokens` sets",
            sum(not all(results[segment][1] for _, segment in pairs) for pairs in split_texts),
        )
        return [
            _join_sentences((gap, results[segment][0]) for gap, segment in pairs) for pairs in split_texts
        ]

    def _split_texts(self, texts: list[str]) -> list[list[tuple[str, str]]]:
        """Return each text's segments, each with the whitespace that precedes it."""
        spans = sentence_spans(texts)
        split_texts = []
        for index, text in enumerate(texts):
            bounds = spans.pairs(index)
            if self.splits_sentences and len(bounds) > 1:
                ends = [0, *(end for _, end in bounds)]
                pairs = zip(ends, bounds, strict=False)
                split_texts.append([(text[last:start], text[start:end]) for last, (start, end) in pairs])
            else:
                split_texts.append([("", text)] if text.strip() else [])
        return split_texts

    def _translate_segments(
        self, segments: list[str], width: int, max_tokens: int | None
    ) -> list[tuple[str, bool]]:
        sources = self.encode_within_window(segments) if segments else []
        # A model that repeats itself would otherwise delay its whole batch.
        limits = [min(max_tokens or 3 * len(ids) + 20, self.window) for ids in sources]
        results = self._search_batches(sources, limits, width)
        if max_tokens is None and self.extends_limit:
            indices = [
                index
                for index, (text, has_ended) in enumerate(results)
                if not has_ended and limits[index] < self.window and not _is_repeating(text)
            ]
            retries = self._search_batches(
                [sources[index] for index in indices], [self.window] * len(indices), width
            )
            for index, result in zip(indices, retries, strict=True):
                results[index] = result
        return results

    @torch.inference_mode()
    def _search_batches(
        self, sources: list[list[int]], limits: list[int], width: int
    ) -> list[tuple[str, bool]]:
        def search_batch(indices: list[int]) -> list[tuple[str, bool]]:
            return self.search_translations(
                [sources[index] for index in indices], [limits[index] for index in indices], width
            )

        return map_by_length(list(map(len, sources)), _BATCH_TOKEN_COUNT // width, search_batch)

    def add_translations(
        self,
        batch: Batch,
        field: TextField | None = None,
        width: int = DEFAULT_BEAM,
        max_tokens: int | None = None,
    ) -> Batch:
        """Add the `translation` of `field` to `batch`. `width` and `max_tokens` are as for `translate`."""
        texts = self.read_sources(batch, field)
        return batch.answer({"translation": self.translate(texts, width, max_tokens)})

    def read_sources(self, batch: Batch, field: TextField | None) -> list[str]:
        """Return the texts of `batch` in `field`, else the training's field, else `source` or `text`."""
        if field is None and self.source_field and batch.contains_field(self.source_field):
            field = self.source_field
        # Beside `text` and without `target`, `source` is metadata, such as the name of a site.
        if (
            field is None
            and batch.has_field("text")
            and not all(map(batch.contains_field, ("source", "target")))
        ):
            field = "text"
        return batch.get_texts(field or "source")


def _is_repeating(text: str) -> bool:
    return text[-_REPETITION_LENGTH:] in text[:-1]


def _join_sentences(sentences: Iterable[tuple[str, str]]) -> str:
    """Join (source whitespace, translation) pairs. Line breaks are kept; CJK text gets no spaces."""
    parts: list[str] = []
    for gap, sentence in sentences:
        if parts and "\n" in gap:
            parts.append(gap)
        elif parts and not parts[-1].endswith(_FULL_WIDTH_ENDINGS):
            parts.append(" ")
        parts.append(sentence.strip() if parts else sentence)
    return "".join(parts)


class _NetworkTranslator(Translator):
    def __init__(self, model: NeuralModel, device: torch.device) -> None:
        shape = model.shape
        self.name, self.window, self._device = model.name, shape.window, device
        # A model without this setting is from before sentence splitting, and keeps its output.
        self.extends_limit = "sentences" in model.settings
        self.splits_sentences = self.extends_limit and model.get_setting("sentences", bool)
        if "source_field" in model.settings:
            self.source_field = model.get_setting("source_field", str)
        self._tokenizer = TranslatorTokenizer(model.tokenizer or "")
        self._network = restore_network(
            model, lambda: translation_networks.build_network(shape, self._tokenizer.size), device
        )

    def encode_texts(self, texts: list[str], as_targets: bool = False) -> list[list[int]]:
        return self._tokenizer.encode_texts(texts)

    def search_translations(
        self, sources: list[list[int]], limits: list[int], width: int
    ) -> list[tuple[str, bool]]:
        id_lists = beam.run_beam_search(self._network, pad_sequences(sources, self._device), limits, width)
        return [(self._tokenizer.decode_ids(ids), ids[-1] == END) for ids in id_lists]

    @torch.inference_mode()
    def compute_cross_attention(self, source: list[int], target: list[int]) -> CrossAttentionWeights:
        layers = self._network.run_teacher_forcing(
            pad_sequences([source], self._device), pad_sequences([target], self._device)
        ).attention
        if not layers:
            raise UsageError(
                f"{self.name} is a plain encoder-decoder, without attention; train with `arch='attention'`"
            )
        return CrossAttentionWeights(
            self._tokenizer.get_token_names(source),
            self._tokenizer.get_token_names(target),
            torch.cat(layers).cpu().numpy(),
        )


def translator(
    model: NeuralModel | str,
    device: torch.device = CPU,
    source_lang: str | None = None,
    target_lang: str | None = None,
) -> Translator:
    """Return a translator for `model` (trained, a directory, an alias or a hub name) on `device`.

    `source_lang` and `target_lang` select the languages of a pretrained model.
    """
    if isinstance(model, str):
        return PretrainedTranslator(model, device, source_lang, target_lang)
    if source_lang or target_lang:
        raise UsageError(f"{model.name} knows only the languages that it was trained on; omit them")
    return _NetworkTranslator(model, device)
