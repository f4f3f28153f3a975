"""Finds the small topics whose tokens the other topics explain nearly as well.

Where topics overlap, the HDP's sampler keeps such topics for thousands of sweeps. Each is a blend of several
others, so no merge of two topics removes it.
"""

import numpy as np

from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.types import Float64Array, Int64Array
from nlpcli.topics.chain import GibbsChain
from nlpcli.topics.matrices import normalize_sums

_MAX_FRACTION_OF_TYPICAL_SIZE = 1 / 3
# In nats for each of the topic's tokens. On planted corpora, spurious topics have up to 0.2.
_MAX_LOSS = 0.25
_MIN_SAMPLED_TOKENS = 30
# In tokens times topics.
_SAMPLE_SIZE, _BLOCK_SIZE = 2**23, 2**18


def drop_redundant_topics(chain: GibbsChain) -> None:
    """Remove the redundant topics of `chain`, and move their tokens to others of the same documents."""
    topic_count = len(chain.alpha)
    sizes = chain.sizes.astype(np.float64)
    is_small = sizes < _MAX_FRACTION_OF_TYPICAL_SIZE * (sizes @ sizes) / sizes.sum()
    tokens = np.arange(0, len(chain.words), 1 + len(chain.words) * topic_count // _SAMPLE_SIZE)
    sampled_sizes = np.bincount(chain.topics[tokens], minlength=topic_count)
    is_candidate = is_small & (sampled_sizes >= _MIN_SAMPLED_TOKENS)
    if not is_candidate.any():
        return
    blocks = np.array_split(tokens, 1 + len(tokens) * topic_count // _BLOCK_SIZE)
    losses = sum(compute_removal_losses(chain, block) for block in blocks)
    is_redundant = is_candidate & (losses < _MAX_LOSS * sampled_sizes)
    moved = np.flatnonzero(is_redundant[chain.topics])
    documents = np.searchsorted(chain.offsets, moved, "right") - 1
    partners = chain.random.integers(chain.offsets[documents], chain.offsets[documents + 1])
    chain.topics[moved] = chain.topics[partners]
    chain.retain_topics(np.flatnonzero(~is_redundant))


def compute_removal_losses(chain: GibbsChain, tokens: Int64Array) -> Float64Array:
    """Return how much the leave-one-out log-likelihood of `tokens` in `chain` falls without each topic."""
    topic_count = len(chain.alpha)
    documents, indices = np.unique(np.searchsorted(chain.offsets, tokens, "right") - 1, return_inverse=True)
    rows = CsrMatrix(chain.offsets, chain.words, chain.topics).take_rows(documents)
    keys = rows.get_entry_rows().astype(np.int64) * topic_count + rows.values
    document_counts = np.bincount(keys, minlength=len(documents) * topic_count).reshape(-1, topic_count)
    own_counts = (chain.topics[tokens, None] == np.arange(topic_count)).astype(np.float64)
    priors = normalize_sums(document_counts[indices] - own_counts + chain.alpha, axis=1)
    likelihoods = (chain.counts[chain.words[tokens], :topic_count] - own_counts + chain.beta) / (
        chain.sizes - own_counts + chain.beta * chain.term_count
    )
    posteriors = normalize_sums(priors * likelihoods, axis=1)
    # A probability may round to 1.
    losses: Float64Array = np.log((1 + 1e-12 - priors) / (1 + 1e-12 - posteriors)).sum(axis=0)
    return losses
