"""Embeddings from a pretrained transformer: for each text, subword or word."""

from typing import NamedTuple

import numpy as np

from nlpcli.embeddings.models import check_per_token_size
from nlpcli.embeddings.nearest import normalize_rows
from nlpcli.embeddings.prompts import Prompts, Role
from nlpcli.embeddings.sentence_config import POOLINGS, Step, read_pooling_config
from nlpcli.errors import UsageError, warn
from nlpcli.numeric.types import Float32Array, FloatArray
from nlpcli.records.batch import Batch, TextField
from nlpcli.records.vector_model import format_local_name
from nlpcli.text.window_tokenizer import TokenizedText, WindowTokenizer
from nlpcli.transformer import hub
from nlpcli.transformer.attention import select_indices
from nlpcli.transformer.checkpoints import sample_weights
from nlpcli.transformer.network import Transformer


class _Text(NamedTuple):
    tokens: TokenizedText
    tokenizer: WindowTokenizer
    """A copy with this text's prompt."""


class _Window(NamedTuple):
    record: int
    ids: list[int]


class ContextualEmbedder:
    """Embeds `field` with the transformer `name`.

    `long` handles a text that exceeds the model's window: window, truncate or refuse. `prompt` or
    `prompt_name` replaces the model's prompt, except for the role "document", which has `among_prompt`.
    """

    def __init__(
        self,
        name: str,
        field: TextField | None = None,
        layer: int = -1,
        pooling: str | None = None,
        long: str = "window",
        prompt: str | None = None,
        prompt_name: str | None = None,
        among_prompt: str | None = None,
    ) -> None:
        self.model = Transformer(name)
        self.config = config = read_pooling_config(name)
        self.tokenizer = WindowTokenizer(name, int(min(self.model.window, config.window)), config.lower)
        self.field = field
        self.layer = select_indices(layer, self.model.layers, "layer")[0]
        self.poolings = [pooling] if pooling else config.poolings
        self.long = long
        if config.steps and len(self.poolings) != len(config.poolings):
            raise UsageError(f"`pooling` cannot replace the several poolings that {name} concatenates")
        self._prompts = prompts = Prompts(name, config)
        if prompt_name is not None:
            if prompt is not None:
                raise UsageError("`prompt` cannot go with `prompt_name`; pass one of them")
            prompt = prompts.get_named_prompt(prompt_name)
        self._prompt_overrides: dict[Role, str | None] = {
            None: prompt,
            "query": prompt,
            "document": among_prompt,
        }
        self.is_normalized = config.steps[-1:] == [normalize_rows]
        self.vector_model = hub.resolve_repository(name) or self._get_local_name(name)
        if self.poolings != config.poolings:
            self.vector_model += f" +pooling={pooling}"
        if self.layer != self.model.layers - 1:
            self.vector_model += f" +layer={self.layer}"
        if prompt not in (None, prompts.by_role[None]):
            self.vector_model += f" +prompt={prompt!r}"

    def _get_local_name(self, directory: str) -> str:
        config = self.config
        settings = config.poolings, config.lower, config.include_prompt, self._prompts.by_role
        content = [
            sample_weights(directory),
            self.tokenizer.subwords.definition.encode(),
            repr(settings).encode(),
        ]
        return format_local_name(directory, content + config.module_content)

    def vectors(self, batch: Batch, role: Role = None) -> Float32Array:
        """Return a vector for each record of `batch`, after the prompt for `role`.

        A long text's is the mean of its windows', weighted by length. A text without tokens gets zeros.
        """
        config, texts = self.config, self._tokenize_texts(batch, role, by_word=False)
        windows = self._split_windows(texts)
        token_steps = config.token_steps[: config.steps_before_pooling]
        width = _apply_steps(token_steps, np.zeros((0, self.model.width), np.float32)).shape[1]
        totals = np.zeros((len(batch), len(self.poolings) * width))
        sizes = np.zeros((len(batch), 1))
        for index, states in self.model.compute_hidden_states([window.ids for window in windows], self.layer):
            record = windows[index].record
            start = 0 if config.include_prompt else texts[record].tokenizer.prompt_length
            rows = _apply_steps(token_steps, states[start:])
            if len(rows):
                pooled = np.concatenate([POOLINGS[name](rows, start) for name in self.poolings])
                totals[record] += len(rows) * pooled.astype(np.float64)
                sizes[record] += len(rows)
        return _apply_steps(config.steps, totals / np.maximum(sizes, 1)).astype(np.float32)

    def embed_tokens(self, batch: Batch, by_word: bool = False) -> list[tuple[list[str], FloatArray]]:
        """Return the tokens and vectors of each record of `batch`, with one pair of special tokens.

        If `by_word`, return words instead, each with the mean of its subwords' vectors.
        """
        texts = self._tokenize_texts(batch, None, by_word)
        windows = self._split_windows(texts)
        max_length = max((len(text.tokens.ids) for text in texts), default=0) if self.long == "window" else 0
        check_per_token_size(max_length, self.model.width)
        states = dict(self.model.compute_hidden_states([window.ids for window in windows], self.layer))
        by_record: list[list[FloatArray]] = [[] for _ in texts]
        for index, window in enumerate(windows):
            by_record[window.record].append(_apply_steps(self.config.token_steps, states.pop(index)))
        results = []
        for (tokens, tokenizer), parts in zip(texts, by_record, strict=True):
            prefix_length = len(tokenizer.prefix_ids)
            text_vectors = np.concatenate(
                [rows[prefix_length : len(rows) - len(tokenizer.suffix_ids)] for rows in parts]
            )
            if tokens.words is not None and tokens.starts is not None:
                starts = [start for start in tokens.starts if start < len(text_vectors)]
                sizes = np.diff([*starts, len(text_vectors)])[:, None]
                means = np.add.reduceat(text_vectors, starts) / sizes if starts else text_vectors
                results.append((tokens.words[: len(starts)], means))
            else:
                suffix = parts[-1][len(parts[-1]) - len(tokenizer.suffix_ids) :]
                names = tokenizer.subwords.pieces(
                    tokenizer.add_special_tokens(tokens.ids[: len(text_vectors)])
                )
                results.append((names, np.concatenate([parts[0][:prefix_length], text_vectors, suffix])))
        return results

    def _tokenize_texts(self, batch: Batch, role: Role, by_word: bool) -> list[_Text]:
        override = self._prompt_overrides[role]
        tokenizer = self.tokenizer.with_prompt(self._prompts.by_role[role] if override is None else override)
        texts = [_Text(tokens, tokenizer) for tokens in tokenizer.tokenize_batch(batch, self.field, by_word)]
        if override is None and self._prompts.implicit_prompts:
            # A text that already starts with one of the prompts does not get a second one.
            prefixes = [
                self.tokenizer.with_prompt(text).prompt_ids for text in self._prompts.implicit_prompts
            ]
            for index, tokens in enumerate(self.tokenizer.tokenize_batch(batch, self.field, by_word)):
                if any(tokens.ids[: len(prefix)] == prefix for prefix in prefixes):
                    texts[index] = _Text(tokens, self.tokenizer)
        return texts

    def _split_windows(self, texts: list[_Text]) -> list[_Window]:
        windows = []
        for record, (tokens, tokenizer) in enumerate(texts):
            parts = tokenizer.split_windows(tokens)
            if len(parts) > 1:
                if self.long == "refuse":
                    raise tokenizer.create_length_error(tokens, 'pass `long="window"` or `long="truncate"`')
                parts = parts if self.long == "window" else [slice(0, tokenizer.capacity)]
                action = "read in several windows" if self.long == "window" else "truncated"
                warn(f"a text is longer than the model's {tokenizer.window} tokens, and was {action}")
            windows += [_Window(record, tokenizer.add_special_tokens(tokens.ids[part])) for part in parts]
        return windows


def _apply_steps(steps: list[Step], rows: FloatArray) -> FloatArray:
    for step in steps:
        rows = step(rows)
    return rows
