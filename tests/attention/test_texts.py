import base64
import json
import pty
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.attention import pictures
from nlpcli.attention.filter import Attend
from nlpcli.attention.terminal import render_heat_map
from nlpcli.attention.texts import TextAttention
from nlpcli.errors import DataError, UsageError
from nlpcli.records import Batch
from nlpcli.records.formats.table import get_display_width
from tests.attention import tiny
from tests.running import run_nlpcli

PIECES = ["[CLS]", "the", "cat", "sat", ",", "the", "##n", "cat", "##s", "!", "[SEP]"]
WORDS = ["The", "cat", "sat", ",", "then", "cats", "!"]
MARKUP = "</script><b>&amp; \x1b[2J \uffff"


def run_attend(model, record=None, **options):
    return Attend(model, **options)(Batch.of([record or {"text": tiny.SENTENCE}])).records()


@pytest.fixture(scope="module")
def all_weights(models):
    return np.array(run_attend(models["bert"], layer="all", head="all")[0]["attention"])


@pytest.fixture(scope="module")
def readers(models):
    return [TextAttention(models[kind]) for kind in ("bert", "roberta", "gpt2")]


def test_the_default_is_the_last_layer_and_the_mean_of_heads(models, all_weights):
    record = run_nlpcli("attend -m", models["bert"], stdin=tiny.SENTENCE).record
    assert list(record) == ["id", "text", "pieces", "attention"]
    assert record["pieces"] == PIECES
    assert all_weights.shape == (tiny.LAYERS, tiny.HEADS, 11, 11)
    np.testing.assert_allclose(record["attention"], all_weights[-1].mean(axis=0), atol=1e-6)


@pytest.mark.parametrize("layer", [0, -1, "mean", "all"])
@pytest.mark.parametrize("head", [1, -1, "mean", "all"])
def test_selectors(models, all_weights, layer, head):
    expected = all_weights
    for axis, selector in ((1, head), (0, layer)):
        if selector != "all":
            expected = expected.mean(axis=axis) if selector == "mean" else expected.take(selector, axis=axis)
    [record] = run_attend(models["bert"], layer=layer, head=head, top=2)
    np.testing.assert_allclose(record["attention"], expected, atol=1e-6)
    top = np.array(record["top"])
    assert top.shape == (*expected.shape[:-1], 2)
    first_row = expected.reshape(-1, 11)[0]
    best = first_row.argmax()
    assert top.flat[0] == {
        "index": best,
        "piece": PIECES[best],
        "weight": pytest.approx(first_row[best], 1e-5),
    }


def test_an_out_of_range_layer_or_head_is_rejected(models):
    with pytest.raises(UsageError, match="`layer=2`: the layers are 0 to 1"):
        run_attend(models["bert"], layer=2)
    assert (
        "the heads are 0 to 2"
        in run_nlpcli("attend --to html --head 3 -m", models["bert"], stdin="a", code=2).err
    )


def test_word_merging_sums_columns_and_averages_rows(models, all_weights):
    [record] = run_attend(models["bert"], words=True, layer=0, head=0)
    assert record["pieces"] == ["[CLS]", *WORDS, "[SEP]"]
    assert record["attention"][5][6] == pytest.approx(all_weights[0, 0, 5:7, 7:9].sum() / 2, abs=1e-6)


def test_words_are_the_same_under_byte_subwords(models):
    record = {"text": "  The naïve cat, 上海 🙂 sat42"}
    words = ["The", "naïve", "cat", ",", "上", "海", "🙂", "sat42"]
    assert run_attend(models["gpt2"], record, words=True)[0]["pieces"] == words
    assert run_attend(models["bert"], record, words=True)[0]["pieces"] == ["[CLS]", *words, "[SEP]"]


def test_tokens_are_the_words_but_never_replace_the_text(models):
    record = {"text": "cats sat", "tokens": ["cat", "s", "\u200b", "sat"]}
    assert run_attend(models["bert"], record)[0]["pieces"][1:-1] == ["cat", "##s", "sat"]
    assert run_attend(models["bert"], record, words=True)[0]["pieces"][1:-1] == record["tokens"]
    assert run_attend(models["bert"], {"tokens": ["cat", "s"]})[0]["pieces"][1:-1] == ["cat", "s"]


@given(st.text(max_size=60) | st.text("cat s,\n", max_size=150), st.booleans())
def test_rows_sum_to_one_for_any_text(readers, text, words):
    for reader in readers:
        for maps in reader.compute_maps(Batch.of([{"text": text}]), words=words, windowed=True):
            assert maps.weights.shape == (1, 1, len(maps.queries), len(maps.queries))
            np.testing.assert_allclose(maps.weights.sum(axis=-1), 1, atol=1e-5)


def test_empty_text_has_an_output(models):
    assert run_attend(models["bert"], {"text": ""})[0]["pieces"] == ["[CLS]", "[SEP]"]
    assert run_attend(models["gpt2"], {"text": ""}, top=1) == [
        {"text": "", "pieces": [], "attention": [], "top": []}
    ]


@pytest.mark.parametrize(("kind", "capacity"), [("bert", 38), ("roberta", 36), ("gpt2", 40)])
def test_long_text_is_rejected_or_windowed(models, kind, capacity):
    assert len(run_attend(models[kind], {"text": " cat" * capacity})) == 1
    long = {"text": " cat" * (capacity + 1)}
    with pytest.raises(DataError, match='`long="window"`'):
        run_attend(models[kind], long)
    windows = run_attend(models[kind], long, long="window")
    assert [record["window"] for record in windows] == [0, 1]
    assert sum("cat" in token for record in windows for token in record["pieces"]) == capacity + 1


def test_explain_gives_matrices_that_attend_takes(models):
    [record] = run_attend(models["gpt2"], layer=1, head=2, explain=True)
    [second] = run_attend(None, {name: record[name] for name in "qkv"}, causal=True, explain=True)
    for name in ("attention", "output", "scores"):
        np.testing.assert_allclose(second[name], record[name], atol=1e-5)


def test_a_coordinate_or_question_beside_a_text_is_no_matrix():
    with pytest.raises(UsageError, match="not text"):
        run_attend(None, {"text": "cat", "x": 3, "q": "why?"}, causal=True)


def test_the_heat_map_at_a_terminal():
    record = {"x": [[9, 0], [0, 0]], "tokens": ["上海", "b"]}
    lines = run_nlpcli("attend --to heatmap", stdin=[record]).out.splitlines()
    assert lines[3:6] == ["          上海       b", "0 上海 ███████", "1 b    ███████ ███████"]


def test_a_terminal_gets_colors_but_no_escape_from_the_text(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    controller, terminal = pty.openpty()
    with open(controller, "rb", buffering=0) as screen, open(terminal, "wb"):
        subprocess.run(
            [sys.executable, "-m", "nlpcli", "attend", "--to", "heatmap"],
            input=rb'{"x": [[1]], "tokens": ["\u001b[2J"]}',
            stdout=terminal,
            check=True,
        )
        output = screen.read(4096)
    assert b"\x1b[48;2;8;48;107;" in output
    assert b"\x1b[2J" not in output


def test_a_wide_map_is_split_into_panels_that_fit(models):
    [maps] = Attend(models["bert"]).compute_titled_maps(Batch.of([{"text": "cat " * 38}]))
    for use_color in (False, True):
        lines = re.sub(r"\x1b\[[\d;]*m", "", render_heat_map(maps, 60, use_color)).splitlines()
        assert max(map(get_display_width, lines[2:])) <= 60
        assert sum(line.startswith("39 [SEP]") for line in lines) == 3


def test_top_as_text():
    record = {"q": [[1, 0]], "k": [[0, 1], [1, 0]], "v": [[1], [2]], "memory_tokens": ["no", "yes"]}
    assert "0  → yes (1) 0.67\n" in run_nlpcli("attend --top 1 --to text", stdin=[record]).out
    assert "--top" in run_nlpcli("attend --top 1 --to svg", stdin=[record], code=2).err


def test_memory_tokens_name_the_keys_of_a_square_matrix():
    rows = [[1, 0], [0, 1]]
    record = {"q": rows, "k": rows, "v": rows, "tokens": ["le", "chat"], "memory_tokens": ["the", "cat"]}
    top = run_nlpcli("attend --top 1", stdin=[record]).record["top"]
    assert [row[0]["piece"] for row in top] == ["the", "cat"]


def test_users_text_stays_text_in_every_image(tmp_path):
    record = {"text": MARKUP, "tokens": [MARKUP], "x": [[1.0]]}
    assert "\x1b" not in run_nlpcli("attend --to heatmap", stdin=[record]).out
    image = ElementTree.fromstring(run_nlpcli("attend --to svg", stdin=[record]).stdout)
    assert any((text.text or "").startswith("</script><b>&amp;") for text in image.findall(".//{*}text"))
    run_nlpcli("attend -o", tmp_path / "page.html", stdin=[record])
    page = (tmp_path / "page.html").read_text()
    assert page.count("</script>") == 2
    assert "<b>" not in page


def test_the_page_holds_every_layer_and_head_and_needs_nothing_else(models, all_weights):
    page = run_nlpcli("attend --to html --layer 0 --head 2 -m", models["bert"], stdin=tiny.SENTENCE).out
    assert not re.search(r"https?:|src=|href=", page)
    data = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])
    assert (data["layer"], data["head"], data["records"][0]["keys"]) == (0, 2, PIECES)
    weights = np.frombuffer(base64.b64decode(data["records"][0]["weights"]), "<u2") / 65535
    np.testing.assert_allclose(weights, all_weights.ravel(), atol=1e-5)


def test_the_svg_has_each_weight_and_a_limit(models, all_weights, monkeypatch):
    maps = Attend(models["bert"], layer=0, head="all").compute_titled_maps(
        Batch.of([{"text": tiny.SENTENCE}])
    )
    titles = [
        title.text for title in ElementTree.fromstring(pictures.render_svg(maps)).findall(".//{*}title")
    ]
    assert f"sat → ##s: {all_weights[0, 2, 3, 8]:.3f}" in titles
    monkeypatch.setattr(pictures, "MAX_SVG_WEIGHTS", 300)
    with pytest.raises(DataError, match="over 300 weights"):
        pictures.render_svg(maps)
