"""Builds a trie from n-grams in any order, as ARPA files and JSONL models list them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nlpcli.errors import ModelError, truncate_text
from nlpcli.lm.escaping import unescape_word
from nlpcli.lm.kernels import training
from nlpcli.lm.kernels.lookup import WINDOW_SIZE
from nlpcli.lm.trie import FIRST_WORD, Trie, compute_starts
from nlpcli.numeric.strings import StringTable
from nlpcli.numeric.types import Float32Array, Int32Array


class NgramRows(NamedTuple):
    """N-grams of one order: a row of word ids, and two natural logarithms, for each."""

    ngrams: Int32Array
    logprobs: Float32Array
    backoffs: Float32Array

    @classmethod
    def concatenate(cls, blocks: Iterable[NgramRows]) -> NgramRows:
        """Return the rows of all `blocks`."""
        return cls(*map(np.concatenate, zip(*blocks, strict=True)))

    @classmethod
    def from_ngrams(cls, ngrams: Int32Array, logprob: float) -> NgramRows:
        """Return rows for `ngrams` with one `logprob` and no back-off weight."""
        return cls(ngrams, np.full(len(ngrams), logprob, np.float32), np.zeros(len(ngrams), np.float32))

    def select_rows(self, mask: np.ndarray) -> NgramRows:
        """Return the rows where `mask` is true."""
        return NgramRows(*(column[mask] for column in self))


class TrieBuilder:
    """Builds a trie one order at a time, from `unigrams` up. A word without a unigram has probability 0.

    `surface_forms` has the escaped word for each id, markers first. Errors name the file `name`.
    """

    def __init__(self, unigrams: NgramRows, surface_forms: Sequence[str], name: str) -> None:
        self._surface_forms = surface_forms
        self._name = name
        zero = np.zeros(1, np.float32)
        self.trie = Trie(0, np.ones(1, np.int32), zero, np.zeros(1, np.int32), zero)
        # The back-off weights of the longest n-grams, for when they become contexts.
        self._weights = zero
        unlisted = np.setdiff1d(np.arange(len(surface_forms), dtype=np.int32), unigrams.ngrams)
        self.add_order([unigrams, NgramRows.from_ngrams(unlisted[:, None], -np.inf)])

    def build_vocabulary(self) -> StringTable:
        """Return the unescaped words, without the markers."""
        return StringTable.from_strings(
            map(unescape_word, self._surface_forms[FIRST_WORD:])
        ).build_hash_table()

    def add_order(self, blocks: Iterable[NgramRows]) -> None:
        """Add the next order from `blocks`. Only each row's context node is kept, not its words."""
        lower = self.trie
        attached, orphans = [np.zeros((0, 4), np.int32)], []
        for rows in _sort_blocks(blocks, len(self._surface_forms)):
            contexts = _find_nodes(lower, rows.ngrams[:, :-1]) - lower.bounds[-2]
            if contexts.min(initial=0) < 0:
                orphans.append(rows.select_rows(contexts < 0))
                rows, contexts = rows.select_rows(contexts >= 0), contexts[contexts >= 0]
            if (restored := np.isnan(rows.logprobs)).any():
                shorter = _score_last_words(lower, rows.ngrams[restored, 1:])
                rows.logprobs[restored] = self._weights[contexts[restored]] + shorter
            value_bits = rows.logprobs.view(np.int32), rows.backoffs.view(np.int32)
            attached.append(np.column_stack([contexts, rows.ngrams[:, -1], *value_bits]))
        if orphans:
            self._restore_contexts(NgramRows.concatenate(orphans), np.concatenate(attached))
        else:
            self._append_level(attached)

    def _append_level(self, attached: list[Int32Array]) -> None:
        """Consume `attached`, whose rows are a context, a word, and the bits of the two logarithms."""
        lower, sizes = self.trie, np.zeros(len(self._weights), np.int32)
        for rows in attached:
            training.accumulate_counts(np.ascontiguousarray(rows[:, 0]), 0, sizes)
        starts = compute_starts(sizes)
        cursors, siblings = starts.copy(), np.empty((starts[-1], 3), np.int32)
        while attached:
            training.group_by_context(attached.pop(0), cursors, siblings)
        repeated = training.sort_siblings(starts, siblings)
        self.trie = Trie(
            lower.order + 1,
            np.concatenate([lower.starts[:-1], len(lower.words) + starts]),
            np.concatenate([lower.backoffs[:-1], self._weights, lower.backoffs[-1:]]),
            np.concatenate([lower.words, siblings[:, 0]]),
            np.concatenate([lower.logprobs, siblings[:, 1].view(np.float32)]),
        )
        self._weights = siblings[:, 2].view(np.float32).copy()
        if repeated >= 0:
            node = len(lower.words) + repeated
            ngram = " ".join(
                self._surface_forms[word] for word in self.trie.get_ngrams(lower.order + 1, node, node + 1)[0]
            )
            raise ModelError(f'{self._name}: the n-gram "{truncate_text(ngram)}" is listed twice; remove one')

    def _restore_contexts(self, orphans: NgramRows, attached: Int32Array) -> None:
        """Add the missing contexts of `orphans`, which pruning can drop, and rebuild that order."""
        trie, (inner, first, last) = self.trie, self.trie.bounds[-3:]
        contexts = trie.get_ngrams(trie.order, first, last) if first < last else orphans.ngrams[:0, :-1]
        listed = NgramRows(contexts, trie.logprobs[first:], self._weights)
        self._weights = trie.backoffs[inner:first]
        backoffs = np.concatenate([trie.backoffs[:inner], trie.backoffs[-1:]])
        self.trie = Trie(
            trie.order - 1, trie.starts[: inner + 1], backoffs, trie.words[:first], trie.logprobs[:first]
        )
        self.add_order([listed, NgramRows.from_ngrams(np.unique(orphans.ngrams[:, :-1], axis=0), np.nan)])
        ngrams = np.column_stack([contexts[attached[:, 0]], attached[:, 1]])
        self.add_order([NgramRows(ngrams, *attached[:, 2:].T.copy().view(np.float32)), orphans])


def _sort_blocks(blocks: Iterable[NgramRows], vocabulary_size: int) -> Iterator[NgramRows]:
    """Yield large blocks sorted by their first words, so that lookups access the trie sequentially."""
    bits = vocabulary_size.bit_length()
    remaining = iter(blocks)
    for first in remaining:
        gathered, size = [first], len(first.ngrams)
        while size < WINDOW_SIZE // 2 and (more := next(remaining, None)):
            gathered.append(more)
            size += len(more.ngrams)
        rows, index_bits = NgramRows.concatenate(gathered), size.bit_length()
        keys = np.zeros(size, np.int64)
        for column in rows.ngrams.T[:-1][: (63 - index_bits) // bits]:
            keys <<= bits
            keys |= column
        keys = keys << index_bits | np.arange(size)
        keys.sort()
        keys &= 2**index_bits - 1
        yield NgramRows(rows.ngrams.take(keys, axis=0), rows.logprobs.take(keys), rows.backoffs.take(keys))


def _find_nodes(trie: Trie, ngrams: Int32Array) -> Int32Array:
    nodes = ngrams[:, 0] + 1 if ngrams.shape[1] else np.zeros(len(ngrams), np.int32)
    for column in ngrams.T[1:]:
        nodes = trie.find_children(nodes, np.ascontiguousarray(column))
    return nodes


def _score_last_words(trie: Trie, ngrams: Int32Array) -> Float32Array:
    """Return the log probability of the last word of each row of `ngrams`, given the others."""
    scores, _ = trie.score_tokens(ngrams.ravel())
    return scores.reshape(ngrams.shape)[:, -1].astype(np.float32)
