# nlpcli: simd
# cython: infer_types=True
"""Splits texts into words, and sums the weights of each word's features for every class.

A feature is a script, a character n-gram of a word with a space at each end, or a whole word. The high bits
of its hash select a bucket. An entry of the bucket has 16 more bits of the hash, a class and a signed weight.
"""

import cython
from cython.cimports.cpython.unicode import PyUnicode_DATA, PyUnicode_KIND, PyUnicode_READ
from cython.cimports.libc.math import expf
from cython.cimports.libc.stdlib import calloc, free
from cython.cimports.libc.string import memcpy, memset

from nlpcli.langid import characters
from nlpcli.numeric.inline.hashing import HASH_MULTIPLIER

CODE_POINT_MASK = cython.declare(cython.ulonglong, characters.CODE_POINT_MASK)
UPPER_CASE = cython.declare(cython.ulonglong, characters.UPPER_CASE)
DIGIT = cython.declare(cython.ulonglong, characters.DIGIT)
IGNORED = cython.declare(cython.ulonglong, characters.IGNORED)
MAX_LENGTH_SHIFT = cython.declare(cython.int, characters.MAX_LENGTH_SHIFT)
SCRIPT_SHIFT = cython.declare(cython.int, characters.SCRIPT_SHIFT)
LATIN = cython.declare(cython.ulonglong, characters.get_script_id("LATIN"))
FIRST_CJK = cython.declare(cython.const[cython.uint], 0x2E80)
CACHE_BITS = cython.declare(cython.const[cython.int], 15)
# Of a longer text, WINDOW_COUNT evenly spaced windows are read.
WINDOW_COUNT = cython.declare(cython.const[cython.int], 16)
WINDOW_LENGTH = cython.declare(cython.const[cython.int], 128)
MAX_TAG_LENGTH = cython.declare(cython.const[cython.int], 300)
PROPERTIES = cython.declare(cython.p_ulonglong, cython.cast(cython.p_ulonglong, calloc(0x110000, 8)))
if not PROPERTIES:
    raise MemoryError


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _extend_hash(state: cython.ulonglong, code: cython.ulonglong) -> cython.ulonglong:
    return ((state ^ (state >> 29)) + code) * HASH_MULTIPLIER


@cython.cfunc
@cython.exceptval(0, check=False)
def _cache_properties(char: cython.uint) -> cython.ulonglong:
    PROPERTIES[char] = characters.compute_properties(chr(char))
    return PROPERTIES[char]


def hash_feature(feature: str, seed: cython.ulonglong) -> int:
    """Return the hash of `feature`. `seed` is 0 for an n-gram, 1 for a word, and a script's id with ""."""
    state: cython.ulonglong = _extend_hash(0, seed)
    for index in range(len(feature) - 1, -1, -1):
        state = _extend_hash(state, ord(feature[index]))
    return state


@cython.final
@cython.cclass
class _WordReader:
    """Reads the words of a text, except those in addresses, markup and identifiers."""

    data: cython.p_void
    kind: cython.int
    text_length: cython.Py_ssize_t
    position: cython.Py_ssize_t
    checked_end: cython.Py_ssize_t  # no address starts before this position
    letters: cython.uint[36]  # the word, in lower case, from index 2; before it are 0 and a space
    length: cython.int
    script: cython.ulonglong
    is_capitalized: cython.bint

    @cython.cfunc
    def start_text(self, text: str) -> cython.void:
        self.data, self.kind, self.text_length = PyUnicode_DATA(text), PyUnicode_KIND(text), len(text)
        self.position = self.checked_end = 0
        self.letters[1] = ord(" ")

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def get_char(self, position: cython.Py_ssize_t) -> cython.uint:
        return PyUnicode_READ(self.kind, self.data, position) if 0 <= position < self.text_length else 0

    @cython.cfunc
    @cython.inline
    @cython.exceptval(0, check=False)
    def get_properties(self, position: cython.Py_ssize_t) -> cython.ulonglong:
        char = self.get_char(position)
        return PROPERTIES[char] or _cache_properties(char)

    @cython.cfunc
    @cython.exceptval(check=False)
    def skip_address(self) -> cython.bint:
        """Skip the HTML tag, URL, mail address, file name or @name at `position`, if there is one."""
        end = self.position
        following = self.get_char(end + 1)
        if self.get_char(end) == ord("<") and (following == ord("/") or ord("a") <= following <= ord("z")):
            while end < self.position + MAX_TAG_LENGTH and self.get_char(end) != ord(">"):
                end += 1
            if self.get_char(end) == ord(">"):
                self.position = end + 1
                return True
            end = self.position
        is_address: cython.bint = False
        while True:
            char = self.get_char(end)
            end += 1
            following = self.get_char(end)
            if char == ord("@") or (char == ord(":") and following == ord("/")):
                is_address = True
            elif char == ord(".") and ord("a") <= following <= ord("z"):
                is_address |= self.get_char(end - 2) > ord(".") and end - self.position > 2
            if not (ord(" ") < char < FIRST_CJK and ord(" ") < following < FIRST_CJK) or following == ord(
                "<"
            ):
                break
        self.checked_end = end
        if is_address:
            self.position = end
        return is_address

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def read_word(self) -> cython.int:
        """Read the next word into `letters`, and return its length: 0 at the end of the text."""
        while self.position < self.text_length:
            is_unchecked: cython.bint = self.position >= self.checked_end
            if is_unchecked and self.get_char(self.position) > ord(" ") and self.skip_address():
                continue
            first = properties = self.get_properties(self.position)
            self.script = first >> SCRIPT_SHIFT
            if not self.script:
                self.position += 1
                continue
            max_length: cython.int = (first >> MAX_LENGTH_SHIFT) & 127
            start = position = self.position
            length: cython.int = 0
            while length < max_length and (properties >> SCRIPT_SHIFT == self.script or properties & IGNORED):
                self.letters[2 + length] = properties & CODE_POINT_MASK
                length += not properties & IGNORED
                position += 1
                properties = self.get_properties(position)
            self.position = position
            if self.script == LATIN and (properties | self.get_properties(start - 1)) & DIGIT:
                continue
            self.letters[2 + length] = ord(" ")
            self.length, self.is_capitalized = length, first & UPPER_CASE != 0
            return length
        return 0


def split_words(text: str) -> list:
    """Return the words of `text` that are scored, in lower case."""
    reader: _WordReader = _WordReader()
    reader.start_text(text)
    words = []
    while reader.read_word():
        words.append("".join([chr(reader.letters[2 + index]) for index in range(reader.length)]))
    return words


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _pack_trigram(last: cython.p_uint) -> cython.ulonglong:
    key: cython.ulonglong = last[-2]
    return (key << 21 | last[-1]) << 21 | last[0]


@cython.final
@cython.cclass
class Scorer:
    """Computes class probabilities from the `entries` in the buckets that `offsets` delimit.

    There are at most 256 classes, and the last is the unknown language. `settings` is a `ScoringSettings`.
    """

    entries: cython.const[cython.uint][::1]
    offsets: cython.const[cython.longlong][::1]
    class_count: cython.int
    width: cython.int
    temperature: cython.float
    max_penalty: cython.int
    max_name_penalty: cython.int
    unknown_bonus: cython.int
    known_script: cython.ulonglong  # the last script that was found to have weights
    # Two direct-mapped caches. A trigram's row has the summed weights of its suffixes and its script.
    trigram_keys: cython.p_ulonglong
    trigram_rows: cython.p_short
    # A word's row has how far each class is behind the best language, plus 128 for the unknown language.
    word_keys: cython.p_ulonglong
    word_rows: cython.p_uchar
    preloaded: cython.ulonglong  # keeps the compiler from removing the loads that only warm the CPU cache
    reader: _WordReader

    def __init__(self, entries: object, offsets: object, class_count: int, settings: object) -> None:
        self.entries, self.offsets, self.class_count = entries, offsets, class_count
        self.max_penalty, self.max_name_penalty = settings.max_penalty, settings.max_name_penalty
        self.unknown_bonus, self.temperature = settings.unknown_bonus, settings.temperature
        self.width = (class_count + 31) // 32 * 32
        self.reader = _WordReader()
        self.trigram_keys = cython.cast(cython.p_ulonglong, calloc(1 << CACHE_BITS, 8))
        self.trigram_rows = cython.cast(cython.p_short, calloc(self.width << CACHE_BITS, 2))
        self.word_keys = cython.cast(cython.p_ulonglong, calloc(1 << CACHE_BITS, 8))
        self.word_rows = cython.cast(cython.p_uchar, calloc(self.width << CACHE_BITS, 1))
        if not (self.trigram_keys and self.trigram_rows and self.word_keys and self.word_rows):
            raise MemoryError

    def __dealloc__(self) -> None:
        free(self.trigram_keys)
        free(self.trigram_rows)
        free(self.word_keys)
        free(self.word_rows)

    @cython.cfunc
    @cython.exceptval(check=False)
    def add_features(
        self, keys: cython.p_ulonglong, count: cython.int, scores: cython.p_short
    ) -> cython.void:
        """Add the weights of `count` `keys` to `scores`. Separate loops let cache misses overlap."""
        starts = cython.declare(cython.longlong[36])
        ends = cython.declare(cython.longlong[36])
        index: cython.int
        position: cython.longlong
        for index in range(count):
            bucket: cython.Py_ssize_t = ((keys[index] >> 32) * (self.offsets.shape[0] - 1)) >> 32
            starts[index], ends[index] = self.offsets[bucket], self.offsets[bucket + 1]
        entries: cython.p_const_uint = cython.address(self.entries[0])
        for index in range(count):
            self.preloaded += entries[max(ends[index] - 1, 0)]
        for index in range(count):
            tag: cython.uint = (keys[index] >> 16) & 0xFFFF
            for position in range(starts[index], ends[index]):
                entry: cython.uint = entries[position]
                scores[(entry >> 8) & 255] += cython.cast(cython.schar, entry & 255) * (entry >> 16 == tag)

    @cython.cfunc
    @cython.exceptval(check=False)
    def compute_trigram_row(self, last: cython.p_uint, row: cython.p_short) -> cython.void:
        """Set `row` to the weights of the n-grams of up to 3 characters that end at `last`."""
        scores = cython.declare(cython.short[256])
        keys = cython.declare(cython.ulonglong[4])
        memset(scores, 0, 2 * self.width)
        keys[0] = _extend_hash(0, last[0])
        self.add_features(keys, 1, scores)
        if not scores[self.class_count - 1] and last[0] < FIRST_CJK:  # No language has this letter.
            scores[self.class_count - 1] = self.max_penalty
        keys[1] = _extend_hash(keys[0], last[-1])
        keys[2] = _extend_hash(keys[1], last[-2])
        keys[0] = _extend_hash(0, self.reader.script)
        self.add_features(keys, 3 if last[-2] else 2, scores)
        memcpy(row, scores, 2 * self.width)

    @cython.cfunc
    @cython.exceptval(check=False)
    def compute_word_row(self, word_key: cython.ulonglong, row: cython.p_uchar) -> cython.void:
        """Set `row` to the cached form of the scores of the current word, whose hash is `word_key`."""
        scores = cython.declare(cython.short[256])
        keys = cython.declare(cython.ulonglong[36])
        slots = cython.declare(cython.Py_ssize_t[36])
        letters: cython.p_uint = self.reader.letters
        length, width = self.reader.length, self.width & ~31
        index: cython.int
        column: cython.int
        memset(scores, 0, 2 * width)
        for index in range(length + 1):
            slot = slots[index] = (_pack_trigram(letters + 2 + index) * HASH_MULTIPLIER) >> (64 - CACHE_BITS)
            weights = self.trigram_rows + slot * width
            self.preloaded += self.trigram_keys[slot] + weights[0] + weights[width // 2] + weights[width - 1]
        for index in range(length - 1):
            key = _extend_hash(_extend_hash(0, letters[index + 4]), letters[index + 3])
            keys[index] = _extend_hash(_extend_hash(key, letters[index + 2]), letters[index + 1])
        keys[length - 1] = word_key
        self.add_features(keys, length, scores)
        for index in range(length + 1):
            key = _pack_trigram(letters + 2 + index)
            weights = self.trigram_rows + slots[index] * width
            if self.trigram_keys[slots[index]] != key:
                self.trigram_keys[slots[index]] = key
                self.compute_trigram_row(letters + 2 + index, weights)
            for column in range(width):
                scores[column] += weights[column]
        unknown = self.class_count - 1
        unknown_score: cython.int = scores[unknown]
        scores[unknown] = 0
        best: cython.short = 0
        for column in range(width):
            best = max(best, scores[column])
        for column in range(width):
            row[column] = min(best - scores[column], 255)
        row[unknown] = max(0, min(128 + best - unknown_score, 255))

    @cython.cfunc
    @cython.exceptval(check=False)
    def is_known_script(self) -> cython.bint:
        """Return whether any language has the script of the current word."""
        scores = cython.declare(cython.short[256])
        if self.reader.script != self.known_script:
            key: cython.ulonglong = _extend_hash(0, self.reader.script)
            scores[self.class_count - 1] = 0
            self.add_features(cython.address(key), 1, scores)
            if not scores[self.class_count - 1]:
                return False
            self.known_script = self.reader.script
        return True

    @cython.cfunc
    @cython.exceptval(check=False)
    def add_word(self, totals: cython.p_int, is_name: cython.bint) -> cython.bint:
        """Add the word's scores to `totals`, less if `is_name`. Return whether its script is known."""
        letters: cython.p_uint = self.reader.letters
        length, width, unknown = self.reader.length, self.width & ~31, self.class_count - 1
        index: cython.int
        if not self.is_known_script():
            totals[unknown] += 2 * self.max_penalty
            return False
        key: cython.ulonglong = _extend_hash(0, 1)
        for index in range(length):
            key = _extend_hash(key, letters[length + 1 - index])
        slot: cython.Py_ssize_t = key >> (64 - CACHE_BITS)
        row = self.word_rows + slot * width
        if self.word_keys[slot] != key:
            self.word_keys[slot] = key
            self.compute_word_row(key, row)
        # Any text may have a foreign word, most often a name in the Latin script, so its effect is bounded.
        limit: cython.uchar = self.max_name_penalty if is_name else self.max_penalty
        if self.reader.script != LATIN:
            limit *= 2
        bonus: cython.int = self.unknown_bonus * length if letters[2] < FIRST_CJK and not is_name else 0
        unknown_total = totals[unknown] + max(min(128 - row[unknown] + bonus, limit), -limit)
        for index in range(width):
            totals[index] -= min(row[index], limit)
        totals[unknown] = unknown_total
        return True

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def score_text(self, text: str, totals: cython.p_int) -> cython.int:
        """Add the class scores of `text` to `totals`, and return the number of words that are evidence."""
        reader = self.reader
        reader.start_text(text)
        stride: cython.Py_ssize_t = reader.text_length // WINDOW_COUNT
        window_end: cython.Py_ssize_t = 0
        window_length: cython.int = 0
        word_count: cython.int = 0
        while reader.read_word():
            if self.add_word(totals, reader.is_capitalized and word_count > 0):
                word_count += reader.length > 1 or reader.letters[2] >= FIRST_CJK
            window_length += reader.length + 1
            if window_length >= WINDOW_LENGTH and stride > WINDOW_LENGTH:
                window_end, window_length = window_end + stride, 0
                if reader.position < window_end:
                    reader.position = window_end
                    while ord(" ") < reader.get_char(reader.position) < 128:
                        reader.position += 1
        return word_count

    def compute_probabilities(
        self,
        texts: list,
        priors: cython.const[cython.int][::1],
        columns: cython.const[cython.int][::1],
        probabilities: cython.float[:, ::1],
    ) -> None:
        """Add each class's probability for `texts` to its column of `probabilities`.

        `priors` are the classes' initial scores. A class whose item of `columns` is -1 is excluded. The row
        of a text without words is not changed.
        """
        totals = cython.declare(cython.int[256])
        weights = cython.declare(cython.float[256])
        scale: cython.float = 1 / self.temperature
        row: cython.Py_ssize_t
        index: cython.int
        for row in range(len(texts)):
            memset(totals, 0, 4 * self.width)
            for index in range(self.class_count):
                totals[index] = priors[index]
            if not self.score_text(texts[row], totals):
                continue
            best: cython.int = totals[self.class_count - 1]
            for index in range(self.class_count):
                if columns[index] >= 0:
                    best = max(best, totals[index])
            total: cython.float = 0
            for index in range(self.class_count):
                exponent: cython.float = (totals[index] - best) * scale
                weights[index] = expf(exponent) if exponent > -14 and columns[index] >= 0 else 0
                total += weights[index]
            for index in range(self.class_count):
                if weights[index]:
                    probabilities[row, columns[index]] += weights[index] / total
