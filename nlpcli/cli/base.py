"""The click base classes of every command."""

import os
from collections import Counter
from collections.abc import Callable
from importlib import import_module
from typing import Any
lazy from difflib import get_close_matches

import click

from nlpcli.errors import UsageError
lazy from nlpcli.cli.options.common import prepare_outputs

OUTPUT_PIPE = "nlpcli.output_pipe"
"""The key in `ctx.meta` of a descriptor for the FIFO that `-o` names."""


def format_examples(*lines: str) -> str:
    """Return the epilog of --help that shows the example command `lines`."""
    # \b keeps click from re-wrapping the lines.
    return f"\b\nExample{'s' * (len(lines) > 1)}:\n" + "\n".join(f"  {line}" for line in lines)


class Command(click.Command):
    """A command that rejects repeated options, and checks its outputs before it runs."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Lets `main` name the command, and find its output, when it fails.
        ctx.ensure_object(list).append(ctx)
        if not ctx.resilient_parsing:
            self._reject_repeated_options(ctx, args)
        return super().parse_args(ctx, args)

    def _reject_repeated_options(self, ctx: click.Context, args: list[str]) -> None:
        """click would keep the last value of a single-valued option, and drop the others."""
        _, _, occurrences = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(occurrences).items():
            if count > 1 and not option.multiple:
                names = " or ".join(name for name in (*option.opts, *option.secondary_opts) if name[1] == "-")
                raise UsageError(f"{names} is given {count} times, but takes one value; give it once")

    def invoke(self, ctx: click.Context) -> None:
        try:
            prepare_outputs(ctx)
            super().invoke(ctx)
        except BrokenPipeError:
            # The reader closed the pipe early, as `head` does. That is not a failure.
            discard_stdout()


def discard_stdout() -> None:
    """Redirect stdout to /dev/null, so that the interpreter does not retry a failed write at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def define_command(*example_lines: str) -> Callable[[Callable[..., None]], click.Command]:
    """Make a function a command, with `example_lines` at the end of its help."""
    return click.command(
        cls=Command, epilog=format_examples(*example_lines), context_settings={"show_default": True}
    )


class LazyGroup(click.Group):
    """Imports commands on demand. `sections` maps each heading to its commands' names and modules."""

    def __init__(self, *args: Any, sections: dict[str, dict[str, str]], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._sections = sections
        self._modules = {name: module for section in sections.values() for name, module in section.items()}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._modules:
            return None
        module = import_module(f"nlpcli.cli.{self._modules[cmd_name]}")
        commands = (value for value in vars(module).values() if isinstance(value, click.Command))
        return next((command for command in commands if command.name == cmd_name), None)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self._modules and not ctx.resilient_parsing:
            matches = " or ".join(get_close_matches(args[0], self._modules, 2))
            ctx.fail(f'no command "{args[0]}"' + (f"; did you mean {matches}?" if matches else ""))
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        name_width = max(map(len, self._modules))
        for heading, names in self._sections.items():
            commands = {name: command for name in names if (command := self.get_command(ctx, name))}
            with formatter.section(heading):
                formatter.write_dl(
                    [
                        (name.ljust(name_width), command.get_short_help_str(200))
                        for name, command in commands.items()
                    ]
                )
