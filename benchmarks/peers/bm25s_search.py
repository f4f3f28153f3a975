"""bm25s with its English stop words and PyStemmer.

`index DOCUMENTS DIRECTORY`, `search DIRECTORY QUERIES TOP`, or `both DOCUMENTS QUERIES TOP` in one process.
"""

import gzip
import sys
from pathlib import Path

import bm25s
import orjson
import Stemmer


def read_records(path):
    with (gzip.open if path.endswith(".gz") else open)(path, "rb") as lines:
        return [orjson.loads(line) for line in lines]


def tokenize_records(records):
    texts = [record["text"] for record in records]
    return bm25s.tokenize(texts, stopwords="en", stemmer=Stemmer.Stemmer("english"), show_progress=False)


def build_index(path):
    documents = read_records(path)
    retriever = bm25s.BM25()
    retriever.index(tokenize_records(documents), show_progress=False)
    return retriever, [document.get("id", position) for position, document in enumerate(documents, 1)]


def write_hits(retriever, ids, path, top):
    queries = read_records(path)
    hit_rows, scores = retriever.retrieve(tokenize_records(queries), k=int(top), show_progress=False)
    for query, rows, values in zip(queries, hit_rows.tolist(), scores.tolist(), strict=True):
        query["hits"] = [{"id": ids[row], "score": value} for row, value in zip(rows, values, strict=True)]
        sys.stdout.buffer.write(orjson.dumps(query, option=orjson.OPT_APPEND_NEWLINE))


def save_index(documents, directory):
    retriever, ids = build_index(documents)
    retriever.save(directory)
    Path(directory, "ids.json").write_bytes(orjson.dumps(ids))


def search_index(directory, queries, top):
    write_hits(
        bm25s.BM25.load(directory), orjson.loads(Path(directory, "ids.json").read_bytes()), queries, top
    )


def index_and_search(documents, queries, top):
    write_hits(*build_index(documents), queries, top)


if __name__ == "__main__":
    {"index": save_index, "search": search_index, "both": index_and_search}[sys.argv[1]](*sys.argv[2:])
