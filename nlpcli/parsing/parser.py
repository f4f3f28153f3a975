"""The base class of all parsers, which gives every sentence a tree, with a fallback where parsing fails."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from nlpcli.errors import ArgumentTypeError, DataError, UsageError, truncate_text, warn
from nlpcli.parsing.defaults import MAX_LENGTH
from nlpcli.records.trees import ROOT, Tree, escape_token

# An overlong sentence is parsed in segments up to this length. Words past MAX_SEGMENTED_WORDS stay flat.
SEGMENT_LENGTH = 40
MAX_SEGMENTED_WORDS = 2_000
MAX_LEAVES = 500_000
UNKNOWN_TAG = "X"
_BREAKS = (frozenset(".!?;"), frozenset([",", ":", "--", "—"]))

# Each token's required tag, or None.
Tags = Sequence[str | None]


@dataclass
class Parse:
    """A sentence's best `tree` with its `logprob`, and the `best` trees in order.

    `sentence_logprob` sums over all trees, if the parser computes it. `fallback` is the reason why `tree`
    is not a full parse.
    """

    tree: Tree
    logprob: float = -math.inf
    sentence_logprob: float = -math.inf
    fallback: str | None = None
    best: list[tuple[Tree, float]] = field(default_factory=list)


class Parser(ABC):
    """Parses one tokenized sentence at a time."""

    root_label: str
    tag_labels: Collection[str]
    # Whether it computes the k best trees and the sentence's probability.
    is_exhaustive: bool
    # The maximum sentence length whose chart fits in the memory limit.
    max_chart_length: int

    @abstractmethod
    def count_unknown_words(self, tokens: Sequence[str]) -> int:
        """Return how many of `tokens` did not occur in the training data."""

    @abstractmethod
    def _parse_sentence(self, tokens: Sequence[str], tags: Tags, best: int) -> Parse:
        """Parse a sentence that is neither empty nor too long."""

    @abstractmethod
    def _predict_tag(self, token: str) -> str: ...

    def parse(
        self,
        tokens: Sequence[str],
        tags: Sequence[str] | None = None,
        best: int = 1,
        max_length: int = MAX_LENGTH,
    ) -> Parse:
        """Return the `best` likeliest trees for `tokens`, constrained to `tags` if those are given.

        A sentence of more than `max_length` tokens gets a fallback tree.
        """
        for name, value in (("tokens", tokens), ("tags", tags or ())):
            if isinstance(value, str) or not all(isinstance(item, str) for item in value):
                raise ArgumentTypeError(
                    f"`{name}` must be a list of strings, got {truncate_text(repr(value))}; "
                    "to parse raw text, use the model's apply method"
                )
        if tags and len(tags) != len(tokens):
            raise UsageError(f"`tags` has {len(tags)} items, but `tokens` has {len(tokens)}")
        if best < 1 or max_length < 1:
            raise UsageError(f"`best` and `max_length` must be at least 1, got {best} and {max_length}")
        if not tokens:
            return Parse(Tree(ROOT, []), fallback="no words")
        usable_tags = self._filter_tags(tags) if tags else [None] * len(tokens)
        limit = min(max_length, self.max_chart_length)
        if len(tokens) <= limit:
            if best * len(tokens) > MAX_LEAVES:
                raise DataError(
                    f"{best:,} parses of {len(tokens):,} tokens are over the limit of "
                    f"{MAX_LEAVES:,} leaves; lower `best` or `max_length`"
                )
            return self._parse_sentence(tokens, usable_tags, best)
        children: list[Tree | str] = []
        for segment in _split_segments(tokens[:MAX_SEGMENTED_WORDS], min(limit, SEGMENT_LENGTH)):
            parse = self._parse_sentence(tokens[segment], usable_tags[segment], 1)
            children += parse.tree.children if parse.fallback or self.root_label == ROOT else [parse.tree]
        children += self._build_flat_nodes(tokens[MAX_SEGMENTED_WORDS:], usable_tags[MAX_SEGMENTED_WORDS:])
        return Parse(
            Tree(self.root_label, children), fallback=f"too long: {len(tokens)} tokens, over {limit}"
        )

    def _filter_tags(self, tags: Sequence[str]) -> Tags:
        labels = [escape_token(tag) for tag in tags]
        missing_count = sum(label not in self.tag_labels for label in labels)
        warn("the grammar lacks some of the given tags, and chose its own for those words", missing_count)
        return [label if label in self.tag_labels else None for label in labels]

    def _build_flat_nodes(self, tokens: Sequence[str], tags: Tags) -> list[Tree | str]:
        predicted_tags = {token: self._predict_tag(token) or UNKNOWN_TAG for token in set(tokens)}
        return [
            Tree(tag or predicted_tags[token], [escape_token(token)])
            for token, tag in zip(tokens, tags, strict=True)
        ]


def _split_segments(tokens: Sequence[str], max_length: int) -> Iterator[slice]:
    """Yield slices of at most `max_length` `tokens`, each ending at its strongest punctuation."""
    start = 0
    while start < len(tokens):
        end = min(start + max_length, len(tokens))
        if end < len(tokens):
            ends = range(end, start + max_length // 4, -1)
            end = next((index for marks in _BREAKS for index in ends if tokens[index - 1] in marks), end)
        yield slice(start, end)
        start = end
