"""The word tokenizers: known answers, and agreement with reference implementations."""

import gzip
import subprocess
import sys
import unicodedata

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from nlpcli.errors import UsageError
from nlpcli.text import english
from nlpcli.text.segment import TOKENIZERS, compute_term_mask, word_spans
from tests.running import get_corpus_path
from tests.text import penn_reference
from tests.text.fragments import texts

REFERENCE_PATTERNS = {
    keep_hyphens: penn_reference.compile_pattern(keep_hyphens) for keep_hyphens in (False, True)
}


def split_words(text, *arguments, **options):
    return word_spans([text], *arguments, **options).cut([text])[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I can't, and she won't.", "I ca n't , and she wo n't ."),
        ("don’t, DON'T; shouldn't've", "do n’t , DO N'T ; should n't 've"),
        ("Ann's dogs' bones", "Ann 's dogs ' bones"),
        ("O'Neill's o'clock rock'n'roll", "O'Neill 's o'clock rock'n'roll"),
        ("'d' is 'quoted'", "' d ' is ' quoted '"),
        ("cannot gonna didnt", "can not gon na did nt"),
        ("im dont cant wont its", "im dont cant wont its"),
        (
            "Dr. J. Smith, Ph.D., of Acme Inc. left the U.S.",
            "Dr. J. Smith , Ph.D. , of Acme Inc. left the U.S.",
        ),
        (
            "So did I. No. 5 said no. It was e.g. tea, etc...",
            "So did I . No. 5 said no . It was e.g. tea , etc ...",
        ),
        ("under the sun. 3 came", "under the sun . 3 came"),
        ("$1,234.50 is 5% of -3.5e", "$ 1,234.50 is 5 % of - 3.5e"),
        ("-5 (+.25) 7-5 1914-1918", "-5 ( +.25 ) 7 - 5 1914 - 1918"),
        ("3rd '90s 1990's 4G 10kg 5:30pm 6p.m.", "3rd '90s 1990's 4G 10 kg 5:30 pm 6 p.m."),
        ("2024-01-31, 1/2, 12/25/99, 555-867-5309.", "2024-01-31 , 1/2 , 12/25/99 , 555-867-5309 ."),
        ("well-known e-mail, non-co-operation", "well - known e-mail , non-co-operation"),
        ("(https://example.org/a?b=1).", "( https://example.org/a?b=1 ) ."),
        (
            "http://example.org/Owl_(bird), www.example.org!",
            "http://example.org/Owl_(bird) , www.example.org !",
        ),
        (
            "看https://example.org/wiki/上海。https://example.org好",
            "看 https://example.org/wiki/上海 。 https://example.org 好",
        ),
        (
            "<ann.lee+x@mail.example.org>. example.com/a, notes_v2.txt.",
            "< ann.lee+x@mail.example.org > . example.com/a , notes_v2.txt .",
        ),
        ("It ended.Then comp.lang.c", "It ended . Then comp . lang . c"),
        ("@ann_lee #owls #1 AT&T C++ C# b/c and/or", "@ann_lee #owls # 1 AT&T C++ C# b/c and / or"),
        ("snake_case _stress_", "snake_case _ stress _"),
        ("What?! No... yes -- so :-) <3", "What ?! No ... yes -- so :-) <3"),
        ("f(x) is ( odd ) :)", "f ( x ) is ( odd ) :)"),
        ("“Stop.” Ann left.", "“ Stop . ” Ann left ."),
        ("👩🏽‍🚀🇧🇷🇯🇵", "👩🏽‍🚀 🇧🇷 🇯🇵"),
        ("ok👍👍🏿❤️1️⃣2️⃣", "ok 👍 👍🏿 ❤️ 1️⃣ 2️⃣"),
        ("नमस्ते दुनिया।", "नमस्ते दुनिया ।"),
        ("café cafe\u0301!", "café cafe\u0301 !"),
        ("我住在上海2024年", "我 住 在 上 海 2024 年"),
        ("コーヒーを飲む", "コーヒー を 飲 む"),
        ("น้ำดี", "น้ ำ ดี"),
        ("안녕 세상, می\u200cخواهم ٣٫٥؟", "안녕 세상 , می\u200cخواهم ٣ ٫ ٥ ؟"),
        ("I don´t know, it`s Ann′s, weʼre O´Neill＇s", "I do n´t know , it `s Ann ′s , we ʼre O´Neill ＇s"),
        ("`foo`s and ``quoted´´ 5′ мʼята", "` foo ` s and `` quoted ´ ´ 5 ′ мʼята"),
        ("２３．５度．", "２３．５ 度 ．"),
        (
            "https://example.org/one,https://example.com/two",
            "https://example.org/one , https://example.com/two",
        ),
        ("www.example.org/a;www.example.com|ftp://b", "www.example.org/a ; www.example.com | ftp://b"),
        ("http://example.org,which", "http://example.org , which"),
        ("http://example.org/@1.5,2.5?to=http://b", "http://example.org/@1.5,2.5?to=http://b"),
        ("H₂O col·lega", "H₂O col·lega"),
        ("\ufeffa\x00b\xa0c\u200bd\u200e\r\n", "a b c d"),
    ],
)
def test_penn_gives_expected_tokens(text, expected):
    assert split_words(text) == expected.split(" ")
    assert penn_reference.find_tokens(REFERENCE_PATTERNS[False], text) == expected.split(" ")


def test_legacy_rules_keep_the_tokens_that_older_models_were_trained_on():
    tokens = split_words("don´t ３．５ http://a/b,http://c", legacy_rules=True)
    assert tokens == ["don", "´", "t", "３", "．", "５", "http://a/b,http://c"]


def test_keep_hyphens_preserves_compounds():
    assert split_words("A well-known 3-year-old's toy - no", keep_hyphens=True) == [
        *("A", "well-known", "3-year-old", "'s", "toy", "-", "no")
    ]


def test_penn_is_idempotent():
    tokens = split_words("I can't say it's Dr. Lee's, e.g. at 5:30pm in the '90s (see www.example.org).")
    assert split_words(" ".join(tokens)) == tokens


@settings(max_examples=1500)
@given(texts, st.booleans())
def test_penn_equals_reference(text, keep_hyphens):
    assert split_words(text, keep_hyphens=keep_hyphens) == penn_reference.find_tokens(
        REFERENCE_PATTERNS[keep_hyphens], text
    )


def test_penn_equals_reference_on_every_character():
    chars = [chr(code) for code in range(0x1FB00) if unicodedata.category(chr(code)) not in ("Cn", "Co")]
    text = " ".join(f"a{char}{char}1 {char}." for char in chars if not "\u4e10" < char < "\ud700")
    assert split_words(text) == penn_reference.find_tokens(REFERENCE_PATTERNS[False], text)


@settings(max_examples=100)
@given(st.lists(texts, max_size=5), st.sampled_from(TOKENIZERS))
def test_batch_equals_individual_texts(batch, tokenizer):
    assert word_spans(batch, tokenizer).cut(batch) == [split_words(text, tokenizer) for text in batch]


@pytest.mark.parametrize(
    "unit",
    [
        "x.",
        "x",
        "ab.",
        "a-",
        "a@",
        "a'",
        "a_",
        "1/",
        "1,",
        "co-",
        "www.a(",
        "a://[",
        "a://b/,",
        "a´",
        ":)",
        "^_",
        "🇧",
        "\u0301",
        "👩\u200d",
    ],
)
@pytest.mark.parametrize("tokenizer", TOKENIZERS)
def test_long_unspaced_text_is_covered_in_linear_time(unit, tokenizer):
    # Quadratic work on this many characters would take minutes.
    text = unit * 200_000 + "é"
    bounds = word_spans([text], tokenizer).bounds
    assert (bounds[0], bounds[-1], bounds[1:-1:2]) == (0, len(text), bounds[2::2])


def test_five_megabytes_without_a_space_are_one_word():
    assert word_spans(["x" * 5_000_000]).pairs(0) == [(0, 5_000_000)]


@settings(max_examples=200)
@given(texts | st.text())
def test_whitespace_is_str_split_and_char_is_regex_graphemes(text):
    assert split_words(text, "whitespace") == text.split()
    assert "".join(split_words(text, "char")) == text
    if not regex.search(r"\p{Regional_Indicator}|\p{InCB=Linker}|\u200d", text):
        assert split_words(text, "char") == regex.findall(r"\X", text)


@pytest.mark.parametrize(
    ("tokenizer", "text", "expected"),
    [
        (
            "unicode",
            "The (“brown”) fox can’t jump 32.3 feet?",
            "The|(|“|brown|”|)|fox|can’t|jump|32.3|feet|?",
        ),
        ("unicode", 'a_1 U.S. צה"ל カメラ上海\r\n🇧🇷🇯🇵', 'a_1|U.S|.|צה"ל|カメラ|上|海|🇧🇷|🇯🇵'),
        ("char", "e\u0301 👩🏽‍🚀🇧🇷🇯🇵\r\n", "e\u0301| |👩🏽‍🚀|🇧🇷|🇯🇵|\r\n"),
        ("char", "हिन्दी\u1112\u1161\u11ab", "हि|न्दी|\u1112\u1161\u11ab"),
    ],
)
def test_unicode_tokenizers_follow_uax29(tokenizer, text, expected):
    assert split_words(text, tokenizer) == expected.split("|")


@pytest.mark.parametrize(
    ("name", "tokenizer", "count"), [("Word", "unicode", 1823), ("Grapheme", "char", 602)]
)
def test_unicode_tokenizers_pass_conformance_files(name, tokenizer, count):
    path = get_corpus_path(f"formats/unicode/{name}BreakTest.txt.gz")
    lines = gzip.decompress(path.read_bytes()).decode().split("\n")
    cases = [case for line in lines if (case := line.partition("#")[0].strip("÷ \t"))]
    assert len(cases) == count
    for case in cases:
        segments = ["".join(chr(int(code, 16)) for code in part.split("×")) for part in case.split("÷")]
        expected = segments if tokenizer == "char" else [part.lstrip() for part in segments if part.strip()]
        assert split_words("".join(segments), tokenizer) == expected, case


def test_term_mask_excludes_punctuation():
    terms = ["x", "7", "n't", "U.S.", "上", "👍", "🇧🇷", "#️⃣", "½", "नमस्ते"]
    others = ["", " ", ".", "--", "$", "。", "“", "©", ":)", "\u0301"]
    assert list(compute_term_mask(terms + others)) == [1] * len(terms) + [0] * len(others)


def test_unknown_tokenizer_is_rejected():
    with pytest.raises(UsageError, match="penn, unicode"):
        word_spans(["x"], "pen")


def test_word_lists_fit_the_scanner():
    listed = " ".join(value for name, value in vars(english).items() if name.isupper()).split()
    assert all(regex.fullmatch("[a-z]{1,12}", word.replace("|", "")) for word in listed)
    assert len(set(listed)) < 800  # well below the size of the table


def test_western_text_needs_neither_regex_nor_numpy():
    program = (
        "import sys; from nlpcli.text.segment import sentence_spans; sentence_spans(['“Café” – don’t…']);"
        "print({'regex', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
