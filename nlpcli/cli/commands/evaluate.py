"""The `eval` group."""

import click

from nlpcli.cli.base import LazyGroup, format_examples
from nlpcli.cli.command_registry import MEASURES
from nlpcli.errors import UsageError


class _MeasureGroup(LazyGroup):
    """Accepts the measures' option --compare before the measure's name too."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args[:1] == ["--compare"]:
            if len(args) < 4 or args[3] not in self.list_commands(ctx):
                raise UsageError(
                    "--compare needs two systems and then a measure, as in: --compare A B labels"
                )
            measure = self.get_command(ctx, args[3])
            if measure and not any(parameter.name == "compare" for parameter in measure.params):
                raise UsageError(f"--compare is for labels, tags, ranking and translation, not {args[3]}")
            args = [args[3], *args[:3], *args[4:]]
        return super().parse_args(ctx, args)


@click.group(
    "eval",
    cls=_MeasureGroup,
    sections=MEASURES,
    epilog=format_examples("nlpcli tag test.conllu | nlpcli eval tags --to table"),
)
def evaluate() -> None:
    """Score predictions against references.

    Each measure writes one record with lower-case keys. Proportions range from 0 to 1.

    With --compare A B, before or after the measure's name, labels, tags, ranking and translation test two
    systems on one stream by paired bootstrap.
    """
