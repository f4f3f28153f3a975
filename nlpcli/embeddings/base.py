"""The models whose `apply` embeds text. This module does not import numpy."""

from typing import Literal, Unpack

from nlpcli.arguments import check_arguments, reject_arguments
from nlpcli.records.arguments import Data
from nlpcli.records.stream import RecordStream
from nlpcli.store.model import Model
from nlpcli.text.arguments import TextArguments, open_text_input
from nlpcli.transformer.models import PretrainedModel
lazy from nlpcli.embeddings.embed import EmbedFilter, open_embedder


class EmbeddingModel(Model):
    """The base class of word vectors and pretrained encoders."""

    @check_arguments
    def apply(  # type: ignore[override]
        self,
        data: Data,
        *,
        per_token: bool = False,
        words: bool = False,
        normalize: bool = False,
        pooling: Literal["mean", "cls", "max", "last"] | None = None,
        layer: int | None = None,
        long: Literal["window", "truncate", "refuse"] | None = None,
        prompt: str | None = None,
        prompt_name: str | None = None,
        prefix: str | None = None,
        **options: Unpack[TextArguments],
    ) -> RecordStream:
        """Add `vector` and `vector_model` to each record, as `nlpcli embed` does.

        Args:
            data: The texts or records.
            per_token: Add `pieces`, and `vectors` with one vector for each, instead.
            words: With `per_token`, merge a transformer's subwords into words.
            normalize: Scale each vector to unit length.
            pooling: Replaces a transformer's configured pooling.
            layer: The transformer's layer, from 0, or from the end if negative. The default is the last.
            long: What to do with a text that exceeds the transformer's window. The default is "window".
            prompt: The prefix of each text, instead of the transformer's default prompt.
            prompt_name: The name of one of the transformer's prompts.
            prefix: The prefix of the added fields.
            options: How to read and preprocess `data`.
        """
        if per_token:
            reject_arguments("combines token vectors, which `per_token` does not", pooling=pooling)
        else:
            reject_arguments("needs `per_token`", words=words)
        source, text_options = open_text_input(data, options)
        embedder = open_embedder(
            self,
            text_options,
            pooling="lasttoken" if pooling == "last" else pooling,
            layer=layer,
            long=long,
            prompt=prompt,
            prompt_name=prompt_name,
        )
        transform = EmbedFilter(embedder, per_token, words, normalize)
        return RecordStream(source.replace(batch_bytes=transform.batch_bytes), transform, prefix)


class PretrainedEncoder(PretrainedModel, EmbeddingModel):
    """The pretrained transformer `name`, used to embed text. It runs in numpy."""
