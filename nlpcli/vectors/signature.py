"""Keeps a record's `prep` signature valid for its `tokens`, `bow` and `tfidf` together."""

from nlpcli.records import Batch
from nlpcli.records.provenance import RecordEditor
from nlpcli.text import stages
from nlpcli.text.prep import PreprocessingConfig, TextOptions


def update_signature(
    batch: Batch, options: TextOptions, preprocessing: PreprocessingConfig, field: str
) -> Batch:
    """Return `batch` with the signature of `preprocessing`, without what recomputing `field` invalidates.

    `options` are the text options that `preprocessing` resulted from.
    """
    tokens = stages.get_token_preprocessing(batch, options)
    if tokens:
        preprocessing = preprocessing.replace(tokenizer=tokens.tokenizer, keep_hyphens=tokens.keep_hyphens)
    had_signature = batch.has_field("prep")
    bag = None if options.starts_from_text else stages.get_input_preprocessing(batch)[1]
    is_same_bag = bag is not None and bag.has_same_steps(preprocessing) and bag.fields == preprocessing.fields
    if is_same_bag and not had_signature:
        # The user's own bag keeps no signature, so that models still accept it unchecked.
        return batch
    columns = {"prep": [preprocessing.format_signature(tokens)] * len(batch)}
    if batch.prefix:
        return batch.answer(columns)
    if is_same_bag and batch.validator.select_evidence("bow"):
        return batch.set_fields(columns)
    if field != "bow" and batch.has_field("bow"):
        # The user's own bag is no longer the one that `prep` describes.
        editor = RecordEditor(batch.validator)
        editor.move_to_gold(
            "bow", batch.validator.select_present("bow") & ~batch.validator.select_evidence("bow")
        )
        batch = batch.replace_rows(editor.rows)
    return (batch.clear_tokens() if options.starts_from_text else batch).answer(columns)
