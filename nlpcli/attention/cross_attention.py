"""The cross-attention of a translator, from target tokens to source tokens."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nlpcli.attention.selection import AttentionMaps, format_captions, select_heads
from nlpcli.errors import UsageError
from nlpcli.neural.translators import Translator
from nlpcli.numeric.types import FloatArray
from nlpcli.records.batch import Batch, TextField
from nlpcli.transformer.attention import Selector, select_indices


@dataclass
class CrossAttention:
    """Computes the attention of the translator `model`."""

    model: Translator

    def compute_maps(
        self,
        batch: Batch,
        *,
        field: TextField | None = None,
        layer: Selector = -1,
        head: Selector = "mean",
        words: bool = False,
        windowed: bool = False,
        explain: bool = False,
    ) -> list[AttentionMaps]:
        """Return maps from `target`, else `translation`, else a new translation, to `field` of `batch`.

        `layer`, `head` and `words` are as for `compute_attention`. `windowed` and `explain` must be false.
        """
        if windowed or explain:
            raise UsageError('`long="window"` and `explain` cannot go with a translator')
        model, texts = self.model, self.model.read_sources(batch, field)
        target_field = next((name for name in ("target", "translation") if batch.has_field(name)), None)
        targets = batch.get_column(target_field, str) if target_field else model.translate(texts)
        pairs = zip(
            model.encode_within_window(texts),
            model.encode_within_window(targets, as_targets=True),
            strict=True,
        )
        maps = []
        for record, pair in enumerate(pairs):
            keys, queries, all_weights = model.compute_cross_attention(*pair)
            layers, heads = all_weights.shape[:2]
            weights = np.stack(
                [select_heads(all_weights[index], head) for index in select_indices(layer, layers, "layer")]
            )
            if layer == "mean":
                weights = weights.mean(axis=0, keepdims=True)
            if words:
                queries, keys, weights = _merge_words(queries, keys, weights)
            fields: dict[str, Any] = {"pieces": queries, "source_pieces": keys}
            if not target_field:
                fields["translation"] = targets[record]
            captions = format_captions(layer, layers, "layer"), format_captions(head, heads, "head")
            maps.append(AttentionMaps(record, queries, keys, weights, *captions, fields, texts[record]))
        return maps


def _merge_words(
    queries: list[str], keys: list[str], weights: FloatArray
) -> tuple[list[str], list[str], FloatArray]:
    """Merge subwords into words: sum columns and average rows, so rows still sum to 1."""
    (query_words, query_starts), (key_words, key_starts) = _group_words(queries), _group_words(keys)
    merged = np.add.reduceat(np.add.reduceat(weights, key_starts, axis=-1), query_starts, axis=-2)
    return query_words, key_words, merged / merged.sum(axis=-1, keepdims=True)


def _group_words(tokens: list[str]) -> tuple[list[str], list[int]]:
    """Group `tokens` into words. A space, punctuation mark or special token starts a new word."""
    words: list[str] = []
    starts = []
    for index, token in enumerate(tokens):
        has_space = token.startswith(("▁", "Ġ"))
        if words and not has_space and (not words[-1] or (words[-1][-1] + token[:1]).isalnum()):
            words[-1] += token
        else:
            words.append(token[has_space:])
            starts.append(index)
    return words, starts
