"""Shards, counted separately and merged, give the bytes that training on the full corpus gives."""

import json

import pytest

from tests.running import MODELS, SAMPLES, encode_jsonl, run_nlpcli, run_shell

REVIEWS = [json.loads(line) for line in (SAMPLES / "reviews-train.jsonl").read_text().splitlines()]
# By label, so that the first shard has a single class.
RECORDS = [{**record, "id": index} for index, record in enumerate(sorted(REVIEWS, key=lambda r: r["label"]))]
SHARDS = [RECORDS[:25], RECORDS[25:90], RECORDS[90:]]


def train_shards(trainer, directory, splits=SHARDS, extensions=("nlp", "jsonl", "nlp.gz")):
    paths = [directory / f"{index}.{extension}" for index, extension in enumerate(extensions[: len(splits)])]
    for path, records in zip(paths, splits, strict=True):
        run_nlpcli(trainer, "-o", path, stdin=records)
    return paths


@pytest.mark.parametrize(
    "trainer",
    [
        "nb-train --variant bernoulli --ngrams 2 --priors pos=3,neg=1",
        "tfidf-train --scheme sklearn --min-df 2 --max-df 30% --max-terms 90",
        "ngram-train --order 4 --min-count 2 --prune 0,0,1",
        "ngram-train --order 2 --smoothing pitman-yor --iterations 3 --seed 5",
        "index --stem english --keep label",
    ],
)
def test_merged_counts_are_the_whole_model(trainer, tmp_path):
    expected, merged, half = (tmp_path / f"{name}.nlp" for name in ("expected", "merged", "half"))
    summary = run_nlpcli(trainer, "-o", expected, stdin=RECORDS).record
    paths = train_shards(f"{trainer} --counts-only", tmp_path)
    run_nlpcli("merge --counts-only", *paths[:2], "-o", half)
    assert run_nlpcli("merge", half, paths[2], "-o", merged).record == summary | {"model": str(merged)}
    assert merged.read_bytes() == expected.read_bytes()


@pytest.mark.parametrize("trainer", ["nb-train --priors uniform", "tfidf-train --sublinear", "index"])
def test_finished_models_that_keep_their_counts_merge(trainer, tmp_path):
    splits = [RECORDS[::2], RECORDS[1::2][:40]]
    expected = run_nlpcli(trainer, stdin=splits[0] + splits[1])
    assert run_nlpcli("merge", *train_shards(trainer, tmp_path, splits)).stdout == expected.stdout


def test_models_concatenated_in_a_pipe_merge_into_an_arpa_file(tmp_path):
    records = [{"tokens": ["<s>", "New York", "<unk>", "a"]}, {"tokens": []}, {"tokens": ["a", "<s>", "é"]}]
    piped = b"".join(
        run_nlpcli("ngram-train --counts-only", stdin=split).stdout for split in (records[:2], records[2:])
    )
    run_nlpcli("merge -o", tmp_path / "merged.arpa", stdin=piped)
    run_nlpcli("ngram-train -o", tmp_path / "whole.arpa", stdin=records)
    assert (tmp_path / "merged.arpa").read_text() == (tmp_path / "whole.arpa").read_text()


def test_counts_are_raw_and_readable():
    rows = run_nlpcli("ngram-train --order 2 --min-count 9 --counts-only", stdin="a b a b\nb\n").records[1:]
    assert {row["ngram"]: row["count"] for row in rows} == {
        "<unk>": 0,
        "<s>": 0,
        "</s>": 2,
        "a": 2,
        "b": 3,
        "<s> a": 1,
        "<s> b": 1,
        "a b": 2,
        "b </s>": 2,
        "b a": 1,
    }


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("nb-train", "nb-train --alpha 1", "has --alpha 1.0, but"),
        ("nb-train", "nb-train --priors uniform", "has --priors uniform, but"),
        ("nb-train", "nb-train --stem english", "has the preprocessing"),
        ("nb-train", "index", "is a search index, but"),
        ("index --keep label", "index", "has no --keep, but"),
        ("ngram-train --counts-only", "ngram-train --counts-only --order 2", "has --order 2, but"),
        ("tfidf-train --counts-only", "tfidf-train --counts-only --min-df 2", "has --min-df 2, but"),
        (
            "tfidf-train --counts-only --max-df 1.0",
            "tfidf-train --counts-only --max-df 1",
            "has --max-df 1, but",
        ),
        ("tfidf-train", "tfidf-train --min-df 2", "train each shard with --counts-only"),
        ("ngram-train --counts-only", "ngram-train", "train each shard with --counts-only"),
        ("nb-train", "linear-train", "a linear classifier cannot be merged"),
    ],
)
def test_shards_with_different_settings_are_rejected(first, second, message, tmp_path):
    run_nlpcli(first, "-o", tmp_path / "a.nlp", stdin=RECORDS[::2])
    run_nlpcli(second, "-o", tmp_path / "b.nlp", stdin=RECORDS[1::2])
    assert message in run_nlpcli("merge a.nlp b.nlp -o c.nlp", cwd=tmp_path, code=1).err
    assert not (tmp_path / "c.nlp").exists()


def test_a_document_in_two_indexes_is_rejected(tmp_path):
    train_shards(
        "index", tmp_path, [RECORDS[:9], RECORDS[9:20], [RECORDS[30], {"id": "12", "text": "again"}]]
    )
    error = run_nlpcli("merge 0.nlp 1.jsonl 2.nlp.gz", cwd=tmp_path, code=1).err
    assert "2.nlp.gz: the document with id 12 is also in 1.jsonl" in error


def test_lines_of_different_files_and_records_without_ids_are_different_documents(tmp_path):
    (tmp_path / "a.txt").write_text("red fox\n")
    (tmp_path / "b.txt").write_text("red hen\n")
    (tmp_path / "c.jsonl").write_bytes(encode_jsonl([{"text": "red cow"}]))
    script = (
        "for f in a.txt b.txt c.jsonl c.jsonl; do nlpcli index $f; done | nlpcli merge | nlpcli search -q red"
    )
    hits = run_shell(script, cwd=tmp_path).record["hits"]
    assert [(hit["id"], hit.get("file")) for hit in hits] == [
        (1, "a.txt"),
        (1, "b.txt"),
        (3, None),
        (4, None),
    ]


def test_binary_models_that_are_concatenated_are_rejected_not_dropped(tmp_path):
    paths = train_shards("nb-train --counts-only", tmp_path, SHARDS[:2], ("a.nlp", "b.nlp"))
    assert (
        "name each file instead"
        in run_nlpcli("merge", stdin=b"".join(path.read_bytes() for path in paths), code=1).err
    )


def test_the_same_file_under_another_path_is_a_duplicate(tmp_path):
    (tmp_path / "a.txt").write_text("red fox\n")
    result = run_shell("{ nlpcli index a.txt; nlpcli index ./a.txt; } | nlpcli merge", cwd=tmp_path, code=1)
    assert "id 1, file a.txt is also in" in result.err


@pytest.mark.parametrize(
    ("first", "second"), [("nb-train", "nb-train --priors counted"), ("index --keep title",) * 2]
)
def test_shards_may_differ_where_the_result_is_the_same(first, second):
    splits = [[record | {"title": "A"} for record in RECORDS[::2]], RECORDS[1::2]]
    piped = (
        run_nlpcli(first, "--counts-only", stdin=splits[0]).stdout
        + run_nlpcli(second, "--counts-only", stdin=splits[1]).stdout
    )
    assert (
        run_nlpcli("merge", stdin=piped).records[1:]
        == run_nlpcli(first, stdin=splits[0] + splits[1]).records[1:]
    )


def test_only_a_language_model_becomes_an_arpa_file(tmp_path):
    assert (
        "only a finished n-gram model"
        in run_nlpcli("merge -o", tmp_path / "a.arpa", MODELS / "nb-counts.nlp", code=2).err
    )


def test_a_shard_that_failed_stops_the_merge():
    piped = (
        run_nlpcli("nb-train --counts-only", stdin=RECORDS).stdout
        + run_nlpcli("nb-train", stdin="x", code=1).stdout
    )
    assert "an earlier command failed" in run_nlpcli("merge", stdin=piped, code=1).err


@pytest.mark.parametrize(
    ("kind", "command"), [("nb", "nb-classify"), ("tfidf", "tfidf"), ("ngram", "ngram-score")]
)
def test_stored_counts_need_merging_and_still_merge(kind, command, tmp_path):
    counts = MODELS / f"{kind}-counts.nlp"
    assert "finish it with nlpcli merge" in run_nlpcli(command, "-m", counts, stdin="good", code=1).err
    run_nlpcli("merge", counts, "-o", tmp_path / "stored.nlp")
    run_nlpcli(f"{kind}-train", SAMPLES / "reviews-test.jsonl", "-o", tmp_path / "fresh.nlp")
    stored, fresh = (
        run_nlpcli(command, "-m", tmp_path / f"{name}.nlp", stdin="a good hotel")
        for name in ("stored", "fresh")
    )
    assert stored.record == fresh.record


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"a": 1, "</s>": 1, "a b": 1}, '"b" is part of an n-gram, but has no row'),
        ({"a": 1, "</s>": 1, "a a a": 1}, "longer than 2 words"),
        ({"a": 2**31 - 2, "</s>": 1}, "limit of 2,147,483,646 occurrences"),
        ({"a": -1, "</s>": 1}, "corrupt"),
    ],
)
def test_edited_counts_are_checked(rows, message):
    header = {"nlpcli_model": "ngram-counts", "settings": {"order": 2}}
    model = [header, *({"table": "ngrams", "ngram": ngram, "count": count} for ngram, count in rows.items())]
    assert message in run_nlpcli("merge", stdin=model * 2, code=1).err
