"""Applies neural classifiers: those trained from scratch, fine-tuned ones and pretrained ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
import torch

from nlpcli.classify import decisions
from nlpcli.classify.classes import Classes
from nlpcli.neural import classifier_networks
from nlpcli.neural.batches import END, Ids, pad_sequences
from nlpcli.neural.classifier_networks import ClassifierNetwork
from nlpcli.neural.devices import CPU, get_device
from nlpcli.neural.models import CLASSIFIER, NeuralModel
from nlpcli.neural.vocabulary import WordVocabulary
from nlpcli.neural.weights import restore_network
from nlpcli.numeric.types import Float64Array
from nlpcli.records.batch import Batch
from nlpcli.text import stages
from nlpcli.text.prep import TextOptions
from nlpcli.transformer.batching import map_by_length, split_windows
lazy from nlpcli.neural import pretrained_classifiers

_BATCH_TOKEN_COUNT = 2048


class EncodedDocument(NamedTuple):
    """The token ids of a text, and its number of distinct known tokens."""

    windows: list[Ids]
    """A text that exceeds the network's window is split into several."""
    known: int


def encode_words(tokens: list[str], words: WordVocabulary, window: int) -> EncodedDocument:
    """Encode `tokens` with the vocabulary `words`, in windows of at most `window` tokens."""
    ids = words.encode_tokens(tokens)
    # END marks the start of the text, and gives an empty text one input token.
    return EncodedDocument(
        [np.insert(ids[window_slice], 0, END) for window_slice in split_windows(len(ids), window)],
        words.count_known(tokens),
    )


def compute_mean_logits(network: ClassifierNetwork, documents: Sequence[EncodedDocument]) -> Float64Array:
    """Return the logits of `network` for each of `documents`, averaged over its windows."""
    windows = [ids for document in documents for ids in document.windows]

    def score_windows(indices: list[int]) -> list[list[float]]:
        return network.compute_logits(
            pad_sequences([windows[index] for index in indices], get_device(network))
        ).tolist()

    with torch.inference_mode():
        logits = np.array(map_by_length(list(map(len, windows)), _BATCH_TOKEN_COUNT, score_windows))
    counts = [len(document.windows) for document in documents]
    means: Float64Array = np.add.reduceat(logits, [0, *accumulate(counts[:-1])]) / np.array(counts)[:, None]
    return means


@dataclass
class NeuralClassifier:
    """A network that is ready for inference, with its classes and its text encoder."""

    network: ClassifierNetwork
    classes: Classes
    encode_documents: Callable[[Batch, TextOptions], list[EncodedDocument]]
    scale: float = 1
    """The inverse temperature that calibrated the probabilities on the dev set."""

    def score_batch(
        self, batch: Batch, options: TextOptions = stages.NO_OPTIONS
    ) -> tuple[Float64Array, list[int]]:
        """Return the logits and known-token count of each record of `batch`, read with `options`."""
        documents = self.encode_documents(batch, options)
        return self.scale * compute_mean_logits(self.network, documents), [
            document.known for document in documents
        ]

    def add_predictions(
        self, batch: Batch, options: TextOptions = stages.NO_OPTIONS, **decision_options: Any
    ) -> Batch:
        """Add `prediction`, `probabilities` and `known` to `batch`, read with `options`.

        `decision_options` are `top`, `threshold` and `with_scores`.
        """
        if not len(batch):
            return batch
        return batch.answer(
            decisions.build_prediction_columns(
                self.classes, *self.score_batch(batch, options), **decision_options
            )
        )


def classifier(model: NeuralModel | str, device: torch.device = CPU) -> NeuralClassifier:
    """Load `model` on `device`: a trained model, a directory, an alias or a hub name."""
    if isinstance(model, str) or model.kind != CLASSIFIER:
        loaded = pretrained_classifiers.load_classifier(model, device)
    else:
        loaded = _load_word_classifier(model, device)
    if not isinstance(model, str):
        loaded.scale = model.get_setting("training", _Calibration).scale
    return loaded


class _Calibration(msgspec.Struct):
    scale: Annotated[float, msgspec.Meta(gt=0, le=1)] = 1


def _load_word_classifier(model: NeuralModel, device: torch.device) -> NeuralClassifier:
    shape, words = model.shape, WordVocabulary(model.words)

    def encode_documents(batch: Batch, options: TextOptions) -> list[EncodedDocument]:
        sequences = stages.read_sequences(batch, options, model.preprocessing).to_lists()
        return [encode_words(tokens, words, shape.window) for tokens in sequences]

    network = restore_network(
        model, lambda: classifier_networks.build_network(shape, words.size, len(model.labels)), device
    )
    return NeuralClassifier(network, Classes(model.labels), encode_documents)
