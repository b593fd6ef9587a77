"""Tilted 0/1 rewards whose chances vary within bins, so that each round needs a toss of its own."""

import math

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.sums.rounds import shuffle_into
from adjbai.core.compiled.jit import compiled


@compiled
def toss_by_round(
    rng: np.random.Generator, tables: Ints, log_odds: Floats, base: Floats, loadings: Floats, profile: Floats
) -> tuple[Ints, Floats]:
    """Each arm's successes when ``log_odds`` (trial, arm) is added to its own, and the log likelihood ratios.

    ``tables`` has the pulls (trial, bin, arm), and ``profile`` the rounds, sorted by bin.
    """
    trials, bins, arms = tables.shape
    successes, log_ratios = np.zeros((trials, arms), np.int64), np.zeros(trials)
    order, factors = np.empty(len(profile) + 3, np.int32), np.empty(arms)
    for trial in range(trials):
        for arm in range(arms):
            factors[arm] = math.exp(log_odds[trial, arm])
        clock, product = 0, 1.0
        for group in range(bins):
            seed = np.uint64(rng.random() * 2.0**53)
            for arm in order[: shuffle_into(seed, tables[trial, group], order)]:
                chance = base[arm]
                for axis in range(loadings.shape[1]):
                    chance += loadings[arm, axis] * profile[clock, axis]
                normaliser = 1 - chance + chance * factors[arm]
                successes[trial, arm] += rng.random() * normaliser < chance * factors[arm]
                clock, product = clock + 1, product * normaliser
                if not 1e-100 < product < 1e100:  # a logarithm in every round would double the time
                    log_ratios[trial] += math.log(product)
                    product = 1.0
        log_ratios[trial] += math.log(product)
        for arm in range(arms):
            log_ratios[trial] -= successes[trial, arm] * log_odds[trial, arm]
    return successes, log_ratios
