"""A probabilistic context-free grammar, with rules of any length."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

import msgspec

from nlpcli.errors import truncate_text
from nlpcli.parsing.base import ParserModel
from nlpcli.records.trees import escape_token
from nlpcli.store.model import Exporter
from nlpcli.store.serialized import SerializedModel
from nlpcli.text.prep import PreprocessingHeader
lazy from nlpcli.parsing.exhaustive import ExhaustiveParser
lazy from nlpcli.parsing.notation import format_grammar

START = 0
KIND = "parser"


class Rule(NamedTuple):
    """A production. Among `children`, an int is a symbol id and a string is a word."""

    parent: int
    children: tuple[int | str, ...]
    probability: float


@dataclass(repr=False)
class Grammar(ParserModel):
    """Symbol 0 is the start.

    `names` are used in rules and `labels` in trees, where an empty one is hidden.
    """

    names: list[str]
    labels: list[str]
    rules: list[Rule]
    settings: dict[str, Any] = field(default_factory=lambda: {"algorithm": "typed"})
    preprocessing: PreprocessingHeader | None = None

    @property
    def origin(self) -> object:
        """The algorithm that created the rules, before any re-estimation."""
        return self.settings.get("origin", self.settings.get("algorithm", "typed"))

    def parser(self) -> ExhaustiveParser:
        """Return a parser for this grammar."""
        return ExhaustiveParser(self)

    def to_grammar(self) -> Grammar:
        """Return the grammar itself."""
        return self

    def get_exporters(self) -> dict[str, Exporter]:
        """Return the writer of the grammar notation."""
        return {
            "grammar": lambda stream: stream.writelines(f"{line}\n".encode() for line in format_grammar(self))
        }

    def format_child(self, child: int | str) -> str:
        """Return `child` in grammar notation: a symbol by its name, and a word in quotes."""
        if isinstance(child, int):
            return self.names[child]
        return f'"{child}"' if "'" in child and '"' not in child else f"'{child}'"

    def find_unproductive_symbols(self) -> list[int]:
        """Return the symbols that derive no sentence."""
        unresolved_counts = []
        rules_by_child = defaultdict(list)
        queue = []
        for rule_index, (parent, children, probability) in enumerate(self.rules):
            child_symbols = {child for child in children if isinstance(child, int)}
            unresolved_counts.append(len(child_symbols))
            for child in child_symbols if probability else ():
                rules_by_child[child].append(rule_index)
            if probability and not child_symbols:
                queue.append(parent)
        productive = set()
        while queue:
            productive.add(symbol := queue.pop())
            for rule_index in rules_by_child.pop(symbol, ()):
                unresolved_counts[rule_index] -= 1
                if not unresolved_counts[rule_index]:
                    queue.append(self.rules[rule_index].parent)
        return [symbol for symbol in range(len(self.names)) if symbol not in productive]

    def get_details(self) -> dict[str, Any]:
        """Return the start symbol and the grammar's sizes."""
        words = {child for rule in self.rules for child in rule.children if isinstance(child, str)}
        return {
            "start": self.names[START],
            "symbols": len(self.names),
            "rules": len(self.rules),
            "words": len(words),
        }

    def serialize(self, as_text: bool) -> SerializedModel:
        """Return the grammar's tables, which do not depend on `as_text`."""
        rules: dict[str, list[Any]] = {
            "parent": [self.names[rule.parent] for rule in self.rules],
            "children": [list(map(self.format_child, rule.children)) for rule in self.rules],
            "probability": [rule.probability for rule in self.rules],
        }
        symbols = {"symbol": self.names, "label": self.labels}
        return SerializedModel(KIND, self.settings, {"symbols": symbols, "rules": rules}, self.preprocessing)

    @classmethod
    def deserialize(cls, stored: SerializedModel) -> Grammar:
        """Read the grammar from `stored`."""
        names, labels = stored.get_values("symbols", "symbol", str), read_labels(stored)
        symbol_ids = {name: symbol_id for symbol_id, name in enumerate(names)}
        stored.require_valid(names and len(symbol_ids) == len(names), "its symbols are missing or repeated")

        def get_symbol_id(name: str) -> int:
            if name not in symbol_ids:
                raise stored.create_corruption_error(
                    f'a rule has {truncate_text(name)!r}, which is not in the table "symbols"'
                )
            return symbol_ids[name]

        def parse_child(name: str) -> int | str:
            return name[1:-1] if name.startswith(("'", '"')) else get_symbol_id(name)

        columns = zip(
            stored.get_values("rules", "parent", str),
            stored.get_values("rules", "children", Annotated[list[str], msgspec.Meta(min_length=1)]),
            stored.get_values("rules", "probability", Annotated[float, msgspec.Meta(ge=0, le=1)]),
            strict=True,
        )
        rules = [
            Rule(get_symbol_id(parent), tuple(map(parse_child, children)), probability)
            for parent, children, probability in columns
        ]
        stored.require_valid(len({rule[:2] for rule in rules}) == len(rules), "it has a duplicate rule")
        return cls(names, labels, rules, stored.settings, stored.preprocessing)


def read_labels(stored: SerializedModel) -> list[str]:
    """Return the escaped labels of the symbols in `stored`."""
    return [label and escape_token(label) for label in stored.get_values("symbols", "label", str)]
