"""Supervised LDA by tomotopy, and the corpus that both sides train on.

tomotopy_slda.py corpus REVIEWS > tokens.jsonl
tomotopy_slda.py train TOKENS SEED > topics.jsonl
"""

import gzip
import re
import sys
from collections import Counter

import orjson
from topic_models import write_field


def write_corpus(path):
    """Each review's rating and its words of 3 letters or more, in 5 to 800 reviews, less stop words."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    with gzip.open(path) as file:
        reviews = [
            (re.findall(r"\b[a-z]{3,}\b", row["text"]), row["label"]) for row in map(orjson.loads, file)
        ]
    frequencies = Counter(word for words, _ in reviews for word in set(words))
    vocabulary = {word for word, count in frequencies.items() if 5 <= count <= 800} - ENGLISH_STOP_WORDS
    for words, rating in reviews:
        if tokens := [word for word in words if word in vocabulary]:
            print(orjson.dumps({"tokens": tokens, "label": rating}).decode())


def train_slda(path, seed):
    import tomotopy

    model = tomotopy.SLDAModel(k=20, vars="l", seed=int(seed))
    with open(path, "rb") as file:
        for record in map(orjson.loads, file):
            model.add_doc(record["tokens"], [record["label"]])
    model.train(200, workers=1)
    write_field("words", ([word for word, _ in model.get_topic_words(topic, 10)] for topic in range(model.k)))


if __name__ == "__main__":
    {"corpus": write_corpus, "train": train_slda}[sys.argv[1]](*sys.argv[2:])
