"""Against KenLM's figures on the Penn Treebank, and against its programs where they are built."""

import gzip
import math
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.lm.helpers import compute_logprobs, export_arpa, import_arpa, train_model
from tests.running import get_corpus_path


@pytest.fixture(scope="module")
def ptb():
    """KenLM refuses `<unk>` in its training text."""
    texts = (
        gzip.decompress(get_corpus_path(f"text/ptb/ptb.{part}.txt.gz").read_bytes())
        for part in ("train", "test")
    )
    return [[line.split() for line in text.decode().replace("<unk>", "UNK").splitlines()] for text in texts]


def compute_perplexity(model, sentences):
    return math.exp(
        -sum(compute_logprobs(model, sentences)) / sum(len(sentence) + 1 for sentence in sentences)
    )


def run_kenlm(program, *arguments, sentences):
    path = Path(os.environ.get("NLPCLI_PEERS", "/nonexistent")) / "bin" / program
    if not path.exists():
        pytest.skip("needs KenLM's programs in NLPCLI_PEERS")
    text = "".join(" ".join(sentence) + "\n" for sentence in sentences).encode()
    return subprocess.run([path, *arguments], input=text, capture_output=True, check=True).stdout


def assert_same_per_token(ours, theirs, sentences):
    assert (np.abs(np.subtract(ours, theirs)) / [len(sentence) + 1 for sentence in sentences]).max() < 1e-4


@pytest.mark.parametrize(("order", "expected"), [(3, 148.28), (5, 141.19)])
def test_perplexity_equals_kenlm(ptb, order, expected):
    assert compute_perplexity(train_model(ptb[0], order), ptb[1]) == pytest.approx(expected, abs=0.005)


def test_pitman_yor_is_as_good_as_kneser_ney(ptb):
    assert compute_perplexity(train_model(ptb[0], 3, "pitman-yor", iterations=6), ptb[1]) < 148.28


@pytest.mark.parametrize(("order", "prune"), [(2, (0,)), (3, (0,)), (4, (0, 1, 1, 2)), (5, (0,))])
def test_the_model_equals_lmplz(ptb, tmp_path, order, prune):
    training, test = ptb[0][:4000], ptb[1]
    model = train_model(training, order, prune=prune)
    options = ["-o", str(order), "-S", "40M", "-T", tmp_path, "--prune", *map(str, prune)]
    theirs = import_arpa(run_kenlm("lmplz", *options, sentences=training))
    assert theirs.trie.sizes == model.trie.sizes
    assert_same_per_token(compute_logprobs(model, test), compute_logprobs(theirs, test), test)

    (tmp_path / "ours.arpa").write_bytes(export_arpa(model))
    lines = run_kenlm("query", "-v", "sentence", tmp_path / "ours.arpa", sentences=test).splitlines()
    queried = [float(line.split()[1]) * math.log(10) for line in lines if line.startswith(b"Total")]
    assert_same_per_token(compute_logprobs(model, test), queried, test)
