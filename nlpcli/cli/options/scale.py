"""The options of the counting trainers for corpora that are too large for one run or for memory."""

import click

from nlpcli.arguments import parse_memory_size

memory_option = click.option(
    "--memory",
    metavar="SIZE",
    callback=lambda ctx, parameter, value: parse_memory_size(value),
    help="The memory budget, such as 2G; the rest goes to temporary files under TMPDIR.  "
    "[default: a quarter of the memory of the machine or its container]",
)

counts_only_option = click.option(
    "--counts-only", is_flag=True, help="Write only the counts, which merge adds up and turns into a model."
)
