"""Initial topics for EM and variational Bayes, which reach poor local optima from a random start."""

import numpy as np

from nlpcli.numeric.csr import CsrMatrix
from nlpcli.progress import show_progress
from nlpcli.topics import lda
from nlpcli.topics.chain import GibbsChain
from nlpcli.topics.matrices import TopicFit, open_threads
from nlpcli.topics.settings import Settings

SAMPLE_ENTRIES = 400_000
_MAX_TOKENS = 1_000_000
_DRAWS = 50_000_000
_MIN_SWEEPS, _MAX_SWEEPS = 100, 500


def initialize_topics(
    sample: CsrMatrix, term_count: int, settings: Settings, random: np.random.Generator
) -> TopicFit:
    """Fit `sample`, over `term_count` terms, by a short Gibbs run with `settings` and `random`.

    It runs in one thread, so that the result does not depend on the thread count.
    """
    scale = min(1, _MAX_TOKENS / sample.values.sum(dtype=np.float64))
    rows = sample.replace_values(np.ceil(sample.values.astype(np.float64) * scale))
    chain = GibbsChain.from_rows(rows, term_count, 1, random)
    sweeps = min(max(_DRAWS // len(chain.words), _MIN_SWEEPS), _MAX_SWEEPS)
    with show_progress("initializing", sweeps) as bar, open_threads(1) as worker:
        return lda.run_sampler(chain, settings.replace(iterations=sweeps), worker, bar)
