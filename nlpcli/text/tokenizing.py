"""The `tokenize` filter: adds tokens to records, and optionally their spans and ids."""

from functools import cache
from itertools import pairwise
from typing import Any

from nlpcli.errors import UsageError
from nlpcli.records.batch import Batch
from nlpcli.text import segment, stages
from nlpcli.text.coded import Coded, get_subword_tokenizer, transform_words
from nlpcli.text.kernels import json_writing
from nlpcli.text.kernels.json_writing import JsonVocabulary
from nlpcli.text.prep import PreprocessingConfig, TextOptions


def check_subword_options(options: TextOptions) -> None:
    """Raise UsageError if `options` has a step that would make subwords inconsistent with their ids."""
    is_subword = options.tokenizer not in (None, *segment.TOKENIZERS)
    steps = {"lower": options.lower, "stem": options.stem, "stopwords": options.stopwords}
    for name in filter(steps.get, steps if is_subword else ()):
        raise UsageError(f"`{name}` is for words; a subword tokenizer has its own normalizer")


def tokenize(batch: Batch, options: TextOptions = stages.NO_OPTIONS, spans: bool = False) -> Batch:
    """Add `tokens` to `batch` under `options`, with their `spans` if set.

    It reads the text. Records that have only tokens get the steps of `options` applied to those.
    """
    check_subword_options(options)
    if not spans and _has_only_tokens(batch, options):
        tokens = stages.read_sequences(batch, options)
        lists = JsonVocabulary(tokens.words).format_lists(tokens.ids, tokens.offsets)
        return batch.answer({"tokens": lists, "prep": [str(tokens.preprocessing)] * len(batch)})
    texts = batch.get_texts(options.field or "text")
    preprocessing = options.apply_to(PreprocessingConfig())
    columns = compute_token_columns(texts, preprocessing, spans)
    return batch.answer({**columns, "prep": [str(preprocessing)] * len(batch)})


def compute_token_columns(
    texts: list[str], preprocessing: PreprocessingConfig, with_spans: bool
) -> dict[str, list[Any]]:
    """Return the `tokens` of `texts` under `preprocessing`, and their `spans` if `with_spans`.

    Subwords also have `token_ids`.
    """
    if preprocessing.tokenizer in segment.TOKENIZERS:
        return _compute_word_columns(texts, preprocessing, with_spans)
    return _compute_subword_columns(texts, preprocessing, with_spans)


def format_token_lines(batch: Batch, options: TextOptions = stages.NO_OPTIONS) -> list[str]:
    """Return the tokens of each record of `batch` under `options`, joined by spaces."""
    return list(map(" ".join, _read_tokens(batch, options).to_lists()))


def add_token_lists(batch: Batch, options: TextOptions, spans: bool) -> Batch:
    """Return `tokenize` of `batch` with Python lists instead of JSON.

    `options` must name a word tokenizer, and no stop words if `spans` is set.
    """
    if not spans:
        tokens = _read_tokens(batch, options)
        return batch.answer({"tokens": tokens.to_lists(), "prep": [str(tokens.preprocessing)] * len(batch)})
    texts, steps = batch.get_texts(options.field or "text"), options.apply_to(PreprocessingConfig())
    word_spans = segment.word_spans(texts, steps.tokenizer, steps.keep_hyphens)
    tokens = Coded.from_spans(texts, word_spans, PreprocessingConfig(steps.tokenizer)).apply_steps(steps)
    view = memoryview(word_spans.bounds).cast("B")
    pairs = view.cast("i", (len(tokens.ids), 2)).tolist() if view else []
    span_lists = [pairs[start:end] for start, end in pairwise(word_spans.offsets)]
    return batch.answer({"tokens": tokens.to_lists(), "spans": span_lists, "prep": [str(steps)] * len(batch)})


def _read_tokens(batch: Batch, options: TextOptions) -> Coded:
    if not _has_only_tokens(batch, options):
        options = options.replace(field=options.field or "text")
    return stages.read_sequences(batch, options)


def _has_only_tokens(batch: Batch, options: TextOptions) -> bool:
    return not options.starts_from_text and not batch.has_field("text") and batch.has_field("tokens")


def _compute_word_columns(
    texts: list[str], preprocessing: PreprocessingConfig, with_spans: bool
) -> dict[str, list[Any]]:
    spans = segment.word_spans(texts, preprocessing.tokenizer, preprocessing.keep_hyphens)
    tokenizer_only = PreprocessingConfig(preprocessing.tokenizer, preprocessing.keep_hyphens)
    keep_arguments: tuple[Any, ...] = ()
    if preprocessing.has_same_steps(tokenizer_only):
        tokens = json_writing.format_substrings(texts, *spans)
    else:
        coded = Coded.from_spans(texts, spans, tokenizer_only).mask_stop_phrases(preprocessing)
        new_words = transform_words(coded.words, tokenizer_only, preprocessing)
        tokens = JsonVocabulary(new_words).format_lists(coded.ids, coded.offsets)
        keep_arguments = coded.ids, bytes(word is not None for word in new_words) if with_spans else b""
    columns = {"tokens": tokens}
    return columns | {"spans": json_writing.format_spans(*spans, *keep_arguments)} if with_spans else columns


def _compute_subword_columns(
    texts: list[str], preprocessing: PreprocessingConfig, with_spans: bool
) -> dict[str, list[Any]]:
    tokenizer = get_subword_tokenizer(preprocessing.tokenizer)
    ids, offsets = tokenizer.encode(texts)
    subwords, id_table = _get_subword_tables(preprocessing.tokenizer)
    columns = {
        "tokens": subwords.format_lists(ids, offsets),
        "token_ids": id_table.format_lists(ids, offsets),
    }
    return columns | {"spans": json_writing.format_spans(*tokenizer.spans(texts))} if with_spans else columns


@cache
def _get_subword_tables(tokenizer: str) -> tuple[JsonVocabulary, JsonVocabulary]:
    """Return the JSON form of each id's subword, and of the id itself."""
    subwords = get_subword_tokenizer(tokenizer).vocabulary
    return JsonVocabulary(subwords), JsonVocabulary(range(len(subwords)))
