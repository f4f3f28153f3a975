"""Tokenizes texts for a pretrained model, groups subwords into words, and splits texts into windows."""

import copy
import unicodedata
from itertools import accumulate
from typing import NamedTuple

from nlpcli.errors import DataError, ModelError
from nlpcli.records.batch import Batch, TextField
from nlpcli.text.subwords import Subwords, definition
from nlpcli.transformer.batching import split_windows


class TokenizedText(NamedTuple):
    """The token ids of a text, without special tokens."""

    ids: list[int]
    words: list[str] | None = None
    starts: list[int] | None = None
    """The index of each word's first subword."""


class WindowTokenizer:
    """The tokenizer of the model `name`, which reads at most `window` tokens at a time.

    `lower` lower-cases the text, and `subwords` replaces the model's own tokenizer.
    A prompt is treated like the leading special tokens.
    """

    def __init__(self, name: str, window: int, lower: bool = False, subwords: Subwords | None = None) -> None:
        self.subwords = subwords or Subwords(definition(name))
        self._name, self._lower, self.window = name, lower, window
        self._set_prompt("")

    def with_prompt(self, prompt: str) -> WindowTokenizer:
        """Return a copy that puts `prompt` before the text of each window."""
        tokenizer = copy.copy(self)
        tokenizer._set_prompt(prompt)
        return tokenizer

    def _set_prompt(self, prompt: str) -> None:
        prefix_ids, self.suffix_ids = self.subwords.markers
        # To a byte-level tokenizer, the space that ends a prompt belongs to the word after it.
        self._prompt_spaces = prompt[len(prompt.rstrip(" ")) :]
        self.prompt_ids, unstripped_ids = self._encode_texts([prompt.rstrip(" "), prompt])
        self.prompt_length = len(prefix_ids) + len(unstripped_ids) if prompt else 0
        """The number of leading tokens that sentence-transformers counts as the prompt."""
        self.prefix_ids = prefix_ids + self.prompt_ids
        self.capacity = self.window - len(self.prefix_ids) - len(self.suffix_ids)
        if self.capacity < 1:
            cause = " after the prompt" if prompt else ""
            raise ModelError(
                f"{self._name}: a window of {self.window} tokens has no capacity for text{cause}"
            )

    def tokenize_batch(self, batch: Batch, field: TextField | None, by_word: bool) -> list[TokenizedText]:
        """Tokenize the raw text in `field` of `batch`, and group it into words if `by_word`.

        A record's `tokens` replace a missing text, and serve as the words if `by_word`.
        """
        if field is None and batch.has_field("tokens") and not batch.has_field("token_ids"):
            if by_word:
                return list(map(self._tokenize_words, batch.get_column("tokens", list[str])))
            if not batch.has_field("text"):
                return self.tokenize_texts(list(map(" ".join, batch.get_column("tokens", list[str]))))
        return self.tokenize_texts(batch.get_texts(field or "text"), by_word)

    def tokenize_texts(self, texts: list[str], by_word: bool = False) -> list[TokenizedText]:
        """Tokenize `texts`, and group the subwords into words if `by_word`."""
        texts = [self._prompt_spaces + text for text in texts]
        id_lists = self._encode_texts(texts)
        if not by_word:
            return [TokenizedText(ids) for ids in id_lists]
        spans = self.subwords.spans(self._apply_case(texts))
        return [
            TokenizedText(ids, *_group_words(text, list(spans.pairs(index))))
            for index, (text, ids) in enumerate(zip(self._apply_case(texts), id_lists, strict=True))
        ]

    def _tokenize_words(self, words: list[str]) -> TokenizedText:
        spaced = [word if word and not index else " " + word for index, word in enumerate(words)]
        # BERT drops a token such as a zero-width space, but each word needs at least one subword.
        unknown = self.subwords.get_token_id("[UNK]") or self.subwords.get_token_id("<unk>") or 0
        id_lists = [ids or [unknown] for ids in self._encode_texts(spaced)]
        starts = list(accumulate(map(len, id_lists), initial=0))[:-1]
        return TokenizedText([token_id for ids in id_lists for token_id in ids], words, starts)

    def _apply_case(self, texts: list[str]) -> list[str]:
        return list(map(str.lower, texts)) if self._lower else texts

    def _encode_texts(self, texts: list[str]) -> list[list[int]]:
        return self.subwords.encode_lists(self._apply_case(texts))

    def add_special_tokens(self, ids: list[int]) -> list[int]:
        """Return `ids` between the special tokens, after the prompt."""
        return [*self.prefix_ids, *ids, *self.suffix_ids]

    def split_windows(self, tokens: TokenizedText) -> list[slice]:
        """Return the fewest slices of `tokens` that each fit the window, about equal in length."""
        return split_windows(len(tokens.ids), self.capacity)

    def create_length_error(self, tokens: TokenizedText, hint: str) -> DataError:
        """Return the error for `tokens` that exceed the window, ending in `hint`."""
        size = len(self.add_special_tokens(tokens.ids))
        return DataError(f"the text has {size} tokens, but {self._name} reads at most {self.window}; {hint}")


def _group_words(text: str, spans: list[tuple[int, int]]) -> tuple[list[str], list[int]]:
    """Group subword `spans` of `text` into words: runs of letters and digits, or single other characters."""
    bounds: list[list[int]] = []
    starts = []
    for token_index, (start, end) in enumerate(spans):
        if bounds and _continues_word(text, bounds[-1][0], bounds[-1][1], start):
            bounds[-1][1] = max(end, bounds[-1][1])
        else:
            bounds.append([start, end])
            starts.append(token_index)
    return [text[start:end].strip() or text[start:end] for start, end in bounds], starts


def _continues_word(text: str, word_start: int, word_end: int, start: int) -> bool:
    if start < word_end or not text[word_start:word_end].strip():
        return True
    around = text[word_end - 1 : start + 1]
    return all(map(_is_word_character, around))


def _is_word_character(character: str) -> bool:
    category = unicodedata.category(character)
    is_han = category == "Lo" and unicodedata.name(character, "").startswith("CJK")
    return (category[0] in "LMN" or category == "Cf") and not is_han
