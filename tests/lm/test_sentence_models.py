"""A model of sentences splits the records that it scores, and pools their sentences."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.errors import collect_warnings
from nlpcli.lm.scoring import score
from nlpcli.lm.training import train
from nlpcli.records import Batch
from nlpcli.text.prep import TextOptions
from nlpcli.text.sentences import sentence_sequences
from tests.running import SAMPLES, run_nlpcli, run_shell

PROSE = SAMPLES / "prose.txt"
SENTENCES = ["The cat slept.", "Marta looked at the volcano!", "Was the sea kind?"]
DOCUMENT = " ".join(SENTENCES)


def score_records(model, records):
    tokens, sentence_counts = model.read_sequences(Batch.of(records))
    return score(model, tokens, True, sentence_counts)


@pytest.fixture(scope="module", params=[{}, {"lower": True}, {"tokenizer": "char"}], ids=str)
def model(request):
    with collect_warnings():
        return train(
            [sentence_sequences(Batch.of([{"text": PROSE.read_text()}]), TextOptions(**request.param))]
        )


@given(documents=st.lists(st.lists(st.sampled_from(SENTENCES), max_size=3), min_size=1, max_size=3))
def test_a_record_pools_its_sentences(model, documents):
    pooled = score_records(model, [{"text": " ".join(sentences)} for sentences in documents])
    for index, sentences in enumerate(documents):
        separate = score(
            model, model.read_tokens(Batch.of({"text": text} for text in sentences or [""])), True
        )
        for field in ("logprob", "scored", "oov"):
            assert pooled[field][index] == pytest.approx(sum(separate[field]))
        assert pooled["per_token"][index] == [token for tokens in separate["per_token"] for token in tokens]
        expected = math.exp(-sum(separate["logprob"]) / sum(separate["scored"]))
        assert pooled["perplexity"][index] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("training", "suffix"),
    [
        (f"nlpcli ngram-train --sentences {PROSE}", "nlp"),
        (f"nlpcli ngram-train --sentences {PROSE}", "arpa"),
        (f"nlpcli tokenize --sentences {PROSE} | nlpcli ngram-train", "jsonl"),
        (f"nlpcli ngram-train --sentences --counts-only {PROSE} | nlpcli merge -", "nlp"),
    ],
    ids=["flag", "arpa", "pipe", "merge"],
)
def test_the_model_stores_its_sentence_splitting(training, suffix, tmp_path):
    path = tmp_path / f"model.{suffix}"
    run_shell(f"{training} -o {path}")
    tokenized = run_nlpcli("tokenize", stdin=DOCUMENT).record
    records = [
        {"text": DOCUMENT},
        tokenized,
        {"tokens": tokenized["tokens"]},
        *({"text": s} for s in SENTENCES),
    ]
    logprobs = [record["logprob"] for record in run_nlpcli("ngram-score -m", path, stdin=records).records]
    assert logprobs[:3] == pytest.approx([sum(logprobs[3:])] * 3)


def test_a_model_of_records_does_not_split(tmp_path):
    run_nlpcli("ngram-train -o", tmp_path / "model.nlp", PROSE)
    assert run_nlpcli("ngram-score -m", tmp_path / "model.nlp", stdin=DOCUMENT).record["scored"] == 16


def test_a_model_reads_the_field_that_it_was_trained_on(tmp_path):
    path = tmp_path / "model.nlp"
    run_nlpcli("ngram-train --sentences --field title -o", path, stdin=[{"title": DOCUMENT}])
    records = [{"title": DOCUMENT, "text": "No."}, {"text": DOCUMENT}]
    assert [record["scored"] for record in run_nlpcli("ngram-score -m", path, stdin=records).records] == [
        18,
        18,
    ]
    generated = run_nlpcli("ngram-generate -m", path, stdin=[{"title": "The cat", "text": "No."}]).record
    assert (generated["text"], generated["original_text"]) == (SENTENCES[0], "No.")
    assert run_nlpcli("ngram-generate --prompt Was -m", path).record["text"] == SENTENCES[2]


def test_arpa_keeps_the_sentence_splitting_of_pretokenized_text(tmp_path):
    path = tmp_path / "model.arpa"
    run_nlpcli("ngram-train --sentences --tokenizer whitespace -o", path, stdin=DOCUMENT)
    assert run_nlpcli("ngram-score -m", path, stdin=DOCUMENT).record["scored"] == 15
