"""Renders trees as indented brackets, terminal drawings and SVG."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape as escape_markup
from typing import Any

from nlpcli.errors import DataError
from nlpcli.records.formats.table import get_display_width as get_terminal_width
from nlpcli.records.trees import Tree, fold_tree, unescape_token, walk_tree

GAP = 2
# A drawing's size is the product of the tree's depth and width.
MAX_CHARACTERS = 20_000_000
# The SVG's font is monospaced, so that the terminal's layout serves for both.
COLUMN_PIXELS, ROW_PIXELS, FONT_PIXELS, MARGIN_PIXELS = 8.5, 42, 14, 12
# The junction characters, keyed by whether the line continues up, left and right.
_CHILD_JOINTS = {"011": "┬", "001": "┌", "010": "┐", "111": "┼", "101": "├", "110": "┤", "100": "│"}
# Control characters, line separators and bidirectional overrides.
_UNPRINTABLE = {
    code: "�"
    for codes in (
        range(0x20),
        range(0x7F, 0xA0),
        range(0x2028, 0x202F),
        range(0x2066, 0x206A),
        (0xFFFE, 0xFFFF),
    )
    for code in codes
}
# An emoji with a skin tone, a presentation selector or joined emoji is as wide as a single one.
_EMOJI_SEQUENCE = re.compile(
    r".(?:[\ufe0f\U0001f3fb-\U0001f3ff]|\u200d[\u2600-\u2bff\U0001f000-\U0001faff])+"
)
_LEFT_TO_RIGHT_MARK = "\u200e"


def format_indented(tree: Tree) -> str:
    """Return `tree` in brackets with a line per phrase. A phrase of only words stays on one line."""
    fragments: list[str] = []
    breaks_lines: list[bool] = []
    indentation = 0
    for node, entering in walk_tree(tree):
        if not entering:
            breaks_lines.pop()
            fragments.append(")")
            continue
        if breaks_lines:
            fragments.append("\n" + "  " * len(breaks_lines) if breaks_lines[-1] else " ")
            indentation += len(fragments[-1])
            if indentation > MAX_CHARACTERS:
                raise DataError(f'indenting this tree takes over {MAX_CHARACTERS:,} spaces; use `to="trees"`')
        if isinstance(node, str):
            fragments.append(node)
        else:
            fragments.append("(" + node.label)
            breaks_lines.append(
                any(isinstance(child, Tree) and child.word is None for child in node.children)
            )
    return "".join(fragments)


def _get_display_width(text: str) -> int:
    """Return the width of `text` in terminal columns."""
    return get_terminal_width(text if text.isascii() else _EMOJI_SEQUENCE.sub("🙂", text))


@dataclass
class _Box:
    """A subtree's bounding box.

    Until `_compute_layout` returns, `left` is relative to the parent's box, and `stem` to this box.
    """

    text: str
    width: int
    stem: int
    children: list[_Box]
    level: int = 0
    left: int = 0

    @property
    def text_start(self) -> int:
        return self.stem - (_get_display_width(self.text) - 1) // 2


def _create_box(text: str, children: list[_Box]) -> _Box:
    text = text.translate(_UNPRINTABLE)
    columns = max(_get_display_width(text), 1)
    left_width = (columns - 1) // 2
    if not children:
        return _Box(text, columns, left_width, [])
    width = -GAP
    for child in children:
        child.left = width + GAP
        width = child.left + child.width
    stem = (children[0].stem + children[-1].left + children[-1].stem) // 2
    # A label that is wider than its children shifts them to the right.
    shift = max(0, left_width - stem)
    for child in children:
        child.left += shift
    level = 1 + max(child.level for child in children)
    return _Box(text, shift + max(width, stem - left_width + columns), shift + stem, children, level)


def _compute_layout(tree: Tree) -> list[_Box]:
    """Return the boxes of `tree`, root first. Words are on level 0, and a node is above its highest child."""

    def create_node_box(node: Tree, children: list[Any]) -> _Box:
        return _create_box(
            node.label,
            [
                _create_box(unescape_token(child), []) if isinstance(child, str) else child
                for child in children
            ],
        )

    boxes = [fold_tree(tree, create_node_box)]
    for box in boxes:
        box.stem += box.left
        for child in box.children:
            child.left += box.left
        boxes += box.children
    return boxes


def _draw_branches(box: _Box) -> str:
    stems = {child.stem for child in box.children}
    first, last = min(stems), max(stems)
    return "".join(
        _CHILD_JOINTS[f"{column == box.stem:d}{column > first:d}{column < last:d}"]
        if column in stems
        else "─┴"[column == box.stem]
        for column in range(first, last + 1)
    )


def draw_tree(tree: Tree) -> str:
    """Return `tree` in box-drawing characters, with the words on the last line."""
    boxes = _compute_layout(tree)
    if 2 * boxes[0].level * boxes[0].width > MAX_CHARACTERS:
        raise DataError(f'a drawing of this tree has over {MAX_CHARACTERS:,} characters; use `to="svg"`')
    # From the bottom up: a line of labels for each level, and a line of branches under it.
    lines: list[list[tuple[int, str]]] = [[] for _ in range(2 * boxes[0].level + 1)]
    for box in boxes:
        lines[2 * box.level].append((box.text_start, box.text))
        if box.children:
            lines[2 * box.level - 1].append((box.children[0].stem, _draw_branches(box)))
        for child in box.children:
            for line in lines[2 * child.level + 1 : 2 * box.level - 1]:
                line.append((child.stem, "│"))
    return "\n".join(map(_format_line, reversed(lines)))


def _format_line(cells: list[tuple[int, str]]) -> str:
    fragments, column = [], 0
    for start, text in sorted(cells):
        fragments.append(" " * (start - column) + text)
        # Without the mark, consecutive right-to-left words swap columns and appear under the wrong tags.
        if not text.isascii() and any(unicodedata.bidirectional(char) in ("R", "AL") for char in text):
            fragments.append(_LEFT_TO_RIGHT_MARK)
        column = start + _get_display_width(text)
    return "".join(fragments)


def render_svg(trees: Sequence[Tree]) -> str:
    """Return one SVG image with `trees` stacked vertically."""
    lines: list[str] = []
    texts: list[str] = []
    top, columns = MARGIN_PIXELS + FONT_PIXELS, 0
    for tree in trees:
        boxes = _compute_layout(tree)
        bottom = top + boxes[0].level * ROW_PIXELS
        for box in boxes:
            x, y = _get_position(box, bottom)
            style = 'fill="#1f4e8c" font-weight="bold"' if box.children else 'fill="#111"'
            texts.append(f'<text x="{x}" y="{y}" {style}>{escape_markup(box.text)}</text>')
            for child in box.children:
                child_x, child_y = _get_position(child, bottom)
                # An edge that slants for one level and then runs vertically cannot cross a label.
                lines.append(f"M{x} {y + 6}L{child_x} {y + ROW_PIXELS - FONT_PIXELS}V{child_y - FONT_PIXELS}")
        top, columns = bottom + 2 * ROW_PIXELS, max(columns, boxes[0].width)
    width = round((columns + 1) * COLUMN_PIXELS) + 2 * MARGIN_PIXELS
    height = max(top - 2 * ROW_PIXELS, 0) + MARGIN_PIXELS
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
            f' viewBox="0 0 {width} {height}"'
            f' font-family="monospace" font-size="{FONT_PIXELS}" text-anchor="middle">',
            '<rect width="100%" height="100%" fill="#fff"/>',
            f'<path fill="none" stroke="#777" d="{"".join(lines)}"/>',
            *texts,
            "</svg>",
        ]
    )


def _get_position(box: _Box, bottom: int) -> tuple[float, int]:
    return MARGIN_PIXELS + (box.stem + 0.5) * COLUMN_PIXELS, bottom - box.level * ROW_PIXELS
