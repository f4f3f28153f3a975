"""Selects the job of a pretrained model from its architecture."""

from nlpcli.neural.jobs import ClassificationModel, NeuralLanguageModel, TranslationModel
from nlpcli.transformer import hub
from nlpcli.transformer.files import read_config
from nlpcli.transformer.models import PretrainedModel
lazy from nlpcli.embeddings.base import PretrainedEncoder
lazy from nlpcli.neural import models


class PretrainedClassifier(PretrainedModel, ClassificationModel):
    """The pretrained model `name`, used as a sequence classifier."""


class PretrainedLanguageModel(PretrainedModel, NeuralLanguageModel):
    """The pretrained decoder `name`. `apply` is `generate`."""

    apply = NeuralLanguageModel.generate  # type: ignore[assignment, has-type, unused-ignore]


class PretrainedEncoderDecoder(PretrainedModel, TranslationModel):
    """The pretrained model `name`, used as a translator."""


def load_pretrained_model(name: str) -> PretrainedModel:
    """Return the pretrained model `name`, with the job of its architecture. Only config.json is read."""
    config = read_config(name)
    architectures = config.get("architectures")
    architecture = str(architectures[0]) if isinstance(architectures, list) and architectures else ""
    if architecture.endswith("ForSequenceClassification"):
        return PretrainedClassifier(name)
    if config.get("is_encoder_decoder") is True:
        return PretrainedEncoderDecoder(name)
    if architecture:
        is_decoder = architecture.endswith(("ForCausalLM", "LMHeadModel"))
    else:
        is_decoder = config.get("model_type") == "gpt2"
    return PretrainedLanguageModel(name) if is_decoder else PretrainedEncoder(name)


def load_language_model(name: str) -> NeuralLanguageModel:
    """Return the model file or pretrained model `name` as a neural language model."""
    model = PretrainedLanguageModel(name) if hub.is_pretrained(name) else models.load(name, models.LM)
    assert isinstance(model, NeuralLanguageModel)
    return model


def load_translation_model(name: str) -> TranslationModel:
    """Return the model file or pretrained model `name` as a translator."""
    model = (
        PretrainedEncoderDecoder(name) if hub.is_pretrained(name) else models.load(name, models.TRANSLATOR)
    )
    assert isinstance(model, TranslationModel)
    return model
