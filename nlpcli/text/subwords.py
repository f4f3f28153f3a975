"""Subword tokenizers, through the tokenizers library in either of its two APIs (0.2x and 1.x)."""

import os
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Annotated, Any

import msgspec
lazy import tokenizers

from nlpcli.errors import DataError, ModelError, UsageError, format_list, truncate_text
from nlpcli.records.inputs import read_text
from nlpcli.text import subword_formats as formats
from nlpcli.text.kernels.json_writing import flatten_lists
from nlpcli.text.segment import TOKENIZERS, Spans, to_string_list
from nlpcli.transformer import hub
lazy from nlpcli.text.subword_spans import align_subwords
lazy from nlpcli.text.subword_vocabularies import build_definition, read_file

ALIASES = hub.ALIASES
FILENAME = "tokenizer.json"


def definition(name: str) -> str:
    """Return the tokenizer.json text of `name`: a file, a model directory, an alias or a hub owner/name."""
    if not hub.is_pretrained(name):
        if not os.path.exists(name):
            choices = format_list([*TOKENIZERS, "bert", "gpt2"])
            raise UsageError(
                f"no tokenizer {name}: name one of {choices}, a {FILENAME} file or a hub owner/name"
            )
        text = read_text(name)
        if not text.lstrip().startswith("{"):
            raise ModelError(
                f"{name} is not a {FILENAME}; for a vocab.txt or a merges.txt, name its directory"
            )
        return text
    if path := hub.fetch_optional_file(name, FILENAME):
        return read_file(path)
    return build_definition(name)


# The library allocates a table as long as the largest id.
_Id = Annotated[int, msgspec.Meta(ge=0, lt=2**24)]


class _ModelSection(msgspec.Struct):
    vocab: dict[str, _Id] | list[msgspec.Raw]
    unk_token: str | None = None
    unk_id: int | None = None
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None
    byte_fallback: bool = False
    max_input_chars_per_word: int | None = None
    # Dropout would make the output random.
    dropout: Annotated[float, msgspec.Meta(le=0)] | None = None


class _AddedToken(msgspec.Struct):
    id: _Id = 0


class _DefinitionOutline(msgspec.Struct):
    """The parts of a tokenizer.json that are validated, or that determine the surface form of subwords."""

    model: _ModelSection
    added_tokens: list[_AddedToken] | None = None
    pre_tokenizer: Any = None
    decoder: Any = None


@contextmanager
def _translate_errors(error_type: type[DataError], prefix: str) -> Iterator[None]:
    """Re-raise the library's bare Exceptions and Rust panics as `error_type`, with the message `prefix`."""
    try:
        yield
    except BaseException as error:
        is_failure = isinstance(error, Exception) or type(error).__name__ == "PanicException"
        if not is_failure or isinstance(error, MemoryError):
            raise
        raise error_type(f"{prefix}: {truncate_text(' '.join(str(error).split()), 160)}") from None


class Subwords:
    """The subword tokenizer of the tokenizer.json text `definition`. It never pads or truncates."""

    def __init__(self, definition: str) -> None:
        self.definition = definition
        self._is_legacy_api = tokenizers.__version__.startswith("0.")
        if not self._is_legacy_api:
            tokenizers.set_max_threads(1)  # Parallelism comes from the worker processes.
        with _translate_errors(
            ModelError, f"not a {FILENAME} that tokenizers {tokenizers.__version__} reads"
        ):
            outline = msgspec.json.decode(definition, type=_DefinitionOutline)
            self._model = msgspec.structs.replace(outline.model, vocab=[])
            self._is_byte_level = "ByteLevel" in str([outline.pre_tokenizer, outline.decoder])
            del outline
            self._library = self._configure_tokenizer(tokenizers.Tokenizer.from_str(definition))

    def _configure_tokenizer(self, tokenizer: Any) -> Any:
        if self._is_legacy_api:
            tokenizer.no_padding()
            tokenizer.no_truncation()
            return tokenizer
        tokenizer.padding = tokenizer.truncation = None
        return tokenizer.compile()

    def __reduce__(self) -> tuple[type[Subwords], tuple[str]]:
        return Subwords, (self.definition,)

    def _compute_encodings(self, texts: list[str], special: bool) -> list[Any]:
        library, texts = self._library, to_string_list("texts", texts)
        with _translate_errors(DataError, "the tokenizer fails on this text"):
            if self._is_legacy_api:  # encode_batch starts threads, which make a later fork unsafe.
                return [library.encode(text, add_special_tokens=special) for text in texts]
            return list(library.encode_batch(texts, add_special_tokens=special))

    def encode_lists(self, texts: list[str], special: bool = False) -> list[list[int]]:
        """Return the ids of each of `texts`; if `special`, with the model's markers, such as [CLS]."""
        return [encoding.ids for encoding in self._compute_encodings(texts, special)]

    def encode(self, texts: list[str], special: bool = False) -> tuple[array[int], array[int]]:
        """Return the concatenated ids of `texts`, and each text's offset. `special` adds the markers."""
        rows = (encoding.ids for encoding in self._compute_encodings(texts, special))
        flat: tuple[array[int], array[int]] = flatten_lists(rows)
        return flat

    @cached_property
    def markers(self) -> tuple[list[int], list[int]]:
        """The ids that `special` puts before and after a text."""
        [unmarked], [marked] = self.encode_lists(["a"]), self.encode_lists(["a"], special=True)
        start = next(
            index for index in range(len(marked) + 1) if marked[index : index + len(unmarked)] == unmarked
        )
        return marked[:start], marked[start + len(unmarked) :]

    @cached_property
    def vocabulary(self) -> list[str]:
        """The subword of each id."""
        ids = self._library.get_vocab()
        subwords = [""] * (max(ids.values(), default=-1) + 1)
        for subword, token_id in ids.items():
            subwords[token_id] = subword
        return subwords

    def get_token_id(self, subword: str) -> int | None:
        """Return the id of `subword`, or None if it is not in the vocabulary."""
        token_id: int | None = self._library.token_to_id(subword)
        return token_id

    def pieces(self, ids: Iterable[int]) -> list[str]:
        """Return the subword of each of `ids`."""
        return list(map(self._library.id_to_token, ids))

    def decode_ids(self, ids: Sequence[int], special: bool = True) -> str:
        """Return the text of `ids`, including the special tokens if `special`."""
        text: str = self._library.decode(list(ids), skip_special_tokens=not special)
        return text

    def decode(self, pieces: Iterable[str]) -> str:
        """Return the text of the subwords `pieces`."""
        return self.decode_ids(
            [
                token_id
                for token_id in map(self.get_token_id, to_string_list("pieces", pieces))
                if token_id is not None
            ]
        )

    def spans(self, texts: list[str]) -> Spans:
        """Return the spans of the subwords of `texts`. Subwords that share a character overlap."""
        model = self._model
        unknown = model.unk_token or ("" if model.unk_id is None else self.pieces([model.unk_id])[0])
        is_wordpiece = model.max_input_chars_per_word is not None
        spans = Spans(array("i"), array("q", [0]))
        for text, ids in zip(texts, self.encode_lists(texts), strict=True):
            spans.bounds.fromlist(
                align_subwords(text, list(map(self._get_cached_surface, ids)), unknown, is_wordpiece)
            )
            spans.offsets.append(len(spans.bounds) // 2)
        return spans

    @cached_property
    def _get_cached_surface(self) -> Callable[[int], bytes | None]:
        return cache(self._get_surface)

    def _get_surface(self, token_id: int) -> bytes | None:
        """Return the bytes of text that `token_id` represents, or None for the unknown token."""
        model = self._model
        subword: str = self._library.id_to_token(token_id)
        if token_id == model.unk_id or subword == model.unk_token:
            return None
        if model.byte_fallback and re.fullmatch("<0x[0-9A-F]{2}>", subword):
            return bytes.fromhex(subword[3:5])
        subword = subword.removeprefix(model.continuing_subword_prefix or "") or subword
        subword = subword.removesuffix(model.end_of_word_suffix or "") or subword
        if self._is_byte_level and all(char in formats.get_byte_alphabet() for char in subword):
            return bytes(map(formats.get_byte_alphabet().index, subword))
        return subword.replace("▁", " ").encode()
