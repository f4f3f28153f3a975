"""Scores predicted tags against gold tags: accuracy, confusions, BIO spans and induced states."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any

from nlpcli.errors import DataError, format_list, warn
from nlpcli.metrics.labels import get_label_sort_key
from nlpcli.metrics.precision_recall import compute_precision_recall
from nlpcli.records.batch import Batch
from nlpcli.records.schema import FIELDS
from nlpcli.records.span_tags import find_spans, split_span_tag

# The state names of unsupervised taggers: 7, S7, state_7.
_STATE = r"[A-Za-z]{0,7}[-_]?\d+"
# Unrelated tag sets may share a rare tag by chance, as Penn's and the universal one share SYM.
_MIN_SHARED_FRACTION = 0.05
_TAGSET_HINT = "use a model of the same tag set, or check `tagset`, `gold` and `predicted`"


class TagConfusionCounts:
    """The sufficient statistics of the scores, which can be summed across batches."""

    def __init__(self) -> None:
        self.pairs: Counter[tuple[str, str]] = Counter()
        self.spans: Counter[tuple[str, str]] = Counter()
        """Spans by their type and by `gold`, `predicted` or `correct`."""
        self.totals: Counter[str] = Counter()

    def add_counts(self, other: TagConfusionCounts) -> None:
        """Add the counts of `other` in place."""
        self.pairs.update(other.pairs)
        self.spans.update(other.spans)
        self.totals.update(other.totals)


def count_batch(
    batch: Batch,
    gold: str = "gold_tags",
    predicted: str = "tags",
    find_unknown: Callable[[Batch], list[list[int]]] | None = None,
) -> TagConfusionCounts:
    """Count the tags in the fields `gold` and `predicted` of `batch`.

    `find_unknown` returns each record's indices of unknown words. Without it, those for the field `a_tags`
    are read from `a_unknown`.
    """
    golds, predictions = read_tag_pairs(batch, gold, predicted)
    unknown_field = predicted.removesuffix("tags") + "unknown"
    unknown = None
    if find_unknown:
        unknown = find_unknown(batch)
    elif (
        predicted.endswith("tags")
        and batch.contains_field(unknown_field)
        and _holds_indices(batch, unknown_field)
    ):
        unknown = batch.get_column(unknown_field, list[int])
    return count_tags(golds, predictions, unknown)


def read_tag_pairs(batch: Batch, gold: str, predicted: str) -> tuple[list[list[str]], list[list[str]]]:
    """Return the tags in the fields `gold` and `predicted` of `batch`, which must be equally many."""
    golds = _read_tags(
        batch, gold, 'tag records that have tags (word_TAG text needs `format="tagged"`), or pass `gold`'
    )
    predictions = _read_tags(batch, predicted, "run nlpcli tag first, or name it with `predicted`")
    for expected, actual in zip(golds, predictions, strict=True):
        if len(expected) != len(actual):
            raise DataError(f'"{predicted}" has {len(actual)} items, but "{gold}" has {len(expected)}')
    return golds, predictions


def _holds_indices(batch: Batch, field: str) -> bool:
    """Return whether `field` has the type of `unknown`. A value of another type is the user's."""
    try:
        batch.get_column(field, FIELDS["unknown"].type)
    except DataError:
        return False
    return True


def _read_tags(batch: Batch, field: str, hint: str) -> list[list[str]]:
    return [list(map(str, tags)) for tags in batch.get_token_values(field, str | int, hint)]


def count_tags(
    golds: Sequence[list[str]], predictions: Sequence[list[str]], unknown: Sequence[list[int]] | None = None
) -> TagConfusionCounts:
    """Count `predictions` against `golds`. `unknown` has each sentence's indices of unknown words."""
    result = TagConfusionCounts()
    sentences = list(zip(golds, predictions, strict=True))
    result.pairs.update(zip(chain(*golds), chain(*predictions), strict=True))
    result.totals["records"] = sum(bool(expected) for expected in golds)
    result.totals["exact"] = sum(bool(expected) and expected == actual for expected, actual in sentences)
    if unknown is None:
        result.totals["without_unknown"] = len(golds)
    else:
        for (expected, actual), indices in zip(sentences, unknown, strict=True):
            if not all(0 <= index < len(expected) for index in indices):
                raise DataError('"unknown" must hold token indices, counted from 0')
            result.totals["unknown"] += len(indices)
            result.totals["unknown_correct"] += sum(expected[index] == actual[index] for index in indices)
    if all(split_span_tag(tag) for tag, _ in result.pairs):
        for expected, actual in sentences:
            gold_spans, predicted_spans = find_spans(expected), find_spans(actual)
            for role, group in (
                ("gold", gold_spans),
                ("predicted", predicted_spans),
                ("correct", gold_spans & predicted_spans),
            ):
                result.spans.update([(span_type, role) for span_type, _, _ in group])
    return result


def build_report(batch_counts: Iterable[TagConfusionCounts], top: int = 10) -> dict[str, Any]:
    """Return the scores for the sum of `batch_counts`, with the `top` most common confusions."""
    total = TagConfusionCounts()
    for partial_counts in batch_counts:
        total.add_counts(partial_counts)
    golds: Counter[str] = Counter()
    predictions: Counter[str] = Counter()
    for (gold, predicted), count in total.pairs.items():
        golds[gold] += count
        predictions[predicted] += count
    if not golds:
        raise DataError("no tags to score")

    cluster_scores = _score_clusters(total.pairs, golds, predictions)
    if not golds.keys().isdisjoint(predictions):
        if all(
            _get_shared_fraction(*sides) < _MIN_SHARED_FRACTION
            for sides in ((golds, predictions), (predictions, golds))
        ):
            warn(f"the gold and predicted tag sets have almost no tags in common; {_TAGSET_HINT}")
        by_tag = _score_by_tag(total.pairs, golds, predictions)
        return {
            **_compute_accuracies(total),
            **(_score_spans(total.spans) if is_span_scheme(golds) else {}),
            **cluster_scores,
            "confusions": _get_top_confusions(total.pairs, top),
            "by_tag": by_tag,
        }
    if all(re.fullmatch(_STATE, state) for state in predictions):
        return {"n": golds.total(), **cluster_scores, "states": _map_states_to_gold(total.pairs)}
    raise DataError(
        f"the gold tags ({format_list(sorted(golds), 6)}) "
        f"and the predicted ones ({format_list(sorted(predictions), 6)}) "
        f"have no tag in common; {_TAGSET_HINT}"
    )


def _get_shared_fraction(counts: Counter[str], tags: Counter[str]) -> float:
    return sum(counts[tag] for tag in tags) / counts.total()


def _compute_accuracies(total: TagConfusionCounts) -> dict[str, Any]:
    n = total.pairs.total()
    correct = sum(count for (gold, predicted), count in total.pairs.items() if gold == predicted)
    scores = {"n": n, "accuracy": correct / n, "exact": total.totals["exact"] / total.totals["records"]}
    if not total.totals["without_unknown"]:
        unknown, unknown_correct = total.totals["unknown"], total.totals["unknown_correct"]
        scores["unknown_n"] = unknown
        if unknown:
            scores["unknown_accuracy"] = unknown_correct / unknown
        if unknown < n:
            scores["known_accuracy"] = (correct - unknown_correct) / (n - unknown)
    return scores


def _score_by_tag(
    pairs: Counter[tuple[str, str]], golds: Counter[str], predictions: Counter[str]
) -> dict[str, Any]:
    by_tag = {}
    for tag in sorted(golds.keys() | predictions.keys(), key=get_label_sort_key):
        scores = compute_precision_recall(pairs[tag, tag], predictions[tag], golds[tag])
        by_tag[tag] = {"n": golds[tag], "accuracy": scores["recall"], **scores}
    return by_tag


def _get_top_confusions(pairs: Counter[tuple[str, str]], top: int) -> list[dict[str, Any]]:
    errors = sorted(
        (-count, gold, predicted) for (gold, predicted), count in pairs.items() if gold != predicted
    )
    return [{"gold": gold, "predicted": predicted, "n": -count} for count, gold, predicted in errors[:top]]


def is_span_scheme(tags: Iterable[str]) -> bool:
    """Return whether `tags` are those of BIO or a similar scheme."""
    split = [split_span_tag(tag) for tag in tags]
    return all(split) and set(split) != {("O", "")}


def _score_spans(counts: Counter[tuple[str, str]]) -> dict[str, Any]:
    span_types = sorted({span_type for span_type, _ in counts})
    correct, predicted, gold = (
        sum(counts[span_type, role] for span_type in span_types) for role in ("correct", "predicted", "gold")
    )
    by_type = {
        span_type: {
            "n": counts[span_type, "gold"],
            **compute_precision_recall(
                counts[span_type, "correct"], counts[span_type, "predicted"], counts[span_type, "gold"]
            ),
        }
        for span_type in span_types
    }
    return {**compute_precision_recall(correct, predicted, gold), "spans": gold, "by_type": by_type}


def _map_states_to_gold(pairs: Counter[tuple[str, str]]) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for gold, predicted in sorted(
        pairs, key=lambda pair: (get_label_sort_key(pair[1]), -pairs[pair], pair[0])
    ):
        mapping.setdefault(predicted, gold)
    return mapping


def _score_clusters(
    pairs: Counter[tuple[str, str]], golds: Counter[str], predictions: Counter[str]
) -> dict[str, float]:
    """Return the scores that are invariant to renaming the predicted tags."""
    correct = sum(pairs[gold, predicted] for predicted, gold in _map_states_to_gold(pairs).items())
    entropy_sum = _compute_entropy(golds.values()) + _compute_entropy(predictions.values())
    mutual_information = max(entropy_sum - _compute_entropy(pairs.values()), 0)
    return {
        "many_to_one": correct / pairs.total(),
        "v_measure": 2 * mutual_information / entropy_sum if entropy_sum else 1.0,
    }


def _compute_entropy(counts: Iterable[int]) -> float:
    counts = list(counts)
    total = sum(counts)
    return math.fsum(count / total * math.log(total / count) for count in counts)
