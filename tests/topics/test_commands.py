"""`topics-train`, `topics` and `eval topics`, as a user runs them."""

import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest

from tests.running import MODELS, SAMPLES, get_corpus_path, run_nlpcli, run_shell
from tests.topics.planted import PlantedCorpus

MODEL = MODELS / "topics.nlp"
DOCUMENTS = SAMPLES / "search" / "documents.jsonl"


def test_the_commands_recover_planted_topics(tmp_path):
    planted, model = PlantedCorpus(4, documents=300), tmp_path / "model.nlp"
    summary = run_nlpcli("topics-train --topics 4 -o", model, stdin=planted.to_records()[:200]).record
    assert (summary["topics"], summary["documents"], summary["algorithm"]) == (4, 200, "lda")
    topics = run_nlpcli("topics --list -m", model).records
    assert [topic["topic"] for topic in topics] == [0, 1, 2, 3]
    assert all(
        len(topic["words"]) == 10 and topic["weights"] == sorted(topic["weights"])[::-1] for topic in topics
    )
    proportions = [topic["share"] for topic in topics]
    assert proportions == sorted(proportions)[::-1]
    assert sum(proportions) == pytest.approx(1)

    top_terms = [[planted.words.index(word) for word in topic["words"]] for topic in topics]
    paired = [planted.topics[:, terms].sum(axis=1).argmax() for terms in top_terms]
    held_out = planted.to_records()[200:]
    mixtures = np.array(
        [record["topics"] for record in run_nlpcli("topics -m", model, stdin=held_out).records]
    )
    assert abs(mixtures - planted.mixtures[200:, paired]).sum(axis=1).mean() < 0.15

    counts, truth = planted.counts[200:], (planted.mixtures @ planted.topics)[200:]
    true_perplexity = np.exp(-(counts * np.log(truth)).sum() / counts.sum())
    scores = run_nlpcli("eval topics -m", model, stdin=held_out).record
    assert scores["perplexity"] == pytest.approx(true_perplexity, rel=0.15)
    assert scores["npmi"] > 0.3


def test_a_model_can_be_piped_and_depends_on_the_seed():
    train = "nlpcli topics-train -k 3 --keep-all | nlpcli topics --list"
    listing = run_shell(f"cat {DOCUMENTS} | {train}").out
    assert listing.count("\n") == 3
    assert listing != run_shell(f"cat {DOCUMENTS} | {train.replace('-k 3', '-k 3 --seed 1')}").out


def test_the_model_carries_its_preprocessing(tmp_path):
    model = tmp_path / "model.nlp"
    run_nlpcli("topics-train -k 3 --stem english -o", model, DOCUMENTS)
    texts = [{"text": "The birds were migrating"}, {"tokens": ["bird", "migrate"]}]
    first, second = run_nlpcli("topics --as a -m", model, stdin=texts).records
    assert first["a_topics"] == second["a_topics"]


def test_tables_name_the_topics():
    assert "hunt" in run_nlpcli("topics --list --to table -m", MODEL).out
    assert "% #" in run_nlpcli("topics --to table -m", MODEL, stdin="Owls hunt mice.").out


def test_the_plot_keeps_words_as_text(tmp_path):
    words = ["<b>&$x$", "a\x01b"]
    rows = [{"nlpcli_model": "topics"}, *({"table": "terms", "term": w, "counts": [1, 2]} for w in words)]
    assert len(run_nlpcli("topics --plot", tmp_path / "topics.svg", stdin=rows).records) == 2
    assert list(ElementTree.parse(tmp_path / "topics.svg").getroot().itertext()).count(words[0]) == 2


def test_em_takes_fractions():
    bags = [{"bow": {"owl": 0.5, "vole": 0.25}}, {"bow": {"bread": 1.5}}]
    for algorithm in ("lda-vb", "plsa"):
        rows = run_nlpcli(f"topics-train -k 2 --iterations 99 --algorithm {algorithm}", stdin=bags).records
        assert [sum(row["counts"]) for row in rows if "term" in row] == pytest.approx(
            [1.5, 0.5, 0.25], abs=0.01
        )


@pytest.mark.parametrize(
    ("words", "stdin", "code", "message"),
    [
        ("topics-train", [{"bow": {"a": 1}}, {"bow": {"a": 0.5}}], 1, '<stdin>:2: "bow" has a fraction'),
        ("topics-train", [{"bow": {"a": 1e30}}], 1, "rescale"),
        ("topics-train", [{"bow": dict.fromkeys("abc", 1e9)}], 1, "--algorithm lda-vb"),
        ("topics-train", "the of and", 1, "--keep-all"),
        ("topics-train --min-df 3", "owl", 1, "--min-df 3 leaves no terms"),
        ("topics-train --alpha nan", "owl", 2, "--alpha"),
        ("topics-train --batch-size 5", "owl", 2, "is for --algorithm lda-vb"),
        ("topics-train --max-topics 5", "owl", 2, "is for --algorithm hdp"),
        ("topics-train --algorithm hdp -k 300", "owl", 2, "--max-topics 200"),
        (f"topics --top 3 -m {MODEL}", "owl", 2, "--top is for --list"),
        (f"topics --list --lower -m {MODEL}", "", 2, "--lower is for documents"),
        (f"topics --list {MODEL}", "", 2, "-m"),
        ("topics", (MODELS / "topics.jsonl").read_text(), 2, "stdin holds the model"),
        (f"topics -m {MODELS}/nb.nlp", "owl", 1, "not a topic model"),
        (f"eval topics -m {MODEL}", "", 1, "no records"),
        (f"eval topics -m {MODEL}", "zebra", 1, "no term that the model knows"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_errors_name_the_cause_and_remedy(words, stdin, code, message):
    error = run_nlpcli(words, stdin=stdin, code=code).err
    assert message in error
    assert error.count("\n") == 1


def test_the_defaults_find_readable_topics_in_news():
    news = get_corpus_path("classification/r8/train.jsonl.gz")
    topics = run_shell(f"nlpcli topics-train {news} | nlpcli topics --list").records
    for pair in ({"oil", "crude"}, {"trade", "japan"}, {"bank", "rate"}):
        assert any(pair <= set(topic["words"]) for topic in topics)
