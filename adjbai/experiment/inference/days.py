"""A lead that varies from day to day by more than chance allows.

A campaign or an outage can favour one arm for a day. The log's rounds then say little more about other days
than its days do, and the interval of the lead must come from its scatter between days.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc, stdtrit

from adjbai.core.arrays import Floats
from adjbai.experiment.inference.groups import MOST_PERIODS, join_periods
from adjbai.experiment.logs.rounds import MOST_CELLS, Log, calendar_days

_LEAST_PULLS = 10  # of each arm in a day, to measure its noise; thinner days are joined to their neighbours
# A false alarm widens a steady lead's interval. At this rate, that costs a clean test about 1% more rounds.
_FALSE_ALARM = 0.02


@dataclass(frozen=True)
class Days:
    """The tables have a row for each day, and a column for each arm that was played."""

    weights: Floats  # each day's share of the rounds
    means: Floats
    variances: Floats  # of those means

    @classmethod
    def of(cls, log: Log, arms: int, row_means: Floats) -> Self | None:
        """None unless the log has times that span several days. Other numbered periods count as days too."""
        if log.time_of_play is None:
            return None
        count = int(np.clip(MOST_CELLS // arms, 1, MOST_PERIODS))
        days = log.periods(calendar_days(log.time_of_play), count)
        joined = join_periods(log.totals(days, arms, log.counts)[None], _LEAST_PULLS)
        if not joined.any():
            return None
        pulls, means, squares = log.moments(joined[days], arms, row_means)
        return cls(pulls.sum(axis=1) / pulls.sum(), means, squares / (pulls - 1) / pulls)

    def margins(self, leads: Floats, variances: Floats, tail: float) -> Floats:
        """Student's margin for each column of daily leads, or 0 where chance explains their scatter.

        The variance of the average lead is estimated twice: from the scatter between days, and from the
        `variances` within them. For a steady lead the two agree, to within a χ² variable's scatter.
        """
        weights = self.weights
        between_days = weights**2 / (1 - weights) @ (leads - weights @ leads) ** 2
        within_days = weights**2 @ variances
        # This is one less than the number of days, if they are of equal size.
        freedom = max(1 / float(weights @ weights) - 1, 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            varies = chdtrc(freedom, freedom * between_days / within_days) < _FALSE_ALARM
        return np.where(varies, -stdtrit(freedom, tail) * np.sqrt(between_days), 0)
