"""Renders attention for a terminal: as a heat map, or as a list of each token's top keys."""

from nlpcli.attention.pictures import compute_color, format_axis_label, is_dark
from nlpcli.attention.selection import AttentionMaps, find_top_keys
from nlpcli.errors import truncate_text
from nlpcli.numeric.types import FloatArray
from nlpcli.records.formats.table import get_display_width

_SHADES = ((0.5, "█"), (0.25, "▓"), (0.1, "▒"), (0.03, "░"), (0.0, " "))
_LEGEND = "░ 3%  ▒ 10%  ▓ 25%  █ 50% or more"
_MIN_CELL_WIDTH, _MAX_CELL_WIDTH = 3, 8


def render_top_keys(maps: AttentionMaps, count: int) -> str:
    """Return a line for each query of `maps` with its `count` highest keys."""
    row_labels = _format_row_labels(maps)
    lines = []
    for caption, matrix in maps.list_panels():
        lines += _format_heading(maps, caption)
        for name, row in zip(row_labels, find_top_keys(matrix, count), strict=True):
            keys = (f"{format_axis_label(maps.keys[key])} ({key}) {weight:.2f}" for key, weight in row)
            lines.append(f"{name}→ {',  '.join(keys)}")
        lines.append("")
    return "\n".join(lines)


def render_heat_map(maps: AttentionMaps, columns: int, use_color: bool) -> str:
    """Return a heat map of `maps`, with ANSI colors if `use_color`. Keys beyond `columns` wrap."""
    row_labels = _format_row_labels(maps)
    margin = " " * max(map(get_display_width, row_labels), default=0)
    available_width = max(columns - len(margin), 4 * _MIN_CELL_WIDTH)
    cell_width = min(
        max(available_width // max(len(maps.keys), 1), _MIN_CELL_WIDTH + (len(maps.keys) > 100)),
        _MAX_CELL_WIDTH,
    )
    lines = []
    for caption, matrix in maps.list_panels():
        lines += _format_heading(maps, caption)
        for start in range(0, len(maps.keys), available_width // cell_width):
            keys = range(len(maps.keys))[start : start + available_width // cell_width]
            lines += [margin + line for line in _format_column_labels(maps, keys, cell_width)]
            lines += [
                name + _render_cells(row[keys], cell_width, use_color)
                for name, row in zip(row_labels, matrix, strict=True)
            ]
            lines.append("")
    if not use_color:
        lines += [margin + _LEGEND, ""]
    return "\n".join(line.rstrip() for line in lines)


def _format_heading(maps: AttentionMaps, caption: str) -> list[str]:
    return [format_axis_label(maps.title, 200), f"{caption}; each row attends to the columns"]


def _format_row_labels(maps: AttentionMaps) -> list[str]:
    digits = len(str(len(maps.queries) - 1))
    labels = [
        format_axis_label(query, 16) if query != str(row) else "" for row, query in enumerate(maps.queries)
    ]
    max_width = max(map(get_display_width, labels), default=0)
    return [
        f"{row:>{digits}} {text}{' ' * (max_width - get_display_width(text))} "
        for row, text in enumerate(labels)
    ]


def _format_column_labels(maps: AttentionMaps, keys: range, cell_width: int) -> list[str]:
    index_line = "".join(f"{key:>{cell_width - 1}} " for key in keys)
    if all(maps.keys[key] == str(key) for key in keys):
        return [index_line]
    texts = []
    for key in keys:
        text = format_axis_label(maps.keys[key])
        if cell_width > 4:
            text = truncate_text(text, cell_width - 1)
        while get_display_width(text) >= cell_width:
            text = text[:-1]
        texts.append(" " * (cell_width - 1 - get_display_width(text)) + text + " ")
    return [index_line, "".join(texts)]


def _render_cells(weights: FloatArray, cell_width: int, use_color: bool) -> str:
    if not use_color:
        shades = (
            next(shade for threshold, shade in _SHADES if weight >= threshold) for weight in weights.tolist()
        )
        return "".join(shade * (cell_width - 1) + " " for shade in shades)
    cells = []
    for weight in weights.tolist():
        red, green, blue = compute_color(weight)
        percent = f"{round(100 * weight) or '':>{cell_width - 1}}".ljust(cell_width)
        cells.append(f"\x1b[48;2;{red};{green};{blue};38;5;{231 if is_dark(weight) else 16}m{percent}")
    return "".join(cells) + "\x1b[0m"
