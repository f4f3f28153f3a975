"""Connects taggers to records: reading a training corpus, and the tagging filter."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from nlpcli.errors import DataError, format_list
from nlpcli.records import Batch, Source
from nlpcli.records.batch import Label
from nlpcli.records.formats.detection import get_format_by_extension
from nlpcli.records.formats.text import split_tagged
from nlpcli.tagging.corpus import Corpus, StringColumn, Tag
from nlpcli.text.coded import Coded
from nlpcli.text.kernels import token_ids
from nlpcli.text.prep import PreprocessingConfig, TextOptions
from nlpcli.text.sentences import SentenceBatch, read_sentences
from nlpcli.text.stages import NO_OPTIONS
lazy from nlpcli.tagging.tagger import Tagger

_TAGS_HINT = "name it with `label_field`"
_COLUMN_HINT = "the tagger uses it as a feature; in CoNLL files, `columns` names the columns"


def read_corpus(
    source: Source,
    options: TextOptions = NO_OPTIONS,
    tag_field: str | None = "tags",
    features: Sequence[str] = (),
    model: PreprocessingConfig | None = None,
) -> Corpus:
    """Read the sentences of `source`, with the tags in `tag_field` and the additional columns `features`.

    They are tokenized by `options`, and must be compatible with the preprocessing `model`, if given.
    """
    source = source.replace(require_tags=tag_field == "tags")
    corpora = source.map(partial(_read_labelled_batch, options, tag_field, features, model))
    corpus = Corpus.concatenate(corpora, f"no tokens in {format_list(source.paths) or 'the input'}")
    return corpus._replace(tagset=_get_conllu_column(source, tag_field))


def _get_conllu_column(source: Source, tag_field: str | None) -> str | None:
    if tag_field in ("xpos", "upos"):
        return tag_field
    is_conllu = "conllu" in (source.format, *map(get_format_by_extension, source.paths))
    return source.tagset or ("xpos" if is_conllu else None)


def _read_labelled_batch(
    options: TextOptions,
    tag_field: str | None,
    features: Sequence[str],
    model: PreprocessingConfig | None,
    batch: Batch,
) -> Corpus:
    is_bare_text = batch.contains_field("text") and not (
        batch.has_field("tokens") or batch.contains_field("tags")
    )
    if tag_field == "tags" and is_bare_text and not options.starts_from_text:
        batch = _split_tagged_text(batch)
    tags = batch.get_column(tag_field, list[Tag], _TAGS_HINT) if tag_field else None
    return _build_corpus(read_sentences(batch, options, model), features, tags)


def _split_tagged_text(batch: Batch) -> Batch:
    """Read the texts of `batch`, which has no field of tags, as word_TAG."""
    try:
        pairs = [split_tagged(text.split()) for text in batch.get_texts()]
    except DataError as error:
        raise DataError(
            f'no "tags" field, and {error}; '
            'for columns pass `format="conll"`, and for untagged text `unsupervised=True`'
        ) from None
    return batch.set_fields({"tokens": [tokens for tokens, _ in pairs], "tags": [tags for _, tags in pairs]})


def _build_corpus(
    sentences: SentenceBatch, features: Sequence[str], tags: list[list[Tag]] | None = None
) -> Corpus:
    tokens = sentences.tokens
    columns = {
        field: sentences.batch.get_column(field, list[Label | None], _COLUMN_HINT) for field in features
    }
    corpus = Corpus.from_words(
        StringColumn(tokens.words, np.asarray(tokens.ids)), np.asarray(sentences.starts)
    )
    return corpus.add_annotations(np.asarray(tokens.offsets), tags, columns)._replace(
        preprocessing=tokens.preprocessing
    )


def tag_batch(tagger: Tagger, options: TextOptions, confidence: bool, split: bool, batch: Batch) -> Batch:
    """Tag `batch` with `tagger`. `options`, `confidence` and `split` are those of `Tagger.apply`."""
    sentences = read_sentences(batch, options, tagger.preprocessing)
    if split:
        sentences = sentences.split_records()
    corpus = _build_corpus(sentences, tagger.fields)
    path, marginals = tagger.decode_corpus(corpus, confidence)
    outputs: dict[str, Sequence[Any]] = {
        "tags": token_ids.decode_ids(tagger.tagset.labels, path, sentences.tokens.offsets)
    }
    if marginals is not None:
        outputs["confidence"] = _split_by_record(marginals.round(6).tolist(), sentences.tokens.offsets)
    outputs["unknown"] = _find_unknown_indices(tagger, corpus, sentences.tokens)
    return sentences.batch.answer(outputs)


def find_unknown_words(tagger: Tagger, batch: Batch) -> list[list[int]]:
    """Return, for each record of `batch`, the indices of the tokens that `tagger` was not trained on."""
    sentences = read_sentences(batch, NO_OPTIONS, tagger.preprocessing)
    return _find_unknown_indices(tagger, _build_corpus(sentences, ()), sentences.tokens)


def _find_unknown_indices(tagger: Tagger, corpus: Corpus, tokens: Coded) -> list[list[int]]:
    offsets = np.asarray(tokens.offsets)
    positions = np.flatnonzero(~tagger.is_known(corpus.words.values)[corpus.words.ids])
    bounds = np.searchsorted(positions, offsets)
    return _split_by_record((positions - np.repeat(offsets[:-1], np.diff(bounds))).tolist(), bounds.tolist())


def _split_by_record(values: list[Any], offsets: Sequence[int]) -> list[list[Any]]:
    return [values[start:stop] for start, stop in pairwise(offsets)]
