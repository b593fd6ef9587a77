"""Algorithms written for one trial, one round at a time."""

from abc import abstractmethod
from collections.abc import Generator
from copy import copy, deepcopy
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from adjbai.core.algorithms.base import Algorithm
from adjbai.core.arrays import Ints

if TYPE_CHECKING:
    from adjbai.core.simulation.bandit import Bandit


class RoundByRound(Algorithm):
    """Subclasses write ``trial``. The trials of a batch advance together, a round at a time."""

    @abstractmethod
    def trial(self, rng: np.random.Generator) -> Generator[int, float, int]:
        """Pulls with ``reward = yield arm``, at most ``self.budget`` times, and returns the best arm."""

    def run(self, bandit: "Bandit", rng: np.random.Generator) -> Ints:
        playing = {number: self._own_copy().trial(rng) for number in range(bandit.trials)}
        if not isinstance(playing[0], Generator):
            raise ValueError("`trial` must pull arms with `reward = yield arm`")
        chosen = np.empty(bandit.trials, np.int64)
        rewards: list[Any] = [None] * bandit.trials
        while True:
            pulled = {}
            for number, trial in list(playing.items()):
                try:
                    pulled[number] = self._row(trial.send(rewards[number]), "yield")
                except StopIteration as end:
                    chosen[number] = self._row(end.value, "return")
                    del playing[number]
            if not pulled:
                return chosen
            arms, columns = np.unique(list(pulled.values()), return_inverse=True)
            counts = np.zeros((bandit.trials, len(arms)), np.int64)
            counts[list(pulled), columns] = 1
            rewards = bandit.play(counts, arms).sums.sum(axis=1).tolist()

    def _own_copy(self) -> Self:
        """Trials take turns, so those that keep their state in one ``self`` would pool their rewards."""
        own, containers = copy(self), (np.ndarray, list, dict, set)
        state = {name: value for name, value in vars(self).items() if isinstance(value, containers)}
        vars(own).update(deepcopy(state, {id(self.arm_set): self.arm_set}))
        return own

    def _row(self, arm: Any, verb: str) -> int:
        if not isinstance(arm, Integral) or not 0 <= int(arm) < len(self.arm_set):
            raise ValueError(
                f"`trial` must {verb} a row number from 0 to {len(self.arm_set) - 1}, not {arm!r}"
            )
        return int(arm)

    def nanoseconds(self) -> float:
        # Less than a round of Python costs, so that blocks hold enough trials to share the bandit's overhead.
        return 1000.0 * self.budget
