"""The public functions for tokenizing equal the commands."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nlpcli
from nlpcli.errors import UsageError
from nlpcli.records import Batch
from nlpcli.text.coded import Coded
from nlpcli.text.detokenize import detokenize
from nlpcli.text.prep import TextOptions
from nlpcli.text.segment import TOKENIZERS, sentence_spans, word_spans
from nlpcli.text.sentences import split_texts
from nlpcli.text.subword_training import count_chunks
from nlpcli.text.subwords import Subwords, definition
from nlpcli.text.tokenizing import tokenize
from tests.running import MODELS, SAMPLES, run_nlpcli
from tests.text.fragments import texts

TEXTS = ["The owls were hunting. Dr. Lee didn't.", "Cats nap!"]
PROSE = SAMPLES / "prose.txt"


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        ("", {}),
        ("--sentences --spans", {"sentences": True, "spans": True}),
        ("--stem en --stopwords english --as x", {"stem": "en", "stopwords": "english", "prefix": "x"}),
        (f"--tokenizer {MODELS}/bpe.json", {"tokenizer": MODELS / "bpe.json"}),
    ],
)
def test_tokenize_texts_equals_command(tmp_path, flags, arguments):
    expected = run_nlpcli(f"tokenize {flags}", stdin="\n".join(TEXTS)).records
    records = [{"id": index, "text": text} for index, text in enumerate(TEXTS, 1)]
    path = tmp_path / "texts.jsonl"
    nlpcli.write_records(records, path)
    for data in (TEXTS, iter(TEXTS), records, path, str(path)):
        assert list(nlpcli.tokenize_texts(data, **arguments)) == expected


@given(
    st.lists(texts, min_size=1, max_size=4),
    st.sampled_from(TOKENIZERS),
    st.sampled_from([{}, {"lower": True}, {"stopwords": "french"}, {"stem": "english"}]),
    st.booleans(),
    st.booleans(),
)
def test_in_memory_path_equals_json_path(strings, tokenizer, steps, sentences, spans):
    batch = Batch.of({"id": index, "text": text} for index, text in enumerate(strings, 1))
    expected = tokenize(
        split_texts(batch) if sentences else batch, TextOptions(tokenizer=tokenizer, **steps), spans
    )
    actual = nlpcli.tokenize_texts(strings, tokenizer=tokenizer, sentences=sentences, spans=spans, **steps)
    assert list(actual) == expected.records()


@pytest.mark.parametrize(
    ("stopwords", "expected"), [({"the", "Owls"}, ["hunt"]), (frozenset(), ["The", "owls", "hunt"])]
)
def test_stopwords_accepts_set_of_words(stopwords, expected):
    assert next(nlpcli.tokenize_texts(["The owls hunt"], stopwords=stopwords))["tokens"] == expected


def test_join_tokens_replaces_text():
    assert list(nlpcli.tokenize_texts(["It's late."], join_tokens=True)) == [
        {"id": 1, "text": "It 's late ."}
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"spans": "yes"}, "`spans`"),
        ({"stem": "klingon"}, "`stem`"),
        ({"stopwords": 3}, "`stopwords`"),
        ({"stopwords": {3}}, "`stopwords`"),
        ({"stopwords": {"new york"}}, "`stopwords` must hold single words"),
        ({"stopwords": ["the", "a"]}, "pass a set"),
        ({"tokenizer": "char", "keep_hyphens": True}, "`keep_hyphens`"),
        ({"tokenizer": MODELS / "bpe.json", "lower": True}, "`lower`"),
        ({"join_tokens": True, "spans": True}, "`spans`"),
        ({"ngrams": 2}, "no parameter `ngrams`"),
    ],
)
def test_invalid_argument_error_names_parameter(arguments, message):
    with pytest.raises(UsageError, match=message):
        nlpcli.tokenize_texts(TEXTS, **arguments)


def test_trained_tokenizer_equals_command(tmp_path):
    summary = run_nlpcli("subword-train --vocab-size 300 -o command.json", PROSE, cwd=tmp_path).record
    model = nlpcli.train_tokenizer(list(filter(None, PROSE.read_text().splitlines())), vocab_size=300)
    path = tmp_path / "api.json"
    model.save(path)
    assert path.read_bytes() == (tmp_path / "command.json").read_bytes()
    assert {"model": "command.json", **model.describe()} == summary
    assert "vocabulary=300" in repr(model)
    vocabulary = json.loads(path.read_text())["model"]["vocab"]
    for actual, expected in zip(
        model.apply(TEXTS), nlpcli.tokenize_texts(TEXTS, tokenizer=path), strict=True
    ):
        assert (
            actual["token_ids"] == expected["token_ids"] == [vocabulary[token] for token in actual["tokens"]]
        )


def test_evaluate_tokens_equals_command():
    path = SAMPLES / "tagged.conllu"
    expected = run_nlpcli("eval tokens --tokenizer whitespace", path).record
    assert nlpcli.evaluate_records(path, "tokens", tokenizer="whitespace") == expected
    records = [{"gold_tokens": ["a", "b", "c"], "tokens": ["a", "bc"]}]
    assert nlpcli.evaluate_records(records, "tokens") == {
        "precision": 1 / 2,
        "recall": 1 / 3,
        "f1": 2 / 5,
        "n": 3,
    }


def test_functions_of_string_lists_reject_bare_string():
    subwords = Subwords(definition(str(MODELS / "bpe.json")))
    functions = [word_spans, sentence_spans, word_spans(["a", "b"]).cut, count_chunks, detokenize, Coded.of]
    for function in (*functions, subwords.encode, subwords.spans, subwords.decode):
        with pytest.raises(TypeError, match=r"`\w+` must .* got a string"):
            function("ab")
    with pytest.raises(TypeError, match="`sequences`"):
        Coded.of(["Owls hunt."])
