"""What all text generators share: reading a record's prompt, and detokenizing its continuation."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import takewhile
from typing import Any, Protocol

from nlpcli.errors import UsageError
from nlpcli.lm.escaping import MARKERS, escape_word
from nlpcli.records.batch import Batch
from nlpcli.text.coded import Coded, get_subword_tokenizer
from nlpcli.text.detokenize import detokenize
from nlpcli.text.prep import GIVEN, PreprocessingConfig, TextOptions
from nlpcli.text.segment import TOKENIZERS
from nlpcli.text.stages import NO_OPTIONS, apply_model_fields

END_TOKEN = MARKERS[-1]


class TextGenerator(Protocol):
    """A language model with its sampling settings."""

    def extend_prompts(
        self, batch: Batch, options: TextOptions = ..., max_tokens: int = ..., count: int = ...
    ) -> Batch:
        """Return `count` records for each prompt in `batch`, with `text`, `prompt` and `stop`.

        `options` are the text options, and at most `max_tokens` tokens are added.
        """

    def add_next_tokens(self, batch: Batch, options: TextOptions = ..., max_count: int = ...) -> Batch:
        """Return `batch`, read with `options`, with the `max_count` likeliest tokens in `next`."""


class TokenModel(Protocol):
    """A language model over nlpcli's own tokens."""

    @property
    def preprocessing(self) -> PreprocessingConfig | None:
        """The steps that made the training tokens, if they are known."""

    def read_tokens(self, batch: Batch, options: TextOptions) -> Coded:
        """Return the tokens of `batch`, given the text `options`."""


class TokenGenerator(ABC):
    """A `TextGenerator` for a `TokenModel`. It also writes `tokens`."""

    model: TokenModel

    @abstractmethod
    def sample_continuations(
        self, prompts: Coded, max_tokens: int, count: int
    ) -> list[tuple[list[str], bool]]:
        """Return `count` continuations of all `prompts`: up to `max_tokens` tokens, and an end flag."""

    @abstractmethod
    def predict_next_tokens(self, prompts: Coded, max_count: int) -> list[list[dict[str, Any]]]:
        """Return the `max_count` likeliest next tokens for each of `prompts`. `</s>` is the end."""

    def extend_prompts(
        self, batch: Batch, options: TextOptions = NO_OPTIONS, max_tokens: int = 50, count: int = 1
    ) -> Batch:
        """Return `count` records for each prompt in `batch`, with `text`, `prompt`, `stop` and `tokens`.

        `options` are the text options, and at most `max_tokens` tokens are added.
        """
        prompts, texts = self._read_prompts(batch, options)
        batch = batch if batch.prefix else batch.clear_tokens()
        # Nothing below raises, so a part of the batch that is retried has drawn no random number.
        columns = self.generate(prompts, texts, max_tokens, count)
        if self.model.preprocessing and self.model.preprocessing.tokenizer != GIVEN:
            columns["prep"] = [str(self.model.preprocessing.replace(fields=()))] * (len(batch) * count)
        return batch.select_rows(index for index in range(len(batch)) for _ in range(count)).answer(columns)

    def add_next_tokens(self, batch: Batch, options: TextOptions = NO_OPTIONS, max_count: int = 10) -> Batch:
        """Return `batch`, read with `options`, with the `max_count` likeliest tokens in `next`."""
        return batch.answer(
            {"next": self.predict_next_tokens(self._read_prompts(batch, options)[0], max_count)}
        )

    def generate(
        self, prompts: Coded, texts: list[str] | None = None, max_tokens: int = 50, count: int = 1
    ) -> dict[str, list[Any]]:
        """Return the columns `text`, `prompt`, `stop` and `tokens`, with `count` rows for each of `prompts`.

        At most `max_tokens` tokens are added. `texts` are the original prompts, which `text` then begins
        with.
        """
        samples = self.sample_continuations(prompts, max_tokens, count)
        join_tokens = get_detokenizer(self.model.preprocessing or PreprocessingConfig(GIVEN))
        columns: dict[str, list[Any]] = {"text": [], "prompt": [], "stop": [], "tokens": []}
        for index, prompt in enumerate(prompts.to_lists()):
            detokenized = join_tokens(prompt)
            prompt_text = detokenized if texts is None else texts[index]
            for words, _ in samples[index * count : (index + 1) * count]:
                tokens = prompt + words
                columns["text"].append(append_continuation(prompt_text, detokenized, join_tokens(tokens)))
                columns["prompt"].append(prompt_text)
                columns["tokens"].append(tokens)
        columns["stop"] = ["end" if has_ended else "length" for _, has_ended in samples]
        return columns

    def _read_prompts(self, batch: Batch, options: TextOptions) -> tuple[Coded, list[str] | None]:
        """Return the prompts of `batch` as tokens, and as text if the records have it."""
        if self.model.preprocessing and any(map(batch.contains_field, self.model.preprocessing.fields)):
            options = apply_model_fields(batch, options, self.model.preprocessing)
        options = resolve_prompt_field(batch, options)
        field = options.field or "text"
        texts = batch.get_texts(field) if batch.contains_field(field) else None
        lacks_tokenizer = self.model.preprocessing is not None and self.model.preprocessing.tokenizer == GIVEN
        if lacks_tokenizer and texts and not any(texts) and not batch.has_field("tokens"):
            return Coded.of([[]] * len(batch)), texts
        return self.model.read_tokens(batch, options), texts


def check_sampling(temperature: float, top_p: float) -> None:
    """Raise UsageError if `temperature` or `top_p` is out of range."""
    if not 0 <= temperature < math.inf:
        raise UsageError(f"`temperature` must be finite and at least 0, got {temperature}")
    if not 0 < top_p <= 1:
        raise UsageError(f"`top_p` must be above 0 and at most 1, got {top_p}")


def resolve_prompt_field(batch: Batch, options: TextOptions) -> TextOptions:
    """Return `options`, set to the field `prompt` if `batch` has neither `tokens` nor `text`."""
    if not (options.field or batch.has_field("tokens") or batch.has_field("text")) and batch.has_field(
        "prompt"
    ):
        return options.replace(field="prompt")
    return options


def format_next_token(token: str | None, probability: float) -> dict[str, Any]:
    """Return the item of `next` for `token` and its `probability`. None is the end of the sequence."""
    name = END_TOKEN if token is None else escape_word(token) if token == END_TOKEN else token
    return {"token": name, "probability": float(f"{probability:.7g}")}


def get_detokenizer(preprocessing: PreprocessingConfig) -> Callable[[list[str]], str]:
    """Return the function that joins tokens made by `preprocessing` into text."""
    if preprocessing.tokenizer not in (GIVEN, *TOKENIZERS):
        return get_subword_tokenizer(preprocessing.tokenizer).decode
    return {"char": "".join, "whitespace": " ".join}.get(preprocessing.tokenizer, detokenize)


def append_continuation(prompt_text: str, detokenized: str, full_text: str) -> str:
    """Return `prompt_text`, followed by what `full_text` has beyond the `detokenized` prompt."""
    if prompt_text == detokenized:
        return full_text
    prefix_length = sum(takewhile(bool, map(operator.eq, detokenized, full_text, strict=False)))
    rest = full_text[prefix_length:]
    return prompt_text + (
        rest.removeprefix(" ") if prompt_text[-1:].isspace() and not detokenized[-1:].isspace() else rest
    )
