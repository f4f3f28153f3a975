"""Samples words from a back-off model without materializing a full distribution.

After a history, a word's score comes from the longest context that lists it, plus the back-off weights of the
longer contexts. The same word in a shorter context is shadowed.
"""

import cython
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.libc.math import INFINITY, exp
from cython.cimports.libc.stdlib import free, malloc, qsort

from nlpcli.errors import ModelError
from nlpcli.lm.kernels.lookup import CORRUPT_TRIE_MESSAGE
from nlpcli.numeric.inline.random_numbers import draw_uniform

# After this many rejected proposals, enumerating the words is the faster exact method.
MAX_PROPOSALS = cython.declare(cython.int, 64)
# The ranking of a context with this many words is cached. Smaller ones are numerous, and cheap to recompute.
MIN_CACHED_SIZE = cython.declare(cython.int, 16)

# `mass` is the cumulative weight up to and including this entry, relative to the first entry's weight.
Entry = cython.struct(score=cython.double, mass=cython.double, word=cython.int)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_ranked_before(entry: cython.pointer[Entry], score: cython.double, word: cython.int) -> cython.bint:
    return entry.score > score or (entry.score == score and entry.word < word)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _compare_entries(left: cython.p_const_void, right: cython.p_const_void) -> cython.int:
    other: cython.pointer[Entry] = cython.cast(cython.pointer[Entry], right)
    return -1 if _is_ranked_before(cython.cast(cython.pointer[Entry], left), other.score, other.word) else 1


@cython.final
@cython.cclass
class _Ranking:
    """Words in descending order of score, with ties broken by id."""

    entries: cython.pointer[Entry]
    size: cython.int
    # Copies of the first score and the last mass, which save two cache misses in each draw.
    best: cython.double
    mass: cython.double

    def __init__(self, capacity: cython.size_t) -> None:
        self.entries = cython.cast(cython.pointer[Entry], malloc((capacity + 1) * cython.sizeof(Entry)))
        if not self.entries:
            raise MemoryError

    def __dealloc__(self) -> None:
        free(self.entries)

    @cython.cfunc
    def add_word(self, word: cython.int, score: cython.double) -> cython.void:
        if score > -INFINITY:
            self.entries[self.size].word = word
            self.entries[self.size].score = score
            self.size += 1

    @cython.cfunc
    def sort_entries(self, temperature: cython.double) -> cython.void:
        index: cython.int
        mass: cython.double = 0
        qsort(self.entries, self.size, cython.sizeof(Entry), _compare_entries)
        for index in range(self.size):
            mass += exp((self.entries[index].score - self.entries[0].score) / temperature)
            self.entries[index].mass = mass
        self.best = self.entries[0].score if self.size else -INFINITY
        self.mass = mass

    @cython.cfunc
    def find_quantile(self, fraction: cython.double) -> cython.pointer[Entry]:
        """Return the entry at which the cumulative mass exceeds `fraction` of the total."""
        target_mass: cython.double = fraction * self.mass
        low: cython.int = 0
        high: cython.int = self.size - 1
        while low < high:
            middle: cython.int = low + (high - low) // 2
            if self.entries[middle].mass > target_mass:
                high = middle
            else:
                low = middle + 1
        return self.entries + low

    @cython.cfunc
    def get_mass_before(self, score: cython.double, word: cython.int) -> cython.double:
        if score == -INFINITY:
            return self.mass
        low: cython.int = 0
        high: cython.int = self.size
        while low < high:
            middle: cython.int = low + (high - low) // 2
            if _is_ranked_before(self.entries + middle, score, word):
                low = middle + 1
            else:
                high = middle
        return self.entries[low - 1].mass if low else 0


@cython.final
@cython.cclass
class BackoffSampler:
    """Samples continuations from `trie`. The words below `end` (unknown and begin) are never drawn.

    `temperature`, `top_k` and `top_p` reshape the distribution. Unless `is_smoothed`, only the words of the
    longest matching context are drawn. `state` is the random state, as three 16-bit integers.
    """

    starts: cython.const[cython.int][::1]
    backoffs: cython.const[cython.float][::1]
    words: cython.const[cython.int][::1]
    logprobs: cython.const[cython.float][::1]
    order: cython.int
    end: cython.int
    temperature: cython.double
    top_k: cython.int
    top_p: cython.double
    is_smoothed: cython.bint
    state: cython.ulonglong
    # The node of the history's last k words, or -1, and the sum of the back-off weights of longer ones.
    contexts: cython.int[16]
    penalties: cython.double[16]
    # Two slots for every MIN_CACHED_SIZE nodes. A cached context uses those of its first child.
    cache: list[object]
    empty: _Ranking
    candidates: _Ranking

    def __init__(
        self,
        trie: object,
        end: cython.int,
        temperature: cython.double,
        top_k: cython.int,
        top_p: cython.double,
        is_smoothed: cython.bint,
        state: list[int],
    ) -> None:
        self.starts, self.backoffs = trie.starts, trie.backoffs
        self.words, self.logprobs = trie.words, trie.logprobs
        self.order = trie.order
        self.end = end
        self.temperature, self.top_k, self.top_p = temperature, top_k, top_p
        self.is_smoothed = is_smoothed
        self.state = state[0] | state[1] << 16 | state[2] << 32
        self.cache = [None] * (2 * (self.words.shape[0] // MIN_CACHED_SIZE + 1))
        self.empty = _Ranking(0)
        self.candidates = _Ranking(self.starts[1])

    def sample_continuation(self, history: list[int], max_count: cython.longlong) -> tuple[list[int], bool]:
        """Return up to `max_count` words that follow `history`, and whether the sequence then ended."""
        words: list[int] = []
        self._set_history(history)
        while True:
            word: cython.int = self._draw_smoothed_word() if self.is_smoothed else self._draw_seen_word()
            if word == self.end or len(words) == max_count:
                return words, word == self.end
            words.append(word)
            PyErr_CheckSignals()
            self._append_word(word)

    def get_top_words(self, history: list[int], max_count: cython.int) -> list[tuple[int, float]]:
        """Return the `max_count` most probable words after `history`, with their log probabilities."""
        self._set_history(history)
        self._merge_candidates(max_count, 0, INFINITY)
        entries: cython.pointer[Entry] = self.candidates.entries
        return [(entries[index].word, entries[index].score) for index in range(self.candidates.size)]

    @cython.cfunc
    def _set_history(self, history: list[int]) -> cython.void:
        length: cython.int
        for length in range(self.order):
            self.contexts[length] = -1 if length else 0
        for word in history:
            self._append_word(word)

    @cython.cfunc
    def _append_word(self, word: cython.int) -> cython.void:
        length: cython.int
        for length in range(self.order - 1, 0, -1):
            self.contexts[length] = self._find_child(self.contexts[length - 1], word)
        penalty: cython.double = 0
        for length in range(self.order - 1, 0, -1):
            node: cython.int = self.contexts[length]
            self.penalties[length] = penalty
            if node >= 0:
                self._validate_node(node)
                penalty += self.backoffs[node]
        self.penalties[0] = penalty

    @cython.cfunc
    def _validate_node(self, node: cython.int) -> cython.void:
        """Called for every context before its children are read. The root is validated on loading."""
        if (
            node >= self.starts.shape[0] - 1
            or not 0 <= self.starts[node] <= self.starts[node + 1] <= self.words.shape[0]
            or not self.backoffs[node] < INFINITY
        ):
            raise ModelError(CORRUPT_TRIE_MESSAGE)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _find_child(self, node: cython.int, word: cython.int) -> cython.int:
        if node <= 0:
            return -1 if node else 1 + word
        low: cython.int = self.starts[node]
        width: cython.int = self.starts[node + 1] - low
        while width > 1:
            half: cython.int = width >> 1
            low += half * (self.words[low + half] <= word)
            width -= half
        return low if width and self.words[low] == word else -1

    @cython.cfunc
    @cython.exceptval(check=False)
    def _is_shadowed(self, word: cython.int, length: cython.int) -> cython.bint:
        length += 1
        while length < self.order and self._find_child(self.contexts[length], word) < 0:
            length += 1
        return length < self.order

    @cython.cfunc
    def _get_backoff_score(self, word: cython.int, length: cython.int) -> cython.double:
        """Return the score of `word` given only the contexts shorter than `length`."""
        shorter: cython.int
        penalty: cython.double = 0
        for shorter in range(length - 1, -1, -1):
            node: cython.int = self._find_child(self.contexts[shorter], word)
            if node >= 0:
                return penalty + self.logprobs[node]
            if self.contexts[shorter] >= 0:
                penalty += self.backoffs[self.contexts[shorter]]
        return -INFINITY

    @cython.cfunc
    def _get_ranking(self, length: cython.int, shadowed: cython.bint) -> _Ranking:
        """Rank the words of the context of `length`, by their back-off scores if `shadowed`."""
        context: cython.int = self.contexts[length]
        if context < 0:
            return self.empty
        first: cython.int = self.starts[context]
        last: cython.int = self.starts[context + 1]
        slot: cython.int = 2 * (first // MIN_CACHED_SIZE) + shadowed
        if last - first >= MIN_CACHED_SIZE and self.cache[slot] is not None:
            return self.cache[slot]
        node: cython.int
        ranking: _Ranking = _Ranking(last - first)
        for node in range(first, last):
            word: cython.int = self.words[node]
            if not (0 <= word < self.starts[1] - 1 and self.logprobs[node] < INFINITY):
                raise ModelError(CORRUPT_TRIE_MESSAGE)
            if word >= self.end:
                ranking.add_word(
                    word, self._get_backoff_score(word, length) if shadowed else self.logprobs[node]
                )
        ranking.sort_entries(self.temperature)
        if last - first >= MIN_CACHED_SIZE:
            self.cache[slot] = ranking
        return ranking

    @cython.cfunc
    def _get_rankings(self, shadowed: cython.bint) -> list[_Ranking]:
        return [self._get_ranking(length, shadowed) for length in range(self.order)]

    @cython.cfunc
    def _get_context_mass(
        self,
        ranking: _Ranking,
        length: cython.int,
        best: cython.double,
        score: cython.double,
        word: cython.int,
    ) -> cython.double:
        """Return the weight, relative to `best`, of a context's entries before (`score`, `word`)."""
        if self.penalties[length] == -INFINITY or not ranking.size:
            return 0
        scale: cython.double = exp((self.penalties[length] + ranking.best - best) / self.temperature)
        return scale * ranking.get_mass_before(score - self.penalties[length], word)

    @cython.cfunc
    def _sum_mass_before(
        self,
        listed: list[_Ranking],
        shadowed: list[_Ranking],
        best: cython.double,
        score: cython.double,
        word: cython.int,
    ) -> cython.double:
        """Return the weight of all the words that rank before (`score`, `word`), each counted once."""
        length: cython.int
        mass: cython.double = self._get_context_mass(listed[0], 0, best, score, word)
        for length in range(1, self.order):
            mass += self._get_context_mass(listed[length], length, best, score, word)
            mass -= self._get_context_mass(shadowed[length], length - 1, best, score, word)
        return mass

    @cython.cfunc
    def _draw_seen_word(self) -> cython.int:
        """Draw from the longest context that lists a word other than the unknown word."""
        length: cython.int = self.order - 1
        ranking: _Ranking = self._get_ranking(length, False)
        while not ranking.size:
            length -= 1
            if length < 0 or self.penalties[length] == -INFINITY:
                return self.end
            ranking = self._get_ranking(length, False)
        kept_fraction: cython.double = 1
        if 0 < self.top_k < ranking.size:
            kept_fraction = ranking.entries[self.top_k - 1].mass / ranking.mass
        if self.top_p < 1:
            kept_fraction = (
                ranking.find_quantile(kept_fraction * self.top_p * (1 - 1e-12)).mass / ranking.mass
            )
        return ranking.find_quantile(kept_fraction * draw_uniform(cython.address(self.state))).word

    @cython.cfunc
    def _draw_smoothed_word(self) -> cython.int:
        """Propose a context and a word, and reject the word if it is shadowed or outside the nucleus."""
        if self.top_k:
            return self._draw_from_top_words(self.top_k)
        weights = cython.declare(cython.double[16])
        length: cython.int
        ranking: _Ranking
        listed: list[_Ranking] = self._get_rankings(False)
        best: cython.double = -INFINITY
        for length in range(self.order):
            ranking = listed[length]
            if ranking.size:
                best = max(best, self.penalties[length] + ranking.best)
        total: cython.double = 0
        for length in range(self.order):
            total += self._get_context_mass(listed[length], length, best, -INFINITY, 0)
            weights[length] = total
        if total == 0:
            return self.end

        nucleus: cython.double = INFINITY
        shadowed: list[_Ranking] = None
        if self.top_p < 1:
            shadowed = self._get_rankings(True)
            visible_mass: cython.double = self._sum_mass_before(listed, shadowed, best, -INFINITY, 0)
            # If nearly all of the weight is shadowed, the subtraction leaves only rounding error.
            if not visible_mass > 1e-6 * total:
                return self._draw_from_top_words(self.starts[1])
            nucleus = self.top_p * visible_mass

        _proposal: cython.int
        for _proposal in range(MAX_PROPOSALS):
            target_mass: cython.double = draw_uniform(cython.address(self.state)) * total
            length = 0
            while length < self.order - 1 and weights[length] <= target_mass:
                length += 1
            ranking = listed[length]
            entry: cython.pointer[Entry] = ranking.find_quantile(draw_uniform(cython.address(self.state)))
            if self._is_shadowed(entry.word, length):
                continue
            score: cython.double = self.penalties[length] + entry.score
            if shadowed is None or self._sum_mass_before(listed, shadowed, best, score, entry.word) < nucleus:
                return entry.word
        self._merge_candidates(self.starts[1], best, nucleus)
        return self._draw_candidate()

    @cython.cfunc
    def _draw_from_top_words(self, max_count: cython.int) -> cython.int:
        self._merge_candidates(max_count, 0, INFINITY)
        if self.candidates.size and self.top_p < 1:
            last: cython.pointer[Entry] = self.candidates.find_quantile(self.top_p * (1 - 1e-12))
            self.candidates.size = last - self.candidates.entries + 1
            self.candidates.mass = last.mass
        return self._draw_candidate()

    @cython.cfunc
    def _draw_candidate(self) -> cython.int:
        """If only the unknown word can follow, the sequence ends."""
        return (
            self.candidates.find_quantile(draw_uniform(cython.address(self.state))).word
            if self.candidates.size
            else self.end
        )

    @cython.cfunc
    def _merge_candidates(
        self, max_count: cython.int, best: cython.double, target_mass: cython.double
    ) -> cython.void:
        """Merge the contexts' rankings, up to `max_count` words or `target_mass` relative to `best`."""
        heads = cython.declare(cython.pointer[Entry][16])
        ends = cython.declare(cython.pointer[Entry][16])
        length: cython.int
        ranking: _Ranking
        listed: list[_Ranking] = self._get_rankings(False)
        for length in range(self.order):
            ranking = listed[length]
            heads[length] = ranking.entries
            ends[length] = ranking.entries + ranking.size
        entries: cython.pointer[Entry] = self.candidates.entries
        size: cython.int = 0
        mass: cython.double = 0
        while size < min(max_count, self.starts[1]) and mass < target_mass:
            entry: cython.pointer[Entry] = entries + size
            entry.score, entry.word = -INFINITY, -1
            best_length: cython.int = -1
            for length in range(self.order):
                if heads[length] < ends[length]:
                    score: cython.double = self.penalties[length] + heads[length].score
                    if not _is_ranked_before(entry, score, heads[length].word):
                        entry.score, entry.word, best_length = score, heads[length].word, length
            if best_length < 0:
                break
            heads[best_length] += 1
            if self._is_shadowed(entry.word, best_length):
                continue
            if size == 0 and target_mass < INFINITY:
                target_mass *= exp((best - entry.score) / self.temperature)
            mass += exp((entry.score - entries[0].score) / self.temperature)
            entry.mass = mass
            size += 1
        self.candidates.size, self.candidates.mass = size, mass
