"""An n-gram language model: back-off tables, a vocabulary and preprocessing."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Unpack

import numpy as np

from nlpcli.arguments import check_arguments, reject_arguments
from nlpcli.lm.trie import FIRST_WORD, UNKNOWN, Trie
from nlpcli.numeric.strings import StringTable
from nlpcli.numeric.types import Int32Array
from nlpcli.records.arguments import Data
from nlpcli.records.batch import Batch
from nlpcli.records.stream import RecordStream
from nlpcli.store.model import Exporter, Model
from nlpcli.store.serialized import Column, SerializedModel
from nlpcli.text import stages
from nlpcli.text.arguments import TextArguments, open_text_input
from nlpcli.text.coded import Coded
from nlpcli.text.prep import PreprocessingConfig, TextOptions
lazy from nlpcli.lm.arpa_writing import write_arpa
lazy from nlpcli.lm.generate_records import GenerateArguments, generate_records
lazy from nlpcli.lm.generation import Generator
lazy from nlpcli.lm.jsonl_tables import build_jsonl_tables
lazy from nlpcli.lm.scoring import score
lazy from nlpcli.text.sentences import split_sequences

KIND = "ngram"
# Large batches have more lookups in each page of a large model.
_SCORING_BATCH_BYTES = 4 * 2**20
# Per-token output is about 30 times as large as its text.
_PER_TOKEN_BATCH_BYTES = 2**18


@dataclass(frozen=True, repr=False, eq=False)
class NgramModel(Model):
    """An n-gram language model. `apply` scores text, and `generate` generates it."""

    trie: Trie
    # The id of `words[i]` is FIRST_WORD + i.
    words: StringTable
    # None if the tokenization is unknown, as for another tool's ARPA file.
    preprocessing: PreprocessingConfig | None
    # The training settings and statistics.
    metadata: dict[str, Any]

    @check_arguments
    def apply(  # type: ignore[override]
        self,
        data: Data,
        *,
        per_token: bool = False,
        device: str | None = None,
        prefix: str | None = None,
        **options: Unpack[TextArguments],
    ) -> RecordStream:
        """Score records, as `nlpcli ngram-score` does.

        Args:
            data: Texts, or records with `text` or `tokens`.
            per_token: Add `per_token`: each token's surprisal, and the order of the n-gram that matched it.
            device: Only for neural models.
            prefix: The prefix of the new fields.
            options: The reading and text options. The model repeats its own preprocessing without them.

        Returns:
            The records, with `logprob` (a natural logarithm), `perplexity`, `oov` and `scored`.
        """
        reject_arguments("is for neural models", device=device)
        source, text_options = open_text_input(
            data, options, self.preprocessing.fields if self.preprocessing else None
        )
        model = self._in_memory

        def add_scores(batch: Batch) -> Batch:
            tokens, sentence_counts = model.read_sequences(batch, text_options)
            return batch.answer(score(model, tokens, per_token, sentence_counts))

        batch_bytes = _PER_TOKEN_BATCH_BYTES if per_token else _SCORING_BATCH_BYTES
        return RecordStream(source.replace(batch_bytes=batch_bytes), add_scores, prefix)

    # Every language model has `score`; a pretrained decoder's `apply` generates.
    score = apply

    @check_arguments
    def generate(
        self, data: Data | None = None, *, smoothed: bool = False, **options: Unpack[GenerateArguments]
    ) -> RecordStream:
        """Generate text, as `nlpcli ngram-generate` does.

        Args:
            data: Prompts: texts, or records with `tokens`, `text` or `prompt`.
            smoothed: Sample from the whole vocabulary, not only from the continuations seen in training.
            options: `prompt`, one text in place of `data`; `count`, the texts per prompt (default 1);
                `max_tokens` (default 50); `temperature`, `top_k`, `top_p` and `seed`, or `greedy`; `next`, to
                list that many likeliest next tokens instead; `prefix`; and the reading and text options.

        Returns:
            Records with `text`, `prompt`, `tokens` and `stop`; or with `next`.
        """
        return generate_records(
            lambda _, **sampling: Generator(self._in_memory, **sampling),
            data,
            {**options, "smoothed": smoothed},
        )

    @cached_property
    def _in_memory(self) -> NgramModel:
        """The model, with any columns that training spilled to disk read back."""
        columns = self.trie.starts, self.trie.backoffs, self.trie.words, self.trie.logprobs
        return replace(self, trie=Trie(self.trie.order, *map(np.asarray, columns)))

    def read_tokens(self, batch: Batch, options: TextOptions = stages.NO_OPTIONS) -> Coded:
        """Return the tokens of `batch`, given the text `options`.

        A model without preprocessing splits text at whitespace, as KenLM does.
        """
        if (
            self.preprocessing is None
            and options.tokenizer is None
            and stages.get_token_preprocessing(batch, options) is None
        ):
            options = options.replace(tokenizer="penn" if options.keep_hyphens else "whitespace")
        return stages.read_model_sequences(batch, options, self.preprocessing)

    def read_sequences(
        self, batch: Batch, options: TextOptions = stages.NO_OPTIONS
    ) -> tuple[Coded, list[int] | None]:
        """Return the sequences of `batch`, given the text `options`, and each record's sentence count.

        The counts are None unless the model was trained on sentences.
        """
        if self.preprocessing and self.preprocessing.sentences:
            return split_sequences(batch, options, self.preprocessing)
        return self.read_tokens(batch, options), None

    def encode_tokens(self, tokens: Coded) -> Int32Array:
        """Return the model's id for each of `tokens`."""
        indices = np.asarray(self.words.find_ids(tokens.words))
        ids: Int32Array = np.where(indices < 0, UNKNOWN, indices + FIRST_WORD).take(tokens.ids)
        return ids

    def get_details(self) -> dict[str, Any]:
        """Return the order, the vocabulary size and the number of n-grams of each order."""
        return {
            "kind": KIND,
            "order": self.trie.order,
            "vocabulary": len(self.words),
            "ngrams": self.trie.sizes,
        }

    def summarize(self) -> dict[str, Any]:
        """Return the figures that the trainer prints."""
        names = filter(self.metadata.__contains__, ("smoothing", "sequences", "tokens"))
        return self.get_details() | {name: self.metadata[name] for name in names}

    def get_exporters(self) -> dict[str, Exporter]:
        """Return the writer of the ARPA format."""
        return {"arpa": partial(write_arpa, self)}

    def serialize(self, as_text: bool) -> SerializedModel:
        """Return the model's tables: for JSONL if `as_text`, otherwise for safetensors."""
        settings = {"order": self.trie.order, **self.metadata}
        preprocessing = self.preprocessing.to_header() if self.preprocessing else None
        if as_text:
            return SerializedModel(KIND, settings, build_jsonl_tables(self), preprocessing)
        tables: dict[str, dict[str, Column]] = {
            "words": {"word": self.words.build_hash_table()},
            "contexts": {"start": self.trie.starts, "backoff": self.trie.backoffs},
            "nodes": {"word": self.trie.words, "logprob": self.trie.logprobs},
        }
        return SerializedModel(KIND, settings, tables, preprocessing)
