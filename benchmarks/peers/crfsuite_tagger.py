"""python-crfsuite as a tagger: `train DATA MODEL ITERATIONS`, or `tag DATA MODEL` to stdout.

DATA is JSONL with `tokens` and `tags`. A `pos` field, as in chunking data, adds features.
"""

import sys
from functools import cache

import orjson
import pycrfsuite


@cache
def extract_word_features(word):
    lower = word.lower()
    features = ["bias", "w=" + lower]
    features += [f"s{size}={lower[-size:]}" for size in (1, 2, 3, 4)]
    features += [f"p{size}={lower[:size]}" for size in (1, 2, 3)]
    if word.istitle():
        features.append("title")
    if word.isupper():
        features.append("upper")
    if "-" in word:
        features.append("hyphen")
    if any(map(str.isdigit, word)):
        features.append("digit")
    return features


def extract_column_features(values, index):
    """The runs of one to three values within two tokens, as in CRFsuite's chunking example."""
    return [
        f"c{start - index}:{size}={'|'.join(values[start : start + size])}"
        for size in (1, 2, 3)
        for start in range(max(index - 2, 0), min(index + 3, len(values)) - size + 1)
    ]


def extract_sentence_features(record):
    words = record["tokens"]
    padded = ["<pad>", "<pad>", *map(str.lower, words), "<pad>", "<pad>"]
    rows = [
        [
            *extract_word_features(word),
            "w-2=" + a,
            "w-1=" + b,
            "w1=" + c,
            "w2=" + d,
            "s-=" + b[-3:],
            "s+=" + c[-3:],
        ]
        for word, a, b, c, d in zip(words, padded, padded[1:], padded[3:], padded[4:], strict=False)
    ]
    if "pos" in record:
        for index, row in enumerate(rows):
            row += extract_column_features(record["pos"], index)
    return rows


def train_tagger(records, model, iterations):
    trainer = pycrfsuite.Trainer("lbfgs", verbose=False)
    for record in records:
        trainer.append(extract_sentence_features(record), record["tags"])
    trainer.set_params(
        {"c1": 0.1, "c2": 0.1, "max_iterations": int(iterations), "feature.possible_transitions": True}
    )
    trainer.train(model)


def tag_records(records, model):
    tagger = pycrfsuite.Tagger()
    tagger.open(model)
    for record in records:
        if "tags" in record:
            record["gold_tags"] = record["tags"]
        record["tags"] = tagger.tag(extract_sentence_features(record))
        sys.stdout.buffer.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))


if __name__ == "__main__":
    action, data, *arguments = sys.argv[1:]
    with open(data, "rb") as lines:
        {"train": train_tagger, "tag": tag_records}[action](map(orjson.loads, lines), *arguments)
