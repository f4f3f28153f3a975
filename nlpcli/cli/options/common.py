"""The input and output options that commands share. Each group reaches the command as one object."""

import os
import stat
from collections.abc import Callable, Sequence
from functools import reduce, wraps
from typing import Any

import click

from nlpcli.arguments import MAX_JOBS, MAX_SEED
from nlpcli.cli.base import OUTPUT_PIPE
from nlpcli.cli.options.types import PATH, IntRange, Utf8Text, create_choice
from nlpcli.cli.overwrites import check_overwrites, get_outputs
from nlpcli.errors import UsageError
from nlpcli.records.arguments import READ_PARAMETERS, create_source
from nlpcli.records.formats.detection import INPUT_FORMATS, get_format_by_extension
from nlpcli.records.formats.extensions import choose_format
from nlpcli.records.inputs import COMPRESSED_SUFFIXES
from nlpcli.records.outputs import is_stdout, is_stream
from nlpcli.records.sink import TABULAR_FORMATS, Sink
from nlpcli.records.source import Source
from nlpcli.records.stream import normalize_prefix
lazy from nlpcli import plots
lazy from nlpcli.cli.messages import get_option_name
lazy from nlpcli.records.directory_sink import DirectorySink

Callback = Callable[..., None]
Decorator = Callable[[Callback], Callback]

# For these commands, --tagset also names the model's tagset.
_TAGGER_COMMANDS = ("tag", "tag-train")
_MODEL_FORMATS = ("safetensors", "jsonl")
# Formats of outputs that have no --to, by command or by option. The first of each is the default.
_OUTPUT_FORMATS = {
    "ngram-train": (*_MODEL_FORMATS, "arpa"),
    "merge": (*_MODEL_FORMATS, "arpa"),
    "subword-train": ("jsonl",),
    "checkpoint": ("safetensors",),
    "save_vocabulary": ("text",),
}
READING_OPTIONS = tuple(name for name in READ_PARAMETERS if name != "jobs")
"""The options that a command rejects when it reads no records."""


def stack_options(*decorators: Decorator) -> Decorator:
    """Combine option `decorators` into one. --help lists them in this order."""
    return lambda callback: reduce(lambda inner, outer: outer(inner), reversed(decorators), callback)


def bundle_options(name: str, factory: Callable[..., Any], options: dict[str, Decorator]) -> Decorator:
    """Add `options`, and pass the command one argument `name`: the result of `factory` on their values."""

    def add_options(callback: Callback) -> Callback:
        @wraps(callback)
        def run_command(**values: Any) -> None:
            bundle = factory(**{key: values.pop(key) for key in options})
            callback(**values, **{name: bundle})

        return stack_options(*options.values())(run_command)

    return add_options


def was_given(name: str) -> bool:
    """Return whether the option whose parameter is `name` is on the command line."""
    return click.get_current_context().get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE


def select_given(**values: Any) -> dict[str, Any]:
    """Return those of `values` whose options were given, so that the library's defaults apply."""
    return {name: value for name, value in values.items() if was_given(name)}


def reject_options(reason: str, *names: str) -> None:
    """Raise UsageError with `reason` if an option in `names` was given: an option is never ignored."""
    for parameter in click.get_current_context().command.params:
        if parameter.name in names and was_given(parameter.name):
            raise UsageError(f"{get_option_name(parameter)} {reason}")


def _create_source(files: tuple[str, ...], columns: str | None, **arguments: Any) -> Source:
    arguments["columns"] = [name.strip() for name in columns.split(",")] if columns else None
    source = create_source("-", arguments).replace(paths=files)
    ctx = click.get_current_context()
    if source.tagset and ctx.command.name not in _TAGGER_COMMANDS:
        output_format = ctx.params.get("to") or get_format_by_extension(ctx.params.get("output") or "")
        all_inputs = source.replace(paths=(*files, ctx.params.get("among") or "-"))
        if not all_inputs.may_read_conllu and output_format != "conllu":
            raise UsageError("--tagset selects a column of CoNLL-U, but none is read or written; omit it")
    return source


jobs_option = click.option(
    "-j",
    "--jobs",
    type=IntRange(1, MAX_JOBS),
    help="Processes to use.  [default: the usable cores, at most 8]",
)

_INPUT_OPTIONS: dict[str, Decorator] = {
    "files": click.argument("files", nargs=-1, type=PATH),
    "format": click.option(
        "--from",
        "format",
        type=create_choice(*INPUT_FORMATS),
        help="The input's format.  [default: by extension, else JSONL if it starts with {, else text]",
    ),
    "encoding": click.option("--encoding", metavar="NAME", help="The input's encoding, if not UTF-8."),
    "unit": click.option(
        "--unit",
        type=create_choice("line", "paragraph", "file"),
        help="What a document is in plain text.  [default: line; in a directory, file]",
    ),
    "columns": click.option(
        "--columns",
        metavar="A,B,...",
        help="Names for the columns of CoNLL, or of CSV, TSV or xlsx without a header; _ drops one.",
    ),
    "delimiter": click.option(
        "--delimiter",
        metavar="CHAR",
        help="The character between the cells of CSV or TSV, or tab.  [default: the header's]",
    ),
    "header_row": click.option(
        "--header-row",
        type=IntRange(0),
        help="The line of the header in CSV, TSV or xlsx, from 1; 0 if there is none.  [default: the first]",
    ),
    "sheet": click.option(
        "--sheet", metavar="NAME", help="The worksheet of an xlsx file: its name, or its number from 1."
    ),
    "tagset": click.option(
        "--tagset",
        type=create_choice("xpos", "upos"),
        help="The CoNLL-U column that holds the tags.  [default: the model's, else xpos]",
    ),
    "keep_blank": click.option("--keep-blank", is_flag=True, help="Read a blank line as an empty record."),
    "skip_bad": click.option("--skip-bad", is_flag=True, help="Skip invalid records, and count them."),
    "jobs": jobs_option,
}
_cluster_option = click.option(
    "--cluster",
    metavar="ADDRESS",
    help="Run on the dask cluster with this scheduler address, such as tcp://10.0.0.1:8786, instead of -j.",
)

input_options = bundle_options("source", _create_source, _INPUT_OPTIONS)
"""Passes `source: Source`."""
cluster_input_options = bundle_options(
    "source", _create_source, _INPUT_OPTIONS | {"cluster": _cluster_option}
)
"""`input_options` with --cluster, for a filter or a counting trainer."""


def check_output_path(ctx: click.Context, parameter: click.Parameter, path: str | None) -> str | None:
    """Check the output `path` of `parameter` before the work starts, and register it in `ctx`."""
    if path is None or path == "-" or ctx.resilient_parsing:
        return None
    directory = os.path.dirname(os.path.realpath(path))
    if os.path.isdir(path) or path.endswith(os.sep) or not path:
        raise click.BadParameter(f'"{path}" is a directory; name a file')
    if not is_stream(path) and not (os.path.isdir(directory) and os.access(directory, os.W_OK)):
        raise click.BadParameter(f"cannot write {path}: its directory is missing or read-only")
    if parameter.name in _OUTPUT_FORMATS:
        choose_format(path, None, _OUTPUT_FORMATS[parameter.name])
    get_outputs(ctx)[parameter] = path
    return path


class OutputOption(click.Option):
    """`-o`, with the `formats` that it can write; `is_filter` says that input records pass through."""

    def __init__(self, *args: Any, formats: Sequence[str], is_filter: bool, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.formats = formats
        self.is_filter = is_filter


def output_option(
    description: str, formats: Sequence[str] = _MODEL_FORMATS, is_filter: bool = False
) -> Decorator:
    """Pass `output`. `description` is its help; `formats` and `is_filter` are as for `OutputOption`."""
    settings: dict[str, Any] = {"cls": OutputOption, "formats": formats, "is_filter": is_filter}
    return click.option(
        "-o", "--output", type=PATH, metavar="FILE", callback=check_output_path, help=description, **settings
    )


def prepare_outputs(ctx: click.Context) -> None:
    """Check every output of the command in `ctx` before its work starts."""
    filter_format = None
    for option, path in get_outputs(ctx).items():
        if isinstance(option, OutputOption):
            formats = _OUTPUT_FORMATS.get(ctx.command.name or "", option.formats)
            format = choose_format(path, ctx.params.get("to"), formats)
            # `stats` is a filter only with --per-record.
            filter_format = format if option.is_filter and ctx.params.get("per_record", True) else None
            if not is_stdout(path) and os.path.exists(path) and stat.S_ISFIFO(os.stat(path).st_mode):
                # While this descriptor is open the reader sees no end of file, so a failure can reach it.
                ctx.meta[OUTPUT_PIPE] = os.open(path, os.O_WRONLY)
    check_overwrites(ctx, filter_format)


_OUTPUT_HELP = "Write to this file, atomically, instead of stdout."
output_file_option = output_option(_OUTPUT_HELP)


_OUTPUT_DIRECTORY_HELP = "Write a file here for each input file. A rerun skips those that are up to date."
compress_option = click.option(
    "--compress",
    type=create_choice(*(suffix[1:] for suffix in COMPRESSED_SUFFIXES)),
    help="Compress the files in --output-dir.",
)


def _check_output_directory(ctx: click.Context, parameter: click.Parameter, path: str | None) -> str | None:
    if path in ("", "-"):
        raise click.BadParameter(f'expected a directory, got "{path}"')
    return path


def output_directory_option(description: str) -> Decorator:
    """Pass `output_dir`, with `description` as its help."""
    return click.option(
        "--output-dir",
        type=click.Path(file_okay=False),
        metavar="DIR",
        callback=_check_output_directory,
        help=description,
    )


def _check_plot_path(ctx: click.Context, parameter: click.Parameter, path: str | None) -> str | None:
    if path is not None and not ctx.resilient_parsing:
        plots.check_plot_path(path)
    return check_output_path(ctx, parameter, path)


def plot_option(description: str) -> Decorator:
    """Pass `plot`, the path of an image. `description` starts its help."""
    help = f"{description} FILE ends in .svg, .png or .pdf. Needs the plot extra."
    return click.option("--plot", type=PATH, metavar="FILE", callback=_check_plot_path, help=help)


def output_options(
    *formats: str, prefix: bool = False, is_filter: bool = False, output_dir: bool | None = None
) -> Decorator:
    """Pass `sink: Sink`. `--to` offers JSONL, `formats` and the tabular formats; `prefix` adds `--as`.

    `is_filter` says that every input record is written, so that `-o` may name the input. `output_dir`
    adds --output-dir and --compress, which a command with `prefix` or `is_filter` has by default.
    """
    all_formats = ("jsonl", *formats, *TABULAR_FORMATS)

    def create_sink(
        output: str | None, to: str | None, flatten: str | None, prefix: str | None = None
    ) -> Sink:
        to = choose_format(output, to, all_formats)
        if prefix and to in formats:
            raise UsageError(f"--as names fields, which --to {to} does not show")
        parameters = click.get_current_context().params
        source = Source(parameters["files"], parameters.get("format")) if "files" in parameters else None
        return Sink(output, to, normalize_prefix(prefix), source=source, flatten=flatten)

    options = {
        "to": click.option(
            "--to",
            type=create_choice(*all_formats),
            help="The output's format.  [default: by the extension of -o, else jsonl]",
        ),
        "output": output_option(_OUTPUT_HELP, all_formats, is_filter),
        "flatten": click.option(
            "--flatten",
            metavar="FIELD",
            help="Write a row for each of tokens, bow, entities or hits, or a column for each of topics or "
            "probabilities.",
        ),
    }
    if prefix:
        options["prefix"] = click.option(
            "--as",
            "prefix",
            metavar="PREFIX",
            help="Name the new fields PREFIX_field, to keep earlier results.",
        )
    if not ((prefix or is_filter) if output_dir is None else output_dir):
        return bundle_options("sink", create_sink, options)

    def create_any_sink(output_dir: str | None, compress: str | None, **values: Any) -> Sink:
        sink = create_sink(**values)
        if output_dir is None:
            reject_options("is for --output-dir; -o is compressed by its extension", "compress")
            return sink
        reject_options("cannot be combined with --output-dir", "output")
        ctx = click.get_current_context()
        # The API call has the model itself, even if it is piped in.
        command_options = {
            name: value for name, value in ctx.params.items() if (name, value) != ("model", "-")
        }
        return DirectorySink.from_sink(
            sink,
            output_dir=output_dir,
            compress=compress,
            command_options=command_options | {"command": ctx.command_path},
        )

    directory_options = {
        "output_dir": output_directory_option(_OUTPUT_DIRECTORY_HELP),
        "compress": compress_option,
    }
    return bundle_options("sink", create_any_sink, options | directory_options)


def filter_output_options(*formats: str) -> Decorator:
    """`output_options` for a filter, with the additional `formats` and with `--as`."""
    return output_options(*formats, prefix=True, is_filter=True)


def field_name_option(option: str, default: str, content: str) -> Decorator:
    """Add `option`, which names the field that holds `content`; `default` is the field's default name."""
    return click.option(option, default=default, metavar="FIELD", help=f"The field that holds {content}.")


label_option = field_name_option("--label-field", "label", "the class")

id_field_option = click.option(
    "--id-field", metavar="FIELD", help="The field that identifies a record.  [default: id, else _id]"
)
"""Passes `id_field: str | None`."""


def query_option(name: str) -> Decorator:
    """Pass the values of -q as the parameter `name`."""
    return click.option(
        "-q", "--query", name, type=Utf8Text(), multiple=True, help="A query, instead of input. Repeatable."
    )


def seed_option(default: int | None = 0) -> Decorator:
    """Pass `seed`. Its `default` is 0 for trainers, and None, a random seed, for generators."""
    default_help = "  [default: a new one each time]" if default is None else ""
    return click.option(
        "--seed", type=IntRange(0, MAX_SEED), default=default, help=f"The random seed.{default_help}"
    )
