"""`eval links`."""

from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import field_name_option, input_options, output_options, select_given
from nlpcli.records import Sink, Source
lazy from nlpcli.translation.api import evaluate_links


@define_command("nlpcli align -m aligner.nlp pairs.jsonl | nlpcli eval links --gold gold --possible possible")
@click.option(
    "--gold", metavar="FIELD", help="The field that holds the sure links.  [default: gold, else gold_links]"
)
@click.option(
    "--possible",
    metavar="FIELD",
    help="The field that holds further possible links.  [default: without --gold, possible]",
)
@field_name_option("--predicted", "links", "the aligner's links")
@output_options()
@input_options
def links(source: Source, sink: Sink, **arguments: Any) -> None:
    """Score word links: precision, recall and error rate.

    Precision is against all the reference links, and recall against the sure ones. `aer` is the alignment
    error rate, so lower is better. Among the sure links, 1?2 or 1p2 marks one that is only possible.
    """
    sink.write_records([evaluate_links(source, **select_given(**arguments))])
