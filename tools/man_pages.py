"""Writes a man page for each command into man/, from the command's own help."""

import inspect
from collections.abc import Iterator
from pathlib import Path

import click

from nlpcli import __version__
from nlpcli.cli.main import cli

MAN_DIRECTORY = Path(__file__).parent.parent / "man"
_ESCAPES = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti", "^": r"\(ha", '"': r"\(dq"}


def iterate_contexts(
    command: click.Command = cli, parent: click.Context | None = None
) -> Iterator[click.Context]:
    """Yield the context of `command`, under `parent`, and those of all its subcommands."""
    ctx = click.Context(command, parent, command.name, **command.context_settings)
    yield ctx
    if isinstance(command, click.Group):
        for name in command.list_commands(ctx):
            yield from iterate_contexts(command.get_command(ctx, name), ctx)


def get_examples(command: click.Command) -> list[str]:
    """Return the example lines in the help of `command`."""
    return [line.removeprefix("  ") for line in (command.epilog or "").splitlines()[2:]]


def _escape_roff(text: str) -> str:
    escaped = "".join(
        _ESCAPES.get(char, char) if char.isascii() else rf"\[u{ord(char):04X}]" for char in text
    )
    return "\n".join(rf"\&{line}" if line.startswith(".") else line for line in escaped.splitlines())


def _render_paragraphs(text: str) -> Iterator[str]:
    for paragraph in inspect.cleandoc(text).split("\n\n"):
        if paragraph.startswith("\b\n"):
            yield from (".PP", ".nf", _escape_roff(paragraph[2:]), ".fi")
        else:
            yield from (".PP", _escape_roff(paragraph))


def _get_page_name(ctx: click.Context) -> str:
    return ctx.command_path.replace(" ", "-")


def _render_page(ctx: click.Context) -> Iterator[str]:
    command = ctx.command
    yield f'.TH "{_get_page_name(ctx).upper()}" 1 "" "nlpcli {__version__}" "nlpcli manual"'
    yield from (".SH NAME", _escape_roff(f"{_get_page_name(ctx)} - {command.get_short_help_str(200)}"))
    yield from (
        ".SH SYNOPSIS",
        f".B {_escape_roff(ctx.command_path)}",
        _escape_roff(" ".join(command.collect_usage_pieces(ctx))),
    )
    yield from (".SH DESCRIPTION", *list(_render_paragraphs(command.help))[1:])
    yield ".SH OPTIONS"
    for option, description in filter(
        None, (param.get_help_record(ctx) for param in command.get_params(ctx))
    ):
        yield from (".TP", rf"\fB{_escape_roff(option)}\fP", _escape_roff(" ".join(description.split())))
    children = [
        child
        for child in iterate_contexts(command, ctx.parent)
        if child.parent and child.parent.command is command
    ]
    if children:
        yield ".SH COMMANDS"
        for child in children:
            yield from (
                ".TP",
                f".BR {_escape_roff(_get_page_name(child))} (1)",
                _escape_roff(child.command.get_short_help_str(200)),
            )
    yield from (".SH EXAMPLES", ".nf", *map(_escape_roff, get_examples(command)), ".fi")
    if ctx.parent:
        yield from (".SH SEE ALSO", f".BR {_escape_roff(_get_page_name(ctx.parent))} (1)")


def render_pages() -> dict[str, str]:
    """Return the roff source of every page, by file name."""
    return {f"{_get_page_name(ctx)}.1": "\n".join(_render_page(ctx)) + "\n" for ctx in iterate_contexts()}


if __name__ == "__main__":
    for stale_page in MAN_DIRECTORY.glob("*.1"):
        stale_page.unlink()
    for file_name, page in render_pages().items():
        (MAN_DIRECTORY / file_name).write_text(page)
