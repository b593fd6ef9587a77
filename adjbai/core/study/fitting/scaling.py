"""The test of the paper's main claim: that the exponent scales with 1/H_Adjacent, and not with 1/H_G.

If the exponent scales with 1/H, then the constant in units of that H is the same for all arm sets.
"""

import math
from typing import Literal, NamedTuple

from adjbai.core.arrays import Floats
from adjbai.core.study.fitting.row import Row

# H_Adjacent/H_G must differ between arm sets by more than a settled constant's error of about a quarter.
_LEAST_CONTRAST = 1.5
UNTESTED = ("too few", "too alike")  # the outcomes where the arm sets allow no test
NO_RESULT = "no result"  # the exclusion of a row without a finished cell


class Spread(NamedTuple):
    """Each of the three factors is the largest value among the arm sets over the smallest."""

    arm_sets: int
    adjacent: float = math.nan  # of the constant in units of H_Adjacent
    g: float = math.nan  # of the constant in units of H_G
    contrast: float = math.nan  # of H_Adjacent/H_G

    @property
    def outcome(self) -> Literal["too few", "too alike", "adjacent", "g", "neither"]:
        if self.arm_sets < 2:
            return "too few"
        if self.contrast < _LEAST_CONTRAST:
            return "too alike"
        # A complexity explains the exponent if it leaves less than half of the other's spread, in logarithms.
        if self.adjacent**2 < self.g:
            return "adjacent"
        return "g" if self.g**2 < self.adjacent else "neither"


def spread(constants: Floats, ratios: Floats) -> Spread:
    """Compares the constants of arm sets whose H_Adjacent/H_G are ``ratios``."""
    if len(constants) < 2:
        return Spread(len(constants))
    factors = (float(values.max() / values.min()) for values in (constants, constants / ratios, ratios))
    return Spread(len(constants), *factors)


def exclusion(row: Row, is_settled: bool) -> str:
    """The summary's ``scaling_exclusion``: why the test cannot use this row, or "" if it can."""
    if not len(row.T):
        return NO_RESULT
    if not row.within_assumptions[-1]:
        # A longer θ lowers the constant by itself, which would pass for an effect of the arm set.
        return "outside Theorem 2's assumptions"
    return "" if is_settled else "no settled constant"
