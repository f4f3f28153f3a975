"""The public functions for language identification."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Unpack

import msgspec

from nlpcli.arguments import FilePath, Name, PositiveInt, check_arguments
from nlpcli.errors import DataError, UsageError, format_list
from nlpcli.records.arguments import Data
from nlpcli.records.batch import Batch, label_to_string
from nlpcli.records.stream import RecordStream
from nlpcli.text.arguments import FieldArguments, open_text_input
lazy from nlpcli.langid import model as models
lazy from nlpcli.langid.kernels.scoring import split_words
lazy from nlpcli.langid.model import LanguageIdentifier
lazy from nlpcli.langid.training import estimate_weights
lazy from nlpcli.store.files import load

DEFAULT_MODEL = "langid"


@check_arguments
def identify_languages(
    data: Data,
    *,
    model: FilePath = DEFAULT_MODEL,
    top: PositiveInt | None = None,
    languages: Name | Sequence[Name] | None = None,
    prefix: Name | None = None,
    **options: Unpack[FieldArguments],
) -> RecordStream:
    """Add `language` and `language_probability` to each record, as `nlpcli langid` does.

    Args:
        data: A path, texts or records.
        model: The path of a language identifier. By default it is the bundled one.
        top: Add `languages`: at most this many, with their probabilities, best first.
        languages: The only candidates, as a list or separated by commas.
        prefix: A prefix for the names of the new fields.
        options: The `field` of the text, and the options for reading files.
    """
    identifier = models.deserialize(load(os.fspath(model), models.KIND))
    return identifier.apply(data, top=top, languages=languages, prefix=prefix, **options)


def _parse_priors(priors: str) -> dict[str, float]:
    try:
        pairs = (item.split("=") for item in priors.split(","))
        values = {label.strip(): value.strip() for label, value in pairs}
        return msgspec.convert(values, dict[str, models.Prior], strict=False)
    except ValueError:
        raise UsageError(
            f"`priors` must be labels with positive numbers, as in en=8,es=5, got {priors!r}"
        ) from None


@check_arguments
def train_language_identifier(
    data: Data, *, label_field: Name = "label", priors: Name | None = None, **options: Unpack[FieldArguments]
) -> LanguageIdentifier:
    """Train a language identifier, as `nlpcli langid-train` does.

    Args:
        data: A path or records.
        label_field: The field that holds the language. Give a second script its own label, such as "sr-Latn".
        priors: How many times as frequent as the others some labels are expected to be, as in "en=8,es=5".
        options: The `field` of the text, and the options for reading files.
    """
    source, text_options = open_text_input(data, options, label_field)
    settings = models.ScoringSettings(priors=_parse_priors(priors) if priors else {})

    def count_words(batch: Batch) -> dict[str, Counter[str]]:
        counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        texts = models.normalize_texts(batch.get_texts(text_options.field or "text"))
        for label, text in zip(batch.get_labels(label_field), texts, strict=True):
            if label == models.UNDETERMINED:
                raise DataError(f'"{label_field}" is "{label}", which is no language; remove the record')
            counts[label_to_string(label)].update(split_words(text))
        return counts

    word_counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for batch_counts in source.map(count_words):
        for label, counts in batch_counts.items():
            word_counts[label].update(counts)
    labels = sorted(word_counts)
    if not labels:
        raise DataError("the input has no records to train on")
    if len(labels) > models.MAX_CLASSES:
        raise DataError(f'"{label_field}" has {len(labels)} values, the maximum is {models.MAX_CLASSES}')
    for label in labels:
        if not word_counts[label]:
            raise DataError(f'the texts with the label "{label}" have no words; add some, or remove them')
    for label in settings.priors:
        if label not in labels:
            raise UsageError(f'`priors` names "{label}", but the labels are {format_list(labels)}')
    buckets = estimate_weights([word_counts[label] for label in labels])
    return LanguageIdentifier(labels, buckets, settings)
