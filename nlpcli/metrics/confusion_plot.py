"""Plots a confusion matrix."""

from collections.abc import Mapping

from nlpcli import plots
from nlpcli.errors import truncate_text
from nlpcli.records.outputs import escape_control_characters

_MAX_ANNOTATED_CLASSES = 30


def plot_confusion(confusion: Mapping[str, Mapping[str, int]], accuracy: float, path: str) -> None:
    """Draw the dense matrix `confusion` to `path`, with `accuracy` in the title.

    Cells are shaded by their fraction of the row, so that small classes are as visible as large ones.
    """
    size = len(confusion)
    counts = [list(row.values()) for row in confusion.values()]
    fractions = [[count / max(sum(row), 1) for count in row] for row in counts]
    names = [escape_control_characters(truncate_text(" ".join(name.split()), 30)) for name in confusion]
    side = 3 + 0.07 * max(map(len, names)) + size * (0.35 if size <= _MAX_ANNOTATED_CLASSES else 0.15)
    with plots.open_figure(path, (side + 1, side)) as figure:
        axes = figure.subplots()
        # Not imshow: SVG viewers blur an embedded bitmap.
        edges = [index - 0.5 for index in range(size + 1)]
        image = axes.pcolormesh(edges, edges, fractions, cmap="Blues", vmin=0, vmax=1)
        axes.invert_yaxis()
        figure.colorbar(image, label="fraction of the gold class", shrink=0.7)
        axes.set_xticks(range(size), names, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(size), names)
        axes.set(xlabel="predicted", ylabel="gold", title=f"Accuracy {accuracy:.1%}")
        for gold, row in enumerate(counts if size <= _MAX_ANNOTATED_CLASSES else []):
            for predicted, count in enumerate(row):
                if count:
                    color = "white" if fractions[gold][predicted] > 0.55 else "black"
                    axes.text(predicted, gold, str(count), ha="center", va="center", color=color, fontsize=8)
