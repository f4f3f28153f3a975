"""The hierarchical Dirichlet process (Teh, Jordan, Beal and Blei, 2006), by direct assignment.

Given the corpus-level topic weights, tokens are sampled as in LDA, with alpha proportional to the weights.
The remaining weight goes, by stick-breaking, to a few empty topics that tokens may be assigned to.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nlpcli.errors import warn
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.progress import show_progress
from nlpcli.topics.chain import GibbsChain
from nlpcli.topics.lda import PRIOR_UPDATE_INTERVAL, CountAverager
from nlpcli.topics.matrices import ThreadGroup, TopicFit
from nlpcli.topics.priors import INITIAL_BETA, clip_prior, format_likelihood, get_initial_alpha
from nlpcli.topics.redundancy import drop_redundant_topics
from nlpcli.topics.settings import MIN_PRIOR, Settings
from nlpcli.topics.split_merge import SplitMergeMoves

_EMPTY_TOPICS = 4
# The process always has a few transient topics of a few tokens each. The model excludes them.
_MIN_FRACTION_OF_TYPICAL_SIZE = 0.05
_ALWAYS_KEPT_FRACTION = 0.005
# The minimum gain of a split, in nats: about the description length of the new topic's weight.
_TOPIC_PENALTY = 10


def train_hdp(rows: CsrMatrix, term_count: int, settings: Settings, workers: ThreadGroup) -> TopicFit:
    """Fit the counts `rows` over `term_count` terms with `settings`, in the threads of `workers`."""
    initial_count, sweeps = min(settings.topics, settings.max_topics), settings.pass_count
    chain = GibbsChain.from_rows(rows, term_count, workers.jobs, np.random.default_rng(settings.seed))
    concentration = settings.alpha or initial_count * get_initial_alpha(initial_count)
    weight_sampler = WeightSampler(chain, settings, concentration)
    alpha = clip_prior(np.full(initial_count, concentration / initial_count))
    chain.initialize_topics(alpha, settings.beta or INITIAL_BETA)
    averager = CountAverager(sweeps)
    # The last sweeps keep one set of topics, so that their counts can be averaged.
    freeze_sweep = max(1, averager.first_sweep - PRIOR_UPDATE_INTERVAL)
    move_interval = max(15, sweeps // 20)
    status = None
    with show_progress("sampling", sweeps) as bar:
        for sweep in range(1, sweeps + 1):
            if sweep in (freeze_sweep * 2 // 5, freeze_sweep * 7 // 10, freeze_sweep):
                drop_redundant_topics(chain)
            if sweep == freeze_sweep:
                if np.count_nonzero(chain.sizes) == settings.max_topics:
                    warn(f"hdp reached `max_topics={settings.max_topics}`; raise it to let it find more")
                _drop_transient_topics(chain)
            if sweep % move_interval == 0 and sweep < freeze_sweep - PRIOR_UPDATE_INTERVAL:
                _split_and_merge_topics(chain, settings.max_topics, workers)
            chain.run_sweeps(workers)
            weight_sampler.resample_weights(allow_new_topics=sweep < freeze_sweep)
            if sweep % PRIOR_UPDATE_INTERVAL == 0 or sweep == sweeps:
                likelihood = chain.update_priors(False, settings.beta is None)
                status = f"{np.count_nonzero(chain.sizes)} topics, {format_likelihood(likelihood)}"
            averager.add_sample(chain, sweep)
            bar.update(1, status)
    fit = averager.to_fit(chain, likelihood)
    used = fit.counts.any(axis=0)
    return fit._replace(counts=fit.counts[:, used], alpha=fit.alpha[used])


class WeightSampler:
    """Samples the topic weights of `chain`, and the two concentrations, each with a Gamma(1, 1) prior.

    `concentration` is the initial document-level one, which `settings` may fix.
    """

    def __init__(self, chain: GibbsChain, settings: Settings, concentration: float) -> None:
        self.concentration = concentration
        self._gamma = 1.0
        self._chain = chain
        self._settings = settings

    def resample_weights(self, allow_new_topics: bool) -> None:
        """Draw new weights. Without `allow_new_topics`, empty topics get none."""
        chain, random = self._chain, self._chain.random
        if allow_new_topics:
            self._reserve_empty_topics()
        tables = chain.count_document_topics().count_tables(chain.alpha, random)
        if self._settings.alpha is None:
            lengths = np.diff(chain.offsets)
            self.concentration = _sample_concentration(self.concentration, tables.sum(), lengths, random)
        weights = tables / tables.sum()
        if allow_new_topics:
            used = tables > 0
            table_count = tables.sum(keepdims=True)
            self._gamma = _sample_concentration(self._gamma, int(used.sum()), table_count, random)
            *weights[used], unused = random.dirichlet([*tables[used], self._gamma])
            for topic in np.flatnonzero(~used):
                weights[topic] = unused * random.beta(1, self._gamma)
                unused -= weights[topic]
        chain.alpha = clip_prior(self.concentration * weights)

    def _reserve_empty_topics(self) -> None:
        chain = self._chain
        used = np.flatnonzero(chain.sizes)
        empty_count = len(chain.alpha) - len(used)
        spare_count = min(_EMPTY_TOPICS, self._settings.max_topics - len(used))
        if not min(spare_count, 1) <= empty_count <= 2 * _EMPTY_TOPICS:
            chain.retain_topics(used)
            chain.assign_topics(chain.topics, np.append(chain.alpha, [MIN_PRIOR] * spare_count))


def _sample_concentration(
    concentration: float, tables: float, customers: NDArray[Any], random: np.random.Generator
) -> float:
    """Resample `concentration` by auxiliary variables, given each group's `customers` and all `tables`."""
    for _ in range(3):
        rate = 1 - np.log(random.beta(concentration + 1, customers)).sum()
        indicators = random.random(len(customers)) * (customers + concentration) < customers
        shape = 1 + tables - np.count_nonzero(indicators)
        concentration = float(clip_prior(random.gamma(shape, 1 / rate)))
    return concentration


def _split_and_merge_topics(chain: GibbsChain, max_topics: int, workers: ThreadGroup) -> None:
    """Apply the merges and splits that raise the likelihood, up to `max_topics` topics."""
    chain.retain_topics(np.flatnonzero(chain.sizes))
    moves = SplitMergeMoves(chain, workers)
    capacity = max_topics - len(chain.alpha)
    for merge in moves.propose_merges():
        if merge.loss < _TOPIC_PENALTY and moves.are_unchanged(merge.target, merge.source):
            moves.apply_merge(merge)
            capacity += 1
    for split in moves.propose_splits() if capacity else []:
        if capacity and split.gain > _TOPIC_PENALTY and moves.are_unchanged(split.topic):
            moves.apply_split(split)
            capacity -= 1
    moves.update_chain()


def _drop_transient_topics(chain: GibbsChain) -> None:
    sizes = chain.sizes.astype(np.float64)
    typical_size = sizes @ sizes / sizes.sum()
    min_size = min(_MIN_FRACTION_OF_TYPICAL_SIZE * typical_size, _ALWAYS_KEPT_FRACTION * sizes.sum())
    chain.retain_topics(np.flatnonzero(sizes >= min_size))
