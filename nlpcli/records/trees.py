"""The Penn bracket notation. No function recurses, so depth is limited only by MAX_DEPTH."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from nlpcli.errors import DataError, truncate_text

MAX_DEPTH = 10_000
ROOT = "TOP"
ROOT_LABELS = frozenset({"", "ROOT", "TOP"})
# Tags of traces and of transcript markup, which are not words of the sentence.
NON_WORD_TAGS = frozenset({"-NONE-", "CODE"})

# An opening bracket with its label, a closing bracket, or a word. A no-break space is part of a word.
_TOKEN = re.compile(r"(\()\s*([^\s()]*)|(\))|([^\s()]+)", re.ASCII)
_NEEDS_ESCAPE = re.compile(r"[\s()]")
_FUNCTION_TAGS = re.compile(r"(?<=[^-=])[-=].*")


class Tree:
    """A node with a `label`. Its `children` are nodes and words; words are escaped as in the notation."""

    __slots__ = ("children", "label")

    def __init__(self, label: str, children: list[Tree | str]) -> None:
        self.label = label
        self.children = children

    @property
    def word(self) -> str | None:
        """The word under a part-of-speech node; None for a phrase."""
        if len(self.children) == 1 and isinstance(self.children[0], str):
            return self.children[0]
        return None

    def __str__(self) -> str:
        return format_tree(self)

    def __repr__(self) -> str:
        return f"parse_tree({format_tree(self)!r})"


def escape_token(token: str) -> str:
    """Return `token` as a leaf or a label: parentheses as -LRB- and -RRB-, and spaces as underscores."""
    if _NEEDS_ESCAPE.search(token) is None:
        return token or "_"
    return _NEEDS_ESCAPE.sub("_", token.replace("(", "-LRB-").replace(")", "-RRB-"))


def unescape_token(leaf: str) -> str:
    """Return `leaf` with -LRB- and -RRB- as parentheses."""
    return leaf.replace("-LRB-", "(").replace("-RRB-", ")")


def strip_function_tags(label: str) -> str:
    """Return the phrase `label` without function tags and indices: NP-SBJ-1 becomes NP, and -LRB- stays."""
    return label if label.startswith("-") else _FUNCTION_TAGS.sub("", label)


def parse_forest(text: str) -> list[Tree]:
    """Return the trees in `text`, without normalization."""
    trees: list[Tree] = []
    open_nodes: list[Tree] = []
    for opening, label, closing, word in _TOKEN.findall(text):
        if opening:
            if len(open_nodes) == MAX_DEPTH:
                raise DataError(f"a tree is nested more than {MAX_DEPTH:,} deep; check its closing brackets")
            node = Tree(label, [])
            if open_nodes:
                open_nodes[-1].children.append(node)
            else:
                trees.append(node)
            open_nodes.append(node)
        elif not open_nodes:
            excerpt = truncate_text(closing or word)
            raise DataError(f"{excerpt!r} is outside the tree's brackets; a tree looks like (NP (NN cat))")
        elif closing:
            open_nodes.pop()
        else:
            open_nodes[-1].children.append(word)
    if open_nodes:
        raise DataError(f"a tree ends with {len(open_nodes)} bracket(s) open; add the missing )")
    return trees


def parse_tree(source: str) -> Tree:
    """Return the only tree in the text `source`, without normalization."""
    trees = parse_forest(source)
    if len(trees) != 1:
        raise DataError(f"found {len(trees)} trees instead of 1; a tree looks like (NP (NN cat))")
    return trees[0]


def walk_tree(tree: Tree) -> Iterator[tuple[Tree | str, bool]]:
    """Traverse `tree` depth first: yield (node, True) on entry, (word, True), and (node, False) on exit."""
    pending: list[tuple[Tree | str, bool]] = [(tree, True)]
    while pending:
        node, entering = step = pending.pop()
        yield step
        if entering and isinstance(node, Tree):
            pending.append((node, False))
            pending += [(child, True) for child in reversed(node.children)]


def fold_tree[Result](tree: Tree, combine: Callable[[Tree, list[Result | str]], Result]) -> Result:
    """Reduce `tree` in post-order. `combine` receives each node, with its words and its subtrees' results."""
    stack: list[tuple[Tree, Iterator[Tree | str], list[Result | str]]] = [(tree, iter(tree.children), [])]
    while True:
        node, remaining, results = stack[-1]
        for child in remaining:
            if isinstance(child, Tree):
                stack.append((child, iter(child.children), []))
                break
            results.append(child)
        else:
            stack.pop()
            result = combine(node, results)
            if not stack:
                return result
            stack[-1][2].append(result)


def format_tree(tree: Tree) -> str:
    """Return `tree` in bracket notation, on one line."""
    fragments = []
    for node, entering in walk_tree(tree):
        if isinstance(node, str):
            fragments.append(" " + node)
        else:
            fragments.append(" (" + node.label if entering else ")")
    return "".join(fragments)[1:]


def tagged_leaves(tree: Tree) -> list[tuple[str, str]]:
    """Return each word of `tree`, with the label of its parent."""
    leaves = []
    labels: list[str] = []
    for node, entering in walk_tree(tree):
        if isinstance(node, str):
            leaves.append((node, labels[-1]))
        elif entering:
            labels.append(node.label)
        else:
            labels.pop()
    return leaves


def replace_words(tree: Tree, words: Iterator[str]) -> None:
    """Replace the words of `tree` in place with `words`, from left to right."""
    pending = [(tree, 0)]
    while pending:
        node, index = pending.pop()
        if index < len(node.children):
            pending.append((node, index + 1))
            if isinstance(child := node.children[index], Tree):
                pending.append((child, 0))
            else:
                node.children[index] = next(words)


def clean_tree(tree: Tree) -> Tree | None:
    """Return `tree` without traces, markup and the phrases that they leave empty. A wrapper becomes TOP."""

    def clean_node(node: Tree, children: list[Any]) -> list[Tree | str]:
        if node.label in NON_WORD_TAGS:
            return []
        if node.word is not None and node.label:
            return [node]
        if not children and node.label not in ROOT_LABELS:
            raise DataError(f"({truncate_text(node.label)}) is empty; write a word as (TAG word)")
        new_children = [
            node_or_word
            for child in children
            for node_or_word in ([child] if isinstance(child, str) else child)
        ]
        if new_children and node is tree and node.label in ROOT_LABELS:
            return [Tree(ROOT, new_children)]
        return [Tree(node.label, new_children)] if new_children and node.label else new_children

    roots = fold_tree(tree, clean_node)
    return roots[0] if roots and isinstance(roots[0], Tree) else None


def parse_tree_fields(text: str) -> dict[str, Any]:
    """Return the `tokens`, `tags` and `tree` of one tree's `text`, or nothing if it has no words."""
    tree = clean_tree(parse_tree(text))
    if tree is None:
        return {}
    leaves = tagged_leaves(tree)
    return {
        "tokens": [unescape_token(word) for word, _ in leaves],
        "tags": [tag for _, tag in leaves],
        "tree": format_tree(tree),
    }
