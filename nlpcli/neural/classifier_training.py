"""Trains a classifier from scratch or from word vectors. Fine-tuning shares `fit_classifier`."""

import zlib
from collections.abc import Callable

import msgspec
import numpy as np
import torch

from nlpcli.classify.calibration import fit_scale
from nlpcli.classify.classes import Classes
from nlpcli.errors import DataError, format_list
from nlpcli.neural import classifier_networks
from nlpcli.neural.batches import Example
from nlpcli.neural.classifier_networks import EMBEDDING_STD, ClassifierNetwork
from nlpcli.neural.classifiers import EncodedDocument, compute_mean_logits, encode_words
from nlpcli.neural.devices import CPU
from nlpcli.neural.loop import fit_network, split_dev_set
from nlpcli.neural.models import CLASSIFIER, NeuralModel, TrainedClassifier
from nlpcli.neural.settings import DEFAULT_SCHEDULE, Hyperparameters, Schedule, Shape, get_hyperparameters
from nlpcli.neural.vocabulary import DEFAULT_MAX_VOCAB, FIRST_WORD, WordVocabulary
from nlpcli.numeric.arrays import compute_softmax
from nlpcli.numeric.types import Float32Array
from nlpcli.records.batch import Label, label_to_string
from nlpcli.text.prep import PreprocessingConfig
from nlpcli.transformer.training_arguments import MAX_DIM
lazy from nlpcli.embeddings.models import WordVectors

type Labelled[Text] = list[tuple[Text, Label]]


def collect_classes[Text](records: Labelled[Text], dev: Labelled[Text] | None) -> Classes:
    """Return the sorted classes of `records`, which must include every label in `dev`."""
    classes = Classes(label for _, label in records).sort_classes()[0]
    dev_labels = [label for _, label in dev or ()]
    indexed = zip(dev_labels, classes.find_indices(dev_labels).tolist(), strict=True)
    if unseen := sorted({label_to_string(label) for label, index in indexed if index < 0}):
        raise DataError(f"`dev` has labels that no training record has: {format_list(unseen)}")
    return classes


def train_classifier(
    records: Labelled[list[str]],
    preprocessing: PreprocessingConfig,
    shape: Shape,
    schedule: Schedule = DEFAULT_SCHEDULE,
    dev: Labelled[list[str]] | None = None,
    device: torch.device = CPU,
    min_count: int = 1,
    max_vocab: int | None = None,
    vectors: WordVectors | None = None,
) -> NeuralModel:
    """Train a network of `shape` on `records` of tokens and a label, by `schedule`, on `device`.

    `preprocessing` describes the tokens, and `dev` selects the best epoch. `min_count` and `max_vocab` limit
    the vocabulary. `vectors` initializes the embeddings.
    """
    labels = collect_classes(records, dev).labels
    train_set, dev_set = split_dev_set(records, dev, schedule)
    words = WordVocabulary.from_sequences((tokens for tokens, _ in train_set), min_count, max_vocab)
    if vectors:
        words = _extend_vocabulary(vectors, words, preprocessing, max_vocab or DEFAULT_MAX_VOCAB)
        shape = msgspec.structs.replace(shape, embedding=vectors.dim)
    torch.manual_seed(schedule.seed)
    network = classifier_networks.build_network(shape, words.size, len(labels))
    model = TrainedClassifier(
        CLASSIFIER,
        {"shape": msgspec.to_builtins(shape)},
        {},
        words.words,
        labels,
        preprocessing=preprocessing,
    )
    if vectors:
        model.settings["vectors"] = _initialize_embeddings(vectors, words, network.embedding.detach().numpy())

    def encode_document(tokens: list[str]) -> EncodedDocument:
        return encode_words(tokens, words, shape.window)

    hyperparameters = get_hyperparameters("classify", shape)
    return fit_classifier(
        model, network.to(device), encode_document, train_set, dev_set, hyperparameters, schedule
    )


def _extend_vocabulary(
    vectors: WordVectors, words: WordVocabulary, preprocessing: PreprocessingConfig, max_vocab: int
) -> WordVocabulary:
    """Add the most frequent words of `vectors` to `words`, so that words unseen in training are known."""
    if vectors.dim > MAX_DIM:
        raise DataError(f"`vectors` has vectors of {vectors.dim} dimensions, over the limit of {MAX_DIM}")
    if (vectors.find_raw_words(words.words) < 0).all():
        raise DataError("`vectors` has none of the words of the training records")
    common = vectors.words.take(np.arange(min(max_vocab, len(vectors.words)))).tolist()
    return WordVocabulary(
        list(dict.fromkeys([*words.words, *(map(str.lower, common) if preprocessing.lower else common)]))[
            :max_vocab
        ]
    )


def _initialize_embeddings(
    vectors: WordVectors, words: WordVocabulary, embedding: Float32Array
) -> dict[str, int]:
    rows = vectors.find_raw_words(words.words)
    known_indices = np.flatnonzero(rows >= 0)
    known_vectors = vectors.matrix[rows[known_indices]]
    embedding[FIRST_WORD + known_indices] = known_vectors * (2 * EMBEDDING_STD / (known_vectors.std() or 1))
    return {"words": len(known_indices), "checksum": zlib.crc32(known_vectors.tobytes())}


def fit_classifier[Text](
    model: NeuralModel,
    network: ClassifierNetwork,
    encode_document: Callable[[Text], EncodedDocument],
    train_set: Labelled[Text],
    dev_set: Labelled[Text],
    hyperparameters: Hyperparameters,
    schedule: Schedule,
) -> NeuralModel:
    """Train `network` on `train_set` with `hyperparameters` and `schedule`, and store it in `model`.

    Each window from `encode_document` is one example. `dev_set` selects the best epoch.
    """
    classes = Classes(model.labels)

    def create_examples(records: Labelled[Text]) -> tuple[list[EncodedDocument], list[Example]]:
        documents = [encode_document(text) for text, _ in records]
        pairs = zip(documents, classes.find_indices(label for _, label in records).tolist(), strict=True)
        return documents, [
            Example(ids, [class_index]) for document, class_index in pairs for ids in document.windows
        ]

    dev_documents, dev = create_examples(dev_set)
    targets = classes.find_indices(label for _, label in dev_set)

    def score_dev_set() -> dict[str, float]:
        logits = compute_mean_logits(network, dev_documents)
        # A network becomes overconfident while its accuracy still rises, so the loss is calibrated first.
        scale = min(1, fit_scale(logits, targets, np.ones(len(targets))))
        probabilities = compute_softmax(scale * logits)[np.arange(len(targets)), targets]
        return {
            "dev_loss": round(float(-np.log(probabilities.clip(min=1e-300)).mean()), 5),
            "dev_accuracy": round(float((logits.argmax(axis=1) == targets).mean()), 5),
            "scale": round(scale, 4),
        }

    return fit_network(
        model, network, create_examples(train_set)[1], dev, score_dev_set, hyperparameters, schedule
    )
