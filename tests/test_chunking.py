"""`chunk`, and the search and evaluation of chunks."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nlpcli import chunk_texts, evaluate_records, tokenize_texts, train_tokenizer
from tests.running import SAMPLES, run_nlpcli

OWLS = "Owls hunt at night. They fly quietly. Mice hide."
PARTS = ["Owls", "don't", "etc.", "a", ".", "!", " ", " ", "\n\n", "猫が", "。", "👍🏽", "e\u0301"]


def get_texts(text, **options):
    return [record["text"] for record in chunk_texts([text], **options)]


@pytest.fixture(scope="module")
def subword_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("chunking") / "tokenizer.json"
    train_tokenizer(SAMPLES / "prose.txt", vocab_size=400).save(path)
    return str(path)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [OWLS]),
        ({"size": 8}, ["Owls hunt at night.", "They fly quietly. Mice hide."]),
        (
            {"size": 9, "overlap": 4},
            ["Owls hunt at night. They fly quietly.", "They fly quietly. Mice hide."],
        ),
        ({"size": 4}, ["Owls hunt at", "night.", "They fly quietly.", "Mice hide."]),
        (
            {"size": 5, "overlap": 1, "by": "token", "tokenizer": "whitespace"},
            ["Owls hunt at night. They", "They fly quietly. Mice hide."],
        ),
    ],
)
def test_chunks_end_where_expected(options, expected):
    assert get_texts(OWLS, **options) == expected


def test_paragraphs_are_whole_unless_a_size_is_given():
    text = " One. Two\r\nlines.\r\n \r\n\r\nThree.\n"
    assert get_texts(text, by="paragraph") == ["One. Two\r\nlines.", "Three."]
    assert get_texts(text, by="paragraph", size=4) == ["One.", "Two\r\nlines.", "Three."]


@given(
    st.lists(st.sampled_from(PARTS), max_size=40).map("".join),
    st.integers(8, 14),
    st.integers(0, 7),
    st.sampled_from(["sentence", "paragraph", "token"]),
    st.sampled_from(["penn", "unicode", "whitespace", "char", None]),
)
@settings(max_examples=150, derandomize=True, deadline=None)
def test_chunks_are_slices_within_the_size_that_cover_the_text(subword_path, text, size, overlap, by, name):
    tokenizer = name or subword_path
    chunks = list(chunk_texts([text], size=size, overlap=overlap, by=by, tokenizer=tokenizer))
    ranges = [range(chunk["offset"], chunk["offset"] + len(chunk["text"])) for chunk in chunks]
    assert [chunk["chunk"] for chunk in chunks] == list(range(len(chunks)))
    assert [chunk["text"] for chunk in chunks] == [text[span.start : span.stop] for span in ranges]
    assert all(text[index].isspace() for index in set(range(len(text))).difference(*ranges))
    assert all(a.stop < b.stop and (overlap or a.stop <= b.start) for a, b in pairwise(ranges))
    assert all(len(record["tokens"]) <= size for record in tokenize_texts(chunks, tokenizer=tokenizer))


def test_token_and_span_fields_are_sliced_into_overlapping_chunks():
    [record] = tokenize_texts([OWLS], spans=True)
    record |= {"tags": list(range(12)), "unknown": [0, 6], "title": "Owls"}
    first, second = chunk_texts([record], size=9, overlap=4)
    assert (first["tags"], second["tags"]) == (list(range(9)), list(range(5, 12)))
    assert (first["unknown"], second["unknown"]) == ([0, 6], [1])
    assert [second["text"][start:end] for start, end in second["spans"]] == second["tokens"]
    assert second["title"] == "Owls"


def test_a_document_without_an_id_gets_its_line_number_and_keeps_its_offset():
    records = [{"text": "One. Two.", "offset": "UTC"}, {"_id": "b", "text": " "}]
    assert run_nlpcli("chunk --size 2", stdin=records).records == [
        {"id": 1, "text": "One.", "original_offset": "UTC", "chunk": 0, "offset": 0},
        {"id": 1, "text": "Two.", "original_offset": "UTC", "chunk": 1, "offset": 5},
        {"_id": "b", "text": "", "chunk": 0, "offset": 0},
    ]


@pytest.mark.parametrize("options", ["--size 5 --overlap 5", "--by paragraph --overlap 1", "--field offset"])
def test_contradictory_options_are_rejected(options):
    assert options.split()[-2] in run_nlpcli(f"chunk {options}", stdin=OWLS, code=2).err


def test_a_document_has_the_score_of_its_best_chunk():
    hits = [("a", 0, 4), ("a", 1, 3), ("b", 2, 2), ("a", 2, 1)]
    queries = [{"id": "q", "hits": [dict(zip(("id", "chunk", "score"), hit, strict=True)) for hit in hits]}]
    by_document = evaluate_records(queries, "ranking", qrels={"q": ["b"]})
    assert (by_document["mrr"], by_document["retrieved"]) == (0.5, 2)
    assert evaluate_records(queries, "ranking", qrels={"q": ["a:2"]})["mrr"] == 0.25


def test_chunks_are_indexed_and_a_run_lists_their_documents(tmp_path):
    documents = [
        {"id": "a", "text": "Owls fly. Owls hunt."},
        {"id": "b", "text": "Mice hide. Owls eat mice."},
    ]
    run_nlpcli("index -o index.nlp", stdin=run_nlpcli("chunk --size 4", stdin=documents).stdout, cwd=tmp_path)
    (tmp_path / "qrels.txt").write_text("1 0 b 1\n")
    outputs = [
        run_nlpcli("search -m index.nlp --to", to, stdin="owls", cwd=tmp_path) for to in ("jsonl", "trec")
    ]
    assert [(hit["id"], hit["chunk"]) for hit in outputs[0].record["hits"]] == [("a", 0), ("a", 1), ("b", 1)]
    assert [line.split()[2:4] for line in outputs[1].stdout.decode().splitlines()] == [["a", "1"], ["b", "2"]]
    for output in outputs:
        assert (
            run_nlpcli("eval ranking --qrels qrels.txt", stdin=output.stdout, cwd=tmp_path).record["mrr"]
            == 0.5
        )
