"""Compares attacks by plain trials, at a budget T at which errors are common enough to count."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from adjbai.core.adversary.attack import Attack
from adjbai.core.algorithms.base import Algorithm
from adjbai.core.algorithms.trial import play
from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.fresh import FreshRewards
from adjbai.core.bandit.instance import Instance
from adjbai.core.environments.environment import Environment
from adjbai.core.errors import InfeasibleError
from adjbai.core.estimation.plain import PlainSampler
from adjbai.core.limits import MAX_BUDGET

# A count of errors says most about the variance of a normal estimate when about this share of trials err.
_WANTED_ERROR = 0.04
_FIRST_EFFORT = 5.0  # in units of H_Adjacent at unit noise; Adjacent-BAI then has about that error
_GREATEST_GROWTH = 4.0  # of T in one step
_MOST_GROWTH = 256  # of T in all; an error that is still common then is taken to stay so
_LEAST_TRIAL_NANOSECONDS = 4e4  # a plug-in's cost is not known, so no trial counts for less than this
_MOST_TRIAL_NANOSECONDS = 2e6  # T stops growing here, or a search would have too few trials
_NUMBERS_AT_ONCE = 1 << 17


class Errors(NamedTuple):
    """The shares of the trials that erred, with an entry for each attack."""

    total: Floats
    to_one_arm: Floats  # of those that recommended the most usual wrong arm
    trials: int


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
        noise = environment.noise.linearised()
        variance = (
            noise.baseline * (1 - noise.baseline)
            if noise.noise_kind == "bernoulli"
            else (noise.noise**2 + 1) / 2
        )
        first = _FIRST_EFFORT * variance * arm_set.design("adjacent").value / gap**2
        self._algorithm = self._prepared(math.ceil(first))
        self._largest_budget = min(_MOST_GROWTH * self._algorithm.budget, MAX_BUDGET)

    @property
    def budget(self) -> int:
        return self._algorithm.budget

    def affordable(self, attack: Attack, seconds: float) -> int:
        """How many trials of such an attack take this long."""
        return int(1e9 * seconds / self._nanoseconds(attack))

    def errors(self, attacks: Sequence[Attack], seconds: float) -> Errors:
        """Shares the time among the attacks, so that each gets the same number of trials."""
        trials = max(int(1e9 * seconds / sum(map(self._nanoseconds, attacks))), 1)
        shares = np.array([self._wrong_recommendations(attack, trials) for attack in attacks]) / trials
        return Errors(shares.sum(axis=1), shares.max(axis=1), trials)

    def adjust(self, attack: Attack, error: float) -> None:
        """Moves T towards the value at which an attack that now has this error would have the wanted one."""
        # At 1/2 an algorithm guesses between two arms, and from there ln P falls about in proportion to T.
        depth = -math.log(min(max(2 * error, 1e-9), 1 - 1e-9))
        room = max(_MOST_TRIAL_NANOSECONDS / self._nanoseconds(attack), 1)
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

    def _instance(self, attack: Attack) -> Instance:
        sequence, environment = attack.sequence(self._algorithm.budget), self._environment
        return Instance(self._arm_set, sequence, environment.noise, environment.epsilon)

    def _nanoseconds(self, attack: Attack) -> float:
        return max(
            PlainSampler(self._instance(attack), self._algorithm).nanoseconds(), _LEAST_TRIAL_NANOSECONDS
        )

    def _wrong_recommendations(self, attack: Attack, trials: int) -> Ints:
        """How often each arm is recommended in error."""
        instance, counts = self._instance(attack), np.zeros(len(self._arm_set.candidates), np.int64)
        batch = max(_NUMBERS_AT_ONCE // len(counts), 1)
        for done in range(0, trials, batch):
            rewards = FreshRewards(instance, min(batch, trials - done), self._rng)
            counts += np.bincount(play(self._algorithm, rewards).recommended, minlength=len(counts))
        return counts * instance.is_error
