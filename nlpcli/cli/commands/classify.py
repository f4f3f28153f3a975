"""`classify` and `nb-classify`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import (
    cluster_input_options,
    filter_output_options,
    reject_options,
    select_given,
    stack_options,
)
from nlpcli.cli.options.model import model_option
from nlpcli.cli.options.neural import device_option
from nlpcli.cli.options.text import bag_options
from nlpcli.cli.options.types import FloatRange, IntRange
from nlpcli.records import Batch, Sink, Source
from nlpcli.records.labels import format_label
from nlpcli.records.targets import to_label_list
lazy from nlpcli.classify.models import deserialize, load_classifier
lazy from nlpcli.store.files import load
lazy from nlpcli.store.model import Model

_classifier_options = stack_options(
    model_option("The classifier."),
    click.option(
        "--top", type=IntRange(), help="Keep only the N likeliest classes in `probabilities`, best first."
    ),
    click.option(
        "--threshold",
        type=FloatRange(0, 1),
        metavar="P",
        help="Abstain, with a null prediction, where no class is at least this likely. "
        "For lists: predict the labels that are.",
    ),
    click.option(
        "--explain",
        type=IntRange(),
        help="Add `runner_up`, and in `explanation` the N terms that most moved the log odds against it.",
    ),
    click.option("--scores", is_flag=True, help="Add `scores`, of which `probabilities` is the softmax."),
    bag_options,
    filter_output_options("text"),
    cluster_input_options,
)


def _write_predictions(
    load_model: Callable[[str], Model], model: str, source: Source, sink: Sink, **values: Any
) -> None:
    options = select_given(**values)
    if sink.format == "text":
        reject_options("is about fields that --to text does not show", "top", "explain", "scores")
    classifier = load_model(model)
    has_probabilities = getattr(classifier, "has_probabilities", True)
    # Truncating the probabilities, which are not shown, saves time.
    if sink.format == "text" and has_probabilities:
        options["top"] = 1
    stream = classifier.apply(source, **options)
    table = partial(_format_table, sink.prefix, has_probabilities, "explain" in options)
    sink.write_stream(stream, {"text": _render_predictions}, table)


def _render_predictions(batch: Batch) -> list[str]:
    label_lists = map(to_label_list, batch.get_raw_values("prediction"))
    return [" ".join("\t".join(map(format_label, labels)).splitlines()) for labels in label_lists]


def _format_table(prefix: str, has_probabilities: bool, has_explanation: bool, batch: Batch) -> Batch:
    """Sort the classes by probability, so that a truncated column still shows the likeliest."""
    columns: dict[str, list[Any]] = {}
    if has_probabilities:
        columns[prefix + "probabilities"] = [
            dict(sorted(probabilities.items(), key=lambda item: -item[1]))
            for probabilities in batch.get_raw_values(prefix + "probabilities")
        ]
    if has_explanation:
        columns[prefix + "explanation"] = [
            ", ".join(f"{item['term']} {item['contribution']:+.2f}" for item in items)
            for items in batch.get_raw_values(prefix + "explanation")
        ]
    return batch.set_fields(columns)


@define_command(
    'echo "A lovely room." | nlpcli classify -m reviews.nlp --explain 3',
    "nlpcli classify -m reviews.nlp --top 1 --threshold 0.8 test.jsonl",
    "nlpcli classify -m reviews.nlp test.jsonl | nlpcli eval labels",
)
@device_option
@_classifier_options
def classify(text_arguments: dict[str, Any], **values: Any) -> None:
    """Label documents with any classifier.

    The model comes from linear-train or nb-train; or, with the neural extra, from neural-train, finetune,
    a directory or a hub owner/name. Adds `prediction`, `probabilities` ({label: p}) and `known`, the number
    of the record's distinct terms that the model knew. The model repeats its --field and its steps, so text
    options are needed only to name another field, or a tokenizer for a model that was trained on your own
    tokens. --to text writes just the labels, one on each line.

    A model that was trained on lists writes a list as `prediction`. One from --task regress writes a
    number, and its 95% `prediction_interval` instead of `probabilities`.
    """
    _write_predictions(load_classifier, **text_arguments, **values)


@define_command(
    'echo "A lovely room." | nlpcli nb-classify -m reviews.nlp',
    "nlpcli nb-train train.jsonl | nlpcli nb-classify test.jsonl | nlpcli eval labels",
)
@_classifier_options
def nb_classify(text_arguments: dict[str, Any], **values: Any) -> None:
    """Label documents with a naive Bayes model.

    The model comes from nb-train, or is hand-written JSONL. Adds `prediction`, `probabilities`
    ({label: p}) and `known`, the number of the record's distinct terms that the model knew; other terms
    are ignored. With --scores, the multinomial and bernoulli variants give ln(prior * likelihood).
    --to text writes just the labels, one on each line.
    """
    _write_predictions(lambda name: deserialize(load(name, "nb")), **text_arguments, **values)
