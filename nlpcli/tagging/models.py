"""Loads a tagger of any algorithm."""

from typing import Literal

from nlpcli.store import files
from nlpcli.store.serialized import SerializedModel
from nlpcli.tagging.tagger import KIND, Tagger
lazy from nlpcli.tagging.hmm import HiddenMarkovTagger
lazy from nlpcli.tagging.induction import InducedTagger
lazy from nlpcli.tagging.linear import LinearTagger

DEFAULT_MODEL = "en-penn"


def load(name: str = DEFAULT_MODEL) -> Tagger:
    """Load the tagger `name`: a path, "en-penn" or "en-upos"."""
    return deserialize(files.load(name, KIND))


def deserialize(stored: SerializedModel) -> Tagger:
    """Return the tagger in `stored`."""
    if stored.get_setting("algorithm", Literal["crf", "logistic", "hmm"]) != "hmm":
        return LinearTagger.deserialize(stored)
    if stored.get_setting("unsupervised", bool, False):
        return InducedTagger.deserialize(stored)
    return HiddenMarkovTagger.deserialize(stored)
