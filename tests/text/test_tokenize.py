"""The `tokenize` filter and command, and `subword-train`."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.errors import DataError, UsageError
from nlpcli.records import Batch
from nlpcli.text import stages
from nlpcli.text.prep import TextOptions
from nlpcli.text.segment import TOKENIZERS, word_spans
from nlpcli.text.sentences import read_sentences, sentence_sequences, split_texts
from nlpcli.text.tokenizing import format_token_lines, tokenize
from tests.running import MODELS, SAMPLES, run_nlpcli, run_shell
from tests.text.fragments import texts

TEXT = "The owls were hunting. Dr. Lee didn't."


def tokenize_record(record, spans=False, **options):
    [output] = tokenize(Batch.of([record]), TextOptions(**options), spans).records()
    return output


def create_batch(batch):
    return Batch.of([{"text": text} for text in batch])


@given(st.lists(texts | st.text(), min_size=1, max_size=4), st.sampled_from(TOKENIZERS))
def test_json_output_equals_tokens_and_spans(batch, tokenizer):
    spans = word_spans(batch, tokenizer)
    records = tokenize(create_batch(batch), TextOptions(tokenizer=tokenizer), spans=True).records()
    assert [record["tokens"] for record in records] == spans.cut(batch)
    assert [list(map(tuple, record["spans"])) for record in records] == list(
        map(spans.pairs, range(len(batch)))
    )


@given(
    st.lists(texts, min_size=1, max_size=4),
    st.sampled_from([None, "english"]),
    st.sampled_from([None, "english"]),
)
def test_steps_equal_model_preprocessing(batch, stem, stopwords):
    options = TextOptions(lower=True, stem=stem, stopwords=stopwords)
    records = tokenize(create_batch(batch), options, spans=True).records()
    expected = stages.read_sequences(create_batch(batch), options).to_lists()
    assert [record["tokens"] for record in records] == expected
    assert [len(record["spans"]) for record in records] == list(map(len, expected))
    assert format_token_lines(create_batch(batch), options) == list(map(" ".join, expected))


def test_spans_index_the_original_text():
    record = tokenize_record({"text": "İyi ﬁn"}, spans=True, lower=True)
    assert (record["tokens"], record["spans"]) == (["i̇yi", "ﬁn"], [[0, 3], [4, 6]])


def test_stemming_and_stop_words_keep_spans():
    record = tokenize_record(
        {"text": "The owls were Hunting"}, spans=True, stem="english", stopwords="english"
    )
    assert (record["tokens"], record["spans"]) == (["owl", "hunt"], [[4, 8], [14, 21]])


def test_the_users_own_tokens_become_the_reference():
    record = tokenize_record({"text": "It's", "tokens": ["It's"], "tags": ["X"]})
    assert (record["tokens"], record["gold_tokens"], record["gold_tags"]) == (["It", "'s"], ["It's"], ["X"])


def test_steps_apply_to_tokens_without_text():
    assert tokenize_record({"tokens": ["New York", "A"]}, lower=True)["tokens"] == ["new york", "a"]
    with pytest.raises(DataError, match='no "text" field'):
        tokenize_record({"tokens": ["a"]}, spans=True)


def test_split_texts_returns_sentence_records():
    batch = Batch.of([{"id": 7, "body": " One. Two."}, {"id": 8, "body": " "}])
    assert split_texts(batch, "body").records() == [
        {"id": 7, "body": "One.", "sentence": 0, "offset": 1},
        {"id": 7, "body": "Two.", "sentence": 1, "offset": 6},
        {"id": 8, "body": "", "sentence": 0, "offset": 0},
    ]
    with pytest.raises(UsageError, match="rename"):
        split_texts(Batch.of([{"sentence": "One. Two."}]), "sentence")


@given(st.lists(texts, min_size=1, max_size=4))
def test_sentence_functions_agree(batch):
    split = tokenize(split_texts(create_batch(batch)))
    assert split_texts(split).records() == split.records()
    assert read_sentences(create_batch(batch)).split_records().batch.records() == split.records()
    assert read_sentences(tokenize(create_batch(batch))).split_records().batch.records() == split.records()
    for start in (create_batch(batch), tokenize(create_batch(batch)), split):
        assert sentence_sequences(start).to_lists() == split.get_column("tokens", list[str])


def test_sentence_sequences_keep_edited_and_given_tokens():
    edited = Batch.of([{"text": "A b. C", "tokens": ["Xs", ".", "Y"], "prep": "penn"}])
    assert sentence_sequences(edited, TextOptions(lower=True)).to_lists() == [["xs", "."], ["y"]]
    given_tokens = Batch.of([{"tokens": []}, {"tokens": ["New York", "!", "Yes"]}, {"tokens": []}])
    assert sentence_sequences(given_tokens).to_lists() == [[], ["New York", "!"], ["Yes"], []]


def test_command_writes_sentences_with_spans():
    records = run_nlpcli("tokenize --sentences --spans", stdin=TEXT).records
    assert records[1] == {
        "id": 1,
        "text": "Dr. Lee didn't.",
        "sentence": 1,
        "offset": 23,
        "tokens": ["Dr.", "Lee", "did", "n't", "."],
        "spans": [[0, 3], [4, 7], [8, 11], [11, 14], [14, 15]],
        "prep": "penn",
    }


def test_to_text_keeps_blank_lines():
    result = run_nlpcli("tokenize --sentences --lower --to text", stdin=f"{TEXT}\n\nYes!\n")
    assert result.out == "the owls were hunting .\ndr. lee did n't .\n\nyes !\n"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--spans --to text", "--spans"),
        ("--tokenizer char --keep-hyphens", "--keep-hyphens"),
        (f"--tokenizer {MODELS}/bpe.json --lower", "--lower is for words"),
        ("--tokenizer missing/tokenizer.json", "no tokenizer"),
    ],
)
def test_inapplicable_option_is_rejected(options, cause):
    assert cause in run_nlpcli(f"tokenize {options}", stdin="x", code=2).err


@pytest.mark.parametrize(
    ("name", "tokens"),
    [("bpe", "The Ġo w l s ."), ("wordpiece", "the o ##w ##l ##s .")],
)
def test_stored_tokenizers_give_known_tokens(name, tokens):
    path = MODELS / f"{name}.json"
    record = run_nlpcli("tokenize --spans --tokenizer", path, stdin="The owls.").record
    vocabulary = json.loads(path.read_text(encoding="utf-8"))["model"]["vocab"]
    assert record["tokens"] == tokens.split()
    assert record["token_ids"] == [vocabulary[token] for token in record["tokens"]]
    assert record["spans"][-1] == [8, 9]


def test_trained_tokenizer_works_in_pipeline(tmp_path):
    script = f"""
        nlpcli subword-train --vocab-size 400 -o t.json {SAMPLES}/prose.txt
        nlpcli subword-train --vocab-size 400 {SAMPLES}/prose.txt | cmp - t.json
        echo 'the light' | nlpcli tokenize --tokenizer t.json | nlpcli bow --keep-case
    """
    summary, record = run_shell(f"set -e; {script}", cwd=tmp_path).records
    assert (summary["vocabulary"], summary["merges"]) == (400, 144)
    assert "".join(record["tokens"]) == "theĠlight"
    assert set(record["bow"]) <= set(record["tokens"])
