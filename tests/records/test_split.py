"""`split` keeps groups together, and leaves no stale part."""

import json
from collections import Counter, defaultdict

import pytest

from tests.running import encode_jsonl, run_nlpcli

DOCUMENTS = [
    {"text": "Owls hunt. " * (1 + index % 4), "label": "a" if index < 70 else "b", "document": index}
    for index in range(100)
]


def collect_parts(records, field):
    parts = defaultdict(set)
    for record in records:
        parts[record[field]].add(record["part"])
    return parts


@pytest.mark.parametrize("id_field", [None, "id", "_id"])
def test_the_sentences_of_a_document_stay_together_and_stratified(id_field):
    documents = [record | ({id_field: record["document"]} if id_field else {}) for record in DOCUMENTS]
    sentences = run_nlpcli("tokenize --sentences", stdin=documents).records
    if id_field:
        sentences.sort(key=lambda record: record["sentence"])
    records = run_nlpcli("split", stdin=sentences).records
    assert len(records) == 250
    assert all(len(parts) == 1 for parts in collect_parts(records, "document").values())
    counts = Counter((record["label"], record["part"]) for record in records if record["sentence"] == 0)
    assert counts == {("a", "train"): 56, ("a", "test"): 14, ("b", "train"): 24, ("b", "test"): 6}


def test_a_group_field_keeps_its_records_together():
    records = [record | {"author": f"author {record['document'] % 10}"} for record in DOCUMENTS]
    parts = collect_parts(run_nlpcli("split --group-field author", stdin=records).records, "author")
    assert sorted(map(tuple, parts.values())) == [("test",)] * 2 + [("train",)] * 8
    assert "--group-field" in run_nlpcli("split --group-field author", stdin=DOCUMENTS, code=1).err


def test_the_documents_of_conllu_stay_together():
    conllu = "".join(
        "# newdoc\n" * (index % 3 == 0) + f"1\tword{index // 3}\t_\tX\tX\t_\t_\t_\t_\t_\n\n"
        for index in range(30)
    )
    output = run_nlpcli("split --from conllu --to csv", stdin=conllu).stdout
    records = run_nlpcli("convert --from csv", stdin=output).records
    parts = collect_parts([record | {"word": record["tokens"][0]} for record in records], "word")
    assert sorted(map(tuple, parts.values())) == [("test",)] * 2 + [("train",)] * 8
    assert "conllu" not in records[0]


def test_one_document_is_split_only_on_request():
    sentences = run_nlpcli("tokenize --sentences", stdin="Owls hunt. " * 10).stdout
    assert "--no-group" in run_nlpcli("split", stdin=sentences, code=1).err
    records = run_nlpcli("split --no-group", stdin=sentences).records
    assert Counter(record["part"] for record in records) == {"train": 8, "test": 2}


@pytest.mark.parametrize(("option", "field"), [("", "part"), ("--folds 2", "fold")])
def test_a_users_value_moves_to_an_original_field(option, field):
    records = run_nlpcli(
        f"split {option}", stdin=[record | {field: "Chapter 1"} for record in DOCUMENTS]
    ).records
    assert {record[f"original_{field}"] for record in records} == {"Chapter 1"}


@pytest.mark.parametrize(
    ("first", "second", "stale"),
    [
        ("--dev 0.1", "--seed 3", "dev.jsonl"),
        ("--folds 3", "--folds 2", "fold-3.jsonl"),
        ("--to csv", "", "test.csv"),
    ],
)
def test_a_stale_part_is_an_error(first, second, stale, tmp_path):
    run_nlpcli(f"split {first} --output-dir", tmp_path, stdin=DOCUMENTS)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert stale in run_nlpcli(f"split {second} --output-dir", tmp_path, stdin=DOCUMENTS, code=2).err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_same_parts_can_be_made_again_in_the_input_directory(tmp_path):
    (tmp_path / "dev.jsonl").write_bytes(encode_jsonl(DOCUMENTS))
    for seed in (1, 2):
        run_nlpcli(f"split dev.jsonl --seed {seed} --output-dir .", cwd=tmp_path)
    lines = [
        line for name in ("train", "test") for line in (tmp_path / f"{name}.jsonl").read_text().splitlines()
    ]
    assert sorted(json.loads(line)["document"] for line in lines) == list(range(100))
