import textwrap

import pytest

from tests.running import SAMPLES, run_nlpcli

PARAGRAPHS = [" ".join(block.split()) for block in (SAMPLES / "prose.txt").read_text().split("\n\n")]
WRAPPED = "\n\n".join(textwrap.fill(paragraph, 72) for paragraph in PARAGRAPHS)


def test_splitting_hard_wrapped_lines_into_sentences_warns_once():
    assert run_nlpcli("tokenize --sentences", stdin=WRAPPED).err.count("--unit paragraph") == 1


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ("--sentences --unit paragraph", WRAPPED),
        ("", WRAPPED),
        ("--sentences", "\n".join(PARAGRAPHS)),
        ("--sentences", " ".join(PARAGRAPHS).lower().replace(". ", "\n")),
    ],
    ids=["by paragraph", "no sentences", "a paragraph per line", "a sentence per line"],
)
def test_other_input_gets_no_warning(options, text):
    assert run_nlpcli(f"tokenize {options}", stdin=text).err == ""
