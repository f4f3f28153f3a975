"""`neural-train` and `finetune`."""

from collections.abc import Callable
from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import (
    Decorator,
    check_output_path,
    input_options,
    label_option,
    seed_option,
    select_given,
    stack_options,
)
from nlpcli.cli.options.model import model_output_option, save_model
from nlpcli.cli.options.neural import device_option
from nlpcli.cli.options.text import field_option, text_options
from nlpcli.cli.options.types import PATH, FloatRange, IntRange, create_choice
from nlpcli.neural.settings import ARCHITECTURES, DEFAULT_SCHEDULE
from nlpcli.records import Source
from nlpcli.records.outputs import is_stream
from nlpcli.transformer.training_arguments import MAX_DIM, MAX_HEADS, MAX_LAYERS, MAX_WINDOW
lazy from nlpcli.neural.api import finetune_classifier, train_network
lazy from nlpcli.neural.models import NeuralModel

_BY_ARCHITECTURE = "  [default: by architecture]"
_ARCHS = dict.fromkeys(arch for architectures in ARCHITECTURES.values() for arch in architectures)


def _create_float_option(
    name: str, metavar: str, value_type: FloatRange, description: str, **settings: Any
) -> Decorator:
    return click.option(name, type=value_type, metavar=metavar, help=description, **settings)


_training_options = stack_options(
    click.option(
        "--dev",
        multiple=True,
        type=PATH,
        metavar="FILE",
        help="The records that select the best epoch; twice for parallel files.  [default: see --dev-share]",
    ),
    _create_float_option(
        "--dev-share",
        "FRACTION",
        FloatRange(0, 1, max_open=True),
        "Without --dev, hold out this fraction of the records.  "
        "[default: 0.1, up to 2,000 records; none if there are under 200]",
    ),
    click.option("--epochs", type=IntRange(), help=f"The maximum number of epochs.{_BY_ARCHITECTURE}"),
    click.option(
        "--patience",
        type=IntRange(),
        default=DEFAULT_SCHEDULE.patience,
        help="Stop after N epochs without improvement on the dev set.",
    ),
    _create_float_option(
        "--max-minutes",
        "M",
        FloatRange(0, 1e7, min_open=True),
        "The time limit. The learning rate decays to fit it.",
    ),
    click.option("--batch-size", type=IntRange(), help=f"Records in a step, on average.{_BY_ARCHITECTURE}"),
    _create_float_option(
        "--learning-rate",
        "RATE",
        FloatRange(0, 1, min_open=True),
        f"The peak learning rate of AdamW.{_BY_ARCHITECTURE}",
    ),
    click.option(
        "--precision",
        type=create_choice("auto", "float32", "bfloat16"),
        default="auto",
        help="The precision of matrix products in training; auto is bfloat16 where the hardware has it.",
    ),
    click.option(
        "--checkpoint",
        type=PATH,
        metavar="FILE",
        callback=check_output_path,
        help="Keep the state here, so that the same command resumes after a kill.  [default: beside -o]",
    ),
    _create_float_option(
        "--checkpoint-every",
        "SECONDS",
        FloatRange(0, 1e9),
        "The time between checkpoints.",
        default=DEFAULT_SCHEDULE.checkpoint_every,
    ),
    seed_option(),
    device_option,
)


def _run_trainer(
    train: Callable[..., NeuralModel], source: Source, output: str | None, options: dict[str, Any]
) -> None:
    """Call `train` with `options`, keeping the checkpoint beside `output` by default, and save the model."""
    if dev_paths := options.get("dev"):
        options["dev"] = source.replace(paths=dev_paths)
    if options.get("checkpoint") is None and output and not is_stream(output):
        options["checkpoint"] = f"{output}.{{run}}.checkpoint"
    model = train(source, **options)
    save_model(model, output)
    model.delete_checkpoint()


@define_command(
    "nlpcli neural-train --task classify --vectors vectors.nlp --epochs 5 train.jsonl -o cnn.nlp",
    "nlpcli neural-train --task lm --arch lstm --sentences book.txt --epochs 5 -o lstm.nlp",
    "nlpcli neural-train --task translate --epochs 5 pairs.en pairs.fr -o en-fr.nlp",
)
@click.option("--task", required=True, type=create_choice(*ARCHITECTURES), help="The network's task.")
@click.option(
    "--arch",
    type=create_choice(*_ARCHS),
    help="; ".join(f"for {task}: {', '.join(archs)}" for task, archs in ARCHITECTURES.items()).capitalize()
    + ".  [default: the first]",
)
@click.option("--dim", type=IntRange(2, MAX_DIM), help=f"The hidden size.{_BY_ARCHITECTURE}")
@click.option("--layers", type=IntRange(1, MAX_LAYERS), help=f"The number of layers.{_BY_ARCHITECTURE}")
@click.option("--heads", type=IntRange(1, MAX_HEADS), help="A Transformer's attention heads.  [default: 4]")
@_create_float_option(
    "--dropout",
    "FRACTION",
    FloatRange(0, 0.95),
    f"The fraction of units to drop in training.{_BY_ARCHITECTURE}",
)
@click.option(
    "--window",
    type=IntRange(2, MAX_WINDOW),
    help="The maximum number of input tokens.  [default: 256; for classify, 2048]",
)
@click.option("--min-count", type=IntRange(), default=1, help="Rarer words become the unknown word.")
@click.option(
    "--max-vocab",
    type=IntRange(),
    help="The maximum vocabulary size.  [default: 30,000; for translate, 5,000 subwords]",
)
@click.option(
    "--vectors",
    type=PATH,
    metavar="FILE",
    help="For classify: start from word vectors, of embed-train, word2vec, GloVe or fastText.",
)
@label_option
@click.option("--keep-case", is_flag=True, help="For classify: do not lower-case words.")
@click.option(
    "--sentences", is_flag=True, help="For lm: make a sequence of each sentence, not of each record."
)
@click.option("--source-field", default="source", metavar="FIELD", help="For translate: the field to read.")
@click.option(
    "--target-field", default="target", metavar="FIELD", help="For translate: the field to predict."
)
@_training_options
@text_options
@model_output_option
@input_options
def neural_train(source: Source, output: str | None, text_arguments: dict[str, Any], **options: Any) -> None:
    """Train a neural classifier, language model or translator.

    classify applies a classifier, generate and ngram-score a language model, and translate and attend a
    translator. Sentence pairs are records with `source` and `target`, or two text files that pair by line.
    The weights of the epoch that does best on the dev set are kept. Needs the neural extra.
    """
    _run_trainer(train_network, source, output, select_given(**options) | text_arguments)


@define_command(
    "nlpcli finetune --base distilbert --freeze 4 --epochs 1 train.jsonl --dev test.jsonl -o tuned.nlp",
    "nlpcli finetune --base minilm --epochs 3 --window 128 mail/ -o mail.nlp",
)
@click.option(
    "--base",
    default="distilbert",
    type=PATH,
    metavar="MODEL",
    help="The pretrained model: a directory, a hub owner/name, or an alias such as bert or minilm.",
)
@click.option("--freeze", type=IntRange(0), default=0, help="Freeze the embeddings and the lowest N layers.")
@click.option(
    "--window", type=IntRange(), help="The maximum number of input tokens.  [default: the model's limit]"
)
@field_option
@label_option
@_training_options
@model_output_option
@input_options
def finetune(source: Source, output: str | None, **options: Any) -> None:
    """Fine-tune a pretrained transformer as a classifier.

    classify applies the result, which holds all that it needs. By default it trains for 2 epochs, in
    batches of 32, at a rate of 5e-5. Frozen layers save time and memory. Needs the neural extra.
    """
    _run_trainer(finetune_classifier, source, output, select_given(**options))
