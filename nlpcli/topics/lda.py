"""Latent Dirichlet allocation by collapsed Gibbs sampling, with estimated priors."""

import numpy as np

from nlpcli.numeric.csr import CsrMatrix
from nlpcli.progress import ProgressBar, show_progress
from nlpcli.topics.chain import GibbsChain
from nlpcli.topics.matrices import ThreadGroup, TopicFit
from nlpcli.topics.priors import INITIAL_BETA, format_likelihood, get_initial_alpha
from nlpcli.topics.settings import Settings
from nlpcli.topics.split_merge import SplitMergeMoves

PRIOR_UPDATE_INTERVAL = 5
# A merge is a candidate if its loss is below this, per token of an average topic.
_MAX_MERGE_LOSS_PER_TOKEN = 0.1
_MIN_MERGE_LOSS_LIMIT = 500
# Initially, alpha sums to this multiple of the mean document length. Both were tuned on the test posts of
# 20 Newsgroups, which the benchmark does not use.
_INITIAL_ALPHA_FACTOR, _INITIAL_ANNEALING_BETA = 2.0, 0.05
# The fractions of the sweeps until which the priors are constant, and until which alpha is annealed.
_HOLD_FRACTION, _ANNEAL_FRACTION = 0.25, 0.4
# A shorter run has too few sweeps left to estimate the priors.
_MIN_ANNEALING_SWEEPS = 100
# With more tokens than this for each term and topic, a large alpha locks each term into one topic.
_MAX_ANNEALING_DENSITY = 15


def train_lda(rows: CsrMatrix, term_count: int, settings: Settings, workers: ThreadGroup) -> TopicFit:
    """Fit the counts `rows` over `term_count` terms with `settings`, in the threads of `workers`."""
    chain = GibbsChain.from_rows(rows, term_count, workers.jobs, np.random.default_rng(settings.seed))
    with show_progress("sampling", settings.pass_count) as bar:
        return run_sampler(chain, settings, workers, bar)


def run_sampler(chain: GibbsChain, settings: Settings, workers: ThreadGroup, bar: ProgressBar) -> TopicFit:
    """Initialize and sample `chain` with `settings`, in `workers`, reporting progress to `bar`."""
    topic_count, sweeps = settings.topics, settings.pass_count
    alpha = np.full(topic_count, settings.alpha or get_initial_alpha(topic_count))
    chain.initialize_topics(alpha, settings.beta or INITIAL_BETA)
    averager = CountAverager(sweeps)
    next_move_sweep, retry_sweeps = max(20, sweeps // 5), [sweeps // 2, sweeps * 7 // 10]
    is_sparse = len(chain.words) < _MAX_ANNEALING_DENSITY * chain.term_count * topic_count
    is_annealed = is_sparse and sweeps >= _MIN_ANNEALING_SWEEPS
    status = None
    for sweep in range(1, sweeps + 1):
        if is_annealed and sweep <= _ANNEAL_FRACTION * sweeps:
            _anneal_priors(chain, settings, sweep / sweeps)
        chain.run_sweeps(workers)
        if sweep == next_move_sweep <= 0.7 * sweeps:
            retry_sweep = next((retry for retry in retry_sweeps if retry > sweep), 0)
            has_moved = _split_and_merge_topics(chain, workers)
            next_move_sweep = sweep + max(10, sweeps // 20) if has_moved else retry_sweep
            if settings.alpha:
                chain.alpha[:] = settings.alpha
        # While the priors are constant, the update only provides the progress bar's likelihood.
        is_held = is_annealed and sweep < _HOLD_FRACTION * sweeps
        if sweep % (PRIOR_UPDATE_INTERVAL * (4 if is_held else 1)) == 0 or sweep == sweeps:
            likelihood = chain.update_priors(settings.alpha is None, settings.beta is None)
            status = format_likelihood(likelihood)
        averager.add_sample(chain, sweep)
        bar.update(1, status)
    return averager.to_fit(chain, likelihood)


def _anneal_priors(chain: GibbsChain, settings: Settings, elapsed_fraction: float) -> None:
    """With priors that start large and shrink, topics form slowly and are more coherent."""
    final_alpha = get_initial_alpha(settings.topics)
    initial_alpha = max(_INITIAL_ALPHA_FACTOR * chain.sizes.mean() / len(chain.boundaries), final_alpha)
    if elapsed_fraction <= _HOLD_FRACTION:
        chain.alpha[:] = settings.alpha or initial_alpha
        chain.beta = settings.beta or _INITIAL_ANNEALING_BETA
    elif settings.alpha is None:
        # Alpha is now estimated. In well-mixed documents no topics have formed yet, and it would stay large.
        max_alpha = initial_alpha * (final_alpha / initial_alpha) ** (
            (elapsed_fraction - _HOLD_FRACTION) / (_ANNEAL_FRACTION - _HOLD_FRACTION)
        )
        if chain.alpha.mean() > max_alpha:
            chain.alpha[:] = max_alpha


def _split_and_merge_topics(chain: GibbsChain, workers: ThreadGroup) -> bool:
    """Apply pairs of a merge and a split that together raise the likelihood. Return whether any did."""
    moves = SplitMergeMoves(chain, workers)
    limit = max(_MAX_MERGE_LOSS_PER_TOKEN * chain.sizes.mean(), _MIN_MERGE_LOSS_LIMIT)
    candidates = [merge for merge in moves.propose_merges() if merge.loss < limit]
    splits = moves.propose_splits() if candidates else []
    for merge in candidates:
        pair = (merge.target, merge.source)
        best_split = next(
            (split for split in splits if split.topic not in pair and moves.are_unchanged(split.topic)), None
        )
        if best_split and moves.are_unchanged(*pair) and best_split.gain > max(merge.loss, 0):
            moves.apply_merge(merge)
            moves.apply_split(best_split, merge.source)
    return moves.update_chain()


class CountAverager:
    """Averages the counts of ten samples from the last fifth of `sweeps`, to reduce sampling noise."""

    def __init__(self, sweeps: int) -> None:
        step = max(1, sweeps // 50)
        self._sweeps = range(sweeps, sweeps - max(1, sweeps // 5), -step)[:10]

    @property
    def first_sweep(self) -> int:
        """The first sweep that is sampled."""
        return self._sweeps[-1]

    def add_sample(self, chain: GibbsChain, sweep: int) -> None:
        """Add the counts of `chain` if `sweep` is one of those sampled."""
        if sweep == self.first_sweep:
            self._total = chain.counts.astype(np.float32)
        elif sweep in self._sweeps:
            np.add(self._total, chain.counts, out=self._total, dtype=np.float32, casting="unsafe")

    def to_fit(self, chain: GibbsChain, likelihood: float) -> TopicFit:
        """Return the mean counts, with the priors of `chain` and `likelihood`."""
        self._total /= len(self._sweeps)
        return TopicFit(
            self._total[chain.term_indices, : len(chain.alpha)], chain.alpha, chain.beta, likelihood
        )
