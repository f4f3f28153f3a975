"""Rewrites the parameters that library messages name, in backticks, as command-line options."""

import re
import sys
from collections.abc import Iterator

import click

# Quoted text may be the user's, so it is matched first and kept.
_QUOTED = r"""(?<!\w)".*?"(?![\w"])|(?<!\w)'.*?'(?![\w'])"""
_PARAMETER = r"`(?P<name>[a-z][a-z0-9_]*)(?:=(?P<value>[^`]*))?`"


def format_message(message: str, ctx: click.Context) -> str:
    """Rewrite `min_df` in `message` as --min-df and `unit="file"` as --unit file, for `ctx`."""

    def format_match(match: re.Match[str]) -> str:
        name, value = match["name"], match["value"]
        if name == "data":
            return "the input"
        options = (option for option in _iterate_options(ctx) if _has_name(option, name))
        if not name or not (option := next(options, None)):
            return match[0]
        if value is None:
            return get_option_name(option)
        if value == "False" and option.secondary_opts:
            return option.secondary_opts[-1]
        flag = next(flag for flag in option.opts if flag.startswith("--"))
        if value in ("False", "None"):
            return f"no {flag}"
        return flag if value == "True" else f"{flag} {re.sub(r'^(["\'])(.+)\1$', r'\2', value)}"

    arguments = [re.escape(argument) for argument in sys.argv[1:] if "`" in argument]
    return re.sub("|".join([*arguments, _QUOTED, _PARAMETER]), format_match, message)


def get_option_name(option: click.Parameter) -> str:
    """Return the long name of `option`: the alias or negation on the command line, if any, else the first."""
    names = [name for name in (*option.opts, *option.secondary_opts) if name.startswith("--")] or option.opts
    typed_names = {argument.partition("=")[0] for argument in sys.argv[1:]}
    return next((name for name in names if name in typed_names), names[0])


def _has_name(option: click.Option, name: str) -> bool:
    return option.name == name or f"--{name.replace('_', '-')}" in option.opts


def _iterate_options(ctx: click.Context) -> Iterator[click.Option]:
    """Yield the options of the running command, and then of all others, which a hint may refer to."""
    commands = [ctx.command, ctx.find_root().command]
    while commands:
        command = commands.pop(0)
        yield from (option for option in command.params if isinstance(option, click.Option))
        if isinstance(command, click.Group):
            commands += filter(None, (command.get_command(ctx, name) for name in command.list_commands(ctx)))
