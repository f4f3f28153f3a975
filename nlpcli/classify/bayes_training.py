"""Trains naive Bayes in one streaming pass."""

from collections.abc import Iterable

from nlpcli.classify.bayes import BayesSettings, NaiveBayes
from nlpcli.classify.bayes_counts import BayesCounts
from nlpcli.classify.corpus import LabeledCorpus


def train_bayes(parts: Iterable[LabeledCorpus], settings: BayesSettings | None = None) -> NaiveBayes:
    """Return a classifier with `settings`, trained on the batches of documents in `parts`."""
    return BayesCounts.from_shards(
        BayesCounts.from_corpus(part, settings or BayesSettings()) for part in parts
    ).estimate_model()
