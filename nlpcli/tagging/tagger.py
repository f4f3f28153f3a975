"""The base class of all taggers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, Unpack

import numpy as np

from nlpcli.arguments import check_arguments, reject_arguments
from nlpcli.errors import DataError, UsageError, format_list
from nlpcli.numeric.types import (
    BoolArray,
    FloatArray,
    IntArray,
)
from nlpcli.records.arguments import Data
from nlpcli.records.stream import RecordStream
from nlpcli.store.model import Model
from nlpcli.store.serialized import Column, SerializedModel
from nlpcli.tagging.corpus import Corpus, Tag, check_tokens
from nlpcli.tagging.glossary import get_tag_meanings
from nlpcli.tagging.tagset import TagSet
from nlpcli.text.arguments import WordArguments, open_text_input
from nlpcli.text.prep import GIVEN, PreprocessingConfig
lazy from nlpcli.tagging.records import tag_batch

KIND = "tagger"
Tables = dict[str, dict[str, Column]]
DecodedTags = tuple[IntArray, FloatArray | None]
"""Each token's tag id and, if requested, its marginal probability."""


class Tagger(Model, ABC):
    """A tagger over `tagset`, for tokens with `preprocessing`. `metadata` describes its training."""

    def __init__(self, tagset: TagSet, preprocessing: PreprocessingConfig, metadata: dict[str, Any]) -> None:
        self.tagset = tagset
        self.preprocessing = preprocessing
        self.metadata = metadata

    @property
    def fields(self) -> list[str]:
        """The per-token fields that the tagger reads besides the tokens."""
        return []

    @abstractmethod
    def is_known(self, words: list[str]) -> BoolArray:
        """Return whether each of the normalized `words` occurred in the training data."""

    @abstractmethod
    def _decode_batches(self, corpus: Corpus, confidence: bool) -> Iterator[DecodedTags]: ...

    @abstractmethod
    def _build_tables(self, as_text: bool) -> Tables: ...

    def _get_settings(self) -> dict[str, Any]:
        return {}

    def _get_sizes(self) -> dict[str, Any]:
        return {}

    @check_arguments
    def apply(  # type: ignore[override]
        self,
        data: Data,
        *,
        confidence: bool = False,
        sentences: bool = False,
        prefix: str | None = None,
        **options: Unpack[WordArguments],
    ) -> RecordStream:
        """Add `tags` and `unknown` to each record, and `tokens` to raw text, as `nlpcli tag` does.

        Args:
            data: Texts, or records with `text` or `tokens`.
            confidence: Add each tag's marginal probability.
            sentences: Output a record for each sentence of raw text.
            prefix: The prefix of the added fields.
            options: The reading and tokenization arguments.
        """
        label_field = str(self.metadata.get("label_field", "tags"))
        source, text_options = open_text_input(data, options, self.fields, label_field)
        if text_options.lower and not self.preprocessing.lower:
            raise UsageError("`lower` is for a model that was trained with it; this one is case-sensitive")
        if options.get("tagset") != self.tagset.column and not source.may_read_conllu:
            reject_arguments(
                "cannot change a model's tags, and no CoNLL-U is read", tagset=options.get("tagset")
            )
        source = source.replace(tagset=source.tagset or self.tagset.column, keep_conllu=True)
        return RecordStream(source, partial(tag_batch, self, text_options, confidence, sentences), prefix)

    def decode_corpus(self, corpus: Corpus, confidence: bool = False) -> DecodedTags:
        """Return the tag id of each token of `corpus`, with its marginal if `confidence` is true."""
        if missing := [field for field in self.fields if field not in corpus.columns]:
            raise DataError(f"the model also needs these columns: {format_list(missing)}")
        batches = list(self._decode_batches(corpus, confidence))
        tags = np.concatenate([np.empty(0, np.int32), *(path for path, _ in batches)])
        marginals = [marginal for _, marginal in batches if marginal is not None]
        return tags, np.concatenate([np.empty(0), *marginals]) if confidence else None

    def tag(
        self, tokens: Sequence[Sequence[str]], columns: Mapping[str, Sequence[Sequence[str]]] | None = None
    ) -> list[list[Tag]]:
        """Return the tags for `tokens`, a list per sentence.

        `columns` has the additional per-token fields.
        """
        if self.preprocessing.lower:
            check_tokens(tokens)
            tokens = [[token.lower() for token in sentence] for sentence in tokens]
        labels = self.tagset.labels
        tags = [labels[tag] for tag in self.decode_corpus(Corpus.of(tokens, columns=columns))[0].tolist()]
        return [tags[start:stop] for start, stop in pairwise(np.cumsum([0, *map(len, tokens)]).tolist())]

    def compute_accuracy(self, corpus: Corpus) -> float:
        """Return the fraction of the tokens of `corpus` that get their gold tags."""
        tag_ids = {name: tag_id for tag_id, name in enumerate(self.tagset.names)}
        gold = np.array([tag_ids.get(name, -1) for name in corpus.tags.values])[corpus.tags.ids]
        return float(np.mean(self.decode_corpus(corpus)[0] == gold))

    def summarize(self) -> dict[str, Any]:
        """Return the training metadata and the model's sizes."""
        return {**self.metadata, "tags": len(self.tagset.names), **self._get_sizes()}

    def get_details(self) -> dict[str, Any]:
        """Return the summary and the tags, with their meanings if the tag set is a standard one."""
        details = {**self.summarize(), **self.tagset.to_settings(), "columns": self.fields}
        meanings = get_tag_meanings(self.tagset.names)
        return {**details, "meanings": meanings} if meanings else details

    def serialize(self, as_text: bool) -> SerializedModel:
        """Return the model's tables: for the JSONL encoding if `as_text`, otherwise for safetensors."""
        settings = {**self.metadata, **self.tagset.to_settings(), **self._get_settings()}
        return SerializedModel(KIND, settings, self._build_tables(as_text), self.preprocessing.to_header())


def read_tagger_header(stored: SerializedModel) -> tuple[TagSet, PreprocessingConfig, dict[str, Any]]:
    """Return the tag set, the preprocessing and the metadata in `stored`."""
    structural_keys = ("tags", "tagset", "templates", "columns")
    metadata = {name: value for name, value in stored.settings.items() if name not in structural_keys}
    return (
        TagSet.deserialize(stored),
        PreprocessingConfig.from_header(stored.preprocessing, PreprocessingConfig(GIVEN)),
        metadata,
    )
