import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.numeric.budget import MemoryBudget
from nlpcli.records import Batch
from nlpcli.vectors import identity
from tests.running import run_nlpcli, run_shell

DOCUMENTS = [
    {"_id": "D1", "meta": {"key": "k1", "year": 1990}, "text": "owls hunt"},
    {"_id": "D2", "meta": {"key": "k2"}, "text": "cats sleep"},
]
QUERIES = [{"_id": "Q1", "meta": {"key": "c"}, "text": "cats"}]


@pytest.mark.parametrize(
    ("options", "query", "document"), [("", "Q1", "D2"), ("--id-field meta.key", "c", "k2")]
)
def test_the_id_field_names_documents_and_queries(options, query, document, tmp_path):
    (tmp_path / "qrels.txt").write_text(f"{query} 0 {document} 1\n")
    run_nlpcli(f"index {options} -o index.nlp", stdin=DOCUMENTS, cwd=tmp_path)
    run = run_nlpcli(f"search -m index.nlp {options} --to trec", stdin=QUERIES, cwd=tmp_path)
    assert run.out.split()[:4] == [query, "Q0", document, "1"]
    script = f"nlpcli search -m index.nlp | nlpcli eval ranking --qrels qrels.txt --per-query {options}"
    record = run_shell(script, stdin=QUERIES, cwd=tmp_path).record
    assert (record["id"], record["mrr"]) == (query, 1)


def test_a_missing_id_field_is_an_error():
    assert '<stdin>:1: no "key" field' in run_nlpcli("index --id-field key", stdin=DOCUMENTS, code=1).err


def test_a_nested_field_can_be_kept():
    hits = run_shell("nlpcli index --keep meta.year | nlpcli search -q 'owls cats'", stdin=DOCUMENTS).record[
        "hits"
    ]
    assert [(hit["id"], hit.get("meta.year")) for hit in hits] == [("D1", 1990), ("D2", None)]


def test_identities_are_read_from_records_of_every_shape():
    records = [
        {"id": 7.0, "_id": "other", "file": "./a.txt", "sentence": 2},
        {"_id": {"$oid": "5f"}, "file": {"size": 3}, "sentence": "A fine film."},
        {"id": None},
    ]
    identities = identity.read_identities(Batch.of(records))
    assert identities.records == [{"id": 7, "file": "./a.txt", "sentence": 2}, {"id": {"$oid": "5f"}}, {}]
    assert identities.keys == ["7, file a.txt, sentence 2", '{"$oid":"5f"}', None]


@pytest.mark.parametrize(
    "pair",
    [({"id": 3}, {"id": 3}), ({"_id": "3"}, {"id": 3.0}), ({"id": 3}, {})],
    ids=["equal", "different types", "a position"],
)
def test_two_documents_with_one_id_are_rejected(pair):
    documents = [fields | {"text": "owls"} for fields in (pair[0], {"id": "other"}, pair[1])]
    error = run_nlpcli("index", stdin=documents, code=1).err
    assert "documents 1 and 3 of the input both have the id 3" in error
    assert "--id-field" in error


def test_sentences_are_different_documents():
    script = "nlpcli tokenize --sentences | nlpcli index | nlpcli search -q hunt --to trec"
    run = run_shell(script, stdin=[{"_id": "a", "text": "Owls hunt. Cats hunt."}]).out
    assert [line.split()[2] for line in run.splitlines()] == ["a:0", "a:1"]


@pytest.mark.parametrize(("ids", "message"), [(["q", "q"], "two queries have the id q"), (["#q"], "comment")])
def test_query_ids_invalid_in_a_run_are_rejected(ids, message, tmp_path):
    run_nlpcli("index -o index.nlp", stdin=DOCUMENTS, cwd=tmp_path)
    queries = [{"id": name, "text": "owls"} for name in ids]
    assert message in run_nlpcli("search -m index.nlp --to trec", stdin=queries, cwd=tmp_path, code=1).err


@given(st.lists(st.lists(st.none() | st.integers(1, 30).map(str), min_size=1, max_size=6), max_size=6))
def test_every_duplicate_is_found_across_runs(batches):
    hashes = identity.KeyHashes()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(identity, "_RUN_LENGTH", 4)
        for batch in batches:
            hashes.add_keys(batch)
    keys = [
        key or str(position) for position, key in enumerate((key for batch in batches for key in batch), 1)
    ]
    pairs = list(hashes.find_collisions(MemoryBudget()))
    assert len(pairs) == len(keys) - len(set(keys))
    assert all(earlier < later and keys[earlier] == keys[later] for earlier, later in pairs)
