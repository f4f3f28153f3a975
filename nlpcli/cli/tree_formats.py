"""The `--to` formats that render trees, for any command that writes a `tree` field."""

from collections.abc import Callable
from functools import partial
from itertools import chain

from nlpcli.records import Batch, Sink
from nlpcli.records.stream import RecordIterator, RecordStream
from nlpcli.records.trees import Tree, parse_tree
lazy from nlpcli.parsing.drawing import draw_tree, format_indented, render_svg
lazy from nlpcli.parsing.records import get_output_trees

TREE_FORMATS = ("trees", "indented", "drawing", "svg")


def _render_trees(format_tree: Callable[[Tree], str], suffix: str, batch: Batch) -> list[str]:
    return [
        "\n".join(format_tree(parse_tree(tree)) + suffix for tree in trees)
        for trees in get_output_trees(batch)
    ]


def write_trees(sink: Sink, records: RecordStream | RecordIterator) -> None:
    """Write `records` to `sink`, whose format may be one of TREE_FORMATS."""
    if sink.format == "svg":
        trees = chain.from_iterable(chain.from_iterable(records.map(get_output_trees)))
        sink.write_text(render_svg(list(map(parse_tree, trees))) + "\n")
    elif sink.format in TREE_FORMATS:
        renderers = {
            "trees": partial(_render_trees, str, ""),
            "indented": partial(_render_trees, format_indented, "\n"),
            "drawing": partial(_render_trees, draw_tree, "\n"),
        }
        sink.write_stream(records, renderers)
    else:
        sink.write_stream(records)
