"""Which method is the cheapest way to a cell's error.

The answer rests on seeded pilots and on fixed costs. So it is the same on every worker, and it does not
depend on the precision that is asked for.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from adjbai.core.environments.noise import Noise
from adjbai.core.errors import InfeasibleError
from adjbai.core.estimation.importance.sampler import ImportanceSampler
from adjbai.core.estimation.plain import PlainSampler
from adjbai.core.estimation.runs import LEAST_REPEATED_SHARE, LOG_SHARE, PARTICLES, UNSTEERED

if TYPE_CHECKING:
    from adjbai.core.estimation.annealing.sampler import AnnealingSampler

# Five errors in 4,096 trials is a P near 1e-3, which the default cap on plain trials still measures to 6%.
_ENOUGH_ERRORS = 5
_PILOT_BATCHES = (64, 192, 768, 3072)
# A cell plays the algorithm 300,000 times or more, which would take ten minutes at this cost.
SLOWEST_TRIAL_NANOSECONDS = 2e6
_WITHIN_PLAIN_REACH = math.log(1e-5)  # the default cap then still sees ten errors
_DISCRETE_WASTE = (
    4  # where P is large, tilted 0/1 and ± rewards need this many times the trials of Gaussian ones
)


def importance_pays(tilted: Sequence[ImportanceSampler], plain: Sequence[PlainSampler], noise: Noise) -> bool:
    """For the same precision, plain sampling needs about (1 − P)/P trials for each tilted one."""
    error = math.exp(min(0.0, max(sampler.rough_log_error for sampler in tilted)))
    waste = _DISCRETE_WASTE if noise.discrete else 1
    return plain[0].nanoseconds() * (1 - error) > waste * tilted[0].nanoseconds() * error


def errors_are_common(plain: Sequence[PlainSampler], rng: np.random.Generator) -> bool:
    errors = [0] * len(plain)
    for trials in _PILOT_BATCHES:
        for index, sampler in enumerate(plain):
            errors[index] += sampler.run(trials, rng).failures
            if errors[index] >= _ENOUGH_ERRORS:
                return True
    return False


def annealing_pays(samplers: Sequence["AnnealingSampler"]) -> bool:
    """Compares the plays that each method needs for one precision, which cancels from the comparison."""
    routes = [sampler.route for sampler in samplers if sampler.contends]
    worst = max(routes, key=lambda route: route.log_error)
    if min(route.repeated_share for route in routes) < LEAST_REPEATED_SHARE:
        raise InfeasibleError(UNSTEERED)  # the runs would give no interval
    if worst.log_error < _WITHIN_PLAIN_REACH:
        return True
    tolerance = max(1.0, -LOG_SHARE * worst.log_error)
    annealing = sum(PARTICLES * route.plays * route.variance for route in routes) / tolerance**2
    return annealing < len(samplers) * math.exp(-worst.log_error)
