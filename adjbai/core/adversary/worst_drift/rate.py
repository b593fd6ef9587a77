"""The large-deviation rate at which one rival overtakes the best arm over two segments, and its gradient.

The estimate of the rival's lead is the mean over rounds of influence × reward. With Λ(η) the log moment
generating function of that sum per round, the rate is −min Λ. For Gaussian noise it is the rate that
``simulation.contest`` finds for any sequence. Two segments need only two unknowns, which allows a search
thousands of evaluations.
"""

import math
from typing import NamedTuple

import numpy as np

from adjbai.core.arrays import Floats
from adjbai.core.compiled.jit import compiled

_NEWTON_STEPS, _HALVINGS = 100, 50  # only nearly noiseless rewards come near these limits
_SETTLED = 1e-11  # Newton's method stops when one more step would add less than this share of the rate
_TINY = 1e-12  # keeps probabilities and curvatures above zero


class Randomness(NamedTuple):
    """What makes an estimate random: the noise on the rewards, and the order of play."""

    variance: float  # of the noise's Gaussian part
    jump: float  # the distance between the two values of its other part
    chance: float  # the probability of the upper value, at a mean reward of 0
    bernoulli: bool  # whether the mean reward moves that chance, and not the two values
    independent: bool  # whether arms are drawn independently, and not shuffled with fixed counts
    unevenness: float  # the share of rounds played in that random order; the rest follow the design exactly


@compiled
def _pull_cumulants(eta: float, influence: Floats, means: Floats, randomness: Randomness) -> Floats:
    """For one pull of each arm in each segment: Λ, ∂Λ/∂η, ∂²Λ/∂η² and ∂Λ/∂mean, along the last axis."""
    table = np.empty((2, len(influence), 4))
    variance, jump = randomness.variance, randomness.jump
    for segment in range(2):
        for arm in range(len(influence)):
            factor, mean = influence[arm], means[segment, arm]
            tilt = eta * factor
            chance = min(max(randomness.chance + randomness.bernoulli * mean, _TINY), 1 - _TINY)
            lower = mean - jump * chance
            log_mean = _log_mean_of_two(chance, tilt * jump) if jump else 0.0
            tilted = chance * math.exp(tilt * jump - log_mean) if jump else 0.0
            table[segment, arm, 0] = tilt * lower + log_mean + tilt**2 * variance / 2
            table[segment, arm, 1] = factor * (lower + jump * tilted + tilt * variance)
            table[segment, arm, 2] = factor**2 * (jump**2 * tilted * (1 - tilted) + variance)
            by_chance = (tilted - chance) / (chance * (1 - chance))
            table[segment, arm, 3] = by_chance if randomness.bernoulli else tilt
    return table


@compiled
def _log_mean_of_two(chance: float, exponent: float) -> float:
    """ln(chance·e^exponent + 1 − chance), without overflow, and with all its digits near zero."""
    if exponent > 0:
        return exponent + math.log1p((1 - chance) * math.expm1(-exponent))
    return math.log1p(chance * math.expm1(exponent))


@compiled
def _tilted_order(
    table: Floats, weights: Floats, split: float, price: float, independent: bool
) -> tuple[float, float, Floats]:
    """Λ under a random order, ∂Λ/∂split, and the tilted share of rounds for each segment and arm.

    Independent draws let each round choose its arm. Fixed counts let each pull choose its segment instead,
    and ``price`` is the Lagrange multiplier that keeps the first segment's length.
    """
    shares, total, by_split = np.empty((2, len(weights))), 0.0, -price
    if independent:
        for segment, length in enumerate((split, 1 - split)):
            top, below_top = table[segment, :, 0].max(), 0.0
            for arm in range(len(weights)):
                below_top += weights[arm] * math.expm1(table[segment, arm, 0] - top)
            log_mean = top + math.log1p(max(below_top, _TINY - 1))
            for arm in range(len(weights)):
                shares[segment, arm] = length * weights[arm] * math.exp(table[segment, arm, 0] - log_mean)
            total += length * log_mean
            by_split += log_mean if segment == 0 else -log_mean
        return total, by_split, shares
    for arm in range(len(weights)):
        advantage = table[0, arm, 0] - table[1, arm, 0] + price
        log_mean = _log_mean_of_two(split, advantage)
        shares[0, arm] = weights[arm] * split * math.exp(advantage - log_mean)
        shares[1, arm] = weights[arm] - shares[0, arm]
        total += weights[arm] * (table[1, arm, 0] + log_mean)
    return total - split * price, by_split, shares


@compiled
def _order_curvature(table: Floats, shares: Floats, independent: bool) -> tuple[float, float, float]:
    """What the random order adds to Λ's second derivatives: in η, in η and the price, and in the price."""
    in_eta, mixed, in_price = 0.0, 0.0, _TINY
    if independent:
        for segment in range(2):
            length = total = squares = 0.0
            for arm in range(shares.shape[1]):
                length += shares[segment, arm]
                total += shares[segment, arm] * table[segment, arm, 1]
                squares += shares[segment, arm] * table[segment, arm, 1] ** 2
            in_eta += max(squares - total**2 / length, 0.0)
        return in_eta, mixed, np.inf  # no count is fixed, so the price stays at zero
    for arm in range(shares.shape[1]):
        variance = shares[0, arm] * shares[1, arm] / (shares[0, arm] + shares[1, arm])
        difference = table[0, arm, 1] - table[1, arm, 1]
        in_eta += variance * difference**2
        mixed += variance * difference
        in_price += variance
    return in_eta, mixed, in_price


@compiled
def overtaking_rate(
    influence: Floats, weights: Floats, means: Floats, split: float, randomness: Randomness
) -> tuple[float, Floats, float]:
    """The rate per round, with its derivatives in ``means`` (segment, arm) and in ``split``.

    ``split`` is the first segment's share of the rounds. Λ is convex in η and the price, and Newton's method
    finds its minimum. There the rate's derivatives are those of −Λ (the envelope theorem).
    """
    uneven, by_means = randomness.unevenness, np.zeros(means.shape)
    eta = price = eta_step = price_step = rate_by_split = 0.0
    least, halvings = np.inf, 0
    for _ in range(_NEWTON_STEPS + _HALVINGS):
        table = _pull_cumulants(eta + eta_step, influence, means, randomness)
        value, by_split, shares = _tilted_order(
            table, weights, split, price + price_step, randomness.independent
        )
        value, by_split = uneven * value, uneven * by_split
        for arm in range(len(weights)):
            first, second = table[0, arm, 0], table[1, arm, 0]
            value += (1 - uneven) * weights[arm] * (split * first + (1 - split) * second)
            by_split += (1 - uneven) * weights[arm] * (first - second)
        if not value < least:
            eta_step, price_step, halvings = eta_step / 2, price_step / 2, halvings + 1
            if halvings > _HALVINGS:
                break
            continue
        eta, price = eta + eta_step, price + price_step
        least, rate_by_split, halvings = value, -by_split, 0

        in_eta, mixed, in_price = _order_curvature(table, shares, randomness.independent)
        slope, curvature, excess = 0.0, uneven * (in_eta - mixed**2 / in_price), shares[0].sum() - split
        for segment, length in enumerate((split, 1 - split)):
            for arm in range(len(weights)):
                share = uneven * shares[segment, arm] + (1 - uneven) * length * weights[arm]
                slope += share * table[segment, arm, 1]
                curvature += share * table[segment, arm, 2]
                by_means[segment, arm] = -share * table[segment, arm, 3]
        eta_step = (uneven * mixed * excess / in_price - slope) / curvature
        price_step = -(excess + mixed * eta_step) / in_price
        if abs(slope * eta_step + uneven * excess * price_step) <= _SETTLED * -least:
            break
    return -least, by_means, rate_by_split
