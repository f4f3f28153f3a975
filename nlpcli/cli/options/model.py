"""The options that select a command's model and a trainer's output."""

import io
import os
from typing import Any

import click

from nlpcli.cli.options.common import Decorator, bundle_options, output_option
from nlpcli.cli.options.types import PATH
from nlpcli.errors import UsageError
from nlpcli.records.inputs import FAILURE_FIELD, Input, open_input
from nlpcli.records.outputs import is_stdout
from nlpcli.records.sink import Sink
from nlpcli.records.stdout import JSON_START, STDOUT
lazy from nlpcli.cli.stdin_probe import peek_stdin, wait_for_stdin
lazy from nlpcli.store.files import is_model, reject_overwriting_records, save
lazy from nlpcli.store.model import Model

_FAILURE_START = b'{"%s"' % FAILURE_FIELD.encode()


def _prepare_model_output(output: str | None) -> str | None:
    if output is None:
        # Shards' counts go to merge, which waits for them, perhaps through a pipe that they share.
        if not click.get_current_context().params.get("counts_only"):
            STDOUT.start_json()
    else:
        # Before the training. The file may be the input of an earlier command, which no option names.
        reject_overwriting_records(output)
    return output


_TRAINER_HELP = (
    "Save the model here (as JSONL if FILE ends in .jsonl) and print a summary.  [default: JSONL on stdout]"
)
model_output_option = bundle_options(
    "output", _prepare_model_output, {"output": output_option(_TRAINER_HELP)}
)
"""Passes `output: str | None`."""


def save_model(model: Model, output: str | None, **summary: Any) -> None:
    """Write `model` to `output`. If that is a file, print `summary`, which defaults to the model's own."""
    header = save(model, output).describe_header()
    fields = {name: header[name] for name in ("kind", "prep") if header[name]}
    print_summary(output, fields | (summary or model.summarize()))


def print_summary(output: str | None, summary: dict[str, Any]) -> None:
    """Print `summary` as one record, unless the model's `output` is stdout."""
    if output is not None and not is_stdout(output):
        Sink().write_records([{"model": click.format_filename(output), **summary}])


def model_name_option(description: str) -> Decorator:
    """Pass `model` unresolved, with `description` as its help."""
    return click.option("-m", "--model", type=PATH, metavar="MODEL", help=description)


def model_option(
    description: str = "The model file.",
    default: str | None = None,
    optional: bool = False,
    needs_input: bool = True,
) -> Decorator:
    """Pass `model`: a name for `load_model`, where `-` is stdin.

    Args:
        description: The option's help.
        default: The model to use if none is named or piped in.
        optional: Whether `model` may be None.
        needs_input: False for a generator, which can run without records.
    """

    def resolve_model(model: str | None) -> str | None:
        files = click.get_current_context().params.get("files")
        has_records_on_stdin = files is not None and (not files or "-" in files)
        if model is None:
            model = (
                detect_piped_model(is_expected=has_records_on_stdin or not (default or optional)) or default
            )
        if model is None and not optional:
            raise UsageError("no model: name one with -m, or pipe one in")
        if model == "-" and has_records_on_stdin and needs_input:
            raise UsageError("stdin holds the model, so name the input files")
        return model

    fallback = f", else {default}" if default else ""
    help = f"{description}  [default: stdin if it holds a model{fallback}]"
    return bundle_options("model", resolve_model, {"model": model_name_option(help)})


def detect_piped_model(is_expected: bool) -> str | None:
    """Return `-` if stdin holds a model. `is_expected` says that the command reads stdin in any case.

    Otherwise stdin may belong to the caller, as in a `while read` loop, and only a model is consumed.
    """
    if os.isatty(0) or not (is_expected or _may_hold_model()):
        return None
    with open_input("-") as stream:
        head = stream.peek_head()
        if head.lstrip().startswith(_FAILURE_START):
            list(stream.read_blocks())  # Raises the failure that the line reports.
    if head and not (is_expected or is_model(head)):
        raise UsageError("stdin has data that is not a model; name the model with -m, or add </dev/null")
    return "-" if is_model(head) else None


def _may_hold_model() -> bool:
    if not wait_for_stdin("no model is read from it; pass -m - to wait for one, or add </dev/null"):
        return False
    head = peek_stdin()
    if head is None or head == JSON_START or is_model(head) or head.lstrip().startswith(_FAILURE_START):
        return True
    return Input("<stdin>", io.BufferedReader(io.BytesIO(head))).compressed
