import json
import math
import re

import pytest

from nlpcli.errors import ModelError
from nlpcli.records import Batch
from nlpcli.store.files import load, save
from nlpcli.text.prep import TextOptions
from nlpcli.vectors.index import Index
from nlpcli.vectors.search import Searcher
from tests.running import MODELS, SAMPLES, get_corpus_path, run_nlpcli, run_shell
from tests.vectors.corpora import create_source, create_token_source, generate_zipfian_documents

DOCUMENTS = generate_zipfian_documents(1500)


def compute_reference_scores(query, method, k1=1.5, b=0.75):
    mean = sum(map(len, DOCUMENTS)) / len(DOCUMENTS)
    scores = {}
    for term in query:
        matches = {document_id: tokens for document_id, tokens in enumerate(DOCUMENTS, 1) if term in tokens}
        for document_id, tokens in matches.items():
            count = tokens.count(term)
            if method == "bm25":
                idf = math.log(1 + (len(DOCUMENTS) - len(matches) + 0.5) / (len(matches) + 0.5))
                weight = idf * count / (count + k1 * (1 - b + b * len(tokens) / mean))
            else:
                weight = count / len(tokens) * math.log(len(DOCUMENTS) / len(matches))
            scores[document_id] = scores.get(document_id, 0) + weight
    return scores


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return Index.build(create_token_source(DOCUMENTS, tmp_path_factory.mktemp("index"), 9000))


@pytest.mark.parametrize(
    "settings", [{"method": "bm25"}, {"method": "bm25", "k1": 0.9, "b": 1}, {"method": "tfidf"}]
)
def test_hits_equal_scoring_every_document(index, settings):
    queries = [*generate_zipfian_documents(25, seed=2, max_length=7), ["unknown"]]
    outputs = Searcher(index, **settings).add_hits(Batch.of({"tokens": query} for query in queries), top=8)
    for query, record in zip(queries, outputs.records(), strict=True):
        expected = compute_reference_scores(query, **settings)
        scores = [hit["score"] for hit in record["hits"]]
        assert scores == pytest.approx(sorted(expected.values(), reverse=True)[:8])
        assert scores == pytest.approx([expected[hit["id"]] for hit in record["hits"]])


def test_the_index_does_not_depend_on_the_batch_size(index, tmp_path):
    save(index, str(tmp_path / "a.nlp"))
    save(Index.build(create_token_source(DOCUMENTS, tmp_path, 10**6)), str(tmp_path / "b.nlp"))
    assert (tmp_path / "a.nlp").read_bytes() == (tmp_path / "b.nlp").read_bytes()


def create_searcher(texts, directory, options=None, **settings):
    source = create_source([{"text": text} for text in texts], directory)
    return Searcher(Index.build(source, options or TextOptions()), **settings)


def test_a_term_in_half_of_the_documents_has_a_positive_weight(tmp_path):
    [hit] = create_searcher(["x y", "7 z"], tmp_path).search("x")
    assert hit == {"id": 1, "score": pytest.approx(math.log(2) / 2.5)}


def test_stop_words_count_only_where_a_query_has_nothing_else(tmp_path):
    texts = ["To be or not to be", "What mining needs", "What owls eat"]

    def search_ids(query, **settings):
        hits = create_searcher(texts, tmp_path, TextOptions(stem="english"), **settings).search(query)
        return [hit["id"] for hit in hits]

    assert search_ids("What do owls eat?") == [3]
    assert search_ids("What do owls eat?", every_word=True) == [3, 2]
    assert search_ids("to be or not") == [1]
    # "mining" has the stem of the stop word "mine".
    assert sorted(search_ids("mining owls")) == [2, 3]


def test_a_piped_index_returns_verbatim_ids_and_kept_fields():
    documents = (
        '{"id":123456789012345678901234567890,"title":"Owls","text":"owls hunt"}\n{"text":"cats hunt"}\n'
    )
    first, second = run_shell(
        "nlpcli index --keep title | nlpcli search -q owls -q CATS", stdin=documents
    ).records
    assert [(hit["id"], hit["title"]) for hit in first["hits"]] == [(123456789012345678901234567890, "Owls")]
    assert (second["id"], second["text"], [hit["id"] for hit in second["hits"]]) == (2, "CATS", [2])


def test_the_files_of_a_directory_are_named_in_hits_runs_and_judgements(tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "a b.txt").write_text("Owls hunt.\nAt night.")
    (tmp_path / "notes" / "c.txt").write_text("Cats hunt.")
    (tmp_path / "qrels").write_text("1 0 notes/a%20b.txt 1\n")
    run_nlpcli("index notes -o index.nlp", cwd=tmp_path)
    hits = run_nlpcli("search -m index.nlp -q hunt", cwd=tmp_path)
    run = run_nlpcli("search -m index.nlp -q hunt --to trec --run-name mine", cwd=tmp_path)
    assert [hit["file"] for hit in hits.record["hits"]] == ["notes/c.txt", "notes/a b.txt"]
    score = hits.record["hits"][1]["score"]
    assert run.out.splitlines()[1] == f"1 Q0 notes/a%20b.txt 2 {score} mine"
    for result in (hits, run):
        assert (
            run_nlpcli("eval ranking --qrels qrels", stdin=result.stdout, cwd=tmp_path).record["mrr"] == 0.5
        )


def test_a_table_has_a_row_for_each_hit():
    table = run_nlpcli("search -q hunt -q zebra --to table -m", MODELS / "index.nlp").out.splitlines()
    assert table[0].split() == ["query", "rank", "score", "id"]
    assert len(table) == 2 + 3 + 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-q x --method tfidf --k1 1", "--k1 is for --method bm25"),
        ("-q x --run-name a", "--run-name is for --to trec"),
        ("-q x queries.txt", "with --query or in files, not both"),
        ("-q x --b nan", "--b.*nan is not a number"),
        ("-q x --ngrams 2", "the options ask for .*ngrams=2"),
        ("-q x --id-field name", "--id-field is for queries that are read"),
    ],
)
def test_incompatible_options_are_rejected(options, message):
    assert re.search(message, run_nlpcli(f"search {options} -m", MODELS / "index.nlp", code=2).err)


def test_a_field_to_keep_must_exist():
    assert "--keep titel" in run_nlpcli("index --keep titel", SAMPLES / "search/documents.jsonl", code=1).err


@pytest.mark.parametrize(
    "change", [{"documents": [0, 1, 99]}, {"documents": [2, 1, 0]}, {"counts": [1, -1, 1]}, {"counts": [1]}]
)
def test_a_corrupt_index_is_an_error(change, tmp_path):
    rows = [json.loads(line) for line in (MODELS / "index.jsonl").read_text().splitlines()]
    rows = [row | change if row.get("term") == "hunt" else row for row in rows]
    path = create_source(rows, tmp_path).paths[0]
    with pytest.raises(ModelError, match="corrupt"):
        Searcher(Index.from_stored(load(path))).search("hunt")


@pytest.mark.parametrize("name", ["index.nlp", "index.jsonl"])
def test_stored_indexes_still_open(name):
    hits = Searcher(Index.from_stored(load(str(MODELS / name), "index"))).search("the cat")
    # Without stop words, the documents have 4, 4 and 3 terms.
    expected = math.log(1 + 2.5 / 1.5) / (1 + 1.5 * (0.25 + 0.75 * 4 / (11 / 3)))
    assert hits == [{"id": 2, "score": pytest.approx(expected)}]


def test_cranfield_reaches_its_expected_ndcg():
    script = (
        "nlpcli index --stem english docs.jsonl.gz | nlpcli search queries.jsonl.gz"
        " | nlpcli eval ranking --qrels qrels.txt.gz"
    )
    assert run_shell(script, cwd=get_corpus_path("retrieval/cranfield")).record["ndcg_10"] >= 0.382


def test_nfcorpus_reaches_its_expected_ndcg(tmp_path):
    script = (
        "nlpcli index --stem english --field title --field text corpus.jsonl.gz"
        f" > {tmp_path}/nf.nlp;"
        f"nlpcli search -m {tmp_path}/nf.nlp --top 1000 queries.jsonl.gz"
        " | nlpcli eval ranking --qrels qrels/test.tsv.gz"
    )
    record = run_shell(script, cwd=get_corpus_path("retrieval/nfcorpus")).record
    assert record["n"] == 323
    assert record["ndcg_10"] >= 0.33


@pytest.mark.parametrize("stem", [None, "english"])
@pytest.mark.parametrize(
    ("document", "query"),
    [
        ("The \ufb01nal report", "final"),
        ("hydro\xadelectric dams", "hydroelectric"),
        ("by e\u2010mail", "e-mail"),
        ("Stra\xdfe", "STRASSE"),
        ("\u0130zmir", "izmir"),
    ],
)
def test_variant_spellings_match(document, query, stem, tmp_path):
    for indexed, searched in ((document, query), (query, document)):
        save(
            create_searcher(["owls", indexed], tmp_path, TextOptions(stem=stem)).index,
            str(tmp_path / "index.nlp"),
        )
        hits = Searcher(Index.from_stored(load(str(tmp_path / "index.nlp")))).search(searched)
        assert [hit["id"] for hit in hits] == [2]


def test_a_stemmer_ranks_identically_under_each_of_its_names():
    script = "nlpcli index --stem {} | nlpcli search -q 'what do owls eat'"
    short, full = (
        run_shell(script.format(name), stdin="What mining needs\nOwls eat\n") for name in ("en", "english")
    )
    assert short.stdout == full.stdout
    assert [hit["id"] for hit in short.record["hits"]] == [2]


def test_an_index_of_two_fields_is_searched_by_queries_with_one(tmp_path):
    documents = [
        {"id": "both", "title": "Owls", "text": "They hunt."},
        {"id": "empty", "title": "", "text": "Cats hunt owls."},
        {"id": "null", "title": None, "text": "Voles hide."},
        {"id": "missing", "text": "Mice hide."},
        {"id": "title", "title": "Hares"},
    ]
    run_nlpcli("index --field title --field text -o index.nlp", stdin=documents, cwd=tmp_path)
    queries = [{"text": word} for word in ("owls", "hide", "hares")]
    records = run_nlpcli("search -m index.nlp", stdin=queries, cwd=tmp_path).records
    expected = [["both", "empty"], ["null", "missing"], ["title"]]
    assert [[hit["id"] for hit in record["hits"]] for record in records] == expected
    assert "--field titel" in run_nlpcli("index --field titel --field text", stdin=documents[:2], code=1).err
