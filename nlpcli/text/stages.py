"""Reads the last stage that a batch has (text, tokens or bow), and applies the missing steps.

`model` is always a model's preprocessing. Trainers pass none, and store the result's `preprocessing`.
"""

from nlpcli.errors import MismatchError, UsageError
from nlpcli.records.batch import Batch
from nlpcli.text.coded import Coded, encode_texts, has_term_normalization
from nlpcli.text.languages import resolve_language
from nlpcli.text.prep import (
    BAG_OF_WORDS,
    GIVEN,
    LEGACY_NORMALIZATION,
    Names,
    PreprocessingConfig,
    TextOptions,
    collapse_names,
    parse_signature,
)
from nlpcli.text.segment import TOKENIZERS
lazy from nlpcli.text.bags import TermCountMatrix, count_terms, sum_term_weights
lazy from nlpcli.text.fields import MAX_WEIGHT, read_tokens, read_weights
lazy from nlpcli.text.normalization import normalize_terms
lazy from nlpcli.text.renormalization import convert_bags, restore_legacy_tokens
lazy from nlpcli.text.stop_filter import get_stop_filter

NO_OPTIONS = TextOptions()
_USER_BAG = PreprocessingConfig(GIVEN, bow=True, normalization=LEGACY_NORMALIZATION)
"""The keys of a user's own bag may be any features, so they are not normalized."""


def get_input_preprocessing(batch: Batch) -> tuple[PreprocessingConfig, PreprocessingConfig]:
    """Return the steps that produced the `tokens` of `batch`, and those that produced its `bow`."""
    tokens, bag = parse_signature(batch.get_uniform_value("prep") or GIVEN)
    if bag.stem:
        tokens, bag = (
            steps.replace(stem=steps.stem and resolve_language(steps.stem)) for steps in (tokens, bag)
        )
    return tokens, bag if bag.bow else _USER_BAG


def _has_bag(batch: Batch) -> bool:
    """Return whether `bow` is the last stage. The user's own bag is not, once `tokenize` has run."""
    return batch.has_field("bow") and (
        not batch.has_field("prep") or get_input_preprocessing(batch)[1] is not _USER_BAG
    )


def is_sentence(batch: Batch, field: Names = "text") -> bool:
    """Return whether `batch` holds sentences. If it has a text in `field`, that requires `offset` too."""
    return batch.has_field("sentence") and (batch.has_field("offset") or not batch.contains_field(field))


def resolve_field(
    batch: Batch, options: TextOptions = NO_OPTIONS, model: PreprocessingConfig | None = None
) -> Names:
    """Return the field or fields of `batch` that hold the text, for `Batch.get_texts`.

    They are the `field` of `options`; else those `fields` of `model` that the batch has; else `text`.
    """
    if options.field is not None:
        return options.field
    if model is None or not model.fields:
        return "text"
    present = _find_fields(batch, model.fields)
    # With neither, the error names the field that the model was trained on.
    return collapse_names(present or (("text",) if batch.has_field("text") else model.fields))


def _find_fields(batch: Batch, fields: tuple[str, ...]) -> tuple[str, ...]:
    """Return those of `fields` that `batch` has, in the letter case of its records."""
    matches: list[str] = []
    for field in fields:
        if batch.contains_field(field):
            matches.append(field)
        else:
            variants = (name for name in set().union(*batch.rows) if name.casefold() == field.casefold())
            matches += [name for name in sorted(variants) if batch.contains_field(name)][:1]
    return tuple(matches)


def apply_model_fields(batch: Batch, options: TextOptions, model: PreprocessingConfig | None) -> TextOptions:
    """Return `options` with the `field` that `model` reads in `batch`, unless it is to read tokens or a bag.

    Tokens or a bag are used if they are the user's own, or were made with an explicit `--field`, or if the
    batch lacks the model's fields.
    """
    if model is None or not model.fields or options.field is not None:
        return options
    field = resolve_field(batch, options, model)
    if not options.starts_from_text and (batch.has_field("tokens") or _has_bag(batch)):
        applied = parse_signature(batch.get_uniform_value("prep") or GIVEN)[1]
        if applied.tokenizer == GIVEN or applied.fields or not _find_fields(batch, model.fields):
            return options
    return options if field == "text" else options.replace(field=field)


def get_token_preprocessing(batch: Batch, options: TextOptions) -> PreprocessingConfig | None:
    """Return the steps that produced the tokens of `batch`, or None if, under `options`, the text is read."""
    if options.starts_from_text or not batch.has_field("tokens"):
        return None
    applied = get_input_preprocessing(batch)[0]
    if options.keep_hyphens and not applied.keep_hyphens:
        raise MismatchError(
            '`keep_hyphens` cannot join tokens again; add `tokenizer="penn"` to start from text'
        )
    return applied.replace(sentences=is_sentence(batch, collapse_names(applied.source_fields)))


def read_sequences(
    batch: Batch, options: TextOptions = NO_OPTIONS, model: PreprocessingConfig | None = None
) -> Coded:
    """Return the tokens of each record of `batch`, after the steps of `options` and `model`."""
    options = apply_model_fields(batch, options, model)
    applied = get_token_preprocessing(batch, options)
    if model:
        target = _resolve_target_steps(options, applied, model)
    else:
        target = options.apply_to(
            applied or PreprocessingConfig(sentences=is_sentence(batch, options.field or "text"))
        )
    return _read_words(batch, options, applied, target, model)


def read_model_sequences(batch: Batch, options: TextOptions, model: PreprocessingConfig | None) -> Coded:
    """Return the tokens of `batch` under `options`, for a model whose preprocessing `model` may be unknown.

    A model without one, such as an ARPA or vector file, gets version 1, as does a header that names none.
    """
    if model:
        return read_sequences(batch, options, model)
    applied = get_token_preprocessing(batch, options)
    target = options.apply_to(applied or PreprocessingConfig()).replace(normalization=LEGACY_NORMALIZATION)
    return _read_words(batch, options, applied, target, None)


def read_bag_words(
    batch: Batch,
    options: TextOptions = NO_OPTIONS,
    model: PreprocessingConfig | None = None,
    default: PreprocessingConfig = BAG_OF_WORDS,
) -> Coded:
    """Return the words of each record's bag, in order, before n-grams are formed. It ignores `bow`.

    `batch`, `options`, `model` and `default` are as for `bags`.
    """
    options = apply_model_fields(batch, options, model)
    applied = get_token_preprocessing(batch, options)
    if applied is None and not options.starts_from_text and _has_bag(batch):
        options = options.replace(field=get_input_preprocessing(batch)[1].fields)
    if model:
        return _read_words(batch, options, applied, _resolve_target_steps(options, applied, model), model)
    start = (applied or PreprocessingConfig()).replace(sentences=False)
    # Subwords keep their case: in lower case, GPT-2's space marker would be another letter.
    has_words = (options.tokenizer or start.tokenizer) in (GIVEN, *TOKENIZERS)
    start = start.replace(bow=True, lower=start.lower or (default.lower and has_words), ngrams=default.ngrams)
    start = start.replace(binary=default.binary, keep_punctuation=default.keep_punctuation)
    return _read_words(batch, options, applied, options.apply_to(start), None)


def should_read_bow(
    batch: Batch, options: TextOptions = NO_OPTIONS, model: PreprocessingConfig | None = None
) -> bool:
    """Return whether `bags` reads the `bow` of `batch`: not if a missing step needs the word order.

    `options` and `model` are as for `bags`.
    """
    if apply_model_fields(batch, options, model).starts_from_text or not _has_bag(batch):
        return False
    applied = get_input_preprocessing(batch)[1]
    target = _resolve_target_steps(options, applied, model) if model else options.apply_to(applied)
    if applied.tokenizer == GIVEN and not batch.has_field("prep"):
        # The steps of the user's own bag are unknown, so a model accepts it unchecked.
        needs_words = not model and (target.ngrams > 1 or target.keep_hyphens)
    else:
        before, after = applied.canonicalize(), target.canonicalize()
        changes_words = (after.stopwords, after.stem) != (before.stopwords, before.stem)
        needs_words = target.ngrams > applied.ngrams or (changes_words and applied.ngrams > 1)
        needs_words |= target.keep_punctuation != applied.keep_punctuation
        if target.stopwords and not applied.stopwords and _has_source(batch, applied):
            needs_words |= get_stop_filter(target).has_phrases
    if needs_words and not _has_source(batch, applied):
        raise MismatchError(f'a bag made as {applied} cannot become {target} without "tokens" or "text"')
    if needs_words and applied.tokenizer != GIVEN and not batch.has_field("tokens"):
        _check_made_from_text(batch, applied, target)
    return not needs_words


def _has_source(batch: Batch, steps: PreprocessingConfig) -> bool:
    return batch.has_field("tokens") or batch.contains_field(steps.source_fields)


def _check_made_from_text(batch: Batch, applied: PreprocessingConfig, target: PreprocessingConfig) -> None:
    """Reject a bag that has terms which its text lacks: the text may be another document."""
    texts = batch.get_texts(collapse_names(applied.source_fields))
    bags = batch.get_column("bow", dict[str, float])
    for steps in (applied, applied.replace(normalization=LEGACY_NORMALIZATION)):
        recomputed = count_terms(encode_texts(texts, steps).apply_steps(steps)).dicts()
        # A bag that matches either version is replaced by an empty one, which matches both.
        bags = [
            {} if bag.keys() <= terms.keys() else bag for bag, terms in zip(bags, recomputed, strict=True)
        ]
        if not any(bags):
            return
    raise MismatchError(
        f"a bag made as {applied} cannot become {target}, "
        f'since it was not made from "{applied.source_fields[0]}"; name its source with `field`'
    )


def bags(
    batch: Batch,
    options: TextOptions = NO_OPTIONS,
    model: PreprocessingConfig | None = None,
    default: PreprocessingConfig = BAG_OF_WORDS,
) -> TermCountMatrix:
    """Return the bag of words of each record of `batch`, after the steps of `options` and `model`.

    `default` has the bag steps that apply where neither sets one.
    """
    if not should_read_bow(batch, options, model):
        if _has_bag(batch) and not options.starts_from_text and not model:
            default = get_input_preprocessing(batch)[1] if batch.has_field("prep") else default
            options = options.replace(
                stem=options.stem or default.stem, stopwords=options.stopwords or default.stopwords
            )
            if not batch.has_field("tokens") and default.tokenizer != GIVEN:
                options = options.replace(
                    field=default.fields, tokenizer=default.tokenizer, keep_hyphens=default.keep_hyphens
                )
        return count_terms(read_bag_words(batch, options, model, default))
    tokens, applied = get_input_preprocessing(batch)
    target = _resolve_target_steps(options, applied, model) if model else options.apply_to(applied)
    _check_reachable(applied, target, model)
    if target.normalization < applied.normalization:
        batch = convert_bags(batch, tokens, applied, target.normalization)
    terms, weights = read_weights(batch, "bow", applied)
    # A legacy bag is normalized term by term, unless its stems or stop words depend on the order of steps.
    needs_source = (
        (applied.stem or applied.stopwords)
        and has_term_normalization(applied)
        and has_term_normalization(target)
    )
    if needs_source and normalize_terms(terms.words, applied.lower) is not terms.words:
        terms, weights = read_weights(
            convert_bags(batch, tokens, applied, target.normalization), "bow", applied
        )
    return sum_term_weights(terms, weights, target)


def read_term_weights(batch: Batch, field: str) -> TermCountMatrix:
    """Return the `{term: weight}` objects in `field` of `batch`, such as `tfidf`, without further steps."""
    applied = get_input_preprocessing(batch)[1].replace(binary=False, normalization=LEGACY_NORMALIZATION)
    return sum_term_weights(*read_weights(batch, field, applied, -MAX_WEIGHT), applied)


def _resolve_target_steps(
    options: TextOptions, applied: PreprocessingConfig | None, model: PreprocessingConfig
) -> PreprocessingConfig:
    """Return the steps of `model`, with the tokenizer of `options` or `applied` where that may differ."""
    target = options.apply_to(model).replace(fields=applied.fields if applied else options.fields)
    if model.tokenizer == GIVEN:
        if applied is None and options.tokenizer is None:
            raise MismatchError(
                'the model was trained on your own tokens, so it needs "tokens", or `tokenizer` to read text'
            )
        if applied:
            # The user's own tokens may well have been in lower case.
            target = target.replace(tokenizer=applied.tokenizer, keep_hyphens=applied.keep_hyphens)
            target = target.replace(lower=target.lower or applied.lower)
    overridable: dict[str, object] = {"tokenizer": model.tokenizer, "keep_hyphens": model.keep_hyphens}
    if model.tokenizer == GIVEN:
        overridable["lower"] = model.lower
    has_other_unit = model.tokenizer != GIVEN and _get_token_unit(target.tokenizer) != _get_token_unit(
        model.tokenizer
    )
    if (
        has_other_unit
        or not target.replace(**overridable).has_same_steps(model)
        or (options.keep_case and model.lower)
    ):
        raise UsageError(
            f"the options ask for {target}, but the model was trained on {model}; leave them out"
        )
    return target


def _get_token_unit(tokenizer: str) -> str:
    """Return the unit of `tokenizer`. Only word tokenizers are interchangeable."""
    return "characters" if tokenizer == "char" else "words" if tokenizer in TOKENIZERS else "subwords"


def _read_words(
    batch: Batch,
    options: TextOptions,
    applied: PreprocessingConfig | None,
    target: PreprocessingConfig,
    model: PreprocessingConfig | None,
) -> Coded:
    if applied is None:
        return encode_texts(batch.get_texts(options.field or "text"), target).apply_steps(target)
    _check_reachable(applied, target, model)
    if target.normalization < applied.normalization:
        batch = restore_legacy_tokens(batch, applied)
    return read_tokens(batch, applied).apply_steps(target)


def _check_reachable(
    applied: PreprocessingConfig, target: PreprocessingConfig, model: PreprocessingConfig | None
) -> None:
    """Raise MismatchError if `applied` has an irreversible step that `target` lacks."""
    before, after = applied.canonicalize(), target.canonicalize()
    same_tokens = (before.tokenizer, before.keep_hyphens) == (after.tokenizer, after.keep_hyphens)
    if not (
        (same_tokens or applied.tokenizer == GIVEN)
        and applied.lower <= target.lower
        and before.stem in (None, after.stem)
        and before.stopwords in (None, after.stopwords)
        and not (applied.stem and target.stopwords and not applied.stopwords)
        and applied.ngrams <= target.ngrams
        and applied.binary <= target.binary
    ):
        requirement = f"the model was trained on {model}" if model else f"the options ask for {target}"
        raise MismatchError(
            f"the input was prepared as {applied}, but {requirement}; "
            f"pass {applied.format_field_options()} to start again from the text"
        )
