"""Cross-validation: each record is classified by a model that was trained without it."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from nlpcli.classify.classifier import Classifier
from nlpcli.classify.corpus import LabeledCorpus
from nlpcli.corpus.partition import assign_splits
from nlpcli.errors import UsageError
from nlpcli.limits import get_block_row_count
from nlpcli.metrics.labels import ConfusionCounts, format_labels, report
from nlpcli.metrics.regression import score_regression
from nlpcli.numeric.arrays import compute_softmax
from nlpcli.numeric.types import Float64Array, IntArray
from nlpcli.progress import show_progress


def cross_validate(
    corpus: LabeledCorpus, train: Callable[[LabeledCorpus], Classifier], folds: int, seed: int = 0
) -> dict[str, Any]:
    """Return the `eval labels` scores of `corpus` over `folds` stratified folds, with each fold's accuracy.

    `train` returns the model for a training corpus, and `seed` determines the folds. A corpus of numbers
    gets the scores of `eval regression`.
    """
    if folds > len(corpus):
        raise UsageError(f"`folds={folds}` needs that many records, but there are {len(corpus)}")
    fold_ids = np.array(assign_splits(corpus.targets.tolist(), len(corpus), [1] * folds, seed))
    blocks = _score_folds(corpus, train, fold_ids, folds)
    if corpus.responses is not None:
        numbers = np.empty(len(corpus))
        for model, rows, scores in blocks:
            numbers[rows] = _predict_targets(model, scores)
        return {"folds": folds, **score_regression(corpus.responses, numbers)}
    names = corpus.classes.names
    counts, is_correct = ConfusionCounts(), np.zeros(len(corpus), bool)
    for model, rows, scores in blocks:
        if corpus.label_sets is None:
            golds, predictions = corpus.targets[rows], scores.argmax(axis=1)
            counts.pairs.update(
                (names[gold], names[predicted]) for gold, predicted in zip(golds, predictions, strict=True)
            )
            for probability in compute_softmax(scores)[np.arange(len(rows)), golds].tolist():
                counts.add_probability(probability)
            is_correct[rows] = golds == predictions
        else:
            offsets, columns, _ = corpus.label_sets
            for row, labels in zip(rows, map(format_labels, _predict_targets(model, scores)), strict=True):
                gold_labels = tuple(names[index] for index in columns[offsets[row] : offsets[row + 1]])
                counts.list_pairs[gold_labels, labels] += 1
                is_correct[row] = set(gold_labels) == set(labels)
    accuracies = (np.bincount(fold_ids, is_correct) / np.bincount(fold_ids)).tolist()
    return {"folds": folds, "fold_accuracies": accuracies, **report([counts])}


def _predict_targets(model: Classifier, scores: Float64Array) -> list[Any]:
    return list(model.build_columns(scores, [0] * len(scores), 1, None, False)["prediction"])


def _score_folds(
    corpus: LabeledCorpus, train: Callable[[LabeledCorpus], Classifier], fold_ids: IntArray, folds: int
) -> Iterator[tuple[Classifier, IntArray, Float64Array]]:
    """Yield each fold's model, with the indices and the scores of a block of that fold's documents."""
    with show_progress("cross-validating", folds, "fold") as bar:
        for fold in range(folds):
            model = train(corpus.select_documents(np.flatnonzero(fold_ids != fold)))
            rows = np.flatnonzero(fold_ids == fold)
            documents = model.terms.remap_documents(corpus.terms, corpus.documents.take_rows(rows))
            block_count = -(-len(rows) // get_block_row_count(len(corpus.classes)))
            for block in np.array_split(np.arange(len(rows)), block_count):
                yield (
                    model,
                    rows[block],
                    model.compute_scores(model.compute_features(documents.take_rows(block))),
                )
            bar.update()
