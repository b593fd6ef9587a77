"""Fits the constant c in P(error) ≈ exp(−c·T/H) to estimates of P at several budgets.

A Gaussian tail has a factor 1/√T, which bends the curve of ln P. So the fit uses z²/2, where z = Φ⁻¹(P). For
one Gaussian comparison this equals c·T/H exactly. With several neighbours it approaches c·T/H plus an
intercept, and c is the slope of a weighted least-squares line. "The fit" in docs/methods.md has the details.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import lambertw, ndtri_exp, stdtrit

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.estimation.tally import NORMAL_QUANTILE

LEAST_POINTS = 3  # two for the line, and one to show how well it fits
LARGEST_ERROR = 0.4  # nearer to a coin toss, z says little about the exponent
WANTED_PRECISION = 0.03  # of a constant that has no prediction; a verdict says which T reach it
HOPELESS_SCALED_BUDGET = 50  # at this T/H, Adjacent-BAI errs about once in 10¹² trials without drift
# Five observed errors give an interval this wide in ln P. With fewer, only the runs that happened to see more
# errors than expected would give a point, which would bias the fit.
_LARGEST_LOG_WIDTH = 2.0
_LARGEST_RELATIVE_WIDTH = 0.1  # of −ln P; annealing stops at a relative width, which far in the tail is more
_LEAST_RANGE = 1 + 1e-9  # values of T/H that are closer than this factor differ only by rounding
_DESIGN_TOLERANCE = 1e-5  # ten times the relative gap to which a design's value, and so H, is certified

# These two are not derived. tests/core/study/test_fit.py checks that the interval which they give holds the
# exact constant for up to 99 tied neighbours.
_LEAST_INTERCEPT_ERROR = 0.05  # keeps a point's weight finite when its estimate is exact
_BIAS_SAFETY_FACTOR = 2  # the model of the intercept is only approximate

# A slower decay is judged from the last four points, since an exponential can bend at small budgets too.
_LAST_POINTS = 4
_LEAST_RANGE_FOR_DECAY = 3.0  # of T/H among them; over less, a power and an exponential look alike
_LEAST_LOG_DEVIATION = 0.02  # no simple curve describes ln P better than this, however many trials there are
_BAD_FIT = 7.0  # a reduced χ² that two degrees of freedom exceed once in a thousand times
_LEAST_POWER = 0.1  # an error that falls more slowly than T to minus this is said not to fall


class Fit(NamedTuple):
    constant: Floats
    low: Floats
    high: Floats
    points: Ints
    decay: np.ndarray  # "exponential", "power", "none", or "" if the points do not show which


def usable(log_error: Floats, low: Floats, high: Floats) -> Bools:
    """Whether each estimate can be a point of the fit. One with no observed error is only a bound."""
    with np.errstate(invalid="ignore"):
        widest = np.maximum(_LARGEST_LOG_WIDTH, -_LARGEST_RELATIVE_WIDTH * high)
        return (log_error < np.log(LARGEST_ERROR)) & (high - low < widest)


def settled(constant: Any, low: Any, high: Any) -> Any:
    """Whether a constant is known to about a quarter, and so can be quoted without its interval."""
    return high - low < constant / 2


def precise(constant: float, low: float, high: float) -> bool:
    return (high - low) / 2 <= WANTED_PRECISION * constant


def rounding_share(dimension: Floats | int, budget: Floats) -> Floats:
    """How far whole numbers of pulls may change an exponent: by a pull on each arm that a design needs."""
    return dimension * (dimension + 1) / 2 / budget


def exponent(log_error: Floats) -> Floats:
    """Returns z²/2, where z = Φ⁻¹(P)."""
    return ndtri_exp(np.minimum(log_error, np.log(0.5))) ** 2 / 2


class _Regression:
    """Weighted least squares on ``x`` with an intercept, along the last axis, over the ``used`` points."""

    def __init__(self, x: Floats, variance: Floats, used: Bools) -> None:
        self.used, self.points = used, used.sum(axis=-1)
        self._weights = np.where(used, 1 / variance, 0)
        self._x = self._centred(x)
        self.slope_variance = 1 / self._weighted_sum(self._x**2)

    def slope(self, y: Floats) -> Floats:
        return self._weighted_sum(self._x * self._centred(y)) * self.slope_variance

    def reduced_chi_square(self, y: Floats) -> Floats:
        """This is near 1 if the points scatter around the line as much as their variances say."""
        residuals = self._centred(y) - self.slope(y)[..., None] * self._x
        return self._weighted_sum(residuals**2) / (self.points - 2)

    def _weighted_sum(self, values: Floats) -> Floats:
        return (self._weights * np.where(self.used, values, 0)).sum(axis=-1)

    def _centred(self, values: Floats) -> Floats:
        mean = self._weighted_sum(values) / self._weights.sum(axis=-1)
        return values - mean[..., None]


@np.errstate(invalid="ignore", divide="ignore")
def fit_constant(
    scaled_budget: Floats,
    log_error: Floats,
    low: Floats,
    high: Floats,
    neighbours: Floats,
    rounding: Floats | float = 0.0,
    gaussian: Bools | bool = True,
    discrete: Bools | bool = False,
) -> Fit:
    """Fits along the last axis, and gives NaN where there are too few points.

    ``scaled_budget`` is T/H, and ``low`` and ``high`` are the ends of the 95% interval of ``log_error``.
    ``rounding`` is the share by which whole numbers of pulls may change an exponent. ``gaussian`` says
    whether an error is known to be one linear comparison, whose tail is then Gaussian, and ``discrete``
    whether the rewards take only a few values.
    """
    used, y = usable(log_error, low, high), exponent(log_error)
    sampling_error = (exponent(low) - exponent(high)) / (2 * NORMAL_QUANTILE)
    intercept_error = _intercept_error(y, neighbours)
    line = _Regression(scaled_budget, sampling_error**2 + intercept_error**2, used)
    slope = np.where((line.points >= LEAST_POINTS) & _has_range(scaled_budget, used), line.slope(y), np.nan)

    # Sampling and rounding scatter the points independently. The biases are rival accounts of one bend in the
    # curve, so only the largest counts. `python -m benchmarks fit` measures the coverage.
    margin = np.hypot(_sampling_margin(line, y), _rounding_margin(slope, rounding, used))
    from_intercept = _intercept_bias(line, intercept_error)
    from_shift = np.where(gaussian, 0, _shifted_constant(line, scaled_budget, y) - slope)
    from_corner = np.where(gaussian, 0, _corner_bias(line, scaled_budget, y, neighbours))
    # With discrete rewards an error may need the most extreme outcome, whose chance has no factor 1/√T.
    may_be_straight = np.logical_not(gaussian) | discrete
    from_tail = np.where(may_be_straight, _non_gaussian_bias(line, slope, log_error), 0)
    downward = from_intercept, _near_tie_bias(line, scaled_budget, neighbours), from_corner, -from_shift
    lowest = slope - margin - np.max(downward, axis=0)
    highest = slope + margin + np.max([from_intercept, from_tail, from_shift], axis=0)
    slower = np.where(gaussian, "", slower_decay(scaled_budget, log_error, low, high))
    decay = np.where(slower != "", slower, np.where(lowest > 0, "exponential", ""))
    # A probability cannot grow exponentially, so c is never negative.
    slope, lowest, highest = (
        np.where(slower != "", np.nan, np.maximum(one, 0)) for one in (slope, lowest, highest)
    )
    return Fit(slope, lowest, highest, line.points, decay.astype(object))


def slower_decay(scaled_budget: Floats, log_error: Floats, low: Floats, high: Floats) -> np.ndarray:
    """Returns "power" or "none" where the last estimates show such a decay, and otherwise ""."""
    # An error near a coin toss counts too, if the budget is far more than should be needed.
    is_measured = np.isfinite(log_error) & (high - low < _LARGEST_LOG_WIDTH)
    is_hopeless = is_measured & (scaled_budget > HOPELESS_SCALED_BUDGET)
    used = usable(log_error, low, high) | is_hopeless
    larger = (used[..., None, :] & (scaled_budget[..., None, :] > scaled_budget[..., :, None])).sum(axis=-1)
    used &= larger < _LAST_POINTS
    variance = ((high - low) / (2 * NORMAL_QUANTILE)) ** 2 + _LEAST_LOG_DEVIATION**2
    straight, logarithmic = (_Regression(x, variance, used) for x in (scaled_budget, np.log(scaled_budget)))
    power = logarithmic.slope(-log_error)
    is_flat = power + _sampling_margin(logarithmic, -log_error) < _LEAST_POWER
    # An exponential is straight in ln P, in z²/2 or in something between them, so both must fit badly.
    misfit = np.minimum(*(straight.reduced_chi_square(y) for y in (log_error, exponent(log_error))))
    is_power = misfit > _BAD_FIT * np.maximum(logarithmic.reduced_chi_square(log_error), 1)
    enough = (straight.points >= LEAST_POINTS) & _has_range(scaled_budget, used, _LEAST_RANGE_FOR_DECAY)
    is_power &= (used & usable(log_error, low, high)).sum(axis=-1) == _LAST_POINTS
    return np.select([enough & is_flat, enough & is_power], ["none", "power"], "")


def _has_range(scaled_budget: Floats, used: Bools, least: float = _LEAST_RANGE) -> Bools:
    """Whether T/H varies. It need not, if the gap shrinks as T grows."""
    largest = np.where(used, scaled_budget, 0).max(axis=-1)
    smallest = np.where(used, scaled_budget, np.inf).min(axis=-1)
    return largest > least * smallest


def _intercept_error(y: Floats, neighbours: Floats) -> Floats:
    """Estimates how far the intercept at each point still is from its limit.

    Far in the tail only one of n neighbours beats the best arm at a time, so their chances add up and the
    intercept is about −ln n. At a small T several do so together. The formula is an empirical model of the
    difference, which grows with ln n and shrinks like 1/y.
    """
    log_neighbours = np.log(neighbours)
    return (_LEAST_INTERCEPT_ERROR + log_neighbours) / (1 + y + log_neighbours / 2)


def _sampling_margin(line: _Regression, y: Floats) -> Floats:
    """The usual 95% margin of a slope. Where the line fits badly, Student's t on the residuals widens it."""
    from_residuals = stdtrit(line.points - 2, 0.975) * np.sqrt(line.reduced_chi_square(y))
    return np.maximum(NORMAL_QUANTILE, from_residuals) * np.sqrt(line.slope_variance)


def _intercept_bias(line: _Regression, intercept_error: Floats) -> Floats:
    """The bias from an intercept that still depends on T.

    That error has the same sign at every point, so more points do not average it out.
    """
    return _BIAS_SAFETY_FACTOR * np.abs(line.slope(intercept_error))


def _rounding_margin(slope: Floats, rounding: Floats | float, used: Bools) -> Floats:
    """Allows for whole numbers of pulls at the largest T, and for the tolerance of the design."""
    return np.abs(slope) * (np.where(used, rounding, np.inf).min(axis=-1) + _DESIGN_TOLERANCE)


def _near_tie_bias(line: _Regression, scaled_budget: Floats, neighbours: Floats) -> Floats:
    """The most by which neighbours whose constant is only a little above c can make the line too steep.

    With x = T/H, r such neighbours at c + δ multiply P by 1 + r·exp(−δx). Over all δ, this adds at most
    W(r/e)/x to the slope of −ln P, where W is Lambert's function. That is the slope of W(r/e)·ln x.
    """
    others = np.where(line.used, neighbours - 1, 0).max(axis=-1)
    return lambertw(others / np.e).real * line.slope(np.log(scaled_budget))


def _corner_bias(line: _Regression, scaled_budget: Floats, y: Floats, neighbours: Floats) -> Floats:
    """The bias from an error that needs several arms to beat the best one at once, as an elimination does.

    With m such arms, P has the factor T^(−m/2), of which z²/2 removes only T^(−1/2). The arms share the
    distance to the error, and each adds its factor only once its own share is rare. So about √y/2 can count,
    which is an empirical figure.
    """
    others = np.where(line.used, np.minimum(neighbours - 1, np.sqrt(y) / 2), 0).max(axis=-1)
    return others / 2 * line.slope(np.log(scaled_budget))


def _shifted_constant(line: _Regression, scaled_budget: Floats, y: Floats) -> Floats:
    """The constant if z is straight in √T but misses the origin, so that ln P has a term in √T.

    A rule has such a term if it shifts a comparison by some standard errors, as a confidence bound does.
    """
    return (line.slope(np.sqrt(y)) / line.slope(np.sqrt(scaled_budget))) ** 2


def _non_gaussian_bias(line: _Regression, slope: Floats, log_error: Floats) -> Floats:
    """A tail without the factor 1/√T is straight in ln P, and then z²/2 gives too small a slope."""
    return np.maximum(line.slope(-log_error) - slope, 0)
