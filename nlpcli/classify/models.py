"""Loads classifiers."""

import os
lazy from pkgutil import resolve_name

from nlpcli.classify.classifier import Classifier
from nlpcli.registry import KINDS
from nlpcli.store import files
from nlpcli.store.model import Model
from nlpcli.store.serialized import SerializedModel
lazy from nlpcli.classify.bayes import NaiveBayes
lazy from nlpcli.classify.linear import (
    LinearClassifier,
    LinearSettings,
    MultiLabelSettings,
    RegressionSettings,
)
lazy from nlpcli.classify.multilabel import MultiLabelClassifier
lazy from nlpcli.classify.regression import LinearRegressor
lazy from nlpcli.transformer import hub

_NEURAL_KINDS = ("neural-classifier", "finetuned")


def deserialize(serialized: SerializedModel) -> Classifier:
    """Return the classifier in `serialized`."""
    if serialized.kind == "nb":
        return NaiveBayes.deserialize(serialized)
    match serialized.convert_settings(LinearSettings).task:
        case MultiLabelSettings():
            return MultiLabelClassifier.deserialize(serialized)
        case RegressionSettings():
            return LinearRegressor.deserialize(serialized)
    return LinearClassifier.deserialize(serialized)


def load(path: str) -> Classifier:
    """Return the classifier in the file `path`."""
    return deserialize(files.load(path, "nb", "linear"))


def load_classifier(name: str) -> Model:
    """Return the linear, naive Bayes, neural or pretrained classifier `name`; `-` is stdin."""
    # Neural models are resolved by name, since their package imports this one.
    model: Model
    if name != "-" and not os.path.isfile(name) and hub.is_pretrained(name):
        model = resolve_name("nlpcli.neural.pretrained_models:PretrainedClassifier")(name)
    elif (serialized := files.load(name, "linear", "nb", *_NEURAL_KINDS)).kind in _NEURAL_KINDS:
        model = resolve_name(KINDS[serialized.kind].loader)(serialized)
    else:
        model = deserialize(serialized)
    return model
