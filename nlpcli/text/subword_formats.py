"""Builds a BERT or GPT-2 tokenizer.json, in the format that every release of tokenizers reads."""

import string
import unicodedata
from functools import cache
from typing import Any

import msgspec

CONTINUATION = "##"
MAX_WORD_LENGTH = 100
BERT_SPECIALS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
_END_OF_TEXT = "<|endoftext|>"
_ROBERTA_SPECIALS = ("<s>", "<pad>", "</s>", "<unk>", "<mask>")
_HAN = (
    range(0x3400, 0x4DC0),
    range(0x4E00, 0xA000),
    range(0xF900, 0xFB00),
    range(0x20000, 0x2A6E0),
    range(0x2A700, 0x2CEB0),
    range(0x2F800, 0x2FA20),
)


@cache
def get_byte_alphabet() -> str:
    """Return the character that represents each of the 256 bytes in byte-level tokenizers."""
    printable = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
    substitutes = iter(range(0x100, 0x200))
    return "".join(chr(byte if byte in printable else next(substitutes)) for byte in range(256))


@cache
def is_standalone_character(char: str) -> bool:
    """Return whether BERT makes `char` a word of its own: it is a punctuation mark or a Han character."""
    is_punctuation = char in string.punctuation or unicodedata.category(char)[0] == "P"
    return is_punctuation or any(ord(char) in block for block in _HAN)


def build_wordpiece_definition(subwords: list[str], lower: bool, strip_accents: bool | None) -> str:
    """Return a BERT tokenizer.json for `subwords`. `lower` and `strip_accents` configure its normalizer."""
    ids = {subword: token_id for token_id, subword in enumerate(subwords)}
    return _encode_definition(
        ids,
        BERT_SPECIALS,
        normalizer={
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": True,
            "strip_accents": strip_accents,
            "lowercase": lower,
        },
        pre_tokenizer={"type": "BertPreTokenizer"},
        post_processor=build_markers(ids, "BertProcessing", "[CLS]", "[SEP]"),
        decoder={"type": "WordPiece", "prefix": CONTINUATION, "cleanup": True},
        model={
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": CONTINUATION,
            "max_input_chars_per_word": MAX_WORD_LENGTH,
            "vocab": ids,
        },
    )


def build_bpe_definition(ids: dict[str, int], merges: list[str], lower: bool) -> str:
    """Return a GPT-2 tokenizer.json for the vocabulary `ids`, which lower-cases its input if `lower`.

    Each of `merges` is two subwords separated by a space.
    """
    spacing = {"add_prefix_space": False, "trim_offsets": True}
    byte_level = {"type": "ByteLevel", **spacing, "use_regex": True}
    markers = build_markers(ids, "RobertaProcessing", "<s>", "</s>")
    return _encode_definition(
        ids,
        (_END_OF_TEXT, *_ROBERTA_SPECIALS),
        normalizer={"type": "Lowercase"} if lower else None,
        pre_tokenizer=byte_level,
        post_processor=markers | spacing if markers else None,
        decoder=byte_level,
        model={"type": "BPE", "vocab": ids, "merges": [merge.split(" ") for merge in merges]},
    )


def build_markers(ids: dict[str, int], processor_type: str, first: str, last: str) -> dict[str, Any] | None:
    """Return a `processor_type` post-processor that adds `first` and `last`, if `ids` has both."""
    if first not in ids or last not in ids:
        return None
    return {"type": processor_type, "cls": [first, ids[first]], "sep": [last, ids[last]]}


def _encode_definition(ids: dict[str, int], specials: tuple[str, ...], **sections: object) -> str:
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    added = [{"id": ids[subword], "content": subword, **flags} for subword in specials if subword in ids]
    document = {"version": "1.0", "truncation": None, "padding": None, "added_tokens": added, **sections}
    return msgspec.json.encode(document).decode()
