"""Normalizes trees for training: one root, labels without function tags, and normalized words."""

from typing import Any

from nlpcli.errors import DataError
from nlpcli.records.trees import (
    ROOT,
    Tree,
    clean_tree,
    fold_tree,
    parse_tree,
    strip_function_tags,
    unescape_token,
)
from nlpcli.text.surface_forms import standardize_tokens

# The label of a node that is part of a derivation but is omitted from the output tree.
HIDDEN = ""


def read_training_tree(source: str, lower: bool = False) -> Tree | None:
    """Return the normalized tree for the brackets `source`, lower-cased if `lower`, or None without words.

    Every word gets its own preterminal, a hidden one if `source` has none.
    """
    tree = clean_tree(parse_tree(source))
    if tree is None:
        return None

    def simplify_node(node: Tree, children: list[Any]) -> Tree:
        if node.word is not None:
            return node
        nodes = [child if isinstance(child, Tree) else Tree(HIDDEN, [child]) for child in children]
        return Tree(strip_function_tags(node.label), list(nodes))

    tree = fold_tree(tree, simplify_node)
    if tree.label != ROOT or tree.word is not None:
        tree = Tree(ROOT, [tree])
    leaves = get_preterminals(tree)
    words = standardize_tokens([unescape_token(leaf.word or "") for leaf in leaves])
    for leaf, word in zip(leaves, words, strict=True):
        leaf.children = [word.lower() if lower else word]
        # MASC tags most straight quotes as closing ones, even at the start of a sentence.
        if (leaf.label, word) == ("''", "``"):
            leaf.label = "``"
    return tree


def get_subtrees(node: Tree) -> list[Tree]:
    """Return the children of `node` that are not words."""
    return [child for child in node.children if isinstance(child, Tree)]


def get_preterminals(tree: Tree) -> list[Tree]:
    """Return the part-of-speech nodes of the training `tree`, in order."""
    preterminals = []
    pending = [tree]
    while pending:
        node = pending.pop()
        if node.word is None:
            pending += reversed(get_subtrees(node))
        else:
            preterminals.append(node)
    return preterminals


def require_trees(count: int) -> None:
    """Raise DataError if the tree `count` is 0."""
    if not count:
        raise DataError("no trees with words to train on; give a treebank in Penn brackets")


def wrap_children(label: str, children: list[Tree | str]) -> list[Tree | str]:
    """Return a list of one node with `label` and `children`, or `children` if `label` is hidden."""
    return children if label == HIDDEN else [Tree(label, children)]
