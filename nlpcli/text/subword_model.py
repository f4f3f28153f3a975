"""A trained subword tokenizer as a model of the public API."""

import os
from typing import Any, Unpack

from nlpcli.arguments import FilePath, Name, check_arguments
from nlpcli.records.arguments import Data
from nlpcli.records.sink import Sink
from nlpcli.records.stream import RecordStream
from nlpcli.store.model import Model
from nlpcli.text.api import create_token_stream
from nlpcli.text.arguments import FieldArguments, open_text_input
from nlpcli.text.prep import register_file
from nlpcli.text.subword_training import TrainedTokenizer


class TokenizerModel(Model):
    """The subword tokenizer `trained` by `algorithm`. Its `definition` is the text of a tokenizer.json."""

    def __init__(self, algorithm: str, trained: TrainedTokenizer) -> None:
        self.definition = trained.definition + "\n"
        counts = {"vocabulary": trained.vocabulary, "merges": trained.merges, "words": trained.words}
        self._summary = {"algorithm": algorithm, **counts}

    @check_arguments
    def apply(  # type: ignore[override]
        self,
        data: Data,
        *,
        sentences: bool = False,
        spans: bool = False,
        prefix: Name | None = None,
        **options: Unpack[FieldArguments],
    ) -> RecordStream:
        """Tokenize `data`. `sentences`, `spans`, `prefix` and `options` are as for `tokenize_texts`."""
        source, text_options = open_text_input(data, options)
        text_options = text_options.replace(tokenizer=register_file("tokenizer.json", self.definition))
        return create_token_stream(source, text_options, sentences, spans, False, prefix)

    @check_arguments
    def save(self, path: FilePath) -> None:
        """Write a tokenizer.json to `path`, which any function then accepts as its `tokenizer`."""
        Sink(os.fspath(path)).write_text(self.definition)

    def summarize(self) -> dict[str, Any]:
        """Return the algorithm, and the counts of subwords, merges and training words."""
        return dict(self._summary)

    def describe(self) -> dict[str, Any]:
        """Return the record that `nlpcli subword-train` prints."""
        return {"kind": "tokenizer", **self._summary}
