"""Builds a tokenizer.json from a model's vocab.txt, or vocab.json and merges.txt, as transformers does."""

from pathlib import Path
from typing import Any

import msgspec

from nlpcli.errors import ModelError
from nlpcli.text import subword_formats as formats
from nlpcli.transformer import hub

_BERT_TOKENS = {"unk": "[UNK]", "pad": "[PAD]", "cls": "[CLS]", "sep": "[SEP]", "mask": "[MASK]"}
_ROBERTA_TOKENS = {"unk": "<unk>", "pad": "<pad>", "cls": "<s>", "sep": "</s>", "mask": "<mask>"}
_GPT2_TOKENS = {"eos": "<|endoftext|>"}
# The default special tokens of each family: a tokenizer class or a model type, in lower case.
_WORDPIECE_FAMILIES = dict.fromkeys(
    (
        "bert",
        "distilbert",
        "electra",
        "mobilebert",
        "squeezebert",
        "convbert",
        "layoutlm",
        "ernie",
        "megatron-bert",
        "nomic_bert",
        "dpr",
        "dprcontextencoder",
        "dprquestionencoder",
        "dprreader",
    ),
    _BERT_TOKENS,
) | {"mpnet": _ROBERTA_TOKENS | {"unk": "[UNK]"}}
_BPE_FAMILIES = (
    dict.fromkeys(("roberta", "bart", "longformer", "led", "mvp"), _ROBERTA_TOKENS)
    | dict.fromkeys(("gpt2", "gpt_neo", "gptj"), _GPT2_TOKENS)
    | {"deberta": _BERT_TOKENS}
)


class _Token(msgspec.Struct):
    content: str
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool = False
    special: bool = True


class _ModelConfig(msgspec.Struct):
    tokenizer_class: str | None = None
    model_type: str | None = None


class _TokenizerConfig(msgspec.Struct):
    tokenizer_class: str | None = None
    do_lower_case: bool = True
    strip_accents: bool | None = None
    tokenize_chinese_chars: bool = True
    add_prefix_space: bool = False
    added_tokens_decoder: dict[int, _Token] | None = None
    unk_token: str | _Token | None = None
    pad_token: str | _Token | None = None
    cls_token: str | _Token | None = None
    sep_token: str | _Token | None = None
    mask_token: str | _Token | None = None
    bos_token: str | _Token | None = None
    eos_token: str | _Token | None = None
    additional_special_tokens: list[str | _Token] | None = None
    extra_special_tokens: list[str | _Token] | dict[str, str | _Token] | None = None


def read_file(path: Path) -> str:
    """Return the text of the tokenizer file `path`."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ModelError(f"{path} is not a tokenizer.json file: it is not UTF-8 text") from None
    except OSError as error:
        raise ModelError(f"cannot read the tokenizer {path}: {error.strerror}") from None


def build_definition(name: str) -> str:
    """Return the tokenizer.json text for the model `name`, which has only vocabulary files."""
    config = _read_tokenizer_config(name)
    if path := hub.fetch_optional_file(name, "vocab.txt"):
        default_tokens = _get_default_tokens(name, config, _WORDPIECE_FAMILIES) or _BERT_TOKENS
        subwords = read_file(path).removesuffix("\n").split("\n")
        definition = msgspec.json.decode(
            formats.build_wordpiece_definition(subwords, config.do_lower_case, config.strip_accents)
        )
        definition["normalizer"]["handle_chinese_chars"] = config.tokenize_chinese_chars
    elif path := hub.fetch_optional_file(name, "merges.txt"):
        merges = [line for line in read_file(path).split("\n") if line and not line.startswith("#version")]
        ids = _decode_file(hub.fetch_file(name, "vocab.json"), dict[str, int])
        default_tokens = _get_default_tokens(name, config, _BPE_FAMILIES) or _ROBERTA_TOKENS | _GPT2_TOKENS
        definition = msgspec.json.decode(formats.build_bpe_definition(ids, merges, lower=False))
        definition["pre_tokenizer"]["add_prefix_space"] = config.add_prefix_space
    else:
        raise ModelError(f"{name}: the model has no tokenizer.json, vocab.txt or merges.txt")
    _set_special_tokens(definition, name, config, default_tokens)
    return msgspec.json.encode(definition).decode()


def _decode_file(path: Path | None, schema: Any) -> Any:
    try:
        return msgspec.json.decode(read_file(path) if path else "{}", type=schema)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ModelError(f"{path} is corrupt: {error}") from None


def _read_tokenizer_config(name: str) -> _TokenizerConfig:
    config: _TokenizerConfig = _decode_file(
        hub.fetch_optional_file(name, "tokenizer_config.json"), _TokenizerConfig
    )
    if config.added_tokens_decoder is None:
        special_tokens = _decode_file(
            hub.fetch_optional_file(name, "special_tokens_map.json"), _TokenizerConfig
        )
        for key, value in msgspec.structs.asdict(special_tokens).items():
            if value and key.endswith(("_token", "_tokens")):
                setattr(config, key, value)
    return config


def _get_default_tokens(
    name: str, config: _TokenizerConfig, families: dict[str, dict[str, str]]
) -> dict[str, str] | None:
    """Return the special tokens of the model's family, or None if its files name no family."""
    family = config.tokenizer_class
    if family is None:
        model_config = _decode_file(hub.fetch_optional_file(name, "config.json"), _ModelConfig)
        family = model_config.tokenizer_class or model_config.model_type
    if family is None:
        return None
    key = family.removesuffix("Fast").removesuffix("Tokenizer").lower()
    if key not in families:
        raise ModelError(
            f"{name}: the tokenizer_class or model_type {family} is not supported without a tokenizer.json; "
            "use a model that has one"
        )
    return families[key]


def _set_special_tokens(
    definition: dict[str, Any], name: str, config: _TokenizerConfig, default_tokens: dict[str, str]
) -> None:
    """Set the added tokens, the unknown token and the markers in `definition`."""
    by_role = {
        role: _to_token(token)
        for role in ("unk", "pad", "cls", "sep", "mask", "bos", "eos")
        if (token := getattr(config, f"{role}_token") or default_tokens.get(role))
    }
    extra = config.extra_special_tokens or config.additional_special_tokens or []
    extra_tokens = map(_to_token, extra.values() if isinstance(extra, dict) else extra)
    special_tokens = {token.content: token for token in (*by_role.values(), *extra_tokens)}
    added_tokens = config.added_tokens_decoder
    if added_tokens is None:
        added_ids = _decode_file(hub.fetch_optional_file(name, "added_tokens.json"), dict[str, int])
        added_tokens = {
            token_id: special_tokens.get(content) or _Token(content, normalized=True, special=False)
            for content, token_id in added_ids.items()
        }
    ids = definition["model"]["vocab"] | {token.content: token_id for token_id, token in added_tokens.items()}
    tokens = {
        ids[content]: token for content, token in special_tokens.items() if content in ids
    } | added_tokens
    definition["added_tokens"] = [
        {"id": token_id, **msgspec.structs.asdict(tokens[token_id])} for token_id in sorted(tokens)
    ]
    if "unk_token" in definition["model"]:
        definition["model"]["unk_token"] = by_role["unk"].content
    definition["post_processor"] = None
    if "cls" in default_tokens:
        first, last = by_role["cls"].content, by_role["sep"].content
        definition["post_processor"] = formats.build_markers(ids, "BertProcessing", first, last)


def _to_token(token: str | _Token) -> _Token:
    return _Token(token) if isinstance(token, str) else token
