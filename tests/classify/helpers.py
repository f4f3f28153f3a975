"""Builds and applies classifiers through the library."""

import json

import numpy as np

from nlpcli.classify.bayes import BayesSettings
from nlpcli.classify.bayes_training import train_bayes
from nlpcli.classify.corpus import counted, joined
from nlpcli.classify.decisions import classify
from nlpcli.classify.features import Reader
from nlpcli.classify.linear_training import LinearOptions, train_linear
from nlpcli.records import Batch
from nlpcli.text.prep import TextOptions
from tests.running import SAMPLES

TRAIN_PATH, TEST_PATH = SAMPLES / "reviews-train.jsonl", SAMPLES / "reviews-test.jsonl"
TRAIN, TEST = (list(map(json.loads, path.read_text().splitlines())) for path in (TRAIN_PATH, TEST_PATH))


def split_batches(records, size):
    return [Batch.of(records[start : start + size]) for start in range(0, len(records), size)]


def fit_bayes(records, variant="multinomial", alpha=0.5, priors=None, size=1000, **options):
    parts = [counted(batch, TextOptions(**options)) for batch in split_batches(records, size)]
    return train_bayes(parts, BayesSettings(variant, alpha, priors))


def fit_linear(records, size=1000, options=None, **hyperparameters):
    corpus = joined(map(Reader(options or TextOptions()), split_batches(records, size)))
    return train_linear(corpus, LinearOptions(**hyperparameters))


def predict_records(model, records, **arguments):
    records = [{"text": record} if isinstance(record, str) else record for record in records]
    return classify(model, Batch.of(records), **arguments).records()


def predict_matrix(model, records, field="probabilities"):
    return np.array(
        [list(record[field].values()) for record in predict_records(model, records, with_scores=True)]
    )


def compute_accuracy(model, records):
    return np.mean([record["prediction"] == record["label"] for record in predict_records(model, records)])


def generate_documents(count, proportions, seed=0, noise=0.7, length=12):
    """Documents that mix their class's own words with common ones, and with a few of any class's."""
    random = np.random.default_rng(seed)
    records = []
    for label in random.choice(len(proportions), count, p=np.array(proportions) / sum(proportions)).tolist():
        sources = np.where(random.random(length) < noise, random.integers(0, len(proportions), length), label)
        words = [f"w{source}x{random.zipf(1.6) % 30}" for source in sources]
        records.append({"text": " ".join(words), "label": label})
    return records
