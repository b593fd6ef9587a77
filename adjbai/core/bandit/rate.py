"""The large-deviation rate at which a rival is estimated above the best candidate.

The rival's estimated *lead* is the mean over rounds of influence × reward, and its true value is −gap. Let
Λ(η) be the lead's log moment generating function, per round. By Cramér's theorem, the lead is positive with a
probability of about exp(−rate·T), where the rate is −min Λ. Tilting the rewards and the order of play by
exp(η·T·lead), at the minimising η, makes that event typical.

The rounds come in bins with the same mean rewards, and Λ has three parts:

    Λ = −η·gap + (the noise's part) + (the order's part).

The last two are Jensen gaps, ln E exp(X) − E X. Computing them as such keeps the digits of a tiny rate.
With fixed counts, the tilted order must keep each arm's pulls and each bin's length. Lagrange multipliers,
called *prices*, see to that. Λ is convex in η and the prices together, so Newton's method finds its minimum.
"""

import math
from typing import NamedTuple

import numpy as np

from adjbai.core.arrays import Floats
from adjbai.core.bandit.law import RewardLaw
from adjbai.core.compiled.jit import compiled

_MOST_EVALUATIONS = 150  # only nearly noiseless rewards, or a lead that cannot be positive, need so many
_SETTLED = 1e-10  # Newton's method stops when one more step would add less than this share of the rate
_CLOSE_ENOUGH = 1e-6  # if rounding stops it earlier, a result this close still counts as converged
_ARMIJO = 0.1  # a step is halved until it gains this share of what its slope promises
_RIDGE = 1e-12  # keeps a step finite where a steep tilt leaves no curvature
_SERIES_BELOW = 0.01  # for smaller x, the subtraction eˣ − 1 − x would keep fewer than 12 digits
_LARGEST_EXPONENT = 100.0  # larger exponents are shifted down before exp, which could overflow
_SMALLEST_EXPONENT = -300.0  # keeps every tilted probability above zero


class Lead(NamedTuple):
    """A rival's estimated lead. It has B bins, and K arms that are played."""

    influence: Floats  # (K,)
    gap: float
    means: Floats  # (B, K), with the law's baseline
    bin_shares: Floats  # (B,), of the rounds
    arm_shares: Floats  # (K,)
    law: RewardLaw
    fixed_counts: bool  # otherwise each round draws its arm independently
    unevenness: float = 1.0  # the share of rounds played in random order; the rest follow the design exactly
    variance: float = 0.0  # per round, of any further part of the lead, which is taken to be normal


@compiled
def least_rate(lead: Lead, enough: float) -> tuple[float, Floats, bool]:
    """Returns the rate per round, its tilt (η and then the prices), and whether the search converged.

    Every tilt gives a lower bound on the rate, so the search can stop once that bound exceeds ``enough``.
    """
    unknowns = min(lead.means.shape[0], lead.means.shape[1]) if lead.fixed_counts else 1
    tilt, step, tried = np.zeros(unknowns), np.zeros(unknowns), np.zeros(unknowns)
    rate, length, promise = -np.inf, 1.0, 0.0
    for _ in range(_MOST_EVALUATIONS):
        for index in range(unknowns):
            tried[index] = tilt[index] + length * step[index]
        value, gradient, hessian, _, _ = _cumulant(lead, tried)
        if not -value >= rate + _ARMIJO * length * promise:
            length /= 2
            if not length * promise > _SETTLED * rate:
                break
            continue
        tilt, tried, rate, length = tried, tilt, -value, 1.0
        if rate > enough:
            return rate, tilt, True
        promise = _newton_step(gradient, hessian, step)
        if not promise > _SETTLED * rate:
            break
    return rate, tilt, promise <= _CLOSE_ENOUGH * rate


@compiled
def tilted_order(lead: Lead, tilt: Floats) -> Floats:
    """The logarithm (B, K) of the factor by which the tilt multiplies each arm's chance in each bin."""
    return _cumulant(lead, tilt)[4]


@compiled
def rate_and_gradient(lead: Lead) -> tuple[float, float, Floats, Floats]:
    """The rate, and its derivatives in ``gap``, ``means`` and ``bin_shares``, with the other two held fixed.

    At the minimum, they are the derivatives of −Λ with the tilt held fixed (the envelope theorem).
    """
    rate, tilt, _ = least_rate(lead, np.inf)
    _, _, _, noise, log_factors = _cumulant(lead, tilt)
    by_means, by_bin_shares = np.empty(lead.means.shape), np.zeros(len(lead.bin_shares))
    for group in range(len(lead.bin_shares)):
        for arm in range(len(lead.arm_shares)):
            log_factor, slope = log_factors[group, arm], tilt[0] * lead.influence[arm]
            growth = math.expm1(log_factor)
            extra_pulls = lead.unevenness * growth
            noise_by_mean = 0.0
            if lead.law.mean_is_chance:
                chance = lead.means[group, arm]
                noise_by_mean = _coin(chance, slope)[1] / (chance * (1 - chance)) - slope
            share = lead.bin_shares[group] * lead.arm_shares[arm]
            by_means[group, arm] = -share * (extra_pulls * slope + (1 + extra_pulls) * noise_by_mean)
            order = lead.unevenness * _above_tangent(log_factor, 1 + growth)
            by_bin_shares[group] -= lead.arm_shares[arm] * (noise[group, arm] + order)
    return rate, tilt[0], by_means, by_bin_shares


@compiled
def _cumulant(lead: Lead, tilt: Floats) -> tuple[float, Floats, Floats, Floats, Floats]:
    """Λ, its gradient and Hessian in the tilt, the noise's part for each pull, and ``tilted_order``."""
    eta, law, (bins, arms) = tilt[0], lead.law, lead.means.shape
    value = eta * (eta * lead.variance / 2 - lead.gap)
    gradient, hessian = np.zeros(len(tilt)), np.zeros((len(tilt), len(tilt)))
    gradient[0], hessian[0, 0] = eta * lead.variance - lead.gap, lead.variance

    # The cumulant of one pull, and its first two derivatives in η.
    pulls, noise = np.empty((3, bins, arms)), np.empty((bins, arms))
    for arm in range(arms):
        influence, average, average_slope = lead.influence[arm], 0.0, 0.0
        for group in range(bins):
            mean, share = lead.means[group, arm], lead.bin_shares[group]
            chance = mean if law.mean_is_chance else law.chance
            cumulant, slope, curvature = _noise(law.deviations[arm], law.jumps[arm], chance, eta * influence)
            noise[group, arm] = cumulant
            value += share * lead.arm_shares[arm] * cumulant
            gradient[0] += share * lead.arm_shares[arm] * influence * slope
            hessian[0, 0] += (1 - lead.unevenness) * share * lead.arm_shares[arm] * influence**2 * curvature
            pulls[0, group, arm] = eta * influence * (mean - law.baseline) + cumulant
            pulls[1, group, arm] = influence * (mean - law.baseline + slope)
            pulls[2, group, arm] = influence**2 * curvature
            average += share * pulls[0, group, arm]
            average_slope += share * pulls[1, group, arm]
        # With fixed counts, no order changes an arm's average. Left in, a large one would cost digits.
        for group in range(bins if lead.fixed_counts else 0):
            pulls[0, group, arm] -= average
            pulls[1, group, arm] -= average_slope

    # Either each round chooses its arm, or each pull chooses its bin. The second needs fewer prices if there
    # are fewer bins than arms.
    log_factors = np.empty((bins, arms))
    by_pull = lead.fixed_counts and bins < arms
    value += _order_part(
        pulls.transpose(0, 2, 1) if by_pull else pulls,
        lead.arm_shares if by_pull else lead.bin_shares,
        lead.bin_shares if by_pull else lead.arm_shares,
        lead.unevenness,
        tilt,
        gradient,
        hessian,
        log_factors.T if by_pull else log_factors,
    )
    return value, gradient, hessian, noise, log_factors


@compiled
def _order_part(
    pulls: Floats,
    row_shares: Floats,
    column_shares: Floats,
    unevenness: float,
    tilt: Floats,
    gradient: Floats,
    hessian: Floats,
    log_factors: Floats,
) -> float:
    """The order's part of Λ when each row chooses a column at random.

    It adds to ``gradient`` and to the lower triangle of ``hessian``, and fills ``log_factors``. Column c has
    the price ``tilt[c]``. The first column needs none, since only the prices' differences matter.
    """
    value, columns = 0.0, len(column_shares)
    exponents, chances = np.empty(columns), np.empty(columns)
    for row in range(len(row_shares)):
        average = 0.0
        for column in range(columns):
            exponents[column] = pulls[0, row, column] + (tilt[column] if 0 < column < len(tilt) else 0.0)
            average += column_shares[column] * exponents[column]
        shift = 0.0
        for column in range(columns):
            exponents[column] -= average
            shift = max(shift, exponents[column] - _LARGEST_EXPONENT)
        total = excess = 0.0
        for column in range(columns):
            power = math.exp(exponents[column] - shift)
            chances[column] = column_shares[column] * power
            total += chances[column]
            excess += column_shares[column] * _above_tangent(exponents[column], power)
        jensen_gap = shift + math.log(total) if shift else math.log1p(excess)

        weight, tilted_slope = unevenness * row_shares[row], 0.0
        value += weight * jensen_gap
        for column in range(columns):
            chances[column] /= total
            log_factors[row, column] = max(exponents[column] - jensen_gap, _SMALLEST_EXPONENT)
            tilted_slope += chances[column] * pulls[1, row, column]
        for column in range(columns):
            chance, deviation = chances[column], pulls[1, row, column] - tilted_slope
            gradient[0] -= weight * column_shares[column] * deviation
            hessian[0, 0] += weight * chance * (deviation**2 + pulls[2, row, column])
            if 0 < column < len(tilt):
                gradient[column] += weight * (chance - column_shares[column])
                hessian[column, 0] += weight * chance * deviation
                hessian[column, column] += weight * (chance * (1 - chance) + _RIDGE * column_shares[column])
                for other in range(1, column):
                    hessian[column, other] -= weight * chance * chances[other]
    return value


@compiled
def _newton_step(gradient: Floats, hessian: Floats, step: Floats) -> float:
    """Fills ``step``, and returns the gain that its slope promises. The elimination spoils the inputs."""
    least_curvature = _RIDGE * hessian[0, 0]
    for last in range(len(step) - 1, 0, -1):
        for row in range(last):
            factor = hessian[last, row] / hessian[last, last]
            gradient[row] -= factor * gradient[last]
            for column in range(row + 1):
                hessian[row, column] -= factor * hessian[last, column]
    hessian[0, 0] = max(hessian[0, 0], least_curvature)
    promise = 0.0
    for row in range(len(step)):
        promise += gradient[row] ** 2 / hessian[row, row]
        step[row] = -gradient[row] / hessian[row, row]
        for column in range(row):
            step[row] -= hessian[row, column] / hessian[row, row] * step[column]
    return promise


@compiled
def _noise(deviation: float, jump: float, chance: float, slope: float) -> tuple[float, float, float]:
    """ln E exp(slope × (reward − mean)) for one pull, and its first two derivatives in the slope."""
    variance = deviation**2
    cumulant = rise = spread = 0.0
    if jump:
        chance = min(max(chance, 0.0), 1.0)
        cumulant, rise = _coin(chance, slope * jump)
        spread = max((chance + rise) * (1 - chance - rise), 0.0)
    return variance * slope**2 / 2 + cumulant, variance * slope + jump * rise, variance + jump**2 * spread


@compiled
def _coin(chance: float, log_odds: float) -> tuple[float, float]:
    """ln E exp(log_odds × (toss − chance)) for a 0/1 toss, and how far that tilt raises its chance."""
    heads, tails = (1 - chance) * log_odds, -chance * log_odds
    if abs(log_odds) < _SERIES_BELOW:
        excess = chance * _series(heads) + (1 - chance) * _series(tails)
        growth = chance * (log_odds + _series(log_odds))
        return math.log1p(excess), (1 - chance) * growth / (1 + growth)
    heads, tails = heads + np.log(chance), tails + np.log1p(-chance)
    cumulant = np.logaddexp(heads, tails)
    return cumulant, math.exp(heads - cumulant) - chance


@compiled
def _above_tangent(x: float, power: float) -> float:
    """eˣ − 1 − x, given ``power`` = eˣ."""
    return _series(x) if abs(x) < _SERIES_BELOW else power - 1 - x


@compiled
def _series(x: float) -> float:
    """The Taylor series of eˣ − 1 − x."""
    return x**2 * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x / 720))))
