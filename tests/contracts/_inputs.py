"""Inputs that the contract test gives to many commands."""

from random import Random

from tests.examples import write_example_files

# For each field of the schema, some of these have its type and the others do not.
# fmt: off
USER_VALUES = [
    None, True, 7, -3, 0.875, "", "10 min", "dev", "length", "no words", "0-1 1-0", "(X (Y owls))",
    ["billing", "urgent"], [41, 43], [0.125, 0.875], [[0, 3]], [[0.25, 0.75]], {"owner": "Ann"}, {"owls": 9},
    [{"start": 0, "end": 3, "label": "PER"}], [{"id": "x", "score": 0.375}],
    [{"tree": "(X a)", "logprob": -1, "term": "a", "contribution": 1}],
    [{"token": "a", "surprisal": 1, "probability": 0.5}],
]
# fmt: on

# Command lines whose input is not JSONL records. `write_input_files` creates the files.
INPUT_FORMS = [
    "eval ranking run.trec --qrels run.qrels",
    "tokenize --sentences --unit paragraph book.txt",
    "stats book.txt mail",
    "nb-train mail",
    "nb-train messages.tsv",
    "tag train.conllu --to conllu",
    "tag-train --algorithm hmm chunks.conll",
    "split train.conllu --no-group",
    "convert trees.mrg --to indented",
    "convert trees.mrg --to svg",
    "convert train.jsonl --to svmlight",
    "convert train.jsonl --to csv",
    "align-train pairs.en pairs.fr",
]


def write_input_files(directory):
    write_example_files(directory)
    generator = Random(0)
    pairs = [(query, document) for query in range(8) for document in range(20)]
    run = (f"q{query} Q0 d{document} {document} {generator.random()} run\n" for query, document in pairs)
    qrels = (f"q{query} 0 d{document} {generator.randrange(3)}\n" for query, document in pairs)
    (directory / "run.trec").write_text("".join(run))
    (directory / "run.qrels").write_text("".join(qrels))
