"""The default stop words of a topic model: those of the corpus's language."""

from collections.abc import Callable, Iterator

import numpy as np

from nlpcli.errors import DataError
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.strings import StringTable
from nlpcli.records import Batch
from nlpcli.text.coded import transform_words
from nlpcli.text.kernels import ngrams, token_ids
from nlpcli.text.languages import LANGUAGES, PENN_TOKENIZERS, resolve_language
from nlpcli.text.prep import GIVEN, PreprocessingConfig, TextOptions, parse_signature
from nlpcli.text.stopwords import guess_stop_list, load_list
from nlpcli.vectors.counts import TermCounter, TermStatistics

WORD_TOKENIZERS = (GIVEN, *PENN_TOKENIZERS, "unicode", "whitespace")
_TERMS_FOR_GUESS = 5000
_PORTER_LANGUAGES = {"porter": "english", "dutch_porter": "dutch"}


def add_stemmer_stop_list(batch: Batch, options: TextOptions) -> TextOptions:
    """Return `options` with the stop list of its stemmer's language, where `batch` has yet to be stemmed."""
    if not options.stem or options.stopwords:
        return options
    applied = (
        PreprocessingConfig(options.tokenizer or "penn")
        if options.starts_from_text
        else parse_signature(batch.get_uniform_value("prep") or GIVEN)[1]
    )
    if applied.stem or applied.stopwords or applied.tokenizer not in WORD_TOKENIZERS:
        return options
    return options.replace(stopwords=_get_stemmer_language(options.stem))


def remove_stop_words(
    counts: TermCounter, read_rows: Callable[[], Iterator[CsrMatrix]]
) -> tuple[TermCounter, Callable[[], Iterator[CsrMatrix]], str | None]:
    """Return `counts` and `read_rows` without the stop words of the corpus's language, and that language.

    The language is known only once the whole corpus is counted, so the list is applied to its vocabulary.
    """
    preprocessing, terms = counts.preprocessing, counts.get_terms().tolist()
    stemmer = preprocessing.stem
    language = _get_stemmer_language(stemmer) if stemmer else _guess_language(counts, terms)
    if language is None:
        return counts, read_rows, None
    if preprocessing.stem or preprocessing.ngrams > 1:
        # The model's preprocessing cannot express this order of steps; it ignores unknown terms instead.
        stop_terms = set(
            transform_words(
                sorted(load_list(language)),
                PreprocessingConfig(),
                preprocessing.replace(keep_punctuation=True),
            )
        )
        new_terms, mapping = token_ids.assign_ids(
            [term if stop_terms.isdisjoint(term.lower().split(" ")) else None for term in terms]
        )
    else:
        preprocessing = preprocessing.replace(stopwords=language)
        new_terms, mapping = token_ids.assign_ids(
            list(transform_words(terms, counts.preprocessing, preprocessing))
        )
    has_merged_terms = np.count_nonzero(np.asarray(mapping) >= 0) > len(new_terms)

    def read_new_rows() -> Iterator[CsrMatrix]:
        for rows in read_rows():
            offsets, columns, values = rows.remap_columns(mapping)
            if has_merged_terms:
                # Without its article, l'hôtel is the term hôtel.
                columns, values, offsets = map(
                    np.asarray, ngrams.count_terms(columns, offsets, len(new_terms), values)
                )
            yield CsrMatrix(offsets, columns, np.minimum(values, 1) if preprocessing.binary else values)

    frequencies, totals = np.zeros(len(new_terms), np.int64), np.zeros(len(new_terms))
    for rows in read_new_rows():
        np.add.at(frequencies, rows.columns, 1)
        np.add.at(totals, rows.columns, rows.values)
    if not frequencies.any():
        raise DataError("the documents have no terms but stop words; `keep_all` keeps those")
    new_counts = TermCounter()
    new_counts.add_statistics(
        TermStatistics(
            StringTable.from_strings(new_terms), frequencies, totals, counts.document_count, preprocessing
        )
    )
    return new_counts, read_new_rows, language


def _get_stemmer_language(stemmer: str) -> str | None:
    language = _PORTER_LANGUAGES.get(stemmer, resolve_language(stemmer))
    return language if language in LANGUAGES else None


def _guess_language(counts: TermCounter, terms: list[str]) -> str | None:
    """Without evidence, text is taken to be English, and a user's own tokens to be in no language."""
    totals = counts.get_statistics().totals
    term_ids = counts.select_most_common(counts.select_terms(), _TERMS_FOR_GUESS).tolist()
    # Single letters are no evidence: symbols such as c and d are French stop words too.
    term_ids = [index for index in term_ids if len(terms[index]) > 1 and " " not in terms[index]]
    word_counts = {terms[index]: float(totals[index]) for index in term_ids}
    return guess_stop_list(word_counts) or (None if counts.preprocessing.tokenizer == GIVEN else "english")
