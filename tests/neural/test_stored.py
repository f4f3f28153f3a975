"""Stored models of every layout still give the outputs that they gave when they were made."""

import json

import pytest

from tests.neural.helpers import create_text_records, run_command
from tests.running import MODELS

pytestmark = pytest.mark.reference

ANSWERS = MODELS / "neural-answers.json"
QUESTIONS = {
    "neural-cnn": ("classify", "we saw good not bad"),
    "neural-lstm": ("classify", "we saw good not bad"),
    "finetuned": ("classify", "a dog sat"),
    "neural-lm-rnn": ("ngram-score", "red green blue white black"),
    "neural-lm-lstm": ("ngram-score", "red green blue white black"),
    "neural-lm-transformer": ("ngram-score", "red green blue white black"),
    "translator-lstm": ("translate", "five two"),
    "translator-attention": ("translate", "five two"),
    "translator-transformer": ("translate", "five two"),
}


def compute_output(name):
    command, text = QUESTIONS[name]
    record = run_command(f"{command} -m", MODELS / f"{name}.nlp", records=create_text_records(text)).record
    if command == "classify":
        return list(record["probabilities"].values())
    return record["translation" if command == "translate" else "logprob"]


@pytest.mark.parametrize("name", QUESTIONS)
def test_a_stored_model_gives_its_output(name):
    expected = json.loads(ANSWERS.read_text(encoding="utf-8"))[name]
    assert compute_output(name) == (
        expected if isinstance(expected, str) else pytest.approx(expected, rel=1e-3)
    )
