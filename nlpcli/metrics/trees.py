"""Bracket scores as EVALB computes them: per-sentence counts, and their summary."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nlpcli.arguments import FilePath
from nlpcli.errors import DataError, truncate_text
from nlpcli.metrics.precision_recall import compute_precision_recall, compute_ratio
from nlpcli.records.batch import Batch
from nlpcli.records.inputs import read_text
from nlpcli.records.trees import ROOT, ROOT_LABELS, escape_token, parse_forest, strip_function_tags, walk_tree

Bracket = tuple[str, int, int]
# The only words to which EVALB applies QUOTE_LABEL.
_QUOTE_WORDS = ("'", '"', "/")


@dataclass
class EvalbParameters:
    """The settings of an EVALB parameter file. `same_labels` and `same_words` map each item to its group."""

    deleted: set[str] = field(default_factory=set)
    not_counted_in_length: set[str] = field(default_factory=set)
    same_labels: dict[str, str] = field(default_factory=dict)
    same_words: dict[str, str] = field(default_factory=dict)
    labelled: bool = True
    cutoff: int = 40
    quote_labels: set[str] = field(default_factory=set)


def get_collins_parameters() -> EvalbParameters:
    """Return the settings of COLLINS.prm, which published scores use."""
    return EvalbParameters({ROOT, "-NONE-", ",", ":", "``", "''", "."}, {"-NONE-"}, {"PRT": "ADVP"})


def read_parameters(lines: Iterable[str], name: str) -> EvalbParameters:
    """Parse the `lines` of an EVALB parameter file. Errors give the file's `name`."""
    parameters = EvalbParameters()
    for line_number, line in enumerate(lines, 1):
        match [] if line.startswith("#") else line.split():
            case [] | ["DEBUG" | "MAX_ERROR", _]:
                pass
            case ["DELETE_LABEL", label]:
                parameters.deleted.add(label)
            case ["DELETE_LABEL_FOR_LENGTH", label]:
                parameters.not_counted_in_length.add(label)
            case ["QUOTE_LABEL", label]:
                parameters.quote_labels.add(label)
            case ["EQ_LABEL", first, second]:
                _merge_groups(parameters.same_labels, first, second)
            case ["EQ_WORD", first, second]:
                _merge_groups(parameters.same_words, first, second)
            case ["LABELED", "0" | "1" as value]:
                parameters.labelled = value == "1"
            case ["CUTOFF_LEN", value] if value.isdecimal() and len(value) < 10:
                parameters.cutoff = int(value)
            case _:
                raise DataError(
                    f"{name}:{line_number}: cannot use {truncate_text(line.strip())!r}; expected "
                    "DELETE_LABEL X, DELETE_LABEL_FOR_LENGTH X, QUOTE_LABEL X, EQ_LABEL X Y, EQ_WORD x y, "
                    "LABELED 0|1 or CUTOFF_LEN N"
                )
    return parameters


def _merge_groups(groups: dict[str, str], first: str, second: str) -> None:
    target, merged = groups.get(first, first), groups.get(second, second)
    groups.update({member: target for member, group in groups.items() if group == merged})
    groups[merged] = target


class SentenceScore(NamedTuple):
    """A sentence's `status`: "valid", "skipped" (no parse) or "error" (other words), and counts if valid."""

    status: str
    length: int
    matched: int = 0
    gold: int = 0
    predicted: int = 0
    crossing: int = 0
    words: int = 0
    right_tags: int = 0


class _FlatTree(NamedTuple):
    words: list[str]
    tags: list[str]
    brackets: list[Bracket]


def _flatten_tree(source: str) -> _FlatTree:
    flat_tree = _FlatTree([], [], [])
    for tree in parse_forest(source):
        if tree.label in ROOT_LABELS:
            tree.label = ROOT
        open_nodes: list[tuple[str, int]] = []
        for node, entering in walk_tree(tree):
            if isinstance(node, str):
                flat_tree.words.append(escape_token(node))
                flat_tree.tags.append(open_nodes[-1][0])
            elif entering:
                open_nodes.append((node.label, len(flat_tree.words)))
            else:
                label, start = open_nodes.pop()
                if node.word is None:
                    flat_tree.brackets.append((strip_function_tags(label), start, len(flat_tree.words)))
    return flat_tree


def _restore_quotes(trees: list[_FlatTree], keep_masks: list[list[bool]], quote_labels: set[str]) -> None:
    """Update `keep_masks` to keep a quote that one of the two `trees` deletes and the other keeps."""
    gold_quotes, predicted_quotes = (
        [
            index
            for index, (word, tag) in enumerate(zip(tree.words, tree.tags, strict=True))
            if word in _QUOTE_WORDS and tag in quote_labels
        ]
        for tree in trees
    )
    gold_mask, predicted_mask = keep_masks
    # Quotes correspond if equally many kept words precede them.
    for predicted_index in predicted_quotes:
        position = sum(predicted_mask[:predicted_index])
        for gold_index in gold_quotes:
            differs = gold_mask[gold_index] != predicted_mask[predicted_index]
            if differs and sum(gold_mask[:gold_index]) == position:
                gold_mask[gold_index] = predicted_mask[predicted_index] = True
                break


def _apply_deletions(flat_tree: _FlatTree, keep_mask: list[bool], parameters: EvalbParameters) -> _FlatTree:
    """Return `flat_tree` without the words outside `keep_mask` and the brackets that `parameters` delete."""
    scored = _FlatTree([], [], [])
    new_indices = [0]
    for word, tag, is_kept in zip(flat_tree.words, flat_tree.tags, keep_mask, strict=True):
        if is_kept:
            scored.words.append(parameters.same_words.get(word, word))
            scored.tags.append(parameters.same_labels.get(tag, tag))
        new_indices.append(len(scored.words))
    for label, start, end in flat_tree.brackets:
        if new_indices[start] < new_indices[end] and label not in parameters.deleted:
            compared = parameters.same_labels.get(label, label) if parameters.labelled else ""
            scored.brackets.append((compared, new_indices[start], new_indices[end]))
    return scored


def _count_crossing(gold: list[Bracket], predicted: list[Bracket], length: int) -> int:
    # For each gap between words, the narrowest gold bracket around it. Brackets come innermost first.
    enclosing = [(0, length)] * (length + 1)
    for _, start, end in reversed(gold):
        enclosing[start + 1 : end] = [(start, end)] * (end - start - 1)
    return sum(enclosing[start][1] < end or enclosing[end][0] > start for _, start, end in predicted)


def score_sentence(
    gold: str, predicted: str, parameters: EvalbParameters, gold_punctuation: bool = False
) -> SentenceScore:
    """Compare the bracketed trees `gold` and `predicted` under `parameters`.

    EVALB deletes punctuation by each tree's own tags, and rejects a sentence where the results differ. With
    `gold_punctuation` the gold tags decide for both trees, so every sentence is scored.
    """
    gold_tree, parsed_tree = _flatten_tree(gold), _flatten_tree(predicted)
    length = sum(tag not in parameters.not_counted_in_length for tag in gold_tree.tags)
    deciding_tags = parsed_tree.tags
    if gold_punctuation:
        word_tags = [tag for tag in gold_tree.tags if tag != "-NONE-"]
        if len(word_tags) == len(deciding_tags) - deciding_tags.count("-NONE-"):
            remaining = iter(word_tags)
            deciding_tags = [tag if tag == "-NONE-" else next(remaining) for tag in deciding_tags]
    masks = [[tag not in parameters.deleted for tag in tags] for tags in (gold_tree.tags, deciding_tags)]
    if parameters.quote_labels and 0 < sum(masks[1]) != sum(masks[0]):
        _restore_quotes([gold_tree, parsed_tree], masks, parameters.quote_labels)
    expected = _apply_deletions(gold_tree, masks[0], parameters)
    actual = _apply_deletions(parsed_tree, masks[1], parameters)
    if not actual.words:
        return SentenceScore("skipped", length)
    if expected.words != actual.words:
        return SentenceScore("error", length)
    return SentenceScore(
        "valid",
        length,
        matched=(Counter(expected.brackets) & Counter(actual.brackets)).total(),
        gold=len(expected.brackets),
        predicted=len(actual.brackets),
        crossing=_count_crossing(expected.brackets, actual.brackets, len(expected.words)),
        words=len(expected.words),
        right_tags=sum(first == second for first, second in zip(expected.tags, actual.tags, strict=True)),
    )


def sum_scores(scores: Iterable[SentenceScore]) -> Counter[str]:
    """Return the totals of `scores`, which can be summed across batches."""
    totals: Counter[str] = Counter()
    for score in scores:
        totals[score.status] += 1
        if score.status == "valid":
            totals.update(dict(zip(score._fields[2:], score[2:], strict=True)))
            totals["exact"] += score.matched == score.gold == score.predicted
            totals["no_crossing"] += score.crossing == 0
            totals["two_crossing"] += score.crossing <= 2
    return totals


def summarize_scores(totals: Counter[str]) -> dict[str, Any]:
    """Return EVALB's summary figures for `totals`."""
    scores = compute_precision_recall(totals["matched"], totals["predicted"], totals["gold"])
    valid = totals["valid"]
    return {
        **{name: scores[name] for name in ("f1", "precision", "recall")},
        "exact": compute_ratio(totals["exact"], valid),
        "tag_accuracy": compute_ratio(totals["right_tags"], totals["words"]),
        "average_crossing": compute_ratio(totals["crossing"], valid),
        "no_crossing": compute_ratio(totals["no_crossing"], valid),
        "two_or_less_crossing": compute_ratio(totals["two_crossing"], valid),
        "n": valid + totals["error"] + totals["skipped"],
        "valid": valid,
        "errors": totals["error"],
        "skipped": totals["skipped"],
    }


class TreeScorer:
    """Scores the trees in the field `predicted` against those in `gold`.

    `parameters` is the path of an EVALB parameter file, or None. `punctuation` is "evalb" or "gold".
    """

    def __init__(self, gold: str, predicted: str, parameters: FilePath | None, punctuation: str) -> None:
        self.gold, self.predicted, self.gold_punctuation = gold, predicted, punctuation == "gold"
        self.parameters = get_collins_parameters()
        if parameters is not None:
            self.parameters = read_parameters(read_text(parameters).split("\n"), os.fspath(parameters))

    def _score_batch(self, batch: Batch) -> list[SentenceScore]:
        golds = batch.get_column(self.gold, str, "parse a treebank, or name the reference with `gold`")
        predictions = batch.get_column(self.predicted, str | None, "name it with `predicted`")
        return [
            score_sentence(gold, predicted or "", self.parameters, self.gold_punctuation)
            for gold, predicted in zip(golds, predictions, strict=True)
        ]

    def add_counts(self, batch: Batch) -> Batch:
        """Return `batch` with each sentence's counts in the field `brackets`."""
        return batch.answer({"brackets": [score._asdict() for score in self._score_batch(batch)]})

    def sum_counts(self, batch: Batch) -> tuple[Counter[str], Counter[str]]:
        """Return the totals of all sentences in `batch`, and of those within the length cutoff."""
        scores = self._score_batch(batch)
        short_scores = (score for score in scores if score.length <= self.parameters.cutoff)
        return sum_scores(scores), sum_scores(short_scores)
