"""Means and ratios of positive estimates, in logarithms, with 95% intervals.

Every array of instances has them along its first axis, with NaN for an instance that has no result.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

from adjbai.core.arrays import Floats
from adjbai.core.estimation.tally import NORMAL_QUANTILE

_TAIL = 0.025  # on each side of a 95% interval
# With no error seen, the upper limit is −ln(0.025) errors. Half an error is the usual stand-in for none.
_HALF_AN_ERROR = 0.5 / -math.log(_TAIL)
# If estimates without an interval carry more of a mean than this, the mean gets no interval either.
_LARGEST_UNRELIABLE_SHARE = 0.05
# In simulations, the least multiple at which the mean of log-normal errors with σ = 2 is covered.
_SPACINGS_BEYOND_THE_HARDEST = 2
_LEAST_FOR_A_TAIL = 4  # instances; with fewer, one spacing would decide the estimate of the tail


class LogInterval(NamedTuple):
    centre: Floats
    low: Floats
    high: Floats


class Ratio(NamedTuple):
    log_ratio: Floats
    log_ratio_low: Floats
    log_ratio_high: Floats
    p_value: Floats


@np.errstate(all="ignore")
def independent_ratio(first: LogInterval, second: LogInterval) -> Ratio:
    """Combines the two intervals' margins in quadrature (Zou and Donner's MOVER), so any method will do.

    The p-value is two-sided, and is below 0.05 where the interval leaves out a ratio of 1.
    """
    centre = first.centre - second.centre
    high, z_below = _upper_end(first, second)
    minus_low, z_above = _upper_end(second, first)
    p_value = np.minimum(2 * ndtr(-np.where(centre < 0, z_below, z_above)), 1)
    # With no error seen, the p-value is at least the chance of seeing none at the other estimate's rate.
    for unseen, other in ((first, second), (second, first)):
        chance = 2 * _TAIL ** np.exp(other.centre - unseen.high)
        p_value = np.where(np.isneginf(unseen.centre), np.maximum(p_value, np.minimum(chance, 1)), p_value)
    missing = np.isnan(first.centre) | np.isnan(second.centre)
    return Ratio(centre, *(np.where(missing, np.nan, one) for one in (-minus_low, high, p_value)))


def _upper_end(top: LogInterval, bottom: LogInterval) -> tuple[Floats, Floats]:
    """The upper end for ln(top/bottom), and by how many standard errors the top is below the bottom."""
    margin = np.hypot(top.high - top.centre, bottom.centre - bottom.low)
    end = top.centre - bottom.centre + margin
    z = NORMAL_QUANTILE * (bottom.centre - top.centre) / margin
    # A top of 0 has no margin in logarithms, so the same rule is applied to the estimates themselves.
    shortfall = -np.expm1(bottom.low - bottom.centre)
    end_from_zero = top.high - (bottom.centre + bottom.low + np.log1p(shortfall)) / 2
    z_from_zero = NORMAL_QUANTILE / np.hypot(np.exp(top.high - bottom.centre), shortfall)
    is_zero = np.isneginf(top.centre)
    end, z = np.where(is_zero, end_from_zero, end), np.where(is_zero, z_from_zero, z)
    return np.where(np.isnan(end), np.inf, end), np.where(np.isnan(z), 0, z)


def _without_zeros(estimates: LogInterval) -> Floats:
    """The instances' centres, with half an error in place of none, but no more than the hardest one has."""
    stand_in = np.minimum(estimates.high + math.log(_HALF_AN_ERROR), np.fmax.reduce(estimates.centre))
    return np.where(np.isneginf(estimates.centre), stand_in, estimates.centre)


class _Instances:
    """The mean of some instances' estimates, and how it moves when each one is left out."""

    def __init__(self, estimates: LogInterval) -> None:
        self.present = ~np.isnan(estimates.centre)
        self.count = self.present.sum(axis=0)
        centres, highs = (np.where(self.present, one, -np.inf) for one in (estimates.centre, estimates.high))
        log_total, is_zero = np.logaddexp.reduce(centres), np.isneginf(centres)
        self.centre = log_total - np.log(self.count)
        self.mean_high = np.logaddexp.reduce(highs) - np.log(self.count)

        # The trials may have missed this much of the total, in the instances that saw no error.
        self.unseen = np.where(is_zero, highs, -np.inf).max(axis=0) - log_total

        # Leaving out the only instance that saw an error must not leave exactly nothing.
        floor = np.logaddexp.reduce(np.where(is_zero, highs, -np.inf)) + np.log(_HALF_AN_ERROR / self.count)
        floor = np.minimum(floor, log_total - math.log(2))  # a higher one would hide how the others differ
        before = np.logaddexp.accumulate(np.concatenate([floor[None], centres[:-1]]))
        after = np.logaddexp.accumulate(np.concatenate([np.full_like(centres[:1], -np.inf), centres[:0:-1]]))
        self.left_out = np.logaddexp(before, after[::-1]) - log_total

        shares, width = np.exp(centres - log_total), estimates.high - estimates.low
        errors = np.where(is_zero, 0, shares * np.minimum(width / (2 * NORMAL_QUANTILE), 1))
        self.sampling_variance = (errors**2).sum(axis=0)
        # Satterthwaite's degrees of freedom, since a few hard instances may carry the whole mean.
        weights = np.where(self.present, np.exp(_without_zeros(estimates) - log_total), 0)
        self.freedom = np.maximum(weights.sum(axis=0) ** 2 / (weights**2).sum(axis=0) - 1, 1)
        unreliable = np.where(np.isinf(width) & ~is_zero, shares, 0).sum(axis=0)
        self.is_reliable = (unreliable <= _LARGEST_UNRELIABLE_SHARE) & (self.count > 1)

    def standard_error(self, left_out: Floats, sampling_variance: Floats) -> Floats:
        """The jackknife's. The scatter of a few instances can fall below their sampling error by chance."""
        deviations = left_out - np.where(self.present, left_out, 0).sum(axis=0) / self.count
        variance = np.where(self.present, deviations**2, 0).sum(axis=0) * (self.count - 1) / self.count
        # Where all instances but one are exactly 0, leaving that one out gives no logarithm.
        return np.sqrt(np.maximum(np.where(np.isnan(variance), np.inf, variance), sampling_variance))


@np.errstate(all="ignore")
def mean_of_instances(estimates: LogInterval) -> LogInterval:
    """The mean, with Student's interval on the jackknife of its logarithm.

    Errors differ between instances by orders of magnitude. Where one instance carries the mean, the jackknife
    of the logarithm is large, and so is the interval.
    """
    instances = _Instances(estimates)
    error = instances.standard_error(instances.left_out, instances.sampling_variance)
    margin = np.where(instances.is_reliable, stdtrit(instances.freedom, 1 - _TAIL) * error, np.inf)
    # By Markov's inequality, an unbiased estimate is seldom far above its mean.
    below = np.where(instances.is_reliable, np.minimum(margin, -math.log(_TAIL)), np.inf)
    centre, above = instances.centre, np.maximum(margin, np.logaddexp(0, instances.unseen))
    if_none_seen = centre, centre, instances.mean_high
    return LogInterval(*np.where(np.isneginf(centre), if_none_seen, (centre, centre - below, centre + above)))


@np.errstate(all="ignore")
def skewed_mean_of_instances(estimates: LogInterval, log_largest: float) -> LogInterval:
    """The same, with an upper end that allows for harder instances than any that was drawn.

    A kind of instance that n draws have all missed may have a share of 3.7/n. How much harder it is follows
    from Hill's estimate of the tail's spacing, among the √n hardest. No value exceeds exp(``log_largest``).
    """
    mean, count = mean_of_instances(estimates), (~np.isnan(estimates.centre)).sum(axis=0)
    hardest = np.fmax.reduce(estimates.centre)
    descending = -np.sort(-_without_zeros(estimates), axis=0)
    in_tail = np.minimum(np.maximum(np.sqrt(count).astype(int) + 1, _LEAST_FOR_A_TAIL), count - 1)
    threshold = np.take_along_axis(descending, in_tail[None], axis=0)
    spacing = np.fmax(descending - threshold, 0).sum(axis=0) / in_tail
    harder = np.minimum(hardest + _SPACINGS_BEYOND_THE_HARDEST * spacing, log_largest)
    missed = -math.log(_TAIL)
    high = np.logaddexp(mean.centre + np.log(count), harder + math.log(missed)) - np.log(count + missed)
    return mean._replace(high=np.fmax(mean.high, high))


@np.errstate(all="ignore")
def paired_ratio(first: LogInterval, second: LogInterval) -> Ratio:
    """The ratio of two means over the instances that both have. Their common difficulty cancels."""
    both = ~np.isnan(first.centre) & ~np.isnan(second.centre)
    first, second = (
        LogInterval(*np.where(both, np.broadcast_arrays(*one, both)[:3], np.nan)) for one in (first, second)
    )
    top, bottom = _Instances(first), _Instances(second)
    centre, freedom = top.centre - bottom.centre, np.minimum(top.freedom, bottom.freedom)
    error = top.standard_error(
        top.left_out - bottom.left_out, top.sampling_variance + bottom.sampling_variance
    )
    margin = stdtrit(freedom, 1 - _TAIL) * error
    paired = Ratio(centre, centre - margin, centre + margin, 2 * stdtr(freedom, -np.abs(centre) / error))
    usable = np.isfinite(centre) & top.is_reliable & bottom.is_reliable
    usable &= np.logaddexp(0, np.maximum(top.unseen, bottom.unseen)) <= margin
    return Ratio(
        *np.where(usable, paired, independent_ratio(mean_of_instances(first), mean_of_instances(second)))
    )
