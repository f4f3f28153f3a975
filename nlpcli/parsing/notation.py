"""Reads and writes grammar files: NLTK's notation, or the textbook style of one rule per line."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

lazy import numpy as np
lazy import regex

from nlpcli.errors import DataError, truncate_text, warn
from nlpcli.parsing.grammar import Grammar, Rule
from nlpcli.parsing.treebank import HIDDEN
from nlpcli.records.trees import escape_token

# As in NLTK, a symbol's probabilities must sum to 1 within this tolerance, so 0.33 can mean a third.
TOLERANCE = 0.01 + 1e-9
# Sets a symbol's label in trees, or hides the symbol if no label follows. NLTK reads it as a comment.
LABEL_DIRECTIVE = "#%label"
EXAMPLE = "a rule looks like S -> NP VP [0.8] or Noun -> 'cats' [0.5]"

_NUMBER = r"-?(?:\d++[.,]?\d*+|\.\d+)(?:[eE][-+]?\d+)?(?:/\d+)?"
_ARROW = r"-{1,2}>|[–—=]>|→|⟶|⇒|::="
_HEAD = re.compile(rf"(?:(?P<probability>{_NUMBER})\s+)?(?P<symbol>[^\s'\"|][^\s|]*?)\s*(?:{_ARROW})")
_START_DIRECTIVE = re.compile(r"%\s*start\s+(\S+)")
# A quoted word ends at the first quote before a separator, so 'don't' needs no escape. A curly quote may also
# be an unquoted word, so the search for the closing quote is bounded.
_GAP = r"(?=[\s|\[]|$)"
_ITEM = re.compile(
    rf"""(?P<quoted>'.*?'{_GAP}|".*?"{_GAP}|[‘’].{{0,200}}?’{_GAP}|[“”].{{0,200}}?”{_GAP})
    |(?P<probability>\[[^\]]*\]|\(\s*{_NUMBER}\s*\))|(?P<bar>\|)|(?P<comment>\#.*)|(?P<bare>[^\s|\[]+|\[)""",
    re.VERBOSE,
)
# Two quoted words that match as one, because of a comma between them or a missing quote.
_RUN_TOGETHER = re.compile(r"""(['"])(?:(?=.*\s)(?=.*\1.).*|\w+\1[,;]?\1\w.*)\1""")
# An unquoted word is an ordinary word or only punctuation. This excludes (Det), cats, and <VP>.
_BARE_WORD = r"\w[\w'’.&/-]*|\W+"
_EMPTY = frozenset(["ε", "ϵ", "Ɛ", "λ", "Λ", "∅", "Ø", "epsilon"])


class _NotationError(Exception):
    """An error in a grammar file. Its arguments are the line number and the message."""


@dataclass
class _RawRule:
    line: int
    parent: str
    items: list[tuple[str, bool]]  # each text, and whether it was quoted
    probability: float | None = None


def is_grammar(text: str) -> bool:
    """Return whether `text` starts like a grammar file: with a rule or a directive, after any comments."""
    lines = (line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#"))
    line = next(lines, "")
    return bool(_HEAD.match(line) or _START_DIRECTIVE.fullmatch(line))


def read_grammar(lines: Iterable[str], name: str = "grammar") -> Grammar:
    """Parse the `lines` of a grammar file. A DataError gives the file's `name` and the line number."""
    try:
        return _parse_grammar(lines)
    except _NotationError as error:
        line, message = error.args
        raise DataError(f"{name}:{line}: {message}") from None


def _parse_grammar(lines: Iterable[str]) -> Grammar:
    raw_rules: list[_RawRule] = []
    labels: dict[str, str] = {}
    start: tuple[int, str] | None = None
    for line_number, line in _join_continued_lines(lines):
        words = line.split()
        if words[0] == LABEL_DIRECTIVE and len(words) in (2, 3):
            labels[words[1]] = words[2] if len(words) == 3 else HIDDEN
        elif directive := _START_DIRECTIVE.fullmatch(line):
            start = (line_number, directive[1])
        elif not line.startswith("#"):
            raw_rules += _parse_line(line_number, line, raw_rules[-1].parent if raw_rules else None)
    if not raw_rules:
        raise _NotationError(1, f"no rules; {EXAMPLE}")

    by_parent: dict[str, list[_RawRule]] = defaultdict(list, {start[1]: []} if start else {})
    for rule in raw_rules:
        by_parent[rule.parent].append(rule)
    if start and not by_parent[start[1]]:
        raise _NotationError(start[0], f"the start symbol {start[1]} has no rule; add one")
    symbol_ids = {symbol: index for index, symbol in enumerate(by_parent)}
    resolver = _SymbolResolver(raw_rules, symbol_ids)
    grammar = Grammar(
        names=list(symbol_ids),
        labels=[
            escape_token(label) if (label := labels.get(symbol, symbol)) else HIDDEN for symbol in symbol_ids
        ],
        rules=[rule for rules in by_parent.values() for rule in _build_symbol_rules(rules, resolver)],
    )
    if names := ", ".join(dict.fromkeys(resolver.bare_names)):
        warn(f"these have no rule and are read as words: {truncate_text(names)}; put words in quotes")
    if unproductive := grammar.find_unproductive_symbols():
        first = by_parent[grammar.names[unproductive[-1]]][0]
        raise _NotationError(
            first.line, f"{first.parent} derives no sentence; add a rule for it that ends in words"
        )
    return grammar


def _join_continued_lines(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield the non-blank `lines` with their numbers. A trailing backslash or bar continues a line."""
    pending: list[str] = []
    first = 0
    for line_number, line in enumerate(lines, 1):
        line = line.strip()
        if line.startswith("#"):
            yield line_number, line
            continue
        if pending and (not line or (pending[-1].rstrip().endswith("|") and _HEAD.match(line))):
            yield first, " ".join(pending)
            pending = []
        if not pending:
            first = line_number
        if content := line.removesuffix("\\"):
            pending.append(content)
        if pending and not line.endswith(("\\", "|")):
            yield first, " ".join(pending)
            pending = []
    if pending:
        yield first, " ".join(pending)


def _parse_line(line_number: int, line: str, previous_parent: str | None) -> list[_RawRule]:
    if head := _HEAD.match(line):
        rules, body = [_RawRule(line_number, head["symbol"], [])], line[head.end() :]
    elif line.startswith("|") and previous_parent:
        rules, body = [_RawRule(line_number, previous_parent, [])], line[1:]
    else:
        raise _NotationError(
            line_number, f"{truncate_text(line)!r} does not start with one symbol and an arrow; {EXAMPLE}"
        )
    for item in _ITEM.finditer(body):
        rule, text = rules[-1], item[0]
        if item["comment"]:
            break
        if item["bar"]:
            rules.append(_RawRule(line_number, rule.parent, []))
        elif rule.probability is not None:
            raise _NotationError(
                line_number, f"{truncate_text(text)} comes after a probability; put | between alternatives"
            )
        elif item["probability"]:
            rule.probability = _parse_probability(line_number, text[1:-1].strip())
        elif item["bare"] and (text[0] in "'\"[" or re.fullmatch(_ARROW, text)):
            raise _NotationError(
                line_number, f"cannot read {truncate_text(text)}: is a quote, bracket or line end missing?"
            )
        elif _RUN_TOGETHER.fullmatch(text):
            raise _NotationError(
                line_number, f"cannot read {truncate_text(text)}: is a quote or a | missing?"
            )
        else:
            rule.items.append((text[1:-1], True) if item["quoted"] else (text, False))
    if head and head["probability"] and rules[0].probability is None:
        rules[0].probability = _parse_probability(line_number, head["probability"])
    for rule in rules:
        _take_bare_probability(rule)
        if ("", True) in rule.items or all(text in _EMPTY and not quoted for text, quoted in rule.items):
            hint = f"write each rule that uses {rule.parent} both with it and without"
            raise _NotationError(
                line_number, f"{rule.parent} has an empty alternative, which is not supported; {hint}"
            )
    return rules


def _take_bare_probability(rule: _RawRule) -> None:
    if rule.probability is None and len(rule.items) > 1:
        text, is_quoted = rule.items[-1]
        if not is_quoted and re.fullmatch(_NUMBER, text):
            rule.probability = _parse_probability(rule.line, text)
            rule.items.pop()


def _parse_probability(line: int, text: str) -> float:
    if re.fullmatch(_NUMBER, text):
        numerator, _, denominator = text.replace(",", ".").partition("/")
        if 0 <= float(numerator) <= float(denominator or 1) != 0:
            return float(numerator) / float(denominator or 1)
    raise _NotationError(line, f"{truncate_text(text)!r} is not a probability; write a number from 0 to 1")


class _SymbolResolver:
    """Distinguishes words from symbols. An unquoted item is a word only where that is unambiguous."""

    def __init__(self, rules: list[_RawRule], symbol_ids: dict[str, int]) -> None:
        self.symbol_ids = symbol_ids
        quoted = [text for rule in rules for text, is_quoted in rule.items if is_quoted]
        self.quotes_words = any(text[0].islower() for text in quoted)
        self.quotes_names = any(text[0].isupper() for text in quoted)
        self.symbols_have_capitals = not any(symbol[0].islower() for symbol in symbol_ids)
        self.bare_names: list[str] = []

    def is_word_list(self, rules: list[_RawRule]) -> bool:
        """Return whether `rules` have only single words, like Name -> Ann | NASA and unlike VP -> V."""
        texts = [rule.items[0][0] for rule in rules]
        are_single = all(len(rule.items) == 1 for rule in rules) and self.symbol_ids.keys().isdisjoint(texts)
        return are_single and not all(text.isupper() and text != "I" for text in texts)

    def _is_word(self, text: str, in_word_list: bool) -> bool:
        if self.quotes_words or not regex.fullmatch(_BARE_WORD, text):
            return False
        if text[0].isupper():
            return in_word_list and not self.quotes_names
        return in_word_list or self.symbols_have_capitals

    def resolve_children(self, rule: _RawRule, in_word_list: bool) -> tuple[int | str, ...]:
        """Return the words and symbol ids of `rule`. `in_word_list` is the result of `is_word_list`."""
        for text, is_quoted in rule.items:
            if is_quoted or text in self.symbol_ids:
                continue
            if not self._is_word(text, in_word_list):
                raise _NotationError(
                    rule.line, f"the symbol {truncate_text(text)} has no rule; {_get_hint(text)}"
                )
            if text[0].isupper():
                self.bare_names.append(text)
        return tuple(text if is_quoted else self.symbol_ids.get(text, text) for text, is_quoted in rule.items)


def _get_hint(text: str) -> str:
    if text[-1] in ",;":
        return "put | between alternatives, and only spaces within one"
    if text[0] in "({" or text[-1] in ")}*+?":
        return "write a rule for each choice of optional or repeated parts, and put words in quotes"
    return "add one, or put it in quotes if it is a word"


def _build_symbol_rules(rules: list[_RawRule], resolver: _SymbolResolver) -> list[Rule]:
    """Convert one symbol's `rules`, merging duplicates. Those without a probability split the remainder."""
    symbol = rules[0].parent
    is_word_list = resolver.is_word_list(rules)
    probabilities: dict[tuple[int | str, ...], float | None] = {}
    for rule in rules:
        children = resolver.resolve_children(rule, is_word_list)
        earlier = probabilities.get(children)
        probabilities[children] = earlier if rule.probability is None else (earlier or 0) + rule.probability
    total = sum(probability or 0 for probability in probabilities.values())
    unspecified_count = sum(probability is None for probability in probabilities.values())
    if unspecified_count and total > 1 - 1e-9:
        line = next(rule.line for rule in rules if rule.probability is None)
        raise _NotationError(
            line, f"the other rules for {symbol} sum to {total:.6g}, so this rule has probability 0"
        )
    if not unspecified_count and abs(total - 1) > TOLERANCE:
        hint = "correct them or leave them out, and put a number that is a word in quotes"
        raise _NotationError(
            rules[0].line, f"the probabilities for {symbol} sum to {total:.6g}, not 1; {hint}"
        )
    return [
        Rule(
            resolver.symbol_ids[symbol],
            children,
            (1 - total) / unspecified_count if probability is None else probability,
        )
        for children, probability in probabilities.items()
    ]


def format_grammar(grammar: Grammar) -> Iterator[str]:
    """Yield `grammar` as lines that both `read_grammar` and NLTK can read."""
    # The start symbol has id 0, so its rules come first.
    for parent, children, probability in sorted(
        grammar.rules, key=lambda rule: (rule.parent, -rule.probability)
    ):
        body = " ".join(map(grammar.format_child, children))
        yield f"{grammar.names[parent]} -> {body} [{np.format_float_positional(probability, trim='0')}]"
    for name, label in zip(grammar.names, grammar.labels, strict=True):
        if label != name:
            yield f"{LABEL_DIRECTIVE} {name} {label}".rstrip()
