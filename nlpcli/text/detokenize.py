"""Joins Penn tokens into running text. It only inserts spaces, and changes no token."""

import unicodedata
from functools import lru_cache

from nlpcli.text import characters, english
from nlpcli.text.segment import to_string_list

# The sides on which a token takes no space.
_LEFT, _RIGHT = 1, 2
# A straight quote alternates between the sides. Characters of unspaced scripts attach to each other.
_QUOTE, _UNSPACED = 4, 8

_APOSTROPHES = str.maketrans(dict.fromkeys("’´`′＇ʼ", "'"))
_CLITICS = ["n't", *(f"'{clitic}" for clitic in english.CLITICS.split())]
_ATTACHMENTS = {
    **dict.fromkeys([*_CLITICS, *",;:%°”»’…،؛", "''", "’’"], _LEFT),
    **dict.fromkeys([*"$£€¥₹#¿¡“„«‘`", "``"], _RIGHT),
    **dict.fromkeys("-‐‑/—–", _LEFT | _RIGHT),
    **dict.fromkeys("\"'_", _QUOTE),
}
# Not `can not`, which is as likely to have been two words.
_FUSED = {tuple(word.split("|")) for word in english.FUSED.split()} - {("can", "not")}
_FUSED_TAILS = {tail for _, tail in _FUSED}
_UNSPACED_CODES = bytes([characters.UNSPACED, characters.KATAKANA])
_TERMINAL_CODES = b".!?" + bytes([characters.FULL_STOP])


@lru_cache(maxsize=1 << 16)
def _get_attachment(token: str) -> int:
    listed = _ATTACHMENTS.get(token) or (
        token[1:] and _ATTACHMENTS.get(token.lower().translate(_APOSTROPHES))
    )
    if listed or not token:
        return listed or 0
    codes = characters.PENN.classify_texts([token]).codes.strip(b"\0")
    if codes[0] in _UNSPACED_CODES:
        return _UNSPACED
    category = unicodedata.category(token[0])
    if category[0] == "P" and unicodedata.east_asian_width(token[0]) in "WF":  # full-width: includes a space
        return _LEFT | _RIGHT
    if not codes.strip(_TERMINAL_CODES):
        return _LEFT
    return {"Ps": _RIGHT, "Pe": _LEFT}.get(category, 0) if len(token) == 1 else 0


def _is_unpaired_closing_quote(previous: str, quote: str, following: str) -> bool:
    """Return whether `quote` ends the text, a possessive, or speech that began in an earlier text."""
    if not following:
        return True
    return quote == "'" and (previous.endswith("s") or (previous in (".", "!", "?") and following.islower()))


def detokenize(tokens: list[str]) -> str:
    """Return `tokens`, a list of Penn tokens, as running text."""
    tokens = to_string_list("tokens", tokens)
    parts = []
    open_quotes: set[str] = set()
    previous, previous_attachment = "", _RIGHT
    for index, token in enumerate(tokens, 1):
        attachment = _get_attachment(token)
        if attachment == _QUOTE:
            following = tokens[index] if index < len(tokens) else ""
            attachment = (
                _LEFT
                if token in open_quotes or _is_unpaired_closing_quote(previous, token, following)
                else _RIGHT
            )
            (open_quotes.discard if attachment == _LEFT else open_quotes.add)(token)
        is_joined = (
            attachment & _LEFT or previous_attachment & _RIGHT or attachment & previous_attachment & _UNSPACED
        )
        if not is_joined and not (token in _FUSED_TAILS and (previous.lower(), token) in _FUSED):
            parts.append(" ")
        parts.append(token)
        previous, previous_attachment = token, attachment
    return "".join(parts)
