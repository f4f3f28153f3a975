"""The public functions that train neural models and evaluate translations."""

import os
from collections.abc import Callable, Mapping
from typing import Any, Literal, Unpack

from nlpcli.arguments import FilePath, Name, NonNegativeInt, PositiveInt, check_arguments, reject_arguments
from nlpcli.errors import ArgumentTypeError
from nlpcli.metrics.systems import ComparisonArguments, create_comparison
from nlpcli.neural.extra import require_modules
from nlpcli.neural.settings import Schedule, shape_for
from nlpcli.records.arguments import Data, ReadArguments, create_second_source, create_source
from nlpcli.records.source import Source
from nlpcli.store.model import Model
from nlpcli.text.arguments import FieldArguments, TextArguments, open_text_input
from nlpcli.transformer.training_arguments import NetworkArguments, ScheduleArguments
lazy from nlpcli.embeddings.models import WordVectors
lazy from nlpcli.embeddings.vector_files import load_vectors
lazy from nlpcli.metrics.comparison import compare_translations
lazy from nlpcli.metrics.translation import read_translation_pairs, score_translations
lazy from nlpcli.neural import classifier_training, corpora, pretrained_classifiers, training
lazy from nlpcli.neural.jobs import start_torch
lazy from nlpcli.neural.models import NeuralModel

_SIZES = ("dim", "layers", "heads", "dropout", "window")
_TEXT_OPTIONS = ("field", "tokenizer", "keep_hyphens", "lower", "stopwords", "stem")


class TranslatorArguments(NetworkArguments, ReadArguments, total=False):
    """The network, schedule and reading arguments of `train_translator`."""


class TokenNetworkArguments(NetworkArguments, TextArguments, total=False):
    """The network, schedule and preprocessing arguments of `train_network`."""


class FinetuningArguments(ScheduleArguments, FieldArguments, total=False):
    """The schedule and reading arguments of `finetune_classifier`."""


@check_arguments
def train_network(
    data: Data,
    *,
    task: Literal["classify", "lm", "translate"],
    arch: str | None = None,
    min_count: PositiveInt | None = None,
    max_vocab: PositiveInt | None = None,
    vectors: Model | FilePath | None = None,
    label_field: Name | None = None,
    keep_case: bool = False,
    sentences: bool = False,
    source_field: Name | None = None,
    target_field: Name | None = None,
    **options: Unpack[TokenNetworkArguments],
) -> NeuralModel:
    """Train a network from scratch, as `nlpcli neural-train` does.

    Args:
        data: The training records.
        task: What the network does.
        arch: One of the task's architectures. The default is its first.
        min_count: The minimum frequency of a word. The default is 1.
        max_vocab: The maximum number of words, or of a translator's subwords.
        vectors: For a classifier, word vectors or their file, to initialize the embeddings.
        label_field: For a classifier, the field of the class. The default is `label`.
        keep_case: For a classifier, do not lower-case words.
        sentences: For a language model, make a sequence of each sentence, not of each record.
        source_field: For a translator, the field to read. The default is `source`.
        target_field: For a translator, the field to predict. The default is `target`.
        options: The network's sizes, the training schedule, and how to read and preprocess `data`.
    """
    values: Mapping[str, Any] = options
    shape = shape_for(task, arch, **{name: values.get(name) for name in _SIZES})
    if task != "classify":
        reject_arguments(
            'is for `task="classify"`', vectors=vectors, label_field=label_field, keep_case=keep_case
        )
    if task != "lm":
        reject_arguments('is for `task="lm"`', sentences=sentences)
    if task != "translate":
        reject_arguments('is for `task="translate"`', source_field=source_field, target_field=target_field)
    else:
        reason = 'cannot go with `task="translate"`, which learns subwords of the raw text'
        reject_arguments(reason, min_count=min_count, **{name: values.get(name) for name in _TEXT_OPTIONS})
    if shape.arch != "transformer":
        reject_arguments('is for `arch="transformer"`', heads=values.get("heads"))
    if shape.arch == "cnn":
        reject_arguments('cannot go with `arch="cnn"`, which has one layer', layers=values.get("layers"))
    schedule = _create_schedule(options)
    source, text_options = open_text_input(data, {**options, "keep_case": keep_case}, label_field)
    source, device = start_torch(source, options.get("device"))
    dev = options.get("dev")
    common: dict[str, Any] = {"shape": shape, "schedule": schedule, "device": device, "max_vocab": max_vocab}
    if task == "translate":
        fields = source_field or "source", target_field or "target"
        pairs, dev_pairs = _read_splits(lambda split: corpora.read_pairs(split, fields), source, dev)
        return training.train_translator(pairs, dev=dev_pairs, source_field=fields[0], **common)
    reader = corpora.TokenReader(text_options, sentences, task == "classify" and not keep_case)
    common["min_count"] = min_count or 1
    if task == "lm":
        sequences, dev_sequences = _read_splits(reader.read_sequences, source, dev)
        return training.train_lm(sequences, reader.preprocessing, dev=dev_sequences, **common)
    if isinstance(vectors, str | os.PathLike):
        vectors = load_vectors(os.fspath(vectors))
    if vectors is not None and not isinstance(vectors, WordVectors):
        raise ArgumentTypeError(f"`vectors` must be word vectors or a path, got {vectors!r}")
    records, dev_records = _read_splits(
        lambda split: reader.read_labelled(split, label_field or "label"), source, dev
    )
    return classifier_training.train_classifier(
        records, reader.preprocessing, dev=dev_records, vectors=vectors, **common
    )


@check_arguments
def train_translator(
    data: Data,
    *,
    arch: Literal["transformer", "attention", "lstm"] = "transformer",
    max_vocab: PositiveInt | None = None,
    source_field: Name = "source",
    target_field: Name = "target",
    **options: Unpack[TranslatorArguments],
) -> NeuralModel:
    """Train a translator from scratch, as `nlpcli neural-train --task translate` does.

    Args:
        data: Records with a source and a target, `source ||| target` lines, or two parallel files.
        arch: The architecture.
        max_vocab: The maximum number of subwords. The default is 5,000.
        source_field: The field to read.
        target_field: The field to predict.
        options: The network's sizes, the training schedule, and how to read `data`.
    """
    return train_network(
        data,
        task="translate",
        arch=arch,
        max_vocab=max_vocab,
        source_field=source_field,
        target_field=target_field,
        **options,
    )


@check_arguments
def finetune_classifier(
    data: Data,
    *,
    base: FilePath = "distilbert",
    freeze: NonNegativeInt = 0,
    window: PositiveInt | None = None,
    label_field: Name = "label",
    **options: Unpack[FinetuningArguments],
) -> NeuralModel:
    """Fine-tune a pretrained transformer as a classifier, as `nlpcli finetune` does.

    Args:
        data: The training records.
        base: The pretrained model: a directory, an alias or a hub name.
        freeze: The number of lowest layers to freeze, together with the embeddings.
        window: The maximum number of input tokens. The default is the model's.
        label_field: The field of the class.
        options: The training schedule, and how to read `data`.
    """
    schedule = _create_schedule(options)
    require_modules("torch", "transformers")
    source, text_options = open_text_input(data, options, label_field)
    source, device = start_torch(source, options.get("device"))
    field = text_options.field
    records, dev = _read_splits(
        lambda split: corpora.read_labelled_texts(split, field, label_field), source, options.get("dev")
    )
    return pretrained_classifiers.finetune(
        records, os.fspath(base), freeze, schedule, dev, device, window, field
    )


@check_arguments
def evaluate_translation(
    data: Data,
    *,
    gold: Name = "target",
    predicted: Name = "translation",
    lower: bool = False,
    tokenizer: Literal["13a", "intl", "zh", "char", "none"] | None = None,
    **options: Unpack[ComparisonArguments],
) -> dict[str, Any]:
    """Return the BLEU and chrF of translations, as `nlpcli eval translation` does.

    Args:
        data: Records with a translation and its references.
        gold: The field of the reference, or of a list of references.
        predicted: The field of the translation.
        lower: Ignore letter case.
        tokenizer: sacrebleu's tokenizer for BLEU. The default depends on the script of the references.
        options: The reading options; and `compare`, `samples` and `seed`, to test two systems instead.
    """
    require_modules("sacrebleu")
    source = create_source(data, options, gold, predicted)
    if comparison := create_comparison(options, "translation", predicted=predicted != "translation"):
        return compare_translations(source, comparison, gold, lower, tokenizer)
    batches = source.map(lambda batch: read_translation_pairs(batch, gold, predicted))
    return score_translations(batches, lower, tokenizer)


def _create_schedule(options: Mapping[str, Any]) -> Schedule:
    if options.get("dev") is not None:
        reject_arguments("cannot go with `dev`", dev_share=options.get("dev_share"))
    if options.get("checkpoint") is None:
        reject_arguments("needs `checkpoint`", checkpoint_every=options.get("checkpoint_every"))
    return Schedule(**{name: options[name] for name in Schedule.__struct_fields__ if name in options})


def _read_splits[Items](
    read_items: Callable[[Source], Items], source: Source, dev: Data | None
) -> tuple[Items, Items | None]:
    """Apply `read_items` to `source` and to `dev`, which is read alike unless it is a Source."""
    if dev is None:
        return read_items(source), None
    dev_source = create_second_source(source, dev, "dev")
    return read_items(source), read_items(dev_source)
