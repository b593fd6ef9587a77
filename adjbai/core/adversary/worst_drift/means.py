"""A random search for the mean under which the oracle errs most.

The oracle's design follows the mean, so its rate has kinks and several local minima, and no gradient.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from adjbai.core.arrays import Floats
from adjbai.core.environments.tight import with_min_gap

_LOG_STEP_RANGE = (-3.0, 1.0)  # a step changes each gap by between 5% and 270%, as a standard deviation
_SHARES = (0.45, 0.2, 0.15, 0.1, 0.1)  # of the tries, by round; a basin is harder to find than to descend


class Climber(NamedTuple):
    rate: float
    mean: Floats
    leads: Floats  # the best arm less each of its neighbours, in an order that does not rest on their rows


def hardest_mean(
    climbers: list[Climber], rate_at: Callable[[Floats], float], delta: float, tries: int
) -> Climber:
    """Shares the tries by successive halving: all climbers step, the better half go on, and so forth."""
    rng = np.random.default_rng(0)
    for share in _SHARES:
        for turn in range(int(share * tries)):
            index = turn % len(climbers)
            mean = _nearby_mean(climbers[index], delta, rng)
            if (rate := rate_at(mean)) < climbers[index].rate:
                climbers[index] = climbers[index]._replace(rate=rate, mean=mean)
        climbers = sorted(climbers, key=lambda one: one.rate)[: (len(climbers) + 1) // 2]
    return climbers[0]


def _nearby_mean(climber: Climber, delta: float, rng: np.random.Generator) -> Floats:
    """A mean with the same best arm and min-gap, whose other gaps have changed at random."""
    _, mean, leads = climber
    changes = np.exp(rng.uniform(*_LOG_STEP_RANGE)) * rng.normal(size=len(leads))
    mean = mean + np.linalg.lstsq(leads / (leads @ mean)[:, None], changes)[0]
    return with_min_gap(mean, leads, delta)
