"""Batched n-gram lookups in a trie (see nlpcli.lm.trie for its layout).

A large model does not fit in the cache, so these loops avoid branches, which lets cache misses overlap.
"""

import cython

from nlpcli.errors import ModelError

CORRUPT_TRIE_MESSAGE = "corrupt model: the n-gram trie has an invalid offset or value; train or copy it again"
BLOCK_SIZE = cython.declare(cython.int, 1024)
# The number of words that are looked up together.
WINDOW_SIZE = 2**20
POSITION_MASK = cython.declare(cython.ulonglong, WINDOW_SIZE - 1)

Search = cython.struct(low=cython.int, width=cython.int, word=cython.int)


@cython.cfunc
@cython.exceptval(check=False)
def _run_binary_searches(
    words: cython.p_const_int, searches: cython.pointer[Search], size: cython.int, results: cython.p_int
) -> cython.void:
    """Run `searches` in lockstep. The unfinished ones are compacted to the front of a queue."""
    queue = cython.declare(cython.int[1024])
    index: cython.int
    pending_count: cython.int = 0
    for index in range(size):
        queue[pending_count] = index
        pending_count += searches[index].width > 1
    search: cython.pointer[Search]
    while pending_count:
        count: cython.int = pending_count
        pending_count = 0
        for index in range(count):
            search = searches + queue[index]
            half: cython.int = search.width >> 1
            search.low += half * (words[search.low + half] <= search.word)
            search.width -= half
            queue[pending_count] = queue[index]
            pending_count += search.width > 1
    for index in range(size):
        search = searches + index
        is_present: cython.int = search.width & (words[search.low] == search.word)
        results[index] = search.low | (is_present - 1)


@cython.cfunc
def _find_child_block(
    starts: cython.const[cython.int][::1],
    words: cython.const[cython.int][::1],
    parents: cython.p_const_int,
    query_words: cython.p_const_int,
    size: cython.int,
    children: cython.p_int,
) -> cython.void:
    """Consecutive equal lookups, which are frequent in sorted input, are searched for once."""
    searches = cython.declare(Search[1024])
    run_starts = cython.declare(cython.int[1025])
    run_ids = cython.declare(cython.int[1024])
    results = cython.declare(cython.int[1024])
    index: cython.int
    count: cython.int = 1
    run_starts[0] = run_ids[0] = 0
    for index in range(1, size):
        run_starts[count] = index
        count += (parents[index] != parents[index - 1]) | (query_words[index] != query_words[index - 1])
        run_ids[index] = count - 1
    count = min(count, size)
    for index in range(count):
        parent: cython.int = parents[run_starts[index]]
        if parent >= starts.shape[0] - 1:
            raise ModelError(CORRUPT_TRIE_MESSAGE)
        low: cython.int = starts[max(parent, 0)]
        high: cython.int = starts[parent + 1]
        if not 0 <= low <= high <= words.shape[0]:
            raise ModelError(CORRUPT_TRIE_MESSAGE)
        searches[index] = Search(
            low=low * (high > low), width=high - low, word=query_words[run_starts[index]]
        )
    _run_binary_searches(cython.address(words[0]), searches, count, results)
    for index in range(size):
        children[index] = results[run_ids[index]]


@cython.ccall
def find_children(
    starts: cython.const[cython.int][::1],
    words: cython.const[cython.int][::1],
    parents: cython.const[cython.int][::1],
    query_words: cython.const[cython.int][::1],
    children: cython.int[::1],
) -> cython.void:
    """Set `children[i]` to the child of `parents[i]` for `query_words[i]` in the trie (`starts`, `words`).

    -1 means no node.
    """
    first: cython.Py_ssize_t
    for first in range(0, query_words.shape[0], 1024):
        size: cython.int = min(BLOCK_SIZE, query_words.shape[0] - first)
        _find_child_block(
            starts,
            words,
            cython.address(parents[first]),
            cython.address(query_words[first]),
            size,
            cython.address(children[first]),
        )


@cython.ccall
def compute_sort_keys(
    text: cython.const[cython.int][::1], word_bits: cython.int, keys: cython.ulonglong[::1]
) -> cython.void:
    """Pack into `keys` each position of `text`, below its next three words of `word_bits` bits each.

    Lookups in key order access the trie sequentially. Truncated words only make them slower.
    """
    position: cython.Py_ssize_t
    for position in range(keys.shape[0]):
        key: cython.ulonglong = text[position]
        key = (key << word_bits | text[position + 1]) << word_bits | text[position + 2]
        keys[position] = key << 64 - 3 * word_bits & ~POSITION_MASK | position


@cython.ccall
def find_ngrams(
    starts: cython.const[cython.int][::1],
    words: cython.const[cython.int][::1],
    text: cython.const[cython.int][::1],
    begin: cython.int,
    sorted_keys: cython.const[cython.ulonglong][::1],
    nodes: cython.int[:, ::1],
) -> cython.void:
    """Set `nodes[position, n - 2]` to the n-gram at each position of `text` that is in (`starts`, `words`).

    `sorted_keys` holds the positions' sort keys. No n-gram extends into `begin`, which must end the text.
    """
    positions = cython.declare(cython.int[1024])
    parents = cython.declare(cython.int[1024])
    query_words = cython.declare(cython.int[1024])
    children = cython.declare(cython.int[1024])
    index: cython.int
    column: cython.int
    first: cython.Py_ssize_t
    for first in range(0, sorted_keys.shape[0], 1024):
        size: cython.int = min(BLOCK_SIZE, sorted_keys.shape[0] - first)
        for index in range(size):
            positions[index] = sorted_keys[first + index] & POSITION_MASK
            parents[index] = text[positions[index]] + 1
        for column in range(nodes.shape[1]):
            for index in range(size):
                query_words[index] = text[positions[index] + column + 1]
            _find_child_block(starts, words, parents, query_words, size, children)
            match_count: cython.int = 0
            for index in range(size):
                positions[match_count] = positions[index]
                parents[match_count] = children[index]
                match_count += (children[index] >= 0) & (query_words[index] != begin)
            size = match_count
            for index in range(size):
                nodes[positions[index], column] = parents[index]


@cython.ccall
def compute_backoff_scores(
    logprobs: cython.const[cython.float][::1],
    backoffs: cython.const[cython.float][::1],
    text: cython.const[cython.int][::1],
    begin: cython.int,
    nodes: cython.const[cython.int][:, ::1],
    matches: cython.int[::1],
    scores: cython.double[::1],
) -> cython.void:
    """Set `matches` to the longest n-gram at each word of `text`, and `scores` to its log probability.

    `nodes` is the output of `find_ngrams`, `logprobs` and `backoffs` are indexed by node, and `begin` starts
    a sequence.
    """
    position: cython.Py_ssize_t
    for position in range(matches.shape[0]):
        history: cython.Py_ssize_t = 0 if text[position] == begin else min(nodes.shape[1], position)
        penalty: cython.double = 0
        while history and nodes[position - history, history - 1] < 0:
            context: cython.int = (
                nodes[position - history, history - 2] if history > 1 else text[position - 1] + 1
            )
            if context >= 0:
                penalty += backoffs[context]
            history -= 1
        matches[position] = nodes[position - history, history - 1] if history else text[position] + 1
        scores[position] = penalty
    for position in range(matches.shape[0]):
        scores[position] += logprobs[matches[position]]
