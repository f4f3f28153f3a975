"""The Python API gives the output of the neural commands."""

import pytest

import nlpcli
from tests.attention import tiny
from tests.neural.helpers import (
    create_counting_pairs,
    create_cycle_records,
    create_order_records,
    run_command,
    write_jsonl,
)
from tests.running import MODELS

RECORDS = [{"text": "red green"}, {"text": "five two"}]


@pytest.mark.parametrize(
    ("kind", "config", "expected"),
    [
        ("bert", {"architectures": ["BertForMaskedLM"]}, "PretrainedEncoder"),
        ("bert", {"architectures": ["BertForSequenceClassification"]}, "PretrainedClassifier"),
        ("gpt2", {"architectures": ["GPT2LMHeadModel"]}, "PretrainedLanguageModel"),
        ("gpt2", {"architectures": ["GPT2Model"]}, "PretrainedEncoder"),
        ("gpt2", {}, "PretrainedLanguageModel"),
        ("bert", {"is_encoder_decoder": True}, "PretrainedEncoderDecoder"),
    ],
)
def test_load_model_selects_the_job_from_the_architecture(tmp_path, kind, config, expected):
    directory = tiny.write_checkpoint(tmp_path, kind, **config)
    assert repr(nlpcli.load_model(directory)) == f"<{expected} name={directory!r}>"


def test_a_stored_model_is_described_and_saved_without_torch(tmp_path):
    model = nlpcli.load_model(MODELS / "neural-cnn.nlp")
    model.save(tmp_path / "m.nlp")
    assert nlpcli.load_model(tmp_path / "m.nlp").describe() == run_command("info", tmp_path / "m.nlp").record
    assert repr(model).startswith("<TrainedClassifier arch='cnn' parameters=")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nlpcli.train_translator([], arch="cnn"), "`arch`"),
        (lambda: nlpcli.train_translator([], dropout=1), "`dropout`"),
        (lambda: nlpcli.train_translator([], checkpoint_every=1), "`checkpoint_every` needs `checkpoint`"),
        (lambda: nlpcli.finetune_classifier([], dev=[], dev_share=0.1), "`dev_share` cannot go with `dev`"),
        (lambda: nlpcli.load_model(MODELS / "translator-lstm.nlp").apply([], beam=0), "`beam`"),
    ],
)
def test_errors_name_the_parameter(call, message):
    with pytest.raises(nlpcli.UsageError, match=message):
        call()


@pytest.mark.reference
@pytest.mark.parametrize(
    ("name", "command"),
    [("neural-cnn", "classify"), ("neural-lm-lstm", "ngram-score"), ("translator-attention", "translate")],
)
def test_apply_equals_the_command(name, command):
    path = MODELS / f"{name}.nlp"
    expected = run_command(f"{command} -m", path, records=RECORDS).records
    assert list(nlpcli.load_model(path).apply(RECORDS, jobs=1)) == expected


@pytest.mark.reference
def test_generate_equals_the_command_on_every_call():
    path = MODELS / "neural-lm-lstm.nlp"
    expected = run_command("generate --seed 1 --temperature 3 --count 3 --prompt red -m", path).records
    model = nlpcli.load_model(path)
    streams = [model.generate(prompt="red", seed=1, temperature=3, count=3, jobs=1) for _ in range(2)]
    assert list(map(list, streams)) == [expected, expected]


@pytest.mark.reference
@pytest.mark.parametrize(
    ("trainer", "options", "command", "create_records"),
    [
        ("train_translator", {"arch": "lstm"}, "translate", create_counting_pairs),
        ("train_classifier", {"algorithm": "lstm"}, "classify", create_order_records),
        ("train_language_model", {"algorithm": "lstm"}, "lm", create_cycle_records),
    ],
)
def test_training_equals_the_command(tmp_path, trainer, options, command, create_records):
    records, dev = create_records(20), create_records(4, seed=1)
    model = getattr(nlpcli, trainer)(records, dev=dev, dim=4, epochs=1, jobs=1, **options)
    model.save(tmp_path / "m.jsonl")
    line = f"neural-train --task {command} --arch lstm --dim 4 --epochs 1 --dev"
    expected = run_command(line, write_jsonl(tmp_path / "dev.jsonl", dev), records=records).stdout
    assert (tmp_path / "m.jsonl").read_bytes() == expected


@pytest.mark.reference
def test_a_finetuned_model_applies_and_save_deletes_its_checkpoint(tmp_path):
    records, checkpoint = create_order_records(4), tmp_path / "checkpoint"
    base = tiny.write_checkpoint(tmp_path)
    model = nlpcli.finetune_classifier(
        records, base=base, epochs=1, checkpoint=checkpoint, checkpoint_every=0, jobs=1
    )
    assert checkpoint.exists()
    model.save(tmp_path / "m.nlp")
    assert not checkpoint.exists()
    assert (
        list(model.apply(records, jobs=1))
        == run_command("classify -m", tmp_path / "m.nlp", records=records).records
    )


@pytest.mark.reference
def test_evaluate_translation_equals_the_command():
    records = [{"translation": "a b c d x", "target": "a b c d e f"}]
    assert (
        nlpcli.evaluate_records(records, "translation")
        == run_command("eval translation", records=records).record
    )


@pytest.mark.reference
def test_translate_rejects_a_plain_string():
    from nlpcli.neural.translators import translator

    with pytest.raises(nlpcli.ArgumentTypeError, match="`texts` must be a list"):
        translator(nlpcli.load_model(MODELS / "translator-lstm.nlp")).translate("five")
