"""Every architecture learns a tiny task, is saved, reloaded and applied."""

import math

import numpy as np
import pytest

from nlpcli.errors import DataError, ModelError, UsageError
from nlpcli.neural.settings import ARCHITECTURES
from tests.neural.helpers import (
    CYCLE,
    create_counting_pairs,
    create_cycle_records,
    create_order_records,
    create_text_records,
    edit_model,
    get_column,
    run_command,
)

pytestmark = pytest.mark.reference


def parametrize_architectures(task):
    return pytest.mark.parametrize("arch", ARCHITECTURES[task])


def run_separately(line, model, records):
    return [run_command(line, model, records=[record]).record for record in records]


@parametrize_architectures("classify")
def test_a_classifier_learns_word_order(arch, trained):
    model = trained("classify", arch)
    results = run_command("classify -m", model, records=create_order_records(60, seed=1))
    assert run_command("eval labels", records=results.records).record["accuracy"] == 1
    assert get_column(results, "prediction")[:2] == [0, 1]

    records = create_text_records("", "GOOD not bad, zebra", "we saw it " * 1000 + "bad not good")
    batched = run_command("classify -m", model, records=records).records
    assert [record["known"] for record in batched] == [0, 3, 6]
    for item, unbatched in zip(batched, run_separately("classify -m", model, records), strict=True):
        assert item["probabilities"] == pytest.approx(unbatched["probabilities"], abs=1e-5)


def test_a_classifier_takes_the_options_of_classify(trained):
    answer = run_command(
        "classify --top 1 --threshold 1 --scores --as n -m",
        trained("classify", "cnn"),
        records=create_text_records("it"),
    )
    assert answer.record["n_prediction"] is None
    assert len(answer.record["n_probabilities"]) == len(answer.record["n_scores"]) == 1


def test_word_vectors_carry_what_is_learned_to_words_that_training_never_showed(tmp_path):
    vectors = tmp_path / "vectors.txt"
    vectors.write_text("good 1 0 0\nbad -1 0 0\nnot 0 1 0\nFine 1 0 0.1\npoor -1 0 0.1\n")
    records = [{"text": word, "label": word} for word in ("good", "bad")] * 20
    run_command(
        "neural-train --task classify --dim 8 --epochs 40 --vectors",
        vectors,
        "-o",
        tmp_path / "m",
        records=records,
    )
    results = run_command("classify -m", tmp_path / "m", records=create_text_records("fine", "poor"))
    assert get_column(results, "prediction") == ["good", "bad"]
    assert get_column(results, "known") == [1, 1]


@parametrize_architectures("lm")
def test_a_language_model_nears_the_entropy_of_its_source(arch, trained):
    model = trained("lm", arch)
    scored = run_command("ngram-score -m", model, records=create_cycle_records(50, seed=1))
    # One choice among five, in six tokens.
    assert run_command("eval perplexity", records=scored.records).record["perplexity"] == pytest.approx(
        5 ** (1 / 6), rel=0.1
    )

    generated = run_command(
        "generate --greedy -m", model, records=create_text_records("blue", "white  black red", "green")
    )
    assert get_column(generated, "text") == [
        "blue white black red green",
        "white  black red green blue",
        "green blue white black red",
    ]
    assert get_column(generated, "stop") == ["end"] * 3
    truncated = run_command("generate --greedy --max-tokens 2 --prompt red -m", model).record
    assert (truncated["tokens"], truncated["stop"]) == (CYCLE[:3], "length")


@parametrize_architectures("lm")
def test_scores_are_those_of_the_next_tokens_whatever_the_batch(arch, trained):
    model = trained("lm", arch)
    records = create_text_records("red blue zebra", "", " ".join(CYCLE * 130))
    batched = run_command("ngram-score --per-token -m", model, records=records).records
    assert [(item["scored"], item["oov"]) for item in batched] == [(4, 1), (1, 0), (651, 0)]
    for item, unbatched in zip(batched, run_separately("ngram-score -m", model, records), strict=True):
        assert item["logprob"] == pytest.approx(unbatched["logprob"], rel=1e-4)
        assert item["logprob"] == pytest.approx(
            -sum(token["surprisal"] for token in item["per_token"]), rel=1e-4
        )
    probabilities = {
        item["token"]: item["probability"]
        for item in run_command("generate --next 9 --prompt red -m", model).record["next"]
    }
    assert set(probabilities) == {*CYCLE, "</s>"}
    assert -math.log(probabilities["blue"]) == pytest.approx(
        batched[0]["per_token"][1]["surprisal"], abs=1e-4
    )


def test_a_seed_gives_each_prompt_the_same_text_whatever_follows_it(trained):
    line, model = "generate --seed 3 --temperature 4 --count 2 -m", trained("lm", "lstm")
    records = create_text_records("red green blue", "", "black")
    complete = get_column(run_command(line, model, records=records), "text")
    assert len(set(complete)) == 6
    assert get_column(run_command(line, model, records=records[:1]), "text") == complete[:2]


def test_a_language_model_carries_its_preprocessing(tmp_path):
    run_command(
        "neural-train --task lm --tokenizer char --lower --dim 16 --epochs 60 --learning-rate 0.03 -o",
        tmp_path / "m",
        records=create_text_records("Abc d") * 8,
    )
    assert run_command("generate --greedy --prompt AB -m", tmp_path / "m").record["text"] == "ABc d"


@parametrize_architectures("translate")
def test_a_translator_learns_to_count(arch, trained):
    model, records = trained("translate", arch), create_counting_pairs(40, seed=1)
    for search in ("--greedy", "--beam 3"):
        results = run_command(f"translate {search} -m", model, records=records).records
        assert np.mean([item["translation"] == item["target"] for item in results]) >= 0.9
    assert (
        run_command("translate --to text -m", model, records=create_text_records("five", " ", "five")).out
        == "fünf\n\nfünf\n"
    )
    truncated = run_command("translate --max-tokens 1 -m", model, records=create_text_records("two one"))
    assert truncated.record["translation"] == "zwei"
    assert "truncated" in truncated.err


def test_a_translator_rejects_what_it_cannot_read(trained):
    model = trained("translate", "lstm")
    with pytest.raises(DataError, match=r"input.jsonl:2: the text has 301 tokens .* shorter records"):
        run_command("translate -m", model, records=create_text_records("one", "one " * 300))
    with pytest.raises(UsageError, match="only the languages that it was trained on"):
        run_command("translate --target-lang fr -m", model, records=[])
    with pytest.raises(UsageError, match="without attention"):
        run_command("attend -m", model, records=create_counting_pairs(1))


def test_parallel_files_train_the_same_translator_as_records(tmp_path):
    records = create_counting_pairs(30)
    for side in ("source", "target"):
        (tmp_path / side).write_text("".join(record[side] + "\n" for record in records), encoding="utf-8")
    line = "neural-train --task translate --arch lstm --dim 4 --epochs 1"
    assert (
        run_command(line, tmp_path / "source", tmp_path / "target").stdout
        == run_command(line, records=records).stdout
    )


@pytest.mark.parametrize("arch", ["attention", "transformer"])
def test_attend_shows_where_a_translator_attends(arch, trained):
    model = trained("translate", arch)
    attention_record = run_command(
        "attend -m", model, records=[{"source": "six two", "target": "sechs zwei drei"}]
    ).record
    assert attention_record["source_pieces"] == ["▁six", "▁two", "</s>"]
    assert attention_record["pieces"] == ["▁sechs", "▁zwei", "▁drei", "</s>"]
    np.testing.assert_allclose(np.sum(attention_record["attention"], axis=1), np.ones(4), atol=1e-5)

    own = run_command(
        "attend --words --layer all --head all -m", model, records=create_text_records("one seven")
    ).record
    assert own["source_pieces"] == ["one", "seven", "</s>"]
    assert own["pieces"] == [*own["translation"].split(), "</s>"]
    assert np.shape(own["attention"]) == (*[2 if arch == "transformer" else 1] * 2, len(own["pieces"]), 3)
    assert "▁sechs" in run_command("attend --to svg -m", model, records=create_text_records("six")).out


def test_the_jsonl_encoding_gives_the_same_outputs(trained, tmp_path):
    model = trained("translate", "transformer")
    copy = edit_model(model, tmp_path / "m.jsonl", lambda header, rows: None)
    assert (
        run_command("attend -m", copy, records=create_counting_pairs(2)).stdout
        == run_command("attend -m", model, records=create_counting_pairs(2)).stdout
    )


@pytest.mark.parametrize(
    "corrupt_model",
    [
        lambda header, rows: header["settings"]["shape"].update(dim=4096, layers=48),
        lambda header, rows: header["settings"]["shape"].update(arch="cnn"),
        lambda header, rows: header["settings"]["shape"].update(heads=5),
        lambda header, rows: header["settings"].clear(),
        lambda header, rows: rows.pop(0),
        lambda header, rows: rows.pop(),
        lambda header, rows: rows[-1].update(values=[1e300] * len(rows[-1]["values"])),
    ],
)
def test_a_corrupt_model_is_reported(corrupt_model, trained, tmp_path):
    with pytest.raises(ModelError, match="corrupt model"):
        run_command(
            "ngram-score -m",
            edit_model(trained("lm", "lstm"), tmp_path / "m.jsonl", corrupt_model),
            records=create_text_records("red"),
        )
