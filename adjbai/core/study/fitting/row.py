"""The results of one arm set, Δ, algorithm and environment at all budgets, set against the paper's bounds."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.study.fitting.fit import (
    HOPELESS_SCALED_BUDGET,
    LARGEST_ERROR,
    LEAST_POINTS,
    exponent,
    usable,
)

AGREEING_STARTS = 0.05  # a search whose best starts are this close is as precise as a good fit
_USUAL_CONSTANT = 0.5  # Adjacent-BAI's, without drift and at unit noise

# The values of c·T/H at which to suggest new budgets.
_EXPONENTS_FOR_RARE_ERRORS = (25, 50, 100)  # far in the tail, where the fit is best
_EXPONENTS_FOR_ANNEALING = (200, 400)  # the interval is then about ±3% even if the tail is not Gaussian
_EXPONENTS_FOR_PLAIN = (3, 5, 7)  # errors that 10⁵ plain trials can measure
_EXPONENTS_FOR_MANY_TRIALS = (8, 10, 12)  # errors that need about 10⁷


@dataclass(frozen=True)
class Row:
    """Each array is a variable of the store, at the budgets that have a result, in rising order."""

    T: Ints
    complexity: Floats
    complexity_g: Floats
    stationary_complexity: Floats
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
    bias: Floats
    gap: Floats
    search_spread: Floats
    search_seconds: Floats
    method: np.ndarray
    note: np.ndarray
    departures: np.ndarray
    missing: dict[int, tuple[str, str]]  # the status and the note of each budget that has no result

    @cached_property
    def theorem(self) -> str:
        bounds = {"1": self.log_lower_bound, "2": self.log_upper_bound}
        return " and ".join(number for number, bound in bounds.items() if not np.isnan(bound).all()) or "none"

    @cached_property
    def guaranteed(self) -> float:
        """Theorem 2's constant at the largest T to which it applies, or NaN."""
        return _last(self.guaranteed_constant[~np.isnan(self.guaranteed_constant)])

    @cached_property
    def ceiling(self) -> float:
        """Theorem 1's constant at the largest T to which it applies, or NaN."""
        return _last(self.ceiling_constant[~np.isnan(self.ceiling_constant)])

    @property
    def predicted(self) -> float:
        return _last(self.predicted_constant)

    @property
    def in_papers_setting(self) -> bool:
        return not any(self.departures)

    @property
    def always_errs(self) -> bool:
        """Whether drift alone causes an error at the largest T. The adversary then needs no starts."""
        return _last(self.bias) > _last(self.gap) and math.isnan(_last(self.search_spread))

    @property
    def spread_of_starts(self) -> float:
        return float(np.fmax.reduce(self.search_spread, initial=math.nan))

    @property
    def has_weak_search(self) -> bool:
        """Whether the adversary's starts disagree, so that a far worse sequence may have been missed."""
        return self.spread_of_starts > AGREEING_STARTS and not self.always_errs

    @property
    def complexity_ratio(self) -> float:
        """H_Adjacent/H_G at the largest T."""
        return _last(self.complexity / self.complexity_g)

    @property
    def stationary_ratio(self) -> float:
        """The stationary complexity over H_Adjacent, at the largest T."""
        return _last(self.stationary_complexity / self.complexity)

    @property
    def power(self) -> float:
        """The a in P ∝ T^(−a), between the last two points."""
        budgets, logs = self.T[self.is_point][-2:], self.log_error[self.is_point][-2:]
        return float((logs[0] - logs[1]) / np.log(budgets[1] / budgets[0]))

    @property
    def untrusted(self) -> Ints:
        """The budgets at which annealing gives no interval."""
        return self.T[(self.method == "annealing") & np.isinf(self.log_error_low)]

    @property
    def not_annealed(self) -> Ints:
        """The budgets at which ``auto`` fell back on plain trials, and these give the fit no point."""
        return self.T[(self.method == "plain") & (self.note != "") & ~self.is_point & ~self.is_too_common]

    @property
    def needs_deep_points(self) -> bool:
        """Whether the fit alone gives the constant, and annealing can give it points far in the tail."""
        return math.isnan(self.predicted) and "annealing" in self.method[self.is_point]

    @property
    def reaches_rare_errors(self) -> bool:
        return "importance" in self.method or "annealing" in self.method

    @cached_property
    def violations(self) -> dict[str, Ints]:
        """For each theorem that is violated, the budgets whose whole interval lies beyond its bound."""
        found = {
            "1": self.T[self.log_error_high < self.log_lower_bound],
            "2": self.T[self.log_error_low > self.log_upper_bound],
        }
        return {theorem: budgets for theorem, budgets in found.items() if len(budgets)}

    @cached_property
    def undecided(self) -> int:
        """The number of intervals that reach across a bound."""
        across = (self.log_error_low < self.log_lower_bound) | (self.log_error_high > self.log_upper_bound)
        return int(across.sum())

    @property
    def bounds(self) -> str:
        if self.theorem == "none":
            return "none"
        if self.violations:
            return "violated"
        return "undecided" if self.undecided else "inside"

    @property
    def is_seen_to_fall(self) -> bool:
        """Whether some cell's interval lies wholly below that of a cell with a smaller T."""
        return bool((self.log_error_high < np.maximum.accumulate(self.log_error_low)).any())

    @cached_property
    def is_point(self) -> Bools:
        return usable(self.log_error, self.log_error_low, self.log_error_high)

    @property
    def is_too_common(self) -> Bools:
        return self.log_error >= math.log(LARGEST_ERROR)

    @property
    def needs_many_trials(self) -> bool:
        """Whether a better fit needs errors so rare that plain sampling is slow to measure them."""
        return self.is_point.sum() >= LEAST_POINTS and not self.reaches_rare_errors

    def suggested_budgets(self) -> list[float]:
        """Returns budgets that should give the fit more points, or none if c cannot be guessed."""
        guess = self._guessed_constant()
        if guess is None:
            return []
        exponents: Iterable[float]
        if self.needs_deep_points:
            # A row that is this deep already needs at least twice its depth.
            deepest = exponent(self.log_error[self.is_point]).max()
            factor = max(2 * deepest / _EXPONENTS_FOR_ANNEALING[0], 1)
            exponents = [factor * one for one in _EXPONENTS_FOR_ANNEALING]
        elif self.reaches_rare_errors:
            exponents = _EXPONENTS_FOR_RARE_ERRORS
        else:
            exponents = _EXPONENTS_FOR_MANY_TRIALS if self.needs_many_trials else _EXPONENTS_FOR_PLAIN
        return [float(f"{one * self.complexity[-1] / guess:.2g}") for one in exponents]

    def _guessed_constant(self) -> float | None:
        scaled_budget, too_common = self.T / self.complexity, self.is_too_common
        if 0 < self.predicted < math.inf:
            return self.predicted
        if self.is_point.any():
            # The fitted line's intercept is negative, and −1 is a typical value.
            return (exponent(self.log_error[self.is_point])[-1] + 1) / scaled_budget[self.is_point][-1]
        guess = _USUAL_CONSTANT
        if too_common.any():  # there, c·T/H is below 1
            guess = min(guess, 1 / scaled_budget[too_common].max())
        too_rare = self.log_error_high < math.log(LARGEST_ERROR)
        if too_rare.any():
            # An upper limit on the error gives a lower limit on c, and the guess is twice that.
            return max(guess, 2 * -self.log_error_high[too_rare][0] / scaled_budget[too_rare][0])
        return guess if too_common[-1] and scaled_budget[-1] <= HOPELESS_SCALED_BUDGET else None


def _last(values: Floats) -> float:
    return float(values[-1]) if len(values) else math.nan
