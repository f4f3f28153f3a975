"""`embed-train`, `embed` and `neighbors`."""

from functools import partial
from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import (
    cluster_input_options,
    filter_output_options,
    id_field_option,
    input_options,
    query_option,
    seed_option,
    stack_options,
)
from nlpcli.cli.options.model import model_option, model_output_option, save_model
from nlpcli.cli.options.text import text_options
from nlpcli.cli.options.types import PATH, FloatRange, IntRange, create_choice
from nlpcli.records import Batch, Sink, Source
lazy from nlpcli.embeddings.api import find_neighbors, train_embeddings
lazy from nlpcli.embeddings.embed import load_embedding_model
lazy from nlpcli.records.batch import label_to_string
lazy from nlpcli.vectors.identity import read_query_titles

_prompt_options = stack_options(
    click.option(
        "--prompt", metavar="TEXT", help="The prefix for each text; '' for none.  [default: the model's]"
    ),
    click.option(
        "--prompt-name", metavar="NAME", help="Use this prompt of the model's, such as query or document."
    ),
)


@define_command(
    "nlpcli embed-train --lower --min-count 2 book.txt -o vectors.nlp",
    "nlpcli embed-train --algorithm glove --dim 50 book.txt | nlpcli neighbors -q the",
)
@click.option(
    "--algorithm",
    type=create_choice("skipgram", "cbow", "glove"),
    default="skipgram",
    help="The training objective.",
)
@click.option("--dim", type=IntRange(1, 10_000), default=100, help="The number of dimensions.")
@click.option("--epochs", type=IntRange(), help="Passes over the corpus.  [default: 5; glove: 15]")
@click.option("--window", type=IntRange(1, 1000), help="Context words on each side.  [default: 5; glove: 10]")
@click.option("--min-count", type=IntRange(), default=5, help="The minimum frequency of a word.")
@click.option(
    "--alpha",
    "--learning-rate",
    type=FloatRange(0, 10, min_open=True),
    metavar="RATE",
    help="The initial learning rate.  [default: 0.025; glove: 0.1]",
)
@click.option(
    "--negative", type=IntRange(1, 1000), help="Negative samples for each word; not for glove.  [default: 5]"
)
@click.option(
    "--sample",
    type=FloatRange(0, 1),
    metavar="FRACTION",
    help="Subsample words more frequent than this; 0 keeps all; not for glove.  [default: 0.001]",
)
@click.option(
    "--x-max",
    type=FloatRange(1e-3, 1e9),
    metavar="COUNT",
    help="For glove: the count at which a pair has full weight.  [default: 10]",
)
@click.option(
    "--center",
    type=FloatRange(0, 1),
    metavar="FRACTION",
    help="The fraction of the mean vector to subtract from each vector.  [default: 0; skipgram: 0.5]",
)
@seed_option()
@text_options
@model_output_option
@input_options
def embed_train(source: Source, output: str | None, text_arguments: dict[str, Any], **options: Any) -> None:
    """Train word vectors: skip-gram, CBOW or GloVe.

    A context never spans records. The corpus is read once and kept in a temporary file, so memory
    depends on the vocabulary. A seed reproduces the model only with -j 1.
    """
    save_model(train_embeddings(source, **options, **text_arguments), output)


@define_command(
    "nlpcli embed train.jsonl | nlpcli linear-train -o dense.nlp",
    "echo 'She sat by the bank of the river.' | nlpcli embed -m bert --per-token --words",
    "nlpcli embed -m vectors.nlp test.jsonl",
)
@model_option(
    "A file of word vectors (nlpcli, word2vec, GloVe or fastText .vec); or a transformer's directory, hub "
    "owner/name or alias, such as bert.",
    default="minilm",
)
@click.option("--per-token", is_flag=True, help="Write `pieces`, and `vectors` with one for each.")
@click.option(
    "--words", is_flag=True, help="With --per-token: merge subwords into words, or into the record's tokens."
)
@click.option("--normalize", is_flag=True, help="Scale each vector to length 1.")
@click.option(
    "--pooling",
    type=create_choice("mean", "cls", "max", "last"),
    help="How token vectors are pooled.  [default: as its configuration says, else mean]",
)
@click.option(
    "--layer",
    type=int,
    metavar="N",
    help="The transformer's layer to take, from 0, or from the end if negative.  [default: the last]",
)
@click.option(
    "--long",
    type=create_choice("window", "truncate", "refuse"),
    help="For text longer than the transformer's window: split, truncate or reject it.  [default: window]",
)
@_prompt_options
@text_options
@filter_output_options()
@cluster_input_options
def embed(source: Source, sink: Sink, model: str, text_arguments: dict[str, Any], **options: Any) -> None:
    """Give each record a dense `vector`, and its `vector_model`.

    A pretrained transformer reads the raw text, and is fetched once. With word vectors, a
    record gets the mean of those of its tokens, and `known` says how many the model had.
    """
    sink.write_stream(load_embedding_model(model).apply(source, **options, **text_arguments))


def _format_hit_lines(batch: Batch, field: str | tuple[str, ...] | None) -> list[str]:
    """Return a line for each query: its text or id, then `id score` or `id:sentence score` for each hit."""
    lines = []
    titles = read_query_titles(batch, field, None)
    for title, hits in zip(titles, batch.get_column("hits", list[dict[str, Any]]), strict=True):
        names = (
            ":".join(label_to_string(hit[key]) for key in ("id", "sentence") if key in hit) for hit in hits
        )
        cells = (
            f"{' '.join(name.split())} {hit['score']:.3f}" for name, hit in zip(names, hits, strict=True)
        )
        lines.append("\t".join([title, *cells]))
    return lines


@define_command(
    "nlpcli neighbors -m vectors.nlp -q sea -q 'she - her + his' --to text",
    "nlpcli embed test.jsonl | nlpcli neighbors --top 3",
    "nlpcli neighbors -m minilm --among test.jsonl -q 'a waste of money'",
)
@model_option(
    "Word vectors to search; with --among, or if it is a transformer, what embeds the texts.",
    optional=True,
    needs_input=False,
)
@query_option("query")
@click.option("--among", type=PATH, metavar="FILE", help="Search the records of this file or directory.")
@click.option("--top", type=IntRange(), default=10, help="Hits for each query.")
@_prompt_options
@click.option(
    "--among-prompt",
    metavar="TEXT",
    help="The prefix for each text of --among.  [default: the model's document prompt]",
)
@id_field_option
@text_options
@filter_output_options("text")
@cluster_input_options
def neighbors(source: Source, sink: Sink, text_arguments: dict[str, Any], **options: Any) -> None:
    """Find the nearest words or records, by cosine.

    With word vectors, each line is a word, a sum such as "king - man + woman", or an analogy such as
    "man : king :: woman"; its `hits` are words.

    With --among, each record's `hits` are records of that file. With neither, they are the other records of
    the input. A record is represented by its `vector`, or else by the embedding of its text under -m.
    """
    stream = find_neighbors(source, prefix=sink.prefix, **options, **text_arguments)
    sink.write_stream(stream, {"text": partial(_format_hit_lines, field=text_arguments.get("field"))})
