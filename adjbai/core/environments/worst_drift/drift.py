"""Two segments as shares of the budget, so that one of them serves every T."""

from typing import NamedTuple, Self

import numpy as np

from adjbai.core.arrays import Floats
from adjbai.core.environments.sequence import ThetaSequence
from adjbai.core.errors import InfeasibleError

LEAST_SPLIT = 1e-4  # a shorter segment would be less than one round at most budgets


class Drift(NamedTuple):
    mean: Floats
    step: Floats  # the first segment's θ less the second's
    split: float  # the first segment's share of the rounds

    @classmethod
    def chord(cls, mean: Floats, direction: Floats, radius: float) -> Self:
        """The drift whose two θ are where the line through the mean leaves the ball, ``direction`` first."""
        ahead, behind = reach(mean, direction, radius), reach(mean, -direction, radius)
        split = min(max(behind / (ahead + behind), LEAST_SPLIT), 1 - LEAST_SPLIT) if ahead + behind else 0.5
        return cls(mean, (ahead + behind) * direction, split).within(radius)

    @classmethod
    def still(cls, mean: Floats) -> Self:
        return cls(mean, np.zeros_like(mean), 0.5)

    @property
    def profile(self) -> Floats:
        """The multiple of ``step`` that each segment adds to the mean."""
        return np.array([[1 - self.split], [-self.split]])

    @property
    def thetas(self) -> Floats:
        return self.mean + self.profile * self.step

    def within(self, radius: float) -> Self:
        """With the step shortened, if need be, until both θ lie in the ball."""
        ahead, behind = reach(self.mean, self.step, radius), reach(self.mean, -self.step, radius)
        return self._replace(step=self.step * min(1.0, ahead / (1 - self.split), behind / self.split))

    def swapped(self) -> Self:
        return self._replace(step=-self.step, split=1 - self.split)

    def sequence(self, budget: int, radius: float) -> ThetaSequence:
        """In whole rounds, at least one in each segment. The mean stays exact."""
        if budget < 2:
            raise InfeasibleError("T = 1 cannot be split into two segments")
        first = min(max(round(self.split * budget), 1), budget - 1)
        whole = self._replace(split=first / budget).within(radius)
        return ThetaSequence(self.mean, whole.step[None], whole.profile, np.array([first, budget - first]))


def reach(start: Floats, direction: Floats, radius: float) -> float:
    """The greatest multiple of ``direction`` that leads from ``start`` to a point of the ball."""
    size, overlap = float(direction @ direction), float(start @ direction)
    room = max(radius**2 - float(start @ start), 0.0)
    return ((overlap**2 + size * room) ** 0.5 - overlap) / size if size else 0.0
