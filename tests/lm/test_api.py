"""The public API gives what the commands give."""

import random

import numpy as np
import pytest

import nlpcli
from tests.running import SAMPLES, run_nlpcli

pytestmark = pytest.mark.filterwarnings("ignore:too few n-grams")

PROSE = SAMPLES / "prose.txt"
LINES = [line for line in PROSE.read_text().splitlines() if line]
TEXTS = ["The cat slept.", "Marta looked at the volcano."]


@pytest.fixture(scope="module")
def model():
    return nlpcli.train_language_model(LINES, sentences=True, lower=True)


@pytest.fixture(scope="module")
def model_path(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("lm") / "model.nlp"
    model.save(path)
    return path


@pytest.mark.parametrize(
    ("flags", "options", "suffix"),
    [
        ("--sentences --order 4 --prune 1", {"sentences": True, "order": 4, "prune": 1}, "nlp"),
        ("--smoothing add-k --k 0.5 --min-count 2", {"smoothing": "add-k", "k": 0.5, "min_count": 2}, "arpa"),
        ("--counts-only --memory 1G", {"counts_only": True, "memory": "1G"}, "jsonl"),
    ],
)
def test_training_equals_the_command(tmp_path, flags, options, suffix):
    expected, actual = tmp_path / f"expected.{suffix}", tmp_path / f"actual.{suffix}"
    run_nlpcli(f"ngram-train {flags} -o", expected, PROSE)
    for data in (LINES, [{"text": line} for line in LINES], PROSE):
        nlpcli.train_language_model(data, **options).save(actual)
        assert actual.read_bytes() == expected.read_bytes()


def test_scoring_and_evaluation_equal_the_commands(model, model_path):
    expected = run_nlpcli("ngram-score --per-token -m", model_path, stdin="\n".join(TEXTS)).records
    assert list(model.apply(TEXTS, per_token=True)) == expected
    assert list(nlpcli.load_model(model_path).apply(TEXTS, per_token=True)) == expected
    scores = nlpcli.evaluate_records(model.apply(TEXTS), "perplexity")
    assert scores == run_nlpcli("eval perplexity", stdin=expected).record
    assert model.describe() == run_nlpcli("info", model_path).record


@pytest.mark.parametrize(
    ("flags", "data", "options"),
    [
        ("--seed 1 --count 3 --max-tokens 25000", None, {"seed": 1, "count": 3, "max_tokens": 25_000}),
        ("--prompt The --next 2 --as a", None, {"prompt": "The", "next": 2, "prefix": "a"}),
        ("--seed 2 --top-k 3 --smoothed", ["The", "She"], {"seed": 2, "top_k": 3, "smoothed": True}),
    ],
)
def test_generation_equals_the_command(model, model_path, flags, data, options):
    records = list(model.generate(data, **options))
    assert (
        records == run_nlpcli(f"ngram-generate {flags} -m", model_path, stdin="\n".join(data or [])).records
    )
    assert [record["id"] for record in records] == list(range(1, options.get("count", len(data or [""])) + 1))


def test_an_arpa_file_scores_and_has_a_repr(model, tmp_path):
    model.save(tmp_path / "model.arpa.gz")
    loaded = nlpcli.load_model(tmp_path / "model.arpa.gz")
    assert next(loaded.apply(TEXTS)) == pytest.approx(next(model.apply(TEXTS)))
    assert f"order=3 vocabulary={len(model.words)}" in repr(loaded)


@pytest.mark.filterwarnings("ignore:.*memory")
def test_a_model_that_spilled_to_disk_is_usable_at_once():
    generator = random.Random(0)
    texts = [" ".join(f"w{generator.randrange(300)}" for _ in range(100)) for _ in range(1500)]
    spilled = nlpcli.train_language_model(texts, order=4, memory="1M")
    expected = nlpcli.train_language_model(texts, order=4)
    assert not isinstance(spilled.trie.logprobs, np.ndarray)
    assert list(spilled.apply(texts[:3])) == list(expected.apply(texts[:3]))
    assert list(spilled.generate(seed=1)) == list(expected.generate(seed=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": 11}, "`order`: expected int <= 10"),
        ({"smoothing": "katz"}, "`smoothing`: expected one of"),
        ({"k": 0.5}, '`k` is for `smoothing="add-k"`'),
        ({"prune": [0, 2, 1]}, "`prune` counts may not decrease"),
        ({"smoothing": "pitman-yor", "memory": "1G"}, "`memory` cannot bound"),
        ({"epochs": 2}, "`epochs` is for the neural"),
        ({"algorithm": "lstm", "order": 2}, "`order` is for n-gram models"),
    ],
)
def test_invalid_training_arguments_are_named(options, message):
    with pytest.raises(nlpcli.UsageError, match=message):
        nlpcli.train_language_model(LINES, **options)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (["The"], {"prompt": "The"}, "`prompt` or records"),
        (None, {"field": "title"}, "`field` is for prompts that come as records"),
        (None, {"greedy": True, "seed": 0}, "`seed` cannot go with `greedy`"),
        (None, {"temperature": 0, "smoothed": True}, "`smoothed` cannot go with"),
        (None, {"next": 2, "count": 2}, "`count` cannot go with `next`"),
        (None, {"top_p": 0}, "`top_p` must be above 0"),
    ],
)
def test_invalid_generation_arguments_are_named(model, data, options, message):
    with pytest.raises(nlpcli.UsageError, match=message):
        model.generate(data, **options)
