import pytest

from nlpcli.errors import NlpcliWarning
from nlpcli.metrics.tokens import TreebankSentence, build_paragraphs, locate_tokens
from tests.running import get_corpus_path, run_nlpcli, run_shell


def format_conllu(*sentences):
    """Return CoNLL-U text. Each of `sentences` is a comment, a text and its words."""
    blocks = []
    for comment, text, words in sentences:
        rows = ["\t".join([str(index), word, *"_" * 8]) for index, word in enumerate(words.split(), 1)]
        blocks.append("\n".join([f"# {comment}", f"# text = {text}", *rows, "", ""]))
    return "".join(blocks)


# The tokenizer keeps `alot` whole, finds no end after the title, and splits the last sentence in two.
TREEBANK = format_conllu(
    ("newdoc", "a title", "a title"),
    ("", "it's alot.", "it 's a lot ."),
    ("newpar id = 2", "Yes.", "Yes ."),
    ("", "Go! Go!", "Go ! Go !"),
)
TOKEN_SCORES = {"precision": 11 / 12, "recall": 11 / 13, "f1": 22 / 25, "n": 13}


def test_a_treebank_is_scored_within_its_paragraphs():
    sentence_scores = {
        "sentence_precision": 1 / 4,
        "sentence_recall": 1 / 4,
        "sentence_f1": 1 / 4,
        "sentences": 4,
    }
    assert run_nlpcli("eval tokens --from conllu", stdin=TREEBANK).record == TOKEN_SCORES | sentence_scores


@pytest.mark.parametrize("options", ["", "--lower --sentences", "--stem english --spans"])
def test_tokenized_records_are_scored(options):
    result = run_shell(f"nlpcli tokenize --from conllu {options} | nlpcli eval tokens", stdin=TREEBANK)
    assert result.record == TOKEN_SCORES


def test_equal_token_at_another_span_is_incorrect():
    record = {"a": ["a", "aa"], "b": ["aa", "a"]}
    assert run_nlpcli("eval tokens --gold a --predicted b", stdin=[record]).record["f1"] == 0


@pytest.mark.parametrize(
    ("options", "records", "code", "cause"),
    [
        ("", [], 1, "no records"),
        ("", [{"text": "a", "tokens": ["a"]}], 1, 'no "gold_tokens" field'),
        ("", [{"gold_tokens": ["cats"], "tokens": ["cat"], "prep": "penn+stem=english"}], 1, "--spans"),
        ("--tokenizer char", [{"gold_tokens": ["a"], "tokens": ["a"]}], 2, "is for a treebank"),
    ],
)
def test_invalid_input_is_rejected(options, records, code, cause):
    assert cause in run_nlpcli(f"eval tokens {options}", stdin=records, code=code).err


def test_locate_tokens_handles_non_verbatim_tokens():
    with pytest.warns(NlpcliWarning, match="not in its text"):
        assert locate_tokens("fin du lendemain", ["fin", "de", "le", "lendemain"]) == [
            (0, 3),
            None,
            None,
            (7, 16),
        ]
    assert locate_tokens("İyi Cafe\u0301\u200b don’t", ["i̇yi", "café", "don't"]) == [(0, 3), (4, 9), (11, 16)]


def test_paragraphs_follow_space_after():
    first = TreebankSentence.from_conllu("好。", ["好", "。"], "1\t好\t_\n2\t。\tSpaceAfter=No")
    [paragraph] = build_paragraphs([first, TreebankSentence("走", ["走"])])
    assert paragraph == ("好。走 ", [(0, 1), (1, 2), (2, 3)], [(0, 2), (2, 3)])


def test_f1_on_english_web_treebank_exceeds_threshold():
    scores = run_nlpcli("eval tokens", get_corpus_path("tagging/en_ewt/dev.conllu.gz")).record
    assert scores["f1"] > 0.99
    assert scores["sentence_f1"] > 0.89
