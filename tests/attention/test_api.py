"""The Python API gives the output of `attend`."""

import numpy as np
import pytest

import nlpcli
from tests.attention import tiny
from tests.running import MODELS, run_nlpcli


def test_text_attention_equals_the_command(models):
    expected = run_nlpcli("attend --layer 0 --words --top 1 -m", models["gpt2"], stdin=tiny.SENTENCE).records
    for model in (models["gpt2"], nlpcli.load_model(models["gpt2"])):
        assert (
            list(nlpcli.compute_attention([tiny.SENTENCE], model=model, layer=0, words=True, top=1))
            == expected
        )


def test_numpy_matrices_equal_the_command():
    expected = run_nlpcli("attend --causal", stdin=[{"x": np.eye(2).tolist()}]).records
    assert list(nlpcli.compute_attention([{"x": np.eye(2)}], causal=True)) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layer": "first"}, "`layer`"),
        ({"device": "cpu"}, "`device` is for a translator"),
        ({"words": True, "causal": True}, "`words` is for text, and `causal` for matrices"),
    ],
)
def test_errors_name_the_parameter(options, message):
    with pytest.raises(nlpcli.UsageError, match=message):
        nlpcli.compute_attention(["a"], **options)


def test_a_model_without_attention_is_rejected():
    with pytest.raises(nlpcli.ArgumentTypeError, match="`model` must be"):
        nlpcli.compute_attention(["a"], model=nlpcli.load_model(MODELS / "vectors.nlp"))
