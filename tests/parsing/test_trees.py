from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.errors import DataError
from nlpcli.parsing.drawing import draw_tree, format_indented, render_svg
from nlpcli.records.trees import MAX_DEPTH, Tree, escape_token, parse_tree, parse_tree_fields, tagged_leaves

labels = st.text("ABC", min_size=1, max_size=7)
leaves = st.builds(lambda tag, word: Tree(tag, [escape_token(word)]), labels, st.text("ab()<&", min_size=1))
trees = st.recursive(leaves, lambda inner: st.builds(Tree, labels, st.lists(inner, min_size=1, max_size=3)))


@pytest.mark.parametrize("root", ["", " ", "ROOT ", "TOP\n"])
def test_treebank_tree_is_normalized(root):
    source = f"""({root}(S (NP-SBJ-1 (-NONE- *T*-2)) (CODE <TURN>)
        (VP-TPC ( (VB Go) ) (-LRB- -LRB-) (SBAR (-NONE- 0) (S (-NONE- *))) (NFP :--RRB-))))"""
    assert parse_tree_fields(source) == {
        "tokens": ["Go", "(", ":-)"],
        "tags": ["VB", "-LRB-", "NFP"],
        "tree": "(TOP (S (VP-TPC (VB Go) (-LRB- -LRB-) (NFP :--RRB-))))",
    }


@pytest.mark.parametrize("source", ["( (CODE <TURN>))", "(())", "(TOP)", "(S (NP (-NONE- *)))"])
def test_tree_without_words_has_no_fields(source):
    assert parse_tree_fields(source) == {}


@pytest.mark.parametrize("source", ["(S (NN a)", "(S (NN a)))", "a (NN a)", "(NN a) (NN b)", "(S (NN))", ""])
def test_malformed_tree_raises_error(source):
    with pytest.raises(DataError):
        parse_tree_fields(source)


def test_depth_is_limited_but_not_by_recursion():
    deepest = "(A " * MAX_DEPTH + "w" + ")" * MAX_DEPTH
    assert parse_tree_fields(deepest)["tree"] == deepest
    assert draw_tree(parse_tree(deepest)).count("A") == MAX_DEPTH
    with pytest.raises(DataError, match="nested more than"):
        parse_tree_fields(f"(A {deepest})")


@given(trees)
def test_both_bracket_forms_read_back(tree):
    assert str(parse_tree(str(tree))) == str(parse_tree(format_indented(tree))) == str(tree)


@given(trees)
def test_renderings_separate_every_label_and_word(tree):
    words = parse_tree_fields(str(tree))["tokens"]
    lines = draw_tree(tree).split("\n")
    assert lines[-1].split() == words
    assert lines[-3].split() == [tag for _, tag in tagged_leaves(tree)]
    names = [name for line in lines[:-1:2] for name in line.replace("│", " ").split()]
    assert len(names) == str(tree).count("(")
    texts = [node.text for node in ElementTree.fromstring(render_svg([tree])) if node.tag.endswith("text")]
    assert sorted(texts) == sorted(names + words)


def test_a_drawing_allows_for_wide_characters_and_replaces_control_characters():
    assert draw_tree(parse_tree("(S (N 上海) (VP (V \x1b[2J) (N x)))")).split("\n") == [
        "     S",
        " ┌───┴───┐",
        " │       VP",
        " │     ┌─┴──┐",
        " N     V    N",
        " │     │    │",
        "上海  �[2J  x",
    ]


def test_words_stay_under_their_tags_after_emoji_and_right_to_left_text():
    lines = draw_tree(parse_tree("(S (A 👩🏽‍🚀) (B אב) (C גד))")).split("\n")
    assert lines[-3] == "A   B   C"
    assert lines[-1] == "👩🏽‍🚀  אב\u200e  גד\u200e"
