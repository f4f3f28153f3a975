"""The attention of a pretrained model on text."""

from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from nlpcli.attention.selection import AttentionMaps, encode_array, format_captions, select_heads
from nlpcli.limits import MAX_OUTPUT_VALUES, require_size
from nlpcli.numeric.types import FloatArray
from nlpcli.records.batch import Batch, TextField
from nlpcli.text.window_tokenizer import TokenizedText, WindowTokenizer
from nlpcli.transformer.attention import AttentionResult, Selector, select_indices
from nlpcli.transformer.network import Transformer

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


@dataclass
class _Window:
    record: int
    ids: list[int]
    labels: list[str]
    starts: list[int] | None
    """The index of the first token of each label, if subwords are merged."""
    fields: dict[str, Any]


class TextAttention:
    """Computes the attention of the pretrained model `name` on texts."""

    def __init__(self, name: str = DEFAULT_MODEL) -> None:
        self.model = Transformer(name)
        self.tokenizer = WindowTokenizer(name, self.model.window)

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
        """Return the maps of the text in `field` of each record of `batch`, or of each window if `windowed`.

        `layer`, `head`, `words` and `explain` are as for `compute_attention`.
        """
        layers = select_indices(layer, self.model.layers, "layer")
        layer_names = format_captions(layer, self.model.layers, "layer")
        head_names = format_captions(head, self.model.heads, "head")
        windows = [
            window
            for record, tokens in enumerate(self.tokenizer.tokenize_batch(batch, field, words))
            for window in self._split_windows(record, tokens, windowed)
        ]
        cells: Counter[int] = Counter()
        for window in windows:
            cells[window.record] += len(window.labels) ** 2
        shape = {"layers": len(layers), "heads": len(head_names), "weights": max(cells.values(), default=0)}
        require_size(shape, MAX_OUTPUT_VALUES, "select one `layer` and `head`, or use tokenize --sentences")

        def select_weights(index: int, result: AttentionResult) -> FloatArray:
            window = windows[index]
            if explain:
                window.fields |= _explain_attention(result, head)
            weights = select_heads(result.weights, head)
            return weights if window.starts is None else merge_subwords(weights, window.starts)

        selected = self.model.compute_attention([window.ids for window in windows], layers, select_weights)
        maps = []
        for window, by_layer in zip(windows, selected, strict=True):
            weights = np.zeros((len(layer_names), len(head_names), 0, 0), np.float32)
            if by_layer:
                weights = np.mean(by_layer, axis=0, keepdims=True) if layer == "mean" else np.stack(by_layer)
            elif explain:
                window.fields |= {name: [] for name in ("q", "k", "v", "scores", "output")}
            labels = window.labels
            maps.append(
                AttentionMaps(window.record, labels, labels, weights, layer_names, head_names, window.fields)
            )
        return maps

    def _split_windows(self, record: int, tokens: TokenizedText, windowed: bool) -> list[_Window]:
        tokenizer = self.tokenizer
        parts = tokenizer.split_windows(tokens)
        if len(parts) > 1 and not windowed:
            raise tokenizer.create_length_error(
                tokens, 'pass `long="window"`, or split it with tokenize --sentences'
            )
        windows = []
        for window_index, window_slice in enumerate(parts):
            ids = tokenizer.add_special_tokens(tokens.ids[window_slice])
            labels, starts = self._label_words(tokens, window_slice) or (tokenizer.subwords.pieces(ids), None)
            fields = ({"window": window_index} if windowed else {}) | {"pieces": labels}
            windows.append(_Window(record, ids, labels, starts, fields))
        return windows

    def _label_words(self, tokens: TokenizedText, window_slice: slice) -> tuple[list[str], list[int]] | None:
        """Return the special tokens and words in `window_slice` of `tokens`, and the start index of each."""
        if tokens.words is None or tokens.starts is None:
            return None
        before, after = map(
            self.tokenizer.subwords.pieces, (self.tokenizer.prefix_ids, self.tokenizer.suffix_ids)
        )
        word_slice = slice(
            max(bisect_right(tokens.starts, window_slice.start) - 1, 0),
            bisect_left(tokens.starts, window_slice.stop),
        )
        starts = [len(before) + max(start - window_slice.start, 0) for start in tokens.starts[word_slice]]
        end = len(before) + window_slice.stop - window_slice.start
        starts = [*range(len(before)), *starts, *range(end, end + len(after))]
        return [*before, *tokens.words[word_slice], *after], starts


def merge_subwords(weights: FloatArray, starts: list[int]) -> FloatArray:
    """Merge the subwords of `weights` at `starts`: sum columns and average rows, so rows still sum to 1."""
    sizes = np.diff([*starts, weights.shape[-1]]).astype(weights.dtype)
    merged: FloatArray = np.add.reduceat(np.add.reduceat(weights, starts, axis=-1), starts, axis=-2)
    return merged / sizes[:, None]


def _explain_attention(result: AttentionResult, head: Selector) -> dict[str, Any]:
    """Return the matrices of `result` for `head` if that is an index, else for every head."""
    arrays = {"q": result.q, "k": result.k, "v": result.v, "scores": result.scores}
    arrays["output"] = result.values
    return {
        name: encode_array(array[head] if isinstance(head, int) else array) for name, array in arrays.items()
    }
