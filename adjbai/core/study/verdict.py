"""What the results at several budgets say about the paper's theorems, in words."""

import math
from dataclasses import dataclass

import numpy as np

from adjbai.core.arrays import Bools, Floats
from adjbai.core.bounds import LOWER_BOUND_CONSTANT, UPPER_BOUND_CONSTANT
from adjbai.core.study.fit import LARGEST_ERROR, LEAST_POINTS, exponent, usable

_LEAST_CONTRAST = 1.5  # between arm sets' H_Adjacent/H_G, for the two complexities to be told apart


@dataclass(frozen=True)
class Row:
    """One arm set, Δ, algorithm and environment: the store's variables at the budgets that have a result."""

    T: Floats
    complexity: Floats
    log_error: Floats
    log_error_low: Floats
    log_error_high: Floats
    log_upper_bound: Floats
    log_lower_bound: Floats
    within_assumptions: Bools
    predicted_constant: Floats
    method: np.ndarray

    @property
    def theorem(self) -> str:
        bounds = {"1": self.log_lower_bound, "2": self.log_upper_bound}
        return " and ".join(number for number, bound in bounds.items() if not np.isnan(bound).all()) or "none"

    @property
    def violations(self) -> dict[str, Floats]:
        """The budgets at which the whole interval lies on the wrong side of a theorem's bound."""
        found = {
            "below Theorem 1's lower bound": self.T[self.log_error_high < self.log_lower_bound],
            "above Theorem 2's upper bound": self.T[self.log_error_low > self.log_upper_bound],
        }
        return {side: budgets for side, budgets in found.items() if len(budgets)}

    @property
    def undecided(self) -> int:
        """How many intervals reach across a bound."""
        across = (self.log_error_low < self.log_lower_bound) | (self.log_error_high > self.log_upper_bound)
        return int(across.sum())

    @property
    def bounds(self) -> str:
        if self.theorem == "none":
            return "none"
        return "violated" if self.violations else "undecided" if self.undecided else "inside"


def verdict(row: Row, constant: float, low: float, high: float) -> str:
    sentences = (
        [_theorems(row), _cells(row)] if row.theorem != "none" else ["Neither theorem speaks of this row."]
    )
    if math.isnan(constant):
        return " ".join([*sentences, missing_points(row)])
    if low <= 0:
        return " ".join([*sentences, "The error is not seen to fall with T."])
    above, below = constant / UPPER_BOUND_CONSTANT, constant / LOWER_BOUND_CONSTANT
    sentences.append(f"The constant {constant:.3g} is {above:.3g} times 1/36 and {below:.3g} times 4.")
    if high < _bound_slope(row, row.log_upper_bound) or low > _bound_slope(row, row.log_lower_bound):
        sentences.append("At this rate the error would cross the bound at a larger T.")
    return " ".join(sentences)


def _theorems(row: Row) -> str:
    opening = f"Theorem {row.theorem} applies" if len(row.theorem) == 1 else f"Theorems {row.theorem} apply"
    covered = ~np.isnan(row.log_upper_bound)
    if not covered.any():
        return f"{opening}."
    if row.within_assumptions[covered].all():
        return f"{opening}, and Theorem 2's assumptions hold."
    return f"{opening}. The noise or a norm is above 1, so Theorem 2's bound is widened as Lemma 9 allows."


def _cells(row: Row) -> str:
    if row.violations:
        places = (f"{side} at T = {_listed(budgets)}" for side, budgets in row.violations.items())
        return f"VIOLATED: the error is {' and '.join(places)}."
    cells = int((~np.isnan(row.log_upper_bound) | ~np.isnan(row.log_lower_bound)).sum())
    if row.undecided:
        return f"No cell lies outside the bounds, but {row.undecided} of {cells} are too uncertain to tell."
    if row.theorem == "2" and not (row.log_upper_bound < 0).any():
        return "Every cell lies inside the bound, which is above 1 at these budgets and so says nothing yet."
    return f"Every cell lies inside the bounds ({cells} checked)."


def _bound_slope(row: Row, bound: Floats) -> float:
    """The constant in a bound as stored, which allows for the row's noise and norms."""
    known = np.flatnonzero(~np.isnan(bound))[-2:]
    effort = row.T[known] / row.complexity[known]
    return float(-np.diff(bound[known])[0] / np.diff(effort)[0]) if len(set(effort)) == 2 else math.nan


def missing_points(row: Row) -> str:
    """Why there is no constant, and which budgets would give one."""
    used, effort = usable(row.log_error, row.log_error_low, row.log_error_high), row.T / row.complexity
    reason = f"No constant: {used.sum()} of the {LEAST_POINTS} points needed."
    too_rare = ~used & (row.log_error_high < math.log(LARGEST_ERROR))
    if not np.isnan(row.predicted_constant[-1]):
        guess = row.predicted_constant[-1]
    elif used.any():
        guess = (exponent(row.log_error[used])[-1] + 1) / effort[used][-1]
    elif too_rare.any():
        guess = max(0.5, 2 * -row.log_error_high[too_rare][0] / effort[too_rare][0])
    elif effort[-1] > 50:
        return f"{reason} The error is still {math.exp(row.log_error[-1]):.2g} at T = {row.T[-1]:,.0f}."
    else:
        guess = min(0.5, 1 / effort[-1])
    exponents = (25, 50, 100) if (row.method == "importance").any() else (3, 5, 7)
    budgets = {math.ceil(float(f"{one * row.complexity[-1] / guess:.2g}")) for one in exponents} - set(row.T)
    return (
        f"{reason} Add T = {_listed(np.array(sorted(budgets)))}." if budgets else f"{reason} Run more trials."
    )


def _listed(budgets: Floats) -> str:
    return ", ".join(f"{budget:.0f}" for budget in budgets[:5]) + ", …" * (len(budgets) > 5)


def scaling(constants: Floats, ratios: Floats) -> tuple[float, float, str]:
    """Tests the paper's main claim across arm sets, whose H_Adjacent/H_G are ``ratios``.

    If the exponent scales with 1/H, then the constant measured in units of that H is the same for all arm
    sets. Returns the largest over the smallest constant under H_Adjacent and under H_G, and the finding.
    """
    known = constants > 0
    constants, ratios = constants[known], ratios[known]
    if len(constants) < 2:
        return math.nan, math.nan, "Not tested: it needs constants for two or more arm sets."
    adjacent, g, contrast = (float(one.max() / one.min()) for one in (constants, constants / ratios, ratios))
    figures = (
        f"across {len(constants)} arm sets the constant varies by a factor of {adjacent:.3g} under "
        f"H_Adjacent and of {g:.3g} under H_G."
    )
    if contrast < _LEAST_CONTRAST:
        return adjacent, g, f"Not tested: these arm sets have nearly the same H_Adjacent/H_G; {figures}"
    if adjacent**2 < g:
        return adjacent, g, f"The exponent scales with 1/H_Adjacent, not with 1/H_G: {figures}"
    if g**2 < adjacent:
        return adjacent, g, f"The exponent scales with 1/H_G, not with 1/H_Adjacent: {figures}"
    return adjacent, g, f"Neither complexity clearly explains the exponent: {figures}"
