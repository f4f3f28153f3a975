"""The tokens of both sides of a batch: the user's own, or tokenized from the text."""

import unicodedata
from typing import NamedTuple

import numpy as np

from nlpcli.errors import MismatchError
from nlpcli.records.batch import Batch
from nlpcli.text import stages
from nlpcli.text.coded import Coded
from nlpcli.text.fields import read_tokens
from nlpcli.text.prep import GIVEN, PreprocessingConfig, TextOptions
from nlpcli.text.word_indices import has_token_lists
from nlpcli.translation.bitext import Bitext

SIDES = ("source", "target")


class PairTokens(NamedTuple):
    """Each side's tokens: `verbatim`, and `preprocessed` for a model."""

    verbatim: list[Coded]
    preprocessed: list[Coded]

    def to_bitext(self) -> Bitext:
        """Return the ids of the preprocessed tokens."""
        source, target = self.preprocessed
        lengths = (np.diff(side.offsets).astype(np.int32) for side in self.preprocessed)
        return Bitext(np.asarray(source.ids), np.asarray(target.ids), *lengths)


def pair_tokens(
    batch: Batch,
    options: TextOptions = stages.NO_OPTIONS,
    model: PreprocessingConfig | None = None,
    fields: tuple[str, str] = SIDES,
) -> PairTokens:
    """Return the tokens of the two `fields` of `batch`, under `options` and the preprocessing `model`.

    A side's token list, such as `source_tokens`, is used if present, unless `options` names a tokenizer.
    """
    lower = model.lower if model else options.lower
    if lower:
        options, model = options.replace(lower=False), model and model.replace(lower=False)
    verbatim = [
        _read_side(batch, options, model, side, field) for side, field in zip(SIDES, fields, strict=True)
    ]
    return PairTokens(
        verbatim,
        [_compose_accents(side.apply_steps(side.preprocessing.replace(lower=lower))) for side in verbatim],
    )


def _compose_accents(side: Coded) -> Coded:
    """Return `side` in NFC, so that composed and decomposed accents give the same word."""
    composed = [word if word.isascii() else unicodedata.normalize("NFC", word) for word in side.words]
    return side if composed == side.words else side.replace_words(composed, side.preprocessing)


def has_own_tokens(batch: Batch, options: TextOptions, field: str) -> bool:
    """Return whether `batch` has a list of tokens for the side in `field`, and `options` let it be read."""
    return not options.starts_from_text and has_token_lists(batch, f"{field}_tokens")


def _read_side(
    batch: Batch, options: TextOptions, model: PreprocessingConfig | None, side: str, field: str
) -> Coded:
    if has_own_tokens(batch, options, field):
        # Checks the options against the model.
        stages.read_sequences(Batch([{"tokens": []}]), options, model)
        return read_tokens(batch, PreprocessingConfig(GIVEN), f"{field}_tokens")
    hint = f'name it with `{side}_field`, or the columns of CSV or TSV with `columns="source,target"`'
    texts = batch.get_column(field, str, hint)
    if model and model.tokenizer == GIVEN and not options.starts_from_text:
        raise MismatchError(
            f'the model was trained on your own tokens, so it needs "{field}_tokens", or `tokenizer`'
        )
    return stages.read_sequences(Batch([{"text": text} for text in texts]), options, model)
