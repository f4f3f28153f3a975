"""Sets the source and target languages of a pretrained translator, by the convention of its family."""

import re
from typing import Any, NamedTuple

from nlpcli.errors import UsageError, format_list

_T5_TASK = re.compile(r"translation_(\w+)_to_(\w+)")
_T5_NAMES = re.compile(r"translate (\w+) to (\w+)")
# As in "__de__" (M2M-100), "de_DE" (mBART) and "deu_Latn" (NLLB).
_LANGUAGE_TOKEN = re.compile(r"__([a-z]{2,3})__|([a-z]{2}_[A-Z]{2}|[a-z]{3}_[A-Z][a-z]{3})")
_MARIAN_TOKEN = re.compile(r">>(\w+)<<")


class Direction(NamedTuple):
    """The decoding settings that select a language pair."""

    prefix: str = ""
    """The prefix of each source text."""
    first_id: int | None = None
    """The token that each translation must start with."""
    start_id: int | None = None
    """Replaces the model's decoder_start_token_id."""


def resolve_direction(
    name: str, config: Any, tokenizer: Any, source: str | None, target: str | None
) -> Direction:
    """Return the settings that make the model `name` with `config` translate from `source` to `target`.

    Also set the languages of `tokenizer`, if it has any.
    """
    tasks = getattr(config, "task_specific_params", None) or {}
    prefixes = {
        match.groups(): tasks[task].get("prefix", "") for task in tasks if (match := _T5_TASK.fullmatch(task))
    }
    if prefixes:
        return _select_prefix(name, prefixes, source, target)
    vocabulary = tokenizer.get_vocab()
    if hasattr(tokenizer, "src_lang"):
        ids = {
            match[1] or match[2]: token_id
            for token, token_id in vocabulary.items()
            if (match := _LANGUAGE_TOKEN.fullmatch(token))
        }
        if ids:
            tokenizer.src_lang = _resolve_language_code(name, "`source_lang`", source, sorted(ids))
            tokenizer.tgt_lang = _resolve_language_code(name, "`target_lang`", target, sorted(ids))
            # The original mBART has the language code last, and rotates it to the start of the decoder.
            is_suffix = tokenizer(text_target="")["input_ids"][-1] == ids[tokenizer.tgt_lang]
            if is_suffix and config.model_type == "mbart":
                return Direction(start_id=ids[tokenizer.tgt_lang])
            return Direction(first_id=ids[tokenizer.tgt_lang])
    if targets := sorted(match[1] for token in vocabulary if (match := _MARIAN_TOKEN.fullmatch(token))):
        return Direction(f">>{_resolve_language_code(name, '`target_lang`', target, targets)}<< ")
    for option, requested in (("source", source), ("target", target)):
        if requested and requested.lower() != getattr(tokenizer, f"{option}_lang", None):
            raise UsageError(f"`{option}_lang={requested!r}`: {name} does not support this choice; omit it")
    return Direction()


def is_summarizer(config: Any) -> bool:
    """Return whether the tasks in `config` include summarization but no translation."""
    tasks = {task.partition("_")[0] for task in getattr(config, "task_specific_params", None) or {}}
    return "summarization" in tasks and "translation" not in tasks


def _select_prefix(
    name: str, prefixes: dict[tuple[str, ...], str], source: str | None, target: str | None
) -> Direction:
    """Return the prefix of the first language pair that matches by code or by English name."""
    for codes, prefix in prefixes.items():
        names = match.groups() if (match := _T5_NAMES.match(prefix)) else codes
        sides = zip((source, target), codes, names, strict=True)
        if all(
            requested is None or requested.lower() in (code.lower(), language_name.lower())
            for requested, code, language_name in sides
        ):
            return Direction(prefix)
    pairs = format_list(" to ".join(codes) for codes in prefixes)
    raise UsageError(f"{name} translates only {pairs}; change `source_lang`, `target_lang` or the model")


def _resolve_language_code(name: str, option: str, requested: str | None, codes: list[str]) -> str:
    """Return the one of `codes` that matches `requested`; `de` also matches `de_DE`."""
    normalized = (requested or "").lower().replace("-", "_")
    matches = [code for code in codes if normalized == code.lower()] or [
        code for code in codes if normalized == code.partition("_")[0]
    ]
    if len(matches) != 1:
        suggestions = matches or [code for code in codes if code.startswith(normalized[:2])] or codes
        raise UsageError(
            f"{name} needs {option} to be one of its languages, such as {format_list(suggestions)}"
        )
    return matches[0]
