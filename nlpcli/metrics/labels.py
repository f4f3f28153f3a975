"""Scores predicted labels against gold ones: accuracy, precision, recall, F1, log loss and confusions."""

import math
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Annotated, Any, Unpack

import msgspec

from nlpcli.arguments import FilePath, Name, check_arguments, reject_arguments
from nlpcli.errors import DataError, UsageError, format_list, warn
from nlpcli.metrics.precision_recall import compute_precision_recall
from nlpcli.metrics.systems import ComparisonArguments, create_comparison
from nlpcli.records.arguments import Data, create_source
from nlpcli.records.batch import Batch
from nlpcli.records.labels import choose_class_names, format_label, normalize_label
from nlpcli.records.targets import read_labels_or_lists, to_label_list
lazy from nlpcli.metrics.comparison import compare_labels
lazy from nlpcli.metrics.confusion_plot import plot_confusion
lazy from nlpcli.plots import check_plot_path

Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]
type LabelNames = tuple[str, ...]
MEASURES = ("precision", "recall", "f1")
# Above this many classes the confusion matrix omits its zeros.
MAX_DENSE_CLASSES = 100
_Z_95 = 1.959963984540054
# Losses are summed as integer multiples of this, so that batch boundaries do not affect the sum.
_LOSS_UNIT = 2.0**-60


@check_arguments
def evaluate_labels(
    data: Data,
    *,
    gold: Name = "label",
    predicted: Name = "prediction",
    probabilities: Name | None = None,
    plot: FilePath | None = None,
    **options: Unpack[ComparisonArguments],
) -> dict[str, Any]:
    """Return the record of `nlpcli eval labels`: accuracy, precision, recall, F1, log loss and confusions.

    Args:
        data: Records with a gold label and a prediction. Either may be a list of labels.
        gold: The field that holds the correct label.
        predicted: The field that holds the predicted label.
        probabilities: The field that holds {label: probability}; by default that of the prediction.
        plot: Also draw the confusion matrix to this .svg, .png or .pdf file.
        options: The reading options; and `compare`, `samples` and `seed`, to test two systems instead.
    """
    if plot is not None:
        check_plot_path(str(plot))
    source = create_source(data, options, gold, predicted)
    is_renamed = predicted != "prediction"
    if comparison := create_comparison(
        options, "prediction", predicted=is_renamed, probabilities=probabilities, plot=plot
    ):
        return compare_labels(source, comparison, gold)
    scores = report(source.map(partial(tally, gold=gold, predicted=predicted, probabilities=probabilities)))
    if "confusion" not in scores:
        reject_arguments("is for single labels, but these are lists", plot=plot, probabilities=probabilities)
    if plot is not None:
        if (class_count := len(scores["classes"])) > MAX_DENSE_CLASSES:
            raise UsageError(f"`plot` draws at most {MAX_DENSE_CLASSES} classes, not {class_count}; omit it")
        plot_confusion(scores["confusion"], scores["accuracy"], str(plot))
    return scores


class ConfusionCounts:
    """The additive statistics from which the scores are computed."""

    def __init__(self) -> None:
        self.pairs: Counter[tuple[str, str | None]] = Counter()
        """The count of each (gold, predicted) pair; a prediction of None is an abstention."""
        self.list_pairs: Counter[tuple[LabelNames, LabelNames]] = Counter()
        """The same for the records in which either is a list."""
        self.loss_units = 0
        self.loss_count = 0
        self.distribution_count = 0

    def add_counts(self, other: ConfusionCounts) -> None:
        """Add the statistics of `other` to these."""
        self.pairs.update(other.pairs)
        self.list_pairs.update(other.list_pairs)
        self.loss_units += other.loss_units
        self.loss_count += other.loss_count
        self.distribution_count += other.distribution_count

    def add_probability(self, gold_probability: float | None) -> None:
        """Count a record's `gold_probability`, which is None if its distribution omits the gold label."""
        self.distribution_count += 1
        if gold_probability is not None:
            self.loss_count += 1
            self.loss_units += round(-math.log(max(gold_probability, sys.float_info.epsilon)) / _LOSS_UNIT)


def tally(
    batch: Batch, gold: str = "label", predicted: str = "prediction", probabilities: str | None = None
) -> ConfusionCounts:
    """Count the label pairs in the fields `gold` and `predicted` of `batch`.

    The field `probabilities` defaults to `nb_probabilities` for `nb_prediction`, and so on.
    """
    gold_values = read_labels_or_lists(batch, gold, "name it with `gold`")
    predictions = read_labels_or_lists(
        batch, predicted, "run a classifier first, or name it with `predicted`", is_optional=True
    )
    counts = ConfusionCounts()
    if list in {*map(type, gold_values), *map(type, predictions)}:
        counts.list_pairs.update(
            zip(map(format_labels, gold_values), map(format_labels, predictions), strict=True)
        )
        return counts
    golds = list(map(format_label, gold_values))
    names = [None if label is None else format_label(label) for label in predictions]
    counts.pairs.update(zip(golds, names, strict=True))

    if probabilities is None and predicted.endswith("prediction"):
        sibling = predicted.removesuffix("prediction") + "probabilities"
        probabilities = sibling if batch.has_field(sibling) else None
    if probabilities is not None:
        for label, distribution in zip(golds, _read_distributions(batch, probabilities), strict=True):
            counts.add_probability(_find_probability(label, distribution))
    return counts


def format_labels(value: Any) -> LabelNames:
    """Return the names of the labels in `value`: a list, a single label or None."""
    return tuple(map(format_label, to_label_list(value)))


def _read_distributions(batch: Batch, field: str) -> list[dict[str, float]]:
    value_type = dict[str, Probability]
    values = batch.get_column(field, value_type | str, "name it with `probabilities`")
    try:
        # A CSV cell holds them as JSON text.
        return [
            msgspec.json.decode(value, type=value_type) if isinstance(value, str) else value
            for value in values
        ]
    except msgspec.DecodeError:
        raise DataError(f'"{field}" must map labels to numbers from 0 to 1') from None


def _find_probability(label: str, distribution: Mapping[str, float]) -> float | None:
    if label in distribution:
        return distribution[label]
    key = normalize_label(label)
    for name, probability in distribution.items():
        if normalize_label(name) == key:
            return probability
    # A complete distribution gives an unknown label 0. One truncated by `top` leaves it undetermined.
    return 0.0 if 1 - math.fsum(distribution.values()) < sys.float_info.epsilon * len(distribution) else None


def report(tallies: Iterable[ConfusionCounts]) -> dict[str, Any]:
    """Return the `eval labels` record for the sum of `tallies`."""
    total = ConfusionCounts()
    for counts in tallies:
        total.add_counts(counts)
    if total.list_pairs:
        for (gold, predicted), count in total.pairs.items():
            total.list_pairs[(gold,), format_labels(predicted)] += count
        return _score_label_lists(total.list_pairs)
    total.pairs = _merge_equal_labels(total.pairs)
    golds: Counter[str] = Counter()
    predictions: Counter[str] = Counter()
    for (gold, predicted), count in total.pairs.items():
        golds[gold] += count
        if predicted is not None:
            predictions[predicted] += count
    if not golds:
        raise DataError("no records to score")
    matches = Counter({name: total.pairs[name, name] for name in golds})
    by_class = _score_classes(matches, predictions, golds)
    record_count, predicted_count = golds.total(), predictions.total()
    scores = _score_accuracy(matches.total(), record_count) | by_class["averages"]["macro"]
    if predicted_count < record_count:
        scores["coverage"] = predicted_count / record_count
        scores["answered_accuracy"] = by_class["averages"]["micro"]["precision"]
    if total.loss_count == record_count:
        scores["log_loss"] = total.loss_units / record_count * _LOSS_UNIT
    elif total.distribution_count:
        warn(
            "no log loss: a record lacks the probability of its gold label, as after `top`",
            record_count - total.loss_count,
        )
    confusion = _build_confusion_matrix(total.pairs, list(by_class["classes"]))
    return {**scores, **by_class, "confusion": confusion}


def _score_label_lists(pairs: Counter[tuple[LabelNames, LabelNames]]) -> dict[str, Any]:
    """Order and repetition within a list do not count. A record is accurate if its two sets are equal."""
    class_names = choose_class_names({name for pair in pairs for names in pair for name in names})
    golds: Counter[str] = Counter()
    predictions: Counter[str] = Counter()
    matches: Counter[str] = Counter()
    exact_count = 0
    for pair, count in pairs.items():
        gold, predicted = ({class_names[name] for name in names} for names in pair)
        for counter, names in ((golds, gold), (predictions, predicted), (matches, gold & predicted)):
            counter.update(dict.fromkeys(sorted(names), count))
        exact_count += count * (gold == predicted)
    if not golds:
        raise DataError("every gold list is empty, so there is no label to score; check `gold`")
    by_class = _score_classes(matches, predictions, golds)
    averages = by_class["averages"]
    f1_scores = {"micro_f1": averages["micro"]["f1"], "macro_f1": averages["macro"]["f1"]}
    return {**_score_accuracy(exact_count, pairs.total()), **averages["macro"], **f1_scores, **by_class}


def _score_accuracy(correct_count: int, record_count: int) -> dict[str, Any]:
    low, high = compute_wilson_interval(correct_count, record_count)
    accuracy = correct_count / record_count
    return {"n": record_count, "accuracy": accuracy, "accuracy_low": low, "accuracy_high": high}


def require_common_label(golds: Collection[str], predictions: Collection[str]) -> None:
    """Raise DataError if there are `predictions`, but none of them is among `golds`."""
    if predictions and set(golds).isdisjoint(predictions):
        raise DataError(
            f"the gold labels ({format_list(golds)}) and the predictions ({format_list(predictions)}) "
            "have no label in common; use the same names, or check `gold` and `predicted`"
            + ("; for numbers, use eval regression" if _are_numbers(predictions) else "")
        )


def _are_numbers(names: Iterable[str]) -> bool:
    return all(math.isfinite(get_label_sort_key(name)[0]) for name in names)


def _score_classes(matches: Counter[str], predictions: Counter[str], golds: Counter[str]) -> dict[str, Any]:
    """Return `averages` and `classes`, from each class's counts of correct, predicted and gold labels."""
    require_common_label(golds, predictions)
    names = sorted(golds.keys() | predictions.keys(), key=get_label_sort_key)
    classes = {
        name: compute_precision_recall(matches[name], predictions[name], golds[name]) for name in names
    }
    return {
        "averages": {
            "macro": _average_measures(classes, dict.fromkeys(names, 1)),
            "micro": compute_precision_recall(matches.total(), predictions.total(), golds.total()),
            "weighted": _average_measures(classes, golds),
        },
        "classes": {name: {**classes[name], "support": golds[name]} for name in names},
    }


def _merge_equal_labels(pairs: Counter[tuple[str, str | None]]) -> Counter[tuple[str, str | None]]:
    class_names = choose_class_names({name for pair in pairs for name in pair if name is not None})
    merged: Counter[tuple[str, str | None]] = Counter()
    for (gold, predicted), count in pairs.items():
        merged[class_names[gold], None if predicted is None else class_names[predicted]] += count
    return merged


def get_label_sort_key(name: str) -> tuple[float, str]:
    """Return a sort key for the label `name`: numbers by value, then the other labels."""
    try:
        number = float(name)
    except ValueError:
        return math.inf, name
    return (number if math.isfinite(number) else math.inf), name


def compute_wilson_interval(correct_count: int, total: int) -> tuple[float, float]:
    """Return the 95% Wilson score interval of the proportion `correct_count` / `total`."""
    center = (correct_count + _Z_95**2 / 2) / (total + _Z_95**2)
    radius = (
        _Z_95 * math.sqrt(correct_count * (total - correct_count) / total + _Z_95**2 / 4) / (total + _Z_95**2)
    )
    return (center - radius if correct_count else 0.0), (center + radius if correct_count < total else 1.0)


def _average_measures(
    classes: Mapping[str, Mapping[str, float]], weights: Mapping[str, int]
) -> dict[str, float]:
    total = sum(weights.values())
    return {
        measure: math.fsum(classes[name][measure] * weight for name, weight in weights.items()) / total
        for measure in MEASURES
    }


def _build_confusion_matrix(
    pairs: Counter[tuple[str, str | None]], names: list[str]
) -> dict[str, dict[str, int]]:
    if len(names) <= MAX_DENSE_CLASSES:
        return {gold: {predicted: pairs[gold, predicted] for predicted in names} for gold in names}
    matrix: dict[str, dict[str, int]] = {name: {} for name in names}
    for (gold, predicted), count in pairs.items():
        if predicted is not None:
            matrix[gold][predicted] = count
    return matrix
