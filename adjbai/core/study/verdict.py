"""What the results at several budgets say about the paper's theorems, in words."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adjbai.core.arrays import Bools, Floats
from adjbai.core.bounds import LOWER_BOUND_CONSTANT, UPPER_BOUND_CONSTANT
from adjbai.core.errors import listed
from adjbai.core.study.fit import LARGEST_ERROR, LEAST_POINTS, exponent, settled, usable

_LEAST_CONTRAST = 1.5  # between arm sets' H_Adjacent/H_G, for the two complexities to be told apart


@dataclass(frozen=True)
class Row:
    """One arm set, Δ, algorithm and environment: the store's variables at the budgets that have a result."""

    T: Floats
    complexity: Floats
    neighbours: Floats
    log_error: Floats
    log_error_low: Floats
    log_error_high: Floats
    log_upper_bound: Floats
    log_lower_bound: Floats
    within_assumptions: Bools
    predicted_constant: Floats
    method: np.ndarray

    @cached_property
    def theorem(self) -> str:
        bounds = {"1": self.log_lower_bound, "2": self.log_upper_bound}
        return " and ".join(number for number, bound in bounds.items() if not np.isnan(bound).all()) or "none"

    @property
    def guaranteed(self) -> float:
        """Theorem 2's constant at the row's noise and norms; NaN where it does not apply."""
        return float(
            (np.log(self.neighbours[-1]) - self.log_upper_bound[-1]) * self.complexity[-1] / self.T[-1]
        )

    @property
    def ceiling(self) -> float:
        """Theorem 1's, likewise."""
        return float((-np.log(4) - self.log_lower_bound[-1]) * self.complexity[-1] / self.T[-1])

    @cached_property
    def violations(self) -> dict[str, Floats]:
        """The budgets at which the whole interval lies on the wrong side of a theorem's bound."""
        found = {
            "below Theorem 1's lower bound": self.T[self.log_error_high < self.log_lower_bound],
            "above Theorem 2's upper bound": self.T[self.log_error_low > self.log_upper_bound],
        }
        return {side: budgets for side, budgets in found.items() if len(budgets)}

    @cached_property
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
        return " ".join([*sentences, _missing_points(row)])
    above, below = constant / UPPER_BOUND_CONSTANT, constant / LOWER_BOUND_CONSTANT
    if settled(constant, low, high):
        sentences.append(f"The constant {constant:.3g} is {above:.3g} times 1/36 and {below:.3g} times 4.")
    elif row.log_error_high[-1] < row.log_error_low[0] or np.isneginf(row.log_error[-1]):
        sentences.append(f"These budgets leave the constant unsettled, between {low:.2g} and {high:.2g}.")
        sentences.append(_advice(row))
    else:
        sentences.append("The error is not seen to fall with T.")
    if abs(row.guaranteed / UPPER_BOUND_CONSTANT - 1) > 1e-6:
        sentences.append(f"At this noise and these norms, Theorem 2 guarantees 1/{1 / row.guaranteed:.3g}.")
    if abs(row.ceiling / LOWER_BOUND_CONSTANT - 1) > 1e-6:
        sentences.append(f"At this noise, Theorem 1 allows {row.ceiling:.3g}.")
    if high < row.guaranteed or low > row.ceiling:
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
        places = (
            f"{side} at T = {listed(budgets, show='{:.0f}'.format)}"
            for side, budgets in row.violations.items()
        )
        return f"VIOLATED: the error is {' and '.join(places)}."
    cells = int((~np.isnan(row.log_upper_bound) | ~np.isnan(row.log_lower_bound)).sum())
    if row.undecided:
        return f"No cell lies outside the bounds, but {row.undecided} of {cells} are too uncertain to tell."
    if row.theorem == "2" and not (row.log_upper_bound < 0).any():
        return "Every cell lies inside the bound, which is above 1 at these budgets and so says nothing yet."
    return f"Every cell lies inside the bounds ({cells} checked)."


def _missing_points(row: Row) -> str:
    points = usable(row.log_error, row.log_error_low, row.log_error_high).sum()
    return f"No constant: {points} of the {LEAST_POINTS} points needed. {_advice(row)}"


def _advice(row: Row) -> str:
    """Which budgets would give points, from the best guess at the constant."""
    used, effort = usable(row.log_error, row.log_error_low, row.log_error_high), row.T / row.complexity
    too_rare = ~used & (row.log_error_high < math.log(LARGEST_ERROR))
    if not np.isnan(row.predicted_constant[-1]):
        guess = row.predicted_constant[-1]
    elif used.any():
        guess = (exponent(row.log_error[used])[-1] + 1) / effort[used][-1]
    elif too_rare.any():
        guess = max(0.5, 2 * -row.log_error_high[too_rare][0] / effort[too_rare][0])
    elif effort[-1] > 50:
        return f"The error is still {math.exp(row.log_error[-1]):.2g} at T = {row.T[-1]:,.0f}."
    else:
        guess = min(0.5, 1 / effort[-1])
    if (row.method == "importance").any():
        exponents, more = (25, 50, 100), ""
    elif used.sum() < LEAST_POINTS:
        exponents, more = (3, 5, 7), ""
    else:
        exponents, more = (8, 10, 12), " Errors that rare need about 10⁷ plain trials."
    budgets = {math.ceil(float(f"{one * row.complexity[-1] / guess:.2g}")) for one in exponents} - set(row.T)
    return f"Add T = {listed(sorted(budgets))}.{more}" if budgets else "Run more trials."


def scaling(constants: Floats, ratios: Floats) -> tuple[float, float, str]:
    """Tests the paper's main claim across arm sets, whose H_Adjacent/H_G are ``ratios``.

    If the exponent scales with 1/H, then the constant measured in units of that H is the same for all arm
    sets. Returns the largest over the smallest constant under H_Adjacent and under H_G, and the finding.
    """
    known = (constants > 0) & (ratios > 0)
    constants, ratios = constants[known], ratios[known]
    if len(constants) < 2:
        return (
            math.nan,
            math.nan,
            "Not tested: it needs settled constants for two arm sets within Theorem 2's assumptions.",
        )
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
