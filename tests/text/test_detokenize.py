import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nlpcli.text.detokenize import detokenize
from nlpcli.text.segment import word_spans
from tests.text.fragments import texts


@pytest.mark.parametrize(
    "text",
    [
        'She said, "I can\'t pay $3.50 (or 5%)!" and left... Why?!',
        "“Don’t,” he said; it's the dogs' well-known 'bone'.",
        "I'M gonna win and/or lose: [so] _what_?",
        "他说：“我住在上海。”",
        "its paws!' said Ann. 'So' it ends.\"",
        "¿Qué? यह घर है।",
        "",
    ],
)
def test_detokenize_restores_running_text(text):
    assert detokenize(word_spans([text]).cut([text])[0]) == text


@settings(max_examples=200)
@given(st.lists(texts))
def test_detokenize_adds_only_spaces(tokens):
    assert detokenize(tokens).replace(" ", "") == "".join(tokens).replace(" ", "")
