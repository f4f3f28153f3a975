# cython: infer_types=True
"""The Penn tokenizer's scanner, over character class codes (see nlpcli.text.characters).

Each `_match` function takes a cursor and returns the end of its match, or NULL. A rule either looks ahead a
bounded number of words or consumes what it has read, so the scan is linear. The tests have the same rules as
one regular expression.
"""

import cython
from cython.cimports.libc.string import memchr

from nlpcli.numeric.inline.hashing import ALL_BITS, HASH_MULTIPLIER, find_slot
from nlpcli.text import characters, context_codes, english

Cursor = cython.typedef(cython.p_const_uchar)

JOINER = cython.declare(cython.uchar, characters.JOINER)
KATAKANA = cython.declare(cython.uchar, characters.KATAKANA)
EMOJI = cython.declare(cython.uchar, characters.EMOJI)
REGIONAL_INDICATOR = cython.declare(cython.uchar, characters.FLAG_HALF)
MIDDLE_DOT = cython.declare(cython.uchar, characters.MIDDLE_DOT)
MAX_LINKS = cython.declare(cython.int, 8)

# Each code has a set of these traits.
TRAITS = cython.declare(cython.uint[256])
_traits = iter(range(32))


def _define_trait(codes: bytes) -> int:
    trait = 1 << next(_traits)
    for code in codes:
        TRAITS[code] |= trait
    return trait


_WORD_CHARACTERS = characters.LETTERS + characters.DIGITS + characters.MARKS
WORD_CHARACTER = cython.declare(cython.uint, _define_trait(_WORD_CHARACTERS))
LETTER = cython.declare(cython.uint, _define_trait(characters.LETTERS))
UPPER = cython.declare(cython.uint, _define_trait(characters.UPPERS))
CASED = cython.declare(cython.uint, _define_trait(characters.UPPERS + characters.LOWERS))
ASCII_LETTER = cython.declare(cython.uint, _define_trait(characters.ASCII_LETTERS))
ASCII_LOWER = cython.declare(cython.uint, _define_trait(characters.ASCII_UPPERS.lower()))
DIGIT = cython.declare(cython.uint, _define_trait(characters.DIGITS))
MARK = cython.declare(cython.uint, _define_trait(characters.MARKS))
TAIL = cython.declare(cython.uint, _define_trait(characters.MARKS + bytes([characters.EMOJI_TAIL])))
_UNSPACED = bytes([characters.UNSPACED, KATAKANA, context_codes.PARTICLE, context_codes.SPEECH_VERB])
UNSPACED = cython.declare(cython.uint, _define_trait(_UNSPACED))
# Characters after which a word may continue.
LINK = cython.declare(cython.uint, _define_trait(b".-_+@:/'&#" + bytes([MIDDLE_DOT])))
URL_PART = cython.declare(cython.uint, _define_trait(_WORD_CHARACTERS + b"/#$%&+=@\\^_~-"))
URL_PUNCTUATION = cython.declare(cython.uint, _define_trait(b".,;:!?'*|"))
TERMINAL = cython.declare(cython.uint, _define_trait(b".!?" + bytes([characters.FULL_STOP])))
RULE = cython.declare(cython.uint, _define_trait(b"-="))
REPEATS = cython.declare(
    cython.uint, _define_trait(b"*_+<>#~$/" + bytes([characters.ELLIPSIS, characters.DASH]))
)


@cython.cfunc
@cython.exceptval(check=False)
def _skip_traits(cursor: Cursor, traits: cython.uint) -> Cursor:
    while TRAITS[cursor[0]] & traits:
        cursor += 1
    return cursor


@cython.cfunc
@cython.exceptval(check=False)
def _skip_repeats(cursor: Cursor, code: cython.uchar) -> Cursor:
    while cursor[0] == code:
        cursor += 1
    return cursor


@cython.cfunc
def _has_trait(cursor: Cursor, traits: cython.uint) -> cython.bint:
    return TRAITS[cursor[0]] & traits != 0


@cython.cfunc
@cython.exceptval(check=False)
def _get_previous(cursor: Cursor) -> cython.uchar:
    return (cursor - 1)[0]


@cython.cfunc
def _has_prefix(cursor: Cursor, prefix: cython.p_const_char, length: cython.int) -> cython.bint:
    for index in range(length):  # noqa: SIM110
        if cursor[index] != prefix[index]:
            return False
    return True


# The word lists, in one hash table keyed by up to 12 letters of 5 bits each.
KEYS = cython.declare(cython.ulonglong[2048])
ROLES = cython.declare(cython.uint[2048])
# The low bits of a word's roles are its split position, if it is two fused words.
SPLIT_MASK = cython.declare(cython.uint, 15)
_roles = iter(range(4, 32))


@cython.cfunc
@cython.inline
def _find_word_slot(start: Cursor, end: Cursor, should_insert: cython.bint) -> cython.int:
    """Slot 0 stays empty, and is returned for anything but a short ASCII word."""
    if end - start > 12:
        return 0
    key: cython.ulonglong = 0
    while start < end:
        if not _has_trait(start, ASCII_LETTER):
            return 0
        key = key << 5 | start[0] & 31
        start += 1
    slot: cython.int = find_slot(
        cython.address(KEYS[0]), 2047, 1 + (key * HASH_MULTIPLIER >> 54), key, ALL_BITS
    )
    if should_insert:
        KEYS[slot] = key
    return slot


@cython.cfunc
def _get_roles(start: Cursor, end: Cursor) -> cython.uint:
    return ROLES[_find_word_slot(start, end, False)]


def _define_role(*word_lists: str, role: int = 0) -> int:
    role = role or 1 << next(_roles)
    word: bytes
    for word in " ".join(word_lists).encode().split():
        start: Cursor = word
        ROLES[_find_word_slot(start, start + len(word), True)] |= role
    return role


_CAPITAL = english.CAPITAL_ABBREVIATIONS, english.CAPITAL_NUMBER_ABBREVIATIONS
_NUMBERED = english.NUMBER_ABBREVIATIONS, english.CAPITAL_NUMBER_ABBREVIATIONS
ABBREVIATION = cython.declare(cython.uint, _define_role(english.ABBREVIATIONS, *_CAPITAL, *_NUMBERED))
NEEDS_CAPITAL = cython.declare(cython.uint, _define_role(*_CAPITAL))
NEEDS_NUMBER = cython.declare(cython.uint, _define_role(*_NUMBERED))
PREFIX = cython.declare(cython.uint, _define_role(english.PREFIXES))
CLITIC = cython.declare(cython.uint, _define_role(english.CLITICS))
ELISION = cython.declare(cython.uint, _define_role(english.ELISIONS))
UNIT = cython.declare(cython.uint, _define_role(english.UNITS))
NAME_ENDING = cython.declare(cython.uint, _define_role(english.NAME_ENDINGS))
WWW = cython.declare(cython.uint, _define_role("www"))
MAILTO = cython.declare(cython.uint, _define_role("mailto"))
# The last letters of the fused words, by length and first letter. This filter saves most lookups.
FUSED_ENDINGS = cython.declare(cython.uint[512])
for _fused in english.FUSED.split():
    _word = _fused.replace("|", "")
    _define_role(_word, role=_fused.index("|"))
    FUSED_ENDINGS[len(_word) << 5 | ord(_word[0]) & 31] |= 1 << (ord(_word[len(_word) - 1]) & 31)


@cython.cfunc
@cython.inline
def _find_fused_split(start: Cursor, end: Cursor) -> Cursor:
    """Return the end of the first of two fused words, else `end`."""
    if not FUSED_ENDINGS[((end - start) & 15) << 5 | start[0] & 31] >> (_get_previous(end) & 31) & 1:
        return end
    split = _get_roles(start, end) & SPLIT_MASK
    return start + split if split else end


@cython.cfunc
def _is_url_character(cursor: Cursor) -> cython.bint:
    # Chinese text follows a URL without a space, but can also be a segment of its path.
    return _has_trait(cursor, URL_PART) or (
        _has_trait(cursor, UNSPACED) and not _has_trait(cursor - 1, ASCII_LETTER | DIGIT)
    )


@cython.cfunc
def _is_url_start(start: Cursor) -> cython.bint:
    end = _skip_traits(start, ASCII_LETTER)
    return end > start and (
        _has_prefix(end, b"://", 3) or (end[0] == ord(".") and _get_roles(start, end) & WWW != 0)
    )


@cython.cfunc
def _match_url_tail(end: Cursor, split_urls: cython.bint) -> Cursor:
    """Accept brackets only in pairs, and punctuation only if more of the URL follows.

    With `split_urls`, a list separator ends the URL if it follows the host or precedes another URL.
    """
    in_host: cython.bint = True
    while True:
        cursor = end
        while _has_trait(cursor, URL_PUNCTUATION) and cursor < end + 3:
            cursor += 1
        in_host = in_host and end[0] not in b"/?#"
        if (
            cursor > end
            and split_urls
            and _get_previous(cursor) in b",;|"
            and (in_host or _is_url_start(cursor))
        ):
            return end
        if cursor[0] in b"([":
            closer: cython.uchar = ord(")") if cursor[0] == ord("(") else ord("]")
            cursor += 1
            while _is_url_character(cursor) or _has_trait(cursor, URL_PUNCTUATION):
                cursor += 1
            if cursor[0] != closer:
                return end
        elif not _is_url_character(cursor):
            return end
        end = cursor + 1


@cython.cfunc
def _match_url(start: Cursor, end: Cursor, split_urls: cython.bint) -> Cursor:
    if _has_prefix(end, b"://", 3) and _skip_traits(start, ASCII_LETTER) == end:
        tail = _match_url_tail(end + 3, split_urls)
        return tail if tail > end + 3 else cython.NULL
    if (
        end[0] in b".:"
        and _has_trait(end + 1, WORD_CHARACTER)
        and _get_roles(start, end) & (WWW if end[0] == ord(".") else MAILTO)
    ):
        return _match_url_tail(end + 1, split_urls)
    return cython.NULL


@cython.cfunc
def _match_email(end: Cursor) -> Cursor:
    for _ in range(MAX_LINKS):
        if end[0] in b"-._+" and _has_trait(end + 1, WORD_CHARACTER):
            end = _skip_traits(end + 1, WORD_CHARACTER)
    if _has_prefix(end, b"...", 3):  # as mail archives hide addresses
        end += 3
    if end[0] != ord("@") or not _has_trait(end + 1, WORD_CHARACTER):
        return cython.NULL
    end = _skip_traits(end + 1, WORD_CHARACTER)
    while end[0] in b"-._" and _has_trait(end + 1, WORD_CHARACTER):
        end = _skip_traits(end + 1, WORD_CHARACTER)
    return end


@cython.cfunc
def _match_host_or_file(end: Cursor, split_urls: cython.bint) -> Cursor:
    match_end: Cursor = cython.NULL
    for _ in range(MAX_LINKS):
        if end[0] not in b"-._" or not _has_trait(end + 1, WORD_CHARACTER):
            break
        part = end + 1
        end = _skip_traits(part, WORD_CHARACTER)
        if _get_previous(part) != ord("."):
            continue
        if end - part == 2 and _has_trait(part + 1, ASCII_LOWER):
            # `.Co` more likely starts a sentence, and any two letters before a path are a country.
            if _has_trait(part, ASCII_LOWER) and (end[0] == ord("/") or _get_roles(part, end) & NAME_ENDING):
                match_end = end
        elif _get_roles(part, end) & NAME_ENDING:
            match_end = end
    if match_end and (
        match_end[0] == ord("/") or (match_end[0] == ord(":") and _has_trait(match_end + 1, DIGIT))
    ):
        return _match_url_tail(match_end, split_urls)
    return match_end


@cython.cfunc
def _match_dotted_name(start: Cursor) -> Cursor:
    """Three or more lower-case words, as in `comp.lang.python`."""
    part_count: cython.int = 0
    end: Cursor = start - 1
    while part_count == 0 or end[0] == ord("."):
        after = _skip_traits(end + 1, ASCII_LOWER)
        if after - end < 3 or _has_trait(after, WORD_CHARACTER):
            break
        end = after
        part_count += 1
    return end if part_count >= 3 else cython.NULL


@cython.cfunc
def _match_abbreviation(start: Cursor, end: Cursor) -> Cursor:
    """`end` is at a period."""
    is_letter: cython.bint = end - start == 1 and _has_trait(start, CASED)
    if is_letter or _has_prefix(start, b"Ph.", 3):
        last = end
        while (
            last[0] == ord(".") and _has_trait(last + 1, CASED) and not _has_trait(last + 2, WORD_CHARACTER)
        ):
            last += 2
        if last > end:
            return last + 1 if last[0] == ord(".") and not _has_prefix(last, b"...", 3) else last
    if _has_prefix(end, b"...", 3):
        return cython.NULL
    if (
        is_letter
        and _has_trait(start, UPPER)
        and start[0] != ord("I")
        and not _has_trait(start - 1, WORD_CHARACTER)
    ):
        return end + 1
    if _has_prefix(start - 3, b"et al.", 6) or (
        _has_prefix(start, b"v. ", 3) and _has_trait(start + 3, UPPER)
    ):
        return end + 1
    roles = _get_roles(start, end)
    if not roles & ABBREVIATION or (roles & NEEDS_CAPITAL and not _has_trait(start, UPPER)):
        return cython.NULL
    if roles & NEEDS_NUMBER and not _has_trait(end + 2 if end[1] == ord(" ") else end + 1, DIGIT):
        return cython.NULL
    return end + 1


@cython.cfunc
def _match_shorthand(start: Cursor) -> Cursor:
    """Such as `b/c`, `w/`, `C++` and `C#`."""
    end: Cursor = cython.NULL
    if _has_trait(start, ASCII_LETTER) and start[1] == ord("/") and _has_trait(start + 2, ASCII_LETTER):
        end = start + 3 if start[3] != ord("/") and _get_previous(start) != ord("/") else cython.NULL
    elif _has_prefix(start, b"w/", 2) or (start[0] in b"CF" and start[1] == ord("#")):
        end = start + 2
    elif start[0] in b"Cc" and _has_prefix(start + 1, b"++", 2):
        end = start + 3
    return end if end and not _has_trait(end, WORD_CHARACTER) else cython.NULL


@cython.cfunc
def _is_negation_clitic(cursor: Cursor) -> cython.bint:
    return (
        cursor[0] in b"nN"
        and cursor[1] == ord("'")
        and cursor[2] in b"tT"
        and not _has_trait(cursor + 3, WORD_CHARACTER)
    )


@cython.cfunc
def _match_word_part(start: Cursor) -> Cursor:
    end = _skip_traits(start, WORD_CHARACTER)
    return end - 1 if end - start > 1 and _is_negation_clitic(end - 1) else end


@cython.cfunc
def _match_linked_parts(end: Cursor, keep_hyphens: cython.bint) -> Cursor:
    """Continue across `_`, and inside `O'Neill`, `AT&T` and `col·lega`."""
    while True:
        part = end + 1
        if end[0] == ord("_"):
            part = _skip_repeats(end, ord("_"))
            is_linked: cython.bint = True
        elif end[0] == ord("'"):
            is_linked = (
                _has_trait(part, LETTER)
                and not _has_trait(end - 1, DIGIT)
                and not _get_roles(part, _skip_traits(part, WORD_CHARACTER)) & CLITIC
            )
        elif end[0] == ord("&"):
            is_linked = _has_trait(end - 1, UPPER) and _has_trait(part, UPPER)
        elif end[0] == MIDDLE_DOT:
            is_linked = _has_trait(end - 1, LETTER) and _has_trait(part, LETTER)
        else:
            is_linked = keep_hyphens and end[0] == ord("-")
        if not is_linked or not _has_trait(part, WORD_CHARACTER):
            return end
        end = _match_word_part(part)


@cython.cfunc
def _match_digits(start: Cursor) -> Cursor:
    end = _skip_traits(start, DIGIT)
    while end[0] in b".,:" and _has_trait(end + 1, DIGIT):
        end = _skip_traits(end + 1, DIGIT)
    return end


@cython.cfunc
def _is_unit(cursor: Cursor) -> cython.bint:
    if (
        cursor[0] in b"ap"
        and _has_prefix(cursor + 1, b".m", 2)
        and not _has_trait(cursor + 3, WORD_CHARACTER)
    ):
        return True
    return (
        _has_trait(cursor, ASCII_LETTER)
        and _get_roles(cursor, _skip_traits(cursor, WORD_CHARACTER)) & UNIT != 0
    )


@cython.cfunc
def _match_digit_groups(start: Cursor) -> Cursor:
    """A date, a fraction, a telephone number or a ZIP code, but not a range such as `1914-1918`."""
    end = _skip_traits(start, DIGIT)
    first: cython.Py_ssize_t = end - start
    last: cython.Py_ssize_t = first
    max_length: cython.Py_ssize_t = first
    separator = end[0]
    group_count: cython.int = 1
    while separator in b"-/" and end[0] == separator and _has_trait(end + 1, DIGIT) and group_count < 5:
        last = _skip_traits(end + 1, DIGIT) - end - 1
        max_length = max(max_length, last)
        end += last + 1
        group_count += 1
    if _has_trait(end, WORD_CHARACTER) or (end[0] in b"-/.,:" and _has_trait(end + 1, DIGIT)):
        return cython.NULL
    if separator == ord("-") and group_count == 2:
        return end if last == 4 and first in (1, 3, 5) else cython.NULL
    return end if group_count > 1 and max_length <= 4 else cython.NULL


@cython.cfunc
def _match_number(start: Cursor, keep_hyphens: cython.bint) -> Cursor:
    end = _match_digit_groups(start)
    if end:
        return end
    end = _match_digits(start)
    if _is_unit(end):
        return end
    if _has_prefix(end - 1, b"0's", 3) and not _has_trait(end + 2, WORD_CHARACTER):
        return end + 2
    return _match_linked_parts(_match_word_part(end - 1), keep_hyphens)


@cython.cfunc
def _match_linked_word(
    start: Cursor, end: Cursor, keep_hyphens: cython.bint, split_urls: cython.bint
) -> Cursor:
    """A token that starts with a digit, or with a word that is followed by a LINK character."""
    match_end = (
        _match_url(start, end, split_urls) or _match_email(end) or _match_host_or_file(end, split_urls)
    )
    if match_end:
        return match_end
    if _has_trait(start, DIGIT):
        return _match_number(start, keep_hyphens)
    match_end = (
        (_match_dotted_name(start) or _match_abbreviation(start, end))
        if end[0] == ord(".")
        else _match_shorthand(start)
    )
    if match_end:
        return match_end
    if _is_negation_clitic(start):
        return start + 3
    if end[0] != ord("'") and _find_fused_split(start, end) < end:
        return _find_fused_split(start, end)
    while end[0] == ord("-") and _has_trait(end + 1, WORD_CHARACTER) and _get_roles(start, end) & PREFIX:
        start = end + 1
        end = _skip_traits(start, WORD_CHARACTER)
    return _match_linked_parts(_match_word_part(start), keep_hyphens)


@cython.cfunc
def _match_clitic(start: Cursor) -> Cursor:
    """A clitic, or an elision such as `'em` or `'90s`. One in quotes is neither."""
    end = _skip_traits(start + 1, WORD_CHARACTER)
    roles = _get_roles(start + 1, end)
    if _has_trait(start - 1, WORD_CHARACTER):
        return end if roles & CLITIC else cython.NULL
    is_year: cython.bint = _skip_traits(start + 1, DIGIT) == start + 3 and end == start + 3 + (
        start[3] == ord("s")
    )
    if is_year and end[0] in b".,:" and _has_trait(end + 1, DIGIT):
        return cython.NULL
    return end if (is_year or roles & (CLITIC | ELISION)) and end[0] != ord("'") else cython.NULL


@cython.cfunc
def _match_signed_number(start: Cursor) -> Cursor:
    """Such as `-5`, `+1.5` and `.25`, where the sign cannot be a hyphen or the point a period."""
    first: Cursor = start + 2 if start[0] != ord(".") and start[1] == ord(".") else start + 1
    if not _has_trait(first, DIGIT) or not (
        _get_previous(start) <= ord(" ") or _get_previous(start) in b"([$="
    ):
        return cython.NULL
    end = _match_digits(first)
    if (end[0] in b"-/" and _has_trait(end + 1, DIGIT)) or (
        _has_trait(end, WORD_CHARACTER) and not _is_unit(end)
    ):
        return cython.NULL
    return end


@cython.cfunc
def _match_emoticon(start: Cursor) -> Cursor:
    end: Cursor = cython.NULL
    if start[0] in b":;=":
        mouth: Cursor = start + 2 if start[1] in b"-'" else start + 1
        if mouth[0] in b"()":
            end = _skip_repeats(mouth, mouth[0])
        elif mouth[0] in b"DPp" or (mouth[0] == ord("/") and start[0] == ord(":") and mouth[1] != ord("/")):
            end = mouth + 1
    elif start[0] in b"^-" and start[1] == ord("_"):
        eye = _skip_repeats(start + 1, ord("_"))
        end = eye + 1 if eye[0] == start[0] else cython.NULL
    elif _has_prefix(start, b"<3", 2) and _match_digits(start + 1) == start + 2:
        end = start + 2
    return end if end and not _has_trait(end, WORD_CHARACTER) else cython.NULL


@cython.cfunc
def _match_symbol(start: Cursor) -> Cursor:
    """A token that starts with no letter or digit."""
    code = start[0]
    end: Cursor = cython.NULL
    if code == ord("'"):
        end = _match_clitic(start)
    elif code in b"-+.":
        end = _match_signed_number(start)
    elif code in b"@#" and _has_trait(start + 1, LETTER) and not _has_trait(start - 1, WORD_CHARACTER):
        end = _skip_traits(start + 1, WORD_CHARACTER)
        while end[0] == ord("_") and _has_trait(_skip_repeats(end, ord("_")), WORD_CHARACTER):
            end = _skip_traits(_skip_repeats(end, ord("_")), WORD_CHARACTER)
    end = end or _match_emoticon(start)
    if end:
        return end
    end = start + 1
    if _has_trait(start, TERMINAL):
        return _skip_traits(end, TERMINAL)
    if _has_trait(start, RULE):
        end = _skip_traits(end, RULE)
        return end + (end[0] == ord(">"))
    if _has_trait(start, REPEATS):
        return _skip_repeats(end, code)
    if code in b"'`" or code == REGIONAL_INDICATOR:
        return end + (end[0] == code)
    while code == KATAKANA and (end[0] == KATAKANA or _has_trait(end, MARK)):
        end += 1
    while code == EMOJI and _has_trait(end, TAIL):
        end = _skip_traits(end, TAIL)
        if _get_previous(end) == JOINER and end[0] == EMOJI:
            end += 1
    return end


@cython.cfunc
def _is_inside_word(position: Cursor) -> cython.bint:
    """Whether `position` joins two parts of a word. The backtick that closes a code span does not."""
    start = position
    while _has_trait(start - 1, CASED | DIGIT):
        start -= 1
    return start < position and _has_trait(position + 1, CASED) and _get_previous(start) != ord("`")


def resolve_ambiguous_codes(texts: object) -> None:
    """Rewrite in place the codes in `texts` that are an apostrophe or a decimal point only in context."""
    all_codes: bytes = texts.codes
    codes: Cursor = all_codes
    end: Cursor = codes + len(all_codes)
    code: cython.uchar
    default: cython.uchar
    for code, default, is_point in (
        (ord("`"), ord("`"), False),
        (context_codes.ACCENT, characters.SYMBOL, False),
        (context_codes.MODIFIER_APOSTROPHE, characters.CASELESS, False),
        (context_codes.FULLWIDTH_POINT, characters.FULL_STOP, True),
    ):
        match = cython.cast(cython.p_uchar, memchr(codes, code, end - codes))
        while match:
            if is_point:
                match[0] = (
                    ord(".") if _has_trait(match - 1, DIGIT) and _has_trait(match + 1, DIGIT) else default
                )
            else:
                match[0] = ord("'") if _is_inside_word(match) else default
            match = cython.cast(cython.p_uchar, memchr(match + 1, code, end - match - 1))


def find_tokens(texts: object, keep_hyphens: cython.bint, split_urls: cython.bint = True) -> tuple:
    """Return the bounds and offsets of the tokens of `texts`.

    With `keep_hyphens`, hyphenated words are single tokens. With `split_urls`, a list separator can end a
    URL.
    """
    bounds_array, offsets_array = texts.allocate_spans()
    bounds: cython.int[::1] = bounds_array
    offsets: cython.longlong[::1] = offsets_array
    starts: cython.longlong[::1] = texts.starts
    all_codes: bytes = texts.codes
    codes: Cursor = all_codes
    bound_count: cython.Py_ssize_t = 0
    index: cython.Py_ssize_t
    for index in range(starts.shape[0]):
        text = start = codes + starts[index]
        while start[0]:
            if start[0] <= ord(" "):
                start += 1
                continue
            end = _skip_traits(start, WORD_CHARACTER)
            if end == start:
                end = _match_symbol(start)
            elif _has_trait(end, LINK) or _has_trait(start, DIGIT):
                end = _match_linked_word(start, end, keep_hyphens, split_urls)
            else:
                end = _find_fused_split(start, end)
            end = _skip_traits(end, TAIL)
            bounds[bound_count] = start - text
            bounds[bound_count + 1] = end - text
            bound_count += 2
            start = end
        offsets[index + 1] = bound_count // 2
    return bounds_array, offsets_array
