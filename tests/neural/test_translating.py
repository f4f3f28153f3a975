"""Sentence splitting and length limits in translation, and checks on pretrained checkpoints."""

import json
from pathlib import Path

import pytest

from nlpcli.errors import ModelError, NlpcliWarning
from nlpcli.neural import models
from nlpcli.records import Batch
from tests.attention import tiny
from tests.neural.helpers import create_counting_pairs, create_text_records, get_column, run_command
from tests.running import MODELS

pytestmark = pytest.mark.reference

BART_SIZES = {
    "d_model": 8,
    "max_position_embeddings": 64,
    **{
        f"{side}_{size}": 1
        for side in ("encoder", "decoder")
        for size in ("layers", "attention_heads", "ffn_dim")
    },
}


def create_mock_translator(transform=str.upper):
    """Return a translator that applies `transform`, with one token for each character of its output."""
    from nlpcli.neural.translators import Translator

    class MockTranslator(Translator):
        name, window, compute_cross_attention = "mock", 100, None

        def encode_texts(self, texts, as_targets=False):
            return [list(text) for text in texts]

        def search_translations(self, sources, limits, width):
            outputs = [transform("".join(source)) for source in sources]
            return [(text[:limit], len(text) < limit) for text, limit in zip(outputs, limits, strict=True)]

    return MockTranslator()


def save_bart(directory, loader="AutoModelForSeq2SeqLM", tokenizer=None, **settings):
    """Save a random BART that never ends a text. By default, its `<mask>` id equals its vocab_size."""
    import torch
    import transformers

    if tokenizer is None:
        tokens = ["<s>", "<pad>", "</s>", "<unk>", *tiny.get_byte_alphabet(), "<mask>"]
        tokenizer = transformers.BartTokenizer({token: index for index, token in enumerate(tokens)}, [])
        settings |= {"model_type": "bart", "vocab_size": len(tokens) - 1}
    torch.manual_seed(0)
    network = getattr(transformers, loader).from_config(
        transformers.AutoConfig.for_model(**BART_SIZES, **settings)
    )
    if hasattr(network, "final_logits_bias"):
        network.final_logits_bias[0, :4] = -100
    network.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return str(directory)


def test_sentences_are_translated_separately_and_joined():
    translator = create_mock_translator(lambda text: f"<{text}>")
    assert translator.translate(["One cat. Two dogs!\n\nOne cat.", " ", "Hi"]) == [
        "<One cat.> <Two dogs!>\n\n<One cat.>",
        "",
        "<Hi>",
    ]
    long_text = " ".join(f"This is sentence {index}." for index in range(12))
    assert create_mock_translator().translate([long_text, "你好。再见。"]) == [
        long_text.upper(),
        "你好。再见。",
    ]


def test_the_default_limit_truncates_only_a_repeating_translation():
    long_output = " ".join(map(str, range(25)))
    assert create_mock_translator(lambda _: long_output).translate(["a"]) == [long_output]
    with pytest.warns(NlpcliWarning, match="truncated"):
        assert create_mock_translator(lambda _: "ab" * 40).translate(["abcd"]) == ["ab" * 16]
    with pytest.warns(NlpcliWarning, match="truncated"):
        assert create_mock_translator().translate(["abcd"], max_tokens=2) == ["AB"]


def test_a_source_field_beside_text_is_metadata_unless_there_is_a_target():
    record, translator = {"text": "hi", "source": "wiki"}, create_mock_translator()
    for extra, expected in [({}, "HI"), ({"target": "x"}, "WIKI")]:
        assert translator.add_translations(Batch.of([record | extra])).records()[0]["translation"] == expected


def test_t5_translates_every_sentence_of_a_paragraph():
    sentences = ["The house is small.", "The dog eats an apple.", "It is raining."] * 4
    output = run_command(
        "translate -m t5-small --greedy", records=create_text_records(" ".join(sentences), *sentences)
    )
    paragraph, *translations = get_column(output, "translation")
    assert paragraph == " ".join(translations)
    assert translations[0] == "Das Haus ist klein."


def test_only_a_model_that_was_trained_on_sentences_splits_them(tmp_path):
    from nlpcli.neural.translators import translator

    assert not translator(models.load(str(MODELS / "translator-lstm.nlp"))).splits_sentences
    paragraphs = [{"source": "One cat. Two dogs.", "target": "Eins. Zwei."}] * 4
    for records, expected in [(create_counting_pairs(4), True), (paragraphs, False)]:
        run_command(
            "neural-train --task translate --arch lstm --dim 8 --epochs 1 -o", tmp_path / "m", records=records
        )
        assert translator(models.load(str(tmp_path / "m"))).splits_sentences is expected


@pytest.mark.parametrize("beam", [1, 2])
def test_a_forced_end_token_does_not_hide_truncation(tmp_path, beam):
    directory = save_bart(tmp_path)
    assert json.loads(Path(directory, "generation_config.json").read_text())["forced_eos_token_id"] == 2
    result = run_command(
        f"translate --max-tokens 5 --beam {beam} -m", directory, records=create_text_records("a <mask>")
    )
    assert "truncated" in result.err


def test_a_special_token_without_an_embedding_is_ordinary_text(tmp_path):
    directory = save_bart(tmp_path / "base", "AutoModelForSequenceClassification")
    records = [{"text": "a <mask>", "label": "x"}, {"text": "b", "label": "y"}]
    assert len(run_command("classify -m", directory, records=records).records) == 2
    run_command("finetune --epochs 1 --base", directory, "-o", tmp_path / "m", records=records)
    assert len(run_command("classify -m", tmp_path / "m", records=records).records) == 2


def test_the_original_mbart_starts_from_the_language_code(tmp_path):
    from transformers import MBartTokenizer

    from nlpcli.neural.translators import translator

    tokenizer = MBartTokenizer()
    directory = save_bart(tmp_path, tokenizer=tokenizer, model_type="mbart", vocab_size=len(tokenizer))
    mbart, decoder_inputs = translator(directory, source_lang="en", target_lang="ro"), []
    mbart._network.get_decoder().register_forward_pre_hook(
        lambda _, args, kwargs: decoder_inputs.append(kwargs["input_ids"].tolist()), with_kwargs=True
    )
    mbart.search_translations(mbart.encode_texts([""]), [2], 1)
    assert decoder_inputs[0] == [[tokenizer.convert_tokens_to_ids("ro_RO")]]


@pytest.mark.parametrize(
    ("command", "kind", "architecture"),
    [
        ("classify", "bert", "BertForTokenClassification"),
        ("generate", "gpt2", "GPT2ForSequenceClassification"),
    ],
)
def test_a_head_for_another_task_is_an_error(tmp_path, command, kind, architecture):
    directory = tiny.write_checkpoint(tmp_path, kind, architectures=[architecture])
    with pytest.raises(ModelError, match=f"its architecture is {architecture}, so it cannot {command}"):
        run_command(f"{command} -m", directory, records=create_text_records("a"))
