import pytest

from nlpcli import plots
from nlpcli.errors import collect_warnings


def draw_text(path, content):
    with collect_warnings() as warnings, plots.open_figure(str(path), (1, 1)) as figure:
        text = figure.text(0.1, 0.5, content)
    return text.get_fontfamily(), list(warnings)


def test_a_character_outside_the_default_font_is_drawn_with_another(tmp_path):
    # Of matplotlib's own fonts, only STIX has this hiragana.
    families, warnings = draw_text(tmp_path / "a.png", "$5 \u306e $6")
    assert (families[0], len(families), warnings) == ("sans-serif", 2, [])


@pytest.mark.parametrize(("name", "warning_count"), [("a.png", 1), ("a.pdf", 1), ("a.svg", 0)])
def test_a_character_that_no_font_has_is_reported(name, warning_count, tmp_path, monkeypatch):
    monkeypatch.setattr(
        plots.fontManager, "ttflist", [font for font in plots.fontManager.ttflist if "DejaVu" in font.name]
    )
    _, warnings = draw_text(tmp_path / name, "\u5929")
    assert ["\u5929" in warning for warning in warnings] == [True] * warning_count
