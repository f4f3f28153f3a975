"""Tokenizers of models that have vocabulary files but no tokenizer.json."""

import string

import pytest

from nlpcli.errors import ModelError
from nlpcli.text.subword_formats import get_byte_alphabet
from nlpcli.text.subwords import Subwords, definition
from tests.attention.tiny import write_json

VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "<s>", "</s>", "<pad>", "<mask>", "<unk>"]
VOCABULARY += ["上", "海", "##海", "the", *string.ascii_lowercase, *(f"##{letter}" for letter in "abc")]
ADDED_ID = len(VOCABULARY)
CONFIG = "tokenizer_config.json"
BERT = {"tokenizer_class": "BertTokenizer"}
WORDPIECE_CASES = [
    ({CONFIG: BERT}, "上海", "[CLS] 上 海 [SEP]"),
    ({CONFIG: BERT | {"tokenize_chinese_chars": False}}, "上海", "[CLS] 上 ##海 [SEP]"),
    ({CONFIG: BERT, "added_tokens.json": {"covid": ADDED_ID}}, "The COVID", "[CLS] the covid [SEP]"),
    (
        {CONFIG: BERT | {"added_tokens_decoder": {ADDED_ID: {"content": "[E1]", "special": True}}}},
        "[E1] a",
        "[CLS] [E1] a [SEP]",
    ),
    (
        {
            CONFIG: BERT,
            "added_tokens.json": {"[E1]": ADDED_ID},
            "special_tokens_map.json": {"unk_token": "<unk>", "additional_special_tokens": ["[E1]"]},
        },
        "[E1] ?",
        "[CLS] [E1] <unk> [SEP]",
    ),
    ({CONFIG: {"tokenizer_class": "MPNetTokenizer"}}, "the <mask>", "<s> the <mask> </s>"),
    ({"config.json": {"model_type": "mpnet"}}, "the", "<s> the </s>"),
]
BPE_CASES = [
    ({CONFIG: {"tokenizer_class": "GPT2Tokenizer"}}, "ab", "ab"),
    ({CONFIG: {"tokenizer_class": "RobertaTokenizer", "add_prefix_space": True}}, "ab", "<s> Ġ ab </s>"),
]
CASES = [("wordpiece", *case) for case in WORDPIECE_CASES] + [("bpe", *case) for case in BPE_CASES]


def write_files(directory, algorithm, files):
    if algorithm == "wordpiece":
        (directory / "vocab.txt").write_text("\n".join(VOCABULARY), encoding="utf-8")
    else:
        tokens = [*VOCABULARY[5:10], *get_byte_alphabet(), "ab"]
        write_json(directory, "vocab.json", {token: index for index, token in enumerate(tokens)})
        (directory / "merges.txt").write_text("#version: 0.2\na b\n")
    for filename, content in files.items():
        write_json(directory, filename, content)


@pytest.mark.parametrize(("algorithm", "files", "text", "expected"), CASES)
def test_the_tokenizer_follows_the_settings(tmp_path, algorithm, files, text, expected):
    write_files(tmp_path, algorithm, files)
    subwords = Subwords(definition(str(tmp_path)))
    assert subwords.pieces(subwords.encode_lists([text], special=True)[0]) == expected.split()


@pytest.mark.reference
@pytest.mark.parametrize(("algorithm", "files", "text", "expected"), CASES)
def test_the_ids_are_those_of_transformers(tmp_path, algorithm, files, text, expected):
    from transformers import AutoTokenizer

    write_files(tmp_path, algorithm, files)
    expected_ids = AutoTokenizer.from_pretrained(tmp_path)([text])["input_ids"]
    assert Subwords(definition(str(tmp_path))).encode_lists([text], special=True) == expected_ids


@pytest.mark.parametrize(
    ("algorithm", "filename", "tokenizer_class"),
    [
        ("wordpiece", CONFIG, "BertJapaneseTokenizer"),
        ("wordpiece", "config.json", "PhobertTokenizer"),
        ("bpe", CONFIG, "CLIPTokenizer"),
    ],
)
def test_another_tokenizer_class_is_an_error(tmp_path, algorithm, filename, tokenizer_class):
    write_files(tmp_path, algorithm, {filename: {"tokenizer_class": tokenizer_class}})
    with pytest.raises(ModelError, match=f"{tokenizer_class} is not supported"):
        definition(str(tmp_path))
