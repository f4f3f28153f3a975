"""Scores vectors on similarity and analogies as gensim does: ignoring case, and skipping unknown words."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nlpcli.embeddings.evaluation_data import AnalogyQuestion, SimilarityPair
from nlpcli.embeddings.models import WordVectors
from nlpcli.embeddings.nearest import CosineSearcher, normalize_rows
from nlpcli.errors import DataError, warn
from nlpcli.metrics.correlation import compute_pearson, compute_spearman
from nlpcli.numeric.types import BoolArray, Float32Array
from nlpcli.records.batch import Record

# Enough nearest neighbors to include one that is not a case variant of the question's three words.
_CANDIDATE_COUNT = 24


def _find_rows(model: WordVectors, words: Sequence[str], max_words: int | None = None) -> NDArray[np.intp]:
    """Return the row of the most frequent case variant of each word, or -1 if not below `max_words`."""
    rows = np.array(
        [model.rows_by_lowercase.get(word.lower(), -1) for word in model.preprocess_words(words)], np.intp
    )
    return rows if max_words is None else np.where(rows < max_words, rows, -1)


def get_word_vectors(model: WordVectors, words: Sequence[str]) -> Float32Array:
    """Return the vectors of `words` in `model`, with zeros for an unknown word."""
    rows = _find_rows(model, words)
    return np.where(rows[:, None] >= 0, model.matrix[rows], np.float32(0))


def score_similarity(embed: Callable[[list[str]], Float32Array], pairs: Sequence[SimilarityPair]) -> Record:
    """Return the correlations between the scores of `pairs` and the cosines of the vectors from `embed`."""
    if not pairs:
        raise DataError("no pairs to score; each line needs two words and a score")
    firsts, seconds, scores = zip(*pairs, strict=True)
    left, right = normalize_rows(embed(list(firsts))), normalize_rows(embed(list(seconds)))
    is_known = left.any(axis=1) & right.any(axis=1)
    cosines, gold = (left * right).sum(axis=1)[is_known], np.array(scores)[is_known]
    if len(gold) < 2:
        raise DataError(
            f"the model knows both words of {len(gold)} of the {len(pairs)} pairs: too few to score"
        )
    if len(set(gold)) == 1 or len(set(cosines)) == 1:
        raise DataError("all the scores, or all the cosines, are equal, so they have no correlation")
    oov = len(pairs) - len(gold)
    warn("skipped a pair with a word that the model lacks", oov)
    return {
        "spearman": compute_spearman(gold, cosines),
        "pearson": compute_pearson(gold, cosines),
        "n": len(gold),
        "oov": oov,
    }


def score_analogies(model: WordVectors, lines: Iterable[AnalogyQuestion], max_words: int) -> Record:
    """Return the accuracy of `model` on the questions in `lines`, using its first `max_words` words.

    The prediction is the word nearest to b - a + c, excluding those three.
    """
    questions, section = [], None
    for line in lines:
        section = line.section or section
        if line.words:
            questions.append(line._replace(section=section))
    if not questions:
        raise DataError("no questions to score; each line needs four words")
    rows = _find_rows(model, [word for question in questions for word in question.words], max_words).reshape(
        -1, 4
    )
    is_known = rows.min(axis=1) >= 0
    if not is_known.any():
        raise DataError(f"each of the {len(questions)} questions has a word that the model lacks")
    is_correct = np.zeros(len(questions), np.bool_)
    is_correct[is_known] = _check_predictions(model, rows[is_known], max_words)
    warn("skipped a question with a word that the model lacks", len(is_known) - int(is_known.sum()))
    sections: dict[str, list[int]] = {}
    for index, question in enumerate(questions):
        if question.section:
            sections.setdefault(question.section, []).append(index)
    by_section = {
        name: _summarize_accuracy(is_correct[indices], is_known[indices])
        for name, indices in sections.items()
    }
    return _summarize_accuracy(is_correct, is_known) | ({"sections": by_section} if sections else {})


def _check_predictions(model: WordVectors, rows: NDArray[np.intp], max_words: int) -> list[bool]:
    a, b, c = (normalize_rows(model.matrix[rows[:, column]]) for column in range(3))
    results = CosineSearcher(model.matrix[:max_words]).find_nearest(b - a + c, _CANDIDATE_COUNT)
    canonical_rows = [model.rows_by_lowercase[word.lower()] for word in model.words.tolist()[:max_words]]
    is_correct = []
    for (*question_rows, expected), hits in zip(rows.tolist(), results, strict=True):
        candidates = (canonical_rows[row] for row, _ in hits if canonical_rows[row] not in question_rows)
        is_correct.append(next(candidates, None) == expected)
    return is_correct


def _summarize_accuracy(is_correct: BoolArray, is_known: BoolArray) -> dict[str, Any]:
    correct, count = int(is_correct.sum()), int(is_known.sum())
    accuracy = correct / count if count else None
    return {"accuracy": accuracy, "correct": correct, "n": count, "oov": len(is_known) - count}
