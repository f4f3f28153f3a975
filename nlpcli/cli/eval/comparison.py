"""The options of the measures that can compare two systems."""

import click

from nlpcli.arguments import MAX_SEED
from nlpcli.cli.options.common import stack_options
from nlpcli.cli.options.types import IntRange
from nlpcli.metrics.systems import DEFAULT_SAMPLES, MAX_SAMPLES, MIN_SAMPLES

comparison_options = stack_options(
    click.option(
        "--compare",
        nargs=2,
        metavar="A B",
        help="Test two systems by paired bootstrap. Each is a prefix of --as, or a field.",
    ),
    click.option(
        "--samples",
        type=IntRange(MIN_SAMPLES, MAX_SAMPLES),
        help=f"The number of resamples of --compare.  [default: {DEFAULT_SAMPLES}]",
    ),
    click.option("--seed", type=IntRange(0, MAX_SEED), help="The random seed of --compare.  [default: 0]"),
)
