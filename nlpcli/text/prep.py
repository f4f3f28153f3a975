"""Preprocessing: the steps from text to tokens or to a bag of words, and their signature."""

import os
import zlib
from collections.abc import Iterable
from functools import cache
from typing import Any, Literal

import msgspec

from nlpcli.errors import DataError, MismatchError, ModelError, UsageError, truncate_text
from nlpcli.records.inputs import SIDE_FILES, format_path, read_text
from nlpcli.text.languages import PENN_TOKENIZERS, resolve_language
lazy from nlpcli.text.subwords import definition

GIVEN = "given"
"""The tokenizer name for tokens or bags that the user supplied."""
MAX_NGRAM = 10
LEGACY_NORMALIZATION = 1
"""Terms in NFC, stop words that match whole tokens, and the legacy Penn rules. The default of a header."""
CURRENT_NORMALIZATION = 2
"""Terms are as `text.normalization` makes them, and stop word entries are tokenized as the text is."""

type Names = str | tuple[str, ...]
"""The value of a repeatable option: one name, or a tuple of several."""
type PreprocessingHeader = str | dict[str, Any]
"""A signature; or `steps`, `fields`, `sentences`, `normalization` and the text of each file."""

METADATA_KEYS = ("fields", "sentences", "normalization")
"""The attributes of `PreprocessingConfig` that are not steps: a model stores them beside its signature."""
_BAG_STEPS = ("keep-punctuation", "ngrams", "binary")
_FLAGS = ("keep-hyphens", "lower", "bow", "keep-punctuation", "binary")


def to_name_tuple(names: Names | None) -> tuple[str, ...]:
    """Return `names` as a tuple, which is empty for None."""
    return (names,) if isinstance(names, str) else tuple(names or ())


def collapse_names(fields: tuple[str, ...]) -> Names:
    """Return the only item of `fields`, or the tuple if there are several."""
    return fields[0] if len(fields) == 1 else fields


def merge_stop_lists(names: Iterable[str]) -> Names | None:
    """Return the distinct stop word lists among `names`, in a canonical order."""
    by_identity = {name.rpartition("@")[2]: name for name in names}
    ordered = sorted(by_identity, key=lambda key: (key != by_identity[key], key))
    return collapse_names(tuple(by_identity[key] for key in ordered)) or None


def register_file(path: str, text: str) -> str:
    """Cache the `text` of the file `path`, and return `path@checksum`, its name in a signature."""
    checksum = f"{zlib.crc32(text.encode()):08x}"
    SIDE_FILES[checksum] = text
    return f"{format_path(path)}@{checksum}"


def get_file_text(name: str) -> str | None:
    """Return the text of the file that the step `name` refers to, or None if the step is built in."""
    path, separator, checksum = name.rpartition("@")
    if not separator:
        return None
    if checksum not in SIDE_FILES and os.path.exists(path):
        register_file(path, read_text(path) if os.path.isfile(path) else definition(path))
    if checksum not in SIDE_FILES:
        raise MismatchError(
            f"the input was prepared with {path}, which is missing or has changed; prepare it again"
        )
    return SIDE_FILES[checksum]


def get_step_identity(name: str | None) -> str | None:
    """Return the key by which the step `name` is compared: for a file, its checksum without its path."""
    return name and name.rpartition("@")[2]


class PreprocessingConfig(msgspec.Struct, frozen=True):
    """The preprocessing steps. Stemming implies lower case.

    They run in the order `tokenizer` (with `keep_hyphens`), `lower`, `stopwords`, `stem`, and then, if `bow`,
    `keep_punctuation`, `ngrams` and `binary`. `fields`, `sentences` and `normalization` are metadata.
    """

    tokenizer: str = "penn"
    keep_hyphens: bool = False
    lower: bool = False
    stopwords: Names | None = None
    stem: str | None = None
    bow: bool = False
    keep_punctuation: bool = False
    ngrams: int = 1
    binary: bool = False
    fields: tuple[str, ...] = ()
    """The fields that the text was read from. It is empty for `text`, and where they are unknown."""
    sentences: bool = False
    """Whether each sequence is a sentence."""
    normalization: int = CURRENT_NORMALIZATION

    def replace(self, **changes: Any) -> PreprocessingConfig:
        """Return a copy with the attributes in `changes`."""
        return msgspec.structs.replace(self, **changes)

    @property
    def source_fields(self) -> tuple[str, ...]:
        """The fields that hold the text."""
        return self.fields or ("text",)

    def format_field_options(self) -> str:
        """Return the arguments that select `source_fields`, for an error message."""
        return " ".join(f'`field="{field}"`' for field in self.source_fields)

    def format_steps(self) -> list[str]:
        """Return the items of the signature: the tokenizer, and each step that differs from its default."""
        steps = [f"field={_quote_name(field)}" for field in self.fields]
        for field in self.__struct_fields__[1:]:
            name, value = field.replace("_", "-"), getattr(self, field)
            if field not in METADATA_KEYS and value != getattr(_PLAIN, field):
                values = value if isinstance(value, tuple) else (value,)
                steps += [name if name in _FLAGS else f"{name}={_quote_name(str(item))}" for item in values]
        return [_quote_name(self.tokenizer), *steps]

    def format_signature(self, tokens: PreprocessingConfig | None = None) -> str:
        """Return a signature such as `penn+lower`.

        Given the steps of a record's `tokens`, it lists those first; those after `bow` describe only the bag.
        """
        if tokens is None:
            return "+".join(self.format_steps())
        bag = self.replace(fields=()) if self.fields == tokens.fields else self
        return "+".join(dict.fromkeys([*tokens.format_steps(), "bow", *bag.format_steps()]))

    def __str__(self) -> str:
        return self.format_signature()

    def has_same_steps(self, other: PreprocessingConfig) -> bool:
        """Return whether `other` has the same steps. The attributes in `METADATA_KEYS` are not compared."""
        return self.canonicalize() == other.canonicalize()

    def canonicalize(self) -> PreprocessingConfig:
        """Return only the steps, with files named by checksum and the stemmer by its full name."""
        return self.replace(
            tokenizer=get_step_identity(self.tokenizer),
            stopwords=tuple(map(get_step_identity, to_name_tuple(self.stopwords))) or None,
            stem=self.stem and resolve_language(self.stem),
            **{key: getattr(_PLAIN, key) for key in METADATA_KEYS},
        )

    @property
    def depends_on_normalization(self) -> bool:
        """Whether a step gives different results in different normalization versions."""
        return self.tokenizer == "penn" or self.bow or bool(self.stopwords)

    def to_header(self) -> PreprocessingHeader:
        """Return the entry for a model's header, including the text of each file that a step reads."""
        file_names = {"tokenizer": self.tokenizer}
        for index, name in enumerate(to_name_tuple(self.stopwords)):
            file_names[f"stopwords_{index + 1}" if index else "stopwords"] = name
        header: dict[str, Any] = {
            step: text for step, name in file_names.items() if (text := get_file_text(name)) is not None
        }
        if self.fields:
            header["fields"] = list(self.fields)
        if self.sentences:
            header["sentences"] = True
        if self.depends_on_normalization and self.normalization != LEGACY_NORMALIZATION:
            header["normalization"] = self.normalization
        steps = self.replace(fields=()).format_signature()
        return {"steps": steps, **header} if header else steps

    @classmethod
    def from_header(
        cls, header: PreprocessingHeader | None, default: PreprocessingConfig
    ) -> PreprocessingConfig:
        """Parse a model's `header` entry.

        `default` applies to a hand-written model that names no steps, and determines whether the model reads
        bags.
        """
        entries = {"steps": header} if isinstance(header, str) else dict(header or {})
        try:
            metadata = msgspec.convert(
                {key: entries.pop(key) for key in METADATA_KEYS if key in entries}, _Metadata
            )
            files = msgspec.convert(entries, dict[str, str])
            config = parse_signature(files.pop("steps", ""))[1] if files else default
        except (DataError, msgspec.ValidationError) as error:
            raise ModelError(f"corrupt model: {error}") from None
        for text in files.values():
            register_file("", text)
        config = config.replace(bow=config.bow or default.bow, sentences=metadata.sentences)
        return config.replace(
            fields=metadata.fields or config.fields,
            normalization=metadata.normalization
            if config.depends_on_normalization
            else CURRENT_NORMALIZATION,
        )


class _Metadata(msgspec.Struct):
    fields: tuple[str, ...] = ()
    sentences: bool = False
    normalization: Literal[1, 2] = 1


_PLAIN = PreprocessingConfig()
BAG_OF_WORDS = PreprocessingConfig(lower=True, bow=True)


def _quote_name(name: str) -> str:
    return name.replace("%", "%25").replace("+", "%2B")


def _unquote_name(name: str) -> str:
    return name.replace("%2B", "+").replace("%25", "%")


@cache
def parse_signature(signature: str) -> tuple[PreprocessingConfig, PreprocessingConfig]:
    """Return the steps in `signature` that produced a record's `tokens`, and those for its `bow`."""
    tokenizer, *steps = signature.split("+")
    config = PreprocessingConfig(_unquote_name(tokenizer))
    tokens = None
    for step in steps:
        name, _, value = step.partition("=")
        if name == "bow":
            tokens = config
        if step in _FLAGS and (name not in _BAG_STEPS or tokens):
            config = config.replace(**{name.replace("-", "_"): True})
        elif name == "stem" and value:
            config = config.replace(stem=_unquote_name(value), lower=True)
        elif name == "stopwords" and value:
            config = config.replace(
                stopwords=merge_stop_lists([*to_name_tuple(config.stopwords), _unquote_name(value)])
            )
        elif name == "field" and value:
            config = config.replace(fields=(*config.fields, _unquote_name(value)))
        elif name == "ngrams" and tokens and value in map(str, range(1, MAX_NGRAM + 1)):
            config = config.replace(ngrams=int(value))
        else:
            raise DataError(
                f'"prep" has the unknown step "{truncate_text(step)}"; remove the field if it is your own'
            )
    if not tokenizer:
        raise DataError('"prep" names no tokenizer; remove the field if it is your own')
    return tokens or config, config


def check_same_preprocessing(
    earlier: PreprocessingConfig | None, config: PreprocessingConfig
) -> PreprocessingConfig:
    """Return the preprocessing of a corpus, from that of its `earlier` batches and the next one's `config`.

    Raises MismatchError if their steps differ.
    """
    if earlier is not None and not earlier.has_same_steps(config):
        raise MismatchError(
            f"the input mixes records prepared as {earlier} and as {config}; "
            "prepare them alike, or start again from text with `tokenizer`"
        )
    if earlier is None or earlier == config:
        return earlier or config
    return earlier.replace(
        fields=earlier.fields if earlier.fields == config.fields else (),
        sentences=earlier.sentences and config.sentences,
        normalization=max(earlier.normalization, config.normalization),
    )


class TextOptions(msgspec.Struct, frozen=True):
    """The preprocessing options. None and False leave a step to the input, the model or the default.

    `field`, `tokenizer`, `keep_hyphens`, `lower`, `stopwords`, `stem`, `keep_case`, `keep_punctuation`,
    `ngrams` and `binary` are the command-line options of those names.
    """

    field: Names | None = None
    tokenizer: str | None = None
    keep_hyphens: bool = False
    lower: bool = False
    stopwords: Names | None = None
    stem: str | None = None
    keep_case: bool = False
    keep_punctuation: bool | None = None
    ngrams: int | None = None
    binary: bool = False

    def __post_init__(self) -> None:
        # Canonical values, so that equal options give equal signatures.
        force_setattr = msgspec.structs.force_setattr
        force_setattr(self, "field", collapse_names(to_name_tuple(self.field)) or None)
        force_setattr(self, "stopwords", merge_stop_lists(to_name_tuple(self.stopwords)))
        force_setattr(self, "stem", self.stem and resolve_language(self.stem))
        if self.keep_case and (self.lower or self.stem):
            raise UsageError("`keep_case` cannot go with `lower`, nor with `stem`, which lower-cases")
        if self.keep_hyphens and self.tokenizer not in (None, *PENN_TOKENIZERS):
            raise UsageError(f"`keep_hyphens` is for the penn tokenizer, not for {self.tokenizer}")

    def replace(self, **changes: Any) -> TextOptions:
        """Return a copy with the attributes in `changes`."""
        return msgspec.structs.replace(self, **changes)

    @property
    def starts_from_text(self) -> bool:
        """Whether the text is read even if the records have tokens or a bag."""
        return self.field is not None or self.tokenizer is not None

    @property
    def fields(self) -> tuple[str, ...]:
        """The value of `field`, as `PreprocessingConfig.fields` holds it."""
        return () if self.field == "text" else to_name_tuple(self.field)

    def apply_to(self, config: PreprocessingConfig) -> PreprocessingConfig:
        """Return `config` with these options applied on top of its steps."""
        return config.replace(
            fields=self.fields if self.starts_from_text else config.fields,
            tokenizer=self.tokenizer or config.tokenizer,
            keep_hyphens=self.keep_hyphens
            or (config.keep_hyphens and self.tokenizer in (None, *PENN_TOKENIZERS)),
            lower=not self.keep_case and (config.lower or self.lower or bool(self.stem)),
            stopwords=self.stopwords or config.stopwords,
            stem=self.stem or config.stem,
            keep_punctuation=config.keep_punctuation
            if self.keep_punctuation is None
            else self.keep_punctuation,
            ngrams=self.ngrams or config.ngrams,
            binary=self.binary or config.binary,
        )
