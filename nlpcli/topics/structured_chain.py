"""The Gibbs chain that the correlated and the dynamic topic model continue from LDA."""

import numpy as np

from nlpcli.numeric.cpu import select_simd_variant
from nlpcli.numeric.types import Float32Array, Int64Array
from nlpcli.progress import show_progress
from nlpcli.topics.chain import GibbsChain
from nlpcli.topics.corpus import TopicCorpus
from nlpcli.topics.kernels import structured
from nlpcli.topics.lda import run_sampler
from nlpcli.topics.matrices import ThreadGroup, allocate_padded
from nlpcli.topics.settings import Settings

kernel = select_simd_variant(structured)


def create_lda_chain(corpus: TopicCorpus, settings: Settings, workers: ThreadGroup) -> tuple[GibbsChain, int]:
    """Run LDA on `corpus` in `workers` for half the sweeps of `settings`; return the chain and the rest."""
    lda_settings = settings.replace(iterations=max(1, settings.pass_count // 2))
    random = np.random.default_rng(settings.seed)
    chain = GibbsChain.from_rows(
        corpus.load_token_counts(settings.algorithm), len(corpus.terms), workers.jobs, random
    )
    with show_progress("initializing", lda_settings.pass_count) as bar:
        run_sampler(chain, lda_settings, workers, bar)
    return chain, settings.pass_count - settings.pass_count // 2


def sample_topics(
    chain: GibbsChain, documents: Int64Array, ratios: Float32Array, priors: Float32Array, count_weight: float
) -> float:
    """Resample the tokens of `documents` in `chain`, and return their log-likelihood.

    `ratios`, `priors` and `count_weight` are as for the kernel's `sample_topics`.
    """
    state = chain.offsets, chain.words, chain.topics, chain.counts, chain.sizes
    scratch, seed = allocate_padded(3, len(chain.alpha)), int(chain.random.integers(2**63))
    return float(
        kernel.sample_topics(documents, *state, ratios, priors, count_weight, chain.beta, scratch, seed)
    )
