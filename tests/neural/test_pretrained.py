"""Pretrained models: real ones against transformers, and fine-tuning on a tiny one."""

import json
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file

from nlpcli.errors import DataError, ModelError, UsageError
from nlpcli.neural import models
from nlpcli.neural.languages import Direction, resolve_direction
from nlpcli.transformer import hub
from tests.attention import tiny
from tests.neural.helpers import create_text_records, get_column, run_command

pytestmark = pytest.mark.reference

TEXTS = ["The house is small.", "Naïve café-goers don't pay $3.50 , do they?", "Two"]
PETS = [{"text": text, "label": label} for text, label in [("the cat", "cat"), ("a dog sat", "dog")]] * 8
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


@cache
def load_reference(name, loader):
    import transformers

    directory = hub.fetch_file(name, "config.json").parent
    network = getattr(transformers, loader).from_pretrained(directory)
    return transformers.AutoTokenizer.from_pretrained(directory), network


def test_greedy_generation_is_that_of_transformers():
    actual = run_command(
        "generate -m distilgpt2 --greedy --max-tokens 8", records=create_text_records(*TEXTS)
    )
    tokenizer, network = load_reference("distilgpt2", "AutoModelForCausalLM")
    for text, record in zip(TEXTS, actual.records, strict=True):
        [ids] = network.generate(**tokenizer(text, return_tensors="pt"), do_sample=False, max_new_tokens=8)
        assert (record["prompt"], record["text"]) == (text, tokenizer.decode(ids, skip_special_tokens=True))


def test_scores_are_the_loss_of_transformers():
    actual = run_command(
        "ngram-score -m distilgpt2 --per-token", records=create_text_records(*TEXTS, "", "<|endoftext|>")
    ).records
    tokenizer, network = load_reference("distilgpt2", "AutoModelForCausalLM")
    for text, record in zip([*TEXTS, ""], actual, strict=False):
        ids = tokenizer(f"<|endoftext|>{text}<|endoftext|>", return_tensors="pt")["input_ids"]
        assert record["perplexity"] == pytest.approx(network(ids, labels=ids).loss.exp().item(), rel=1e-3)
        assert (record["scored"], record["oov"]) == (ids.shape[1] - 1, 0)
    assert [item["token"] for item in actual[0]["per_token"]] == [
        "The",
        "Ġhouse",
        "Ġis",
        "Ġsmall",
        ".",
        "</s>",
    ]
    # The marker's spelling in a text is text.
    assert (actual[-1]["scored"], actual[-1]["oov"]) == (8, 0)


@given(st.integers(2, 40), st.integers(1, 9))
def test_sliding_windows_predict_each_token_once_from_at_least_half_a_window(size, window):
    from nlpcli.neural.pretrained_scorers import _create_sliding_windows

    predicted = []
    for inputs, outputs in _create_sliding_windows(list(range(size)), window):
        assert len(inputs) == len(outputs) <= window
        for position, wanted in enumerate(outputs):
            if wanted >= 0:
                assert inputs[position] == wanted - 1
                assert position + 1 >= min(wanted, window // 2)
                predicted.append(wanted)
    assert predicted == list(range(1, size))


@pytest.mark.parametrize("beam", [1, 3])
def test_translation_is_that_of_transformers(beam):
    actual = run_command(
        f"translate -m t5-small --target-lang French --beam {beam}", records=create_text_records(*TEXTS)
    )
    tokenizer, network = load_reference("t5-small", "AutoModelForSeq2SeqLM")
    for text, translation in zip(TEXTS, get_column(actual, "translation"), strict=True):
        asked = tokenizer(f"translate English to French: {text}", return_tensors="pt")
        [ids] = network.generate(**asked, do_sample=False, num_beams=beam, max_new_tokens=60)
        assert translation == tokenizer.decode(ids, skip_special_tokens=True)


def test_cross_attention_links_a_word_with_its_translation():
    pair = {"source": "The dog eats an apple.", "target": "Der Hund isst einen Apfel."}
    attention_record = run_command("attend -m t5-small --words --layer mean", records=[pair]).record
    assert attention_record["pieces"] == ["Der", "Hund", "isst", "einen", "Apfel", ".", "</s>"]
    keys = attention_record["source_pieces"]
    words = np.array(attention_record["attention"])[:, keys.index("The") : keys.index(".")]
    assert words[[1, 4]].argmax(axis=1).tolist() == [1, 4]


def test_a_hub_classifier_gives_the_probabilities_of_transformers():
    actual = run_command(
        f"classify -m {SENTIMENT}", records=create_text_records(*TEXTS, "A wonderful, moving film. " * 90)
    ).records
    tokenizer, network = load_reference(SENTIMENT, "AutoModelForSequenceClassification")
    for text, record in zip(TEXTS, actual, strict=False):
        probabilities = network(**tokenizer(text, return_tensors="pt")).logits.softmax(-1)[0].tolist()
        assert record["probabilities"] == pytest.approx(
            {"NEGATIVE": probabilities[0], "POSITIVE": probabilities[1]}, abs=1e-4
        )
    assert actual[-1]["prediction"] == "POSITIVE"


@pytest.mark.parametrize(("kind", "stack"), [("distilbert", "transformer.layer"), ("bert", "encoder.layer")])
def test_frozen_layers_are_unchanged_and_the_others_change(kind, stack, tmp_path):
    base = tiny.write_checkpoint(tmp_path, kind)
    run_command(
        "finetune --freeze 1 --epochs 2 --learning-rate 0.01 --base", base, "-o", tmp_path / "m", records=PETS
    )
    tuned = models.load(str(tmp_path / "m")).weights
    before = {
        name.removeprefix(f"{kind}."): item
        for name, item in load_file(Path(base, "model.safetensors")).items()
    }
    same = {
        name
        for name, item in before.items()
        if (tuned[f"transformer.{kind}.{name}"].ravel() == item.ravel()).all()
    }
    assert same == {name for name in before if name.startswith(("embeddings.", f"{stack}.0."))}
    assert 0 < len(same) < len(before)


@pytest.mark.parametrize("kind", ["distilbert", "roberta", "gpt2"])
def test_a_finetuned_model_has_learned_and_works_without_its_base(kind, tmp_path):
    base = Path(tiny.write_checkpoint(tmp_path, kind, eos_token_id=2))
    run_command("finetune --epochs 40 --learning-rate 0.02 --base", base, "-o", tmp_path / "m", records=PETS)
    base.rename(tmp_path / "gone")
    results = run_command(
        "classify -m", tmp_path / "m", records=PETS[:2] + create_text_records("", "the cat " * 99)
    )
    assert get_column(results, "prediction")[:2] == ["cat", "dog"]
    assert len(results.records) == 4


def test_a_prompt_may_fill_the_window_but_not_overflow_it(tmp_path):
    from transformers import AutoConfig, AutoModelForCausalLM

    directory = tiny.write_checkpoint(tmp_path, "gpt2", bos_token_id=1, eos_token_id=None)
    AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(directory)).save_pretrained(directory)
    line = "generate --seed 1 --max-tokens 5 -m"
    assert (
        get_column(
            run_command(line, directory, records=create_text_records("", "x" * (tiny.POSITIONS - 1), "x")),
            "stop",
        )
        == ["length"] * 3
    )
    with pytest.raises(DataError, match="the prompt has 40 tokens"):
        run_command(line, directory, records=create_text_records("x" * tiny.POSITIONS))
    assert len(run_command("generate --next 3 --prompt x -m", directory).record["next"]) == 3


def test_a_model_that_is_unsuitable_for_the_job_is_rejected(tmp_path):
    directory = Path(tiny.write_checkpoint(tmp_path))
    for line, error, message in [
        ("classify -m", ModelError, "until finetune has trained it"),
        ("generate -m", ModelError, "an encoder, which cannot continue text"),
        ("ngram-score -m", ModelError, "an encoder, which cannot continue text"),
        ("translate -m", ModelError, "not an encoder-decoder"),
        ("finetune --freeze 3 --base", UsageError, "has 2 layers"),
        ("finetune --window 41 --base", UsageError, "reads at most 40 tokens"),
    ]:
        with pytest.raises(error, match=message):
            run_command(line, directory, records=PETS)
    config = json.loads((directory / "config.json").read_text())
    tiny.write_json(directory, "config.json", config | {"num_hidden_layers": 3})
    with pytest.raises(ModelError, match="cannot be a base"):
        run_command("finetune --base", directory, records=PETS)
    (directory / "model.safetensors").rename(directory / "pytorch_model.bin")
    with pytest.raises(ModelError, match="are never loaded"):
        run_command("finetune --base", directory, records=PETS)


def test_languages_are_chosen_in_each_familys_way(tmp_path):
    from transformers import MBart50Tokenizer, NllbTokenizer

    for tokenizer, (source, target), (first, second) in [
        (MBart50Tokenizer(), ("fr", "DE"), ("fr_XX", "de_DE")),
        (NllbTokenizer(), ("fra", "deu-Latn"), ("fra_Latn", "deu_Latn")),
    ]:
        assert resolve_direction("m", None, tokenizer, source, target) == Direction(
            "", tokenizer.get_vocab()[second]
        )
        assert tokenizer.convert_ids_to_tokens(tokenizer("")["input_ids"]) == [first, "</s>"]
        with pytest.raises(UsageError, match="needs `target_lang`"):
            resolve_direction("m", None, tokenizer, source, None)
    marian = SimpleNamespace(get_vocab=lambda: {">>fr<<": 5, ">>es<<": 6})
    assert resolve_direction("m", None, marian, None, "es") == Direction(">>es<< ")
    t5 = SimpleNamespace(
        task_specific_params={"translation_en_to_de": {"prefix": "translate English to German: "}}
    )
    with pytest.raises(UsageError, match="translates only en to de"):
        resolve_direction("m", t5, None, "de", "en")
