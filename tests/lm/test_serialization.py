import math
import random
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from nlpcli.errors import ModelError
from nlpcli.lm.generation import Generator
from nlpcli.lm.models import deserialize, load
from nlpcli.lm.settings import SMOOTHINGS
from nlpcli.store.files import save
from nlpcli.text.coded import Coded
from tests.lm.helpers import compute_logprobs, export_arpa, train_model
from tests.running import MODELS, SAMPLES, encode_jsonl

PROSE = [line.split() for line in (SAMPLES / "prose.txt").read_text().splitlines() if line]
HEADER = {"nlpcli_model": "ngram"}


@pytest.mark.parametrize("name", ["lm.nlp", "lm.jsonl"])
@pytest.mark.parametrize("smoothing", SMOOTHINGS)
def test_both_encodings_keep_every_bit(tmp_path, name, smoothing):
    model = train_model([*PROSE, ["<s>", "a b", ""]], 4, smoothing, iterations=2)
    save(model, str(tmp_path / name))
    loaded = load(str(tmp_path / name))
    assert list(loaded.words) == list(model.words)
    assert loaded.trie.logprobs[1:].tolist() == model.trie.logprobs[1:].tolist()
    assert loaded.trie.backoffs[1:].tolist() == model.trie.backoffs[1:].tolist()
    assert export_arpa(loaded) == export_arpa(model)


@pytest.mark.parametrize("name", ["ngram.nlp", "ngram.jsonl"])
def test_models_of_the_first_release_still_load(name):
    """Witten-Bell bigrams of `a b a` and `a b`. The unigrams are a 3.75, b 2.75 and the end 2.75, in 10."""
    expected = (2 + 0.375) / 3 * (2 + 2 * 0.275) / 5 * (1 + 2 * 0.275) / 4
    assert compute_logprobs(load(str(MODELS / name)), [["a", "b"]]) == pytest.approx([math.log(expected)])


def load_rows(tmp_path, *rows):
    path = tmp_path / "typed.jsonl"
    path.write_bytes(encode_jsonl([HEADER, *({"table": "ngrams", **row} for row in rows)]))
    return load(str(path))


def test_a_hand_written_model_gives_exact_scores(tmp_path):
    bigrams = {"<s> I": 0.25, "I want": 0.5, "want tea": 0.1, "tea </s>": 1}
    model = load_rows(
        tmp_path, *({"ngram": ngram, "probability": probability} for ngram, probability in bigrams.items())
    )
    assert compute_logprobs(model, [["I", "want", "tea"], ["tea"]]) == pytest.approx(
        [math.log(0.0125), -1e308]
    )
    assert Generator(model).generate(Coded.of([[]]))["text"] == ["I want tea"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no rows"),
        ([{"ngram": "a", "probability": 1.5}], "probability"),
        ([{"ngram": "a"}], "probability"),
        ([{"ngram": "a", "probability": 1, "back": 1}], "only"),
        ([{"ngram": "a  b", "probability": 1}], "single spaces"),
        ([{"ngram": " ".join("a" * 11), "probability": 1}], "longer than 10"),
        ([{"ngram": "a", "probability": 0.5}] * 2, "listed twice"),
    ],
)
def test_errors_in_a_hand_written_model_are_reported(tmp_path, rows, message):
    with pytest.raises(ModelError, match=message):
        load_rows(tmp_path, *rows)


def test_corrupt_tables_give_an_error_or_a_finite_score():
    """Large tables are not checked on loading, so each lookup has to be."""
    model, generator = train_model(PROSE[:3], 4), random.Random(0)
    prompts = Coded.of([sentence[:4] for sentence in PROSE[:3]])
    uses = [
        lambda model: compute_logprobs(model, PROSE[:3]),
        lambda model: [len(export_arpa(model))],
        lambda model: [len(Generator(model, top_p=0.9, seed=0).generate(prompts)["text"])],
        lambda model: [item["probability"] for item in Generator(model).predict_next_tokens(prompts, 500)[0]],
    ]
    success_count = 0
    for _ in range(300):
        column = generator.choice(["starts", "words", "logprobs", "backoffs"])
        values = getattr(model.trie, column).copy()
        is_integer = values.dtype == np.int32
        invalid_values = (
            [-(2**31), -1, 0, 3, len(model.trie.words), 2**31 - 1]
            if is_integer
            else [np.nan, np.inf, -np.inf, 3e38]
        )
        values[generator.sample(range(len(values)), generator.choice([1, 20]))] = generator.choice(
            invalid_values
        )
        serialized = replace(model, trie=replace(model.trie, **{column: values})).serialize(False)
        for use in uses:
            with suppress(ModelError):
                assert np.isfinite(use(deserialize(serialized))).all()
                success_count += 1
    assert 0 < success_count < 300 * len(uses)
