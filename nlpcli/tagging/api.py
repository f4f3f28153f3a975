"""The public functions for training and evaluating taggers."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal, Unpack

from msgspec import Meta

from nlpcli.arguments import (
    FilePath,
    Name,
    NonNegativeInt,
    PositiveInt,
    Seed,
    check_arguments,
    reject_arguments,
)
from nlpcli.errors import ArgumentTypeError, UsageError
from nlpcli.metrics.systems import ComparisonArguments, create_comparison
from nlpcli.records.arguments import Data, create_second_source, create_source
lazy from nlpcli.metrics.comparison import compare_tags
lazy from nlpcli.metrics.tags import build_report, count_batch
lazy from nlpcli.store.model import Model
lazy from nlpcli.tagging.hmm import train_hmm
lazy from nlpcli.tagging.induction import train_unsupervised
lazy from nlpcli.tagging.learning import train_linear
lazy from nlpcli.tagging.models import load
lazy from nlpcli.tagging.records import find_unknown_words, read_corpus
lazy from nlpcli.tagging.tagger import Tagger
lazy from nlpcli.text.arguments import WordArguments, open_text_input

MAX_STATES = 1000


@check_arguments
def train_tagger(
    data: Data,
    *,
    algorithm: Literal["crf", "logistic", "hmm"] | None = None,
    label_field: Name | None = None,
    feature: Name | Sequence[Name] = (),
    dev: Data | None = None,
    epochs: PositiveInt | None = None,
    unsupervised: bool = False,
    states: Annotated[int, Meta(ge=1, le=MAX_STATES)] | None = None,
    seed: Seed | None = None,
    **options: Unpack[WordArguments],
) -> Tagger:
    """Train a tagger for any tag set and language, as `nlpcli tag-train` does.

    Args:
        data: Records with `tokens` and `tags`, word_TAG texts, or a file in any tagged format.
        algorithm: "crf", "logistic" or "hmm". The default is "crf", or "hmm" if `unsupervised`.
        label_field: The field of the tags (default "tags").
        feature: One or more additional per-token fields to use as features.
        dev: Tagged sentences for early stopping. The epoch with the best accuracy on them is kept.
        epochs: The number of passes. The default is 10, or at most 40 with `dev` or `unsupervised`.
        unsupervised: Fit an HMM to untagged text by Baum-Welch.
        states: The number of hidden states, which `unsupervised` requires.
        seed: The random seed (default 0).
        options: The reading and tokenization arguments, which also apply to `dev`.
    """
    algorithm = algorithm or ("hmm" if unsupervised else "crf")
    features = [feature] if isinstance(feature, str) else feature
    if unsupervised:
        if algorithm != "hmm":
            raise UsageError(f'`unsupervised` is for `algorithm="hmm"`, not {algorithm}')
        if states is None:
            raise UsageError("`unsupervised` needs `states`, the number of tags to find")
        reject_arguments("is for training on tags, not for `unsupervised`", label_field=label_field)
    else:
        reject_arguments("is for `unsupervised`", states=states)
    if algorithm == "hmm":
        reject_arguments('is for `algorithm="crf"` or logistic', feature=features, dev=dev is not None)
        if not unsupervised:
            reject_arguments('cannot go with `algorithm="hmm"`, which only counts', epochs=epochs, seed=seed)
    label_field = label_field or "tags"
    if label_field in features:
        raise UsageError(f"`feature` {label_field} is the field to be predicted")

    source, text_options = open_text_input(data, options, label_field, features)
    dev_source = None if dev is None else create_second_source(source, dev, "dev")
    corpus = read_corpus(source, text_options, None if unsupervised else label_field, features)
    tagger: Tagger
    if states:
        tagger = train_unsupervised(corpus, states, iterations=epochs, seed=seed or 0)
    elif algorithm == "hmm":
        tagger = train_hmm(corpus)
    else:
        dev_corpus = None
        if dev_source is not None:
            dev_corpus = read_corpus(dev_source, text_options, label_field, features, corpus.preprocessing)
        tagger = train_linear(corpus, algorithm, dev=dev_corpus, epochs=epochs, seed=seed or 0)
    if label_field != "tags":
        tagger.metadata["label_field"] = label_field
    return tagger


@check_arguments
def evaluate_tags(
    data: Data,
    *,
    gold: Name = "gold_tags",
    predicted: Name = "tags",
    model: Model | FilePath | None = None,
    top: NonNegativeInt = 10,
    **options: Unpack[ComparisonArguments],
) -> dict[str, Any]:
    """Score tags by accuracy, confusions and span F1, and return the record of `nlpcli eval tags`.

    Args:
        data: Records with gold and predicted tags.
        gold: The field of the gold tags.
        predicted: The field of the predicted tags.
        model: The tagger, or its name, whose vocabulary defines the unknown words. By default they are read
            from the field `unknown`.
        top: The number of confusions to list.
        options: The reading options; and `compare`, `samples` and `seed`, to test two systems instead.
    """
    if comparison := create_comparison(
        options, "tags", predicted=predicted != "tags", model=model, top=top != 10
    ):
        return compare_tags(create_source(data, options, gold), comparison, gold)
    find_unknown = None
    if model is not None:
        tagger = load(model) if isinstance(model, str) else model
        if not isinstance(tagger, Tagger):
            raise ArgumentTypeError(f"`model` must be a tagger or its path, got {type(model).__name__}")
        find_unknown = partial(find_unknown_words, tagger)
    count_tags = partial(count_batch, gold=gold, predicted=predicted, find_unknown=find_unknown)
    return build_report(create_source(data, options, gold, predicted).map(count_tags), top)
