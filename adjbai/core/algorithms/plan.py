"""The pulls of a non-adaptive algorithm, which are known before any trial is played."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Plan:
    """A design made ready for one budget."""

    arm_set: ArmSet
    budget: int
    weights: Floats  # before rounding
    counts: Ints | None = None  # each arm's pulls, if they are fixed in advance
    rounding_ratio: float = np.nan  # Eq. 36

    @property
    def fixes_counts(self) -> bool:
        return self.counts is not None

    @cached_property
    def shares(self) -> Floats:
        """Each arm's probability in every round."""
        return self.weights if self.counts is None else self.counts / self.budget

    @cached_property
    def support(self) -> Ints:
        """The rows of the arms that can be played, in canonical order."""
        rows = self.arm_set.canonical_rows
        return rows[self.shares[rows] > 0]

    @cached_property
    def pulls(self) -> Ints:
        """The fixed counts of the arms in ``support``."""
        assert self.counts is not None
        return self.counts[self.support]
