"""What the results at several budgets say about the paper's theorems, in words."""

import decimal
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.bounds import LOWER_BOUND_CONSTANT, UPPER_BOUND_CONSTANT
from adjbai.core.errors import listed
from adjbai.core.limits import MAX_BUDGET
from adjbai.core.study.fit import LARGEST_ERROR, LEAST_POINTS, exponent, settled, usable

_LEAST_CONTRAST = 1.5  # between arm sets' H_Adjacent/H_G, for the two complexities to be told apart
_MOST_NAMED = 20  # arm sets in one sentence; the summary's `scaling_exclusion` has them all
_STATUSES = {
    "failed": "failed",
    "infeasible": "infeasible",
    "damaged": "the stored numbers are not valid",
    "pending": "not run yet",
}


@dataclass(frozen=True)
class Row:
    """One arm set, Δ, algorithm and environment: the store's variables at the budgets that have a result."""

    T: Ints
    complexity: Floats
    neighbours: Floats
    log_error: Floats
    log_error_low: Floats
    log_error_high: Floats
    log_upper_bound: Floats
    log_lower_bound: Floats
    within_assumptions: Bools
    guaranteed_constant: Floats
    ceiling_constant: Floats
    predicted_constant: Floats
    method: np.ndarray
    # The status and the note of each budget that has no result.
    missing: dict[int, tuple[str, str]]

    @cached_property
    def theorem(self) -> str:
        bounds = {"1": self.log_lower_bound, "2": self.log_upper_bound}
        return " and ".join(number for number, bound in bounds.items() if not np.isnan(bound).all()) or "none"

    @cached_property
    def guaranteed(self) -> float:
        """Theorem 2's constant at the largest T to which it applies, or NaN."""
        return _last_known(self.guaranteed_constant)

    @cached_property
    def ceiling(self) -> float:
        """Theorem 1's constant at the largest T to which it applies, or NaN."""
        return _last_known(self.ceiling_constant)

    @cached_property
    def violations(self) -> dict[str, Ints]:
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


def _last_known(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(known[-1]) if len(known) else math.nan


def verdict(row: Row, constant: float, low: float, high: float) -> str:
    if not len(row.T):
        reasons = dict.fromkeys(note or _STATUSES[status] for status, note in reversed(row.missing.values()))
        return f"No result: {listed(reasons, most=2)}"
    sentences = [_theorems(row), _cells(row)]
    if math.isnan(constant):
        sentences.append(_missing_points(row))
    elif settled(constant, low, high):
        sentences.append(_multiples(row, constant))
    elif low > 0 or _is_seen_to_fall(row):
        sentences.append(f"These budgets leave the constant unsettled, between {interval(low, high, 'and')}.")
        sentences.append(_advice(row))
    else:
        sentences.append("The error is not seen to fall with T.")
    if (high < row.guaranteed or low > row.ceiling) and not row.violations:
        sentences.append("At this rate the error would cross the bound at a larger T.")
    return " ".join(filter(None, [*sentences, *_left_out(row)]))


def interval(low: float, high: float, word: str = "to") -> str:
    """Both ends with three digits, rounded outward."""
    ends = (
        decimal.Context(prec=3, rounding=rounding).create_decimal(repr(float(end)))
        for end, rounding in ((low, decimal.ROUND_FLOOR), (high, decimal.ROUND_CEILING))
    )
    return f" {word} ".join(three_digits(float(end)) for end in ends)


def three_digits(value: float) -> str:
    return f"{value:#.3g}".removesuffix(".") if value else "0"


def as_fraction(constant: float) -> str:
    """A constant of Theorem 2 in the paper's form, such as 1/36."""
    return f"1/{1 / constant:.3g}" if constant > 1e-3 else f"{constant:.3g}"


def differs(constant: Any, usual: float) -> Any:
    """Whether a bound's constant is known, and is not the paper's to the three digits that are shown."""
    return np.abs(constant / usual - 1) > 2e-3


def _theorems(row: Row) -> str:
    if row.theorem == "none":
        return "Neither theorem speaks of this row."
    text = f"Theorem {row.theorem} applies" if len(row.theorem) == 1 else f"Theorems {row.theorem} apply"
    covered = ~np.isnan(row.log_upper_bound)
    if differs(row.guaranteed, UPPER_BOUND_CONSTANT):
        text += (
            ". The noise or a norm is above 1, so Theorem 2's bound is widened as Lemma 9 allows, and it "
            f"guarantees {as_fraction(row.guaranteed)} in place of 1/36"
        )
    elif covered.any() and row.within_assumptions[covered].all():
        text += ", and Theorem 2's assumptions hold"
    elif covered.any():
        text += ". The noise or a norm is above 1, so Theorem 2's bound is taken from Lemma 9"
    if differs(row.ceiling, LOWER_BOUND_CONSTANT):
        text += f". At this noise, Theorem 1 allows {row.ceiling:.3g} in place of 4"
    return f"{text}."


def _cells(row: Row) -> str:
    if row.theorem == "none":
        return ""
    if row.violations:
        places = (f"{side} at T = {listed(budgets)}" for side, budgets in row.violations.items())
        return f"VIOLATED: the error is {' and '.join(places)}."
    cells = int((~np.isnan(row.log_upper_bound) | ~np.isnan(row.log_lower_bound)).sum())
    if row.undecided:
        return f"No cell is seen to lie outside the bounds, but {row.undecided} of {cells} cannot be decided."
    if row.theorem == "2" and not (row.log_upper_bound < 0).any():
        return "Every cell lies inside the bound, which is above 1 at these budgets and so says nothing yet."
    return f"Every cell lies inside the bounds ({cells} checked)."


def _multiples(row: Row, constant: float) -> str:
    """Compares with the row's own bounds where they are adjusted, and with the paper's otherwise."""
    guaranteed = row.guaranteed if differs(row.guaranteed, UPPER_BOUND_CONSTANT) else UPPER_BOUND_CONSTANT
    ceiling = row.ceiling if differs(row.ceiling, LOWER_BOUND_CONSTANT) else LOWER_BOUND_CONSTANT
    return (
        f"The constant {constant:.3g} is {constant / guaranteed:.3g} times {as_fraction(guaranteed)} and "
        f"{constant / ceiling:.3g} times {ceiling:.3g}."
    )


def _is_seen_to_fall(row: Row) -> bool:
    """Whether some cell's interval lies wholly below that of a cell with a smaller T."""
    return bool((row.log_error_high < np.maximum.accumulate(row.log_error_low)).any())


def _left_out(row: Row) -> Iterator[str]:
    for status, meaning in _STATUSES.items():
        cells = {budget: note for budget, (its_status, note) in row.missing.items() if its_status == status}
        if cells:
            note = next(iter(cells.values()))
            yield f"Left out ({meaning}): T = {listed(cells)}{f' ({note})' if note else ''}."


def _missing_points(row: Row) -> str:
    points = usable(row.log_error, row.log_error_low, row.log_error_high).sum()
    if points >= LEAST_POINTS:
        return "No constant: T/H is the same at every point, so there is no slope to fit."
    return f"No constant: {points} of the {LEAST_POINTS} points needed. {_advice(row)}"


def _advice(row: Row) -> str:
    """Which budgets would give points, from the best guess at the constant."""
    used, effort = usable(row.log_error, row.log_error_low, row.log_error_high), row.T / row.complexity
    too_common = row.log_error >= math.log(LARGEST_ERROR)
    too_rare = ~used & (row.log_error_high < math.log(LARGEST_ERROR))
    # Without drift and at unit noise c is 1/2. Where the error is still common, c·T/H is below 1.
    usual = min(0.5, 1 / effort[too_common].max()) if too_common.any() else 0.5
    if 0 < row.predicted_constant[-1] < math.inf:
        guess = row.predicted_constant[-1]
    elif used.any():
        guess = (exponent(row.log_error[used])[-1] + 1) / effort[used][-1]
    elif too_rare.any():
        guess = max(usual, 2 * -row.log_error_high[too_rare][0] / effort[too_rare][0])
    elif not too_common[-1]:
        return "Run more trials."
    elif effort[-1] > 50:
        return f"The error is still {math.exp(row.log_error[-1]):.2g} at T = {row.T[-1]:,.0f}."
    else:
        guess = usual
    if (row.method == "importance").any():
        exponents, more = (25, 50, 100), ""
    elif used.sum() < LEAST_POINTS:
        exponents, more = (3, 5, 7), ""
    else:
        exponents, more = (8, 10, 12), " Errors that rare need about 10⁷ plain trials."
    wanted = [float(f"{one * row.complexity[-1] / guess:.2g}") for one in exponents]
    if wanted[0] > MAX_BUDGET:
        return f"More points would need T near {wanted[0]:.2g}, which is above the limit of {MAX_BUDGET:.0e}."
    if wanted[-1] < 1:
        return "The error falls too fast to be followed in whole rounds."
    budgets = {math.ceil(budget) for budget in wanted if budget <= MAX_BUDGET} - {*row.T, *row.missing}
    return f"Add T = {listed(sorted(budgets))}.{more}" if budgets else "Run more trials."


def exclusion(row: Row, is_settled: bool) -> str:
    """Why the test across arm sets cannot use this row, or "" if it can."""
    if not len(row.T):
        return "no result"
    if not row.within_assumptions[-1]:
        # A longer θ lowers the constant by itself, which would pass for an effect of the arm set.
        return "outside Theorem 2's assumptions"
    return "" if is_settled else "no settled constant"


def left_out_arm_sets(labels: np.ndarray, exclusions: np.ndarray) -> str:
    """Names the arm sets that have each reason. ``exclusions`` has a row for each label."""
    sentences = []
    for reason in sorted(set(exclusions.flat) - {""}):
        named = labels[(exclusions == reason).reshape(len(labels), -1).any(axis=1)].tolist()
        sentences.append(f" Left out ({reason}): {listed(named, _MOST_NAMED, repr)}.")
    return "".join(sentences)


def scaling(constants: Floats, ratios: Floats) -> tuple[float, float, str]:
    """Tests the paper's main claim across arm sets, whose H_Adjacent/H_G are ``ratios``.

    If the exponent scales with 1/H, then the constant measured in units of that H is the same for all arm
    sets. Returns the largest over the smallest constant under H_Adjacent and under H_G, and the finding.
    """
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
