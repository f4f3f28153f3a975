import shutil

import pytest

from tests.classify.helpers import TEST_PATH, TRAIN_PATH
from tests.running import MODELS, ROOT, get_corpus_path, run_nlpcli, run_shell


@pytest.mark.parametrize(("trainer", "bow"), [("nb-train", "bow"), ("linear-train", "bow --ngrams 2")])
def test_the_long_pipeline_equals_the_short(tmp_path, trainer, bow):
    script = f"""set -e
        nlpcli {trainer} {TRAIN_PATH} -o short
        nlpcli tokenize {TRAIN_PATH} | nlpcli {bow} | nlpcli {trainer} -o long
        cmp short long"""
    assert run_shell(script, cwd=tmp_path).records[0]["documents"] == 120
    direct = run_nlpcli("classify -m short", TEST_PATH, cwd=tmp_path).records
    staged = run_shell(f"nlpcli {bow} {TEST_PATH} | nlpcli classify -m long", cwd=tmp_path).records
    assert [record["probabilities"] for record in staged] == [record["probabilities"] for record in direct]


def test_a_piped_model_gives_the_same_scores_through_csv():
    classify = f"nlpcli nb-train {TRAIN_PATH} | nlpcli nb-classify {TEST_PATH} --threshold 0.7"
    scores = run_shell(f"{classify} | nlpcli eval labels").record
    assert scores["answered_accuracy"] > scores["accuracy"] > 0.8
    assert run_shell(f"{classify} --to csv | nlpcli eval labels --from csv").record == scores


def test_text_output_keeps_the_lines():
    result = run_nlpcli(
        "classify --to text --threshold 0.6 -m", MODELS / "nb.nlp", stdin="lovely room\n\nzzz\nfilm cast"
    )
    assert result.out == "hotel\n\n\nfilm\n"


@pytest.mark.parametrize("trainer", ["nb-train", "linear-train"])
@pytest.mark.parametrize(
    ("records", "message"), [([], "no records"), ([{"text": "a", "label": "x"}], "two classes")]
)
def test_trainers_reject_fewer_than_two_classes(tmp_path, trainer, records, message):
    assert message in run_nlpcli(f"{trainer} -o m", stdin=records, cwd=tmp_path, code=1).err
    assert not list(tmp_path.iterdir())


def test_folds_print_scores_and_with_a_file_also_train(tmp_path):
    scores = run_nlpcli("nb-train --folds 4", TRAIN_PATH).record
    assert (scores["n"], len(scores["fold_accuracies"])) == (120, 4)
    assert (
        run_nlpcli("nb-train --folds 4 -o m.jsonl", TRAIN_PATH, cwd=tmp_path).record.items() >= scores.items()
    )
    assert (tmp_path / "m.jsonl").read_bytes() == run_nlpcli("nb-train", TRAIN_PATH).stdout


@pytest.mark.parametrize("priors", ["'neg=1, pos=3'", """'{"pos": 0.75, "neg": 0.25}'"""])
def test_priors_are_given_by_name(priors):
    rows = run_nlpcli(f"nb-train --priors {priors}", TRAIN_PATH).records
    assert [(row["label"], row["prior"]) for row in rows[1:3]] == [("neg", 0.25), ("pos", 0.75)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nb-train --seed 1", "--folds"),
        ("nb-train --alpha nan", "--alpha"),
        ("nb-train --priors 0.4,0.6", "LABEL=NUMBER"),
        ("nb-train --folds 121", "there are 120"),
        ("linear-train --class-weights pos=-1", "--class-weights: expected float >= "),
        ("linear-train --class-weights spam=2", "neg, pos"),
        (f"classify -m {MODELS / 'nb.nlp'} --to text --explain 2", "--explain"),
    ],
)
def test_invalid_options_are_rejected(arguments, message):
    assert message in run_nlpcli(arguments, TRAIN_PATH, code=2).err


def test_nb_classify_takes_only_naive_bayes():
    assert "a linear classifier" in run_nlpcli("nb-classify -m", MODELS / "linear.nlp", TEST_PATH, code=1).err


def test_the_example_makefile_runs(tmp_path):
    makefile = shutil.copy(ROOT / "docs" / "experiment" / "Makefile", tmp_path)
    make = f"make -s --no-print-directory -f {makefile} DATA={TRAIN_PATH}"
    table = run_shell(make, cwd=tmp_path).out
    rows = [line.split() for line in table.splitlines()[-3:]]
    assert [row[0] for row in rows] == ["nb", "svm", "nbsvm"]
    assert all(float(row[2]) > 0.6 for row in rows)
    run_shell(f"{make} -q results/comparison.jsonl", cwd=tmp_path)


def test_linear_train_is_accurate_on_sst2():
    train, dev = (get_corpus_path(f"classification/sst2/{part}.jsonl.gz") for part in ("train", "dev"))
    scores = run_shell(f"nlpcli linear-train {train} | nlpcli classify {dev} | nlpcli eval labels").record
    assert scores["accuracy"] > 0.78
    assert scores["log_loss"] < 0.47
