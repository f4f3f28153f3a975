"""Trains language models and translators from scratch."""

import math
from typing import Any

import msgspec
import numpy as np
import torch

from nlpcli.errors import DataError, warn
from nlpcli.neural import lm_networks, translation_networks
from nlpcli.neural.batches import END, Example, collate_examples
from nlpcli.neural.devices import CPU, get_device
from nlpcli.neural.loop import fit_network, split_dev_set
from nlpcli.neural.models import LM, TASKS, TRANSLATOR, NeuralModel, TrainedLanguageModel, TrainedTranslator
from nlpcli.neural.settings import DEFAULT_SCHEDULE, Schedule, Shape, get_hyperparameters
from nlpcli.neural.translator_tokenizer import TranslatorTokenizer
from nlpcli.neural.vocabulary import WordVocabulary
from nlpcli.text.prep import PreprocessingConfig
from nlpcli.text.segment import sentence_spans
from nlpcli.transformer.batching import map_by_length, split_windows

_DEV_BATCH_TOKEN_COUNT = 1024


def train_lm(
    sequences: list[list[str]],
    preprocessing: PreprocessingConfig,
    shape: Shape,
    schedule: Schedule = DEFAULT_SCHEDULE,
    dev: list[list[str]] | None = None,
    device: torch.device = CPU,
    min_count: int = 1,
    max_vocab: int | None = None,
) -> NeuralModel:
    """Train a language model of `shape` on token `sequences`, by `schedule`, on `device`.

    `preprocessing` describes the tokens, and `dev` selects the best epoch. `min_count` and `max_vocab` limit
    the vocabulary.
    """
    train_set, dev_set = split_dev_set(sequences, dev, schedule)
    words = WordVocabulary.from_sequences(sequences, min_count, max_vocab)

    def create_examples(sequences: list[list[str]]) -> list[Example]:
        id_arrays = [np.concatenate([[END], words.encode_tokens(tokens), [END]]) for tokens in sequences]
        return [
            Example(ids[:-1][window_slice], ids[1:][window_slice])
            for ids in id_arrays
            for window_slice in split_windows(len(ids) - 1, shape.window)
        ]

    torch.manual_seed(schedule.seed)
    network = lm_networks.build_network(shape, words.size).to(device)
    model = TrainedLanguageModel(
        LM, {"shape": msgspec.to_builtins(shape)}, {}, words.words, preprocessing=preprocessing
    )
    return _fit_sequence_model(model, network, create_examples(train_set), create_examples(dev_set), schedule)


def train_translator(
    pairs: list[tuple[str, str]],
    shape: Shape,
    schedule: Schedule = DEFAULT_SCHEDULE,
    dev: list[tuple[str, str]] | None = None,
    device: torch.device = CPU,
    max_vocab: int | None = None,
    source_field: str = "source",
) -> NeuralModel:
    """Train a translator of `shape` on sentence `pairs`, by `schedule`, on `device`.

    `dev` selects the best epoch, and `max_vocab` limits the subwords. The model reads `source_field` by
    default.
    """
    train_set, dev_set = split_dev_set(pairs, dev, schedule)
    tokenizer = TranslatorTokenizer.from_texts([text for pair in train_set for text in pair], max_vocab)

    def create_examples(pairs: list[tuple[str, str]]) -> list[Example]:
        sides = (tokenizer.encode_texts([pair[side] for pair in pairs]) for side in (0, 1))
        examples = [
            Example(*pair) for pair in zip(*sides, strict=True) if max(map(len, pair)) <= shape.window
        ]
        if pairs and not examples:
            raise DataError(f"every pair has over {shape.window} tokens; raise `window`, or align sentences")
        warn(
            f"skipped a pair of over {shape.window} tokens; `window` raises the limit",
            len(pairs) - len(examples),
        )
        return examples

    torch.manual_seed(schedule.seed)
    network = translation_networks.build_network(shape, tokenizer.size).to(device)
    # A model that is trained on paragraphs is applied to paragraphs.
    sentence_counts = np.diff(sentence_spans([source for source, _ in train_set]).offsets)
    settings: dict[str, Any] = {
        "shape": msgspec.to_builtins(shape),
        "sentences": bool(np.median(sentence_counts) <= 1),
    }
    if source_field != "source":
        settings["source_field"] = source_field
    model = TrainedTranslator(TRANSLATOR, settings, {}, tokenizer=tokenizer.definition)
    return _fit_sequence_model(model, network, create_examples(train_set), create_examples(dev_set), schedule)


def _fit_sequence_model(
    model: NeuralModel,
    network: lm_networks.LanguageModelNetwork | translation_networks.EncoderDecoder,
    examples: list[Example],
    dev: list[Example],
    schedule: Schedule,
) -> NeuralModel:
    def compute_logprobs(indices: list[int]) -> list[float]:
        return (
            network.compute_logprobs(
                *collate_examples([dev[index] for index in indices], get_device(network))
            )
            .sum(1)
            .tolist()
        )

    def score_dev_set() -> dict[str, float]:
        logprob = sum(
            map_by_length(
                [max(map(len, example)) for example in dev], _DEV_BATCH_TOKEN_COUNT, compute_logprobs
            )
        )
        loss = -logprob / sum(len(example.outputs) for example in dev)
        return {"dev_loss": round(loss, 5), "dev_perplexity": round(math.exp(min(loss, 700)), 2)}

    return fit_network(
        model,
        network,
        examples,
        dev,
        score_dev_set,
        get_hyperparameters(TASKS[model.kind], model.shape),
        schedule,
    )
