"""Compares the default classifiers' accuracy with scikit-learn's on five corpora.

    python -m benchmarks.classifier_accuracy folds    paired cross-validation on the training data
    python -m benchmarks.classifier_accuracy test     the test sets

It needs the corpora in NLPCLI_DATA, and the peers' environment in NLPCLI_PEERS.
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean, stdev

from nlpcli.corpus.partition import assign_splits

CORPORA = ("movie_reviews", "r8", "20newsgroups", "sms_spam", "sst2")
# Our trainer, and the name of its peer in peers/sklearn_classify.py.
PAIRS = (("linear-train", "svc"), ("nb-train", "nb"))
FOLD_COUNT = 5
# The defaults were chosen on other folds than these.
SEED = 1


def read_lines(corpus: str, split: str) -> list[bytes]:
    path = Path(os.environ["NLPCLI_DATA"], "classification", corpus, f"{split}.jsonl.gz")
    return gzip.decompress(path.read_bytes()).splitlines(keepends=True)


def create_splits(corpus: str, mode: str) -> list[tuple[list[bytes], list[bytes]]]:
    lines = read_lines(corpus, "train")
    if mode == "test":
        return [(lines, read_lines(corpus, "test"))]
    folds = assign_splits([json.loads(line)["label"] for line in lines], len(lines), [1] * FOLD_COUNT, SEED)
    assignments = list(zip(folds, lines, strict=True))
    return [
        (
            [line for fold, line in assignments if fold != test_fold],
            [line for fold, line in assignments if fold == test_fold],
        )
        for test_fold in range(FOLD_COUNT)
    ]


def check_predictions(directory: str, *command: str | Path) -> list[bool]:
    output = subprocess.run(command, cwd=directory, check=True, stdout=subprocess.PIPE).stdout
    return [record["prediction"] == record["label"] for record in map(json.loads, output.splitlines())]


def compare_classifiers(corpus: str, mode: str, trainer: str, peer: str) -> tuple[list[bool], list[bool]]:
    python = Path(os.environ["NLPCLI_PEERS"], "bin", "python").absolute()
    script = Path(__file__).absolute().parent / "peers" / "sklearn_classify.py"
    our_hits, peer_hits = [], []
    with tempfile.TemporaryDirectory() as directory:
        for train, test in create_splits(corpus, mode):
            Path(directory, "train.jsonl").write_bytes(b"".join(train))
            Path(directory, "test.jsonl").write_bytes(b"".join(test))
            pipeline = f"nlpcli {trainer} train.jsonl -o m.nlp > log && nlpcli classify -m m.nlp test.jsonl"
            our_hits += check_predictions(directory, "sh", "-c", pipeline)
            peer_hits += check_predictions(directory, python, script, peer, "train.jsonl", "test.jsonl")
    return our_hits, peer_hits


def main(mode: str) -> None:
    for trainer, peer in PAIRS:
        print(f"\n| Corpus | {trainer} | scikit-learn | Lead ± standard error |\n|---|---|---|---|")
        accuracies = []
        for corpus in CORPORA:
            our_hits, peer_hits = compare_classifiers(corpus, mode, trainer, peer)
            differences = [100 * (our - their) for our, their in zip(our_hits, peer_hits, strict=True)]
            accuracies.append((100 * mean(our_hits), 100 * mean(peer_hits)))
            difference = f"{mean(differences):+.2f} ± {stdev(differences) / len(differences) ** 0.5:.2f}"
            print(
                f"| {corpus} | {100 * mean(our_hits):.2f} | {100 * mean(peer_hits):.2f} | {difference} |",
                flush=True,
            )
        our_mean, their_mean = map(mean, zip(*accuracies, strict=True))
        print(f"| mean | {our_mean:.2f} | {their_mean:.2f} | {our_mean - their_mean:+.2f} |")


if __name__ == "__main__":
    if sys.argv[1:] not in (["folds"], ["test"]):
        sys.exit(__doc__)
    main(sys.argv[1])
