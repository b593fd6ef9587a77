"""The constant c in P(error) ≈ exp(−c·T/H), fitted to estimates at several budgets.

A line through ln P is bent by the 1/√T factor of a Gaussian tail, so the line goes through z²/2 instead, with
z = Φ⁻¹(P). Its intercept takes up the number of neighbours that compete for the error.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import lambertw, ndtri_exp, stdtrit

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.simulation.tally import NORMAL_QUANTILE

LEAST_POINTS = 3
_DESIGN_TOLERANCE = 1e-5
_LEAST_RANGE = 1 + 1e-9  # values of T/H that are closer than this factor differ only by rounding
LARGEST_ERROR = 0.4  # nearer to a coin toss, z says little about the exponent
_LARGEST_LOG_WIDTH = 2.0  # about five errors seen; with fewer, only the unlucky runs would give a point


class Fit(NamedTuple):
    constant: Floats
    low: Floats
    high: Floats
    points: Ints


def usable(log_error: Floats, low: Floats, high: Floats) -> Bools:
    """Which estimates are points. One with no error seen is only a bound."""
    with np.errstate(invalid="ignore"):
        return (log_error < np.log(LARGEST_ERROR)) & (high - low < _LARGEST_LOG_WIDTH)


def settled(constant: Any, low: Any, high: Any) -> Any:
    """Whether a constant is known to about a quarter, and so can be quoted without its interval."""
    return high - low < constant / 2


def exponent(log_error: Floats) -> Floats:
    """z²/2, which is exactly linear in T for a single Gaussian comparison."""
    return ndtri_exp(np.minimum(log_error, np.log(0.5))) ** 2 / 2


@np.errstate(invalid="ignore", divide="ignore")
def fit_constant(
    effort: Floats,
    log_error: Floats,
    low: Floats,
    high: Floats,
    neighbours: Floats,
    rounding: Floats | float = 0.0,
    gaussian: Bools | bool = True,
) -> Fit:
    """Fits along the last axis. NaN where there are too few points.

    ``effort`` is T/H, and ``rounding`` the share by which whole numbers of pulls may move an exponent.
    Where the tail is not known to be ``gaussian``, the interval also reaches the slope of ln P itself.
    """
    used = usable(log_error, low, high)
    points = used.sum(axis=-1)
    x, y = np.where(used, effort, 0), np.where(used, exponent(log_error), 0)
    sampling = (exponent(low) - exponent(high)) / (2 * NORMAL_QUANTILE)
    # Until the tail, competing neighbours overlap, and the intercept is short of its limit by about this.
    crowd = np.log(np.where(used, neighbours, 1))
    unsettled = (0.05 + crowd) / (1 + y + crowd / 2)
    weights = np.where(used, 1 / (sampling**2 + unsettled**2), 0)

    def centred(values: Floats) -> Floats:
        return values - (weights * values).sum(axis=-1, keepdims=True) / weights.sum(axis=-1, keepdims=True)

    x, y = centred(x), centred(y)
    information = (weights * x**2).sum(axis=-1)
    slope = (weights * x * y).sum(axis=-1) / information
    misfit = (weights * (y - slope[..., None] * x) ** 2).sum(axis=-1) / (points - 2)
    quantile = np.maximum(NORMAL_QUANTILE, stdtrit(points - 2, 0.975) * np.sqrt(misfit))
    # The unsettled intercept pulls every point the same way, so more points do not average it out.
    pull = np.abs((weights * x * unsettled).sum(axis=-1)) / information
    margin = quantile / np.sqrt(information) + 2 * pull
    margin += np.abs(slope) * (np.where(used, rounding, np.inf).min(axis=-1) + _DESIGN_TOLERANCE)
    # Neighbours with nearly the leading exponent fade slowly, and steepen the curve by up to W(rivals/e)/x.
    rivals = np.where(used, neighbours - 1, 0).max(axis=-1)
    fading = lambertw(rivals / np.e).real * (weights * x * np.log(np.where(used, effort, 1))).sum(axis=-1)
    direct = (weights * x * np.where(used, -log_error, 0)).sum(axis=-1) / information
    steeper = np.where(gaussian, 0, np.maximum(direct - slope, 0))
    # Where the gap shrinks as T grows, T/H can stay the same, and then there is no slope to fit.
    has_range = np.where(used, effort, 0).max(axis=-1) > _LEAST_RANGE * np.where(used, effort, np.inf).min(
        axis=-1
    )
    slope = np.where((points >= LEAST_POINTS) & has_range, slope, np.nan)
    # A probability cannot grow exponentially, so c is never negative.
    constant, lowest, highest = np.maximum(
        [slope, slope - margin - fading / information, slope + margin + steeper], 0
    )
    return Fit(constant, lowest, highest, points)
