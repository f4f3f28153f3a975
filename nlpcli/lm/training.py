"""Trains an n-gram model: counts chunks of the corpus, merges their counts, and estimates."""

from collections.abc import Iterable

from nlpcli.errors import DataError
from nlpcli.lm.corpus import CorpusChunk
from nlpcli.lm.count_model import NgramCountModel
from nlpcli.lm.estimation import estimate_trie
from nlpcli.lm.merge_counts import ExternalCountMerger
from nlpcli.lm.model import NgramModel
from nlpcli.lm.settings import Settings
from nlpcli.numeric.budget import MemoryBudget
from nlpcli.text.coded import Coded
from nlpcli.text.prep import check_same_preprocessing

DEFAULTS = Settings()


def train(
    batches: Iterable[Coded], settings: Settings = DEFAULTS, budget: MemoryBudget | None = None
) -> NgramModel:
    """Return the model with `settings` of the sequences in `batches`, such as `[Coded.of(token_lists)]`.

    A model that exceeds `budget` stays in temporary files: save it, and load it again to use it.
    """
    budget = budget or MemoryBudget()
    return estimate_model(count_corpus(batches, settings, budget, is_final=True), budget)


def count_corpus(
    batches: Iterable[Coded], settings: Settings, budget: MemoryBudget, is_final: bool = False
) -> NgramCountModel:
    """Count `batches` for a model with `settings`, within `budget`.

    Unless `is_final`, every word is kept, since a shard cannot tell which are rare.
    """
    chunk, merger, preprocessing = CorpusChunk(settings.order), None, None
    for batch in batches:
        preprocessing = check_same_preprocessing(preprocessing, batch.preprocessing)
        if not chunk.has_capacity(batch, budget.available_bytes):
            merger = merger or ExternalCountMerger(settings.order, budget)
            merger.add_counts(*chunk.count_ngrams(DEFAULTS))
            chunk = CorpusChunk(settings.order)
        chunk.add_batch(batch)
    cutoffs = settings if is_final else DEFAULTS
    if merger:
        merger.add_counts(*chunk.count_ngrams(DEFAULTS))
    if preprocessing is not None:
        ngrams, words = merger.merge_counts(cutoffs) if merger else chunk.count_ngrams(cutoffs)
    if preprocessing is None or not len(words):
        raise DataError("the input has no tokens to train on")
    return NgramCountModel(ngrams, words, preprocessing, settings)


def merge_shards(
    shards: Iterable[NgramCountModel], budget: MemoryBudget, counts_only: bool
) -> NgramCountModel | NgramModel:
    """Sum `shards` within `budget`, and estimate their model unless `counts_only`."""
    merger = None
    for shard in shards:
        if merger is None:
            merger, preprocessing, settings = (
                ExternalCountMerger(shard.ngrams.order, budget),
                shard.preprocessing,
                shard.settings,
            )
        preprocessing = check_same_preprocessing(preprocessing, shard.preprocessing)
        merger.add_counts(shard.ngrams, shard.words)
        del shard
    assert merger
    counts = NgramCountModel(
        *merger.merge_counts(DEFAULTS if counts_only else settings), preprocessing, settings
    )
    return counts if counts_only else estimate_model(counts, budget)


def estimate_model(counts: NgramCountModel, budget: MemoryBudget) -> NgramModel:
    """Return the model for `counts`, which it consumes, within `budget`."""
    metadata = counts.settings.to_metadata() | counts.get_corpus_sizes()
    trie, parameters = estimate_trie(counts.ngrams, counts.settings, budget)
    if parameters:
        metadata["parameters"] = parameters
    return NgramModel(trie, counts.words.build_hash_table(), counts.preprocessing, metadata)
