"""`tag-train` and `tag`."""

from functools import partial
from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import (
    cluster_input_options,
    field_name_option,
    filter_output_options,
    input_options,
    reject_options,
    seed_option,
    select_given,
    was_given,
)
from nlpcli.cli.options.model import model_option, model_output_option, save_model
from nlpcli.cli.options.text import word_options
from nlpcli.cli.options.types import PATH, IntRange, create_choice
from nlpcli.records import Sink, Source
from nlpcli.records.formats.text import render_tagged
from nlpcli.tagging.api import MAX_STATES, train_tagger
lazy from nlpcli.tagging import models

_SENTENCE_FORMATS = ("conllu", "conll")
_TAG_FORMATS = ("text", "tagged", *_SENTENCE_FORMATS)


@define_command(
    "nlpcli tag-train train.conllu -o tagger.nlp",
    "nlpcli tag-train --tagset upos --dev test.conllu train.conllu -o upos.nlp",
    "nlpcli tag-train --columns tokens,pos,tags --feature pos chunks.conll -o chunker.nlp",
    "nlpcli tag-train --algorithm hmm --unsupervised --states 17 --unit paragraph book.txt -o states.nlp",
)
@click.option(
    "--algorithm",
    type=create_choice("crf", "logistic", "hmm"),
    help="The tagging algorithm.  [default: crf; with --unsupervised, hmm]",
)
@field_name_option("--label-field", "tags", "the tags")
@click.option(
    "--feature",
    multiple=True,
    metavar="FIELD",
    help="An additional per-token field to use as a feature. Repeatable.",
)
@click.option(
    "--dev",
    type=PATH,
    metavar="FILE",
    help="Stop when accuracy on these sentences stops improving, and keep the best epoch.",
)
@click.option(
    "--epochs",
    "--iterations",
    type=IntRange(),
    help="Passes over the data.  [default: 10; at most 40 with --dev or --unsupervised]",
)
@click.option("--unsupervised", is_flag=True, help="Find hidden states in untagged text, by Baum-Welch.")
@click.option("--states", type=IntRange(1, MAX_STATES), metavar="K", help="The number of hidden states.")
@seed_option()
@word_options
@model_output_option
@input_options
def tag_train(
    source: Source, output: str | None, text_arguments: dict[str, Any], dev: str | None, **values: Any
) -> None:
    """Train a tagger, for any tag set and language.

    Reads sentences with `tokens` and `tags`: CoNLL-U, CoNLL columns, trees, word_TAG or word/TAG text,
    or JSONL. The tags may be parts of speech, or chunks and entities in BIO.

    crf, a linear-chain conditional random field, is the most accurate. logistic classifies each token
    in its context, with the same features. hmm is a trigram hidden Markov model, which only counts.
    With --unsupervised it is a bigram one, trained without tags, and the summary lists the log likelihood
    after each iteration.
    """
    dev_source = None if dev is None else source.replace(paths=[dev])
    save_model(train_tagger(source, dev=dev_source, **select_given(**values), **text_arguments), output)


@define_command(
    "echo 'The old man the boats.' | nlpcli tag --to text",
    "nlpcli tag -m en-upos --confidence --unit paragraph book.txt",
    "nlpcli tag -m tagger.nlp --to conllu test.conllu",
    "nlpcli tag test.conllu | nlpcli eval tags",
)
@model_option("A tagger's file, or en-penn or en-upos.", default="en-penn")
@click.option("--confidence", is_flag=True, help="Add the probability of each tag, given the whole sentence.")
@click.option("--sentences", is_flag=True, help="Write a record for each sentence of raw text.")
@word_options
@filter_output_options(*_TAG_FORMATS)
@cluster_input_options
def tag(
    source: Source, sink: Sink, text_arguments: dict[str, Any], model: str, confidence: bool, sentences: bool
) -> None:
    """Tag each token: parts of speech, chunks or entities.

    Adds `tags`, and `unknown`: the indices of the tokens that the model did not see in training. Raw
    text gets `tokens` too, and is split into sentences internally. Existing tags move to `gold_tags`.
    The default model gives English the Penn Treebank's tags, which `nlpcli info en-penn` explains; with
    --tagset upos it is en-upos.

    --to text writes word_TAG. The comments, multiword tokens and other columns of CoNLL-U input are kept by
    --to conllu, and in JSONL in the field `conllu`.
    """
    if sink.format in _TAG_FORMATS:
        reject_options(f"adds a field, which --to {sink.format} does not show", "confidence")
    if model == "en-penn" and source.tagset == "upos" and not was_given("model"):
        model = "en-upos"
    tagger = models.load(model)
    if source.tagset != tagger.tagset.column and not (source.may_read_conllu or sink.format == "conllu"):
        reject_options("cannot change a model's tags, and no CoNLL-U is read or written; omit it", "tagset")
    if sink.format in _TAG_FORMATS:
        tagger.tagset = tagger.tagset._replace(numeric=False)
    sentences = sentences or sink.format in _SENTENCE_FORMATS
    stream = tagger.apply(source, confidence=confidence, sentences=sentences, **text_arguments)
    stream.source = stream.source.replace(keep_conllu=sink.format == "jsonl")
    sink.write_stream(stream, {"text": partial(render_tagged, exact=False)})
