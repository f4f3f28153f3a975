"""`parse-train` and `parse`."""

from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import (
    READING_OPTIONS,
    Decorator,
    cluster_input_options,
    filter_output_options,
    input_options,
    reject_options,
    seed_option,
    select_given,
)
from nlpcli.cli.options.model import detect_piped_model, model_name_option, model_output_option, save_model
from nlpcli.cli.options.text import word_options
from nlpcli.cli.options.types import PATH, IntRange, create_choice
from nlpcli.cli.tree_formats import TREE_FORMATS, write_trees
from nlpcli.errors import UsageError
from nlpcli.parsing import defaults
from nlpcli.records import Sink, Source
lazy from nlpcli.parsing import models
lazy from nlpcli.parsing.api import train_parser
lazy from nlpcli.parsing.base import ParserModel


def _create_count_option(
    name: str, value_range: IntRange, default: int | None, description: str
) -> Decorator:
    return click.option(name, type=value_range, default=default, help=description)


@define_command(
    "nlpcli parse-train trees.mrg -o parser.nlp",
    "nlpcli parse-train --algorithm markov trees.mrg | nlpcli export --to grammar",
    "echo 'cats chase mice' | nlpcli parse-train --grammar grammar.txt -o tuned.nlp",
)
@click.option(
    "--algorithm",
    type=create_choice("latent", "markov", "plain"),
    default="latent",
    help="latent learns to split the labels, markov adds fixed context to them, and plain only counts rules.",
)
@_create_count_option(
    "--rounds",
    IntRange(1, defaults.MAX_ROUNDS),
    None,
    "latent: rounds of splitting.  [default: 2 to 6, by the treebank's size]",
)
@_create_count_option(
    "--grammars",
    IntRange(1, defaults.MAX_GRAMMARS),
    defaults.GRAMMARS,
    "latent: the number of grammars in the product.",
)
@_create_count_option(
    "--vertical",
    IntRange(1, defaults.MAX_VERTICAL),
    defaults.VERTICAL,
    "markov: 2 annotates labels with the parent's, 1 does not.",
)
@_create_count_option(
    "--horizontal",
    IntRange(0, defaults.MAX_HORIZONTAL),
    defaults.HORIZONTAL,
    "markov: preceding siblings that a child depends on.",
)
@click.option("--grammar", type=PATH, metavar="FILE", help="Re-estimate this grammar file on raw sentences.")
@_create_count_option("--induce", IntRange(), None, "Learn a grammar with N symbols from raw sentences.")
@_create_count_option(
    "--iterations", IntRange(), defaults.ITERATIONS, "Raw sentences: the maximum inside-outside passes."
)
@_create_count_option(
    "--max-length", IntRange(), defaults.MAX_LENGTH, "Raw sentences: skip those with more tokens."
)
@seed_option()
@model_output_option
@word_options
@input_options
def parse_train(source: Source, text_arguments: dict[str, Any], output: str | None, **values: Any) -> None:
    """Train a grammar on a treebank, or on raw sentences.

    A treebank is a file of Penn brackets, or records with a `tree` field. Traces, function tags and CODE
    nodes are dropped. With --grammar or --induce the input is sentences, and the grammar's probabilities
    are fitted to them by the inside-outside algorithm.
    """
    save_model(train_parser(source, **select_given(**values), **text_arguments), output)


@define_command(
    "echo 'The dog saw a cat.' | nlpcli parse --to drawing",
    "echo 'cats chase mice with zeal' | nlpcli parse --grammar grammar.txt --best 5",
    "nlpcli parse --grammar grammar.txt --sample 3 --to text",
)
@model_name_option(
    "A model from parse-train.  [default: stdin if it holds a model, else en-parser]",
)
@click.option("--grammar", type=PATH, metavar="FILE", help="A grammar file, instead of a model.")
@click.option(
    "--best",
    type=IntRange(1, defaults.MAX_BEST),
    metavar="K",
    help="List the K best trees in `parses`. Not for latent models.",
)
@click.option("--use-tags", is_flag=True, help="Constrain each word to its tag in the field `tags`.")
@_create_count_option(
    "--max-length",
    IntRange(),
    defaults.MAX_LENGTH,
    "Longer sentences get a fallback tree, or are not sampled.",
)
@_create_count_option(
    "--sample", IntRange(), None, "Read nothing, and generate N sentences from the grammar."
)
@seed_option(None)
@word_options
@filter_output_options(*TREE_FORMATS, "text")
@cluster_input_options
def parse(
    source: Source,
    sink: Sink,
    text_arguments: dict[str, Any],
    model: str | None,
    grammar: str | None,
    best: int | None,
    use_tags: bool,
    max_length: int,
    sample: int | None,
    seed: int | None,
) -> None:
    """Find each sentence's constituency tree.

    Writes a record for each sentence, with `tree` in Penn brackets, its natural log probability in
    `logprob`, and the number of unknown words in `oov`. Hand-written, plain and Markov grammars add
    `sentence_logprob`, the sum over all trees. A sentence that is too long or cannot be derived gets a
    tree of fragments, and `fallback` gives the reason.
    """
    if sample is not None:
        if source.paths:
            raise UsageError("--sample reads no input; name the grammar with --grammar or -m")
        parsing_options = ("best", "use_tags", "prefix", "jobs", *text_arguments, *READING_OPTIONS)
        reject_options("is for parsing, not for --sample", *parsing_options)
        parser = _load_parser(model, grammar, has_records_on_stdin=False)
        write_trees(sink, parser.generate(sample=sample, max_length=max_length, seed=seed))
        return
    reject_options("is for --sample; parsing is not random", "seed")
    if sink.format == "text":
        raise UsageError("--to text is for --sample; to view trees, use --to trees, indented or drawing")
    parser = _load_parser(model, grammar, source.reads_stdin)
    write_trees(
        sink, parser.apply(source, best=best, use_tags=use_tags, max_length=max_length, **text_arguments)
    )


def _load_parser(model: str | None, grammar: str | None, has_records_on_stdin: bool) -> ParserModel:
    if grammar is not None:
        reject_options("cannot go with --grammar; name one of them", "model")
    elif model is None:
        model = detect_piped_model(is_expected=has_records_on_stdin)
    if "-" in (model, grammar) and has_records_on_stdin:
        raise UsageError("stdin holds the grammar, so name the input files")
    return models.load(model or models.DEFAULT_MODEL) if grammar is None else models.load_grammar(grammar)
