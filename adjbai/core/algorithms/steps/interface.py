"""The base class of step algorithms."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from adjbai.core.algorithms.base import Algorithm, Pace, Problem, runner_of
from adjbai.core.algorithms.steps.loop import Steps, never_stop
from adjbai.core.algorithms.steps.runner import Runner
from adjbai.core.algorithms.steps.stop_hook import stop_of
from adjbai.core.arrays import Ints
from adjbai.core.bandit.bandit import Bandit
from adjbai.core.errors import InfeasibleError
from adjbai.core.limits import MAX_ROUNDS

# Rough costs of a round in nanoseconds, which size the batches.
_COMPILED_ROUND = 20.0
_PYTHON_ROUND = 10_000.0


class Stepwise(Algorithm):
    """An algorithm that is written as four functions of an explicit state.

    It plays all T rounds, unless it also has the static method ``stop(state, t)``. That is asked after each
    ``update``, with the rounds played so far, and ends the trial by returning True.

    numba compiles ``choose``, ``update`` and ``recommend`` together with the bandit's loop. If it cannot,
    they run as Python, and a warning says why. Set ``compiled = False`` to ask for Python. Compiled code
    is checked against Python's, and a difference stops the run with the line at which it arises.

    >>> import numpy as np
    >>> class InTurn(adjbai.Stepwise):
    ...     def start(self):
    ...         return np.zeros(len(self.arm_set))
    ...     @staticmethod
    ...     def choose(sums, t, rng):
    ...         return t % len(sums)
    ...     @staticmethod
    ...     def update(sums, arm, reward):
    ...         sums[arm] += reward
    ...     @staticmethod
    ...     def recommend(sums, rng):
    ...         return adjbai.random_argmax(sums, rng)
    >>> estimate = adjbai.error_probability([[1, 0], [0, 1]], [0.1, 0], 100, InTurn, trials=2000)
    >>> round(estimate.error, 1)
    0.3
    """

    compiled: ClassVar[bool] = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        if self.budget > MAX_ROUNDS:
            raise InfeasibleError(
                f"T = {self.budget:,} is past the limit of {MAX_ROUNDS:,} for a step algorithm"
            )

    @abstractmethod
    def start(self) -> Any:
        """The state before the first round: arrays, numbers and tuples of them. Each trial gets a copy."""

    @staticmethod
    @abstractmethod
    def choose(state: Any, t: int, rng: np.random.Generator) -> int:
        """The arm to pull after ``t`` rounds."""

    @staticmethod
    @abstractmethod
    def update(state: Any, arm: int, reward: float) -> None:
        """Learns from a pull, by changing the state's arrays in place."""

    @staticmethod
    @abstractmethod
    def recommend(state: Any, rng: np.random.Generator) -> int:
        """The candidate that seems best after the last round."""

    def run(self, bandit: Bandit, rng: np.random.Generator) -> Ints:
        return bandit._play_whole_trials(self._runner.play, self._runner.may_stop)

    def nanoseconds(self) -> float:
        if self._runner.is_compiled:
            return self.budget * (_COMPILED_ROUND + len(self.arm_set) * self.arm_set.rank)
        return self.budget * _PYTHON_ROUND

    def _adjbai_pace(self) -> Pace:
        # A subclass with its own `run` may do more than its steps say.
        return Pace.STEPS if type(self).run is Stepwise.run else Pace.PHASES

    def _adjbai_may_stop(self) -> bool:
        return self._adjbai_steps().stop is not never_stop

    def _adjbai_runner(self) -> Runner:
        return self._runner

    def _adjbai_steps(self) -> Steps:
        kind = type(self)
        return Steps(kind.choose, kind.update, kind.recommend, stop_of(kind))

    def _arm_rows(self) -> Ints:
        """The row of the arm set that each of the algorithm's numbers stands for.

        That is a row of the arms when the number is pulled, and of the candidates when it is recommended.
        """
        return np.arange(max(len(self.arm_set), len(self.arm_set.candidates)))

    @cached_property
    def _runner(self) -> Runner:
        name, steps = type(self).__name__, self._adjbai_steps()
        return Runner(name, steps, self.start, self._arm_rows(), self.budget, self.compiled)


@contextmanager
def playing_in_python(algorithm: Algorithm) -> Iterator[None]:
    """Within it, a compiled plug-in plays its tapes as Python, with the same random numbers."""
    if (runner := runner_of(algorithm)) is None:
        yield
        return
    runner.is_replaying = True
    try:
        yield
    finally:
        runner.is_replaying = False


def fallback_warning(algorithm: Algorithm) -> RuntimeWarning | None:
    """The warning that a step algorithm gave because numba cannot compile it, if it gave one."""
    runner = runner_of(algorithm)
    return runner.warning if runner else None
