"""Precision, recall and the alignment error rate, against sure and possible links (Och and Ney, 2003)."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from nlpcli.errors import DataError, truncate_text, warn
from nlpcli.metrics.precision_recall import compute_ratio
from nlpcli.records.batch import Batch
from nlpcli.text.word_indices import find_word_indices, has_token_lists

Links = set[tuple[int, int]]

_LINK = re.compile(r"([0-9]{1,9})([-?pP])([0-9]{1,9})")
_LINKS_TYPE = str | list[str | tuple[int, int]]


def _read_links(batch: Batch, field: str, parameter: str) -> list[tuple[Links, Links]]:
    """Return each record's sure links, and all its links: `1?2` and `1p2` are only possible."""
    link_sets = []
    for value in batch.get_column(field, _LINKS_TYPE, f"name it with `{parameter}`"):
        sure: Links = set()
        possible: Links = set()
        for link in value.split() if isinstance(value, str) else value:
            text = link if isinstance(link, str) else "{}-{}".format(*link)
            if not (matched := _LINK.fullmatch(text)):
                raise DataError(
                    f'"{field}" has "{truncate_text(text)}", which is no link; write them as "0-0 1-2"'
                )
            (sure if matched[2] == "-" else possible).add((int(matched[1]), int(matched[3])))
        link_sets.append((sure, sure | possible))
    return link_sets


def count_links(
    batch: Batch, gold: str | None = None, possible: str | None = None, predicted: str = "links"
) -> Counter[str]:
    """Count the links of `batch` in `predicted`, in the references, and in both.

    By default the references are `gold` or else `gold_links`, with `possible` if it is there. Predicted links
    are counted twice: between tokens, and (under keys with `word_`) between whitespace-separated words.
    """
    if gold is None:
        gold = "gold" if batch.contains_field("gold") else "gold_links"
        possible = possible or ("possible" if batch.contains_field("possible") else None)
    references = _read_links(batch, gold, "gold")
    if possible:
        extra = _read_links(batch, possible, "possible")
        references = [
            (sure, allowed | extra_allowed)
            for (sure, allowed), (_, extra_allowed) in zip(references, extra, strict=True)
        ]
    predictions = _read_links(batch, predicted, "predicted")
    sides = _read_sides(batch, predicted.removesuffix("links"))
    counts = Counter(n=len(batch))
    for (sure, allowed), (_, links), pair in zip(references, predictions, sides, strict=True):
        counts["sure"] += len(sure)
        counts["possible"] += len(allowed)
        word_links = links
        if any(len(text.split()) != len(tokens) for text, tokens in pair):
            counts["retokenized_pairs"] += 1
            try:
                word_links = _map_to_words(links, allowed, pair)
            except LookupError, ValueError:
                counts["token_references"] += 1
        for prefix, matched in (("", links), ("word_", word_links)):
            counts[prefix + "predicted"] += len(matched)
            counts[prefix + "found_sure"] += len(matched & sure)
            counts[prefix + "found_possible"] += len(matched & allowed)
    return counts


def _read_sides(batch: Batch, prefix: str) -> Iterable[Sequence[tuple[str, list[str]]]]:
    """Return each record's (text, tokens) for the source and the target, or nothing if it lacks them."""
    # Under --source-field and --target-field, align writes NAME_tokens for each, the source first.
    names = [name.removeprefix(prefix) for name in batch.rows[0] if name.startswith(prefix)]
    sides = [name.removesuffix("_tokens") for name in names if name.endswith("_tokens")]
    sides = [
        side
        for side in sides
        if batch.contains_field(side) and has_token_lists(batch, f"{prefix}{side}_tokens")
    ]
    if {"source", "target"} <= set(sides):
        sides = ["source", "target"]
    if len(sides) != 2:
        return [()] * len(batch)
    columns = [
        zip(batch.get_texts(side), batch.get_column(f"{prefix}{side}_tokens", list[str]), strict=True)
        for side in sides
    ]
    return zip(*columns, strict=True)


def _map_to_words(links: Links, references: Links, pair: Sequence[tuple[str, list[str]]]) -> Links:
    """Return `links` between words. Raises ValueError or LookupError if `references` cannot count words."""
    for side, (text, tokens) in enumerate(pair):
        word_count = len(text.split())
        if word_count > len(tokens) or any(link[side] >= word_count for link in references):
            raise ValueError(text)
    sources, targets = (find_word_indices(text, tokens) for text, tokens in pair)
    return {(sources[i], targets[j]) for i, j in links}


def compute_scores(batch_counts: Iterable[Counter[str]]) -> dict[str, Any]:
    """Return the record of `eval links` for `batch_counts`, the results of `count_links`."""
    total = sum(batch_counts, Counter[str]())
    if not total["n"]:
        raise DataError("the input has no records to score")
    if not total["possible"]:
        raise DataError("the references have no links; name them with `gold`")
    if total["retokenized_pairs"] and not total["token_references"]:
        # References that counted tokens would reach beyond the last word of some sentence.
        warn(
            "the references count whitespace-separated words, so links between tokens were mapped to those; "
            'to align such words directly, train and align with `tokenizer="whitespace"`'
        )
        for name in ("predicted", "found_sure", "found_possible"):
            total[name] = total[f"word_{name}"]
    predicted, sure = total["predicted"], total["sure"]
    precision = compute_ratio(total["found_possible"], predicted)
    recall = compute_ratio(total["found_sure"], sure)
    return {
        "aer": 1 - compute_ratio(total["found_sure"] + total["found_possible"], predicted + sure),
        "precision": precision,
        "recall": recall,
        "f1": compute_ratio(2 * precision * recall, precision + recall),
        **{name: total[name] for name in ("n", "predicted", "sure", "possible")},
    }
