"""The public API for bags of words, tf-idf, search indexes and corpus statistics.

Most imports are lazy, since plain bags of words do not need numpy.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal, Unpack

from msgspec import Meta

from nlpcli.arguments import (
    DocumentFrequency,
    FilePath,
    MemorySize,
    Name,
    NonNegativeInt,
    PositiveInt,
    check_arguments,
    parse_memory_size,
    reject_arguments,
)
from nlpcli.errors import DataError, UsageError
from nlpcli.records.arguments import Data
from nlpcli.records.stream import RecordIterator, RecordStream, iterate_records, normalize_prefix
from nlpcli.text.arguments import BagArguments, TextArguments, open_text_input
from nlpcli.text.prep import MAX_NGRAM
lazy from nlpcli import plots
lazy from nlpcli.numeric.budget import split_memory
lazy from nlpcli.vectors.bow import add_bow
lazy from nlpcli.vectors.columns import VectorLayout, add_fixed_bow, compute_corpus_bows
lazy from nlpcli.vectors.counts import Cutoffs
lazy from nlpcli.vectors.index import Index
lazy from nlpcli.vectors.indexing import index_documents
lazy from nlpcli.vectors.stats import CorpusStats
lazy from nlpcli.vectors.tfidf import Formula, LogBase, Norm, Scheme, TfidfModel, corpus_tfidf, count_terms
lazy from nlpcli.vectors.tfidf_counts import TfidfCounts
lazy from nlpcli.vectors.vocabulary_files import VocabularyFile
lazy from nlpcli.vectors.zipf import compute_spectrum, draw_spectrum_plot, draw_zipf_plot


@check_arguments
def compute_bow(
    data: Data,
    *,
    dense: bool = False,
    one_hot: bool = False,
    vocabulary: FilePath | None = None,
    save_vocabulary: FilePath | None = None,
    min_df: DocumentFrequency | None = None,
    max_df: DocumentFrequency | None = None,
    max_terms: PositiveInt | None = None,
    prefix: Name | None = None,
    **options: Unpack[BagArguments],
) -> RecordIterator:
    """Return the records of `data` with their term counts in the field `bow`, as `nlpcli bow` does.

    Args:
        data: The documents.
        dense: Whether to add `vector`, with a count for every term of the vocabulary.
        one_hot: Whether to add `one_hot`, with a one-hot row for each word.
        vocabulary: A file of the terms to count, one per line, in column order. By default, those of `data`.
        save_vocabulary: A file to write the terms of `data` to, in column order.
        min_df: Drop terms in fewer documents: a count as an int, or a fraction as a float.
        max_df: Drop terms in more documents, likewise.
        max_terms: Keep only this many of the most frequent terms.
        prefix: The prefix of the new fields.
        options: The reading and preprocessing options.
    """
    source, text_options = open_text_input(data, options)
    if not (dense or one_hot) and {vocabulary, save_vocabulary, min_df, max_df, max_terms} == {None}:
        return RecordStream(source, partial(add_bow, options=text_options), prefix)
    if one_hot and (text_options.ngrams or 1) > 1:
        raise UsageError("`one_hot` has a row for each word, so it cannot go with `ngrams`")
    layout, cutoffs = VectorLayout(dense, one_hot), Cutoffs(min_df, max_df, max_terms)
    if vocabulary is None:
        path = str(save_vocabulary) if save_vocabulary else None
        return iterate_records(
            compute_corpus_bows(source, text_options, layout, cutoffs, path, normalize_prefix(prefix)), source
        )
    reason = "is for the corpus's own vocabulary, not for `vocabulary`"
    reject_arguments(reason, save_vocabulary=save_vocabulary, **cutoffs.to_header())
    if vocabulary == "-" and source.reads_stdin:
        raise UsageError("stdin holds the vocabulary, so name the input files")
    terms = VocabularyFile(str(vocabulary))
    get_terms = partial(terms.get_terms, as_columns=layout.has_columns)
    transform = partial(add_fixed_bow, options=text_options, get_terms=get_terms, layout=layout)
    return RecordStream(source.replace(batch_bytes=layout.get_batch_bytes(len(terms))), transform, prefix)


@check_arguments
def compute_tfidf(
    data: Data,
    *,
    top: PositiveInt | None = None,
    scheme: Formula = "textbook",
    sublinear: bool = False,
    log_base: LogBase = math.e,
    norm: Norm | None = None,
    min_df: DocumentFrequency | None = None,
    max_df: DocumentFrequency | None = None,
    max_terms: PositiveInt | None = None,
    prefix: Name | None = None,
    **options: Unpack[BagArguments],
) -> RecordIterator:
    """Return the records of `data` with the field `tfidf`, by their own idf, as `nlpcli tfidf` does.

    `scheme`, `sublinear`, `log_base`, `norm`, `min_df`, `max_df` and `max_terms` are as for
    `train_tfidf_model`.

    Args:
        data: The documents.
        top: Keep only this many terms of each document, by descending weight.
        prefix: The prefix of the new fields.
        options: The reading and preprocessing options.
    """
    source, text_options = open_text_input(data, options)
    settings = Scheme(scheme, sublinear, log_base, norm), Cutoffs(min_df, max_df, max_terms)
    return iterate_records(
        corpus_tfidf(source, text_options, *settings, top, normalize_prefix(prefix)), source
    )


@check_arguments
def train_tfidf_model(
    data: Data,
    *,
    scheme: Formula = "textbook",
    sublinear: bool = False,
    log_base: LogBase = math.e,
    norm: Norm | None = None,
    min_df: DocumentFrequency | None = None,
    max_df: DocumentFrequency | None = None,
    max_terms: PositiveInt | None = None,
    counts_only: bool = False,
    **options: Unpack[BagArguments],
) -> TfidfModel | TfidfCounts:
    """Compute a vocabulary and its idf, as `nlpcli tfidf-train` does.

    Args:
        data: The documents.
        scheme: The formula: the textbook's, or scikit-learn's.
        sublinear: Whether the term frequency is 1 + log(count).
        log_base: The base of the logarithms.
        norm: The norm to scale each document's weights by; by default none, or l2 for sklearn.
        min_df: Drop terms in fewer documents: a count as an int, or a fraction as a float.
        max_df: Drop terms in more documents, likewise.
        max_terms: Keep only this many of the most frequent terms.
        counts_only: Whether to return only the counts, for `merge_models`.
        options: The reading and preprocessing options.
    """
    counts = count_terms(*open_text_input(data, options))
    settings = Scheme(scheme, sublinear, log_base, norm), Cutoffs(min_df, max_df, max_terms)
    if counts_only:
        return TfidfCounts(counts.get_statistics(), *settings)
    return TfidfModel.from_counts(counts, *settings)


@check_arguments
def build_index(
    data: Data,
    *,
    keep: Name | Sequence[Name] = (),
    id_field: Name | None = None,
    counts_only: bool = False,
    memory: MemorySize | None = None,
    **options: Unpack[BagArguments],
) -> Index:
    """Build a search index, as `nlpcli index` does. Its `apply` searches it.

    Args:
        data: The documents.
        keep: The fields to store, which hits then show.
        id_field: The field that identifies a document; by default `id`, else `_id`.
        counts_only: Whether `data` is a shard for `merge_models`, and so may lack a named field.
        memory: The memory limit, in bytes or as a string such as "2G". The rest goes to temporary files.
        options: The reading and preprocessing options.
    """
    source, text_options = open_text_input(data, options, keep, id_field)
    budget, source = split_memory(parse_memory_size(memory), source)
    return index_documents(source, text_options, keep, budget, id_field, counts_only)


@check_arguments
def compute_statistics(
    data: Data,
    *,
    top: NonNegativeInt = 10,
    ngrams: Annotated[int, Meta(ge=1, le=MAX_NGRAM)] = 3,
    measure: Literal["likelihood", "pmi", "t-score"] = "likelihood",
    min_count: PositiveInt = 2,
    drop_punctuation: bool = False,
    spectrum: bool = False,
    plot: FilePath | None = None,
    **options: Unpack[TextArguments],
) -> dict[str, Any]:
    """Return a corpus's sizes, frequent n-grams, collocations and Zipf exponent, as `nlpcli stats` does.

    Args:
        data: The documents.
        top: The length of each list.
        ngrams: The maximum order of the listed n-grams.
        measure: The association measure that ranks collocations.
        min_count: The minimum count of a collocation.
        drop_punctuation: Whether to count only words. No n-gram then crosses a punctuation mark.
        spectrum: Whether to add `spectrum`, the number of types that have each count.
        plot: A .svg, .png or .pdf file to plot count against rank in, or the `spectrum`.
        options: The reading and preprocessing options.
    """
    corpus = CorpusStats(*open_text_input(data, options), ngrams, drop_punctuation)
    if plot is not None:
        if not len(corpus.words):
            raise DataError("the input has no tokens, so there is nothing to plot")
        with plots.open_figure(str(plot)) as figure:
            (draw_spectrum_plot if spectrum else draw_zipf_plot)(figure, corpus.word_counts)
    summary = corpus.summarize(top, measure, min_count)
    return summary | {"spectrum": compute_spectrum(corpus.word_counts)} if spectrum else summary
