"""Compares attacks by plain trials, at a budget T at which errors are common enough to count."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from adjbai.core.algorithms.base import Algorithm
from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats
from adjbai.core.environments.adversary.attack import Attack
from adjbai.core.environments.environment import Environment
from adjbai.core.errors import InfeasibleError
from adjbai.core.limits import MAX_BUDGET
from adjbai.core.simulation.instance import Instance
from adjbai.core.simulation.plain import PlainSampler

# A count of errors says most about the variance of a normal estimate when about this share of trials err.
_WANTED_ERROR = 0.04
_FIRST_EFFORT = 5.0  # in units of H_Adjacent at unit noise; Adjacent-BAI then has about that error
_GREATEST_GROWTH = 4.0  # of T in one step
_MOST_GROWTH = 256  # of T in all; an error that is still common then is taken to stay so
_LEAST_TRIAL_NANOSECONDS = 4e4  # a plug-in's cost is not known, so no trial counts for less than this
_MOST_TRIAL_NANOSECONDS = 2e6  # T stops growing here, or a search would have too few trials
_NUMBERS_AT_ONCE = 1 << 17


class Judge:
    """Time is reckoned from counts of operations and never measured, so that a search can be repeated."""

    def __init__(
        self,
        arm_set: ArmSet,
        gap: float,
        environment: Environment,
        prepare: Callable[[int], Algorithm],
        rng: np.random.Generator,
    ) -> None:
        self._arm_set, self._environment, self._prepare, self._rng = arm_set, environment, prepare, rng
        noise = environment.noise
        variance = noise.baseline * (1 - noise.baseline) if noise.bernoulli else (noise.noise**2 + 1) / 2
        first = _FIRST_EFFORT * variance * arm_set.design("adjacent").value / gap**2
        self._algorithm = self._prepared(math.ceil(first))
        self._largest_budget = min(_MOST_GROWTH * self._algorithm.budget, MAX_BUDGET)

    def affordable(self, attack: Attack, seconds: float) -> int:
        """How many trials of such an attack take this long."""
        return int(1e9 * seconds / _nanoseconds(self._sampler(attack)))

    def errors(self, attacks: Sequence[Attack], seconds: float) -> tuple[Floats, int]:
        """Each attack's share of errors, and the number of trials that each of them got."""
        samplers = [self._sampler(attack) for attack in attacks]
        trials = max(int(1e9 * seconds / sum(map(_nanoseconds, samplers))), 1)
        return np.array([self._failures(sampler, trials) for sampler in samplers]) / trials, trials

    def adjust(self, attack: Attack, error: float) -> None:
        """Moves T towards the value at which an attack that now has this error would have the wanted one."""
        # At 1/2 an algorithm guesses between two arms, and from there ln P falls about in proportion to T.
        depth = -math.log(min(max(2 * error, 1e-9), 1 - 1e-9))
        room = max(_MOST_TRIAL_NANOSECONDS / _nanoseconds(self._sampler(attack)), 1)
        factor = min(max(-math.log(2 * _WANTED_ERROR) / depth, 1 / 2), _GREATEST_GROWTH, room)
        budget = min(math.ceil(factor * self._algorithm.budget), self._largest_budget)
        self._algorithm = self._prepared(budget)

    def _prepared(self, budget: int) -> Algorithm:
        """The algorithm at this budget, or at a larger one if it needs more rounds."""
        budget = max(budget, 2)
        while True:
            try:
                return self._prepare(min(budget, MAX_BUDGET))
            except InfeasibleError:
                if budget >= MAX_BUDGET:
                    raise
                budget *= 2

    def _sampler(self, attack: Attack) -> PlainSampler:
        sequence, environment = attack.sequence(self._algorithm.budget), self._environment
        instance = Instance(self._arm_set, sequence, environment.noise, environment.epsilon)
        return PlainSampler(instance, self._algorithm)

    def _failures(self, sampler: PlainSampler, trials: int) -> int:
        batch = max(_NUMBERS_AT_ONCE // sampler.numbers_per_trial, 1)
        sizes = (min(batch, trials - done) for done in range(0, trials, batch))
        return sum(sampler.run(size, self._rng).failures for size in sizes)


def _nanoseconds(sampler: PlainSampler) -> float:
    return max(sampler.nanoseconds(), _LEAST_TRIAL_NANOSECONDS)
