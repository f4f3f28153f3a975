"""Concordances and collocates."""

import math
from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

import nlpcli
from tests.running import run_nlpcli

TAGGED = {
    "text": "She was  running; he runs.",
    "tokens": ["She", "was", "running", ";", "he", "runs", "."],
    "tags": ["PRP", "VBD", "VBG", ":", "PRP", "VBZ", "."],
    "lemmas": ["she", "be", "run", ";", "he", "run", "."],
}


def find_matches(data, query, **options):
    return [(line["match"], line["offset"]) for line in nlpcli.find_occurrences(data, query=query, **options)]


@pytest.mark.parametrize(
    ("text", "query", "options", "expected"),
    [
        ("Cat, concat, cats, CAT's", "cat", {}, [("Cat", 0), ("CAT", 19)]),
        ("Cat cat", "cat", {"case_sensitive": True}, [("cat", 4)]),
        ("İİ ΟΔΟΣ", "οδος", {}, [("ΟΔΟΣ", 3)]),
        ("New\n York", "new york", {}, [("New\n York", 0)]),
        ("I don’t", "don't", {}, [("don’t", 2)]),
        ("cafe\u0301 café cafe", "café", {}, [("cafe\u0301", 0), ("café", 6)]),
        ("किताब कि", "कि", {}, [("कि", 6)]),
        ("我住在北京市", "北京", {}, [("北京", 3)]),
        ("C++ or C", "c++", {}, [("C++", 0)]),
        ("why? whys", r"why\?", {}, [("why?", 0)]),
        ("a cat, a dog", ["dog", "ca*", "cat"], {}, [("cat", 2), ("dog", 9)]),
        ("Colour color", r"colou?r|x*", {"regex": True}, [("Colour", 0), ("color", 7)]),
    ],
)
def test_text_queries(text, query, options, expected):
    assert find_matches([text], query, **options) == expected


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(st.text("abé", min_size=1, max_size=3), max_size=6), min_size=1, max_size=3),
    st.lists(st.text("abé*?", min_size=1, max_size=3), min_size=1, max_size=2),
    st.sampled_from([None, "tokens"]),
)
def test_wildcards_agree_with_fnmatch(documents, patterns, on):
    expected = [
        (" ".join(words[index : index + len(patterns)]), sum(len(word) + 1 for word in words[:index]))
        for words in documents
        for index in range(len(words) - len(patterns) + 1)
        if all(map(fnmatchcase, words[index:], patterns, strict=False))
    ]
    assert find_matches(list(map(" ".join, documents)), " ".join(patterns), on=on) == expected


@pytest.mark.parametrize(
    ("query", "options", "expected"),
    [
        ("run", {"on": "lemmas"}, [("running", 9), ("runs", 21)]),
        ("[lemmas=be] [tags=VBG]", {}, [("was  running", 4)]),
        ("[lemmas=run tags!=VBG]", {}, [("runs", 21)]),
        ("she [] running", {}, [("She was  running", 0)]),
        ("PRP VB[DZ]", {"on": "tags", "regex": True}, [("She was", 0), ("he runs", 18)]),
        ("he [tags=VB[DZ]]", {"regex": True}, [("he runs", 18)]),
    ],
)
def test_token_queries(query, options, expected):
    assert find_matches([TAGGED], query, **options) == expected


def test_lemmas_come_from_conllu():
    sentence = "1\tMice\tmouse\tNOUN\t_\t_\t_\t_\t_\t_\n2\tran\trun\tVERB\t_\t_\t_\t_\t_\t_\n\n"
    result = run_nlpcli("concordance --from conllu -q '[lemmas=mouse] [upos=VERB]'", stdin=sentence)
    assert result.record == {"id": 1, "left": "", "match": "Mice ran", "right": "", "offset": 0}


def test_a_line_keeps_the_metadata_and_the_offset_in_the_document():
    record = {"text": "An old owl flew.", "sentence": 1, "offset": 100, "match": "cup final"}
    assert run_nlpcli("concordance -q owl --width 4", stdin=[record]).record == {
        "id": 1,
        "sentence": 1,
        "original_match": "cup final",
        "left": "old ",
        "match": "owl",
        "right": " fle",
        "offset": 107,
    }


def test_aligned_lines_count_terminal_columns():
    result = run_nlpcli("concordance -q owl --width 5 --to aligned", stdin=[{"text": "大きな owl\nowl\x1b"}])
    assert result.out.splitlines()[0].startswith("きな [owl] owl")
    assert result.out.splitlines()[1].startswith(" owl [owl]")
    assert "\x1b" not in result.out


def test_collocates_count_each_word_once():
    texts = ["Strong tea, strong tea.", "hot and strong tea today", "a strong man", "a b c d e f"]
    [record] = nlpcli.find_collocates(texts, query="tea", window=1)
    expected = chi2_contingency([[3, 1], [1, 10]], correction=False, lambda_="log-likelihood").statistic
    assert record == {"term": "strong", "count": 3, "corpus_count": 4, "score": pytest.approx(expected)}
    [record] = nlpcli.find_collocates(texts, query="tea", window=1, measure="pmi")
    assert record["score"] == pytest.approx(math.log2(3 * 15 / 16))
    assert nlpcli.find_collocates([*texts, ""], query="coffee") == []


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("-q ' '", 2, "--query is empty"),
        ("-q '(' --regex", 2, "not a regular expression"),
        ("-q a --window 2", 2, "--window needs --collocates"),
        ("-q a --on tags", 1, ':1: no "tags" field'),
        ("-q a --on lemmas", 1, ':1: "lemmas" has 1 items, but the text has 2 tokens'),
    ],
)
def test_errors(options, code, message):
    assert (
        message
        in run_nlpcli(f"concordance {options}", stdin=[{"text": "a b", "lemmas": ["a"]}], code=code).err
    )
