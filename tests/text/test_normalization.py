import math
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.records import Batch
from nlpcli.text import stages
from nlpcli.text.normalization import fold_term, normalize_term, normalize_terms
from nlpcli.text.prep import BAG_OF_WORDS, PreprocessingConfig, TextOptions
from nlpcli.text.surface_forms import standardize_word
from nlpcli.text.tokenizing import tokenize
from nlpcli.vectors.bow import add_bow
from tests.running import MODELS, run_nlpcli

CHARACTERS = "aIi2ßẞİıﬁǅΣςσÅ\u030a\u0301\u0307²½´’″‐‑－Ａｶﾞ\xad\u200c\u200d\ufe0f❤یᎠꭰ㎒ŉ"


def get_terms(text, **options):
    return list(stages.bags(Batch.of([{"text": text}]), TextOptions(**options)).dicts()[0])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ﬁnal final ＦＩＮＡＬ 𝐅𝐢𝐧𝐚𝐥", ["final"]),
        ("hydro\xadelectric hydro\u2060electric hydro\u200celectric", ["hydroelectric"]),
        ("e\u2010mail e\u2011mail e-mail", ["e-mail"]),
        ("Straße STRASSE STRAẞE", ["strasse"]),
        ("İzmir izmir I\u0307zmir", ["izmir"]),
        ("ΛΟΓΟΣ λογος", ["λογος"]),
        ("ｶﾞｽ ガス", ["ガス"]),
        ("CO₂ co2", ["co2"]),
        ("10² 102 1½", ["10²", "102", "1½"]),
        ("❤\ufe0f ❤ 👩\u200d🚀", ["❤", "👩\u200d🚀"]),
        ("می\u200cشود", ["می\u200cشود"]),
        ("мʼяч м’яч", ["м'яч"]),
        ("Acme ™", ["acme"]),
    ],
)
def test_variants_of_a_word_are_one_readable_term(text, expected):
    assert get_terms(text) == expected


def test_keep_case_normalizes_without_folding():
    assert get_terms("Straße Oﬃce", keep_case=True) == ["Straße", "Office"]


def test_apostrophe_variants_in_clitics_are_normalized():
    clitics = ["n´t", "n`t", "n′t", "n＇t", "nʼt"]
    assert stages.bags(Batch.of([{"tokens": clitics}])).dicts() == [{"n't": 5}]
    assert set(map(standardize_word, clitics)) == {"n't"}


@given(st.text(CHARACTERS, min_size=1, max_size=6))
def test_normalization_is_idempotent(word):
    normalized, folded = normalize_term(word), fold_term(word.lower())
    assert (normalize_term(normalized), fold_term(folded)) == (normalized, folded)


@given(st.text("aZßﬁﬄǅÅ\u030a\u0301Ａｶﾞſµ㎒Ж", min_size=1, max_size=6))
def test_folding_letters_equals_nfkc_casefold(word):
    assert fold_term(word.lower()) == unicodedata.normalize(
        "NFKC", unicodedata.normalize("NFKC", word).casefold()
    )


def test_the_users_own_bag_is_not_normalized():
    assert stages.bags(Batch.of([{"bow": {"x²": 1, "x2": 2}}])).dicts() == [{"x²": 1, "x2": 2}]


@pytest.mark.parametrize("field", ["text", "title"])
@pytest.mark.parametrize("steps", [[], [tokenize], [add_bow], [tokenize, add_bow]])
def test_a_model_without_a_normalization_version_gets_its_own_terms(steps, field):
    batch = Batch.of([{field: "Straße ﬁnal İzmir cafe\u0301"}])
    options = TextOptions(field=field)
    for step in steps:
        batch, options = step(batch, options), TextOptions()
    model = PreprocessingConfig.from_header("penn+lower+bow", BAG_OF_WORDS)
    expected = {"straße": 1, "ﬁnal": 1, "i\u0307zmir": 1, "café": 1}
    assert stages.bags(batch, options, model).dicts() == [expected]


def test_an_edited_bag_is_not_recomputed():
    batch = Batch.of([{"text": "Straße ﬁnal", "prep": "penn+lower+bow", "bow": {"other": 3}}])
    assert stages.bags(
        batch, model=PreprocessingConfig.from_header("penn+lower+bow", BAG_OF_WORDS)
    ).dicts() == [{"other": 3}]


@pytest.mark.parametrize(
    "record",
    [
        {"prep": "penn+lower+bow", "bow": {"straße": 1, "strasse": 1}},
        {"text": "Straße STRASSE", "prep": "penn+lower+bow", "bow": {"straße": 1, "strasse": 1}},
    ],
)
def test_legacy_bag_is_converted(record):
    assert stages.bags(Batch.of([record]), model=BAG_OF_WORDS).dicts() == [{"strasse": 2}]


def test_stemmed_legacy_bag_is_recomputed():
    record = {"text": "ﬂying", "prep": "penn+lower+stem=en+bow", "bow": {"ﬂie": 1}}
    assert stages.bags(Batch.of([record])).dicts() == [{"fli": 1}]


def test_a_stored_model_keeps_its_fields_and_normalization():
    queries = [{"title": "STRAẞE", "meta": {"body": ""}, "text": "ﬁnal"}, {"text": "ﬁnal"}]
    for name in ("nb-fields.jsonl", "nb-fields.nlp"):
        records = run_nlpcli("classify -m", MODELS / name, stdin=queries).records
        assert [(record["prediction"], record["known"]) for record in records] == [("de", 1), ("en", 1)]


@pytest.mark.parametrize("steps", [[], [tokenize], [add_bow], [tokenize, add_bow]])
def test_a_model_without_a_normalization_version_keeps_its_tokenizer_rules(steps):
    batch = Batch.of([{"text": "don´t http://a.org/x,http://b.org"}])
    for step in steps:
        batch = step(batch)
    expected = ["don", "´", "t", "http://a.org/x,http://b.org"]
    assert stages.read_sequences(
        batch, model=PreprocessingConfig.from_header("penn", PreprocessingConfig())
    ).to_lists() == [expected]
    bag = stages.bags(batch, model=PreprocessingConfig.from_header("penn+lower+bow", BAG_OF_WORDS)).dicts()[0]
    assert list(bag) == [token for token in expected if token != "´"]


@pytest.mark.parametrize("lower", [False, True])
def test_skipping_invariant_characters_changes_no_term(lower):
    codes = (*range(0x80, 0x980), *range(0x3000, 0x3100), 0x4E00, 0x9FFF, 0xAC00, 0xD7A3)
    terms = [f"a{chr(code)}a".lower() if lower else f"a{chr(code)}a" for code in codes]
    assert normalize_terms(terms, lower) == list(map(fold_term if lower else normalize_term, terms))


ARPA = "\\data\\\nngram 1=5\n\n\\1-grams:\n-9\t<unk>\n-99\t<s>\n-1\t</s>\n-1\tdon\n-2\tt\n\n\\end\\\n"


@pytest.mark.parametrize("is_tokenized", [False, True])
@pytest.mark.parametrize(
    ("command", "content", "field", "expected"),
    [
        ("ngram-score", ARPA, "logprob", -13 * math.log(10)),
        ("embed", "2 2\ndon 1 0\nt 0 1\n", "vector", [0.5, 0.5]),
    ],
    ids=["arpa", "vectors"],
)
def test_imported_model_keeps_legacy_tokenizer_rules(
    tmp_path, command, content, field, expected, is_tokenized
):
    # The legacy tokens are don, ´ and t. The model has neither of the current ones, do and n´t.
    (tmp_path / "model.txt").write_text(content)
    batch = Batch.of([{"text": "don´t"}])
    records = (tokenize(batch) if is_tokenized else batch).records()
    options = "" if is_tokenized else "--tokenizer penn"
    record = run_nlpcli(f"{command} {options} -m", tmp_path / "model.txt", stdin=records).record
    assert record[field] == pytest.approx(expected)
