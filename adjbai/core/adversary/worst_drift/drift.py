"""A drift of two segments, whose lengths are shares of the budget so that it serves every T."""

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
        """The drift between the two points where a line through the mean meets the ball's surface.

        The line runs along ``direction``, and the point on that side comes first.
        """
        return cls.there_and_back(mean, reach(mean, direction, radius) * direction, radius)

    @classmethod
    def there_and_back(cls, mean: Floats, shift: Floats, radius: float, back: float = 1.0) -> Self:
        """θ is ``mean + shift`` first, and then makes up for it on the other side of the mean.

        The second θ lies the share ``back`` of the way to the ball's surface.
        """
        behind = back * reach(mean, -shift, radius)
        split = min(max(behind / (1 + behind), LEAST_SPLIT), 1 - LEAST_SPLIT)
        return cls(mean, (1 + behind) * shift, split).within(radius)

    @classmethod
    def of(cls, sequence: ThetaSequence) -> Self:
        """The drift of a sequence that has at most two segments."""
        if len(sequence.lengths) == 1:
            return cls.still(sequence.mean)
        step = (sequence.profile[0] - sequence.profile[1]) @ sequence.directions
        return cls(sequence.mean, step, float(sequence.lengths[0] / sequence.budget))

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
        """This drift with its step shortened, if need be, until both θ lie in the ball."""
        ahead, behind = reach(self.mean, self.step, radius), reach(self.mean, -self.step, radius)
        return self._replace(step=self.step * min(1.0, ahead / (1 - self.split), behind / self.split))

    def swapped(self) -> Self:
        return self._replace(step=-self.step, split=1 - self.split)

    def sequence(self, budget: int, radius: float) -> ThetaSequence:
        """Rounds the segments to whole rounds, at least one each. The mean stays exact."""
        if budget < 2:
            raise InfeasibleError("T = 1 cannot be split into two segments")
        first = min(max(round(self.split * budget), 1), budget - 1)
        whole = self._replace(split=first / budget).within(radius)
        return ThetaSequence(self.mean, whole.step[None], whole.profile, np.array([first, budget - first]))


def drift_covariance(arms: Floats, weights: Floats, influence: Floats) -> Floats:
    """The covariance C of influence × arm under the design, whose weights must sum to 1.

    A drift along u adds a variance proportional to uᵀCu to an estimate that has this influence.
    """
    effects = arms * influence[:, None]
    centred = (effects - weights @ effects) * np.sqrt(weights)[:, None]
    return centred.T @ centred


def reach(start: Floats, direction: Floats, radius: float) -> float:
    """The greatest multiple of ``direction`` that leads from ``start`` to a point of the ball."""
    size, overlap = float(direction @ direction), float(start @ direction)
    slack = max(radius**2 - float(start @ start), 0.0)
    return ((overlap**2 + size * slack) ** 0.5 - overlap) / size if size else 0.0
