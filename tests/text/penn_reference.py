"""The Penn tokenizer as one regular expression: the reference implementation, and a benchmark peer."""

import regex

from nlpcli.text import english


def build_alternation(words):
    """Return a pattern for any of `words` in either case. (?i) would also match `ſ` and the Kelvin sign."""
    alternatives = ["".join(f"[{letter}{letter.upper()}]" for letter in word) for word in words.split()]
    return "(?:" + "|".join(alternatives) + ")"


SPACE = r"[\s\p{Cc}\u061c\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]"
BLANK = rf"[{SPACE}--[\n\x85\u2028\u2029]]"
EMOJI = r"[\p{Extended_Pictographic}--[©®™]]"
EMOJI_TAIL = r"[\ufe0e\ufe0f\u20e3\p{Emoji_Modifier}\U000e0020-\U000e007f]"
MARK = rf"[[\p{{M}}\p{{Cf}}]--{SPACE}--{EMOJI_TAIL}]"
TAIL = rf"[{MARK}{EMOJI_TAIL}]"
KATAKANA = r"[\p{WB=Katakana}\uff9e\uff9f]"
UNSPACED = rf"[[[\p{{Ideographic}}\p{{Han}}\p{{Hiragana}}\p{{lb=SA}}]&&[\p{{L}}\p{{Nl}}]]--{KATAKANA}]"
LETTER = rf"[[\p{{L}}\p{{Nl}}\p{{No}}]--{UNSPACED}--{KATAKANA}--{EMOJI}]"
UPPER = r"[\p{Lu}\p{Lt}]"
CASED = rf"[[\p{{Lu}}\p{{Lt}}\p{{Ll}}]--{EMOJI}--[ა-ჺ]]"
WORD_CHARACTER = rf"[{LETTER}\d{MARK}]"
RUN = rf"{WORD_CHARACTER}++"
WORD_END = rf"(?!{WORD_CHARACTER})"
WORD_START = rf"(?<!{WORD_CHARACTER})"
APOSTROPHE = "['‘’]"
HYPHEN = r"[\-‐‑−]"
CLITIC = rf"{APOSTROPHE}{build_alternation(english.CLITICS)}{WORD_END}"
NOT = rf"[nN]{APOSTROPHE}[tT]{WORD_END}"

URL_PART = rf"(?:[{WORD_CHARACTER}{HYPHEN}/\#$%&+=@\\^_~]|(?<![A-Za-z\d])[{UNSPACED}{KATAKANA}])"
URL_PAUSE = rf"[.,;:!?*|{APOSTROPHE}]"
URL_INSIDE = rf"(?:{URL_PART}|{URL_PAUSE})*+"
URL_BODY = rf"(?:{URL_PART}|\({URL_INSIDE}\)|\[{URL_INSIDE}\])"
URL_START = rf"(?:[A-Za-z]++://|{build_alternation('www')}\.)"
HOST_STEP = rf"(?:(?![/?\#]){URL_PAUSE}{{0,3}}+(?<![,;|]){URL_BODY})"
PATH_STEP = rf"(?:{URL_PAUSE}{{0,3}}+(?!(?<=[,;|]){URL_START}){URL_BODY})"
URL_TAIL = rf"(?:{HOST_STEP}++(?:(?=[/?\#]){PATH_STEP}++)?+|(?=[/?\#]){PATH_STEP}++)"
URL = rf"(?:[A-Za-z]++://|{build_alternation('www')}\.(?={WORD_CHARACTER})|{build_alternation('mailto')}:(?={WORD_CHARACTER})){URL_TAIL}"
EMAIL = rf"{RUN}(?:[._+{HYPHEN}]{RUN}){{0,8}}+(?:\.\.\.)?@{RUN}(?:[._{HYPHEN}]{RUN})*+"
ENDING = rf"(?:(?![A-Z][a-z]{WORD_END}){build_alternation(english.NAME_ENDINGS)}{WORD_END}|[a-z][a-z](?=/))"
HOST_OR_FILE = rf"{RUN}(?:[._{HYPHEN}]{RUN}){{0,7}}\.{ENDING}(?:(?=/|:\d){URL_TAIL})?"

DOTTED_NAME = rf"[a-z]{{2,}}+(?:\.[a-z]{{2,}}+{WORD_END}){{2,}}+"
PERIOD = r"\.(?!\.\.)"
ACRONYM = rf"(?:{CASED}|Ph)(?:\.{CASED}{WORD_END})++(?:{PERIOD})?"
NUMBERED = (
    rf"(?:{build_alternation(english.NUMBER_ABBREVIATIONS)}|(?=[A-Z]){build_alternation(english.CAPITAL_NUMBER_ABBREVIATIONS)})"
    rf"(?=\.{BLANK}?\d)"
)
ABBREVIATION = (
    rf"(?:{build_alternation(english.ABBREVIATIONS)}|(?=[A-Z]){build_alternation(english.CAPITAL_ABBREVIATIONS)}|{NUMBERED}"
    rf"|{WORD_START}(?!I){UPPER}|(?<=et{BLANK})al|v(?=\.{BLANK}{UPPER})){PERIOD}"
)
SHORTHAND = rf"(?:(?<!/)[A-Za-z]/[A-Za-z](?!/)|w/|[Cc]\+\+|[CF]\#){WORD_END}"
FUSED = "|".join(
    f"{build_alternation(head)}(?={build_alternation(tail)}{WORD_END}(?!{APOSTROPHE}))"
    for head, tail in (word.split("|") for word in english.FUSED.split())
)

DIGIT_GROUPS = (
    rf"(?:(?:\d|\d{{3}}|\d{{5}}){HYPHEN}\d{{4}}|\d{{1,4}}(?:(?:{HYPHEN}\d{{1,4}}){{2,4}}|(?:/\d{{1,4}}){{1,4}}))"
    rf"(?!{WORD_CHARACTER}|[/.,:{HYPHEN}]\d)"
)
DIGITS = r"\d++(?:[.,:]\d++)*+"
UNIT = rf"(?:{build_alternation(english.UNITS)}|[ap]\.m){WORD_END}"
SIGNED_NUMBER = (
    rf"(?<![^{SPACE}(\[$=])(?:[+{HYPHEN}]\.?|\.){DIGITS}(?![/{HYPHEN}]\d)(?:{WORD_END}|(?={UNIT}))"
)
ELIDED = rf"{APOSTROPHE}(?:\d\ds?{WORD_END}(?![.,:]\d)|{build_alternation(english.ELISIONS)}{WORD_END})"
ELISION = rf"{WORD_START}(?:{CLITIC}|{ELIDED})(?!{APOSTROPHE})"
NOSE = rf"[{HYPHEN}{APOSTROPHE}]?"
EMOTICON = (
    rf"(?:[:;=]{NOSE}(?:\)++|\(++|[DPp])|:{NOSE}/(?!/)|\^_++\^|{HYPHEN}_++{HYPHEN}|<3(?![.,:]\d)){WORD_END}"
)
TERMINAL = rf"[[\p{{SB=STerm}}.．]--{EMOJI}]"


def find_tokens(compiled_pattern, text):
    """Match on a copy of `text` in which substitute apostrophes and decimal points are ASCII."""
    resolved = regex.sub(r"(?<=\d)．(?=\d)", ".", text)
    for char in "`", "[´′＇]", "ʼ":
        resolved = regex.sub(rf"(?V1){char}(?<=(?<![`\d{CASED}])[\d{CASED}]+.)(?={CASED})", "'", resolved)
    return [text[slice(*match.span())] for match in compiled_pattern.finditer(resolved)]


def compile_pattern(keep_hyphens=False):
    rest = rf"(?:(?!{NOT}){WORD_CHARACTER})*+"
    links = [
        "_++",
        rf"(?!{CLITIC})(?<!\d){APOSTROPHE}(?={LETTER})",
        rf"(?<={UPPER})&(?={UPPER})",
        rf"(?<={LETTER})[·״׳](?={LETTER})",
        *([HYPHEN] if keep_hyphens else []),
    ]
    linked = rf"{rest}(?:(?:{'|'.join(links)}){WORD_CHARACTER}{rest})*+"
    rules = [
        # The most common case comes first only for speed.
        rf"(?!\d|{FUSED}){RUN}(?![._+@:/&\#·״׳{HYPHEN}{APOSTROPHE}])",
        URL,
        EMAIL,
        HOST_OR_FILE,
        DIGIT_GROUPS,
        rf"{DIGITS}(?:(?={UNIT})|(?<=0){APOSTROPHE}s{WORD_END}|{linked})",
        DOTTED_NAME,
        ACRONYM,
        ABBREVIATION,
        SHORTHAND,
        NOT,
        FUSED,
        rf"(?:{build_alternation(english.PREFIXES)}{HYPHEN}(?={WORD_CHARACTER}))*+{WORD_CHARACTER}{linked}",
        rf"(?<={WORD_CHARACTER}){CLITIC}",
        ELISION,
        SIGNED_NUMBER,
        rf"{WORD_START}[@\#](?={LETTER}){RUN}(?:_++{RUN})*+",
        EMOTICON,
        rf"{TERMINAL}++",
        rf"[={HYPHEN}]++>?",
        rf"\*++|_++|\+++|<++|>++|\#++|~++|\$++|/++|…++|[—–]++|{APOSTROPHE}{{2}}|``",
        r"\p{Regional_Indicator}{2}",
        rf"{KATAKANA}[{KATAKANA}{MARK}]*+",
        rf"{EMOJI}(?:{TAIL}++(?<=\u200d){EMOJI})*+",
        ".",
    ]
    return regex.compile(rf"(?V1s)(?!{SPACE})(?>{'|'.join(rules)}){TAIL}*+")
