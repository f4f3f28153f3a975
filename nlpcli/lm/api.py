"""The public API for training language models."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal, Unpack
lazy from pkgutil import resolve_name

from msgspec import Meta

from nlpcli.arguments import MemorySize, PositiveInt, check_arguments, parse_memory_size, reject_arguments
from nlpcli.lm.model import NgramModel
from nlpcli.lm.settings import MAX_ORDER, SMOOTHING_PARAMETERS, Settings, Smoothing
from nlpcli.lm.training import count_corpus, train
from nlpcli.numeric.budget import split_memory
from nlpcli.records.arguments import Data
from nlpcli.text.arguments import TextArguments, open_text_input
from nlpcli.text.stages import read_sequences
from nlpcli.transformer.training_arguments import NetworkArguments
lazy from nlpcli.text.sentences import sentence_sequences


class LanguageModelArguments(TextArguments, NetworkArguments, total=False):
    """The reading and text options, `seed`, and the hyperparameters of neural networks."""


@check_arguments
def train_language_model(
    data: Data,
    *,
    algorithm: Literal["ngram", "lstm", "rnn", "transformer"] = "ngram",
    sentences: bool = False,
    min_count: PositiveInt = 1,
    max_vocab: PositiveInt | None = None,
    order: Annotated[int, Meta(ge=1, le=MAX_ORDER)] | None = None,
    smoothing: Smoothing | None = None,
    k: float | None = None,
    iterations: PositiveInt | None = None,
    prune: int | Sequence[int] | None = None,
    counts_only: bool = False,
    memory: MemorySize | None = None,
    **options: Unpack[LanguageModelArguments],
) -> NgramModel | Any:
    """Train a language model, as `ngram-train` and `neural-train --task lm` do.

    Args:
        data: Texts, or records with `text` or `tokens`.
        algorithm: "ngram", or a neural network. The parameters from `order` to `memory` are for "ngram".
        sentences: Make a sequence of each sentence, rather than of each record.
        min_count: Words that occur less often become the unknown word.
        max_vocab: All but this many of the most common words become the unknown word.
        order: The maximum n-gram length; 3 by default.
        smoothing: "kneser-ney" (the default), "mle", "add-k", "witten-bell" or "pitman-yor".
        k: What "add-k" adds to each count; 1 by default.
        iterations: The Gibbs sweeps of "pitman-yor"; 30 by default.
        prune: Drop n-grams that occur this often or less: one count for all orders but unigrams, or a count
            for each order, such as [0, 0, 1], where the last repeats.
        counts_only: Return the counts of a shard, for `merge_models`.
        memory: The memory budget, in bytes or such as "2G". The rest goes to temporary files.
        options: The reading and text options, such as `unit`, `tokenizer` and `lower`; `seed` (default 0);
            and for a neural network the options of `neural-train`, such as `epochs` and `dev`.

    Returns:
        The model. Its `apply` scores records, and its `generate` generates text.
    """
    cutoffs: dict[str, Any] = {"min_count": min_count, "max_vocab": max_vocab}
    values: dict[str, Any] = {"order": order, "smoothing": smoothing, "k": k, "iterations": iterations}
    if algorithm != "ngram":
        reject_arguments(
            "is for n-gram models", **values, prune=prune, counts_only=counts_only, memory=memory
        )
        # Resolved by name, since the neural package imports this one.
        train_network = resolve_name("nlpcli.neural.api:train_network")
        return train_network(data, task="lm", arch=algorithm, sentences=sentences, **cutoffs, **options)

    network_parameters = NetworkArguments.__optional_keys__ - {"seed"}
    reject_arguments(
        "is for the neural algorithms: lstm, rnn and transformer",
        **{name: value for name, value in options.items() if name in network_parameters},
    )
    thresholds = (prune,) if isinstance(prune, int) else tuple(prune or [0])
    values["prune"] = (0, *thresholds) if len(thresholds) == 1 and thresholds[0] else thresholds
    values["seed"] = options.get("seed")
    settings = Settings(**{name: value for name, value in values.items() if value is not None}, **cutoffs)
    for other, names in SMOOTHING_PARAMETERS.items():
        if other != smoothing:
            reject_arguments(f'is for `smoothing="{other}"`', **{name: values[name] for name in names})
    if smoothing == "pitman-yor" and not counts_only:
        reject_arguments("cannot bound pitman-yor, which samples over all the n-grams at once", memory=memory)

    source, text_options = open_text_input(data, options)
    budget, source = split_memory(parse_memory_size(memory), source)
    batches = source.map(partial(sentence_sequences if sentences else read_sequences, options=text_options))
    return (count_corpus if counts_only else train)(batches, settings, budget)
