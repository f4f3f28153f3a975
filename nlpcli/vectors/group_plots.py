"""Plots of term frequencies and keyness by group."""

import math
from collections import defaultdict
from typing import Any

from matplotlib.axes import Axes

from nlpcli.errors import DataError, truncate_text, warn
from nlpcli.plots import open_figure

_MAX_PANELS = 24
_MAX_BARS = 40
_MAX_TICKS = 20
_AXIS_LABELS = {"per_million": "occurrences per million tokens", "log_likelihood": "log-likelihood"}


def plot_groups(path: str, records: list[dict[str, Any]], field: str, measure: str, by_term: bool) -> None:
    """Plot `measure` of `records`, which are grouped by `field`, to `path`.

    With `by_term`, each term is a series across the groups. Otherwise each group is a bar chart.
    """
    if not records:
        raise DataError("no group has a term to list, so there is nothing to plot")
    groups: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for record in records:
        groups[record["group"] or f"(no {field})"].append(record)
    if by_term:
        with open_figure(path, (8, 4.8)) as figure:
            _draw_series(figure.subplots(), groups, field, measure)
        return
    bar_count = min(max(map(len, groups.values())), _MAX_BARS)
    panels = list(groups.items())[:_MAX_PANELS]
    is_truncated = sum(len(rows[:bar_count]) for _, rows in panels) < len(records)
    warn(f"the plot shows only the first {_MAX_PANELS} groups and {_MAX_BARS} terms of each", is_truncated)
    column_count = math.ceil(math.sqrt(len(panels))) if len(panels) > 3 else len(panels)
    row_count = math.ceil(len(panels) / column_count)
    with open_figure(path, (3.6 * column_count, (0.9 + 0.22 * bar_count) * row_count + 0.3)) as figure:
        for number, (name, rows) in enumerate(panels, 1):
            # Log-likelihood grows with a group's size, so one scale would hide the small groups.
            shared_axes = figure.axes[0] if figure.axes and measure == "per_million" else None
            axes = figure.add_subplot(row_count, column_count, number, sharex=shared_axes)
            positions = range(len(rows[:bar_count]))
            axes.barh(positions, [rows[index][measure] for index in positions])
            axes.set_yticks(positions, [truncate_text(rows[index]["term"], 20) for index in positions])
            axes.set(title=truncate_text(name, 28), ylim=(bar_count - 0.5, -0.5))
            axes.locator_params("x", nbins=4)
        figure.supxlabel(_AXIS_LABELS[measure], fontsize="medium")


def _draw_series(axes: Axes, groups: dict[str, list[dict[str, Any]]], field: str, measure: str) -> None:
    """Draw lines over years or other integers, with their gaps, and bars over any other groups."""
    is_numeric = all(name.isdecimal() and len(name) < 10 for name in groups)
    positions = [int(name) for name in groups] if is_numeric else list(range(len(groups)))
    series = list(zip(*groups.values(), strict=True))
    handles: list[Any] = []
    for index, rows in enumerate(series):
        values = [math.copysign(row[measure] or 0, row.get("log_ratio") or 1) for row in rows]
        if is_numeric or len(groups) > _MAX_TICKS:
            handles += axes.plot(positions, values, marker="o", markersize=4)
        else:
            width = 0.8 / len(series)
            handles.append(axes.bar([x - 0.4 + width * (index + 0.5) for x in positions], values, width))
    step = math.ceil(len(groups) / _MAX_TICKS)
    labels = [truncate_text(name, 20) for name in groups]
    axes.set_xticks(positions[::step], labels[::step], rotation=45, ha="right", rotation_mode="anchor")
    axes.set(xlabel=field, ylabel=_AXIS_LABELS[measure], ylim=(min(0, axes.get_ylim()[0]), None))
    axes.legend(handles, [rows[0]["term"] for rows in series], loc="upper left", bbox_to_anchor=(1, 1))
