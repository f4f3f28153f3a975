"""Language identification: the bundled model, and the trainer against a direct computation."""

import math
import pickle
import unicodedata
from collections import Counter
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nlpcli
from nlpcli.langid.kernels.scoring import split_words
from nlpcli.langid.model import ScoringSettings
from nlpcli.langid.training import estimate_weights
from tests.contracts.langid import LABELLED
from tests.running import MODELS, run_nlpcli, run_with_workers
from tools.langid_corpus import convert_to_cyrillic, convert_to_serbian

SENTENCES = [
    ("en", "The library closes early on Fridays during the summer."),
    ("de", "Die Bibliothek schließt im Sommer freitags früher."),
    ("fr", "La bibliothèque ferme plus tôt le vendredi pendant l'été."),
    ("es", "La biblioteca cierra más temprano los viernes durante el verano."),
    ("pl", "Latem biblioteka jest zamykana wcześniej w piątki."),
    ("tr", "Kütüphane yaz aylarında cuma günleri erken kapanıyor."),
    ("vi", "Thư viện đóng cửa sớm vào thứ sáu trong mùa hè."),
    ("ru", "Летом библиотека закрывается по пятницам раньше."),
    ("sr", "Деца су увек желела да виде где је река."),
    ("sr", "Deca su uvek želela da vide gde je reka."),
    ("hr", "Djeca su uvijek željela vidjeti gdje je rijeka."),
    ("el", "Η βιβλιοθήκη κλείνει νωρίς τις Παρασκευές."),
    ("ar", "تغلق المكتبة أبوابها مبكرا يوم الجمعة."),
    ("ja", "夏の間、図書館は金曜日に早く閉まります。"),
    ("zh", "夏天图书馆星期五提前关门。"),
    ("zh", "夏天圖書館星期五提前關門。"),
    ("ko", "여름에는 도서관이 금요일에 일찍 문을 닫습니다."),
]


@cache
def load_bundled_model():
    return nlpcli.load_model("langid")


def identify_text(text, **options):
    [record] = load_bundled_model().apply([text], **options)
    return record


@pytest.mark.parametrize(("language", "text"), SENTENCES)
def test_case_addresses_numbers_and_normalization_do_not_change_the_language(language, text):
    variants = [
        text,
        text.upper(),
        unicodedata.normalize("NFD", text),
        f'<p class="the main text">{text}</p> 12:30 https://example.org/the/other/page ann@example.org',
        f"{text} " * 500,
    ]
    assert [identify_text(variant)["language"] for variant in variants] == [language] * len(variants)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("pl", "Latem biblioteka jest zamykana wczesniej w piatki."),
        ("tr", "Kutuphane yaz aylarinda cuma gunleri erken kapaniyor."),
        ("vi", "Thu vien dong cua som vao thu sau trong mua he."),
        ("de", "Gestern hat John Smith die Washington Post gelesen."),
        ("ru", "Вчера вышел новый Microsoft Windows Server."),
    ],
)
def test_missing_diacritics_and_foreign_names(language, text):
    assert identify_text(text)["language"] == language


@pytest.mark.parametrize(
    "text",
    [
        *("", " \n", "12 345,6 %", "?!", "🦉🦉", "x", "https://example.org/about-the-owls", "3f9a0c1be77d"),
        "গ্রন্থাগার আজ বন্ধ",
        "Գրադարանը",
        "Maktabaddu waxay xirantaa goor hore maalmaha Jimcaha inta lagu jiro xagaaga.",
    ],
)
def test_no_evidence_or_an_unknown_language_is_undetermined(text):
    record = identify_text(text)
    assert (record["language"], record["language_probability"]) == ("und", 0)


def test_a_long_text_is_sampled_throughout():
    text = f"{SENTENCES[0][1]} " * 60 + f"{SENTENCES[1][1]} " * 600
    assert identify_text(text)["language"] == "de"


def test_languages_restricts_the_candidates():
    record = identify_text("La casa grande", languages=["IT,fr"], top=5)
    assert list(record["languages"]) == ["it", "fr"]
    assert 'no "xx"; it has af, ar' in run_nlpcli("langid", "--languages", "en,xx", stdin="a", code=2).err


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.text(max_size=40), min_size=1, max_size=4))
def test_probabilities_are_sorted_and_independent_of_the_batch(texts):
    for text, record in zip(texts, load_bundled_model().apply(texts, top=57), strict=True):
        values = list(record["languages"].values())
        assert values == sorted(values, reverse=True)
        assert sum(values) < 1.01
        assert record["language_probability"] == record["languages"].get(record["language"], 0)
        assert record["languages"] == identify_text(text, top=57)["languages"]


def test_the_users_language_is_preserved_and_workers_agree():
    records = [{"text": text, "language": "mine"} for _, text in SENTENCES]
    result = run_nlpcli("langid", stdin=records)
    assert {record["original_language"] for record in result.records} == {"mine"}
    assert run_with_workers("langid", stdin=records).stdout == result.stdout
    assert run_nlpcli("langid", stdin=result.stdout).stdout == result.stdout


def test_words_exclude_addresses_and_identifiers():
    text = "L'Été <b>z.B.</b> www.example.org @ann mp3 a_b İki 東京へ"
    assert split_words(text) == ["l", "été", "z", "b", "iki", "東", "京", "へ"]


def compute_word_probability(counts, word):
    """Interpolated Kneser-Ney of order 4, by recursion, mixed with the word counts."""
    padded = [f" {known} " for known in counts]

    def count_ngram(ngram):
        if len(ngram) == 4 or (len(ngram) > 1 and ngram[0] == " "):
            return sum(text.startswith(ngram, start) for text in padded for start in range(len(text)))
        return sum(any(char + ngram in text for text in padded) for char in " abc")

    def predict_char(context, char):
        lower = predict_char(context[1:], char) if context else 1 / 200
        followers = [count for other in " abc" if (count := count_ngram(context + other))]
        own = max(count_ngram(context + char) - 0.9, 0)
        return (own + 0.9 * len(followers) * lower) / sum(followers) if followers else lower

    text = f" {word} "
    spelling = math.prod(predict_char(text[max(0, end - 3) : end], text[end]) for end in range(1, len(text)))
    return (max(counts[word] - 0.8, 0) + 0.8 * len(counts) * spelling) / counts.total()


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.text("abc", min_size=2, max_size=5))
def test_the_odds_equal_those_of_the_backoff_models(word):
    counts = [Counter(["ab", "ab", "abc", "cab", "bb"]), Counter(["ba", "cca", "cca", "abca", "ab"])]
    scoring = ScoringSettings(max_penalty=127, unknown_penalty=10_000, temperature=80)
    model = nlpcli.LanguageIdentifier(["x", "y"], estimate_weights(counts), scoring)
    [record] = model.apply([word], top=2)
    expected = math.log(compute_word_probability(counts[0], word) / compute_word_probability(counts[1], word))
    actual = 10 * math.log(record["languages"]["x"] / record["languages"]["y"])
    assert actual == pytest.approx(expected, abs=0.6)  # Each weight is rounded to an eighth.


@pytest.mark.parametrize("name", ["langid.nlp", "langid.jsonl"])
def test_a_stored_model_identifies_its_training_texts(name):
    model = pickle.loads(pickle.dumps(nlpcli.load_model(MODELS / name)))
    assert [record["language"] for record in model.apply(LABELLED)] == ["en", "de", "fr"]


def test_priors_multiply_the_odds():
    records = [{"text": "same words", "label": label} for label in "ab"]
    [record] = nlpcli.train_language_identifier(records, priors="b=3").apply(["same"], top=2)
    assert record["languages"]["b"] / record["languages"]["a"] == pytest.approx(3, rel=0.06)


@pytest.mark.parametrize(
    ("records", "priors", "message"),
    [
        ([{"text": "12", "label": "en"}], None, "have no words"),
        ([{"text": "owl", "label": "und"}], None, "is no language"),
        (LABELLED, "en=0", "positive numbers"),
        (LABELLED, "en", "positive numbers"),
        (LABELLED, "it=2", 'names "it"'),
    ],
)
def test_bad_training_input_is_rejected(records, priors, message):
    with pytest.raises(nlpcli.NlpcliError, match=message):
        nlpcli.train_language_identifier(records, priors=priors)


def test_croatian_is_converted_to_serbian():
    assert (
        convert_to_cyrillic(convert_to_serbian("tko nije vidio lijepo mjesto")) == "ко није видео лепо место"
    )
