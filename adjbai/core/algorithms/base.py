"""The one interface for algorithms."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Annotated, ClassVar, Protocol, Self

import numpy as np
from pydantic import Field

from adjbai.core.algorithms.plan import Plan
from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.bandit import Bandit
from adjbai.core.errors import InfeasibleError
from adjbai.core.limits import MAX_MAGNITUDE

# The types of options that several algorithms have.
Scale = Annotated[float, Field(ge=1 / MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
Risk = Annotated[float, Field(gt=0, lt=1)]


@dataclass(frozen=True)
class Problem:
    """What an algorithm knows before it plays.

    >>> problem = adjbai.Problem(adjbai.ArmSet([[1, 0], [0, 1]]), budget=100)
    >>> len(problem.arm_set), problem.budget
    (2, 100)
    """

    arm_set: ArmSet
    budget: int
    mean: Floats | None = None  # θ̄, which only the oracle is told


class Pace(Enum):
    """How an algorithm plays, which decides how its errors can be measured."""

    PHASES = auto()  # it hands the bandit many pulls at a time, for a whole batch of trials
    STEPS = auto()  # it chooses each pull, by functions that run inside the bandit's own loop
    ROUNDS = auto()  # it chooses each pull in Python, one trial at a time


class StepRunner(Protocol):
    """What plays the trials of an algorithm that is written as steps."""

    may_stop: bool
    is_replaying: bool  # while this is set, a compiled plug-in runs as Python
    warning: RuntimeWarning | None  # that numba cannot compile the steps

    def restart(self) -> None:
        """Asks the algorithm again for the state with which each trial begins."""


class Algorithm(ABC):
    """An algorithm prepares once in ``__init__``, and then plays batches of trials in ``run``.

    Its options are keyword parameters of ``__init__``, which raises ``InfeasibleError`` if T is too small.

    >>> class EqualPulls(adjbai.Algorithm):
    ...     def run(self, bandit, rng):
    ...         pulls = [self.budget // len(self.arm_set)] * len(self.arm_set)
    ...         return bandit.play(pulls).sums.argmax(axis=1)
    >>> estimate = adjbai.error_probability([[1, 0], [0, 1]], [0.1, 0], 100, EqualPulls, trials=2000)
    >>> round(estimate.error, 1)
    0.3
    """

    designs: ClassVar[tuple[str, ...]] = ()  # the arm set's designs it uses, which a study solves beforehand
    supports_candidates: ClassVar[bool] = False  # whether it recommends a row of `arm_set.candidates`

    def __init__(self, problem: Problem) -> None:
        self.arm_set = problem.arm_set
        self.budget = problem.budget

    @abstractmethod
    def run(self, bandit: Bandit, rng: np.random.Generator) -> Ints:
        """The row of the recommended candidate in each of ``bandit.trials`` trials."""

    def require_budget(self, least: int, reason: str) -> None:
        """Raises ``InfeasibleError`` if T is below ``least``. ``reason`` names what needs that many."""
        if self.budget < least:
            raise InfeasibleError(f"T = {self.budget} is too small: {reason} needs T ≥ {least}")

    @property
    def arms_played(self) -> int:
        return len(self.arm_set)

    def nanoseconds(self) -> float:
        """A rough cost of one trial, apart from sampling.

        It sets the size of the batches, and so the random numbers. A timing would make results
        irreproducible.
        """
        return 100.0 * len(self.arm_set)

    # The prefix keeps these names apart from a plug-in's own. The functions below the class read them.

    _adjbai_risk = math.nan  # `prepare` sets it to the option `stop_risk`
    _adjbai_rebuild: Callable[[], Self]  # `prepare` sets it; it calls `__init__` with the same arguments

    def _adjbai_may_stop(self) -> bool:
        return not math.isnan(self._adjbai_risk)

    def _adjbai_pace(self) -> Pace:
        return Pace.PHASES

    def _adjbai_plan(self) -> Plan | None:
        return None

    def _adjbai_runner(self) -> StepRunner | None:
        return None


def pace_of(algorithm: Algorithm) -> Pace:
    return algorithm._adjbai_pace()


def may_stop(algorithm: Algorithm) -> bool:
    """Whether it says that T is only a cap. A plug-in that does not say so may still end a trial early."""
    return algorithm._adjbai_may_stop()


def nominal_risk(algorithm: Algorithm) -> float:
    """The error probability that it means to stay below when it stops, or NaN."""
    return algorithm._adjbai_risk


def fixed_plan(algorithm: Algorithm) -> Plan | None:
    """The pulls of a non-adaptive algorithm, or None for any other."""
    return algorithm._adjbai_plan()


def runner_of(algorithm: Algorithm) -> StepRunner | None:
    """The runner of a step algorithm, or None for any other. The first call may compile the steps."""
    return algorithm._adjbai_runner()


def phases_to_one(arms: int, factor: int = 2) -> int:
    """⌈log(arms)/log(factor)⌉ in whole numbers, and at least 1."""
    phases = 1
    while factor**phases < arms:
        phases += 1
    return phases
