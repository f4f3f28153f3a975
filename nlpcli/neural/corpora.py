"""Reads training records into memory, because every epoch iterates over them."""

from collections.abc import Callable
from itertools import chain

from nlpcli.errors import DataError, UsageError, warn
from nlpcli.records import Batch, Label, Source
from nlpcli.text import stages
from nlpcli.text.prep import GIVEN, Names, PreprocessingConfig, TextOptions, check_same_preprocessing
from nlpcli.text.segment import TOKENIZERS
from nlpcli.text.sentences import sentence_sequences
lazy from nlpcli.translation.parallel import PairSource


def _read_all[Item](source: Source, read_batch: Callable[[Batch], list[Item]]) -> list[Item]:
    return list(chain.from_iterable(source.replace(jobs=1).map(read_batch)))


def read_pairs(source: Source, fields: tuple[str, str] = ("source", "target")) -> list[tuple[str, str]]:
    """Return the sentence pairs in `fields` of `source`: records, two parallel files or `a

    | b` lines.
    """

    def read_batch(batch: Batch) -> list[tuple[str, str]]:
        sources, targets = map(
            batch.get_column,
            fields,
            (str, str),
            ("name it with `source_field`", "name it with `target_field`"),
            strict=True,
        )
        pairs = [pair for pair in zip(sources, targets, strict=True) if all(map(str.strip, pair))]
        warn("skipped a pair with a blank side", len(batch) - len(pairs))
        return pairs

    return _read_all(PairSource.from_source(source, fields), read_batch)


def read_labelled_texts(
    source: Source, field: Names | None = None, label_field: str = "label"
) -> list[tuple[str, Label]]:
    """Return the raw text in `field` and the label in `label_field` of each record of `source`."""
    options = TextOptions(field=field)
    return _read_all(
        source,
        lambda batch: list(zip(read_raw_texts(batch, options), batch.get_labels(label_field), strict=True)),
    )


class TokenReader:
    """Reads token sequences with `options`, and checks that all inputs have the same preprocessing."""

    def __init__(
        self, options: TextOptions = stages.NO_OPTIONS, sentences: bool = False, lower_words: bool = False
    ) -> None:
        """`sentences` splits records into sentences. `lower_words` lower-cases words, but not subwords."""
        self._options, self._sentences, self._lower_words = options, sentences, lower_words
        self._preprocessing: PreprocessingConfig | None = None

    @property
    def preprocessing(self) -> PreprocessingConfig:
        """The preprocessing of the records read so far."""
        if self._preprocessing is None:
            raise DataError("no records to train on")
        return self._preprocessing

    def read_sequences(self, source: Source) -> list[list[str]]:
        """Return the token sequences of `source`."""
        return _read_all(source, self._read_tokens)

    def read_labelled(self, source: Source, label_field: str = "label") -> list[tuple[list[str], Label]]:
        """Return the tokens and the label in `label_field` of each record of `source`."""

        def read_batch(batch: Batch) -> list[tuple[list[str], Label]]:
            labels = batch.get_labels(label_field)
            return list(zip(self._read_tokens(batch), labels, strict=True))

        return _read_all(source, read_batch)

    def _read_tokens(self, batch: Batch) -> list[list[str]]:
        options = self._options
        tokenizer = (
            options.tokenizer
            or (stages.get_token_preprocessing(batch, options) or PreprocessingConfig()).tokenizer
        )
        if self._lower_words and tokenizer in (GIVEN, *TOKENIZERS):
            options = options.replace(lower=True)
        tokens = (sentence_sequences if self._sentences else stages.read_sequences)(batch, options)
        self._preprocessing = check_same_preprocessing(self._preprocessing, tokens.preprocessing)
        return tokens.to_lists()


def read_raw_texts(batch: Batch, options: TextOptions, fields: tuple[str, ...] = ()) -> list[str]:
    """Return the raw texts of `batch`, else its joined tokens.

    `options` may set only `field`, whose default is `fields`, those of the model's training.
    """
    if options != TextOptions(field=options.field):
        raise UsageError("a pretrained model reads raw text, so of the text options only `field` applies")
    field = stages.resolve_field(batch, options, PreprocessingConfig(fields=fields))
    if options.field is None and not batch.contains_field(field) and batch.has_field("tokens"):
        return list(map(" ".join, batch.get_column("tokens", list[str])))
    return batch.get_texts(field)
