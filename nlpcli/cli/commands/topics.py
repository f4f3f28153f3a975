"""`topics-train` and `topics`."""

from contextlib import suppress
from functools import partial
from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import (
    cluster_input_options,
    field_name_option,
    filter_output_options,
    id_field_option,
    input_options,
    plot_option,
    reject_options,
    seed_option,
    select_given,
    was_given,
)
from nlpcli.cli.options.model import model_option, model_output_option, save_model
from nlpcli.cli.options.text import bag_options, cutoff_options
from nlpcli.cli.options.types import FloatRange, IntRange, Utf8Text, create_choice
from nlpcli.errors import UsageError
from nlpcli.records import Batch, Sink, Source
from nlpcli.topics.algorithms import ALGORITHMS
from nlpcli.topics.settings import (
    CALENDAR_PERIODS,
    DEFAULTS,
    ITERATIONS,
    MAX_PRIOR,
    MAX_TIME,
    MAX_TOPICS,
    MIN_PERIOD,
    MIN_PRIOR,
    TOP_WORDS,
)
lazy from nlpcli.store.files import load
lazy from nlpcli.topics import display
lazy from nlpcli.topics.api import train_topic_model
lazy from nlpcli.topics.corrlda import CorrespondenceTopicModel
lazy from nlpcli.topics.model import TopicModel

_PASSES = ", ".join(f"{passes} for {algorithm}" for algorithm, passes in ITERATIONS.items())
_LIST_OPTIONS = ("list_topics", "top", "plot", "model", "to", "output", "jobs")


def _parse_period(value: str) -> str | float:
    if value.lower() in CALENDAR_PERIODS:
        return value.lower()
    with suppress(ValueError):
        if MIN_PERIOD <= float(value) <= MAX_TIME:
            return float(value)
    raise ValueError(f"{value!r} is not a positive number or one of {', '.join(CALENDAR_PERIODS)}")


@define_command(
    "nlpcli topics-train --topics 10 -o topics.nlp docs.jsonl",
    "nlpcli topics-train --algorithm hdp docs.jsonl | nlpcli topics --list --to table",
    "nlpcli topics-train --algorithm slda -k 4 train.jsonl | nlpcli topics --list --to table",
    "nlpcli topics-train --algorithm ctm -k 5 docs.jsonl | nlpcli topics --plot correlations.svg",
)
@click.option(
    "--algorithm",
    type=create_choice(*ITERATIONS),
    default=DEFAULTS.algorithm,
    help=" ".join(f"{name}: {entry.summary}." for name, entry in ALGORITHMS.items()),
)
@click.option(
    "-k",
    "--topics",
    type=IntRange(1, MAX_TOPICS),
    default=DEFAULTS.topics,
    metavar="K",
    help="The number of topics, for corrlda 50 by default; for hdp, the number to start from.",
)
@click.option("--iterations", type=IntRange(), help=f"Passes over the corpus.  [default: {_PASSES}]")
@click.option(
    "--alpha",
    type=FloatRange(MIN_PRIOR, MAX_PRIOR),
    metavar="X",
    help="Each topic's prior count in a document; for hdp, their sum.  [default: estimated]",
)
@click.option(
    "--beta",
    type=FloatRange(MIN_PRIOR, MAX_PRIOR),
    metavar="X",
    help="Each term's prior count in a topic.  [default: estimated]",
)
@click.option(
    "--max-topics",
    type=IntRange(1, MAX_TOPICS),
    default=DEFAULTS.max_topics,
    metavar="K",
    help="For hdp: the maximum number of topics.",
)
@click.option(
    "--batch-size",
    type=IntRange(),
    default=DEFAULTS.batch_size,
    help="For lda-vb: the documents in an update.",
)
@field_name_option("--label-field", "label", "what slda and corrlda predict")
@click.option(
    "--task",
    type=create_choice("classify", "regress"),
    help="For slda: predict a class or a number.  [default: regress, if most labels are numbers]",
)
@field_name_option("--time-field", DEFAULTS.time_field, "the year, date or number for dtm")
@click.option(
    "--period",
    type=_parse_period,
    metavar="LENGTH",
    help=f"For dtm: a number (of years, for dates), or one of {', '.join(CALENDAR_PERIODS)}.  "
    "[default: a round length that gives at most 20 periods]",
)
@seed_option()
@click.option("--keep-all", is_flag=True, help="Drop no terms but those that other options name.")
@cutoff_options
@bag_options
@model_output_option
@input_options
def topics_train(
    source: Source,
    output: str | None,
    text_arguments: dict[str, Any],
    cutoffs: dict[str, Any],
    **arguments: Any,
) -> None:
    """Find the topics of a corpus.

    From text, `tokens` or `bow` it drops the stop words of the corpus's language, numbers, single letters,
    terms that are in fewer than 5 documents (in a small corpus, fewer), and terms that are spread evenly
    over most of the corpus. The summary lists them in `dropped`.
    """
    save_model(train_topic_model(source, **select_given(**arguments), **cutoffs, **text_arguments), output)


@define_command(
    "nlpcli topics -m topics.nlp docs.jsonl",
    "nlpcli topics -m topics.nlp --list --to table --plot topics.svg",
)
@model_option("A model from topics-train.", needs_input=False)
@click.option("--list", "list_topics", is_flag=True, help="Write a record for each topic, and read no input.")
@click.option(
    "--top",
    type=IntRange(),
    default=TOP_WORDS,
    help="Words for each topic of --list, hits for each --query, or annotations of corrlda (then 5).",
)
@click.option(
    "-q",
    "--query",
    type=Utf8Text(),
    multiple=True,
    help="For corrlda: rank the documents for these annotations. Repeatable.",
)
@id_field_option
@click.option(
    "--by", metavar="FIELD", help="Write the mean `topics` of the documents with each value of FIELD."
)
@plot_option("Also draw the groups of --by. Otherwise draw the topics, and imply --list.")
@bag_options
@filter_output_options()
@cluster_input_options
def topics(
    source: Source,
    sink: Sink,
    text_arguments: dict[str, Any],
    model: str,
    list_topics: bool,
    top: int,
    query: tuple[str, ...],
    id_field: str | None,
    by: str | None,
    plot: str | None,
) -> None:
    """Infer each document's mixture of topics, or list the topics.

    Adds `topics`: a proportion for each topic, in the model's order. With --list, each record has
    `topic`, `words` (best first), `weights` (their probabilities) and `share` (its fraction of the tokens).
    A ctm model adds `correlations`, and a dtm model `periods`.

    An slda or corrlda model also adds `prediction`, and lists coefficients or annotations. With --query,
    it writes each query with the best documents as `hits`.
    """
    list_topics = list_topics or (bool(plot) and by is None)
    if by is not None:
        reject_options("cannot be combined with --by", "query", "top", "prefix")
    if query:
        reject_options("cannot be combined with --query", "list_topics", "plot", "prefix")
    else:
        reject_options("is for --query", "id_field")
    if list_topics:
        _reject_input_options(source)
    elif model == "-" and source.reads_stdin:
        raise UsageError("stdin holds the model, so name the input files, or pass --list")
    topic_model = TopicModel.deserialize(load(model, "topics"))
    if query:
        if not isinstance(topic_model, CorrespondenceTopicModel):
            raise UsageError("--query needs a model from `topics-train --algorithm corrlda`")
        rankings = topic_model.rank_records(source, query=query, top=top, id_field=id_field, **text_arguments)
        sink.write_records(rankings, table=_format_hit_rows)
    elif list_topics:
        sink.write_records(topic_model.list_topics(top=top, plot=plot), table=topic_model.format_listing)
    else:
        if was_given("top") and not isinstance(topic_model, CorrespondenceTopicModel):
            raise UsageError("--top is for --list, --query, or the predictions of a corrlda model")
        labels = topic_model.listing(2) if sink.format == "table" else []
        table = partial(display.format_mixture_table, topics=labels, field=f"{sink.prefix}topics")
        if by is None:
            sink.write_stream(
                topic_model.apply(source, **select_given(top=top), **text_arguments), table=table
            )
        else:
            sink.write_records(
                topic_model.average_topics(source, by=by, plot=plot, **text_arguments), table=table
            )


def _format_hit_rows(batch: Batch) -> Batch:
    return Batch.of(
        {"query": record["text"], "rank": rank, **hit}
        for record in batch.records()
        for rank, hit in enumerate(record["hits"], 1)
    )


def _reject_input_options(source: Source) -> None:
    if source.paths:
        raise UsageError(f"--list reads no documents; if {source.paths[0]} is the model, name it with -m")
    names = [parameter.name for parameter in click.get_current_context().command.params]
    reject_options(
        "is for documents, not for --list", *(name for name in names if name and name not in _LIST_OPTIONS)
    )
