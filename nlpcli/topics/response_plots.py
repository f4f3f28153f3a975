"""Plots of what topics predict: their coefficients, or their annotations."""

import math
from typing import Any

import numpy as np

from nlpcli import plots
from nlpcli.errors import truncate_text, warn
from nlpcli.records.batch import Label
from nlpcli.records.labels import format_label
from nlpcli.records.outputs import escape_control_characters
from nlpcli.topics.display import TopicList

_MAX_TOPICS, _MAX_CLASSES, _MAX_BARS = 60, 60, 30
_LABEL_WORDS = 5
_PANELS_PER_ROW = 5


def _format_word(word: Label) -> str:
    return truncate_text(escape_control_characters(format_label(word)), 20)


def _select_first[Item](items: list[Item], max_count: int, name: str) -> list[Item]:
    if len(items) > max_count:
        warn(f"the plot shows the first {max_count} of {len(items)} {name}")
    return items[:max_count]


def _format_topic(topic: dict[str, Any]) -> str:
    words = " ".join(map(_format_word, topic["words"][:_LABEL_WORDS]))
    return f"{words} (#{topic['topic']}, {topic['share']:.0%})"


def plot_coefficients(topics: TopicList, path: str) -> None:
    """Draw the coefficients of `topics` in the file `path`: as sorted bars, or as a heat map by class."""
    if "coefficient" in topics[0]:
        _plot_number_coefficients(topics, path)
    else:
        _plot_class_coefficients(_select_first(topics, _MAX_TOPICS, "topics"), path)


def _plot_number_coefficients(topics: TopicList, path: str) -> None:
    mean = sum(topic["share"] * topic["coefficient"] for topic in topics)
    topics = sorted(_select_first(topics, _MAX_TOPICS, "topics"), key=lambda topic: topic["coefficient"])
    differences = np.array([topic["coefficient"] for topic in topics]) - mean
    with plots.open_figure(path, (9, 1 + 0.24 * len(topics))) as figure:
        axes = figure.add_subplot()
        colors = np.where(differences < 0, "C0", "C3").tolist()
        labels = list(map(_format_topic, topics))
        axes.barh(range(len(topics)), differences, left=mean, tick_label=labels, color=colors)
        axes.axvline(mean, color="black", linewidth=0.8)
        axes.set_xlabel("The prediction for a document of only this topic", fontsize=9)
        axes.tick_params(labelsize=8, left=False)
        axes.spines[["top", "right", "left"]].set_visible(False)


def _plot_class_coefficients(topics: TopicList, path: str) -> None:
    names = _select_first(list(topics[0]["coefficients"]), _MAX_CLASSES, "classes")
    values = np.array([[topic["coefficients"][name] for name in names] for topic in topics])
    order = np.argsort(values.argmax(axis=1), kind="stable")
    limit = float(abs(values).max()) or 1
    with plots.open_figure(path, (6.5 + 0.25 * len(names), 2 + 0.22 * len(topics))) as figure:
        axes = figure.add_subplot()
        image = axes.imshow(values[order], cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
        axes.set_xticks(range(len(names)), list(map(_format_word, names)), rotation=90)
        axes.set_yticks(range(len(topics)), [_format_topic(topics[index]) for index in order])
        axes.tick_params(labelsize=8)
        figure.colorbar(image, label="Coefficient")


def plot_annotations(topics: TopicList, path: str) -> None:
    """Draw two bar charts for each of `topics` in the file `path`: its words, and its annotations."""
    topics = _select_first(topics, _MAX_TOPICS, "topics")
    column_count = min(len(topics), _PANELS_PER_ROW)
    row_count = math.ceil(len(topics) / column_count)
    bar_count = min(max(len(topics[0]["words"]), len(topics[0]["annotations"])), _MAX_BARS)
    with plots.open_figure(path, (4.4 * column_count, row_count * (0.7 + 0.16 * bar_count))) as figure:
        for index, topic in enumerate(topics):
            for side, (field, weights) in enumerate(
                [("words", "weights"), ("annotations", "annotation_weights")]
            ):
                axes = figure.add_subplot(row_count, 2 * column_count, 2 * index + side + 1)
                labels = list(map(_format_word, topic[field][:_MAX_BARS]))
                title = field if side else f"Topic {topic['topic']}: {topic['share']:.1%}"
                axes.barh(range(len(labels)), topic[weights][:_MAX_BARS], tick_label=labels, color=f"C{side}")
                axes.set(xticks=[], ylim=(bar_count - 0.5, -0.5), frame_on=False)
                axes.set_title(title, loc="left", fontsize=9)
                axes.tick_params(labelsize=8, left=False)
