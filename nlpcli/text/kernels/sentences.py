# cython: infer_types=True
"""Finds sentence boundaries among Penn tokens, from character class codes (see nlpcli.text.characters)."""

from array import array
from typing import Any

import cython
from cython.cimports.cpython import array as arrays

from nlpcli.text import characters, context_codes, english

PARAGRAPH = cython.declare(cython.uchar, characters.PARAGRAPH)
FULL_STOP = cython.declare(cython.uchar, characters.FULL_STOP)
DASH = cython.declare(cython.uchar, characters.DASH)
CASELESS = cython.declare(cython.uchar, characters.CASELESS)
SYMBOL = cython.declare(cython.uchar, characters.SYMBOL)
UNSPACED = cython.declare(cython.uchar, characters.UNSPACED)
KATAKANA = cython.declare(cython.uchar, characters.KATAKANA)
PARTICLE = cython.declare(cython.uchar, context_codes.PARTICLE)
SPEECH_VERB = cython.declare(cython.uchar, context_codes.SPEECH_VERB)
# In tokens. These bounds keep the scan linear.
MAX_CITATION_LENGTH = cython.declare(cython.int, 8)
MAX_LOOKAHEAD = cython.declare(cython.int, 100)
# A longer line is assumed to be wrapped prose, whose line breaks are not boundaries.
MAX_SHORT_LINE_LENGTH = cython.declare(cython.int, 40)

# The kinds of tokens. Those up to ELLIPSIS can end a sentence.
PERIOD = cython.declare(cython.uchar, 1)
EXCLAMATION = cython.declare(cython.uchar, 2)
ABBREVIATION = cython.declare(cython.uchar, 3)
EMOTICON = cython.declare(cython.uchar, 4)
ELLIPSIS = cython.declare(cython.uchar, 5)
LOWER = cython.declare(cython.uchar, 6)
CAPITAL = cython.declare(cython.uchar, 7)
NUMBER = cython.declare(cython.uchar, 8)
SEPARATOR = cython.declare(cython.uchar, 9)
CLOSER = cython.declare(cython.uchar, 10)
QUOTE = cython.declare(cython.uchar, 11)
BULLET = cython.declare(cython.uchar, 12)
OTHER = cython.declare(cython.uchar, 13)

KIND_BY_FIRST_CODE = cython.declare(cython.uchar[256])
for _kind, _codes in (
    (OTHER, bytes(range(256))),
    (EXCLAMATION, b".!?" + bytes([FULL_STOP])),
    (EMOTICON, bytes([characters.EMOJI, characters.FLAG_HALF])),
    (ELLIPSIS, bytes([characters.ELLIPSIS])),
    (LOWER, characters.LOWERS),
    (CAPITAL, characters.UPPERS),
    (NUMBER, characters.DIGITS),
    (SEPARATOR, b",;:"),
    (CLOSER, b")]}"),
    (QUOTE, b"\"'*_"),
    (BULLET, b"-" + bytes([characters.BULLET])),
):
    for _code in _codes:
        KIND_BY_FIRST_CODE[_code] = _kind


def _build_set(*word_lists: str) -> frozenset:
    return frozenset(" ".join(word_lists).encode().split())


STARTERS = cython.declare(frozenset, _build_set(english.STARTERS))
TITLES = cython.declare(frozenset, _build_set(english.TITLES))
BEFORE_ORDINALS = cython.declare(frozenset, _build_set(english.BEFORE_ORDINALS))
GREETINGS = cython.declare(frozenset, _build_set(english.GREETINGS))
SIGN_OFFS = cython.declare(frozenset, _build_set(english.SIGN_OFFS))
SPLIT_ABBREVIATIONS = cython.declare(frozenset, _build_set(english.SPLIT_ABBREVIATIONS))
AMBIGUOUS_REFERENCES = cython.declare(frozenset, _build_set(english.AMBIGUOUS_REFERENCES))
FINAL_ABBREVIATIONS = cython.declare(frozenset, _build_set(english.FINAL_ABBREVIATIONS))
SUFFIX_ABBREVIATIONS = cython.declare(frozenset, _build_set(english.SUFFIX_ABBREVIATIONS))
WEEKDAYS = cython.declare(frozenset, _build_set(english.WEEKDAY_ABBREVIATIONS))
TIME_WORDS = cython.declare(frozenset, _build_set(english.TIME_WORDS))
TIME_PREPOSITIONS = cython.declare(frozenset, _build_set(english.TIME_PREPOSITIONS))
NUMBERED_NOUNS = cython.declare(frozenset, _build_set(english.NUMBERED_NOUNS))
MONARCH_TITLES = cython.declare(frozenset, _build_set(english.MONARCH_TITLES))
SPEECH_VERBS = cython.declare(frozenset, _build_set(english.SPEECH_VERBS))
REFERENCES = cython.declare(
    frozenset, _build_set(english.REFERENCE_ABBREVIATIONS, english.NUMBER_ABBREVIATIONS)
)


@cython.final
@cython.cclass
class _Tokens:
    """The tokens of one text. An index outside the text refers to an empty token."""

    text: cython.p_const_uchar
    bounds: cython.p_const_int
    count: cython.int

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def get_length(self, index: cython.int) -> cython.int:
        return self.bounds[2 * index + 1] - self.bounds[2 * index] if 0 <= index < self.count else 0

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def get_code(self, index: cython.int, position: cython.int) -> cython.uchar:
        return self.text[self.bounds[2 * index] + position] if 0 <= position < self.get_length(index) else 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def count_code(self, index: cython.int, code: cython.uchar) -> cython.int:
        count: cython.int = 0
        for position in range(self.get_length(index)):
            count += self.get_code(index, position) == code
        return count

    @cython.cfunc
    def is_in_set(self, index: cython.int, words: frozenset) -> cython.bint:
        """Ignores case and periods."""
        if not 0 < self.get_length(index) < 12:
            return False
        letters = cython.declare(cython.char[12])
        length: cython.int = 0
        for position in range(self.bounds[2 * index], self.bounds[2 * index + 1]):
            code = self.text[position]
            letters[length] = code | 32 if ord("A") <= code <= ord("Z") else code
            length += code != ord(".")
        word: bytes = letters[:length]
        return word in words

    @cython.cfunc
    def equals_word(self, index: cython.int, word: bytes) -> cython.bint:
        return (
            self.get_length(index) > 0
            and word == self.text[self.bounds[2 * index] : self.bounds[2 * index + 1]]
        )

    @cython.cfunc
    @cython.exceptval(check=False)
    def is_spaced(self, index: cython.int) -> cython.bint:
        """Whether whitespace, or the start or end of the text, precedes the token at `index`."""
        return not 0 < index < self.count or self.bounds[2 * index - 1] < self.bounds[2 * index]

    @cython.cfunc
    def count_line_breaks(self, index: cython.int) -> cython.int:
        break_count: cython.int = 0
        for position in range(self.bounds[2 * index - 1], self.bounds[2 * index]):
            break_count += (self.text[position] == ord("\n")) + 2 * (self.text[position] == PARAGRAPH)
        return break_count

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def get_initial_kind(self, index: cython.int) -> cython.uchar:
        """The kind of the token's first character."""
        return KIND_BY_FIRST_CODE[self.get_code(index, 0)]

    @cython.cfunc
    @cython.exceptval(check=False)
    def get_kind(self, index: cython.int) -> cython.uchar:
        kind, length = self.get_initial_kind(index), self.get_length(index)
        first, last = self.get_code(index, 0), self.get_code(index, length - 1)
        if kind in (LOWER, CAPITAL):
            return ABBREVIATION if last == ord(".") else kind
        if kind == EXCLAMATION and self.count_code(index, ord(".")) == length:
            return PERIOD if length == 1 else ELLIPSIS
        if length > 1 and first in b".-+" and KIND_BY_FIRST_CODE[last] == NUMBER:
            return NUMBER
        if length > 1 and first in b":;=^<" and last in b"()DPp/^3":
            return EMOTICON
        return OTHER if kind == QUOTE and KIND_BY_FIRST_CODE[last] != QUOTE else kind

    @cython.cfunc
    def is_starter(self, index: cython.int) -> cython.bint:
        """Capitalized, but not as an initial or an acronym is."""
        is_plain: cython.bint = (
            self.get_length(index) == 1 or KIND_BY_FIRST_CODE[self.get_code(index, 1)] == LOWER
        )
        return self.get_initial_kind(index) == CAPITAL and is_plain and self.is_in_set(index, STARTERS)

    @cython.cfunc
    def is_url(self, index: cython.int) -> cython.bint:
        if self.get_length(index) < 10 or self.get_initial_kind(index) != LOWER:
            return False
        return self.count_code(index, ord("/")) >= 2 or self.get_code(index, 2) == ord("w") == self.get_code(
            index, 0
        )

    @cython.cfunc
    def is_email(self, index: cython.int) -> cython.bint:
        return self.count_code(index, ord("@")) > 0 and self.count_code(index, ord(".")) > 0

    @cython.cfunc
    def is_horizontal_rule(self, index: cython.int) -> cython.bint:
        """A separator line, such as `-----`."""
        return (
            self.get_length(index) >= 4
            and self.get_code(index, 0) in b"-=_*~"
            and self.get_kind(index) != NUMBER
        )

    @cython.cfunc
    def is_time_stamp(self, index: cython.int) -> cython.bint:
        """A date and then a time, as in a mail's header."""
        if self.get_initial_kind(index) != NUMBER or self.get_initial_kind(index + 1) != NUMBER:
            return False
        return self.count_code(index, ord("/")) == 2 and self.count_code(index + 1, ord(":")) > 0

    @cython.cfunc
    def is_name(self, index: cython.int) -> cython.bint:
        return self.get_initial_kind(index) == CAPITAL and not self.is_starter(index)

    @cython.cfunc
    def is_roman_numeral(self, index: cython.int) -> cython.bint:
        for position in range(self.get_length(index)):
            if self.get_code(index, position) not in b"IVXivx":
                return False
        return self.get_length(index) > 0

    @cython.cfunc
    def is_cjk(self, index: cython.int) -> cython.bint:
        return self.get_code(index, 0) in (UNSPACED, KATAKANA, PARTICLE, SPEECH_VERB)

    @cython.cfunc
    def is_initial_i(self, index: cython.int) -> cython.bint:
        """Whether the `I` at `index`, before a period, is an initial and not a pronoun or a numeral."""
        if not self.is_name(index + 2):
            return False
        if self.get_kind(index - 1) == ABBREVIATION or self.equals_word(index - 1, b"by"):
            return True
        if not self.is_name(index - 1):
            return self.get_kind(index + 2) == ABBREVIATION and self.get_length(index + 2) == 2
        return not self.is_in_set(index - 1, NUMBERED_NOUNS) and not self.is_in_set(index - 2, MONARCH_TITLES)

    @cython.cfunc
    def is_reference(self, index: cython.int) -> cython.bint:
        """Whether the word at `index`, before a period, introduces a number: `no. 12`, `vol. II`."""
        number = index + 2 + (self.get_code(index + 2, 0) == ord("#"))
        has_digit: cython.bint = self.get_initial_kind(number) == NUMBER or (
            KIND_BY_FIRST_CODE[self.get_code(number, self.get_length(number) - 1)] == NUMBER
        )
        if not has_digit and not (self.get_length(number) > 1 and self.is_roman_numeral(number)):
            return False
        if not self.is_in_set(index, AMBIGUOUS_REFERENCES):
            return self.is_in_set(index, REFERENCES)
        if self.get_length(index) == 2:  # He said no. 12 people left.
            return not self.is_in_set(index - 1, SPEECH_VERBS) and not self.equals_word(index - 2, b"answer")
        # They sell art. 20 galleries took part.
        return self.get_kind(number + 1) != LOWER or self.get_length(number + 1) <= 4

    @cython.cfunc
    def is_abbreviation_period(self, index: cython.int) -> cython.bint:
        """Whether the period at `index` belongs to an abbreviation that the tokenizer does not know."""
        word = index - 1
        if (
            self.get_length(word) > 6
            or self.is_spaced(index)
            or self.get_initial_kind(word) not in (LOWER, CAPITAL)
        ):
            return False
        if self.get_length(word) == 1 and self.get_code(word, 0) == ord("I"):
            return self.is_initial_i(word)
        if self.get_code(index + 1, 0) == ord("&") and self.is_spaced(index + 2):
            return True
        if self.get_code(word - 1, 0) == ord("&") and self.get_kind(word - 2) in (PERIOD, ABBREVIATION):
            return True
        if (
            self.get_kind(index + 1) == ABBREVIATION and self.get_initial_kind(index + 2) == NUMBER
        ):  # Mon. Oct. 2
            return self.is_in_set(word, WEEKDAYS)
        return self.is_in_set(word, SPLIT_ABBREVIATIONS) or self.is_reference(word)

    @cython.cfunc
    def is_attribution(self, index: cython.int) -> cython.bint:
        """Whether a speaker and a speech verb start at `index`. `He` and `The` would be in lower case."""
        if self.is_starter(index) and not self.equals_word(index, b"I") and not self.is_in_set(index, TITLES):
            return False
        verb = index
        while verb < index + 5 and (
            self.get_initial_kind(verb) == CAPITAL or self.get_code(verb, 0) in b"-'"
        ):
            verb += 1
        if not self.is_in_set(verb, SPEECH_VERBS):  # an adverb, an auxiliary or a possessed noun
            verb += self.get_kind(verb) == LOWER
        if self.get_initial_kind(index) != CAPITAL or not self.is_in_set(verb, SPEECH_VERBS):
            return False
        return not (
            self.get_code(verb + 1, 0) in b':"'
            or self.equals_word(verb + 1, b"nothing")
            or self.equals_word(verb + 1, b"that")
        )

    @cython.cfunc
    def find_citation_end(self, index: cython.int, follows_citation: cython.bint) -> cython.int:
        """The index after the citation mark that starts at `index`, such as `[4]` or `¹`, else 0."""
        code = self.get_code(index, 0)
        end = index + 1
        if code in b"[(":
            while end < index + MAX_CITATION_LENGTH and self.get_initial_kind(end) != CLOSER:
                end += 1
            is_numeric: cython.bint = (
                self.get_initial_kind(index + 1) == NUMBER and self.get_initial_kind(end - 1) == NUMBER
            )
            if self.is_spaced(index) and not (follows_citation and code == ord("[")):
                is_citation: cython.bint = (
                    is_numeric and code == ord("[") and self.get_initial_kind(end + 1) != LOWER
                )
            else:
                is_citation = code == ord("[") or (is_numeric and self.get_initial_kind(end + 1) != NUMBER)
            return end + 1 if is_citation and self.get_initial_kind(end) == CLOSER else 0
        if self.is_spaced(index) or not (
            code in (CASELESS, SYMBOL) or self.get_initial_kind(index) == NUMBER
        ):
            return 0
        while end < index + MAX_CITATION_LENGTH and not self.is_spaced(end):
            end += 1
        is_short: cython.bint = self.get_length(index) <= 3 or self.count_code(index, ord(",")) > 0
        # In `Ch.5 Results` the number follows an abbreviation.
        follows_word: cython.bint = (
            code >= 128 or self.get_length(index - 2) > 3 or self.get_kind(index - 2) == CLOSER
        )
        return (
            end
            if is_short and follows_word and self.is_spaced(end) and self.get_initial_kind(end) == CAPITAL
            else 0
        )

    @cython.cfunc
    def find_marker_end(self, index: cython.int) -> cython.int:
        """The index after the list marker that starts at `index`, such as `1.`, `b.)` or `(iv)`, else 0."""
        index += self.get_code(index, 0) == ord("(")
        kind, length = self.get_kind(index), self.get_length(index)
        end = index + 1
        if kind == NUMBER:
            if length > 3 and self.get_code(index, 1) != ord("."):
                return 0
        elif kind in (LOWER, CAPITAL):
            if length > 1 and not self.is_roman_numeral(index):
                return 0
        elif kind != ABBREVIATION or length != 2:
            return 0
        end += self.get_length(end) == 1 and self.get_code(end, 0) in (ord("."), FULL_STOP)
        end += self.get_code(end, 0) == ord(")")
        return end if end > index + 1 or kind == ABBREVIATION else 0

    @cython.cfunc
    def get_marker_value(self, index: cython.int) -> cython.int:
        """A number that is 1 greater for the next marker of a list, for integers and letters."""
        if self.get_initial_kind(index) != NUMBER:
            return 1000 + self.get_code(index, 0)
        value: cython.int = 0
        for position in range(min(self.get_length(index), 3)):
            value = 10 * value + self.get_code(index, position) - ord("0")
        return value

    @cython.cfunc
    def is_next_marker(self, previous: cython.int, index: cython.int) -> cython.bint:
        """Whether the list whose marker starts at `previous` has its next marker at `index`."""
        end = self.find_marker_end(index)
        return (
            end > 0
            and self.get_marker_value(index) == self.get_marker_value(previous) + 1
            and end - index == self.find_marker_end(previous) - previous
            and self.get_initial_kind(end) == CAPITAL
            and self.is_spaced(index)
            and self.is_spaced(end)
            # Not initials, as in `A. Smith met B. Jones`.
            and (self.get_kind(index) != ABBREVIATION or end > index + 1)
            and not self.is_in_set(index - 1, NUMBERED_NOUNS)
            and not self.is_in_set(index - 1, STARTERS)
        )

    @cython.cfunc
    def starts_list(self, index: cython.int) -> cython.bint:
        """Whether a marker starts at `index`, and the next one follows within MAX_LOOKAHEAD tokens."""
        if self.find_marker_end(index):
            for following in range(index + 2, min(index + MAX_LOOKAHEAD, self.count)):
                if self.is_next_marker(index, following):
                    return True
        return False

    @cython.cfunc
    def find_embedded_quote_end(self, index: cython.int) -> cython.int:
        """The index after the CJK quotation that opens at `index`, if its sentence continues, else 0."""
        closer: cython.uchar = ord("}") if self.get_code(index, 0) == ord("{") else ord('"')
        depth: cython.int = 1
        end = index + 1
        while depth and end < index + MAX_LOOKAHEAD:
            depth += (
                -1 if self.get_code(end, 0) == closer else self.get_code(end, 0) == self.get_code(index, 0)
            )
            end += 1
        if depth or not self.is_cjk(end):
            return 0
        # A long quotation after `said` more likely ends its sentence.
        if self.get_code(end, 0) == PARTICLE or (self.is_cjk(index - 1) and end - index <= 12):
            return end
        verb = end
        while verb < end + 8 and self.is_cjk(verb + 1):
            verb += 1
        return end if self.get_code(verb, 0) == SPEECH_VERB and self.get_code(verb + 1, 0) == FULL_STOP else 0


@cython.final
@cython.cclass
class _SentenceSplitter:
    """A state machine over tokens. Each `starts_` rule returns whether token `index` starts a sentence."""

    tokens: _Tokens
    first: cython.int  # of the sentence so far
    line_start: cython.int
    ending: cython.uchar  # the kind of token that the sentence could end with, or 0
    ending_index: cython.int
    citation_end: cython.int  # tokens before this index belong to the ending
    protected_end: cython.int  # no sentence starts at or before this index, except after a line break
    marker: cython.int  # the index of the sentence's list marker, or -1
    is_closed: cython.bint  # whether quotes or brackets have closed since that token
    is_full_stop: cython.bint  # whether the ending is of another script
    in_quotes: cython.bint

    @cython.cfunc
    def starts_after_ending(self, index: cython.int) -> cython.bint:
        tokens = self.tokens
        length = index - self.first
        initial = tokens.get_initial_kind(index)
        if not tokens.is_spaced(index):
            return self.starts_after_unspaced_ending(index)
        if self.ending == ABBREVIATION:
            return length > 1 and self.starts_after_abbreviation(index)
        if self.ending in (ELLIPSIS, EMOTICON):
            return length > 1 and (initial == CAPITAL or (self.ending == ELLIPSIS and tokens.is_url(index)))
        if initial == LOWER and self.is_closed:  # "Stop!" she said.
            return False
        if self.ending == EXCLAMATION:
            if tokens.get_kind(index - 1) == QUOTE and tokens.is_attribution(index):
                return False
            if (
                tokens.get_code(index, 0) == DASH and tokens.get_initial_kind(index + 1) == LOWER
            ):  # — Why? — he asked.
                return False
            # Oh! never. Yahoo! and Google.
            return (
                initial != LOWER
                or tokens.get_initial_kind(index - 2) != CAPITAL
                or tokens.get_length(index - 2) > 5
            )
        return self.starts_after_period(index)

    @cython.cfunc
    def starts_after_abbreviation(self, index: cython.int) -> cython.bint:
        tokens = self.tokens
        abbreviation = self.ending_index
        if tokens.get_initial_kind(index) != CAPITAL or tokens.is_in_set(abbreviation, TITLES):
            return False
        if tokens.is_starter(index):
            return tokens.get_kind(index + 1) != PERIOD or tokens.get_length(index) > 1  # J. I. Reyes
        if self.is_closed:
            return False
        if tokens.is_in_set(abbreviation, FINAL_ABBREVIATIONS):
            return True
        return (
            tokens.is_in_set(abbreviation, SUFFIX_ABBREVIATIONS)
            and KIND_BY_FIRST_CODE[tokens.get_code(index, 1)] == LOWER
            and tokens.get_kind(index) == CAPITAL
            and tokens.get_kind(index + 1) == LOWER
            and not (tokens.is_in_set(index, TIME_WORDS) or tokens.is_in_set(index + 1, TIME_WORDS))
            # At 5 p.m. Tom left.
            and index - self.first > (7 if tokens.is_in_set(self.first, TIME_PREPOSITIONS) else 3)
        )

    @cython.cfunc
    def starts_after_period(self, index: cython.int) -> cython.bint:
        tokens = self.tokens
        if index == self.citation_end:
            return tokens.get_initial_kind(index) != LOWER
        if tokens.get_initial_kind(index) == LOWER and tokens.get_length(index - 2) > 1:
            end = tokens.find_marker_end(index)
            if (end and tokens.get_initial_kind(end) == CAPITAL) or tokens.is_url(index):
                return True
        word, length = tokens.get_initial_kind(index - 2), tokens.get_length(index - 2)
        if (word == NUMBER and length <= 2) or (word == LOWER and length == 1):
            if index - self.first == 2:  # a list's label
                return False
            if word == LOWER and (
                tokens.get_kind(index) == ABBREVIATION or tokens.get_kind(index + 1) == PERIOD
            ):
                return tokens.get_length(index) > 2  # z. B.
            if word == NUMBER and tokens.is_in_set(index - 3, BEFORE_ORDINALS):
                return tokens.is_starter(index)
        # A short word before a lower-case one is likely an abbreviation, unless the writer uses no capitals.
        return (
            tokens.get_initial_kind(index) != LOWER
            or length > 3
            or tokens.get_initial_kind(self.first) == LOWER
            or tokens.is_spaced(index - 1)
            or tokens.is_in_set(index - 2, STARTERS)
            or (tokens.get_code(index, 0) == ord("i") and tokens.get_length(index) == 1)
        )

    @cython.cfunc
    def starts_after_unspaced_ending(self, index: cython.int) -> cython.bint:
        tokens = self.tokens
        if self.ending == ELLIPSIS and not self.is_closed:
            return index - self.first > 3 and tokens.is_starter(index)
        if self.ending not in (PERIOD, EXCLAMATION):
            return False
        if self.is_full_stop:
            # Not where the next token would come out differently at the start of a text.
            last = KIND_BY_FIRST_CODE[tokens.get_code(index - 1, tokens.get_length(index - 1) - 1)]
            return last in (EXCLAMATION, CLOSER, QUOTE, EMOTICON) and tokens.get_code(index, 0) not in b"-+."
        if index == self.citation_end:
            return tokens.get_initial_kind(index) == CAPITAL
        was_word: cython.bint = (
            tokens.get_kind(index - 2) == LOWER and tokens.get_length(index - 2) > 1 and not self.is_closed
        )
        if not was_word or tokens.is_starter(index):
            return was_word
        # A missing space in running prose, unlike in `file.Open`.
        return (
            index - self.first > 4
            and tokens.get_kind(index) == (LOWER if self.ending == EXCLAMATION else CAPITAL)
            and KIND_BY_FIRST_CODE[tokens.get_code(index, 1)] == LOWER
            and tokens.get_length(index - 2) > 3
            and tokens.get_kind(index + 1) == LOWER
        )

    @cython.cfunc
    def starts_after_line_break(self, index: cython.int) -> cython.bint:
        tokens = self.tokens
        if (
            tokens.get_initial_kind(index) == BULLET or tokens.get_code(index, 0) == ord("*")
        ) and tokens.get_length(index) == 1:
            return tokens.is_spaced(index + 1)
        if (
            tokens.bounds[2 * index - 1] - self.line_start > MAX_SHORT_LINE_LENGTH
            or tokens.get_initial_kind(index) == LOWER
        ):
            return False
        last = tokens.get_kind(index - 1)
        if last == SEPARATOR:
            return tokens.get_code(index - 1, 0) == ord(":") or index - self.first <= 4
        return last != ABBREVIATION and not (last == LOWER and tokens.is_in_set(index - 1, STARTERS))

    @cython.cfunc
    def starts_without_ending(self, index: cython.int) -> cython.bint:
        """For mail and web text, where addresses, time stamps, rules and greetings have no final period."""
        tokens = self.tokens
        length = index - self.first
        last = tokens.get_kind(index - 1)
        if tokens.is_time_stamp(index):
            return last != ABBREVIATION and (last != LOWER or tokens.is_email(index - 1))
        if length >= 3 and tokens.get_code(index - 1, 1) == ord("M") and tokens.is_time_stamp(index - 3):
            return True
        if tokens.is_url(index - 1):
            return tokens.get_initial_kind(index) == CAPITAL or tokens.is_url(index)
        if tokens.is_horizontal_rule(index):
            return not tokens.is_horizontal_rule(index - 1) and tokens.get_code(index, 0) != ord("_")
        if tokens.get_initial_kind(index) != CAPITAL:
            return tokens.get_initial_kind(index) == BULLET and tokens.equals_word(index - 1, b">>")
        if tokens.is_horizontal_rule(index - 1):
            return True
        if tokens.is_email(index - 1):  # A signature continues after the name and the address.
            return tokens.get_initial_kind(index - 2) != CAPITAL or tokens.is_starter(index)
        if tokens.get_code(index - 1, 0) == ord(">"):
            return tokens.is_email(index - 2) or (
                length > 2 and tokens.get_length(index - 1) == 2
            )  # <<a.doc>>
        if last in (SEPARATOR, BULLET):
            return self.starts_after_salutation(index)
        # A name or a number, and then a word that is only capitalized for starting a sentence.
        return (
            ((last == CAPITAL and length > 1) or (last == NUMBER and length > 2))
            and tokens.get_length(index) > 1
            and (tokens.get_kind(index + 1) == LOWER or tokens.get_code(index + 1, 0) == ord("'"))
            and tokens.get_kind(index) == CAPITAL
            and tokens.is_starter(index)
        )

    @cython.cfunc
    def starts_after_salutation(self, index: cython.int) -> cython.bint:
        tokens = self.tokens
        length = index - self.first
        if length > 5 or (tokens.get_length(index) == 1 and tokens.get_code(index - 1, 0) == ord(",")):
            return False
        if length <= 3 and tokens.is_in_set(index - 2, SIGN_OFFS):
            return tokens.get_kind(index + 1) not in (PERIOD, EXCLAMATION, SEPARATOR)
        return (
            tokens.is_in_set(self.first, GREETINGS)
            and tokens.get_kind(index) == CAPITAL
            and tokens.is_starter(index)
        )

    @cython.cfunc
    def detect_closer(self, index: cython.int, kind: cython.uchar) -> cython.bint:
        """A quote attaches to its unspaced side. With spaces on both sides, it closes an open quotation."""
        tokens = self.tokens
        if kind != QUOTE:
            return kind == CLOSER
        is_double: cython.bint = tokens.get_code(index, 0) == ord('"')
        before, after = tokens.is_spaced(index), tokens.is_spaced(index + 1)
        if before != after:
            is_closer: cython.bint = after
        elif is_double:
            is_closer = self.in_quotes or (
                not before and tokens.get_initial_kind(index + 1) in (SEPARATOR, CLOSER, EXCLAMATION)
            )
        else:
            is_closer = not before or tokens.get_code(index, 0) == ord("'")
        if is_double:
            self.in_quotes = not is_closer
        return is_closer

    @cython.cfunc
    def detect_citation(self, index: cython.int) -> cython.void:
        tokens = self.tokens
        is_bracketed: cython.bint = tokens.get_code(index, 0) == ord("[")
        # In a bibliography, `[2]` starts an entry as `[1]` did.
        if is_bracketed and tokens.is_spaced(index) and tokens.get_code(self.first, 0) == ord("["):
            return
        if self.ending in (PERIOD, EXCLAMATION) or (self.ending == ABBREVIATION and is_bracketed):
            self.citation_end = (
                tokens.find_citation_end(index, index == self.citation_end) or self.citation_end
            )

    @cython.cfunc
    def protect_span(self, index: cython.int, kind: cython.uchar) -> cython.void:
        """Join a list marker or an embedded quotation that starts at `index` to the token after it."""
        tokens = self.tokens
        end: cython.int = 0
        if kind in (QUOTE, OTHER) and tokens.get_code(index, 0) in b'{"':
            end = tokens.find_embedded_quote_end(index) if tokens.is_cjk(index + 1) else 0
        elif (
            index == self.first
            or (index == self.first + 1 and tokens.get_initial_kind(self.first) == BULLET)
            or (index == self.first + 1 and tokens.get_code(self.first, 0) in b"#*")
            or (kind == NUMBER and tokens.get_code(index - 1, 0) == ord(":") and tokens.starts_list(index))
        ):
            end = tokens.find_marker_end(index)
            if end:
                self.marker = index
        self.protected_end = max(self.protected_end, end or -1)

    @cython.cfunc
    def starts_sentence(self, index: cython.int) -> cython.bint:
        """Also advances the state past the token."""
        tokens = self.tokens
        kind = tokens.get_kind(index)
        break_count = tokens.count_line_breaks(index) if index else 2
        if (
            kind == LOWER
            and not break_count
            and not self.ending
            and self.marker < 0
            and not tokens.is_url(index)
        ):
            return False  # most tokens
        if kind == SEPARATOR and not break_count and not self.ending:
            return False
        if break_count > 1:
            self.in_quotes = False
        if break_count:
            self.citation_end = self.protected_end = -1
        elif self.ending and kind in (NUMBER, OTHER) and index >= self.citation_end:
            self.detect_citation(index)
        if index < self.citation_end:
            return False
        is_closer = self.detect_closer(index, kind)
        if break_count > 1:
            starts: cython.bint = True
        elif is_closer or kind in (PERIOD, EXCLAMATION, SEPARATOR, EMOTICON) or index <= self.protected_end:
            starts = False
        else:
            starts = (
                (self.ending and self.starts_after_ending(index))
                or (break_count and self.starts_after_line_break(index))
                or (tokens.is_spaced(index) and self.starts_without_ending(index))
                or (self.marker >= 0 and tokens.is_next_marker(self.marker, index))
            )
        if break_count:
            self.line_start = tokens.bounds[2 * index]
        if starts:
            self.first, self.ending, self.marker = index, 0, -1
        if not is_closer and (kind in (QUOTE, OTHER, NUMBER) or index <= self.first + 1):
            self.protect_span(index, kind)
        if is_closer:
            self.is_closed = True
        elif kind == PERIOD and self.ending in (PERIOD, ELLIPSIS) and not self.is_closed:  # . . .
            self.ending = ELLIPSIS
        elif kind != EMOTICON or not self.ending:
            self.ending = kind if kind <= ELLIPSIS else 0
            if kind == PERIOD and tokens.is_abbreviation_period(index):
                self.ending = ABBREVIATION
            self.ending_index = index
            self.is_closed = False
            self.is_full_stop = tokens.get_code(index, 0) == FULL_STOP
        return starts


def find_sentences(
    texts: object, bounds: cython.const[cython.int][::1], offsets: cython.const[cython.longlong][::1]
) -> tuple:
    """Return the bounds and offsets of the sentences of `texts`, given the tokens' `bounds` and `offsets`."""
    sentence_array = arrays.clone(array("i"), bounds.shape[0], False)
    offsets_array = arrays.clone(array("q"), offsets.shape[0], True)
    sentences: cython.int[::1] = sentence_array
    sentence_offsets: cython.longlong[::1] = offsets_array
    starts: cython.longlong[::1] = texts.starts
    all_codes: bytes = texts.codes
    codes: cython.p_const_uchar = all_codes
    splitter: _SentenceSplitter = _SentenceSplitter()
    tokens: _Tokens = _Tokens()
    splitter.tokens = tokens
    bound_count: cython.Py_ssize_t = 0
    index: cython.int
    for text in range(starts.shape[0]):
        tokens.text = codes + starts[text]
        tokens.count = offsets[text + 1] - offsets[text]
        if tokens.count:
            tokens.bounds = cython.address(bounds[2 * offsets[text]])
        for index in range(tokens.count):
            if splitter.starts_sentence(index):
                sentences[bound_count] = tokens.bounds[2 * index]
                bound_count += 2
            sentences[bound_count - 1] = tokens.bounds[2 * index + 1]
        sentence_offsets[text + 1] = bound_count // 2
    return sentence_array, offsets_array


def find_first_tokens(
    bounds: cython.const[cython.int][::1],
    offsets: cython.const[cython.longlong][::1],
    sentences: cython.const[cython.int][::1],
    sentence_offsets: cython.const[cython.longlong][::1],
) -> Any:
    """Return the index of the first token at or after the start of each sentence, then the token count.

    The tokens are the spans (`bounds`, `offsets`), and the sentences are (`sentences`, `sentence_offsets`).
    """
    first_tokens = array("q")
    for text in range(offsets.shape[0] - 1):
        sentence: cython.longlong = sentence_offsets[text] + 1
        for token in range(offsets[text], offsets[text + 1]):
            starts: cython.bint = token == offsets[text]
            while sentence < sentence_offsets[text + 1] and sentences[2 * sentence] <= bounds[2 * token]:
                sentence += 1
                starts = True
            if starts:
                first_tokens.append(token)
    first_tokens.append(offsets[offsets.shape[0] - 1])
    return first_tokens
