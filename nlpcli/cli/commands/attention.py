"""`attend`."""

import os
import shutil
from collections.abc import Callable
from itertools import chain
from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import (
    cluster_input_options,
    filter_output_options,
    reject_options,
    select_given,
)
from nlpcli.cli.options.model import model_name_option
from nlpcli.cli.options.neural import device_option, language_options
from nlpcli.cli.options.text import field_option
from nlpcli.cli.options.types import PATH, IntRange, create_choice
from nlpcli.records import Batch, Sink, Source
lazy from nlpcli.attention import pictures
lazy from nlpcli.attention.api import ALL_HEADS_BATCH_BYTES, compute_attention
lazy from nlpcli.attention.filter import Attend
lazy from nlpcli.attention.terminal import render_heat_map, render_top_keys

_DEFAULT_WIDTH = 160


def _parse_selector(ctx: click.Context, parameter: click.Parameter, value: str | None) -> int | str | None:
    if value is None or value.lower() in ("mean", "all"):
        return value and value.lower()
    try:
        return -1 if value.lower() == "last" else int(value)
    except ValueError:
        raise click.BadParameter(f'"{value}" is not a number, last, mean or all') from None


@define_command(
    "echo 'The cat sat because it was tired.' | nlpcli attend --words --to heatmap",
    "echo 'The cat sat.' | nlpcli attend -m bert --layer 4 --head 3 --top 2 --to text",
    "echo 'The cat sat.' | nlpcli attend -m gpt2 -o attention.html",
    "head -n 1 pairs.jsonl | nlpcli attend -m t5-small --target-lang fr --words --to heatmap",
    """echo '{"q":[[1,0]],"k":[[1,0],[0,1]],"v":[[1,2],[3,4]]}' | nlpcli attend --explain""",
)
@model_name_option(
    "For text: a model directory, a hub owner/name, or an alias: bert, distilbert, roberta, gpt2."
    " Or a translator: t5-small, or a file from neural-train."
    "  [default: sentence-transformers/all-MiniLM-L6-v2]"
)
@field_option
@click.option(
    "--layer",
    metavar="N|mean|all",
    callback=_parse_selector,
    help="For text: the layer, from 0, or from the end if negative; all adds an axis.  [default: the last]",
)
@click.option(
    "--head",
    default="mean",
    metavar="N|mean|all",
    callback=_parse_selector,
    help="The head, from 0; all adds an axis.",
)
@click.option(
    "--words", is_flag=True, help="For text: merge subwords into words, or into the record's tokens."
)
@click.option(
    "--long",
    type=create_choice("refuse", "window"),
    help="For text longer than the model's window: reject it, or write a record for each window."
    "  [default: refuse]",
)
@click.option(
    "--heads", type=IntRange(), help="For matrices: split the columns into this many heads.  [default: 1]"
)
@click.option("--causal", is_flag=True, help="For matrices: let query i attend only to keys 0 to i.")
@click.option(
    "--weights",
    type=PATH,
    metavar="FILE",
    help="For `x`: the projections wq, wk, wv and wo, as JSON or safetensors.",
)
@click.option("--top", type=IntRange(), help="Add `top`: the N keys that each row attends to most.")
@click.option("--explain", is_flag=True, help="Add `q`, `k`, `v` and the scaled `scores`.")
@language_options
@device_option
@filter_output_options("text", "heatmap", "svg", "html")
@cluster_input_options
def attend(source: Source, sink: Sink, **options: Any) -> None:
    """Show attention in a pretrained model, or in your matrices.

    Text goes through a BERT, DistilBERT, RoBERTa, MPNet or GPT-2 model, which is fetched once. It gets
    `pieces`, and `attention` with a row for each subword that sums to 1.

    A record with the matrices `q`, `k` and `v` gets `attention` and `output`. So does one with `x`, which
    attends to itself, or to `memory` if there is one. `mask` has 1 for each visible key.

    With a translator, which needs the neural extra, `attention` has a row for each of the target's `pieces`
    and a column for each of the `source_pieces`. The target is `target`, else `translation`, else its own.

    --to heatmap draws at the terminal, as does --to text, which with --top gives a list instead. --to svg
    draws an image, and --to html one page with every layer and head.
    """
    is_rendered = sink.format in ("text", "heatmap", "svg", "html")
    if is_rendered:
        reject_options(f"adds fields, which --to {sink.format} does not show", "explain")
    if is_rendered and sink.format != "text":
        reject_options(f"is not shown by --to {sink.format}; --to text lists it", "top")
    stream = compute_attention(source, **select_given(**options))
    source, transform = stream.source, stream.transform
    assert isinstance(transform, Attend)
    if sink.format in ("svg", "html"):
        sink.write_text(_render_picture(source, sink.format, transform))
    elif is_rendered:
        sink.replace(allow_color=True).write_encoded(source.map(_create_terminal_renderer(sink, transform)))
    else:
        sink.write_stream(stream)


def _render_picture(source: Source, format: str, transform: Attend) -> str:
    if format == "html":
        source = source.replace(batch_bytes=ALL_HEADS_BATCH_BYTES)
    maps = chain.from_iterable(
        source.map(lambda batch: transform.compute_titled_maps(batch, select_all=format == "html"))
    )
    if format == "svg":
        return pictures.render_svg(maps)
    return pictures.render_html(maps, -1 if transform.layer is None else transform.layer, transform.head)


def _create_terminal_renderer(sink: Sink, transform: Attend) -> Callable[[Batch], bytes]:
    columns = shutil.get_terminal_size().columns if sink.is_terminal else _DEFAULT_WIDTH
    use_color = sink.is_terminal and not os.getenv("NO_COLOR") and os.getenv("TERM") != "dumb"

    def render_batch(batch: Batch) -> bytes:
        maps = transform.compute_titled_maps(batch)
        drawings = (
            render_top_keys(record_maps, transform.top)
            if transform.top
            else render_heat_map(record_maps, columns, use_color)
            for record_maps in maps
        )
        return "".join(drawing + "\n" for drawing in drawings).encode()

    return render_batch
