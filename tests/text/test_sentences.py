import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nlpcli.text.segment import (
    TOKENIZERS,
    find_sentence_starts,
    find_token_sentence_starts,
    sentence_spans,
    word_spans,
)
from tests.text.fragments import texts

PROSE = [
    "“Stop.” ¦Ann left.",
    '"Stop." ¦Ann left.',
    '"Why?" she asked. ¦(He did not say.) ¦Nobody knew!',
    "Dr. J. K. Lee met Mrs. Roe at 5 p.m. on Jan. 3, e.g. Monday.",
    "He lives in the U.S. ¦She does not.",
    "The U.S. Senate saw Acme Inc. shares fall, as in Roe v. Wade.",
    "It cost $3.50. ¦So did I. ¦Fig. 2 shows it.",
    "Wait... what? ¦Well... ¦Yes.",
    "Oh! never mind.",
    "it was fine. ¦we left. ¦why? ¦no idea",
    "Great food! :) ¦We will be back 👍 ¦Try it.",
    "1. Boil the water. ¦2. Add tea.",
    "Er kam z. B. am 3. Oktober. ¦Dann ging er.",
    "Il a dit : « Bonjour ! » ¦Puis il part.",
    "Он ушёл. ¦Она осталась.",
    "यह घर है। ¦वह नहीं है।",
    "我住在上海。¦他说：“好！”¦然后走了。",
]
LAYOUT = [
    "A title\n\n¦and a paragraph",
    "A title\r\n \r\n¦and a paragraph",
    "This line is long enough to have been wrapped by\nMary, so that it goes on.",
    "Shopping\n¦- eggs\n¦- milk",
    "Subject: owls\n¦From: Ann",
    "He met the\nQueen.",
    "It ended.¦Then we left.",
    'He said " stop . " ¦Then he left . ¦it was fine .',
    "See https://example.org/owls ¦It has pictures",
    "ann@example.org ¦01/02/2003 10:15 AM ¦Call me. ¦Thanks, ¦Ann",
    "Thanks, Ann.",
    "Updated May 7, 2015 ¦The bridge has opened.",
    "It is safe for the chickens.¦Rabbits dig under it.",
    "It sank. [4] [better source needed] ¦Divers found it.",
    "Please call me on Mon. Oct. 2 at noon.",
    "The soup was cold...¦We sent it back.",
    "The shop is up. ¦https://example.org/shop",
]
CITATIONS = [
    "The bridge opened in 1932.[4] ¦It was widened later.",
    "It fell.[4][5] ¦Repairs began.[citation needed] ¦They ended.[a] ¦1990 was quiet.[6, 7]",
    'She called it "a wreck."[12–14] ¦Critics agreed.[note 2] ¦Nobody came.',
    "Rates doubled.¹ ¦Costs fell.²³ ¦Wages rose.12,13 ¦Prices held.4-6 ¦Nobody minded.",
    "Sales grew.† ¦Debt shrank.(3) ¦So it went.",
    "It sank. [4] ¦Divers found it.",
    "He moved to the U.S.[3] ¦She stayed.",
    "Lee et al.[3] showed it.",
    "[1] Lee wrote it. ¦[2] Roe denied it.",
    "桥于1932年开通。[4]¦后来拓宽了。",
    "It sank. ¦[He laughs.] ¦We left.",
]
ABBREVIATIONS = [
    "Bring pens, paper, etc. ¦Lunch is provided.",
    "We sell nails, screws, etc. ¦Delivery costs extra.",
    "Pens, paper, etc. are provided (ink, etc.) Monday to Friday.",
    "The doors open at 7 p.m. ¦Tickets are sold out.",
    "At 5 p.m. Tom left.",
    "The doors open at 7 p.m. Friday and close at 9 p.m. EST on Sunday.",
    "She works for Acme Inc. ¦Sales are up.",
    "The trial was run by Helen I. Marsh last year.",
    "Ask Dr. I. Okafor, J. I. Reyes or I. M. Novak about a book by I. Brandt.",
    "He fought in World War I. ¦Peace came late.",
    "It was built for King Charles I. ¦Parliament paid.",
    "It was Tom and I. ¦Mary stayed.",
    "It belonged to Francis I. ¦He sold it.",
    "Ask for form no. 12 at the desk.",
    "See fig. 3, nos. 4 and 5, art. 7 of vol. II, ref. 9 and part no. B12 for details.",
    "He said no. ¦12 people left.",
    "The answer was no. ¦12 people left.",
    "They sell art. ¦20 galleries took part.",
    "Send it to Acct. & Fin. before noon.",
    "The Mktg. & Comms. Office and Purch. & Distr. share a floor.",
    "Ask the Asst. Director or the govt. agency.",
    "Send it to Acct. & Fin. ¦They will pay.",
]
DIALOGUE = [
    '"Are you sure?" Tom asked.',
    "“Run!” Aunt May shouted. ¦‘Why?’ I asked. ¦“Now!” Mr. Lee said, and ran.",
    '"Who is there?" Ann quietly asked the guard. ¦"Me!" Tom\'s sister replied.',
    '"Are you sure?" ¦Tom nodded.',
    '"Go away!" ¦He said it twice.',
    '"Go away!" ¦Tom said nothing.',
    '"Are you sure?" ¦Tom said: "Yes."',
    "— Ты готов? — спросил он. ¦— Да.",
    "彼は「行くぞ！」と言った。",
    "「本当？」って聞いた。¦「はい。」¦彼女は笑った。",
    "彼は「待て。まだ早い！」と叫んだ。¦誰も聞かなかった。",
    "他喊着“快跑！”就冲了出去。¦“你好吗？”她问。",
    "気温は２３．５度でした。",
    "値は３．１４です．¦次に進む．",
]
LISTS = [
    "1.) Rinse the rice. ¦2.) Boil the water.",
    "1) Rinse the rice. ¦2) Boil the water.",
    "(1.) Rinse the rice. ¦(2.) Boil the water.",
    "a.) Make the tea. ¦b.) The water must boil.",
    "A.) The rice is rinsed. ¦B.) The water boils.",
    "a. Make the tea. ¦b. Drink it.",
    "I. Rinse the rice. ¦II. Boil the water. ¦iii. Wait.",
    "2.1. Rinse the rice. ¦2.2. Boil the water. ¦100. Eat.",
    "1.) Rinse the rice ¦2.) Boil the water",
    "a. Rinse the rice ¦b. Boil the water",
    "- 1. Rinse the rice.\n¦- 2. Boil the water.",
    "Steps: 1. Rinse the rice. ¦2. Boil the water.",
    "Score: 1. ¦Nobody cheered.",
    "1. Go to step 2. ¦Wait there.",
    "A. Smith met B. Jones.",
    "１．米を洗う。¦２．水を沸かす。",
]


def split_sentences(text):
    return sentence_spans([text]).cut([text])[0]


def split_words(batch):
    return word_spans(batch).cut(batch)


@pytest.mark.parametrize("marked", PROSE + LAYOUT + CITATIONS + ABBREVIATIONS + DIALOGUE + LISTS)
def test_splitter_finds_marked_boundaries(marked):
    assert split_sentences(marked.replace("¦", "")) == [sentence.strip() for sentence in marked.split("¦")]


@pytest.mark.parametrize("marked", PROSE)
def test_token_lists_split_like_their_text(marked):
    text = marked.replace("¦", "")
    assert (
        find_token_sentence_starts(split_words([text])[0])
        == list(find_sentence_starts([text], word_spans([text])))[:-1]
    )


def test_empty_texts_have_no_sentence():
    batch = ["", "One. Two.", " \n", "Three"]
    assert list(sentence_spans(batch).offsets) == [0, 0, 2, 2, 3]
    assert list(find_sentence_starts(batch, word_spans(batch))) == [0, 2, 4, 5]
    assert list(find_sentence_starts([], word_spans([]))) == [0]
    assert find_token_sentence_starts([]) == []


@settings(max_examples=1000)
@given(texts)
def test_extracted_sentences_keep_their_tokens(text):
    assert [word for sentence in split_words(split_sentences(text)) for word in sentence] == split_words(
        [text]
    )[0]


@settings(max_examples=150)
@given(st.lists(texts, max_size=4), st.sampled_from(TOKENIZERS))
def test_sentence_starts_are_valid_for_any_tokenizer(batch, tokenizer):
    assert sentence_spans(batch).cut(batch) == [split_sentences(text) for text in batch]
    spans = word_spans(batch, tokenizer)
    starts = list(find_sentence_starts(batch, spans))
    assert starts == sorted(set(starts))
    assert set(spans.offsets) <= set(starts)
    assert starts[-1] == spans.offsets[-1]


@settings(max_examples=100)
@given(st.lists(texts, min_size=1, max_size=8))
def test_sentence_starts_are_valid_for_any_tokens(tokens):
    starts = find_token_sentence_starts(tokens)
    assert starts[0] == 0
    assert starts == sorted(set(starts) & set(range(len(tokens))))


@pytest.mark.parametrize("unit", ["x. ", '." ', ")", "A. ", "\n", "Hi, ", "a.[", "「の", ": 1. ", '?" A '])
def test_long_texts_split_in_linear_time(unit):
    text = f"So {unit * 200_000} end"
    assert sentence_spans([text]).bounds[-1] == len(text)
