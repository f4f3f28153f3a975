"""The options and the output code that `ngram-generate` and `generate` share."""

from collections.abc import Callable
from typing import Any

import click

from nlpcli.cli.options.common import (
    READING_OPTIONS,
    filter_output_options,
    input_options,
    reject_options,
    seed_option,
    select_given,
    stack_options,
)
from nlpcli.cli.options.text import text_options
from nlpcli.cli.options.types import IntRange, Utf8Text
from nlpcli.cli.stdin_probe import wait_for_stdin
from nlpcli.errors import UsageError
from nlpcli.records import Batch, Sink, Source
from nlpcli.records.formats.text import join_lines
from nlpcli.records.inputs import open_input
from nlpcli.records.sink import Filter

generation_options = stack_options(
    click.option("--prompt", type=Utf8Text(), help="The text to continue, in place of records."),
    click.option("--count", type=IntRange(), default=1, help="Texts to write, for each prompt."),
    click.option("--max-tokens", type=IntRange(), default=50, help="The maximum number of tokens to add."),
    click.option(
        "--temperature",
        type=float,
        default=1.0,
        metavar="T",
        help="Below 1 favors likely tokens; 0 is greedy.",
    ),
    click.option("--top-k", type=IntRange(), metavar="K", help="Draw from the K likeliest tokens."),
    click.option(
        "--top-p",
        type=float,
        default=1.0,
        metavar="P",
        help="Draw from the fewest tokens whose probabilities reach P.",
    ),
    click.option("--greedy", is_flag=True, help="Always take the likeliest token."),
    click.option("--next", type=IntRange(), help="List the N likeliest next tokens instead."),
    seed_option(None),
    text_options,
    filter_output_options("text"),
    input_options,
)
"""Passes the arguments of `write_generated`, with the text options as `text_arguments`."""


def write_generated(
    load_model: Callable[[str], Any],
    model: str,
    source: Source,
    sink: Sink,
    text_arguments: dict[str, Any],
    **values: Any,
) -> None:
    """Write to `sink` what `load_model(model)` generates for the prompts in `source`, or for --prompt.

    `text_arguments` and `values` are the command's other options.
    """
    if model == "-" and "-" in source.paths:
        raise UsageError("stdin holds the model, so name the files of prompts")
    options = text_arguments | select_given(**values)
    generate = load_model(model).generate
    if source.paths or ("prompt" not in options and model != "-" and _stdin_has_prompts()):
        stream = generate(source, **options)
    else:
        reject_options("is for prompts that come as records", *READING_OPTIONS)
        stream = generate(jobs=source.jobs, **options)
    if "next" in options:
        table = create_list_expander(f"{sink.prefix}next", "id", "prompt")
        sink.write_stream(stream, {"text": _render_next_tokens}, table)
    else:
        sink.write_stream(stream)


def _render_next_tokens(batch: Batch) -> list[str]:
    rows = batch.get_column("next", list[dict[str, Any]])
    return [join_lines(" ".join(item["token"] for item in items)) for items in rows]


def _stdin_has_prompts() -> bool:
    """Return whether stdin has data, without blocking on a terminal or on an idle inherited pipe."""
    if not wait_for_stdin("no prompts are read from it; name the file - to wait for them, or add </dev/null"):
        return False
    with open_input("-") as stream:
        return bool(stream.peek_head())


def create_list_expander(field: str, *kept_fields: str) -> Filter:
    """Return a filter for `--to table`: a row, with `kept_fields`, for each item of the list in `field`."""

    def expand_records(batch: Batch) -> Batch:
        return Batch.of(
            {name: record[name] for name in kept_fields if name in record} | item
            for record in batch.records()
            for item in record[field]
        )

    return expand_records
