"""The tilt of ``tilt.py`` for 0/1 and ± rewards, and rewards drawn under it.

Such a reward is ``low + jump·B``, where B is 1 with some chance and otherwise 0. Tilting it by exp(λ·reward)
multiplies the odds of that chance by exp(λ·jump).
"""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.rounds import shuffle_into
from adjbai.core.compiled.jit import compiled
from adjbai.core.environments.noise import Noise
from adjbai.core.estimation.importance.tilt import GAUSSIAN_RATE, NEGLIGIBLE_RATE, keep_counts, tilted_chances

_STEEPEST = 200.0  # log-odds; a lead that is still negative under so steep a tilt cannot become positive


class Coins(NamedTuple):
    """The rewards of each bin and arm, as an algorithm sees them."""

    low: Floats | float
    jump: float
    chance: Floats

    @classmethod
    def of(cls, noise: Noise, means: Floats) -> Self:
        if noise.bernoulli:
            return cls(-noise.baseline, 1.0, means.clip(0, 1))
        return cls(means - noise.noise, 2 * noise.noise, np.full(means.shape, 0.5))

    def tilted_chance(self, slopes: Floats) -> Floats:
        return expit(logit(self.chance) + slopes * self.jump)

    def log_normaliser(self, slopes: Floats) -> Floats:
        """ln E exp(λ·jump·B), for each arm's λ."""
        odds = slopes * self.jump
        with np.errstate(divide="ignore"):
            return np.logaddexp(np.log1p(-self.chance), np.log(self.chance) + odds)

    def cumulants(self, slopes: Floats, lengths: Ints, fixed_counts: bool) -> tuple[Floats, Floats]:
        """ln E exp(λ·reward), in two parts. With fixed counts, no order changes the second."""
        logs = slopes * self.low + self.log_normaliser(slopes)
        fixed = lengths @ logs / lengths.sum() * fixed_counts
        return logs - fixed, fixed


def solve_discrete_tilt(
    coins: Coins,
    influence: Floats,
    first_eta: float,
    lengths: Ints,
    counts: Floats,
    variance: float,
    fixed_counts: bool,
    least_rate: float,
) -> tuple[float, Floats, float, bool]:
    """Returns what ``solve_tilt`` does. The lead is ``influence @ reward sums``."""
    log_shares = np.log(counts / lengths.sum())
    shifts, chances, rounds = log_shares.copy(), np.empty(coins.chance.shape), lengths.astype(float)

    def at(eta: float) -> tuple[float, float, bool]:
        """The tilted mean of the lead, a lower bound on the rate, and whether the counts are kept."""
        scores, fixed = coins.cumulants(eta * influence, lengths, fixed_counts)
        tilted_chances(scores, 1.0, shifts, chances)
        balanced = not fixed_counts or keep_counts(chances, rounds, counts, shifts)
        log_generating = rounds @ tilted_chances(scores, 1.0, shifts, chances) + eta**2 * variance / 2
        log_generating += counts @ (fixed - shifts + log_shares)
        rewards = coins.low + coins.jump * coins.tilted_chance(eta * influence)
        return rounds @ (chances * rewards) @ influence + eta * variance, -log_generating, balanced

    steepest = _STEEPEST / (coins.jump * np.abs(influence).max())
    low, high = 0.0, min(first_eta, steepest)
    while (found := at(high))[0] < 0:
        negligible = found[1] > least_rate + NEGLIGIBLE_RATE
        if negligible or high == steepest:
            return high, shifts, found[1], negligible
        low, high = high, min(2 * high, steepest)
    # Where only a tie is an error, the lead ends within rounding of 0, and its sign can change between calls.
    leads = {low: at(low)[0], high: found[0]}
    if leads[low] >= 0:  # the gap is lost in rounding
        return low, shifts, 0.0, False
    eta = brentq(lambda eta: leads[eta] if eta in leads else at(eta)[0], low, high, xtol=1e-7 * high)
    _, rate, balanced = at(eta)
    if rate < GAUSSIAN_RATE * lengths.sum():
        rate = -eta * at(0.0)[0] / 2
    return eta, shifts, rate, balanced


def toss(coins: Coins, slopes: Floats, tables: Ints, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Each arm's successes under the tilt, and each trial's log likelihood ratio."""
    successes = rng.binomial(tables, coins.tilted_chance(slopes)).sum(axis=1)
    log_normalisers = np.einsum("nbk,bk->n", tables, coins.log_normaliser(slopes))
    return successes, log_normalisers - successes @ slopes * coins.jump


@compiled
def toss_by_round(
    rng: np.random.Generator, tables: Ints, slopes: Floats, base: Floats, loadings: Floats, profile: Floats
) -> tuple[Ints, Floats]:
    """The same for 0/1 rewards whose chances vary within bins. ``profile`` has the rounds sorted by bin."""
    trials, bins, arms = tables.shape
    successes, log_ratios = np.zeros((trials, arms), np.int64), np.zeros(trials)
    order, factors = np.empty(len(profile) + 3, np.int32), np.exp(slopes)
    for trial in range(trials):
        clock, product = 0, 1.0
        for group in range(bins):
            for arm in order[: shuffle_into(rng, tables[trial, group], order)]:
                chance = base[arm]
                for axis in range(loadings.shape[1]):
                    chance += loadings[arm, axis] * profile[clock, axis]
                normaliser = 1 - chance + chance * factors[arm]
                successes[trial, arm] += rng.random() * normaliser < chance * factors[arm]
                clock, product = clock + 1, product * normaliser
                if not 1e-100 < product < 1e100:  # a logarithm in every round would double the time
                    log_ratios[trial] += math.log(product)
                    product = 1.0
        log_ratios[trial] += math.log(product) - (successes[trial] * slopes).sum()
    return successes, log_ratios
