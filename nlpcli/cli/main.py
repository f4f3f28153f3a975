"""The `nlpcli` executable: runs a command, and turns any failure into one line and an exit code."""

import fcntl
import os
import sys
from contextlib import suppress

import click

from nlpcli import __version__
from nlpcli.cli.base import OUTPUT_PIPE, LazyGroup, discard_stdout, format_examples
from nlpcli.cli.command_registry import COMMANDS
from nlpcli.cli.signals import SignalHandler, SignalInterrupt
from nlpcli.errors import NlpcliError, collect_warnings
from nlpcli.execution.allocator import tune_allocator
lazy from nlpcli.cli.messages import format_message
lazy from nlpcli.execution import threads
lazy from nlpcli.records.batch import encode_json
lazy from nlpcli.records.inputs import FAILURE_FIELD
lazy from nlpcli.records.outputs import escape_control_characters, is_stdout
lazy from nlpcli.records.stdout import STDOUT, is_pipe


@click.group(
    "nlpcli",
    cls=LazyGroup,
    sections=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog=format_examples(
        "echo 'The dog barked.' | nlpcli tag",
        "nlpcli tokenize train.jsonl | nlpcli bow | nlpcli nb-train -o model.nlp",
        "nlpcli nb-classify -m model.nlp test.jsonl | nlpcli eval labels",
    ),
)
@click.version_option(__version__, prog_name="nlpcli")
def cli() -> None:
    """Natural language processing as Unix filters.

    Each command reads JSONL or text from the files named, or from stdin, and writes JSONL: the same
    records, with its own fields added. The exit status is 1 for invalid data, 2 for a usage error, and 130
    after Ctrl-C.
    """


def main() -> int:
    """Run the command in `sys.argv`, print its warnings and error, and return its exit status."""
    _tune_process()
    contexts: list[click.Context] = []
    signal_handler = SignalHandler()
    with collect_warnings() as warnings:
        try:
            signal_handler.install_handlers()
            code, message = _run_command(contexts)
            signal_handler.restore_handlers()
        except SignalInterrupt:
            signal_handler.restore_handlers()
    if signal_handler.exit_code:
        code, message = signal_handler.exit_code, "interrupted"
    ctx = contexts[-1] if contexts else None
    for warning, count in warnings.items():
        _print_line(_format_line(f"warning: {warning}", ctx) + (f" ({count} times)" if count > 1 else ""))
    if message:
        _print_line(line := _format_line(message, ctx))
        _propagate_failure(line, ctx, is_mid_line=code > 128)
    if signal_handler.exit_code and threads.has_running_threads():
        os._exit(code)  # The interpreter would wait for them.
    return code


def _tune_process() -> None:
    # Idle BLAS threads use CPU time at start-up; commands that multiply matrices raise the count.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # pyarrow's own allocator would keep a second pool of memory beside glibc's.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    tune_allocator()
    # A pipe that holds a whole batch lets both of its ends work at once. Only Linux can resize one.
    with suppress(AttributeError, OSError):
        fcntl.fcntl(1, fcntl.F_SETPIPE_SZ, 2**20)


def _run_command(contexts: list[click.Context]) -> tuple[int, str]:
    try:
        return cli.main(prog_name="nlpcli", standalone_mode=False, obj=contexts) or 0, ""
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code, ""
    except click.ClickException as error:
        message = " ".join(error.format_message().split()).rstrip(".")
        return (
            error.exit_code,
            f"{message[:1].lower()}{message[1:]}{'' if message.endswith('?') else '; see --help'}",
        )
    except NlpcliError as error:
        return error.exit_code, str(error)
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        return 1, cause if error.filename is None else f"{error.filename}: {cause}"
    except RecursionError:
        return 1, "the input is nested too deeply"
    except MemoryError:
        return 1, "out of memory; allow more, or use fewer jobs (-j), shorter records or a smaller model"


def _format_line(message: str, ctx: click.Context | None) -> str:
    if ctx is None:
        return f"nlpcli: {message}"
    return f"{ctx.command_path}: {format_message(message, ctx) if '`' in message else message}"


def _print_line(message: str) -> None:
    line = escape_control_characters(message).replace("\n", "\\n") + "\n"
    # stderr may be full or closed, and the failure must still go down the pipe.
    with suppress(OSError, AttributeError):
        os.write(sys.stderr.fileno(), line.encode(sys.stderr.encoding, "backslashreplace"))


def _propagate_failure(message: str, ctx: click.Context | None, is_mid_line: bool) -> None:
    """End the output with a failure line, at which every reader stops, since `sh` has no pipefail."""
    options = ctx.params if ctx else {}
    line = encode_json({FAILURE_FIELD: message.encode(errors="replace").decode()}) + b"\n"
    if ctx and OUTPUT_PIPE in ctx.meta:
        with suppress(OSError):
            os.write(ctx.meta[OUTPUT_PIPE], b"\n" * is_mid_line + line)
    with suppress(OSError):
        is_writing_stdout = is_stdout(options.get("output")) and not os.isatty(1)
        if is_writing_stdout and (is_pipe(1) or options.get("to") in (None, "jsonl")):
            stream = STDOUT.get_stream()
            stream.write(b"\n" * (is_mid_line and stream is sys.stdout.buffer) + line)
        sys.stdout.buffer.flush()
        return
    discard_stdout()
