"""Precision, recall and F1 from counts."""


def compute_ratio(numerator: float, denominator: float) -> float:
    """Return `numerator` divided by `denominator`, or 0.0 if `denominator` is 0."""
    return numerator / denominator if denominator else 0.0


def compute_precision_recall(correct_count: int, predicted_count: int, gold_count: int) -> dict[str, float]:
    """Return "precision", "recall" and "f1", in that order. An undefined score is 0.0.

    `correct_count` of the `predicted_count` predictions are among the `gold_count` references.
    """
    return {
        "precision": compute_ratio(correct_count, predicted_count),
        "recall": compute_ratio(correct_count, gold_count),
        "f1": compute_ratio(2 * correct_count, predicted_count + gold_count),
    }
