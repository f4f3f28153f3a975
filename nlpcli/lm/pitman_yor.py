"""The hierarchical Pitman-Yor language model (Teh 2006), by Gibbs sampling.

Sweeps over the seating alternate with slice sampling of each order's discount and strength. The model is
the mean seating of the sweeps after the burn-in.
"""

import math
from collections.abc import Callable
from random import Random

import numpy as np

from nlpcli.lm.counting import NgramCounts
from nlpcli.lm.kernels.seating import SeatingSampler
from nlpcli.lm.smoothing import DiscountedCounts, Parameters
from nlpcli.lm.trie import create_erand48_state
from nlpcli.numeric.types import Int32Array, Int64Array
from nlpcli.progress import show_progress

INITIAL_PARAMETERS = (0.8, 1.0)
BURN_IN = 0.4
CUSTOMERS, TABLES = range(2)


class GibbsSampler:
    """The Chinese restaurant franchise over `ngrams`, sampled with `random`. Node ids are the trie's."""

    def __init__(self, ngrams: NgramCounts, random: Random) -> None:
        self.random = random
        self.nodes = ngrams.get_node_slice
        self.orders = range(1, ngrams.order + 1)
        self.observed = {order: ngrams.get_observed_counts(order) for order in self.orders}
        contexts = np.arange(-1, len(ngrams.starts) - 1, dtype=np.int32).repeat(
            np.diff(ngrams.starts, prepend=0)
        )
        # No dish can have more tables than its n-gram has occurrences.
        self.first_tables = np.append(0, np.cumsum(ngrams.counts, dtype=np.int64))
        self.table_sizes = np.zeros(self.first_tables[-1], np.int32)
        self.dishes = np.zeros((ngrams.bounds[-1], 2), np.int32)
        self.restaurants = np.zeros((ngrams.bounds[-2], 2), np.int32)
        self.parameters = np.tile(INITIAL_PARAMETERS, (ngrams.order, 1))
        self.franchise = SeatingSampler(
            contexts,
            ngrams.suffixes,
            self.first_tables,
            self.table_sizes,
            self.dishes,
            self.restaurants,
            self.parameters,
            1 / ngrams.outcome_count,
            create_erand48_state(random),
        )
        self.run_sweep(is_seated=False)

    def run_sweep(self, is_seated: bool = True) -> None:
        """Resample every customer's table; unless `is_seated`, assign the initial ones."""
        for order in self.orders:
            self.franchise.run_sweep(order, self.nodes(order).start, self.observed[order], is_seated)

    def resample_parameters(self, order: int) -> None:
        """Resample the discount (uniform prior) and the strength (Gamma(1, 1) prior) of `order`."""
        nodes, restaurants = self.nodes(order), self.restaurants[self.nodes(order - 1)]
        sizes = self.table_sizes[self.first_tables[nodes.start] : self.first_tables[nodes.stop]]
        table_sizes, table_size_counts = count_larger_groups(sizes)
        table_totals, table_total_counts = count_larger_groups(restaurants[:, TABLES])
        customer_totals, customer_total_counts = count_larger_groups(restaurants[:, CUSTOMERS])

        def compute_log_posterior(discount: float, strength: float) -> float:
            return float(
                (table_size_counts * np.log(table_sizes - discount)).sum()
                + (table_total_counts * np.log(strength + discount * table_totals)).sum()
                - (customer_total_counts * np.log(strength + customer_totals)).sum()
                - strength
            )

        discount, strength = self.parameters[order - 1]
        discount = draw_slice_sample(
            lambda value: compute_log_posterior(value, strength), discount, self.random
        )
        # The strength is sampled as strength / (1 + strength), whose range is bounded; hence the Jacobian.
        fraction = draw_slice_sample(
            lambda value: compute_log_posterior(discount, value / (1 - value)) - 2 * math.log1p(-value),
            strength / (1 + strength),
            self.random,
        )
        self.parameters[order - 1] = discount, fraction / (1 - fraction)


def count_larger_groups(sizes: Int32Array) -> tuple[Int64Array, Int64Array]:
    """Return the integers 1, 2, … and, for each, how many of `sizes` exceed it."""
    exceeding = np.cumsum(np.bincount(sizes[sizes > 1])[::-1])[::-1][2:]
    return np.arange(1, len(exceeding) + 1), exceeding


def draw_slice_sample(log_density: Callable[[float], float], current: float, random: Random) -> float:
    """Slice-sample `log_density` on (0, 1) once (Neal 2003), from `current` and with `random`."""
    threshold = log_density(current) - random.expovariate(1)
    low, high = 1e-9, 1 - 1e-9
    while True:
        proposal = random.uniform(low, high)
        if log_density(proposal) >= threshold:
            return proposal
        low, high = (proposal, high) if proposal < current else (low, proposal)


def sample_pitman_yor(ngrams: NgramCounts, iterations: int, seed: int) -> list[DiscountedCounts]:
    """Return each order of `ngrams`, discounted by the mean of `iterations` Gibbs sweeps from `seed`."""
    sampler = GibbsSampler(ngrams, Random(seed))
    burn_in = int(BURN_IN * iterations)
    dishes = np.zeros(sampler.dishes.shape, np.int64)
    parameters = np.zeros_like(sampler.parameters)
    with show_progress("sampling", iterations) as bar:
        for iteration in range(iterations):
            sampler.run_sweep()
            for order in sampler.orders:
                sampler.resample_parameters(order)
            if iteration >= burn_in:
                dishes += sampler.dishes
                parameters += sampler.parameters
            bar.update()

    samples = iterations - burn_in
    orders = []
    for order, (discount, strength) in zip(sampler.orders, (parameters / samples).tolist(), strict=True):
        customers, tables = (dishes[ngrams.get_node_slice(order)] / samples).T
        rounded: Parameters = {"discount": round(discount, 6), "strength": round(strength, 6)}
        discounts = (discount * tables).astype(np.float32)
        orders.append(DiscountedCounts(customers.astype(np.float32), discounts, strength, rounded))
    return orders
