"""`eval labels`."""

from collections.abc import Mapping
from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.eval.comparison import comparison_options
from nlpcli.cli.options.common import field_name_option, input_options, output_options, plot_option
from nlpcli.records import Batch, Sink, Source
lazy from nlpcli.metrics.labels import MAX_DENSE_CLASSES, evaluate_labels

Confusion = Mapping[str, Mapping[str, int]]

_CORNER = "gold \\ predicted"
_MAX_HEADER_WIDTH = 80


@define_command(
    "nlpcli classify -m reviews.nlp test.jsonl | nlpcli eval labels --to table",
    "nlpcli classify -m reviews.nlp --as nb test.jsonl > answers.jsonl",
    "nlpcli eval labels --predicted nb_prediction --plot confusion.svg answers.jsonl",
    "nlpcli classify -m reviews.nlp answers.jsonl | nlpcli eval labels --compare nb prediction",
)
@field_name_option("--gold", "label", "the correct label")
@field_name_option("--predicted", "prediction", "the classifier's label")
@click.option(
    "--probabilities",
    metavar="FIELD",
    help="The field that holds {label: p}.  [default: the one beside the prediction, if any]",
)
@plot_option("Also draw the confusion matrix.")
@comparison_options
@output_options()
@input_options
def labels(source: Source, sink: Sink, **options: Any) -> None:
    """Score a classifier's predictions.

    Writes `accuracy`, with its 95% Wilson interval in `accuracy_low` and `accuracy_high`; `precision`,
    `recall` and `f1` as means over the classes; `log_loss`; micro and weighted `averages`; the scores of
    the `classes`; and `confusion` as {gold: {predicted: count}}. 1, 1.0 and "1" are one label. A null
    prediction counts as wrong, and adds `coverage` and `answered_accuracy`.

    If labels are lists, `accuracy` counts exact matches of the whole set, `micro_f1` and `macro_f1` are
    added, and there is no `log_loss` or `confusion`.
    """
    sink.write_records([evaluate_labels(source, **options)], table=_format_table)


def _format_table(batch: Batch) -> Batch:
    if not batch.contains_field("confusion"):
        return batch
    return batch.set_fields(
        {"confusion": [_build_confusion_rows(confusion) for confusion in batch.get_raw_values("confusion")]}
    )


def _build_confusion_rows(confusion: Confusion) -> list[dict[str, Any]]:
    if len(confusion) > MAX_DENSE_CLASSES:
        cells = [(gold, *cell) for gold, row in confusion.items() for cell in row.items()]
        return [{"gold": gold, "predicted": predicted, "count": count} for gold, predicted, count in cells]
    if sum(len(name) + 2 for name in confusion) <= _MAX_HEADER_WIDTH and _CORNER not in confusion:
        return [{_CORNER: gold, **row} for gold, row in confusion.items()]
    # The names are too wide for column headers, so columns are headed by row numbers.
    indices = {name: str(index) for index, name in enumerate(confusion, 1)}
    return [
        {_CORNER: f"{indices[gold]} {gold}", **{indices[name]: count for name, count in row.items()}}
        for gold, row in confusion.items()
    ]
