"""The guarantees of the training loop."""

import signal
import subprocess
import time

import pytest

from nlpcli.errors import DataError, ModelError, UsageError
from tests.neural.helpers import (
    create_cycle_records,
    create_order_records,
    create_text_records,
    run_command,
    write_jsonl,
)
from tests.running import NLPCLI

pytestmark = pytest.mark.reference

LM = "neural-train --task lm --dim 8"


def test_a_seed_gives_the_same_model_and_another_seed_another():
    models = [
        run_command(f"{LM} --epochs 1 --seed {seed}", records=create_cycle_records(50)).stdout
        for seed in (1, 1, 2)
    ]
    assert models[0] == models[1] != models[2]


def test_training_stops_when_the_dev_set_does_worse_and_keeps_the_best_epoch(tmp_path):
    dev = write_jsonl(
        tmp_path / "dev.jsonl", create_text_records("black white blue green red", "red red red")
    )
    line = f"{LM} --epochs 30 --patience 2 --learning-rate 0.1 --precision float32 --dev {dev} -o"
    summary = run_command(line, tmp_path / "m", records=create_cycle_records(100)).record
    assert summary["stopped"] == "patience"
    assert summary["best_epoch"] + 2 <= summary["epochs"] < 30
    scored = run_command("ngram-score -m", tmp_path / "m", dev).records
    assert run_command("eval perplexity", records=scored).record["perplexity"] == pytest.approx(
        summary["dev_perplexity"], abs=0.01
    )


def test_the_time_limit_ends_training_with_a_model(tmp_path):
    summary = run_command(
        f"{LM} --epochs 1000000 --max-minutes 0.002 -o", tmp_path / "m", records=create_cycle_records(50)
    ).record
    assert summary["stopped"] == "time"
    assert (
        run_command("ngram-score -m", tmp_path / "m", records=create_cycle_records(1)).record["scored"] == 6
    )


@pytest.mark.parametrize(
    ("count", "options", "dev_count"), [(199, "", 0), (200, "", 20), (10, "--dev-share 0.25", 3)]
)
def test_a_dev_set_is_held_out(count, options, dev_count, tmp_path):
    summary = run_command(
        f"{LM} --epochs 1 {options} -o", tmp_path / "m", records=create_cycle_records(count)
    ).record
    assert (summary["examples"], summary["dev_examples"]) == (count - dev_count, dev_count)


def test_a_killed_run_resumes_and_ends_with_the_same_bytes(tmp_path):
    data = write_jsonl(tmp_path / "train.jsonl", create_cycle_records(200))
    line = f"{LM} --epochs 20 --patience 99 --dropout 0.3 {data} -o"
    with subprocess.Popen(
        [NLPCLI, *line.split(), tmp_path / "killed", "-j", "1", "--checkpoint-every", "0.03"]
    ) as process:
        while process.poll() is None and not list(tmp_path.glob("killed.*.checkpoint")):
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    [checkpoint] = tmp_path.glob("killed.*.checkpoint")

    with pytest.raises(ModelError, match="of other data or settings"):
        run_command(line, tmp_path / "other", "--seed", 1, "--checkpoint", checkpoint)
    assert "resumed from" in run_command(line, tmp_path / "killed").err
    assert not checkpoint.exists()
    run_command(line, tmp_path / "whole")
    assert (tmp_path / "killed").read_bytes() == (tmp_path / "whole").read_bytes()


def test_a_file_that_is_no_checkpoint_is_left_alone(tmp_path):
    notes = tmp_path / "notes"
    notes.write_text("precious")
    with pytest.raises(ModelError, match="not a checkpoint"):
        run_command(f"{LM} --checkpoint", notes, records=create_cycle_records(5))
    assert notes.read_text() == "precious"


def test_untrainable_input_is_rejected(tmp_path):
    dev = write_jsonl(tmp_path / "dev.jsonl", [{"text": "it", "label": "other"}])
    with pytest.raises(DataError, match="labels that no training record has: other"):
        run_command("neural-train --task classify --dev", dev, records=create_order_records(4))
    with pytest.raises(DataError, match="needs two classes"):
        run_command("neural-train --task classify", records=create_order_records(1))
    with pytest.raises(DataError, match="no tokens"):
        run_command(LM, records=create_text_records("", " "))
    with pytest.raises(UsageError, match="leaves no record"):
        run_command(f"{LM} --dev-share 0.9", records=create_cycle_records(2))
    for device in ("abacus", "cuda:99"):
        with pytest.raises(UsageError, match=f"`device='{device}'`"):
            run_command(f"{LM} --device {device}", records=create_cycle_records(2))
