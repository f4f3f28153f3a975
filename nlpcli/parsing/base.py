"""The base class of all parser models."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Annotated, Any, Unpack

from msgspec import Meta

from nlpcli.arguments import PositiveInt, Seed, check_arguments
from nlpcli.errors import UsageError
from nlpcli.parsing.defaults import MAX_BEST, MAX_LENGTH
from nlpcli.records.arguments import Data
from nlpcli.records.batch import Batch
from nlpcli.records.stream import RecordIterator, RecordStream, iterate_records
from nlpcli.store.model import Model
from nlpcli.text.arguments import WordArguments, open_text_input
from nlpcli.text.prep import GIVEN, PreprocessingConfig, PreprocessingHeader
lazy from nlpcli.parsing.grammar import Grammar
lazy from nlpcli.parsing.parser import Parser
lazy from nlpcli.parsing.records import parse_sentences
lazy from nlpcli.parsing.sampling import SentenceSampler
lazy from nlpcli.text.sentences import read_sentences

# About 0.2 seconds of parsing.
_BATCH_BYTES = 8_000


class ParserModel(Model, ABC):
    """A grammar or a product of latent grammars. `settings` describes its training."""

    settings: dict[str, Any]
    preprocessing: PreprocessingHeader | None

    @abstractmethod
    def parser(self) -> Parser:
        """Return a parser of tokenized sentences."""

    @abstractmethod
    def to_grammar(self) -> Grammar:
        """Return the model as a single context-free grammar."""

    @cached_property
    def _parser(self) -> Parser:
        return self.parser()

    @check_arguments
    def apply(  # type: ignore[override]
        self,
        data: Data,
        *,
        best: Annotated[int, Meta(ge=1, le=MAX_BEST)] | None = None,
        use_tags: bool = False,
        max_length: PositiveInt = MAX_LENGTH,
        prefix: str | None = None,
        **options: Unpack[WordArguments],
    ) -> RecordStream:
        """Return a record for each sentence, with its `tree` and `logprob`, as `nlpcli parse` does.

        Args:
            data: Texts, or records with `text` or `tokens`.
            best: List this many of the likeliest trees in `parses`. Latent models do not support it.
            use_tags: Constrain each word to its tag in the field `tags`.
            max_length: A sentence with more tokens gets a fallback tree.
            prefix: The prefix of the added fields.
            options: The reading and tokenization arguments.
        """
        source, text_options = open_text_input(data, options)
        parser, header = self._parser, self.preprocessing
        if best and not parser.is_exhaustive:
            raise UsageError("`best` needs a grammar file, or a plain or markov model; this one is latent")
        config = (
            None if header is None else PreprocessingConfig.from_header(header, PreprocessingConfig(GIVEN))
        )

        def parse_batch(batch: Batch) -> Batch:
            return parse_sentences(
                parser, read_sentences(batch, text_options, config), best, use_tags, max_length
            )

        return RecordStream(source.replace(batch_bytes=_BATCH_BYTES), parse_batch, prefix)

    @check_arguments
    def generate(
        self, *, sample: PositiveInt = 1, max_length: PositiveInt = MAX_LENGTH, seed: Seed | None = None
    ) -> RecordIterator:
        """Return random sentences with their trees, as `nlpcli parse --sample` does.

        Args:
            sample: The number of sentences.
            max_length: The maximum number of tokens in a sentence.
            seed: The random seed. By default each call gives different sentences.
        """
        samples = SentenceSampler(self.to_grammar()).generate_samples(sample, seed, max_length)
        return iterate_records(
            Batch.of([{"text": " ".join(tokens), "tokens": tokens, "tree": str(tree), "logprob": logprob}])
            for tokens, tree, logprob in samples
        )

    def summarize(self) -> dict[str, Any]:
        """Return the training settings and the model's sizes."""
        return self.settings | self.get_details()
