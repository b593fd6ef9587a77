"""The one interface for algorithms."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.errors import InfeasibleError

if TYPE_CHECKING:
    from adjbai.core.simulation.bandit import Bandit

_TIE = 1e-12  # relative to the largest score


@dataclass(frozen=True)
class Problem:
    """What an algorithm knows before it plays."""

    arm_set: ArmSet
    budget: int
    mean: Floats | None = None  # θ̄, which only the oracle is told

    def revealed_mean(self) -> Floats:
        if self.mean is None:
            raise InfeasibleError("only the oracle design is told the mean parameter")
        return self.mean


class Algorithm(ABC):
    """Prepares once in ``__init__``, then plays batches of trials in ``run``.

    Options are keyword parameters of ``__init__``. It raises ``InfeasibleError`` if T is too small.
    """

    designs: ClassVar[tuple[str, ...]] = ()  # the arm set's designs it uses, which a study solves beforehand

    def __init__(self, problem: Problem) -> None:
        self.arm_set = problem.arm_set
        self.budget = problem.budget

    @abstractmethod
    def run(self, bandit: "Bandit", rng: np.random.Generator) -> Ints:
        """The row of the recommended arm in each of ``bandit.trials`` trials."""

    def require_budget(self, least: int, reason: str) -> None:
        if self.budget < least:
            raise InfeasibleError(f"T = {self.budget} is too small: {reason} needs T ≥ {least}")

    @property
    def arms_played(self) -> int:
        return len(self.arm_set)

    def nanoseconds(self) -> float:
        """A rough cost of one trial, sampling aside. It sizes the batches, so it must not be measured."""
        return 100.0 * len(self.arm_set)


def pick_best(scores: Floats, rng: np.random.Generator) -> Ints:
    """The column of each row's highest score. Ties, usual with discrete rewards, are broken at random."""
    best = scores.argmax(axis=1)
    highest = np.take_along_axis(scores, best[:, None], axis=1)
    tied = scores >= highest - _TIE * np.abs(highest).max()
    if np.count_nonzero(tied) > len(scores):
        rows = np.flatnonzero(tied.sum(axis=1) > 1)
        best[rows] = np.where(tied[rows], rng.random((len(rows), scores.shape[1])), -1).argmax(axis=1)
    return best


def places(scores: Floats, rng: np.random.Generator, active: Bools | bool = True) -> Ints:
    """Each arm's place in its row, from 0 for the highest score. Inactive arms come last; ties are random."""
    scale = np.abs(scores * active).max(axis=1, keepdims=True)
    jittered = scores + 100 * _TIE * np.where(scale > 0, scale, 1) * rng.random(scores.shape)
    order = np.where(active, -jittered, np.inf).argsort(axis=1)
    np.put_along_axis(found := np.empty_like(order), order, np.arange(scores.shape[1]), axis=1)
    return found


def phases_to_one(arms: int, factor: int = 2) -> int:
    """⌈log(arms)/log(factor)⌉ in whole numbers, and at least 1."""
    phases = 1
    while factor**phases < arms:
        phases += 1
    return phases
