"""Maps texts to a one-byte class code for each character, and runs the scans that need only those codes."""

from array import array

import cython
from cython.cimports.cpython import array as arrays
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.cpython.unicode import PyUnicode_DATA, PyUnicode_KIND, PyUnicode_READ
from cython.cimports.libc.stdlib import calloc, free
from cython.cimports.libc.string import memchr, memset

# The zero padding around each text, so that a scanner can look a few characters ahead or behind unchecked.
MARGIN = cython.declare(cython.Py_ssize_t, 4)
MAX_TEXT_LENGTH = 2**31 - 1


@cython.final
@cython.cclass
class ClassifiedTexts:
    """The class codes of a batch of texts. Text i begins at `starts[i]` and ends at the next 0."""

    codes = cython.declare(bytes, visibility="readonly")
    starts = cython.declare(object, visibility="readonly")
    length = cython.declare(cython.Py_ssize_t, visibility="readonly")

    def allocate_spans(self) -> tuple:
        """Return bounds and offsets with capacity for a span per character. Unused pages cost nothing."""
        bounds = arrays.clone(array("i"), 2 * self.length, False)
        return bounds, arrays.clone(array("q"), len(self.starts) + 1, True)

    def split_on_whitespace(self) -> tuple:
        """Return the bounds and offsets of the runs of non-whitespace characters."""
        bounds_array, offsets_array = self.allocate_spans()
        bounds: cython.int[::1] = bounds_array
        offsets: cython.longlong[::1] = offsets_array
        starts: cython.longlong[::1] = self.starts
        codes: cython.p_const_uchar = self.codes
        size: cython.Py_ssize_t = 0
        index: cython.Py_ssize_t
        for index in range(starts.shape[0]):
            text = codes + starts[index]
            position: cython.int = 0
            # Branchless: every position is written, and is kept only at a transition.
            while text[position]:
                bounds[size] = position
                size += (text[position] > ord(" ")) ^ (text[position - 1] > ord(" "))
                position += 1
            if size & 1:
                bounds[size] = position
                size += 1
            offsets[index + 1] = size // 2
        return bounds_array, offsets_array

    def flag_texts_containing(self, target_codes: bytes) -> bytes:
        """Return for each text 1 if it has any of `target_codes`, else 0."""
        table = cython.declare(cython.uchar[256])
        memset(table, 0, 256)
        code: cython.uchar
        for code in target_codes:
            table[code] = 1
        starts: cython.longlong[::1] = self.starts
        codes: cython.p_const_uchar = self.codes
        flags = bytearray(starts.shape[0])
        index: cython.Py_ssize_t
        for index in range(starts.shape[0]):
            cursor = codes + starts[index]
            while cursor[0] and not table[cursor[0]]:
                cursor += 1
            flags[index] = table[cursor[0]]
        return bytes(flags)


@cython.final
@cython.cclass
class CharacterClassifier:
    """Gives each character a code from 1 to 255, and caches the results of `classify`."""

    table: cython.p_uchar
    classify: object

    def __init__(self, classify: object) -> None:
        self.classify = classify

    def __cinit__(self) -> None:
        self.table = cython.cast(cython.p_uchar, calloc(0x110000, 1))
        if not self.table:
            raise MemoryError

    def __dealloc__(self) -> None:
        free(self.table)

    def classify_texts(self, texts: list) -> ClassifiedTexts:
        """Return the class codes of `texts`."""
        result: ClassifiedTexts = ClassifiedTexts()
        text: str
        for text in texts:
            if len(text) > MAX_TEXT_LENGTH:
                raise OverflowError(
                    f"a text has {len(text):,} characters, the maximum is {MAX_TEXT_LENGTH:,}"
                )
            result.length += len(text)
        result.codes = PyBytes_FromStringAndSize(cython.NULL, result.length + MARGIN * (len(texts) + 1))
        result.starts = arrays.clone(array("q"), len(texts), False)
        codes = cython.cast(cython.p_uchar, PyBytes_AS_STRING(result.codes))
        starts: cython.longlong[::1] = result.starts
        size: cython.Py_ssize_t = 0
        index: cython.Py_ssize_t
        for index, text in enumerate(texts):
            memset(codes + size, 0, MARGIN)
            starts[index] = size + MARGIN
            self._write_codes(text, codes + size + MARGIN)
            size += MARGIN + len(text)
        memset(codes + size, 0, MARGIN)
        return result

    @cython.cfunc
    def _write_codes(self, text: str, codes: cython.p_uchar) -> cython.int:
        kind: cython.int = PyUnicode_KIND(text)
        data: cython.p_void = PyUnicode_DATA(text)
        table = self.table
        index: cython.Py_ssize_t
        length: cython.Py_ssize_t = len(text)
        if kind == 1:
            # Usually every character is cached, and a loop without a call is much faster.
            characters = cython.cast(cython.p_uchar, data)
            for index in range(length):
                codes[index] = table[characters[index]]
            if not memchr(codes, 0, length):
                return 0
        for index in range(length):
            char: cython.uint = PyUnicode_READ(kind, data, index)
            code: cython.uchar = table[char]
            if not code:
                code = table[char] = self.classify(chr(char))
            codes[index] = code
        return 0
