"""The German, French and Spanish tokenizers."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nlpcli
from nlpcli.text import segment
from nlpcli.text.language_rules import get_rules

CASES = [
    ("german", "Er mag Obst, z. B. Äpfel.|Sie kam am 3. Oktober.|Prof. Dr. Roth blieb."),
    ("german", "Das war 1990.|Kinder kamen vom 1. bis 5. Mai.|Sie wurde 3.|Dann ging sie."),
    ("german", "Es kostet ca. 3 Mio. Euro, d.h. Geld fehlt.|Es sind 5 Mio.|Das reicht."),
    ("german", "Er nimmt Vitamin C.|Das gilt seit Ludwig XIV. als Art.|Laut Art. 5 Abs. 2 nicht."),
    ("german", "„Kommst du?“, fragte sie.|»Nein.«|Er kaufte Brot usw.|Anna lachte."),
    ("french", "M. Dupont et MM. Roy et Petit sont là.|M. Le Goff cite J. Le Bon, cf. Durand, p. 12."),
    ("french", "Il a dit : « Je pars. »|Elle a ri.|« Pourquoi ? » demanda-t-il.|« Parce que ! »"),
    (
        "french",
        "Né en 52 av. J.-C. à Rome, il aimait l'art.|Attention ! cria-t-elle.|Ils sont sept.|Paul part.",
    ),
    ("spanish", "El Sr. García y la Dra. Ruiz viven en EE. UU. desde 2001.|¿Vienen?|¡Sí!"),
    ("spanish", "Vio un ave.|Pedro trajo pan, etc.|¿Y Ud.?|No sé...|¿Cuándo vuelves? preguntó Ana."),
    ("spanish", "Vive en EE. UU.|Su casa está en la Avda. Libertad, pág. 3.|«Ven aquí.»|Fue."),
]


@pytest.mark.parametrize(("language", "case"), CASES)
def test_sentences(language, case):
    records = nlpcli.tokenize_texts([case.replace("|", " ")], tokenizer=language, sentences=True)
    assert [record["text"] for record in records] == case.split("|")


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("german", "Am 3. Mai, z. B. um 9.", "Am 3. Mai , z. B. um 9 ."),
        ("french", "«Voir chap. 2, c.-à-d. ici»", "« Voir chap. 2 , c.-à-d. ici »"),
        ("spanish", "¿Vino la Srta. Gil?", "¿ Vino la Srta. Gil ?"),
    ],
)
def test_abbreviations_keep_their_period(language, text, expected):
    [record] = nlpcli.tokenize_texts([text], tokenizer=language)
    assert (record["tokens"], record["prep"]) == (expected.split(), language)


def test_a_model_stores_the_rules(tmp_path):
    texts = ["Er mag Obst, z. B. Äpfel usw. Er zahlt ggf. Geld."] * 3
    nlpcli.train_language_model(texts, tokenizer="german", sentences=True, order=2).save(tmp_path / "lm.nlp")
    [record] = nlpcli.load_model(tmp_path / "lm.nlp").apply(texts[:1])
    assert (record["oov"], record["scored"]) == (0, 13 + 2)  # Each of the two sentences has an end marker.


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.sampled_from(segment.LANGUAGE_TOKENIZERS),
    st.lists(st.sampled_from([*"..  \n«»¿?zBM3", "am", "Der", "etc", "Mai", "EE. UU"])).map("".join),
)
def test_sentences_cover_the_text(language, text):
    rules = get_rules(language)
    assert len(rules.mask_for_tokens(text)) == len(rules.mask_for_sentences(text)) == len(text)
    [sentences] = segment.sentence_spans([text], language).cut([text])
    assert "".join("".join(sentences).split()) == "".join(text.split())
