"""Renders attention as an SVG image or as a self-contained HTML page."""

import base64
from collections.abc import Iterable, Iterator
from html import escape
from importlib import resources

import msgspec
import numpy as np

from nlpcli.attention.selection import AttentionMaps
from nlpcli.errors import DataError, truncate_text
from nlpcli.numeric.types import FloatArray
from nlpcli.records.formats.table import get_display_width
from nlpcli.records.outputs import escape_control_characters
from nlpcli.transformer.attention import Selector

# A browser stalls on a file with more weights than these.
MAX_SVG_WEIGHTS = 1_000_000
MAX_HTML_WEIGHTS = 64_000_000

_LIGHTEST, _DARKEST = (255, 255, 255), (8, 48, 107)
_CELL_PX, _CHARACTER_WIDTH, _LINE_HEIGHT, _GAP = 20, 7.3, 18, 24
_SVG_ROW_WIDTH = 1400


def compute_color(weight: float) -> list[int]:
    """Return the RGB color of `weight`. A square-root scale keeps small weights visible."""
    return [
        round(light + (dark - light) * weight**0.5) for light, dark in zip(_LIGHTEST, _DARKEST, strict=True)
    ]


def is_dark(weight: float) -> bool:
    """Return whether the color of `weight` needs light text."""
    return weight > 0.35


def format_axis_label(text: str, max_length: int = 24) -> str:
    """Return `text` on one line of at most `max_length` characters, without control characters."""
    visible = escape_control_characters(" ".join(text.split()) or "␣" * bool(text))
    return truncate_text(visible.replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd"), max_length)


def _collect_maps(all_maps: Iterable[AttentionMaps], max_weights: int) -> list[AttentionMaps]:
    collected = []
    size = 0
    for maps in all_maps:
        size += maps.weights.size
        if size > max_weights:
            raise DataError(
                f"the image would contain over {max_weights:,} weights; draw fewer or shorter records"
            )
        collected.append(maps)
    if not collected:
        raise DataError("the input has no records to draw")
    return collected


def render_svg(all_maps: Iterable[AttentionMaps]) -> str:
    """Return an SVG image of `all_maps`: each record's title, and its panels in wrapped rows."""
    elements = []
    right = top = _GAP
    for maps in _collect_maps(all_maps, MAX_SVG_WEIGHTS):
        title = format_axis_label(maps.title, 160)
        elements.append(f'<text x="{_GAP}" y="{top}" font-weight="bold">{escape(title)}</text>')
        right = max(right, _GAP + _measure_width([title]))
        left = _measure_width(map(format_axis_label, maps.queries))
        header_height = _LINE_HEIGHT + _measure_width(map(format_axis_label, maps.keys))
        panels = maps.list_panels()
        panel_width = _GAP + max(
            left + _CELL_PX * len(maps.keys), _measure_width(caption for caption, _ in panels)
        )
        panel_height = _GAP + header_height + _CELL_PX * len(maps.queries)
        panels_per_row = max(_SVG_ROW_WIDTH // panel_width, 1)
        for index, (caption, matrix) in enumerate(panels):
            x, y = (
                _GAP + index % panels_per_row * panel_width,
                top + _LINE_HEIGHT + index // panels_per_row * panel_height,
            )
            elements.append(f'<text x="{x}" y="{y}" fill="#555">{caption}</text>')
            elements += [
                f'<g transform="translate({x + left} {y + header_height})">',
                *_render_panel(maps, matrix),
                "</g>",
            ]
            right = max(right, x + panel_width)
        top = y + panel_height + _GAP
    legend = f'<g transform="translate({_GAP} {top - _GAP})">{"".join(_render_legend())}</g>'
    right, bottom = max(right, 480), top + 2 * _GAP
    root_tag = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{right}" height="{bottom}" '
        f'viewBox="0 0 {right} {bottom}" font-family="monospace" font-size="12">'
    )
    return "\n".join(
        [root_tag, '<rect width="100%" height="100%" fill="#fff"/>', *elements, legend, "</svg>\n"]
    )


def _measure_width(labels: Iterable[str]) -> int:
    return round(_CHARACTER_WIDTH * max(map(get_display_width, labels), default=0)) + 8


def _to_hex(weight: float) -> str:
    return "#" + bytes(compute_color(weight)).hex()


def _render_panel(maps: AttentionMaps, matrix: FloatArray) -> Iterator[str]:
    queries, keys = (
        [escape(format_axis_label(text)) for text in texts] for texts in (maps.queries, maps.keys)
    )
    for column, key in enumerate(keys):
        yield f'<text transform="translate({column * _CELL_PX + 14} -5) rotate(-90)">{key}</text>'
    for row, (query, weights) in enumerate(zip(queries, matrix.tolist(), strict=True)):
        yield f'<text x="-5" y="{row * _CELL_PX + 14}" text-anchor="end">{query}</text>'
        yield "".join(
            f'<rect x="{column * _CELL_PX}" y="{row * _CELL_PX}" width="{_CELL_PX}" height="{_CELL_PX}" '
            f'fill="{_to_hex(weight)}"><title>{query} → {key}: {weight:.3f}</title></rect>'
            for column, (key, weight) in enumerate(zip(keys, weights, strict=True))
            if weight > 1e-5
        )
    size = f'width="{len(keys) * _CELL_PX}" height="{len(queries) * _CELL_PX}"'
    yield f'<rect {size} fill="none" stroke="#bbb"/>'


def _render_legend() -> Iterator[str]:
    yield '<text y="12" fill="#555">each row attends to the columns</text>'
    for step, weight in enumerate((0, 0.01, 0.05, 0.1, 0.25, 0.5, 1)):
        yield f'<rect x="{56 * step}" y="22" width="14" height="14" fill="{_to_hex(weight)}" stroke="#bbb"/>'
        yield f'<text x="{56 * step + 18}" y="33">{weight:g}</text>'


def render_html(all_maps: Iterable[AttentionMaps], layer: Selector = -1, head: Selector = "mean") -> str:
    """Return an HTML page of `all_maps`, which hold every layer and head. It opens at `layer` and `head`."""
    records = [
        {
            "title": format_axis_label(maps.title, 200),
            "queries": list(map(format_axis_label, maps.queries)),
            "keys": list(map(format_axis_label, maps.keys)),
            "layers": len(maps.layers),
            "heads": len(maps.heads),
            # 16 bits per weight exceed the precision of the three decimals that the page shows.
            "weights": base64.b64encode(np.rint(maps.weights * 65535).astype("<u2").tobytes()).decode(),
        }
        for maps in _collect_maps(all_maps, MAX_HTML_WEIGHTS)
    ]
    data = {"records": records, "layer": layer, "head": head, "lightest": _LIGHTEST, "darkest": _DARKEST}
    template = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    # With no "<" in it, no text can close the script element.
    return template.replace("{{data}}", msgspec.json.encode(data).decode().replace("<", "\\u003c"))
