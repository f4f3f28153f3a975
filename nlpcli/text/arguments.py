"""The preprocessing arguments of the public API."""

import os
from collections.abc import Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from typing import Annotated, Any

from msgspec import Meta

from nlpcli.arguments import Name, convert_argument
from nlpcli.errors import DataError, UsageError, warn
from nlpcli.records.arguments import Data, ReadArguments, create_source
from nlpcli.records.inputs import read_text
from nlpcli.records.source import Source
from nlpcli.text.languages import LANGUAGES, resolve_language
from nlpcli.text.prep import MAX_NGRAM, TextOptions, register_file, to_name_tuple
from nlpcli.text.segment import TOKENIZERS
lazy from nlpcli.text.coded import get_stemmer, get_subword_tokenizer
lazy from nlpcli.text.stopwords import parse_list
lazy from nlpcli.text.subwords import ALIASES, definition


class FieldArguments(ReadArguments, total=False):
    """The arguments of jobs that read raw text: `field`, and those of `ReadArguments`."""

    field: Name | Sequence[Name] | None


class WordArguments(FieldArguments, total=False):
    """The arguments of jobs that need every word: also `tokenizer`, `keep_hyphens` and `lower`."""

    tokenizer: Name | None
    keep_hyphens: bool
    lower: bool


class TextArguments(WordArguments, total=False):
    """The arguments of jobs that read token sequences: also `stopwords` and `stem`."""

    stopwords: Name | Sequence[Name] | AbstractSet[str] | None
    """A language or a file; a list of those; or a set of words."""
    stem: Name | None


class BagArguments(TextArguments, total=False):
    """The arguments of jobs that read bags: also `ngrams`, `keep_case`, `keep_punctuation` and `binary`."""

    ngrams: Annotated[int, Meta(ge=1, le=MAX_NGRAM)] | None
    keep_case: bool
    keep_punctuation: bool | None
    binary: bool


def open_text_input(
    data: Data, arguments: Mapping[str, Any], *fields: str | Iterable[str] | None
) -> tuple[Source, TextOptions]:
    """Return the Source and the TextOptions for `data` and `arguments`; see `create_source` for `fields`."""
    options = create_text_options(arguments)
    return create_source(data, arguments, options.field, *fields), options


def create_text_options(arguments: Mapping[str, Any]) -> TextOptions:
    """Return the TextOptions among the keyword `arguments`, with their files read and their names checked."""
    values = {name: arguments[name] for name in TextOptions.__struct_fields__ if name in arguments}
    values["tokenizer"] = _resolve_tokenizer(values.get("tokenizer"))
    values["stopwords"] = _resolve_stop_lists(values.get("stopwords"))
    values["stem"] = _resolve_stemmer(values.get("stem"))
    return TextOptions(**values)


def _resolve_tokenizer(name: str | None) -> str | None:
    if name is None or name.lower() in TOKENIZERS:
        return name and name.lower()
    if os.path.exists(name) and (name not in ALIASES or os.path.isfile(name)):
        name = register_file(name, read_text(name) if os.path.isfile(name) else definition(name))
    elif "@" in name:
        raise UsageError(f"no tokenizer {name}: no such file")
    get_subword_tokenizer(name)
    return name


def _resolve_stop_lists(stopwords: Any) -> tuple[str, ...]:
    # msgspec cannot tell a set from a sequence in one union, so `check_arguments` leaves this argument alone.
    if not isinstance(stopwords, AbstractSet):
        hint = "; to give the words themselves, pass a set" if isinstance(stopwords, list) else ""
        names = convert_argument("stopwords", stopwords, Name | Sequence[Name] | None)
        return tuple(_resolve_stop_list(name, hint) for name in to_name_tuple(names))
    words = sorted(convert_argument("stopwords", list(stopwords), list[str]))
    if phrase := next((word for word in words if len(word.split()) > 1), None):
        raise UsageError(f"`stopwords` must hold single words, got {phrase!r}")
    return (register_file("set", "\n".join(words)),)


def _resolve_stop_list(name: str, hint: str) -> str:
    if os.path.exists(name) and not os.path.isdir(name):
        text = read_text(name)
        # No error, since an empty list is how one keeps the stop words that topics-train would drop.
        warn(f"`stopwords` {name} has no words, so none are dropped", not parse_list(text))
        return register_file(name, text)
    if (language := resolve_language(name.lower())) not in LANGUAGES:
        raise UsageError(
            f"`stopwords` {name}: no such file; the built-in lists are: {', '.join(LANGUAGES)}" + hint
        )
    return language


def _resolve_stemmer(language: str | None) -> str | None:
    if language is None:
        return None
    try:
        get_stemmer(language.lower())
    except DataError as error:
        raise UsageError(f"`stem`: {error}") from None
    return language.lower()
