"""Tables and a plot of topics."""

import math
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from scipy.cluster.hierarchy import leaves_list, linkage

from nlpcli import plots
from nlpcli.errors import truncate_text, warn
from nlpcli.numeric.types import Float64Array
from nlpcli.records import Batch
from nlpcli.records.batch import Label, label_to_string
from nlpcli.records.outputs import escape_control_characters

TopicList = list[dict[str, Any]]

_MAX_PANELS = 60
_MAX_BARS = 30
_PANELS_PER_ROW = 5
_MAX_DISPLAYED_TOPICS = 3
_MAX_TREND_TOPICS, _TREND_WORDS, _TRENDS_PER_ROW = 30, 5, 4
_MAX_GROUPS = 100


def format_topic_table(batch: Batch) -> Batch:
    """Return the topic records in `batch` as table rows, with their words joined."""
    return Batch.of(
        {"topic": row["topic"], "share": row["share"], "words": " ".join(row["words"])} for row in batch.rows
    )


def format_mixture_table(batch: Batch, topics: TopicList, field: str) -> Batch:
    """Return `batch` with only the largest proportions in `field`, labelled with words from `topics`."""

    def format_mixture(proportions: list[float]) -> str:
        largest = sorted(range(len(proportions)), key=lambda topic: -proportions[topic])[
            :_MAX_DISPLAYED_TOPICS
        ]
        displayed = [topic for topic in largest if proportions[topic] >= 0.1] or largest[:1]
        return ", ".join(
            f"{proportions[index]:.0%} #{index} {' '.join(topics[index]['words'][:2])}" for index in displayed
        )

    return batch.set_fields({field: list(map(format_mixture, batch.get_raw_values(field)))})


def format_correlations(topic: int, correlations: list[float]) -> str:
    """Return the other topics that have the largest positive `correlations` with `topic`."""
    others = [other for other, correlation in enumerate(correlations) if other != topic and correlation > 0]
    others.sort(key=lambda other: -correlations[other])
    return ", ".join(f"#{other} {correlations[other]:.2f}" for other in others[:_MAX_DISPLAYED_TOPICS])


def _get_plot_size(topics: TopicList) -> tuple[float, float]:
    """Return the width and height of the plot of `topics`, in inches."""
    rows, columns = _get_grid_shape(topics)
    label_width = max(
        len(label) * (0.075 if label.isascii() else 0.11)
        for topic in topics[:_MAX_PANELS]
        for label in _format_labels(topic)
    )
    return max(2.8, 1.8 + label_width) * columns, rows * (
        0.7 + 0.18 * min(len(topics[0]["words"]), _MAX_BARS)
    )


def plot_topics(topics: TopicList, path: str) -> None:
    """Draw a bar chart of the words of each of `topics` in the file `path`."""
    with plots.open_figure(path, _get_plot_size(topics)) as figure:
        _draw_panels(figure, topics)
    _warn_of_omissions(len(topics), _MAX_PANELS, "topics")


def _warn_of_omissions(count: int, limit: int, noun: str) -> None:
    if count > limit:
        warn(f"the plot shows the first {limit} of {count} {noun}")


def _draw_panels(figure: Figure, topics: TopicList) -> None:
    for index, topic in enumerate(topics[:_MAX_PANELS]):
        axes = figure.add_subplot(*_get_grid_shape(topics), index + 1)
        words = _format_labels(topic)
        axes.barh(range(len(words)), topic["weights"][:_MAX_BARS], tick_label=words, color=f"C{index % 10}")
        axes.invert_yaxis()
        axes.set_title(f"Topic {topic['topic']}: {topic['share']:.1%}", loc="left", fontsize=10)
        axes.locator_params(axis="x", nbins=3)
        axes.tick_params(labelsize=8, left=False)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("P(word | topic)", fontsize=9)


def _format_labels(topic: dict[str, Any]) -> list[str]:
    return [_format_label(word) for word in topic["words"][:_MAX_BARS]]


def _format_label(text: str) -> str:
    return truncate_text(escape_control_characters(text), 20)


def _format_title(topic: dict[str, Any]) -> str:
    return f"#{topic['topic']} {' '.join(_format_labels(topic)[:3])}"


def _get_grid_shape(topics: TopicList) -> tuple[int, int]:
    panels = min(len(topics), _MAX_PANELS)
    rows = math.ceil(panels / _PANELS_PER_ROW)
    return rows, math.ceil(panels / rows)


def plot_correlations(topics: TopicList, path: str) -> None:
    """Draw a heat map of the correlations of `topics` in the file `path`, with related topics adjacent."""
    matrix = np.array([topic["correlations"][:_MAX_PANELS] for topic in topics[:_MAX_PANELS]])
    order = _order_by_clusters(matrix)
    labels = [_format_title(topics[index]) for index in order]
    _plot_heat_map(
        matrix[np.ix_(order, order)], labels, labels, "correlation", path, cmap="RdBu_r", vmin=-1, vmax=1
    )
    _warn_of_omissions(len(topics), _MAX_PANELS, "topics")


def _order_by_clusters(similarities: Float64Array) -> list[int]:
    """Return the leaves of the average-linkage clustering of `similarities`, from left to right."""
    if len(similarities) < 3:
        return list(range(len(similarities)))
    distances = 1 - similarities[np.triu_indices(len(similarities), 1)]
    order: list[int] = leaves_list(
        linkage(np.maximum(distances, 0), "average", optimal_ordering=True)
    ).tolist()
    return order


def plot_groups(topics: TopicList, groups: list[tuple[Label, int, Float64Array]], path: str) -> None:
    """Draw a heat map of the mean share of each of `topics` in each of `groups`, in the file `path`."""
    means = np.array([mean[:_MAX_PANELS] for _, _, mean in groups[:_MAX_GROUPS]]).T
    labels = [_format_label(label_to_string(label)) for label, _, _ in groups[:_MAX_GROUPS]]
    titles = [_format_title(topic) for topic in topics[:_MAX_PANELS]]
    _plot_heat_map(means, titles, labels, "mean share", path, cmap="Blues", vmin=0)
    _warn_of_omissions(len(topics), _MAX_PANELS, "topics")
    _warn_of_omissions(len(groups), _MAX_GROUPS, "groups")


def _plot_heat_map(
    matrix: Float64Array, rows: list[str], columns: list[str], quantity: str, path: str, **colors: Any
) -> None:
    row_margin, column_margin = (0.075 * max(map(len, labels)) for labels in (rows, columns))
    size = 2.5 + row_margin + 0.2 * len(columns), 1.5 + column_margin + 0.2 * len(rows)
    with plots.open_figure(path, size) as figure:
        axes = figure.add_subplot()
        figure.colorbar(axes.imshow(matrix, aspect="auto", interpolation="none", **colors), label=quantity)
        axes.set_xticks(range(len(columns)), columns, rotation=90, fontsize=8)
        axes.set_yticks(range(len(rows)), rows, fontsize=8)


def select_leading_words(topic: dict[str, Any]) -> list[str]:
    """Return the words of `topic` with the highest probability in any one period."""
    pairs = [
        pair for period in topic["periods"] for pair in zip(period["weights"], period["words"], strict=True)
    ]
    return list(dict.fromkeys(word for _, word in sorted(pairs, reverse=True)))[:_TREND_WORDS]


def plot_trends(
    topics: TopicList, period_ids: Float64Array, curves: list[tuple[list[str], Float64Array]], path: str
) -> None:
    """Draw the share of each of `topics` over `period_ids`, above its word `curves`, in the file `path`."""
    count = min(len(topics), _MAX_TREND_TOPICS)
    rows = math.ceil(count / _TRENDS_PER_ROW)
    columns = math.ceil(count / rows)
    with plots.open_figure(path, (4.2 * columns, 2.8 * rows)) as figure:
        grid = figure.add_gridspec(2 * rows, columns, height_ratios=[1, 2] * rows)
        for index, (topic, (words, probabilities)) in enumerate(zip(topics[:count], curves, strict=False)):
            row, column = divmod(index, columns)
            share_axes, word_axes = (figure.add_subplot(grid[2 * row + offset, column]) for offset in (0, 1))
            share_axes.set_title(_format_title(topic), loc="left", fontsize=10)
            share_axes.plot(period_ids, [period["share"] for period in topic["periods"]], "k.-")
            lines = word_axes.plot(period_ids, probabilities.T, ".-")
            labels = list(map(_format_label, words))
            word_axes.legend(
                lines,
                labels,
                fontsize=8,
                frameon=False,
                loc="upper left",
                bbox_to_anchor=(1, 1),
                handlelength=1,
            )
            _format_trend_axes(share_axes, "share", period_ids, topic)
            _format_trend_axes(word_axes, "P(word | topic)", period_ids, topic)
            share_axes.tick_params(labelbottom=False)
    _warn_of_omissions(len(topics), _MAX_TREND_TOPICS, "topics")


def _format_trend_axes(axes: Axes, quantity: str, period_ids: Float64Array, topic: dict[str, Any]) -> None:
    # Ticks are at periods with documents, and far enough apart for their labels.
    ticks = [0]
    for index, period_id in enumerate(period_ids):
        if period_id - period_ids[ticks[-1]] > (period_ids[-1] - period_ids[0]) / 3.5:
            ticks.append(index)
    axes.set_xticks(period_ids[ticks], [str(topic["periods"][index]["period"]) for index in ticks])
    axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    axes.set_ylabel(quantity, fontsize=8)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
