"""P(tag | word form) for rare and unknown words: a logistic regression trained on the rare words."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
lazy from scipy.optimize import minimize
lazy from scipy.sparse import csr_array

from nlpcli.numeric.arrays import compute_softmax
from nlpcli.numeric.types import (
    Float64Array,
)
from nlpcli.parsing.word_classes import get_word_shape

PENALTY = 0.5
MIN_FEATURE_COUNT = 3
# Weights are stored as bytes, in these units.
WEIGHT_STEP = 1 / 16

_RUNS = re.compile(r"(.)\1+", re.DOTALL)


def _get_outline(word: str) -> str:
    """Return the collapsed character classes of `word`: Xx-d for Boeing-747."""
    kinds = (
        "d"
        if character.isdigit()
        else "X"
        if character.isupper()
        else "x"
        if character.isalpha()
        else character
        for character in word[:30]
    )
    return _RUNS.sub(r"\1", "".join(kinds))[:6]


def extract_word_features(word: str, is_first: bool, most_common_tags: Mapping[str, int]) -> list[str]:
    """Return the orthographic features of `word`, and the `most_common_tags` of its known variants.

    `is_first` marks a sentence-initial word.
    """
    lower = word.lower()
    kind = get_word_shape(word)
    if is_first and kind == "title":
        kind = "first"
    features = [
        "bias",
        f"kind {kind}",
        f"outline {_get_outline(word)} {kind}",
        f"length {min(len(word), 6)} {kind}",
    ]
    features += [f"suffix {lower[-size:]}" for size in range(1, min(len(lower), 6))]
    features += [f"suffix {lower[-size:]} {kind}" for size in range(1, min(len(lower), 3))]
    features += [f"prefix {lower[:size]}" for size in range(2, min(len(lower), 4))]
    if "-" in word[1:-1]:
        features += ["hyphen", f"hyphen {kind} {most_common_tags.get(lower.rpartition('-')[2])}"]
    if word != lower:
        features.append(f"lower {kind} {most_common_tags.get(lower)}")
    variants = {f"less {lower[-size:]}": word[:-size] for size in range(1, min(len(lower) - 2, 5))}
    variants |= {f"plus {suffix}": word + suffix for suffix in ("s", "d", "ed", "ing", "ly")}
    if word != word.capitalize():
        variants[f"title {kind}"] = word.capitalize()
    for relation, variant in variants.items():
        tag = most_common_tags.get(variant, most_common_tags.get(variant.lower()))
        if tag is not None:
            features.append(f"{relation} {tag}")
    return features


@dataclass
class UnknownWordModel:
    """Quantized `weights`, with a row for each feature in `feature_rows` and a column for each tag."""

    feature_rows: dict[str, int]
    weights: NDArray[np.int8]

    def predict_tags(self, word_features: list[str]) -> Float64Array:
        """Return the distribution over tags for a word with `word_features`."""
        rows = [self.feature_rows[name] for name in word_features if name in self.feature_rows]
        return compute_softmax(self.weights[rows].sum(axis=0) * WEIGHT_STEP).astype(np.float64)


def train_unknown_word_model(examples: Sequence[list[str]], targets: Float64Array) -> UnknownWordModel:
    """Fit the model to the features in `examples`. `targets` has each example's weight for each tag."""
    counts = Counter(name for example in examples for name in example)
    names = sorted(name for name, count in counts.items() if count >= MIN_FEATURE_COUNT or name == "bias")
    rows = {name: row for row, name in enumerate(names)}
    active = [[rows[name] for name in example if name in rows] for example in examples]
    columns = np.concatenate(active)
    bounds = np.cumsum([0, *map(len, active)])
    # Scaling down frequent features preconditions the problem, which saves most of the iterations.
    scales = 1 / np.sqrt(1 + np.array([counts[name] for name in names]) / 20)
    matrix = csr_array((scales[columns], columns, bounds), shape=(len(examples), len(names)))
    penalties = (PENALTY * scales**2)[:, None]
    totals = targets.sum(axis=1, keepdims=True)

    def compute_loss(flat: Float64Array) -> tuple[float, Float64Array]:
        weights = flat.reshape(len(names), -1)
        probabilities = compute_softmax(matrix @ weights)
        is_observed = targets > 0
        value = (penalties * weights**2).sum() / 2 - (
            targets[is_observed] * np.log(probabilities[is_observed] + 1e-300)
        ).sum()
        return value, (matrix.T @ (probabilities * totals - targets) + penalties * weights).ravel()

    start = np.zeros(len(names) * targets.shape[1])
    best = minimize(compute_loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 50, "maxcor": 5}).x
    weights = best.reshape(len(names), -1) * scales[:, None]
    return UnknownWordModel(rows, np.clip(np.rint(weights / WEIGHT_STEP), -127, 127).astype(np.int8))
