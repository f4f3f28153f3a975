"""The methods of neural models, trained or pretrained. torch is imported only when one is called."""

import copy
import os
from functools import partial
from typing import Annotated, Any, Unpack

from msgspec import Meta
lazy import torch

from nlpcli.arguments import PositiveInt, Probability, check_arguments, reject_arguments
from nlpcli.lm.generate_records import GenerateArguments, generate_records
from nlpcli.neural.extra import require_modules
from nlpcli.neural.settings import DEFAULT_BEAM
from nlpcli.records.arguments import Data
from nlpcli.records.source import Source
from nlpcli.records.stream import RecordStream
from nlpcli.text.arguments import BagArguments, FieldArguments, TextArguments, open_text_input
from nlpcli.transformer.models import NetworkModel, PretrainedModel
lazy from nlpcli.neural import classifiers, devices, generation, scoring, translators
lazy from nlpcli.neural.sampling import Sampler

# Enough sentences to fill batches of similar length, and few enough for low latency.
_BATCH_BYTES = 2**17


def start_torch(source: Source, device: str | None) -> tuple[Source, torch.device]:
    """Return `source` for reading in this process, and the torch `device`, where None is "auto".

    The source's jobs become torch's threads, which a forked worker would not inherit.
    """
    reason = "is not for models that run on torch; give each machine a shard of the input"
    reject_arguments(reason, cluster=source.cluster)
    require_modules("torch")
    # By default a thread spins for milliseconds after each product. On shared cores, as in a pipeline, that
    # starves the thread that it waits for.
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")
    torch_device = devices.select_device("auto" if device is None else device, source.jobs)
    return source.replace(jobs=1, batch_bytes=_BATCH_BYTES), torch_device


def _get_handle(model: NetworkModel) -> Any:
    """Return what the runtime loaders take: the name of a pretrained `model`, else the model itself."""
    return model.name if isinstance(model, PretrainedModel) else model


class ClassificationModel(NetworkModel):
    """The base class of neural classifiers."""

    @check_arguments
    def apply(  # type: ignore[override]
        self,
        data: Data,
        *,
        top: PositiveInt | None = None,
        threshold: Probability | None = None,
        scores: bool = False,
        explain: PositiveInt | None = None,
        device: str = "auto",
        prefix: str | None = None,
        **options: Unpack[BagArguments],
    ) -> RecordStream:
        """Add `prediction`, `probabilities` and `known` to each record, as `nlpcli classify` does.

        Args:
            data: The texts or records.
            top: Keep only this many of the most probable classes in `probabilities`.
            threshold: The probability below which `prediction` is None.
            scores: Add `scores`, whose softmax is `probabilities`.
            explain: Only for linear and naive Bayes models, so it must be None.
            device: "auto", "cpu", "cuda", "cuda:N" or "mps".
            prefix: The prefix of the added fields.
            options: How to read and preprocess `data`.
        """
        bag_options = {name: options.get(name) for name in ("ngrams", "binary")}
        bag_options["keep_punctuation"] = options.get("keep_punctuation") is not None
        reject_arguments("is for linear and naive Bayes models", explain=explain, **bag_options)
        source, text_options = open_text_input(data, options)
        source, torch_device = start_torch(source, device)
        classifier = self.load_runtime(classifiers.classifier, _get_handle(self), torch_device)
        transform = partial(
            classifier.add_predictions, options=text_options, top=top, threshold=threshold, with_scores=scores
        )
        return RecordStream(source, transform, prefix)


class NeuralLanguageModel(NetworkModel):
    """The base class of neural language models."""

    @check_arguments
    def score(
        self,
        data: Data,
        *,
        per_token: bool = False,
        device: str = "auto",
        prefix: str | None = None,
        **options: Unpack[TextArguments],
    ) -> RecordStream:
        """Add `logprob`, `perplexity`, `oov` and `scored` to each record, as `nlpcli ngram-score` does.

        Args:
            data: The texts or records.
            per_token: Add `per_token`, with each token's surprisal.
            device: "auto", "cpu", "cuda", "cuda:N" or "mps".
            prefix: The prefix of the added fields.
            options: How to read and preprocess `data`.
        """
        source, text_options = open_text_input(data, options)
        source, torch_device = start_torch(source, device)
        scorer = self.load_runtime(scoring.scorer, _get_handle(self), torch_device)
        return RecordStream(source, lambda batch: scorer.add_scores(batch, text_options, per_token), prefix)

    @check_arguments
    def generate(
        self, data: Data | None = None, *, device: str = "auto", **options: Unpack[GenerateArguments]
    ) -> RecordStream:
        """Continue prompts, as `nlpcli generate` does.

        Args:
            data: The prompts, as texts or records. Without it, the text follows `prompt` or nothing.
            device: "auto", "cpu", "cuda", "cuda:N" or "mps".
            options: The prompt, the sampling settings, and how to read `data`.
        """

        def create_generator(source: Source, **sampling: Any) -> Any:
            torch_device = start_torch(source, device)[1]
            # The copy shares the cached network, but not the state of its random generator.
            generator = copy.copy(self.load_runtime(generation.generator, _get_handle(self), torch_device))
            generator.sampler = Sampler(**sampling)
            return generator

        return generate_records(create_generator, data, options)


class TranslationModel(NetworkModel):
    """The base class of neural translators."""

    @check_arguments
    def apply(  # type: ignore[override]
        self,
        data: Data,
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
        beam: Annotated[int, Meta(ge=1, le=256)] | None = None,
        greedy: bool = False,
        max_tokens: PositiveInt | None = None,
        device: str = "auto",
        prefix: str | None = None,
        **options: Unpack[FieldArguments],
    ) -> RecordStream:
        """Add `translation` to each record, as `nlpcli translate` does.

        Args:
            data: The texts or records.
            source_lang: The source language of a pretrained model of several languages.
            target_lang: The target language of such a model.
            beam: The beam width. The default is 4.
            greedy: Use a beam width of 1.
            max_tokens: The maximum number of tokens in the translation of each sentence.
            device: "auto", "cpu", "cuda", "cuda:N" or "mps".
            prefix: The prefix of the added fields.
            options: How to read `data`.
        """
        if greedy:
            reject_arguments("cannot go with `greedy`", beam=beam)
        source, text_options = open_text_input(data, options)
        source, translator = self.load_translator(source, device, source_lang, target_lang)
        width = 1 if greedy else beam or DEFAULT_BEAM
        transform = partial(
            translator.add_translations, field=text_options.field, width=width, max_tokens=max_tokens
        )
        return RecordStream(source, transform, prefix)

    def load_translator(
        self, source: Source, device: str | None, source_lang: str | None, target_lang: str | None
    ) -> tuple[Source, translators.Translator]:
        """Return `source` as `start_torch` does, and a translator on `device`.

        `source_lang` and `target_lang` are as for `apply`.
        """
        source, torch_device = start_torch(source, device)
        handle = _get_handle(self)
        return source, self.load_runtime(
            translators.translator, handle, torch_device, source_lang, target_lang
        )
