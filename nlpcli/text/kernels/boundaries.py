# cython: infer_types=True
"""The word and grapheme rules of UAX #29, over the character classes of nlpcli.text.uax29."""

import cython

Cursor = cython.typedef(cython.p_const_uchar)
# A bit set of class codes.
CodeSet = cython.typedef(cython.ulonglong)

_VALUES = """Other Space CR LF Newline Extend ZWJ Regional_Indicator Pictograph Pictographic_Letter Katakana
    Hebrew_Letter ALetter Numeric Single_Quote Double_Quote MidNumLet MidLetter MidNum ExtendNumLet WSegSpace
    Control Prepend SpacingMark L V T LV LVT Non_Joiner Linker Spacing_Linker Consonant"""
CODES = {value: code for code, value in enumerate(_VALUES.split(), 1)}


def _build_code_set(values: str) -> int:
    return sum(2 ** CODES[value] for value in values.split())


CR = cython.declare(CodeSet, _build_code_set("CR"))
LF = cython.declare(CodeSet, _build_code_set("LF"))
ZWJ = cython.declare(CodeSet, _build_code_set("ZWJ"))
BREAK = cython.declare(CodeSet, _build_code_set("CR LF Newline Control") + 1)  # and the end of the text
REGIONAL_INDICATOR = cython.declare(CodeSet, _build_code_set("Regional_Indicator"))
PICTOGRAPH = cython.declare(CodeSet, _build_code_set("Pictograph Pictographic_Letter"))
EXTEND = cython.declare(CodeSet, _build_code_set("Extend Linker Non_Joiner"))

WHITESPACE = cython.declare(CodeSet, _build_code_set("Space WSegSpace CR LF Newline"))
WIDE_SPACE = cython.declare(CodeSet, _build_code_set("WSegSpace"))
LETTER = cython.declare(CodeSet, _build_code_set("ALetter Hebrew_Letter Pictographic_Letter"))
HEBREW = cython.declare(CodeSet, _build_code_set("Hebrew_Letter"))
NUMERIC = cython.declare(CodeSet, _build_code_set("Numeric"))
KATAKANA = cython.declare(CodeSet, _build_code_set("Katakana"))
CONNECTOR = cython.declare(CodeSet, _build_code_set("ExtendNumLet"))
SINGLE_QUOTE = cython.declare(CodeSet, _build_code_set("Single_Quote"))
DOUBLE_QUOTE = cython.declare(CodeSet, _build_code_set("Double_Quote"))
IN_WORD = cython.declare(CodeSet, _build_code_set("MidLetter MidNumLet Single_Quote"))
IN_NUMBER = cython.declare(CodeSet, _build_code_set("MidNum MidNumLet Single_Quote"))

PREPEND = cython.declare(CodeSet, _build_code_set("Prepend"))
SPACING_MARK = cython.declare(CodeSet, _build_code_set("SpacingMark"))
LINKER = cython.declare(CodeSet, _build_code_set("Linker Spacing_Linker"))
IN_CONJUNCT = cython.declare(CodeSet, _build_code_set("Extend ZWJ"))
CONSONANT = cython.declare(CodeSet, _build_code_set("Consonant"))
# The jamo that may follow each part of a Hangul syllable.
JAMO_AFTER = cython.declare(CodeSet[64])
for _left, _right in {"L": "L V LV LVT", "LV": "V T", "V": "V T", "LVT": "T", "T": "T"}.items():
    JAMO_AFTER[CODES[_left]] = _build_code_set(_right)


@cython.cfunc
@cython.exceptval(check=False)
def _get_code_bit(cursor: Cursor) -> CodeSet:
    return cython.cast(CodeSet, 1) << cursor[0]


@cython.cfunc
@cython.exceptval(check=False)
def _skip_codes(cursor: Cursor, codes: CodeSet) -> Cursor:
    while _get_code_bit(cursor) & codes:
        cursor += 1
    return cursor


@cython.cfunc
def _find_word_end(start: Cursor) -> Cursor:
    if _get_code_bit(start) & BREAK:  # WB3 to WB3b
        return start + 2 if _get_code_bit(start) & CR and _get_code_bit(start + 1) & LF else start + 1
    last = _get_code_bit(start)
    end = _skip_codes(start, WIDE_SPACE) if last & WIDE_SPACE else start + 1  # WB3d
    while True:
        end = _skip_codes(end, EXTEND | ZWJ)  # WB4
        following = _get_code_bit(end)
        if last & (LETTER | NUMERIC | CONNECTOR) and following & (LETTER | NUMERIC | CONNECTOR):
            pass  # WB5, WB8 to WB10, WB13a, WB13b
        elif last & (KATAKANA | CONNECTOR) and following & (KATAKANA | CONNECTOR):
            pass  # WB13 to WB13b
        elif following & PICTOGRAPH and _get_code_bit(end - 1) & ZWJ:
            pass  # WB3c
        elif last & following & REGIONAL_INDICATOR:
            following = 0  # WB15, WB16: a pair takes no third
        elif following & (IN_WORD | IN_NUMBER | DOUBLE_QUOTE):
            next_base = _skip_codes(end + 1, EXTEND | ZWJ)
            if (
                (last & LETTER and following & IN_WORD and _get_code_bit(next_base) & LETTER)  # WB6, WB7
                or (
                    last & HEBREW and following & DOUBLE_QUOTE and _get_code_bit(next_base) & HEBREW
                )  # WB7b, WB7c
                or (
                    last & NUMERIC and following & IN_NUMBER and _get_code_bit(next_base) & NUMERIC
                )  # WB11, WB12
            ):
                end, following = next_base, _get_code_bit(next_base)
            elif not (last & HEBREW and following & SINGLE_QUOTE):  # WB7a
                return end
        else:
            return end
        last = following
        end += 1


@cython.cfunc
def _is_preceded_by(start: Cursor, cursor: Cursor, opener: CodeSet, between: CodeSet) -> cython.bint:
    """Return whether `opener`, and then any number of `between`, immediately precede `cursor`."""
    while cursor > start and _get_code_bit(cursor - 1) & between:
        cursor -= 1
    return cursor > start and _get_code_bit(cursor - 1) & opener != 0


@cython.cfunc
def _find_grapheme_end(start: Cursor) -> Cursor:
    if _get_code_bit(start) & BREAK:  # GB3, GB4
        return start + 2 if _get_code_bit(start) & CR and _get_code_bit(start + 1) & LF else start + 1
    end = start + 1
    while True:
        last, following = _get_code_bit(end - 1), _get_code_bit(end)
        if not (
            following & (EXTEND | ZWJ | SPACING_MARK | JAMO_AFTER[(end - 1)[0]])  # GB6 to GB9a
            or (last & PREPEND and not following & BREAK)  # GB9b, GB5
            or (following & CONSONANT and _is_preceded_by(start, end, LINKER, IN_CONJUNCT))  # GB9c
            or (
                following & PICTOGRAPH and last & ZWJ and _is_preceded_by(start, end - 1, PICTOGRAPH, EXTEND)
            )  # GB11
            or (
                last & following & REGIONAL_INDICATOR
                and not _is_preceded_by(start, end - 1, REGIONAL_INDICATOR, 0)
            )  # GB12, GB13
        ):
            return end
        end += 1


def find_segments(texts: object, is_word_level: cython.bint) -> tuple:
    """Return the bounds and offsets of the graphemes of `texts`, or if `is_word_level` of non-blank words."""
    bounds_array, offsets_array = texts.allocate_spans()
    bounds: cython.int[::1] = bounds_array
    offsets: cython.longlong[::1] = offsets_array
    starts: cython.longlong[::1] = texts.starts
    all_codes: bytes = texts.codes
    codes: Cursor = all_codes
    bound_count: cython.Py_ssize_t = 0
    for index in range(starts.shape[0]):
        text: Cursor = codes + starts[index]
        start = text
        while start[0]:
            end = _find_word_end(start) if is_word_level else _find_grapheme_end(start)
            while is_word_level and start < end and _get_code_bit(start) & WHITESPACE:
                start += 1
            if start < end:
                bounds[bound_count] = start - text
                bounds[bound_count + 1] = end - text
                bound_count += 2
            start = end
        offsets[index + 1] = bound_count // 2
    return bounds_array, offsets_array
