"""Converts records between normalization versions, so that a model gets the terms it was trained on.

A record's `prep` does not name the version. Its tokens or bag are recomputed from their source, and
replaced only if they are exactly what the other version gives: an edited value is never overwritten.
"""

from functools import cache
from typing import Any

from nlpcli.errors import DataError
from nlpcli.records.batch import Batch
from nlpcli.text.coded import Coded, encode_texts
from nlpcli.text.fields import read_tokens
from nlpcli.text.prep import (
    CURRENT_NORMALIZATION,
    GIVEN,
    LEGACY_NORMALIZATION,
    PreprocessingConfig,
    collapse_names,
)
from nlpcli.text.segment import word_spans
lazy from nlpcli.text.bags import count_terms
lazy from nlpcli.text.normalization import compose_term, normalize_terms

_INVARIANT_BYTES = bytes(range(128)).replace(b"`", b"")


def restore_legacy_tokens(batch: Batch, preprocessing: PreprocessingConfig) -> Batch:
    """Return `batch` with the `tokens` that `preprocessing` produces in normalization version 1."""
    texts = _read_texts(batch, preprocessing)
    if texts is None or not (
        _has_version_dependent_tokens(texts, preprocessing)
        or (preprocessing.stopwords and _has_version_dependent_terms(texts, preprocessing))
    ):
        return batch
    current, legacy = (
        _prepare_texts(texts, preprocessing, version).to_lists()
        for version in (CURRENT_NORMALIZATION, LEGACY_NORMALIZATION)
    )
    return _replace_values(batch, "tokens", list[str], current, legacy)


def convert_bags(
    batch: Batch, token_steps: PreprocessingConfig, bag_steps: PreprocessingConfig, version: int
) -> Batch:
    """Return `batch` with the `bow` that `bag_steps` produces in normalization `version`.

    `token_steps` produced the batch's `tokens`, which are the source of the bag if present.
    """
    is_legacy = version == LEGACY_NORMALIZATION
    other_version = CURRENT_NORMALIZATION if is_legacy else LEGACY_NORMALIZATION
    if batch.has_field("tokens"):
        restored = restore_legacy_tokens(batch, token_steps) if is_legacy else batch
        tokens = read_tokens(batch, token_steps)
        if restored is batch and not _has_version_dependent_terms(tokens.words, bag_steps):
            return batch
        expected = tokens.apply_steps(bag_steps.replace(normalization=other_version))
        converted = read_tokens(restored, token_steps).apply_steps(bag_steps.replace(normalization=version))
    else:
        texts = _read_texts(batch, bag_steps)
        if texts is None or not (
            _has_version_dependent_terms(texts, bag_steps) or _has_version_dependent_tokens(texts, bag_steps)
        ):
            return batch
        expected, converted = (
            _prepare_texts(texts, bag_steps, candidate) for candidate in (other_version, version)
        )
    return _replace_values(
        batch, "bow", dict[str, float], count_terms(expected).dicts(), count_terms(converted).dicts()
    )


def _read_texts(batch: Batch, preprocessing: PreprocessingConfig) -> list[str] | None:
    """Return the texts that `preprocessing` was applied to, or None if the records lack them."""
    if preprocessing.tokenizer == GIVEN or not batch.contains_field(preprocessing.source_fields):
        return None
    try:
        return batch.get_texts(collapse_names(preprocessing.source_fields))
    except DataError:
        # A value is not a string: split the batch into single records, to convert the others.
        batch.require_uniform("text", list(range(len(batch))))
        return None


def _prepare_texts(texts: list[str], preprocessing: PreprocessingConfig, version: int) -> Coded:
    preprocessing = preprocessing.replace(normalization=version)
    return encode_texts(texts, preprocessing).apply_steps(preprocessing)


def _has_version_dependent_tokens(texts: list[str], preprocessing: PreprocessingConfig) -> bool:
    if preprocessing.tokenizer != "penn":
        return False
    current, legacy = (
        word_spans(texts, "penn", preprocessing.keep_hyphens, rules) for rules in (False, True)
    )
    return current != legacy


def _has_version_dependent_terms(texts: list[str], preprocessing: PreprocessingConfig) -> bool:
    """Return whether the versions can differ on the terms or the stop words of `texts`."""
    if preprocessing.stopwords not in (None, "english"):
        return True
    characters = "".join(texts).encode(errors="replace").translate(None, _INVARIANT_BYTES).decode()
    return any(map(_is_version_dependent, set(characters)))


@cache
def _is_version_dependent(character: str) -> bool:
    word = f"i{character}a"
    cases = ((word, False), (word.lower(), True))
    return any(normalize_terms([term], lower) != [compose_term(term)] for term, lower in cases)


def _replace_values(
    batch: Batch, field: str, value_type: Any, expected: list[Any], converted: list[Any]
) -> Batch:
    values = zip(batch.get_column(field, value_type), expected, converted, strict=True)
    return batch.set_fields({field: [new if actual == old else actual for actual, old, new in values]})
