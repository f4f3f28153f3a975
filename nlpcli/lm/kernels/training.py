"""The passes of training: counting n-grams one order at a time, and interpolating their probabilities.

N-grams are nodes, with the ids of the trie. An n-gram's suffix lacks its first word, and its context its last
word.
"""

import cython
from cython.cimports.libc.stdlib import qsort


@cython.ccall
def accumulate_counts(
    values: cython.const[cython.int][::1], offset: cython.int, counts: cython.int[::1]
) -> cython.void:
    """Add np.bincount(`values` - `offset`) to `counts`, without making 64-bit copies."""
    index: cython.Py_ssize_t
    for index in range(values.shape[0]):
        counts[values[index] - offset] += 1


@cython.ccall
def sort_by_word(
    text: cython.const[cython.int][::1], cursors: cython.int[::1], occurrences: cython.int[:, ::1]
) -> cython.void:
    """Fill `occurrences` with (position, unigram) rows for `text`, at each word's `cursors`."""
    position: cython.int
    for position in range(text.shape[0]):
        word: cython.int = text[position]
        slot: cython.int = cursors[word]
        cursors[word] = slot + 1
        occurrences[slot, 0] = position
        occurrences[slot, 1] = 1 + word


@cython.ccall
def extend_left(
    text: cython.const[cython.int][::1],
    begin: cython.int,
    occurrences: cython.const[cython.int][:, ::1],
    cursors: cython.int[::1],
    extended: cython.int[:, ::1],
) -> cython.void:
    """Extend `occurrences` by the preceding word in `text`, into (position, suffix) rows of `extended`.

    The occurrences are (position, n-gram) rows, sorted by n-gram. Distributing them into a bucket for each
    preceding word, at `cursors`, keeps them sorted. Those that start with `begin` are dropped.
    """
    previous_words = cython.declare(cython.int[1024])
    index: cython.Py_ssize_t
    first: cython.Py_ssize_t = 0
    while first < occurrences.shape[0]:
        size: cython.Py_ssize_t = min(1024, occurrences.shape[0] - first)
        # A separate loop, so that the cache misses overlap.
        for index in range(size):
            position: cython.int = occurrences[first + index, 0]
            previous_words[index] = text[max(position - 1, 0)] | -(text[position] == begin)
        for index in range(size):
            if previous_words[index] >= 0:
                slot: cython.int = cursors[previous_words[index]]
                cursors[previous_words[index]] = slot + 1
                extended[slot, 0] = occurrences[first + index, 0] - 1
                extended[slot, 1] = occurrences[first + index, 1]
        first += size


@cython.ccall
def group_occurrences(
    extended: cython.const[cython.int][:, ::1],
    bucket_starts: cython.const[cython.int][::1],
    bucket_ends: cython.const[cython.int][::1],
    occurrences: cython.int[:, ::1],
    suffixes: cython.int[::1],
    counts: cython.int[::1],
    first: cython.int,
    word_starts: cython.int[::1],
) -> cython.Py_ssize_t:
    """Give each run of equal suffixes in `extended` an n-gram id, from `first` on, and fill `occurrences`.

    `bucket_starts` and `bucket_ends` delimit each first word's rows. `suffixes` and `counts` are filled for
    the new n-grams, and `word_starts` gets their offsets by first word. Returns the number of occurrences.
    """
    word: cython.Py_ssize_t
    slot: cython.Py_ssize_t
    occurrence_count: cython.Py_ssize_t = 0
    ngram: cython.int = first - 1
    count: cython.int = 0
    for word in range(bucket_ends.shape[0]):
        word_starts[word] = ngram + 1
        previous: cython.int = -1
        for slot in range(bucket_starts[word], bucket_ends[word]):
            suffix: cython.int = extended[slot, 1]
            is_new: cython.int = suffix != previous
            previous = suffix
            ngram += is_new
            count = count * (1 - is_new) + 1
            suffixes[ngram] = suffix
            counts[ngram] = count
            occurrences[occurrence_count, 0] = extended[slot, 0]
            occurrences[occurrence_count, 1] = ngram
            occurrence_count += 1
    word_starts[bucket_ends.shape[0]] = ngram + 1
    return occurrence_count


@cython.ccall
def link_ngrams(
    context_word_starts: cython.const[cython.int][::1],
    word_starts: cython.const[cython.int][::1],
    suffixes: cython.const[cython.int][::1],
    starts: cython.int[::1],
    words: cython.int[::1],
) -> cython.void:
    """Fill in the last `words` of the new n-grams, and the `starts` of their contexts' children.

    A context's children share its first word, and their `suffixes` are children of its suffix. Both orders
    are sorted, with offsets by first word in `context_word_starts` and `word_starts`, so one merge finds them
    all.
    """
    word: cython.Py_ssize_t
    context: cython.int
    ngram: cython.int
    vocabulary_size: cython.Py_ssize_t = word_starts.shape[0] - 1
    for ngram in range(word_starts[0], word_starts[vocabulary_size]):
        words[ngram] = words[suffixes[ngram]]
    # Temporarily store the end of the children of each context's suffix. The loop runs backward because it
    # reads the first element.
    for context in range(word_starts[0] - 1, context_word_starts[0] - 1, -1):
        starts[context] = starts[suffixes[context] + 1]
    for word in range(vocabulary_size):
        ngram = word_starts[word]
        for context in range(context_word_starts[word], context_word_starts[word + 1]):
            end: cython.int = starts[context]
            starts[context] = ngram
            while ngram < word_starts[word + 1] and suffixes[ngram] < end:
                ngram += 1
    starts[word_starts[0]] = word_starts[vocabulary_size]


@cython.ccall
def sum_equal_keys(
    keys: cython.const[cython.longlong][::1],
    counts: cython.const[cython.int][::1],
    order: cython.const[cython.longlong][::1],
    unique_keys: cython.longlong[::1],
    sums: cython.int[::1],
    output_indices: cython.int[::1],
) -> cython.Py_ssize_t:
    """Sum the `counts` of equal non-negative `keys`, which `order` sorts, into `unique_keys` and `sums`.

    `output_indices` gets each key's index in the result. Returns the number of unique keys, or -1 if a sum
    overflows int32.
    """
    index: cython.Py_ssize_t
    last: cython.Py_ssize_t = -1
    previous: cython.longlong = -1
    total: cython.longlong = 0
    bits: cython.longlong = 0
    for index in range(order.shape[0]):
        key: cython.longlong = keys[order[index]]
        is_new: cython.int = key != previous
        previous = key
        last += is_new
        total = total * (1 - is_new) + counts[order[index]]
        bits |= total
        unique_keys[last] = key
        sums[last] = total
        output_indices[order[index]] = last
    return -1 if bits >> 31 else last + 1


@cython.ccall
def interpolate_probabilities(
    starts: cython.const[cython.int][::1],
    counts: cython.const[cython.float][::1],
    discounts: cython.const[cython.float][::1],
    strength: cython.double,
    probabilities: cython.float[::1],
    backoffs: cython.float[::1],
) -> cython.void:
    """Interpolate the n-grams of the contexts that `starts` delimits with the next lower order.

    `probabilities` holds those of the suffixes on entry. `counts` and `discounts` are per n-gram, `strength`
    is the Pitman-Yor concentration, and `backoffs` gets each context's weight.
    """
    context: cython.Py_ssize_t
    ngram: cython.Py_ssize_t
    first: cython.Py_ssize_t = starts[0]
    for context in range(backoffs.shape[0]):
        total: cython.double = strength
        backoff_mass: cython.double = strength
        for ngram in range(starts[context] - first, starts[context + 1] - first):
            total += counts[ngram]
            backoff_mass += discounts[ngram]
        if total == 0:
            total = backoff_mass = 1
        backoffs[context] = backoff_mass / total
        for ngram in range(starts[context] - first, starts[context + 1] - first):
            discounted_count: cython.double = counts[ngram] - discounts[ngram]
            probabilities[ngram] = (discounted_count + backoff_mass * probabilities[ngram]) / total


@cython.ccall
def group_by_context(
    rows: cython.const[cython.int][:, ::1], cursors: cython.int[::1], siblings: cython.int[:, ::1]
) -> cython.void:
    """Copy each of `rows` to `siblings` without its context column, at that context's `cursors`."""
    row: cython.Py_ssize_t
    column: cython.int
    for row in range(rows.shape[0]):
        slot: cython.int = cursors[rows[row, 0]]
        cursors[rows[row, 0]] = slot + 1
        for column in range(3):
            siblings[slot, column] = rows[row, 1 + column]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _compare_words(left: cython.p_const_void, right: cython.p_const_void) -> cython.int:
    return cython.cast(cython.p_const_int, left)[0] - cython.cast(cython.p_const_int, right)[0]


@cython.ccall
def sort_siblings(starts: cython.const[cython.int][::1], siblings: cython.int[:, ::1]) -> cython.Py_ssize_t:
    """Sort by word the `siblings` of each context in `starts`. Returns a duplicate row or -1."""
    context: cython.Py_ssize_t
    row: cython.Py_ssize_t
    for context in range(starts.shape[0] - 1):
        first: cython.Py_ssize_t = starts[context]
        last: cython.Py_ssize_t = starts[context + 1]
        for row in range(first + 1, last):
            if siblings[row, 0] <= siblings[row - 1, 0]:
                break
        else:
            continue
        qsort(cython.address(siblings[first, 0]), last - first, 12, _compare_words)
        for row in range(first + 1, last):
            if siblings[row, 0] == siblings[row - 1, 0]:
                return row
    return -1
