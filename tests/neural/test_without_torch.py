"""Behavior that is the same whether or not the extra is installed."""

import shlex

import pytest

from nlpcli.errors import NlpcliError
from tests.attention import tiny
from tests.neural.helpers import run_command
from tests.running import MODELS, run_shell

BLOCKED = (
    "import sys; sys.modules.update(torch=None, transformers=None, sacrebleu=None);"
    "from nlpcli.cli.main import main; sys.exit(main())"
)


def run_without_extra(line, code):
    return run_shell(f"python -c {shlex.quote(BLOCKED)} {line}", stdin="a text\n", code=code, cwd=MODELS)


@pytest.mark.parametrize(
    "line",
    [
        "generate -m gpt2",
        "translate -m t5-small",
        "neural-train --task lm",
        "finetune",
        "eval translation",
        "classify -m neural-cnn.nlp",
        "classify -m owner/name",
        "ngram-score -m neural-lm-lstm.nlp",
        "ngram-score -m gpt2",
        "attend -m translator-attention.nlp",
    ],
)
def test_a_command_says_how_to_install_the_extra(line):
    [message] = run_without_extra(line, 1).err.splitlines()
    assert message.endswith('pip install ".[neural]"')


def test_help_info_and_export_need_no_extra():
    assert "neural-train" in run_without_extra("--help", 0).out
    description = run_without_extra("info neural-cnn.nlp", 0).record
    assert (description["arch"], description["labels"]) == ("cnn", [0, 1])
    assert (
        run_without_extra("export --to jsonl -m neural-cnn.nlp", 0).records[0]["nlpcli_model"]
        == "neural-classifier"
    )


def test_a_pretrained_model_is_described_from_its_config(tmp_path):
    labels = {str(index): f"class {index}" for index in reversed(range(11))}
    directory = tiny.write_checkpoint(tmp_path, "distilbert", id2label=labels)
    description = run_without_extra(f"info {directory}", 0).record
    assert [description[key] for key in ("kind", "arch", "layers", "dim")] == [
        "pretrained",
        "distilbert",
        2,
        12,
    ]
    assert description["labels"] == [f"class {index}" for index in range(11)]
    tiny.write_json(directory, "config.json", [])
    with pytest.raises(NlpcliError, match="json is corrupt"):
        run_command("info", directory)


def test_other_models_import_nothing_of_the_extra(tmp_path):
    lines = ["classify -m nb.nlp", "ngram-score -m ngram.nlp", f"attend -m {tiny.write_checkpoint(tmp_path)}"]
    for line in lines:
        assert run_without_extra(line, 0).record["text"] == "a text"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("neural-train --task lm --arch cnn", "has no `arch='cnn'`; it has lstm, rnn, transformer"),
        ("neural-train --task lm --vectors v", '`vectors` is for `task="classify"`'),
        ("neural-train --task lm --heads 2", '`heads` is for `arch="transformer"`'),
        ("neural-train --task translate --dim 30", "`dim=30` is not a multiple of `heads=4`"),
        ("neural-train --task translate --lower", '`lower` cannot go with `task="translate"`'),
        ("neural-train --task classify --layers 2", '`layers` cannot go with `arch="cnn"`'),
        ("neural-train --task classify --keep-case --lower", "`keep_case` cannot go with `lower`"),
        ("neural-train --task lm --dev d --dev-share 0.5", "`dev_share` cannot go with `dev`"),
        ("neural-train --task lm -o m --checkpoint m", "both name m"),
        ("translate -m t5-small --greedy --beam 2", "`beam` cannot go with `greedy`"),
        ("translate -m no-such.nlp", "no such model file"),
        (f"translate -m {MODELS}/neural-cnn.nlp", "it is a neural classifier, not a translator"),
        (f"classify -m {MODELS}/neural-cnn.nlp --explain 1", "`explain` is for linear"),
        (f"classify -m {MODELS}/nb.nlp --device cpu", "`device` is for neural"),
        (f"classify -m {MODELS}/neural-cnn.nlp --ngrams 2", "`ngrams` is for linear"),
        (f"nb-classify -m {MODELS}/neural-cnn.nlp", "it is a neural classifier, not"),
        (f"ngram-score -m {MODELS}/ngram.nlp --device cpu", "`device` is for neural"),
        (f"generate -m {MODELS}/ngram.nlp", "not a neural language model"),
        (f"attend -m {MODELS}/neural-lm-lstm.nlp", "not a translator"),
        ("attend --target-lang de", "`target_lang` is for a translator"),
    ],
)
def test_invalid_options_are_rejected_before_torch_is_needed(line, message):
    with pytest.raises(NlpcliError, match=message):
        run_command(line, records=[])
