import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Raw

from nlpcli.errors import DataError
from nlpcli.records import Batch
from nlpcli.text.fields import read_tokens, read_weights
from nlpcli.text.prep import PreprocessingConfig

words = st.text(max_size=4) | st.sampled_from(['"', "\\", "é", "]", "}", "\\u0041"])
numbers = st.floats(-1e100, 1e100) | st.integers(0, 10**20) | st.floats(0, 9).map(lambda x: round(x, 9))


def create_batch(values):
    """Return a batch of `values`, alternating between JSON formatting styles."""
    styles = [{"ensure_ascii": False, "separators": ",:"}, {}, {"separators": (" ,\t", " : "), "indent": 1}]
    return Batch([{"x": Raw(json.dumps(value, **styles[index % 3]))} for index, value in enumerate(values)])


@given(st.lists(st.lists(words, max_size=5), max_size=5))
def test_tokens_equal_a_json_decoder(sequences):
    coded = read_tokens(create_batch(sequences), PreprocessingConfig(), "x")
    assert coded.to_lists() == sequences
    assert coded.words == list(dict.fromkeys(word for tokens in sequences for word in tokens))


@given(st.lists(st.dictionaries(words, numbers, max_size=5), max_size=5))
def test_weights_equal_a_json_decoder(bags):
    coded, weights = read_weights(create_batch(bags), "x", PreprocessingConfig(), -1e100)
    assert coded.to_lists() == [list(bag) for bag in bags]
    assert list(weights) == [float(number) for bag in bags for number in bag.values()]


@pytest.mark.parametrize("value", ['"a"', "null", "[1]", '["a",["b"]]', '{"a":1}', '["a",null]'])
def test_read_tokens_rejects_other_types(value):
    with pytest.raises(DataError, match=r'"x".*expected'):
        read_tokens(Batch([{"x": Raw(value)}]), PreprocessingConfig(), "x")


@pytest.mark.parametrize("value", ['["a"]', '{"a":"1"}', '{"a":-1}', '{"a":true}', '{"a":1e999}', '{"a":{}}'])
def test_read_weights_rejects_other_types(value):
    with pytest.raises(DataError, match='"x"'):
        read_weights(Batch([{"x": Raw(value)}]), "x", PreprocessingConfig())
