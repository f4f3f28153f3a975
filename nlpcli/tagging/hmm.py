"""A trigram hidden Markov model estimated from counts. Unknown words are tagged by shape and suffix."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.strings import StringInterner, StringTable
from nlpcli.numeric.types import (
    BoolArray,
    FloatArray,
    Int64Array,
    IntArray,
)
from nlpcli.store.serialized import SerializedModel
from nlpcli.tagging.attributes import WordAttributes
from nlpcli.tagging.corpus import Corpus
from nlpcli.tagging.kernels.trigram import TrigramLattice
from nlpcli.tagging.tag_matrix import (
    TagMatrixColumn,
    expand_rows,
    sum_tag_counts,
)
from nlpcli.tagging.tagger import DecodedTags, Tables, Tagger, read_tagger_header
from nlpcli.tagging.tagset import TagSet
from nlpcli.text.prep import PreprocessingConfig

# These were chosen on the development sets of English and Afrikaans treebanks.
_MAX_RARE_COUNT = 10
_MAX_SUFFIX_LENGTH = 5
# The pseudocount of the back-off estimate for a suffix, a lower-cased word, a word and a tag context.
_SUFFIX_PRIOR = 8.0
_CASELESS_PRIOR = 1.0
_WORD_PRIOR = 0.5
_CONTEXT_PRIOR = 4.0
_MAX_CANDIDATES = 12
_MIN_ODDS = 1e-3
# With a very large tag set, only the most common tag pairs get a row of transitions.
_MAX_TRANSITIONS = 2**25

_MAX_COUNT = 1e15
_WORDS = TagMatrixColumn("words", "counts", np.int64)
_SIGNATURES = TagMatrixColumn("clues", "counts", np.int64)
_TRIGRAMS = TagMatrixColumn("trigrams", "counts", np.int64)


class TagCounts(NamedTuple):
    """Strings, with the tag counts of each."""

    keys: StringTable
    counts: CsrMatrix

    def get_counts(self, keys: list[str], tag_count: int) -> FloatArray:
        """Return a dense row of `tag_count` counts for each of `keys`."""
        return expand_rows(self.counts, tag_count, np.asarray(self.keys.find_ids(keys)))


class Trigrams(NamedTuple):
    """Tag pairs, with the counts of the next tag. The sentence boundary's id follows the last tag's."""

    pairs: IntArray
    counts: CsrMatrix

    @classmethod
    def from_tags(cls, first: IntArray, second: IntArray, third: IntArray, size: int) -> Trigrams:
        """Count the trigrams of `first`, `second` and `third`, which hold tag ids below `size`."""
        pairs, rows = np.unique(first.astype(np.int64) * size + second, return_inverse=True)
        return cls(
            np.column_stack(np.divmod(pairs, size)),
            sum_tag_counts(rows, third, None, (len(pairs), size)),
        )


class HiddenMarkovTagger(Tagger):
    """A supervised trigram HMM. `signatures` has the tag counts of word shapes and suffixes."""

    def __init__(
        self,
        tagset: TagSet,
        preprocessing: PreprocessingConfig,
        metadata: dict[str, Any],
        words: TagCounts,
        trigrams: Trigrams,
        signatures: TagCounts | None = None,
    ) -> None:
        super().__init__(tagset, preprocessing, metadata)
        self.words = words
        self.trigrams = trigrams
        size = len(tagset.names)
        self.signatures = signatures or _count_signatures(words, size)
        self._prior = _normalize_rows(np.bincount(words.counts.columns, words.counts.values, size) + 1e-3)
        self.contexts, self.transitions = _estimate_transitions(trigrams, size + 1)

    def is_known(self, words: list[str]) -> BoolArray:
        """Return whether each of `words` occurred in the training data."""
        return np.asarray(self.words.keys.find_ids(words)) >= 0

    def find_candidates(self, words: list[str]) -> tuple[IntArray, FloatArray, IntArray]:
        """Return the likeliest tags of `words`, their unnormalized P(word | tag), and the candidate counts.

        The last row is for the sentence boundary.
        """
        size = len(self.tagset.names)
        *suffixes, caseless = _get_signatures(WordAttributes(words))
        backoff_levels = [(self.signatures, keys, _SUFFIX_PRIOR) for keys in suffixes]
        backoff_levels += [(self.signatures, caseless, _CASELESS_PRIOR), (self.words, words, _WORD_PRIOR)]
        posterior = np.tile(self._prior, (len(words), 1))
        for table, keys, prior in backoff_levels:
            posterior = _normalize_rows(table.get_counts(keys, size) + prior * posterior)
        tags = np.argsort(-posterior, axis=1, kind="stable")[:, :_MAX_CANDIDATES]
        posterior = np.take_along_axis(posterior, tags, axis=1)
        counts = np.append((posterior >= posterior[:, :1] * _MIN_ODDS).sum(axis=1), 1)
        emissions = np.vstack([posterior / self._prior[tags], np.ones(tags.shape[1])])
        tags = np.vstack([tags, np.full(tags.shape[1], size)])
        return tags.astype(np.int32), emissions.astype(np.float32), counts.astype(np.int32)

    def _decode_batches(self, corpus: Corpus, confidence: bool) -> Iterator[DecodedTags]:
        # Most of the work is per distinct word, so large batches are faster.
        for tokens, offsets in corpus.iterate_batches(len(self.tagset.names), cells=2**23):
            distinct, ids = np.unique(corpus.words.ids[tokens], return_inverse=True)
            words = [corpus.words.values[index] for index in distinct.tolist()]
            yield self._decode_batch(words, ids.astype(np.int32), offsets, confidence)

    def _decode_batch(
        self, words: list[str], ids: IntArray, offsets: Int64Array, confidence: bool
    ) -> DecodedTags:
        tags, emissions, counts = self.find_candidates(words)
        lattice = TrigramLattice(
            self.contexts, self.transitions, tags, emissions, counts, int(np.diff(offsets).max())
        )
        path = lattice.decode_viterbi(ids, offsets)
        marginals = lattice.compute_marginals(ids, offsets)[np.arange(len(ids)), path] if confidence else None
        return tags[ids, path], marginals

    def _get_sizes(self) -> dict[str, Any]:
        return {"words": len(self.words.keys), "trigrams": len(self.trigrams.counts.values)}

    def _build_tables(self, as_text: bool) -> Tables:
        names = self.tagset.names_with_edge
        first, second = ([names[tag] for tag in column] for column in self.trigrams.pairs.T.tolist())
        tables: Tables = {
            "words": {"word": self.words.keys.build_hash_table()},
            "trigrams": {"first": first, "second": second},
        }
        _WORDS.write_matrix(tables, self.words.counts, names, as_text)
        _TRIGRAMS.write_matrix(tables, self.trigrams.counts, names, as_text)
        if not as_text:
            # The signatures are derived from the words, but are slow to count.
            tables["clues"] = {"clue": self.signatures.keys.build_hash_table()}
            _SIGNATURES.write_matrix(tables, self.signatures.counts, names, as_text)
        return tables

    @classmethod
    def deserialize(cls, stored: SerializedModel) -> HiddenMarkovTagger:
        """Read the tagger from `stored`."""
        tagset, preprocessing, metadata = read_tagger_header(stored)
        words = TagCounts(
            stored.get_strings("words", "word"), _WORDS.read_matrix(stored, tagset.names, 0, _MAX_COUNT)
        )
        pairs = np.array(
            [tagset.read_tag_ids(stored, "trigrams", name) for name in ("first", "second")], np.int64
        ).T
        trigrams = Trigrams(pairs, _TRIGRAMS.read_matrix(stored, tagset.names_with_edge, 0, _MAX_COUNT))
        signatures = None
        if stored.has_column("clues", "clue"):
            signatures = TagCounts(
                stored.get_strings("clues", "clue"),
                _SIGNATURES.read_matrix(stored, tagset.names, 0, _MAX_COUNT),
            )
        return cls(tagset, preprocessing, metadata, words, trigrams, signatures)


def train_hmm(corpus: Corpus) -> HiddenMarkovTagger:
    """Estimate a trigram HMM from the tagged `corpus`."""
    corpus = Corpus.concatenate([corpus])
    tagset = TagSet.from_corpus(corpus)
    boundary_id = len(tagset.names)
    by_word = sum_tag_counts(corpus.words.ids, corpus.tags.ids, None, (len(corpus.words.values), boundary_id))
    # Sentences are separated by two boundary tags. The second starts the next sentence and is not predicted.
    padded = np.insert(corpus.tags.ids, np.repeat(corpus.offsets, 2), boundary_id)
    first, second, third = padded[:-2], padded[1:-1], padded[2:]
    is_predicted = (second != boundary_id) | (third != boundary_id)
    trigrams = Trigrams.from_tags(
        first[is_predicted], second[is_predicted], third[is_predicted], boundary_id + 1
    )
    words = TagCounts(StringTable.from_strings(corpus.words.values), by_word)
    return HiddenMarkovTagger(
        tagset, corpus.preprocessing, {"algorithm": "hmm", **corpus.get_sizes()}, words, trigrams
    )


def _get_signatures(words: WordAttributes) -> list[list[str]]:
    """Return the signatures of `words`, most general first: `Aa `, `Aa g`, `Aa ng`, ..., `= walking`."""
    kinds = words.get_attribute("kind")
    suffixes = [
        [
            f"{kind} {word[-size:]}" if len(word) >= size else ""
            for kind, word in zip(kinds, words.lower, strict=True)
        ]
        for size in range(1, _MAX_SUFFIX_LENGTH + 1)
    ]
    return [[f"{kind} " for kind in kinds], *suffixes, [f"= {word}" for word in words.lower]]


def _count_signatures(words: TagCounts, tag_count: int) -> TagCounts:
    """Count the signatures' tags.

    Suffixes are counted once per rare word, since unknown words are similar.
    """
    counts, rows = words.counts, words.counts.get_entry_rows()
    is_rare = (np.bincount(rows, counts.values) <= _MAX_RARE_COUNT)[rows]
    vocabulary = StringInterner()
    *suffixes, caseless = _get_signatures(WordAttributes(words.keys.tolist()))
    blank = vocabulary.add_strings([""])[0]
    keys = [np.asarray(vocabulary.add_strings(caseless))[rows]]
    tags, values = [counts.columns], [counts.values]
    for level in suffixes:
        ids = np.asarray(vocabulary.add_strings(level))[rows]
        used = is_rare & (ids != blank)
        keys.append(ids[used])
        tags.append(counts.columns[used])
        values.append(np.ones(used.sum(), np.float32))
    shape = len(vocabulary), tag_count
    summed = sum_tag_counts(np.concatenate(keys), np.concatenate(tags), np.concatenate(values), shape)
    return TagCounts(vocabulary.to_table(), summed)


def _estimate_transitions(trigrams: Trigrams, size: int) -> tuple[IntArray, FloatArray]:
    """Return each tag pair's row index, and the rows of P(next tag). An unseen pair backs off to a bigram."""
    pairs, counts = trigrams
    unigram = _normalize_rows(np.bincount(counts.columns, counts.values, size) + 1.0)
    bigrams = sum_tag_counts(pairs[counts.get_entry_rows(), 1], counts.columns, counts.values, (size, size))
    bigram_rows = _interpolate_counts(expand_rows(bigrams, size), unigram)
    totals = np.bincount(counts.get_entry_rows(), counts.values, len(pairs))
    top_pairs = np.argsort(-totals, kind="stable")[: _MAX_TRANSITIONS // size]
    trigram_rows = _interpolate_counts(expand_rows(counts, size, top_pairs), bigram_rows[pairs[top_pairs, 1]])
    contexts = np.tile(np.arange(size, dtype=np.int32), (size, 1))
    contexts[pairs[top_pairs, 0], pairs[top_pairs, 1]] = size + np.arange(len(top_pairs))
    return contexts, np.maximum(np.vstack([bigram_rows, trigram_rows]), 1e-30)


def _interpolate_counts(counts: FloatArray, backoff: FloatArray) -> FloatArray:
    """Interpolate `counts` with the distribution `backoff`, by Witten-Bell smoothing."""
    type_counts = np.maximum(np.count_nonzero(counts, axis=1, keepdims=True), 1).astype(np.float32)
    return _normalize_rows(counts + _CONTEXT_PRIOR * type_counts * backoff)


def _normalize_rows(counts: FloatArray) -> FloatArray:
    return np.asarray(counts / counts.sum(axis=-1, keepdims=True), np.float32)
