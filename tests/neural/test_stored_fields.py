"""Neural models read the fields, and apply the sentence splitting, of their training."""

import pytest

from tests.attention import tiny
from tests.neural.helpers import create_text_records, run_command

pytestmark = pytest.mark.reference

RECORDS = [
    {"meta": {"title": "the cat"}, "text": "a dog sat", "label": "cat"},
    {"meta": {"title": "a dog sat"}, "text": "the cat", "label": "dog"},
]


@pytest.mark.parametrize(
    ("trainer", "command", "output_field"),
    [
        ("neural-train --task classify --dim 8 --field meta.title", "classify", "probabilities"),
        ("finetune --base {base} --field meta.title", "classify", "probabilities"),
        ("neural-train --task lm --dim 8 --field meta.title", "ngram-score", "logprob"),
        (
            "neural-train --task translate --arch attention --dim 8 "
            "--source-field meta.title --target-field label",
            "attend",
            "source_pieces",
        ),
    ],
)
def test_a_model_reads_the_field_of_its_training(tmp_path, trainer, command, output_field):
    model = tmp_path / "m"
    run_command(
        trainer.format(base=tiny.write_checkpoint(tmp_path)), "--epochs", 1, "-o", model, records=RECORDS
    )
    from_title, from_text, from_other_text = (
        run_command(f"{command} -m", model, records=[record]).record[output_field]
        for record in [RECORDS[0], *create_text_records("the cat", "a dog sat")]
    )
    assert from_title == from_text != from_other_text


def test_a_language_model_of_sentences_pools_their_scores(tmp_path):
    model, sentences = tmp_path / "m", ["The cat sat.", "A dog ran far."]
    run_command(
        "neural-train --task lm --dim 8 --epochs 1 --sentences -o",
        model,
        records=create_text_records(" ".join(sentences)),
    )
    document, *parts = run_command(
        "ngram-score --per-token -m", model, records=create_text_records(" ".join(sentences), *sentences)
    ).records
    assert document["logprob"] == pytest.approx(sum(part["logprob"] for part in parts))
    assert document["scored"] == 11
    assert (
        " ".join(item["token"] for item in document["per_token"]) == "The cat sat . </s> A dog ran far . </s>"
    )
