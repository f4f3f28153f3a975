"""scikit-learn's vectorizers: `counts IN OUT.npz`, or `tfidf IN` to JSONL on stdout."""

import sys

import orjson
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer


def read_records(path):
    with open(path, "rb") as lines:
        yield from map(orjson.loads, lines)


def save_counts(path, output_path):
    from scipy.sparse import save_npz

    matrix = CountVectorizer().fit_transform(record["text"] for record in read_records(path))
    save_npz(output_path, matrix, compressed=False)


def write_tfidf(path):
    vectorizer = TfidfVectorizer()
    matrix = vectorizer.fit_transform(record["text"] for record in read_records(path))
    terms = vectorizer.get_feature_names_out()
    offsets = matrix.indptr.tolist()
    for record, start, end in zip(read_records(path), offsets, offsets[1:], strict=False):
        names, weights = terms[matrix.indices[start:end]].tolist(), matrix.data[start:end].tolist()
        record["tfidf"] = dict(zip(names, weights, strict=True))
        sys.stdout.buffer.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))


if __name__ == "__main__":
    {"counts": save_counts, "tfidf": write_tfidf}[sys.argv[1]](*sys.argv[2:])
