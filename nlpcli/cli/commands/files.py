"""`convert` and `split`: commands that move records without analyzing them."""

from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import (
    check_output_path,
    cluster_input_options,
    compress_option,
    id_field_option,
    input_options,
    label_option,
    output_directory_option,
    output_options,
    reject_options,
    seed_option,
    select_given,
)
from nlpcli.cli.options.text import bag_options
from nlpcli.cli.options.types import PATH, FloatRange, IntRange
from nlpcli.cli.tree_formats import TREE_FORMATS, write_trees
from nlpcli.errors import UsageError
from nlpcli.records import Sink, Source
from nlpcli.records.sink import LINGUISTIC_FORMATS, TABULAR_FORMATS
from nlpcli.records.stream import RecordStream
from nlpcli.text.arguments import open_text_input
lazy from nlpcli.corpus.api import split_records
lazy from nlpcli.vectors.matrix_files import write_matrix

_MATRIX_FORMATS = ("mtx", "svmlight")


@define_command(
    "nlpcli convert messages.tsv > messages.jsonl",
    "nlpcli convert train.conllu --tagset upos --to tagged",
    "nlpcli tfidf train.jsonl | nlpcli convert --to svmlight --save-vocabulary terms.txt",
)
@click.option(
    "--weights",
    metavar="FIELD",
    help="For a matrix: the field with a row.  [default: vector, else tfidf, else bow, else word counts]",
)
@click.option(
    "--vocabulary", type=PATH, metavar="FILE", help="For a matrix: the columns' terms, one on each line."
)
@click.option(
    "--save-vocabulary",
    type=PATH,
    metavar="FILE",
    callback=check_output_path,
    help="For a matrix: write the columns' terms here.",
)
@click.option("--labels", metavar="A,B,...", help="For svmlight: the classes, in index order.")
@click.option(
    "--label-field", metavar="FIELD", help="For svmlight: the field that holds the class.  [default: label]"
)
@bag_options
@output_options(*dict.fromkeys([*LINGUISTIC_FORMATS, *TREE_FORMATS, *_MATRIX_FORMATS]), is_filter=True)
@cluster_input_options
def convert(
    source: Source, sink: Sink, text_arguments: dict[str, Any], labels: str | None, **matrix: Any
) -> None:
    """Convert from one file format to another.

    Reads JSONL, text, CSV, TSV, Parquet, xlsx, CoNLL-U, CoNLL columns, word_TAG text, Penn trees and
    directories, and writes any of them but directories. It also writes bags of words and vectors as a sparse
    matrix, in Matrix Market (mtx) or svmlight form.
    A sentence from CoNLL-U keeps its lines in `conllu`, so nothing is lost
    on the way back. Trees can also be shown: indented, as a drawing, or as SVG. The preprocessing
    options are for matrices; --field also says what --to text writes.
    """
    source, options = open_text_input(source, text_arguments, matrix["label_field"])
    if sink.format in _MATRIX_FORMATS:
        with sink.open_output() as out:
            write_matrix(
                source,
                out,
                sink.format,
                options=options,
                labels=labels.split(",") if labels else None,
                **matrix,
            )
        return
    if sink.format == "text" and text_arguments.keys() == {"field"}:
        sink.filter(
            source, lambda batch: batch.set_fields({"text": batch.get_texts(text_arguments["field"])})
        )
        return
    reject_options("is for --to mtx and svmlight", "labels", *matrix, *text_arguments)
    source = source.replace(
        keep_conllu=sink.format == "jsonl", require_tags=sink.format not in ("text", "conllu")
    )
    write_trees(sink, RecordStream(source, lambda batch: batch))


_FRACTION = FloatRange(0, 1, min_open=True, max_open=True)


@define_command(
    "nlpcli split train.jsonl --test 0.2 --output-dir parts",
    "nlpcli split train.jsonl --folds 5 | jq -c 'select(.fold != 1)'",
)
@click.option(
    "--test",
    type=_FRACTION,
    default=0.2,
    metavar="FRACTION",
    help="The fraction of the records in the test part.",
)
@click.option("--dev", type=_FRACTION, metavar="FRACTION", help="Also make a dev part, with this fraction.")
@click.option("--folds", type=IntRange(2, 100), metavar="K", help="Make K equal folds instead.")
@output_directory_option(
    "Write each part to a file here: train.jsonl, dev.jsonl and test.jsonl, or fold-1.jsonl and so on."
)
@compress_option
@click.option(
    "--hash",
    is_flag=True,
    help="Assign by a hash of the id, so that added records move no others. It does not stratify.",
)
@id_field_option
@click.option("--no-stratify", is_flag=True, help="Ignore the labels.")
@click.option(
    "--group-field",
    metavar="FIELD",
    help="Keep records with the same value of this field in one part.  [default: a document's sentences]",
)
@click.option("--no-group", is_flag=True, help="Let the sentences of a document go to different parts.")
@label_option
@seed_option()
@output_options(*LINGUISTIC_FORMATS, is_filter=True, output_dir=False)
@input_options
def split(source: Source, sink: Sink, **arguments: Any) -> None:
    """Make train and test parts, or folds.

    Records are assigned at random, and keep their order within a part. Where they have labels, each part
    gets its fraction of each label. The sentences of a document stay in one part. Without --output-dir, every
    record is written with a new field: `part` (train, dev or test), or `fold` (from 1).
    """
    if arguments["output_dir"] is not None:
        reject_options("cannot be combined with --output-dir", "output", "flatten")
        arguments = select_given(**arguments) | {"to": sink.format}
        Sink().write_stream(split_records(source, **arguments))
        return
    if sink.format in LINGUISTIC_FORMATS:
        raise UsageError(f"--to {sink.format} cannot show the parts; add --output-dir")
    hidden_fields = ["conllu"] * (sink.format in TABULAR_FORMATS and source.may_read_conllu)
    records = split_records(source, **select_given(**arguments))
    sink.write_batches(records.map(lambda batch: batch.drop_fields(*hidden_fields)))
