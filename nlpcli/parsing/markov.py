"""Treebank grammars by relative frequency: plain, or with vertical and horizontal Markovization."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from nlpcli.parsing.defaults import HORIZONTAL, VERTICAL
from nlpcli.parsing.grammar import Grammar, Rule
from nlpcli.parsing.treebank import HIDDEN, get_preterminals, get_subtrees, require_trees
from nlpcli.parsing.word_classes import UNKNOWN, get_word_classes, mark_initial_words
from nlpcli.records.trees import Tree

# An unknown-word class with fewer singleton words backs off to a more general class.
MIN_CLASS_SIZE = 8
# A tag is closed if its words have this mean count. Closed tags are annotated with the parent's label.
CLOSED_TAG_REPEATS = 15
# A rare word gets a pseudocount, distributed over the likely tags of its class.
MAX_RARE_COUNT, CLASS_PSEUDOCOUNT, MIN_CLASS_FRACTION = 10, 0.5, 0.02
# An annotated closed tag gets this pseudocount, distributed over all words of the tag.
TAG_PSEUDOCOUNT = 5.0

_PUNCTUATION_NAMES = {
    ",": "COMMA",
    ".": "PERIOD",
    ":": "COLON",
    "``": "LQUOTE",
    "''": "RQUOTE",
    "$": "DOLLAR",
    "#": "HASH",
    HIDDEN: "WORD",
}


class Symbol(NamedTuple):
    """A label with its context. An intermediate symbol of binarization has the preceding `siblings`."""

    label: str
    ancestors: tuple[str, ...] = ()
    siblings: tuple[str, ...] | None = None


RuleCounts = defaultdict[Symbol, defaultdict[tuple[Symbol | str, ...], float]]


def train_plain(trees: Iterable[Tree]) -> Grammar:
    """Estimate the rules of `trees` by relative frequency."""
    return _build_grammar(_count_rules(trees, 1, None, smooth_words=False), {"algorithm": "plain"})


def train_markov(trees: Iterable[Tree], vertical: int = VERTICAL, horizontal: int = HORIZONTAL) -> Grammar:
    """Estimate a grammar from `trees`, conditioned on `vertical` - 1 ancestors and `horizontal` siblings."""
    settings = {"algorithm": "markov", "vertical": vertical, "horizontal": horizontal}
    return _build_grammar(_count_rules(trees, vertical, horizontal, smooth_words=True), settings)


def _count_rules(
    trees: Iterable[Tree], vertical: int, horizontal: int | None, smooth_words: bool
) -> RuleCounts:
    """Count the rules of `trees`, from `read_training_tree`.

    They are binarized unless `horizontal` is None.
    """
    trees = list(trees)
    require_trees(len(trees))
    sentences = [get_preterminals(tree) for tree in trees]
    closed_tags = _find_closed_tags(sentences)
    counts: RuleCounts = defaultdict(lambda: defaultdict(float))
    for tree in trees:
        pending = [(tree, Symbol(tree.label))]
        while pending:
            node, symbol = pending.pop()
            if node.word is not None:
                counts[symbol][node.word,] += 1
                continue
            context = (node.label, *symbol.ancestors)[: vertical - 1]
            children = [
                Symbol(
                    child.label, context if child.word is None else context[: int(child.label in closed_tags)]
                )
                for child in get_subtrees(node)
            ]
            _count_phrase(counts, symbol, children, horizontal)
            pending += zip(get_subtrees(node), children, strict=True)
    if smooth_words:
        _smooth_word_counts(counts)
    _add_unknown_words(counts, sentences, closed_tags, smooth_words)
    return counts


def _find_closed_tags(sentences: list[list[Tree]]) -> set[str]:
    words: dict[str, Counter[str | None]] = defaultdict(Counter)
    for leaves in sentences:
        for leaf in leaves:
            words[leaf.label][leaf.word] += 1
    return {
        tag
        for tag, word_counts in words.items()
        if word_counts.total() >= CLOSED_TAG_REPEATS * len(word_counts)
    }


def _count_phrase(counts: RuleCounts, symbol: Symbol, children: list[Symbol], horizontal: int | None) -> None:
    parent, consumed = symbol, 0
    while horizontal is not None and len(children) - consumed > 2:
        consumed += 1
        intermediate = symbol._replace(
            siblings=tuple(child.label for child in children[max(consumed - horizontal, 0) : consumed])
        )
        counts[parent][children[consumed - 1], intermediate] += 1
        parent = intermediate
    counts[parent][tuple(children[consumed:])] += 1


def _get_word_counts(counts: RuleCounts, symbol: Symbol) -> dict[str, float]:
    return {children[0]: count for children, count in counts[symbol].items() if isinstance(children[0], str)}


def _smooth_word_counts(counts: RuleCounts) -> None:
    tags = [symbol for symbol in counts if symbol.ancestors and _get_word_counts(counts, symbol)]
    pooled: dict[str, Counter[str]] = defaultdict(Counter)
    for tag in tags:
        pooled[tag.label].update(_get_word_counts(counts, tag))
    for tag in tags:
        total = pooled[tag.label].total()
        for word, count in pooled[tag.label].items():
            counts[tag][word,] += TAG_PSEUDOCOUNT * count / total


def _add_unknown_words(
    counts: RuleCounts, sentences: list[list[Tree]], closed_tags: set[str], smooth_words: bool
) -> None:
    """Add to `counts` the classes of the rarest words with open tags."""
    tokens = [
        (leaf.word or "", leaf.label, is_first)
        for leaves in sentences
        for leaf, is_first in zip(
            leaves, mark_initial_words([leaf.word or "" for leaf in leaves]), strict=True
        )
        if leaf.label not in closed_tags
    ]
    word_counts = Counter(word for word, _, _ in tokens)
    min_count = min(word_counts.values(), default=0)
    samples = [
        (get_word_classes(word, is_first), tag)
        for word, tag, is_first in tokens
        if word_counts[word] == min_count
    ]
    sizes = Counter(name for names, _ in samples for name in names)
    class_tags: dict[str, Counter[str]] = defaultdict(Counter)
    for names, tag in samples:
        for name in names:
            if sizes[name] >= MIN_CLASS_SIZE or name == UNKNOWN:
                class_tags[name][tag] += 1
    for name, tags in class_tags.items():
        for tag, count in tags.items():
            # A word belongs to several classes, so its count is divided among them.
            counts[Symbol(tag)][name,] += count / 4
    for word in (word for word, count in word_counts.items() if smooth_words and count <= MAX_RARE_COUNT):
        tags = next(class_tags[name] for name in get_word_classes(word) if name in class_tags)
        for tag, count in tags.items():
            if count >= MIN_CLASS_FRACTION * tags.total():
                counts[Symbol(tag)][word,] += CLASS_PSEUDOCOUNT * count / tags.total()


def _sanitize_label(label: str) -> str:
    """Return `label` in the characters that NLTK allows in a symbol."""
    return (
        _PUNCTUATION_NAMES.get(label) or re.sub(r"\W", "_", label.replace("$", "_DOLLAR").strip("-")) or "_"
    )


def _build_grammar(counts: RuleCounts, settings: dict[str, Any]) -> Grammar:
    symbol_ids = {symbol: symbol_id for symbol_id, symbol in enumerate(counts)}
    names: dict[str, None] = {}
    for symbol in counts:
        name = "^".join(map(_sanitize_label, (symbol.label, *symbol.ancestors)))
        if symbol.siblings is not None:
            name += f"<{'/'.join(map(_sanitize_label, symbol.siblings))}>"
        while name in names:
            name += "_"
        names[name] = None
    rules = []
    for symbol, expansions in counts.items():
        total = sum(expansions.values())
        for children, count in expansions.items():
            child_ids = tuple(child if isinstance(child, str) else symbol_ids[child] for child in children)
            rules.append(Rule(symbol_ids[symbol], child_ids, count / total))
    labels = [symbol.label if symbol.siblings is None else HIDDEN for symbol in counts]
    return Grammar(list(names), labels, rules, settings)
