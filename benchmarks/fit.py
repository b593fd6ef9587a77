"""How often the fit's interval holds a constant that is known exactly, and how far off the constant is.

The curves are exact, so no trial runs. Each estimate then gets the noise that annealing would leave in it.
"""

import math
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from adjbai.core.design.rounding import round_design
from adjbai.core.estimation.tally import NORMAL_QUANTILE
from adjbai.core.study.fitting.fit import Fit, fit_constant, rounding_share, settled
from benchmarks import Timing
from tests.oracles.errors import basis_with_tied_rivals, two_coins
from tests.oracles.halving import halving_exponent, halving_log_error

CURVES, REPEATS = 24, 20  # of each family at each depth, and of the noise on each curve
DEPTHS = 12, 50, 200, 800  # the values of c·T/H at the largest T


class Curve(NamedTuple):
    log_error: Callable[[int], float]  # of T
    exponent: float  # the limit of −ln P/T
    neighbours: int
    dimension: int


def halving(rng: np.random.Generator) -> Curve:
    arms, gap = int(rng.choice([3, 4, 6, 8, 12, 16])), rng.uniform(0.1, 1)
    gaps = rng.choice(gap * rng.uniform(1, 1.8, rng.integers(1, 4)), arms - 1)
    means = [0.0, *-gaps]
    return Curve(lambda T: halving_log_error(means, T), halving_exponent(means), arms - 1, arms)


def tied_rivals(rng: np.random.Generator) -> Curve:
    arms, gap = int(rng.choice([2, 3, 7, 30])), rng.uniform(0.1, 1)
    return Curve(lambda T: basis_with_tied_rivals(arms, gap, T), gap**2 / (4 * arms), arms - 1, arms)


def coins(rng: np.random.Generator) -> Curve:
    better = rng.uniform(0.05, 0.9)
    worse = better * rng.uniform(0.1, 0.7)
    chernoff = -math.log(math.sqrt(better * worse) + math.sqrt((1 - better) * (1 - worse)))
    return Curve(lambda T: two_coins(better, worse, T // 2), chernoff, 1, 2)


def competing(rng: np.random.Generator) -> Curve:
    """Each neighbour is a way to err, and one of them needs up to three rare events at once."""
    ways, rate = int(rng.integers(2, 10)), 0.01
    rates, events = rate * np.r_[1, rng.uniform(1, 1.5, ways - 1)], np.ones(ways)
    events[rng.integers(ways)] = rng.integers(1, min(ways, 3) + 1)
    return Curve(
        lambda T: np.logaddexp.reduce(events * log_ndtr(-np.sqrt(2 * rates * T / events))), rate, ways, 2
    )


def root_term(rng: np.random.Generator) -> Curve:
    """A threshold that is shifted by up to half a standard error, which adds a multiple of √T to ln P."""
    rate, shift = 0.01, rng.uniform(-0.5, 0.5)
    return Curve(lambda T: log_ndtr(shift - math.sqrt(2 * rate * T)), rate, int(rng.integers(1, 7)), 2)


def whole_pulls(rng: np.random.Generator) -> Curve:
    """Unrelated arms with a rounded design, and so little noise that T is small."""
    arms = int(rng.integers(3, 9))
    weights, gap = rng.dirichlet(np.full(arms, 3.0)), rng.uniform(0.7, 2)

    def log_error(T: int) -> float:
        return log_ndtr(-gap / math.sqrt((1 / round_design(weights, max(T, arms))[:2]).sum()))

    return Curve(log_error, gap**2 / (1 / weights[:2]).sum() / 2, arms - 1, arms)


FAMILIES = halving, tied_rivals, coins, competing, root_term, whole_pulls


def noisy_rows(curve: Curve, depth: float, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """The arguments of ``fit_constant``, in units in which the true constant is 1."""
    shares = np.geomspace(1 / rng.choice([4, 8]), 1, rng.choice([3, 5, 8]))
    budgets = np.ceil(shares * depth / curve.exponent)
    budgets = np.maximum(budgets, curve.dimension * math.ceil(math.log2(curve.dimension)))
    exact = np.array([curve.log_error(int(T)) for T in budgets])
    margin = np.clip(-0.01 * exact, 0.05, 0.8)
    found = exact + rng.normal(0, margin / NORMAL_QUANTILE, (REPEATS, len(exact)))
    rows = {"scaled_budget": budgets * curve.exponent, "neighbours": curve.neighbours}
    rows |= {"log_error": found, "low": found - margin, "high": found + margin}
    rows["rounding"] = rounding_share(curve.dimension, budgets)
    return {name: np.broadcast_to(values, found.shape) for name, values in rows.items()}


def described(fits: list[Fit]) -> str:
    constant, low, high = (np.concatenate(field) for field in list(zip(*fits, strict=True))[:3])
    constant, low, high = (one[~np.isnan(constant)] for one in (constant, low, high))
    below, above = np.percentile(constant - 1, [2.5, 97.5])
    return (
        f"covers {np.mean((low < 1) & (high > 1)):.0%}; the constant is off by {below:+.1%} to {above:+.1%}; "
        f"median width {np.median(high - low):.0%}; {np.mean(settled(constant, low, high)):.0%} settled"
    )


def run() -> Iterator[Timing]:
    for number, family in enumerate(FAMILIES):
        for depth in DEPTHS:
            rng, start = np.random.default_rng([number, depth]), time.process_time()
            rows = [noisy_rows(family(rng), depth, rng) for _ in range(CURVES)]
            fits = [fit_constant(**row, gaussian=False) for row in rows]
            name = f"{family.__name__.replace('_', ' ')}, c·T/H up to {depth}"
            yield Timing(name, time.process_time() - start, remark=described(fits))
