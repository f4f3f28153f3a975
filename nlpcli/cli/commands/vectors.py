"""`bow`, `tfidf` and `tfidf-train`."""

import math
from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import (
    check_output_path,
    cluster_input_options,
    filter_output_options,
    reject_options,
    stack_options,
)
from nlpcli.cli.options.model import model_option, model_output_option, save_model
from nlpcli.cli.options.scale import counts_only_option
from nlpcli.cli.options.text import bag_options, cutoff_options
from nlpcli.cli.options.types import PATH, IntRange, create_choice
from nlpcli.records import Sink, Source
lazy from nlpcli.store.files import load
lazy from nlpcli.vectors.api import compute_bow, compute_tfidf, train_tfidf_model
lazy from nlpcli.vectors.tfidf import TfidfModel


def _parse_log_base(ctx: click.Context, parameter: click.Parameter, text: str) -> float:
    try:
        base = math.e if text == "e" else float(text)
        if 1 < base <= 1e100:
            return base
    except ValueError:
        pass
    raise click.BadParameter(f'"{text}" is neither e nor a number above 1')


_scheme_options = stack_options(
    click.option(
        "--scheme",
        type=create_choice("textbook", "sklearn"),
        default="textbook",
        help="textbook: count / length × log(N / df). "
        "sklearn: count × (log((1 + N) / (1 + df)) + 1), scaled to unit length.",
    ),
    click.option("--sublinear", is_flag=True, help="Take 1 + log(count) as the tf."),
    click.option(
        "--log-base",
        default="e",
        metavar="BASE",
        callback=_parse_log_base,
        help="The base of the logarithms.",
    ),
    click.option(
        "--norm",
        type=create_choice("l2", "l1", "none"),
        help="Scale each document's weights to this unit.  [default: none; for sklearn, l2]",
    ),
)


@define_command(
    'echo "Owls hunt mice. Cats hunt mice too." | nlpcli bow',
    "nlpcli bow --dense --max-terms 500 --save-vocabulary terms.txt train.jsonl",
    "nlpcli bow --dense --vocabulary terms.txt test.jsonl",
)
@click.option("--dense", is_flag=True, help="Also write `vector`: a count for every term of the vocabulary.")
@click.option("--one-hot", is_flag=True, help="Also write `one_hot`: a row of zeros and a one for each word.")
@click.option(
    "--vocabulary",
    type=PATH,
    metavar="FILE",
    help="Count only these terms, one on each line, in column order.  [default: the corpus's, sorted]",
)
@click.option(
    "--save-vocabulary",
    type=PATH,
    metavar="FILE",
    callback=check_output_path,
    help="Write the corpus's terms here, in column order.",
)
@cutoff_options
@bag_options
@filter_output_options()
@cluster_input_options
def bow(
    source: Source, sink: Sink, text_arguments: dict[str, Any], cutoffs: dict[str, Any], **arguments: Any
) -> None:
    """Count each document's terms: a bag of words.

    Adds `bow`, as {term: count}. Terms are in lower case, without punctuation. Options that need the
    corpus's own vocabulary read all of the input before they write a record.
    """
    sink.write_stream(
        compute_bow(source, prefix=sink.prefix or None, **arguments, **cutoffs, **text_arguments)
    )


@define_command(
    "nlpcli tfidf --top 5 --to table docs.jsonl",
    "nlpcli tfidf-train -o idf.nlp train.jsonl && nlpcli tfidf -m idf.nlp test.jsonl",
)
@model_option("A model from tfidf-train; without one, the input is its own corpus.", optional=True)
@click.option(
    "--top", type=IntRange(), help="Keep each document's N highest-weighted terms, in descending order."
)
@_scheme_options
@cutoff_options
@bag_options
@filter_output_options()
@cluster_input_options
def tfidf(
    source: Source,
    sink: Sink,
    text_arguments: dict[str, Any],
    cutoffs: dict[str, Any],
    top: int | None,
    model: str | None,
    **scheme: Any,
) -> None:
    """Weight each document's terms by tf-idf.

    Adds `tfidf`, as {term: weight}. With a model, documents stream. Without one, they are kept in a
    temporary file (under TMPDIR) until the last has been counted.
    """
    arguments: dict[str, Any] = {"top": top, "prefix": sink.prefix or None, **text_arguments}
    if model is None:
        sink.write_stream(compute_tfidf(source, **arguments, **scheme, **cutoffs))
    else:
        reject_options("is fixed by the model; give it to tfidf-train", *scheme, *cutoffs)
        sink.write_stream(TfidfModel.deserialize(load(model, "tfidf")).apply(source, **arguments))


@define_command("nlpcli tfidf-train --scheme sklearn --min-df 2 -o idf.nlp train.jsonl")
@_scheme_options
@cutoff_options
@counts_only_option
@bag_options
@model_output_option
@cluster_input_options
def tfidf_train(
    source: Source,
    output: str | None,
    text_arguments: dict[str, Any],
    cutoffs: dict[str, Any],
    **arguments: Any,
) -> None:
    """Compute a vocabulary and its idf, for `tfidf -m`."""
    save_model(train_tfidf_model(source, **arguments, **cutoffs, **text_arguments), output)
