"""The public functions for tokenizing."""

from collections import Counter
from functools import partial
from typing import Literal, Unpack

from nlpcli.arguments import Name, PositiveInt, check_arguments, reject_arguments
from nlpcli.records.arguments import Data
from nlpcli.records.batch import Batch
from nlpcli.records.source import Source
from nlpcli.records.stream import RecordStream
from nlpcli.text import tokenizing
from nlpcli.text.arguments import FieldArguments, TextArguments, open_text_input
from nlpcli.text.prep import TextOptions
from nlpcli.text.segment import TOKENIZERS
lazy from nlpcli.text.sentences import split_texts
lazy from nlpcli.text.subword_model import TokenizerModel
lazy from nlpcli.text.subword_training import count_chunks, learn

# A batch of this size, its spans and its output fit the CPU cache.
_BATCH_BYTES = 2**18
_TRAINING_BATCH_BYTES = 2**22


@check_arguments
def tokenize_texts(
    data: Data,
    *,
    sentences: bool = False,
    spans: bool = False,
    join_tokens: bool = False,
    prefix: Name | None = None,
    **options: Unpack[TextArguments],
) -> RecordStream:
    """Add `tokens` and `prep` to each record, and `token_ids` for subwords, as `nlpcli tokenize` does.

    Args:
        data: A path, texts or records.
        sentences: Return a record for each sentence, with `sentence` and `offset`.
        spans: Add `spans`: each token's [start, end) in the text, in code points.
        join_tokens: Add no tokens, but set `text` to the tokens joined by spaces.
        prefix: A prefix for the names of the new fields.
        options: The preprocessing steps, such as `tokenizer` and `stem`, and the options for reading files.
    """
    source, text_options = open_text_input(data, options)
    if join_tokens:
        reject_arguments("cannot go with `join_tokens`, which adds no field", spans=spans, prefix=prefix)
    return create_token_stream(source, text_options, sentences, spans, join_tokens, prefix)


def create_token_stream(
    source: Source, options: TextOptions, sentences: bool, spans: bool, join_tokens: bool, prefix: str | None
) -> RecordStream:
    """Return the records of `source` tokenized under `options`.

    `sentences`, `spans`, `join_tokens` and `prefix` are as for `tokenize_texts`.
    """
    tokenizing.check_subword_options(options)

    def tokenize_batch(batch: Batch, as_json: bool = True) -> Batch:
        if sentences:
            batch = split_texts(batch, options.field or "text", options.tokenizer)
        if join_tokens:
            return batch.set_fields({"text": tokenizing.format_token_lines(batch, options)})
        return (
            tokenizing.tokenize(batch, options, spans)
            if as_json
            else tokenizing.add_token_lists(batch, options, spans)
        )

    supports_lists = options.tokenizer in (None, *TOKENIZERS) and not (spans and options.stopwords)
    plain_transform = partial(tokenize_batch, as_json=False) if supports_lists else None
    return RecordStream(source.replace(batch_bytes=_BATCH_BYTES), tokenize_batch, prefix, plain_transform)


@check_arguments
def train_tokenizer(
    data: Data,
    *,
    algorithm: Literal["bpe", "wordpiece"] = "bpe",
    vocab_size: PositiveInt = 30_000,
    min_count: PositiveInt = 2,
    lower: bool = False,
    **options: Unpack[FieldArguments],
) -> TokenizerModel:
    """Train a subword tokenizer, as `nlpcli subword-train` does.

    Args:
        data: A path, texts or records.
        algorithm: Byte-level BPE, as in GPT-2, or WordPiece, as in BERT.
        vocab_size: The maximum number of subwords, including single characters and special tokens.
        min_count: The minimum frequency of a pair that is merged.
        lower: Make the tokenizer lower-case its input.
        options: The `field` of the text, and the options for reading files.
    """
    source, text_options = open_text_input(data, options)
    field = text_options.field or "text"
    chunks: Counter[str] = Counter()
    source = source.replace(batch_bytes=_TRAINING_BATCH_BYTES)
    for counts in source.map(lambda batch: count_chunks(batch.get_texts(field))):
        chunks.update(counts)
    return TokenizerModel(algorithm, learn(chunks, algorithm, vocab_size, min_count, lower))
