"""Plots, through matplotlib from the `plot` extra."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

lazy import matplotlib
lazy from matplotlib.figure import Figure
lazy from matplotlib.font_manager import fontManager, get_font
lazy from matplotlib.text import Text

from nlpcli.errors import UsageError, format_list, warn
from nlpcli.records.outputs import open_output

FORMATS = ("svg", "png", "pdf")

# A user's $ stays a dollar sign, and the same data gives the same bytes.
_RC_PARAMS: dict[Any, Any] = {"text.parse_math": False, "svg.hashsalt": "nlpcli", "svg.fonttype": "none"}
_METADATA_WITHOUT_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


def check_plot_path(path: str) -> str:
    """Return the image format of `path`. It is called before the work starts, to fail early."""
    format = os.path.splitext(path)[1][1:].lower()
    if format not in FORMATS:
        raise UsageError(f"cannot draw {path}: its name must end in .svg, .png or .pdf")
    if find_spec("matplotlib") is None:
        raise UsageError('plots need matplotlib: in nlpcli\'s checkout, run pip install ".[plot]"')
    return format


@contextmanager
def open_figure(path: str, size: tuple[float, float] = (6.4, 4.8)) -> Iterator[Figure]:
    """Yield a figure of `size` inches, and save it to `path` when the block ends."""
    format = check_plot_path(path)
    with matplotlib.rc_context(_RC_PARAMS), warnings.catch_warnings(action="ignore"):
        figure = Figure(figsize=size, dpi=150, layout="constrained")
        yield figure
        texts = figure.findobj(Text)
        families, missing = _select_fonts({character for text in texts for character in text.get_text()})
        for text in texts:
            text.set_fontfamily(families)
        with open_output(path) as stream:
            figure.savefig(stream, format=format, metadata=_METADATA_WITHOUT_DATE[format])
    # An SVG keeps its text, which the viewer draws with its own fonts.
    if missing and format != "svg":
        warn(
            f"no installed font has the characters {format_list(sorted(missing), 5)}; "
            "plot to .svg, or install a font and clear matplotlib's cache"
        )


def _select_fonts(characters: set[str]) -> tuple[list[str], set[str]]:
    """Return font families that cover `characters`, the default first, and the characters that none has."""
    families = ["sans-serif"]
    missing = {character for character in characters if character.isprintable()}
    missing -= _find_glyphs(fontManager.findfont("sans"), missing)
    for font in sorted(fontManager.ttflist, key=lambda font: ("Sans" not in font.name, font.name)):
        # Last Resort has a placeholder for every character, and a font may have been uninstalled.
        is_usable = font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
        if (
            missing
            and is_usable
            and os.path.exists(font.fname)
            and (covered := _find_glyphs(font.fname, missing))
        ):
            families.append(font.name)
            missing -= covered
    return families, missing


def _find_glyphs(font_path: str, characters: set[str]) -> set[str]:
    font = get_font(font_path)
    return {character for character in characters if font.get_char_index(ord(character))}
