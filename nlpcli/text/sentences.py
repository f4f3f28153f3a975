"""Splits the texts or the tokens of a batch into sentences, as records or as input for a model."""

from array import array
from bisect import bisect_left
from itertools import pairwise
from operator import eq
from typing import NamedTuple

from nlpcli.errors import MismatchError, UsageError
from nlpcli.records.batch import Batch, TextField
from nlpcli.text import segment, stages
from nlpcli.text.coded import Coded, encode_texts
from nlpcli.text.languages import LANGUAGE_TOKENIZERS
from nlpcli.text.prep import GIVEN, PreprocessingConfig, TextOptions, collapse_names, to_name_tuple
from nlpcli.text.wrapping import warn_if_hard_wrapped
lazy from nlpcli.records.slicing import Ranges, make_ranges
lazy from nlpcli.text.splitting import split_into_sentences


class SentenceBatch(NamedTuple):
    """A `batch` that has tokens, those `tokens` as preprocessed for a model, and the sentence `starts`.

    `is_split` is false if each record is one sentence. `spans` locate the tokens in the text of `field`.
    """

    batch: Batch
    tokens: Coded
    starts: array[int]
    """Indices into `tokens.ids`, ending with their count. No sentence is empty."""
    is_split: bool = False
    field: TextField = "text"
    spans: segment.Spans | None = None

    def split_records(self) -> SentenceBatch:
        """Return a copy with a record for each sentence. A record without tokens is one empty sentence."""
        if not self.is_split:
            return self
        offsets = self.tokens.offsets
        bounds = array("q", [0])
        token_ranges = []
        for first, last in pairwise(offsets):
            ends = self.starts[bisect_left(self.starts, first) + 1 : bisect_left(self.starts, last) + 1]
            token_ranges.append(make_ranges([first, *(ends or [last])]))
            bounds.extend(ends or [last])
        texts = self.batch.get_texts(self.field) if self.spans else []
        text_ranges = None
        if self.spans:
            words = self.spans.bounds
            text_ranges = [
                [
                    (words[2 * (first + start)], words[2 * (first + end) - 1]) if start < end else (0, 0)
                    for start, end in ranges
                ]
                for first, ranges in zip(offsets, token_ranges, strict=False)
            ]
        batch = split_into_sentences(self.batch, self.field, texts, text_ranges, token_ranges)
        return SentenceBatch(batch, self.tokens._replace(offsets=bounds), self.starts)


def read_sentences(
    batch: Batch, options: TextOptions = stages.NO_OPTIONS, model: PreprocessingConfig | None = None
) -> SentenceBatch:
    """Return the sentences of `batch` under `options`, for a tagger or a parser.

    Any word tokenizer is accepted. A step such as `lower` must also be among the steps of `model`.
    """
    options = stages.apply_model_fields(batch, options, model)
    applied = stages.get_token_preprocessing(batch, options)
    default = model.tokenizer if model and model.tokenizer in LANGUAGE_TOKENIZERS else "penn"
    visible = options.apply_to(applied or PreprocessingConfig(default))
    if visible.tokenizer not in (GIVEN, *segment.TOKENIZERS):
        error = UsageError if applied is None else MismatchError
        raise error(f'{visible.tokenizer} gives subwords, but this takes words; pass `tokenizer="penn"`')
    target = (model or visible).replace(
        tokenizer=visible.tokenizer, keep_hyphens=visible.keep_hyphens, fields=visible.fields
    )
    if visible.stem or visible.stopwords or visible.lower > target.lower:
        required = target.replace(stem=None, stopwords=None)
        raise MismatchError(
            f"the input is prepared as {visible}, but this takes whole sentences, as {required}; "
            'pass `field="text"` to start again from the text'
        )
    field = collapse_names(visible.source_fields)
    is_split = visible.tokenizer not in (GIVEN, "whitespace") and not stages.is_sentence(batch, field)
    spans = None
    if applied is None:
        texts = batch.get_texts(field)
        if is_split:
            warn_if_hard_wrapped(batch, texts)
        spans = segment.word_spans(texts, visible.tokenizer, visible.keep_hyphens)
        tokens = Coded.from_spans(
            texts, spans, PreprocessingConfig(visible.tokenizer, visible.keep_hyphens)
        ).apply_steps(visible)
        batch = batch.answer({"tokens": tokens.to_lists(), "prep": [str(visible)] * len(batch)})
    else:
        tokens = stages.read_sequences(batch, options)
        if is_split and batch.contains_field(field):
            texts = batch.get_texts(field)
            spans = _find_spans_if_unchanged(batch, texts, tokens)
    if not is_split:
        starts = array("q", dict.fromkeys(tokens.offsets))
    elif spans:
        starts = segment.find_sentence_starts(texts, spans, visible.tokenizer)
    else:
        starts = _find_starts_in_tokens(tokens)
    return SentenceBatch(batch, tokens.apply_steps(target), starts, is_split, field, spans)


def _find_starts_in_tokens(tokens: Coded) -> array[int]:
    starts, tokenizer = array("q"), tokens.preprocessing.tokenizer
    for first, words in zip(tokens.offsets, tokens.to_lists(), strict=False):
        starts.extend(first + start for start in segment.find_token_sentence_starts(words, tokenizer))
    starts.append(len(tokens.ids))
    return starts


def _find_spans_if_unchanged(batch: Batch, texts: list[str], tokens: Coded) -> segment.Spans | None:
    """Return the spans of `tokens` in `texts`, or None if either was edited after tokenization."""
    preprocessing = tokens.preprocessing
    spans = segment.word_spans(texts, preprocessing.tokenizer, preprocessing.keep_hyphens)
    expected = Coded.from_spans(
        texts, spans, PreprocessingConfig(preprocessing.tokenizer, preprocessing.keep_hyphens)
    ).apply_steps(preprocessing)
    return spans if _compare_tokens(batch, expected, tokens) else None


def _compare_tokens(batch: Batch, expected: Coded, actual: Coded) -> bool:
    """Return whether every record's tokens are as `expected`; raise MixedBatch if only some are."""
    if expected == actual:
        return True
    matches: list[bool] = list(map(eq, expected.to_lists(), actual.to_lists(), strict=True))
    return batch.require_uniform("tokens", matches)


def _find_sentence_ranges(texts: list[str], tokenizer: str | None) -> list[Ranges]:
    """Return the sentence ranges of each of `texts`. An empty text has one empty sentence."""
    spans = segment.sentence_spans(texts, tokenizer)
    ranges = list(zip(spans.bounds[::2], spans.bounds[1::2], strict=True))
    return [ranges[first:last] or [(0, 0)] for first, last in pairwise(spans.offsets)]


def split_texts(batch: Batch, field: TextField = "text", tokenizer: str | None = None) -> Batch:
    """Return a record for each sentence of the text in `field` of `batch`. An empty text is one sentence.

    `tokenizer` selects the language of the rules.
    """
    for name in to_name_tuple(field):
        if name in ("sentence", "offset"):
            raise UsageError(f'`sentences` writes "{name}", so it cannot read it; rename it "text" first')
    texts = batch.get_texts(field)
    if stages.is_sentence(batch, field):
        return batch
    warn_if_hard_wrapped(batch, texts)
    return split_into_sentences(batch, field, texts, _find_sentence_ranges(texts, tokenizer))


def sentence_sequences(batch: Batch, options: TextOptions = stages.NO_OPTIONS) -> Coded:
    """Return the tokens of each sentence of `batch` under `options`, as after `tokenize --sentences`."""
    return split_sequences(batch, options)[0]


def split_sequences(
    batch: Batch, options: TextOptions = stages.NO_OPTIONS, model: PreprocessingConfig | None = None
) -> tuple[Coded, list[int]]:
    """Return the tokens of each sentence of `batch`, and each record's sentence count.

    `options` and `model` are as for `stages.read_sequences`. A record without tokens has one empty sentence.
    """
    options = stages.apply_model_fields(batch, options, model)
    applied = stages.get_token_preprocessing(batch, options)
    preprocessing = options.apply_to(applied or PreprocessingConfig())
    field = collapse_names(preprocessing.source_fields)
    if stages.is_sentence(batch, field):
        tokens = stages.read_sequences(batch, options, model)
        return tokens._replace(preprocessing=tokens.preprocessing.replace(sentences=True)), [1] * len(batch)
    if model or applied:
        # The batch is uniform, so its first record is enough to resolve and check the steps.
        preprocessing = stages.read_sequences(
            batch.select_rows(range(len(batch))[:1]), options, model
        ).preprocessing
    preprocessing = preprocessing.replace(sentences=True)
    if applied is None or _is_derived_from_text(batch, applied, field):
        texts = batch.get_texts(field)
        warn_if_hard_wrapped(batch, texts)
        ranges = _find_sentence_ranges(texts, preprocessing.tokenizer)
        texts = [text[start:end] for text, pairs in zip(texts, ranges, strict=True) for start, end in pairs]
        return encode_texts(texts, preprocessing).apply_steps(preprocessing), list(map(len, ranges))
    # Capitals and stop words show where sentences start, so the remaining steps come after the split.
    tokens = stages.read_sequences(batch)
    starts = _find_starts_in_tokens(tokens)
    bounds = list(pairwise(tokens.offsets))
    counts = [bisect_left(starts, last) - bisect_left(starts, first) or 1 for first, last in bounds]
    empty = [first for first, last in bounds if first == last]
    return tokens._replace(offsets=array("q", sorted([*starts, *empty]))).apply_steps(preprocessing), counts


def _is_derived_from_text(batch: Batch, applied: PreprocessingConfig, field: TextField) -> bool:
    """Return whether the tokens are exactly what the `applied` steps produce from the text in `field`."""
    if applied.tokenizer == GIVEN or not batch.contains_field(field):
        return False
    return _compare_tokens(
        batch,
        encode_texts(batch.get_texts(field), applied).apply_steps(applied),
        stages.read_sequences(batch),
    )
