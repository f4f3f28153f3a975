from collections import Counter

import pytest
import Stemmer

from nlpcli.records import Batch
from nlpcli.text import stages
from nlpcli.text.languages import LANGUAGES, resolve_language
from nlpcli.text.prep import BAG_OF_WORDS, PreprocessingConfig, TextOptions, register_file
from nlpcli.text.segment import word_spans
from nlpcli.text.stopwords import BUILT_IN, guess_stop_list, load_list, parse_list
from nlpcli.text.tokenizing import tokenize
from nlpcli.vectors.bow import add_bow
from tests.running import run_nlpcli


def test_english_list_matches_under_any_tokenizer():
    text = "i can't say it’s the owls that won't hunt"
    for tokenizer in ("penn", "unicode", "whitespace"):
        tokens = word_spans([text], tokenizer).cut([text])[0]
        assert [token for token in tokens if token not in BUILT_IN["english"]] == ["say", "owls", "hunt"]


@pytest.mark.parametrize(
    "text",
    [
        "the\ncafé\ndon't\n",
        "\ufeffThe\r\n\r\n  CAFE\u0301 \r\ndon’t",
        "the, café; don't",
        '["the", "café", "don\'t"]',
        "'the', 'café', \"don't\"",
        "{'the', 'café', \"don't\"}",
        "the  # an article\ncafé\ndon't",
        "# my list\nthe | an article\n | a remark\ncafé\tdon't",
    ],
)
def test_parse_list_accepts_common_formats(text):
    assert parse_list(text) == {"the", "café", "don't", "don’t"}


def test_punctuation_clitics_and_numbers_can_be_listed():
    assert parse_list(",\n|\n#\n#tag\n's\n1,000") == {",", "|", "#", "#tag", "'s", "’s", "1,000"}


@pytest.mark.parametrize(
    ("entries", "text", "expected"),
    [
        ("我们", "我们爱猫，我爱狗", "爱 猫 ， 我 爱 狗"),
        ("l", "L’Hôtel l'eau d'or", "Hôtel eau d'or"),
        ("l' qu'", "l'hôtel qu'il", "hôtel il"),
        ("o d s don't", "O'Hara's d'Estaing don't do", "O'Hara Estaing do"),
        ("well-known", "a well-known well", "a well"),
        ("STRASSE ﬁrst", "Straße first road", "road"),
    ],
)
def test_entries_are_tokenized_and_normalized_as_the_text_is(entries, text, expected):
    options = TextOptions(stopwords=register_file("stop.txt", entries))
    batch = Batch.of([{"text": text}])
    assert stages.read_sequences(batch, options).to_lists() == [expected.split()]
    assert tokenize(batch, options).records()[0]["tokens"] == expected.split()
    assert stages.bags(add_bow(batch), options).dicts() == stages.bags(batch, options).dicts()


def test_a_model_without_a_normalization_version_matches_whole_tokens_only():
    name = register_file("stop.txt", "我们 l the")
    model = PreprocessingConfig.from_header(
        {"steps": f"penn+stopwords={name}", "stopwords": "我们 l the"}, PreprocessingConfig()
    )
    batch = Batch.of([{"text": "我们 the l'hôtel"}])
    for prepared in (batch, tokenize(batch, TextOptions(stopwords=name))):
        assert stages.read_sequences(prepared, model=model).to_lists() == [["我", "们", "l'hôtel"]]


def test_repeated_lists_are_merged_and_stored(tmp_path):
    (tmp_path / "a.txt").write_text("owl")
    (tmp_path / "b.txt").write_text("cod")
    lists = "--stopwords b.txt --stopwords de --stopwords a.txt --stopwords english"
    records = [{"text": "the owl und cod elm"}, {"text": "oak"}]
    run_nlpcli(f"tfidf-train {lists} -o model.nlp", stdin=records, cwd=tmp_path)
    for name in ("a.txt", "b.txt"):
        (tmp_path / name).unlink()
    assert list(run_nlpcli("tfidf -m model.nlp", stdin=records[:1], cwd=tmp_path).record["tfidf"]) == ["elm"]


def test_every_snowball_language_has_a_list():
    variants = {"porter", "dutch_porter", "earlymodernenglish"}
    assert set(Stemmer.algorithms()) - variants == set(LANGUAGES)
    assert all(len(load_list(language)) > 80 for language in LANGUAGES)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("the owl is in a tree and it hunts at night", "english"),
        ("die Eule sitzt auf dem Baum und sie jagt nicht in der Nacht", "german"),
        ("le hibou est dans un arbre et il chasse la nuit", "french"),
        ("el búho está en un árbol y caza por la noche con los otros", "spanish"),
        ("сова сидит на дереве и она не спит когда темно", "russian"),
        ("owl tree night hunt", None),
    ],
)
def test_guess_stop_list(text, expected):
    assert guess_stop_list(Counter(text.split())) == expected


@pytest.mark.parametrize("alias", ["en", "eng"])
def test_the_aliases_of_a_stemmer_are_one_step(alias):
    assert TextOptions(stem=alias) == TextOptions(stem=resolve_language(alias)) == TextOptions(stem="english")
    model = PreprocessingConfig.from_header(f"penn+lower+stem={alias}+bow", BAG_OF_WORDS)
    stemmed = tokenize(Batch.of([{"text": "owls"}]), TextOptions(stem="english"))
    assert stages.bags(stemmed, TextOptions(stem="english"), model).dicts() == [{"owl": 1}]
