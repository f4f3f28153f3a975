"""Expectation-maximization of both directions jointly. A link's count is their agreement on it."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np

from nlpcli.errors import DataError, warn
from nlpcli.execution.threads import create_thread_pool
from nlpcli.numeric.strings import StringInterner
from nlpcli.numeric.types import FloatArray, IntArray
from nlpcli.progress import ProgressBar, show_progress
from nlpcli.text.prep import PreprocessingConfig, check_same_preprocessing
from nlpcli.translation.bitext import Bitext
from nlpcli.translation.inference import LinkScorer, create_initial_jumps
from nlpcli.translation.lexicon import Lexicon, LinkCounts, SideVocabulary, kernel
from nlpcli.translation.model import Aligner
from nlpcli.translation.settings import MIN_PRIOR, AlignerConfig
from nlpcli.translation.tokens import PairTokens

# The default prior is this much for each vocabulary word, up to a maximum.
_PRIOR_PER_WORD, _MAX_DEFAULT_PRIOR = 0.002, 4.0
# Early passes count nearly every co-occurring pair, so the HMM warms up on a sample of this size.
_WARM_UP_CELLS = 2**22
_NEGLIGIBLE_PRODUCT = 0.5
_NEGLIGIBLE_COUNT = 0.01
_JUMP_PRIOR = 0.1
_BLOCK_BATCH_SIZE = 64
_DEFAULT_SETTINGS = AlignerConfig()


class _TrainingPass(NamedTuple):
    algorithm: str
    power: float = 1
    """The exponent of the posteriors' product. While they are flat, a root keeps the counts in scale."""
    is_held_out: bool = False
    is_warm_up: bool = False


def _plan_passes(settings: AlignerConfig) -> Iterator[_TrainingPass]:
    is_hmm = settings.algorithm == "hmm"
    yield _TrainingPass("ibm1", 0.5, is_warm_up=is_hmm)
    yield _TrainingPass("ibm1", 0.8, is_warm_up=is_hmm)
    if is_hmm:
        yield from [_TrainingPass("ibm2", 0.8, is_warm_up=True)] * 2
    for remaining in range(settings.iterations, 0, -1):
        yield _TrainingPass(settings.algorithm, 1 if is_hmm else 0.8, is_held_out=is_hmm and remaining > 2)


def train(
    batches: Iterable[PairTokens], settings: AlignerConfig = _DEFAULT_SETTINGS, threads: int = 1
) -> Aligner:
    """Train an aligner on `batches` with `settings`. The result depends on neither batching nor `threads`."""
    corpus, vocabularies, preprocessing = _concatenate_batches(batches)
    word_count = max(len(vocabulary.words) for vocabulary in vocabularies)
    prior = settings.prior or min(max(round(_PRIOR_PER_WORD * word_count, 3), MIN_PRIOR), _MAX_DEFAULT_PRIOR)
    blocks = list(corpus.split_long_pairs().iterate_blocks())
    sample = blocks[:: ceil(corpus.cell_counts.sum() / _WARM_UP_CELLS)]
    passes = [(step, sample if step.is_warm_up else blocks) for step in _plan_passes(settings)]
    occurrences = {
        True: _count_occurrences(sample, vocabularies),
        False: _count_occurrences(blocks, vocabularies),
    }

    counts = LinkCounts(np.zeros(0, np.int64), np.zeros(0), occurrences[False])
    jumps = {step.algorithm: create_initial_jumps(step.algorithm) for step, _ in passes}
    with (
        create_thread_pool(threads) as pool,
        show_progress("training", sum(len(pass_blocks) for _, pass_blocks in passes)) as bar,
    ):
        for step, pass_blocks in passes:
            lexicon = Lexicon(vocabularies, counts, prior, step.is_held_out)
            features = lexicon.compute_features(0), lexicon.compute_features(1)
            scorer = LinkScorer(step.algorithm, lexicon, jumps[step.algorithm], features)
            keys, links, jump_counts = _compute_expected_counts(
                scorer, step.power, pass_blocks, pool if threads > 1 else None, bar
            )
            counts = LinkCounts(keys, links, occurrences[step.is_warm_up])
            if step.algorithm != "ibm1":
                jumps[step.algorithm] = (jump_counts / jump_counts.sum(axis=1, keepdims=True)).astype(
                    np.float32
                )

    order = np.argsort(counts.keys)
    rounded_links = counts.links[order].astype(np.float32).astype(float)
    counts = LinkCounts(counts.keys[order], rounded_links, counts.occurrences)
    metadata = {"iterations": settings.iterations, "pairs": len(corpus.source_lengths)}
    return Aligner(
        settings.algorithm, vocabularies, counts, prior, jumps[settings.algorithm], preprocessing, metadata
    )


def _concatenate_batches(
    batches: Iterable[PairTokens],
) -> tuple[Bitext, tuple[SideVocabulary, SideVocabulary], PreprocessingConfig]:
    sources, targets = StringInterner(), StringInterner()
    bitexts = []
    preprocessing = None
    for batch in batches:
        source, target = batch.preprocessed
        preprocessing = check_same_preprocessing(
            check_same_preprocessing(preprocessing, source.preprocessing), target.preprocessing
        )
        bitexts.append(
            batch.to_bitext().remap_ids(sources.add_strings(source.words), targets.add_strings(target.words))
        )
    corpus = Bitext(*map(np.concatenate, zip(*bitexts, strict=True))) if bitexts else None
    if corpus is None or preprocessing is None or not corpus.cell_counts.any():
        raise DataError("the input has no sentence pairs with tokens on both sides")
    one_sided = (corpus.source_lengths == 0) != (corpus.target_lengths == 0)
    warn("a pair has one empty side, so it is not used in training", int(one_sided.sum()))
    return (
        corpus.drop_empty_pairs(),
        (SideVocabulary(sources.to_table()), SideVocabulary(targets.to_table())),
        preprocessing,
    )


def _count_occurrences(
    blocks: list[Bitext], vocabularies: tuple[SideVocabulary, SideVocabulary]
) -> tuple[FloatArray, FloatArray]:
    sources, targets = (np.zeros(len(vocabulary.words)) for vocabulary in vocabularies)
    for block in blocks:
        np.add.at(sources, block.sources, 1.0)
        np.add.at(targets, block.targets, 1.0)
    return sources, targets


def _compute_agreement(
    scorer: LinkScorer, power: float, block: Bitext
) -> tuple[IntArray, FloatArray, FloatArray]:
    forward, reverse, jumps = scorer.compute_posteriors(block)
    keys, products = kernel.multiply_posteriors(*block, forward, reverse, _NEGLIGIBLE_PRODUCT)
    return keys, products**power, jumps


def _compute_expected_counts(
    scorer: LinkScorer, power: float, blocks: list[Bitext], pool: Executor | None, bar: ProgressBar
) -> tuple[IntArray, FloatArray, FloatArray]:
    """Return the keys and counts of links, and the counts of jumps, summed in the order of `blocks`."""
    table = kernel.PairTable(len(scorer.lexicon.counts.keys))
    jump_counts = np.full(scorer.jumps.shape, _JUMP_PRIOR)
    process_block = partial(_compute_agreement, scorer, power)
    for first in range(0, len(blocks), _BLOCK_BATCH_SIZE):
        block_batch = blocks[first : first + _BLOCK_BATCH_SIZE]
        for keys, links, jumps in (
            pool.map(process_block, block_batch) if pool else map(process_block, block_batch)
        ):
            table.add_values(keys, links)
            jump_counts += jumps
            bar.update()
    keys, links = table.to_arrays()
    keep_mask = links > _NEGLIGIBLE_COUNT
    return keys[keep_mask], links[keep_mask], jump_counts
