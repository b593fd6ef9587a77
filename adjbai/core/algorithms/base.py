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
_HUGE = 1e290


@dataclass(frozen=True)
class Problem:
    """What an algorithm knows before it plays."""

    arm_set: ArmSet
    budget: int
    mean: Floats | None = None  # θ̄, which only the oracle is told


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
    # Each score is jittered by its own size, so a huge or infinite one does not blur the others.
    finite = np.clip(scores, -_HUGE, _HUGE, dtype=float)
    jittered = finite + (100 * _TIE * np.abs(finite) + 1 / _HUGE) * rng.random(finite.shape)
    keys = np.where(active, -jittered, np.inf)
    if np.isnan(keys).any():
        raise ValueError("a score is NaN; give an arm without pulls ±inf, or leave it out of `active`")
    order = keys.argsort(axis=-1)
    np.put_along_axis(found := np.empty_like(order), order, np.arange(order.shape[-1]), axis=-1)
    return found


def estimated_places(estimates: Floats, rng: np.random.Generator, active: Bools) -> Ints:
    """``places`` for scores that carry rounding errors, moved away from zero so that 1e-17 ties with 0."""
    return places(estimates + 2 * np.abs(estimates * active).max(axis=1, keepdims=True), rng, active)


def phases_to_one(arms: int, factor: int = 2) -> int:
    """⌈log(arms)/log(factor)⌉ in whole numbers, and at least 1."""
    phases = 1
    while factor**phases < arms:
        phases += 1
    return phases
