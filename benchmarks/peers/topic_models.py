"""Topic models by tomotopy and gensim, the corpus that every side trains on, and one scorer for them all.

topic_models.py corpus NEWSGROUPS > tokens.jsonl
topic_models.py tomotopy TOKENS WORKERS SEED > topics.jsonl
topic_models.py gensim TOKENS PASSES SEED > topics.jsonl
topic_models.py paragraphs STATE_UNION > paragraphs.jsonl
topic_models.py ctm|dtm PARAGRAPHS ITERATIONS > topics.jsonl
topic_models.py npmi TOKENS TOPICS...
"""

import gzip
import math
import re
import sys
from collections import Counter, defaultdict
from itertools import combinations, islice
from statistics import mean

import orjson

TOPIC_COUNT = 50
STRUCTURED_TOPIC_COUNT = 20


def read_field(path, field):
    with open(path, "rb") as file:
        return [orjson.loads(line)[field] for line in file]


def write_field(field, values):
    sys.stdout.buffer.writelines(orjson.dumps({field: value}) + b"\n" for value in values)


def write_corpus(path):
    """The bodies of 10,000 posts: words of 3 letters or more, in 5 to 5,000 of them, less stop words."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    with gzip.open(path) as file:
        bodies = [orjson.loads(line)["text"].partition("\n\n")[2] for line in islice(file, 10_000)]
    documents = [re.findall(r"\b[a-z]{3,}\b", body.lower()) for body in bodies]
    frequencies = Counter(word for document in documents for word in set(document))
    vocabulary = {word for word, count in frequencies.items() if 5 <= count <= 5000} - ENGLISH_STOP_WORDS
    write_field(
        "tokens", filter(None, ([word for word in document if word in vocabulary] for document in documents))
    )


def write_paragraphs(path):
    """1,500 random paragraphs of 20 words or more, with their years: words in 5 or more, less stop words."""
    from random import Random

    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    with gzip.open(path) as file:
        paragraphs = [
            (address["year"], words)
            for address in map(orjson.loads, file)
            for line in address["text"].splitlines()
            if len(words := re.findall(r"\b[a-z]{3,}\b", line.lower())) >= 20
        ]
    paragraphs = Random(0).sample(paragraphs, 1500)
    frequencies = Counter(word for _, words in paragraphs for word in set(words))
    vocabulary = {word for word, count in frequencies.items() if count >= 5} - ENGLISH_STOP_WORDS
    for year, words in paragraphs:
        if tokens := [word for word in words if word in vocabulary]:
            sys.stdout.buffer.write(orjson.dumps({"year": year, "tokens": tokens}) + b"\n")


def train_ctm(path, iterations):
    import tomotopy

    model = tomotopy.CTModel(k=STRUCTURED_TOPIC_COUNT, seed=0)
    for tokens in read_field(path, "tokens"):
        model.add_doc(tokens)
    model.train(int(iterations), workers=1)
    write_field("words", ([word for word, _ in model.get_topic_words(topic, 10)] for topic in range(model.k)))


def train_dtm(path, iterations):
    """Write the words of each topic in each decade."""
    import tomotopy

    decades = [year // 10 for year in read_field(path, "year")]
    first = min(decades)
    model = tomotopy.DTModel(k=STRUCTURED_TOPIC_COUNT, t=max(decades) - first + 1, seed=0)
    for tokens, decade in zip(read_field(path, "tokens"), decades, strict=True):
        model.add_doc(tokens, timepoint=decade - first)
    model.train(int(iterations), workers=1)
    write_field(
        "words",
        (
            [word for word, _ in model.get_topic_words(topic, period, 10)]
            for topic in range(model.k)
            for period in range(model.num_timepoints)
        ),
    )


def train_tomotopy(path, workers, seed):
    import tomotopy

    model = tomotopy.LDAModel(k=TOPIC_COUNT, seed=int(seed))
    for tokens in read_field(path, "tokens"):
        model.add_doc(tokens)
    model.train(200, workers=int(workers))
    write_field(
        "words", ([word for word, _ in model.get_topic_words(topic, 10)] for topic in range(TOPIC_COUNT))
    )


def train_gensim(path, passes, seed):
    from gensim.corpora import Dictionary
    from gensim.models import LdaModel

    documents = read_field(path, "tokens")
    dictionary = Dictionary(documents)
    bags = [dictionary.doc2bow(tokens) for tokens in documents]
    model = LdaModel(
        bags, TOPIC_COUNT, dictionary, passes=int(passes), random_state=int(seed), eval_every=None
    )
    write_field("words", ([word for word, _ in model.show_topic(topic, 10)] for topic in range(TOPIC_COUNT)))


def print_npmi(path, *topic_paths):
    documents = read_field(path, "tokens")
    document_ids = defaultdict(set)
    for document_id, tokens in enumerate(documents):
        for word in tokens:
            document_ids[word].add(document_id)

    def score_pair(one, other):
        joint = len(document_ids[one] & document_ids[other]) / len(documents)
        independent = len(document_ids[one]) * len(document_ids[other]) / len(documents) ** 2
        return math.log(joint / independent) / -math.log(joint) if joint else -1

    topics = [words for topic_path in topic_paths for words in read_field(topic_path, "words")]
    print(f"{mean(score_pair(*pair) for words in topics for pair in combinations(words, 2)):.3f}")


if __name__ == "__main__":
    {
        "corpus": write_corpus,
        "tomotopy": train_tomotopy,
        "gensim": train_gensim,
        "paragraphs": write_paragraphs,
        "ctm": train_ctm,
        "dtm": train_dtm,
        "npmi": print_npmi,
    }[sys.argv[1]](*sys.argv[2:])
