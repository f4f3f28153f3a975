"""The public function for attention."""

import os
from typing import Literal, Unpack

from nlpcli.arguments import FilePath, PositiveInt, check_arguments, reject_arguments
from nlpcli.attention.filter import Attend
from nlpcli.attention.projections import read_projections
from nlpcli.errors import ArgumentTypeError
from nlpcli.records.arguments import Data
from nlpcli.records.stream import RecordStream
from nlpcli.store.model import Model
from nlpcli.text.arguments import FieldArguments, open_text_input
from nlpcli.transformer.attention import Selector
lazy from nlpcli.attention.cross_attention import CrossAttention
lazy from nlpcli.neural.jobs import TranslationModel
lazy from nlpcli.neural.pretrained_models import load_translation_model
lazy from nlpcli.transformer import hub
lazy from nlpcli.transformer.files import read_config
lazy from nlpcli.transformer.models import PretrainedModel

# The output is hundreds of times the size of its text, and tens of thousands of times with every head.
_BATCH_BYTES = 8192
ALL_HEADS_BATCH_BYTES = 1024


@check_arguments
def compute_attention(
    data: Data,
    *,
    model: Model | FilePath | None = None,
    layer: Selector | None = None,
    head: Selector = "mean",
    words: bool = False,
    long: Literal["refuse", "window"] | None = None,
    heads: PositiveInt | None = None,
    causal: bool = False,
    weights: FilePath | None = None,
    top: PositiveInt | None = None,
    explain: bool = False,
    source_lang: str | None = None,
    target_lang: str | None = None,
    device: str | None = None,
    prefix: str | None = None,
    **options: Unpack[FieldArguments],
) -> RecordStream:
    """Add `attention` to each record, as `nlpcli attend` does.

    Args:
        data: Texts, or records with a text or with the matrices `q`, `k` and `v`, or `x`.
        model: For text, a pretrained model or a translator, or its name. The default is "minilm".
        layer: For text, an index (from the end if negative), "mean" or "all". The default is the last.
        head: An index, "mean" or "all".
        words: For text, merge subwords into words.
        long: What to do with a text that exceeds the model's window. The default is "refuse".
        heads: For matrices, the number of heads to split the columns into.
        causal: For matrices, let query i attend only to keys 0 to i.
        weights: For `x`, a JSON or safetensors file with the projections wq, wk, wv and wo.
        top: Add `top`, with this many highest-weighted keys for each query.
        explain: Add `q`, `k`, `v` and the scaled `scores`.
        source_lang: The source language of a pretrained translator.
        target_lang: The target language of a pretrained translator.
        device: The torch device of a translator. The default is "auto".
        prefix: The prefix of the added fields.
        options: How to read `data`.
    """
    source, text_options = open_text_input(data, options)
    name, translation_model = _resolve_model(model)
    projections = None if weights is None else read_projections(os.fspath(weights))
    transform = Attend(
        name, text_options.field, layer, head, words, long, heads, causal, projections, top, explain
    )
    if translation_model:
        source, translator = translation_model.load_translator(source, device, source_lang, target_lang)
        transform.reader = CrossAttention(translator)
    else:
        reject_arguments(
            "is for a translator", device=device, source_lang=source_lang, target_lang=target_lang
        )
    batch_bytes = ALL_HEADS_BATCH_BYTES if explain or "all" in (layer, head) else _BATCH_BYTES
    return RecordStream(source.replace(batch_bytes=batch_bytes), transform, prefix)


def _resolve_model(model: Model | FilePath | None) -> tuple[str | None, TranslationModel | None]:
    """Return the name of `model`, and the model itself if it is a translator, as any model file must be."""
    if model is None:
        return None, None
    if isinstance(model, str | os.PathLike):
        name = os.fspath(model)
        if hub.is_pretrained(name):
            is_translator = read_config(name).get("is_encoder_decoder") is True
        else:
            is_translator = name == "-" or os.path.exists(name)
        return name, load_translation_model(name) if is_translator else None
    if isinstance(model, TranslationModel):
        return model.name, model
    if isinstance(model, PretrainedModel):
        return model.name, None
    raise ArgumentTypeError(f"`model` must be a pretrained model or a translator, or its name, got {model!r}")
