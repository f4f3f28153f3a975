"""`stats`."""

from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import (
    cluster_input_options,
    output_options,
    plot_option,
    reject_options,
    select_given,
)
from nlpcli.cli.options.text import text_options
from nlpcli.cli.options.types import IntRange, Utf8Text, create_choice
from nlpcli.records import Sink, Source
from nlpcli.text.prep import MAX_NGRAM
lazy from nlpcli.corpus.quality import compute_quality_signals
lazy from nlpcli.vectors.api import compute_statistics
lazy from nlpcli.vectors.groups import compare_groups


@define_command(
    "nlpcli stats --lower --drop-punctuation --to table book.txt",
    "nlpcli stats --plot zipf.svg docs.jsonl | jq .zipf_exponent",
    "nlpcli stats --by label --keyness --lower --to table train.jsonl",
    "nlpcli stats --per-record docs.jsonl | jq -c 'select(.letter_fraction > 0.8)'",
)
@click.option("--top", type=IntRange(0), default=10, help="The length of each list.")
@click.option(
    "--ngrams",
    type=IntRange(1, MAX_NGRAM),
    default=3,
    help="List the most frequent n-grams of 1 to N tokens. With --per-record, count repeats of N words.",
)
@click.option(
    "--measure",
    type=create_choice("likelihood", "pmi", "t-score"),
    default="likelihood",
    help="How collocations are ranked.",
)
@click.option(
    "--min-count",
    type=IntRange(),
    default=2,
    help="How often a collocation or keyword must occur. Raise it for pmi, which favours rare pairs.",
)
@click.option("--drop-punctuation", is_flag=True, help="Count words only. No n-gram crosses a mark.")
@click.option("--spectrum", is_flag=True, help="Also list the frequencies of frequencies, and plot those.")
@click.option("--by", metavar="FIELD", help="List the terms of each group. Dates are grouped by year.")
@click.option(
    "--period", type=create_choice("year", "month", "day"), help="The part of a date that is its group."
)
@click.option("--keyness", is_flag=True, help="Rank a group's terms by log-likelihood against the rest.")
@click.option(
    "--term",
    type=Utf8Text(),
    metavar="WORD",
    multiple=True,
    help="Follow this word across groups. Repeatable.",
)
@click.option("--per-record", is_flag=True, help="Add quality signals to each record.")
@plot_option("Also draw count against rank, or the result of --spectrum or --by.")
@text_options
@output_options(prefix=True, is_filter=True)
@cluster_input_options
def stats(
    source: Source, sink: Sink, text_arguments: dict[str, Any], per_record: bool, **arguments: Any
) -> None:
    """Describe a corpus, its groups or each record: sizes, n-grams, keywords, quality.

    Writes one record; with --by, one for each group and term; with --per-record, the input with new fields.
    It counts the tokens that `tokenize` gives, with their case and punctuation.
    """
    given = select_given(**arguments)
    if per_record:
        reject_options("cannot be combined with --per-record", *given.keys() - {"ngrams"})
        sink.write_stream(compute_quality_signals(source, **given, **text_arguments))
        return
    reject_options("needs --per-record", "prefix", "output_dir")
    if "by" in given:
        reject_options("cannot be combined with --by", "ngrams", "measure", "spectrum")
        sink.write_records(compare_groups(source, **given, **text_arguments))
    else:
        reject_options("needs --by", "keyness", "period", "term")
        sink.write_records([compute_statistics(source, **given, **text_arguments)])
